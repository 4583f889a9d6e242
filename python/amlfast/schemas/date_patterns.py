"""Checking a strptime pattern before an engine follows it."""

import re

from amlfast.engine.grammar import DIRECTIVES
from amlfast.engine.plan import Kind

_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%D": "%m/%d/%y", "%R": "%H:%M", "%e": "%d", "%h": "%b"}
# The directives that give each part. A pattern has at most one of each.
_DATE_PARTS = {"year": "Yy", "month": "mbB", "day": "d"}
_TIME_PARTS = ("HI", "M", "S", "f", "p")
_ZONE, _EPOCH = "zZ", "s"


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
