"""Copies are found although one side has been saved again."""

import numpy as np
import pandas as pd
import pytest

import amlfast


@pytest.mark.parametrize(
    ("before", "after"),
    [("5", "5.0"), ("1.50", "1.5"), ("1.5", '"1,5"'), ("010", "10"), ("NA", ""), ("true", "True")],
)
@pytest.mark.parametrize("roles", [{}, {"time": "step", "sender": "payer"}])
def test_a_respelled_column_hides_no_copy(tmp_path, before, after, roles):
    def written(name, cell, rows):
        lines = (f"{row}.25,c{row % 7},{cell},{int(row % 9 == 0)}\n" for row in rows)
        (tmp_path / name).write_text("step,payer,x,label\n" + "".join(lines))
        return tmp_path / name

    train = written("train.csv", before, range(200))
    found = amlfast.audit(train, written("test.csv", after, range(170, 260)), **roles)
    assert (found.duplicate_rows, found.differing_columns) == (30, [])


@pytest.mark.parametrize("roles", [{"key": "payer"}, {"key": "sender", "sender": "payer", "time": "step"}])
def test_a_respelled_key_hides_no_shared_group(tmp_path, roles):
    for name, ending, start in (("train.csv", "", 0), ("test.csv", ".0", 100)):
        lines = (f"{start + row},{start * 6 // 10 + row}{ending},{row % 2}\n" for row in range(100))
        (tmp_path / name).write_text("step,payer,label\n" + "".join(lines))
    found = amlfast.audit(tmp_path / "train.csv", tmp_path / "test.csv", **roles)
    assert (found.shared_groups, found.ok) == (40, False)


COUNTS = np.arange(300)
TYPED = {
    "floats": COUNTS / 7,
    "tiny and huge floats": (COUNTS + 1) * 10.0 ** (COUNTS % 60 - 30),
    "narrow floats": (COUNTS / 7).astype(np.float32),
    "integers": COUNTS - 200,
    "long integers": COUNTS + 2**60,
    "floats with gaps": np.where(COUNTS == 180, np.nan, COUNTS),
    "dates": pd.Timestamp("2024-01-01") + pd.to_timedelta(COUNTS, "D"),
    "moments": pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(COUNTS * 500, "ms"),
}


@pytest.mark.parametrize("kind", TYPED)
@pytest.mark.parametrize("csv_side", [0, 1])
def test_a_csv_beside_parquet_is_compared_in_every_column(backend, tmp_path, kind, csv_side):
    frame = pd.DataFrame({"shop": "a", "x": TYPED[kind], "online": COUNTS % 2 == 0, "fraud": COUNTS % 2})
    sides = [frame[:200], frame[170:]]
    sides[csv_side].to_csv(tmp_path / "a.csv", index=False)
    sides[1 - csv_side].to_parquet(tmp_path / "b.parquet", index=False)
    paths = [tmp_path / "a.csv", tmp_path / "b.parquet"][:: 1 - 2 * csv_side]
    found = amlfast.audit(*paths, by="stratified")
    assert (found.duplicate_rows, found.columns, found.ignored_columns) == (30, list(frame), [])
    if kind != "tiny and huge floats":
        assert amlfast.audit(*paths, by="stratified", key="x").shared_groups == frame.x[170:200].count()


def test_frames_that_store_a_column_in_different_types():
    frame = pd.DataFrame({"shop": "a", "x": COUNTS * 1000, "fraud": COUNTS % 2})
    for other in (frame.x.astype(float), frame.x.map("${:,.2f}".format)):
        found = amlfast.audit(frame[:200], frame.assign(x=other)[170:])
        assert (found.duplicate_rows, found.differing_columns) == (30, [])
