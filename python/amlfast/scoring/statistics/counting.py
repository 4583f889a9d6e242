"""Counting rows into small tables, from which every figure and interval follows.

The positives are known first. A negative's score then matters only by where it falls among theirs, so any
number of negatives can be counted a batch at a time, and no figure is approximate.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from amlfast.engine.numeric import add_at, search
from amlfast.scoring.inputs.rows import FLAGGED, UNANSWERED, Flags, Floats, Integers, Rows
from amlfast.scoring.statistics.bootstrap import UNITS
from amlfast.scoring.statistics.clusters import units_of
from amlfast.scoring.statistics.levels import Levels, overall_levels

ALL = "all"
RELIABILITY_BINS = 10
_BELOW_ONE = 1 - 1e-12
# With more slices than this, each gets coarser tables.
_MANY_SLICES, _FEWER_UNITS = 50, 64
_CUTS, _FEWER_CUTS = 32, 16


class Histogram:
    """Counts, or sums of weights, by cell.

    A batch with fewer rows than there are cells only lists their cells, which are added up when merged.
    So does one with weights: added row by row, floats give one sum wherever the batches end.
    """

    def __init__(self, size: int, cells: Integers, weights: Floats | None = None) -> None:
        self._size, self._kind = size, np.uint32 if weights is None else np.float64
        self._listed: tuple[Integers, Floats | None] | None = cells, weights
        self._totals: NDArray[Any] | None = None
        if weights is None and size <= len(cells):
            self._totals = self.totals

    @property
    def totals(self) -> NDArray[Any]:
        if self._totals is None:
            self._totals = np.zeros(self._size, self._kind)
        if self._listed:
            listed, self._listed = self._listed, None
            add_at(self._totals, *listed)
        return self._totals

    def add(self, other: Histogram) -> None:
        if other._listed:
            add_at(self.totals, *other._listed)
        else:
            self._totals = self.totals + other.totals


class TableName(NamedTuple):
    division: str
    kind: str
    judge: int = 0


Tables = dict[TableName, Histogram]


@dataclass(frozen=True)
class Entries:
    """Rows of one class, with no more of each than the tables need. The last three are as in `Rows`."""

    label: bool
    units: NDArray[np.uint8]
    # As `answer_cells` gives them. If no judge gave answers, one stands for all.
    answers: NDArray[Any]
    scores: Mapping[int, Floats]
    groups: NDArray[Any] | None
    periods: NDArray[Any] | None

    @classmethod
    def of(cls, rows: Rows, chosen: Flags, label: bool, judges: int) -> Entries:
        answers = answer_cells(rows, judges)
        return cls(
            label,
            units_of(rows).astype(np.uint8)[chosen],
            answers[chosen] if rows.answers else answers[:1],
            {judge: scores[chosen] for judge, scores in rows.scores.items()},
            None if rows.groups is None else rows.groups[chosen],
            None if rows.periods is None else rows.periods[chosen],
        )

    def __len__(self) -> int:
        return len(self.units)


class Division:
    """One way to divide the rows into slices: by group, by period, or not at all."""

    def __init__(self, name: str, keys: NDArray[Any], positives: Rows) -> None:
        """`keys` are those of all slices, sorted as int64."""
        self.name, self.keys = name, keys
        many = len(keys) > _MANY_SLICES
        self.units = _FEWER_UNITS if many else UNITS
        slices = self.slices_of(positives)
        self.levels = {
            judge: Levels(scores, slices, len(keys), _FEWER_CUTS if many else _CUTS)
            for judge, scores in positives.scores.items()
        }

    def __len__(self) -> int:
        return len(self.keys)

    def slices_of(self, rows: Rows | Entries) -> Integers:
        if self.name == ALL:
            return np.zeros(len(rows), np.int64)
        return search(self.keys, getattr(rows, self.name)) >> 1


@dataclass(frozen=True)
class TableCounter:
    """Counts rows of one class. The tables of each division are:

    answers  by slice, unit, and what each judge said: flagged, cleared or unanswered
    levels   for each judge with scores, by level
    bins     the same by bin and unit
    errors   for each judge with probabilities, the sum of squared errors by slice and unit
    """

    divisions: Mapping[str, Division]
    judges: int
    # The judges whose scores for the positives are all between 0 and 1.
    probable: frozenset[int]

    @classmethod
    def of(cls, positives: Rows, slices: Mapping[str, NDArray[Any]], judges: int) -> TableCounter:
        keys = {ALL: np.zeros(1), **slices}
        probable = (judge for judge, scores in positives.scores.items() if not _outside(scores).any())
        return cls(
            {name: Division(name, each, positives) for name, each in keys.items()},
            judges,
            frozenset(probable),
        )

    def summarise(self, rows: Entries) -> Tables:
        units, answers = rows.units.astype(np.int64), rows.answers
        overall = {
            judge: overall_levels(levels.values, rows.scores[judge])
            for judge, levels in self.divisions[ALL].levels.items()
        }
        errors = {judge: squared_errors(rows.scores[judge], rows.label) for judge in self.probable}
        tables: Tables = {}
        for name, division in self.divisions.items():
            slices, size = division.slices_of(rows), len(division) * division.units
            own_units = units if division.units == UNITS else units & (division.units - 1)
            places = own_units if name == ALL else _cells(slices, division.units, own_units)
            tables[TableName(name, "answers")] = Histogram(
                size * 3**self.judges, _cells(places, 3**self.judges, answers)
            )
            for judge, levels in division.levels.items():
                found = levels.within_slices(overall[judge], slices)
                tables[TableName(name, "levels", judge)] = Histogram(len(levels.bins), found)
                tables[TableName(name, "bins", judge)] = Histogram(
                    levels.bin_starts[-1] * division.units,
                    _cells(levels.bins.take(found, mode="wrap"), division.units, own_units),
                )
            for judge, squares in errors.items():
                tables[TableName(name, "errors", judge)] = Histogram(size, places, squares)
        for judge in self.probable:
            tables |= _reliability(rows.scores[judge], judge)
        return tables

    def merge(self, tables: Tables, later: Tables) -> Tables:
        for name, histogram in tables.items():
            histogram.add(later[name])
        return tables


def _cells(rows: Integers, width: int, columns: NDArray[Any]) -> Integers:
    cells = rows * width
    cells += columns
    return cells


def answer_cells(rows: Rows, judges: int) -> NDArray[Any]:
    """What all judges said of each row, with a digit in base 3 for each."""
    cells = np.zeros(len(rows), np.int8)
    for judge in range(judges):
        cells = 3 * cells + (FLAGGED - rows.answers.get(judge, np.int8(UNANSWERED)))
    return cells


def squared_errors(scores: Floats, labels: Flags | bool) -> Floats:
    """0 for a row with no score."""
    errors: Floats = np.fmax((scores - labels) ** 2, 0)
    return errors


def tenths_of(scores: Floats) -> Integers:
    if len(scores) and scores.min() >= 0 and scores.max() <= _BELOW_ONE:
        return (scores * RELIABILITY_BINS).astype(np.int64)
    tenths: Integers = (scores.clip(0, _BELOW_ONE) * RELIABILITY_BINS).astype(np.int64)
    tenths[_outside(scores)] = RELIABILITY_BINS
    return tenths


def _outside(scores: Floats) -> NDArray[np.bool_]:
    return (scores < 0) | (scores > 1)


def _reliability(scores: Floats, judge: int) -> Tables:
    """The rows and their summed scores in each tenth. One more cell has those that are no probability."""
    if (missing := np.isnan(scores)).any():
        scores = scores[~missing]
    tenths = tenths_of(scores)
    return {
        TableName(ALL, "tenths", judge): Histogram(RELIABILITY_BINS + 1, tenths),
        TableName(ALL, "scores", judge): Histogram(RELIABILITY_BINS + 1, tenths, scores),
    }
