"""The subcommand that describes a file."""

import argparse
from typing import Any

import amlfast
from amlfast.cli.arguments import (
    OK,
    add_command,
    add_report_output,
    add_scheduler,
    add_source,
    reading_options,
    show_report,
)
from amlfast.cli.sampling import source_files


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "profile",
        _profile,
        "describe every column by class, and find leaks and a baseline",
        "amlfast profile HI-Small_Trans.csv -o profile.html",
    )
    add_report_output(parser)
    add_scheduler(parser)
    add_source(parser)


def _profile(args: argparse.Namespace) -> int:
    from amlfast.reports.report import check_report_path

    for path in args.output or ():  # A mistake in a name should not cost a whole scan.
        check_report_path(path, source_files(args.source))
    show_report(args, amlfast.profile(args.source, **reading_options(args)))
    return OK
