import pytest

import amlfast
from specimens import amlworld, dump, labels


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """Two samples of in.csv, which is all that the current folder holds."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_bytes(dump(amlworld(labels(600))))
    return [amlfast.sample("in.csv", seed, 10) for seed in (1, 2)]
