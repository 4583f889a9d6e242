"""The difference between two judges' rates on the same rows, one class at a time.

Pooled, a rise in recall and a rise in false alarms would cancel, so the classes are never mixed.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast.scoring.inputs.answers import FLAGGED, UNANSWERED, AnswerCodes
from amlfast.scoring.inputs.groups import Members
from amlfast.scoring.statistics import significance
from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate

A_BETTER, B_BETTER, TRADE_OFF = "a is better", "b is better", "a trade-off"


@dataclass(frozen=True, kw_only=True)
class Difference(Estimate):
    """A rate of judge a minus that of judge b. `only_a` counts rows that a flagged and b cleared."""

    only_a: int
    only_b: int
    p_value: float | None
    p_adjusted: float | None = None
    verdict: str = significance.NO_CLEAR_DIFFERENCE


@dataclass(frozen=True)
class Differences:
    recall: Difference
    fpr: Difference

    @property
    def verdict(self) -> str:
        """One of "a is better", "b is better", "a trade-off" or "no clear difference"."""
        claims = {self.recall.verdict, self.fpr.verdict} - {significance.NO_CLEAR_DIFFERENCE}
        return TRADE_OFF if len(claims) > 1 else claims.pop() if claims else significance.NO_CLEAR_DIFFERENCE

    def to_dict(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "recall": asdict(self.recall), "fpr": asdict(self.fpr)}


def pair_counts(a: AnswerCodes, b: AnswerCodes) -> NDArray[np.intp]:
    """Rows by a's answer and b's, each in the order unanswered, cleared, flagged."""
    return np.bincount((a - UNANSWERED) * 3 + (b - UNANSWERED), minlength=9).reshape(3, 3)


def differences(
    labels: NDArray[np.bool_],
    a: AnswerCodes,
    b: AnswerCodes,
    bootstrap: Bootstrap,
    members: Members | None = None,
) -> tuple[Differences, dict[Any, Differences]]:
    """Over all rows and in each group, with Holm's correction over all those tests together."""
    parts: list[Any] = [slice(None), *(members or {}).values()]
    found = [
        _difference(a[rows][labels[rows] == positive], b[rows][labels[rows] == positive], positive, bootstrap)
        for rows in parts
        for positive in (True, False)
    ]
    adjusted = iter(significance.holm([each.p_value for each in found if each.p_value is not None]))
    for place, each in enumerate(found):
        if each.p_value is not None:
            more_is_better, p = place % 2 == 0, next(adjusted)
            claim = A_BETTER if (each.only_a > each.only_b) == more_is_better else B_BETTER
            found[place] = replace(
                each, p_adjusted=p, verdict=significance.verdict(p, bootstrap.level, claim)
            )
    overall, *grouped = map(Differences, found[::2], found[1::2])
    return overall, dict(zip(members or {}, grouped, strict=True))


def _difference(a: AnswerCodes, b: AnswerCodes, positive: bool, bootstrap: Bootstrap) -> Difference:
    counts = pair_counts(a, b)
    only_a, only_b, answered = int(counts[2, 1]), int(counts[1, 2]), int(counts[1:, 1:].sum())
    if not answered:
        reason = f"both judges answered no {'positive' if positive else 'negative'} row"
        return Difference(None, reason=reason, only_a=only_a, only_b=only_b, p_value=None)
    # The least and the most that each cell adds to the difference, whatever its unanswered side would be.
    least, most = np.array([0, 0, FLAGGED]), np.array([FLAGGED, 0, FLAGGED])
    lows, highs = np.subtract.outer(least, most).ravel(), np.subtract.outer(most, least).ravel()
    shares = np.roll(bootstrap.shares(counts.ravel()[1:], int(counts[0, 0]), int(positive)), 1, axis=0)
    estimate = bootstrap.estimate((only_a - only_b) / answered, lows @ shares, highs @ shares)
    # Unanswered rows count against whoever leads, so that skipping the hard rows cannot win the test.
    leads = lows if only_a > only_b else -highs
    ahead, behind = (int(counts.ravel()[leads == step].sum()) for step in (1, -1))
    p = significance.mcnemar(ahead, behind) if ahead > behind else 1.0
    return Difference(**vars(estimate), only_a=only_a, only_b=only_b, p_value=p)
