"""The engine's ways to order and to mix eight-byte values, over numpy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast import engine
from amlfast.engine.protocol import NO_MOMENT, ODD, Reading

Array = NDArray[Any]

_MAGNITUDE = np.int64(2**63 - 1)


def ordinals(numbers: Array) -> Array:
    """An int64 for each float, in the same order. Both zeros give 0."""
    bits = numbers.view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits) if len(bits) and bits.min() < 0 else bits


def from_ordinals(keys: Array) -> Array:
    numbers: Array = np.copysign(np.abs(keys).view(np.float64), keys)
    return numbers


def search(values: Array, wanted: Array) -> Array:
    """For each of `wanted`: twice the count of `values` that are less, and one more if one is equal.

    All are taken as int64, and `values` are distinct and sorted.
    """
    return np.frombuffer(engine.search(_lent(values), _lent(wanted)), np.int64)


def add_at(totals: Array, cells: Array, weights: Array | None = None) -> None:
    """As `np.add.at`, of float64 weights, or of ones to uint32 totals. The cells are int64."""
    engine.add_at(totals.data, _lent(cells), None if weights is None else _lent(weights))


def _lent(array: Array) -> memoryview:
    return np.ascontiguousarray(array).view(np.uint8).data.toreadonly()


def mixed(keys: Array) -> Array:
    """A uint64 for each key of eight bytes, whose high bits are evenly spread. As `mix` in the core."""
    state: Array = keys.view(np.uint64)
    for shift in (32, 29):
        shifted = state >> np.uint64(shift)
        shifted ^= state
        state = np.multiply(shifted, np.uint64(ODD), out=shifted)
    return state


def counted_values(cells: bytes, reading: Reading) -> tuple[Array, Array]:
    """The int64 that a `Census` counts for each cell, and whether the cell is present."""
    if reading == "number":
        numbers = np.frombuffer(cells, np.float64)
        return ordinals(numbers), ~np.isnan(numbers)
    keys = np.frombuffer(cells, np.int64)
    return keys, keys != (NO_MOMENT if reading == "moment" else 0)
