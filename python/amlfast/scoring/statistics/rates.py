"""The metrics that follow from counts.

Each is a ratio of the four cells of the confusion matrix. A draw gives every cell a mass; the unknown mass of
each class is then flagged or cleared, which makes four corners, and the metric's least and greatest corner
are the low and the high draw. For one rate that is the Clopper-Pearson interval, for two a melded interval.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from amlfast.scoring.inputs.rows import Floats
from amlfast.scoring.statistics.bootstrap import Bootstrap, Counts, Estimate, Stream


@dataclass(frozen=True)
class ClassCounts:
    """What a judge said of the rows of one class."""

    # Its cells are flagged, cleared and unanswered.
    counts: Counts
    # The class's rows in other groups.
    elsewhere: int = 0

    @classmethod
    def of(cls, flagged: int, cleared: int, unanswered: int = 0) -> Self:
        return cls(Counts.of([flagged, cleared, unanswered]))

    @property
    def flagged(self) -> int:
        return int(self.counts.cells[0])

    @property
    def cleared(self) -> int:
        return int(self.counts.cells[1])

    @property
    def unanswered(self) -> int:
        return int(self.counts.cells[2])

    @property
    def answered(self) -> int:
        return self.flagged + self.cleared

    @property
    def rows(self) -> int:
        return self.answered + self.unanswered

    @property
    def sampled(self) -> int:
        return self.rows + self.elsewhere

    @property
    def mass(self) -> float:
        """As `rows`, but with the weights, of which a class's average 1."""
        return float(self.counts.masses.sum())

    @property
    def rate(self) -> float:
        """The flagged share of the answered mass."""
        flagged, cleared, _ = self.counts.masses
        return float(flagged / (flagged + cleared)) if self.answered else 0.0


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
    "cleared_share": lambda c: (c.fn + c.tn, sum(c)),
    "missed_share": lambda c: (c.fn, sum(c)),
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


@dataclass(frozen=True)
class Mix:
    """How much the positives and the negatives of some rows weigh in a figure: as seen, and per draw."""

    weights: tuple[float, float]
    draws: tuple[Floats | float, Floats | float]

    @property
    def odds(self) -> float:
        """Negatives per positive."""
        return self.weights[1] / self.weights[0]

    @property
    def drawn_odds(self) -> Floats | float:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.draws[0] > 0, np.divide(self.draws[1], self.draws[0]), np.nan)


class Mixes:
    """The class mix of some rows. A group's share of each class is as uncertain as its rates.

    Where the rows are `observed`, so is the size of each class. Otherwise that was set by whoever drew them.
    Where the base rate was `estimated` from weighted rows, it is drawn with them.
    """

    def __init__(
        self,
        positives: ClassCounts,
        negatives: ClassCounts,
        bootstrap: Bootstrap,
        *,
        observed: bool = False,
        estimated: bool = False,
    ) -> None:
        self._classes = positives, negatives
        # For each class, per draw: these rows' share of it, and its size over that which was estimated.
        self._shares: list[Floats | float] = []
        self._growth: list[Floats | float] = []
        for counts, stream in zip(self._classes, (Stream.POSITIVE_MASS, Stream.NEGATIVE_MASS), strict=True):
            if (strata := counts.counts.strata) is not None:
                mass, whole = np.zeros(bootstrap.draws), np.full(bootstrap.draws, strata.beyond + 1e-300)
                for pool in bootstrap.pool_masses(strata, stream):
                    mass, whole = mass + pool.own, whole + pool.own + pool.elsewhere
                self._shares.append(mass / whole)
                self._growth.append(whole / strata.whole if estimated and strata.whole else 1.0)
                continue
            self._growth.append(1.0)
            size = counts.counts.cluster_size or 1.0
            if not (observed or counts.elsewhere):
                self._shares.append(1.0)
                continue
            own, others = bootstrap.masses(
                [counts.rows + size * bootstrap.phantoms, counts.elsewhere], size, stream
            )
            self._shares.append(own / np.maximum(counts.sampled if observed else own + others, 1e-12))

    def on_sample(self) -> Mix:
        """As the rows are. A class that they lack weighs nothing."""
        positives, negatives = (counts.sampled if counts.rows else 0 for counts in self._classes)
        return self._mix(positives, negatives)

    def at(self, base_rate: float) -> Mix:
        mix = self._mix(base_rate, 1 - base_rate)
        return Mix(mix.weights, (mix.draws[0] * self._growth[0], mix.draws[1] * self._growth[1]))

    def _mix(self, positive: float, negative: float) -> Mix:
        first, second = (counts.mass / max(counts.sampled, 1) for counts in self._classes)
        return Mix(
            (positive * first, negative * second), (positive * self._shares[0], negative * self._shares[1])
        )


