"""A `ColumnProfile` of figures from the summary of its cells."""

import functools
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.engine.plan import CLASSES, NEGATIVE, POSITIVE
from amlfast.engine.summaries import frequencies, moments
from amlfast.engine.summaries.buckets import NO_BUCKETS, Buckets
from amlfast.engine.summaries.frequencies import Frequencies, Sketch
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
from amlfast.profiling.values import Values
from amlfast.scan.batch import moment_text
from amlfast.schemas.layout import Layout

_COMMONEST = 10
# A numeric column with more values than this is a measurement, and not a set of categories.
_NUMERIC_CATEGORIES = 50
_FEWEST_IDS = 20
_ID_NAME = re.compile(
    r"(?i:(?<![a-z])(id|uuid|key|ref|reference|index|idx|row|seq|no|nr|num|number)$)|[a-z](ID|Id)$"
)


@dataclass(frozen=True, slots=True)
class Cells:
    """The cells that are not missing, in one class of one column or in all. There is at least one."""

    count: int
    frequencies: Frequencies
    # For dates and times, only what `moments.time_range` reads.
    numbers: Numbers | None


def cells_of(summary: Summary) -> Iterator[tuple[list[Cells | None], Cells | None]]:
    """For each subject: its classes, and all of them together. What is exact in each class stays exact."""
    counts, roomy = summary.counts(), replace(summary.sizes, values=sys.maxsize)
    pooled = functools.reduce(moments.merge, summary.moments.swapaxes(0, 1))

    def cells(place: int, labels: Iterable[int], sums: list[float]) -> Cells | None:
        found = [(place, label) for label in labels if (place, label) in counts.frequencies]
        if not found:
            return None
        merged = functools.reduce(
            lambda a, b: frequencies.merge(a, b, roomy), (counts.frequencies[at] for at in found)
        )
        parts = (counts.buckets.get(at, NO_BUCKETS) for at in found)
        buckets = functools.reduce(lambda a, b: a.merge(b, sys.maxsize), parts)
        count, least, most, mean, squares, whole = sums
        numbers = Numbers(int(count), least, most, mean, squares, bool(whole), buckets) if count else None
        return Cells(merged.rows, merged, numbers)

    for place, (classes, whole) in enumerate(zip(summary.moments.tolist(), pooled.tolist(), strict=True)):
        yield [cells(place, [label], classes[label]) for label in CLASSES], cells(place, CLASSES, whole)


def buckets_of(classes: Sequence[Cells | None]) -> Buckets | None:
    """The numbers of some classes together."""
    parts = [part.numbers.buckets for part in classes if part and part.numbers]
    return functools.reduce(lambda a, b: a.merge(b, sys.maxsize), parts) if parts else None


def describe(
    subject: Subject,
    classes: Sequence[Cells | None],
    whole: Cells | None,
    rows: Sequence[int],
    values: Values,
    layout: Layout,
) -> ColumnProfile:
    """`classes` and `rows` go by verdict, and `whole` is the classes pooled."""
    kind, numbers = layout.kinds[subject.key], whole.numbers if whole else None
    declared = subject.key in layout.declared
    if not (subject.numeric and whole and numbers and numbers.count * 2 > whole.count):
        numbers = None
    edges = bin_edges(numbers) if numbers else None

    def figures(part: Cells | None, members: list[int]) -> ColumnStats:
        total, present = sum(rows[label] for label in members), part.count if part else 0
        counts, errors = values.counts[members].sum(0), values.errors[members].sum(0)
        found = ColumnStats(
            rows=total,
            missing=total - present,
            missing_rate=(total - present) / total if total else None,
            distinct=_distinct(part, counts),
            commonest=tuple(
                CommonValue(values.values[at], Figure(int(counts[at]), int(errors[at])))
                for at in values.commonest(members)[:_COMMONEST].tolist()
            ),
        )
        if part and part.numbers and subject.reading == "moment":
            least, most = (moment_text(at, kind) for at in moments.time_range(part.numbers))
            return replace(found, minimum=least, maximum=most)
        return _with_numbers(found, part.numbers, edges) if part and part.numbers and edges else found

    overall = figures(whole, [0, 1, 2])
    normal, suspicious, unlabelled = (figures(part, [label]) for label, part in enumerate(classes))
    categorical = subject.reading in ("hash", "code") and not numbers
    categorical |= subject.reading != "moment" and overall.distinct.value <= _NUMERIC_CATEGORIES
    identifier = subject.reading != "moment" and _is_identifier(subject.key, normal, suspicious, numbers)
    return ColumnProfile(
        key=subject.key,
        title=layout.title(layout.exports[subject.key]),
        kind="number" if numbers and not declared else kind,
        declared=declared,
        identifier=identifier,
        all=overall,
        normal=normal,
        suspicious=suspicious,
        unlabelled=unlabelled if unlabelled.rows else None,
        categories=_categories(values, normal, suspicious) if categorical and not identifier else (),
        label_correlation=_label_correlation(classes) if numbers else None,
    )


