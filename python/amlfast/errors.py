"""The errors and warnings that amlfast raises."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar

from amlfast.messages import Message, Option, Place


class _Problem(Exception):
    """What errors and warnings share."""

    def __init__(self, message: Message | str = "", *, kind: str | None = None) -> None:
        super().__init__(str(message))
        self.message = message if isinstance(message, Message) else Message("{text}", text=message)
        self.kind = kind

    @property
    def options(self) -> list[str]:
        return list(dict.fromkeys(part.name for part in self.message.parts if isinstance(part, Option)))

    @property
    def option(self) -> str | None:
        return next(iter(self.options), None)

    @property
    def place(self) -> Place | None:
        return next((part for part in self.message.parts if isinstance(part, Place)), None)


class AmlfastError(_Problem):
    """The base of every error. Its message says where, what, and what to do next.

    Attributes:
        option: The name of the option that is wrong or that would help, such as "dayfirst", or None.
        options: All the options that the message names.
        place: The `file`, `line` and `column` of the trouble, or None.
        kind: A word for the cause, such as "open_quote", where the class alone does not tell it.
        message: The message in parts, from which the command spells options as flags.

    Example:
        >>> try:
        ...     amlfast.check("transactions.csv", threads=0)
        ... except amlfast.AmlfastError as error:
        ...     print(error.option)
        threads
    """


class OptionError(AmlfastError, ValueError):
    """An argument is of the wrong kind or out of range, or a needed one was not given."""


class SchemaError(AmlfastError, ValueError):
    """A schema is malformed, asks for a check that is not enforced, or does not fit the file."""


class SourceError(AmlfastError):
    """An input is missing, damaged, ambiguous or past a limit."""


class DataError(AmlfastError):
    """The input was read, but its rows cannot support an honest result."""


class OutputError(AmlfastError):
    """An output could not be written. Whatever stood at its path is intact."""


class OutOfMemoryError(AmlfastError, MemoryError):
    """The work needs more memory than this process may have."""


class VerificationError(AmlfastError):
    """A saved sample differs from its manifest, or from what its source gives now."""


class AmlfastWarning(_Problem, UserWarning):
    """The base of every warning. It has the attributes of `AmlfastError`."""


class RejectedRowsWarning(AmlfastWarning):
    """Some rows failed their checks and were skipped."""


class ShortClassWarning(AmlfastWarning):
    """A class has fewer rows than were asked for."""


class SlowBackendWarning(AmlfastWarning):
    """The pure-Python engine is doing work that the Rust core would do far sooner."""


_SILENCED: ContextVar[tuple[type[AmlfastWarning], ...]] = ContextVar("silenced", default=())


@contextlib.contextmanager
def without_warnings(*kinds: type[AmlfastWarning]) -> Iterator[None]:
    """Silence some warnings in this thread alone, unlike `warnings.catch_warnings`."""
    token = _SILENCED.set(kinds)
    try:
        yield
    finally:
        _SILENCED.reset(token)


def warn(warning: AmlfastWarning) -> None:
    """Warn at the first caller outside this package."""
    if isinstance(warning, _SILENCED.get()):
        return
    package, frame, level = os.path.dirname(__file__) + os.sep, sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
