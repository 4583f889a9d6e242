"""The two passes over labelled rows. The first keeps the positives, and the second counts the negatives."""

import copy
import functools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast import engine
from amlfast.errors import DataError
from amlfast.scan.batch import Batch
from amlfast.scan.reducer import Reducer
from amlfast.scoring.inputs.divisions import check_group_count
from amlfast.scoring.inputs.reader import HoldsScores, Reader
from amlfast.scoring.inputs.rows import FLAGGED, GROUPS, PERIODS, Rows
from amlfast.scoring.inputs.truth import Scanned, Truth
from amlfast.scoring.statistics.clusters import linked
from amlfast.scoring.statistics.counting import TableCounter, Tables
from amlfast.scoring.statistics.detection import Candidates, DailyCounter
from amlfast.scoring.statistics.overlap import MarkCounter, Marks
from amlfast.scoring.statistics.totals import Totals
from amlfast.scoring.statistics.weighted import WeightedTotals

# Of a source, this many mistakes of each kind are kept.
MISTAKES_KEPT = 10_000


@dataclass
class _Positives:
    parts: list[Rows]
    # The first that the first judge missed.
    missed: list[Batch]
    # By division or "currencies", the name behind each key.
    names: dict[str, dict[int, Hashable]]


class _FirstPass(Reducer[_Positives]):
    def __init__(self, reader: Reader, keeps_rows: bool) -> None:
        self._reader, self._keeps_rows = reader, keeps_rows
        # The groups that earlier batches have named.
        self._known = np.zeros(0, np.uint64)

    def summarise(self, batch: Batch) -> _Positives:
        reader, positives = self._reader, batch.take(np.flatnonzero(batch.classes == 1))
        rows, currencies = reader.read_positives(positives)
        names = {"currencies": currencies}
        if (reader.groups or rows.periods is not None) and (batch.classes > 1).any():
            batch = batch.take(np.flatnonzero(batch.classes <= 1))
        if reader.groups:
            names[GROUPS] = reader.groups.names(batch, reader.groups.read(batch), self._known)
        if reader.calendar and reader.calendar.period:
            days = np.unique(reader.calendar.days(batch))
            names[PERIODS] = reader.calendar.names(reader.calendar.periods(days).tolist())
        missed = _mistakes(positives, rows, positive=True) if self._keeps_rows else []
        return _Positives([rows], missed, names)

    def merge(self, earlier: _Positives, later: _Positives) -> _Positives:
        earlier.parts += later.parts
        self._keeps_rows &= _extend(earlier.missed, later.missed)
        for kind, names in earlier.names.items():
            names |= later.names[kind]
        check_group_count(len(groups := earlier.names.get(GROUPS, {})), "groups")
        if len(groups) > len(self._known):
            self._known = np.sort(np.array(list(groups), np.uint64))
        return earlier


@dataclass
class _Negatives:
    tables: Tables
    false_alarms: list[Batch]
    candidates: Candidates | None
    marks: list[Marks]
    # All of them, if they are weighted.
    parts: list[Rows]


@dataclass
class _SecondPass(Reducer[_Negatives]):
    reader: Reader
    counter: TableCounter
    daily: DailyCounter | None
    markers: list[MarkCounter]
    keeps_rows: bool
    is_weighted: bool

    def summarise(self, batch: Batch) -> _Negatives:
        rows = self.reader.read(self.reader.prefetched(batch))
        false_alarms = _mistakes(batch, rows, positive=False) if self.keeps_rows else []
        rows = rows.take(batch.classes == 0)
        candidates = self.daily.summarise(rows) if self.daily else None
        return _Negatives(
            self.counter.summarise(rows),
            false_alarms,
            candidates,
            [each.summarise(rows) for each in self.markers],
            [rows] if self.is_weighted else [],
        )

    def merge(self, earlier: _Negatives, later: _Negatives) -> _Negatives:
        self.counter.merge(earlier.tables, later.tables)
        earlier.parts += later.parts
        self.keeps_rows &= _extend(earlier.false_alarms, later.false_alarms)
        if self.daily and earlier.candidates and later.candidates:
            earlier.candidates = self.daily.merge(earlier.candidates, later.candidates)
        earlier.marks = list(map(MarkCounter.merge, self.markers, earlier.marks, later.marks))
        return earlier


def _mistakes(batch: Batch, rows: Rows, *, positive: bool) -> list[Batch]:
    if 0 not in rows.answers:
        return []
    wrong = np.flatnonzero((batch.classes == positive) & (rows.answers[0] == FLAGGED - positive))
    return [batch.take(wrong[:MISTAKES_KEPT])] if len(wrong) else []


