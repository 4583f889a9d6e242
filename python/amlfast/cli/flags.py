"""Turning a parameter into a flag, by its type hint, and spelling an option as its flag.

| The hint allows            | On the command line                                     |
| bool                       | --name, and --no-name unless the default is False       |
| Literal[False], among more | --no-name                                               |
| int, float, str, a path    | a number where it can be one, and otherwise text        |
| Literal["a", "b"]          | those words                                             |
| a list, or one or a list   | several words; a single word is passed alone if allowed |
| Mapping                    | a JSON object                                           |
| none of these              | no flag                                                 |

`amlfast.parameters.About` says what a hint cannot.
"""

import argparse
import ast
import contextlib
import inspect
import json
import os
import shlex
import types
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from amlfast.messages import Option
from amlfast.parameters import about

_LISTS = (list, tuple, set, frozenset, Sequence, Collection, Iterable)
_SCALARS = {bool, int, float, str, os.PathLike}
_METAVARS = {os.PathLike: "FILE", str: "TEXT", float: "NUMBER", int: "N", Mapping: "JSON"}


def alternatives(hint: object) -> Iterator[object]:
    """The members of a union, however it is nested or annotated."""
    if get_origin(hint) is Annotated:
        yield from alternatives(get_args(hint)[0])
    elif get_origin(hint) in (Union, types.UnionType):
        for member in get_args(hint):
            yield from alternatives(member)
    else:
        yield hint


def _kinds(hint: object) -> set[object]:
    """The classes and literal values that a hint allows and that a word can stand for."""
    kinds: set[object] = set()
    for member in alternatives(hint):
        origin = get_origin(member) or member
        if origin is Literal:
            kinds.update(get_args(member))
        elif origin in (dict, Mapping):
            kinds.add(Mapping)
        elif origin in _SCALARS:
            kinds.add(origin)
        elif origin in (Any, object) or isinstance(origin, str):
            kinds.add(str)
    return kinds


class Flag:
    """One parameter as the command takes it."""

    def __init__(self, parameter: inspect.Parameter) -> None:
        self.name, self.default = parameter.name, parameter.default
        self.about = about(parameter.annotation)
        self.names = self.about.flags or (_flag(self.name),)
        alone = _kinds(parameter.annotation)
        lists = [each for each in alternatives(parameter.annotation) if get_origin(each) in _LISTS]
        items = {kind for each in lists for kind in _kinds(get_args(each)[0])}
        # Beside a path or a number, a list of something else is data in memory.
        self.is_list = bool(items) and alone - {Mapping, False} <= items
        self.takes_one = bool(alone - {Mapping, False}) and self.about.count is None
        self.kinds = alone | items if self.is_list else alone
        self.words = sorted(kind for kind in self.kinds if isinstance(kind, str))

    def add_positional(self, parser: argparse.ArgumentParser, usage: str) -> argparse.Action:
        """`usage` is a name such as FILE, [FILE] or FILE..."""
        self.names, self.is_list = (usage.strip("[.]"),), usage.endswith("...")
        action = parser.add_argument(self.name, metavar=self.names[0], type=self._parse)
        action.nargs = {"]": "?", ".": "+"}.get(usage[-1])
        action.required = action.nargs != "?"
        return action

    def add(self, parser: argparse._ActionsContainer) -> argparse.Action | None:
        if self.about.python_only or not (self.kinds or self.about.parse):
            return None
        if self.kinds == {bool} and self.default is False:
            return parser.add_argument(*self.names, dest=self.name, action="store_true", default=None)
        if self.kinds == {bool}:
            return parser.add_argument(*self.names, dest=self.name, action=argparse.BooleanOptionalAction)
        several: dict[str, Any] = {"action": "extend", "nargs": self.about.count or "+"}
        action = parser.add_argument(
            *self.names,
            dest=self.name,
            type=self._parse,
            metavar=self._metavar(),
            required=self.default is inspect.Parameter.empty,
            **(several if self.is_list else {}),
        )
        if self.kinds & {False, bool}:
            negation = _flag(f"no_{self.name}")
            parser.add_argument(negation, dest=self.name, action="store_const", const=False, help="Use none.")
        return action

    def value(self, parsed: object) -> object:
        """The argument, from what argparse collected."""
        if not (isinstance(parsed, list) and len(parsed) == 1):
            return parsed
        return parsed[0] if self.takes_one or isinstance(parsed[0], dict) else parsed

    def _metavar(self) -> str:
        names = [name for kind, name in _METAVARS.items() if kind in self.kinds]
        if "FILE" in names and "TEXT" in names:
            names.remove("TEXT")
        shown = names[:1] if self.is_list else names
        return self.about.metavar or "|".join([*shown, *self.words]) or "VALUE"

    def _parse(self, text: str) -> object:
        try:
            return (self.about.parse or self._by_kind)(text)
        except ValueError as error:
            # Left to itself, argparse would repeat the text, which may hold a secret.
            raise argparse.ArgumentTypeError(str(error)) from None

    def _by_kind(self, text: str) -> object:
        may_be_text = text in self.words or bool(self.kinds & {str, os.PathLike})
        if Mapping in self.kinds and (text.startswith("{") or self.kinds == {Mapping}):
            try:
                return json.loads(text)
            except ValueError, RecursionError:
                # A path may start with a brace, as may a template.
                if not may_be_text or text.startswith('{"'):
                    raise ValueError("this is not JSON") from None
        # A list of words is of labels or names, in which 007 is not 7.
        if not (may_be_text and self.is_list):
            for number in (int, float):
                if number in self.kinds:
                    with contextlib.suppress(ValueError):
                        return number(text)
        if may_be_text:
            return text
        wanted = {int: "a whole number", float: "a number", Mapping: "a JSON object"}
        choices = [words for kind, words in wanted.items() if kind in self.kinds] + self.words
        raise ValueError(f"give {' or '.join(choices)}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def spell(option: Option, flags: Mapping[str, Flag]) -> str:
    """`--max-invalid 0.1` for max_invalid=0.1. An option of another command gets its usual flag."""
    flag = flags[option.name].names[-1] if option.name in flags else _flag(option.name)
    if option.value == "False":
        return _flag(f"no_{option.name}")
    if option.value in ("", "True"):
        return flag
    with contextlib.suppress(ValueError, SyntaxError):
        value = ast.literal_eval(option.value)
        if isinstance(value, dict):
            return f"{flag} {shlex.quote(json.dumps(value))}"
        if isinstance(value, list | tuple):
            return " ".join(f"{flag} {shlex.quote(str(item))}" for item in value)
        if isinstance(value, str) and set(value) & set("$`!"):
            return f"{flag} {shlex.quote(value)}"
    return f"{flag} {option.value}"
