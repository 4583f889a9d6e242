"""The `amlfast` command."""

import argparse
import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from amlfast import engine, errors
from amlfast.cli import arguments, demo, profiling, sampling, scoring, splitting
from amlfast.version import __version__
from amlfast.wording import printable

_MODULES = (sampling, profiling, splitting, scoring, demo)
_EPILOG = """\
exit codes:
  0  success
  1  the data failed: too many rejected rows, an empty class, a leak, or a sample that does not verify
  2  a wrong or missing option, or a schema that does not fit
  3  an input is missing, damaged or ambiguous
  4  an output could not be written

Start with `amlfast demo`. `amlfast COMMAND --help` shows a command's options."""
_EXIT_CODES = [
    (errors.OptionError | errors.SchemaError, arguments.USAGE),
    (errors.SourceError, arguments.UNREADABLE),
    (errors.OutputError, arguments.UNWRITABLE),
]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(arguments.USAGE, f"{self.prog}: error: {printable(message)}\nSee `{self.prog} --help`.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        kernel = engine.kernel()
        print(f"amlfast {__version__} ({f'Rust core, {kernel}' if kernel else 'pure Python'})")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="amlfast",
        description="Draw checked, reproducible, balanced samples from huge labelled CSV files.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and the backend")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in _MODULES:
        module.register(commands)
    return parser


def _say(kind: str, message: object) -> None:
    print(f"amlfast: {kind}: {arguments.in_flags(str(message))}", file=sys.stderr)


def _exit_on_signals() -> None:
    """Leaving by an exception removes the drafts of unfinished outputs. `nohup` keeps its effect."""
    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, lambda number, _: sys.exit(128 + number))


def _run(argv: Sequence[str] | None) -> int:
    args = None
    try:
        parser = build_parser()
        args = parser.parse_args(argv)
        if "run" not in args:
            parser.print_help()
            return arguments.USAGE
        with warnings.catch_warnings():
            warnings.simplefilter("always", errors.AmlfastWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            code: int = args.run(args)
        return code
    except errors.AmlfastError as error:
        name, must, rest = str(error).partition(" must ")
        message = arguments.in_flags(f"{name}={must}{rest}" if args and name in args else str(error))
        print(f"amlfast: error: {message}", file=sys.stderr)
        if args and args.json:
            print(json.dumps({"ok": False, "error": type(error).__name__, "message": message}))
        return next((code for kind, code in _EXIT_CODES if isinstance(error, kind)), arguments.FAILED)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if argv is None and threading.current_thread() is threading.main_thread():
        _exit_on_signals()
    try:
        code = _run(argv)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return arguments.INTERRUPTED
    except OSError as error:
        # Only printing is left unguarded. Python would try to flush it again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return arguments.PIPE_CLOSED
        _say("error", f"Cannot write the output: {error.strerror}.")
        return arguments.UNWRITABLE
