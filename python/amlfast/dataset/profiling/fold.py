"""The pass itself: a `Summary` of each batch, and how two of them merge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from amlfast.dataset.profiling import tallies
from amlfast.dataset.profiling.buckets import Buckets, ordinals
from amlfast.dataset.profiling.moments import Numbers, Pairs
from amlfast.dataset.profiling.tallies import SEPARATOR, Exact, Sizes, Tally
from amlfast.dataset.profiling.witnesses import Witnesses
from amlfast.engine.arrays import Array, arrays, combined, moments, time_readings
from amlfast.engine.batch import Batch
from amlfast.engine.pure.columns import NO_MOMENT, Reading
from amlfast.reading.layout import Layout

DAY = 86_400 * 10**6
# Of a longer text, only this many bytes and one more are kept.
LONGEST_NAME = 200
MOST_CORRELATED = 400
_MOST_DAYS, _MOST_STEPS = 1 << 14, 1 << 10
# A wide batch is read in parts of about this many cells, which bounds the memory of each thread.
_CELLS = 1 << 19
_READINGS: dict[str, Reading] = {"number": "number", "integer": "number"}
_READINGS |= dict.fromkeys(("date", "time", "datetime"), "moment")

Key = TypeVar("Key")
Part = TypeVar("Part")


@dataclass(frozen=True)
class Subject:
    """A column to profile."""

    key: str
    # What tells its values apart.
    reading: Reading
    # True also for an undeclared column, whose cells may turn out to be numbers.
    numeric: bool


def subjects(layout: Layout) -> list[Subject]:
    readings = {key: _READINGS.get(layout.kinds[key], "hash") for key in layout.exports}
    return [
        Subject(key, how, how == "number" or key not in layout.declared)
        for key, how in readings.items()
        if layout.exports[key] != layout.plan.label
    ]


def correlated(layout: Layout) -> list[str]:
    """The keys that `Pairs.columns` index."""
    return [subject.key for subject in subjects(layout) if subject.numeric][:MOST_CORRELATED]


def is_present(cells: Array, reading: Reading) -> Array:
    present: Array = (
        cells == cells if reading == "number" else cells != (NO_MOMENT if reading == "moment" else 0)
    )
    return present


def keys_of(cells: Array, reading: Reading) -> Array:
    """What a tally counts for each of these cells."""
    return ordinals(cells) if reading == "number" else cells.view(np.int64)


@dataclass(frozen=True, slots=True)
class Cells:
    """The cells that are not missing, in one class of one column. There is at least one."""

    count: int
    tally: Tally
    # For dates and times, these are microseconds.
    numbers: Numbers | None

    def merge(self, other: "Cells", sizes: Sizes) -> "Cells":
        numbers = self.numbers or other.numbers
        if self.numbers and other.numbers:
            numbers = self.numbers.merge(other.numbers, sizes.buckets)
        return Cells(self.count + other.count, tallies.merge(self.tally, other.tally, sizes), numbers)


@dataclass(frozen=True, slots=True)
class Timeline:
    first: int | float
    last: int | float
    # Rows that are earlier than the row before them.
    steps_back: int
    # By class: days since 1970, or whole units if the time is a number.
    periods: dict[int, Buckets]

    @classmethod
    def of(cls, times: Array, classes: dict[int, Array]) -> "Timeline":
        dated = times.dtype == np.int64
        units = times // DAY if dated else np.floor(times.clip(-(2.0**62), 2.0**62)).astype(np.int64)
        limit = _MOST_DAYS if dated else _MOST_STEPS
        periods = {label: Buckets.of(np.sort(units[rows]), limit) for label, rows in classes.items()}
        return cls(times[0].item(), times[-1].item(), int(np.count_nonzero(times[1:] < times[:-1])), periods)

    @property
    def dated(self) -> bool:
        return isinstance(self.first, int)

    def merge(self, later: "Timeline") -> "Timeline":
        limit = _MOST_DAYS if self.dated else _MOST_STEPS
        return Timeline(
            self.first,
            later.last,
            self.steps_back + later.steps_back + (later.first < self.last),
            _merge_into(self.periods, later.periods, lambda a, b: a.merge(b, limit)),
        )


@dataclass
class Summary:
    """Classes go by their verdict. A class or a column with nothing in it has no entry."""

    sizes: Sizes
    cells: dict[tuple[str, int], Cells]
    witnesses: dict[int, Witnesses]
    pairs: Pairs | None
    timeline: Timeline | None


class ProfileFold:
    """Numbers near the largest float overflow when squared. Such figures end as None, without a warning."""

    def summarise(self, batch: Batch) -> Summary:
        with np.errstate(all="ignore"):
            return _summarise(batch)

    def merge(self, earlier: Summary, later: Summary) -> Summary:
        with np.errstate(all="ignore"):
            _merge_into(earlier.cells, later.cells, lambda a, b: a.merge(b, earlier.sizes))
            _merge_into(earlier.witnesses, later.witnesses, Witnesses.merge)
            if earlier.pairs and later.pairs:
                earlier.pairs = earlier.pairs.merge(later.pairs)
            if earlier.timeline and later.timeline:
                earlier.timeline = earlier.timeline.merge(later.timeline)
        return earlier


def _merge_into(
    earlier: dict[Key, Part], later: dict[Key, Part], merge: Callable[[Part, Part], Part]
) -> dict[Key, Part]:
    for key, part in later.items():
        earlier[key] = merge(earlier[key], part) if key in earlier else part
    return earlier


def _summarise(batch: Batch) -> Summary:
    layout, verdicts = batch.layout, np.frombuffer(batch.verdicts, np.uint8)
    classes = {label: rows for label in range(3) if len(rows := (verdicts == label).nonzero()[0])}
    columns, times = subjects(layout), time_readings(layout)
    summary = Summary(Sizes.for_width(max(len(columns), 1)), {}, {}, None, None)
    hashes, step = np.zeros(len(batch), np.uint64), max(_CELLS // len(batch), 1)
    read: dict[tuple[str, Reading], Array] = {}
    for start in range(0, len(columns), step):
        group = columns[start : start + step]
        wanted: list[tuple[str, Reading]] = [(each.key, each.reading) for each in group]
        wanted += [(each.key, "number") for each in group if each.numeric and each.reading != "number"]
        read = dict(zip(wanted, arrays(batch, wanted), strict=True))
        summary.cells |= _cells_of(batch, group, read, classes, summary.sizes)
        # Folding one column after another gives the same hash wherever the groups are cut.
        for each in group:
            hashes = combined([hashes ^ _bits(read[each.key, each.reading])])

    summary.witnesses = {label: Witnesses.of(batch, rows, hashes) for label, rows in classes.items()}
    if times:
        parts = [read[each] for each in times] if read.keys() >= {*times} else arrays(batch, times)
        summary.timeline = Timeline.of(moments(parts), classes)
    if len(paired := correlated(layout)) > 1:
        numbers: list[tuple[str, Reading]] = [(key, "number") for key in paired]
        if read.keys() >= {*numbers}:
            summary.pairs = Pairs.of([read[each] for each in numbers])
        else:
            for part in _slices(batch, _CELLS // len(numbers)):
                pairs = Pairs.of(arrays(part, numbers))
                summary.pairs = summary.pairs.merge(pairs) if summary.pairs else pairs
    return summary


def _bits(cells: Array) -> Array:
    return (cells + 0.0 if cells.dtype == np.float64 else cells).view(np.uint64)


def _slices(batch: Batch, rows: int) -> Iterator[Batch]:
    for start in range(0, len(batch), rows):
        yield Batch.of(batch.layout, batch.pick(range(start, min(start + rows, len(batch)))))


def _cells_of(
    batch: Batch,
    group: Sequence[Subject],
    read: dict[tuple[str, Reading], Array],
    classes: dict[int, Array],
    sizes: Sizes,
) -> dict[tuple[str, int], Cells]:
    found: dict[tuple[str, int], Cells] = {}
    unnamed: dict[tuple[str, int], Array] = {}
    for subject in group:
        key, reading = subject.key, subject.reading
        column = read[key, reading]
        present = is_present(column, reading)
        complete = present.all()
        for label, members in classes.items():
            rows = members if complete else members[present[members]]
            if not len(rows):
                continue
            cells = column.take(rows)
            if reading == "hash":
                tally, ordered = tallies.tally(keys_of(cells, reading), sizes), cells[:0]
                if isinstance(tally, Exact):
                    unnamed[key, label] = rows[tallies.places_of(tally.keys, keys_of(cells, reading))]
                if subject.numeric:
                    ordered = read[key, "number"].take(rows)
                    ordered = np.sort(ordered[ordered == ordered])
            else:
                cells.sort()
                tally = tallies.tally(keys_of(cells, reading), sizes, in_order=True)
                ordered = cells if subject.numeric else cells[[0, -1]].astype(np.float64)
            numbers = Numbers.of(ordered, sizes.buckets) if len(ordered) else None
            found[key, label] = Cells(len(rows), tally, numbers)
    for at, names in _names(batch, unnamed):
        if isinstance(exact := found[at].tally, Exact):
            found[at] = Cells(found[at].count, Exact(exact.keys, exact.counts, names), found[at].numbers)
    return found


def _names(batch: Batch, wanted: dict[tuple[str, int], Array]) -> Iterator[tuple[tuple[str, int], bytes]]:
    """The texts of some rows of each column, from one reading of just those rows."""
    if not wanted:
        return
    rows, keys = np.unique(np.concatenate(list(wanted.values()))), list({key: None for key, _ in wanted})
    few = Batch.of(batch.layout, batch.pick(rows.tolist()))
    for key, joined in zip(keys, few.columns([(key, "text") for key in keys]), strict=True):
        texts = joined.split(SEPARATOR)
        for at in ((key, label) for label in range(3) if (key, label) in wanted):
            places = rows.searchsorted(wanted[at]).tolist()
            yield at, SEPARATOR.join([texts[place][: LONGEST_NAME + 1] for place in places])
