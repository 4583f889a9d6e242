"""A column gives the same bytes in each reading, however it is stored, as the engine makes of its text."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import amlfast
from amlfast import engine
from amlfast.engine.plan import Column, Plan
from amlfast.engine.pure import keys
from amlfast.scan.arrow import batch, cells

TEXTS = ["010", "10.0", "7.50", " a\t", "", "NA", 'say "x", y', "two\nlines", "é", None]
CASES = [
    (Column(), TEXTS, ["text", "hash", "code", "number"]),
    (Column(zero_fraction=True), TEXTS, ["text", "hash", "code", "number"]),
    (Column("digits", zero_fraction=True), [7, 10, 0, 2**62, None], ["text", "hash", "code", "number"]),
    (Column("integer"), [-7, 10, None], ["text", "hash", "code", "number"]),
    (Column("datetime"), ["2022/09/01 10:00", "2022-09-03T01:00+02:00", None], ["text", "moment"]),
]


@pytest.mark.parametrize(("column", "values", "readings"), CASES)
@given(data=st.data())
def test_readings_are_those_of_the_engine(monkeypatch, column, values, readings, data):
    monkeypatch.setattr(batch, "_FIRST_ROWS", 4)
    stored = pa.array(values).type
    array = pa.array(data.draw(st.lists(st.sampled_from(values), min_size=2, max_size=30)), stored)
    plan = Plan(columns=(column,))
    # Cut off, this first cell stays in the dictionary, though it is not valid.
    unused = pa.array(["2022-02-30" if stored == pa.string() else -1], stored)
    longer = pa.concat_arrays([unused, array])
    records = cells.content(cells.records([cells.texts(array, column, plan)]))
    wanted = {reading: engine.columns(plan, records, len(array), [(0, reading)])[0] for reading in readings}
    for form in (array, longer[1:], longer.dictionary_encode()[1:]):
        assert batch.read(form, column, plan, readings) == wanted


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 10**8)), st.lists(st.text(" \ta", max_size=20))
)
def test_the_core_spells_as_the_twin_does(numbers, texts):
    edges = [10**power + step for power in range(10) for step in (-1, 0)]
    values = np.array([*numbers, *edges], np.int64).tobytes()
    assert engine.spell_integers(values) == keys.spell_integers(values)
    data, ends = "".join(texts).encode(), np.cumsum([*map(len, texts)]).astype(np.uint32).tobytes()
    assert engine.spell_texts(data, ends) == keys.spell_texts(data, ends)


def test_times_in_text_that_repeat_are_judged_row_by_row(monkeypatch):
    monkeypatch.setattr(batch, "_FIRST_ROWS", 4)
    times = ["2022-09-01 10:00"] * 200
    times[150], times[170] = "2022-02-30 10:00", None
    fields = [{"name": "at", "type": "datetime", "constraints": {"required": True}}, {"name": "y"}]
    found = amlfast.check(pa.table({"at": times, "y": [0, 1] * 100}), schema={"fields": fields, "label": "y"})
    assert [row.id for row in found.rejects] == [151, 171]


def test_banks_that_are_categories_of_text_make_the_same_accounts(tmp_path):
    amlfast.synth(path := tmp_path / "rows.csv", 2000, base_rate=0.05)
    frame = pl.read_csv(path, infer_schema=False).with_columns(pl.col("From Bank", "To Bank").str.slice(-1))
    found, wanted = (
        amlfast.evaluate(each, scores="amount_paid", base_rate="observed").auc
        for each in (frame.cast({"From Bank": pl.Categorical, "To Bank": pl.Categorical}), frame)
    )
    assert found == wanted


@pytest.mark.parametrize("stored", [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())])
def test_text_that_is_not_utf8_is_damage(stored, tmp_path):
    notes = pa.array([b"a"] * 9000 + [b"\xff"] * 2).view(pa.string()).cast(stored)
    pq.write_table(pa.table({"y": [0, 1] * 4501, "note": notes}), path := tmp_path / "a.parquet", 9000)
    with pytest.raises(amlfast.SourceError, match="not a whole Parquet file"):
        amlfast.check(path)
