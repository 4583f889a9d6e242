"""How often each value of a column occurs: exactly while there are few, and in a sketch beyond that.

A sketch is the same whether it was fed the rows or their exact tally, so it does not matter at which
merge the values became too many.
"""

import math
from dataclasses import dataclass

import numpy as np

from amlfast.engine.numeric import Array, mixed
from amlfast.engine.protocol import STOP
from amlfast.engine.summaries.buckets import narrow, union

# Of a longer text, only this many bytes and one more are kept.
LONGEST_NAME = 200
TABLES = 3
# An estimate lies within its stated error 99 times in 100.
_RISK, _Z = 0.01, 2.576


@dataclass(frozen=True, slots=True)
class Sizes:
    """How much is kept for one class of one column."""

    values: int
    buckets: int
    register_bits: int
    table_bits: int

    @classmethod
    def for_width(cls, columns: int) -> Sizes:
        """Less is kept of each column of a wide file, so that memory stays bounded."""
        halvings = min(((columns - 1) // 64).bit_length(), 5)
        return cls(1024 >> min(halvings, 3), 4096 >> halvings, 13 - halvings, 10 - min(halvings, 2))


def scrambled(keys: Array) -> Array:
    """An int64 for each key, with all its bits evenly spread."""
    state = mixed(keys)
    state ^= state >> np.uint64(32)
    return state.view(np.int64)


@dataclass(frozen=True, slots=True)
class Sketch:
    """HyperLogLog registers for the number of values, and count-min tables for how common each is."""

    registers: Array
    tables: Array

    @classmethod
    def of(cls, keys: Array, counts: Array, sizes: Sizes) -> Sketch:
        hashes, bits, width = scrambled(keys), sizes.register_bits, 1 << sizes.table_bits
        # One more than the leading zeros of the last 40 bits, from the exponent of their float.
        exponents = (hashes & (2**40 - 1) | 1).astype(np.float64).view(np.int64) >> 52
        registers = np.zeros(1 << bits, np.uint8)
        np.maximum.at(registers, (hashes >> 40) & ((1 << bits) - 1), (1063 - exponents).astype(np.uint8))
        tables = np.array([np.bincount(cells, counts, width) for cells in _cells(hashes, width)])
        return cls(registers, narrow(tables, int(tables[0].sum())))

    def merge(self, other: Sketch) -> Sketch:
        tables = np.add(self.tables, other.tables, dtype=np.int64)
        return Sketch(np.maximum(self.registers, other.registers), narrow(tables, int(tables[0].sum())))

    @property
    def rows(self) -> int:
        return int(self.tables[0].sum())

    def distinct(self) -> tuple[float, float]:
        """The number of values and its error, by Ertl's estimator, which needs no table of biases."""
        size, ranks = len(self.registers), np.bincount(self.registers).tolist()
        empty = ranks[0] / size
        weight = size * (empty + sum(empty ** (2**step) * 2 ** (step - 1) for step in range(1, 40)))
        weight += sum(count / 2**rank for rank, count in enumerate(ranks) if rank)
        estimate = size * size / (2 * math.log(2) * weight)
        return estimate, estimate * _Z * 1.04 / math.sqrt(size)

    def count(self, keys: Array) -> tuple[Array, int]:
        """The rows of each key, and the error of all those counts."""
        cells = _cells(scrambled(keys), self.tables.shape[1])
        most = np.min([table[at] for table, at in zip(self.tables, cells, strict=True)], 0).astype(np.int64)
        # A key's cells also hold other values. How much is seen from the cells at large.
        counts = np.sort(self.tables, None)
        usual, worst = (int(counts[int(len(counts) * (1 - risk ** (1 / TABLES)))]) for risk in (0.5, _RISK))
        return np.maximum(most - usual, 0), max(usual, worst - usual, 1)


def _cells(hashes: Array, width: int) -> list[Array]:
    return [(hashes >> (10 * table)) & (width - 1) for table in range(TABLES)]


@dataclass(frozen=True, slots=True)
class Exact:
    """The keys in order, and their rows. A key that is the hash of a text has that text in `names`."""

    keys: Array
    counts: Array
    names: bytes = b""

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def texts(self) -> list[bytes]:
        return self.names.split(STOP) if self.names else []


Frequencies = Exact | Sketch
NONE = Exact(np.zeros(0, np.int64), np.zeros(0, np.int64))


def merge(first: Frequencies, second: Frequencies, sizes: Sizes) -> Frequencies:
    if isinstance(first, Sketch) or isinstance(second, Sketch):
        return sketched(first, sizes).merge(sketched(second, sizes))
    keys, counts, places = union((first.keys, second.keys), (first.counts, second.counts))
    if len(keys) > sizes.values:
        return Sketch.of(keys, counts, sizes)
    if len(keys) == len(first.keys) or not second.names:
        return Exact(keys, counts, first.names)
    texts = first.texts() + second.texts()
    return Exact(keys, counts, STOP.join([texts[place] for place in places.tolist()]))


def sketched(values: Frequencies, sizes: Sizes) -> Sketch:
    return values if isinstance(values, Sketch) else Sketch.of(values.keys, values.counts, sizes)
