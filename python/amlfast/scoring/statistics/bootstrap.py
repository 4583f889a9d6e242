"""Random weights for the rows of one class, and the interval that the draws give.

The default is a Bayesian bootstrap with one phantom row per class. The phantom stands for what the sample has
not shown: it is put at its worst for the lower bound and at its best for the upper. An unanswered row is one
more phantom. Rows that a metric cannot tell apart share one draw, so the cost does not grow with the rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amlfast.arguments import between, one_of, whole_number
from amlfast.errors import OptionError
from amlfast.messages import Message

Floats = NDArray[np.float64]
Rng = np.random.Generator | Callable[[], float]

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


@dataclass(frozen=True)
class Bootstrap:
    draws: int = 2000
    level: float = 0.95
    method: str = "phantom"
    seed: int = 0

    @classmethod
    def checked(cls, draws: int, level: float, method: str, seed: int, rng: Rng | None) -> Self:
        """From a user's options. An `rng` supplies the seed, so that a report can record it."""
        one_of("method", method, METHODS)
        level = between("level", level, 0, 1)
        # With fewer draws, a bound would be the most extreme draw whatever the level.
        draws = whole_number("bootstrap", draws, math.ceil(round(2 / (1 - level), 6)))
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

    def shares(self, counts: ArrayLike, unknown: int, stream: int) -> Floats:
        """Each cell's share of its class, per draw: one row per count, then one for the unknown rows.

        A `stream` always starts afresh, so an interval depends on its own counts and the seed alone, and not
        on what else was asked for. Classes must use different streams.
        """
        cells = np.append(np.asarray(counts, dtype=float), unknown + self.phantoms)
        total = cells.sum()
        if not total:
            return np.zeros((len(cells), self.draws))
        rng = np.random.default_rng([self.seed, stream])
        if self.phantoms:
            weights = rng.standard_gamma(cells[:, None], (len(cells), self.draws))
        else:
            weights = rng.multinomial(round(total), cells / total, self.draws).T.astype(float)
        weights /= weights.sum(axis=0)
        return weights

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
