"""A `Dataset` of CSV shards, which the engine scans here or on the workers of an executor."""

import bisect
import contextlib
import re
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from amlfast import engine, limits
from amlfast.engine import grammar
from amlfast.engine.plan import Column, Plan
from amlfast.engine.protocol import Winners
from amlfast.options import ReadOptions
from amlfast.scan import threads
from amlfast.scan.batch import CsvBatch
from amlfast.scan.dataset import Dataset, Pass, source_name
from amlfast.scan.footers import check_footer, find_footer
from amlfast.scan.origins import Origin
from amlfast.scan.overlaps import Heads
from amlfast.scan.partitions import file_plan, leading_cells
from amlfast.scan.reducer import Total
from amlfast.scan.result import Drawn, Population, ScanResult
from amlfast.scan.tolerance import unfit_preset
from amlfast.schemas.layout import Layout, Layouts, Needs
from amlfast.schemas.sidecar import any_rebalanced, as_source_was_read, known_trailing
from amlfast.sources import content as contents
from amlfast.sources.content import Content, open_content, read_ahead
from amlfast.sources.shards import Shard

if TYPE_CHECKING:
    from amlfast.scan.ranges import Cluster
    from amlfast.scan.scratch import Scratch


_SECOND_LINE = re.compile(rb"\S[ \t]*[\r\n]\s*\S")


@dataclass(frozen=True)
class ShardEnd:
    """The size and CRC-32 of a shard's content, and the id of its last row."""

    size: int
    crc32: int
    last_id: int


class _Opened(NamedTuple):
    """The shard whose head settled the layout."""

    place: int
    content: Content
    closer: contextlib.ExitStack


