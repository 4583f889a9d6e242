"""Where a score falls among those of the positives.

With the distinct scores of the positives from the highest down, level 0 is above them all, 1 is equal to the
first, 2 is between the first and the second, and so on. One last level holds the rows with no score. Counts
by level give every ranking figure exactly.

The bootstrap gets bins, which are laid out alike but at only some of those scores: the cuts. They lie closest
at both ends of the ranking, where single rows matter most.
"""

import numpy as np
from numpy.typing import NDArray

from amlfast.engine.numeric import from_ordinals, ordinals, search
from amlfast.scoring.inputs.rows import Floats, Integers


def _descending(scores: Floats) -> Integers:
    """Numbers that sort the highest score first, and a missing one last."""
    return -ordinals(np.fmax(scores, -np.inf))


def overall_levels(values: Integers, scores: Floats) -> Integers:
    """Among all positives, whose `Levels.values` are given."""
    return search(values, _descending(scores))


class Levels:
    """The levels and bins of every slice, numbered through from one slice to the next."""

    def __init__(self, scores: Floats, slices: Integers, count: int, cuts: int) -> None:
        """From the score and the slice of each positive."""
        self.values, ranks = np.unique(_descending(np.append(scores, np.nan)), return_inverse=True)
        self._stride, self._count = 2 * len(self.values), count
        unscored = np.arange(1, count + 1) * self._stride - 1
        keys = np.concatenate([slices * self._stride + 2 * ranks[:-1] + 1, unscored])
        self._keys, sizes = np.unique(keys, return_counts=True)
        ends = np.searchsorted(self._keys, unscored) + 1
        firsts = np.append(0, ends)
        sizes[ends - 1] = 0
        is_cut = _cuts(sizes, firsts, cuts)
        before = np.append(0, is_cut.cumsum())
        self.bins: Integers = np.column_stack([2 * before[:-1], 2 * before[:-1] + is_cut]).ravel()
        self.starts: Integers = 2 * firsts
        self.bin_starts: Integers = 2 * before[firsts]

    def within_slices(self, overall: Integers, slices: Integers) -> Integers:
        """From each row's level among all positives, its level among those of its slice."""
        return overall if self._count == 1 else search(self._keys, slices * self._stride + overall)

    def scores(self, number: int) -> Floats:
        """The distinct scores of one slice's positives, highest first."""
        keys = self._keys[self.starts[number] // 2 : self.starts[number + 1] // 2 - 1]
        return from_ordinals(-self.values[keys % self._stride // 2])


def _cuts(sizes: Integers, firsts: Integers, cuts: int) -> NDArray[np.bool_]:
    """Which distinct scores are cuts, given how many positives have each and where each slice starts."""
    lengths, passed = np.diff(firsts), np.append(0, sizes.cumsum())
    before = passed[:-1] - np.repeat(passed[firsts[:-1]], lengths)
    totals = np.maximum(np.repeat(np.diff(passed[firsts]), lengths), 1)

    def step(positives: Integers) -> Floats:
        steps: Floats = np.floor(cuts * np.arccos(1 - 2 * positives / totals) / np.pi)
        return steps

    few = np.repeat(lengths <= cuts, lengths)
    is_cut: NDArray[np.bool_] = few | (before == 0) | (sizes == 0) | (step(before + sizes) > step(before))
    return is_cut
