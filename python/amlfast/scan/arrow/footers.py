"""What the footer of a Parquet file says: how its columns are stored, and which of them are surely valid."""

import contextlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from amlfast.engine.plan import Column, Plan
from amlfast.scan.arrow import cells
from amlfast.scan.arrow.checks import proves
from amlfast.scan.arrow.columns import Columns

# Text that takes fewer bytes a row than this is stored as a small dictionary, and is fastest left so.
_DICTIONARY_BYTES = 2.5


@dataclass(frozen=True)
class RangeIndex:
    """A named index of evenly spaced integers, which pandas describes in the footer and does not store."""

    name: str
    values: range

    @classmethod
    def of(cls, schema: pa.Schema, rows: int) -> Self | None:
        """Other tools copy the description along, so it counts only if it still fits the rows."""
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


def schema_of(file: pq.ParquetReader) -> tuple[pa.Schema, RangeIndex | None]:
    """All columns, and the one of them that may not be stored."""
    schema = file.schema_arrow
    range_index = RangeIndex.of(schema, file.metadata.num_rows)
    return schema.append(range_index.field) if range_index else schema, range_index


@dataclass(frozen=True)
class Storage:
    """Where some files keep the columns of a source. Files store leaves: several for a nested column."""

    columns: Columns
    # The name of the column that each leaf belongs to.
    names: Sequence[str]
    # By its index, the leaf and the type of each column that is not nested and has a name of its own.
    flat: Mapping[int, tuple[int, pa.DataType]]
    # Those of their leaves that hold text.
    texts: Collection[int]

    @classmethod
    def of(cls, file: pq.ParquetReader, columns: Columns) -> Self:
        paths, schema = file.column_paths, file.metadata.schema
        names, fields = [path[0] for path in paths], schema.to_arrow_schema()
        uses, flat, texts = Counter(names), {}, set()
        for leaf, name in enumerate(names):
            index, stored = columns.index_of((name, 0)), schema.column(leaf)
            if index is not None and uses[name] == len(paths[leaf]) == 1 and not stored.max_repetition_level:
                flat[index] = (leaf, fields.field(name).type)
                if stored.physical_type == "BYTE_ARRAY" and stored.logical_type.type == "STRING":
                    texts.add(leaf)
        return cls(columns, names, flat, texts)

    def leaves(self, indexes: Collection[int] | None) -> list[int]:
        """Those of some columns, or of all."""
        wanted = {self.columns.names[index][0] for index in indexes or ()}
        return [leaf for leaf, name in enumerate(self.names) if indexes is None or name in wanted]

    def dictionaries(self, group: pq.RowGroupMetaData, leaves: Sequence[int]) -> list[int]:
        """Those of the leaves to read as dictionaries."""
        chunks = {leaf: group.column(leaf) for leaf in leaves if leaf in self.texts}
        return [
            leaf
            for leaf, chunk in chunks.items()
            if chunk.has_dictionary_page
            and chunk.total_uncompressed_size < group.num_rows * _DICTIONARY_BYTES
            and not any(encoding.startswith("DELTA") for encoding in chunk.encodings)
        ]

    def unproven(
        self, groups: Sequence[pq.RowGroupMetaData], declared: Mapping[int, Column], plan: Plan
    ) -> set[int]:
        """Those of the declared columns that the statistics of these row groups do not show to be valid."""
        unproven = set(declared)
        for index in declared.keys() & self.flat.keys():
            leaf, stored = self.flat[index]
            bounds, has_nulls = _statistics([group.column(leaf) for group in groups], stored)
            if proves(bounds, has_nulls, stored, declared[index], plan):
                unproven.remove(index)
        return unproven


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
    except pa.ArrowException, ValueError, TypeError, OverflowError:
        return None, has_nulls
