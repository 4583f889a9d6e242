"""The reducer that the architecture page shows gives one result, wherever it runs."""

import re
from pathlib import Path

import pandas as pd
import pytest

import amlfast

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


@pytest.fixture
def round_shares(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    amlfast.synth("transactions.csv", 20_000, base_rate=0.05)
    (code,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert len(code.splitlines()) <= 30
    # Dask sends a class of the main module by value, as it does for a user's script.
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    return namespace["round_shares"]


@pytest.fixture
def expected(round_shares):
    frame = pd.read_csv("transactions.csv")
    normal, suspicious = (frame["Amount Paid"] % 1 == 0).groupby(frame["Is Laundering"]).mean()
    assert 0 < normal != suspicious
    return {"normal": normal, "suspicious": suspicious}


@pytest.mark.parametrize("threads", [1, 3])
def test_on_threads_and_on_the_twin(backend, round_shares, expected, threads):
    assert round_shares("transactions.csv", threads=threads) == expected


def test_on_dask(round_shares, expected, cluster, small_parts):
    assert round_shares("transactions.csv", executor=cluster) == expected
