"""The share of equal answers, and Cohen's kappa."""

import numpy as np

from amlfast.scoring.inputs.rows import Floats
from amlfast.scoring.statistics.bootstrap import Bootstrap, Counts, Estimate, Stream

# Where the unknown rows may fall among (neither, only b, only a, both): in one cell, or halved between the
# two that agree or the two that do not, which is where kappa has its extremes when the margins are even.
_PLACEMENTS = np.vstack([np.eye(4), [0.5, 0, 0, 0.5], [0, 0.5, 0.5, 0]])


def rate_and_kappa(cells: Floats, unanswered: int, bootstrap: Bootstrap) -> list[Estimate]:
    """From the rows that neither flagged, only b, only a, and both."""
    if not cells.sum():
        return [Estimate.undefined("no row was answered by both")] * 2
    shares = bootstrap.shares(Counts.of([*cells, unanswered]), Stream.POSITIVES)
    placed = shares[:-1, None] + _PLACEMENTS.T[:, :, None] * shares[-1]
    return [
        Estimate.undefined("both judges gave one and the same answer throughout")
        if np.isnan(value)
        else bootstrap.estimate(float(value), np.fmin.reduce(draws), np.fmax.reduce(draws))
        for value, draws in zip(_figures(cells), _figures(placed), strict=True)
    ]


def _figures(cells: Floats) -> tuple[Floats, Floats]:
    neither, only_b, only_a, both = cells
    by_chance = (both + only_a) * (only_a + neither) + (both + only_b) * (only_b + neither)
    with np.errstate(invalid="ignore"):
        return (both + neither) / cells.sum(axis=0), 2 * (both * neither - only_a * only_b) / by_chance
