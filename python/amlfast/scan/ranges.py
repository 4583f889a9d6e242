"""Cutting CSV shards into tasks for an executor, and joining their outcomes in file order.

The engine reads a range up to its last whole record. The next range is right if it starts just
there, and is otherwise read again from there. So any number of wrong guesses costs only time.

A worker cannot draw, since its draws depend on the counts before it. It returns a verdict for each
row instead, which compresses to almost nothing. The driver replays those through the reservoirs,
and then asks for the winners' records alone.
"""

import bisect
import contextlib
import io
import zlib
from array import array
from collections.abc import Callable, Generator, Iterator, Sequence
from compression import zstd
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from amlfast import engine, limits
from amlfast.engine.plan import Plan
from amlfast.engine.protocol import MARK_ROWS, Fault, Winners
from amlfast.errors import SourceError
from amlfast.options import ReadOptions
from amlfast.scan.batch import Batch, CsvBatch
from amlfast.scan.dataset import Pass
from amlfast.scan.executors import connected, crc_joined, in_order, unreachable
from amlfast.scan.footers import check_footer
from amlfast.scan.reducer import Reducer, Total
from amlfast.scan.strata import Assigned, Numbering
from amlfast.scan.workers import Outcome, Span, Task, run_task, run_tasks
from amlfast.schemas.layout import Layout
from amlfast.sources.content import (
    BLOCK_BYTES,
    Content,
    changed,
    explain_fault,
    open_content,
    read_ahead,
    unchanged,
)
from amlfast.sources.shards import Shard

# A source is cut into about so many ranges, within these sizes.
RANGES, RANGE_BYTES = 12, (8 << 20, 256 << 20)
_WINNERS_A_TASK = 150
_REPLAYED_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class _Scanned:
    """A task whose span and `rows_before` are exact, with the marks of its outcome."""

    task: Task
    marks: bytes


