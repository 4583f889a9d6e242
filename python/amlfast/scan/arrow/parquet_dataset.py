"""A `Dataset` of Parquet files.

A pass that only counts or draws gives each run of row groups to a thread, as any pass on an executor gives
it to a worker. A draw then decodes only the columns that the footer does not vouch for, and reads the rest
of its winners' rows afterwards. A reducer's summaries may be as large as their batches, so here its batches
are decoded in order, and only a few are in hand at once. So are those of a huge row group.
"""

import bisect
import contextlib
import copy
import functools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32_combine

from amlfast import engine
from amlfast.engine.numeric import Array
from amlfast.options import ReadOptions
from amlfast.scan.arrow.batch import Arrays
from amlfast.scan.arrow.checks import declared_columns, needs_times
from amlfast.scan.arrow.columns import head_rows
from amlfast.scan.arrow.dataset import ArrowDataset, Outcome, Tally, Work
from amlfast.scan.arrow.footers import Storage, schema_of
from amlfast.scan.arrow.row_groups import RowGroups, head_of, opened
from amlfast.scan.arrow.runs import Run, parts_of, runs_of
from amlfast.scan.arrow.winners import Held
from amlfast.scan.dataset import Pass
from amlfast.scan.executors import connected, in_order, on_threads, unreachable
from amlfast.scan.reducer import Total
from amlfast.scan.scratch import Scratch
from amlfast.schemas.layout import Needs
from amlfast.schemas.sidecar import as_source_was_read
from amlfast.sources.content import open_content, unchanged
from amlfast.sources.shards import Shard

# A run keeps the columns that it has checked for the draw, if they take no more than this.
_KEPT_BYTES = 20 << 20
# A row group with more rows is too much for one thread, and its verdicts too many to hold.
_HUGE_ROWS = 1 << 21
# A task reads as many of the winners' columns as have so many cells in a row group. Each holds its
# dictionary and a page meanwhile.
_PICK_CELLS = 1 << 21
# Footers are kept for the winners until they add up to this, as stored. Parsed, they take ten times as much.
_KEPT_FOOTER_BYTES = 2 << 20