class CsvDataset(Dataset):
    def __init__(
        self, shards: list[Shard], options: ReadOptions, needs: Needs, scratch: Scratch | None
    ) -> None:
        options = as_source_was_read(shards, options)
        self._readable = [
            scratch.copy(shard) if scratch and not shard.can_reread else shard for shard in shards
        ]
        self._settler = Layouts(options, replace(needs, trailing=known_trailing(shards)))
        # The layout of each shard that has been opened, by its place.
        self._layouts: dict[int, Layout] = {}
        self._heads = Heads()
        self._cluster: Cluster | None = None
        with contextlib.ExitStack() as stack:
            index, first = self._open_first_with_rows(options, stack)
            layout = self._layout_of(index, first)
            unfit = None
            if options.schema is None and options.max_invalid is None and layout.schema.name:
                plan = file_plan(layout.plan, layout, shards[index])
                unfit = unfit_preset(layout, plan, first.peek(limits.HEAD_BYTES), shards[index].name)
            # The first pass goes on from the head that was read, since a stream cannot go back.
            self._opened = _Opened(index, first, stack.pop_all()) if options.executor is None else None
        super().__init__(source_name(shards), layout, options, shards)
        self.unfit_preset = unfit
        if self._opened:
            self._resources.push(self._opened.closer)

    @property
    def can_reread(self) -> bool:
        return all(shard.can_reread for shard in self._readable)

    @property
    def layouts(self) -> list[Layout]:
        """The layout of each shard, once a pass has run."""
        return [self._layouts[index] for index in range(len(self._layouts))]

    def _open_first_with_rows(self, options: ReadOptions, stack: contextlib.ExitStack) -> tuple[int, Content]:
        """Spark's first parts may be empty, or hold only a header, and then settle nothing."""
        on_workers = options.executor is not None
        for index, shard in enumerate(self._readable):
            stack.close()
            (ready,) = [shard] if on_workers else read_ahead([shard])
            content = stack.enter_context(open_content(ready, options.recoding, head_only=on_workers))
            is_last = index == len(self._readable) - 1
            if is_last or not shard.can_reread or _SECOND_LINE.search(content.peek(limits.HEAD_BYTES)):
                break
        return index, content

    def _layout_of(self, index: int, content: Content) -> Layout:
        if index not in self._layouts:
            shard = self._readable[index]
            self._layouts[index] = self._settler.next(content, shard.shown, shard.partition)
            if len(self._readable) > 1:
                self._heads.add(shard, content, self._layouts[index])
        return self._layouts[index]

    def _scan[Summary](self, job: Pass[Summary]) -> ScanResult[Summary]:
        total = Total(job.reducer) if job.reducer else None
        cores = (
            threads.batch_threads(self.options) if total else self.options.threads or engine.default_threads()
        )
        scan = engine.new_scan(job.draw, job.log.wanted, cores, contents.BLOCK_BYTES)
        if self.options.executor is None:
            with self._reducing(total, cores) as attach:
                ends = list(self._scan_here(job, scan, attach))
            if (winners := scan.finish()) and self.shards[0].partition:
                winners = self._with_folders(winners, ends)
        else:
            from amlfast.scan.ranges import Cluster

            self._cluster = self._cluster or Cluster(self._readable, self.options, self._layout_of)
            places, winners = self._cluster.scan(job, scan, total, self._planner(job))
            ends = [ShardEnd(*place) for place in places]
        rebalanced = any_rebalanced(self.shards, [end.crc32 for end in ends])
        return ScanResult(
            Population.of(scan.counts, rebalanced=rebalanced),
            job.log,
            [Origin.of(shard, end.size, end.crc32) for shard, end in zip(self.shards, ends, strict=True)],
            [stop - start for start, stop in pairwise([0, *(end.last_id for end in ends)])],
            total.summary if total else None,
            self._in_batches(winners, ends) if winners and winners.ids else Drawn(),
            winners.seen if winners else (),
            winners.excluded if winners else (),
            job.numbering.names,
        )

    def _reducing[Summary](
        self, total: Total[Summary] | None, cores: int
    ) -> contextlib.AbstractContextManager[threads.Attach | None]:
        if not total:
            return contextlib.nullcontext()
        sizes = [shard.size or 0 for shard in self._readable]
        if len(sizes) > 1 and sum(sizes) < len(sizes) * threads.BATCH_BYTES:
            return threads.joining_small_shards(total, cores)
        attach = threads.in_file_order(total.reducer.summarise, total.add, total.reducer.read_ahead)
        return contextlib.nullcontext(attach)

    def _scan_here[Summary](
        self, job: Pass[Summary], scan: engine.Scan, attach: threads.Attach | None
    ) -> Iterator[ShardEnd]:
        plan_for, done = self._planner(job), 0
        opened, self._opened = self._opened, None

        def tick(read: int) -> None:
            job.progress.update(done + (content.stored.tell() if size and not content.plain else read))

        unopened = [
            shard for index, shard in enumerate(self._readable) if not opened or index != opened.place
        ]
        with contextlib.closing(read_ahead(unopened)) as coming:
            for index, shard in enumerate(self._readable):
                with contextlib.ExitStack() as stack:
                    if opened and index == opened.place:
                        content = opened.content
                        stack.push(opened.closer.pop_all())
                    else:
                        content = stack.enter_context(open_content(next(coming), self.options.recoding))
                    size, layout = shard.size, self._layout_of(index, content)
                    tick(0)
                    if attach:
                        attach(scan, layout, shard)
                    if job.stratifier:
                        job.numbering.attach(scan, job.stratifier, layout, shard)
                    prefix = content.peek(len(layout.header.prefix))
                    start = (len(prefix), layout.header.line, zlib.crc32(prefix))
                    chunks, on_rejects = content.after(len(prefix)), job.log.listener(shard.name, layout)
                    plan, before = plan_for(layout, shard), list(scan.counts)
                    end, _, crc, causes = scan.read(plan, chunks, content.file, start, True, on_rejects, tick)
                    if not self.first:
                        check_footer(find_footer(content.tail(end), plan), shard, before, scan.counts)
                job.log.count(causes, layout)
                done += size or end
                yield ShardEnd(end, crc, sum(scan.counts))

    def _planner[Summary](self, job: Pass[Summary]) -> Callable[[Layout, Shard], Plan]:
        """What the engine is told of a shard in this pass."""
        watch = job.reducer.watch if job.reducer else None
        all_valid = bool(self.first and not (self.population.rejected or self.population.outside))

        def plan_for(layout: Layout, shard: Shard) -> Plan:
            plan = replace(layout.plan, since=None) if job.ignore_since else layout.plan
            if job.stratifier:
                plan = job.stratifier.hinted(plan, layout)
            if watch:
                plan = replace(
                    plan, watch=tuple(layout.exports[key] for key in watch.keys), watched=watch.texts
                )
            if all_valid and not job.stratifier:
                plan = _without_checks(plan, layout)
            return file_plan(plan, layout, shard)

        return plan_for

    def _with_folders(self, winners: Winners, ends: Sequence[ShardEnd]) -> Winners:
        """With the engine's records as a batch holds them."""
        last_ids, cells = (
            [end.last_id for end in ends],
            list(map(leading_cells, self.layouts, self.shards, strict=True)),
        )
        rows = CsvBatch(self.layout, winners.data, winners.ends, winners.ids, winners.verdicts)
        return winners.with_records(
            [
                cells[bisect.bisect_left(last_ids, row_id)] + record
                for row_id, _, record in rows.records(range(len(rows)))
            ]
        )

    def _in_batches(self, winners: Winners, ends: Sequence[ShardEnd]) -> Drawn:
        """A batch for each run of shards with one layout."""
        whole = CsvBatch(self.layout, winners.data, winners.ends, winners.ids, winners.verdicts)
        ids, batches, start = memoryview(winners.ids).cast("Q"), [], 0
        for layout, following, end in zip(self.layouts, [*self.layouts[1:], None], ends, strict=True):
            stop = bisect.bisect_right(ids, end.last_id)
            if layout is not following and start < stop:
                rows = whole if stop - start == len(whole) else whole.take(range(start, stop))
                batches.append(replace(rows, layout=layout))
                start = stop
        return Drawn(batches, array("I", winners.order))


def _without_checks(plan: Plan, layout: Layout) -> Plan:
    """For a pass over bytes whose rows an earlier pass found valid, and inside its window."""
    # The label alone must then tell rows from footers, blank lines and repeats of the header.
    if plan.label is None or plan.label < len(layout.folders):
        return plan
    if any(grammar.class_of(text, plan) is not None for text in ("", layout.header.names[plan.label])):
        return plan
    kept = (plan.label, *(at for at in plan.watch if plan.columns[at].kind in ("integer", "digits")))
    columns = tuple(column if at in kept else Column() for at, column in enumerate(plan.columns))
    return replace(plan, columns=columns, time=(), since=None, until=None)
