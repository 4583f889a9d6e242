"""Folding many small shards, each of which is too short to keep threads busy or to repay a summary."""

import contextlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from amlfast.scan.batch import Batch
from amlfast.scan.parts import BATCH_BYTES, BATCH_ROWS, Job, Total


@contextlib.contextmanager
def joining(total: Total, threads: int) -> Iterator[Job]:
    """A job that joins the batches of neighbouring shards, and summarises them while the scan goes on."""
    held: list[Batch] = []
    running: deque[Future[Any]] = deque()
    rows = size = 0

    def flush(left_running: int) -> None:
        nonlocal held, rows, size
        if held:
            running.append(pool.submit(total.fold.summarise, Batch.joined(held)))
        held, rows, size = [], 0, 0
        while len(running) > left_running:
            total.add(running.popleft().result())

    def take(batch: Batch) -> None:
        nonlocal rows, size
        if held and (batch.layout is not held[0].layout or rows >= BATCH_ROWS or size >= BATCH_BYTES):
            flush(threads)
        held.append(batch)
        rows, size = rows + len(batch), size + len(batch.data)

    with ThreadPoolExecutor(threads) as pool:
        yield Job(lambda batch: batch, take)
        flush(0)
