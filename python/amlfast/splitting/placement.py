"""The first pass: a rule for each kind of split, which says the part of every row."""

import abc
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from amlfast.engine.numeric import Array, from_ordinals, ordinals
from amlfast.messages import Message
from amlfast.scan.batch import Batch, time_value
from amlfast.scan.dataset import Dataset, changed_between_passes
from amlfast.scan.keys import GroupKey
from amlfast.scan.reducer import ForEach
from amlfast.scan.scratch import Kept, Scratch
from amlfast.splitting.assignment import Assignment, parts_by_cuts, scrambled
from amlfast.splitting.groups import Networks, fit
from amlfast.splitting.key_counts import CLASSES, ClassKeys, KeyCounts, count_keys
from amlfast.splitting.kinds import require_rows
from amlfast.splitting.periods import is_numeric
from amlfast.wording import counted

# The first and the last time in a part.
TimeRange = tuple[str | int | float, str | int | float]

# In place of a part, for a row in a gap between two.
NO_PART = 255
# A group with at least one in this many rows is placed by itself. The rest are cut in a seeded order.
_LARGE = 1024


class Placement(abc.ABC):
    # The rows of each part and class.
    counts: Array
    # The rows of each class in the gap before each part but the first. Empty if there is no gap.
    gaps: Sequence[Sequence[int]] = ()
    # Empty unless the parts are periods.
    periods: Sequence[TimeRange] = ()
    # Why the parts may miss their shares.
    obstacle: Message | str = "There are too few rows."
    notes: Sequence[str] = ()

    @abc.abstractmethod
    def look(self, batch: Batch) -> Array:
        """The work on a batch that may run on any thread."""

    def place(self, seen: Array) -> Array:
        """Each row's part, from what `look` gave. Batches come in file order."""
        return seen


def _between(below: Callable[[Array], Array], key_counts: KeyCounts, cuts: Array) -> Array:
    return np.diff(below(np.concatenate([[key_counts.low], cuts, [key_counts.high]])), axis=0)


class Stratified(Placement):
    def __init__(self, source: Dataset, shares: Sequence[Fraction], seed: int) -> None:
        source.run()
        found = require_rows(source)
        sizes = [
            np.diff([0, *(int(rows * share + Fraction(1, 2)) for share in accumulate(shares))])
            for rows in (found.negatives, found.positives, found.unlabelled)
        ]
        self.counts = np.array(sizes).T
        self._assignments = [Assignment(each.tolist(), seed, verdict) for verdict, each in enumerate(sizes)]

    def look(self, batch: Batch) -> Array:
        return batch.classes

    def place(self, seen: Array) -> Array:
        parts = np.empty(len(seen), np.uint8)
        for verdict, assignment in enumerate(self._assignments):
            own = seen == verdict
            parts[own] = assignment.draw(int(np.count_nonzero(own)))
        return parts


class _ByKey(Placement):
    """Parts that follow from an int64 key for each row. The keys are kept, to be worked out only once."""

    _cuts: Array

    def __init__(self, source: Dataset, scratch: Scratch) -> None:
        self._where, self._scratch, self._key_counts = source.name, scratch, KeyCounts(scratch)
        # By the first id of each batch.
        self._kept: dict[int, Kept] = {}

    def _keep(self, first_id: int, keys: Array, classes: Array) -> ClassKeys:
        self._kept[first_id] = self._scratch.put(keys.tobytes())
        return count_keys(keys, classes)

    def _parts(self, keys: Array) -> Array:
        return parts_by_cuts(keys, self._cuts)

    def look(self, batch: Batch) -> Array:
        keys = np.frombuffer(self._scratch.get(self._kept.get(batch.row_ids[0], b"")), np.int64)
        if len(keys) != len(batch):
            raise changed_between_passes(self._where)
        return self._parts(keys)


