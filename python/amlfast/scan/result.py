"""What a pass found: its counts, its rejected rows, the fingerprint of each shard, and its summary."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from amlfast.engine.plan import NEGATIVE, OUTSIDE, POSITIVE, REJECTED, UNLABELLED
from amlfast.scan.batch import Batch
from amlfast.scan.origins import Origin
from amlfast.scan.rejects import RejectLog
from amlfast.scan.table import Table
from amlfast.wording import counted


@dataclass(frozen=True)
class Population:
    """The counts of a whole source.

    Attributes:
        rows: `positives + negatives`, the rows that could be sampled.
        positives: The valid suspicious rows.
        negatives: The valid normal rows.
        rejected: The rows that failed a check.
        unlabelled: The valid rows of neither class.
        outside: The rows before `since`, or not before `until`.
        base_rate: `positives / rows`. None if there is no such row, or if the source is `rebalanced`.

    Example:
        print(amlfast.check("transactions.csv").population.base_rate)
    """

    rows: int
    positives: int
    negatives: int
    rejected: int
    unlabelled: int
    outside: int
    base_rate: float | None

    @classmethod
    def of(cls, counts: Sequence[int], *, rebalanced: bool = False) -> Population:
        """From the count of rows with each verdict."""
        rows = counts[POSITIVE] + counts[NEGATIVE]
        return cls(
            rows=rows,
            positives=counts[POSITIVE],
            negatives=counts[NEGATIVE],
            rejected=counts[REJECTED],
            unlabelled=counts[UNLABELLED],
            outside=counts[OUTSIDE],
            base_rate=counts[POSITIVE] / rows if rows and not rebalanced else None,
        )

    @property
    def rebalanced(self) -> bool:
        """Whether the source is a part that `split` resampled, whose class ratio is no population's."""
        return self.base_rate is None and self.rows > 0

    @property
    def last_id(self) -> int:
        """The id of the last row, which is the count of all rows."""
        return self.rows + self.rejected + self.unlabelled + self.outside

    def __str__(self) -> str:
        rate = "" if self.base_rate is None else f" ({self.base_rate * 100:.3g}%)"
        parts = [f"{counted(self.rows, 'valid row')}: {self.positives:,} suspicious{rate}, "]
        parts[0] += f"{self.negatives:,} normal"
        others = {
            "rejected": self.rejected,
            "unlabelled": self.unlabelled,
            "outside the window": self.outside,
        }
        parts += [f"{count:,} {what}" for what, count in others.items() if count]
        if self.rebalanced:
            parts.append("rebalanced by split, so the base rate is unknown")
        return "; ".join(parts)


@dataclass(frozen=True)
class Drawn:
    """The rows that a draw kept: batches in file order, and the rows' order in the sample."""

    batches: Sequence[Batch] = ()
    # For each row of the sample, its place in the batches joined. None for all of them, in order.
    order: Sequence[int] | None = None

    @property
    def places(self) -> Sequence[int]:
        return range(sum(map(len, self.batches))) if self.order is None else self.order

    def table(self, keys: Sequence[str] | None = None) -> Table:
        """Only the rows of `order` are decoded."""
        if self.order is None:
            return Table.of(self.batches, keys)
        if len(self.batches) == 1:
            return Table.of([self.batches[0].take(self.order)], keys)
        ascending, starts = sorted(self.order), list(accumulate(map(len, self.batches), initial=0))
        cuts = [bisect.bisect_left(ascending, start) for start in starts]
        parts = [
            batch.take([place - starts[at] for place in ascending[cuts[at] : cuts[at + 1]]])
            for at, batch in enumerate(self.batches)
        ]
        return Table.of(parts, keys).take([bisect.bisect_left(ascending, place) for place in self.order])

    def in_order[Item](self, values: Sequence[Item]) -> list[Item]:
        """A value for each row of the batches joined, put in the sample's order."""
        return list(values) if self.order is None else [values[place] for place in self.order]


@dataclass(frozen=True)
class ScanResult[Summary]:
    population: Population
    log: RejectLog
    origins: Sequence[Origin]
    # The count of all rows in each shard.
    shard_rows: Sequence[int]
    # None if there was no reducer, or no valid row.
    summary: Summary | None = None
    drawn: Drawn = field(default_factory=Drawn)
    # As in the engine's `Winners`, if there was a draw.
    seen: Sequence[Sequence[int]] = ()
    excluded: Sequence[Sequence[int]] = ()
    # The names of the strata from number 1 on, if the draw had a stratifier.
    strata: Sequence[str] = ()
