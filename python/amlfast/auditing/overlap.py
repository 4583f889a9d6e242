"""Which keys stand on both sides: exact at any size.

Keys are spread over buckets in a `Scratch`, so that equal keys meet in one. Each thread holds only the
distinct test keys of one bucket at a time, or of several if they are small.
"""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from amlfast import engine
from amlfast.engine.numeric import Array
from amlfast.engine.protocol import BUCKETS, UNKNOWN, KeyColumn
from amlfast.scan.scratch import Kept, Scratch

EXAMPLES = 10
_WAITING_BYTES, _MOST_THREADS = 32 << 20, 4
_MARKS_IN_MEMORY = 64 << 20
# Small buckets are taken together, up to about so many bytes.
_RUN_BYTES = 1 << 20
_NO_TAG = 2**63 - 1


def packed(
    columns: Sequence[KeyColumn], ids: Array, wanted: Array | bool = True, flags: Array | int = 0
) -> list[bytes]:
    """The `wanted` rows' keys, for `Keys.add`.

    A flag of 0 or 1 goes with each: which of a row's two keys it is, or whether the row is suspicious.
    """
    return engine.pack_keys(columns, ((ids * 2 + flags) * wanted).tobytes())


class Keys:
    """The keys of the training rows, or of the test rows."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch, self.size = scratch, 0
        # The buckets of each batch. Once memory is full, they are joined and stored from time to time.
        self._batches: list[list[bytes]] = []
        self._excess = 0
        self._stored: list[list[Kept]] = [[] for _ in range(BUCKETS)]

    def add(self, buckets: list[bytes] | None) -> None:
        if buckets is None or not (size := sum(map(len, buckets))):
            return
        self._batches.append(buckets)
        self.size += size
        if not self.scratch.reserve(size):
            self._excess += size
        if self._excess >= _WAITING_BYTES:
            for index, stored in enumerate(self._stored):
                stored.append(self.scratch.put(b"".join([each[index] for each in self._batches])))
            self._batches, self._excess = [], 0

    def parts(self, run: slice) -> Iterator[list[bytes]]:
        """The keys of some buckets. Those that were never stored come at once."""
        yield from ([self.scratch.get(kept)] for stored in self._stored[run] for kept in stored)
        yield [part for buckets in self._batches for part in buckets[run]]

    @property
    def in_memory(self) -> bool:
        return not any(self._stored)

    def clear(self) -> None:
        self._batches.clear()
        self._stored.clear()


class Match(NamedTuple):
    """The first test row with a shared key, and the first training row with it."""

    test_id: int
    test_flag: int
    train_id: int


@dataclass(frozen=True)
class Overlap:
    keys: int
    # By id, whether a row has a key that the other side has too. Training rows are marked only if asked.
    train_marks: Array
    test_marks: Array
    # How many of those keys of test rows have the flag 1.
    flagged: int
    examples: list[Match]

    @property
    def test_rows(self) -> int:
        return int(np.count_nonzero(self.test_marks))


def _marks(last_id: int, scratch: Scratch) -> Array:
    if last_id <= _MARKS_IN_MEMORY:
        return np.zeros(last_id + 1, bool)
    with scratch.guarded(), tempfile.TemporaryFile() as file:
        return np.memmap(file, bool, "w+", shape=last_id + 1)


def _runs(size: int) -> list[slice]:
    """The buckets, which hold `size` bytes in all, in runs."""
    step = max(_RUN_BYTES * BUCKETS // max(size, 1), 1)
    return [slice(start, start + step) for start in range(0, BUCKETS, step)]


def _numbered(index: engine.KeyIndex, keys: Keys, run: slice, *, learn: bool) -> Iterator[list[Array]]:
    """The tags and numbers of the keys in some buckets, part by part."""
    for parts in keys.parts(run):
        yield [np.frombuffer(each, np.int64) for each in index.number(parts, learn)]


def overlap(
    train: Keys, test: Keys, last_ids: Sequence[int], threads: int, *, mark_train: bool = False
) -> Overlap:
    """This uses the keys up."""
    train_marks, test_marks = (_marks(last_id, train.scratch) for last_id in last_ids)
    if not train.size:
        return Overlap(0, train_marks, test_marks, 0, [])

    def meet(run: slice) -> tuple[int, int, list[Match]]:
        index, learnt, flagged = engine.new_key_index(), [], 0
        for part in _numbered(index, test, run, learn=True):
            learnt = [part]
        # The last place takes the keys whose number is UNKNOWN.
        first_train, first_test = np.full((2, len(index) + 1), _NO_TAG)
        for tags, numbers in _numbered(index, train, run, learn=False):
            np.minimum.at(first_train, numbers, tags)
            if mark_train:
                train_marks[tags[numbers != UNKNOWN] >> 1] = True
        first_train[UNKNOWN] = _NO_TAG
        is_shared = first_train != _NO_TAG
        for tags, numbers in learnt if test.in_memory else _numbered(index, test, run, learn=False):
            np.minimum.at(first_test, numbers, tags)
            shared = tags[is_shared[numbers]]
            test_marks[shared >> 1] = True
            flagged += int((shared & 1).sum())
        first_train, first_test = first_train[is_shared], first_test[is_shared]
        firsts = np.argsort(first_test)[:EXAMPLES]
        pairs = zip(first_test[firsts].tolist(), first_train[firsts].tolist(), strict=True)
        examples = [Match(test_tag >> 1, test_tag & 1, train_tag >> 1) for test_tag, train_tag in pairs]
        return len(first_test), flagged, examples

    pool = ThreadPoolExecutor(min(threads, _MOST_THREADS))
    try:
        counts, flagged, examples = zip(*pool.map(meet, _runs(train.size + test.size)), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
    train.clear()
    test.clear()
    return Overlap(sum(counts), train_marks, test_marks, sum(flagged), sorted(chain(*examples))[:EXAMPLES])


def repeated(keys: Keys) -> int:
    """How many rows have a key that another has too."""
    total = 0
    for run in _runs(keys.size):
        index = engine.new_key_index()
        numbers = b"".join(index.number(parts, True)[1] for parts in keys.parts(run))
        counts = np.bincount(np.frombuffer(numbers, np.int64))
        total += int(counts[counts > 1].sum())
    return total
