"""The weights of one class of one slice, as the bootstrap and the estimates need them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from amlfast.scoring.inputs.pools import MOST_UNSEEN
from amlfast.scoring.inputs.rows import Floats, Integers

UNSEEN_STRATUM = "a stratum has no answered or scored row of a class, which gives bounds but no estimate"


@dataclass(frozen=True, eq=False)
class Strata:
    """The pools that may hold rows of the slice. The rows of the whole class have a mean mass of 1.

    The lines of a table each hold rows of one pool, unit and weight, and are sorted by pool.
    """

    # Of each line: its pool, its unit, its rows, and their weight within the pool.
    pools: Integers
    units: Integers
    rows: Floats
    relative: Floats
    # Of each pool: its mass, that of one of its rows, and the size of its phantom in rows.
    sizes: Floats
    row_masses: Floats
    phantoms: Floats
    # Of each pool, its rows of this class in other slices, of the other class, and of no known class.
    elsewhere: Floats
    other_class: Floats
    unreviewed: Floats
    # The mass of the class in the pools that are not here, and in all.
    beyond: float
    whole: float
    are_counted: bool

    @classmethod
    def of(cls, rows: Floats, sizes: Floats) -> Self:
        """For a table with one line of independent `rows` from each pool, and the pools' `sizes`."""
        masses, ones, none = sizes * rows.sum() / sizes.sum(), np.ones(len(rows)), np.zeros(len(rows))
        return cls(
            pools=np.arange(len(rows)),
            units=np.arange(len(rows)),
            rows=rows,
            relative=ones,
            sizes=masses,
            row_masses=masses / rows,
            phantoms=ones,
            elsewhere=none,
            other_class=none,
            unreviewed=none,
            beyond=0.0,
            whole=float(rows.sum()),
            are_counted=True,
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def by_pool(self, lines: Floats) -> Floats:
        """The sum of a value of each line, with its weight within the pool."""
        return np.bincount(self.pools, lines * self.relative, len(self)).astype(float)

    def lines(self, pool: int) -> slice:
        return slice(*np.searchsorted(self.pools, [pool, pool + 1]))

    @cached_property
    def own(self) -> Floats:
        """The slice's rows in each pool."""
        return self.by_pool(self.rows)

    @property
    def mass(self) -> float:
        return float(self.own @ self.row_masses)

    @property
    def heaviest(self) -> float:
        """The mass of the heaviest row that the slice could have."""
        return float(self.row_masses.max(initial=0) * self.relative.max(initial=1))

    def weights(self, known: Floats) -> Floats:
        """The mass of a row of each line, if the `known` rows of a pool stand in for its others."""
        stretch = self.own / np.maximum(self.by_pool(known), 1e-12)
        weights: Floats = self.relative * (self.row_masses * stretch)[self.pools]
        return weights

    def has_gap(self, known: Floats) -> bool:
        """Whether too much of the slice lies in pools of which no row is `known`."""
        is_empty = self.own + self.elsewhere + self.other_class == 0
        masses = np.where(is_empty, self.sizes, self.own * self.row_masses)
        return bool(masses[self.by_pool(known) == 0].sum() > MOST_UNSEEN * masses.sum())
