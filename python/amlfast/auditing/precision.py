"""Columns that the two sides store in different types, which must not hide a copy.

Numbers and times compare at the precision of the narrower type. Lists, structs, durations and bytes have
no spelling that all writers share, so beside another type they cannot be compared at all.
"""

import contextlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from amlfast.engine import grammar
from amlfast.engine.numeric import Array
from amlfast.engine.protocol import NO_MOMENT
from amlfast.errors import OptionError
from amlfast.scan.batch import DAY, Row
from amlfast.scan.dataset import Dataset
from amlfast.schemas.layout import instant

# These are Arrow's names, since CSV files are audited without pyarrow.
_NO_SPELLING = re.compile(r"list|struct|map<|duration|interval|binary|union|uuid|tensor")
_SAME_CELLS = re.compile(r"large_|fixed_size_|\b(item|element): | not null|\[\d+\]")
_NARROW_FLOATS = {"halffloat": np.float16, "float": np.float32}
_MICROS_IN = {"date": DAY, "[s": 10**6, "[ms": 10**3}
# About twelve digits. R and spreadsheets write fifteen, and pandas misreads the last few of seventeen.
_TRUSTED_BITS = 40
_ROWS_SEEN = 100


@dataclass(frozen=True)
class NumberPrecision:
    floats: type[np.floating] = np.float64
    # Those of a decimal type.
    places: int | None = None
    # A cast to an integer cuts the fraction off.
    whole: bool = False

    @staticmethod
    def parse(plain: str) -> float:
        with contextlib.suppress(ValueError):
            return float(plain)
        return math.nan

    @np.errstate(all="ignore")
    def rounded(self, numbers: Array) -> Array:
        if self.whole:
            numbers = np.trunc(numbers)
        if self.places is not None:
            numbers = np.where(numbers % 1 == 0, numbers, np.round(numbers, self.places))
        numbers = numbers.astype(self.floats).astype(np.float64)
        fractions, exponents = np.frexp(numbers)
        trusted = np.ldexp(np.rint(np.ldexp(fractions, _TRUSTED_BITS)), exponents - _TRUSTED_BITS)
        # A whole number may be an id, of which every digit counts. Minus zero becomes zero.
        numbers = np.where(numbers % 1 == 0, numbers, trusted) + 0
        return np.where(np.isfinite(numbers), numbers, np.nan)


@dataclass(frozen=True)
class TimePrecision:
    micros: int

    @staticmethod
    def parse(plain: str) -> int:
        text = f"1970-01-01T{plain}" if plain[2:3] == ":" else plain
        with contextlib.suppress(ValueError, OptionError, grammar.Invalid):
            return int(instant("time", text, numeric=False))
        return NO_MOMENT

    def rounded(self, moments: Array) -> Array:
        return moments // self.micros


Precision = NumberPrecision | TimePrecision


def _differing_types(train: Dataset, test: Dataset, columns: Sequence[str]) -> dict[str, list[str]]:
    """The types of each column that has several, in any shards. The label is compared by its class."""
    layout, stored = train.layout, (train.stored_types, test.stored_types)
    found = {
        name: {_SAME_CELLS.sub("", each) for types in stored for each in types.get(name, ["string"])}
        - {"null"}
        for name in columns
        if layout.exports[name] != layout.plan.label
    }
    return {name: sorted(types) for name, types in found.items() if len(types) > 1}


def incomparable(train: Dataset, test: Dataset, columns: Sequence[str]) -> list[str]:
    pairs = _differing_types(train, test, columns)
    return [name for name, pair in pairs.items() if any(map(_NO_SPELLING.search, pair))]


def precisions(
    train: Dataset, test: Dataset, heads: Sequence[Sequence[Row]], columns: Sequence[str]
) -> dict[str, Precision]:
    """For those of `columns` in which one side may have lost digits that the other kept."""
    pairs = _differing_types(train, test, columns)
    for name in columns:
        # A CSV file or a sample has no types, so only its digits show that it was float32.
        wide, narrow = sorted(_share_in_float32(head, name) for head in heads)
        if wide < 0.5 and narrow == 1:
            pairs[name] = [*pairs.get(name, ()), "float"]
    found = {name: _precision(pairs[name]) for name in columns if name in pairs}
    return {name: precision for name, precision in found.items() if precision}


@np.errstate(all="ignore")
def _share_in_float32(rows: Sequence[Row], name: str) -> float:
    """Of the first fractions, those that are a float32, as it prints or in full. NaN if there are none."""
    texts = (str(row[name]).replace(",", ".") for row in rows[:_ROWS_SEEN])
    numbers = np.array([NumberPrecision.parse(text) for text in texts])
    fractions = numbers[numbers % 1 > 0]
    if not len(fractions):
        return math.nan
    narrow = fractions.astype(np.float32)
    return float(np.mean((narrow == fractions) | (narrow.astype(str).astype(float) == fractions)))


def _precision(types: Sequence[str]) -> Precision | None:
    for unit, micros in _MICROS_IN.items():
        if any(unit in each for each in types):
            return TimePrecision(micros)
    places = [int(match[1]) for each in types if (match := re.fullmatch(r"decimal.*, (\d+)\)", each))]
    if not (any(places) or {"double", *_NARROW_FLOATS} & set(types)):
        return None
    floats = next((kind for name, kind in _NARROW_FLOATS.items() if name in types), np.float64)
    return NumberPrecision(floats, min(places, default=None), any("int" in each for each in types))