def _extend(kept: list[Batch], later: list[Batch]) -> bool:
    """Add to `kept` up to the cap, and say whether there is room for more."""
    room = MISTAKES_KEPT - sum(map(len, kept)) if later else 1
    for batch in later:
        if room > 0:
            kept.append(batch if len(batch) <= room else batch.take(range(room)))
        room -= len(batch)
    return room > 0


@dataclass(frozen=True)
class Counted:
    """What the two passes found."""

    reader: Reader
    totals: Totals
    # By division, the slice of each name: groups from the largest, and periods in time order.
    slices: Mapping[str, dict[Hashable, int]]
    currencies: Mapping[int, str]
    # Of a source, the first missed rows and the first false alarms.
    mistakes: tuple[list[Batch], list[Batch]]
    # Precision at k, by day.
    daily: Mapping[int, float]
    # By judge, of the positives and of the negatives.
    marks: Mapping[int, list[Marks]] = field(default_factory=dict)


def _sorted_as_int64(keys: NDArray[Any]) -> NDArray[Any]:
    return keys[np.argsort(keys.view(np.int64))]


def count(truth: Truth, reader: Reader, *, top_k: int | None = None, marked: tuple[int, ...] = ()) -> Counted:
    """`marked` are the judges whose scores are to be compared with those that chose a threshold."""
    engine.keep_freed_memory()
    if isinstance(truth, Scanned):
        # Mistakes are kept whole, and only answers can be mistakes.
        has_answers = reader.judges[0].answers is not None or reader.judges[0].threshold is not None
        truth = copy.copy(truth)
        truth.reads = () if has_answers else (*reader.reads, *truth.layout.time_keys)
    try:
        return _count(truth, reader, top_k, [MarkCounter(judge) for judge in marked])
    except HoldsScores as found:
        return count(truth, reader.with_scores(found.judge), top_k=top_k, marked=marked)


def _first_pass(truth: Truth, reader: Reader) -> _Positives | None:
    """Unless all rows must name their groups or periods, the scan itself can keep a few positives."""
    reducer = _FirstPass(reader, isinstance(truth, Scanned))
    divided = reader.groups or (reader.calendar and reader.calendar.period)
    if isinstance(truth, Scanned) and not divided and (batches := truth.few_positives()):
        return functools.reduce(reducer.merge, map(reducer.summarise, batches))
    return truth.run(reducer)


def _count(truth: Truth, reader: Reader, top_k: int | None, markers: list[MarkCounter]) -> Counted:
    keeps_rows = isinstance(truth, Scanned)
    first = _first_pass(truth, reader)
    if first is None or (isinstance(truth, Scanned) and not truth.dataset.population.rows):
        raise DataError(f"{truth.origin} has no labelled rows to score.")
    positives = linked(Rows.joined(first.parts))
    first.parts.clear()
    currencies = {key: str(name) for key, name in first.names.pop("currencies").items()}
    keys: dict[str, Any] = {}
    for division, names in first.names.items():
        check_group_count(len(names), "groups" if division == GROUPS else "period")
        keys[division] = _sorted_as_int64(np.array(list(names), getattr(positives, division).dtype))

    counter = TableCounter.of(positives, keys, len(reader.judges))
    daily = DailyCounter.of(top_k, positives) if top_k else None
    second = truth.run(_SecondPass(reader, counter, daily, markers, keeps_rows, truth.pools is not None))
    assert second
    totals = Totals(counter, (counter.summarise(positives), second.tables), positives)
    if truth.pools is not None:
        totals = WeightedTotals(counter, totals.tables, positives, Rows.joined(second.parts), truth.pools)
    slices = {
        division: {first.names[division][key]: number for number, key in enumerate(each.tolist())}
        for division, each in keys.items()
    }
    if GROUPS in slices:
        sizes = np.add(*(answers.sum(axis=(1, 2, 3), dtype=np.int64) for answers in totals.answers(GROUPS)))
        slices[GROUPS] = dict(
            sorted(slices[GROUPS].items(), key=lambda item: (-sizes[item[1]], str(item[0])))
        )
    return Counted(
        reader,
        totals,
        slices,
        currencies,
        (first.missed, second.false_alarms),
        daily.precisions(second.candidates) if daily and second.candidates else {},
        {
            each.judge: [each.summarise(positives), marks]
            for each, marks in zip(markers, second.marks, strict=True)
        },
    )
