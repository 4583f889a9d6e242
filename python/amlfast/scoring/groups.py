"""Scores per group, and which groups clearly differ from the others."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast.engine.pure.columns import without_zeros
from amlfast.errors import OptionError
from amlfast.schemas.layout import export_name
from amlfast.schemas.schema import parse_schema
from amlfast.scoring import significance
from amlfast.scoring.answers import Codes, factorize, is_missing
from amlfast.scoring.bootstrap import Bootstrap, Floats
from amlfast.scoring.ranking import MAX_RUNS
from amlfast.scoring.scorecard import Scorecard, score
from amlfast.scoring.tables import cells, column, fold_name
from amlfast.scoring.truth import Truth

FEW_ROWS = 10
"""With fewer answered rows of a class than this, a group is not judged on that class."""
MISSING = "(missing)"
_MAX_GROUPS = 2000
# The runs that all groups together may weight one by one, and the least that each may.
_RUN_BUDGET, _MIN_RUNS = 4000, 80

Members = dict[Any, NDArray[np.intp]]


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


def read_groups(given: Any, truth: Truth) -> Members:
    """The rows of each group, largest group first. `given` is a column's name, or one value per row."""
    if isinstance(given, str):
        if truth.table is None:
            raise OptionError(
                "groups= names a column, but there are only labels. Give one value for each row."
            )
        values = truth.table.need(given, "to group by")
        if _is_bank(given, truth):
            values = [without_zeros(bank) if isinstance(bank, str) else bank for bank in cells(values)]
    else:
        values = column(given, "groups")
        truth.check_order(given, values, "groups")
    distinct, places = factorize(values)
    names: dict[Any, int] = {}
    merged = [
        names.setdefault(MISSING if is_missing(name) or name == "" else name, len(names)) for name in distinct
    ]
    if len(names) > _MAX_GROUPS:
        raise OptionError(
            f"groups= has {len(names):,} distinct values, and the limit is {_MAX_GROUPS:,}. "
            "Put numbers into ranges, or merge rare values."
        )
    codes = np.array(merged, np.int16)[places]
    parts = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return dict(sorted(zip(names, parts, strict=True), key=lambda group: (-len(group[1]), str(group[0]))))


def _is_bank(name: str, truth: Truth) -> bool:
    """Whether the column is a part of an account's key that is all digits, where 010 and 10 are one."""
    if truth.sample is None:
        return False
    schema = parse_schema(truth.sample.schema)
    keys = {key for entity in schema.entities for key in entity.key}
    banks = (field.name for field in schema.fields if field.name in keys and field.column.kind == "digits")
    return fold_name(name) in {fold_name(export_name(bank)) for bank in banks}


def score_groups(
    members: Members,
    labels: NDArray[np.bool_],
    answers: Codes,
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
