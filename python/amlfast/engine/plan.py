"""What an engine is told about one file. `rust/core/src/plan.rs` explains each field."""

from dataclasses import dataclass
from typing import Literal

from amlfast import limits

Kind = Literal["text", "digits", "integer", "number", "date", "time", "datetime", "boolean", "label"]

# What becomes of a row. The first three also index `Plan.labels`.
NEGATIVE, POSITIVE, UNLABELLED, OUTSIDE, REJECTED = range(5)
# The verdicts that a valid row can have.
CLASSES = (NEGATIVE, POSITIVE, UNLABELLED)


@dataclass(frozen=True)
class Column:
    kind: Kind = "text"
    required: bool = False
    # Those of an integer are ints, which are compared exactly.
    minimum: float | None = None
    maximum: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    choices: tuple[str, ...] = ()
    symbols: bool = False
    # Those of a boolean's choices that mean true.
    true: tuple[str, ...] = ()
    zero_fraction: bool = False
    pattern: str = ""
    missing: tuple[str, ...] | None = None
    bare_dates: bool = False


@dataclass(frozen=True)
class Plan:
    delimiter: str = ","
    columns: tuple[Column, ...] = ()
    trailing: int = 0
    label: int | None = None
    labels: tuple[tuple[str, ...], ...] = ((), (), ())
    missing: tuple[str, ...] = ()
    decimal: str = "."
    thousands: bool = False
    dayfirst: bool | None = None
    time: tuple[int, ...] = ()
    # Microseconds since 1970 as an int, or a float if the time column is a number.
    since: int | float | None = None
    until: int | float | None = None
    header: str = ""
    max_record: int = limits.RECORD_BYTES
    # A hint, which the twin ignores.
    watch: tuple[int, ...] = ()
    watched: tuple[str, ...] = ()
    # Likewise. Each is a column's index, a reading, some edges and some texts.
    hints: tuple[tuple[int, str, tuple[float, ...], tuple[str, ...]], ...] = ()
    # A backslash, or empty.
    escape: str = ""
    verdict: int = UNLABELLED
    unsettled_marks: str = ""

    def missing_in(self, column: Column) -> tuple[str, ...]:
        """The texts that stand for no value in `column`, besides the empty one."""
        return self.missing if column.missing is None else column.missing
