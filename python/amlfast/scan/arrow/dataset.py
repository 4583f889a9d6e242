"""What Parquet files and data frames share: checking and reducing a batch, and adding up a pass."""

import abc
import contextlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from amlfast import engine
from amlfast.engine.numeric import Array
from amlfast.engine.plan import UNLABELLED, Plan
from amlfast.engine.protocol import Cause, Fault, Rejected
from amlfast.errors import SourceError
from amlfast.options import ReadOptions
from amlfast.scan import threads
from amlfast.scan.arrow import cells
from amlfast.scan.arrow.batch import Arrays, ArrowBatch, trimmed
from amlfast.scan.arrow.checks import check
from amlfast.scan.arrow.columns import Columns
from amlfast.scan.arrow.winners import Winners
from amlfast.scan.dataset import Dataset, Pass, source_name
from amlfast.scan.origins import Origin
from amlfast.scan.reducer import Reducer, Total, Watch
from amlfast.scan.result import Population, ScanResult
from amlfast.scan.strata import Assigned, Stratifier
from amlfast.schemas.layout import Layout, Needs
from amlfast.schemas.sidecar import any_rebalanced
from amlfast.sources.content import explain_fault
from amlfast.sources.shards import Shard


@dataclass
class Outcome:
    """What became of a batch. Rejected rows go by their places in it."""

    verdicts: bytes
    rejected: list[Rejected]
    causes: list[Cause]
    summary: Any
    # The columns that a draw may keep rows of.
    arrays: Arrays
    strata: Assigned


@dataclass(frozen=True)
class Work:
    """What a pass does with each batch, on any thread or worker."""

    layout: Layout
    plan: Plan
    reducer: Reducer[Any] | None
    examples: int
    keeps_rows: bool
    stratifier: Stratifier | None
    # The indexes of the columns that the reducer and the drawn rows need.
    reads: Sequence[int]
    # Whether an earlier pass found all rows valid and inside the window. Then only the label is judged.
    all_valid: bool

    def __call__(self, arrays: Arrays, rows: int, rows_before: int) -> Outcome:
        judged = {at: arrays[at] for at in arrays if at == self.plan.label} if self.all_valid else arrays
        checked = check(judged, rows, self.layout, self.plan, self.examples)
        verdicts, summary, strata = checked.verdicts.tobytes(), None, Assigned((), b"")
        if self.reducer or self.stratifier:
            ids = np.arange(rows_before + 1, rows_before + rows + 1, dtype=np.int64)
            batch, wanted = (
                ArrowBatch(self.layout, arrays, ids.tobytes(), verdicts),
                checked.verdicts <= UNLABELLED,
            )
            if self.stratifier and wanted.any():
                assigned, numbers = self.stratifier.assign(_only(batch, wanted)), np.zeros(rows, np.uint16)
                numbers[wanted] = np.frombuffer(assigned.numbers, np.uint16)
                strata = Assigned(assigned.names, numbers.tobytes())
            if self.reducer and self.reducer.watch:
                wanted &= _watched(batch, self.reducer.watch)
            if self.reducer and wanted.any():
                summary = self.reducer.summarise(_only(batch, wanted))
        kept = arrays if self.keeps_rows else {}
        return Outcome(verdicts, checked.rejected, checked.causes, summary, kept, strata)


def _only(batch: ArrowBatch, wanted: Array) -> ArrowBatch:
    return batch if wanted.all() else batch.take(np.flatnonzero(wanted))


def _watched(batch: ArrowBatch, watch: Watch) -> Any:
    layout, found = batch.layout, np.zeros(len(batch), bool)
    if not watch.keys or any(layout.kinds[key] != "text" for key in watch.keys):
        return True
    for index in map(layout.exports.__getitem__, watch.keys):
        texts = cells.texts(batch.arrays[index], layout.plan.columns[index], layout.plan)
        found |= np.asarray(pc.is_in(trimmed(texts), pa.array(watch.texts, pa.string())))
        if layout.plan.columns[index].zero_fraction and layout.plan.decimal.encode() in cells.content(texts):
            found |= np.asarray(pc.match_substring(texts, layout.plan.decimal))
    return found


