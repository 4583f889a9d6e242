"""Replies are read rightly or not at all."""

import itertools
import math
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import amlfast
from amlfast.judging.prompts import DEFAULT_PROMPT
from amlfast.judging.scores import score_of

OTHER = {"suspicious": "normal", "normal": "suspicious"}


def corpus():
    text = Path(__file__).with_name("replies.txt").read_text(encoding="utf-8")
    sections = [section.strip().splitlines() for section in text.split("\n== ")[1:]]
    return {title: [line.replace("\\n", "\n") for line in lines] for title, *lines in sections}


CORPUS = corpus()


def outcome(text, prompt=None):
    reading = amlfast.read_reply(text, prompt)
    assert (reading.verdict is None) != (reading.cause is None)
    return reading.verdict or reading.cause


@pytest.mark.parametrize("title", CORPUS)
def test_the_corpus(title):
    wrong = {}
    for text in CORPUS[title]:
        found = outcome(text)
        if found not in title.split(" or ") and (found in OTHER or not title.endswith("none")):
            wrong[text] = found
    assert not wrong, "\n".join(f"{text!r}: {found}" for text, found in wrong.items())


@pytest.mark.parametrize("verdict", OTHER)
def test_a_thought_a_quotation_or_an_echo_never_gives_the_verdict(verdict):
    for text in CORPUS[OTHER[verdict]]:
        assert outcome(f"<think>{text}</think>\n{verdict}") == verdict
        if "think" not in text.lower() and "channel" not in text:
            assert outcome(f"<think>{text}") == "cut off"
        if not {'"', "<", "{"} & set(text):
            assert outcome(f'The memo reads "{text}" in full.') not in OTHER, text
    assert outcome(DEFAULT_PROMPT) not in OTHER
    assert outcome(f"{DEFAULT_PROMPT}\n\n{verdict}") == verdict


def test_two_replies_that_disagree_give_none():
    words = [
        [text.rstrip(".") + "." for text in CORPUS[verdict] if re.fullmatch(r"\w+:? ?\w+\.?", text)]
        for verdict in OTHER
    ]
    named = [[text for text in texts if not re.match("(?i)yes|no\\.|true|false", text)] for texts in words]
    assert min(map(len, named)) > 5
    for first, second in itertools.product(*named):
        assert outcome(f"{first}\n\n{second}") not in OTHER, (first, second)
        assert outcome(f"{second}\n\n{first}") not in OTHER, (first, second)


@pytest.mark.parametrize(
    ("prompt", "yes", "no"),
    [
        ("Is this money laundering? {case}", "suspicious", "normal"),
        ("{case}\nIs this suspicious or not? Say yes or no.", "suspicious", "normal"),
        ("Say whether this is fraud.\n{case}", "suspicious", "normal"),
        ("Answer yes if it is fraud and no if it is normal. {case}", "suspicious", "normal"),
        ("You look for fraud. Is this payment legitimate? {case}", "normal", "suspicious"),
        ("Answer yes if it is normal, no if it is fraud. {case}", "normal", "suspicious"),
        ("You look for fraud. Should we approve this payment? {case}", "no verdict", "no verdict"),
        ("Is this free of fraud? {case}", "no verdict", "no verdict"),
        ("Can we rule out fraud? {case}", "no verdict", "no verdict"),
        ("Is there no fraud here? {case}", "no verdict", "no verdict"),
        ("How suspicious is this, from 1 to 5? {case}", "no verdict", "no verdict"),
        (DEFAULT_PROMPT, "no verdict", "no verdict"),
    ],
)
def test_yes_and_no_mean_what_the_prompt_asked(prompt, yes, no):
    assert [outcome(text, prompt) for text in ("Yes.", "1", "No", "false")] == [yes, yes, no, no]


@given(st.lists(st.sampled_from([*"{}[]\"'<>:,.?\n\\ \ud800", "<think>", "</think>", "a", "null", "not "])))
def test_a_reply_without_a_verdicts_word_has_no_verdict(pieces):
    assert outcome("".join(pieces)) not in OTHER


@pytest.mark.parametrize(
    "piece", [" ", '"', "'a ", "{", '{"a":', "[", "<think>", "so, ", "not ", "based on ", "a:\n", "answer: "]
)
def test_a_model_that_loops_is_read_without_a_hang(piece):
    assert outcome(piece * 30_000 + "}") not in OTHER


def token(text, **chances):
    top = [{"token": word, "logprob": math.log(chance)} for word, chance in chances.items()]
    return {"token": text, "top_logprobs": top}


def test_the_score_is_the_share_of_suspicious_where_the_verdict_begins():
    first = token("Sus", Sus=0.5, suspicious=0.1, Normal=0.2, The=0.1, No=0.05)
    tokens = [token("**"), first, token("picious"), token("**")]
    assert score_of(tokens, "**Suspicious**") == pytest.approx(0.75)
    thought = [token("normal", normal=0.9, sus=0.1), token("</think>")]
    assert score_of(thought + tokens, "**Suspicious**") == pytest.approx(0.75)
    labelled = [
        token("Answer", Answer=0.6, Suspicious=0.4),
        token(":"),
        token(" normal", normal=0.8, susp=0.2),
    ]
    assert score_of(labelled, "Answer: normal") == pytest.approx(0.2)


def test_an_unlisted_word_gets_its_upper_bound():
    assert score_of([token("Normal", Normal=0.9, The=0.01)], "Normal") == pytest.approx(0.01 / 0.91)


def test_there_is_no_score_where_the_odds_are_of_something_else():
    assert (
        score_of([token("Not"), token(" suspicious", suspicious=0.9, normal=0.1)], "Not suspicious") is None
    )
    assert (
        score_of([token("Suspicious", Suspicious=0.9, Normal=0.1), token(": no")], "Suspicious: no") is None
    )
    assert score_of([token("Normal")], "Normal") is None
    assert score_of([{"token": None}], "Normal") is None
