"""Reading some neighbouring row groups of one Parquet file, here or on a worker."""

import contextlib
import math
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import IO, Self

import pyarrow as pa
import pyarrow.parquet as pq
from isal.isal_zlib import crc32

from amlfast.engine.numeric import Array
from amlfast.errors import SourceError
from amlfast.scan.arrow import cells
from amlfast.scan.arrow.batch import Arrays, joined, taken
from amlfast.scan.arrow.columns import batch_rows
from amlfast.scan.arrow.footers import RangeIndex, Storage
from amlfast.scan.arrow.pages import Excerpt
from amlfast.scan.executors import on_threads
from amlfast.sources.content import changed, open_content
from amlfast.sources.shards import Shard
from amlfast.wording import printable

BATCH_BYTES = 8 << 20
_BUFFER_BYTES = 1 << 16
# Finding the pages of a column chunk pays if it has so many bytes for so many wanted rows, or for fewer.
_PAGED_BYTES, _PAGED_PLACES = 2 << 20, 16
# Decoding a row costs as much as so many more bytes.
_ROW_BYTES = 3
_HEAD_COLUMNS, _HEAD_TURNS = 16, 16
_TOO_FEW_ROWS = "a row group does not hold as many rows as the footer says"


@contextlib.contextmanager
def opened(
    shard: Shard, footer: pq.FileMetaData | None = None, dictionaries: Sequence[int] = ()
) -> Iterator[pq.ParquetReader]:
    """Whatever goes wrong in decoding leaves as a `SourceError` that names the shard."""
    with contextlib.ExitStack() as stack:
        explain = damaged
        try:
            if shard.path:
                file = stack.enter_context(pa.OSFile(str(shard.path)))
            else:
                content = stack.enter_context(open_content(shard, None, head_only=True))
                file = stack.enter_context(content.seekable())
            reader = _reader(file, footer, dictionaries, _BUFFER_BYTES if shard.path else 0)
            explain = _undecodable
            yield reader
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise explain(shard, str(error).strip().partition("\n")[0].rstrip(".")) from error


def _reader(
    file: pa.NativeFile | IO[bytes], footer: pq.FileMetaData | None, dictionaries: Sequence[int], buffer: int
) -> pq.ParquetReader:
    """With no `buffer`, each column chunk is read at once."""
    reader = pq.ParquetReader()
    reader.open(
        file,
        metadata=footer,
        read_dictionary=dictionaries,
        buffer_size=buffer,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
    )
    return reader


