"""Inspect AI's logs, in the shape that inspect-ai 0.3.299 writes. test_real_parts.py runs the real one."""

import json
import zipfile

import pytest

import amlfast

HEADER = {
    "version": 2,
    "status": "success",
    "eval": {"model": "mockllm/model", "model_generate_config": {}},
    "plan": {"config": {"temperature": 0.0, "extra_headers": {"x-key": "made-up"}}},
}


def sample(name, content, stop="stop", epoch=1):
    choice = {"message": {"role": "assistant", "content": content}, "stop_reason": stop}
    return {
        "id": name,
        "epoch": epoch,
        "input": f"payment {name}",
        "messages": [{"role": "user", "content": f"Is this legitimate? payment {name}"}, choice["message"]],
        "output": {"choices": [choice], "usage": {"input_tokens": 10, "output_tokens": 2}},
    }


SAMPLES = [
    sample("a", "No."),
    sample("b", [{"type": "reasoning", "reasoning": "Suspicious."}, {"type": "text", "text": "Normal"}]),
    sample("c", "Normal", "max_tokens"),
    sample("d", "") | {"output": {"choices": []}, "error": {"message": "RuntimeError()"}},
]


def write(path, samples, header="header.json"):
    if path.suffix == ".json":
        path.write_text(json.dumps({**HEADER, "samples": samples}, indent=2))
        return path
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr(header, json.dumps(HEADER))
        for each in samples:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
    return path


@pytest.fixture(params=["log.eval", "log.json"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_a_log_opens_as_answers(path):
    answers = amlfast.open_answers(write(path, SAMPLES))
    assert [answer.verdict for answer in answers.values()] == ["suspicious", "normal", None, None]
    assert answers.record() == {
        "model": "mockllm/model",
        "settings": {"temperature": 0.0},
        "prompt": "Is this legitimate? {case}",
        "input_tokens": 30,
        "output_tokens": 6,
        "unanswered": {"cut off": 1, "call failed": 1},
    }
    assert answers.only(["b", "z"]).causes == {"not asked": 1}


def test_an_unfinished_run_opens(tmp_path):
    assert len(amlfast.open_answers(write(tmp_path / "log.eval", SAMPLES, "_journal/start.json"))) == 4


def test_several_epochs_no_samples_and_damage_are_refused(path):
    with pytest.raises(amlfast.DataError, match="several epochs"):
        amlfast.open_answers(write(path, [*SAMPLES, sample("a", "Yes", epoch=2)]))
    with pytest.raises(amlfast.DataError, match="no samples"):
        amlfast.open_answers(write(path, []))
    path.write_bytes(write(path, SAMPLES).read_bytes()[:-40])
    with pytest.raises(amlfast.SourceError, match="damaged"):
        amlfast.open_answers(path)
