"""What a worker of an executor does: scan one shard, or some ranges of its bytes."""

import copy
import re
import zlib
from collections.abc import Sequence
from compression import zstd
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from amlfast import engine, limits
from amlfast.engine import grammar
from amlfast.engine.plan import Plan
from amlfast.engine.protocol import Cause, Fault, Rejected
from amlfast.scan import threads
from amlfast.scan.batch import CsvBatch
from amlfast.scan.footers import Footer, find_footer
from amlfast.scan.reducer import Reducer, Total
from amlfast.scan.strata import Numbering, Stratifier
from amlfast.schemas.layout import Layout
from amlfast.sources.archives import Chunks
from amlfast.sources.content import BLOCK_BYTES, Content, changed, open_content
from amlfast.sources.shards import Shard

_LINE_BREAK = re.compile(rb"\r\n|\n|\r(?=[^\n])")
_LINES_TRIED, _ROWS_TRIED = 200, 30


class Span(NamedTuple):
    start: int
    stop: int


@dataclass(frozen=True)
class Task:
    shard: Shard
    # The shard's place in the source, and the size that it must still have.
    index: int
    size: int | None
    layout: Layout
    plan: Plan
    encoding: str | None
    threads: int
    # Ranges of bytes, which are read as if joined. With none, the whole shard is read.
    spans: Sequence[Span] = ()
    # Whether the one span's start is a guess, which then moves on to where a record seems to start.
    guess_start: bool = False
    guess_stop: bool = False
    reducer: Reducer[Any] | None = None
    # The count of rows before it, if an earlier pass has found that.
    rows_before: int = 0
    # How many rejected rows to return.
    examples: int = 0
    stratifier: Stratifier | None = None
    is_first_pass: bool = False


@dataclass
class Outcome:
    """What a worker found. Ids, and for a span also lines and the CRC-32, count from its own start."""

    # The whole records that were read.
    span: Span
    # A fault in a span may come from a wrong guess, so the driver decides whether it is one.
    fault: Fault | None = None
    line: int = 0
    crc32: int = 0
    causes: list[Cause] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    # A byte for each row, compressed.
    verdicts: bytes = b""
    # The offset of every `MARK_ROWS`-th row, as uint64.
    marks: bytes = b""
    summary: Any = None
    # With a stratifier: the two fields of an `Assigned`, the second compressed.
    stratum_names: Sequence[str] = ()
    strata: bytes = b""
    footer: Footer | None = None


def run_tasks(tasks: Sequence[Task]) -> list[Outcome]:
    return [run_task(task) for task in tasks]


def run_task(task: Task) -> Outcome:
    if task.shard.size not in (None, task.size):
        raise changed(task.shard)
    scan, rejected = engine.new_scan(None, task.examples, task.threads, BLOCK_BYTES), list[Rejected]()
    scan.keep_trace()
    total, numbering = _attach_reducer(scan, task), Numbering()
    if task.stratifier:
        numbering.attach(scan, task.stratifier, task.layout, task.shard)
    with open_content(task.shard, task.encoding) as content:
        if spans := _settled_spans(task, content):
            start, stop = spans[0].start, spans[-1].stop
            chunks: Chunks = (chunk for span in spans for chunk in content.between(*span))
            file = (content.file[0], stop) if content.file and len(spans) == 1 else None
            position, at_end = (start, 1, 0), stop == task.size
        else:
            prefix = content.peek(len(task.layout.header.prefix))
            start, chunks, file = len(prefix), content.after(len(prefix)), content.file
            position, at_end = (start, task.layout.header.line, zlib.crc32(prefix)), True
        try:
            end, line, crc, causes = scan.read(
                task.plan, chunks, file, position, at_end, rejected.extend, lambda done: None
            )
        except Fault as fault:
            if not spans:
                raise
            return Outcome(Span(start, start), Fault(fault.kind, fault.line))
        footer = find_footer(content.tail(end), task.plan) if task.is_first_pass and at_end else None
        if len(spans) == 1 and end < stop:
            # The range ended inside quotes. That record is left to the next, so it must leave the CRC.
            crc = 0
            for chunk in content.between(start, end):
                crc = zlib.crc32(chunk, crc)
    verdicts, strata, marks = scan.trace()
    packed, summary = zstd.compress(verdicts, 1), total.summary if total else None
    outcome = Outcome(
        Span(start, end), None, line, crc, causes, rejected, packed, marks, summary, footer=footer
    )
    return replace(outcome, stratum_names=numbering.names, strata=zstd.compress(strata, 1))


def _attach_reducer(scan: engine.Scan, task: Task) -> Total[Any] | None:
    if task.reducer is None:
        return None
    total = Total(copy.copy(task.reducer), spills=False)

    def summarise(batch: CsvBatch) -> Any:
        if task.rows_before:
            batch = replace(batch, ids=(batch.row_ids + task.rows_before).tobytes())
        return total.reducer.summarise(batch)

    attach = threads.in_file_order(summarise, total.add, total.reducer.read_ahead)
    attach(scan, task.layout, task.shard)
    return total


def _settled_spans(task: Task, content: Content) -> Sequence[Span]:
    if not (task.guess_start or task.guess_stop):
        return task.spans
    ((start, stop),) = task.spans
    if task.guess_start:
        start = _likely_start(content, start, task)
    if task.guess_stop:
        stop = _likely_start(content, stop, task)
    return [Span(start, max(start, stop))]


def _likely_start(content: Content, offset: int, task: Task) -> int:
    """The first line after `offset` from which some records have the right number of fields.

    Quoted text can fool this, which costs only time: the driver checks every start.
    """
    plan, size = task.plan, task.size or 0
    widths = (len(plan.columns), len(plan.columns) + plan.trailing)
    for length in (1 << 16, limits.RECORD_BYTES + 2):
        data = b"".join(content.between(offset, min(offset + length, size)))
        starts = [match.end() for match in islice(_LINE_BREAK.finditer(data), _LINES_TRIED)]
        for start in starts:
            chunks = (data[at : at + 1024] for at in range(start, len(data), 1024))
            records = (
                text
                for _, text, ending in grammar.split_records(chunks, plan.delimiter, escape=plan.escape)
                if text and ending
            )
            try:
                rows = (
                    grammar.split_cells(text, plan.delimiter, escape=plan.escape) or () for text in records
                )
                if all(len(row) in widths for row in islice(rows, _ROWS_TRIED)):
                    return offset + start
            except Fault:
                continue
        if starts:
            return offset + starts[0]
    return size
