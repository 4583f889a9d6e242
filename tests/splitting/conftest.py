import pytest

from amlfast.dataset import passes
from amlfast.dataset.auditing import overlap
from amlfast.dataset.splitting import census, groups, lottery
from amlfast.engine import parts
from splitting.ledgers import ledger, saved


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """Small files then make many batches and runs, and spill to the disk, as large ones do."""
    monkeypatch.setattr(parts, "BATCH_ROWS", 97)
    monkeypatch.setattr(passes, "IN_MEMORY", 2000)
    monkeypatch.setattr(overlap, "IN_MEMORY", 200)
    monkeypatch.setattr(overlap, "_WAITING_BYTES", 20_000)
    monkeypatch.setattr(census, "_RUN", 150)
    monkeypatch.setattr(groups, "_WAITING", 300)
    monkeypatch.setattr(lottery, "_CHUNK", 256)


@pytest.fixture
def source(tmp_path):
    return saved(tmp_path / "ledger.csv", ledger())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "parts"
