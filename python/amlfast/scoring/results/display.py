"""Figures as words and table cells, written the same way in every report."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from amlfast.reports.document import Block, Bullets, Interval, Paragraph, Table
from amlfast.scoring.inputs.truth import BaseRate
from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate
from amlfast.scoring.statistics.paired import A_BETTER, B_BETTER, TRADE_OFF, Differences
from amlfast.scoring.statistics.scorecard import NO_SCORES, POPULATION_METRICS, SAMPLE_METRICS, Scorecard
from amlfast.wording import number as number
from amlfast.wording import percent as percent

TITLES = {
    "recall": "Recall",
    "fpr": "False positive rate",
    "auc": "ROC AUC",
    "precision": "Precision",
    "f1": "F1",
    "accuracy": "Accuracy",
    "error_rate": "Error rate",
    "alert_rate": "Alert rate",
    "average_precision": "Average precision",
    "alerts_per_10k": "Alerts per 10,000",
}
POPULATION = [f"population.{name}" for name in POPULATION_METRICS]
PORTABLE = ["recall", "fpr", "auc"]
ON_SAMPLE = [f"sample.{name}" for name in SAMPLE_METRICS]


def title(path: str) -> str:
    return TITLES[path.rpartition(".")[2]]


def p_value(p: float | None) -> str:
    return "not tested" if p is None else "below 0.001" if p < 0.001 else f"{p:.3f}"


def cell(estimate: Estimate) -> str:
    value, low, high = estimate.value, estimate.low, estimate.high
    if low is None or high is None:
        return "undefined" if value is None else f"{number(value)} (no interval)"
    if value is None:
        return f"at least {number(low)}" if low and high > 1 - 1e-9 else f"{number(low)} to {number(high)}"
    return number(value) if low == high else f"{number(value)} ({number(low)} to {number(high)})"


def interval(label: str, estimate: Estimate, series: str = "", *, faint: bool = False) -> Interval:
    return Interval(label, estimate.value, estimate.low, estimate.high, series=series, faint=faint)


def measured(card: Scorecard, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that were asked for: the ranking metrics need scores."""
    return [path for path in paths if attrgetter(path)(card).reason != NO_SCORES]


def metric_tables(cards: Sequence[tuple[str, Scorecard]], base_rate: BaseRate) -> list[Block]:
    """Judges side by side, the population's figures first, then why any figure is missing."""
    first = cards[0][1]
    tables = {"At any base rate": PORTABLE, "On this sample only": ON_SAMPLE}
    if base_rate.value is not None:
        tables = {f"At the base rate of {percent(base_rate.value)}": POPULATION, **tables}
    blocks: list[Block] = [Paragraph(describe_base_rate(base_rate))]
    gaps: dict[str, list[str]] = {}
    for caption, paths in tables.items():
        rows = []
        for path in measured(first, paths):
            estimates = [attrgetter(path)(card) for _, card in cards]
            cells = ["no scores" if each.reason == NO_SCORES else cell(each) for each in estimates]
            rows.append([title(path), *cells])
            if reason := estimates[0].reason:
                gaps.setdefault(reason, []).append(path.replace(".", " ").replace("_", " "))
        blocks.append(Table(["Metric", *(name for name, _ in cards)], rows, caption=caption))
    if gaps:
        blocks.append(
            Bullets([f"{cards[0][0]}, {', '.join(names)}: {reason}." for reason, names in gaps.items()])
        )
    return blocks


def describe_base_rate(base_rate: BaseRate) -> str:
    if base_rate.value is None:
        return (
            f"The base rate is unknown: {base_rate.source}. So there are no population figures, and "
            "precision "
            "on this sample says little about precision in use. Give the rate as base_rate (--base-rate)."
        )
    text = f"Base rate: {percent(base_rate.value)} ({base_rate.source})."
    if base_rate.scanned:
        text += " If that is an excerpt or was rebalanced, give the true rate as base_rate (--base-rate)."
    return text


def describe_intervals(bootstrap: Bootstrap) -> str:
    kind = "phantom-row bootstrap" if bootstrap.phantoms else "percentile bootstrap"
    return (
        f"Brackets hold {percent(bootstrap.level)} intervals: {kind}, "
        f"{bootstrap.draws:,} draws, seed {bootstrap.seed}."
    )


def named_verdict(verdict: str, a: str, b: str) -> str:
    names = {A_BETTER: f"{a} is better", B_BETTER: f"{b} is better", TRADE_OFF: "each is better on one rate"}
    return names.get(verdict, verdict)


def difference_table(overall: Differences, groups: Mapping[Any, Differences], a: str, b: str) -> Table:
    rows = [
        [
            prefix + name,
            cell(each),
            f"{each.only_a:,} / {each.only_b:,}",
            p_value(each.p_adjusted),
            named_verdict(each.verdict, a, b),
        ]
        for prefix, pair in [("", overall), *((f"{group}: ", pair) for group, pair in groups.items())]
        for name, each in (("Recall", pair.recall), ("FPR", pair.fpr))
    ]
    header = ["Rate", "Difference", "Flagged by one only", "Adjusted p", "Verdict"]
    return Table(header, rows, caption=f"{a} minus {b}, on the same rows")
