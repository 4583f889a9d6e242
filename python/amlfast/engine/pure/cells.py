"""What each kind of cell may hold, and the value that it stands for.

This is the specification of the checks. The Rust core has its own copy, for speed; values are
always made here.
"""

import functools
import math
import re
import string
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import Any

from amlfast.engine.plan import Column, Plan
from amlfast.engine.pure import moments
from amlfast.engine.pure.moments import EPOCH

Reader = Callable[[str], Any]

MICROSECOND = timedelta(microseconds=1)
SYMBOL = "[$€£¥%]"
# A dash beside a currency sign, as in `$-`.
_ACCOUNTING_ZERO = re.compile(f"{SYMBOL} *-|- *{SYMBOL}")
_GAPS = " \u00a0\u202f'\u2019"
_LONGEST_NUMBER = 400
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

_MOMENT_KINDS = ("date", "time", "datetime")
_LONE_GROUP = re.compile(r"[^\d.,]*[1-9]\d{0,2}([.,])\d{3}[^\d.,]*", re.ASCII)


class Invalid(Exception):
    """A cell failed a check. The one argument is the reason."""


def word(text: str) -> str:
    """The form in which labels and booleans are compared: ASCII lower case, and `1` for `1.0`."""
    whole = re.fullmatch(r"([0-9]+)[.,]0*", text)
    return whole[1] if whole else text.translate(_ASCII_LOWER)


def class_of(text: str, plan: Plan) -> int | None:
    return next((index for index, words in enumerate(plan.labels) if word(text) in words), None)


def read_moment(
    text: str, kind: str, dayfirst: bool | None, pattern: str = "", bare_dates: bool = False
) -> datetime | date | time:
    try:
        return moments.parse(text, kind, dayfirst, pattern, bare_dates)
    except ValueError, OverflowError:
        raise Invalid("time") from None


def ambiguous_mark(text: str) -> str | None:
    """The mark in a number like `1.234`, which may be decimal or group thousands."""
    match = _LONE_GROUP.fullmatch(text)
    return match[1] if match else None


def without_zero_fraction(text: str, decimal: str) -> str:
    """`10` for `10.0`."""
    whole, _, zeros = text.partition(decimal)
    return whole if whole.isdigit() and whole.isascii() and not zeros.strip("0") else text


def _gaps(decimal: str) -> str:
    return _GAPS + ("," if decimal == "." else ".")


@functools.cache
def number_pattern(decimal: str, thousands: bool, symbols: bool) -> re.Pattern[str]:
    """Matches `-1234.5`, `1.2E3`, `1.234,5`, `$-99.00` or `(99.00)`."""
    point = re.escape(decimal)
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_gaps(decimal)}]\d{{3}})+)" if thousands else r"\d+"
    body = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    if not symbols:
        return re.compile(f"[-+]?{body}", re.ASCII)
    before, amount = f"(?:{SYMBOL} *)", f"{body}(?:[ \u00a0]?{SYMBOL})?"
    signed = f"(?:[-+]?{before}?|{before}[-+]){amount}"
    bracketed = rf"(?:\({before}?|{before}\(){amount}\)"
    return re.compile(f"{signed}|{bracketed}|{before}?{amount}-|{_ACCOUNTING_ZERO.pattern}", re.ASCII)


