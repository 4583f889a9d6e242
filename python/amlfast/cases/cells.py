"""How a case's text spells values, spans of time and accounts."""

import functools
import json
import re
from string import ascii_uppercase

from amlfast.cases.calendar import without_dates
from amlfast.cases.network import Account

_PLAIN = re.compile(r"[\w&'()/.?+-]+( [\w&'()/.?+-]+)*")
# Tags, chat tokens, code fences and templates are made of these, or of their full-width forms.
_FRAMES = frozenset("<>[]{}|`#\uff1c\uff1e\uff5c")
_SECOND = 10**6
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


@functools.lru_cache(4096, typed=True)
def cell_text(value: object, longest: int | None = None) -> str:
    """A value on one line. Text that could pass for several cells, a line or a frame is a JSON string."""
    if value is None or value == "":
        return "-"
    if not isinstance(value, str):
        return json.dumps(value).removesuffix(".0")
    text = without_dates(value)
    if longest is not None and len(text) > longest:
        text = text[:longest] + "..."
    if _PLAIN.fullmatch(text):
        return text
    return "".join(map(_escaped, json.dumps(text, ensure_ascii=False)))


def _escaped(character: str) -> str:
    if character in _FRAMES:
        return f"\\u{ord(character):04x}"
    return character if character.isprintable() else json.dumps(character)[1:-1]


def duration_text(micros: int) -> str:
    """In its largest unit and the next, as "2 h 14 min"."""
    seconds, parts = micros // _SECOND, list[tuple[int, str]]()
    for unit, length in _UNITS:
        count, seconds = divmod(seconds, length)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count} {unit}" for count, unit in parts[:2] if count) or "under 1 s"


class Aliases(dict[Account, str]):
    """A, B, ... Z, A2, B2 and so on, in the order in which accounts are first looked up."""

    def __missing__(self, account: Account) -> str:
        if account is None:
            return "?"
        lap, letter = divmod(len(self), len(ascii_uppercase))
        self[account] = ascii_uppercase[letter] + (str(lap + 1) if lap else "")
        return self[account]
