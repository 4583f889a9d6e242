"""A `Dataset` of data frames, or of any other streams of Arrow batches."""

import contextlib
import tempfile
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from amlfast.engine.plan import Column, Plan
from amlfast.options import ReadOptions
from amlfast.scan.arrow import cells, frames
from amlfast.scan.arrow.columns import head_rows
from amlfast.scan.arrow.dataset import ArrowDataset, Outcome, Tally, Work
from amlfast.scan.dataset import Pass
from amlfast.scan.executors import on_threads, unreachable
from amlfast.scan.scratch import Scratch
from amlfast.schemas.layout import Needs
from amlfast.sources.shards import Shard

_Stream = tuple[pa.Schema, Iterator[pa.RecordBatch]]


@dataclass(frozen=True)
class _Rows:
    """A batch as its frame gave it."""

    shard_index: int
    batch: pa.RecordBatch
    rows_before: int


class FrameDataset(ArrowDataset):
    def __init__(
        self, shards: list[Shard], options: ReadOptions, needs: Needs, scratch: Scratch | None
    ) -> None:
        """If more passes are to come, the first copies each stream to a temporary file."""
        if options.executor is not None:
            raise unreachable(shards[0])
        self._copies: dict[int, IO[bytes]] = {}
        self._started: set[int] = set()
        self._scratch = scratch or (Scratch(0) if needs.second_pass else None)
        schema, batches = frames.stream(shards[0])
        first = next(batches, None)
        if first is None:
            once = "" if frames.is_in_memory(shards[0].frame) else " A reader can be read only once."
            raise shards[0].error("no_rows", "{place} has no rows.{once}", once=once)
        self._opened: _Stream | None = (schema, chain([first], batches))
        head = first[: head_rows(len(schema))]
        super().__init__(shards, options, needs, head.schema, head)
        if self._scratch and not scratch:
            self._resources.callback(self._scratch.close)

    @property
    def can_reread(self) -> bool:
        return bool(self._scratch) or all(frames.is_in_memory(shard.frame) for shard in self.shards)

    def _stream(self, index: int) -> _Stream:
        shard = self.shards[index]
        if index not in self._copies:
            once = not frames.is_in_memory(shard.frame)
            if once and index in self._started:
                raise shard.error(
                    "read_once",
                    "{place} can be read only once, and this takes a second pass. Save it as a Parquet file.",
                )
            self._started.add(index)
            stream, self._opened = self._opened or frames.stream(shard), None
            if not (once and self._scratch):
                return stream
            self._copies[index] = self._copy(*stream, self._scratch)
        self._copies[index].seek(0)
        reader = pa.ipc.open_stream(self._copies[index])
        return reader.schema, iter(reader)

    def _copy(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], scratch: Scratch) -> IO[bytes]:
        """All at once, since a pass may stop early."""
        with scratch.guarded():
            file = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with pa.ipc.new_stream(file, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            file.flush()
        return file

    def _batches(self, befores: list[int]) -> Generator[_Rows]:
        rows_before = 0
        for index, shard in enumerate(self.shards):
            schema, batches = self._stream(index)
            self.columns.admit(shard, schema, self.layout)
            befores.append(rows_before)
            for batch in batches:
                yield _Rows(index, batch, rows_before)
                rows_before += len(batch)

    def _read[Summary](self, job: Pass[Summary], work: Work, tally: Tally[Summary]) -> list[tuple[int, int]]:
        def look(rows: _Rows) -> tuple[Outcome, list[tuple[int, int]]]:
            arrays = self.columns.arrays(self.shards[rows.shard_index], rows.batch)
            prints = [_fingerprint(arrays[index]) for index in range(self.columns.width)]
            return work(arrays, len(rows.batch), rows.rows_before), prints

        contents, done = [(0, 0)] * len(self.shards), 0
        with (
            contextlib.closing(self._batches(tally.befores)) as batches,
            contextlib.closing(on_threads(look, batches, self.threads)) as results,
        ):
            for rows, (outcome, prints) in results:
                tally.add(outcome)
                (size, crc), more = contents[rows.shard_index], sum(size for size, _ in prints)
                contents[rows.shard_index] = (size + more, zlib.crc32(repr(prints).encode(), crc))
                job.progress.update(done := done + more)
        tally.winners.finish()
        return contents


def _fingerprint(array: pa.Array) -> tuple[int, int]:
    """The size and the CRC-32 of a column's cells, whatever stands behind its nulls or beside its slice."""
    gaps = np.packbits(cells.nulls(array)).tobytes() if array.null_count else b""
    array = cells.decoded(array)
    array = array.drop_null() if array.null_count else array
    if not len(array):
        return 0, crc32(gaps)
    if pa.types.is_boolean(array.type):
        array = array.cast(pa.uint8())
    if cells.kind_of(array.type) != "text":
        data = cells.words(array, "u1", array.type.byte_width)
        return len(data), crc32(data, crc32(gaps))
    texts = array if cells.is_string(array.type) else cells.texts(array, Column(), Plan())
    data, lengths = cells.characters(texts), np.diff(cells.ends(texts)).astype(np.int32, copy=False)
    return len(data), crc32(data, crc32(lengths, crc32(gaps)))
