"""The pass itself: a `Summary` of each batch, and how two of them merge."""

import functools
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.engine.plan import CLASSES
from amlfast.engine.protocol import Reading, Records
from amlfast.engine.summaries import moments
from amlfast.engine.summaries.cells import TypedCells, census_readings
from amlfast.engine.summaries.frequencies import Sizes
from amlfast.engine.summaries.moments import Pairs
from amlfast.profiling.counts import Censuses, Counts
from amlfast.profiling.periods import Timeline
from amlfast.scan.batch import FIXED_WIDTH, Batch, CsvBatch, time_readings, times_from
from amlfast.scan.reducer import Reducer
from amlfast.schemas.layout import Layout

MOST_CORRELATED = 400
# A wide batch is read in parts of about this many values, which bounds the memory of each thread.
_CELLS = 1 << 20
# So few rows are counted sooner by one census than those of two threads are merged.
_FEW_ROWS = 2000
_READINGS: dict[str, Reading] = {**FIXED_WIDTH, "integer": "number", "digits": "code"}


@dataclass(frozen=True)
class Subject:
    """A column to profile."""

    key: str
    # What tells its values apart.
    reading: Reading
    # True also for an undeclared column, whose cells may turn out to be numbers.
    numeric: bool


def subjects(layout: Layout, long_numbers: Collection[str] = ()) -> list[Subject]:
    """`long_numbers` are columns whose values a float would round. Their texts tell them apart."""
    readings = {key: _READINGS.get(layout.kinds[key], "hash") for key in layout.exports}
    unknown = {key for key, kind in layout.kinds.items() if kind == "text" and key not in layout.declared}
    return [
        Subject(key, "code" if key in long_numbers else how, how == "number" or key in unknown)
        for key, how in readings.items()
        if layout.exports[key] != layout.plan.label
    ]


@dataclass
class Summary:
    sizes: Sizes
    moments: Array
    pairs: Pairs | None
    timeline: Timeline | None
    # The counts of a scan stay in its censuses, which all its batches share, until it is over.
    censuses: Censuses
    _counts: Counts = field(default_factory=Counts)

    def counts(self) -> Counts:
        """Only for a summary of all the batches of its scan."""
        for more in self.censuses.drain():
            self._counts.add(more, self.sizes)
        return self._counts

    @functools.cached_property
    def pooled_moments(self) -> Array:
        """`moments`, with those of all classes together as one more. Likewise only for a whole scan."""
        with np.errstate(all="ignore"):
            pooled = functools.reduce(moments.merge, self.moments.swapaxes(0, 1))
        return np.concatenate((self.moments, pooled[:, None]), 1)

    def __getstate__(self) -> dict[str, Any]:
        self.counts()
        return vars(self)


class ProfileReducer(Reducer[Summary]):
    """For one scan: a copy starts anew.

    Numbers near the largest float overflow when squared. Such figures end as None, without a warning.
    """

    needs_ids = False

    def __init__(self, long_numbers: Collection[str] = ()) -> None:
        self.long_numbers = long_numbers
        self._censuses = Censuses()
        self._request: _Request | None = None
        self._rows, self._one_at_a_time = 0, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return ProfileReducer, (self.long_numbers,)

    def summarise(self, batch: Batch) -> Summary:
        with self._one_at_a_time:
            self._rows += len(batch)
            if self._rows < _FEW_ROWS:
                return self._summarise(batch)
        return self._summarise(batch)

    def _summarise(self, batch: Batch) -> Summary:
        request = self._request
        if not request or request.layout is not batch.layout:
            request = self._request = _Request(batch.layout, self.long_numbers)
        with np.errstate(all="ignore"):
            parts = (request.summarise(part, self._censuses) for part in _slices(batch, request.rows))
            return functools.reduce(self.merge, parts)

    def merge(self, earlier: Summary, later: Summary) -> Summary:
        if earlier.censuses is not later.censuses:
            earlier.counts().add(later.counts(), earlier.sizes)
        with np.errstate(all="ignore"):
            earlier.moments = moments.merge(earlier.moments, later.moments)
            if later.pairs:
                earlier.pairs = earlier.pairs.merge(later.pairs) if earlier.pairs else later.pairs
        if earlier.timeline and later.timeline:
            earlier.timeline = earlier.timeline.merge(later.timeline)
        return earlier


class _Request:
    """What a census is asked of every batch of one layout."""

    def __init__(self, layout: Layout, long_numbers: Collection[str]) -> None:
        wanted, times = subjects(layout, long_numbers), time_readings(layout)
        keys, numeric = [each.key for each in wanted], sum(each.numeric for each in wanted)
        self.layout, self.sizes = layout, Sizes.for_width(max(len(wanted), 1))
        self.subjects = [(layout.exports[each.key], each.reading, each.numeric) for each in wanted]
        key_at = {index: key for key, index in layout.exports.items()}
        self.readings = [(key_at[index], reading) for index, reading in census_readings(self.subjects)]
        self.most_paired = MOST_CORRELATED if numeric > 1 else 0
        self.times = [keys.index(key) for key, _ in times]
        values = sum(1 + (each.numeric and each.reading != "number") for each in wanted)
        self.rows = max(_CELLS // max(values, 1), 1)

    def summarise(self, batch: Batch, censuses: Censuses) -> Summary:
        with censuses.borrowed(self.layout, self.sizes) as (census, tag):
            rows = (self._cells(batch), batch.verdicts, tag)
            data, paired, sums, times = census.add(
                self.layout.plan, self.subjects, self.most_paired, self.times, rows
            )
        found = np.frombuffer(data).reshape(-1, len(CLASSES), len(moments.NONE))
        summary = Summary(self.sizes, found, None, None, censuses)
        if paired:
            matrices = np.frombuffer(sums).reshape(-1, len(paired), len(paired))
            summary.pairs = Pairs.of(np.array(paired), matrices, moments.centres(found[paired]))
        if times:
            summary.timeline = Timeline.of(times_from(time_readings(self.layout), times), batch.classes)
        return summary

    def _cells(self, batch: Batch) -> tuple[Records, bytes] | TypedCells:
        if isinstance(batch, CsvBatch):
            return batch.data, batch.ends

        def records(places: bytes) -> tuple[bytes, bytes]:
            spelt = batch.take(np.frombuffer(places, np.uint32)).as_csv()
            return bytes(spelt.data), spelt.ends

        return TypedCells(batch.columns(self.readings), records)


def _slices(batch: Batch, most_rows: int) -> Iterator[Batch]:
    """Parts of equal size."""
    if len(batch) <= most_rows:
        yield batch
    else:
        yield from map(batch.take, np.array_split(np.arange(len(batch)), -(-len(batch) // most_rows)))
