"""The differences between two judges on the same rows. Both get the same weights in every draw.

Pooled, a rise in recall and a rise in false alarms would cancel, so each class has its own test.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from amlfast.scoring.inputs.rows import Floats
from amlfast.scoring.statistics import significance
from amlfast.scoring.statistics.bootstrap import Bootstrap, Counts, Estimate, Stream
from amlfast.scoring.statistics.detection import NO_ANSWERS
from amlfast.scoring.statistics.groups import FEW_ROWS
from amlfast.scoring.statistics.ranking import Draws, Ranking
from amlfast.scoring.statistics.rates import Mix, Mixes
from amlfast.scoring.statistics.scorecard import NO_SCORES, ONLY_ALERTS, Method, rates_of
from amlfast.scoring.statistics.significance import NO_CLEAR_DIFFERENCE
from amlfast.scoring.statistics.totals import ClassTotals, Slice

A_BETTER, B_BETTER, TRADE_OFF = "a is better", "b is better", "a trade-off"
A_LEADS, B_LEADS = "a leads on one figure", "b leads on one figure"
MARGIN = 0.05
# Holm's correction covers each of these, over all rows and every group.
RATES, SUMMARIES = ("recall", "fpr"), ("auc", "average_precision", "f1")

# Whether a flagged, a cleared and an unanswered row is flagged, at the least and at the most.
_LEAST, _MOST = np.array([1, 0, 0]), np.array([1, 0, 1])
_FEW_CLUSTERS = 3
_PHANTOM_DEVIATIONS = 2.5


@dataclass(frozen=True, kw_only=True)
class Difference(Estimate):
    """A figure of judge a minus that of judge b, as an `Estimate` with its test.

    Attributes:
        only_a: For a rate, the rows that a flagged and b cleared.
        only_b: The rows that b flagged and a cleared.
        p_value: Of the test that there is no difference. None if there was no test.
        p_adjusted: The same after Holm's correction.
        verdict: "a is better", "b is better" or "no clear difference".

    Example:
        >>> amlfast.compare("scored.csv", "champion", "challenger").auc.p_adjusted
    """

    only_a: int | None = None
    only_b: int | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    verdict: str = NO_CLEAR_DIFFERENCE

    @property
    def is_positive(self) -> bool:
        """Whether a's figure is the higher. Where there are only bounds, both must say so."""
        return ((self.low or 0) if self.value is None else self.value) > 0


@dataclass(frozen=True, kw_only=True)
class Differences:
    """The figures of judge a minus those of judge b.

    Attributes:
        recall: In recall.
        fpr: In the false positive rate.
        auc: In ROC AUC, if both have scores.
        average_precision: Likewise, and at the base rate if that is known.
        f1: In F1, at the base rate if that is known. With scores alone, it is each judge's best F1.
        more_informative: "a" or "b", if both its alerts and its clearances are clearly the more reliable
            at any base rate. That settles some trade-offs, such as one against a coin.
        margin: How much worse on one figure a judge that is "better" may be at most.

    Example:
        >>> amlfast.compare(drawn, "old.jsonl", "new.jsonl", groups="payment_format").groups["ACH"].verdict
    """

    recall: Difference
    fpr: Difference
    auc: Difference
    average_precision: Difference
    f1: Difference
    more_informative: str | None
    margin: float

    @property
    def deciding(self) -> tuple[str, str]:
        """The two figures that the verdict rests on."""
        return ("auc", "average_precision") if self.recall.reason == NO_ANSWERS else RATES

    @property
    def verdict(self) -> str:
        """ "a is better", "a leads on one figure", the same for b, "a trade-off" or "no clear difference".

        A judge that leads on one figure is better only if it is shown to be within `margin` on the other.
        """
        claims = {getattr(self, name).verdict for name in self.deciding} - {NO_CLEAR_DIFFERENCE}
        if len(claims) != 1:
            return TRADE_OFF if claims else NO_CLEAR_DIFFERENCE
        claim: str = claims.pop()
        for name in self.deciding:
            each: Difference = getattr(self, name)
            if each.verdict == claim:
                continue
            more_helps = (claim == A_BETTER) == (name != "fpr")
            if (
                each.low is None
                or each.high is None
                or (-each.low if more_helps else each.high) > self.margin
            ):
                return A_LEADS if claim == A_BETTER else B_LEADS
        return claim

    def to_dict(self) -> dict[str, Any]:
        figures = {name: asdict(getattr(self, name)) for name in (*RATES, *SUMMARIES)}
        return {
            "verdict": self.verdict,
            "margin": self.margin,
            "more_informative": self.more_informative,
            **figures,
        }


