"""Reading a run of a Parquet file's row groups, here or on a worker."""

import contextlib
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal.isal_zlib import crc32

from amlfast.engine.numeric import Array
from amlfast.engine.plan import Column, Plan
from amlfast.errors import SourceError
from amlfast.scan.arrow import cells
from amlfast.scan.arrow.batch import taken
from amlfast.scan.arrow.checks import proves
from amlfast.scan.arrow.columns import Columns, batch_rows, numbered
from amlfast.sources.content import changed, open_content
from amlfast.sources.shards import Shard
from amlfast.wording import printable

# Row groups are joined into runs of at least so many rows.
RUN_ROWS = 1 << 16
_BUFFER_BYTES, _BATCH_BYTES = 1 << 16, 8 << 20
# Text that takes fewer bytes a row than this is stored as a small dictionary, and is fastest left so.
_DICTIONARY_BYTES = 2.5


@contextlib.contextmanager
def opened(
    shard: Shard, footer: pq.FileMetaData | None = None, dictionaries: Sequence[int] = ()
) -> Iterator[pq.ParquetReader]:
    """Whatever goes wrong in decoding leaves as a `SourceError` that names the shard."""
    with contextlib.ExitStack() as stack:
        content = stack.enter_context(open_content(shard, None, head_only=True))
        try:
            file = pa.OSFile(content.file[0]) if content.file else content.seekable()
            reader = pq.ParquetReader()
            reader.open(
                stack.enter_context(file),
                metadata=footer,
                read_dictionary=dictionaries,
                buffer_size=_BUFFER_BYTES if content.file else 0,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
                arrow_extensions_enabled=True,
            )
            yield reader
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise damaged(shard, str(error).strip().partition("\n")[0].rstrip(".")) from error


def damaged(shard: Shard, reason: str) -> SourceError:
    return shard.error(
        "damaged",
        "{place} is not a whole Parquet file, so it may be cut short or damaged ({reason}). Download or "
        "copy it again. Shards must be all CSV or all Parquet.",
        reason=printable(reason),
    )


def require_valid(shard: Shard, decoded: pa.RecordBatch | pa.Array) -> None:
    """Decoding does not look at text, which may not be UTF-8."""
    try:
        decoded.validate(full=True)
    except pa.ArrowInvalid as error:
        raise damaged(shard, str(error)) from error


