"""The subcommands that score a judge. Each option goes to the function of the same name as it is."""

import argparse
import functools
from typing import Any

import amlfast
from amlfast.cli.arguments import OK, add_command, add_reading_options, add_report_output, show_report

_SAMPLE = "a saved sample, or a JSON, JSON Lines or CSV file with a label column"
_ANSWERS = "a JSON, JSON Lines or CSV file with id, predicted and optionally score"
_SHARE: dict[str, Any] = {"type": float, "metavar": "SHARE"}
_WORDS: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "WORD"}


def register(commands: Any) -> None:
    parser = _command(
        commands,
        "evaluate",
        "score a model or a judge, with intervals",
        "balanced_300.json predictions.jsonl -o report.html",
    )
    parser.add_argument("sample", metavar="SAMPLE", help=_SAMPLE)
    parser.add_argument(
        "predictions", nargs="?", metavar="PREDICTIONS", help=f"{_ANSWERS} (default: SAMPLE's own columns)"
    )
    parser.add_argument("--scores", metavar="FILE", help="a file with id and score, if PREDICTIONS has none")
    parser.add_argument(
        "--baseline", metavar="FILE", help="the predictions of a simple model, or a saved profile"
    )
    parser.add_argument(
        "--threshold",
        type=_number_or_path,
        metavar="FILE|NUMBER",
        help="flag the scores at or above this; a file comes from choose-threshold",
    )
    parser.add_argument("--name", help="what to call the model in the report")
    parser.add_argument("--split", metavar="TEXT", help="how the rows were held out, for the report")
    parser.add_argument("--audit", metavar="FILE", help="a report that audit saved as .json, for the report")
    _add_groups(parser)
    _add_base_rate(parser)
    _add_intervals(parser)

    parser = _command(
        commands, "compare", "test which of two judges is better", "balanced_300.json old.jsonl new.jsonl"
    )
    parser.add_argument("sample", metavar="SAMPLE", help=_SAMPLE)
    _add_judges(parser)
    parser.add_argument("--names", nargs=2, metavar="NAME", help="what to call the judges in the report")
    _add_groups(parser)
    _add_base_rate(parser)
    _add_intervals(parser)

    parser = _command(commands, "agreement", "measure how closely two judges agree", "judge.jsonl person.csv")
    _add_judges(parser)
    parser.add_argument("--sample", metavar="FILE", help="the saved sample, to match blind ids with row ids")
    _add_intervals(parser)

    parser = _command(
        commands,
        "choose-threshold",
        "choose a threshold on training or out-of-fold scores",
        "validation.json scores.csv --min-recall 0.8 -o threshold.json",
    )
    parser.add_argument("sample", metavar="SAMPLE", help=_SAMPLE)
    parser.add_argument(
        "scores", nargs="?", metavar="SCORES", help="a file with id and score (default: SAMPLE's own column)"
    )
    parser.add_argument(
        "--min-recall", **_SHARE, help="the fewest alerts with this recall (default: the best F1)"
    )
    parser.add_argument(
        "--max-alerts-per-10k", type=float, metavar="N", help="the best recall within this budget"
    )
    _add_base_rate(parser)
    _add_answers(parser)

    parser = _command(
        commands,
        "plan",
        "work out how many rows an estimate needs",
        "--recall 0.8 --fpr 0.01 --base-rate 0.001",
    )
    parser.add_argument("--recall", **_SHARE, required=True, help="the recall that you expect")
    parser.add_argument("--fpr", **_SHARE, required=True, help="the false positive rate that you expect")
    parser.add_argument("--base-rate", **_SHARE, help="the share of positives in the population")
    parser.add_argument(
        "--margin", **_SHARE, help="pin recall and FPR within this (default: 0.05 with no base rate)"
    )
    parser.add_argument(
        "--factor", type=float, help="pin population precision within this factor (default: 2)"
    )
    parser.add_argument(
        "--positives", type=int, metavar="N", help="at least this many (default: 150 with no margin)"
    )
    parser.add_argument("--assurance", **_SHARE, help="the chance of an interval that narrow (default: 0.8)")
    _add_level(parser)

    parser = _command(
        commands, "summarize", "summarize evaluations over seeds or folds", "fold1.json fold2.json fold3.json"
    )
    parser.add_argument("results", nargs="+", metavar="REPORT", help="reports that evaluate saved as .json")


def _command(commands: Any, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    run = functools.partial(_run, name.replace("-", "_"))
    parser = add_command(commands, name, run, summary, f"amlfast {name} {example}")
    add_report_output(parser)
    return parser


def _add_judges(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help=_ANSWERS)
    parser.add_argument("b", metavar="B", help="the same for the other judge")


def _add_groups(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--groups", metavar="COLUMN", help="also score each value of this column of SAMPLE")


def _add_base_rate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--base-rate", **_SHARE, help="the share of positives in use (default: as the sample scanned)"
    )


def _add_level(parser: Any) -> None:
    parser.add_argument("--level", **_SHARE, help="the confidence level (default: 0.95)")


def _add_answers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--positive-answers", **_WORDS, help="more answers that flag a row")
    parser.add_argument("--negative-answers", **_WORDS, help="more answers that clear a row")
    parser.add_argument("--refusals", **_WORDS, help="more answers that leave a row unanswered")
    add_reading_options(parser, ("encoding",))


def _add_intervals(parser: argparse.ArgumentParser) -> None:
    _add_answers(parser)
    group = parser.add_argument_group("interval options")
    _add_level(group)
    group.add_argument("--bootstrap", type=int, metavar="N", help="how many draws (default: 2000)")
    group.add_argument("--method", choices=("phantom", "percentile"), help="the bootstrap (default: phantom)")
    group.add_argument("--seed", type=int, help="of the draws (default: 0)")


def _number_or_path(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _run(function: str, args: argparse.Namespace) -> int:
    given = {name: value for name, value in vars(args).items() if value is not None}
    del given["run"], given["json"]
    given.pop("output", None)
    show_report(args, getattr(amlfast, function)(**given))
    return OK
