"""Counting labelled rows, in two steps.

The pass keeps the positives, and sets a few bytes of each negative aside. Once all positives are known, the
negatives are counted by where they fall among them. The workers of an executor read them again instead, so
that nothing of each row has to travel.
"""

import contextlib
import copy
import functools
import itertools
import pickle
import sys
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from amlfast import engine
from amlfast.errors import DataError
from amlfast.options import ReadOptions
from amlfast.scan.batch import Batch, CsvBatch, Wanted
from amlfast.scan.executors import on_threads
from amlfast.scan.reducer import Reducer
from amlfast.scan.scratch import Kept, Scratch
from amlfast.scan.threads import batch_threads
from amlfast.schemas.layout import Layout
from amlfast.scoring.inputs.divisions import check_group_count
from amlfast.scoring.inputs.reader import HoldsScores, Reader
from amlfast.scoring.inputs.rows import FLAGGED, GROUPS, PERIODS, Rows
from amlfast.scoring.inputs.truth import Scanned, Truth
from amlfast.scoring.statistics.clusters import linked
from amlfast.scoring.statistics.counting import Entries, TableCounter, Tables
from amlfast.scoring.statistics.detection import Candidates, DailyCounter, daily_rows
from amlfast.scoring.statistics.overlap import MarkCounter, Marks
from amlfast.scoring.statistics.totals import Totals
from amlfast.scoring.statistics.weighted import WeightedTotals

# Of a source, this many mistakes of each kind are kept.
MISTAKES_KEPT = 10_000
# The bytes of a source's negatives that are held in memory. The rest go to a temporary file.
_MEMORY = 32 << 20
# Fewer positives than this are not worth reading by themselves, and wait for those of other batches.
_FEW_POSITIVES = 256


class _Negatives(NamedTuple):
    """All that is counted of some negatives."""

    entries: Entries
    # For precision at k.
    daily: Rows | None

    @classmethod
    def of(cls, reader: Reader, batch: Batch, rows: Rows) -> _Negatives:
        chosen = batch.classes == 0
        daily = daily_rows(rows).take(chosen) if reader.daily else None
        return cls(Entries.of(rows, chosen, False, len(reader.judges)), daily)


@dataclass
class _Found:
    # Those that are still batches have not been read.
    positives: list[Rows | CsvBatch]
    # Each is pickled `_Negatives`.
    negatives: list[Kept]
    # The first that the first judge missed, and its first false alarms.
    mistakes: tuple[list[Batch], list[Batch]]
    # By division or "currencies", the name behind each key.
    names: dict[str, dict[int, Hashable]]
    marks: list[Marks]
    # All negatives, if they are weighted.
    weighted: list[Rows]


class _Pass(Reducer[_Found]):
    def __init__(
        self, truth: Truth, reader: Reader, markers: list[MarkCounter], scratch: Scratch | None
    ) -> None:
        self._reader, self._markers, self._scratch = reader, markers, scratch
        self._is_weighted = truth.pools is not None
        # Whether there is room for more of each kind of mistake.
        self._keeps = [isinstance(truth, Scanned)] * 2
        # The groups that earlier batches have named.
        self._known = np.zeros(0, np.uint64)

    def read_ahead(self, layout: Layout) -> Wanted:
        return self._reader.wanted(layout)

    def summarise(self, batch: Batch) -> _Found:
        reader, rows = self._reader, self._reader.read(batch)
        missed = _mistakes(batch, rows, positive=True) if self._keeps[0] else []
        false_alarms = _mistakes(batch, rows, positive=False) if self._keeps[1] else []
        found = _Found([], [], (missed, false_alarms), self._names(batch, rows), [], [])
        positives = batch.take(np.flatnonzero(rows.labels))
        if isinstance(positives, CsvBatch) and len(positives) < _FEW_POSITIVES:
            found.positives.append(positives)
        else:
            read, found.names["currencies"] = reader.read_positives(positives)
            found.positives.append(read)
        if self._scratch:
            pickled = pickle.dumps(_Negatives.of(reader, batch, rows), pickle.HIGHEST_PROTOCOL)
            found.negatives.append(self._scratch.put(pickled))
        if self._markers or self._is_weighted:
            negatives = rows.take(batch.classes == 0)
            found.marks = [each.summarise(negatives) for each in self._markers]
            found.weighted = [negatives] if self._is_weighted else []
        return found

    def _names(self, batch: Batch, rows: Rows) -> dict[str, dict[int, Hashable]]:
        reader, names = self._reader, {"currencies": dict[int, Hashable]()}
        if (reader.groups or rows.periods is not None) and not (is_labelled := batch.classes <= 1).all():
            batch, rows = batch.take(np.flatnonzero(is_labelled)), rows.take(is_labelled)
        if reader.groups and rows.groups is not None:
            names[GROUPS] = reader.groups.names(batch, rows.groups, self._known)
        if reader.calendar and rows.periods is not None:
            # Rows mostly come in time order, so few differ from the one before.
            changes = rows.periods[1:][rows.periods[1:] != rows.periods[:-1]]
            names[PERIODS] = reader.calendar.names(np.union1d(rows.periods[:1], changes).tolist())
        return names

    def merge(self, earlier: _Found, later: _Found) -> _Found:
        earlier.positives += later.positives
        earlier.negatives += later.negatives
        earlier.weighted += later.weighted
        self._keeps = [
            keeps & _extend(kept, more)
            for keeps, kept, more in zip(self._keeps, earlier.mistakes, later.mistakes, strict=True)
        ]
        earlier.marks = list(map(MarkCounter.merge, self._markers, earlier.marks, later.marks, strict=True))
        for kind, names in earlier.names.items():
            names |= later.names[kind]
        check_group_count(len(groups := earlier.names.get(GROUPS, {})), "groups")
        if len(groups) > len(self._known):
            self._known = _sorted_as_int64(np.array(list(groups), np.uint64))
        return earlier


