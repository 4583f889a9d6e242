"""The verdict on each row of some Arrow columns.

Each declared column marks the cells that it cannot vouch for. Rows with such a cell go to the engine as
text, which alone rejects a row and says why.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from amlfast import engine
from amlfast.engine import grammar
from amlfast.engine.numeric import Array
from amlfast.engine.plan import NEGATIVE, OUTSIDE, POSITIVE, REJECTED, Column, Plan
from amlfast.engine.protocol import NO_MOMENT, Cause, Rejected
from amlfast.scan.arrow import cells
from amlfast.scan.arrow.batch import Arrays, ArrowBatch, as_dictionary, taken, trimmed
from amlfast.scan.keys import LARGEST_EXACT
from amlfast.schemas.layout import Layout
from amlfast.sources.content import BLOCK_BYTES

# A last cell in each record, so that the engine takes none for a blank line or for the header.
_MARK = ",."
_LAST_SURE_DAY = 28


@dataclass
class Checked:
    """The ids and lines of `rejected` are places among the rows checked, from 1."""

    verdicts: Array
    rejected: list[Rejected] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)


def declared_columns(layout: Layout) -> dict[int, Column]:
    """By index. No other column is checked, whatever its type."""
    return {layout.exports[key]: layout.plan.columns[layout.exports[key]] for key in layout.declared}


def needs_times(plan: Plan) -> bool:
    return plan.since is not None or plan.until is not None or len(plan.time) > 2


def check(arrays: Arrays, rows: int, layout: Layout, plan: Plan, examples: int) -> Checked:
    """A declared column that is not among `arrays` must be known to be valid."""
    declared = {index: column for index, column in declared_columns(layout).items() if index in arrays}
    verdicts = np.full(rows, plan.verdict, np.uint8)
    if plan.label is not None:
        verdicts = _classes(arrays[plan.label], declared[plan.label], plan)
    doubtful = verdicts == REJECTED
    for index, column in declared.items():
        if index != plan.label:
            doubtful |= _doubtful(arrays[index], column, plan)
    if needs_times(plan):
        _judge_times({index: arrays[index] for index in plan.time}, layout, plan, verdicts, doubtful)
    if not doubtful.any():
        return Checked(verdicts)

    places = np.flatnonzero(doubtful)
    found, empty = taken(arrays, places), pa.repeat("", len(places))
    texts = [
        cells.texts(found[index], column, plan) if index in found else empty
        for index, column in enumerate(plan.columns)
    ]
    columns = tuple(declared.get(index, Column()) for index in range(len(plan.columns)))
    time = plan.time if needs_times(plan) else ()
    judged = _scan(texts, replace(plan, columns=columns, time=time), examples)
    verdicts[places] = judged.verdicts
    rejected = [
        (int(places[number - 1]) + 1, int(places[number - 1]) + 1, index, reason, record[: -len(_MARK)])
        for number, _, index, reason, record in judged.rejected
    ]
    return Checked(verdicts, rejected, judged.causes)


def proves(bounds: pa.Array | None, has_nulls: bool, stored: pa.DataType, column: Column, plan: Plan) -> bool:
    """Whether a column is valid, given its type and its least and greatest cell. Those ignore any NaN."""
    if _takes_anything(column):
        return True
    if bounds is None or column.choices or (has_nulls and column.required):
        return False
    if cells.is_string(bounds.type):
        return _is_plain_text(column) and not plan.missing_in(column) and not _blank(bounds).any()
    if not cells.holds_values(stored, column, plan):
        return False
    if cells.kind_of(stored) == "number" and column.kind != "number":
        return False
    if pa.types.is_floating(bounds.type) and column.required:
        return False
    unbounded_length = column.min_length is None and column.max_length is None
    return unbounded_length and not _doubtful(bounds, replace(column, required=True), plan).any()


def _is_plain_text(column: Column) -> bool:
    return column.kind == "text" and not column.choices and column.min_length is column.max_length is None


def _takes_anything(column: Column) -> bool:
    return _is_plain_text(column) and not column.required


def _scan(texts: Sequence[pa.Array], plan: Plan, examples: int = 0) -> Checked:
    """What the engine makes of these cells."""
    # In a file, a rejected cell with a line break hints at an open quote, and stops the scan.
    data = cells.csv([_on_one_line(each) for each in texts], f"{_MARK}\n".encode())
    scan, rejected = engine.new_scan(None, examples, 1, BLOCK_BYTES), list[Rejected]()
    scan.keep_trace()
    chunks = (data[at : at + BLOCK_BYTES] for at in range(0, len(data), BLOCK_BYTES))
    plan = replace(plan, columns=(*plan.columns, Column()), max_record=max(plan.max_record, len(data)))
    *_, causes = scan.read(plan, chunks, None, (0, 1, 0), True, rejected.extend, lambda done: None)
    return Checked(np.frombuffer(scan.trace()[0], np.uint8).copy(), rejected, causes)


def _on_one_line(texts: pa.Array) -> pa.Array:
    data = cells.content(texts)
    for line_break, picture in (("\n", "\u240a"), ("\r", "\u240d")):
        if line_break.encode() in data:
            texts = pc.replace_substring(texts, line_break, picture)
    return texts


def _cell_verdicts(array: pa.Array, column: Column, plan: Plan) -> Array:
    """The engine's verdict on each cell, as if it were a row."""
    if dictionary := as_dictionary(array, column):
        values, places = dictionary
        found: Array = _cell_verdicts(values, column, plan)[places]
        return found
    alone = cells.plan_of(plan, [column], 0 if column.kind == "label" else None)
    return _scan([cells.texts(array, column, plan)], alone).verdicts


