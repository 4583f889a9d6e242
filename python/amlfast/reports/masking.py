"""Keeping people out of a report that is made to be passed on.

`Report.save`, `to_html`, `to_markdown` and `to_json` call a result's `document()` or `to_dict()` inside
`masked()`, unless `identifiers=True`. The functions here hide a value there, and give it back unchanged
everywhere else. So a result marks each value from the data at the moment that it words it, and the one mark
serves a cell, a phrase, a plot's label and JSON:

    mask = schemas.privacy.mask_of(schema, column)      # `account`, `private`, `undeclared` or `public`
    Table(["Value"], [[shortened(mask(value))]])        # a cell: mask first, then shorten or quote
    Paragraph(f"{account(key)} is on both sides.")      # a phrase
    {"value": mask(value), "record": private(record)}   # JSON
    names = distinct(groups, mask, "Group")             # rows that must stay apart: "Group 1", "Group 2"

Text that was worded earlier, during a scan or in a cached property, escapes this. Keep the values and word
them when asked, or keep a `Phrase`. To leave a whole block out, ask `is_masking()`.
"""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

HIDDEN = "(hidden)"
_CHARACTERS_SHOWN = 4
# It could be that of a card, an account or a telephone.
_LONG_WHOLE_NUMBER = re.compile(r"-?(\d{8,}(\.0*)?|[\d.]+e\+\d+)")


class Mask(Protocol):
    def __call__[Value](self, value: Value, /) -> Value | str: ...


@dataclass
class Masking:
    """Whether anything has been hidden so far."""

    used: bool = False


_MASKING: ContextVar[Masking | None] = ContextVar("masking", default=None)


@contextlib.contextmanager
def masked(active: bool = True) -> Iterator[Masking]:
    """Have the masks hide their values, in this thread alone."""
    masking = Masking()
    token = _MASKING.set(masking if active else None)
    try:
        yield masking
    finally:
        _MASKING.reset(token)


def is_masking() -> bool:
    return _MASKING.get() is not None


def _replaced[Value](value: Value, stand_in: str) -> Value | str:
    masking = _MASKING.get()
    if masking is None or value is None or str(value) in ("", stand_in):
        return value
    masking.used = True
    return stand_in


def public[Value](value: Value, /) -> Value | str:
    """A value that anyone may see."""
    return value


def private[Value](value: Value, /) -> Value | str:
    """A value that may name or locate a person, or text that may hold one."""
    return _replaced(value, HIDDEN)


def account[Value](value: Value, /) -> Value | str:
    """An account or a card, of which the last four characters are shown."""
    text = f"{value:.0f}" if isinstance(value, float) else str(value)
    return _replaced(value, "…" + text[-_CHARACTERS_SHOWN:] if len(text) > _CHARACTERS_SHOWN else text)


def undeclared[Value](value: Value, /) -> Value | str:
    """A value that no schema explains. Text is private, and a long whole number counts as an account."""
    if not isinstance(value, Real):
        return private(value)
    if _LONG_WHOLE_NUMBER.fullmatch(str(value)):
        return account(value)
    return value


def distinct[Value](values: Iterable[Value], mask: Mask, noun: str) -> dict[Value, str]:
    """A name for each value, by which masked ones can still be told apart."""
    names = {}
    for number, value in enumerate(values, 1):
        shown = str(mask(value))
        if shown == str(value):
            names[value] = shown
        elif shown == HIDDEN:
            names[value] = f"{noun} {number}"
        else:
            names[value] = f"{noun} {number} ({shown})"
    return names


class Phrase:
    """Text that is worded now in both ways. `str()` gives the one that is due.

    Example:
        Phrase(lambda: f"{account(key)} has {rows:,} rows.")
    """

    def __init__(self, word: Callable[[], str]) -> None:
        with masked(False):
            self._whole = word()
        with masked():
            self._masked = word()

    def __str__(self) -> str:
        return _replaced(self._whole, self._masked)

    def __repr__(self) -> str:
        return repr(str(self))
