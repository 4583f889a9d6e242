"""What the subcommands share: their frame, the reading options, and how they print."""

import argparse
import json
import re
from collections.abc import Callable, Collection
from typing import Any

OK, FAILED, USAGE, UNREADABLE, UNWRITABLE, INTERRUPTED, PIPE_CLOSED = 0, 1, 2, 3, 4, 130, 141


def _json_object(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        # argparse would repeat the text, which may hold a secret.
        raise argparse.ArgumentTypeError("this is not JSON") from None


_FLAG = {"action": argparse.BooleanOptionalAction}
_LABEL = {"action": "append", "metavar": "VALUE"}
_FORMS: dict[str, dict[str, Any]] = {
    "schema": {"metavar": "NAME|FILE", "help": "a preset's name or a Table Schema file (default: by header)"},
    "label": {"metavar": "COLUMN", "help": "the label column (default: the schema's, or found by its name)"},
    "positive_label": {**_LABEL, "help": "the label of suspicious rows (default: 1, true, yes)"},
    "negative_label": {**_LABEL, "help": "the label of normal rows (default: 0, false, no)"},
    "delimiter": {
        "metavar": "CHAR",
        "type": lambda text: "\t" if text in ("\\t", "tab") else text,
        "help": "the field separator (default: comma, semicolon, tab or pipe)",
    },
    "encoding": {"metavar": "NAME", "help": "the text encoding, such as cp1252 or utf-16 (default: UTF-8)"},
    "decimal": {"metavar": "MARK", "help": "the decimal mark, . or , (default: as the file's head shows)"},
    "dayfirst": {**_FLAG, "help": "whether 01/09/2022 is 1 September (default: as the head shows)"},
    "since": {"metavar": "TIME", "help": "keep rows at or after this time, such as 2022-09-01"},
    "until": {"metavar": "TIME", "help": "keep rows before this time"},
    "max_invalid": {
        "metavar": "SHARE",
        "type": float,
        "help": "the share of all rows, and of each class, that may be rejected (default: 0.01, or 10 rows)",
    },
    "threads": {"metavar": "N", "type": int, "help": "how many threads to use (default: all cores)"},
    "progress": {**_FLAG, "help": "show a progress bar (default: in terminals and notebooks)"},
    "storage_options": {
        "metavar": "JSON",
        "type": _json_object,
        "help": "fsspec's options for a URL, as in '{\"anon\": true}'",
    },
}


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int], summary: str, example: str
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
        epilog=f"example:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="print the result, or the error, as JSON")
    parser.set_defaults(run=run)
    return parser


def add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="+",
        metavar="FILE",
        help="CSV files, packed or not; a folder, glob or URL; or - for standard input",
    )
    add_reading_options(parser)


def add_reading_options(parser: argparse.ArgumentParser, only: Collection[str] = tuple(_FORMS)) -> None:
    group = parser.add_argument_group("reading options")
    for name in only:
        group.add_argument("--" + name.replace("_", "-"), **_FORMS[name])


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", dest="executor", metavar="ADDRESS", help="run on the workers of this Dask scheduler"
    )


def reading_options(args: argparse.Namespace) -> Any:
    """The reading options that were given, as keywords."""
    return {name: value for name in (*_FORMS, "executor") if (value := getattr(args, name, None)) is not None}


def in_flags(message: str) -> str:
    """Messages name options as Python does; say `--max-invalid 0.1` for `max_invalid=0.1`."""

    def flag(match: re.Match[str]) -> str:
        if match["name"] is None:
            return match[0]
        name, value = match["name"].replace("_", "-"), match["value"]
        if value in ("True", "False"):
            return f"--{'no-' * (value == 'False')}{name}"
        return f"--{name} {value}" if value else f"--{name}"

    value = r'"[^"\n]*"|True|False|[0-9.]*[0-9]'
    option = rf"(?<![^ \n])(?P<name>[a-z][a-z_]+)=(?P<value>{value})?(?=[.,;:)]*(?:\s|$))"
    # The first alternative passes over the user's own text, which is always in quotes.
    return re.sub(f'"[^"\n]*"|{option}', flag, message)


def show(args: argparse.Namespace, text: str, data: Any) -> None:
    print(json.dumps(data, indent=2) if args.json else text)


def add_report_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        metavar="FILE",
        help="save the report as .html, .md or .json; may be repeated",
    )


def check_report_outputs(args: argparse.Namespace, protect: Any) -> None:
    """One bad name should neither cost a whole scan nor leave the other reports written."""
    from amlfast.reports.report import check_report_path

    for path in args.output or ():
        check_report_path(path, protect)


def show_report(args: argparse.Namespace, result: Any) -> None:
    """Save a `Report` to each --output, and print it."""
    check_report_outputs(args, result.protected_paths)
    for path in args.output or ():
        result.save(path)
    print(result.to_json().rstrip() if args.json else result)
