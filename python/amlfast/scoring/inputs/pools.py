"""What each row of a weighted sample stands for.

A pool is a part of the population that was drawn from on its own: one class of one stratum, or the stratum's
unlabelled rows, which a review then sorts into both classes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from amlfast.engine.plan import NEGATIVE, POSITIVE, UNLABELLED
from amlfast.reports.masking import Mask
from amlfast.sampling.design import RowCounts
from amlfast.scoring.inputs.rows import Floats, Integers

NO_POOL = -1
# An estimate may leave out this share of a class, in pools that show nothing. Its bounds still cover them.
MOST_UNSEEN = 0.01


@dataclass(frozen=True, eq=False)
class Pools:
    # Of the strata, and how a saved report shows them.
    names: list[str]
    mask: Mask
    # Of each pool: its place in `names`, the class that it was drawn as, and its rows in the population.
    strata: Integers
    drawn_as: Integers
    sizes: Floats
    # Of each row, by position: its pool, its class after any review, and its weight within the pool.
    members: Integers
    classes: Integers
    relative: Floats
    # Whether `sizes` were counted. Otherwise they are sums of weights, and as uncertain as the rows.
    are_counted: bool = True

    @classmethod
    def of(
        cls,
        populations: dict[str, RowCounts],
        mask: Mask,
        strata: Integers,
        drawn_as: Integers,
        classes: Integers,
    ) -> Self:
        """From each row's place in `populations`, and its class as drawn and as known now."""
        kinds = np.array([NEGATIVE, POSITIVE, UNLABELLED])
        sizes = np.array(
            [[each.of_class(kind) for kind in kinds.tolist()] for each in populations.values()], float
        )
        own_strata, own_kinds = np.nonzero(sizes)
        numbers = np.full(sizes.shape, NO_POOL)
        numbers[own_strata, own_kinds] = np.arange(len(own_strata))
        members = np.where(drawn_as <= UNLABELLED, numbers[strata, np.minimum(drawn_as, UNLABELLED)], NO_POOL)
        own_sizes = sizes[own_strata, own_kinds]
        return cls(
            list(populations), mask, own_strata, own_kinds, own_sizes, members, classes, np.ones(len(strata))
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def rows(self, *classes: int) -> Integers:
        """How many rows of these classes each pool has."""
        return np.bincount(self.members[self._of(*classes)], minlength=len(self))

    def _of(self, *classes: int) -> Integers:
        return np.flatnonzero(np.isin(self.classes, classes) & (self.members != NO_POOL))

    @cached_property
    def mean_weights(self) -> Floats:
        """What a row of each pool stands for on average. The reviewed rows stand in for the unreviewed."""
        weights: Floats = self.sizes / np.maximum(self.rows(NEGATIVE, POSITIVE), 1)
        return weights

    def masses(self, verdict: int) -> Floats:
        """The population's rows of one class in each pool: counted, or else estimated from the review."""
        reviewed = self.rows(verdict) * self.mean_weights
        return np.where(self.drawn_as == verdict, self.sizes, reviewed)

    @property
    def has_review(self) -> bool:
        return bool((self.drawn_as == UNLABELLED).any())

    @property
    def is_estimated(self) -> bool:
        """Whether the size of a class is known only from the sample."""
        return self.has_review or not self.are_counted

    @property
    def lacks_review(self) -> bool:
        """Whether too many unlabelled rows lie in strata of which no row was reviewed."""
        sizes = self.sizes * (self.drawn_as == UNLABELLED)
        return bool(sizes[self.rows(NEGATIVE, POSITIVE) == 0].sum() > MOST_UNSEEN * sizes.sum())
