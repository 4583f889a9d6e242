"""The figures that follow from the order of the scores.

Their values come exactly from a `Curve`. Their draws come from the weights of the bins, and are then moved so
that equal weights would give the exact value. The unknown mass of a class goes to the wrong end of the
ranking for the low draw, and to the right end for the high draw.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from amlfast.scoring.inputs.rows import Floats, Integers
from amlfast.scoring.statistics.bootstrap import Bootstrap, Counts, Stream

NEEDS_BOTH_CLASSES = "it needs a scored row of each class"
_TINY = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class Curve:
    """Each distinct score of a positive, highest first, with the rows that score at least that."""

    scores: Floats
    tp: NDArray[Any]
    fp: NDArray[Any]
    # The negatives that score more.
    fp_above: NDArray[Any]
    # The rows that have a score.
    positives: int
    negatives: int
    # The positives and the negatives that have none.
    unscored: tuple[int, int]
    # As `fp`, but never with weights.
    false_alarms: Integers

    @classmethod
    def of(cls, scores: Floats, positives: NDArray[Any], negatives: NDArray[Any]) -> Self:
        """From the rows of each class at each level."""
        tp, fp = positives[:-1].cumsum(dtype=np.int64), negatives[:-1].cumsum(dtype=np.int64)
        unscored = int(positives[-1]), int(negatives[-1])
        return cls(scores, tp[1::2], fp[1::2], fp[:-1:2], int(tp[-1]), int(fp[-1]), unscored, fp[1::2])

    def weighted(self, positives: Floats, negatives: Floats) -> Self:
        """From the mass of each class at each level. A class's masses are scaled to add up to its rows."""
        if not self.has_both_classes:
            return self
        tp, fp = positives[:-1].cumsum(), negatives[:-1].cumsum()
        tp, fp = tp / tp[-1] * self.positives, fp / fp[-1] * self.negatives
        return replace(self, tp=tp[1::2], fp=fp[1::2], fp_above=fp[:-1:2])

    @property
    def has_both_classes(self) -> bool:
        return bool(self.positives and self.negatives)

    @property
    def recall(self) -> Floats:
        return np.asarray(self.tp / self.positives)

    @property
    def fpr(self) -> Floats:
        return np.asarray(self.fp / self.negatives)

    def auc(self) -> float:
        lost = np.diff(self.tp, prepend=0) @ ((self.fp + self.fp_above) / 2)
        return float(1 - lost / self.positives / self.negatives)

    def average_precision(self, odds: float) -> float:
        """Where there are `odds` negatives to a positive."""
        recall = self.recall
        return min(1.0, float(np.diff(recall, prepend=0) @ (recall / (recall + odds * self.fpr))))

    def best_f1(self, odds: float) -> float:
        return float((2 * self.recall / (1 + self.recall + odds * self.fpr)).max())

    def recall_at(self, fpr: float) -> float:
        return float(self.recall[self.fpr <= fpr * (1 + 1e-12)].max(initial=0))


class Draws(NamedTuple):
    """A figure, with its pessimistic and its optimistic draws."""

    value: float
    lows: Floats
    highs: Floats


class _Binned:
    """The figures of binned rows, as [low, high] for each draw.

    In a bin between two cuts, the classes are taken to be evenly mixed. In one at a cut they are tied.
    """

    def __init__(
        self, positives: Floats, negatives: Floats, used: Integers, used_negatives: Integers
    ) -> None:
        """From the share of its class in each bin that has rows of it, and the numbers of those bins."""
        self.p, self.q, self.weights = positives[-1], negatives[-1], positives[:-1]
        passed = _running(np.vstack([np.zeros_like(self.q), negatives[:-1]]))
        self.tp, self.fp = (
            _running(self.weights.copy()),
            passed[np.searchsorted(used_negatives, used, "right")],
        )
        self.beside = self.fp - passed[np.searchsorted(used_negatives, used)]
        self.mixed = (used % 2 == 0)[:, None]
        half = (self.mixed / 2).astype(positives.dtype)
        # Where a bin's positives stand on average.
        self.found, self.false = self.tp - half * self.weights, self.fp - half * self.beside

    def auc(self) -> list[Floats]:
        lost = _dot(self.weights, self.fp) - _dot(self.weights, self.beside) / 2
        return [(1 - self.p) * (1 - self.q) - lost, 1 - lost]

    def average_precision(self, odds: Floats | float) -> list[Floats]:
        odds = np.asarray(odds, self.found.dtype)
        alerts = self.false * odds
        alerts += self.found + _TINY
        lows = _dot(self.weights, self.found / (alerts + odds * self.q))
        alerts += self.p
        return [self.p / (1 + odds) + lows, self.p + _dot(self.weights, (self.found + self.p) / alerts)]

    def best_f1(self, odds: Floats | float) -> list[Floats]:
        below = 1 + self.tp + odds * self.fp
        return [
            2 * (self.tp / (below + odds * self.q)).max(axis=0),
            2 * ((self.tp + self.p) / (below + self.p)).max(axis=0),
        ]

    def recall_at(self, fpr: float) -> list[Floats]:
        return [self._recall_within(fpr - self.q), self.p + self._recall_within(fpr)]

    def _recall_within(self, budget: Floats | float) -> Floats:
        """All of the bins that fit, and of the next the part that does."""
        last = np.minimum((self.fp <= budget).sum(axis=0), len(self.fp) - 1), np.arange(self.fp.shape[1])
        excess = np.maximum(self.fp[last] - budget, 0)
        spread = self.beside[last] * self.mixed[last[0], 0]
        recall: Floats = self.tp[last] - self.weights[last] * excess / np.maximum(spread, excess + _TINY)
        return recall


