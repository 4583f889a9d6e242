"""A function's signature and docstring make its command."""

import json
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Literal, Unpack

import pytest

import amlfast
from amlfast.cli import results
from amlfast.cli.commands import COMMANDS, Command
from amlfast.cli.parser import CommandParser
from amlfast.messages import Message, Option, spelling
from amlfast.options import ReadKeywords
from amlfast.parameters import About

Path = str | os.PathLike[str]


def probe(
    source: Path | Sequence[Path],
    answers: Path | Sequence[int] | Callable[[], int] | None = None,
    *,
    top_k: int = 100,
    base_rate: float | Literal["observed"] | None = None,
    threshold: float | Path | None = None,
    where: str | list[str] | None = None,
    by: str | Mapping[str, Sequence[float]] | None = None,
    scores: Path | Sequence[float] | None = None,
    shares: Sequence[float] | None = None,
    preset: str | Literal[False] | None = None,
    period: Literal["day", "month"] | None = None,
    overwrite: bool = False,
    cache: bool = True,
    pair: Annotated[Sequence[str] | None, About(count=2)] = None,
    rng: Callable[[], float] | None = None,
    secret: Annotated[str | None, About(python_only=True)] = None,
    **options: Unpack[ReadKeywords],
):
    """Take one argument of each kind.

    Args:
        top_k: How many alerts: 1% is usual. It needs `scores`,
            and `cache=False`.
    """


@pytest.fixture
def parser(monkeypatch):
    monkeypatch.setattr(amlfast, "probe", probe, raising=False)
    finish = lambda call: results.Outcome(call.arguments, dict)  # noqa: E731
    monkeypatch.setitem(COMMANDS, "probe", Command("probe", "FILE... ANSWERS", "", finish))
    return CommandParser("probe")


def arguments(parser, line):
    return parser.run(parser.parse_args(shlex.split(line))).shown


@pytest.mark.parametrize(
    ("flags", "given"),
    [
        ("", {}),
        ("--top-k 0", {"top_k": 0}),
        ("--base-rate 1e-3", {"base_rate": 0.001}),
        ("--base-rate observed", {"base_rate": "observed"}),
        ("--threshold 0.5", {"threshold": 0.5}),
        ("--threshold t.json", {"threshold": "t.json"}),
        ("--where 'risk >= 0.9'", {"where": "risk >= 0.9"}),
        ("--where a b --where c", {"where": ["a", "b", "c"]}),
        ("--by format", {"by": "format"}),
        ("""--by '{"risk": [0.5, 0.9]}'""", {"by": {"risk": [0.5, 0.9]}}),
        ("--scores 2024", {"scores": "2024"}),
        ("--shares 1", {"shares": [1.0]}),
        ("--no-preset", {"preset": False}),
        ("--period day --overwrite --no-cache", {"period": "day", "overwrite": True, "cache": False}),
        ("--pair x y", {"pair": ["x", "y"]}),
        ("--positive-label 01", {"positive_label": ["01"]}),
        ("--since 20220901 --scheduler tcp://here", {"since": "20220901", "executor": "tcp://here"}),
    ],
)
def test_a_hint_says_how_words_are_read(parser, flags, given):
    assert arguments(parser, f"in.csv 7 {flags}") == {"source": "in.csv", "answers": "7", **given}


def test_a_flag_with_a_count_may_come_before_the_files(parser):
    found = arguments(parser, "--positive-label x --positive-label y a.csv b.csv c.csv")
    assert found == {"source": ["a.csv", "b.csv"], "answers": "c.csv", "positive_label": ["x", "y"]}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--top-k 1.5", "--top-k: give a whole number"),
        ("--base-rate seen", "give a number or observed"),
        ("--period year", "give day or month"),
        ("""--by '{"risk": [0.5}'""", "--by: this is not JSON"),
        ("--storage-options key=hunter2", "this is not JSON"),
        ("--rng x", "unrecognized"),
        ("--secret x", "unrecognized"),
    ],
)
def test_a_wrong_word_is_refused(parser, capsys, flags, said):
    with pytest.raises(SystemExit, match="2"):
        arguments(parser, f"in.csv a.csv {flags}")
    err = capsys.readouterr().err
    assert (said in err, "hunter2" in err) == (True, False)


def test_help_comes_from_the_docstring(parser):
    text = " ".join(parser.format_help().split())
    assert (
        "--top-k N How many alerts: 1% is usual. It needs --scores, and --no-cache. The default is 100."
        in text
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("top_k", 5),
        ("overwrite", True),
        ("preset", False),
        ("decimal", ","),
        ("label", "\\"),
        ("label", 'the "$paid" one'),
        ("where", ["risk > 1", "b"]),
        ("by", {"risk": [0.5]}),
        ("executor", "tcp://here"),
    ],
)
def test_advice_works_when_it_is_pasted(parser, name, value):
    written = json.dumps(value) if isinstance(value, str) else repr(value)
    assert arguments(parser, f"in.csv a.csv {parser.spell(Option(name, written))}")[name] == value


def test_only_options_are_spelled_as_flags(parser):
    message = Message("{text}: {answers} needs {top_k:5} or {history}.", text="top_k=5 {top_k}")
    with spelling(parser.spell):
        assert f"{message}" == "top_k=5 {top_k}: ANSWERS needs --top-k 5 or --history."
    assert f"{message}" == "top_k=5 {top_k}: answers= needs top_k=5 or history=."
