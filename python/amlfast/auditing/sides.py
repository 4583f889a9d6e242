"""Opening the training and the test rows, from files or samples, under one schema."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import Any

from amlfast.engine import grammar
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
from amlfast.options import ReadOptions
from amlfast.sampling.manifest import manifest_path
from amlfast.sampling.sample import Sample
from amlfast.sampling.saved import load
from amlfast.scan.dataset import Dataset
from amlfast.scan.memory import TableDataset
from amlfast.scan.origins import origin_dict, recorded_options
from amlfast.scan.scratch import Scratch
from amlfast.scan.table import Table
from amlfast.schemas.conventions import day_order
from amlfast.schemas.layout import Layout, Needs
from amlfast.schemas.roles import Editor, set_roles
from amlfast.schemas.schema import parse_schema
from amlfast.schemas.sidecar import sidecar_of
from amlfast.schemas.times import with_plain_time
from amlfast.sources.shards import Shard, Source, find_shards
from amlfast.splitting.manifest import split_of
from amlfast.wording import quoted

_ROWS_SEEN = 2000


@dataclass(frozen=True)
class AuditSide:
    """The training rows or the test rows, as an audit found them.

    Attributes:
        name: The source's name.
        rows: Its valid rows.
        positives: The suspicious ones.
        base_rate: The suspicious share of the labelled rows. A sample has its source's.
        scanned: The labelled rows behind `base_rate`.
        rebalanced: Whether `base_rate` is that of rebalanced rows, and not of any population.
        sources: The name, size and CRC-32 of each shard.
        selection: Which of their rows these are: the window, and for a sample how it was drawn.

    Example:
        print(amlfast.audit("train.csv", "test.csv").test.base_rate)
    """

    name: str
    rows: int
    positives: int
    base_rate: float | None
    scanned: int
    rebalanced: bool
    sources: Sequence[dict[str, Any]]
    selection: Mapping[str, Any]


@dataclass(frozen=True)
class OpenSide:
    """The training rows or the test rows."""

    dataset: Dataset
    sample: Sample | None

    @property
    def files(self) -> list[Path]:
        return self.dataset.files if self.sample is None else self.sample.protected_paths

    def source_id(self, row_id: int) -> int:
        return row_id if self.sample is None else int(self.sample.table.row_ids[row_id - 1])

    def describe(self) -> AuditSide:
        """Only after a pass."""
        assert self.dataset.first
        found, options = self.dataset.population, recorded_options(self.dataset.options)
        if self.sample is None:
            whole, drawn, sources = found, {}, list(map(origin_dict, self.dataset.first.origins))
        else:
            whole, drawn = self.sample.population, self.sample.manifest
            sources, options = drawn["sources"], {**drawn["options"], **options}
        return AuditSide(
            name=self.dataset.name,
            rows=found.rows + found.unlabelled,
            positives=found.positives,
            base_rate=whole.positives / whole.rows if whole.rows else None,
            scanned=whole.rows,
            rebalanced=whole.rebalanced,
            sources=sources,
            selection=selection(drawn, options),
        )


def selection(drawn: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """From a sample's manifest, if there is one, and the recorded reading options."""
    given = {**drawn, **options}
    names = ("since", "until", "seed", "per_class", "negatives", "positions")
    return {name: given[name] for name in names if name in given}


@contextlib.contextmanager
def open_sides(
    train: Source | Sample, test: Source | Sample, options: ReadOptions, needs: Needs, by: str | None
) -> Iterator[list[OpenSide]]:
    given = [_found(train, options), _found(test, options)]
    streams = [
        [id(shard.stream) for shard in each if shard.stream] for each in given if isinstance(each, list)
    ]
    if len(streams) == 2 and set(streams[0]) & set(streams[1]):
        raise OptionError("One stream cannot give both the training and the test rows.")
    # Cells compare alike only under one schema. A side that brings its own settles it.
    schema = options.schema
    for each in given if schema is None else ():
        if isinstance(each, Sample):
            schema = schema or each.schema
        elif record := sidecar_of(each):
            schema = schema or record.conventions["schema"]
    files = [shard for each in given if isinstance(each, list) for shard in each]
    if by is None and not any(isinstance(each, Sample) for each in given) and (split := split_of(files)):
        by = split.by
    needs = replace(needs, plain_time=by in (None, "time"))
    with contextlib.ExitStack() as stack:
        copies, sides = stack.enter_context(contextlib.closing(Scratch(0))), []
        for each in given:
            if isinstance(each, Sample):
                name = f"a sample of {each.manifest['sources'][0]['name']}"
                sides.append(
                    OpenSide(TableDataset(name, _with_roles(each.table, name, options, needs), options), each)
                )
            else:
                dataset = Dataset.open(each, replace(options, schema=schema), needs, scratch=copies)
                sides.append(OpenSide(stack.enter_context(dataset), None))
            schema = schema or sides[0].dataset.layout.schema.document
        yield sides


def _with_roles(table: Table, name: str, options: ReadOptions, needs: Needs) -> Table:
    """A sample that was drawn with no time or accounts gets those that its file would get here."""
    kinds, own = table.layout.kinds, table.layout.schema
    names = [table.layout.declared.get(key, key) for key in kinds]
    rows = [["" if row[key] is None else str(row[key]) for key in kinds] for row in islice(table, _ROWS_SEEN)]
    editor = Editor(own, names, rows, name)
    set_roles(editor, options)
    schema = parse_schema(editor.document)
    if needs.plain_time:
        schema = with_plain_time(schema, names, rows, name)
    layout, data = Layout.of_values(kinds, schema), dict(table.data)
    for key in (key for key, kind in layout.kinds.items() if kind != kinds[key]):
        texts, dayfirst = data[key], options.dayfirst
        if dayfirst is None:
            dayfirst = day_order(((key, text) for text in texts), None, name)
        read = grammar.reader(
            layout.plan.columns[layout.exports[key]], replace(layout.plan, dayfirst=dayfirst)
        )
        try:
            data[key] = [
                value.isoformat() if isinstance(value, date | time) else value for value in map(read, texts)
            ]
        except grammar.Invalid:
            raise DataError(
                Message(
                    "Not every {key} of {name} is a {kind}. Draw it with the same {time} and {amount}.",
                    key=quoted(key),
                    name=name,
                    kind=layout.kinds[key],
                )
            ) from None
    return Table(data, layout, table.verdicts, table.ids)


def _found(given: Source | Sample, options: ReadOptions) -> list[Shard] | Sample:
    if isinstance(given, list | tuple) and len(given) == 1:
        given = given[0]
    if isinstance(given, str | os.PathLike) and os.path.isfile(manifest_path(given)):
        return load(given)
    return given if isinstance(given, Sample) else find_shards(given, options.storage_options)
