"""The few figures that a decision rests on, in plain words. They follow from a `Scorecard`'s own."""

import math
from dataclasses import replace

from amlfast.reports.document import KeyFigure, KeyFigures
from amlfast.scoring.results import display
from amlfast.scoring.results.display import share
from amlfast.scoring.statistics.bootstrap import Estimate
from amlfast.scoring.statistics.rates import at_base_rate, ratio
from amlfast.scoring.statistics.scorecard import Scorecard

FOUND, FLAGGED, ALERTS = "Real cases found", "Normal rows flagged", "Alerts per real case"
# Scores alone raise no alert, so they are shown as if cut at the given rate that is nearest to this.
_USUAL_FPR = 0.01


def found(card: Scorecard) -> Estimate:
    """Recall, but of all suspicious rows: an unanswered one was not found. The bounds allow for either."""
    if card.recall.value is None or not card.unanswered_positives:
        return card.recall
    return replace(card.recall, value=card.shares["tp"])


def flagged(card: Scorecard) -> Estimate:
    """The false positive rate, but of all normal rows: an unanswered one raised no alert."""
    if card.fpr.value is None or not card.unanswered_negatives:
        return card.fpr
    return replace(card.fpr, value=card.shares["fp"])


def alerts_per_case(card: Scorecard, base_rate: float | None) -> Estimate:
    """The inverse of precision, as `found` and `flagged` imply it. With no case found it has no limit."""
    if card.population is None or base_rate is None:
        return Estimate.undefined("the base rate is unknown")
    precision = card.population.precision
    value = precision.value
    if value and card.unanswered:
        value = float(ratio("precision", at_base_rate(card.shares["tp"], card.shares["fp"], base_rate)))
    return _inverse(value, precision.low, precision.high)


def _inverse(value: float | None, low: float | None, high: float | None) -> Estimate:
    bounds = (1 / high, 1 / low if low else math.inf) if high and low is not None else (None, None)
    return Estimate(1 / value if value else None, *bounds)


def _alerts(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.1f}"


def alerts_cell(alerts: Estimate) -> str:
    if alerts.low is None or alerts.high is None:
        return display.cell(alerts, _alerts)
    if math.isinf(alerts.high):
        least = f"at least {_alerts(alerts.low)}"
        return least if alerts.value is None else f"{_alerts(alerts.value)} ({least})"
    return f"at most {_alerts(alerts.high)}" if alerts.value is None else display.cell(alerts, _alerts)


def key_figures(card: Scorecard, base_rate: float | None, baseline: Scorecard | None) -> KeyFigures:
    """Each with its interval, and with the baseline's where that was measured in the same way."""
    cells, counts = _cells(card, base_rate), {} if card.weighted else _counts(card)
    alike = baseline is not None and (baseline.has_answers if card.has_answers else baseline.has_scores)
    others = _cells(baseline, base_rate, as_scores=not card.has_answers) if baseline and alike else {}
    figures = []
    for label, text in cells.items():
        value, _, interval = text.removesuffix(")").partition(" (")
        other = f"baseline: {others[label].partition(' (')[0]}" if label in others else ""
        figures.append(KeyFigure(label, value, list(filter(None, [interval, counts.get(label), other]))))
    return KeyFigures(figures)


def _cells(card: Scorecard, base_rate: float | None, *, as_scores: bool = False) -> dict[str, str]:
    if card.has_answers and not as_scores:
        cells = {
            FOUND: display.cell(found(card), share),
            _missed(card): display.cell(_complement(found(card)), share),
            FLAGGED: display.cell(flagged(card), share),
            ALERTS: alerts_cell(alerts_per_case(card, base_rate)),
        }
    else:
        cells = {**_at_a_cut(card, base_rate), "ROC AUC": display.cell(card.auc)}
    if card.top_k:
        cells[f"Real among each day's first {card.top_k.k:,}"] = display.cell(card.top_k.precision, share)
    return {label: text for label, text in cells.items() if text != display.NO_FIGURE}


def _missed(card: Scorecard) -> str:
    return "Missed or unanswered" if card.unanswered_positives else "Real cases missed"


def _complement(estimate: Estimate) -> Estimate:
    value, low, high = (
        None if each is None else 1 - each for each in (estimate.value, estimate.high, estimate.low)
    )
    return Estimate(value, low, high)


def _at_a_cut(card: Scorecard, base_rate: float | None) -> dict[str, str]:
    if not card.recall_at_fpr:
        return {}
    fpr = min(card.recall_at_fpr, key=lambda each: abs(math.log(each / _USUAL_FPR)))
    recall = card.recall_at_fpr[fpr]
    cells = {
        f"{FOUND}, if {share(fpr)} of normal rows are flagged": display.cell(recall, share),
        "Real cases missed at that cut": display.cell(_complement(recall), share),
    }
    if base_rate:
        precisions = (
            None if each is None else float(ratio("precision", at_base_rate(each, fpr, base_rate)))
            for each in (recall.value, recall.low, recall.high)
        )
        cells[f"{ALERTS} at that cut"] = alerts_cell(_inverse(*precisions))
    return cells


def _counts(card: Scorecard) -> dict[str, str]:
    return {
        FOUND: f"{card.tp:,} of {card.positives:,}",
        _missed(card): f"{card.fn + card.unanswered_positives:,} of {card.positives:,}",
        FLAGGED: f"{card.fp:,} of {card.negatives:,}",
    }
