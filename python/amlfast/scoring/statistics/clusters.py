"""Which rows are not independent, and how so many clusters come to share a few weights.

Clusters are dealt at random into units, and a unit gets one weight per draw. Merging independent clusters
leaves the variance of a rate as it was, so a class of any size takes a table of fixed size.
"""

from dataclasses import replace

import numpy as np

from amlfast.engine.numeric import mixed
from amlfast.scoring.inputs.rows import NO_KEY, Floats, Integers, Keys, Rows
from amlfast.scoring.statistics.bootstrap import UNITS, Counts

# A unit holds a hub if it is so many times as far above the median as the top tenth of the units is.
_HUB_REACH = 6


def cluster_keys(rows: Rows) -> Keys:
    """A key for every row: its cluster's, or one of its own."""
    if rows.clusters is None:
        return rows.positions.view(np.uint64)
    if rows.clusters.all():
        return rows.clusters
    return np.where(rows.clusters == NO_KEY, rows.positions.view(np.uint64), rows.clusters)


def units_of(rows: Rows) -> Integers:
    """Each row's unit, below UNITS."""
    return (mixed(cluster_keys(rows)) >> np.uint64(56)).view(np.int64)


def cluster_size(rows_by_unit: Floats, *, without_hubs: bool = False) -> float:
    """The size-weighted mean size of a cluster, sum(n²) / sum(n).

    Dealing at random makes the units' sizes vary by sum(n²) in all, which so needs no list of clusters.

    A hub is one of a few clusters that stand far out from thousands of others, such as a bank's own account.
    It has been seen, so the phantom, which stands for what has not, need not be as large.
    """
    if without_hubs and rows_by_unit.all():
        usual, high = np.quantile(rows_by_unit, [0.5, 0.9])
        rows_by_unit = rows_by_unit[rows_by_unit <= usual + _HUB_REACH * (high - usual)]
    rows = rows_by_unit.sum()
    if not rows:
        return 1.0
    return float(np.clip(rows_by_unit.var(ddof=1) * len(rows_by_unit) / rows, 1, rows))


def weighted_counts(clusters: Keys, cells: Integers, weights: Floats, width: int) -> Counts:
    """The weight in each of `width` cells, for rows that are all at hand."""
    _, first, numbers = np.unique(clusters, return_index=True, return_inverse=True)
    sizes = np.bincount(numbers, weights)
    units = np.argsort(mixed(clusters[first])).argsort()[numbers] % UNITS
    table = np.bincount(units * width + cells, weights, UNITS * width).reshape(UNITS, width)
    return Counts(table.astype(float), float((sizes**2).sum() / sizes.sum()))


def linked(positives: Rows) -> Rows:
    """Positives that share an account, even through other positives, as one cluster."""
    if positives.accounts is None:
        return positives
    senders = cluster_keys(replace(positives, clusters=positives.accounts[:, 0]))
    receivers = np.where(positives.accounts[:, 1] == NO_KEY, senders, positives.accounts[:, 1])
    accounts, numbers = np.unique(np.concatenate([senders, receivers]), return_inverse=True)
    first, second = numbers.reshape(2, -1)
    roots = np.arange(len(accounts))
    while len(first):
        # Each root joins the least root that it is linked to, and every account then finds its new root.
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(roots, jumped := roots[roots]):
            roots = jumped
        first, second = roots[first], roots[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return replace(positives, clusters=accounts[roots[numbers[: len(positives)]]], accounts=None)


def design_effect(hits: Floats, rows: Floats, rate: float) -> Floats:
    """How many times clusters raise the variance of a `rate`. The last axis runs over the units."""
    independent = rows.sum(axis=-1) * rate * (1 - rate)
    effect: Floats = ((hits - rate * rows) ** 2).sum(axis=-1) / np.maximum(independent, 1e-12)
    return np.maximum(effect, 1)