class ByTime(_ByKey):
    """Cuts at `times`, or else by `shares`. A gap ends at each cut, so it is taken from the earlier part."""

    obstacle = "Rows with the same time stay together, and too many share one."

    def __init__(
        self,
        source: Dataset,
        shares: Sequence[Fraction],
        scratch: Scratch,
        times: Sequence[int | float],
        gap: int | float,
    ) -> None:
        super().__init__(source, scratch)
        key_counts, self._numeric = self._key_counts, is_numeric(source.layout)

        def work(batch: Batch) -> ClassKeys:
            return self._keep(batch.row_ids[0], self._keys(batch.times()), batch.classes)

        source.run(ForEach(work, key_counts.add))
        require_rows(source)
        low, high = key_counts.low, key_counts.high
        self.span = self._period(low, high - 1)
        if times:
            cuts = self._keys(np.array(times))
        else:
            goals = [float(key_counts.rows * share) for share in accumulate(shares[:-1])]
            cuts = key_counts.cuts(key_counts.below, goals)
        self._cuts, self._has_gaps = cuts, bool(gap)
        if gap:
            if not times:
                # A cut by shares lies anywhere between two rows. The gap counts back from the later one.
                cuts = np.array([first for first, _ in key_counts.extents([*cuts.tolist(), high])])
            starts = self._keys(self._times(cuts) - gap)
            self._cuts = np.maximum.accumulate(np.column_stack([starts, cuts]).ravel())
        self._cuts = self._cuts.clip(low, high)
        counts = _between(key_counts.below, key_counts, self._cuts)
        extents = key_counts.extents([low, *self._cuts.tolist(), high])
        if gap:
            self.gaps, counts, extents = counts[1::2].tolist(), counts[::2], extents[::2]
        self.counts = counts
        self.periods = [self._period(first, last) for first, last in extents if first <= last]

    def _keys(self, times: Array) -> Array:
        return ordinals(times) if self._numeric else times

    def _times(self, keys: Array) -> Array:
        return from_ordinals(keys) if self._numeric else keys

    def _period(self, first: int, last: int) -> TimeRange:
        start, end = self._times(np.array([first, last])).tolist()
        return time_value(start), time_value(end)

    def _parts(self, keys: Array) -> Array:
        stretches = parts_by_cuts(keys, self._cuts)
        return np.where(stretches % 2, NO_PART, stretches // 2) if self._has_gaps else stretches


class ByGroup(_ByKey):
    """Groups are told apart by hash. Two that collide stay together, which leaks nothing."""

    def __init__(
        self, source: Dataset, shares: Sequence[Fraction], scratch: Scratch, key: GroupKey, seed: int
    ) -> None:
        super().__init__(source, scratch)
        self._key, self._seed, self._missing, key_counts = key, seed, 0, self._key_counts
        self._linked = len(key.sides) > 1
        if self._linked:
            self._count_networks(source)
        else:
            self._count_groups(source)

        self._large, large_counts = key_counts.large(_LARGE)
        wanted = np.array([float(key_counts.rows * share) for share in shares])
        self._homes, fill = fit(large_counts.sum(axis=1), wanted, seed)
        large_below = np.vstack([np.zeros((1, CLASSES), np.int64), large_counts.cumsum(axis=0)])

        def small_below(probes: Array) -> Array:
            rows: Array = key_counts.below(probes) - large_below[np.searchsorted(self._large, probes)]
            return rows

        self._cuts = key_counts.cuts(small_below, fill.cumsum()[:-1].tolist(), key_counts.rows // 100_000)
        self.counts = _between(small_below, key_counts, self._cuts)
        np.add.at(self.counts, self._homes, large_counts)
        self._explain(large_counts.sum(axis=1), key_counts.rows)

    def _explain(self, large: Array, rows: int) -> None:
        if self._missing:
            self.notes = [
                f"{self._key.lacking} in {counted(self._missing, 'row')}. That counts as one value, so "
                "those rows stay together."
            ]
        if len(large):
            group = "network of accounts that pay each other" if self._linked else self._key
            few = f", and there are only {len(large):,}" if large.sum() == rows and len(large) > 1 else ""
            advice: Message | str = "Choose a key with smaller groups."
            if self._linked:
                advice = Message('Split by time, or keep one side apart with {key:"sender"}.')
            elif self._key.cell:
                advice = Message("Choose a smaller {cell}.")
            size = f"One {group} has {large.max():,} of the {rows:,} rows ({large.max() / rows:.1%}){few}."
            self.obstacle = Message.join(" ", [size, *self.notes, advice])

    def _hashes(self, batch: Batch) -> tuple[Array, int]:
        """A row of hashes for each side, and how many rows lack the key on all sides."""
        sides = self._key.read(batch, self._where)
        found = np.array([side.hashes() for side in sides])
        missing = np.array([side.missing() for side in sides])
        if len(sides) > 1:
            # A payment to nobody, such as a cash withdrawal, links its account to no other.
            found = np.where(missing.all(axis=0), 0, np.where(missing, found[::-1], found))
        return found, int(missing.all(axis=0).sum())

    def _keep(self, first_id: int, keys: Array, classes: Array) -> ClassKeys:
        shuffled = (scrambled(keys, self._seed) >> np.uint64(2)).view(np.int64)
        return super()._keep(first_id, shuffled, classes)

    def _count_groups(self, source: Dataset) -> None:
        def work(batch: Batch) -> tuple[ClassKeys, int]:
            found, missing = self._hashes(batch)
            return self._keep(batch.row_ids[0], found[0], batch.classes), missing

        def take(seen: tuple[ClassKeys, int]) -> None:
            self._key_counts.add(seen[0])
            self._missing += seen[1]

        source.run(ForEach(work, take))
        require_rows(source)

    def _count_networks(self, source: Dataset) -> None:
        scratch = self._scratch
        kept: list[tuple[Kept, int, Kept]] = []

        def take(seen: tuple[Array, int, Batch]) -> None:
            pairs, missing, batch = seen
            kept.append((scratch.put(pairs.tobytes()), batch.row_ids[0], scratch.put(batch.verdicts)))
            self._missing += missing

        def payments() -> Iterator[Array]:
            return (np.frombuffer(scratch.get(pairs), np.uint64).reshape(2, -1) for pairs, _, _ in kept)

        source.run(ForEach(lambda batch: (*self._hashes(batch), batch), take))
        require_rows(source)
        networks = Networks(payments())
        for pairs in payments():
            networks.link(pairs)
        networks.settle()
        for pairs, (_, first_id, classes) in zip(payments(), kept, strict=True):
            own = np.frombuffer(scratch.get(classes), np.uint8)
            self._key_counts.add(self._keep(first_id, networks.of(pairs[0]), own))

    def _parts(self, keys: Array) -> Array:
        parts = parts_by_cuts(keys, self._cuts)
        if len(self._large):
            nearest = np.searchsorted(self._large[:-1], keys)
            parts = np.where(self._large[nearest] == keys, self._homes[nearest], parts)
        return parts
