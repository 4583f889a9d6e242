"""The manual's recipes. Those that need a real model or Inspect AI are opt-in.

For Inspect, install inspect-ai. For a model, start a server on this machine and name it:

    transformers serve --host 127.0.0.1 --port 8765 --device cpu
    AMLFAST_TEST_URL=http://127.0.0.1:8765/v1 AMLFAST_TEST_MODEL=HuggingFaceTB/SmolLM2-360M-Instruct pytest
"""

import json
import os
import re
import shlex
from pathlib import Path

import pytest

import amlfast
from amlfast.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "judges.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def transactions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return amlfast.synth("transactions.csv", rows=5000, base_rate=0.04).path


def follow_recipe(url, model, sample_flags="", judge_flags=""):
    for line in re.findall(r"^amlfast (.*)", PAGE, re.MULTILINE):
        line = line.replace("http://localhost:11434/v1", f"{url} {judge_flags}").replace("llama3.1", model)
        assert main(shlex.split(f"{line} {sample_flags}" if line.startswith("sample") else line)) == 0
    return amlfast.open_answers("run.jsonl")


def test_the_commands_ask_blind_cases_once(server, capsys):
    server.respond = lambda request: "Suspicious, a transfer." if len(request.prompt) % 2 else "**Normal**"
    assert len(follow_recipe(server.url, "small", "--per-class 10", "--limit 3")) == 3
    shown = capsys.readouterr().out
    assert "3 calls to make" in shown
    assert "17 unanswered" in shown
    assert Path("report.html").exists()
    assert main(["judge", "cases.json", "small", "run.jsonl", "--base-url", server.url, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [answer["id"] for answer in printed["answers"]] == amlfast.load("cases.json").blind_ids
    assert (printed["unanswered"], len(server.requests)) == ({}, 20)
    assert not any("is_laundering" in request.prompt for request in server.requests)
    assert main(["judge", "cases.json", "small", "other.jsonl"]) == 2
    assert "--base-url" in capsys.readouterr().err


@pytest.mark.skipif("AMLFAST_TEST_URL" not in os.environ, reason="no real model is named")
def test_a_real_model():
    url, model = os.environ["AMLFAST_TEST_URL"], os.environ["AMLFAST_TEST_MODEL"]
    answers = follow_recipe(url, model, "--per-class 4 --history 2", "--concurrency 1 --max-tokens 120")
    assert len(answers) == 8
    assert all(answer.reply and answer.input_tokens > 100 for answer in answers.values())
    assert sum(answer.verdict is not None for answer in answers.values()) >= 4


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["eval", "json"])
def test_the_inspect_example(transactions, form):
    pytest.importorskip("inspect_ai")
    drawn = amlfast.sample(transactions, 42, 10)
    names = {"amlfast": amlfast, "s": drawn}
    code = re.search(r"```python\n(from inspect_ai.*?)```", PAGE, re.DOTALL)[1]
    exec(code.replace("eval(task,", f"eval(task, log_format={form!r},"), names)
    assert names["log"].location.endswith(form)
    answers = amlfast.open_answers(names["log"].location).only(drawn.blind_ids)
    flagged = [answer.verdict == "suspicious" for answer in answers.values()]
    assert flagged == [row["payment_format"] == "ACH" for row in drawn]
    assert amlfast.evaluate(drawn, names["log"].location).recall == amlfast.evaluate(drawn, flagged).recall
    assert (answers.causes, answers.prompt) == ({}, "{case}\nAnswer in one word: suspicious or normal.")
