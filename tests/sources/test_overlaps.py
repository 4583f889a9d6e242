"""Shards that hold the same rows without being the same bytes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import amlfast
from specimens import amlworld, dump, stream

HEADER, *ROWS = amlworld([int(index % 9 == 0) for index in range(300)])


def shard(rows):
    return dump([HEADER, *rows])


@pytest.mark.parametrize(
    "other",
    [shard(ROWS[:100]), shard(ROWS[1::3]), shard(ROWS).replace(b"\n", b"\r\n")],
    ids=["part", "split", "copy with CRLF"],
)
def test_rows_beside_their_source_are_refused_in_either_order(other):
    for shards in ([shard(ROWS), other], [other, shard(ROWS)]):
        with pytest.raises(amlfast.SourceError, match="begin with the same rows"):
            amlfast.check(list(map(stream, shards)))


def test_parts_and_a_few_repeated_rows_are_read():
    assert amlfast.check([stream(shard(ROWS[:110])), stream(shard(ROWS[100:]))]).population.rows == 310


def test_rows_of_few_values_may_be_in_every_shard():
    def rows(start):
        return dump([["kind", "is_fraud"], *([n % 40, int(n % 40 == 0)] for n in range(start, 200))])

    assert amlfast.check([stream(rows(0)), stream(rows(1))]).population.rows == 399


def test_a_folder_column_sets_equal_records_apart(tmp_path):
    for bank in "ab":
        (tmp_path / f"bank={bank}").mkdir()
        (tmp_path / f"bank={bank}" / "rows.csv").write_bytes(shard(ROWS))
    assert amlfast.check(tmp_path).population.rows == 600


def table():
    rng = np.random.default_rng(0)
    names = [f"shop {number}" for number in range(8000)]
    return pd.DataFrame({"shop": names, "amount": rng.random(8000), "is_fraud": rng.integers(0, 2, 8000)})


def save(folder, ending, **frames):
    for name, frame in frames.items():
        getattr(frame, f"to_{ending}")(folder / f"{name}.{ending}", index=False)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("name", ["all", "whole"])
def test_a_table_beside_its_shuffled_split_is_refused(backend, tmp_path, name, ending):
    save(tmp_path, ending, **{name: table()})
    shuffled = getattr(pd, f"read_{ending}")(tmp_path / f"{name}.{ending}").sample(frac=1, random_state=0)
    save(tmp_path, ending, train=shuffled[:6000], test=shuffled[6000:])
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            with pytest.raises(
                amlfast.SourceError, match=f"{name}.{ending} holds the same rows as the other"
            ):
                amlfast.sample(tmp_path, 1, executor=executor)
    assert amlfast.check(str(tmp_path / f"t*.{ending}")).population.rows == 8000


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_half_beside_two_quarters_is_read(tmp_path, ending):
    rows, whole = table(), tmp_path / f"whole.{ending}"
    save(tmp_path, ending, a=rows[:4000], b=rows[4000:6000], c=rows[6000:])
    drawn, auc = amlfast.sample(tmp_path, 1), amlfast.evaluate(tmp_path, scores="amount").auc.value
    save(tmp_path, ending, whole=rows)
    assert (drawn.ids, auc) == (
        amlfast.sample(whole, 1).ids,
        amlfast.evaluate(whole, scores="amount").auc.value,
    )
