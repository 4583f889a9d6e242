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
    check_report_outputs,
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
    check_report_outputs(args, source_files(args.source))
    show_report(args, amlfast.profile(args.source, **reading_options(args)))
    return OK
