"""Running an engine over every shard of a source, and judging what it found."""

import contextlib
import functools
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TYPE_CHECKING

from amlfast import engine
from amlfast.engine.plan import NEGATIVE, OUTSIDE, POSITIVE, REJECTED, UNLABELLED
from amlfast.engine.protocol import Cause, Draw, Record
from amlfast.errors import (
    DataError,
    OptionError,
    RejectedRowsWarning,
    SlowBackendWarning,
    SourceError,
    warn,
)
from amlfast.options import ReadOptions
from amlfast.scan.parts import BATCH_BYTES, Job, Listeners, Total, Watch, read_rows
from amlfast.scan.progress import Progress
from amlfast.scan.rejects import ALWAYS_ALLOWED, EXAMPLES, RejectedRow, Rejects, describe_cause
from amlfast.schemas.layout import Layout, Layouts
from amlfast.schemas.sidecar import any_rebalanced, as_source_was_read
from amlfast.sources.content import Content, open_content, read_ahead, unchanged
from amlfast.sources.shards import Shard
from amlfast.wording import counted

if TYPE_CHECKING:
    from amlfast.scan.spreading import Spread

_DEFAULT_MAX_INVALID = 0.01
# Each holds a batch and its arrays, and needs the GIL for part of its work.
_MOST_BATCH_THREADS = 8
_LARGE_BYTES = 50 << 20


@dataclass(frozen=True)
class Population:
    """The counts of a scan. `rows` is `positives + negatives`: those that could be sampled."""

    rows: int
    positives: int
    negatives: int
    rejected: int
    unlabelled: int
    # Rows before `since`, or not before `until`.
    outside: int
    # `positives / rows`, or None if there is no such row or the source is `rebalanced`.
    base_rate: float | None

    @property
    def rebalanced(self) -> bool:
        """Whether the source is a part that `split` resampled, whose class ratio is no population's."""
        return self.base_rate is None and self.rows > 0

    def __str__(self) -> str:
        rate = "" if self.base_rate is None else f" ({self.base_rate * 100:.3g}%)"
        others = {
            "rejected": self.rejected,
            "unlabelled": self.unlabelled,
            "outside the window": self.outside,
        }
        return (
            f"{counted(self.rows, 'valid row')}: "
            f"{self.positives:,} suspicious{rate}, {self.negatives:,} normal"
            + "".join(f"; {count:,} {what}" for what, count in others.items() if count)
            + "; rebalanced by split, so the base rate is unknown" * self.rebalanced
        )


@dataclass(frozen=True)
class Scanned:
    """One shard, with the size and CRC-32 of its content: unpacked, and as UTF-8."""

    shard: Shard
    layout: Layout
    size: int
    crc32: int
    last_id: int


def require_same_bytes(first: "Survey", again: "Survey") -> None:
    for then, now in zip(first.scanned, again.scanned, strict=True):
        if (then.size, then.crc32) != (now.size, now.crc32):
            raise SourceError(
                f"{now.shard.shown} changed between two passes. Try again once nothing writes to it."
            )


def name_of(shards: list[Shard]) -> str:
    more = f" and {counted(len(shards) - 1, 'more shard')}" if len(shards) > 1 else ""
    return shards[0].shown + more


@functools.cache
def _mention_slow_backend() -> None:
    text = "amlfast runs on its pure-Python engine, over a hundred times slower than its Rust core."
    warn(SlowBackendWarning(f"{text} {engine.HOW_TO_GET_THE_CORE}"))


