"""One column's part of a summary: the few facts that rules and findings need, and all its figures."""

import functools
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from amlfast.engine.plan import CLASSES, NEGATIVE, POSITIVE
from amlfast.engine.summaries import frequencies, moments
from amlfast.engine.summaries.buckets import NO_BUCKETS, Buckets
from amlfast.engine.summaries.frequencies import NONE, Sketch
from amlfast.engine.summaries.moments import Numbers
from amlfast.profiling.distributions import Distribution, bin_edges
from amlfast.profiling.figures import (
    Category,
    ColumnProfile,
    ColumnStats,
    CommonValue,
    Figure,
    Value,
    rounded,
)
from amlfast.profiling.reducer import Subject, Summary
from amlfast.profiling.values import Values, values_of
from amlfast.scan.batch import moment_text
from amlfast.schemas.layout import Layout

_COMMONEST = 10
# A numeric column with more values than this is a measurement, and not a set of categories.
_NUMERIC_CATEGORIES = 50
_FEWEST_IDS = 20
_ID_NAME = re.compile(
    r"(?i:(?<![a-z])(id|uuid|key|ref|reference|index|idx|row|seq|no|nr|num|number)$)|[a-z](ID|Id)$"
)


LABELLED = (NEGATIVE, POSITIVE)


class ColumnSummary:
    """Lists go by verdict. A method that takes `classes`, some verdicts, pools their cells."""

    def __init__(
        self,
        subject: Subject,
        place: int,
        summary: Summary,
        rows: Sequence[int],
        candidates: Mapping[int, bytes],
        layout: Layout,
    ) -> None:
        counts = summary.counts()
        self.subject, self.key, self.rows, self._layout = subject, subject.key, rows, layout
        self._sizes = summary.sizes
        self._frequencies = [counts.frequencies.get((place, label), NONE) for label in CLASSES]
        self._buckets = [counts.buckets.get((place, label), NO_BUCKETS) for label in CLASSES]
        # For dates and times, only what `moments.time_range` reads. The last is of all classes.
        self._numbers = list(map(Numbers.of, summary.pooled_moments[place].tolist()))
        self.present = [each.rows for each in self._frequencies]
        self.values = values_of(subject, self._frequencies, candidates, layout)
        self.distinct = self._distinct(CLASSES)

        # None unless most cells are numbers.
        self.numbers = self._numbers[-1] if subject.numeric else None
        if self.numbers and self.numbers.rows * 2 <= sum(self.present):
            self.numbers = None
        self.identifier = subject.reading != "moment" and self._is_identifier()
        is_text = subject.reading in ("hash", "code") and not self.numbers
        is_few = subject.reading != "moment" and self.distinct.value <= _NUMERIC_CATEGORIES
        self.categorical = (is_text or is_few) and not self.identifier

    @property
    def title(self) -> str:
        return self._layout.title(self._layout.exports[self.key])

    @property
    def has_categories(self) -> bool:
        return self.categorical and bool(self.missing(LABELLED) or self.values.sure(LABELLED).any())

    def missing(self, classes: Sequence[int]) -> int:
        return sum(self.rows[label] - self.present[label] for label in classes)

    def buckets(self, classes: Sequence[int]) -> Buckets:
        parts = [self._buckets[label] for label in classes]
        return functools.reduce(lambda a, b: a.merge(b, sys.maxsize), parts)

    def _distinct(self, classes: Sequence[int]) -> Figure:
        if all(self.values.complete[label] for label in classes):
            return Figure(int(np.count_nonzero(self.values.of(classes)[0])))
        parts = [self._frequencies[label] for label in classes if self.present[label]]
        sketch = functools.reduce(Sketch.merge, (frequencies.sketched(each, self._sizes) for each in parts))
        estimate, error = sketch.distinct()
        return Figure(min(round(estimate), sum(self.present[label] for label in classes)), math.ceil(error))

    def _is_identifier(self) -> bool:
        # Oversampling repeats the ids of the smaller class, so the larger one decides.
        larger = max(LABELLED, key=self.present.__getitem__)
        present, numbers = self.present[larger], self.numbers and self._numbers[larger]
        if present < _FEWEST_IDS or (numbers and self.numbers and not self.numbers.whole):
            return False
        distinct = self._distinct([larger])
        if distinct.value + distinct.error < 0.99 * present:
            return False
        # One value in most rows of the other class is a stand-in, which may give the label away.
        for label in LABELLED:
            if self.values.sure([label]).max(initial=0) > max(self.rows[label] / 2, _FEWEST_IDS):
                return False
        if not numbers or _ID_NAME.search(self.key):
            return True
        # Amounts may all differ too, but whole numbers that lie this close together were counted out.
        quantiles = Distribution.of(self._buckets[larger], numbers).quantiles()
        return quantiles[0.75].value - quantiles[0.25].value <= 2 * present

    @np.errstate(all="ignore")
    def profile(self) -> ColumnProfile:
        declared, buckets = self.key in self._layout.declared, [*self._buckets, self.buckets(CLASSES)]
        edges = bin_edges(buckets[-1], self.numbers) if self.numbers else None
        normal, suspicious, unlabelled, overall = (
            self._stats(*each, edges)
            for each in zip([*([label] for label in CLASSES), CLASSES], self._numbers, buckets, strict=True)
        )
        return ColumnProfile(
            key=self.key,
            title=self.title,
            kind="number" if self.numbers and not declared else self._layout.kinds[self.key],
            declared=declared,
            identifier=self.identifier,
            all=overall,
            normal=normal,
            suspicious=suspicious,
            unlabelled=unlabelled if unlabelled.rows else None,
            categories=_categories(self.values, normal, suspicious) if self.categorical else (),
            label_correlation=_label_correlation(*self._numbers[:2]) if self.numbers else None,
        )

    def _stats(
        self, classes: Sequence[int], numbers: Numbers | None, buckets: Buckets, edges: list[float] | None
    ) -> ColumnStats:
        rows, missing = sum(self.rows[label] for label in classes), self.missing(classes)
        counts, errors = self.values.of(classes)
        figures: dict[str, Any] = {}
        if numbers and self.subject.reading == "moment":
            kind = self._layout.kinds[self.key]
            figures["minimum"], figures["maximum"] = (
                moment_text(at, kind) for at in moments.time_range(numbers)
            )
        elif numbers and edges:
            figures = _of_numbers(numbers, Distribution.of(buckets, numbers), edges)
        return ColumnStats(
            rows=rows,
            missing=missing,
            missing_rate=missing / rows if rows else None,
            distinct=self._distinct(classes),
            commonest=tuple(
                CommonValue(self.values.values[at], Figure(int(counts[at]), int(errors[at])))
                for at in self.values.commonest(classes)[:_COMMONEST].tolist()
            ),
            **figures,
        )


