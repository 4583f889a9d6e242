import pytest

from amlfast.auditing import audit, overlap
from amlfast.scan import threads
from amlfast.splitting import assignment, groups, key_counts, split
from splitting.ledgers import ledger, saved


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """Small files then make many batches and runs, and spill to the disk, as large ones do."""
    monkeypatch.setattr(threads, "BATCH_ROWS", 97)
    monkeypatch.setattr(split, "_MEMORY", 2000)
    monkeypatch.setattr(audit, "_MEMORY", 5000)
    monkeypatch.setattr(overlap, "_MARKS_IN_MEMORY", 400)
    monkeypatch.setattr(overlap, "_WAITING_BYTES", 20_000)
    monkeypatch.setattr(overlap, "_RUN_BYTES", 5000)
    monkeypatch.setattr(key_counts, "_RUN", 150)
    monkeypatch.setattr(groups, "_WAITING", 300)
    monkeypatch.setattr(assignment, "_CHUNK", 256)


@pytest.fixture
def source(tmp_path):
    return saved(tmp_path / "ledger.csv", ledger())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "parts"
