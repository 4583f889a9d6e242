"""Which keys stand on both sides: exact at any size.

Keys are spread over buckets in a `Scratch`, so that equal keys meet in one. Only the distinct test
keys of one bucket are held at a time by each thread.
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
_NO_TAG = 2**63 - 1


def packed(
    columns: Sequence[KeyColumn], ids: Array, wanted: Array | bool = True, side: int = 0
) -> list[bytes]:
    """The `wanted` rows' keys, for `Keys.add`. `side` says which of a row's two keys these are."""
    return engine.pack_keys(columns, ((ids * 2 + side) * wanted).tobytes())


class Keys:
    """The keys of the training rows, or of the test rows."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self._waiting: list[list[bytes]] = []
        self._held = 0
        self._stored: list[list[Kept]] = [[] for _ in range(BUCKETS)]

    def add(self, buckets: list[bytes] | None) -> None:
        if buckets is None:
            return
        self._waiting.append(buckets)
        self._held += sum(map(len, buckets))
        if self._held >= _WAITING_BYTES:
            self.flush()

    def flush(self) -> None:
        for stored, pieces in zip(self._stored, zip(*self._waiting, strict=True), strict=False):
            if data := b"".join(pieces):
                stored.append(self.scratch.put(data))
        self._waiting, self._held = [], 0

    def bucket(self, index: int) -> Iterator[bytes]:
        return map(self.scratch.get, self._stored[index])

    @property
    def is_empty(self) -> bool:
        return not (self._held or any(self._stored))

    def clear(self) -> None:
        self._stored.clear()


class Match(NamedTuple):
    """The first test row with a shared key, and the first training row with it."""

    test_id: int
    test_side: int
    train_id: int


@dataclass(frozen=True)
class Overlap:
    keys: int
    # By id, whether a row has a key that the other side has too.
    train_marks: Array
    test_marks: Array
    examples: list[Match]

    @property
    def test_rows(self) -> int:
        return int(np.count_nonzero(self.test_marks))


def _marks(last_id: int, scratch: Scratch) -> Array:
    if last_id <= _MARKS_IN_MEMORY:
        return np.zeros(last_id + 1, bool)
    with scratch.guarded(), tempfile.TemporaryFile() as file:
        return np.memmap(file, bool, "w+", shape=last_id + 1)


def overlap(train: Keys, test: Keys, last_ids: Sequence[int], threads: int) -> Overlap:
    """This uses the keys up."""
    train.flush()
    test.flush()
    train_marks, test_marks = (_marks(last_id, train.scratch) for last_id in last_ids)
    if train.is_empty:
        return Overlap(0, train_marks, test_marks, [])

    def meet(bucket: int) -> tuple[int, list[Match]]:
        index = engine.new_key_index()

        def known(keys: Keys) -> Iterator[tuple[Array, Array]]:
            for data in keys.bucket(bucket):
                tags, numbers = (np.frombuffer(each, np.int64) for each in index.number(data, False))
                found = np.flatnonzero(numbers != UNKNOWN)
                yield tags[found], numbers[found]

        for data in test.bucket(bucket):
            index.number(data, True)
        first_train, first_test = np.full((2, len(index)), _NO_TAG)
        for tags, numbers in known(train):
            np.minimum.at(first_train, numbers, tags)
            train_marks[tags >> 1] = True
        is_shared = first_train != _NO_TAG
        for tags, numbers in known(test) if is_shared.any() else ():
            np.minimum.at(first_test, numbers, tags)
            test_marks[tags[is_shared[numbers]] >> 1] = True
        first_train, first_test = first_train[is_shared], first_test[is_shared]
        return len(first_test), [
            Match(*divmod(int(first_test[at]), 2), int(first_train[at]) >> 1)
            for at in np.argsort(first_test)[:EXAMPLES]
        ]

    pool = ThreadPoolExecutor(min(threads, _MOST_THREADS))
    try:
        counts, examples = zip(*pool.map(meet, range(BUCKETS)), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
    train.clear()
    test.clear()
    return Overlap(sum(counts), train_marks, test_marks, sorted(chain(*examples))[:EXAMPLES])


def repeated(keys: Keys) -> int:
    """How many rows have a key that another has too."""
    keys.flush()
    total = 0
    for bucket in range(BUCKETS):
        index = engine.new_key_index()
        numbers = b"".join(index.number(data, True)[1] for data in keys.bucket(bucket))
        counts = np.bincount(np.frombuffer(numbers, np.int64))
        total += int(counts[counts > 1].sum())
    return total