class Tally[Summary]:
    """Takes the outcomes of a pass in file order."""

    def __init__(self, job: Pass[Summary], layout: Layout, shards: list[Shard]) -> None:
        self._job, self._layout, self._shards = job, layout, shards
        self.winners = Winners(job.draw)
        self.total = Total(job.reducer) if job.reducer else None
        # The rows before each shard. A batch may span shards, and each is entered here before its rows come.
        self.befores: list[int] = []

    @property
    def shard_rows(self) -> list[int]:
        return [after - before for before, after in pairwise([*self.befores, sum(self.winners.counts)])]

    def add(self, outcome: Outcome) -> None:
        log, ids_before = self._job.log, sum(self.winners.counts)
        examples = outcome.rejected[: max(log.wanted - len(log.examples), 0)]
        for index, rows in groupby(examples, lambda row: bisect_left(self.befores, ids_before + row[0]) - 1):
            log.listener(self._shards[index].name, self._layout, "row")(
                (row + ids_before, row + ids_before - self.befores[index], column, reason, record)
                for row, _, column, reason, record in rows
            )
        log.count(outcome.causes, self._layout)
        self.winners.offer(outcome.verdicts, self._job.numbering.renumbered(outcome.strata), outcome.arrays)
        if self.total:
            self.total.add(outcome.summary)


class ArrowDataset(Dataset):
    """A kind of source implements `_read`."""

    knows_ids = True

    def __init__(
        self, shards: list[Shard], options: ReadOptions, needs: Needs, schema: pa.Schema, head: pa.RecordBatch
    ) -> None:
        """`schema` and `head` are those of the first shard."""
        self.columns = Columns(shards[0], schema)
        layout = self.columns.layout(shards[0], self.columns.arrays(shards[0], head), options, needs)
        super().__init__(source_name(shards), layout, options, shards)

    @property
    def stored_types(self) -> dict[str, set[str]]:
        stored = self.columns.stored
        return {
            key: {str(cells.value_type(each)) for each in stored[at]}
            for key, at in self.layout.exports.items()
        }

    @property
    def threads(self) -> int:
        return threads.batch_threads(self.options)

    def _scan[Summary](self, job: Pass[Summary]) -> ScanResult[Summary]:
        plan = replace(self.layout.plan, since=None) if job.ignore_since else self.layout.plan
        all_valid = bool(self.first and not (self.population.rejected or self.population.outside))
        if all_valid:
            plan = replace(plan, time=(), since=None, until=None)
        keeps_rows = bool(job.draw) and self.options.executor is None
        tally = Tally(job, self.layout, self.shards)
        reads = (
            sorted({self.layout.exports[key] for key in job.reads})
            if job.reads
            else range(self.columns.width)
        )
        work = Work(
            self.layout, plan, job.reducer, job.log.wanted, keeps_rows, job.stratifier, reads, all_valid
        )
        engine.keep_freed_memory()
        with self._explaining_faults():
            contents = self._read(job, work, tally)
            drawn, winners = tally.winners.drawn(self.layout, reads), tally.winners.result
        rebalanced = any_rebalanced(self.shards, [crc32 for _, crc32 in contents])
        return ScanResult(
            Population.of(tally.winners.counts, rebalanced=rebalanced),
            job.log,
            [Origin.of(shard, *content) for shard, content in zip(self.shards, contents, strict=True)],
            tally.shard_rows,
            tally.total.summary if tally.total else None,
            drawn,
            winners.seen if winners else (),
            winners.excluded if winners else (),
            job.numbering.names,
        )

    @contextlib.contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            raise SourceError(
                explain_fault(Fault(fault.kind), self.shards[0], None), kind=fault.kind
            ) from None

    @abc.abstractmethod
    def _read[Summary](self, job: Pass[Summary], work: Work, tally: Tally[Summary]) -> list[tuple[int, int]]:
        """Give `tally` each outcome, and finish its winners. Returns each shard's size and CRC-32."""
