"""Any data frame as a stream of Arrow batches. None is changed, or copied whole."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from amlfast.engine.numeric import Array
from amlfast.errors import AmlfastError, SchemaError
from amlfast.scan.arrow import cells
from amlfast.scan.arrow.columns import batch_rows, unusable
from amlfast.sources.shards import Shard
from amlfast.wording import printable, quoted


def _is(frame: object, library: str, name: str) -> bool:
    return library in sys.modules and isinstance(frame, getattr(sys.modules[library], name))


def is_in_memory(frame: object) -> bool:
    """A query may give its rows in another order each time that it runs, so it counts as a stream."""
    tables = _is(frame, "pandas", "DataFrame") or _is(frame, "polars", "DataFrame")
    return tables or isinstance(frame, pa.Table | pa.RecordBatch)


@contextlib.contextmanager
def reading(shard: Shard) -> Iterator[None]:
    """A query runs the user's own code, which may fail in any way."""
    try:
        yield
    except AmlfastError, MemoryError:
        raise
    except Exception as error:
        reason = printable(str(error).strip().partition("\n")[0].rstrip("."))
        raise shard.error("unreadable", "{place} cannot be read: {reason}.", reason=reason) from error


def stream(shard: Shard) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The batches are all of one length but for the last, however the frame is chunked."""
    frame: Any = shard.frame
    with reading(shard):
        if _is(frame, "pandas", "DataFrame"):
            reader = _from_pandas(frame, shard)
        elif _is(frame, "polars", "LazyFrame"):
            reader = _from_polars(frame.clear().collect(), frame.collect_batches(), shard)
        elif _is(frame, "polars", "DataFrame"):
            reader = _from_polars(frame.clear(), frame.iter_slices(batch_rows(frame.width)), shard)
        else:
            reader = pa.RecordBatchReader.from_stream(frame)
    return reader.schema, _evenly(shard, reader, batch_rows(len(reader.schema)))


def _evenly(shard: Shard, batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    held, room = list[pa.RecordBatch](), rows
    with reading(shard):
        for batch in batches:
            while len(batch) >= room:
                yield _joined([*held, batch[:room]])
                batch, held, room = batch[room:], [], rows
            if len(batch):
                held.append(batch)
                room -= len(batch)
        if held:
            yield _joined(held)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


class _Reader:
    """Unlike Arrow's own reader, it lets an error of its batches through as it is."""

    def __init__(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        self.schema, self._batches = schema, batches

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self._batches


def _from_polars(empty: Any, parts: Iterable[Any], shard: Shard) -> _Reader:
    """Exporting a whole frame would first join the chunks of its columns."""
    for name, stored in empty.schema.items():
        # Polars exports an object as its address, and these integers in a form of its own.
        if str(stored) in ("Object", "Int128", "UInt128"):
            raise unusable(shard, name, str(stored))
    batches = (batch for part in parts for batch in pa.RecordBatchReader.from_stream(part))
    return _Reader(pa.RecordBatchReader.from_stream(empty).schema, batches)


def _type_of_objects(values: Array) -> pa.DataType:
    """Arrow would take the first object's type for all, and so cut a time to its date."""
    one_of_each = dict(zip(map(type, values), values, strict=True)).values()
    kinds = {cells.kind_of(pa.infer_type([value])) for value in one_of_each}
    if len(kinds) > 1 and kinds != set(cells.NUMERIC):
        raise TypeError("mixed types")
    stored = pa.infer_type(values)
    if pa.types.is_int64(stored) and not -(2**63) <= values.min() <= values.max() < 2**63:
        return pa.decimal128(38, 0)
    return stored


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.Array):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _from_pandas(frame: Any, shard: Shard) -> _Reader:
    """pandas would convert the whole frame before it gave a row. A named index counts as a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(str(name), frame.index.get_level_values(name)) for name in named]
    columns += [(str(name), column) for name, column in frame.items()]

    @contextlib.contextmanager
    def converting(name: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise SchemaError(
                f"{shard.shown}, column {quoted(name)}: its cells are not all of one type that Arrow has. "
                'Convert the column, as with .astype("string"), or leave it out.'
            ) from error

    def type_of(name: str, column: Any) -> pa.DataType:
        with converting(name):
            if column.dtype == object:
                return _type_of_objects(column.dropna().to_numpy())
            return pa.array(column.array[:0], from_pandas=True).type

    schema = pa.schema([(name, type_of(name, column)) for name, column in columns])

    def batches() -> Iterator[pa.RecordBatch]:
        # Arrow takes an array of numpy much sooner than pandas' wrapper of it.
        values = [each.to_numpy() if isinstance(each.dtype, np.dtype) else each.array for _, each in columns]
        step = batch_rows(len(columns))
        for start in range(0, len(frame), step):
            arrays = []
            for field, column in zip(schema, values, strict=True):
                with converting(field.name):
                    array = pa.array(column[start : start + step], field.type, from_pandas=True)
                arrays.append(_whole(array))
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    return _Reader(schema, batches())
