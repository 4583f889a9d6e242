"""Running a reducer on the batches that an engine hands out on its threads."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from amlfast import engine
from amlfast.engine.protocol import Read, Records
from amlfast.options import ReadOptions
from amlfast.scan.batch import CsvBatch, Wanted
from amlfast.scan.partitions import leading_cells, with_leading_cells
from amlfast.scan.reducer import Total
from amlfast.schemas.layout import Layout
from amlfast.sources.shards import Shard

if TYPE_CHECKING:
    from concurrent.futures import Future

# Has a scan hand out the batches of its next shard, which has this layout.
Attach = Callable[["engine.Scan", Layout, Shard], None]

BATCH_ROWS, BATCH_BYTES = 1 << 15, 4 << 20
# Each holds a batch and its arrays, and needs the GIL for part of its work.
_MOST_BATCH_THREADS = 8
_BATCHES_AHEAD = 2


def batch_threads(options: ReadOptions) -> int:
    return min(options.threads or engine.default_threads(), _MOST_BATCH_THREADS)


def in_file_order[Result](
    work: Callable[[CsvBatch], Result], take: Callable[[Result], None], wanted: Callable[[Layout], Wanted]
) -> Attach:
    """`work` runs on the scan's threads at once. `take` gets its results one at a time, in file order."""

    def attach(scan: engine.Scan, layout: Layout, shard: Shard) -> None:
        cells, folders = leading_cells(layout, shard), len(layout.folders)
        # The engine sees only the file's own columns.
        ahead = [each for each in dict.fromkeys(wanted(layout)) if layout.exports[each[0]] >= folders]
        turn, waiting = threading.Condition(), dict[int, Result]()
        due, failed = 0, False

        def sink(number: int, data: Records, ends: bytes, ids: bytes, verdicts: bytes, read: Read) -> None:
            nonlocal due, failed
            try:
                is_ascii, columns = read[0] and cells.isascii(), dict(zip(ahead, read[1], strict=True))
                batch = CsvBatch(layout, data, ends, ids, verdicts, is_ascii, columns)
                result = work(with_leading_cells(batch, cells))
                with turn:
                    turn.wait_for(lambda: failed or number <= due + _BATCHES_AHEAD)
                    waiting[number] = result
                    while due in waiting and not failed:
                        take(waiting.pop(due))
                        due += 1
            except BaseException:
                failed = True
                raise
            finally:
                with turn:
                    turn.notify_all()

        engine.keep_freed_memory()
        plan = replace(layout.plan, columns=layout.plan.columns[folders:])
        places = [(layout.exports[key] - folders, reading) for key, reading in ahead]
        scan.hand_out(BATCH_ROWS, BATCH_BYTES, sink, plan, places)

    return attach


@contextlib.contextmanager
def joining_small_shards[Summary](total: Total[Summary], threads: int) -> Iterator[Attach]:
    """For shards that are each too short to keep threads busy or to repay a summary.

    The batches of neighbouring shards are joined, and summarised while the scan goes on.
    """
    from concurrent.futures import ThreadPoolExecutor

    held: list[CsvBatch] = []
    running: deque[Future[Any]] = deque()
    rows = size = 0

    def flush(left_running: int) -> None:
        nonlocal held, rows, size
        if held:
            running.append(pool.submit(total.reducer.summarise, CsvBatch.joined(held)))
        held, rows, size = [], 0, 0
        while len(running) > left_running:
            total.add(running.popleft().result())

    def hold(batch: CsvBatch) -> None:
        nonlocal rows, size
        if held and (batch.layout is not held[0].layout or rows >= BATCH_ROWS or size >= BATCH_BYTES):
            flush(threads)
        held.append(batch)
        rows, size = rows + len(batch), size + len(batch.data)

    with ThreadPoolExecutor(threads) as pool:
        yield in_file_order(lambda batch: batch, hold, total.reducer.read_ahead)
        flush(0)
