"""Tests of whether two rates differ, and the correction for making several."""

import math
from collections.abc import Sequence

import numpy as np

from amlfast.scoring.statistics.bootstrap import Floats

NO_CLEAR_DIFFERENCE = "no clear difference"


def binomial(trials: int, chance: float) -> Floats:
    """The probability of each count from 0 to `trials`."""
    if chance in (0, 1):
        return np.array(np.arange(trials + 1) == trials * chance, dtype=float)
    counts = np.arange(trials, dtype=float)
    return _from_steps((trials - counts) / (counts + 1) * (chance / (1 - chance)))


def mcnemar(only_a: int, only_b: int) -> float:
    """The two-sided mid-p value, from the rows on which two judges differ."""
    tail = binomial(only_a + only_b, 0.5)[: min(only_a, only_b) + 1]
    return min(1.0, float(2 * tail.sum() - tail[-1]))


def fisher(hits: int, rows: int, other_hits: int, other_rows: int) -> float:
    """The two-sided p value of Fisher's exact test."""
    total = hits + other_hits
    least = max(0, total - other_rows)
    counts = np.arange(least, min(rows, total), dtype=float)
    chances = _from_steps(
        (rows - counts) * (total - counts) / (counts + 1) / (other_rows - total + counts + 1)
    )
    return min(1.0, float(chances[chances <= chances[hits - least] * (1 + 1e-7)].sum()))


def normal(difference: float, standard_error: float) -> float:
    """The two-sided p value of a difference whose error is close to normal."""
    return math.erfc(abs(difference) / standard_error / math.sqrt(2))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted p values: the chance that any of the tests makes a false claim stays within the level."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[place] = min(1.0, max(floor, (len(p_values) - rank) * p_values[place]))
    return adjusted


def verdict(p_adjusted: float, level: float, claim: str) -> str:
    """`claim` if the test supports it. A test cannot show that two things are the same."""
    return claim if p_adjusted < 1 - level else NO_CLEAR_DIFFERENCE


def _from_steps(steps: Floats) -> Floats:
    """A distribution, from the ratio of each probability to the one before it."""
    logs = np.append(0, np.log(steps).cumsum())
    chances: Floats = np.exp(logs - logs.max())
    chances /= chances.sum()
    return chances
