"""What an Arrow column holds: its kind, its numbers and moments, and its cells as the engine reads them."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from amlfast.engine.numeric import Array
from amlfast.engine.plan import Column, Kind, Plan
from amlfast.engine.protocol import NO_MOMENT
from amlfast.scan.batch import DAY
from amlfast.scan.keys import LARGEST_EXACT
from amlfast.schemas.schema import FALSE_WORDS, TRUE_WORDS

NUMERIC, MOMENTS = ("integer", "number"), ("date", "time", "datetime")
# The first microsecond of the year 1, and the first after the year 9999.
_FIRST_MOMENT, _MOMENTS_END = -719_162 * DAY, 2_932_897 * DAY
_NANOS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def value_type(stored: pa.DataType) -> pa.DataType:
    """The type of the cells, under any dictionary."""
    return stored.value_type if types.is_dictionary(stored) else stored


def without_views(stored: pa.DataType) -> pa.DataType:
    """Polars keeps text as views, which few of Arrow's functions take."""
    if types.is_primitive(stored) or types.is_string(stored) or types.is_large_string(stored):
        return stored
    if types.is_string_view(stored) or types.is_binary_view(stored):
        return pa.large_string() if types.is_string_view(stored) else pa.large_binary()
    if types.is_dictionary(stored):
        return pa.dictionary(stored.index_type, without_views(stored.value_type), stored.ordered)
    if types.is_struct(stored):
        return pa.struct([field.with_type(without_views(field.type)) for field in stored])
    if types.is_map(stored):
        inner = pa.map_(without_views(stored.key_type), without_views(stored.item_type))
        return stored if inner.key_type == stored.key_type and inner.item_type == stored.item_type else inner
    if types.is_large_list(stored) or types.is_list(stored) or types.is_fixed_size_list(stored):
        inner = without_views(stored.value_type)
        return stored if inner == stored.value_type else pa.large_list(inner)
    return stored


def kind_of(stored: pa.DataType) -> Kind:
    """What has no kind of its own, such as a list, is carried as text."""
    stored = value_type(stored)
    if types.is_integer(stored) or (types.is_decimal(stored) and stored.scale <= 0):
        return "integer"
    if types.is_floating(stored) or types.is_decimal(stored):
        return "number"
    if types.is_timestamp(stored):
        return "datetime"
    if types.is_date(stored):
        return "date"
    if types.is_time(stored):
        return "time"
    return "boolean" if types.is_boolean(stored) else "text"


def undeclared_column(stored: pa.DataType) -> Column:
    if (kind := kind_of(stored)) == "boolean":
        return Column(kind, choices=TRUE_WORDS + FALSE_WORDS, true=TRUE_WORDS)
    return Column(kind)


def is_string(stored: pa.DataType) -> bool:
    return bool(types.is_string(stored) or types.is_large_string(stored) or types.is_string_view(stored))


def holds_values(stored: pa.DataType, column: Column, plan: Plan) -> bool:
    """Whether `numbers` or `moments` gives what the engine would make of the column's text."""
    if any(char.isdigit() for text in plan.missing_in(column) for char in text):
        return False
    kind = kind_of(stored)
    return column.kind in (*NUMERIC, "digits") if kind in NUMERIC else kind == column.kind in MOMENTS


def decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if types.is_dictionary(array.type) else array


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    """It is a dictionary if all are, with room for the values of all."""
    if not all(types.is_dictionary(array.type) for array in arrays):
        arrays = list(map(decoded, arrays))
        # Parquet gives a dictionary of long strings as one of ordinary strings.
        if any(types.is_large_string(array.type) for array in arrays):
            arrays = [array.cast(pa.large_string()) for array in arrays]
        return pa.concat_arrays(arrays)
    wide = pa.dictionary(pa.int32(), arrays[0].type.value_type)
    return pa.concat_arrays([array if array.type == wide else array.cast(wide) for array in arrays])


def dictionary(array: pa.Array) -> tuple[pa.Array, Array]:
    """The values of a dictionary array with a null after them, and each row's place among those."""
    values = pa.concat_arrays([array.dictionary, pa.nulls(1, array.dictionary.type)])
    indexes = array.indices.cast(pa.int64()).fill_null(len(values) - 1) if array.null_count else array.indices
    return values, np.asarray(indexes)


def nulls(array: pa.Array) -> Array:
    return np.asarray(array.is_null()) if array.null_count else np.zeros(len(array), bool)


def words(array: pa.Array, dtype: str, width: int = 1) -> Array:
    """A view of fixed-width cells, each `width` items of `dtype`. A null may hold anything."""
    items = np.frombuffer(array.buffers()[1] or b"", dtype, (array.offset + len(array)) * width)
    return items[array.offset * width :]


def numbers(array: pa.Array) -> Array:
    """Floats, with NaN for a null. A narrow float is the decimal that it prints as: 0.7, not 0.69999998."""
    stored = array.type
    if types.is_decimal128(stored) and 0 <= stored.scale <= 22 and sys.byteorder == "little":
        low, high = words(array, "i8", 2).reshape(-1, 2).T
        if ((high == low >> 63) & (low < LARGEST_EXACT) & (low > -LARGEST_EXACT)).all():
            return np.asarray(np.where(nulls(array), np.nan, low / 10.0**stored.scale))
    if not (types.is_integer(stored) or types.is_float64(stored)):
        array = array.cast(pa.string())
    return np.asarray(array.cast(pa.float64(), safe=False))


