"""The `amlfast` command.

commands.py lists the subcommands. parser.py builds each from its function's signature and docstring,
flags.py turns a type hint into a flag, and results.py saves and words what the function gives.
"""

import argparse
import atexit
import gc
import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any

from amlfast import engine, errors
from amlfast.cli.commands import COMMANDS
from amlfast.cli.parser import CommandParser, Parser
from amlfast.failures import guarded
from amlfast.messages import spelling
from amlfast.version import __version__

_OK, _FAILED, _USAGE, _UNREADABLE, _UNWRITABLE, _INTERRUPTED, _PIPE_CLOSED = 0, 1, 2, 3, 4, 130, 141
_BROKEN = 5
_EPILOG = """\
exit codes:
  0  success
  1  the data failed: too many rejected rows, an empty class, a leak, or a sample that does not verify
  2  a wrong or missing option, or a schema that does not fit
  3  an input is missing, damaged or ambiguous
  4  an output could not be written
  5  out of memory, or a bug in amlfast

Start with `amlfast demo`. `amlfast COMMAND --help` shows a command's options."""
_EXIT_CODES = [
    (errors.OptionError | errors.SchemaError, _USAGE),
    (errors.SourceError, _UNREADABLE),
    (errors.OutputError, _UNWRITABLE),
    (errors.OutOfMemoryError, _BROKEN),
]


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        kernel = engine.kernel()
        print(f"amlfast {__version__} ({f'Rust core, {kernel}' if kernel else 'pure Python'})")
        parser.exit()


def _overview() -> Parser:
    """The parser for a line that starts with no command."""
    parser = Parser(
        prog="amlfast",
        description="Draw checked, reproducible, balanced samples from huge labelled CSV files.",
        epilog=_EPILOG,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and the backend")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.summary)
    return parser


def _say(kind: str, message: object) -> None:
    print(f"amlfast: {kind}: {message}", file=sys.stderr)


def _exit_on_signals() -> None:
    """Leaving by an exception removes the drafts of unfinished outputs. `nohup` keeps its effect."""
    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, lambda number, _: sys.exit(128 + number))


def _run_command(parser: CommandParser, parsed: argparse.Namespace) -> int:
    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if isinstance(message, errors.AmlfastWarning):
            message = message.message.spell(parser.spell)
        _say("warning", message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", errors.AmlfastWarning)
        warnings.showwarning = show_warning
        outcome = parser.run(parsed)
    if parsed.json:
        print(json.dumps(outcome.data(), indent=2))
    else:
        with spelling(parser.spell):
            print(outcome.shown)
    return _OK if outcome.ok else _FAILED


def _run(argv: Sequence[str]) -> int:
    parser, parsed = None, None
    try:
        if not argv or argv[0] not in COMMANDS:
            overview = _overview()
            overview.parse_args(argv)
            overview.print_help()
            return _USAGE
        parser = CommandParser(argv[0])
        parsed = parser.parse_args(argv[1:])
        return guarded(_run_command)(parser, parsed)
    except errors.AmlfastError as error:
        message = error.message.spell(parser.spell if parser else str)
        _say("error", message)
        if parsed and parsed.json:
            print(json.dumps({"ok": False, "error": type(error).__name__, "message": message}))
        if error.kind == "bug":
            return _BROKEN
        return next((code for kind, code in _EXIT_CODES if isinstance(error, kind)), _FAILED)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if argv is None and threading.current_thread() is threading.main_thread():
        _exit_on_signals()
        # Imports make many objects and no garbage, and searching them on the way out gains nothing.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        code = _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        # Only printing is left unguarded. Python would try to flush it again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        _say("error", f"Cannot write the output: {error.strerror}.")
        return _UNWRITABLE
