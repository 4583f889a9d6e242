"""Which rows pass `where=`, and which stratum of `by=` each is in: once, for every kind of source."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from amlfast.engine import grammar
from amlfast.engine.numeric import Array
from amlfast.engine.plan import POSITIVE, Column, Kind
from amlfast.engine.protocol import FILTERED, NO_MOMENT, Reading
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message, Option, Place
from amlfast.sampling.conditions import Condition, parse_condition, unusable
from amlfast.sampling.design import NO_VALUE, TYPOLOGY, WHOLE, Design
from amlfast.scan.batch import FIXED_WIDTH, Batch, split_texts
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import LARGEST_EXACT, exact_values, find_column, key_value, read_key
from amlfast.scan.strata import Assigned, Hint, Stratifier, require_few
from amlfast.scan.table import Table
from amlfast.schemas.guessing import MISSING_WORDS
from amlfast.schemas.layout import Layout, instant
from amlfast.wording import quoted

if TYPE_CHECKING:
    from amlfast.cases.patterns import Patterns

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FLAGS = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True)
class _Measure:
    """A column as floats, with NaN where it has no value. A time is its microseconds."""

    key: str
    reading: Reading
    source: str

    def read(self, batch: Batch) -> Array:
        (cells,) = batch.columns([(self.key, self.reading)])
        if self.reading == "moment":
            micros = np.frombuffer(cells, np.int64)
            return np.where(micros == NO_MOMENT, np.nan, micros)
        numbers = np.frombuffer(cells)
        is_checked = self.key in batch.layout.declared and batch.layout.kinds[self.key] != "text"
        if not is_checked and len(gaps := np.flatnonzero(np.isnan(numbers))):
            self._require_missing(batch.take(gaps))
        return numbers

    def _require_missing(self, batch: Batch) -> None:
        plan, index = batch.layout.plan, batch.layout.exports[self.key]
        missing = {"", *MISSING_WORDS, *plan.missing_in(plan.columns[index])}
        for text in split_texts(batch.columns([(self.key, "text")])[0]):
            if text not in missing:
                raise DataError(
                    Message(
                        "{place}: {text} is not a number, so it cannot be compared with one. Give the column "
                        "its type in {schema}, or mend the cell.{commas}",
                        place=Place(self.source, column=batch.layout.title(index)),
                        text=quoted(text),
                        commas=Message(' For decimal commas, pass {decimal:","}.') if "," in text else "",
                    ),
                    kind="not_a_number",
                )


@dataclass(frozen=True)
class _Compared:
    """A condition on a number or a time."""

    measure: _Measure
    operator: str
    value: float

    @property
    def hint(self) -> Hint:
        return Hint(self.measure.key, self.measure.reading, (self.value,))

    def holds(self, batch: Batch) -> Array:
        values = self.measure.read(batch)
        holds: Array = _COMPARISONS[self.operator](values, self.value) & ~np.isnan(values)
        return holds


@dataclass(frozen=True)
class _Matched:
    """A condition that a cell is, or is not, the same as some value under the one key."""

    hint: Hint
    is_wanted: bool
    # Of the ways to write the value. With none, the condition is on whether the cell is missing.
    hashes: list[int]

    @classmethod
    def of(cls, layout: Layout, key: str, values: list[Any], is_wanted: bool) -> _Matched:
        kind, hint = layout.kinds[key], Hint(key, "hash")
        if kind == "text":
            missing = layout.plan.missing_in(layout.plan.columns[layout.exports[key]])
            hint = hint._replace(texts=("", *missing, *(str(key_value(value)) for value in values)))
        table = Table({"value": values}, Layout.of_values({"value": kind}))
        return cls(hint, is_wanted, read_key(table, ["value"]).hashes().tolist() if values else [])

    def holds(self, batch: Batch) -> Array:
        key = read_key(batch, [self.hint.key])
        if not self.hashes:
            return key.missing() if self.is_wanted else ~key.missing()
        return (
            np.isin(key.hashes(), np.array(self.hashes, np.uint64), invert=not self.is_wanted)
            & ~key.missing()
        )


def _test(text: str, dataset: Dataset) -> _Compared | _Matched:
    condition, layout = parse_condition(text), dataset.layout
    key = _column(condition.column, "where", dataset)
    kind, value = layout.kinds[key], condition.value
    if (
        condition.operator in ("==", "!=")
        and (values := _spellings(text, condition, layout, key)) is not None
    ):
        return _Matched.of(layout, key, values, condition.operator == "==")
    if FIXED_WIDTH.get(kind) == "moment":
        return _Compared(
            _Measure(key, "moment", dataset.name), condition.operator, _micros(text, value, kind)
        )
    if kind == "boolean":
        raise unusable(text, f"{quoted(key)} is true or false, so compare it with == true or == false")
    if (number := _number(value)) is None:
        advice = ". To compare dates, give the column its type in a schema" if kind == "text" else ""
        raise unusable(text, f"{quoted(value)} is not a number such as 1234.5{advice}")
    return _Compared(_Measure(key, "number", dataset.name), condition.operator, number)


def _spellings(text: str, condition: Condition, layout: Layout, key: str) -> list[Any] | None:
    """The cells that equal a condition's value. None if it is to be compared as a float."""
    kind, value, number = layout.kinds[key], condition.value, _number(condition.value)
    if not value:
        return []
    if kind == "boolean":
        return [_FLAGS[value.lower()]] if value.lower() in _FLAGS else None
    if kind == "text":
        if key in layout.declared or condition.is_quoted:
            return [value]
        # No schema says what the column holds, so the value does. A typed copy then gives the same rows.
        if value.lower() in ("true", "false"):
            return [value.lower(), value.title(), value.upper()]
        return [value] if number is None or abs(number) >= LARGEST_EXACT else None
    if number is None or abs(number) < LARGEST_EXACT or FIXED_WIDTH.get(kind) == "moment":
        return None
    if not value.removeprefix("-").isdigit():
        raise unusable(text, "write so large a number with all its digits")
    return [value if kind == "digits" else int(value)]


