"""The label rate over time, and the stretches in which it is far off."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.engine.plan import NEGATIVE, POSITIVE
from amlfast.engine.summaries.buckets import Buckets, side_by_side
from amlfast.profiling.chance import evidence
from amlfast.scan.batch import DAY, moment_text

# A rate is far off when its odds are this many times higher or lower than usual.
_FAR = 5
_RISK = 0.001
# The days since 1970 that a date can be.
_DAYS = (-719_162, 2_932_896)
_MOST_DAYS, _MOST_STEPS = 1 << 14, 1 << 10


@dataclass(frozen=True, slots=True)
class Timeline:
    first: int | float
    last: int | float
    # Rows that are earlier than the row before them.
    steps_back: int
    # Of the normal and the suspicious rows: days since 1970, or whole units if the time is a number.
    periods: list[Buckets]

    @classmethod
    def of(cls, times: Array, labels: Array) -> Timeline:
        dated = times.dtype == np.int64
        units = times // DAY if dated else np.floor(times.clip(-(2.0**62), 2.0**62)).astype(np.int64)
        limit = _MOST_DAYS if dated else _MOST_STEPS
        periods = [Buckets.of(np.sort(units[labels == label]), limit) for label in (NEGATIVE, POSITIVE)]
        return cls(times[0].item(), times[-1].item(), int(np.count_nonzero(times[1:] < times[:-1])), periods)

    @property
    def dated(self) -> bool:
        return isinstance(self.first, int)

    def merge(self, later: Timeline) -> Timeline:
        limit = _MOST_DAYS if self.dated else _MOST_STEPS
        return Timeline(
            self.first,
            later.last,
            self.steps_back + later.steps_back + (later.first < self.last),
            [own.merge(other, limit) for own, other in zip(self.periods, later.periods, strict=True)],
        )


@dataclass(frozen=True)
class Period:
    """The labelled rows of a stretch of time.

    Attributes:
        first: Its first day as an ISO date, or its first whole unit of a time that is a number.
        last: Its last, likewise.
        rows: The labelled rows.
        positives: The suspicious ones.
        rate: Their share.

    Example:
        print(amlfast.profile("transactions.csv").periods[0].rate)
    """

    first: str | int
    last: str | int
    rows: int
    positives: int
    rate: float

    @classmethod
    def spanning(cls, periods: Sequence[Period]) -> Period:
        rows, positives = sum(each.rows for each in periods), sum(each.positives for each in periods)
        return cls(periods[0].first, periods[-1].last, rows, positives, positives / rows)

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"


def periods_of(timeline: Timeline) -> tuple[Period, ...]:
    buckets = side_by_side(timeline.periods)

    def name(unit: int) -> str | int:
        return moment_text(min(max(unit, _DAYS[0]), _DAYS[1]) * DAY, "date") if timeline.dated else unit

    return tuple(
        Period(
            name(key << buckets.shift),
            name((key + 1 << buckets.shift) - 1),
            rows,
            positives,
            positives / rows,
        )
        for key, rows, positives in zip(
            buckets.keys.tolist(), buckets.counts.sum(0).tolist(), buckets.counts[1].tolist(), strict=True
        )
    )


def far_off(periods: Sequence[Period]) -> tuple[Period, ...]:
    """Runs of neighbouring periods whose rate is far from that of the other rows: high ones, then low."""
    if len(periods) < 2:
        return ()
    high = _runs(periods, Period.spanning(periods), 1)
    # A burst raises the overall rate, which must not make all other periods look low.
    firsts, lasts = [each.first for each in periods], [each.last for each in periods]
    bursts = {at for run in high for at in range(firsts.index(run.first), lasts.index(run.last) + 1)}
    usual = [each for at, each in enumerate(periods) if at not in bursts]
    return (*high, *_runs(usual, Period.spanning(usual), -1)) if usual else tuple(high)


def _runs(periods: Sequence[Period], whole: Period, side: int) -> list[Period]:
    def is_off(period: Period) -> bool:
        if period.rows * 2 > whole.rows:
            return False
        negatives = period.rows - period.positives
        own = period.positives * (whole.rows - whole.positives - negatives)
        usual = (whole.positives - period.positives) * negatives
        return own > _FAR * usual if side > 0 else own * _FAR < usual

    runs = [Period.spanning(list(run)) for off, run in itertools.groupby(periods, is_off) if off]
    weighed = [(evidence(run.positives, run.rows, whole.positives, whole.rows), run) for run in runs]
    needed = math.log(len(periods) / _RISK)
    return [run for weight, run in sorted(weighed, key=lambda pair: -pair[0]) if weight > needed]
