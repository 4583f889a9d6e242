"""A shard's `column=value` folders, as its first columns.

Their cells are checked once for a shard. The engine scans the file's own columns, and is told only
what follows from the folders: a verdict, or a window. The cells are then put before each record, so a
batch is like one of a file that holds them.
"""

from dataclasses import replace

from amlfast import engine
from amlfast.engine import grammar
from amlfast.engine.plan import OUTSIDE, Column, Plan
from amlfast.errors import OptionError, SourceError
from amlfast.messages import Message, Place
from amlfast.scan.batch import CsvBatch
from amlfast.scan.rejects import explain_cell
from amlfast.schemas.layout import Layout, folder_cells
from amlfast.sources.shards import Shard


def leading_cells(layout: Layout, shard: Shard) -> bytes:
    """What is put before each of a shard's records."""
    return layout.header.fields(folder_cells(layout.folders, shard.partition)).encode()


def with_leading_cells(batch: CsvBatch, cells: bytes) -> CsvBatch:
    if not cells:
        return batch
    import numpy as np

    rows = np.arange(len(batch), dtype=np.uint32)
    data = cells + engine.gather(batch.data, batch.ends, rows.tobytes(), b"\n" + cells)[: -len(cells)]
    ends = np.frombuffer(batch.ends, np.uint32) + (rows + 1) * np.uint32(len(cells))
    return replace(batch, data=data, ends=ends.tobytes())


def file_plan(plan: Plan, layout: Layout, shard: Shard) -> Plan:
    """`plan`, which is for all of a layout's columns, for those that the shard's file holds."""
    if not (count := len(layout.folders)):
        return plan
    values = _values(layout, shard)
    own = replace(plan, columns=plan.columns[count:], label=None, time=(), since=None, until=None, watch=())
    # A folder's cell is the same in every row.
    own = replace(own, hints=tuple((hint[0] - count, *hint[1:]) for hint in plan.hints if hint[0] >= count))
    if plan.label is not None and plan.label < count:
        own = replace(own, verdict=int(str(values[plan.label])))
    elif plan.label is not None:
        own = replace(own, label=plan.label - count)
    if min(plan.watch, default=0) >= count:
        own = replace(own, watch=tuple(index - count for index in plan.watch))

    in_folders = [values[index] for index in plan.time if index < count]
    in_file = tuple(index - count for index in plan.time if index >= count)
    if not in_folders:
        return replace(own, time=in_file, since=plan.since, until=plan.until)
    if in_file and (in_file != (plan.time[-1] - count,) or own.columns[in_file[0]].kind != "time"):
        raise OptionError(
            Message(
                "{place}: its folders give only a part of the date. Name with {time} a whole date in the "
                "folders, or columns of the file.",
                place=Place(shard.name),
            )
        )
    try:
        start = grammar.moment_of(in_folders)
    except grammar.Invalid:
        problem = Message("{place}: its folders name no real date. Rename them.", place=Place(shard.name))
        raise SourceError(problem, kind="partitions") from None
    since, until = (None if bound is None else bound - start for bound in (plan.since, plan.until))
    if in_file:
        return replace(own, time=in_file, since=since, until=until)
    if (since is not None and since > 0) or (until is not None and until <= 0):
        return replace(own, columns=(Column(),) * len(own.columns), label=None, verdict=OUTSIDE, watch=())
    return own


def _values(layout: Layout, shard: Shard) -> list[object]:
    values = []
    for index, text in enumerate(folder_cells(layout.folders, shard.partition)):
        try:
            values.append(grammar.reader(layout.plan.columns[index], layout.plan)(text))
        except grammar.Invalid as error:
            row = explain_cell(layout, shard.name, index, text, error.args[0])
            way_out = "That is its folder's value. Rename the folder, or leave it out with a glob."
            raise SourceError(
                Message.join(" ", [row.message, way_out, row.advice]), kind="partitions"
            ) from None
    return values
