"""Tests of whether two rates differ, and the correction for making several."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from amlfast.scoring.inputs.rows import Floats

NO_CLEAR_DIFFERENCE = "no clear difference"


def binomial(trials: int, chance: float) -> tuple[NDArray[np.int64], Floats]:
    """The counts that are not next to impossible, and the probability of each."""
    if chance in (0, 1):
        return np.array([round(trials * chance)]), np.ones(1)
    mean, reach = trials * chance, 40 + 10 * math.sqrt(trials * chance * (1 - chance))
    counts = np.arange(max(0, int(mean - reach)), min(trials, int(mean + reach)) + 1)
    return counts, _from_steps((trials - counts[:-1]) / (counts[:-1] + 1) * (chance / (1 - chance)))


def at_least(count: int, trials: int, chance: float) -> float:
    """The probability of `count` or more."""
    counts, chances = binomial(trials, chance)
    return float(chances[counts >= count].sum())


def mcnemar(only_a: int, only_b: int) -> float:
    """The two-sided mid-p value, from the rows on which two judges differ."""
    lead, trials = max(only_a, only_b), only_a + only_b
    return min(1.0, at_least(lead, trials, 0.5) + at_least(lead + 1, trials, 0.5))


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


def from_draws(lows: Floats, highs: Floats) -> float:
    """The two-sided p value of a difference: the level at which its interval would touch 0."""
    lows, highs = lows[~np.isnan(lows)], highs[~np.isnan(highs)]
    if not (len(lows) and len(highs)):
        return 1.0
    nearest = lows if np.median(lows) > 0 else -highs
    if crossing := float((nearest <= 1e-12).mean()):
        return min(1.0, 2 * crossing)
    # Past the last draw, the tail is taken to be normal.
    return min(2 / len(nearest), normal(float(nearest.mean()), float(nearest.std()) + 1e-300))


def fisher_on_effective(hits: float, rows: float, other_hits: float, other_rows: float) -> float:
    """Fisher's test on counts that were divided by a design effect, and so need not be whole."""
    own, others = math.floor(rows + 1e-9), math.floor(other_rows + 1e-9)
    return fisher(round(own * hits / rows), own, round(others * other_hits / other_rows), others)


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
