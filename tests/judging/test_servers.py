"""The real openai client against a scripted server on loopback."""

import email.utils
import json
import math
import socket
import threading
import time
import traceback
from collections import Counter

import pytest

import amlfast
from chat_server import DROP, ChatServer, Response, completion, refusal

KEY = "made-up-key-0123456789"


@pytest.fixture
def run(server, cases, log):
    def judge(count=20, model="small", **options):
        return amlfast.judge(
            cases[:count], model, log, **{"base_url": server.url, "prompt": "{case}", **options}
        )

    return judge


def in_turn(*responses):
    waiting = list(responses)
    return lambda request: waiting.pop(0) if waiting else "Normal."


def test_a_run_asks_each_case_once_and_logs_it(server, run, log):
    server.respond = lambda request: "**Suspicious**" if request.prompt < "payment 05" else "Answer: normal"
    answers = run()
    assert [answer.verdict for answer in answers.values()] == ["suspicious"] * 5 + ["normal"] * 15
    assert (answers.input_tokens, answers.output_tokens) == (2000, 60)
    assert server.requests[0].path == "/v1/chat/completions"
    assert server.requests[0].body == {
        "model": "small",
        "messages": [{"role": "user", "content": "payment 00"}],
        "temperature": 0,
        "logprobs": True,
        "top_logprobs": 5,
    }
    line = json.loads(log.read_text().splitlines()[1])
    assert (line["id"], line["model"], line["text"]) == ("case-0", "small", "**Suspicious**")
    assert {"settings", "prompt_sha256", "input_tokens", "output_tokens", "time", "seconds"} < line.keys()
    assert run() == answers
    assert len(server.requests) == 20


def test_calls_overlap_up_to_the_concurrency(server, run):
    together, lock, now = threading.Barrier(4, timeout=20), threading.Lock(), Counter()

    def respond(request):
        with lock:
            now["open"] += 1
            now["most"] = max(now["most"], now["open"])
        if request.prompt != "payment 00":
            together.wait()
        with lock:
            now["open"] -= 1
        return "Normal."

    server.respond = respond
    assert not run(17, concurrency=4, retries=0).causes
    assert now["most"] == 4


@pytest.mark.parametrize(
    "trouble",
    [
        refusal(429, "Slow down"),
        refusal(500, "Oops"),
        refusal(503, "Loading model"),
        refusal(504, "The upstream took too long"),
        DROP,
        Response(200, b"\n\n"),
        Response(200, {"error": {"message": "overloaded"}}),
        completion("Suspicious", "insufficient_system_resource"),
    ],
)
def test_passing_trouble_is_retried(server, run, trouble):
    server.respond = in_turn(trouble, trouble)
    assert run(1)["case-0"].verdict == "normal"
    assert len(server.requests) == 3


def test_a_timeout_fails_the_case_and_the_next_run_asks_only_that(server, run):
    released = threading.Event()
    server.respond = lambda request: (
        "Normal." if request.prompt != "payment 01" or released.wait(20) else DROP
    )
    answers = run(3, timeout=1, retries=0)
    released.set()
    assert answers.causes == {"call failed": 1}
    assert "Timeout" in answers["case-1"].error
    assert not run(3).causes
    assert [request.prompt for request in server.requests[3:]] == ["payment 01"]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(server, run, as_date):
    def respond(request):
        wait = email.utils.formatdate(time.time() + 1.5, usegmt=True) if as_date else "0.5"
        return refusal(429, "Slow down", Retry_After=wait) if len(server.requests) == 1 else "Normal."

    server.respond = respond
    run(1)
    assert server.requests[1].time - server.requests[0].time >= 0.45


def test_retry_after_holds_back_other_cases_too(server, run):
    server.respond = in_turn(refusal(429, "Slow down", Retry_After="0.3"))
    assert run(2, retries=0).causes == {"call failed": 1}
    assert server.requests[1].time - server.requests[0].time >= 0.3


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (refusal(401, "Bad key"), "none in AMLFAST_API_KEY"),
        (refusal(402, "Insufficient Balance"), "no credit"),
        (refusal(429, "insufficient_quota"), "no credit"),
        (refusal(429, "Daily limit", Retry_After="7200"), "120 minutes"),
        (refusal(404, "model 'small' not found"), "not found"),
        (refusal(400, "Model Not Exist"), "Model Not Exist"),
        (Response(404, b"404 page not found"), "ends in /v1"),
        (Response(200, b"<html>Welcome</html>"), "no chat completion"),
    ],
)
def test_a_wrong_key_model_or_address_costs_one_request(server, run, log, response, words):
    server.respond = lambda request: response
    with pytest.raises(amlfast.AmlfastError, match=words):
        run()
    assert len(server.requests) == 1
    assert not log.exists()


def test_an_address_where_nothing_listens_stops_the_run(run):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(amlfast.OptionError, match="cannot be reached"):
            run(base_url=f"http://127.0.0.1:{held.getsockname()[1]}/v1")


