"""Whether scores between 0 and 1 are true probabilities."""

from dataclasses import dataclass

import numpy as np

from amlfast.scoring.statistics.bootstrap import Bootstrap, Counts, Estimate, Stream
from amlfast.scoring.statistics.counting import ALL, TableName
from amlfast.scoring.statistics.rates import Mix
from amlfast.scoring.statistics.totals import Slice, Totals

NO_PROBABILITIES = "the scores are not all between 0 and 1"


@dataclass(frozen=True)
class ReliabilityPoint:
    """The rows whose scores lie in one tenth of the scale. Both figures are at the base rate, if it is known.

    Attributes:
        rows: How many there are.
        mean_score: What the scores say of them.
        positive_share: What is so.

    Example:
        >>> [(point.mean_score, point.positive_share) for point in result.reliability]
    """

    rows: int
    mean_score: float
    positive_share: float


def brier(counted: Slice, judge: int, mix: Mix, bootstrap: Bootstrap) -> Estimate:
    """The mean squared error. An unknown row has an error of 0 or of 1."""
    if judge not in counted.positives.errors:
        return Estimate.undefined(NO_PROBABILITIES)
    value, lows, unknown = 0.0, np.zeros(bootstrap.draws), np.zeros(bootstrap.draws)
    streams, classes = (Stream.POSITIVES, Stream.NEGATIVES), []
    for totals, weight, drawn, stream in zip(counted.classes, mix.weights, mix.draws, streams, strict=True):
        if not weight:
            continue
        errors, bins = totals.errors[judge], totals.bins[judge]
        scored = bins[:, :-1].sum(axis=1)
        if not scored.any():
            return Estimate.undefined("a class has no scored row")
        table = np.column_stack([errors, scored - errors, bins[:, -1]])
        classes.append(counts := Counts(table, totals.cluster_size or 1.0, totals.strata))
        shares = bootstrap.shares(counts, stream)
        value += weight * counts.masses[0] / counts.masses[:2].sum()
        lows += drawn * shares[0]
        unknown += drawn * shares[-1]
    total = sum(drawn for weight, drawn in zip(mix.weights, mix.draws, strict=True) if weight)
    with np.errstate(invalid="ignore"):
        found = bootstrap.estimate(float(value / sum(mix.weights)), lows / total, (lows + unknown) / total)
    return found.unless_gap(*classes)


def reliability(totals: Totals, judge: int, mix: Mix) -> list[ReliabilityPoint]:
    if judge not in totals.probable or totals.overall.has_gap(judge):
        return []
    (rows, sums), counts = totals.tenths(judge), np.add(*totals.both(TableName(ALL, "tenths", judge)))
    per_row = np.array(mix.weights) / np.maximum(rows.sum(axis=1), 1e-12)
    masses, scores = per_row @ rows, per_row @ sums
    return [
        ReliabilityPoint(
            int(counts[at]),
            float(scores[at] / masses[at]),
            float(per_row[0] * rows[0, at] / masses[at]),
        )
        for at in np.flatnonzero(masses)
    ]