def _of_numbers(numbers: Numbers, distribution: Distribution, edges: list[float]) -> dict[str, object]:
    """Those fields of `ColumnStats`."""
    spread = math.sqrt(numbers.squares / (numbers.rows - 1)) if numbers.rows > 1 else math.nan
    # A mean near zero is what is left after large sums cancel, so its digits count from the spread.
    mean = round(numbers.mean, 11 - math.floor(math.log10(spread))) if 0 < spread < math.inf else numbers.mean
    return {
        "numbers": numbers.rows,
        "minimum": numbers.minimum,
        "maximum": numbers.maximum,
        "mean": rounded(mean, 12),
        "deviation": rounded(spread),
        "quantiles": distribution.quantiles(),
        "histogram": distribution.histogram(edges),
        "outliers": distribution.outliers(),
    }


def _categories(values: Values, normal: ColumnStats, suspicious: ColumnStats) -> tuple[Category, ...]:
    labelled = list(LABELLED)
    places = values.commonest(labelled)
    names: list[Value | None] = [values.values[at] for at in places.tolist()]
    counts, errors = values.counts[labelled][:, places], values.errors[labelled][:, places]
    if missing := normal.missing + suspicious.missing:
        at = int((counts.sum(0) >= missing).sum())
        names.insert(at, None)
        counts = np.insert(counts, at, [normal.missing, suspicious.missing], 1)
        errors = np.insert(errors, at, 0, 1)
    rows, positives, sides = counts.sum(0), counts[POSITIVE], np.array([[-1], [1]])
    ends = (positives + sides * errors[POSITIVE]).clip(0) / np.maximum(
        rows + sides * (errors[POSITIVE] - errors[NEGATIVE]), 1
    )
    rates = positives / rows
    figures = [
        (rows, errors.sum(0)),
        (positives, errors[POSITIVE]),
        (rates, np.abs(np.minimum(ends, 1) - rates).max(0)),
    ]
    # Most of many categories have the same small counts, and can share their figures.
    shared = (map(functools.cache(Figure), a.tolist(), b.tolist(), strict=False) for a, b in figures)
    return tuple(map(Category, names, *shared, strict=False))


def _label_correlation(normal: Numbers | None, suspicious: Numbers | None) -> float | None:
    """Pearson's r with a label of 0 or 1 follows from the means and spreads of the two classes."""
    if not normal or not suspicious:
        return None
    weight = normal.rows * suspicious.rows / (normal.rows + suspicious.rows)
    between = (suspicious.mean - normal.mean) * math.sqrt(weight)
    total = math.sqrt(normal.squares + suspicious.squares + between * between)
    return round(between / total, 9) + 0.0 if 0 < total < math.inf else None