def _number(text: str) -> float | None:
    try:
        return float(grammar.number_reader(Column("number"), ".", thousands=False)(text))
    except grammar.Invalid:
        return None


def _micros(text: str, value: str, kind: Kind) -> float:
    try:
        return float(instant("where", f"1970-01-01T{value}" if kind == "time" else value, numeric=False))
    except OptionError:
        example = "14:30" if kind == "time" else "2022-09-01 14:30"
        raise unusable(text, f"{quoted(value)} is not an ISO date or time such as {example}") from None


def _column(name: str, option: str, dataset: Dataset) -> str:
    key = find_column(name, dataset.layout, dataset.name)
    if dataset.layout.exports[key] == dataset.layout.plan.label:
        raise OptionError(
            Message(
                "{option} cannot use the label, {name}: each class is drawn apart already.",
                option=Option(option),
                name=quoted(name),
            )
        )
    return key


@dataclass(frozen=True)
class _Named:
    """The stratum of each row, as a place in `names`."""

    names: list[str]
    places: Array


def _name(value: object, kind: Kind) -> str:
    """Of a `key_value`. No two values of a column get one name."""
    if value is None:
        return NO_VALUE
    if kind == "boolean":
        return "true" if value else "false"
    return f'"{value}"' if str(value).strip('"') == NO_VALUE else str(value)


class Assigner(Stratifier):
    def __init__(self, design: Design, dataset: Dataset, patterns: Patterns | None) -> None:
        self._tests = [_test(text, dataset) for text in design.where]
        self._design, self._key = design, None
        self._measure: _Measure | None = None
        self._patterns = patterns if design.by == TYPOLOGY and not design.edges else None
        hints = [test.hint for test in self._tests]
        if design.by is not None and not self._patterns:
            if design.by == TYPOLOGY and TYPOLOGY not in map(str.lower, dataset.layout.header.names):
                raise OptionError(Message('{by:"typology"} needs AMLworld\'s patterns file, as {patterns}.'))
            self._key = _column(design.by, "by", dataset)
            hints.append(Hint(self._key, "number" if design.edges else "hash", design.edges))
            if design.edges:
                if (kind := dataset.layout.kinds[self._key]) not in ("number", "integer", "digits", "text"):
                    raise OptionError(
                        Message(
                            "{by} cuts only numbers into bands, and {key} is a {kind}.",
                            key=quoted(self._key),
                            kind=kind,
                        )
                    )
                self._measure = _Measure(self._key, "number", dataset.name)
        self.hints, self.asks_positives = hints, self._patterns is not None
        self.keys = list(dict.fromkeys(hint.key for hint in hints))
        self.reads = list(dataset.layout.exports) if self._patterns else self.keys

    def assign(self, batch: Batch) -> Assigned:
        passes = np.ones(len(batch), bool)
        for test in self._tests:
            passes &= test.holds(batch)
        named = self._named(batch)
        # A value that only rows behind the filter have is no stratum.
        is_used = np.bincount(named.places[passes], minlength=len(named.names)) > 0
        require_few(int(is_used.sum()))
        numbers = np.where(passes, is_used.cumsum()[named.places], FILTERED)
        names = [named.names[place] for place in np.flatnonzero(is_used)]
        return Assigned(names, numbers.astype(np.uint16).tobytes())

    def strata_of(self, batches: Sequence[Batch]) -> list[str]:
        """The stratum of each row of the batches joined."""
        return [named.names[place] for named in map(self._named, batches) for place in named.places.tolist()]

    def _named(self, batch: Batch) -> _Named:
        if self._patterns:
            return self._typologies(batch, self._patterns)
        if self._measure:
            values, bands = self._measure.read(batch), self._design.bands
            places = np.searchsorted(self._design.edges, values, side="right")
            return _Named([*bands, NO_VALUE], np.where(np.isnan(values), len(bands), places))
        if self._key is None:
            return _Named([WHOLE], np.zeros(len(batch), np.intp))
        _, firsts, places = np.unique(
            read_key(batch, [self._key]).hashes(), return_index=True, return_inverse=True
        )
        values_met = exact_values(batch.take(firsts), self._key)
        return _Named([_name(value, batch.layout.kinds[self._key]) for value in values_met], places)

    @staticmethod
    def _typologies(batch: Batch, patterns: Patterns) -> _Named:
        rows, places = np.flatnonzero(batch.classes == POSITIVE), np.zeros(len(batch), np.intp)
        found = [str(each.typology) for each in patterns.attempts_of(batch.take(rows))]
        names = [NO_VALUE, *dict.fromkeys(found)]
        places[rows] = [names.index(name) for name in found]
        return _Named(names, places)
