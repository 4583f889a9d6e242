"""Functions as judges, and the log that lets a run go on."""

import functools
import subprocess
import sys
import threading

import pytest

import amlfast
from amlfast.judging.functions import function_name


class Judge:
    def __init__(self, failing=()):
        self.asked, self.failing = [], failing

    def __call__(self, prompt):
        self.asked.append(prompt)
        if any(word in prompt for word in self.failing):
            raise ConnectionError("no route")
        return "Suspicious" if "payment 00" in prompt else "Normal"


def test_the_prompt_takes_the_case_as_text(log):
    judge = Judge()
    amlfast.judge([{"id": 1, "input": "{case} {0} \\1"}], judge, log, prompt='{case} as {"verdict": ...}')
    assert judge.asked == ['{case} {0} \\1 as {"verdict": ...}']


def test_a_limit_caps_the_calls_and_the_next_run_goes_on(cases, log):
    judge = Judge(failing=["payment 01"])
    answers = amlfast.judge(cases, judge, log, limit=5)
    assert answers.causes == {"not asked": 15, "call failed": 1}
    assert "ConnectionError: no route" in repr(answers)
    assert amlfast.judge(cases, judge, log, limit=15).causes == {"call failed": 1}
    assert not amlfast.judge(cases, mended := Judge(), log).causes
    assert (len(judge.asked), len(mended.asked)) == (20, 1)


def test_a_dry_run_sends_and_writes_nothing(cases, log):
    judge = Judge()
    plan = amlfast.judge(cases, judge, log, prompt="See {case}", dry_run=True)
    assert (plan.calls, plan.characters, plan.example) == (20, 280, "See payment 00")
    assert (judge.asked, log.exists()) == ([], False)
    amlfast.judge(cases, judge, log, limit=3)
    plan = amlfast.judge(cases, judge, log, dry_run=True, limit=10)
    assert (plan.calls, plan.logged) == (10, 3)
    assert "payment 03" in repr(plan)


def test_a_log_torn_anywhere_loses_only_its_last_line(cases, log):
    whole = amlfast.judge(cases[:2], Judge(), log, prompt="{case}")
    data = log.read_bytes()
    ends = [at for at, byte in enumerate(data) if byte == 10]
    for size in sorted({*range(0, len(data), 23), 5, *ends}):
        log.write_bytes(data[:size])
        assert amlfast.judge(cases[:2], judge := Judge(), log, prompt="{case}") == whole
        assert len(judge.asked) == sum(end > size for end in ends[1:])
        assert amlfast.open_answers(log).only(whole) == whole