class Ranking:
    """The draws for one judge's scores, from which every ranking figure is read. It needs both classes."""

    def __init__(self, curve: Curve, positives: Counts, negatives: Counts, bootstrap: Bootstrap) -> None:
        self._curve = curve
        classes = _with_lone_cuts_merged(positives, negatives), negatives
        used = [np.flatnonzero(counts.cells[:-1]) for counts in classes]
        drawn: list[NDArray[Any]] = []
        even: list[Floats] = []
        for counts, bins, stream in zip(
            classes, used, (Stream.RANKED_POSITIVES, Stream.RANKED_NEGATIVES), strict=True
        ):
            shares = bootstrap.shares(replace(counts, table=counts.table[:, [*bins, -1]]), stream)
            # Single precision is twice as quick, but would hide that a percentile interval has collapsed.
            drawn.append(shares.astype(np.float32) if bootstrap.phantoms else shares)
            even.append(np.append(counts.masses[bins] / counts.masses[bins].sum(), 0)[:, None])
        self._drawn, self._even = _Binned(drawn[0], drawn[1], *used), _Binned(even[0], even[1], *used)

    def auc(self) -> Draws:
        return _moved(self._curve.auc(), self._even.auc(), self._drawn.auc())

    def average_precision(self, odds: float, drawn_odds: Floats | float) -> Draws:
        drawn = self._drawn.average_precision(drawn_odds)
        return _moved(self._curve.average_precision(odds), self._even.average_precision(odds), drawn)

    def best_f1(self, odds: float, drawn_odds: Floats | float) -> Draws:
        return _moved(self._curve.best_f1(odds), self._even.best_f1(odds), self._drawn.best_f1(drawn_odds))

    def recall_at(self, fpr: float) -> Draws:
        return _moved(self._curve.recall_at(fpr), self._even.recall_at(fpr), self._drawn.recall_at(fpr))


def _with_lone_cuts_merged(positives: Counts, negatives: Counts) -> Counts:
    """A cut that no negative ties with needs no draws of its own, if the bin above has as many positives."""
    sizes, cuts = positives.cells, np.arange(1, len(positives.cells) - 1, 2)
    lone = cuts[(negatives.cells[cuts] == 0) & (sizes[cuts] <= sizes[cuts - 1])]
    table = positives.table.copy()
    table[:, lone - 1] += table[:, lone]
    table[:, lone] = 0
    return replace(positives, table=table)


def _moved(exact: float, even: list[Floats], drawn: list[Floats]) -> Draws:
    """Take out the error of binning. The ends of the scale stay where they are."""
    binned = float(even[0][0])
    if min(exact, binned) < 1e-9 or max(exact, binned) > 1 - 1e-9:
        return Draws(exact, *(each.astype(float).clip(0, 1) for each in drawn))
    return Draws(exact, *(np.interp(each, [0, binned, 1], [0, exact, 1]) for each in drawn))


def _running(rows: Floats) -> Floats:
    """Sums down the columns, in place. Adding whole rows is far quicker than numpy's `cumsum` here."""
    if rows.shape[1] == 1:
        return rows.cumsum(axis=0)
    for row in range(1, len(rows)):
        rows[row] += rows[row - 1]
    return rows


def _dot(a: Floats, b: Floats) -> Floats:
    """Sums of products down each column."""
    return np.asarray(np.einsum("ij,ij->j", a, b))
