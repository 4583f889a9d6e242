"""Means, deviations and correlations, kept as sums about the mean so that merging loses no digits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from amlfast.engine.numeric import Array

# The moments of no number. Those of a file are an array by subject, class, and these fields of `Numbers`.
NONE = np.array([0, np.inf, -np.inf, 0, 0, 1])
# The bits of the float 2.
_TWO = 1 << 62


class Numbers(NamedTuple):
    """The numbers in one class of one column. There is at least one."""

    rows: int
    minimum: float
    maximum: float
    mean: float
    # The sum of squared distances from the mean.
    squares: float
    whole: bool

    @classmethod
    def of(cls, moments: list[float]) -> Numbers | None:
        rows, least, most, mean, squares, whole = moments
        return cls(int(rows), least, most, mean, squares, bool(whole)) if rows else None


def _total(values: Array) -> Array:
    """The rows added one by one, as the Rust core adds them."""
    total: Array = values.cumsum(0)[-1]
    return total


def _total_by_eights(values: Array) -> Array:
    """Every eighth value goes to the same sum, as in the Rust core."""
    return _total(_total(np.pad(values, (0, -len(values) % 8)).reshape(-1, 8)))


def of(values: Array) -> Array:
    # Starting from a value of the column gives a constant column its exact mean.
    mean = values[0] + _total_by_eights(values - values[0]) / len(values)
    squares, whole = _total_by_eights(np.square(values - mean)), (np.trunc(values) == values).all()
    return np.array([len(values), values.min() + 0.0, values.max() + 0.0, mean, squares, whole])


def of_times(micros: Array) -> Array:
    """A float would round the least and the greatest, so each is the float so many steps from 2."""
    ends = np.array([micros.min(), micros.max()]) + _TWO
    return np.array([len(micros), *ends.view(np.float64), *NONE[3:]])


def time_range(numbers: Numbers) -> list[int]:
    """The least and the greatest microseconds of `of_times`."""
    return [int(np.float64(end).view(np.int64)) - _TWO for end in (numbers.minimum, numbers.maximum)]


def merge(first: Array, second: Array) -> Array:
    merged = np.minimum(first, second)
    (rows, _, most, mean, squares, _), (more, _, other_most, other_mean, other_squares, _) = first.T, second.T
    gaps = other_mean - mean
    moves = gaps * (more / np.maximum(rows + more, 1))
    merged.T[0], merged.T[2] = rows + more, np.maximum(most, other_most)
    merged.T[3], merged.T[4] = mean + moves, squares + other_squares + moves * rows * gaps
    return merged


def centres(moments: Array) -> Array:
    """For each subject, the mean of the first class with the most numbers."""
    means: Array = moments[np.arange(len(moments)), moments[:, :, 0].argmax(1), 3]
    return means


def pair_sums(centred: Array, present: Array) -> Array:
    """Four matrices, laid out as in `Pairs`: counts, sums, sums of squares, and sums of products."""
    values, sums = np.where(present, centred, 0), []
    for column, given in enumerate(present.T):
        rows = values[given]
        terms = (rows, rows * rows, rows * rows[:, [column]])
        sums.append([present[given].sum(0), *map(_total, terms)])
    matrices = np.array(sums).swapaxes(0, 1)
    # The core finds each product once. Where one overflows, the two halves could differ.
    matrices[3] = np.where(np.tri(len(sums), dtype=bool), matrices[3], matrices[3].T)
    return matrices


@dataclass(frozen=True, slots=True)
class Pairs:
    """Each matrix is, at [j, i], about column i in the rows where column j has a number too."""

    # The columns that have any number, as places among the subjects.
    columns: Array
    counts: Array
    means: Array
    squares: Array
    products: Array

    @classmethod
    def of(cls, columns: Array, sums: Array, centres: Array) -> Pairs:
        """From `pair_sums`, and the centres that they are about."""
        counts, totals, raw, products = sums
        offsets = totals / np.maximum(counts, 1)
        squares = raw - totals * offsets
        # What is left of a column that is constant beside another is only rounding.
        squares[squares <= raw * 1e-12] = 0
        return cls(columns, counts, centres + offsets, squares, products - totals * offsets.T)

    def merge(self, other: Pairs) -> Pairs:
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

    def _over(self, columns: Array) -> Pairs:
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
        found = (self.products / (spreads * spreads.T)).clip(-1, 1)
        return np.asarray(np.where(varies & varies.T, found, np.nan))
