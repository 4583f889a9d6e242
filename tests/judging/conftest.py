import pytest

from amlfast.judging import endpoint
from chat_server import ChatServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("AMLFAST_API_KEY", raising=False)
    monkeypatch.setattr(endpoint, "_FIRST_WAIT", 0.001)
    with ChatServer() as running:
        yield running


@pytest.fixture
def cases():
    return [{"id": f"case-{number}", "input": f"payment {number:02}"} for number in range(20)]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run.jsonl"
