"""What passes between an engine and its callers, besides the `Plan`."""

from array import array
from collections.abc import Callable, Sequence
from itertools import accumulate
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

# The Rust core lends the records of a batch as a read-only view, which spares a copy.
Records = bytes | memoryview
# What a scan has learnt of a batch: whether it is known to be ASCII, and the columns that were wanted.
Read = tuple[bool, Sequence[bytes]]
# Called with each batch, perhaps on several threads at once: its number in file order; its records,
# each with one line feed; where each ends, as uint32; each id, as uint64; each verdict; and a `Read`.
BatchSink = Callable[[int, Records, bytes, bytes, bytes, Read], None]
# Called with the middle four of those, on one thread at a time. Returns each row's stratum, as uint16.
Assign = Callable[[bytes, bytes, bytes, bytes], bytes]
# The stratum of the rows that fail a filter, and that of all rows if they are given none.
FILTERED, ONLY = 0, 1
# A valid row: its id, verdict and record.
Record = tuple[int, int, bytes]
# A rejected row: its id, line, column, reason and record.
Rejected = tuple[int, int, int | None, str, bytes]
# How many rows were rejected for a reason, in a column, of a class.
Cause = tuple[str, int | None, int | None, int]


class Draw(NamedTuple):
    """What the reservoirs are asked for."""

    seed: int
    # For each stratum: for negatives, positives and unlabelled rows. A class with none draws nothing.
    capacity: tuple[int, int, int]
    # The most bytes that the kept records may take.
    max_bytes: int
    # Whether a sample that is not stratified is cut to its shorter class.
    balanced: bool = True
    # Whether the winners are put in file order and shuffled once.
    stratified: bool = False
    # The ids of the rows that draw nothing, as ascending uint64.
    excluded: bytes = b""


class Winners(NamedTuple):
    """The end of a draw. Its rows are in file order, in four fields as a `BatchSink` is given them."""

    data: bytes
    ends: bytes
    ids: bytes
    verdicts: bytes
    # For each row of the sample, its place among those, as uint32.
    order: bytes
    # By the number of a stratum and then by class: the rows that were not excluded, and those that were.
    seen: list[list[int]]
    excluded: list[list[int]]

    def with_records(self, records: Sequence[bytes]) -> Winners:
        ends = array("I", accumulate(len(record) + 1 for record in records))
        return self._replace(data=b"\n".join([*records, b""]), ends=ends.tobytes())


class Fault(Exception):
    """Something after which no result can be trusted. `line` is 0 if it is not at one place."""

    def __init__(self, kind: str, line: int = 0) -> None:
        super().__init__(kind, line)
        self.kind, self.line = kind, line