class ParquetDataset(ArrowDataset):
    def __init__(self, shards: list[Shard], options: ReadOptions, needs: Needs) -> None:
        options = as_source_was_read(shards, options)
        with contextlib.ExitStack() as stack:
            self._copies = stack.enter_context(contextlib.closing(Scratch(0)))
            self._on_workers = options.executor is not None
            self._seekable = functools.cache(lambda index: self._made_seekable(shards[index]))
            with opened(self._seekable(0)) as file:
                schema, range_index = schema_of(file)
                head = head_of(
                    self._seekable(0),
                    file,
                    head_rows(len(schema)),
                    options.threads or engine.default_threads(),
                )
            if range_index:
                head = range_index.added_to(head)
            super().__init__(shards, options, needs, schema, head)
            self._resources.push(stack.pop_all())

    @property
    def can_reread(self) -> bool:
        return True

    def _made_seekable(self, shard: Shard) -> Shard:
        """The footer is at the end, so a stream or an archive is first copied to a temporary file."""
        if shard.size is not None:
            with open_content(shard, None, head_only=True) as content:
                if content.plain:
                    return replace(shard, path=shard.path and shard.path.absolute())
        if self._on_workers:
            raise unreachable(shard)
        return replace(self._copies.copy(shard), partition=shard.partition)

    def _parts(self, stack: contextlib.ExitStack, befores: list[int]) -> Iterator[RowGroups]:
        """No shard may change until `stack` is closed."""
        rows_before, last_form = 0, None
        for index, shard in enumerate(map(self._seekable, range(len(self.shards)))):
            stack.enter_context(unchanged(shard))
            with opened(shard) as file:
                schema, range_index = schema_of(file)
                form = (schema, file.metadata.schema, [name for name, _ in shard.partition])
                if form != last_form:
                    self.columns.admit(shard, schema, self.layout)
                    storage, last_form = Storage.of(file, self.columns), form
                parts = parts_of(shard, index, file, storage, rows_before, range_index)
            befores.append(rows_before)
            yield from parts
            rows_before += sum(part.rows for part in parts)

    def _read[Summary](self, job: Pass[Summary], work: Work, tally: Tally[Summary]) -> list[tuple[int, int]]:
        contents, runs, done = [(0, 0)] * len(self.shards), [], 0
        footer_sizes: dict[int, int] = {}
        with contextlib.ExitStack() as stack:
            executor = stack.enter_context(connected(self.options.executor)) if self._on_workers else None
            coming: Iterator[Run] = runs_of(self._parts(stack, tally.befores))
            if executor:
                coming = map(Run.without_footers, coming)
            tasks = (step for run in coming for step in self._steps(run, work, bool(job.draw)))
            with contextlib.closing(self._map(executor, _done, tasks)) as steps:
                for step, (outcomes, checksums) in steps:
                    while outcomes:
                        tally.add(outcomes.pop(0))
                    for part, crc32 in zip(step.run.parts, checksums, strict=False):
                        before = contents[part.index][1]
                        contents[part.index] = (part.size, crc32_combine(before, crc32, len(part.span)))
                        job.progress.update(done := done + len(part.span))
                    if checksums:
                        runs.append(_lightened(step.run, footer_sizes))
            # The next threads would not take over the memory that the last ones freed.
            pa.default_memory_pool().release_unused()
            self._complete(executor, tally.winners.finish(), runs, work.reads)
        return contents

    def _steps(self, run: Run, work: Work, draws: bool) -> Iterator[_Step]:
        only_draws = draws and not work.reducer
        if self._on_workers or not (work.reducer or run.group_rows > _HUGE_ROWS):
            yield _WholeRun(run, work, only_draws)
            return
        indexes, rows_before = (
            (_columns_to_check if only_draws else _columns_to_read)(run, work),
            run.rows_before,
        )
        use_threads = self.threads > (2 if work.reducer else 1)
        for arrays, rows in run.batches(indexes, long=not work.reducer, use_threads=use_threads):
            yield _OneBatch(run, work, arrays, rows, rows_before)
            rows_before += rows
        yield _Step(run, work)

    def _map[Task, Result](
        self, executor: Executor | None, work: Callable[[Task], Result], tasks: Iterable[Task], ahead: int = 1
    ) -> Generator[tuple[Task, Result]]:
        return in_order(executor, work, tasks) if executor else on_threads(work, tasks, self.threads, ahead)

    def _complete(
        self, executor: Executor | None, winners: Sequence[Held], runs: Sequence[Run], reads: Sequence[int]
    ) -> None:
        """Read the columns that the winners lack."""
        befores, picks, groups = [run.rows_before for run in runs], [], []
        for place, in_run in groupby(winners, lambda held: bisect.bisect_left(befores, held.ids[0]) - 1):
            group = list(in_run)
            known = set.intersection(*(set(held.arrays) for held in group))
            lacking, run = [index for index in reads if index not in known], runs[place]
            ids = np.concatenate([held.ids for held in group])
            step = max(_PICK_CELLS // run.group_rows, 1)
            for start in range(0, len(lacking), step):
                picks.append(_Pick(run, ids, lacking[start : start + step]))
                groups.append(group)
        # They are of very unequal lengths, and all their results are kept anyway.
        with contextlib.closing(self._map(executor, _Pick.rows, picks, ahead=len(picks))) as results:
            for group, (_, arrays) in zip(groups, results, strict=True):
                start = 0
                for held in group:
                    held.arrays |= {
                        index: array.slice(start, len(held.ids)) for index, array in arrays.items()
                    }
                    start += len(held.ids)


def _lightened(run: Run, footer_sizes: dict[int, int]) -> Run:
    """Without its footers, once those of several shards take too much. `footer_sizes` goes by shard."""
    sizes = {part.index: part.footer.serialized_size for part in run.parts if part.known_footer is not None}
    if len(footer_sizes | sizes) > 1 and sum((footer_sizes | sizes).values()) > _KEPT_FOOTER_BYTES:
        return run.without_footers()
    footer_sizes |= sizes
    return run


def _columns_to_check(run: Run, work: Work) -> set[int]:
    plan = work.plan
    needed = set() if work.all_valid else run.unproven(declared_columns(work.layout), plan)
    needed |= {work.layout.exports[key] for key in (work.stratifier.reads if work.stratifier else ())}
    needed |= set(plan.time if needs_times(plan) else ())
    return needed if plan.label is None else needed | {plan.label}


def _columns_to_read(run: Run, work: Work) -> set[int] | None:
    """None for all. A pass that only checks asks for all, since damage may be anywhere."""
    if len(work.reads) == run.storage.columns.width:
        return None
    return _columns_to_check(run, work) | set(work.reads)


@dataclass
class _Step:
    """Gives the outcomes of some batches, and the CRC-32 of each part of the run if this step ends it."""

    run: Run
    work: Work

    def done(self) -> tuple[list[Outcome], list[int]]:
        return [], [part.crc32() for part in self.run.parts]


def _done(step: _Step) -> tuple[list[Outcome], list[int]]:
    return step.done()


@dataclass
class _OneBatch(_Step):
    arrays: Arrays
    rows: int
    rows_before: int

    def done(self) -> tuple[list[Outcome], list[int]]:
        return [self.work(self.arrays, self.rows, self.rows_before)], []


@dataclass
class _WholeRun(_Step):
    only_draws: bool

    def done(self) -> tuple[list[Outcome], list[int]]:
        run, work = self.run.with_footers(), replace(self.work, reducer=copy.copy(self.work.reducer))
        total = Total(work.reducer, spills=False) if work.reducer else None
        outcomes, rows_before, kept = list[Outcome](), run.rows_before, 0
        indexes = (_columns_to_check if self.only_draws else _columns_to_read)(run, work)
        for arrays, rows in run.batches(indexes, long=not work.reducer):
            outcome = work(arrays, rows, rows_before)
            rows_before += rows
            # A label takes much room once decoded, and little time to decode again.
            outcome.arrays = {at: array for at, array in outcome.arrays.items() if at != work.plan.label}
            kept += sum(array.get_total_buffer_size() for array in outcome.arrays.values())
            work = replace(work, examples=work.examples - len(outcome.rejected))
            if total:
                total.add(outcome.summary)
            outcomes.append(replace(outcome, summary=None))
            if kept > _KEPT_BYTES and work.keeps_rows:
                work, outcomes = (
                    replace(work, keeps_rows=False),
                    [replace(each, arrays={}) for each in outcomes],
                )
        if total and outcomes:
            outcomes[-1].summary = total.summary
        return outcomes, super().done()[1]


@dataclass
class _Pick:
    run: Run
    ids: Array
    indexes: list[int]

    def rows(self) -> dict[int, pa.Array]:
        return self.run.rows_at(self.ids, self.indexes)
