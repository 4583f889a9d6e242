"""The facts of a profile, worked out from the merged summary."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from amlfast.engine.summaries.frequencies import Sketch
from amlfast.profiling import findings
from amlfast.profiling.columns import cells_of, describe
from amlfast.profiling.figures import ColumnProfile
from amlfast.profiling.findings import Finding
from amlfast.profiling.periods import Period, far_off, periods_of
from amlfast.profiling.reducer import Subject, Summary, subjects
from amlfast.profiling.rules import Rule, Spelling
from amlfast.profiling.search import Search
from amlfast.profiling.values import recurring_values, values_of
from amlfast.scan.result import Population
from amlfast.schemas.layout import Layout, export_name

# A longer list of values is a memory of the file, and no rule of thumb.
_MOST_VALUES = 30


@dataclass(frozen=True, repr=False, kw_only=True)
class Facts:
    population: Population
    findings: tuple[Finding, ...]
    rules: tuple[Rule, ...]
    """The best rule of each column that has one, best first. Leaks, identifiers and the time have none."""
    leaks: tuple[Rule, ...]
    """A rule for each column that gives the label away."""
    columns: dict[str, ColumnProfile]
    """By the keys of a sampled row, without the label."""
    correlations: dict[str, dict[str, float | None]]
    """Pearson's r between numeric columns, over the rows where both have a number."""
    periods: tuple[Period, ...]
    odd_periods: tuple[Period, ...]
    out_of_order: int | None
    """Rows that are earlier than the row before them. None without a time column."""

    @property
    def best_rule(self) -> Rule | None:
        """The baseline to beat. None if no rule does better than chance can explain."""
        return self.rules[0] if self.rules else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "population": asdict(self.population),
            "findings": [asdict(finding) for finding in self.findings],
            "best_rule": self.best_rule.to_dict() if self.best_rule else None,
            "rules": [rule.to_dict() for rule in self.rules],
            "leaks": [rule.to_dict() for rule in self.leaks],
            "columns": {key: asdict(column) for key, column in self.columns.items()},
            "correlations": {key: dict(row) for key, row in self.correlations.items()},
            "periods": [asdict(period) for period in self.periods],
            "odd_periods": [asdict(period) for period in self.odd_periods],
            "out_of_order": self.out_of_order,
        }


@np.errstate(all="ignore")
def facts_of(
    summary: Summary, people: Population, layout: Layout, long_numbers: Collection[str] = ()
) -> Facts:
    columns, rules, telling_ids = _columns(summary, people, layout, subjects(layout, long_numbers))
    revealing = [columns[key] for key in map(export_name, layout.schema.revealing) if key in columns]
    leaks = [rule for rule in rules if findings.gives_label_away(rule, people)]
    unfit = {rule.column for rule in leaks} | {column.key for column in revealing}
    fair = [rule for rule in rules if rule.column not in unfit and len(rule.values or ()) <= _MOST_VALUES]
    fair.sort(key=lambda rule: -rule.balanced_accuracy.value)

    timeline = summary.timeline
    periods, steps_back = (periods_of(timeline), timeline.steps_back) if timeline else ((), None)
    odd, time = far_off(periods), [columns[export_name(name)] for name in layout.schema.time]
    return Facts(
        population=people,
        findings=(
            *findings.about_rules(people, fair[0] if fair else None, leaks, revealing),
            *findings.about_time(people, odd, steps_back, time),
            *findings.about_columns(list(columns.values()), telling_ids),
        ),
        rules=tuple(fair),
        leaks=tuple(leaks),
        columns=columns,
        correlations=_correlations(summary, columns),
        periods=periods,
        odd_periods=odd,
        out_of_order=steps_back,
    )


def _columns(
    summary: Summary, people: Population, layout: Layout, wanted: list[Subject]
) -> tuple[dict[str, ColumnProfile], list[Rule], dict[str, Rule]]:
    """Each column, the best rule of each, and any rule on the size of an identifier."""
    plan, counts = layout.plan, summary.counts()
    crowded = {place for (place, _), tally in counts.tallies.items() if isinstance(tally, Sketch)}
    candidates = (
        recurring_values(counts.examples.values(), [wanted[place] for place in crowded]) if crowded else {}
    )
    rows = (people.negatives, people.positives, people.unlabelled)
    columns, rules, telling_ids = {}, [], {}
    for subject, (classes, whole) in zip(wanted, cells_of(summary), strict=True):
        key, tallies = subject.key, [part.tally if part else None for part in classes]
        values = values_of(subject, tallies, candidates.get(key, {}), layout)
        column = columns[key] = describe(subject, classes, whole, rows, values, layout)
        if not (people.positives and people.negatives) or layout.exports[key] in plan.time:
            continue
        search = Search(column, Spelling.of(plan, layout.exports[key]), len(wanted))
        found, ranges = list(search.by_presence()), []
        if whole and whole.numbers and column.all.numbers:
            ranges = list(
                search.by_range([part.numbers if part else None for part in classes[:2]], whole.numbers)
            )
        if not column.identifier:
            found += [*ranges, *(search.by_value(values) if subject.reading != "moment" else ())]
        elif telling := search.best(ranges):
            telling_ids[key] = telling
        if best := search.best(found):
            rules.append(best)
    return columns, rules, telling_ids


def _correlations(summary: Summary, columns: dict[str, ColumnProfile]) -> dict[str, dict[str, float | None]]:
    if not summary.pairs:
        return {}
    keys = np.array(list(columns), object)[summary.pairs.columns].tolist()
    places = {key: place for place, key in enumerate(keys) if columns[key].all.numbers}
    table = (summary.pairs.correlations().round(9) + 0.0).tolist()
    return {
        key: {other: None if math.isnan(table[row][at]) else table[row][at] for other, at in places.items()}
        for key, row in places.items()
        if len(places) > 1
    }
