"""Scores per group or period, and which groups clearly differ from the others."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from amlfast.scoring.inputs.rows import GROUPS, Floats
from amlfast.scoring.statistics import significance
from amlfast.scoring.statistics.clusters import design_effect
from amlfast.scoring.statistics.detection import TopK
from amlfast.scoring.statistics.scorecard import Method, Scorecard, ranking_of, score
from amlfast.scoring.statistics.totals import Totals

FEW_ROWS = 10
"""With fewer answered rows of a class than this, a group is not judged on that class."""
# Enough for a standard error, which is all that a test between groups takes from them.
_TEST_DRAWS = 300


@dataclass(frozen=True)
class Contrast:
    """A group's metric against that of the other groups together.

    Attributes:
        value: The group's own.
        others: That of the others.
        p_value: Of the test that they are the same.
        p_adjusted: The same after Holm's correction.
        verdict: "higher", "lower" or "no clear difference". A claim must hold against the largest other group
            too.

    Example:
        >>> result.groups["ACH"].contrasts["recall"].others
    """

    value: float
    others: float
    p_value: float
    p_adjusted: float = 1.0
    verdict: str = significance.NO_CLEAR_DIFFERENCE


@dataclass(frozen=True, kw_only=True)
class GroupScorecard(Scorecard):
    """The `Scorecard` of one group or period.

    Attributes:
        contrasts: Its tests against the other groups, by "recall", "fpr" and "auc", where there are rows
            enough.
        differences: The metrics that clearly differ from the other groups', each "higher" or "lower".
        too_small: Whether it has a class, but too few rows of it to judge.

    Example:
        >>> result.groups["ACH"].differences
        {'recall': 'higher'}
    """

    contrasts: Mapping[str, Contrast]

    @property
    def few(self) -> list[str]:
        """The classes of which the group has too few answered rows."""
        sizes = {
            "positives": self.positives - self.unanswered_positives,
            "negatives": self.negatives - self.unanswered_negatives,
        }
        return [name for name, size in sizes.items() if size < FEW_ROWS]

    @property
    def too_small(self) -> bool:
        # A class that the group lacks has no figure to doubt, as with the normal rows of a typology.
        return any(getattr(self, name) for name in self.few)

    @property
    def differences(self) -> dict[str, str]:
        return _differences(self.contrasts)

    def to_dict(self) -> dict[str, Any]:
        contrasts = {metric: dict(vars(contrast)) for metric, contrast in self.contrasts.items()}
        return super().to_dict() | {"too_small": self.too_small, "contrasts": contrasts}


class Scorecards(Mapping[Any, GroupScorecard]):
    """A mapping from each group or period to its `GroupScorecard`.

    All are counted and tested at once. The intervals of each are drawn when it is first looked up.

    Example:
        >>> [result.groups[name].recall.value for name in result.groups.foremost(10)]
    """

    def __init__(
        self,
        totals: Totals,
        division: str,
        numbers: Mapping[Hashable, int],
        method: Method,
        top_k: Mapping[int, TopK] | None = None,
    ) -> None:
        """`numbers` has the slice of each name, in the order to show them. `top_k` goes by slice."""
        self._totals, self._division, self._numbers = totals, division, numbers
        self._method, self._top_k = method, top_k or {}
        self._contrasts = _contrasts(totals, method) if numbers and division == GROUPS else {}
        self._cards: dict[Hashable, GroupScorecard] = {}

    def __getitem__(self, name: Hashable) -> GroupScorecard:
        if name not in self._cards:
            number = self._numbers[name]
            card = score(self._totals.slice(self._division, number), 0, self._method)
            card = replace(card, top_k=self._top_k.get(number))
            self._cards[name] = GroupScorecard(**card.parts(), contrasts=self._contrasts.get(number, {}))
        return self._cards[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __contains__(self, name: object) -> bool:
        return name in self._numbers

    def __repr__(self) -> str:
        return f"<the figures of {len(self):,} {self._division}>"

    @property
    def tested(self) -> bool:
        """Whether any group had rows enough for a test against the others."""
        return bool(self._contrasts)

    def claims(self) -> list[tuple[Hashable, str, Contrast]]:
        """Each group and metric that clearly differs from the other groups', with its test."""
        return [
            (name, metric, self._contrasts[number][metric])
            for name, number in self._numbers.items()
            for metric in _differences(self._contrasts.get(number, {}))
        ]

    def counts(self) -> dict[Hashable, dict[str, int]]:
        """For each name, its positives and negatives, and its tp, fn, fp and tn. No interval is drawn."""
        if not self:
            return {}
        of_positives, of_negatives = (
            each.sum(axis=(1, 3)).tolist() for each in self._totals.answers(self._division)
        )
        counts = {}
        for name, number in self._numbers.items():
            (tp, fn, p), (fp, tn, q) = of_positives[number], of_negatives[number]
            counts[name] = {
                "positives": tp + fn + p,
                "negatives": fp + tn + q,
                "tp": tp,
                "fn": fn,
                "fp": fp,
                "tn": tn,
            }
        return counts

    def foremost(self, limit: int) -> list[Hashable]:
        """Up to `limit` names, in their order. Past that, those that differ or hold most of the mistakes."""
        if len(self) <= limit:
            return list(self)
        counts, differing = self.counts(), {name for name, _, _ in self.claims()}
        # With scores alone no positive is found, so the groups with the most come first.
        unfound = {name: each["positives"] - each["tp"] for name, each in counts.items()}
        all_unfound, all_false = (
            max(1, sum(unfound.values())),
            max(1, sum(each["fp"] for each in counts.values())),
        )

        def weight(name: Hashable) -> tuple[bool, float]:
            return name in differing, unfound[name] / all_unfound + counts[name]["fp"] / all_false

        chosen = set(sorted(self, key=weight, reverse=True)[:limit])
        return [name for name in self if name in chosen]