class Cluster:
    """The passes over one source on an executor. Later ones use the ranges that the first has found."""

    def __init__(
        self, shards: Sequence[Shard], options: ReadOptions, layout_of: Callable[[int, Content], Layout]
    ) -> None:
        for shard in shards:
            if shard.stream or not shard.can_reread:
                raise unreachable(shard)
        self._shards, self._options, self._layout_of = shards, options, layout_of
        self._scanned: list[_Scanned] = []

    def scan[Summary](
        self,
        job: Pass[Summary],
        scan: engine.Scan,
        total: Total[Summary] | None,
        plan_for: Callable[[Layout, Shard], Plan],
    ) -> tuple[list[tuple[int, int, int]], Winners | None]:
        """Returns each shard's size, CRC-32 and last id, and the winners of the draw."""
        tasks = (
            replace(
                task,
                plan=plan_for(task.layout, task.shard),
                reducer=job.reducer,
                examples=job.log.wanted,
                stratifier=job.stratifier,
                is_first_pass=not self._scanned,
            )
            for task in [each.task for each in self._scanned] or self._first_tasks()
        )
        bytes_before = [0, *accumulate(shard.size or 0 for shard in self._shards)]
        ends, scanned, starts = {}, [], dict[int, list[int]]()
        with connected(self._options.executor) as executor, contextlib.ExitStack() as stack:
            # A worker sees a file only for a moment. Objects carry the version that they must keep.
            for shard in filter(lambda shard: shard.path, self._shards):
                stack.enter_context(unchanged(shard))
            for task, outcome in stack.enter_context(contextlib.closing(_joined(executor, tasks))):
                rows, before = sum(scan.counts), starts.setdefault(task.index, list(scan.counts))
                _replay(scan, outcome, job.numbering, task.shard)
                if outcome.footer and outcome.span.start < outcome.span.stop:
                    check_footer(outcome.footer, task.shard, before, scan.counts)
                rejected = [(row_id + rows, *rest) for row_id, *rest in outcome.rejected]
                job.log.listener(task.shard.name, task.layout)(rejected)  # type: ignore[arg-type]
                job.log.count(outcome.causes, task.layout)
                if total:
                    total.add(outcome.summary)
                spans = [outcome.span] if task.spans else []
                exact = replace(task, spans=spans, guess_start=False, guess_stop=False, rows_before=rows)
                scanned.append(_Scanned(replace(exact, is_first_pass=False), outcome.marks))
                ends[task.index] = (outcome.span.stop, outcome.crc32, sum(scan.counts))
                job.progress.update(
                    bytes_before[task.index] + (outcome.span.stop if spans else task.size or 0)
                )
            self._scanned = scanned
            if winners := scan.finish():
                winners = self._with_records(executor, winners)
        return list(ends.values()), winners

    def _first_tasks(self) -> Iterator[Task]:
        total = sum(shard.size or 0 for shard in self._shards)
        length = min(max(total // RANGES + 1, RANGE_BYTES[0]), RANGE_BYTES[1])
        encoding, threads = self._options.recoding, self._options.threads or 1
        with contextlib.closing(read_ahead(self._shards, BLOCK_BYTES)) as readied:
            for index, (shard, ready) in enumerate(zip(self._shards, readied, strict=True)):
                with open_content(ready, encoding, head_only=True) as content:
                    layout, size = self._layout_of(index, content), shard.size
                shard = replace(shard, path=shard.path and shard.path.absolute())
                whole = Task(shard, index, size, layout, layout.plan, encoding, threads)
                if not (content.plain and size):
                    yield whole
                    continue
                first = len(layout.header.prefix)
                for start, stop in pairwise([*(range(first, size, length) or [first]), size]):
                    spans = [Span(start, stop)]
                    yield replace(whole, spans=spans, guess_start=start > first, guess_stop=stop < size)

    def _with_records(self, executor: Executor, winners: Winners) -> Winners:
        """`winners`, which so far have only their ids."""
        ids = array("Q", winners.ids)
        records: list[bytes] = []
        room = limits.SAMPLE_BYTES
        with contextlib.closing(in_order(executor, run_tasks, self._fetches(ids))) as results:
            for tasks, outcomes in results:
                for task, outcome in zip(tasks, outcomes, strict=True):
                    found = outcome.summary or []
                    if not isinstance(task.reducer, _Pick) or len(found) != len(task.reducer.ids):
                        raise changed(task.shard)
                    records += found
                    if (room := room - sum(map(len, found))) < 0:
                        raise SourceError(explain_fault(Fault("large_sample"), task.shard, None))
        return winners.with_records(records)

    def _fetches(self, ids: Sequence[int]) -> Iterator[list[Task]]:
        """Tasks that pick the rows of `ids`, in bundles."""
        befores = [each.task.rows_before for each in self._scanned]
        bundle, wanted = [], 0
        for place, group in groupby(ids, lambda row_id: bisect.bisect_left(befores, row_id) - 1):
            task, marks = self._scanned[place].task, self._scanned[place].marks
            rows = [row_id - task.rows_before - 1 for row_id in group]
            spans, rows = _spans_around(rows, marks, task.spans[0].stop) if task.spans else ([], rows)
            pick = _Pick([row + 1 for row in rows])
            bundle.append(
                replace(task, spans=spans, reducer=pick, rows_before=0, examples=0, stratifier=None)
            )
            wanted += len(rows)
            # A few ranges of a file take less time to read than a task does to hand out.
            if wanted >= _WINNERS_A_TASK or not (spans and task.shard.path):
                yield bundle
                bundle, wanted = [], 0
        if bundle:
            yield bundle


@dataclass
class _Pick(Reducer[list[bytes]]):
    """The records of some ids, which are in order."""

    ids: Sequence[int]

    def summarise(self, batch: Batch) -> list[bytes]:
        assert isinstance(batch, CsvBatch)
        own = memoryview(batch.ids).cast("Q")
        wanted = self.ids[bisect.bisect_left(self.ids, own[0]) : bisect.bisect_right(self.ids, own[-1])]
        return [record for _, _, record in batch.records(bisect.bisect_left(own, each) for each in wanted)]

    def merge(self, earlier: list[bytes], later: list[bytes]) -> list[bytes]:
        earlier += later
        return earlier


def _joined(executor: Executor, tasks: Iterator[Task]) -> Generator[tuple[Task, Outcome]]:
    """Each outcome that follows on from the last, with lines and CRC-32 counted from its shard's start."""
    index, offset, line, crc = -1, 0, 0, 0
    with contextlib.closing(in_order(executor, run_task, tasks)) as results:
        for task, outcome in results:
            if not task.spans:
                yield task, outcome
                continue
            if task.index != index:
                header = task.layout.header
                index, offset, line, crc = (
                    task.index,
                    len(header.prefix),
                    header.line,
                    zlib.crc32(header.prefix),
                )
            if outcome.span.start != offset:
                again = replace(task, spans=[Span(offset, task.spans[0].stop)], guess_start=False)
                ((_, outcome),) = in_order(executor, run_task, [again])
            if fault := outcome.fault:
                placed = Fault(fault.kind, fault.line and fault.line + line - 1)
                raise SourceError(explain_fault(placed, task.shard, task.encoding), kind=fault.kind)
            outcome.rejected = [(row[0], row[1] + line - 1, *row[2:]) for row in outcome.rejected]
            outcome.crc32 = crc = crc_joined(crc, outcome.crc32, outcome.span.stop - offset)
            offset, line = outcome.span.stop, line + outcome.line - 1
            yield task, outcome


def _replay(scan: engine.Scan, outcome: Outcome, numbering: Numbering, shard: Shard) -> None:
    try:
        with (
            zstd.open(io.BytesIO(outcome.verdicts)) as verdicts,
            zstd.open(io.BytesIO(outcome.strata)) as strata,
        ):
            while part := verdicts.read(_REPLAYED_AT_ONCE):
                assigned = Assigned(outcome.stratum_names, strata.read(2 * len(part)))
                scan.replay(part, numbering.renumbered(assigned))
    except Fault as fault:
        raise SourceError(explain_fault(fault, shard, None), kind=fault.kind) from None


def _spans_around(rows: Sequence[int], marks: bytes, stop: int) -> tuple[list[Span], list[int]]:
    """The short spans of a range that hold `rows`, and those rows' places in the spans joined."""
    offsets = array("Q", marks)
    offsets.append(stop)
    places = {mark: place for place, mark in enumerate(sorted({row // MARK_ROWS for row in rows}))}
    spans: list[Span] = []
    for mark in places:
        start = spans.pop().start if spans and spans[-1].stop == offsets[mark] else offsets[mark]
        spans.append(Span(start, offsets[mark + 1]))
    return spans, [places[row // MARK_ROWS] * MARK_ROWS + row % MARK_ROWS for row in rows]
