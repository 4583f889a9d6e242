"""Spreading a pass over an executor's workers, and joining their parts in file order.

A worker cannot draw, since its draws depend on the counts before it. It returns a verdict for each
row instead, which compresses to almost nothing. The driver replays those through the reservoirs,
and then asks for the winners' records alone.
"""

import bisect
import contextlib
import functools
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, pairwise
from typing import Any, TypeVar

from amlfast import limits
from amlfast.engine.protocol import Fault, Record
from amlfast.engine.pure.scan import Scan
from amlfast.errors import AmlfastError, OptionError, SourceError
from amlfast.options import ReadOptions
from amlfast.scan.parts import Fetch, Part, Task, fetch_all, scan_part, spans_around, unpacked_verdicts
from amlfast.schemas.layout import Layout
from amlfast.sources.content import BLOCK_BYTES, explain_fault, open_content, read_ahead
from amlfast.sources.shards import Shard
from amlfast.wording import install_hint, printable

Result = TypeVar("Result")

# A source is cut into about so many parts, within these sizes.
PARTS, PART_BYTES = 12, (8 << 20, 256 << 20)
# The most tasks that are given out and not yet joined.
_AHEAD = 512
_ROWS_A_TASK = 150


@contextlib.contextmanager
def connected(executor: Any) -> Iterator[Executor]:
    """An executor as it is, a Dask client as one, or a client of the scheduler at an address."""
    with contextlib.ExitStack() as stack:
        if isinstance(executor, str):
            try:
                from distributed import Client
            except ImportError:
                raise AmlfastError(install_hint("A Dask scheduler", "distributed")) from None
            try:
                executor = stack.enter_context(Client(executor, set_as_default=False))  # type: ignore[no-untyped-call]
            except (OSError, ValueError) as error:
                raise OptionError(f"No Dask scheduler answers at {printable(executor)}.") from error
        # A file may change between two calls, so Dask must not reuse an earlier result.
        yield executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor


def _result(future: Future[Result]) -> Result:
    try:
        return future.result()
    except AmlfastError:
        raise
    except Exception as error:
        raise AmlfastError(
            f"A worker failed with {type(error).__name__}. Each needs amlfast, and a way to the source."
        ) from error


def _submit(executor: Executor, job: Callable[..., Result], *arguments: Any) -> Future[Result]:
    try:
        # As one callable, so that Dask does not search the arguments for tasks of its own.
        return executor.submit(functools.partial(job, *arguments))
    except RuntimeError as error:
        raise AmlfastError(f"The executor takes no work: {error}.") from error


def _in_order(
    executor: Executor, job: Callable[..., Result], calls: Iterable[Any]
) -> Generator[tuple[int, Any, Result], None, None]:
    """Each call, a number and some arguments, with its result. What is not taken is cancelled."""
    waiting: deque[tuple[Any, Future[Result]]] = deque()
    try:
        for call in chain(calls, [None]):
            if call:
                waiting.append((call, _submit(executor, job, *call[1])))
            while waiting and (not call or len(waiting) > _AHEAD or waiting[0][1].done()):
                (number, arguments), future = waiting[0]
                yield number, arguments, _result(future)
                waiting.popleft()
    finally:
        for _, future in waiting:
            future.cancel()


def crc_joined(first: int, second: int, second_size: int) -> int:
    """The CRC-32 of two byte strings together: `first` times x^(8 * size), plus `second`."""

    def times(a: int, b: int) -> int:
        product = 0
        for bit in range(31, -1, -1):
            product ^= b * (a >> bit & 1)
            b = b >> 1 ^ 0xEDB88320 * (b & 1)
        return product

    power = 1 << 23
    while second_size:
        first = times(first, power) if second_size & 1 else first
        power, second_size = times(power, power), second_size >> 1
    return first ^ second


