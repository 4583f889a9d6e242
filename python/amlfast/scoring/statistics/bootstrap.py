"""Random weights for the rows of one class, and the interval that the draws give.

The default is a Bayesian bootstrap with one phantom row per class. The phantom stands for what the sample has
not shown: it is put at its worst for the lower bound and at its best for the upper. An unanswered row is one
more phantom. Rows that a metric cannot tell apart share one draw, so the cost does not grow with the rows.

Rows of one cluster share one weight, and the phantom is then as large as a cluster.

Weighted rows are drawn like that in each stratum, with its own phantom, and the strata count by their sizes.
"""

import enum
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from amlfast import limits
from amlfast.arguments import between, one_of, whole_number, wrong_value
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.scoring.inputs.rows import Floats
from amlfast.scoring.statistics.strata import UNSEEN_STRATUM, Strata

Rng = np.random.Generator | Callable[[], float]

UNITS = 256
# The weights of more draws take too much memory to outlive a call.
_MOST_DRAWS_KEPT = 2000
METHODS = ("phantom", "percentile")
_ONE_CLASS = "with rows of one class, no answer could change it"
_COLLAPSED = (
    "every resample gave the same value, so the percentile interval collapsed; use the phantom method"
)


@dataclass(frozen=True)
class Estimate:
    """A figure with its interval. Where the rows cannot give a part, it is None.

    Attributes:
        value: The figure on the rows given.
        low: The interval's lower bound.
        high: Its upper bound.
        standard_error: The deviation of the bootstrap's draws.
        reason: Why a part is None.

    Example:
        >>> recall = amlfast.evaluate(labels, answers).recall
        >>> recall.value, recall.low, recall.high
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    standard_error: float | None = None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(None, reason=reason)

    @classmethod
    def exact(cls, value: float) -> Self:
        """A figure that follows from a definition, with no sampling error."""
        return cls(value, value, value, 0.0)

    def unless_gap(self, *classes: Counts) -> Self:
        """Only its bounds, if a stratum of these classes shows nothing."""
        if self.value is None or not any(counts.has_gap for counts in classes):
            return self
        return replace(self, value=None, standard_error=None, reason=UNSEEN_STRATUM)


class Stream(enum.IntEnum):
    """What is drawn apart from what. A stream always starts afresh, so an interval depends on its own counts
    and the seed alone, and not on what else was asked for."""

    POSITIVES, NEGATIVES = 0, 1
    RANKED_POSITIVES, RANKED_NEGATIVES = 2, 3
    POSITIVE_MASS, NEGATIVE_MASS = 4, 5
    SPREAD = 6

    @property
    def of_mass(self) -> Stream:
        """The stream of the same class's mass."""
        return Stream(Stream.POSITIVE_MASS + self % 2)


@dataclass(frozen=True)
class Counts:
    """The rows of one class, by unit and cell. The last cell holds the rows whose outcome is unknown."""

    table: Floats
    # The size-weighted mean size of a cluster. None if the rows are independent, and units do not matter.
    cluster_size: float | None = None
    # If the rows are weighted. The table then has a line for each pool and unit, and still counts rows.
    strata: Strata | None = None

    @classmethod
    def of(cls, cells: ArrayLike) -> Self:
        """Of independent rows."""
        return cls(np.asarray(cells, dtype=float)[None, :])

    @cached_property
    def cells(self) -> Floats:
        cells: Floats = self.table.sum(axis=0)
        return cells

    @cached_property
    def masses(self) -> Floats:
        """What every estimate is read from: as `cells`, but with the weights."""
        if self.strata is None:
            return self.cells
        known = self.strata.weights(self._known) @ self.table[:, :-1]
        mean = self.strata.mass / max(self.cells.sum(), 1)
        masses: Floats = np.append(known / (known.sum() or 1) * self.cells[:-1].sum(), self.cells[-1]) * mean
        return masses

    @property
    def shares(self) -> Floats:
        """Each cell's share of the mass, where no row stands in for one whose outcome is unknown."""
        masses = self.cells if self.strata is None else self.strata.weights(self.strata.rows) @ self.table
        shares: Floats = masses / (masses.sum() or 1)
        return shares

    @property
    def has_gap(self) -> bool:
        return self.strata is not None and self.strata.has_gap(self._known)

    @property
    def _known(self) -> Floats:
        known: Floats = self.table[:, :-1].sum(axis=1)
        return known


class PoolMass(NamedTuple):
    """Of one class in one pool, per draw: the mass in a slice, and in all others."""

    own: Floats | float
    elsewhere: Floats | float


