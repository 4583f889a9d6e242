"""`Rows`: all that scoring needs of some rows, as arrays. Every form of input is read into this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
AnswerCodes = NDArray[np.int8]
# Equal for equal values.
Keys = NDArray[np.uint64]

FLAGGED, CLEARED, UNANSWERED = 1, 0, -1
NO_KEY = 0
# The ways to divide rows. Each is the name of a field of `Rows`.
GROUPS, PERIODS = "groups", "periods"


@dataclass(frozen=True, eq=False)
class Rows:
    """A field is None where the input lacks it."""

    labels: Flags
    # Among all rows of the input, from 0.
    positions: Integers
    # By the judge's number: 0, and 1 for a second one. A missing score is NaN.
    answers: Mapping[int, AnswerCodes] = field(default_factory=dict)
    scores: Mapping[int, Floats] = field(default_factory=dict)
    groups: Keys | None = None
    periods: Integers | None = None
    # Rows that share a key are not independent. One with NO_KEY is on its own.
    clusters: Keys | None = None
    senders: Keys | None = None
    # The sender and the receiver of each row, where a receiver may also be a sender.
    accounts: Keys | None = None
    days: Integers | None = None
    amounts: Floats | None = None
    currencies: Keys | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, places: slice | Flags | Integers) -> Self:
        return self._combine([self], lambda arrays: arrays[0][places])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls._combine(parts, np.concatenate)

    @classmethod
    def _combine(cls, parts: Sequence[Self], combine: Callable[[list[Any]], Any]) -> Self:
        columns: dict[str, Any] = {}
        for name in _FIELDS:
            values = [getattr(part, name) for part in parts]
            if isinstance(values[0], Mapping):
                columns[name] = {judge: combine([each[judge] for each in values]) for judge in values[0]}
            elif values[0] is not None:
                columns[name] = combine(values)
        return cls(**columns)


_FIELDS = [each.name for each in fields(Rows)]