def moments(array: pa.Array) -> Array:
    """Microseconds since 1970 in UTC, or since midnight. NO_MOMENT for a null or a year out of range."""
    stored = array.type
    counts = words(array, f"i{stored.bit_width // 8}").astype(np.int64, copy=False)
    if types.is_date(stored):
        counts, micros = counts if types.is_date32(stored) else counts // (DAY // 1000), DAY
    elif stored.unit == "ns":
        counts, micros = counts // 1000, 1
    else:
        micros = _NANOS_IN[stored.unit] // 1000
    first, end = (0, DAY) if types.is_time(stored) else (_FIRST_MOMENT, _MOMENTS_END)
    real = (counts >= first // micros) & (counts < end // micros) & ~nulls(array)
    return np.where(real, counts * micros, NO_MOMENT)


def texts(array: pa.Array, column: Column, plan: Plan) -> pa.Array:
    """Each cell as a CSV file of `plan` would spell it. A null or a NaN is empty."""
    if types.is_dictionary(array.type):
        if len(array.dictionary) > len(array):
            return texts(decoded(array), column, plan)
        return texts(array.dictionary, column, plan).take(array.indices).fill_null("")
    stored, kind = array.type, kind_of(array.type)
    if types.is_floating(stored):
        spelt = _float_texts(array)
    elif kind in MOMENTS:
        spelt = _moment_texts(array, column)
    elif kind != "text" or is_string(stored) or types.is_null(stored):
        spelt = array.cast(pa.string())
    else:
        spelt = pa.array(map(_carried, array.to_pylist()), pa.string(), size=len(array))
    if kind == "number" and plan.decimal != "." and column.kind in (*NUMERIC, "text"):
        spelt = pc.replace_substring(spelt, ".", plan.decimal)
    return spelt.fill_null("") if spelt.null_count else spelt


def _float_texts(array: pa.Array) -> pa.Array:
    """A whole number has all its digits and no point, since pandas keeps ids with gaps as floats."""
    values = np.asarray(array).astype(np.float64, copy=False)
    whole = (np.trunc(values) == values) & (np.abs(values) < LARGEST_EXACT)
    others = pa.array(np.asarray(array), mask=whole | np.isnan(values)).cast(pa.string())
    if not whole.any():
        return others
    integers = pa.array(np.where(whole, values, 0).astype(np.int64), mask=~whole).cast(pa.string())
    return pc.coalesce(integers, others)


def _moment_texts(array: pa.Array, column: Column) -> pa.Array:
    micros, kind = moments(array), kind_of(array.type)
    unreal = micros == NO_MOMENT
    spelt = pa.array(micros, pa.time64("us") if kind == "time" else pa.timestamp("us"), mask=unreal)
    spelt = pc.replace_substring(spelt.cast(pa.string()), ".000000", "")
    # pandas keeps a date as its midnight, and a date may stand for its midnight.
    if column.kind == "date" or (kind == "date" and column.kind != "datetime"):
        spelt = pc.replace_substring(spelt, " 00:00:00", "")
    if spelt.null_count > array.null_count and column != Column(kind):
        counts = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32()).cast(pa.string())
        spelt = pc.coalesce(spelt, pc.binary_join_element_wise(counts, "(out of range)", " "))
    return spelt


def _carried(value: object) -> str | None:
    """A list, map or struct as JSON. Bytes as text if they are that, as in old files, or else as hex."""
    if isinstance(value, list | dict):
        return json.dumps(value, default=_carried, ensure_ascii=False)
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if text.isprintable() and "\ufffd" not in text else f"0x{value.hex()}"
    return None if value is None else str(value)


def characters(array: pa.Array) -> Array:
    """A view of the bytes of all cells of a string or binary array."""
    offsets = ends(array)
    return np.frombuffer(array.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def content(array: pa.Array) -> bytes:
    return characters(array).tobytes()


def ends(array: pa.Array) -> Array:
    """The offset of the first cell of a string or binary array, and of the end of each."""
    wide = types.is_large_string(array.type) or types.is_large_binary(array.type)
    return np.frombuffer(array.buffers()[1], "i8" if wide else "i4", array.offset + len(array) + 1)[
        array.offset :
    ]


def is_ascii(array: pa.Array) -> bool:
    """True only if a column is known to be spelt in ASCII alone."""
    values = array.dictionary if types.is_dictionary(array.type) else array
    if types.is_string(values.type) or types.is_large_string(values.type):
        return bool(characters(values).max(initial=0) < 0x80)
    return kind_of(values.type) != "text"


def _between_quotes(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row of some `texts`, as it stands between the first and last quote of a CSV record."""
    cells = [pc.replace_substring(each, '"', '""') if b'"' in content(each) else each for each in columns]
    return pc.binary_join_element_wise(*cells, '","') if len(cells) > 1 else cells[0]


def records(columns: Sequence[pa.Array]) -> pa.Array:
    """A CSV record for each row of some `texts`."""
    return pc.binary_join_element_wise('"', _between_quotes(columns), '"\n', "")


def csv(columns: Sequence[pa.Array], ending: bytes = b"\n") -> bytes:
    """The content of `records`, in half the time."""
    rows = _between_quotes(columns)
    whole = pa.ListArray.from_arrays([0, len(rows)], rows.view(pa.binary()))
    inner = pc.binary_join(whole, b'"' + ending + b'"')[0].as_buffer()
    return b"".join([b'"', inner, b'"', ending]) if len(rows) else b""


def plan_of(plan: Plan, columns: Sequence[Column], label: int | None = None) -> Plan:
    """For records of only some columns, under the conventions of `plan`."""
    return replace(plan, columns=tuple(columns), label=label, time=(), since=None, until=None)
