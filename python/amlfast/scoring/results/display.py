"""Figures as words and table cells, written the same way in every report."""

import json
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from amlfast.reports.document import Block, Bullets, Interval, Paragraph, Table
from amlfast.reports.masking import Mask, distinct
from amlfast.schemas.cards import without_cards
from amlfast.scoring.inputs.base_rates import BaseRate
from amlfast.scoring.inputs.divisions import MISSING
from amlfast.scoring.inputs.reader import ROWS
from amlfast.scoring.options import Notes
from amlfast.scoring.results.provenance import Provenance
from amlfast.scoring.statistics import paired
from amlfast.scoring.statistics.bootstrap import Estimate
from amlfast.scoring.statistics.calibration import NO_PROBABILITIES
from amlfast.scoring.statistics.detection import NO_AMOUNT, NO_ANSWERS, NO_SENDER
from amlfast.scoring.statistics.paired import Differences
from amlfast.scoring.statistics.scorecard import (
    NO_SCORES,
    ONLY_ALERTS,
    POPULATION_METRICS,
    SAMPLE_METRICS,
    Scorecard,
)
from amlfast.wording import counted, shortened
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
    "account_recall": "Account recall",
    "amount_recall": "Amount recall",
    "brier": "Brier score",
}
POPULATION = [f"population.{name}" for name in POPULATION_METRICS]
PORTABLE = ["recall", "fpr", "auc"]
ON_SAMPLE = [f"sample.{name}" for name in SAMPLE_METRICS]
# Why a figure is missing that nobody asked for, and what its cell says beside one that has it.
_NOT_ASKED = {
    NO_SCORES: "no scores",
    NO_ANSWERS: "no answers",
    NO_PROBABILITIES: "",
    NO_AMOUNT: "",
    NO_SENDER: "",
}
NO_FIGURE = "n/a"
_CURRENCIES_SHOWN, _NAME_LENGTH = 3, 60
_WORDS = {
    "recall": "recall",
    "fpr": "false positive rate",
    "auc": "AUC",
    "average_precision": "average precision",
}


def title(path: str) -> str:
    return TITLES[path.rpartition(".")[2]]


def group_names(groups: Collection[Any], mask: Mask) -> dict[Any, str]:
    """What a report calls each group. That a row has no value gives nobody away."""
    names = distinct(groups, mask, "Group")
    return names | {MISSING: MISSING} if MISSING in names else names


def short_name(name: str) -> str:
    """A long name loses its middle, since those of prompts and versions differ at their ends."""
    half = _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[: half - 3]}...{name[-half:]}"


def p_value(p: float | None) -> str:
    if p is None:
        return "not tested"
    return "below 0.001" if p < 0.001 else f"{p:.3f}"


def share(value: float) -> str:
    """In per cent, to two digits, and never rounded to 100 when it is less."""
    for digits in (2, 3, 4):
        if (rounded := float(f"{value * 100:.{digits}g}")) < 100:
            break
    return f"{np.format_float_positional(rounded, trim='-')}%"


def cell(estimate: Estimate, form: Callable[[float], str] = number) -> str:
    if estimate.reason in _NOT_ASKED:
        return _NOT_ASKED[estimate.reason]
    value, low, high = estimate.value, estimate.low, estimate.high
    if low is None or high is None:
        return NO_FIGURE if value is None else f"{form(value)} (no interval)"
    if value is None:
        return f"at least {form(low)}" if low and high > 1 - 1e-9 else f"{form(low)} to {form(high)}"
    return form(value) if low == high else f"{form(value)} ({form(low)} to {form(high)})"


def interval(label: str, estimate: Estimate, series: str = "", *, faint: bool = False) -> Interval:
    return Interval(label, estimate.value, estimate.low, estimate.high, series=series, faint=faint)


def has_figure(estimate: Estimate) -> bool:
    """Whether there is a value or a bound to show."""
    return estimate.value is not None or estimate.low is not None


def measured(card: Scorecard, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that were asked for: some need scores, and others answers."""
    return [path for path in paths if attrgetter(path)(card).reason not in _NOT_ASKED]


def without_blank_columns(table: Table) -> Table:
    """A column with no figure in it says nothing."""
    kept = [
        at
        for at in range(len(table.header))
        if not at or any(row[at] not in ("", NO_FIGURE) for row in table.rows)
    ]
    rows = [[row[at] for at in kept] for row in table.rows]
    return Table([table.header[at] for at in kept], rows, caption=table.caption)


def further_figures(card: Scorecard) -> dict[str, Estimate]:
    """By title, those that the field reports besides the usual ones."""
    figures = {f"Recall at an FPR of {fpr:g}": each for fpr, each in card.recall_at_fpr.items()}
    if card.top_k:
        figures[f"Precision in each day's first {card.top_k.k:,}"] = card.top_k.precision
    figures[TITLES["account_recall"]] = card.account_recall
    # A stray cell that is masked would have one title in several cards, for different cells.
    currencies = [
        each for each in card.amount_recall.by_currency.items() if without_cards(each[0]) == each[0]
    ]
    for currency, each in currencies[:_CURRENCIES_SHOWN]:
        figures[f"Amount recall, {shortened(currency, 20)}"] = each
    if not currencies:
        figures[TITLES["amount_recall"]] = card.amount_recall
    figures[TITLES["brier"]] = card.brier
    return {name: each for name, each in figures.items() if each.reason not in _NOT_ASKED}


def metric_tables(cards: Sequence[tuple[str, Scorecard]], base_rate: BaseRate) -> list[Block]:
    """Judges side by side, the population's figures first, then why any figure is missing."""
    first = cards[0][1]
    tables = {"At any base rate": PORTABLE, "On this sample only": ON_SAMPLE}
    if base_rate.observed:
        tables = {f"At the observed base rate of {percent(base_rate.value or 0)}": [*PORTABLE, *POPULATION]}
    elif base_rate.value is not None:
        tables = {f"At the base rate of {percent(base_rate.value)}": POPULATION, **tables}
    columns = {
        caption: [
            {title(path): attrgetter(path)(card) for path in measured(first, paths)} for _, card in cards
        ]
        for caption, paths in tables.items()
    }
    columns["Further figures"] = [further_figures(card) for _, card in cards]
    blocks: list[Block] = [Paragraph(describe_base_rate(base_rate))]
    gaps: dict[str, dict[str, None]] = {}
    for caption, figures in columns.items():
        rows = [
            [name, *(cell(each[name]) if name in each else "" for each in figures)]
            for name, own in figures[0].items()
            if has_figure(own)
        ]
        if rows:
            blocks.append(Table(["Metric", *(name for name, _ in cards)], rows, caption=caption))
        for name, each in figures[0].items():
            if each.reason:
                gaps.setdefault(each.reason, {})[name] = None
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
            "on these rows may be far from precision in use. Give the rate as base_rate (--base-rate), or "
            '"observed" if these rows are the population.'
        )
    text = f"Base rate: {percent(base_rate.value)} ({base_rate.as_shown().source})."
    if base_rate.scanned and not base_rate.behind:
        text += " If that is an excerpt or was rebalanced, give the true rate as base_rate (--base-rate)."
    return text