class Rates:
    """The draws for one confusion matrix, from which every count metric is read."""

    def __init__(
        self,
        positives: ClassCounts,
        negatives: ClassCounts,
        bootstrap: Bootstrap,
        *,
        observed: bool = False,
        estimated: bool = False,
    ) -> None:
        self.positives, self.negatives, self._bootstrap = positives, negatives, bootstrap
        self.mixes = Mixes(positives, negatives, bootstrap, observed=observed, estimated=estimated)
        tp, fn, p = bootstrap.shares(positives.counts, Stream.POSITIVES)
        fp, tn, q = bootstrap.shares(negatives.counts, Stream.NEGATIVES)
        self._corners = Cells(
            np.array([tp, tp + p])[:, None],
            np.array([fn + p, fn])[:, None],
            np.array([fp, fp + q])[None, :],
            np.array([tn + q, tn])[None, :],
        )

    def recall(self) -> Estimate:
        return self._rate("recall", self.positives, "positive")

    def fpr(self) -> Estimate:
        return self._rate("fpr", self.negatives, "negative")

    def on_sample(self, metric: str) -> Estimate:
        """At the class mix of the rows given."""
        (tp, fn, _), (fp, tn, _) = (each.counts.masses.tolist() for each in (self.positives, self.negatives))
        above, below = RATIOS[metric](Cells(tp, fn, fp, tn))
        if not below:
            return Estimate.undefined(_NO_DENOMINATOR.get(metric, "no row was answered"))
        return self._unless_gap(self._estimate(metric, above / below, self.mixes.on_sample().draws))

    def in_population(self, metric: str, base_rate: float, cleared: tuple[float, float] = (0, 0)) -> Estimate:
        """With each class weighted up to its share of the population.

        For each row of that, a filter has `cleared` so many more positives and negatives.
        """
        mix, masses = self.mixes.at(base_rate), []
        for counts, weight, name in zip(
            (self.positives, self.negatives), mix.weights, ("positive", "negative"), strict=True
        ):
            if not counts.answered and (counts.rows or not counts.elsewhere):
                return Estimate.undefined(_lacking(counts, name))
            masses += [
                count * weight / (counts.counts.masses[:2].sum() or 1) for count in counts.counts.masses[:2]
            ]
        cells = Cells(masses[0], masses[1] + cleared[0], masses[2], masses[3] + cleared[1])
        if metric == "precision" and not cells.tp + cells.fp:
            return Estimate.undefined(NO_ALERT)
        # Plugging in a false positive rate of 0 would promise a precision of 1.
        bound_only = metric in ("precision", "f1") and not cells.fp
        value = None if bound_only else float(ratio(metric, cells))
        return self._unless_gap(self._estimate(metric, value, mix.draws, NO_FALSE_ALARM, cleared))

    def _unless_gap(self, estimate: Estimate) -> Estimate:
        return estimate.unless_gap(self.positives.counts, self.negatives.counts)

    def _rate(self, metric: str, counts: ClassCounts, name: str) -> Estimate:
        if not counts.rows:
            return Estimate.undefined(_lacking(counts, name))
        value = counts.rate if counts.answered else None
        return self._estimate(metric, value, (1.0, 1.0), _lacking(counts, name)).unless_gap(counts.counts)

    def _estimate(
        self,
        metric: str,
        value: float | None,
        weights: tuple[Floats | float, Floats | float],
        reason: str = "",
        cleared: tuple[float, float] = (0, 0),
    ) -> Estimate:
        (tp, fn, fp, tn), (positive, negative) = self._corners, weights
        cells = Cells(tp * positive, fn * positive + cleared[0], fp * negative, tn * negative + cleared[1])
        draws = ratio(metric, cells).reshape(-1, self._bootstrap.draws)
        return self._bootstrap.estimate(value, np.fmin.reduce(draws), np.fmax.reduce(draws), reason)


def _lacking(counts: ClassCounts, name: str) -> str:
    return f"no {name} row was answered" if counts.rows else f"there is no {name} row"