def test_a_killed_run_keeps_its_replies(cases, log):
    code = (
        "import amlfast, time\n"
        "def ask(prompt):\n"
        "    if 'payment 07' in prompt:\n"
        "        print('stuck', flush=True)\n"
        "        time.sleep(60)\n"
        "    return 'Normal'\n"
        f"amlfast.judge({cases!r}, ask, {str(log)!r}, name='mine')"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline().strip() == b"stuck"
            with pytest.raises(amlfast.OutputError, match="Another run"):
                amlfast.judge(cases, Judge(), log, name="mine")
        finally:
            child.kill()
    assert not amlfast.judge(cases, judge := Judge(), log, name="mine").causes
    assert len(judge.asked) == 13
    assert list(log.parent.iterdir()) == [log]


def test_another_prompt_case_text_or_function_is_refused(cases, log):
    amlfast.judge(cases[:3], Judge(), log)
    before, logged = log.read_bytes(), amlfast.open_answers(log).model
    with pytest.raises(amlfast.OutputError, match="another prompt"):
        amlfast.judge(cases, Judge(), log, prompt="{case}")
    with pytest.raises(amlfast.OutputError, match='another text of 1 case, such as "case-1"'):
        amlfast.judge([{"id": "case-1", "input": "changed"}], Judge(), log)
    with pytest.raises(amlfast.OutputError, match=f"{logged}.*name="):
        amlfast.judge(cases, lambda prompt: "Normal", log)
    assert log.read_bytes() == before
    assert not amlfast.judge(cases, lambda prompt: "Normal", log, name=logged).causes


def test_a_functions_name_follows_its_code_and_constants_but_not_its_counters():
    def above(bar):
        calls = 0

        def ask(prompt, word="Suspicious"):
            nonlocal calls
            calls += 1
            return word if len(prompt) > bar else "Normal"

        return ask

    functions = [
        above(1),
        above(2),
        lambda p: "a",
        lambda p: "b",
        functools.partial(above(1), word="Fraud"),
        str,
    ]
    names = list(map(function_name, functions))
    assert len(set(names)) == len(functions)
    functions[0]("prompt")
    assert function_name(functions[0]) == names[0]


@pytest.mark.parametrize(
    "source",
    [
        "def helper(p): return p + {!r}\nask = lambda p: helper(p)",
        "config = dict(model={!r})\nask = lambda p: config['model']",
        "import types\nllm = types.SimpleNamespace(model_name={!r})\nask = lambda p: llm.invoke(p)",
        "import functools\n@functools.cache\ndef ask(p): return {!r}",
        "think = {!r} == 'small'\nask = lambda p: str(think)",
    ],
)
def test_a_function_that_reaches_another_model_is_another_judge(source):
    def name(model):
        exec(source.format(model), names := {})
        return function_name(names["ask"])

    assert name("small") == name("small") != name("large")


def test_a_cache_or_a_count_leaves_a_functions_name_alone():
    cache, usage = {}, {"prompt_tokens": 0}

    def ask(prompt):
        usage["prompt_tokens"] += 1
        return cache.setdefault(prompt, "Normal")

    before = function_name(ask)
    ask("Ask the model")
    assert function_name(ask) == before


def test_a_log_of_nothing_but_failures_does_not_bind_the_next_run(cases, log):
    with pytest.raises(amlfast.SourceError, match="NameError"):
        amlfast.judge(cases, lambda prompt: misspelt, log)  # noqa: F821
    assert not amlfast.judge(cases, Judge(), log).causes
    assert len(log.read_text().splitlines()) == 21


@pytest.mark.parametrize("variable", ["SOME_API_KEY", "AZURE_OPENAI_KEY", "HF_TOKEN"])
def test_a_functions_error_does_not_bring_a_key_into_the_log(cases, log, monkeypatch, variable):
    monkeypatch.setenv(variable, "made-up-key-0123")
    amlfast.judge(cases[:1], lambda prompt: int("made-up-key-0123"), log)
    assert "[key]" in log.read_text()


@pytest.mark.parametrize("content", [b'{"id": 1, "predicted": "normal"}\n', b"notes", b"\n", b"\xff\xfe"])
def test_another_file_is_never_written_to(cases, log, content):
    log.write_bytes(content)
    with pytest.raises(amlfast.OutputError, match="no judge's log"):
        amlfast.judge(cases, Judge(), log)
    assert log.read_bytes() == content
    assert amlfast.open_answers(log) is None


def test_a_log_that_an_editor_saved_opens_and_a_damaged_one_names_its_line(cases, log):
    answers = amlfast.judge(cases, Judge(), log)
    lines = log.read_bytes().splitlines()
    log.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(lines) + b"\r\n\r\n")
    assert amlfast.open_answers(log) == answers
    log.write_bytes(b"\n".join([*lines[:3], lines[3][:40], *lines[4:]]))
    with pytest.raises(amlfast.SourceError, match="line 4"):
        amlfast.open_answers(log)
    log.write_bytes(b"\n".join([*lines[:3], *lines[4:]]))
    assert amlfast.judge(cases, Judge(), log) == answers


def test_logs_of_two_judges_joined_in_one_file_are_refused(cases, log):
    amlfast.judge(cases, Judge(), log)
    amlfast.judge(cases, str, other := log.with_name("other.jsonl"))
    log.write_bytes(log.read_bytes() + other.read_bytes())
    with pytest.raises(amlfast.SourceError, match="different runs"):
        amlfast.open_answers(log)


def test_no_thread_outlives_a_run(cases, log):
    before = set(threading.enumerate())
    amlfast.judge(cases, Judge(), log, concurrency=8)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"prompt": "No place for it"}, "holds {case}"),
        ({"concurrency": 0}, "at least 1"),
        ({"limit": -1}, "at least 0"),
        ({"model": None}, "name or a function"),
        ({"model": len}, "must return text"),
        ({"log": "run.csv"}, "ends in .jsonl"),
        ({"sample": [{"id": 1}]}, 'needs an "id" and a text'),
        ({"sample": [{"id": 1, "input": "a"}] * 2}, "repeats the id"),
        ({"max_tokens": 5}, "for a server"),
        ({"model": "small", "settings": {"stream": True}}, "amlfast sets"),
        ({"model": "small", "settings": {"seed": {1}}}, "JSON"),
    ],
)
def test_a_wrong_option_is_named(cases, log, change, words):
    with pytest.raises(amlfast.OptionError, match=words):
        amlfast.judge(**{"sample": cases, "model": Judge(), "log": log, **change})
    assert not log.exists()


def test_a_function_runs_in_the_callers_thread_and_ctrl_c_keeps_its_replies(cases, log):
    def ask(prompt):
        if "payment 04" in prompt:
            raise KeyboardInterrupt
        return "Normal" if threading.current_thread() is threading.main_thread() else ""

    with pytest.raises(KeyboardInterrupt):
        amlfast.judge(cases, ask, log)
    assert [answer.verdict for answer in amlfast.open_answers(log).values()] == ["normal"] * 4


def test_a_sample_without_a_schema_shows_only_the_named_columns(tmp_path, log):
    (tmp_path / "own.csv").write_text("sum,note,label\n5,secret,0\n7,secret,1\n")
    drawn = amlfast.sample(tmp_path / "own.csv", 1, 1)
    answers = amlfast.judge(drawn, judge := Judge(), log, prompt="{case}", columns=["sum"])
    assert list(answers) == drawn.blind_ids
    assert all("sum" in prompt and "secret" not in prompt for prompt in judge.asked)
