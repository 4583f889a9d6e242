"""Failures that can strike anywhere, put into words where a public function returns."""

import functools
from collections.abc import Callable

from amlfast.errors import AmlfastError, OutOfMemoryError

CORE_FAILED = (
    "the Rust core failed, which is a bug in amlfast. Please report it. "
    "AMLFAST_BACKEND=python avoids the core."
)
_OUT_OF_MEMORY = (
    "There is not enough memory for this work. Close other programs or raise the limit on memory, "
    "or work with fewer threads or rows."
)


def explained(error: BaseException) -> AmlfastError | None:
    """The error to raise in place of `error`, if it is one of these failures."""
    if isinstance(error, AmlfastError):
        return None
    # A thread fails to start when there is no room for its stack.
    if isinstance(error, MemoryError) or error.args == ("can't start new thread",):
        return OutOfMemoryError(_OUT_OF_MEMORY)
    # A panic comes as the engine's fault, or as a class that PyO3 gives no way to import.
    if type(error).__name__ == "PanicException" or getattr(error, "kind", None) == "bug":
        return AmlfastError(f"The work was stopped: {CORE_FAILED}", kind="bug")
    return None


def guarded[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except BaseException as error:
            if better := explained(error):
                raise better from error
            raise

    # Pickle finds a function by its module and name.
    call.__module__ = "amlfast"
    return call
