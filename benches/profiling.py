"""`profile` against Polars and DuckDB.

Each peer computes, by class: missing counts and approximate distinct counts of every column; range,
mean, deviation, quantiles, histogram and outliers of the numeric ones; the rows of each category and
each day; the commonest values of the other columns; and the correlations. It is told in advance which
columns are categories, and it neither checks the order of the rows nor searches for a rule.

Run as a script, this profiles a pickled `Work` with one peer, as a user's own program would.
"""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

import amlfast
import files
import peers

LARGE = 3_000_000_000
# Buckets in each doubling of a number: about as many as amlfast keeps for these files.
STEPS = 64
# Between more columns than this, numpy finds correlations faster than either peer does.
FEW = 8
DUCKDB_TYPES = peers.DUCKDB_TYPES | {
    **dict.fromkeys((pl.Int8, pl.Int32, pl.Int64), "BIGINT"),
    pl.Date: "DATE",
    pl.Time: "TIME",
}


@dataclass
class Work:
    """What amlfast found each column to be."""

    case: files.Case
    numbers: list
    moments: list
    categories: list
    crowded: list
    day: str | None

    @classmethod
    def of(cls, case, found):
        names = [name for name in case.types if name != case.label]
        titles = names if case.types == files.AMLWORLD else [each.title for each in found.columns.values()]
        columns = dict(zip(titles, found.columns.values(), strict=True))
        days = [name for name, each in columns.items() if each.kind in ("date", "datetime")]
        return cls(
            case,
            numbers=[name for name, each in columns.items() if each.all.numbers],
            moments=[name for name, each in columns.items() if isinstance(each.all.minimum, str)],
            categories=[name for name, each in columns.items() if each.all.distinct.exact],
            crowded=[name for name, each in columns.items() if not each.all.distinct.exact],
            day=days[0] if days and found.periods else None,
        )


def polars_queries(work, rows, labels, commonest):
    label, numbers, ranged = work.case.label, pl.col(work.numbers), pl.col(work.numbers + work.moments)

    def counts(*keys):
        return rows.group_by(label, *keys).len()

    classes = [rows.filter(pl.col(label) == each) for each in labels]
    queries = [
        each.select(
            pl.len(),
            pl.all().null_count().name.suffix(" missing"),
            pl.col(work.crowded).to_physical().approx_n_unique().name.suffix(" distinct"),
            ranged.min().name.suffix(" min"),
            ranged.max().name.suffix(" max"),
            numbers.mean().name.suffix(" mean"),
            numbers.std().name.suffix(" deviation"),
        )
        for each in classes
    ]
    # Quantiles, histogram and outliers all follow from counts in logarithmic buckets, as in amlfast.
    for column in (pl.col(name).cast(pl.Float64) for name in work.numbers if name in work.crowded):
        queries.append(counts((column.abs().log(2) * STEPS).floor().cast(pl.Int32, strict=False)))
    queries += [counts(pl.col(work.day).dt.date())] if work.day else []
    queries += [counts(*work.categories)] if len(work.categories) <= 3 else map(counts, work.categories)
    if 1 < len(work.numbers) <= FEW:
        pairs = itertools.combinations(work.numbers, 2)
        queries.append(rows.select(pl.corr(a, b).alias(f"{a} {b}") for a, b in pairs))
    for name, each in itertools.product(work.crowded * commonest, classes):
        queries.append(each.group_by(name).len().top_k(10, by="len"))
    return queries


def numpy_products(frame):
    """The sums from which the correlations follow, each over the rows where both cells are given."""
    sums = 0
    for part in frame.iter_slices(1 << 14):
        values = part.to_numpy()
        if not any(part.null_count().row(0)):
            sums += values.T @ values
            continue
        present, values = (values == values).astype(float), np.nan_to_num(values)
        pairs = ((present, present), (values, present), (values * values, present), (values, values))
        sums += np.array([left.T @ right for left, right in pairs])
    return sums


def polars_profile(work, labels, commonest, in_memory):
    rows = peers.polars_scan(work.case)
    if in_memory or len(work.numbers) > FEW:
        frame = rows.collect(engine="streaming")
        rows = frame.lazy()
    if len(work.numbers) > FEW:
        numpy_products(frame.select(work.numbers))
    queries = polars_queries(work, rows, labels, commonest)
    if in_memory:
        return [query.collect(engine="streaming") for query in queries]
    return pl.collect_all(queries, engine="streaming")


def duckdb_profile(work, commonest):
    """It is spared the correlations of a wide file, which would take it minutes."""

    def each(form, names):
        return [form.format(f'"{name}"') for name in names]

    case = work.case
    parts = each("count({})", work.crowded + work.categories)
    parts += each("approx_count_distinct({})", work.crowded)
    parts += each("approx_top_k({}, 10)", work.crowded * commonest)
    parts += each("min({0}), max({0})", work.numbers + work.moments)
    parts += each("avg({0}), stddev({0})", work.numbers)
    measures = [name for name in work.numbers if name in work.crowded]
    parts += each(f"histogram(floor(log2(abs({{}}) + 1e-300) * {STEPS})::int)", measures)
    parts += each("histogram({})", work.categories) + each("histogram({}::date)", filter(None, [work.day]))
    pairs = itertools.combinations(work.numbers * (len(work.numbers) <= 4 * FEW), 2)
    parts += [f'covar_pop("{a}", "{b}")' for a, b in pairs]
    columns = {name: DUCKDB_TYPES.get(kind, "TIMESTAMP") for name, kind in case.types.items()}
    source = f"""read_csv('{case.path}', header=true, auto_detect=false, escape='"', columns={columns})"""
    return peers.duckdb_run(f'select "{case.label}", {", ".join(parts)} from {source} group by 1')


def contenders(case, source, commonest=True):
    found = amlfast.profile(source, progress=False, **case.options)
    work = Work.of(case, found)
    labels = peers.polars_scan(case).select(case.label).head(10**5).unique().collect().to_series()
    # On a wide file, running all the queries at once runs out of memory.
    at_once = {"Polars, at once": partial(polars_profile, work, labels, commonest, in_memory=False)}
    return (at_once if len(case.types) < 40 else {}) | {
        "Polars, in memory": partial(polars_profile, work, labels, commonest, in_memory=True),
        "DuckDB": partial(duckdb_profile, work, commonest),
    }