class _Counts(NamedTuple):
    tables: Tables
    candidates: Candidates | None


@dataclass
class _Counting(Reducer[_Counts]):
    """Of the negatives, whether they were set aside or are read again."""

    reader: Reader
    counter: TableCounter
    daily: DailyCounter | None

    def read_ahead(self, layout: Layout) -> Wanted:
        return self.reader.wanted(layout)

    def summarise(self, batch: Batch) -> _Counts:
        return self.count(_Negatives.of(self.reader, batch, self.reader.read(batch)))

    def count(self, negatives: _Negatives) -> _Counts:
        entries, daily = negatives
        candidates = self.daily.summarise(daily) if self.daily and daily is not None else None
        return _Counts(self.counter.summarise(entries), candidates)

    def merge(self, earlier: _Counts, later: _Counts) -> _Counts:
        tables = self.counter.merge(earlier.tables, later.tables)
        if self.daily and earlier.candidates and later.candidates:
            return _Counts(tables, self.daily.merge(earlier.candidates, later.candidates))
        return earlier

    def run_on(self, kept: list[Kept], scratch: Scratch, threads: int) -> _Counts:
        def count(each: Kept) -> _Counts:
            return self.count(pickle.loads(scratch.get(each)))

        with contextlib.closing(on_threads(count, kept, min(threads, len(kept)))) as results:
            return functools.reduce(self.merge, (counts for _, counts in results))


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
    """What the two steps found."""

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
    return np.sort(keys.view(np.int64)).view(keys.dtype)


def count(truth: Truth, reader: Reader, *, top_k: int | None = None, marked: tuple[int, ...] = ()) -> Counted:
    """`marked` are the judges whose scores are to be compared with those that chose a threshold."""
    engine.keep_freed_memory()
    if isinstance(truth, Scanned):
        # Mistakes are kept whole, and only answers can be mistakes.
        has_answers = reader.judges[0].answers is not None or reader.judges[0].threshold is not None
        truth = copy.copy(truth)
        truth.reads = () if has_answers else (*reader.reads, *truth.layout.time_keys)
    try:
        with contextlib.closing(Scratch(_MEMORY if isinstance(truth, Scanned) else sys.maxsize)) as scratch:
            return _count(truth, reader, top_k, [MarkCounter(judge) for judge in marked], scratch)
    except HoldsScores as found:
        return count(truth, reader.with_scores(found.judge), top_k=top_k, marked=marked)


def _read_positives(found: _Found, reader: Reader) -> Iterator[Rows]:
    """Adds the names of their currencies to `found`."""
    for layout, parts in itertools.groupby(found.positives, lambda part: id(getattr(part, "layout", None))):
        if layout == id(None):
            yield from cast(Iterator[Rows], parts)
        else:
            rows, currencies = reader.read_positives(CsvBatch.joined(cast(list[CsvBatch], list(parts))))
            found.names["currencies"] |= currencies
            yield rows


def _count(
    truth: Truth, reader: Reader, top_k: int | None, markers: list[MarkCounter], scratch: Scratch
) -> Counted:
    options = truth.dataset.options if isinstance(truth, Scanned) else ReadOptions()
    is_here = options.executor is None
    first = truth.run(_Pass(truth, reader, markers, scratch if is_here else None))
    if first is None or (isinstance(truth, Scanned) and not truth.dataset.population.rows):
        raise DataError(f"{truth.origin} has no labelled rows to score.")
    positives = linked(Rows.joined(list(_read_positives(first, reader))))
    first.positives.clear()
    currencies = {key: str(name) for key, name in first.names.pop("currencies").items()}
    keys: dict[str, Any] = {}
    for division, names in first.names.items():
        check_group_count(len(names), "groups" if division == GROUPS else "period")
        keys[division] = _sorted_as_int64(np.array(list(names), getattr(positives, division).dtype))

    counter = TableCounter.of(positives, keys, len(reader.judges))
    daily = DailyCounter.of(top_k, positives) if top_k else None
    counting = _Counting(reader, counter, daily)
    second = (
        counting.run_on(first.negatives, scratch, batch_threads(options)) if is_here else truth.run(counting)
    )
    assert second
    own = counter.summarise(Entries.of(positives, positives.labels, True, len(reader.judges)))
    totals = Totals(counter, (own, second.tables), positives)
    if truth.pools is not None:
        totals = WeightedTotals(counter, totals.tables, positives, Rows.joined(first.weighted), truth.pools)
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
        first.mistakes,
        daily.precisions(second.candidates) if daily and second.candidates else {},
        {
            each.judge: [each.summarise(positives), marks]
            for each, marks in zip(markers, first.marks, strict=True)
        },
    )