def number_reader(column: Column, decimal: str, thousands: bool, unsettled_marks: str = "") -> Reader:
    """An integer is a number with no fraction."""
    integer = column.kind == "integer"
    well_formed = number_pattern(decimal, thousands, column.symbols).fullmatch
    to_plain = {**dict.fromkeys(map(ord, _gaps(decimal) + SYMBOL + "()")), ord(decimal): "."}
    least = -math.inf if column.minimum is None else column.minimum
    most = math.inf if column.maximum is None else column.maximum
    choices = [int(choice) if integer else float(choice) for choice in column.choices]

    points = int(not integer and decimal == "." and not unsettled_marks)
    takes_any_plain = least <= 0 and most == math.inf and not (choices or integer)

    def read(text: str) -> float | int:
        # Short runs of digits, with one point at most, need no pattern.
        if text.replace(".", "", points).isdigit() and text.isascii() and len(text) < 100:
            if takes_any_plain:
                return float(text)
            plain, value = text, float(text)
        else:
            if len(text.encode()) > _LONGEST_NUMBER or not well_formed(text):
                raise Invalid(column.kind)
            plain = text.translate(to_plain)
            if _ACCOUNTING_ZERO.fullmatch(text):
                plain = "0"
            elif text.endswith((")", "-")):
                plain = "-" + plain.removesuffix("-")
            if math.isinf(value := float(plain)) or (integer and not value.is_integer()):
                raise Invalid(column.kind)
            if any(ambiguous_mark(text) == mark for mark in unsettled_marks):
                raise Invalid("ambiguous")
        if integer:
            # A float may have rounded a long run of digits.
            value = int(value if abs(value) < 2**53 or "e" in plain.lower() else plain.partition(".")[0])
        if not least <= value <= most:
            raise Invalid("minimum" if value < least else "maximum")
        if choices and value not in choices:
            raise Invalid("choice")
        return value

    return read


def _text_reader(column: Column, decimal: str) -> Reader:
    digits, least, most = column.kind == "digits", column.min_length or 0, column.max_length

    def read(text: str) -> str:
        if column.zero_fraction:
            text = without_zero_fraction(text, decimal)
        if digits and not (text.isdigit() and text.isascii()):
            raise Invalid("digits")
        if len(text) < least or (most is not None and len(text) > most):
            raise Invalid("length")
        if column.choices and text not in column.choices:
            raise Invalid("choice")
        return text

    def read_digits(text: str) -> str:
        return text if text.isdigit() and text.isascii() else read(text)

    if least or most is not None or column.choices:
        return read
    return read_digits if digits else str


def _remembering(read: Reader) -> Reader:
    """For cells that repeat and are slow to read. Only valid cells are kept, and those are short."""
    return functools.lru_cache(maxsize=1024)(read)


def filled_reader(column: Column, plan: Plan) -> Reader:
    """As `reader`, for a cell that is known not to be missing."""

    def label(text: str) -> int:
        if (found := class_of(text, plan)) is None:
            raise Invalid("label")
        return found

    def boolean(text: str) -> bool:
        if word(text) not in column.choices:
            raise Invalid("choice")
        return word(text) in column.true

    if column.kind == "label":
        return _remembering(label)
    if column.kind in ("integer", "number"):
        return number_reader(column, plan.decimal, plan.thousands, plan.unsettled_marks)
    if column.kind in _MOMENT_KINDS:
        return _remembering(
            lambda text: read_moment(text, column.kind, plan.dayfirst, column.pattern, column.bare_dates)
        )
    return _remembering(boolean) if column.kind == "boolean" else _text_reader(column, plan.decimal)


def reader(column: Column, plan: Plan) -> Reader:
    """A function from a cell's text to its value, which raises `Invalid`."""
    present = filled_reader(column, plan)
    missing = set() if column.kind == "label" else {"", *plan.missing_in(column)}

    def read(text: str) -> Any:
        if text not in missing:
            return present(text)
        if column.required:
            raise Invalid("missing")
        return "" if not text and column.kind in ("text", "digits") else None

    return read


def micros(text: str, kind: str, dayfirst: bool | None, pattern: str = "") -> int:
    """A cell as the reading "moment" gives it."""
    return int(moment_of([read_moment(text, kind, dayfirst, pattern, bare_dates=True)]))


def moment_of(parts: list[Any]) -> int | float:
    """A row's time, in the terms of `Plan.since`, from the values of `Plan.time`."""
    if len(parts) == 2 and not isinstance(parts[0], date):
        parts = [*parts, 1]
    if len(parts) > 2:
        try:
            parts = [date(*parts[:3]), *parts[3:]]
        except ValueError, OverflowError:
            raise Invalid("time") from None
    if isinstance(parts[0], time):
        parts = [EPOCH.date(), *parts]
    first = parts[0]
    if not isinstance(first, date):
        return float(first)
    if not isinstance(first, datetime):
        first = datetime.combine(first, parts[1] if len(parts) > 1 else time())
    return (first - EPOCH) // MICROSECOND
