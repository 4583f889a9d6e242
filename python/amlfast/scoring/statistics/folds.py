"""A figure over several seeds or folds, and the difference between two models over the same ones."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from amlfast.scoring.statistics import significance
from amlfast.scoring.statistics.paired import A_BETTER, B_BETTER, Difference

_LOWER_IS_BETTER = ("fpr", "error_rate", "brier")


@dataclass(frozen=True)
class Spread:
    """One figure over several evaluations.

    Attributes:
        runs: Those in which it was defined.
        mean: Its mean over them.
        deviation: Its sample standard deviation.
        minimum: Its least value.
        maximum: Its greatest.

    Example:
        >>> amlfast.summarize(runs)["recall"].minimum
    """

    runs: int
    mean: float | None = None
    deviation: float | None = None
    minimum: float | None = None
    maximum: float | None = None


def spread(values: Sequence[float | None]) -> Spread:
    if not (known := [value for value in values if value is not None]):
        return Spread(0)
    deviation = statistics.stdev(known) if len(known) > 1 else None
    return Spread(len(known), statistics.mean(known), deviation, min(known), max(known))


def fold_differences(
    gaps: Mapping[str, Sequence[float]], shared: Mapping[str, float], level: float
) -> dict[str, Difference]:
    """For each figure, from one model's value minus the other's in each fold. Holm covers all.

    `shared` is the error that comes from rows which all runs have, and so does not show between them.
    """
    found = {
        path: _corrected_t(each, shared.get(path, 0), level) for path, each in gaps.items() if len(each) > 1
    }
    tested = {path: each.p_value for path, each in found.items() if each.p_value is not None}
    for path, p in zip(tested, significance.holm(list(tested.values())), strict=True):
        a_leads = ((found[path].value or 0) > 0) != path.endswith(_LOWER_IS_BETTER)
        verdict = significance.verdict(p, level, A_BETTER if a_leads else B_BETTER)
        found[path] = replace(found[path], p_adjusted=p, verdict=verdict)
    return found


def _corrected_t(gaps: Sequence[float], shared: float, level: float) -> Difference:
    """Folds share training rows, so the variance of their mean is raised as Nadeau and Bengio do."""
    folds, mean = len(gaps), statistics.mean(gaps)
    between = statistics.stdev(gaps) * math.sqrt(1 / folds + 1 / (folds - 1))
    if (error := math.hypot(between, shared)) < 1e-12:
        return Difference(mean, reason="every run gave the same difference")
    # Satterthwaite's degrees of freedom. Past a thousand, more make no difference.
    df = min((folds - 1) * (error / max(between, 1e-12)) ** 4, 1000)
    # With t = sqrt(df) * tan(angle), Student's density is that of cos(angle) to the power df - 1.
    angles, root = np.linspace(0, math.pi / 2, 20_001), math.sqrt(df)
    within = np.append(0, (np.cos((angles[1:] + angles[:-1]) / 2) ** (df - 1)).cumsum())
    within /= within[-1]
    p = 1 - float(np.interp(math.atan(abs(mean) / error / root), angles, within))
    reach = error * root * math.tan(np.interp(level, within, angles))
    return Difference(mean, mean - reach, mean + reach, error, p_value=p)
