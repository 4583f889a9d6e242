"""The first pass: a rule for each kind of split, which says the part of every row."""

import abc
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from amlfast.dataset.keys import GroupKey, hashes, time_value, times, verdicts
from amlfast.dataset.passes import Passes, Scratch, Stretch
from amlfast.dataset.splitting.census import CLASSES, Census, tally
from amlfast.dataset.splitting.groups import Networks, fit
from amlfast.dataset.splitting.lottery import Lottery, lots, scrambled
from amlfast.engine.arrays import Array, time_readings
from amlfast.engine.batch import Batch
from amlfast.errors import DataError
from amlfast.wording import counted

Period = tuple[str | int | float, str | int | float]

# A group with at least one in this many rows is placed by itself. The rest are cut in a seeded order.
_LARGE = 1024
_MAGNITUDE = 2**63 - 1


class Placement(abc.ABC):
    # The rows of each part and class.
    counts: Array
    # The first and last time in each part, if the parts are periods.
    periods: Sequence[Period] = ()
    # Why the parts may miss their shares.
    obstacle = "There are too few rows."
    notes: Sequence[str] = ()

    @abc.abstractmethod
    def look(self, batch: Batch) -> Array:
        """The work on a batch that may run on any thread."""

    def place(self, seen: Array) -> Array:
        """Each row's part, from what `look` gave. Batches come in file order."""
        return seen


def _need_rows(source: Passes) -> None:
    found = source.survey.population
    if not found.rows + found.unlabelled:
        raise DataError(f"{source.survey.name} has no rows to split. It has {found}.")


def _between(below: Callable[[Array], Array], census: Census, cuts: Array) -> Array:
    return np.diff(below(np.concatenate([[census.low], cuts, [census.high]])), axis=0)


class Stratified(Placement):
    def __init__(self, source: Passes, shares: Sequence[Fraction], seed: int) -> None:
        source.count()
        _need_rows(source)
        found = source.survey.population
        sizes = [
            np.diff([0, *(int(rows * share + Fraction(1, 2)) for share in accumulate(shares))])
            for rows in (found.negatives, found.positives, found.unlabelled)
        ]
        self.counts = np.array(sizes).T
        self._lotteries = [Lottery(each.tolist(), seed, verdict) for verdict, each in enumerate(sizes)]

    def look(self, batch: Batch) -> Array:
        return verdicts(batch)

    def place(self, seen: Array) -> Array:
        parts = np.empty(len(seen), np.uint8)
        for verdict, lottery in enumerate(self._lotteries):
            own = seen == verdict
            parts[own] = lottery.draw(int(np.count_nonzero(own)))
        return parts


class ByTime(Placement):
    obstacle = "Rows with the same time stay together, and too many share one."

    def __init__(self, source: Passes, shares: Sequence[Fraction], scratch: Scratch) -> None:
        census = Census(scratch)
        source.run(lambda batch: tally(self._keys(batch), verdicts(batch)), census.add)
        _need_rows(source)
        goals = [float(census.rows * share) for share in accumulate(shares[:-1])]
        self._cuts = census.cuts(census.below, goals)
        self.counts = _between(census.below, census, self._cuts)
        extents = np.array(census.extents([census.low, *self._cuts.tolist(), census.high]))
        if [reading for _, reading in time_readings(source.layout)] == ["number"]:
            extents = _flipped(extents).view(np.float64)
        self.periods = [(time_value(first), time_value(last)) for first, last in extents.tolist()]

    def _keys(self, batch: Batch) -> Array:
        moments = times(batch)
        return _flipped((moments + 0.0).view(np.int64)) if moments.dtype == np.float64 else moments

    def look(self, batch: Batch) -> Array:
        return lots(self._keys(batch), self._cuts)


def _flipped(bits: Array) -> Array:
    """Turns the bits of floats into integers in the same order, and back."""
    return np.where(bits < 0, bits ^ _MAGNITUDE, bits)


