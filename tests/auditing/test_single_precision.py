"""float32 in only some shards, or in a column of ids."""

import numpy as np
import pandas as pd
import pytest

import amlfast


def rows(seed):
    return pd.DataFrame(
        {"x": np.random.default_rng(seed).random(100), "y": np.arange(100), "label": [0, 1] * 50}
    )


@pytest.mark.parametrize("test_type", ["float32", "float64"])
@pytest.mark.parametrize("copied", [0, 1])
def test_shards_of_two_precisions_hide_no_copy(tmp_path, copied, test_type):
    shards = [tmp_path / f"{seed}.parquet" for seed in (0, 1)]
    rows(0).to_parquet(shards[0])
    rows(1).astype({"x": "float32"}).to_parquet(shards[1])
    rows(copied).astype({"x": test_type}).to_parquet(tmp_path / "test.parquet")
    assert amlfast.audit(shards, tmp_path / "test.parquet", by="stratified").duplicate_rows == 100


def test_ids_that_float32_rounded_are_refused():
    def cards(first):
        return rows(0).assign(card=(first + np.arange(100)).astype("float32"))

    assert amlfast.audit(cards(1000), cards(1050), key="card").shared_groups == 50
    with pytest.raises(amlfast.DataError, match="float32 has rounded these ids"):
        amlfast.audit(cards(20_000_000), cards(20_000_050), key="card")