def test_cases_go_only_to_the_given_address(server, run, monkeypatch):
    with ChatServer() as other:
        for name in ("OPENAI_BASE_URL", "http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with pytest.raises(amlfast.OptionError, match="no default server"):
            run(base_url=None)
        assert not run(1).causes
        server.respond = lambda request: Response(307, b"", {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(amlfast.OptionError, match="redirects"):
            run(2)
        assert not other.requests


def test_an_openai_key_goes_to_no_server_unless_it_is_named(server, run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    run(1)
    assert KEY not in str(server.requests[0].headers)
    run(2, key_variable="OPENAI_API_KEY")
    assert server.requests[1].headers["authorization"] == f"Bearer {KEY}"


def test_the_key_is_in_no_log_report_or_message(server, run, log, monkeypatch):
    monkeypatch.setenv("AMLFAST_API_KEY", KEY + "\n")
    server.respond = in_turn(f"Normal. {KEY}", refusal(500, KEY), refusal(400, KEY), refusal(404, KEY))
    answers = run(3, retries=0, concurrency=1)
    written = [log.read_text(), repr(answers), answers.to_json(), answers.to_html()]
    with_key = server.url.replace("//", f"//user:{KEY}@")
    for options in (
        {},
        {"key_variable": KEY},
        {"base_url": with_key},
        {"base_url": f"{server.url}?key={KEY}"},
    ):
        with pytest.raises(amlfast.OptionError) as caught:
            run(4, **options)
        written += traceback.format_exception(caught.value)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in "".join(written)


def test_a_key_that_stops_working_keeps_what_was_paid_for(server, run, log):
    server.respond = lambda request: "Normal." if request.prompt < "payment 06" else refusal(401, "Revoked")
    with pytest.raises(amlfast.OptionError):
        run(concurrency=1)
    assert len(amlfast.open_answers(log)) == 6


@pytest.mark.parametrize(("replies", "failures"), [(0, 3), (1, 10)])
def test_a_server_that_keeps_failing_stops_the_run(server, run, replies, failures):
    server.respond = in_turn(*["Normal."] * replies, *[refusal(500, "Out of memory")] * 20)
    with pytest.raises(amlfast.SourceError, match=f"{failures} calls in a row failed.*Out of memory"):
        run(retries=0, concurrency=1)
    assert len(server.requests) == replies + failures


def test_settings_that_a_reasoning_model_refuses_are_left_out(server, run):
    def respond(request):
        if "max_tokens" in request.body:
            return refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in request.body:
            return refusal(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        if "logprobs" in request.body:
            return refusal(403, "You are not allowed to request logprobs from this model")
        return "Normal."

    server.respond = respond
    answers = run(5, max_tokens=900, settings={"seed": 1})
    assert (answers.causes, answers.settings) == ({}, {"max_completion_tokens": 900, "seed": 1})
    assert len(server.requests) == 5 + 3


def test_a_temperature_that_the_user_chose_is_never_dropped(server, run):
    server.respond = lambda request: refusal(400, "Unsupported value: 'temperature'")
    with pytest.raises(amlfast.OptionError, match="temperature"):
        run(temperature=0.7)


def test_cut_off_replies_are_asked_again_only_with_more_tokens(server, run):
    server.respond = in_turn(completion(None, "length"), completion("Normal", "length"))
    assert run(3, max_tokens=50, concurrency=1).causes == {"cut off": 2}
    assert run(3, max_tokens=50).causes == {"cut off": 2}
    assert not run(3, max_tokens=500).causes
    assert len(server.requests) == 5


def test_each_messy_reply_has_its_cause(server, run):
    refused = completion(None)
    refused.body["choices"][0]["message"]["refusal"] = "I decline."
    server.respond = in_turn(
        refusal(400, "the request exceeds the available context size, try increasing it"),
        refusal(400, "This model's maximum context length is 2048 tokens."),
        refusal(400, "Content Exists Risk"),
        completion("Normal", "content_filter"),
        refused,
        completion(None),
        "Suspicious.\nNormal.",
        "\x1b[2J<script>\ud800",
        completion([{"type": "thinking", "thinking": "normal"}, {"type": "text", "text": "Suspicious"}]),
    )
    answers = run(9, concurrency=1)
    assert answers.causes == {
        "prompt too long": 2,
        "refused": 3,
        "empty": 1,
        "both verdicts": 1,
        "no verdict": 1,
    }
    assert answers["case-8"].verdict == "suspicious"
    assert "\x1b" not in repr(answers)
    assert b"<script>" not in answers.to_html().encode()


@pytest.mark.parametrize(
    ("words", "counted", "fingerprint", "cause"),
    [
        (2100, 2048, "fp_ollama", "prompt too long"),
        (4200, 4095, "fp_ollama", "prompt too long"),
        (4200, 2050, "fp_ollama", "prompt too long"),
        (4200, 2048, None, "prompt too long"),
        (2000, 2048, None, None),
        (2000, 2030, "fp_ollama", None),
        (2000, 0, None, None),
    ],
)
def test_a_prompt_cut_in_silence_gives_no_verdict(server, run, words, counted, fingerprint, cause):
    server.respond = lambda request: completion(
        "Normal", prompt_tokens=counted, system_fingerprint=fingerprint
    )
    assert run(1, prompt="word " * words + "{case}")["case-0"].cause == cause


def test_log_probabilities_give_a_score(server, run, log):
    top = [{"token": "Normal", "logprob": math.log(0.6)}, {"token": "Sus", "logprob": math.log(0.2)}]
    server.respond = in_turn(completion("Normal", logprobs=[{"token": "Normal", "top_logprobs": top}]))
    run(2)
    assert [answer.score for answer in amlfast.open_answers(log).values()] == [pytest.approx(0.25), None]


def test_a_log_of_another_model_or_temperature_is_refused(server, run, log):
    run(2)
    before = log.read_bytes()
    server.respond = lambda request: completion("Normal", model="swapped")
    for options, words in [({"model": "big"}, '"small"'), ({"temperature": 1}, "settings"), ({}, "swapped")]:
        with pytest.raises(amlfast.OutputError, match=words):
            run(**options)
    assert log.read_bytes() == before


def test_the_bar_shows_failures_and_tokens(server, run, capsys):
    server.respond = in_turn(refusal(500, "Oops"))
    run(2, retries=0, progress=True)
    assert "1 failed, 0 tokens" in capsys.readouterr().err
