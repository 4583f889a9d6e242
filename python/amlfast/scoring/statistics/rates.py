"""The metrics that follow from counts.

Each is a ratio of the four cells of the confusion matrix. A draw gives every cell a mass; the unknown mass of
each class is then flagged or cleared, which makes four corners, and the metric's least and greatest corner
are the low and the high draw. For one rate that is the Clopper-Pearson interval, for two a melded interval.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate, Floats


@dataclass(frozen=True)
class ClassCounts:
    """What a judge said of the rows of one class. `elsewhere` counts that class's rows in other groups."""

    flagged: int
    cleared: int
    unanswered: int = 0
    elsewhere: int = 0

    @property
    def answered(self) -> int:
        return self.flagged + self.cleared

    @property
    def rows(self) -> int:
        return self.answered + self.unanswered

    @property
    def sampled(self) -> int:
        return self.rows + self.elsewhere


class Cells(NamedTuple):
    """Counts or masses: numbers, or arrays of draws."""

    tp: Any
    fn: Any
    fp: Any
    tn: Any


Ratio = Callable[[Cells], tuple[Any, Any]]

RATIOS: dict[str, Ratio] = {
    "recall": lambda c: (c.tp, c.tp + c.fn),
    "fpr": lambda c: (c.fp, c.fp + c.tn),
    "precision": lambda c: (c.tp, c.tp + c.fp),
    "f1": lambda c: (2 * c.tp, 2 * c.tp + c.fp + c.fn),
    "accuracy": lambda c: (c.tp + c.tn, sum(c)),
    "error_rate": lambda c: (c.fp + c.fn, sum(c)),
    "alert_rate": lambda c: (c.tp + c.fp, sum(c)),
    "alerts_per_10k": lambda c: (10_000 * (c.tp + c.fp), sum(c)),
}

NO_ALERT = "no row was flagged"
NO_FALSE_ALARM = "no false alarm was seen, which gives a bound but no estimate"
_NO_DENOMINATOR = {"precision": NO_ALERT, "f1": "no answered row is positive or flagged"}


def ratio(metric: str, cells: Cells) -> Floats:
    """A metric over arrays of cells; NaN where it is undefined."""
    above, below = RATIOS[metric](cells)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(above, below), dtype=float)


def at_base_rate(recall: Any, fpr: Any, base_rate: Any) -> Cells:
    """The cells of a population, as shares of it."""
    rest = 1 - base_rate
    return Cells(recall * base_rate, (1 - recall) * base_rate, fpr * rest, (1 - fpr) * rest)


class Rates:
    """The draws for one confusion matrix, from which every count metric is read."""

    def __init__(self, positives: ClassCounts, negatives: ClassCounts, bootstrap: Bootstrap) -> None:
        self._positives, self._negatives, self._bootstrap = positives, negatives, bootstrap
        # A group's share of each class is drawn too: its class mix is as uncertain as its rates.
        (tp, fn, _, p), (fp, tn, _, q) = (
            bootstrap.shares([counts.flagged, counts.cleared, counts.elsewhere], counts.unanswered, stream)
            for stream, counts in enumerate((positives, negatives))
        )
        self._corners = Cells(
            np.array([tp, tp + p])[:, None],
            np.array([fn + p, fn])[:, None],
            np.array([fp, fp + q])[None, :],
            np.array([tn + q, tn])[None, :],
        )

    def recall(self) -> Estimate:
        return self._rate("recall", self._positives, "positive")

    def fpr(self) -> Estimate:
        return self._rate("fpr", self._negatives, "negative")

    def on_sample(self, metric: str) -> Estimate:
        """At the class mix of the rows given."""
        positives, negatives = self._positives, self._negatives
        above, below = RATIOS[metric](
            Cells(positives.flagged, positives.cleared, negatives.flagged, negatives.cleared)
        )
        if not below:
            return Estimate.undefined(_NO_DENOMINATOR.get(metric, "no row was answered"))
        return self._estimate(metric, above / below, positives.sampled, negatives.sampled)

    def in_population(self, metric: str, base_rate: float) -> Estimate:
        """With each class weighted up to its share of the population."""
        masses = []
        classes = (self._positives, base_rate, "positive"), (self._negatives, 1 - base_rate, "negative")
        for counts, share, name in classes:
            if not counts.answered and (counts.rows or not counts.elsewhere):
                return Estimate.undefined(_lacking(counts, name))
            weight = share * counts.rows / counts.sampled / max(counts.answered, 1)
            masses += [counts.flagged * weight, counts.cleared * weight]
        cells = Cells(*masses)
        if metric == "precision" and not cells.tp + cells.fp:
            return Estimate.undefined(NO_ALERT)
        # Plugging in a false positive rate of 0 would promise a precision of 1.
        bound_only = metric in ("precision", "f1") and not cells.fp
        value = None if bound_only else float(ratio(metric, cells))
        return self._estimate(metric, value, base_rate, 1 - base_rate, NO_FALSE_ALARM)

    def _rate(self, metric: str, counts: ClassCounts, name: str) -> Estimate:
        if not counts.rows:
            return Estimate.undefined(_lacking(counts, name))
        value = counts.flagged / counts.answered if counts.answered else None
        return self._estimate(metric, value, 1, 1, _lacking(counts, name))

    def _estimate(
        self, metric: str, value: float | None, positive: float, negative: float, reason: str = ""
    ) -> Estimate:
        tp, fn, fp, tn = self._corners
        cells = Cells(tp * positive, fn * positive, fp * negative, tn * negative)
        draws = ratio(metric, cells).reshape(-1, self._bootstrap.draws)
        return self._bootstrap.estimate(value, np.fmin.reduce(draws), np.fmax.reduce(draws), reason)


def _lacking(counts: ClassCounts, name: str) -> str:
    return f"no {name} row was answered" if counts.rows else f"there is no {name} row"