@dataclass
class Survey:
    """One pass over some shards. `on_reject` hears of every rejected row, with its record."""

    shards: list[Shard]
    options: ReadOptions
    draw: Draw | None = None
    # Whether the sample is cut to its shorter class.
    balanced: bool = True
    on_reject: Callable[[RejectedRow, bytes], None] | None = None
    job: Job | None = None
    watch: Watch = field(default_factory=Watch)
    # Hears of each layout before its rows are read, and may refuse it.
    on_layout: Callable[[Layout], None] | None = None
    # Takes the place of `job`, and is the only kind of work that an executor can do.
    total: Total | None = None
    # An earlier pass over the same shards, whose parts an executor then scans again.
    first: "Survey | None" = None
    # Whether the work reads numbers from columns that no schema declares.
    undeclared_numbers: bool = False
    scanned: list[Scanned] = field(default_factory=list)
    # Rejected rows by reason, column and class.
    _causes: Counter[tuple[str, str | None, int | None]] = field(default_factory=Counter)
    _examples: list[RejectedRow] = field(default_factory=list)
    _spread: "Spread | None" = None
    _rebalanced: bool = False

    def __post_init__(self) -> None:
        self.options = as_source_was_read(self.shards, self.options)
        threads = self.options.threads
        if self.job or self.total:
            threads = min(threads or engine.default_threads(), _MOST_BATCH_THREADS)
        self._threads = threads
        self.scan = engine.new_scan(self.draw, sys.maxsize if self.on_reject else EXAMPLES, threads)
        self._layouts = Layouts(self.options, self.undeclared_numbers)
        sizes = [shard.size for shard in self.shards]
        total = None if None in sizes else sum(filter(None, sizes))
        unasked = engine.backend() == "python" and not os.environ.get("AMLFAST_BACKEND")
        with Progress(self.name, total, self.options.progress) as progress:

            def report(done: int) -> None:
                if unasked and max(total or 0, done) > _LARGE_BYTES:
                    _mention_slow_backend()
                progress.update(done)

            (self._scan_here if self.options.executor is None else self._scan_on_workers)(sizes, report)
        if not self.scanned[-1].last_id:
            raise SourceError(f"{self.name} has a header but no rows.")
        self._rebalanced = any_rebalanced(self.shards, [each.crc32 for each in self.scanned])

    def _layout(self, content: Content, shard: Shard) -> Layout:
        layout = self._layouts.next(content, shard.shown)
        if self.on_layout:
            self.on_layout(layout)
        return layout

    def _job(self, sizes: list[int | None]) -> contextlib.AbstractContextManager[Job | None]:
        if not self.total:
            return contextlib.nullcontext(self.job)
        if len(sizes) > 1 and sum(filter(None, sizes)) < len(sizes) * BATCH_BYTES:
            from amlfast.scan.joining import joining

            return joining(self.total, self._threads or 1)
        return contextlib.nullcontext(Job(self.total.fold.summarise, self.total.add))

    def _scan_here(self, sizes: list[int | None], report: Callable[[int], None]) -> None:
        def on_reject(row: RejectedRow, record: bytes) -> None:
            if len(self._examples) < EXAMPLES:
                self._examples.append(row)
            if self.on_reject:
                self.on_reject(row, record)

        def tick(read: int) -> None:
            report(done + (content.stored.tell() if size and not content.plain else read))

        with self._job(sizes) as job, contextlib.closing(read_ahead(self.shards)) as readied:
            done, to = 0, Listeners(on_reject, job, self.watch, tick)
            for shard, ready, size in zip(self.shards, readied, sizes, strict=True):
                with open_content(ready, self.options.recoding) as content:
                    tick(0)
                    layout = self._layout(content, shard)
                    end, _, crc, causes = read_rows(self.scan, shard.name, content, layout, to)
                self._add(shard, layout, end, crc, causes)
                done += size or end

    def _scan_on_workers(self, sizes: list[int | None], report: Callable[[int], None]) -> None:
        from amlfast.scan.spreading import Spread, connected

        if self.job or self.on_reject:
            raise OptionError(
                "executor= is for sample, profile, and check without rejects=. Leave it out here."
            )
        befores = [0, *accumulate(size or 0 for size in sizes)]
        with connected(self.options.executor) as executor, self._unchanged():
            spread = self._spread = Spread(executor, self.options)
            tasks = spread.tasks(self.shards, self._layout)
            if self.first and self.first._spread:
                tasks = spread.tasks_again(self.first._spread)
            tasks = (
                (index, replace(task, fold=self.total.fold if self.total else None, watch=self.watch))
                for index, task in tasks
            )
            for index, layout, part in spread.parts(tasks, self.scan):
                self._examples += part.examples[: EXAMPLES - len(self._examples)]
                del self.scanned[index:]
                self._add(self.shards[index], layout, part.end[0], part.end[2], part.causes)
                if self.total:
                    self.total.add(part.summary)
                report(befores[index] + part.span[1] if part.span else befores[index + 1])
            if self.draw:
                self._winners = spread.with_records(self.scan.finish(self.balanced))

    @contextlib.contextmanager
    def _unchanged(self) -> Iterator[None]:
        """A worker sees a file only for a moment. Objects carry the version that they must keep."""
        with contextlib.ExitStack() as stack:
            for shard in self.shards:
                if shard.path:
                    stack.enter_context(unchanged(shard))
            yield

    def _add(self, shard: Shard, layout: Layout, size: int, crc: int, causes: list[Cause]) -> None:
        for reason, index, label, count in causes:
            self._causes[reason, None if index is None else layout.title(index), label] += count
        self.scanned.append(Scanned(shard, layout, size, crc, sum(self.scan.counts)))

    def winners(self) -> list[Record]:
        """The sample in output order."""
        return self._winners if self._spread else self.scan.finish(self.balanced)

    @property
    def name(self) -> str:
        return name_of(self.shards)

    @property
    def population(self) -> Population:
        counts = self.scan.counts
        positives, rows = counts[POSITIVE], counts[POSITIVE] + counts[NEGATIVE]
        others = (counts[verdict] for verdict in (NEGATIVE, REJECTED, UNLABELLED, OUTSIDE))
        base_rate = positives / rows if rows and not self._rebalanced else None
        return Population(rows, positives, *others, base_rate=base_rate)  # type: ignore[misc]

    @property
    def rejects(self) -> Rejects:
        return Rejects(dict(self._causes_where(lambda column, label: True)), tuple(self._examples))

    def _causes_where(
        self, wanted: Callable[[str | None, int | None], bool]
    ) -> Counter[tuple[str, str | None]]:
        counts: Counter[tuple[str, str | None]] = Counter()
        for (reason, column, label), count in self._causes.items():
            if wanted(column, label):
                counts[reason, column] += count
        return counts

    def excess(self) -> str | None:
        """Why too many rows were rejected, if they were."""
        people, share = self.population, self.options.max_invalid
        rarer = POSITIVE if people.positives <= people.negatives else NEGATIVE

        def of_class(wanted: int) -> Counter[tuple[str, str | None]]:
            # A well-formed row whose label is unknown could be of the class that can least spare it.
            return self._causes_where(
                lambda column, label: wanted == (rarer if label is None and column is not None else label)
            )

        groups = [
            ("rows", people.rows + people.unlabelled, Counter(self.rejects.counts)),
            ("suspicious rows", people.positives, of_class(POSITIVE)),
            ("normal rows", people.negatives, of_class(NEGATIVE)),
        ]
        for what, valid, causes in groups:
            lost, total = causes.total(), valid + causes.total()
            if lost and lost / total > (_DEFAULT_MAX_INVALID if share is None else share):
                if share is None and lost <= ALWAYS_ALLOWED:
                    continue
                top = Rejects(causes).causes()[0]
                cause = (top["reason"], top["column"])
                example = next((row for row in self._examples if (row.reason, row.column) == cause), None)
                enough = max(each.total() / (kept + each.total() or 1) for _, kept, each in groups)
                lines = [
                    f"{self.name}: {lost:,} of {total:,} {what} ({lost / total:.1%}) were rejected, and "
                    "skipping so many would bias the result.",
                    f"The commonest cause, in {counted(top['rows'], 'row')}: {describe_cause(*cause)}.",
                    *([str(example), example.advice] if example else []),
                    "Rows whose label is unknown count against the rarer class."
                    * (cause[0] == "label" and what != "rows"),
                    "`amlfast check --rejects FILE` lists them all."
                    + f" To skip them anyway, pass max_invalid={math.ceil(enough * 1000) / 1000:g}, "
                    "the share that the worst-hit class would lose." * (enough < 1),
                ]
                return "\n".join(filter(None, lines))
        return None

    def accept(self) -> None:
        """Raise if too many rows were rejected, and warn if any were."""
        if excess := self.excess():
            raise DataError(excess)
        if rejects := self.rejects:
            lines = [
                f"{self.name}: skipped {counted(len(rejects), 'row')} that failed a check.",
                *rejects.first_rows(),
            ]
            warn(RejectedRowsWarning("\n".join(lines)))

    def accept_beyond(self, first: "Survey") -> None:
        """As `accept`, for the rows that `first` left outside its window and this pass could not use."""
        lost, share = self.population.rejected - first.population.rejected, self.options.max_invalid
        what = f"{self.name}: {counted(lost, 'row')} before since= failed a check"
        allowed = first.population.outside * (_DEFAULT_MAX_INVALID if share is None else share)
        if lost > max(allowed, ALWAYS_ALLOWED * (share is None)):
            raise DataError(f"{what}, too many to leave out of histories. Run `amlfast check` without it.")
        if lost:
            warn(RejectedRowsWarning(f"{what}, and no history holds them."))
