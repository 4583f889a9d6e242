"""What passes between an engine and its callers, besides the `Plan`."""

from collections.abc import Callable
from typing import Literal, NamedTuple

# What to make of each cell of a column, and what a missing one gives:
#   number  a float64; NaN, as for a cell that is no number
#   moment  an int64 of microseconds since 1970, or since midnight for a time; NO_MOMENT
#   hash    a uint64 that is equal for equal texts; 0
#   code    as hash, of the text without its leading zeros
#   text    its UTF-8 and then STOP, missing or not
Reading = Literal["number", "moment", "hash", "code", "text"]
NO_MOMENT = -(2**63)
# UTF-8 never holds this byte.
STOP = b"\xff"
# The multiplier of the engine's hash.
ODD = 0x9E3779B97F4A7C15

# One cell of a key for each row. Under "text" each ends with STOP; "code" is the same, but leading
# zeros do not count; under any other reading each is eight bytes.
KeyColumn = tuple[Reading, bytes]
# Keys are spread over so many buckets. An index gives UNKNOWN for a key that it lacks.
BUCKETS, UNKNOWN = 256, -1
# A trace holds the offset of one row in so many.
MARK_ROWS = 256

# Called with each batch, perhaps on several threads at once: its number in file order; its records,
# each with one line feed; where each ends, as uint32; each id, as uint64; and each verdict.
BatchSink = Callable[[int, bytes, bytes, bytes, bytes], None]
# A valid row: its id, verdict and record.
Record = tuple[int, int, bytes]
# A rejected row: its id, line, column, reason and record.
Rejected = tuple[int, int, int | None, str, bytes]
# How many rows were rejected for a reason, in a column, of a class.
Cause = tuple[str, int | None, int | None, int]


class Draw(NamedTuple):
    """What the reservoirs are asked for."""

    seed: int
    # For negatives, then positives.
    capacity: tuple[int, int]
    # The most bytes that the kept records may take.
    max_bytes: int
    # Whether the sample is cut to its shorter class.
    balanced: bool = True


class Fault(Exception):
    """Something after which no result can be trusted. `line` is 0 if it is not at one place."""

    def __init__(self, kind: str, line: int = 0) -> None:
        super().__init__(kind, line)
        self.kind, self.line = kind, line
