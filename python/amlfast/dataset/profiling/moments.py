"""Means, deviations and correlations, kept as sums about the mean so that merging loses no digits."""

from dataclasses import dataclass

import numpy as np

from amlfast.dataset.profiling.buckets import Buckets, ordinals
from amlfast.engine.arrays import Array

# Up to this many columns, BLAS would spend longer waking its threads than multiplying.
_FEW = 8


@dataclass(frozen=True, slots=True)
class Numbers:
    """The numbers in one class of one column. There is at least one."""

    count: int
    minimum: float
    maximum: float
    mean: float
    # The sum of squared distances from the mean.
    squares: float
    whole: bool
    buckets: Buckets

    @classmethod
    def of(cls, ordered: Array, limit: int) -> "Numbers":
        least, most = float(ordered[0]) + 0.0, float(ordered[-1]) + 0.0
        mean = least if least == most else float(ordered.sum()) / len(ordered)
        apart = ordered - mean
        apart *= apart
        whole = least.is_integer() and most.is_integer() and bool((np.rint(ordered) == ordered).all())
        buckets = Buckets.of(ordinals(ordered), limit)
        return cls(len(ordered), least, most, mean, float(apart.sum()), whole, buckets)

    def merge(self, other: "Numbers", limit: int) -> "Numbers":
        count, gap = self.count + other.count, other.mean - self.mean
        return Numbers(
            count,
            min(self.minimum, other.minimum),
            max(self.maximum, other.maximum),
            self.mean + gap * (other.count / count),
            self.squares + other.squares + gap * gap * (self.count * other.count / count),
            self.whole and other.whole,
            self.buckets.merge(other.buckets, limit),
        )


@dataclass(frozen=True, slots=True)
class Pairs:
    """Each matrix is, at [i, j], about column i in the rows where column j has a number too."""

    # The columns that have any number, as indexes in order.
    columns: Array
    counts: Array
    means: Array
    squares: Array
    products: Array

    @classmethod
    def of(cls, columns: list[Array]) -> "Pairs":
        values = np.array(columns, ndmin=2)
        absent = np.isnan(values)
        used = (~absent.all(1)).nonzero()[0]
        if len(used) < len(values):
            values, absent = values[used], absent[used]
        # Starting from a value of the column leaves a constant column at exactly zero.
        origin = values[np.arange(len(used)), absent.argmin(1)][:, None] if len(used) else values[:, :1]
        values -= origin
        shape = (len(used), len(used))
        if absent.any():
            np.putmask(values, absent, 0)
            present = (~absent).astype(np.float64)
            centre = values.sum(1, keepdims=True) / present.sum(1, keepdims=True)
            values -= centre * present
            counts, sums = _products(present, present), _products(values, present)
            offsets = sums / np.maximum(counts, 1)
            raw = _products(values * values, present)
            squares = raw - sums * offsets
            # What is left of a column that is constant beside another is only rounding.
            squares[squares <= raw * 1e-12] = 0
            products = _products(values, values) - sums * offsets.T
            return cls(used, counts, np.where(counts > 0, origin + centre + offsets, 0), squares, products)
        centre = values.sum(1, keepdims=True) / max(values.shape[1], 1)
        values -= centre
        products = _products(values, values)
        full = np.zeros(shape)
        return cls(
            used,
            full + values.shape[1],
            full + origin + centre,
            full + products.diagonal()[:, None],
            products,
        )

    def merge(self, other: "Pairs") -> "Pairs":
        same = np.array_equal(self.columns, other.columns)
        columns = self.columns if same else np.union1d(self.columns, other.columns)
        first, second = self._over(columns), other._over(columns)
        counts, gaps = first.counts + second.counts, second.means - first.means
        moves = gaps * (second.counts / np.maximum(counts, 1))
        weighed = moves * first.counts
        return Pairs(
            columns,
            counts,
            first.means + moves,
            first.squares + second.squares + weighed * gaps,
            first.products + second.products + weighed * gaps.T,
        )

    def _over(self, columns: Array) -> "Pairs":
        if len(columns) == len(self.columns):
            return self
        at = columns.searchsorted(self.columns)
        matrices = np.zeros((4, len(columns), len(columns)))
        matrices[:, at[:, None], at] = self.counts, self.means, self.squares, self.products
        return Pairs(columns, *matrices)

    def correlations(self) -> Array:
        """Pearson's r, or NaN where either column does not vary."""
        spreads = np.sqrt(self.squares)
        varies = np.isfinite(spreads) & (spreads > np.sqrt(self.counts) * np.abs(self.means) * 1e-14)
        return np.where(varies & varies.T, (self.products / (spreads * spreads.T)).clip(-1, 1), np.nan)


def _products(left: Array, right: Array) -> Array:
    products: Array = np.einsum("ik,jk->ij", left, right) if len(left) <= _FEW else left @ right.T
    return products
