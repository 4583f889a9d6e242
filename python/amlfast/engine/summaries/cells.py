"""What a `Census` counts: the data and ends of CSV records, which it reads itself, or `TypedCells`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from amlfast.engine.protocol import Reading


class TypedCells(NamedTuple):
    # The columns of `census_readings`.
    arrays: list[bytes]
    # Gives the data and ends of the rows at some uint32 places, as CSV: the few that name a value or
    # may become examples.
    records: Callable[[bytes], tuple[bytes, bytes]]


def census_readings(subjects: Sequence[tuple[int, Reading, bool]]) -> list[tuple[int, Reading]]:
    """Each subject's own column, and then the numbers of those that are read otherwise."""
    numbers: list[tuple[int, Reading]] = [
        (index, "number") for index, reading, numeric in subjects if numeric and reading != "number"
    ]
    return [(index, reading) for index, reading, _ in subjects] + numbers