def _differences(contrasts: Mapping[str, Contrast]) -> dict[str, str]:
    verdicts = {metric: contrast.verdict for metric, contrast in contrasts.items()}
    return {metric: way for metric, way in verdicts.items() if way != significance.NO_CLEAR_DIFFERENCE}


class _Test(NamedTuple):
    group: int
    metric: str
    contrast: Contrast
    # The figure of the largest of the other groups.
    largest: float


def _contrasts(totals: Totals, method: Method) -> dict[int, dict[str, Contrast]]:
    tests = [*_rate_tests(totals), *_auc_tests(totals, method)]
    contrasts: dict[int, dict[str, Contrast]] = {}
    for test, p in zip(tests, significance.holm([test.contrast.p_value for test in tests]), strict=True):
        value, others = test.contrast.value, test.contrast.others
        verdict = significance.verdict(p, method.bootstrap.level, "higher" if value > others else "lower")
        # One poor group pulls down the pool that every other is compared with.
        if (value - others) * (value - test.largest) <= 0:
            verdict = significance.NO_CLEAR_DIFFERENCE
        contrasts.setdefault(test.group, {})[test.metric] = replace(
            test.contrast, p_adjusted=p, verdict=verdict
        )
    return contrasts


def _largest_other(values: Floats, sizes: Floats) -> Floats:
    second, first = np.argsort(sizes, kind="stable")[-2:]
    largest = np.full(len(values), values[first])
    largest[first] = values[second]
    return largest


def _rate_tests(totals: Totals) -> Iterator[_Test]:
    """A mass counts as so many of the heaviest rows, which no spread of the errors over strata can beat."""
    for side, (metric, answers) in enumerate(zip(("recall", "fpr"), totals.answers(GROUPS), strict=True)):
        answered = answers[:, :, :2].sum(axis=(1, 2, 3), dtype=np.int64)
        testable = np.flatnonzero(np.minimum(answered, answered.sum() - answered) >= FEW_ROWS)
        if not len(testable) or (evidence := totals.evidence(side)) is None:
            continue
        hits_by_unit, rows_by_unit, heaviest = evidence
        hits, rows = hits_by_unit.sum(axis=1), rows_by_unit.sum(axis=1)
        all_hits, all_rows = hits.sum(), rows.sum()
        overall, effects = 1.0, np.ones(len(rows))
        if totals.clustered:
            rate = all_hits / all_rows
            top, each = heaviest.max(), heaviest[:, None]
            overall = float(
                design_effect(hits_by_unit.sum(axis=0) / top, rows_by_unit.sum(axis=0) / top, rate)
            )
            effects = np.maximum(design_effect(hits_by_unit / each, rows_by_unit / each, rate), overall)
        effects, rests = effects * heaviest, overall * _largest_other(heaviest, heaviest)
        largest = _largest_other(hits / np.maximum(rows, 1e-12), rows)
        for group in testable.tolist():
            own = hits[group] / effects[group], rows[group] / effects[group]
            others = (all_hits - hits[group]) / rests[group], (all_rows - rows[group]) / rests[group]
            p = significance.fisher_on_effective(*own, *others)
            yield _Test(
                group,
                metric,
                Contrast(float(own[0] / own[1]), float(others[0] / others[1]), p),
                largest[group],
            )


def _auc_tests(totals: Totals, method: Method) -> Iterator[_Test]:
    """Against the mean AUC within the other groups. Pooling them would count pairs across groups too."""
    if 0 not in totals.overall.curves:
        return
    bootstrap = replace(method.bootstrap, draws=_TEST_DRAWS)
    positives, negatives = (answers.sum(axis=(1, 2, 3)) for answers in totals.answers(GROUPS))
    usable = {}
    for group in np.flatnonzero(np.minimum(positives, negatives) >= FEW_ROWS).tolist():
        counted = totals.slice(GROUPS, group)
        ranking = None if counted.has_gap(0) else ranking_of(counted, 0, bootstrap)
        if ranking and (auc := bootstrap.estimate(*ranking.auc())).standard_error:
            usable[group] = auc.value, auc.standard_error, 1 / (1 / positives[group] + 1 / negatives[group])
    if len(usable) < 2:
        return
    aucs, errors, weights = np.array(list(usable.values()), dtype=float).T
    rests, variances = weights.sum() - weights, (weights * errors) ** 2
    others = (weights @ aucs - weights * aucs) / rests
    spreads = errors**2 + (variances.sum() - variances) / rests**2
    largest = _largest_other(aucs, weights)
    for at, group in enumerate(usable):
        p = significance.normal(aucs[at] - others[at], math.sqrt(spreads[at]))
        yield _Test(group, "auc", Contrast(float(aucs[at]), float(others[at]), p), largest[at])
