"""Records and cells one at a time, on either backend: for the head of a file, and for messages."""

from amlfast.engine.pure.cells import (
    MICROSECOND,
    Invalid,
    Reader,
    ambiguous_mark,
    class_of,
    micros,
    moment_of,
    number_pattern,
    number_reader,
    read_moment,
    reader,
    word,
)
from amlfast.engine.pure.check import Checker, Rejection, Swallowing, stated_rows
from amlfast.engine.pure.moments import DIRECTIVES, EPOCH
from amlfast.engine.pure.records import split_cells, split_records

__all__ = [
    "DIRECTIVES",
    "EPOCH",
    "MICROSECOND",
    "Checker",
    "Invalid",
    "Reader",
    "Rejection",
    "Swallowing",
    "ambiguous_mark",
    "class_of",
    "micros",
    "moment_of",
    "number_pattern",
    "number_reader",
    "read_moment",
    "reader",
    "split_cells",
    "split_records",
    "stated_rows",
    "word",
]
