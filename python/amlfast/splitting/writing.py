"""The second pass: dealing each row to its part, as often as rebalancing asks."""

import codecs
import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from isal.isal_zlib import crc32

from amlfast import engine
from amlfast.engine.numeric import Array
from amlfast.engine.plan import NEGATIVE, POSITIVE
from amlfast.errors import DataError, SourceError
from amlfast.scan.batch import Batch, CsvBatch
from amlfast.scan.csv_dataset import CsvDataset
from amlfast.scan.reducer import ForEach
from amlfast.scan.threads import BATCH_BYTES
from amlfast.schemas.layout import Layout
from amlfast.splitting.assignment import Assignment
from amlfast.splitting.folder import cannot_write
from amlfast.splitting.key_counts import CLASSES
from amlfast.splitting.placement import NO_PART, Placement

Balance = Literal["undersample", "oversample"]

_SYNC_BYTES = 16 << 20


def shared_day_order(source: CsvDataset) -> bool | None:
    """Refuse shards whose rows, unchanged, cannot stand under one header."""

    def traits(layout: Layout) -> dict[str, object]:
        plan = layout.plan
        return {
            "delimiter": plan.delimiter,
            "order of columns": (layout.exports, len(plan.columns)),
            "trailing separators": plan.trailing,
            "decimal mark": plan.decimal,
        }

    first = traits(source.layout)
    for shard, layout in zip(source.shards, source.layouts, strict=True):
        if differing := [name for name, value in traits(layout).items() if value != first[name]]:
            raise SourceError(
                f"{shard.shown} differs from {source.shards[0].shown} in its {' and '.join(differing)}. "
                "A part keeps its rows as they are, under one header. Save all shards in one form first."
            )
    orders = {layout.plan.dayfirst for layout in source.layouts} - {None}
    if len(orders) > 1:
        raise SourceError("Some shards have the day first and some the month. Save all in one form first.")
    return orders.pop() if orders else None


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


@dataclass
class PartFile:
    file: BinaryIO
    encoder: codecs.IncrementalEncoder | None
    size: int = 0
    # Of the content as UTF-8, like the one that a scan gives.
    crc32: int = 0
    counts: Array = field(default_factory=lambda: np.zeros(CLASSES, np.int64))

    def add(self, data: bytes, classes: Array) -> None:
        self.write(data)
        self.counts += [np.count_nonzero(classes == verdict) for verdict in range(CLASSES)]

    def write(self, data: bytes) -> None:
        self.crc32 = crc32(data, self.crc32)
        self.size += self.file.write(self.encoder.encode(data.decode()) if self.encoder else data)


def _repeated(batch: CsvBatch, rows: Array, copies: Array) -> Iterator[Array]:
    """`np.repeat(rows, copies)` in pieces, since one row may be due a million times."""
    ends, step = copies.cumsum(), BATCH_BYTES // int(batch.lengths.max()) + 1
    for start in range(0, int(ends[-1]), step):
        yield np.repeat(rows, np.diff(np.clip(ends, start, start + step), prepend=start))


def write_parts(
    source: CsvDataset, placement: Placement, rebalancer: Rebalancer | None, paths: Sequence[Path], shown: str
) -> list[PartFile]:
    """Write the parts, and see them onto the disk. The first is the one to rebalance."""
    header, encoding, gather = source.layout.header, source.options.recoding, engine.gather
    ending = header.prefix[len(header.prefix.rstrip(b"\r\n")) :] or b"\n"
    mark = codecs.BOM_UTF8 * header.prefix.startswith(codecs.BOM_UTF8)
    syncing: Future[None] | None = None
    unsynced = 0

    def sync() -> None:
        for part in parts:
            os.fsync(part.file.fileno())

    def deal(batch: CsvBatch, places: Array) -> None:
        classes, least, most = batch.classes, int(places.min()), int(places.max())
        if least == most != NO_PART and ending == b"\n" and not (rebalancer and least == 0):
            parts[least].add(batch.data, classes)
            return
        for place in range(least, min(most + 1, len(parts))):
            rows = np.flatnonzero(places == place).astype(np.uint32)
            pieces: Iterable[Array] = [rows]
            if rebalancer and place == 0:
                pieces = _repeated(batch, rows, rebalancer.copies(classes[rows]))
            for piece in pieces:
                parts[place].add(gather(batch.data, batch.ends, piece.tobytes(), ending), classes[piece])

    def look(batch: Batch) -> tuple[CsvBatch, Array]:
        assert isinstance(batch, CsvBatch)
        return batch, placement.look(batch)

    def take(seen: tuple[CsvBatch, Array]) -> None:
        nonlocal syncing, unsynced
        try:
            deal(seen[0], placement.place(seen[1]))
            unsynced += len(seen[0].data)
            # The disk works while the scan goes on, and not only after it.
            if unsynced >= _SYNC_BYTES and (syncing is None or syncing.done()):
                if syncing:
                    syncing.result()
                syncing, unsynced = background.submit(sync), 0
        except OSError as error:
            raise cannot_write(shown, error) from error

    with contextlib.ExitStack() as stack:
        parts = [
            PartFile(
                stack.enter_context(open(path, "xb")),
                codecs.getincrementalencoder(encoding)() if encoding else None,
            )
            for path in paths
        ]
        background = stack.enter_context(ThreadPoolExecutor(1))
        for part in parts:
            part.write(mark + header.text.encode() + ending)
        source.run(ForEach(look, take))
        for part in parts:
            part.file.flush()
        if syncing:
            syncing.result()
        sync()
    return parts