@dataclass(frozen=True)
class Bootstrap:
    draws: int = 2000
    level: float = 0.95
    method: str = "phantom"
    seed: int = 0
    # Those with different parts draw independently, from the same seed.
    part: int = 0

    @classmethod
    def checked(cls, draws: int, level: float, method: str, seed: int, rng: Rng | None) -> Self:
        """From a user's options. An `rng` supplies the seed, so that a report can record it."""
        one_of("method", method, METHODS)
        level = between("level", level, 0, 1)
        if level > limits.CONFIDENCE_LEVEL:
            raise wrong_value("level", f"at most {limits.CONFIDENCE_LEVEL}", level)
        # With fewer draws, a bound would be the most extreme draw whatever the level.
        draws = whole_number("bootstrap", draws, math.ceil(round(2 / (1 - level), 6)), limits.BOOTSTRAP_DRAWS)
        if isinstance(rng, np.random.Generator):
            rng = rng.random
        if callable(rng):
            seed = int(between("rng", rng(), 0, 1, closed=True) * 2**53)
        elif rng is not None:
            raise OptionError(
                Message("{rng} must be a numpy Generator or a callable. For a number, pass {seed}.")
            )
        return cls(draws, level, method, whole_number("seed", seed, 0))

    @property
    def phantoms(self) -> int:
        return int(self.method == "phantom")

    def generator(self, stream: Stream) -> np.random.Generator:
        return np.random.default_rng([self.seed, int(stream), *([self.part] if self.part else [])])

    def shares(self, counts: Counts, stream: Stream) -> Floats:
        """Each cell's share of its class, per draw. Tables of the same rows get the same weights by unit."""
        if counts.strata is not None:
            weights = self._stratified(counts, counts.strata, stream)
        elif counts.cluster_size is None:
            cells = counts.cells.copy()
            cells[-1] += self.phantoms
            weights = self._weights(cells, stream)
        else:
            phantom = np.zeros_like(counts.cells)
            phantom[-1] = counts.cluster_size * self.phantoms
            table = np.vstack([counts.table, phantom])
            table = table[table.any(axis=1)]
            weights = table.T @ self._unit_weights(len(table), stream)
        weights /= weights.sum(axis=0) + np.finfo(float).tiny
        return weights

    def _stratified(self, counts: Counts, strata: Strata, stream: Stream) -> Floats:
        """Each cell's mass. A unit has one weight in all pools, since a cluster may reach into several."""
        masses = np.zeros((counts.table.shape[1], self.draws))
        by_unit = (
            None
            if counts.cluster_size is None and (strata.relative == 1).all()
            else self._unit_weights(UNITS, stream)
        )
        for pool, mass in enumerate(self.pool_masses(strata, stream.of_mass)):
            lines, own = strata.lines(pool), replace(self, part=pool + 1)
            table, unknown = counts.table[lines] * strata.relative[lines, None], strata.unreviewed[pool]
            if by_unit is None:
                cells = table.sum(axis=0)
                cells[-1] += self.phantoms + unknown
                weights = own._weights(cells, stream)
            else:
                units, places = np.unique(strata.units[lines], return_inverse=True)
                merged = np.zeros((len(units), table.shape[1]))
                np.add.at(merged, places, table)
                weights, size = merged.T @ by_unit[units], strata.phantoms[pool]
                weights[-1] += own.masses([size * self.phantoms + unknown], size, stream)[0]
            # Of a pool with no row, nothing is known.
            weights[-1] += ~weights.any(axis=0)
            masses += weights * (mass.own / weights.sum(axis=0))
        return masses

    def pool_masses(self, strata: Strata, stream: Stream) -> Iterator[PoolMass]:
        """Each pool is shared out among the slice with the phantom, other slices and the other class."""
        for pool, size in enumerate(strata.phantoms.tolist()):
            rest = [strata.elsewhere[pool], strata.other_class[pool]]
            if strata.are_counted and not any(rest):
                yield PoolMass(strata.sizes[pool], 0.0)
                continue
            rows = strata.own[pool] + strata.unreviewed[pool] + size * self.phantoms
            drawn = replace(self, part=pool + 1).masses([rows, *rest], size, stream)
            if strata.are_counted:
                drawn *= strata.sizes[pool] / np.maximum(drawn.sum(axis=0), 1e-12)
            else:
                drawn *= strata.row_masses[pool]
            yield PoolMass(drawn[0], drawn[1])

    def _unit_weights(self, units: int, stream: Stream) -> Floats:
        """The same for every figure of some rows, so the latest are kept. They must not be changed."""
        draw = _kept_unit_weights if self.draws <= _MOST_DRAWS_KEPT else _kept_unit_weights.__wrapped__
        return draw(self, units, stream)

    def _weights(self, sizes: Floats, stream: Stream) -> Floats:
        """The summed weights of so many rows, for each size and draw."""
        rng, weights = self.generator(stream), np.zeros((len(sizes), self.draws))
        if self.phantoms and (sizes == 1).all():
            rng.standard_exponential(out=weights)
        elif self.phantoms:
            for row in np.flatnonzero(sizes):
                rng.standard_gamma(sizes[row], out=weights[row])
        elif total := sizes.sum():
            weights += rng.multinomial(round(total), sizes / total, self.draws).T
        return weights

    def masses(self, rows: ArrayLike, cluster_size: float, stream: Stream) -> Floats:
        """For each count of rows, how many there might as well have been, per draw."""
        rng, clusters = self.generator(stream), np.asarray(rows, dtype=float)[:, None] / cluster_size
        shape = len(clusters), self.draws
        drawn = rng.standard_gamma(clusters, shape) if self.phantoms else rng.poisson(clusters, shape)
        return np.asarray(drawn * cluster_size, dtype=float)

    def estimate(self, value: float | None, lows: Floats, highs: Floats, reason: str = "") -> Estimate:
        """Bounds from the pessimistic and the optimistic draws. `reason` explains a `value` of None."""
        lows, highs = np.sort(lows[~np.isnan(lows)]), np.sort(highs[~np.isnan(highs)])
        if not (len(lows) and len(highs)):
            return Estimate(value, reason=reason if value is None else "no resample gave a value")
        tail = (1 - self.level) / 2
        low = float(lows[int(tail * (len(lows) - 1))])
        high = float(highs[math.ceil((1 - tail) * (len(highs) - 1))])
        collapsed = math.isclose(low, high, abs_tol=1e-15)
        if value is None:
            return Estimate.undefined(reason) if collapsed else Estimate(None, low, high, None, reason)
        if collapsed:
            return Estimate(value, reason=_ONE_CLASS if self.phantoms else _COLLAPSED)
        return Estimate(value, min(low, value), max(high, value), float(np.concatenate([lows, highs]).std()))


@functools.lru_cache(maxsize=4)
def _kept_unit_weights(bootstrap: Bootstrap, units: int, stream: Stream) -> Floats:
    return bootstrap._weights(np.ones(units), stream)
