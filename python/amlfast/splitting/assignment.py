"""Assigning rows at random to parts of exact sizes, row by row and without a list of the rows.

The n-th row gets the n-th output of SplitMix64. No two outputs are equal, so cutting their sorted
order gives exact sizes. Nothing depends on numpy's generators, which may change.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from amlfast.engine.numeric import Array

_GOLDEN = 0x9E3779B97F4A7C15
_CHUNK, _BINS, _BIN_SHIFT = 1 << 16, 1 << 16, np.uint64(48)


def scrambled(values: Array, seed: int) -> Array:
    """A one-to-one map of uint64 values that looks random, and is another for each seed."""
    offset = _splitmix(np.array([(seed + 1) * _GOLDEN % 2**64], np.uint64))
    return _splitmix(values * np.uint64(_GOLDEN) + offset)


def _splitmix(values: Array) -> Array:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values


class Assignment:
    """Puts `sizes[part]` of `sum(sizes)` rows into each part. Each `stream` of a seed draws afresh."""

    def __init__(self, sizes: Sequence[int], seed: int, stream: int) -> None:
        self._seed, self._first, self._drawn = seed, stream << 56, 0
        total = sum(sizes)
        ranks = np.cumsum(sizes)
        ranks = ranks[ranks < total]

        counts = np.zeros(_BINS, np.int64)
        for _, bins in self._binned(total):
            counts += np.bincount(bins, minlength=_BINS)
        homes = np.searchsorted(counts.cumsum(), ranks, "right")
        wanted = np.zeros(_BINS, bool)
        wanted[homes] = True
        near = [randoms[wanted[bins]] for randoms, bins in self._binned(total)]
        passed_over = np.where(wanted, 0, counts).cumsum()[homes]
        self._cuts = np.sort(np.concatenate([np.empty(0, np.uint64), *near]))[ranks - passed_over]

    def _random(self, start: int, count: int) -> Array:
        return scrambled(np.arange(count, dtype=np.uint64) + np.uint64(self._first + start), self._seed)

    def _binned(self, total: int) -> Iterator[tuple[Array, Array]]:
        for start in range(0, total, _CHUNK):
            randoms = self._random(start, min(_CHUNK, total - start))
            yield randoms, (randoms >> _BIN_SHIFT).view(np.int64)

    def draw(self, count: int) -> Array:
        """The parts of the next `count` rows."""
        self._drawn += count
        return parts_by_cuts(self._random(self._drawn - count, count), self._cuts)


def parts_by_cuts(values: Array, cuts: Array) -> Array:
    """How many of the `cuts` each value has reached. For a few cuts this beats a binary search."""
    reached = np.zeros(len(values), np.uint8)
    for cut in cuts:
        reached += values >= cut
    return reached