def differences(slices: Iterable[Slice], method: Method, margin: float = MARGIN) -> list[Differences]:
    """For all rows, which come first, and for each group."""
    found = [_unadjusted(counted, method, margin) for counted in slices]
    for family in (RATES, SUMMARIES):
        tests = [
            (at, name)
            for at, each in enumerate(found)
            for name in family
            if getattr(each, name).p_value is not None
        ]
        adjusted = significance.holm([getattr(found[at], name).p_value for at, name in tests])
        for (at, name), p in zip(tests, adjusted, strict=True):
            each = getattr(found[at], name)
            claim = A_BETTER if each.is_positive == (name != "fpr") else B_BETTER
            verdict = significance.verdict(p, method.bootstrap.level, claim)
            changes: dict[str, Any] = {name: replace(each, p_adjusted=p, verdict=verdict)}
            found[at] = replace(found[at], **changes)
    return found


def _unadjusted(counted: Slice, method: Method, margin: float) -> Differences:
    bootstrap = method.bootstrap
    mix = method.mix(
        Mixes(
            counted.positives.answers_of(0),
            counted.negatives.answers_of(0),
            bootstrap,
            observed=method.observed,
            estimated=method.estimated,
        )
    )
    figures = _ranked(counted, mix, bootstrap)
    if not (counted.has_answers(0) and counted.has_answers(1)):
        unanswered = Difference.undefined(NO_ANSWERS)
        return Differences(recall=unanswered, fpr=unanswered, **figures, more_informative=None, margin=margin)
    if method.only_alerts:
        unknown = Difference.undefined(ONLY_ALERTS)
        figures = {**figures, "f1": unknown}
        return Differences(recall=unknown, fpr=unknown, **figures, more_informative=None, margin=margin)
    positives = _Pairs(counted.positives, bootstrap, Stream.POSITIVES)
    negatives = _Pairs(counted.negatives, bootstrap, Stream.NEGATIVES)
    return Differences(
        recall=positives.difference("positive"),
        fpr=negatives.difference("negative"),
        auc=figures["auc"],
        average_precision=figures["average_precision"],
        f1=_f1(counted, positives, negatives, mix, method),
        more_informative=_more_informative(positives, negatives, bootstrap.level),
        margin=margin,
    )


class _Pairs:
    """One class, by the answers of both judges."""

    def __init__(self, totals: ClassTotals, bootstrap: Bootstrap, stream: Stream) -> None:
        counts = totals.counts(totals.answers.reshape(-1, 9))
        self._cells, self._bootstrap = counts.cells.reshape(3, 3), bootstrap
        self._is_simple = totals.cluster_size is None and totals.strata is None
        lines = totals.answers
        both = lines[:, :2, :2].reshape(-1, 4)
        # By what both said: flagged, only a, only b and neither, and then the rows that one left unanswered.
        self._shared = totals.counts(np.column_stack([both, lines.sum(axis=(1, 2)) - both.sum(axis=1)]))
        shares = bootstrap.shares(counts, stream).reshape(3, 3, -1)
        by_judge = shares.sum(axis=1), shares.sum(axis=0)
        # Each judge's rate per draw, whatever its unanswered rows would be.
        self.least: list[Floats] = [_LEAST @ each for each in by_judge]
        self.most: list[Floats] = [_MOST @ each for each in by_judge]

    def difference(self, name: str) -> Difference:
        cells = self._cells
        only_a, only_b, answered = round(cells[0, 1]), round(cells[1, 0]), round(cells[:2, :2].sum())
        if not answered:
            return Difference(
                None, reason=f"both judges answered no {name} row", only_a=only_a, only_b=only_b
            )
        lows, highs = self.least[0] - self.most[1], self.most[0] - self.least[1]
        masses = self._shared.masses
        value = float((masses[1] - masses[2]) / masses[:-1].sum())
        estimate = self._bootstrap.estimate(value, lows, highs).unless_gap(self._shared)
        if not self._is_simple:
            p = significance.from_draws(lows, highs)
        else:
            # Unanswered rows count against whoever leads, so that skipping the hard rows cannot win the test.
            leads = np.subtract.outer(_LEAST, _MOST) if only_a > only_b else -np.subtract.outer(_MOST, _LEAST)
            ahead, behind = (round(cells[leads == step].sum()) for step in (1, -1))
            p = significance.mcnemar(ahead, behind) if ahead > behind else 1.0
        return Difference(**vars(estimate), only_a=only_a, only_b=only_b, p_value=p)


def _tested(draws: Draws, bootstrap: Bootstrap) -> Difference:
    estimate = bootstrap.estimate(*draws)
    if estimate.low is None:
        estimate = Estimate(draws.value, reason="every draw gave the same difference")
    return Difference(**vars(estimate), p_value=significance.from_draws(draws.lows, draws.highs))


