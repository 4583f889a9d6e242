"""Scores per group, and which groups clearly differ from the others."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast.scoring.inputs.answers import AnswerCodes
from amlfast.scoring.inputs.groups import Members
from amlfast.scoring.statistics import significance
from amlfast.scoring.statistics.bootstrap import Bootstrap, Floats
from amlfast.scoring.statistics.ranking import MAX_RUNS
from amlfast.scoring.statistics.scorecard import Scorecard, score

FEW_ROWS = 10
"""With fewer answered rows of a class than this, a group is not judged on that class."""
# The runs that all groups together may weight one by one, and the least that each may.
_RUN_BUDGET, _MIN_RUNS = 4000, 80


@dataclass(frozen=True)
class Contrast:
    """A group's metric against the other groups'. `verdict` is "higher", "lower" or "no clear difference"."""

    value: float
    others: float
    p_value: float
    p_adjusted: float = 1.0
    verdict: str = significance.NO_CLEAR_DIFFERENCE


@dataclass(frozen=True, kw_only=True)
class GroupScorecard(Scorecard):
    contrasts: dict[str, Contrast]
    """By "recall", "fpr" and "auc", where both the group and the others are large enough to test."""

    @property
    def few(self) -> list[str]:
        """The classes of which the group has too few answered rows."""
        sizes = {"positives": self.tp + self.fn, "negatives": self.fp + self.tn}
        return [name for name, size in sizes.items() if size < FEW_ROWS]

    @property
    def too_small(self) -> bool:
        """A class that the group lacks has no figure to doubt, as with the normal rows of a typology."""
        return any(getattr(self, name) for name in self.few)

    @property
    def differences(self) -> dict[str, str]:
        """The metrics that clearly differ from the other groups', each "higher" or "lower"."""
        verdicts = {metric: contrast.verdict for metric, contrast in self.contrasts.items()}
        return {metric: way for metric, way in verdicts.items() if way != significance.NO_CLEAR_DIFFERENCE}

    def to_dict(self) -> dict[str, Any]:
        contrasts = {metric: dict(vars(contrast)) for metric, contrast in self.contrasts.items()}
        return super().to_dict() | {"too_small": self.too_small, "contrasts": contrasts}


def score_groups(
    members: Members,
    labels: NDArray[np.bool_],
    answers: AnswerCodes,
    scores: Floats | None,
    base_rate: float | None,
    bootstrap: Bootstrap,
) -> dict[Any, GroupScorecard]:
    sampled = int(labels.sum()), int((~labels).sum())
    max_runs = min(MAX_RUNS, max(_MIN_RUNS, _RUN_BUDGET // len(members)))
    cards = {}
    for name, rows in members.items():
        own_scores = None if scores is None else scores[rows]
        card = score(
            labels[rows], answers[rows], own_scores, base_rate, bootstrap, sampled=sampled, max_runs=max_runs
        )
        cards[name] = GroupScorecard(**card.parts(), contrasts={})
    tests = [*_rate_contrasts(cards), *_auc_contrasts(cards)]
    for (name, metric, contrast), p in zip(
        tests, significance.holm([test[2].p_value for test in tests]), strict=True
    ):
        verdict = significance.verdict(
            p, bootstrap.level, "higher" if contrast.value > contrast.others else "lower"
        )
        cards[name].contrasts[metric] = replace(contrast, p_adjusted=p, verdict=verdict)
    return cards


def _rate_contrasts(cards: dict[Any, GroupScorecard]) -> Iterator[tuple[Any, str, Contrast]]:
    for metric, counts in (
        ("recall", [(card.tp, card.tp + card.fn) for card in cards.values()]),
        ("fpr", [(card.fp, card.fp + card.tn) for card in cards.values()]),
    ):
        all_hits, all_rows = map(sum, zip(*counts, strict=True))
        for name, (hits, rows) in zip(cards, counts, strict=True):
            other_hits, other_rows = all_hits - hits, all_rows - rows
            if min(rows, other_rows) >= FEW_ROWS:
                p = significance.fisher(hits, rows, other_hits, other_rows)
                yield name, metric, Contrast(hits / rows, other_hits / other_rows, p)


def _auc_contrasts(cards: dict[Any, GroupScorecard]) -> Iterator[tuple[Any, str, Contrast]]:
    """Against the mean AUC within the other groups. Pooling them would count pairs across groups too."""
    usable = {
        name: (card.auc.value, card.auc.standard_error, 1 / (1 / card.positives + 1 / card.negatives))
        for name, card in cards.items()
        if not card.too_small and card.auc.value is not None and card.auc.standard_error
    }
    if len(usable) < 2:
        return
    total = sum(weight for _, _, weight in usable.values())
    mean = sum(weight * auc for auc, _, weight in usable.values())
    variance = sum((weight * error) ** 2 for _, error, weight in usable.values())
    for name, (auc, error, weight) in usable.items():
        others = (mean - weight * auc) / (total - weight)
        spread = math.sqrt(error**2 + (variance - (weight * error) ** 2) / (total - weight) ** 2)
        yield name, "auc", Contrast(auc, others, significance.normal(auc - others, spread))
