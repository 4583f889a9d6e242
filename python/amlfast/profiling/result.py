"""The facts of a profile, worked out from the merged summary."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from amlfast.engine.plan import NEGATIVE, POSITIVE, UNLABELLED
from amlfast.engine.summaries.frequencies import Sketch
from amlfast.profiling.columns import LABELLED, ColumnSummary
from amlfast.profiling.figures import ColumnProfile, Columns
from amlfast.profiling.findings import (
    Kind,
    ProfileFinding,
    about_columns,
    about_id_rules,
    about_labels,
    about_rules,
    about_time,
    about_wording,
    remarks_on,
)
from amlfast.profiling.masking import is_personal, masked_baseline, masked_column, masked_rule
from amlfast.profiling.periods import Period, far_off, periods_of
from amlfast.profiling.reducer import Summary, subjects
from amlfast.profiling.rules import Rule
from amlfast.profiling.search import Search
from amlfast.profiling.values import recurring_values, revealing_texts
from amlfast.reports.masking import is_masking
from amlfast.scan.result import Population
from amlfast.schemas.layout import Layout, export_name
from amlfast.schemas.leaks import gives_label_away
from amlfast.schemas.privacy import mask_of
from amlfast.schemas.schema import Schema

# A longer list of values is a memory of the file, and no rule of thumb.
_MOST_VALUES = 30
# An identifier whose size reaches this balanced accuracy is worth a warning.
_TELLING = 0.6
# Every column is searched for rules. The figures of those after so many wait until they are asked for.
_DESCRIBED = 64


@dataclass(frozen=True, repr=False, kw_only=True)
class Facts:
    """What a profile found.

    Attributes:
        population: The counts of the source.
        rules: The best rule of each column that has one, best first. Leaks, identifiers and the time
            have none.
        leaks: A rule for each column that gives the label away.
        labelled_where: The rule that best tells labelled rows from unlabelled ones, if any beats chance.
            Its `recall` is of the labelled rows, and its `fpr` of the others.
        columns: Each column but the label, by its key in a sampled row.
        correlations: Pearson's r between numeric columns, over the rows where both have a number.
        periods: The rows and label rate of each day.
        odd_periods: The stretches of time whose label rate is far off.
        out_of_order: The rows that are earlier than the row before them. None without a time column.
    """

    population: Population
    rules: tuple[Rule, ...]
    leaks: tuple[Rule, ...]
    labelled_where: Rule | None
    columns: Mapping[str, ColumnProfile]
    correlations: dict[str, dict[str, float | None]]
    periods: tuple[Period, ...]
    odd_periods: tuple[Period, ...]
    out_of_order: int | None
    # Rules on the size of an identifier.
    _id_rules: tuple[Rule, ...]
    # Columns of many texts, whose wording gives the label away.
    _worded: tuple[str, ...]
    # The findings that only list columns.
    _remarks: tuple[ProfileFinding, ...]
    _schema: Schema

    @property
    def findings(self) -> tuple[ProfileFinding, ...]:
        """What a reader should know before anything else."""
        revealing, time = (
            [self.columns[key] for key in map(export_name, names) if key in self.columns]
            for names in (self._schema.revealing, self._schema.time)
        )
        return (
            *about_labels(self.population, self.labelled_where),
            *about_wording([self.columns[key] for key in self._worded]),
            *about_rules(self.population, self.best_rule, self.leaks, revealing),
            *about_time(self.population, self.odd_periods, self.out_of_order, time),
            *about_id_rules(self._id_rules),
            *self._remarks,
        )

    def _as_shown(self) -> Self:
        """With its values masked, while a report is being saved."""
        if not is_masking():
            return self
        masks = {key: mask_of(self._schema, key) for key in self.columns}

        def masked(rule: Rule) -> Rule:
            return masked_rule(rule, masks[rule.column], self.columns[rule.column])

        return replace(
            self,
            rules=tuple(
                masked_baseline(each, masks[each.column], self.columns[each.column]) for each in self.rules
            ),
            leaks=tuple(map(masked, self.leaks)),
            labelled_where=self.labelled_where and masked(self.labelled_where),
            columns=Columns(self.columns, lambda key: masked_column(self.columns[key], masks[key])),
            _id_rules=tuple(map(masked, self._id_rules)),
        )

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
            "labelled_where": self.labelled_where and self.labelled_where.to_dict(),
            "columns": {key: asdict(column) for key, column in self.columns.items()},
            "correlations": {key: dict(row) for key, row in self.correlations.items()},
            "periods": [asdict(period) for period in self.periods],
            "odd_periods": [asdict(period) for period in self.odd_periods],
            "out_of_order": self.out_of_order,
        }


@np.errstate(all="ignore")
def facts_of(
    summary: Summary, population: Population, layout: Layout, long_numbers: Collection[str] = ()
) -> Facts:
    wanted, counts, schema = subjects(layout, long_numbers), summary.counts(), layout.schema
    crowded = {place for (place, _), counted in counts.frequencies.items() if isinstance(counted, Sketch)}
    recurring = recurring_values(counts.examples.values(), [wanted[at] for at in crowded]) if crowded else {}
    rows = (population.negatives, population.positives, population.unlabelled)
    places = {subject.key: place for place, subject in enumerate(wanted)}

    def column(key: str) -> ColumnSummary:
        return ColumnSummary(wanted[places[key]], places[key], summary, rows, recurring.get(key, {}), layout)

    found = _Found()
    for key in places:
        found.add(column(key), population, layout)
    columns: Mapping[str, ColumnProfile] = found.columns
    if len(columns) < len(places):
        columns = Columns(places, lambda key: column(key).profile(), columns)
    worded = revealing_texts(counts.examples, found.texts)
    leaks = [rule for rule in found.rules if _is_leak(rule, population)]
    unfit = {*(rule.column for rule in leaks), *map(export_name, schema.revealing)}
    fair = [
        rule
        for rule in found.rules
        if rule.column not in unfit and rule.column not in worded and len(rule.values or ()) <= _MOST_VALUES
    ]
    periods = periods_of(summary.timeline) if summary.timeline else ()
    return Facts(
        population=population,
        rules=tuple(sorted(fair, key=lambda rule: -rule.balanced_accuracy.value)),
        leaks=tuple(leaks),
        labelled_where=max(found.labelling, key=lambda rule: rule.balanced_accuracy.value, default=None),
        columns=columns,
        correlations=_correlations(summary, list(places), found.numeric),
        periods=periods,
        odd_periods=far_off(periods),
        out_of_order=summary.timeline.steps_back if summary.timeline else None,
        _id_rules=tuple(found.id_rules),
        _worded=tuple(key for key in worded if key not in unfit),
        _remarks=tuple(about_columns(found.remarks)),
        _schema=schema,
    )


def _is_leak(rule: Rule, population: Population) -> bool:
    positives, negatives = population.positives, population.negatives
    return gives_label_away(rule.recall.value * positives, rule.fpr.value * negatives, positives, negatives)


@dataclass
class _Found:
    """What the columns so far have shown."""

    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    # Each column's best rule for the label, for the label by an identifier's size, and for having a label.
    rules: list[Rule] = field(default_factory=list)
    id_rules: list[Rule] = field(default_factory=list)
    labelling: list[Rule] = field(default_factory=list)
    remarks: dict[Kind, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    numeric: set[str] = field(default_factory=set)
    # The columns of too many texts to list.
    texts: list[str] = field(default_factory=list)

    def add(self, column: ColumnSummary, population: Population, layout: Layout) -> None:
        key = column.key
        if len(self.columns) < _DESCRIBED:
            self.columns[key] = column.profile()
        if column.numbers:
            self.numeric.add(key)
        elif layout.kinds[key] == "text" and not column.has_categories:
            self.texts.append(key)
        for kind in remarks_on(column):
            self.remarks[kind][key] = column.title
        if layout.exports[key] in layout.plan.time:
            return
        if population.positives and population.negatives:
            self._search_label(column, population, layout)
        if population.rows and population.unlabelled:
            search = Search(column, ([UNLABELLED], LABELLED), layout)
            self.labelling += search.best([*search.by_presence(), *search.by_range(), *search.by_value()])

    def _search_label(self, column: ColumnSummary, population: Population, layout: Layout) -> None:
        search = Search(column, ([NEGATIVE], [POSITIVE]), layout)
        ranges = list(search.by_range())
        if column.identifier:
            if telling := [rule for rule in search.best(ranges) if rule.balanced_accuracy.value >= _TELLING]:
                self.id_rules += telling
                del self.remarks["identifier"][column.key]
            ranges = []
        elif (
            ranges
            and column.numbers
            and is_personal(column.numbers.minimum, mask_of(layout.schema, column.key))
        ):
            # A range of card numbers is no rule of thumb, and a saved baseline could not hide its ends.
            ranges = [rule for rule in ranges if _is_leak(rule, population)]
        self.rules += search.best([*search.by_presence(), *ranges, *search.by_value()])


def _correlations(summary: Summary, keys: list[str], numeric: set[str]) -> dict[str, dict[str, float | None]]:
    if not summary.pairs:
        return {}
    places = {keys[at]: place for place, at in enumerate(summary.pairs.columns) if keys[at] in numeric}
    table = (summary.pairs.correlations().round(9) + 0.0).tolist()
    return {
        key: {other: None if math.isnan(table[row][at]) else table[row][at] for other, at in places.items()}
        for key, row in places.items()
        if len(places) > 1
    }
