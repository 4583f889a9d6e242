"""Strptime patterns: the common ones, and checking one before an engine follows it."""

import functools
import re
from collections.abc import Iterable

from amlfast.engine.grammar import DIRECTIVES, Invalid, read_moment
from amlfast.engine.plan import Kind
from amlfast.messages import Message, Option

_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%D": "%m/%d/%y", "%R": "%H:%M", "%e": "%d", "%h": "%b"}
# The directives that give each part. A pattern has at most one of each.
_DATE_PARTS = {"year": "Yy", "month": "mbB", "day": "d"}
_TIME_PARTS = ("HI", "M", "S", "f", "p")
_ZONE, _EPOCH = "zZ", "s"
_ORDERS = (("%m", "%d", "%y"), ("%d", "%m", "%y"), ("%y", "%m", "%d"))
_DATES = [
    *(mark.join(parts) for parts in _ORDERS for mark in "/-."),
    *(
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y-%b-%d",
        "%Y%m%d",
        "%d-%b-%y",
        "%d-%b-%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%B-%Y",
    ),
    *("%b %d, %Y", "%b %d %Y", "%B %d, %Y", "%B %d %Y", "%a, %d %b %Y"),
]
_TIMES = [
    *("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S:%f", " %H:%M:%S %z"),
    *(f" %I:%M{seconds}{gap}%p" for seconds in ("", ":%S", ":%S.%f", ":%S:%f") for gap in (" ", "")),
]
_OTHERS = ["%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S %Z %Y"]
# Any date of a known form is real with ones for its digits.
ALL_ONES = str.maketrans("0123456789", "1" * 10)


def expanded(pattern: str) -> str:
    """Without shorthands such as `%F`, and without the `-` of `%-d`, since padding is optional anyway."""

    def plain(match: re.Match[str]) -> str:
        directive = f"%{match[1]}"
        return _SHORTHANDS.get(directive, directive)

    return re.sub("%-?(.)", plain, pattern.strip())


def _letters(pattern: str) -> list[str]:
    return re.findall("%(.?)", expanded(pattern), re.DOTALL)


def kind_of(pattern: str) -> Kind:
    """The narrowest kind of value that holds all that a pattern reads."""
    letters = set(_letters(pattern))
    if not letters & set("".join(_DATE_PARTS.values()) + _EPOCH + _ZONE):
        return "time"
    return "datetime" if letters & set("".join(_TIME_PARTS) + _EPOCH + _ZONE) else "date"


def pattern_problem(pattern: str, kind: Kind) -> str | None:
    """What is wrong with a pattern for this kind of value, as the end of a sentence."""
    letters = _letters(pattern)

    def count(part: str) -> int:
        return sum(letter in part for letter in letters)

    if not letters or set(letters) - DIRECTIVES.keys():
        return f"is not a strptime pattern made of {' '.join(f'%{letter}' for letter in DIRECTIVES)}"
    if any(count(part) > 1 for part in (*_DATE_PARTS.values(), *_TIME_PARTS, _ZONE, _EPOCH)):
        return "gives one part twice"
    if count("I") != count("p"):
        return "needs %I and %p together, or else %H"
    if kind_of(pattern) != kind and kind != "datetime":
        return f"reads a {kind_of(pattern)}, not a {kind}"
    if count(_EPOCH):
        return None if set(letters) <= {_EPOCH, "f"} else "has %s beside other parts"
    lacking = [name for name, part in _DATE_PARTS.items() if not count(part)]
    return f"lacks the {' and the '.join(lacking)}" if lacking and kind != "time" else None


@functools.lru_cache(maxsize=256)
def patterns_reading(value: str, patterns: tuple[str, ...] | None) -> tuple[str, ...]:
    """Those of `patterns`, or else of the common ones, that read `value`."""
    if patterns is None:
        patterns = (*(date + time for date in _DATES for time in _TIMES), *_OTHERS)
    found = []
    for pattern in patterns:
        try:
            read_moment(value, "datetime", None, pattern)
        except Invalid:
            continue
        # Runs of digits without marks between them are a date only if each has its full length.
        if not pattern.startswith("%Y%m") or len(value) >= len(pattern) + 2:
            found.append(pattern)
    return tuple(found)


def as_options(patterns: Iterable[str]) -> Message:
    """All of them, since leaving one out would have the user misread the file with another."""
    return Message.join(
        " or ", (Message("{option}", option=Option("date_format", f'"{each}"')) for each in patterns)
    )
