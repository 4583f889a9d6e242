"""A profile in Polars. It imports no more than a user's own script would, so it can be timed as one."""

import itertools

import polars as pl

# Buckets in each doubling of a number: about as many as amlfast keeps for these files.
STEPS = 64
# Between more columns than this, numpy finds correlations faster than Polars does.
FEW = 8


def polars_queries(work, rows, commonest):
    label, numbers, ranged = work.label, pl.col(work.numbers), pl.col(work.numbers + work.moments)

    def counts(*keys):
        return rows.group_by(label, *keys).len()

    classes = [rows.filter(pl.col(label) == each) for each in work.labels]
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
    import numpy as np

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


def profile(work, rows, commonest, at_once):
    if not at_once or len(work.numbers) > FEW:
        frame = rows.collect(engine="streaming")
        rows = frame.lazy()
    if len(work.numbers) > FEW:
        numpy_products(frame.select(work.numbers))
    queries = polars_queries(work, rows, commonest)
    if not at_once:
        return [query.collect(engine="streaming") for query in queries]
    return pl.collect_all(queries, engine="streaming")