def _distinct(part: Cells | None, counts: Array) -> Figure:
    if not part or not isinstance(part.frequencies, Sketch):
        return Figure(int(np.count_nonzero(counts)))
    estimate, error = part.frequencies.distinct()
    return Figure(min(round(estimate), part.count), math.ceil(error))


def _with_numbers(found: ColumnStats, numbers: Numbers, edges: list[float]) -> ColumnStats:
    distribution = Distribution.of(numbers)
    spread = math.sqrt(numbers.squares / (numbers.count - 1)) if numbers.count > 1 else math.nan
    # A mean near zero is what is left after large sums cancel, so its digits count from the spread.
    mean = round(numbers.mean, 11 - math.floor(math.log10(spread))) if 0 < spread < math.inf else numbers.mean
    return replace(
        found,
        numbers=numbers.count,
        minimum=numbers.minimum,
        maximum=numbers.maximum,
        mean=rounded(mean, 12),
        deviation=rounded(spread),
        quantiles=distribution.quantiles(),
        histogram=distribution.histogram(edges),
        outliers=distribution.outliers(),
    )


def _is_identifier(key: str, normal: ColumnStats, suspicious: ColumnStats, numbers: Numbers | None) -> bool:
    # Oversampling repeats the ids of the smaller class, so the larger one decides.
    larger = max(normal, suspicious, key=lambda figures: figures.rows - figures.missing)
    present = larger.rows - larger.missing
    if present < _FEWEST_IDS or larger.distinct.value + larger.distinct.error < 0.99 * present:
        return False
    # One value in most rows of the other class is a stand-in, which may give the label away.
    for figures in (normal, suspicious):
        if figures.commonest and figures.commonest[0].rows.value > max(figures.rows / 2, _FEWEST_IDS):
            return False
    if not numbers or not larger.quantiles:
        return True
    # Amounts may all differ too, but whole numbers that lie this close together were counted out.
    close = larger.quantiles[0.75].value - larger.quantiles[0.25].value <= 2 * present
    return numbers.whole and (close or bool(_ID_NAME.search(key)))


def _categories(values: Values, normal: ColumnStats, suspicious: ColumnStats) -> tuple[Category, ...]:
    labelled = [NEGATIVE, POSITIVE]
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
    shared = (map(functools.cache(Figure), a.tolist(), b.tolist()) for a, b in figures)
    return tuple(map(Category, names, *shared))


def _label_correlation(classes: Sequence[Cells | None]) -> float | None:
    """Pearson's r with a label of 0 or 1 follows from the means and spreads of the two classes."""
    normal, suspicious = (part.numbers if part else None for part in classes[:2])
    if not normal or not suspicious:
        return None
    weight = normal.count * suspicious.count / (normal.count + suspicious.count)
    between = (suspicious.mean - normal.mean) * math.sqrt(weight)
    total = math.sqrt(normal.squares + suspicious.squares + between * between)
    return round(between / total, 9) + 0.0 if 0 < total < math.inf else None
