"""Tallying the columns of a batch. It is the hottest step, so the Rust core has it too."""

from collections.abc import Sequence

import numpy as np

from amlfast import engine
from amlfast.dataset.profiling.buckets import ordinals
from amlfast.dataset.profiling.tallies import Exact, Sizes, Sketch, Tally, mixed
from amlfast.engine.arrays import Array
from amlfast.engine.pure.columns import NO_MOMENT, Reading

Columns = Sequence[tuple[bytes, Reading]]


def keys_of(cells: bytes, reading: Reading) -> tuple[Array, Array]:
    """What a tally counts for each cell, and whether the cell is present."""
    if reading == "number":
        numbers = np.frombuffer(cells, np.float64)
        return np.where(numbers == numbers, ordinals(numbers), NO_MOMENT), numbers == numbers
    keys = np.frombuffer(cells, np.int64)
    return keys, keys != (NO_MOMENT if reading == "moment" else 0)


def census(
    columns: Columns, verdicts: bytes, sizes: tuple[int, int, int], fingerprints: bytes
) -> tuple[list[list[list[bytes]]], bytes]:
    """The twin. Each class of each column gives three arrays if it has few values, and otherwise two.

    The three are its keys in order, the rows of each, and the first row of each. The two are a sketch's.
    Also returned are the `fingerprints`, a uint64 for each row, with these cells folded into them.
    """
    labels, state, counted = np.frombuffer(verdicts, np.uint8), np.frombuffer(fingerprints, np.int64), []

    def count(keys: Array, rows: Array) -> list[bytes]:
        distinct, firsts, counts = np.unique(keys[rows], return_index=True, return_counts=True)
        if len(distinct) <= sizes[0]:
            return [each.astype(np.int64).tobytes() for each in (distinct, counts, rows[firsts])]
        sketch = Sketch.of(distinct, counts, Sizes(sizes[0], 0, *sizes[1:]))
        return [sketch.registers.tobytes(), sketch.tables.tobytes()]

    for cells, reading in columns:
        keys, present = keys_of(cells, reading)
        state = mixed(state ^ keys).view(np.int64)
        counted.append([count(keys, np.flatnonzero(present & (labels == label))) for label in range(3)])
    return counted, state.tobytes()


def take_census(
    columns: Columns, verdicts: bytes, sizes: Sizes, fingerprints: bytes
) -> tuple[list[dict[int, tuple[Tally, Array | None]]], bytes]:
    """For each column, the classes that have cells: their tally and, if it is exact, a row for each key."""
    run = core.census if (core := engine.native()) else census
    limits = (sizes.values, sizes.register_bits, sizes.table_bits)
    counted, fingerprints = run(columns, verdicts, limits, fingerprints)

    def read(parts: list[bytes]) -> tuple[Tally, Array | None]:
        if len(parts) == 2:
            tables = np.frombuffer(parts[1], np.uint32).reshape(-1, 1 << sizes.table_bits)
            return Sketch(np.frombuffer(parts[0], np.uint8), tables), None
        keys, counts, firsts = (np.frombuffer(part, np.int64) for part in parts)
        return Exact(keys, counts), firsts

    found = [{label: read(parts) for label, parts in enumerate(classes) if parts[0]} for classes in counted]
    return found, fingerprints
