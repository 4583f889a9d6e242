"""The second pass: dealing each row to its part, as often as rebalancing asks."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.engine.plan import NEGATIVE, POSITIVE
from amlfast.errors import DataError
from amlfast.scan.batch import Batch
from amlfast.scan.csv_dataset import CsvDataset
from amlfast.scan.dataset import Dataset
from amlfast.scan.reducer import ForEach
from amlfast.scan.threads import BATCH_BYTES
from amlfast.sources.names import CSV, PARQUET
from amlfast.splitting.assignment import Assignment
from amlfast.splitting.folder import cannot_write
from amlfast.splitting.key_counts import CLASSES
from amlfast.splitting.parts import CsvPart, PartFile
from amlfast.splitting.placement import NO_PART, Placement

Balance = Literal["undersample", "oversample"]

_SYNC_BYTES = 16 << 20
# They encode row groups, and wait for the disk.
_BACKGROUND_THREADS = 3


class Rebalancer:
    """How often each training row is written, so that both classes end with the same count."""

    def __init__(self, how: Balance, counts: Sequence[int], seed: int) -> None:
        rarer, commoner = sorted((POSITIVE, NEGATIVE), key=lambda verdict: counts[verdict])
        if not counts[rarer]:
            lacking = "suspicious" if rarer == POSITIVE else "normal"
            raise DataError(f"The training rows include no {lacking} row, so they cannot be balanced.")
        self._class, model = (commoner, rarer) if how == "undersample" else (rarer, commoner)
        self._always, extra = divmod(counts[model], counts[self._class])
        self._assignment = Assignment([counts[self._class] - extra, extra], seed, CLASSES)

    def copies(self, classes: Array) -> Array:
        own, copies = classes == self._class, np.ones(len(classes), np.int64)
        copies[own] = self._assignment.draw(int(np.count_nonzero(own))).astype(np.int64) + self._always
        return copies


def _repeated(rows: Array, copies: Array, step: int) -> Iterator[Array]:
    """`np.repeat(rows, copies)` in pieces, since one row may be due a million times."""
    ends = copies.cumsum()
    for start in range(0, int(ends[-1]), step):
        yield np.repeat(rows, np.diff(np.clip(ends, start, start + step), prepend=start))


def part_ending(source: Dataset) -> str:
    return CSV if isinstance(source, CsvDataset) else PARQUET


def _open_parts(
    source: Dataset, paths: Sequence[Path], background: Executor, stack: contextlib.ExitStack
) -> Sequence[PartFile]:
    files = [stack.enter_context(path.open("xb")) for path in paths]
    if isinstance(source, CsvDataset):
        return [CsvPart(file, source) for file in files]
    from amlfast.scan.arrow.dataset import ArrowDataset
    from amlfast.splitting.parquet_parts import ParquetPart

    assert isinstance(source, ArrowDataset)
    parts = (ParquetPart(file, source, len(files), background) for file in files)
    return [stack.enter_context(contextlib.closing(part)) for part in parts]


def write_parts(
    source: Dataset, placement: Placement, rebalancer: Rebalancer | None, paths: Sequence[Path], shown: str
) -> Sequence[PartFile]:
    """Write the parts, and see them onto the disk. The first is the one to rebalance."""
    syncing: Future[None] | None = None
    synced = 0

    def sync() -> None:
        for part in parts:
            os.fsync(part.file.fileno())

    def deal(batch: Batch, places: Array) -> None:
        least, most = int(places.min()), int(places.max())
        if least == most != NO_PART and not (rebalancer and least == 0):
            parts[least].add(batch, None)
            return
        for place in range(least, min(most + 1, len(parts))):
            rows = np.flatnonzero(places == place).astype(np.uint32)
            pieces: Iterable[Array] = [rows] if len(rows) else []
            if rebalancer and place == 0:
                step = BATCH_BYTES // parts[0].row_bytes(batch) + 1
                pieces = _repeated(rows, rebalancer.copies(batch.classes[rows]), step)
            for piece in pieces:
                parts[place].add(batch, piece)

    def take(seen: tuple[Batch, Array]) -> None:
        nonlocal syncing, synced
        try:
            deal(seen[0], placement.place(seen[1]))
            written = sum(part.size for part in parts)
            # The disk works while the scan goes on, and not only after it.
            if written - synced >= _SYNC_BYTES and (syncing is None or syncing.done()):
                if syncing:
                    syncing.result()
                syncing, synced = background.submit(sync), written
        except OSError as error:
            raise cannot_write(shown, error) from error

    with contextlib.ExitStack() as stack:
        background = ThreadPoolExecutor(_BACKGROUND_THREADS)
        parts = _open_parts(source, paths, background, stack)
        # Its work ends before the files are closed.
        stack.enter_context(background)
        source.run(ForEach(lambda batch: (batch, placement.look(batch)), take))
        for part in parts:
            part.finish()
        if syncing:
            syncing.result()
        sync()
    return parts
