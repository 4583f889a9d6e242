"""A column that the two sides store in different types hides no copy, and makes none up."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import amlfast

COUNTS = np.arange(300)
FLOATS = np.random.default_rng(0).random(300) + COUNTS * 2
MOMENTS = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(COUNTS * 90_061_001_001_001, "ns"))
ROLES = {"time": "at", "sender": "payer"}


def table(**columns):
    return pa.table({"shop": ["a"] * 300, "fraud": COUNTS % 2, **columns})


def as_csv(rows, tmp_path, **options):
    rows.to_pandas().to_csv(tmp_path / "a.csv", index=False, **options)
    return tmp_path / "a.csv"


NARROWED = {
    "float32": (FLOATS, pa.float32()),
    "float16": (FLOATS, pa.float16()),
    "decimal": (FLOATS, pa.decimal128(12, 3)),
    "integer": (FLOATS, pa.int32()),
    "long integers": (COUNTS * 1001 + 2**60, pa.float64()),
    "milliseconds": (MOMENTS, pa.timestamp("ms")),
    "seconds": (MOMENTS, pa.timestamp("s")),
    "dates": (MOMENTS, pa.date32()),
    "times of day": (MOMENTS.dt.time, pa.time32("s")),
}


@pytest.mark.parametrize("kind", NARROWED)
@pytest.mark.parametrize("swapped", [False, True])
def test_a_narrower_type(backend, tmp_path, kind, swapped):
    values, narrow = NARROWED[kind]
    wide, other = table(x=values)[:200], table(x=pa.array(values).cast(narrow, safe=False))[170:]
    # A CSV file beside integers is compared exactly.
    for one in [wide] if kind == "integer" else [wide, as_csv(wide, tmp_path)]:
        found = amlfast.audit(*((other, one) if swapped else (one, other)), by="stratified")
        assert (found.duplicate_rows, found.rounded_columns, found.ok) == (30, ["x"], False)
        assert 'narrower of two types: "x"' in found.findings[0].text


def test_a_csv_with_fifteen_digits_and_ids_that_differ_in_the_last(tmp_path):
    train = as_csv(table(x=FLOATS)[:200], tmp_path, float_format="%.15g")
    assert amlfast.audit(train, table(x=FLOATS)[170:]).duplicate_rows == 30
    cards = COUNTS + 4 * 10**15
    assert amlfast.audit(table(x=cards)[:200], table(x=cards.astype(float))[170:]).duplicate_rows == 30


def test_float32_where_no_type_shows_it(tmp_path):
    wide, narrow = table(x=FLOATS)[:200], table(x=FLOATS.astype(np.float32))[170:200]
    wide.to_pandas().to_csv(tmp_path / "wide.csv", index=False)
    widened = table(x=FLOATS.astype(np.float32).astype(float))[170:]
    for train in (wide, tmp_path / "wide.csv"):
        for test in (as_csv(narrow, tmp_path), amlfast.sample(narrow, 1, 15), widened):
            assert amlfast.audit(train, test).duplicate_rows == 30


def test_full_precision_on_both_sides_stays_exact():
    found = amlfast.audit(table(x=FLOATS), table(x=np.nextafter(FLOATS, 0)))
    assert (found.duplicate_rows, found.rounded_columns) == (0, [])


def test_a_time_column_in_a_coarser_unit(backend):
    fine, coarse = (table(at=at, payer=COUNTS % 7) for at in (MOMENTS, MOMENTS.astype("datetime64[s]")))
    for train, test in ((fine, coarse), (coarse, fine)):
        assert amlfast.audit(train[:200], test[170:199], by="stratified", **ROLES).duplicate_rows == 29


UNSPELT = {
    "duration": pd.to_timedelta(COUNTS * 1001, "s"),
    "list": [[f"t{count}", "x"] for count in range(300)],
    "struct": [{"a": count} for count in range(300)],
    "bytes": [b"\xff" + uuid.UUID(int=count).bytes for count in range(300)],
}


@pytest.mark.parametrize("kind", UNSPELT)
@pytest.mark.parametrize("roles", [{}, ROLES])
def test_a_type_that_no_csv_spells_alike(tmp_path, kind, roles):
    rows = table(x=UNSPELT[kind], at=MOMENTS, payer=COUNTS % 7, paid=FLOATS)
    found = amlfast.audit(rows[:200], as_csv(rows[170:], tmp_path), by="stratified", **roles)
    assert (found.duplicate_rows, found.incomparable_columns, found.ok) == (30, ["x"], False)
    assert "x" not in found.columns
    assert 'Left out: "x"' in found.to_markdown()


@pytest.mark.parametrize("kind", UNSPELT)
def test_in_one_type_it_is_compared(tmp_path, kind):
    rows = table(x=UNSPELT[kind])
    rows[170:].to_pandas().to_parquet(tmp_path / "a.parquet")
    found = amlfast.audit(rows[:200], tmp_path / "a.parquet")
    assert (found.duplicate_rows, found.incomparable_columns) == (30, [])


def test_accounts_that_cannot_be_compared(tmp_path):
    rows = table(payer=UNSPELT["bytes"], at=MOMENTS)
    test = as_csv(rows[170:], tmp_path)
    found = amlfast.audit(rows[:200], test, by="group", key="sender", **ROLES)
    assert (found.duplicate_rows, found.findings[1].status) == (30, "failed")
    with pytest.raises(amlfast.SchemaError, match="same types"):
        amlfast.audit(rows.select(["payer", "fraud"]), test)
