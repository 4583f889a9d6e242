"""Quantiles, outliers and histograms, read from buckets."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from amlfast.engine.numeric import Array, from_ordinals, ordinals
from amlfast.engine.summaries.buckets import Buckets
from amlfast.engine.summaries.moments import Numbers
from amlfast.profiling.figures import Bin, Figure, rounded

QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_BINS = 20
# The bucket of zero also spans floats this small, which no file holds.
_DUST = 1e-150


def bounds(buckets: Buckets, numbers: Numbers) -> tuple[Array, Array]:
    """The least and the greatest number that each bucket can hold."""
    firsts = buckets.keys << buckets.shift
    lows, highs = from_ordinals(firsts), from_ordinals(firsts + ((1 << buckets.shift) - 1))
    if buckets.shift and max(-numbers.minimum, numbers.maximum) > _DUST:
        highs[(lows == 0) & (highs < _DUST)] = 0
    if numbers.whole:
        lows, highs = np.ceil(lows) + 0.0, np.floor(highs)
    return np.fmax(lows, numbers.minimum), np.fmin(highs, numbers.maximum)


@dataclass(frozen=True)
class Distribution:
    """Each method works on three guesses at once: the least that is possible, the likeliest, the most."""

    lows: Array
    highs: Array
    counts: Array

    @classmethod
    def of(cls, buckets: Buckets, numbers: Numbers) -> Distribution:
        return cls(*bounds(buckets, numbers), buckets.counts.astype(np.int64))

    @cached_property
    def _quantiles(self) -> dict[float, Array]:
        """Between the two nearest numbers, as numpy and pandas have it."""
        ends = self.counts.cumsum()
        places = np.array(QUANTILES) * (int(ends[-1]) - 1)
        ranks = np.array([np.floor(places), np.ceil(places)], np.int64)
        at = ends.searchsorted(ranks, "right")
        lows, highs = self.lows[at], self.highs[at]
        likeliest = highs - (highs - lows) * ((ends[at] - ranks - 0.5) / self.counts[at])
        below, above = np.array([lows, likeliest, highs]).swapaxes(0, 1)
        guesses = np.where(below == above, below, below * (1 - places % 1) + above * (places % 1))
        return dict(zip(QUANTILES, guesses.T, strict=True))

    def quantiles(self) -> dict[float, Figure]:
        return {share: _figure(*guesses.tolist()) for share, guesses in self._quantiles.items()}

    def histogram(self, edges: list[float]) -> tuple[Bin, ...]:
        places = np.searchsorted(edges[1:-1], self.lows, "right")
        counts = np.bincount(places, self.counts, len(edges) - 1).astype(np.int64).tolist()
        return tuple(map(Bin, edges, edges[1:], counts, strict=False))

    def outliers(self) -> Figure:
        lower, upper = self._quantiles[0.25], self._quantiles[0.75]
        floors, ceilings = lower - 1.5 * (upper[::-1] - lower), upper + 1.5 * (upper - lower[::-1])
        surely = self.counts[(self.highs < floors[0]) | (self.lows > ceilings[2])].sum()
        perhaps = self.counts[(self.lows < floors[2]) | (self.highs > ceilings[0])].sum()
        middles = self.lows / 2 + self.highs / 2
        likely = self.counts[(middles < floors[1]) | (middles > ceilings[1])].sum()
        return Figure(int(likely), int(max(likely - surely, perhaps - likely)))


def _figure(least: float, likeliest: float, most: float) -> Figure:
    if least == most:
        return Figure(least)
    # No more digits than the error supports, and an error that still reaches both bounds.
    digits = 1 - math.floor(math.log10(most / 2 - least / 2 or most - least))
    value = min(max(round(likeliest, digits), least), most)
    error = max(most - value, value - least)
    return Figure(value, rounded(error * 1.05, 2) or error)


def bin_edges(buckets: Buckets, numbers: Numbers) -> list[float]:
    """Edges that split no bucket, so that counts are exact. Over a long tail they grow geometrically."""
    least, most, whole = numbers.minimum, numbers.maximum, Distribution.of(buckets, numbers)
    if len(whole.lows) <= _BINS:
        return [*whole.lows.tolist(), most]
    steps: Any = np.linspace(0, 1, _BINS + 1)[1:-1]
    positive = whole.lows > 0
    middle = whole.counts[positive].cumsum()
    if least >= 0 and most > 50 * whole.lows[positive][middle.searchsorted(middle[-1] / 2)]:
        wanted = np.exp(np.log(whole.lows[positive][0]) * (1 - steps) + np.log(most) * steps)
    else:
        wanted = least * (1 - steps) + most * steps
    # Six significant bits make edges that are short to write, unless the range is too narrow for that.
    keys = ordinals(wanted)
    shift = max(buckets.shift, min(46, int(np.diff(keys).min()).bit_length() - 3))
    edges = from_ordinals(keys >> shift << shift)
    edges = np.ceil(edges) + 0.0 if numbers.whole else edges
    return [least, *sorted({*edges[(edges > least) & (edges <= most)].tolist()}), most]