def head_of(shard: Shard, file: pq.ParquetReader, rows: int, threads: int) -> pa.RecordBatch:
    """The first rows, from a few columns at a time, since each holds its dictionary and a page meanwhile."""
    footer, names = file.metadata, [path[0] for path in file.column_paths]
    columns = [list(leaves) for _, leaves in groupby(range(len(names)), names.__getitem__)]
    step = max(len(columns) // _HEAD_TURNS, min(math.ceil(len(columns) / threads), _HEAD_COLUMNS), 1)

    def read(start: int) -> pa.RecordBatch | None:
        leaves = list(chain.from_iterable(columns[start : start + step]))
        with opened(shard, footer) as own:
            return next(own.iter_batches(rows, range(footer.num_row_groups), leaves, False), None)

    starts = range(0, len(columns), step)
    parts = [part for _, part in on_threads(read, starts, min(threads, len(starts)) or 1) if part is not None]
    if not parts:
        return pa.RecordBatch.from_pylist([], file.schema_arrow)
    shortest = min(map(len, parts))
    arrays = [array[:shortest] for part in parts for array in part.columns]
    require_valid(shard, arrays)
    return pa.RecordBatch.from_arrays(arrays, schema=file.schema_arrow)


def damaged(shard: Shard, reason: str) -> SourceError:
    return shard.error(
        "damaged",
        "{place} is not a whole Parquet file, so it may be cut short or damaged ({reason}). Download or "
        "copy it again. Shards must be all CSV or all Parquet.",
        reason=printable(reason),
    )


def _undecodable(shard: Shard, reason: str) -> SourceError:
    """pyarrow fails alike on a damaged page and on some sound ones, such as DuckDB's unsigned deltas."""
    if "checksum" in reason or "UTF" in reason.upper():
        return damaged(shard, reason)
    return shard.error(
        "damaged",
        "{place} has a whole footer, but pyarrow cannot decode its rows ({reason}). If Polars or DuckDB "
        "reads the file, pass their frame or query. If not, it is damaged: download or copy it again.",
        reason=printable(reason),
    )


def require_valid(shard: Shard, arrays: Iterable[pa.Array]) -> None:
    """Decoding does not look at text, which may not be UTF-8."""
    try:
        for array in arrays:
            if not (cells.is_string(array.type) and cells.is_ascii(array)):
                array.validate(full=True)
    except pa.ArrowInvalid as error:
        raise damaged(shard, str(error)) from error


@dataclass(frozen=True)
class RowGroups:
    shard: Shard
    # The shard's place in the source, and the size that it must still have.
    index: int
    size: int
    # None on the way to a worker, or to save memory. `with_footer` reads it again.
    known_footer: pq.FileMetaData | None
    storage: Storage
    numbers: range
    rows: int
    rows_before: int
    # The bytes of the file that these add to its CRC-32.
    span: range
    range_index: RangeIndex | None

    def with_footer(self) -> Self:
        if self.known_footer is not None:
            return self
        self._require_same_size()
        with opened(self.shard) as file:
            return replace(self, known_footer=file.metadata)

    @property
    def footer(self) -> pq.FileMetaData:
        assert self.known_footer is not None
        return self.known_footer

    @property
    def groups(self) -> list[pq.RowGroupMetaData]:
        return list(map(self.footer.row_group, self.numbers))

    def _require_same_size(self) -> None:
        if self.shard.size != self.size:
            raise changed(self.shard)

    def crc32(self) -> int:
        found = 0
        with open_content(self.shard, None, head_only=True) as content:
            for chunk in content.between(self.span.start, self.span.stop):
                found = crc32(chunk, found)
        return found

    def batches(
        self, indexes: Collection[int] | None, long: bool, use_threads: bool
    ) -> Generator[tuple[Arrays, int]]:
        """The columns of each batch, all or those at `indexes`, and its count of rows.

        `long` batches suit work that does little with each row.
        """
        self._require_same_size()
        if not self.rows:
            return
        groups, leaves, done = self.groups, self.storage.leaves(indexes), 0
        with opened(self.shard, self.footer, self.storage.dictionaries(groups[0], leaves)) as file:
            most = _batch_rows(groups, leaves, long)
            for batch in file.iter_batches(most, self.numbers, leaves, use_threads):
                require_valid(self.shard, batch.columns)
                if len(batch):
                    yield self._arrays(batch, indexes, done), len(batch)
                done += len(batch)
        if done != self.rows:
            raise damaged(self.shard, _TOO_FEW_ROWS)

    def _arrays(self, batch: pa.RecordBatch, indexes: Collection[int] | None, first_place: int) -> Arrays:
        if self.range_index:
            batch = self.range_index.after(first_place).added_to(batch)
        return self.storage.columns.arrays(self.shard, batch, indexes)

    def rows_at(self, places: Array, indexes: Collection[int]) -> Arrays:
        """Some columns of the rows at `places`, which are in order."""
        self._require_same_size()
        groups, parts, start = self.groups, [], 0
        dictionaries = self.storage.dictionaries(groups[0], self.storage.leaves(indexes))
        with opened(self.shard, self.footer, dictionaries) as file:
            for number, group in zip(self.numbers, groups, strict=True):
                own = places[places.searchsorted(start) : places.searchsorted(start + group.num_rows)] - start
                if len(own):
                    arrays = self._from_pages(number, own, indexes, dictionaries)
                    if others := [index for index in indexes if index not in arrays]:
                        arrays |= self._from_group(file, number, own, others, start)
                    parts.append(arrays)
                start += group.num_rows
        return joined(parts)

    def _from_pages(
        self, number: int, places: Array, indexes: Iterable[int], dictionaries: Sequence[int]
    ) -> dict[int, pa.Array]:
        """Those of the columns whose pages are worth skipping. At a URL, each header would be a request."""
        group, flat, arrays = self.footer.row_group(number), self.storage.flat, dict[int, pa.Array]()
        chunks = {index: group.column(flat[index][0]) for index in indexes if index in flat}
        least = _PAGED_BYTES * max(len(places) / _PAGED_PLACES, 1) - _ROW_BYTES * group.num_rows
        chunks = {at: chunk for at, chunk in chunks.items() if chunk.total_uncompressed_size >= least}
        if not (chunks and self.shard.path):
            return arrays
        with open(self.shard.path, "rb", buffering=0) as stored:
            excerpt = Excerpt(stored, self.size)
            file = _reader(excerpt, self.footer, dictionaries, _BUFFER_BYTES)
            for index, chunk in chunks.items():
                if (moved := excerpt.show(chunk, group.num_rows, places)) is not None:
                    arrays |= self._from_group(file, number, moved, [index], 0)
        return arrays

    def _from_group(
        self, file: pq.ParquetReader, number: int, places: Array, indexes: Collection[int], start: int
    ) -> dict[int, pa.Array]:
        """Decoding stops at the last of the places. `start` is the place of the group's first row."""
        leaves, needed, parts = self.storage.leaves(indexes), int(places[-1]) + 1, []
        count = math.ceil(needed / _batch_rows([self.footer.row_group(number)], leaves, long=True))
        for batch in file.iter_batches(math.ceil(needed / count), [number], leaves, False):
            if here := places.searchsorted(len(batch)):
                arrays = self._arrays(batch, indexes, start)
                parts.append(taken({index: arrays[index] for index in indexes}, places[:here]))
            places, start = places[here:] - len(batch), start + len(batch)
            if not len(places):
                return joined(parts)
        raise damaged(self.shard, _TOO_FEW_ROWS)


def _batch_rows(groups: Sequence[pq.RowGroupMetaData], leaves: Sequence[int], long: bool) -> int:
    size = sum(group.column(leaf).total_uncompressed_size for group in groups for leaf in leaves)
    row_bytes = size // sum(group.num_rows for group in groups) + 1
    rows = batch_rows(len(leaves)) * (2 if long else 1)
    return max(min(rows, BATCH_BYTES // row_bytes), 1)
