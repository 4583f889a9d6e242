"""A function from text to text as the judge."""

import dis
import functools
import inspect
import os
from collections.abc import Callable, Iterator
from types import CodeType

from amlfast.errors import OptionError
from amlfast.judging.answers import Reply
from amlfast.judging.prompts import sha256
from amlfast.judging.secrets import redact
from amlfast.wording import quoted


def call_function(function: Callable[[str], object], prompt: str) -> Reply:
    try:
        text = function(prompt)
    except Exception as error:
        # It may have made a request of its own, and quote the key.
        keys = [value for name, value in os.environ.items() if name.endswith("API_KEY")]
        return Reply(error=redact(f"{type(error).__name__}: {error}", keys))
    if text is None:  # As a chat client gives for a reply without content.
        return Reply()
    if not isinstance(text, str):
        if inspect.iscoroutine(text):
            text.close()
        raise OptionError(f"The judge's function must return text, not {quoted(type(text).__name__)}.")
    return Reply(text)


def function_name(function: Callable[[str], object]) -> str:
    """Its name and a mark of its code, so that one lambda never gets the replies of another."""
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return f"{name}@{sha256(repr(list(_traits(function))))[:8]}"


def _traits(function: object) -> Iterator[object]:
    """The code, and the texts and numbers that it is given or reads but never sets."""
    values: dict[str, object] = {}
    if isinstance(function, functools.partial):
        yield from _traits(function.func)
        values = {str(place): value for place, value in enumerate(function.args)} | function.keywords
    elif inspect.isfunction(function):
        yield from _code_traits(function.__code__)
        scope = inspect.getclosurevars(function)
        defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
        values = _unchanged({**scope.globals, **scope.nonlocals, **defaults}, function.__code__)
    elif inspect.ismethod(function):
        yield from _traits(function.__func__)
        values = _unchanged(getattr(function.__self__, "__dict__", {}), function.__func__.__code__)
    elif callable(function) and inspect.ismethod(function.__call__):
        yield from _traits(function.__call__)
    yield sorted((name, value) for name, value in values.items() if type(value) in (str, int, float))


def _code_traits(code: CodeType) -> Iterator[object]:
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_traits(constant)
        elif isinstance(constant, frozenset):  # Its order differs between processes.
            yield sorted(map(repr, constant))
        else:
            yield constant


def _unchanged(values: dict[str, object], code: CodeType) -> dict[str, object]:
    """Without what the code assigns to, such as a count of calls."""
    stores = ("STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR")
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname in stores}
    return {name: value for name, value in values.items() if name not in assigned}
