"""ROC AUC and average precision.

Rows are sorted by score and merged into runs: neighbours of one class, or the rows of one class in a tie. A
run gets one weight per draw. The unknown mass of a class goes to the wrong end of the ranking for the low
draw and to the right end for the high draw.

With very many runs, no single weight matters and both metrics are close to linear in the weights. Each class
is then replaced by two points whose effect on the metric has the same mean, variance and skew as its rows'.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate, Floats

MAX_RUNS = 400
_POSITIVE, _NEGATIVE = 2, 3  # Streams of draws.
_KNOTS = (0, 0.5, 0.95, 1)


@dataclass(frozen=True)
class Curve:
    """Each distinct score, highest first, with the positives and negatives that score at least that."""

    scores: Floats
    tp: NDArray[np.intp]
    fp: NDArray[np.intp]
    unscored: tuple[int, int]
    """Positives and negatives that have no score."""

    @classmethod
    def of(cls, labels: NDArray[np.bool_], scores: Floats) -> Self:
        scored = ~np.isnan(scores)
        unscored = int(labels[~scored].sum()), int((~labels[~scored]).sum())
        ordered, positives = np.sort(scores[scored])[::-1], np.sort(scores[scored & labels])
        ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], len(ordered) > 0))
        distinct = ordered[ends]
        places = len(distinct) - 1 - np.searchsorted(distinct[::-1], positives)
        tp = np.bincount(places, minlength=len(distinct)).cumsum()
        return cls(distinct, tp, ends + 1 - tp, unscored)

    @property
    def has_both_classes(self) -> bool:
        return bool(len(self.tp) and self.tp[-1] and self.fp[-1])


def rank_metrics(curve: Curve, bootstrap: Bootstrap, max_runs: int = MAX_RUNS) -> tuple[Estimate, Estimate]:
    """AUC and average precision. Up to `max_runs` runs, each gets its own weight."""
    if not curve.has_both_classes:
        undefined = Estimate.undefined("it needs a scored row of each class")
        return undefined, undefined
    runs = _Runs(curve)
    values = runs.at_mean(0, 0, runs.negatives.sum() / runs.positives.sum(), best=True)
    if len(runs.positives) + len(runs.negatives) <= max_runs:
        lows, highs = _weighted_draws(runs, bootstrap)
    else:
        lows, highs = _linear_draws(runs, values, bootstrap)
    auc, average_precision = (
        bootstrap.estimate(min(float(value), 1.0), low.clip(0, 1), high.clip(0, 1))
        for value, low, high in zip(values[:, 0], lows, highs, strict=True)
    )
    return auc, average_precision


class _Runs:
    def __init__(self, curve: Curve) -> None:
        self.unscored = curve.unscored
        new_tp, new_fp = np.diff(curve.tp, prepend=0), np.diff(curve.fp, prepend=0)
        has_positive, has_negative = new_tp > 0, new_fp > 0
        goes_on = ~(has_positive[1:] | has_positive[:-1]) | ~(has_negative[1:] | has_negative[:-1])
        starts = np.flatnonzero(np.append(True, ~goes_on))
        positives, negatives = np.add.reduceat(new_tp, starts), np.add.reduceat(new_fp, starts)
        is_positive, is_negative = positives > 0, negatives > 0
        self.positives: Floats = positives[is_positive].astype(float)
        self.negatives: Floats = negatives[is_negative].astype(float)
        self.odds = float((curve.fp[-1] + curve.unscored[1]) / (curve.tp[-1] + curve.unscored[0]))
        # For each positive run, the negative runs that outrank it: with and without one that ties.
        self.through = is_negative.cumsum()[is_positive]
        self.above = self.through - is_negative[is_positive]
        # Precision rises along a run. `rest` is the part of the run still to come at the point where
        # precision equals its mean over the run, so that the merged run gives exactly what its rows do.
        depth = self.positives / np.add.reduceat(new_tp / (curve.tp + curve.fp), starts)[is_positive]
        self.rest = ((positives + negatives).cumsum()[is_positive] - depth) / self.positives

    def metrics(self, positives: Floats, negatives: Floats, odds: float, ends: list[bool]) -> list[Floats]:
        """[AUC, average precision] per draw, with the unknown mass at each of `ends` (True is its best).

        The arguments are shares as `Bootstrap.shares` gives them, and the negatives per positive.
        """
        weights, p, q = positives[:-1], positives[-1], negatives[-1]
        passed = np.zeros_like(negatives)
        np.cumsum(negatives[:-1], axis=0, out=passed[1:])
        false = passed[self.through]
        lost = _dot(weights, passed[self.above] + false) / 2
        false *= odds
        found = weights.cumsum(axis=0) - weights * self.rest[:, None]
        alerts = found + false + np.finfo(float).tiny  # A resample can leave the first runs empty.
        return [
            np.array([1 - lost, p + _dot(weights, (found + p) / (alerts + p))])
            if best
            else np.array(
                [(1 - p) * (1 - q) - lost, p / (1 + odds) + _dot(weights, found / (alerts + q * odds))]
            )
            for best in ends
        ]

    def at_mean(self, positives: float, negatives: float, odds: float, *, best: bool) -> Floats:
        """The metrics with every row at weight 1, and this many unknown rows of each class."""
        cells = np.append(self.positives, positives), np.append(self.negatives, negatives)
        of_positives, of_negatives = ((counts / counts.sum())[:, None] for counts in cells)
        return self.metrics(of_positives, of_negatives, odds, [best])[0]

    def influences(self) -> tuple[Floats, Floats]:
        """The slopes of [AUC, average precision] in the share of each positive and each negative run."""
        positives, negatives = self.positives, self.negatives
        passed = np.append(0, negatives.cumsum())
        found, false = positives.cumsum() - positives * self.rest, passed[self.through]
        pull = positives / (found + false) ** 2

        def onward(places: NDArray[np.intp], amounts: Floats) -> Floats:
            """For each negative run, the sum over the positive runs whose place is past it."""
            return np.bincount(places, amounts, len(passed))[::-1].cumsum(dtype=float)[-2::-1]

        of_positives = [
            -(passed[self.above] + false) / (2 * passed[-1]),
            found / (found + false) + (pull * false)[::-1].cumsum()[::-1],
        ]
        of_negatives = [
            (onward(self.above, positives) + onward(self.through, positives)) / 2,
            onward(self.through, pull * found) * passed[-1],
        ]
        return np.array(of_positives), -np.array(of_negatives) / positives.sum()


def _weighted_draws(runs: _Runs, bootstrap: Bootstrap) -> list[Floats]:
    positives = bootstrap.shares(runs.positives, runs.unscored[0], _POSITIVE)
    negatives = bootstrap.shares(runs.negatives, runs.unscored[1], _NEGATIVE)
    return runs.metrics(positives, negatives, runs.odds, [False, True])


def _linear_draws(runs: _Runs, values: Floats, bootstrap: Bootstrap) -> list[Floats]:
    """Per metric: its value, plus the noise of each class, plus the effect of each class's unknown rows."""
    centred = np.repeat(values, bootstrap.draws, axis=1)
    unknown = np.zeros((2, 2, bootstrap.draws))  # By class and metric, in rows of weight 1.
    classes = zip((runs.positives, runs.negatives), runs.influences(), (_POSITIVE, _NEGATIVE), strict=True)
    for side, (counts, slopes, stream) in enumerate(classes):
        for metric in range(2):
            points, sizes = _two_points(slopes[metric], counts)
            shares = bootstrap.shares(sizes, runs.unscored[side], stream)
            centred[metric] += _dot(points[:, None], shares[:-1])
            unknown[side, metric] = shares[-1] * counts.sum() / shares[:-1].sum(axis=0)
    # The unknown rows' effect is far from linear, so it is computed at a few weights and interpolated.
    p_knots, q_knots = (np.unique(np.quantile(drawn, _KNOTS)) for drawn in unknown)
    p = float(unknown[0].mean())
    draws = []
    for best in (False, True):
        with_p = runs.at_mean(p, 0, runs.odds, best=best)
        of_p = np.hstack([runs.at_mean(knot, 0, runs.odds, best=best) - values for knot in p_knots])
        of_q = np.hstack([runs.at_mean(p, knot, runs.odds, best=best) - with_p for knot in q_knots])
        effects = [
            np.interp(unknown[0, metric], p_knots, of_p[metric])
            + np.interp(unknown[1, metric], q_knots, of_q[metric])
            for metric in range(2)
        ]
        draws.append(centred + effects)
    return draws


def _two_points(slopes: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Two centred values and their counts, with the variance and the skew of `slopes`."""
    rows = counts.sum()
    centred = slopes - np.average(slopes, weights=counts)
    squares = counts * centred**2 / rows
    variance = squares.sum()
    if variance < 1e-24:
        return np.zeros(2), np.full(2, rows / 2)
    lean = (squares * centred).sum() / (2 * variance)
    reach = np.sqrt(lean**2 + variance)
    points = np.array([lean - reach, lean + reach])
    return points, rows * np.abs(points[::-1]) / (2 * reach)


def _dot(a: Floats, b: Floats) -> Floats:
    """Sums of products down each column."""
    return np.asarray(np.einsum("ij,ij->j", a, b))
