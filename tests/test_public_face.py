"""Every public function and result type is exported, typed and explained."""

import dataclasses
import functools
import inspect
import typing
from typing import Any, get_args

import pytest
from docstring_parser import google

import amlfast
from amlfast.parameters import parameters_of

EXPORTS = [getattr(amlfast, name) for name in amlfast.__all__]
FUNCTIONS = list(filter(inspect.isfunction, EXPORTS))


def within(hint):
    """A hint, and all the hints inside it."""
    yield hint
    for inner in hint if isinstance(hint, list) else get_args(hint):
        yield from within(inner)


def is_ours(hint):
    return inspect.isclass(hint) and hint.__module__.startswith("amlfast.")


def attributes_of(kind):
    """The hint of each public field and property."""
    hints = {
        name: hint for base in reversed(kind.__mro__) for name, hint in inspect.get_annotations(base).items()
    }
    if dataclasses.is_dataclass(kind):
        hints = {field.name: hints[field.name] for field in dataclasses.fields(kind)}
    for name, member in inspect.getmembers(kind):
        if isinstance(member, property | functools.cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            hints[name] = inspect.get_annotations(getter).get("return", Any)
    if kind is amlfast.Sample:
        del hints["table"]  # How the package's own functions read a sample.
    return {name: resolved(hint, kind) for name, hint in hints.items() if not name.startswith("_")}


def resolved(hint, owner):
    """A hint, with any quoted names looked up where they can be."""
    holder = type("Holder", (), {"__annotations__": {"hint": hint}})
    names = {name: getattr(amlfast, name) for name in amlfast.__all__} | vars(inspect.getmodule(owner))
    try:
        return typing.get_type_hints(holder, names, names)["hint"]
    except NameError:
        return hint


def result_types():
    """The exported types, what the functions return, and the types of all their attributes."""
    waiting = [kind for kind in EXPORTS if is_ours(kind) and not issubclass(kind, Exception)]
    waiting += [resolved(function.__annotations__["return"], function) for function in FUNCTIONS]
    found = set()
    while waiting:
        for kind in set(filter(is_ours, within(waiting.pop()))) - found:
            found.add(kind)
            waiting += attributes_of(kind).values()
    return sorted(found, key=lambda kind: kind.__name__)


def says_any(hint):
    """Only the values of a JSON document, `dict[str, Any]`, cannot be typed."""
    inner = hint if isinstance(hint, list) else get_args(hint)
    return hint is Any or (tuple(inner) != (str, Any) and any(map(says_any, inner)))


def explained_in(*documented):
    # "Keyword Args" is the section that amlfast adds for shared options.
    texts = [inspect.cleandoc(each.__doc__ or "").replace("Keyword Args:", "Args:") for each in documented]
    sections = [section for text in texts for section in text.replace("\n\nArgs:", "\0\nArgs:").split("\0")]
    return {entry.arg_name for text in sections for entry in google.parse(text).params if entry.description}


def shortcomings(public):
    if inspect.isclass(public):
        hints = attributes_of(public)
        explained = explained_in(*filter(is_ours, public.__mro__))
        members = dict(inspect.getmembers(public))
        properties = property | functools.cached_property
        explained |= {
            name for name in hints if isinstance(members.get(name), properties) and members[name].__doc__
        }
    else:
        hints = {each.name: each.annotation for each in parameters_of(public)}
        explained = explained_in(public)
        if says_any(public.__annotations__["return"]):
            yield "returns Any"
    if getattr(amlfast, public.__name__, None) is not public:
        yield "is not exported"
    if "Example:" not in (public.__doc__ or ""):
        yield "has no example"
    yield from (f"does not explain {name}" for name in hints if name not in explained)
    yield from (f"types {name} as Any" for name, hint in hints.items() if says_any(hint))


PUBLIC = [*FUNCTIONS, *result_types()]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda each: each.__name__)
def test_it_is_exported_typed_and_explained(public):
    assert list(shortcomings(public)) == []


def test_the_search_finds_each_shortcoming():
    def hidden(told: int, untold: list[Any] | None, document: dict[str, Any]) -> Any:
        """Do nothing.

        Args:
            told: A number.
            document: Some JSON.
        """

    found = [
        "returns Any",
        "is not exported",
        "has no example",
        "does not explain untold",
        "types untold as Any",
    ]
    assert list(shortcomings(hidden)) == found


def test_the_search_reaches_the_types_of_attributes():
    assert {"Check", "Population", "Rejects"} <= {each.__name__ for each in PUBLIC}


def test_every_public_signature_can_be_inspected():
    public = [getattr(amlfast, name) for name in amlfast.__all__]
    members = [member for each in filter(inspect.isclass, public) for _, member in inspect.getmembers(each)]
    functions = [each for each in (*public, *members) if inspect.isfunction(each) and each.__name__[0] != "_"]
    assert len(list(map(inspect.signature, functions))) > 50
