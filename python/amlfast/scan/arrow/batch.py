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

# Integers, and times in text, are read once for each value, unless this share of the first so many differ.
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
    def is_ascii(self) -> bool:  # type: ignore[override]
        return all(map(cells.is_ascii, self.arrays.values()))

    def take(self, places: Places) -> Self:
        rows = np.asarray(places, np.int64)
        ids, verdicts = self.row_ids[rows].tobytes(), self.classes[rows].tobytes()
        return type(self)(self.layout, taken(self.arrays, rows), ids, verdicts)

    def is_single(self, key: str) -> bool:
        return bool(pa.types.is_float32(cells.value_type(self.arrays[self.layout.exports[key]].type)))

    def values(self, keys: Iterable[str] | None = None) -> dict[str, list[Any]]:
        return decoded_values(self, keys)

    def columns(self, wanted: Sequence[tuple[str, Reading]]) -> list[bytes]:
        plan, exports, readings = self.layout.plan, self.layout.exports, dict[int, list[Reading]]()
        for key, reading in wanted:
            readings.setdefault(exports[key], []).append(reading)
        found = {at: read(self.arrays[at], plan.columns[at], plan, own) for at, own in readings.items()}
        return [found[exports[key]][reading] for key, reading in wanted]

    def as_csv(self) -> CsvBatch:
        plan = self.layout.plan
        texts = [cells.texts(self.arrays[index], column, plan) for index, column in enumerate(plan.columns)]
        records = cells.records(texts)
        ends = cells.ends(records)[1:].tobytes()
        return CsvBatch(self.layout, cells.content(records), ends, self.ids, self.verdicts)


def read(array: pa.Array, column: Column, plan: Plan, readings: Sequence[Reading]) -> dict[Reading, bytes]:
    """Some readings of one column of valid cells."""
    found = {reading: _read_typed(array, column, plan, reading) for reading in readings}
    if not (others := [reading for reading, data in found.items() if not data and len(array)]):
        return found
    if dictionary := as_dictionary(array, column):
        return found | _read_by_value(*dictionary, column, plan, others)
    texts = cells.texts(array, column, plan)
    if "text" in others and not (column.zero_fraction and plan.decimal.encode() in cells.content(texts)):
        ends = cells.ends(texts)
        found["text"] = engine.spell_texts(cells.content(texts), (ends[1:] - ends[0]).tobytes())
        others.remove("text")
    if others:
        records = cells.csv([texts])
        data = engine.columns(
            cells.plan_of(plan, [column]), records, len(array), [(0, each) for each in others]
        )
        found |= zip(others, data, strict=True)
    return found


def _read_typed(array: pa.Array, column: Column, plan: Plan, reading: Reading) -> bytes:
    """Empty if the reading has to go through the column's text."""
    stored = array.type
    if reading == "text" and pa.types.is_signed_integer(stored) and not array.null_count:
        return engine.spell_integers(np.asarray(array, np.int64).tobytes())
    if reading in ("number", "moment") and len(array) and cells.holds_values(stored, column, plan):
        if reading == "number" and cells.kind_of(stored) in cells.NUMERIC:
            numbers = cells.numbers(cells.decoded(array))
            infinite = np.isinf(numbers)
            return (np.where(infinite, np.nan, numbers) if infinite.any() else numbers).tobytes()
        if reading == "moment" and cells.kind_of(stored) in cells.MOMENTS:
            return cells.moments(cells.decoded(array)).tobytes()
    return b""


def as_dictionary(array: pa.Array, column: Column) -> tuple[pa.Array, Array] | None:
    """As `cells.dictionary`, if there are fewer values than rows."""
    spelt_times = column.kind in cells.MOMENTS and cells.is_string(array.type)
    may_repeat = (spelt_times or pa.types.is_integer(array.type)) and len(array) > 2 * _FIRST_ROWS
    if may_repeat and len(array[:_FIRST_ROWS].unique()) < _MOSTLY_DISTINCT * _FIRST_ROWS:
        array = array.dictionary_encode()
    is_shorter = pa.types.is_dictionary(array.type) and len(array.dictionary) < len(array)
    return cells.dictionary(array) if is_shorter else None


def _read_by_value(
    values: pa.Array, places: Array, column: Column, plan: Plan, readings: Sequence[Reading]
) -> dict[Reading, bytes]:
    if "moment" in readings:
        # A value that no row uses may not be valid, which only this reading minds.
        is_used = np.zeros(len(values), bool)
        is_used[places] = True
        values, places = values.filter(is_used), (is_used.cumsum() - 1).take(places)

    def spread(reading: Reading, data: bytes) -> bytes:
        if reading != "text":
            return np.frombuffer(data, np.int64).take(places).tobytes()
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == STOP[0]).astype(np.uint32) + np.uint32(1)
        return engine.gather(data, ends.tobytes(), places.astype(np.uint32).tobytes(), STOP)

    return {reading: spread(reading, data) for reading, data in read(values, column, plan, readings).items()}
