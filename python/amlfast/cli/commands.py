"""The subcommands. Each is a row here; its flags and their help come from the function of its name."""

from collections.abc import Callable
from typing import NamedTuple

from amlfast.cli import results


class Command(NamedTuple):
    """A subcommand.

    Attributes:
        summary: Its line in `amlfast --help`, which imports no command's module.
        positionals: Names for the function's first parameters: ONE, [OPTIONAL] or SEVERAL... The rest
            become flags.
        example: What follows the command's name in an example.
        finish: Calls the function, and saves and words its result.
    """

    summary: str
    positionals: str
    example: str
    finish: Callable[..., results.Outcome] = results.report


COMMANDS = {
    "sample": Command(
        "check every cell and draw a balanced sample",
        "FILE...",
        "HI-Small_Trans.csv --seed 42 -o balanced_300.json",
        results.sample,
    ),
    "check": Command(
        "check every cell and count the rows",
        "FILE...",
        "HI-Small_Trans.csv --max-invalid 0 --rejects rejected.csv",
        results.printed,
    ),
    "verify": Command("draw a saved sample again and compare", "SAMPLE", "balanced_300.json", results.verify),
    "schema": Command(
        "draft a schema to edit", "FILE...", "payments.csv -o payments.schema.json", results.schema
    ),
    "profile": Command(
        "describe every column by class, and find leaks and a baseline",
        "FILE...",
        "HI-Small_Trans.csv -o profile.html",
    ),
    "split": Command(
        "split a file into parts for training and testing",
        "FILE... FOLDER",
        "HI-Small_Trans.csv parts --by time --balance-train undersample",
    ),
    "audit": Command(
        "look for leaks between training and test rows",
        "TRAIN... TEST",
        "parts/train.csv parts/test.csv -o audit.json",
    ),
    "judge": Command(
        "ask an LLM for its verdict on each case",
        "SAMPLE MODEL LOG",
        "balanced_300.json llama3.1 run.jsonl --base-url http://localhost:11434/v1",
    ),
    "evaluate": Command(
        "score a model or a judge, with intervals",
        "SAMPLE [PREDICTIONS]",
        "balanced_300.json predictions.jsonl -o report.html",
    ),
    "compare": Command(
        "test which of two judges is better", "SAMPLE A B", "balanced_300.json old.jsonl new.jsonl"
    ),
    "leaderboard": Command(
        "rank any number of judges on the same rows",
        "SAMPLE JUDGE...",
        "balanced_300.json large.jsonl small.jsonl --baseline profile.json -o leaderboard.html",
    ),
    "agreement": Command("measure how closely two judges agree", "A B", "judge.jsonl person.csv"),
    "choose-threshold": Command(
        "choose a threshold on training or out-of-fold scores",
        "SAMPLE [SCORES]",
        "validation.json scores.csv --min-recall 0.8 -o threshold.json",
    ),
    "plan": Command(
        "work out how many rows an estimate needs", "", "--recall 0.8 --fpr 0.01 --base-rate 0.001"
    ),
    "summarize": Command(
        "summarize evaluations over seeds or folds", "REPORT...", "fold1.json fold2.json fold3.json"
    ),
    "synth": Command(
        "write a synthetic file shaped like AMLworld", "FILE", "synthetic.csv --size 3GB", results.synth
    ),
    "demo": Command("run the whole job on a small synthetic file", "[FOLDER]", "", results.Call.run),
}
