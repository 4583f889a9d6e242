"""`ArrowBatch`: a batch whose columns are Arrow arrays, in the types in which they are stored."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from amlfast import engine
from amlfast.engine.numeric import Array
from amlfast.engine.plan import Column, Plan
from amlfast.engine.protocol import STOP, Reading
from amlfast.scan.arrow import cells
from amlfast.scan.batch import Batch, CsvBatch, Places, decoded_values
from amlfast.schemas.layout import Layout

# Columns by their indexes in a layout's plan. Those that were not read are left out.
Arrays = Mapping[int, pa.Array]

# Integers are spelt once for each value, unless more than this share of the first so many are distinct.
_MOSTLY_DISTINCT, _FIRST_ROWS = 0.8, 4096


def taken(arrays: Arrays, places: Places) -> dict[int, pa.Array]:
    """A copy of some rows, which keeps no dictionary alive."""
    if not arrays:
        return {}
    whole = pa.RecordBatch.from_arrays(list(arrays.values()), [""] * len(arrays))
    found = whole.take(pa.array(np.asarray(places, np.int64)))
    return dict(zip(arrays, map(cells.decoded, found.columns), strict=True))


def joined(parts: Sequence[Arrays]) -> dict[int, pa.Array]:
    """The rows of all parts, whose columns hold the same types of cell."""
    if len(parts) == 1:
        return dict(parts[0])
    return {index: cells.joined([part[index] for part in parts]) for index in parts[0]}


def trimmed(texts: pa.Array) -> pa.Array:
    data = cells.content(texts)
    return pc.ascii_trim(texts, " \t") if b" " in data or b"\t" in data else texts


@dataclass(frozen=True)
class ArrowBatch(Batch):
    layout: Layout
    arrays: Arrays
    ids: bytes
    verdicts: bytes

    @functools.cached_property
    def is_ascii(self) -> bool:
        return all(map(cells.is_ascii, self.arrays.values()))

    def take(self, places: Places) -> Self:
        rows = np.asarray(places, np.int64)
        ids, verdicts = self.row_ids[rows].tobytes(), self.classes[rows].tobytes()
        return type(self)(self.layout, taken(self.arrays, rows), ids, verdicts)

    def values(self, keys: Iterable[str] | None = None) -> dict[str, list[Any]]:
        return decoded_values(self, keys)

    def columns(self, wanted: Sequence[tuple[str, Reading]]) -> list[bytes]:
        plan, exports = self.layout.plan, self.layout.exports

        @functools.cache
        def column(index: int) -> _Column:
            return _Column(self.arrays[index], plan.columns[index], plan)

        return [column(exports[key]).read(reading) for key, reading in wanted]

    def as_csv(self) -> CsvBatch:
        plan = self.layout.plan
        texts = [cells.texts(self.arrays[index], column, plan) for index, column in enumerate(plan.columns)]
        records = cells.records(texts)
        ends = cells.ends(records)[1:].tobytes()
        return CsvBatch(self.layout, cells.content(records), ends, self.ids, self.verdicts)


@dataclass
class _Column:
    """One column of valid cells, in any reading."""

    array: pa.Array
    column: Column
    plan: Plan

    def read(self, reading: Reading) -> bytes:
        array, kind = self.array, cells.kind_of(self.array.type)
        if not len(array):
            return b""
        if cells.holds_values(array.type, self.column, self.plan):
            if reading == "number" and kind in cells.NUMERIC:
                numbers = cells.numbers(cells.decoded(array))
                infinite = np.isinf(numbers)
                return (np.where(infinite, np.nan, numbers) if infinite.any() else numbers).tobytes()
            if reading == "moment" and kind in cells.MOMENTS:
                return cells.moments(cells.decoded(array)).tobytes()
        if self._dictionary:
            return self._by_value(reading, *self._dictionary)
        if reading == "text" and not self._may_drop_fraction():
            return b"".join([cells.separated(trimmed(self._texts), STOP), STOP])
        records = b"".join([b'"', cells.separated(cells.escaped(self._texts), b'"\n"'), b'"\n'])
        return engine.columns(cells.plan_of(self.plan, [self.column]), records, len(array), [(0, reading)])[0]

    @functools.cached_property
    def _texts(self) -> pa.Array:
        return cells.texts(self.array, self.column, self.plan)

    def _may_drop_fraction(self) -> bool:
        return self.column.zero_fraction and self.plan.decimal.encode() in cells.content(self._texts)

    @functools.cached_property
    def _dictionary(self) -> tuple[pa.Array, Array] | None:
        """As `cells.dictionary`, if there are fewer values than rows."""
        array = self.array
        may_repeat = pa.types.is_integer(array.type) and len(array) > 2 * _FIRST_ROWS
        if may_repeat and len(array[:_FIRST_ROWS].unique()) < _MOSTLY_DISTINCT * _FIRST_ROWS:
            array = array.dictionary_encode()
        is_shorter = pa.types.is_dictionary(array.type) and len(array.dictionary) < len(array)
        return cells.dictionary(array) if is_shorter else None

    def _by_value(self, reading: Reading, values: pa.Array, places: Array) -> bytes:
        """Reads each value once."""
        if reading == "moment":
            # A value that no row uses may not be valid, which only this reading minds.
            is_used = np.zeros(len(values), bool)
            is_used[places] = True
            values, places = values.filter(is_used), (is_used.cumsum() - 1).take(places)
        read = _Column(values, self.column, self.plan).read(reading)
        if reading != "text":
            return np.frombuffer(read, np.int64).take(places).tobytes()
        ends = np.flatnonzero(np.frombuffer(read, np.uint8) == STOP[0]).astype(np.uint32) + np.uint32(1)
        return engine.gather(read, ends.tobytes(), places.astype(np.uint32).tobytes(), STOP)
