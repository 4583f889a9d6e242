"""The subcommands `split` and `audit`."""

import argparse
from typing import Any

import amlfast
from amlfast.cli.arguments import (
    FAILED,
    OK,
    add_command,
    add_reading_options,
    add_report_output,
    add_source,
    check_report_outputs,
    reading_options,
    show_report,
)
from amlfast.cli.sampling import source_files

_KINDS = ("time", "stratified", "group", "space")


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "split",
        _split,
        "split a file into parts for training and testing",
        "amlfast split HI-Small_Trans.csv parts --by time --balance-train undersample",
    )
    add_source(parser)
    parser.add_argument("folder", metavar="FOLDER", help="a new or empty folder for the parts")
    _add_kind(parser, "time, or stratified if there is no time column")
    parser.add_argument(
        "--shares",
        nargs="+",
        type=float,
        metavar="SHARE",
        help="of train, validation and test, or of train and test (default: 60 20 20)",
    )
    parser.add_argument("--folds", type=int, metavar="K", help="write this many equal parts instead")
    parser.add_argument(
        "--balance-train",
        choices=("undersample", "oversample"),
        help="give train.csv equal classes, after the split",
    )
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same parts (default: 0)")
    parser.add_argument(
        "--tolerance",
        type=float,
        default=0.1,
        metavar="SHARE",
        help="how far from its wanted size groups may leave a part (default: 0.1 of it)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier split in FOLDER")
    add_report_output(parser)

    parser = add_command(
        commands,
        "audit",
        _audit,
        "look for leaks between training and test rows",
        "amlfast audit parts/train.csv parts/test.csv -o audit.json",
    )
    parser.add_argument("train", nargs="+", metavar="TRAIN", help="CSV files, a glob, or a saved sample")
    parser.add_argument("test", metavar="TEST", help="a CSV file, a quoted glob, or a saved sample")
    _add_kind(parser, "as the split's manifest says")
    add_report_output(parser)
    add_reading_options(parser)


def _add_kind(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--by", choices=_KINDS, help=f"the kind of split (default: {default})")
    parser.add_argument(
        "--key",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="the columns of a group, or sender, receiver or account; for space, two coordinates",
    )
    parser.add_argument("--cell", type=float, metavar="SIZE", help="for space, the edge of a grid cell")


def _split(args: argparse.Namespace) -> int:
    check_report_outputs(args, source_files(args.source))
    names = ("by", "key", "cell", "shares", "folds", "balance_train", "seed", "tolerance", "overwrite")
    given = {name: getattr(args, name) for name in names}
    show_report(args, amlfast.split(args.source, args.folder, **given, **reading_options(args)))
    return OK


def _audit(args: argparse.Namespace) -> int:
    check_report_outputs(args, source_files([*args.train, args.test]))
    result = amlfast.audit(
        args.train, args.test, by=args.by, key=args.key, cell=args.cell, **reading_options(args)
    )
    show_report(args, result)
    return OK if result.ok else FAILED
