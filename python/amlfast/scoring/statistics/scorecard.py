"""Every figure for one judge on one set of rows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from amlfast.reports.masking import distinct
from amlfast.schemas.cards import without_cards
from amlfast.scoring.inputs.base_rates import BaseRate, Filter
from amlfast.scoring.statistics import significance
from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate
from amlfast.scoring.statistics.calibration import brier
from amlfast.scoring.statistics.clusters import design_effect
from amlfast.scoring.statistics.detection import NO_ANSWERS, AmountRecall, TopK, account_recall, amount_recall
from amlfast.scoring.statistics.ranking import NEEDS_BOTH_CLASSES, Draws, Ranking
from amlfast.scoring.statistics.rates import (
    NO_ALERT,
    ClassCounts,
    Mix,
    Mixes,
    Rates,
    at_base_rate,
    ratio,
)
from amlfast.scoring.statistics.screening import EndToEnd, end_to_end
from amlfast.scoring.statistics.totals import Slice

NO_SCORES = "no scores were given"
ONLY_ALERTS = "only flagged rows have a label"
FEW_NEGATIVES = "so few normal rows give bounds at this base rate, but no estimate"
# At the base rate, a negative is heavy if it outweighs so many sampled positives, and this share of them.
_HEAVY_NEGATIVE, _HEAVY_SHARE = 2, 0.05
FPRS = (0.001, 0.01, 0.05)


@dataclass(frozen=True)
class Method:
    """How counts become figures."""

    bootstrap: Bootstrap
    base_rate: float | None = None
    # Whether the rows are the population, so that their own class mix is the base rate.
    observed: bool = False
    fprs: tuple[float, ...] = FPRS
    # The name of each currency, by its key.
    currencies: Mapping[int, str] = field(default_factory=dict)
    # Whether the base rate comes from weighted rows, and is as uncertain as they are.
    estimated: bool = False
    behind: Filter | None = None
    # The judges that flag all rows that have a label, while other rows have none.
    only_alerts: tuple[int, ...] = ()

    @classmethod
    def of(
        cls,
        bootstrap: Bootstrap,
        rate: BaseRate,
        currencies: Mapping[int, str],
        fprs: tuple[float, ...] = FPRS,
    ) -> Self:
        return cls(bootstrap, rate.value, rate.observed, fprs, currencies, rate.estimated, rate.behind)

    def with_unlabelled(self, overall: Slice, judges: int) -> Self:
        """For a source that has other rows, with no label, besides those counted."""
        flag_all = [
            judge
            for judge in filter(overall.has_answers, range(judges))
            if all(each.answers_of(judge).flagged == each.rows for each in overall.classes)
        ]
        return replace(self, only_alerts=tuple(flag_all))

    def mix(self, mixes: Mixes) -> Mix:
        """At the base rate if that is known, and otherwise as the rows are."""
        if self.observed or self.base_rate is None:
            return mixes.on_sample()
        return mixes.at(self.base_rate)


@dataclass(frozen=True)
class SampleMetrics:
    """Figures that hold only at the class mix of the rows given.

    Attributes:
        precision: The suspicious share of the flagged rows.
        f1: The harmonic mean of precision and recall.
        accuracy: The share of right answers.
        error_rate: The share of wrong ones.
        alert_rate: The flagged share of all rows.
        average_precision: The area under the curve of precision against recall.

    Example:
        >>> result.sample.precision.value
    """

    precision: Estimate
    f1: Estimate
    accuracy: Estimate
    error_rate: Estimate
    alert_rate: Estimate
    average_precision: Estimate


@dataclass(frozen=True)
class PopulationMetrics:
    """Figures at the base rate.

    Attributes:
        precision: The share of alerts that would be real.
        f1: The harmonic mean of precision and recall.
        accuracy: The share of right answers.
        alerts_per_10k: The alerts in 10,000 rows.
        average_precision: The area under the curve of precision against recall.

    Example:
        >>> result.population.precision.low
    """

    precision: Estimate
    f1: Estimate
    accuracy: Estimate
    alerts_per_10k: Estimate
    average_precision: Estimate


SAMPLE_METRICS = tuple(each.name for each in fields(SampleMetrics))
POPULATION_METRICS = tuple(each.name for each in fields(PopulationMetrics))
# All but average precision, which comes last, follow from the counts.
_SAMPLE_RATIOS, _POPULATION_RATIOS = SAMPLE_METRICS[:-1], POPULATION_METRICS[:-1]


@dataclass(frozen=True, kw_only=True)
class Scorecard:
    """Every figure for one judge on one set of rows. Each figure is an `Estimate`.

    Attributes:
        positives: The suspicious rows.
        negatives: The normal rows.
        tp: Suspicious rows that were flagged. Like the next three, it is 0 for scores with no threshold.
        fp: Normal rows that were flagged.
        tn: Normal rows that were cleared.
        fn: Suspicious rows that were cleared.
        unanswered_positives: Suspicious rows that were neither.
        unanswered_negatives: Normal rows that were neither.
        unscored: Rows that lack a score, where others have one.
        recall: The flagged share of the answered suspicious rows.
        fpr: The flagged share of the answered normal rows.
        auc: The area under the ROC curve.
        recall_at_fpr: For each false positive rate, the best recall of a threshold within it.
        amount_recall: The flagged share of the suspicious rows' amount.
        account_recall: The share of senders with a suspicious row of whom one such row was flagged.
        brier: The mean squared error of scores between 0 and 1, at the base rate if it is known.
        top_k: Precision among each day's first senders, if it was asked for.
        p_chance: The p value of flagging suspicious rows more often than normal ones only by chance.
        sample: Figures that hold only at the class mix of these rows.
        population: Figures at the base rate. None if that is unknown.
        end_to_end: For a sample drawn with `where`, the figures of the filter and the judge together.
        shares: For tp, fn, fp, tn and the two unanswered counts, its share of its class, with any weights.
        weighted: Whether the figures use the rows' weights. The counts of rows never do.

    Example:
        >>> amlfast.evaluate(drawn, answers, groups="payment_format").groups["ACH"].recall.low
    """

    positives: int
    negatives: int
    tp: int = 0
    fp: int = 0
    tn: int = 0
    fn: int = 0
    unanswered_positives: int = 0
    unanswered_negatives: int = 0
    unscored: int = 0
    recall: Estimate
    fpr: Estimate
    auc: Estimate
    recall_at_fpr: Mapping[float, Estimate]
    amount_recall: AmountRecall
    account_recall: Estimate
    brier: Estimate
    top_k: TopK | None = None
    p_chance: float | None = None
    sample: SampleMetrics
    population: PopulationMetrics | None
    end_to_end: EndToEnd | None = None
    shares: Mapping[str, float] = field(default_factory=dict)
    weighted: bool = False

    @property
    def n(self) -> int:
        """The answered rows."""
        return self.tp + self.fp + self.tn + self.fn

    @property
    def unanswered(self) -> int:
        """The rows that were neither flagged nor cleared."""
        return self.unanswered_positives + self.unanswered_negatives

    @property
    def rows(self) -> int:
        """All rows."""
        return self.positives + self.negatives

    @property
    def has_answers(self) -> bool:
        """False for scores with no threshold."""
        return self.recall.reason != NO_ANSWERS

    @property
    def has_scores(self) -> bool:
        """Whether there are scores, which the ranking figures need."""
        return self.auc.reason != NO_SCORES

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = {"rows": self.rows, "n": self.n} | asdict(Scorecard(**self.parts()))
        currencies = plain["amount_recall"]["by_currency"]
        names = distinct(currencies, without_cards, "Currency")
        plain["amount_recall"]["by_currency"] = {names[name]: each for name, each in currencies.items()}
        return plain | {"recall_at_fpr": {str(fpr): each for fpr, each in plain["recall_at_fpr"].items()}}

    def parts(self) -> dict[str, Any]:
        """The fields, to build a subclass from."""
        return {each.name: getattr(self, each.name) for each in fields(Scorecard)}

    if not TYPE_CHECKING:  # A type checker should still catch a misspelt name.

        def __getattr__(self, name):
            places = [
                f".{place}.{name} ({meaning})"
                for place, names, meaning in (
                    ("population", POPULATION_METRICS, "at the base rate"),
                    ("sample", SAMPLE_METRICS, "on the rows given"),
                )
                if name in names
            ]
            if places:
                raise AttributeError(f"{name} depends on the share of positives. Use {' or '.join(places)}.")
            return object.__getattribute__(self, name)


def rates_of(counted: Slice, judge: int, method: Method) -> Rates:
    positives, negatives = (totals.answers_of(judge) for totals in counted.classes)
    return Rates(positives, negatives, method.bootstrap, observed=method.observed, estimated=method.estimated)


def ranking_of(counted: Slice, judge: int, bootstrap: Bootstrap) -> Ranking | None:
    if (curve := counted.curves.get(judge)) is None or not curve.has_both_classes:
        return None
    positives, negatives = (totals.counts(totals.bins[judge]) for totals in counted.classes)
    return Ranking(curve, positives, negatives, bootstrap)


def score(counted: Slice, judge: int, method: Method) -> Scorecard:
    bootstrap, base_rate = method.bootstrap, method.base_rate
    rates, ranking = rates_of(counted, judge, method), ranking_of(counted, judge, bootstrap)
    curve, answered = counted.curves.get(judge), counted.has_answers(judge)
    unranked = Estimate.undefined(NEEDS_BOTH_CLASSES if curve else NO_SCORES)
    unanswered = Estimate.undefined(NO_ANSWERS)

    def ranked(draws: Draws) -> Estimate:
        return bootstrap.estimate(*draws).unless_gap(
            *(each.counts(each.bins[judge]) for each in counted.classes)
        )

    def average_precision(mix: Mix, *, of_scored: bool = False) -> Estimate:
        if not ranking:
            return unranked
        positives, negatives = (1 - each.counts(each.bins[judge]).shares[-1] for each in counted.classes)
        odds = mix.odds * negatives / positives if of_scored else mix.odds
        return ranked(ranking.average_precision(odds, mix.drawn_odds))

    def on_sample(name: str) -> Estimate:
        return rates.on_sample(name) if answered else unanswered

    sample = SampleMetrics(
        **{name: on_sample(name) for name in _SAMPLE_RATIOS},
        average_precision=average_precision(rates.mixes.on_sample(), of_scored=True),
    )
    population = None
    if method.observed and counted.is_complete(judge):
        population = PopulationMetrics(
            sample.precision,
            sample.f1,
            sample.accuracy,
            on_sample("alerts_per_10k"),
            sample.average_precision,
        )
    elif base_rate is not None:
        population = PopulationMetrics(
            **{
                name: rates.in_population(name, base_rate) if answered else unanswered
                for name in _POPULATION_RATIOS
            },
            average_precision=_at_base_rate(
                average_precision(rates.mixes.at(base_rate)), counted, judge, base_rate
            ),
        )
    together = None
    if method.behind and answered and not (rates.positives.elsewhere or rates.negatives.elsewhere):
        together = end_to_end(rates, method.behind, estimated=method.estimated)
    card = Scorecard(
        positives=rates.positives.rows,
        negatives=rates.negatives.rows,
        **(_answer_counts(rates.positives, rates.negatives) if answered else {}),
        unscored=sum(curve.unscored) if curve else 0,
        recall=rates.recall() if answered else unanswered,
        fpr=rates.fpr() if answered else unanswered,
        auc=ranked(ranking.auc()) if ranking else unranked,
        recall_at_fpr={fpr: ranked(ranking.recall_at(fpr)) if ranking else unranked for fpr in method.fprs},
        amount_recall=amount_recall(counted, judge, method.currencies, bootstrap),
        account_recall=account_recall(counted, judge, bootstrap),
        brier=brier(counted, judge, method.mix(rates.mixes), bootstrap) if curve else unranked,
        sample=sample,
        population=population,
        end_to_end=together,
        weighted=counted.positives.strata is not None,
    )
    return _of_alerts(card) if judge in method.only_alerts else card


def _of_alerts(card: Scorecard) -> Scorecard:
    """Without the figures that need cleared rows: recall would be 1, whatever was missed."""
    unknown = Estimate.undefined(ONLY_ALERTS)
    return replace(
        card,
        recall=unknown,
        fpr=unknown,
        amount_recall=AmountRecall.undefined(ONLY_ALERTS),
        account_recall=unknown,
        p_chance=None,
        sample=replace(card.sample, **{name: unknown for name in _SAMPLE_RATIOS if name != "precision"}),
        population=card.population and PopulationMetrics(**dict.fromkeys(POPULATION_METRICS, unknown)),
    )


def _at_base_rate(estimate: Estimate, counted: Slice, judge: int, base_rate: float) -> Estimate:
    """Average precision keeps only its bounds where a sampled negative stands for many.

    The top of the ranking then rests on negatives that were not seen, and the plain value is far too high.
    """
    if estimate.value is None:
        return estimate
    curve, (positives, negatives) = counted.curves[judge], counted.classes
    weight = (
        (1 - base_rate)
        / base_rate
        * (positives.rows + positives.elsewhere)
        / (negatives.rows + negatives.elsewhere)
    )
    found: float = curve.positives
    if positives.strata is not None and negatives.strata is not None:
        weight, found = weight * negatives.strata.heaviest, positives.strata.mass
    if weight <= _HEAVY_NEGATIVE or weight <= _HEAVY_SHARE * found:
        return estimate
    return Estimate(None, estimate.low, estimate.high, reason=FEW_NEGATIVES)


def _answer_counts(positives: ClassCounts, negatives: ClassCounts) -> dict[str, Any]:
    names = "tp", "fn", "unanswered_positives", "fp", "tn", "unanswered_negatives"
    shares = np.append(positives.counts.shares, negatives.counts.shares).tolist()
    return {
        "shares": dict(zip(names, shares, strict=True)),
        "tp": positives.flagged,
        "fn": positives.cleared,
        "fp": negatives.flagged,
        "tn": negatives.cleared,
        "unanswered_positives": positives.unanswered,
        "unanswered_negatives": negatives.unanswered,
        "p_chance": _against_chance(positives, negatives),
    }


def _against_chance(positives: ClassCounts, negatives: ClassCounts) -> float | None:
    if not (positives.answered and negatives.answered):
        return None
    if positives.rate <= negatives.rate:
        return 1.0
    sizes = []
    for each in (positives, negatives):
        table, effect = each.counts.table, 1.0
        if each.counts.cluster_size is not None:
            effect = float(design_effect(table[:, 0], table[:, :2].sum(axis=1), each.flagged / each.answered))
        flagged, cleared, _ = each.counts.masses
        if each.counts.strata is not None:
            effect *= each.counts.strata.heaviest
        sizes += [flagged / effect, (flagged + cleared) / effect]
    return significance.fisher_on_effective(*sizes)


def all_normal(positives: int, negatives: int, method: Method) -> Scorecard:
    """The rule that flags nothing. Its rates are known, not measured, so its figures are exact."""

    def figures(names: tuple[str, ...], share: float) -> dict[str, Estimate]:
        values = {name: float(ratio(name, at_base_rate(0, 0, share))) for name in names}
        values["average_precision"] = share or np.nan
        return {
            name: Estimate.undefined(NO_ALERT) if np.isnan(value) else Estimate.exact(value)
            for name, value in values.items()
        }

    share, rate, nothing = positives / (positives + negatives), method.base_rate, Estimate.exact(0.0)
    return Scorecard(
        positives=positives,
        negatives=negatives,
        tn=negatives,
        fn=positives,
        recall=nothing,
        fpr=nothing,
        auc=Estimate.exact(0.5),
        recall_at_fpr=dict.fromkeys(method.fprs, nothing),
        amount_recall=AmountRecall.exact(0.0),
        account_recall=nothing,
        brier=Estimate.exact(share if rate is None else rate),
        sample=SampleMetrics(**figures(_SAMPLE_RATIOS, share)),
        population=None if rate is None else PopulationMetrics(**figures(_POPULATION_RATIOS, rate)),
    )
