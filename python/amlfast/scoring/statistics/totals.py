"""The counted tables, read one slice at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from amlfast.scoring.inputs.rows import GROUPS, Floats, Integers, Rows
from amlfast.scoring.statistics.bootstrap import Counts
from amlfast.scoring.statistics.clusters import cluster_size
from amlfast.scoring.statistics.counting import ALL, TableCounter, TableName, Tables
from amlfast.scoring.statistics.ranking import Curve
from amlfast.scoring.statistics.rates import ClassCounts
from amlfast.scoring.statistics.strata import Strata


@dataclass(frozen=True)
class ClassTotals:
    """One class of one slice. Every table has a row for each unit."""

    # By what the first judge said, and by what the second did, if there is one.
    answers: Floats
    # By judge: its rows in each bin, and its squared errors.
    bins: Mapping[int, Floats]
    errors: Mapping[int, Floats]
    # None if the rows are independent.
    cluster_size: float | None
    # The class's rows in other slices.
    elsewhere: int
    # If the rows are weighted.
    strata: Strata | None = None

    @property
    def rows(self) -> int:
        return int(self.answers.sum())

    def counts(self, table: Floats) -> Counts:
        return Counts(table, self.cluster_size, self.strata)

    def answers_of(self, judge: int) -> ClassCounts:
        return ClassCounts(self.counts(self.answers.sum(axis=2 - judge)), self.elsewhere)


@dataclass(frozen=True)
class Slice:
    """All rows, or those of one group or period."""

    positives: ClassTotals
    negatives: ClassTotals
    # By judge, for those with scores.
    curves: Mapping[int, Curve]
    positive_rows: Rows
    # If they are weighted, the line of the positives' tables that each is in.
    positive_lines: Integers | None = None

    @property
    def classes(self) -> tuple[ClassTotals, ClassTotals]:
        return self.positives, self.negatives

    def has_gap(self, judge: int) -> bool:
        """Whether some stratum has no row that this judge scored."""
        return any(each.counts(each.bins[judge]).has_gap for each in self.classes)

    def has_answers(self, judge: int) -> bool:
        return judge in self.positive_rows.answers

    def is_complete(self, judge: int) -> bool:
        """Whether the judge left out no row, so that its rows have the class mix of all."""
        if judge in self.curves and any(self.curves[judge].unscored):
            return False
        return not (
            self.has_answers(judge) and any(each.answers_of(judge).unanswered for each in self.classes)
        )


class Evidence(NamedTuple):
    """For a test between groups: the flagged and the answered mass of one class, by group and unit."""

    hits: Floats
    rows: Floats
    # By group, the mass of the heaviest row that it could have.
    heaviest: Floats


@dataclass(frozen=True)
class Totals:
    counter: TableCounter
    # Of the positives and of the negatives.
    tables: tuple[Tables, Tables]
    positive_rows: Rows

    @property
    def clustered(self) -> bool:
        return self.positive_rows.clusters is not None

    @cached_property
    def overall(self) -> Slice:
        return self.slice(ALL, 0)

    def both(self, name: TableName) -> list[NDArray[Any]]:
        return [tables[name].totals for tables in self.tables]

    def answers(self, division: str) -> list[NDArray[np.uint32]]:
        """For each class, its rows by slice, unit, the first judge's answer and the second's."""
        divided = self.counter.divisions[division]
        return [
            each.reshape(len(divided), divided.units, 3, -1)
            for each in self.both(TableName(division, "answers"))
        ]

    def evidence(self, side: int) -> Evidence | None:
        """None if a group lacks a stratum, which would skew both its own rate and the others' together."""
        answers = self.answers(GROUPS)[side].sum(axis=3, dtype=float)
        return Evidence(answers[:, :, 0], answers[:, :, :2].sum(axis=2), np.ones(len(answers)))

    def tenths(self, judge: int) -> tuple[Floats, Floats]:
        """By class and tenth of the scale, the mass of the rows and that of their scores."""
        masses, sums = (np.array(self.both(TableName(ALL, kind, judge))) for kind in ("tenths", "scores"))
        return masses, sums

    @cached_property
    def probable(self) -> list[int]:
        """The judges whose scores are all between 0 and 1."""
        tenths = {judge: self.both(TableName(ALL, "tenths", judge)) for judge in self.counter.probable}
        return [judge for judge, (_, of_negatives) in tenths.items() if not of_negatives[-1]]

    @cached_property
    def _members(self) -> dict[str, list[Integers]]:
        """For each division, the places of each slice's positives."""
        members = {}
        for name, division in self.counter.divisions.items():
            slices = division.slices_of(self.positive_rows)
            ends = np.bincount(slices, minlength=len(division)).cumsum()
            members[name] = np.split(np.argsort(slices, kind="stable"), ends[:-1])
        return members

    def slice(self, division: str, number: int) -> Slice:
        curves = {}
        for judge, levels in self.counter.divisions[division].levels.items():
            start, end = levels.starts[number : number + 2]
            positives, negatives = (
                each[start:end] for each in self.both(TableName(division, "levels", judge))
            )
            curves[judge] = Curve.of(levels.scores(number), positives, negatives)
        rows = (
            self.positive_rows
            if division == ALL
            else self.positive_rows.take(self._members[division][number])
        )
        return Slice(self._class(division, number, 0), self._class(division, number, 1), curves, rows)

    def _class(self, division: str, number: int, side: int) -> ClassTotals:
        divided, tables = self.counter.divisions[division], self.tables[side]

        def table(kind: str, judge: int) -> NDArray[Any]:
            return tables[TableName(division, kind, judge)].totals.reshape(-1, divided.units)

        answers = self.answers(division)[side][number].astype(float)
        return ClassTotals(
            answers=answers,
            bins={
                judge: table("bins", judge)[
                    levels.bin_starts[number] : levels.bin_starts[number + 1]
                ].T.astype(float)
                for judge, levels in divided.levels.items()
            },
            errors={judge: table("errors", judge)[number] for judge in self.probable},
            cluster_size=cluster_size(answers.sum(axis=(1, 2)), without_hubs=side == 1)
            if self.clustered
            else None,
            elsewhere=int(self.answers(ALL)[side].sum()) - round(answers.sum()),
        )