def _classes(array: pa.Array, column: Column, plan: Plan) -> Array:
    """Each label's class, or REJECTED."""
    is_flag = pa.types.is_boolean(array.type)
    if not array.null_count and (is_flag or pa.types.is_integer(array.type)):
        values = np.asarray(array)
        if values.view(f"u{values.itemsize}").max(initial=0) <= 1:
            classes = [grammar.class_of(text, plan) for text in (("false", "true") if is_flag else "01")]
            if classes == [NEGATIVE, POSITIVE]:
                return values.astype(np.uint8)
            table = bytes(REJECTED if found is None else found for found in classes).ljust(256)
            return np.frombuffer(bytearray(values.astype(np.uint8)).translate(table), np.uint8)
    if cells.is_string(array.type) or array.type in (pa.int64(), pa.float64()):
        array = array.dictionary_encode()
    return _cell_verdicts(array, column, plan)


def _doubtful(array: pa.Array, column: Column, plan: Plan) -> Array:
    if column.kind == "digits" and cells.is_string(array.type) and _is_all_digits(cells.characters(array)):
        column = replace(column, kind="text")
    if _takes_anything(column):
        return np.zeros(len(array), bool)
    if pa.types.is_dictionary(array.type):
        if len(array.dictionary) >= len(array):
            return _doubtful(cells.decoded(array), column, plan)
        values, places = cells.dictionary(array)
        marks = _doubtful(values, column, plan)
        return marks[places] if marks[:-1].any() or array.null_count else np.zeros(len(array), bool)
    if cells.is_string(array.type) and _is_plain_text(column):
        blank = _blank(array)
        if missing := plan.missing_in(column):
            blank |= np.asarray(pc.is_in(trimmed(array), pa.array(missing, array.type)))
        return blank
    if cells.holds_values(array.type, column, plan):
        if column.kind in cells.MOMENTS:
            unreal: Array = cells.moments(array) == NO_MOMENT
            return unreal if column.required else unreal & ~cells.nulls(array)
        if column.kind != "digits" or _is_plain_text(replace(column, kind="text")):
            return _doubtful_numbers(array, column)
    rejected: Array = _cell_verdicts(array, column, plan) == REJECTED
    return rejected


def _is_all_digits(characters: Array) -> bool:
    return bool((characters - ord("0") < 10).all())


def _blank(array: pa.Array) -> Array:
    """Whether each text is null, is empty, or starts with what may be padding."""
    ends, data = cells.ends(array), np.frombuffer(array.buffers()[2] or b"\0", np.uint8)
    blank: Array = (
        (ends[1:] == ends[:-1]) | (data.take(ends[:-1], mode="clip") <= ord(" ")) | cells.nulls(array)
    )
    return blank


def _doubtful_numbers(array: pa.Array, column: Column) -> Array:
    largest = np.finfo(np.float64).max
    least = -largest if column.minimum is None else column.minimum
    most = largest if column.maximum is None else column.maximum
    if column.kind == "digits":
        if not pa.types.is_integer(array.type):
            most = LARGEST_EXACT - 1 if pa.types.is_floating(array.type) else -1
        least = 0
    # A narrow float that is within the bounds is so in print too, which spares printing it.
    narrow = pa.types.is_float32(array.type) and not column.choices
    numbers = np.asarray(array).astype(np.float64) if narrow else cells.numbers(array)
    only_bounds = not column.choices and column.kind == "number"
    # The least and the greatest of some numbers are NaN if any is.
    if only_bounds and len(numbers) and least <= numbers.min() and numbers.max() <= most:
        return np.zeros(len(numbers), bool)
    sure: Array = (numbers >= least) & (numbers <= most)
    if column.kind != "number" and cells.kind_of(array.type) != "integer":
        sure &= np.trunc(numbers) == numbers
    if column.kind == "integer" and (column.choices or (column.minimum, column.maximum) != (None, None)):
        sure &= np.abs(numbers) < LARGEST_EXACT
    if column.choices:
        sure &= np.isin(numbers, list(map(float, column.choices)))
    return ~sure if column.required else ~(sure | np.isnan(numbers))


def _judge_times(arrays: Arrays, layout: Layout, plan: Plan, verdicts: Array, doubtful: Array) -> None:
    """Mark the rows outside the window, and doubt a day that some months lack."""
    places = np.flatnonzero(~doubtful)
    if not len(places):
        return
    valid = arrays if len(places) == len(doubtful) else taken(arrays, places)
    batch = ArrowBatch(layout, valid, b"", bytes(len(places)))
    if len(plan.time) > 2:
        parts = batch.numbers(*layout.time_keys[:3])
        for part, most in zip(parts, (9999, 12, _LAST_SURE_DAY), strict=True):
            doubtful[places[(part < 1) | (part > most)]] = True
    with np.errstate(invalid="ignore"):
        times = batch.times()
    if plan.since is not None:
        verdicts[places[times < plan.since]] = OUTSIDE
    if plan.until is not None:
        verdicts[places[times >= plan.until]] = OUTSIDE
