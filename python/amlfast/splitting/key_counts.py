"""How many rows of each class have each int64 key: exact at any size, in bounded memory.

The keys are kept as sorted runs. Every question is answered by counting the rows below some keys,
which is a binary search in each run.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.scan.scratch import Kept, Scratch

# Negative, positive and unlabelled: the verdicts that a batch can hold.
CLASSES = 3
# For each class, its distinct keys in order and the rows that have each.
ClassKeys = list[tuple[Array, Array]]

_RUN, _PROBES = 1 << 14, 512


def count_keys(keys: Array, verdicts: Array) -> ClassKeys:
    return [np.unique(keys[verdicts == verdict], return_counts=True) for verdict in range(CLASSES)]


class KeyCounts:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._waiting: list[ClassKeys] = [[] for _ in range(CLASSES)]
        self._held = [0] * CLASSES
        self._runs: list[tuple[int, Kept]] = []
        self.rows = 0
        # Every key is at least `low` and below `high`.
        self.low, self.high = 2**63 - 1, -(2**63)

    def add(self, counted: ClassKeys) -> None:
        for verdict, (keys, counts) in enumerate(counted):
            if len(keys):
                self.rows += int(counts.sum())
                self.low, self.high = min(self.low, int(keys[0])), max(self.high, int(keys[-1]) + 1)
                self._waiting[verdict].append((keys, counts))
                self._held[verdict] += len(keys)
                if self._held[verdict] >= _RUN:
                    self._store(verdict)

    def _store(self, verdict: int) -> None:
        waiting, self._waiting[verdict], self._held[verdict] = self._waiting[verdict], [], 0
        keys, counts = (np.concatenate(each) for each in zip(*waiting, strict=True))
        if len(waiting) > 1:
            order = np.argsort(keys, kind="stable")
            keys, firsts = np.unique(keys[order], return_index=True)
            counts = np.add.reduceat(counts[order], firsts)
        run = np.concatenate([keys, [0], counts.cumsum()], dtype=np.int64)
        self._runs.append((verdict, self._scratch.put(run.tobytes())))

    def _each_run(self) -> Iterator[tuple[int, Array, Array]]:
        """Each run's class, its keys, and the rows before each key and after the last."""
        for verdict in range(CLASSES):
            if self._held[verdict]:
                self._store(verdict)
        for verdict, kept in self._runs:
            run = np.frombuffer(self._scratch.get(kept), np.int64)
            yield verdict, run[: len(run) // 2], run[len(run) // 2 :]

    def below(self, probes: Array) -> Array:
        """For each probe and class, the rows with a lower key."""
        counts = np.zeros((CLASSES, len(probes)), np.int64)
        for verdict, keys, before in self._each_run():
            counts[verdict] += before[np.searchsorted(keys, probes)]
        return counts.T

    def large(self, fraction: int) -> tuple[Array, Array]:
        """The keys with at least one in `fraction` of all rows, in order, and their rows by class."""
        # Such a key has that share of at least one run.
        likely = [keys[np.diff(before) * fraction >= before[-1]] for _, keys, before in self._each_run()]
        keys = np.unique(np.concatenate(likely))
        under, through = np.split(self.below(np.concatenate([keys, keys + 1])), 2)
        kept = (through - under).sum(axis=1) * fraction >= self.rows
        return keys[kept], (through - under)[kept]

    def extents(self, bounds: Sequence[int]) -> list[tuple[int, int]]:
        """The least and greatest key from each bound up to the next."""
        found = [(self.high, self.low)] * (len(bounds) - 1)
        for _, keys, _ in self._each_run():
            for index, (start, stop) in enumerate(pairwise(np.searchsorted(keys, bounds))):
                if start < stop:
                    least, most = found[index]
                    found[index] = min(least, int(keys[start])), max(most, int(keys[stop - 1]))
        return found

    def cuts(self, below: Callable[[Array], Array], goals: Sequence[float], slack: int = 0) -> Array:
        """For each goal, the key with the nearest count of rows `below` it, give or take `slack`."""
        steps = max(_PROBES // len(goals), 16)
        spans = dict.fromkeys(range(len(goals)), (self.low, self.high))
        cuts = np.zeros(len(goals), np.int64)
        while spans:
            probes = np.array(
                [
                    [low + (high - low) * step // steps for step in range(steps + 1)]
                    for low, high in spans.values()
                ]
            )
            counts = below(probes.ravel()).sum(axis=1).reshape(probes.shape)
            for index, keys, rows in zip(list(spans), probes.tolist(), counts.tolist(), strict=True):
                goal = goals[index]
                at = min(int(np.searchsorted(rows, goal, "right")), steps)
                spans[index] = keys[at - 1], keys[at]
                if keys[at] - keys[at - 1] <= 1 or rows[at] - rows[at - 1] <= slack:
                    cuts[index] = keys[at - 1] if goal - rows[at - 1] <= rows[at] - goal else keys[at]
                    del spans[index]
        return np.maximum.accumulate(cuts)
