"""`Columns`: the layout of typed columns, and where each of them is in a shard."""

import io
import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from amlfast import limits
from amlfast.engine.plan import Column, Plan
from amlfast.errors import SchemaError
from amlfast.options import ReadOptions
from amlfast.scan.arrow import cells
from amlfast.scan.arrow.batch import Arrays
from amlfast.scan.arrow.checks import declared_columns
from amlfast.schemas.layout import Layout, Layouts, Needs
from amlfast.sources.content import open_content
from amlfast.sources.shards import Shard
from amlfast.wording import listed, printable, quoted

# A column's name, and how many columns before it bear that name.
Name = tuple[str, int]

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_SAME_TYPES = "Save all shards with the same types."
_HEAD_ROWS, _HEAD_CELLS = 1 << 13, 1 << 17
_BATCH_ROWS, _BATCH_CELLS = 1 << 16, 1 << 20


def numbered(names: Iterable[str]) -> list[Name]:
    seen: dict[str, int] = {}
    found = []
    for name in names:
        seen[name] = seen.get(name, -1) + 1
        found.append((name, seen[name]))
    return found


def head_rows(width: int) -> int:
    """How many rows settle the layout."""
    return max(min(_HEAD_ROWS, _HEAD_CELLS // max(width, 1)), 50)


def batch_rows(width: int) -> int:
    """The CRC-32 of a frame in a saved manifest depends on it, so it may never change."""
    return max(min(_BATCH_ROWS, _BATCH_CELLS // max(width, 1)), 256)


class Columns:
    """The columns of a source, in the order of its first shard. An index of pandas comes last, and
    is no part of the layout. What a shard's folders name counts as a column of text."""

    def __init__(self, shard: Shard, schema: pa.Schema) -> None:
        fields = _fields(shard, schema)
        self.names = sorted(fields, key=lambda name: bool(_PANDAS_INDEX.fullmatch(name[0])))
        self.width = sum(not _PANDAS_INDEX.fullmatch(name) for name, _ in self.names)
        if not self.width:
            raise shard.error("no_rows", "{place} has no columns.")
        if self.width > limits.COLUMNS:
            raise shard.error(
                "limit", "{place}: more than the limit of {most:,} columns.", most=limits.COLUMNS
            )
        self.types = [fields[name] for name in self.names]
        # For each column, its type in every shard that has been admitted.
        self.stored = [{each} for each in self.types]
        self._indexes = {name: index for index, name in enumerate(self.names)}
        self._first = shard.shown

    def arrays(
        self, shard: Shard, batch: pa.RecordBatch, indexes: Collection[int] | None = None
    ) -> dict[int, pa.Array]:
        """The columns of `batch` by their indexes, and those of the shard's folders: all, or `indexes`."""
        found = {
            (name, 0): _repeated(value, len(batch))
            for name, value in shard.partition
            if indexes is None or self._indexes.get((name, 0)) in indexes
        }
        found |= zip(numbered(batch.schema.names), batch.columns, strict=True)
        return {self._indexes[name]: _usable(array) for name, array in found.items() if name in self._indexes}

    def converted(self, index: int, array: pa.Array, wanted: pa.DataType) -> pa.Array:
        """A column of any shard in the type that all are written in. No cell changes its value."""
        stored = cells.value_type(array.type)
        if pa.types.is_float64(wanted) and stored != wanted and cells.kind_of(stored) == "number":
            array = cells.decoded(array)
            return pa.array(cells.numbers(array), mask=cells.nulls(array))
        try:
            return array.cast(wanted)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise SchemaError(
                f"The shards store {quoted(self.names[index][0])} in several types, and its cells of "
                f"{printable(str(stored))} do not fit {printable(str(wanted))}. {_SAME_TYPES}"
            ) from error

    def index_of(self, name: Name) -> int | None:
        return self._indexes.get(name)

    def layout(self, shard: Shard, head: Arrays, options: ReadOptions, needs: Needs) -> Layout:
        """The first rows are spelt as a CSV file's, so that one rule chooses the schema for both."""
        plan, indexes = Plan(decimal=options.decimal or "."), range(self.width)
        texts = [cells.texts(head[index], Column(), plan) for index in indexes]
        spelt = Shard(shard.name, stream=io.BytesIO(cells.csv(texts)))
        names = tuple(name for name, _ in self.names[: self.width])
        settler = Layouts(replace(options, delimiter=","), replace(needs, header=names))
        with open_content(spelt, None) as content:
            layout = settler.next(content, shard.shown)
        declared = declared_columns(layout)
        columns = tuple(_column(declared.get(index), self.types[index]) for index in indexes)
        return replace(layout, plan=replace(layout.plan, columns=columns, trailing=0, header="", escape=""))

    def admit(self, shard: Shard, schema: pa.Schema, layout: Layout) -> None:
        """Refuse a shard whose columns differ from the first's in more than their order or their width."""
        fields, own = _fields(shard, schema), self.names[: self.width]
        differing = [name for name, _ in fields.keys() ^ set(own) if not _PANDAS_INDEX.fullmatch(name)]
        if differing:
            raise SchemaError(
                f"{shard.shown} and the shards before it differ in the columns {listed(sorted(differing))}. "
                "All shards must have the same columns."
            )
        declared = declared_columns(layout)
        for index, name in enumerate(own):
            first, here = self.types[index], fields[name]
            self.stored[index].add(here)
            if pa.types.is_null(first):
                self.types[index] = here
            elif not (pa.types.is_null(here) or _agree(first, here, index in declared)):
                raise SchemaError(
                    f"{shard.shown} stores {quoted(name[0])} as {printable(str(here))}, and {self._first} "
                    f"as {printable(str(first))}. {_SAME_TYPES}"
                )
            elif first != here:
                self.types[index] = _common(first, here)


def _column(declared: Column | None, stored: pa.DataType) -> Column:
    if declared is None:
        return cells.undeclared_column(stored)
    # A format is for dates that are stored as text.
    return replace(declared, pattern="") if cells.kind_of(stored) in cells.MOMENTS else declared


def _repeated(text: str, rows: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.array([text], pa.string()), safe=False)


def _usable(array: pa.Array) -> pa.Array:
    wanted = cells.without_views(stored := array.type)
    return array if wanted is stored or wanted == stored else array.cast(wanted)


def unusable(shard: Shard, name: str, stored: str) -> SchemaError:
    return SchemaError(
        f"{shard.shown}, column {quoted(name)}: the type {printable(stored)} cannot be read. "
        "Leave the column out, or turn it into text, numbers or times."
    )


def _fields(shard: Shard, schema: pa.Schema) -> dict[Name, pa.DataType]:
    fields = dict(zip(numbered(schema.names), map(cells.without_views, schema.types), strict=True))
    for (name, _), stored in fields.items():
        if isinstance(stored, pa.BaseExtensionType) and not stored.extension_name.startswith("arrow."):
            raise unusable(shard, name, stored.extension_name)
    return fields | {(name, 0): pa.string() for name, _ in shard.partition if (name, 0) not in fields}


def _agree(first: pa.DataType, other: pa.DataType, declared: bool) -> bool:
    """pandas stores whole numbers as floats in a shard where one is missing."""
    kinds = {cells.kind_of(first), cells.kind_of(other)}
    return len(kinds) == 1 or (declared and kinds == set(cells.NUMERIC))


def _common(first: pa.DataType, other: pa.DataType) -> pa.DataType:
    """The type that holds both, or else the first."""
    schemas = [pa.schema([("", cells.value_type(each))]) for each in (first, other)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return first