@dataclass
class Spread:
    """One pass on an executor. Once it has run, it knows where each part and every so many rows start."""

    executor: Executor
    options: ReadOptions
    # For each part: its index among the shards, a task that scans just it, and its marks.
    done: list[tuple[int, Task, bytes]] = field(default_factory=list)

    def tasks(self, shards: Sequence[Shard], layout_of: Callable[..., Layout]) -> Iterator[tuple[int, Task]]:
        for shard in (shard for shard in shards if shard.stream or not shard.can_reread):
            raise OptionError(f"Workers cannot read {shard.shown}. With executor=, pass paths or URLs.")
        total = sum(shard.size or 0 for shard in shards)
        length = min(max(total // PARTS + 1, PART_BYTES[0]), PART_BYTES[1])
        encoding, threads = self.options.recoding, self.options.threads or 1
        with contextlib.closing(read_ahead(shards, BLOCK_BYTES)) as readied:
            for index, (shard, ready) in enumerate(zip(shards, readied, strict=True)):
                with open_content(ready, encoding, head_only=True) as content:
                    layout, size = layout_of(content, shard), shard.size
                whole = Task(
                    replace(shard, path=shard.path and shard.path.absolute()), size, layout, encoding, threads
                )
                if not (content.plain and size):
                    yield index, whole
                    continue
                first = len(layout.header.prefix)
                for start, stop in pairwise([*(range(first, size, length) or [first]), size]):
                    yield index, replace(whole, span=(start, stop), exact=(start == first, stop == size))

    def tasks_again(self, first: "Spread") -> Iterator[tuple[int, Task]]:
        """The parts of an earlier pass, under this one's window of time."""
        layouts: dict[int, Layout] = {}
        for index, task, _ in first.done:
            plan = task.layout.plan
            since = None if self.options.since is None else plan.since
            layout = layouts.setdefault(
                id(task.layout), replace(task.layout, plan=replace(plan, since=since))
            )
            yield index, replace(task, layout=layout)

    def parts(self, tasks: Iterable[tuple[int, Task]], scan: Scan) -> Iterator[tuple[int, Layout, Part]]:
        """Each part, once `scan` has replayed it, with its ends, lines and ids made absolute."""
        calls = ((index, (task,)) for index, task in tasks)
        current, offset, line, crc, stuck_at = -1, 0, 0, 0, None
        with contextlib.closing(_in_order(self.executor, scan_part, calls)) as results:
            for index, (task,), part in results:
                if index != current:
                    header = task.layout.header
                    current, offset, line, crc = (
                        index,
                        len(header.prefix),
                        header.line,
                        zlib.crc32(header.prefix),
                    )
                if task.span and part.span:
                    if part.span[0] != offset:
                        again = replace(task, span=(offset, max(offset, part.span[1])), exact=(True, True))
                        part = _result(_submit(self.executor, scan_part, again))
                    start, stop = part.span or task.span
                    if part.fault:
                        # A part that was cut inside quotes is redone with the next. Past a record's
                        # limit, or at the end of the file, the quote is truly open.
                        stuck_at = stuck_at or stop
                        if part.fault.kind == "open_quote" and stop < min(
                            task.size, stuck_at + limits.RECORD_BYTES
                        ):
                            continue
                        placed = Fault(part.fault.kind, part.fault.line + line - 1)
                        raise SourceError(explain_fault(placed, task.shard, task.encoding))
                    part.examples = [replace(row, line=row.line + line - 1) for row in part.examples]
                    part.end = (stop, line + part.end[1] - 1, crc_joined(crc, part.end[2], stop - start))
                    (offset, line, crc), stuck_at = part.end, None
                rows = sum(scan.counts)
                part.examples = [replace(row, id=row.id + rows) for row in part.examples]
                try:
                    for verdicts in unpacked_verdicts(part):
                        scan.replay(verdicts)
                except Fault as fault:
                    raise SourceError(explain_fault(fault, task.shard, None)) from None
                exact = replace(task, span=part.span, exact=(True, True), rows_before=rows, fold=None)
                self.done.append((index, exact, part.marks if part.span else b""))
                yield index, task.layout, part

    def with_records(self, winners: Sequence[Record]) -> list[Record]:
        """`winners`, which so far have only their ids."""
        befores = [task.rows_before for _, task, _ in self.done]
        ids = sorted(row_id for row_id, _, _ in winners)

        def calls() -> Iterator[tuple[int, tuple[list[Fetch]]]]:
            fetches: list[Fetch] = []
            for place, group in groupby(ids, lambda row_id: bisect.bisect_left(befores, row_id) - 1):
                _, task, marks = self.done[place]
                rows = [row_id - task.rows_before - 1 for row_id in group]
                fetches.append(
                    (task, *(spans_around(rows, marks, task.span[1]) if task.span else (None, rows)))
                )
                # A few ranges of a file take less time to read than a task does to hand out.
                if (
                    not (task.span and task.shard.path)
                    or sum(len(each[2]) for each in fetches) >= _ROWS_A_TASK
                ):
                    yield place, (fetches,)
                    fetches = []
            yield from [(place, (fetches,))] if fetches else ()

        records: list[bytes] = []
        room = limits.SAMPLE_BYTES
        with contextlib.closing(_in_order(self.executor, fetch_all, calls())) as results:
            for place, _, found in results:
                records += found
                if (room := room - sum(map(len, found))) < 0:
                    raise SourceError(explain_fault(Fault("large_sample"), self.done[place][1].shard, None))
        by_id = dict(zip(ids, records, strict=True))
        return [(row_id, positive, by_id[row_id]) for row_id, positive, _ in winners]
