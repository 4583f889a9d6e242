"""Scanning one shard, or one range of it: the step that a local pass and a worker share."""

import bisect
import copy
import re
import threading
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

from amlfast import engine, limits
from amlfast.engine.grammar import class_of, split_cells, split_records
from amlfast.engine.plan import Column, Plan
from amlfast.engine.protocol import MARK_ROWS, Cause, Fault, Rejected
from amlfast.engine.pure.scan import Scan
from amlfast.errors import AmlfastError
from amlfast.scan.batch import Batch
from amlfast.scan.rejects import EXAMPLES, RejectedRow, explain
from amlfast.schemas.layout import Layout
from amlfast.sources.archives import zstd_module
from amlfast.sources.content import Content, changed, open_content
from amlfast.sources.shards import Shard
from amlfast.version import __version__

Summary = TypeVar("Summary")

BATCH_ROWS, BATCH_BYTES = 1 << 15, 4 << 20
_BATCHES_AHEAD = 2
_LINE_BREAK = re.compile(rb"\r\n|\n|\r(?=[^\n])")
_LINES_TRIED, _ROWS_TRIED = 200, 3


class Watch(NamedTuple):
    """A row with none of `texts` under any of `keys` may be passed over."""

    keys: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    # Whether an earlier pass over the same bytes found every row valid, and inside its window.
    all_valid: bool = False

    def plan_for(self, layout: Layout) -> Plan:
        plan = replace(layout.plan, watch=tuple(layout.exports[key] for key in self.keys), watched=self.texts)
        # The label alone must then tell rows from blank lines and repeats of the header.
        others = ("", layout.header.names[plan.label])
        if not self.all_valid or any(class_of(text, plan) is not None for text in others):
            return plan
        kept = (plan.label, *(at for at in plan.watch if plan.columns[at].kind == "integer"))
        columns = tuple(column if at in kept else Column() for at, column in enumerate(plan.columns))
        return replace(plan, columns=columns, time=(), since=None, until=None)


class Fold(Protocol[Summary]):
    """Work that may be spread over processes, so it and its summaries must pickle.

    Each part of a spread pass is given a copy.
    """

    def summarise(self, batch: Batch) -> Summary:
        """May run on several threads at once."""

    def merge(self, earlier: Summary, later: Summary) -> Summary:
        """May change and return `earlier`. Either may itself be the result of merging."""


@dataclass(frozen=True)
class Job:
    """`work` runs on the scan's threads at once; `take` gets its results one at a time, in file order."""

    work: Callable[[Batch], Any]
    take: Callable[[Any], None]

    def attach(self, scan: Scan, layout: Layout) -> None:
        turn, waiting = threading.Condition(), dict[int, Any]()
        due, failed = 0, False

        def sink(number: int, *parts: bytes) -> None:
            nonlocal due, failed
            try:
                result = self.work(Batch(layout, *parts))
                with turn:
                    turn.wait_for(lambda: failed or number <= due + _BATCHES_AHEAD)
                    waiting[number] = result
                    while due in waiting and not failed:
                        self.take(waiting.pop(due))
                        due += 1
            except BaseException:
                failed = True
                raise
            finally:
                with turn:
                    turn.notify_all()

        engine.keep_freed_memory()
        scan.hand_out(BATCH_ROWS, BATCH_BYTES, sink)


@dataclass
class Total:
    """A fold's summary so far, or None."""

    fold: Fold[Any]
    summary: Any = None

    def add(self, summary: Any) -> None:
        if summary is not None:
            self.summary = summary if self.summary is None else self.fold.merge(self.summary, summary)


@dataclass(frozen=True)
class Listeners:
    on_reject: Callable[[RejectedRow, bytes], None] = lambda row, record: None
    job: Job | None = None
    watch: Watch = field(default_factory=Watch)
    tick: Callable[[int], None] = lambda done: None


def read_rows(
    scan: Scan,
    name: str,
    content: Content,
    layout: Layout,
    to: Listeners,
    span: tuple[int, int] | None = None,
) -> tuple[int, int, int, list[Cause]]:
    """As `Scan.read`, for all rows of `content` or those in `span`, whose lines and CRC start anew."""

    def on_rejects(rows: list[Rejected]) -> None:
        for rejected in rows:
            to.on_reject(explain(rejected, layout, name), rejected[-1])

    plan, prefix = layout.plan, layout.header.prefix
    if to.job:
        to.job.attach(scan, layout)
    if to.watch.keys:
        plan = to.watch.plan_for(layout)
    if span:
        chunks, file, start = (
            content.between(*span),
            content.file and (content.file[0], span[1]),
            (span[0], 1, 0),
        )
    else:
        content.peek(len(prefix))
        chunks, file = content.after(len(prefix)), content.file
        start = (len(prefix), layout.header.line, zlib.crc32(prefix))
    return scan.read(plan, chunks, file, start, on_rejects, to.tick)


@dataclass(frozen=True)
class Task:
    """What a worker is asked to scan."""

    shard: Shard
    size: int | None
    layout: Layout
    encoding: str | None
    threads: int
    # A range of bytes, or None for the whole shard.
    span: tuple[int, int] | None = None
    # Whether each end of the range is known to start a record. If not, it moves on to a likely one.
    exact: tuple[bool, bool] = (True, True)
    fold: Fold[Any] | None = None
    watch: Watch = field(default_factory=Watch)
    # The count of rows before it, if an earlier pass has found that.
    rows_before: int = 0
    version: str = __version__


