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

Reader = Callable[[str], Any]

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
SYMBOL = "[$€£¥%]"
_GAPS = " \u00a0\u202f'\u2019"
_LONGEST_NUMBER = 400
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

_DATE = r"(?P<a>\d{4}|\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<c>\d{4}|\d\d?)"
_TIME = r"(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,9}))?)?(?: ?(?P<half>[aApP])[mM])?"
_ZONE = r"(?: ?(?:(?i:z|utc)|(?P<sign>[-+])(?P<zH>[01]\d|2[0-3])(?::?(?P<zM>[0-5]\d))?))?"
_MOMENTS = {
    "date": re.compile(_DATE, re.ASCII),
    "time": re.compile(_TIME, re.ASCII),
    "datetime": re.compile(f"{_DATE}[T ]{_TIME}{_ZONE}", re.ASCII),
}


class Invalid(Exception):
    """A cell failed a check. The one argument is the reason."""


def word(text: str) -> str:
    """The form in which labels and booleans are compared: ASCII lower case, and `1` for `1.0`."""
    whole = re.fullmatch(r"([0-9]+)[.,]0*", text)
    return whole[1] if whole else text.translate(_ASCII_LOWER)


def class_of(text: str, plan: Plan) -> int | None:
    return next((index for index, words in enumerate(plan.labels) if word(text) in words), None)


def read_moment(text: str, kind: str, dayfirst: bool | None) -> datetime | date | time:
    """A date, a time, or both. A time with a zone becomes UTC."""
    match = _MOMENTS[kind].fullmatch(text)
    if not match:
        raise Invalid("time")
    parts = match.groupdict("")
    try:
        if kind != "datetime":
            return _date(parts, dayfirst) if kind == "date" else _time(parts)
        zone = timedelta(hours=int(parts["zH"] or 0), minutes=int(parts["zM"] or 0))
        local = datetime.combine(_date(parts, dayfirst), _time(parts))
        return local + zone if parts["sign"] == "-" else local - zone
    except (ValueError, OverflowError):
        raise Invalid("time") from None


def _date(parts: dict[str, str], dayfirst: bool | None) -> date:
    a, b, c = parts["a"], parts["b"], parts["c"]
    if len(a) == 4 and len(c) < 4:
        return date(int(a), int(b), int(c))
    if len(c) == 4 and len(a) < 4 and dayfirst is not None:
        return date(int(c), int(b), int(a)) if dayfirst else date(int(c), int(a), int(b))
    raise Invalid("time")


def _time(parts: dict[str, str]) -> time:
    hour = int(parts["H"])
    if parts["half"]:
        if not 1 <= hour <= 12:
            raise Invalid("time")
        hour = hour % 12 + (12 if parts["half"] in "pP" else 0)
    return time(hour, int(parts["M"]), int(parts["S"] or 0), int(parts["f"][:6].ljust(6, "0")))


def _gaps(decimal: str) -> str:
    return _GAPS + ("," if decimal == "." else ".")


@functools.cache
def number_pattern(decimal: str, thousands: bool, symbols: bool) -> re.Pattern[str]:
    """Matches `-1234.5`, `1.2E3`, `1.234,5` or `$-99.00`."""
    point = re.escape(decimal)
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_gaps(decimal)}]\d{{3}})+)" if thousands else r"\d+"
    body = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    if symbols:
        return re.compile(f"(?:[-+]?(?:{SYMBOL} ?)?|{SYMBOL} ?[-+]){body}(?:[ \u00a0]?{SYMBOL})?", re.ASCII)
    return re.compile(f"[-+]?{body}", re.ASCII)


def number_reader(column: Column, decimal: str, thousands: bool) -> Reader:
    """An integer is a number with no fraction."""
    integer = column.kind == "integer"
    well_formed = number_pattern(decimal, thousands, column.symbols).fullmatch
    to_plain = {**dict.fromkeys(map(ord, _gaps(decimal) + SYMBOL)), ord(decimal): "."}
    least = -math.inf if column.minimum is None else column.minimum
    most = math.inf if column.maximum is None else column.maximum
    choices = [float(choice) for choice in column.choices]

    points = int(not integer and decimal == ".")
    takes_any_plain = least <= 0 and most == math.inf and not (choices or integer)

    def read(text: str) -> float | int:
        # Short runs of digits, with one point at most, need no pattern.
        if text.replace(".", "", points).isdigit() and text.isascii() and len(text) < 100:
            if takes_any_plain:
                return float(text)
            value = float(text)
        else:
            if len(text.encode()) > _LONGEST_NUMBER or not well_formed(text):
                raise Invalid(column.kind)
            text = text.translate(to_plain)
            if math.isinf(value := float(text)) or (integer and not value.is_integer()):
                raise Invalid(column.kind)
        if not least <= value <= most:
            raise Invalid("minimum" if value < least else "maximum")
        if choices and value not in choices:
            raise Invalid("choice")
        if not integer:
            return value
        # A float may have rounded a long run of digits.
        return int(value if abs(value) < 2**53 or "e" in text.lower() else text.partition(".")[0])

    return read


def _text_reader(column: Column) -> Reader:
    digits, least, most = column.kind == "digits", column.min_length or 0, column.max_length

    def read(text: str) -> str:
        if digits and not (text.isdigit() and text.isascii()):
            raise Invalid("digits")
        if len(text) < least or (most is not None and len(text) > most):
            raise Invalid("length")
        if column.choices and text not in column.choices:
            raise Invalid("choice")
        return text

    def read_digits(text: str) -> str:
        return text if text.isdigit() and text.isascii() else read(text)

    return read if least or most is not None or column.choices else read_digits if digits else str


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
        return number_reader(column, plan.decimal, plan.thousands)
    if column.kind in _MOMENTS:
        return _remembering(lambda text: read_moment(text, column.kind, plan.dayfirst))
    return _remembering(boolean) if column.kind == "boolean" else _text_reader(column)


def reader(column: Column, plan: Plan) -> Reader:
    """A function from a cell's text to its value, which raises `Invalid`."""
    present = filled_reader(column, plan)
    missing = set() if column.kind == "label" else {"", *plan.missing}

    def read(text: str) -> Any:
        if text not in missing:
            return present(text)
        if column.required:
            raise Invalid("missing")
        return "" if not text and column.kind in ("text", "digits") else None

    return read


def micros(text: str, kind: str, dayfirst: bool | None) -> int:
    """A cell as the reading "moment" gives it."""
    moment = read_moment(text, kind, dayfirst)
    return int(moment_of([EPOCH.date(), moment] if isinstance(moment, time) else [moment]))


def moment_of(parts: list[Any]) -> int | float:
    """A row's time, in the terms of `Plan.since`, from the values of `Plan.time`."""
    if len(parts) > 2:
        try:
            parts = [date(*parts[:3]), *parts[3:]]
        except (ValueError, OverflowError):
            raise Invalid("time") from None
    first = parts[0]
    if not isinstance(first, date):
        return float(first)
    if not isinstance(first, datetime):
        first = datetime.combine(first, parts[1] if len(parts) > 1 else time())
    return (first - EPOCH) // MICROSECOND
