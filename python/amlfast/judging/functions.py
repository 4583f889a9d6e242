"""A function from text to text as the judge."""

import annotationlib
import dis
import functools
import inspect
import os
import re
from collections.abc import Callable, Iterator
from types import CodeType

from amlfast.errors import OptionError
from amlfast.judging.answers import Reply
from amlfast.judging.prompts import sha256
from amlfast.judging.secrets import redact
from amlfast.wording import quoted

_DEPTH = 4
_SETTING = re.compile(
    r"^[a-z_]{0,20}(?:model|temperature|prompt|system|threshold)(?:_name|_id)?$", re.IGNORECASE
)


def call_function(function: Callable[[str], object], prompt: str) -> Reply:
    try:
        text = function(prompt)
    except Exception as error:
        # It may have made a request of its own, and quote the key.
        keys = [value for name, value in os.environ.items() if name.endswith(("KEY", "TOKEN", "SECRET"))]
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


def _traits(value: object, depth: int = _DEPTH) -> Iterator[object]:
    """What sets a judge apart: its code and, some steps deep, the constants, helpers and clients it reads."""
    if type(value) in (str, int, float, bool):
        yield value
    elif depth:
        if inspect.isfunction(value):
            yield from _code_traits(value.__code__)
        for name, part in sorted(_parts(value).items()):
            for trait in _traits(part, depth - 1):
                yield name, trait


def _parts(value: object) -> dict[str, object]:
    """What a value holds or reads, without what changes as the judge runs, such as a count of calls."""
    if isinstance(value, functools.partial):
        return {"": value.func, **{str(at): each for at, each in enumerate(value.args)}, **value.keywords}
    if inspect.isfunction(value):
        try:
            scope = inspect.getclosurevars(value)
        except ValueError:  # It reads a variable that is not set yet.
            return {}
        # An annotation may name what only a type checker imports.
        signature = inspect.signature(value, annotation_format=annotationlib.Format.FORWARDREF)
        defaults = {name: each.default for name, each in signature.parameters.items()}
        # A library's globals are its own state, and no choice of the user's.
        outer = {} if "site-packages" in value.__code__.co_filename else scope.globals
        return _unchanged({**outer, **scope.nonlocals, **defaults}, value.__code__)
    if inspect.ismethod(value) and inspect.isfunction(value.__func__):
        own = _unchanged(getattr(value.__self__, "__dict__", {}), value.__func__.__code__)
        return {"": value.__func__, **own}
    if inspect.ismodule(value) or inspect.isclass(value):
        return {}
    if callable(value) and inspect.ismethod(value.__call__):
        return _parts(value.__call__)
    # A dict or a client may also be a cache or a count, so only its settings are taken.
    held = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return {name: each for name, each in held.items() if name == "__wrapped__" or _SETTING.search(str(name))}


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