def describe_intervals(provenance: Provenance) -> str:
    bootstrap = provenance.bootstrap
    weighted = " Each row is weighted by what it stands for." if provenance.weighted else ""
    kind = "phantom-row bootstrap" if bootstrap.phantoms else "percentile bootstrap"
    independent = (
        "They take rows as independent"
        if provenance.independent == ROWS
        else f"They take as independent: {provenance.independent}"
    )
    return (
        f"Brackets hold {percent(bootstrap.level)} intervals: {kind}, "
        f"{bootstrap.draws:,} draws, seed {bootstrap.seed}. {independent}.{weighted}"
    )


def left_out(provenance: Provenance) -> str:
    """The rows of the source that no figure covers, as a sentence with a space before it, or nothing."""
    if (whole := provenance.population) is None:
        return ""
    parts = [counted(whole.unlabelled, "unlabelled row")] if whole.unlabelled else []
    if whole.rejected and provenance.source:
        parts.append(f"{counted(whole.rejected, 'row')} that failed a check")
    text = f" No figure covers the source's {' and '.join(parts)}." if parts else ""
    if where := (provenance.sample or {}).get("where"):
        text += f" Only rows that pass the filter were judged: {shortened(' and '.join(where), 200)}."
    return text


def notes_rows(notes: Notes) -> list[list[str]]:
    """The user's own notes, as rows of names and values."""
    if isinstance(notes, dict):
        return [
            [name, each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)]
            for name, each in notes.items()
        ]
    return [["Notes", " ".join(notes.split())]] if notes else []


def named_verdict(verdict: str, a: str, b: str) -> str:
    return {paired.A_BETTER: f"{a} is better", paired.B_BETTER: f"{b} is better"}.get(verdict, verdict)


def explain_verdict(pair: Differences, a: str, b: str) -> str:
    """The verdict on two judges, with what it rests on."""
    names = {paired.A_BETTER: a, paired.B_BETTER: b}
    figures = {name: getattr(pair, name) for name in pair.deciding}
    leads = [
        f"{names[each.verdict]} has the better {_WORDS[name]}"
        for name, each in figures.items()
        if each.verdict in names
    ]
    if pair.recall.reason == ONLY_ALERTS:
        return f"their answers cannot be compared, since {ONLY_ALERTS}."
    if not leads:
        return f"{pair.verdict}."
    others = [_WORDS[name] for name, each in figures.items() if each.verdict not in names]
    if pair.verdict in names:
        within = f", and its {others[0]} is at most {pair.margin:g} worse" if others else ""
        return f"{names[pair.verdict]} is better: {' and '.join(leads)}{within}."
    if pair.verdict == paired.TRADE_OFF:
        text = f"a trade-off: {' and '.join(leads)}."
    else:
        text = (
            f"{leads[0]}, but these rows do not show that its {others[0]} is within {pair.margin:g} of "
            "the other's."
        )
    if pair.more_informative:
        text += (
            " At any base rate, both the alerts and the clearances of "
            f"{a if pair.more_informative == 'a' else b} are the more reliable."
        )
    elif pair.f1.verdict in names:
        text += f" By F1, {names[pair.f1.verdict]} is ahead."
    return text


def difference_table(overall: Differences, groups: Mapping[Hashable, Differences], a: str, b: str) -> Table:
    titles = {**TITLES, "fpr": "FPR", "f1": "Best F1" if overall.recall.reason == NO_ANSWERS else "F1"}
    rows = [
        [
            prefix + titles[name],
            cell(each),
            "" if each.only_a is None else f"{each.only_a:,} / {each.only_b:,}",
            p_value(each.p_adjusted),
            named_verdict(each.verdict, a, b),
        ]
        for prefix, pair in [
            ("", overall),
            *((f"{short_name(str(group))}: ", pair) for group, pair in groups.items()),
        ]
        for name in (pair.deciding if prefix else (*paired.RATES, *paired.SUMMARIES))
        if has_figure(each := getattr(pair, name))
    ]
    header = ["Figure", "Difference", "Flagged by one only", "Adjusted p", "Verdict"]
    return without_blank_columns(Table(header, rows, caption=f"{a} minus {b}, on the same rows"))
