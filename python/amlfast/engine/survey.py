"""Running an engine over every shard of a source, and judging what it found."""

import functools
import math
import os
import sys
import warnings
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from amlfast import engine
from amlfast.engine.batch import Batch
from amlfast.engine.progress import Progress
from amlfast.engine.pure.scan import Draw, Rejected
from amlfast.engine.rejects import ALWAYS_ALLOWED, EXAMPLES, RejectedRow, Rejects, describe_cause, explain
from amlfast.errors import AmlfastWarning, DataError, RejectedRowsWarning, SlowBackendWarning, SourceError
from amlfast.reading.content import Content, open_content
from amlfast.reading.layout import Layout, Layouts
from amlfast.reading.options import ReadOptions
from amlfast.reading.plan import NEGATIVE, OUTSIDE, POSITIVE, REJECTED, UNLABELLED
from amlfast.reading.sources import Shard
from amlfast.wording import counted

# Keys of columns, and texts. A row with none of those texts in those columns may be passed over.
Watch = tuple[tuple[str, ...], tuple[str, ...]]

BATCH_ROWS, BATCH_BYTES = 1 << 15, 4 << 20
_DEFAULT_MAX_INVALID = 0.01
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
    # `positives / rows`, or None if there is no such row.
    base_rate: float | None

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
        )


@dataclass(frozen=True)
class Scanned:
    """One shard, with the size and CRC-32 of its content: unpacked, and as UTF-8."""

    shard: Shard
    layout: Layout
    size: int
    crc32: int
    last_id: int


def warn(warning: AmlfastWarning) -> None:
    """Warn at the first caller outside this package."""
    package, frame, level = str(Path(__file__).parents[1]) + os.sep, sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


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
    on_reject: Callable[[RejectedRow, bytes], None] | None = None
    on_batch: Callable[[Batch], None] | None = None
    watch: Watch = ((), ())
    # Hears of each layout before its rows are read, and may refuse it.
    on_layout: Callable[[Layout], None] | None = None
    scanned: list[Scanned] = field(default_factory=list)
    # Rejected rows by reason, column and class.
    _causes: Counter[tuple[str, str | None, int | None]] = field(default_factory=Counter)
    _examples: list[RejectedRow] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scan = engine.new_scan(
            self.draw, sys.maxsize if self.on_reject else EXAMPLES, self.options.threads
        )
        sizes = [shard.size for shard in self.shards]
        total = None if None in sizes else sum(filter(None, sizes))
        layouts, done = Layouts(self.options), 0
        unasked = engine.backend() == "python" and not os.environ.get("AMLFAST_BACKEND")
        with Progress(self.name, total, self.options.progress) as progress:

            def tick(content: Content, before: int, stored: int | None, read: int) -> None:
                if unasked and max(total or 0, before + read) > _LARGE_BYTES:
                    _mention_slow_backend()
                progress.update(before + (content.stored.tell() if stored and not content.file else read))

            for shard, size in zip(self.shards, sizes, strict=True):
                with open_content(shard, self.options.recoding) as content:
                    tick(content, done, size, 0)
                    layout = layouts.next(content, shard.shown)
                    if self.on_layout:
                        self.on_layout(layout)
                    self._read(shard, content, layout, functools.partial(tick, content, done, size))
                done += size or self.scanned[-1].size
        if not self.scanned[-1].last_id:
            raise SourceError(f"{self.name} has a header but no rows.")

    def _read(self, shard: Shard, content: Content, layout: Layout, tick: Callable[[int], None]) -> None:
        def on_rejects(rows: list[Rejected]) -> None:
            for rejected in rows:
                row = explain(rejected, layout, shard.name)
                if len(self._examples) < EXAMPLES:
                    self._examples.append(row)
                if self.on_reject:
                    self.on_reject(row, rejected[-1])

        plan, prefix = layout.plan, layout.header.prefix
        if on_batch := self.on_batch:
            self.scan.hand_out(BATCH_ROWS, BATCH_BYTES, lambda *parts: on_batch(Batch(layout, *parts)))
        if self.watch[0]:
            plan = replace(
                plan, watch=tuple(layout.exports[key] for key in self.watch[0]), watched=self.watch[1]
            )
        start = (len(prefix), layout.header.line, zlib.crc32(prefix))
        size, crc, causes = self.scan.read(
            plan, content.after(len(prefix)), content.file, start, on_rejects, tick
        )
        for reason, index, label, count in causes:
            self._causes[reason, None if index is None else layout.title(index), label] += count
        self.scanned.append(Scanned(shard, layout, size, crc, sum(self.scan.counts)))

    @property
    def name(self) -> str:
        more = f" and {counted(len(self.shards) - 1, 'more shard')}" if len(self.shards) > 1 else ""
        return self.shards[0].shown + more

    @property
    def population(self) -> Population:
        counts = self.scan.counts
        positives, rows = counts[POSITIVE], counts[POSITIVE] + counts[NEGATIVE]
        others = (counts[verdict] for verdict in (NEGATIVE, REJECTED, UNLABELLED, OUTSIDE))
        return Population(rows, positives, *others, base_rate=positives / rows if rows else None)  # type: ignore[misc]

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
                    + f" To skip them anyway, pass max_invalid={math.ceil(enough * 1000) / 1000:g}."
                    * (enough < 1),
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
