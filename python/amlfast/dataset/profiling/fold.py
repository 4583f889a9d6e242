"""The pass itself: a `Summary` of each batch, and how two of them merge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from amlfast.dataset.profiling import tallies
from amlfast.dataset.profiling.buckets import Buckets
from amlfast.dataset.profiling.census import take_census
from amlfast.dataset.profiling.moments import Numbers, Pairs
from amlfast.dataset.profiling.tallies import SEPARATOR, Exact, Sizes, Tally
from amlfast.dataset.profiling.witnesses import Witnesses
from amlfast.engine.arrays import Array, arrays, moments, time_readings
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


@dataclass(frozen=True, slots=True)
class Cells:
    """The cells that are not missing, in one class of one column. There is at least one."""

    count: int
    tally: Tally
    # For dates and times, only the least and the greatest, as microseconds.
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
    fingerprints, step = bytes(8 * len(batch)), max(_CELLS // len(batch), 1)
    read: dict[tuple[str, Reading], Array] = {}
    for start in range(0, len(columns), step):
        group = columns[start : start + step]
        wanted: list[tuple[str, Reading]] = [(each.key, each.reading) for each in group]
        wanted += [(each.key, "number") for each in group if each.numeric and each.reading != "number"]
        data = batch.columns(wanted)
        read = {
            each: np.frombuffer(cells, np.float64 if each[1] == "number" else np.int64)
            for each, cells in zip(wanted, data, strict=True)
        }
        tallied = [(cells, each.reading) for each, cells in zip(group, data, strict=False)]
        counted, fingerprints = take_census(tallied, batch.verdicts, summary.sizes, fingerprints)
        names = _names(batch, group, counted)
        for subject, of_classes in zip(group, counted, strict=True):
            for label, (tally, _) in of_classes.items():
                at = (subject.key, label)
                if isinstance(tally, Exact):
                    tally = Exact(tally.keys, tally.counts, names.get(at))
                summary.cells[at] = Cells(
                    tally.rows, tally, _numbers(subject, read, classes[label], summary.sizes)
                )

    hashes = np.frombuffer(fingerprints, np.uint64)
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


def _slices(batch: Batch, rows: int) -> Iterator[Batch]:
    for start in range(0, len(batch), rows):
        yield Batch.of(batch.layout, batch.pick(range(start, min(start + rows, len(batch)))))


def _numbers(
    subject: Subject, read: dict[tuple[str, Reading], Array], rows: Array, sizes: Sizes
) -> Numbers | None:
    if subject.reading == "moment":
        cells = read[subject.key, "moment"].take(rows)
        if (least := cells.min()) == NO_MOMENT:
            least = cells[cells != NO_MOMENT].min()
        return Numbers.of(np.array([least, cells.max()], np.float64), sizes.buckets)
    if not subject.numeric:
        return None
    cells = read[subject.key, "number"].take(rows)
    if not (present := cells == cells).all():
        cells = cells.take(present.nonzero()[0])
    cells.sort()
    return Numbers.of(cells, sizes.buckets) if len(cells) else None


def _names(
    batch: Batch, group: Sequence[Subject], counted: Sequence[dict[int, tuple[Tally, Array | None]]]
) -> dict[tuple[str, int], bytes]:
    """The texts of each exact tally of hashes, from one reading of just the rows that they first stand in."""
    wanted = {
        (subject.key, label): firsts
        for subject, of_classes in zip(group, counted, strict=True)
        for label, (_, firsts) in of_classes.items()
        if subject.reading == "hash" and firsts is not None
    }
    if not wanted:
        return {}
    rows, keys = np.unique(np.concatenate(list(wanted.values()))), list({key: None for key, _ in wanted})
    few, names = Batch.of(batch.layout, batch.pick(rows.tolist())), {}
    for key, joined in zip(keys, few.columns([(key, "text") for key in keys]), strict=True):
        texts = joined.split(SEPARATOR)
        for at in ((key, label) for label in range(3) if (key, label) in wanted):
            places = rows.searchsorted(wanted[at]).tolist()
            names[at] = SEPARATOR.join([texts[place][: LONGEST_NAME + 1] for place in places])
    return names
