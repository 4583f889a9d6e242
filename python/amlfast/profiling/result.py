"""The facts of a profile, worked out from the merged summary."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from amlfast.engine.plan import UNLABELLED
from amlfast.engine.summaries.buckets import Buckets
from amlfast.engine.summaries.frequencies import Sketch
from amlfast.profiling.columns import Cells, buckets_of, cells_of, describe
from amlfast.profiling.figures import ColumnProfile
from amlfast.profiling.findings import (
    ProfileFinding,
    about_columns,
    about_labels,
    about_rules,
    about_time,
    about_wording,
)
from amlfast.profiling.masking import is_personal, masked_baseline, masked_column, masked_rule
from amlfast.profiling.periods import Period, far_off, periods_of
from amlfast.profiling.reducer import Subject, Summary, subjects
from amlfast.profiling.rules import CellFormat, Rule
from amlfast.profiling.search import Search
from amlfast.profiling.values import Values, recurring_values, revealing_texts, values_of
from amlfast.reports.masking import is_masking
from amlfast.scan.result import Population
from amlfast.schemas.layout import Layout, export_name
from amlfast.schemas.leaks import gives_label_away
from amlfast.schemas.privacy import mask_of
from amlfast.schemas.schema import Schema

# A longer list of values is a memory of the file, and no rule of thumb.
_MOST_VALUES = 30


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
    columns: dict[str, ColumnProfile]
    correlations: dict[str, dict[str, float | None]]
    periods: tuple[Period, ...]
    odd_periods: tuple[Period, ...]
    out_of_order: int | None
    # Rules on the size of an identifier.
    _id_rules: tuple[Rule, ...]
    # Columns of many texts, whose wording gives the label away.
    _worded: tuple[str, ...]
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
            *about_columns(list(self.columns.values()), self._id_rules),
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
            columns={key: masked_column(column, masks[key]) for key, column in self.columns.items()},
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
    found, schema = _columns(summary, population, layout, subjects(layout, long_numbers)), layout.schema
    leaks = [rule for rule in found.rules if _is_leak(rule, population)]
    unfit = {*(rule.column for rule in leaks), *map(export_name, schema.revealing)}
    fair = [
        rule
        for rule in found.rules
        if rule.column not in {*unfit, *found.worded} and len(rule.values or ()) <= _MOST_VALUES
    ]
    periods = periods_of(summary.timeline) if summary.timeline else ()
    return Facts(
        population=population,
        rules=tuple(sorted(fair, key=lambda rule: -rule.balanced_accuracy.value)),
        leaks=tuple(leaks),
        labelled_where=max(found.labelling, key=lambda rule: rule.balanced_accuracy.value, default=None),
        columns=found.columns,
        correlations=_correlations(summary, found.columns),
        periods=periods,
        odd_periods=far_off(periods),
        out_of_order=summary.timeline.steps_back if summary.timeline else None,
        _id_rules=tuple(found.id_rules),
        _worded=tuple(key for key in found.worded if key not in unfit),
        _schema=schema,
    )


def _is_leak(rule: Rule, population: Population) -> bool:
    positives, negatives = population.positives, population.negatives
    return gives_label_away(rule.recall.value * positives, rule.fpr.value * negatives, positives, negatives)


@dataclass
class _Described:
    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    # Each column's best rule for the label, for the label by an identifier's size, and for having a label.
    rules: list[Rule] = field(default_factory=list)
    id_rules: list[Rule] = field(default_factory=list)
    labelling: list[Rule] = field(default_factory=list)
    worded: list[str] = field(default_factory=list)


def _columns(summary: Summary, population: Population, layout: Layout, wanted: list[Subject]) -> _Described:
    plan, counts, found = layout.plan, summary.counts(), _Described()
    crowded = {place for (place, _), counted in counts.frequencies.items() if isinstance(counted, Sketch)}
    candidates = (
        recurring_values(counts.examples.values(), [wanted[place] for place in crowded]) if crowded else {}
    )
    rows = (population.negatives, population.positives, population.unlabelled)
    for subject, (classes, whole) in zip(wanted, cells_of(summary), strict=True):
        key, frequencies = subject.key, [part.frequencies if part else None for part in classes]
        values = values_of(subject, frequencies, candidates.get(key, {}), layout)
        column = found.columns[key] = describe(subject, classes, whole, rows, values, layout)
        if layout.exports[key] in plan.time:
            continue
        search = Search(column, CellFormat.of(plan, layout.exports[key]), len(wanted))
        by_value = None if subject.reading == "moment" or column.identifier else values
        if population.positives and population.negatives:
            ranges = _ranges(search, [buckets_of([part]) for part in classes[:UNLABELLED]], whole)
            if column.identifier:
                found.id_rules += search.best(ranges)
                ranges = []
            elif ranges and is_personal(column, mask_of(layout.schema, key)):
                # A range of card numbers is no rule of thumb, and a saved baseline could not hide its ends.
                ranges = [rule for rule in ranges if _is_leak(rule, population)]
            found.rules += search.best([*search.by_presence(), *ranges, *search.by_value(by_value)])
        if population.rows and population.unlabelled:
            found.labelling += _labelling(search, classes, whole, by_value)
    texts = [
        key for key, each in found.columns.items() if layout.kinds[key] == "text" and not each.all.numbers
    ]
    found.worded = revealing_texts(
        counts.examples, [key for key in texts if not found.columns[key].categories]
    )
    return found


def _ranges(search: Search, classes: Sequence[Buckets | None], whole: Cells | None) -> list[Rule]:
    if not (whole and whole.numbers and search.column.all.numbers):
        return []
    return list(search.by_range(classes, whole.numbers))


def _labelling(
    search: Search, classes: Sequence[Cells | None], whole: Cells | None, values: Values | None
) -> list[Rule]:
    """The same search, with the unlabelled rows for normal ones, and all others for suspicious ones."""
    column = search.column
    assert column.unlabelled
    labelled = replace(
        column.all,
        rows=column.all.rows - column.unlabelled.rows,
        missing=column.all.missing - column.unlabelled.missing,
    )
    search = replace(search, column=replace(column, normal=column.unlabelled, suspicious=labelled))
    if values:
        counts, errors = (
            np.array([each[UNLABELLED], each[:UNLABELLED].sum(0)]) for each in (values.counts, values.errors)
        )
        complete = [values.complete[UNLABELLED], all(values.complete[:UNLABELLED])]
        values = Values(values.values, counts, errors, complete)
    ranges = _ranges(search, [buckets_of(classes[UNLABELLED:]), buckets_of(classes[:UNLABELLED])], whole)
    return search.best([*search.by_presence(), *ranges, *search.by_value(values)])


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
