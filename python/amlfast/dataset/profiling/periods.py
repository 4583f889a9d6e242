"""The label rate over time, and the stretches in which it is far off."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from amlfast.dataset.profiling.buckets import side_by_side
from amlfast.dataset.profiling.fold import DAY, Timeline
from amlfast.dataset.profiling.search import evidence
from amlfast.dataset.profiling.values import moment_text
from amlfast.reading.plan import NEGATIVE, POSITIVE

# A rate is far off when its odds are this many times higher or lower than usual.
_FAR = 5
_RISK = 0.001
# The days since 1970 that a date can be.
_DAYS = (-719_162, 2_932_896)


@dataclass(frozen=True)
class Period:
    """The labelled rows from `first` to `last`, inclusive: ISO dates, or whole units of a numeric time."""

    first: str | int
    last: str | int
    rows: int
    positives: int
    rate: float

    @classmethod
    def spanning(cls, periods: Sequence["Period"]) -> "Period":
        rows, positives = sum(each.rows for each in periods), sum(each.positives for each in periods)
        return cls(periods[0].first, periods[-1].last, rows, positives, positives / rows)

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"


def periods_of(timeline: Timeline) -> tuple[Period, ...]:
    if not timeline.periods.keys() & {NEGATIVE, POSITIVE}:
        return ()
    buckets = side_by_side([timeline.periods.get(label) for label in (NEGATIVE, POSITIVE)])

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
    usual = [each for each in periods if not any(run.first <= each.first <= run.last for run in high)]  # type: ignore[operator]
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
    weighed = [(float(evidence(run.positives, run.rows, whole.positives, whole.rows)), run) for run in runs]
    needed = math.log(len(periods) / _RISK)
    return [run for weight, run in sorted(weighed, key=lambda pair: -pair[0]) if weight > needed]
