"""Messages that name options and places as data, so that Python and the command can each spell them."""

import contextlib
import string
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from amlfast.wording import printable, quoted


@dataclass(frozen=True)
class Option:
    """An option that a message names, and the value that it advises, written as in Python."""

    name: str
    value: str = ""
    # Whether Python names it without an equals sign, as the subject of a sentence.
    bare: bool = False

    def __str__(self) -> str:
        return self.name if self.bare else f"{self.name}={self.value}"


@dataclass(frozen=True)
class Place:
    """Where in an input something is wrong: the `place` of an error.

    Attributes:
        file: The input's name.
        line: The line, counted from 1, or None.
        column: The column's header, or None.
        unit: What `line` counts: "line", or "row" in a Parquet file or a data frame.

    Example:
        >>> print(amlfast.Place("payments.csv", 7, "Amount"))
        payments.csv, line 7, column "Amount"
    """

    file: str
    line: int | None = None
    column: str | None = None
    unit: str = "line"

    def __str__(self) -> str:
        parts = [printable(self.file)]
        if self.line:
            parts.append(f"{self.unit} {self.line:,}")
        if self.column is not None:
            parts.append(f"column {quoted(self.column)}")
        return ", ".join(parts)


Part = str | Option | Place
_SPELLING: ContextVar[Callable[[Option], str]] = ContextVar("spelling", default=str)


@contextlib.contextmanager
def spelling(spell_option: Callable[[Option], str]) -> Iterator[None]:
    """Have `str(message)` write options this way. The command prints results under it.

    So a result that keeps a `Message` until it is shown names flags there, and arguments in Python.
    """
    token = _SPELLING.set(spell_option)
    try:
        yield
    finally:
        _SPELLING.reset(token)


class Message:
    """A text in which options and places stay objects.

    `str()` gives the text. In the template, a field with no value among the keywords is an option, and
    what follows its colon is the value to advise. The template is a literal. Users' text goes in as a
    value, and is never parsed. A value may be another `Message`, an `Option` or a `Place`.

    Example:
        Message("{place}: the order is unclear. Pass {dayfirst:True}.", place=Place("a.csv", 7))
    """

    def __init__(self, template: str = "", /, **values: object) -> None:
        self.parts: tuple[Part, ...] = tuple(_fill(template, values))

    @classmethod
    def join(cls, separator: str, messages: Iterable[Message | str]) -> Message:
        """Like `str.join`, but empty messages are left out."""
        joined = cls()
        for message in filter(None, messages):
            before = (*joined.parts, separator) if joined.parts else ()
            joined.parts = (*before, *_parts_of(message))
        return joined

    def spell(self, spell_option: Callable[[Option], str]) -> str:
        """The text, with each option written by `spell_option`."""
        return "".join(spell_option(part) if isinstance(part, Option) else str(part) for part in self.parts)

    def __str__(self) -> str:
        return self.spell(_SPELLING.get())

    def __repr__(self) -> str:
        return repr(str(self))

    def __bool__(self) -> bool:
        return any(self.parts)

    def __eq__(self, other: object) -> bool:
        return self.parts == other.parts if isinstance(other, Message) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.parts)


def _parts_of(value: object, form: str = "") -> tuple[Part, ...]:
    if isinstance(value, Message):
        return value.parts
    return (value if isinstance(value, Option | Place) else format(value, form),)


def _fill(template: str, values: dict[str, object]) -> Iterator[Part]:
    for text, name, form, _ in string.Formatter().parse(template):
        yield text
        if name in values:
            yield from _parts_of(values[name], form or "")
        elif name is not None:
            yield Option(name, form or "")