class ByGroup(Placement):
    """Groups are told apart by hash. Two that collide stay together, which leaks nothing."""

    def __init__(
        self, source: Passes, shares: Sequence[Fraction], scratch: Scratch, key: GroupKey, seed: int
    ) -> None:
        self._key, self._seed, self._where = key, seed, source.name
        self._networks: Networks | None = None
        census, self._missing = Census(scratch), 0
        if len(key.sides) > 1:
            self._count_networks(source, scratch, census)
        else:
            self._count_groups(source, census)

        self._large, large_counts = census.large(_LARGE)
        wanted = np.array([float(census.rows * share) for share in shares])
        self._homes, fill = fit(large_counts.sum(axis=1), wanted, seed)
        large_below = np.vstack([np.zeros((1, CLASSES), np.int64), large_counts.cumsum(axis=0)])

        def small_below(probes: Array) -> Array:
            rows: Array = census.below(probes) - large_below[np.searchsorted(self._large, probes)]
            return rows

        self._cuts = census.cuts(small_below, fill.cumsum()[:-1].tolist(), census.rows // 100_000)
        self.counts = _between(small_below, census, self._cuts)
        np.add.at(self.counts, self._homes, large_counts)
        self._explain(large_counts.sum(axis=1), census.rows)

    def _explain(self, large: Array, rows: int) -> None:
        if self._missing:
            self.notes = [
                f"The key is missing{' or is no number' * bool(self._key.cell)} in "
                f"{counted(self._missing, 'row')}. That counts as one value, so those rows stay together."
            ]
        if len(large):
            group = "network of accounts that pay each other" if self._networks else self._key
            few = f", and there are only {len(large):,}" if large.sum() == rows and len(large) > 1 else ""
            advice = (
                'Split by time, or keep one side apart with key="sender".'
                if self._networks
                else "Choose a smaller cell=."
                if self._key.cell
                else "Choose a key with smaller groups."
            )
            size = f"One {group} has {large.max():,} of the {rows:,} rows ({large.max() / rows:.1%}){few}."
            self.obstacle = " ".join([size, *self.notes, advice])

    def _hashes(self, batch: Batch) -> tuple[Array, int]:
        """A row of hashes for each side, and how many rows lack the key on all sides."""
        sides = self._key.read(batch, self._where)
        found = np.array([hashes(columns, len(batch)) for columns, _ in sides])
        missing = np.array([lacking for _, lacking in sides])
        if len(sides) > 1:
            # A payment to nobody, such as a cash withdrawal, links its account to no other.
            found = np.where(missing.all(axis=0), 0, np.where(missing, found[::-1], found))
        return found, int(missing.all(axis=0).sum())

    def _keys(self, found: Array) -> Array:
        groups = self._networks.of(found[0]) if self._networks else found[0]
        return (scrambled(groups, self._seed) >> np.uint64(2)).view(np.int64)

    def _count_groups(self, source: Passes, census: Census) -> None:
        def work(batch: Batch) -> tuple[list[tuple[Array, Array]], int]:
            found, missing = self._hashes(batch)
            return tally(self._keys(found), verdicts(batch)), missing

        def take(seen: tuple[list[tuple[Array, Array]], int]) -> None:
            census.add(seen[0])
            self._missing += seen[1]

        source.run(work, take)
        _need_rows(source)

    def _count_networks(self, source: Passes, scratch: Scratch, census: Census) -> None:
        kept: list[tuple[Stretch, Stretch]] = []

        def take(seen: tuple[Array, int, bytes]) -> None:
            kept.append((scratch.put(seen[0].tobytes()), scratch.put(seen[2])))
            self._missing += seen[1]

        def payments() -> Iterator[Array]:
            return (np.frombuffer(scratch.get(pairs), np.uint64).reshape(2, -1) for pairs, _ in kept)

        source.run(lambda batch: (*self._hashes(batch), batch.verdicts), take)
        _need_rows(source)
        self._networks = Networks(payments())
        for pairs in payments():
            self._networks.link(pairs)
        self._networks.settle()
        for pairs, (_, classes) in zip(payments(), kept, strict=True):
            census.add(tally(self._keys(pairs), np.frombuffer(scratch.get(classes), np.uint8)))

    def look(self, batch: Batch) -> Array:
        keys = self._keys(self._hashes(batch)[0])
        parts = lots(keys, self._cuts)
        if len(self._large):
            nearest = np.searchsorted(self._large[:-1], keys)
            parts = np.where(self._large[nearest] == keys, self._homes[nearest], parts)
        return parts
