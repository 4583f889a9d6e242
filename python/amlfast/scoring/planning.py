"""`plan`: how many rows of each class an estimate needs.

A size is enough if the interval that `evaluate` would print is narrow enough in `assurance` of the samples
that such a judge could produce.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

from amlfast import limits
from amlfast.arguments import between, whole_number
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.scoring.results.plan import Plan, PlannedDesign
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.scoring.statistics.rates import ClassCounts
from amlfast.scoring.statistics.sizes import (
    DRAWS,
    USUAL_ASSURANCE,
    USUAL_FACTOR,
    negatives_for_factor,
    rows_for_margin,
    rows_to_rule_out,
)
from amlfast.wording import percent

_USUAL_POSITIVES, _USUAL_MARGIN = 150, 0.05
# Unless more is known, a filter passes so many times the normal rows that end as alerts.
_USUAL_PASSES = 10


def plan(
    *,
    recall: float,
    fpr: float,
    base_rate: float | None = None,
    margin: float | None = None,
    factor: float | None = None,
    positives: int | None = None,
    passes: float | None = None,
    strata: int | None = None,
    missed_rate: float | None = None,
    assurance: float = USUAL_ASSURANCE,
    level: float = 0.95,
) -> Plan:
    """Work out how many rows of each class an estimate needs, in a plain sample and in other designs.

    Args:
        recall: The recall that you expect.
        fpr: The false positive rate that you expect.
        base_rate: The share of positives in the population.
        margin: Pin recall and FPR within this distance. Default: 0.05, if there is no base rate.
        factor: Pin precision at the base rate within this factor. Default: 2.
        positives: Draw at least this many positives. Default: 150, if there is no margin.
        passes: The share of normal rows that a filter passes, or that the top band of a score holds. `fpr`
            is still that of all rows. Default: ten times `fpr`, up to a half.
        strata: Also plan for so many strata, each as closely measured as a plain sample.
        missed_rate: Plan a review to show that fewer than this share of the unlabelled rows are cases.
            Default: the base rate.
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
        negatives = max(
            negatives,
            negatives_for_factor(_found(recall, positives), fpr, base_rate, factor, assurance, bootstrap),
        )
    plain = Plan(
        positives=positives,
        negatives=negatives,
        recall=recall,
        fpr=fpr,
        base_rate=base_rate,
        margin=margin,
        factor=factor,
        assurance=assurance,
        level=bootstrap.level,
        designs={},
    )
    designs = {"plain": PlannedDesign(positives=positives, negatives=negatives, assumption="none")}
    if passes is not None and base_rate is None:
        raise OptionError(Message("{passes} is about precision in the population, so it needs {base_rate}."))
    passes = min(_USUAL_PASSES * fpr, 0.5) if passes is None else between("passes", passes, fpr, 1)
    designs |= _with_a_score(plain, passes, Bootstrap(level=bootstrap.level))
    if strata is not None:
        count = whole_number("strata", strata, 1, limits.STRATA)
        designs["strata"] = replace(
            designs["plain"], strata=count, assumption="each stratum is like the whole"
        )
    if (rate := base_rate if missed_rate is None else between("missed_rate", missed_rate, 0, 1)) is not None:
        designs["review"] = PlannedDesign(
            unlabelled=rows_to_rule_out(rate, bootstrap.level),
            assumption=f"no case is found, which shows that under {percent(rate)} are cases",
        )
    return replace(plain, designs=designs)


def _found(recall: float, positives: int) -> ClassCounts:
    return ClassCounts.of(round(recall * positives), positives - round(recall * positives))


def _with_a_score(plain: Plan, passes: float, bootstrap: Bootstrap) -> Iterator[tuple[str, PlannedDesign]]:
    """The designs that pin precision with the help of a rule or score. One that cannot is left out."""
    if plain.base_rate is None or plain.factor is None or passes <= plain.fpr:
        return
    found, rate, goal = (
        _found(plain.recall, plain.positives),
        plain.base_rate,
        (plain.factor, plain.assurance, bootstrap),
    )
    least = (
        1 if plain.margin is None else rows_for_margin(plain.fpr, plain.margin, plain.assurance, plain.level)
    )
    with contextlib.suppress(OptionError):
        among_alerts = rate / (rate + (1 - rate) * passes)
        rows = max(least, negatives_for_factor(found, plain.fpr / passes, among_alerts, *goal))
        assumption = f"it passes every case and {percent(passes)} of normal rows"
        yield "filter", PlannedDesign(positives=plain.positives, negatives=rows, assumption=assumption)
    with contextlib.suppress(OptionError):
        rows = max(least, negatives_for_factor(found, plain.fpr, rate, *goal, band=passes))
        assumption = f"the top band has every case and false alarm, and {percent(passes)} of normal rows"
        yield (
            "bands",
            PlannedDesign(positives=plain.positives, negatives=rows, strata=2, assumption=assumption),
        )
