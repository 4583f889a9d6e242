"""Counts of ordered keys, in buckets that are as narrow as a limit on their number allows.

A bucket holds the keys that agree in all but their last `shift` bits, and `shift` is the least that
leaves no more than `limit` buckets in use. Part of the rows never needs a larger shift than all of
them, so the buckets do not depend on how the rows were divided. Over the `ordinals` of floats the
buckets are logarithmic; with a shift of 0 they are the values themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from amlfast.engine.numeric import Array


def run_edges(ordered: Array) -> Array:
    """Where each run of equal keys starts, and where the last one ends."""
    changes = np.empty(len(ordered) + 1, bool)
    changes[0] = changes[-1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:-1])
    return changes.nonzero()[0]


def narrow(counts: Array, most: int) -> Array:
    """`counts` in half the bytes, if `most` allows."""
    return counts.astype(np.uint32 if most < 2**32 else np.int64, copy=False)


def summed(keys: Array, counts: Array) -> tuple[Array, Array, Array]:
    """The distinct keys in order, their summed counts, and the first place of each."""
    order = keys.argsort(kind="stable")
    keys = keys[order]
    starts = run_edges(keys)[:-1]
    return keys[starts], np.add.reduceat(counts[order], starts, dtype=np.int64), order[starts]


def union(keys: tuple[Array, Array], counts: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    return summed(np.concatenate(keys), np.concatenate(counts))


def _least_shift(ordered: Array, limit: int) -> int:
    if len(ordered) <= limit:
        return 0
    # Two neighbours fall into one bucket once the shift passes the highest bit in which they differ.
    differences = (ordered[1:] ^ ordered[:-1]).view(np.uint64)
    differences.partition(-limit)
    return int(differences[-limit]).bit_length()


@dataclass(frozen=True, slots=True)
class Buckets:
    shift: int
    keys: Array
    counts: Array

    @classmethod
    def of(cls, ordered: Array, limit: int) -> Buckets:
        edges = run_edges(ordered)
        keys = ordered[edges[:-1]]
        return cls(0, keys, edges[1:] - edges[:-1]).widened(_least_shift(keys, limit))

    def widened(self, shift: int) -> Buckets:
        if shift == self.shift:
            return self
        keys = self.keys >> (shift - self.shift)
        starts = run_edges(keys)[:-1]
        return Buckets(shift, keys[starts], np.add.reduceat(self.counts, starts, dtype=np.int64))

    def merge(self, other: Buckets, limit: int) -> Buckets:
        if not len(other.keys):
            return self
        shift = max(self.shift, other.shift)
        keys, counts, _ = union(
            (self.keys >> (shift - self.shift), other.keys >> (shift - other.shift)),
            (self.counts, other.counts),
        )
        merged = Buckets(shift, keys, counts).widened(shift + _least_shift(keys, limit))
        return Buckets(merged.shift, merged.keys, narrow(merged.counts, counts.sum()))


NO_BUCKETS = Buckets(0, np.zeros(0, np.int64), np.zeros(0, np.int64))


def distinct(parts: Sequence[Array]) -> Array:
    """The keys that any of the parts has, in order."""
    keys = np.concatenate(parts)
    keys.sort(kind="stable")
    found: Array = keys[run_edges(keys)[:-1]]
    return found


def side_by_side(parts: Sequence[Buckets]) -> Buckets:
    """The same buckets for all parts: `counts` has a row for each part."""
    shift = max(part.shift for part in parts)
    parts = [part.widened(shift) for part in parts]
    keys = distinct([part.keys for part in parts])
    counts = np.zeros((len(parts), len(keys)), np.int64)
    for row, part in zip(counts, parts, strict=True):
        row[keys.searchsorted(part.keys)] = part.counts
    return Buckets(shift, keys, counts)
