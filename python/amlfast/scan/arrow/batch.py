"""`ArrowBatch`: a batch whose columns are Arrow arrays, in the types in which they are stored."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from amlfast import engine
from amlfast.engine.plan import Column, Plan
from amlfast.engine.protocol import STOP, Reading
from amlfast.scan.arrow import cells
from amlfast.scan.batch import Batch, CsvBatch, Places, decoded_values
from amlfast.schemas.layout import Layout

# Columns by their indexes in a layout's plan. Those that were not read are left out.
Arrays = Mapping[int, pa.Array]


def taken(arrays: Arrays, places: Places) -> dict[int, pa.Array]:
    """A copy of some rows, which keeps no dictionary alive."""
    rows = pa.array(np.asarray(places, np.int64))
    return {index: cells.decoded(array.take(rows)) for index, array in arrays.items()}


def joined(parts: Sequence[Arrays]) -> dict[int, pa.Array]:
    """The rows of all parts, whose columns hold the same types of cell."""
    if len(parts) == 1:
        return dict(parts[0])
    return {index: cells.joined([part[index] for part in parts]) for index in parts[0]}


def trimmed(texts: pa.Array) -> pa.Array:
    return pc.ascii_trim(texts, " \t")


@dataclass(frozen=True)
class ArrowBatch(Batch):
    layout: Layout
    arrays: Arrays
    ids: bytes
    verdicts: bytes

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
        may_drop_fraction = self.column.zero_fraction and kind != "integer"
        if reading == "text" and not may_drop_fraction:
            texts = trimmed(cells.texts(array, self.column, self.plan)).cast(pa.binary())
            return cells.content(pc.binary_join_element_wise(texts, b"", STOP))
        if pa.types.is_dictionary(array.type) and len(array.dictionary) < len(array) and reading != "moment":
            # A dictionary may hold cells that are not valid, which only the reading "moment" minds.
            values, places = cells.dictionary(array)
            read = _Column(values, self.column, self.plan).read(reading)
            return np.frombuffer(read, np.int64)[places].tobytes()
        if cells.holds_values(array.type, self.column, self.plan):
            if reading == "number" and kind in cells.NUMERIC:
                numbers = cells.numbers(cells.decoded(array))
                infinite = np.isinf(numbers)
                return (np.where(infinite, np.nan, numbers) if infinite.any() else numbers).tobytes()
            if reading == "moment" and kind in cells.MOMENTS:
                return cells.moments(cells.decoded(array)).tobytes()
        plan = cells.plan_of(self.plan, [self.column])
        return engine.columns(plan, self._records, len(array), [(0, reading)])[0]

    @functools.cached_property
    def _records(self) -> bytes:
        return cells.content(cells.records([cells.texts(self.array, self.column, self.plan)]))
