"""A filter and then a judge, as one detector. The rows that the filter clears were counted, not sampled."""

from dataclasses import dataclass, replace

from amlfast.scoring.inputs.base_rates import Filter
from amlfast.scoring.statistics.bootstrap import Estimate
from amlfast.scoring.statistics.rates import Cells, Rates, ratio

_NO_LABELS = "some rows that the filter clears have no label, so nobody knows how many are suspicious"
_ESTIMATED = "it rests on the estimated cases among the unlabelled alerts"
METRICS = "recall", "fpr", "precision", "f1", "alerts_per_10k"
_NEED_ALL_LABELS = "recall", "fpr", "f1"


@dataclass(frozen=True)
class Screening:
    """Figures for all rows of the source, whether they pass the filter or not.

    Attributes:
        recall: The share of all suspicious rows that end as alerts.
        fpr: The share of all normal rows that do.
        precision: The share of those alerts that are real.
        f1: The harmonic mean of precision and recall.
        alerts_per_10k: The alerts in 10,000 rows.

    Example:
        >>> result.end_to_end.filter_alone.precision.value
    """

    recall: Estimate
    fpr: Estimate
    precision: Estimate
    f1: Estimate
    alerts_per_10k: Estimate


@dataclass(frozen=True)
class EndToEnd(Screening):
    """The `Screening` figures where an alert must pass the filter and then be flagged by the judge.

    Attributes:
        filter_alone: The same without the judge. They were counted, so they are exact for the source.
        alerts: The rows that pass the filter.
        alerts_saved: How many of those the judge would clear.
        cases_lost: The suspicious rows among the cleared.

    Example:
        >>> alerts = amlfast.sample("scored.csv", 42, where="risk >= 0.9")
        >>> amlfast.evaluate(alerts, answers).end_to_end.cases_lost.high
    """

    filter_alone: Screening
    alerts: int
    alerts_saved: Estimate
    cases_lost: Estimate


def end_to_end(rates: Rates, behind: Filter, *, estimated: bool) -> EndToEnd:
    """With `estimated`, the classes of the alerts come from a review of some."""
    alerts = behind.passed_positives + behind.passed_negatives
    rate = behind.passed_positives / alerts
    missed, rest = behind.cleared_positives, behind.cleared_negatives + behind.cleared_unlabelled
    cells = Cells(behind.passed_positives, missed, behind.passed_negatives, rest)
    together, alone = {}, {}
    for name in METRICS:
        if behind.cleared_unlabelled and name in _NEED_ALL_LABELS:
            together[name] = alone[name] = Estimate.undefined(_NO_LABELS)
            continue
        together[name] = rates.in_population(name, rate, cleared=(missed / alerts, rest / alerts))
        value = float(ratio(name, cells))
        is_exact = not estimated or name == "alerts_per_10k"
        alone[name] = Estimate.exact(value) if is_exact else Estimate(value, reason=_ESTIMATED)
    return EndToEnd(
        **together,
        filter_alone=Screening(**alone),
        alerts=round(alerts),
        alerts_saved=_times(rates.in_population("cleared_share", rate), alerts),
        cases_lost=_times(rates.in_population("missed_share", rate), alerts),
    )


def _times(share: Estimate, rows: float) -> Estimate:
    parts = {name: getattr(share, name) for name in ("value", "low", "high", "standard_error")}
    return replace(share, **{name: part * rows for name, part in parts.items() if part is not None})