@dataclass(frozen=True)
class RangeIndex:
    """A named index of evenly spaced integers, which pandas describes in the footer and does not store."""

    name: str
    values: range

    @classmethod
    def of(cls, file: pq.ParquetReader) -> Self | None:
        """Other tools copy the description along, so it counts only if it still fits the rows."""
        schema, rows = file.schema_arrow, file.metadata.num_rows
        with contextlib.suppress(ValueError, LookupError, TypeError, OverflowError):
            [index] = schema.pandas_metadata["index_columns"]
            name, values = index["name"], range(index["start"], index["stop"], index["step"])
            if name is not None and str(name) not in schema.names and len(values) == rows:
                return cls(str(name), values)
        return None

    @property
    def field(self) -> pa.Field:
        return pa.field(self.name, pa.int64())

    def after(self, rows: int) -> Self:
        return replace(self, values=self.values[rows:])

    def added_to(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        values = np.arange(len(batch), dtype=np.int64) * self.values.step + self.values.start
        return batch.append_column(self.field, pa.array(values))


def schema_of(file: pq.ParquetReader) -> pa.Schema:
    """All columns, with the one that may not be stored."""
    schema, range_index = file.schema_arrow, RangeIndex.of(file)
    return schema.append(range_index.field) if range_index else schema


@dataclass(frozen=True)
class Run:
    """Some neighbouring row groups."""

    shard: Shard
    # The shard's place in the source, and the size that it must still have.
    index: int
    size: int
    # None on a worker, which reads it again.
    footer: pq.FileMetaData | None
    columns: Columns
    groups: range
    rows: int
    rows_before: int
    # The bytes of the file that this run adds to its CRC-32.
    span: range
    # The column that each leaf of the file's schema belongs to.
    leaves: Sequence[str]
    range_index: RangeIndex | None

    def crc32(self) -> int:
        found = 0
        with open_content(self.shard, None, head_only=True) as content:
            for chunk in content.between(self.span.start, self.span.stop):
                found = crc32(chunk, found)
        return found

    def batches(
        self, indexes: Collection[int] | None = None, *, use_threads: bool = False
    ) -> Generator[tuple[dict[int, pa.Array], int], None, None]:
        """The columns of each batch, all or those at `indexes`, and its count of rows."""
        with contextlib.closing(self._decoded(indexes, use_threads)) as batches:
            for batch in batches:
                require_valid(self.shard, batch)
                yield self.columns.arrays(self.shard, batch), len(batch)

    def _decoded(
        self, indexes: Collection[int] | None, use_threads: bool
    ) -> Generator[pa.RecordBatch, None, None]:
        if self.shard.size != self.size:
            raise changed(self.shard)
        if not self.rows:
            return
        footer = self.footer or read_footer(self.shard)
        groups = [footer.row_group(group) for group in self.groups]
        names = {self.columns.names[at][0] for at in indexes or ()}
        left = self.rows
        leaves = [leaf for leaf, name in enumerate(self.leaves) if indexes is None or name in names]
        with opened(self.shard, footer, _dictionaries(footer.schema, groups[0], leaves)) as file:
            size = sum(group.column(leaf).total_uncompressed_size for group in groups for leaf in leaves)
            row_bytes = size // self.rows + 1
            most = max(min(batch_rows(len(names or self.columns.names)), _BATCH_BYTES // row_bytes), 1)
            for batch in file.iter_batches(most, self.groups, leaves, use_threads):
                if self.range_index:
                    batch = self.range_index.after(self.rows - left).added_to(batch)
                if len(batch):
                    yield batch
                left -= len(batch)
        if left:
            raise damaged(self.shard, "a row group does not hold as many rows as the footer says")

    def rows_at(self, ids: Array, indexes: Collection[int]) -> dict[int, pa.Array]:
        """Some columns of the rows with these ids, which are in order. Reading stops at the last."""
        places, parts = ids - self.rows_before - 1, []
        with contextlib.closing(self._decoded(indexes, use_threads=False)) as batches:
            for batch in batches:
                if here := places.searchsorted(len(batch)):
                    arrays = self.columns.arrays(self.shard, batch)
                    parts.append(taken({index: arrays[index] for index in indexes}, places[:here]))
                if not len(places := places[here:] - len(batch)):
                    break
        return {index: pa.concat_arrays([part[index] for part in parts]) for index in indexes}

    def unproven(self, declared: dict[int, Column], plan: Plan) -> set[int]:
        """Those of the declared columns that the footer's statistics do not show to be valid."""
        footer = self.footer or read_footer(self.shard)
        schema, unproven = footer.schema.to_arrow_schema(), set(declared)
        leaves = numbered(footer.schema.column(leaf).path for leaf in range(footer.num_columns))
        leaf_of = {name: leaf for leaf, name in enumerate(leaves)}
        groups = [footer.row_group(group) for group in self.groups]
        for name, stored in zip(numbered(schema.names), schema.types, strict=True):
            index = self.columns.index_of(name)
            if index is None or index not in declared or name not in leaf_of:
                continue
            bounds, has_nulls = _statistics([group.column(leaf_of[name]) for group in groups], stored)
            if proves(bounds, has_nulls, stored, declared[index], plan):
                unproven.remove(index)
        return unproven


def read_footer(shard: Shard) -> pq.FileMetaData:
    with opened(shard) as file:
        return file.metadata


def runs_of(
    shard: Shard, index: int, file: pq.ParquetReader, columns: Columns, rows_before: int
) -> list[Run]:
    """All row groups, in at least one run."""
    footer, leaves = file.metadata, [path[0] for path in file.column_paths]
    range_index = RangeIndex.of(file)
    size, total = shard.size or 0, footer.num_row_groups
    cuts, rows = [(0, 0)], 0
    for group in range(total):
        rows += footer.row_group(group).num_rows
        if rows - cuts[-1][1] >= RUN_ROWS and group + 1 < total:
            cuts.append((group + 1, rows))
    if rows != footer.num_rows:
        raise damaged(shard, "its row groups do not hold as many rows as its footer says")
    cuts.append((total, rows))
    offsets = [size * done // max(rows, 1) for _, done in cuts[:-1]] + [size]
    return [
        Run(
            shard=shard,
            index=index,
            size=size,
            footer=footer,
            columns=columns,
            groups=range(cuts[at][0], cuts[at + 1][0]),
            rows=cuts[at + 1][1] - cuts[at][1],
            rows_before=rows_before + cuts[at][1],
            span=range(offsets[at], offsets[at + 1]),
            leaves=leaves,
            range_index=range_index and range_index.after(cuts[at][1]),
        )
        for at in range(len(cuts) - 1)
    ]


def _dictionaries(schema: pq.ParquetSchema, group: pq.RowGroupMetaData, leaves: Sequence[int]) -> list[int]:
    """Those of the leaves to read as dictionaries."""
    return [
        leaf
        for leaf, chunk in zip(leaves, map(group.column, leaves), strict=True)
        if chunk.physical_type == "BYTE_ARRAY"
        and schema.column(leaf).logical_type.type == "STRING"
        and schema.column(leaf).name == chunk.path_in_schema
        and chunk.has_dictionary_page
        and chunk.total_uncompressed_size < group.num_rows * _DICTIONARY_BYTES
        and not any(encoding.startswith("DELTA") for encoding in chunk.encodings)
    ]


def _statistics(
    chunks: Sequence[pq.ColumnChunkMetaData], stored: pa.DataType
) -> tuple[pa.Array | None, bool]:
    """The least and greatest cell of each chunk, if all are recorded, and whether any cell may be null."""
    known, stored = [chunk.statistics for chunk in chunks], cells.value_type(stored)
    if not all(each is not None and each.has_min_max and each.has_null_count for each in known):
        return None, True
    has_nulls = any(each.null_count for each in known)
    try:
        if cells.kind_of(stored) in cells.MOMENTS:
            return pa.array(
                [end for each in known for end in (each.min_raw, each.max_raw)], stored
            ), has_nulls
        stored = pa.string() if cells.is_string(stored) else stored
        return pa.array([end for each in known for end in (each.min, each.max)], stored), has_nulls
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return None, has_nulls
