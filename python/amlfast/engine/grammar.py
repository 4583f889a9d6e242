"""Records and cells one at a time, on either backend: for the head of a file, and for messages."""

from amlfast.engine.pure.cells import (
    EPOCH,
    MICROSECOND,
    Invalid,
    Reader,
    class_of,
    micros,
    moment_of,
    number_pattern,
    number_reader,
    read_moment,
    reader,
    word,
)
from amlfast.engine.pure.records import split_cells, split_records

__all__ = [
    "EPOCH",
    "MICROSECOND",
    "Invalid",
    "Reader",
    "class_of",
    "micros",
    "moment_of",
    "number_pattern",
    "number_reader",
    "read_moment",
    "reader",
    "split_cells",
    "split_records",
    "word",
]