def _f1(counted: Slice, positives: _Pairs, negatives: _Pairs, mix: Mix, method: Method) -> Difference:
    both = [rates_of(counted, judge, method) for judge in (0, 1)]
    if method.base_rate is None or (method.observed and counted.is_complete(0) and counted.is_complete(1)):
        a, b = (rates.on_sample("f1") for rates in both)
    else:
        a, b = (rates.in_population("f1", method.base_rate) for rates in both)
    if (a.value is None and a.low is None) or (b.value is None and b.low is None):
        return Difference(None, reason=a.reason or b.reason)

    def f1(recall: Floats, fpr: Floats) -> Floats:
        return 2 * recall / (1 + recall + mix.drawn_odds * fpr)

    worst = [f1(positives.least[judge], negatives.most[judge]) for judge in (0, 1)]
    best = [f1(positives.most[judge], negatives.least[judge]) for judge in (0, 1)]
    lows, highs = worst[0] - best[1], best[0] - worst[1]
    if a.value is None or b.value is None:
        # A judge with no false alarm has only bounds, and those may still be clearly the better.
        bounds = method.bootstrap.estimate(None, lows, highs, str(a.reason or b.reason))
        return Difference(**vars(bounds), p_value=significance.from_draws(lows, highs))
    return _tested(Draws(a.value - b.value, lows, highs), method.bootstrap)


def _more_informative(positives: _Pairs, negatives: _Pairs, level: float) -> str | None:
    """The judge whose likelihood ratios, of an alert and of a clearance, are both clearly the better."""
    for name, own, other in (("a", 0, 1), ("b", 1, 0)):
        recall, fpr = positives.least[own], negatives.most[own]
        other_recall, other_fpr = positives.most[other], negatives.least[other]
        alerts = recall * other_fpr > other_recall * fpr
        clearances = (1 - recall) * (1 - other_fpr) < (1 - other_recall) * (1 - fpr)
        if (alerts & clearances).mean() > (1 + level) / 2:
            return name
    return None


def _ranked(counted: Slice, mix: Mix, bootstrap: Bootstrap) -> Mapping[str, Difference]:
    """The differences that follow from both judges' scores.

    A phantom that one judge ranks first and the other last would hide any difference between two good models.
    So here it is a cluster on which they differ by a few times what they usually do, and the draws are
    spread as Student's t, by the number of clusters.

    Strata keep their whole phantoms too: the light ones say nothing of how far a heavy one may differ.
    """
    if len(counted.curves) < 2:
        return dict.fromkeys(SUMMARIES, Difference.undefined(NO_SCORES))
    clusters = min(totals.rows / (totals.cluster_size or 1) for totals in counted.classes)
    scored = min(min(curve.positives, curve.negatives) for curve in counted.curves.values())
    if scored < FEW_ROWS or clusters < _FEW_CLUSTERS:
        reason = f"it needs {FEW_ROWS} scored rows of each class, in {_FEW_CLUSTERS} clusters or more"
        return dict.fromkeys(SUMMARIES, Difference.undefined(reason))
    size = 0.0 if counted.positives.strata is None else 1.0
    tables = [[Counts(each.bins[judge], size, each.strata) for each in counted.classes] for judge in (0, 1)]
    a, b = (
        Ranking(counted.curves[judge], positives, negatives, bootstrap)
        for judge, (positives, negatives) in enumerate(tables)
    )
    rng = bootstrap.generator(Stream.SPREAD)
    spread = np.sqrt((clusters + 1) / rng.chisquare(clusters - 1, bootstrap.draws))
    # In standard errors of the difference.
    phantom = _PHANTOM_DEVIATIONS * rng.standard_exponential(bootstrap.draws) / np.sqrt(clusters)

    def difference(first: Draws, second: Draws) -> Difference:
        value, lows, highs = first.value - second.value, first.lows - second.highs, first.highs - second.lows
        middles = (lows + highs) / 2
        extra = (middles - np.nanmean(middles)) * (spread - 1) * bootstrap.phantoms
        unseen = phantom * np.nanstd(middles) * bootstrap.phantoms
        lows, highs = (lows + extra - unseen).clip(-1, 1), (highs + extra + unseen).clip(-1, 1)
        return _tested(Draws(value, lows, highs), bootstrap).unless_gap(*tables[0], *tables[1])

    odds = mix.odds, mix.drawn_odds
    return {
        "auc": difference(a.auc(), b.auc()),
        "average_precision": difference(a.average_precision(*odds), b.average_precision(*odds)),
        "f1": difference(a.best_f1(*odds), b.best_f1(*odds)),
    }