@dataclass
class Part:
    """What a worker found. Ids, and for a range also lines, count from the part's own start."""

    span: tuple[int, int] | None
    fault: Fault | None = None
    # The offset, line and CRC-32 at its end.
    end: tuple[int, int, int] = (0, 0, 0)
    causes: list[Cause] = field(default_factory=list)
    examples: list[RejectedRow] = field(default_factory=list)
    # A byte for each row, compressed.
    verdicts: bytes = b""
    # The offset of every `MARK_ROWS`-th row, as uint64.
    marks: bytes = b""
    summary: Any = None


def _likely_start(content: Content, offset: int, size: int, layout: Layout) -> int:
    """The first line after `offset` from which some records have the right number of fields.

    Quoted text can fool this. The part before then ends inside quotes, and the driver redoes it.
    """
    plan = layout.plan
    widths = (len(plan.columns), len(plan.columns) + plan.trailing)
    for length in (1 << 16, limits.RECORD_BYTES + 2):
        data = b"".join(content.between(offset, min(offset + length, size)))
        starts = [match.end() for match in islice(_LINE_BREAK.finditer(data), _LINES_TRIED)]
        for start in starts:
            records = split_records(
                (data[at : at + 1024] for at in range(start, len(data), 1024)), plan.delimiter
            )
            try:
                rows = (split_cells(text, plan.delimiter) or () for _, text, _ in records if text)
                if all(len(row) in widths for row in islice(rows, _ROWS_TRIED)):
                    return offset + start
            except Fault:
                continue
        if starts:
            return offset + starts[0]
    return size


def _check(task: Task) -> None:
    if task.version != __version__:
        raise AmlfastError(
            f"A worker has amlfast {__version__}, not {task.version}. Install one version on all."
        )
    if task.shard.size not in (None, task.size):
        raise changed(task.shard)


def scan_part(task: Task) -> Part:
    _check(task)
    scan, part, fold = engine.new_scan(None, EXAMPLES, task.threads), Part(task.span), copy.copy(task.fold)
    scan.keep_trace()
    total, job = None, None
    if fold:
        total = Total(fold)
        job = Job(lambda batch: fold.summarise(batch.renumbered(task.rows_before)), total.add)
    to = Listeners(lambda row, _: part.examples.append(row), job, task.watch)
    with open_content(task.shard, task.encoding) as content:
        if task.span:
            start, stop = (
                offset if exact else _likely_start(content, offset, task.size or 0, task.layout)
                for offset, exact in zip(task.span, task.exact, strict=True)
            )
            part.span = (start, max(start, stop))
        try:
            offset, line, crc, part.causes = read_rows(
                scan, task.shard.name, content, task.layout, to, part.span
            )
        except Fault as fault:
            if not task.span:
                raise
            return Part(part.span, Fault(fault.kind, fault.line))
    part.summary = total and total.summary
    verdicts, part.marks = scan.trace()
    part.end, part.verdicts = (offset, line, crc), zstd_module().compress(verdicts, 1)
    return part


def unpacked_verdicts(part: Part) -> Iterator[bytes]:
    decompressor, data = zstd_module().ZstdDecompressor(), part.verdicts
    while not decompressor.eof:
        yield decompressor.decompress(data, 1 << 18)
        data = b""


def spans_around(rows: Sequence[int], marks: bytes, stop: int) -> tuple[list[tuple[int, int]], list[int]]:
    """The short ranges of a part that hold `rows`, and those rows' places in the ranges joined."""
    offsets = array("Q", marks)
    offsets.append(stop)
    places = {mark: place for place, mark in enumerate(sorted({row // MARK_ROWS for row in rows}))}
    spans: list[tuple[int, int]] = []
    for mark in places:
        start = spans.pop()[0] if spans and spans[-1][1] == offsets[mark] else offsets[mark]
        spans.append((start, offsets[mark + 1]))
    return spans, [places[row // MARK_ROWS] * MARK_ROWS + row % MARK_ROWS for row in rows]


class _Found(Exception):
    pass


# The arguments of `_fetch_rows`.
Fetch = tuple[Task, Sequence[tuple[int, int]] | None, Sequence[int]]


def fetch_all(fetches: Sequence[Fetch]) -> list[bytes]:
    return [record for fetch in fetches for record in _fetch_rows(*fetch)]


def _fetch_rows(task: Task, spans: Sequence[tuple[int, int]] | None, rows: Sequence[int]) -> list[bytes]:
    """The records of `rows`, which are in order and count from 0 in the shard, or in `spans` joined."""
    _check(task)
    records: list[bytes] = []

    def on_batch(batch: Batch) -> None:
        ids = memoryview(batch.ids).cast("Q")
        wanted = rows[len(records) : bisect.bisect_left(rows, ids[-1])]
        records.extend(
            record for _, _, record in batch.pick(bisect.bisect_left(ids, row + 1) for row in wanted)
        )
        if len(records) == len(rows):
            raise _Found

    job = Job(lambda batch: batch, on_batch)
    scan, to = engine.new_scan(None, 0, task.threads), Listeners(job=job)
    with open_content(task.shard, task.encoding) as content:
        try:
            if spans is None:
                read_rows(scan, task.shard.name, content, task.layout, to)
            else:
                job.attach(scan, task.layout)
                chunks = (chunk for span in spans for chunk in content.between(*span))
                scan.read(task.layout.plan, chunks, None, (0, 1, 0), lambda _: None, to.tick)
        except _Found:
            return records
    raise changed(task.shard)
