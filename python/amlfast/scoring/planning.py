"""`plan`: how many rows of each class an estimate needs.

A size is enough if the interval that `evaluate` would print is narrow enough in `assurance` of the samples
that such a judge could produce.
"""

import math

from amlfast import limits
from amlfast.arguments import between, whole_number
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.scoring.results.plan import Plan
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.scoring.statistics.rates import ClassCounts
from amlfast.scoring.statistics.sizes import (
    DRAWS,
    USUAL_ASSURANCE,
    USUAL_FACTOR,
    negatives_for_factor,
    rows_for_margin,
)

_USUAL_POSITIVES, _USUAL_MARGIN = 150, 0.05


def plan(
    *,
    recall: float,
    fpr: float,
    base_rate: float | None = None,
    margin: float | None = None,
    factor: float | None = None,
    positives: int | None = None,
    assurance: float = USUAL_ASSURANCE,
    level: float = 0.95,
) -> Plan:
    """Work out how many rows of each class an estimate needs.

    Args:
        recall: The recall that you expect.
        fpr: The false positive rate that you expect.
        base_rate: The share of positives in the population.
        margin: Pin recall and FPR within this distance. Default: 0.05, if there is no base rate.
        factor: Pin precision at the base rate within this factor. Default: 2.
        positives: Draw at least this many positives. Default: 150, if there is no margin.
        assurance: The share of samples in which the interval is that narrow.
        level: The confidence level.

    Example:
        >>> amlfast.plan(recall=0.8, fpr=0.01, base_rate=0.001).negatives
        1200
    """
    recall, fpr = between("recall", recall, 0, 1, closed=True), between("fpr", fpr, 0, 1)
    assurance = between("assurance", assurance, 0, 1)
    bootstrap = Bootstrap.checked(DRAWS, between("level", level, 0, 0.999, closed=True), "phantom", 0, None)
    if base_rate is None and factor is not None:
        raise OptionError(Message("{factor} is about precision in the population, so it needs {base_rate}."))
    if base_rate is None and margin is None:
        margin = _USUAL_MARGIN
    least = 1 if positives is None else whole_number("positives", positives, 1, limits.SAMPLE_ROWS_PER_CLASS)
    if margin is None:
        positives, negatives = least if positives else _USUAL_POSITIVES, 1
    else:
        margin = between("margin", margin, 0, 1)
        positives = max(least, rows_for_margin(recall, margin, assurance, bootstrap.level))
        negatives = rows_for_margin(fpr, margin, assurance, bootstrap.level)
    if base_rate is not None:
        base_rate = between("base_rate", base_rate, 0, 1)
        factor = USUAL_FACTOR if factor is None else between("factor", factor, 1, math.inf)
        found = ClassCounts.of(round(recall * positives), positives - round(recall * positives))
        negatives = max(negatives, negatives_for_factor(found, fpr, base_rate, factor, assurance, bootstrap))
    return Plan(
        positives=positives,
        negatives=negatives,
        recall=recall,
        fpr=fpr,
        base_rate=base_rate,
        margin=margin,
        factor=factor,
        assurance=assurance,
        level=bootstrap.level,
    )
