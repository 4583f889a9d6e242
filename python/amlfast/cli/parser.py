"""Building a subcommand's parser from the signatures and docstrings of its functions."""

import argparse
import importlib
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from amlfast.cli.commands import COMMANDS
from amlfast.cli.flags import Flag, spell
from amlfast.cli.results import Call, Outcome
from amlfast.messages import Option
from amlfast.options import ReadKeywords
from amlfast.parameters import parameters_of
from amlfast.wording import printable


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)}\nSee `{self.prog} --help`.\n")


class CommandParser(Parser):
    """One subcommand. Making it imports that command's module, and no other's."""

    def __init__(self, name: str) -> None:
        command = COMMANDS[name]
        super().__init__(
            prog=f"amlfast {name}",
            description=f"{command.summary[0].upper()}{command.summary[1:]}.",
            epilog=f"example:\n  amlfast {name} {command.example}".rstrip(),
            allow_abbrev=False,
        )
        home = importlib.import_module("amlfast.cli.demo" if name == "demo" else "amlfast")
        self.function = getattr(home, name.replace("-", "_"))
        self.finish = command.finish
        self.function_flags = [Flag(each) for each in parameters_of(self.function)]
        self.finish_flags = [Flag(each) for each in parameters_of(self.finish)[1:]]
        # A name that both take, such as `overwrite`, is one flag.
        self.flags = {flag.name: flag for flag in self.function_flags}
        self.flags |= {flag.name: flag for flag in self.finish_flags if flag.name not in self.flags}

        self.add_argument("--json", action="store_true", help="Print the result, or the error, as JSON.")
        reading = self.add_argument_group("reading options")
        positionals = dict(zip(self.flags, command.positionals.split(), strict=False))
        self.added: dict[str, argparse.Action] = {}
        for flag in self.flags.values():
            if flag.name in positionals:
                self.added[flag.name] = flag.add_positional(self, positionals[flag.name])
            elif action := flag.add(reading if flag.name in ReadKeywords.__annotations__ else self):
                self.added[flag.name] = action

    def run(self, parsed: argparse.Namespace) -> Outcome:
        def given(flags: Iterable[Flag]) -> dict[str, object]:
            values = {flag.name: flag.value(getattr(parsed, flag.name, None)) for flag in flags}
            return {name: value for name, value in values.items() if value is not None}

        return self.finish(Call(self.function, given(self.function_flags)), **given(self.finish_flags))

    def spell(self, option: Option) -> str:
        return spell(option, self.flags)

    def format_help(self) -> str:
        """Docstrings are read only here, so that a run does not wait for them."""
        explained = _explained(self.finish) | _explained(self.function)
        for name, action in self.added.items():
            flag = self.flags[name]
            text = re.sub(r"`(\w+)(?:=([^`]*))?`", self._spell_quoted, explained.get(name, flag.about.help))
            if (
                type(flag.default) in (int, float, str)
                and flag.default != ""
                and "default" not in text.lower()
            ):
                text += f" The default is {flag.default}."
            action.help = text.replace("%", "%%")
        return super().format_help()

    def _spell_quoted(self, match: re.Match[str]) -> str:
        """A docstring names another argument in backquotes."""
        return self.spell(Option(match[1], match[2] or "")) if match[1] in self.added else match[0]


def _explained(function: Callable[..., object]) -> dict[str, str]:
    from docstring_parser import google

    entries = google.parse(inspect.getdoc(function) or "").params
    return {entry.arg_name: entry.description or "" for entry in entries}
