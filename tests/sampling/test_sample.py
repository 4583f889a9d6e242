"""`Sample`, and its exports for judges, spreadsheets and data frames."""

import csv
import json
import pickle
import re
import sys
from datetime import date, datetime, time

import pytest

import amlfast
from specimens import FORMAT, PRESETS, amlworld, payments, rewritten, stream

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def drawn(backend):
    return amlfast.sample(stream(amlworld()), 42, 20)


def test_a_row_holds_its_sources_values(drawn):
    table = amlworld()
    for row in drawn:
        when, *sides, received, _, paid, _, form, label = table[row["id"]]
        assert list(row.values()) == [
            *(row["id"], when.replace("/", "-").replace(" ", "T") + ":00", *sides, float(received)),
            *("US Dollar", float(paid), "Euro", form, int(label), ("normal", "suspicious")[int(label)]),
        ]


def test_a_sample_is_a_sequence_that_never_changes(drawn):
    rows = list(drawn)
    assert (len(drawn), drawn[0], drawn[-1], type(drawn[0])) == (40, rows[0], rows[-1], dict)
    drawn[0].clear()
    next(iter(drawn)).clear()
    assert list(drawn) == rows
    assert pickle.loads(pickle.dumps(drawn)) == drawn


def test_a_slice_is_a_sample_of_the_same_population(drawn):
    part = drawn[2:30:3]
    assert isinstance(part, amlfast.Sample)
    assert (list(part), part.population, part.seed) == (list(drawn)[2:30:3], drawn.population, 42)
    assert part.blind_ids == drawn.blind_ids[2:30:3]


def test_the_summary(drawn):
    assert repr(drawn).splitlines() == [
        "Sample of 40 rows: 20 suspicious, 20 normal (seed 42)",
        "=" * 53,
        "",
        "  Source      the stream (schema: amlworld)",
        "  Population  120 valid rows: 30 suspicious (25%), 90 normal",
    ]
    assert drawn.population.base_rate == 0.25


def with_format(text):
    return amlfast.sample(stream(rewritten(amlworld(), [FORMAT], lambda _: text)), 42, 20)


def test_in_a_notebook_text_stays_text():
    page = with_format("<script>alert(1)</script>")._repr_html_()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 10
    assert "Sample of 40 rows" in page


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_csv_export_holds_the_rows_and_has_no_manifest(drawn, tmp_path):
    drawn.save(path := tmp_path / "out.csv")
    assert read_csv(path) == [{key: str(value) for key, value in row.items()} for row in drawn]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\n=1", "\uff1d1", '=A1&",";=B1'])
def test_text_in_a_csv_export_cannot_become_a_formula(tmp_path, text):
    with_format(text).save(tmp_path / "out.csv")
    assert {row["payment_format"] for row in read_csv(tmp_path / "out.csv")} == {f"'{text}"}


def test_a_header_cannot_become_a_formula_and_negative_numbers_stay_numbers(tmp_path):
    table = [[*row, "=cmd"] for row in PRESETS["ulb"]()]
    amlfast.sample(stream(table), 1, 5).save(tmp_path / "out.csv")
    row = read_csv(tmp_path / "out.csv")[0]
    assert (row["V1"], row["'=cmd"]) == ("-1.35980713367381", "'=cmd")


def test_a_blind_export_holds_only_what_is_allowed(tmp_path):
    drawn = amlfast.sample(stream([[*row, f"Was {row[-2]}"] for row in PRESETS["saml-d"]()]), 42, 20)
    drawn.save(path := tmp_path / "questions.jsonl", blind=True)
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    keys = PRESETS["saml-d"]()[0][2:-2]
    assert not re.search("(?i)laundering|smurfing|normal|suspicious|was ", path.read_text())
    assert all("UK pounds" in row.pop("input") for row in rows)
    assert rows == [
        {"id": blind_id, **{key: row[key] for key in keys}}
        for blind_id, row in zip(drawn.blind_ids, drawn, strict=True)
    ]
    assert list(tmp_path.iterdir()) == [path]


def test_blind_ids_belong_to_the_source_and_row_and_hide_its_place():
    a, b = (amlfast.sample(stream(amlworld()), seed, 30, negatives=90) for seed in (1, 2))
    by_row = dict(zip(a.ids, a.blind_ids, strict=True))
    assert by_row == dict(zip(b.ids, b.blind_ids, strict=True))
    assert len(set(a.blind_ids)) == 120
    rises = sum(by_row[row_id] < by_row[row_id + 1] for row_id in range(1, 120))
    assert 45 < rises < 75
    assert not set(a.blind_ids) & set(amlfast.sample(stream(amlworld()[:-1]), 1, 20).blind_ids)


def test_with_no_schema_a_blind_export_needs_its_columns_named(tmp_path):
    drawn, path = amlfast.sample(stream(payments()), 42, 20), tmp_path / "questions.csv"
    for options, message in [
        ({"blind": True}, "Name them with columns="),
        ({"blind": True, "columns": ["amount", "is_fraud"]}, '"is_fraud", which would give the label away'),
        ({"blind": True, "columns": ["id"]}, "give the label away"),
        ({"blind": True, "columns": ["sum"]}, 'no column "sum"'),
        ({"columns": ["amount"]}, "needs blind=True"),
    ]:
        with pytest.raises(amlfast.OptionError, match=message):
            drawn.save(path, **options)
    assert not path.exists()
    drawn.save(path, blind=True, columns=["amount", "payee"])
    assert list(read_csv(path)[0]) == ["id", "amount", "payee", "input"]


KINDS = ["string", "integer", "number", "boolean", "date", "time", "datetime"]
VALUES = ["010", 7, 2.5, True, date(2022, 9, 1), time(0, 0), datetime(2022, 9, 1, 8, 19)]


@pytest.fixture
def typed(backend):
    """A row with a value of each kind, then a row with none."""
    schema = {"fields": [{"name": kind, "type": kind} for kind in KINDS]}
    drawn = amlfast.sample(stream([[*KINDS, "y"], [*VALUES, 1], [*[""] * 7, 0]]), 1, 1, schema=schema)
    return drawn if drawn.ids == [1, 2] else drawn[::-1]


def test_to_polars(typed):
    frame = typed.to_polars()
    assert frame.rows() == [(1, *VALUES, 1, "suspicious"), (2, "", *[None] * 6, 0, "normal")]
    assert typed[:0].to_polars().schema == frame.schema


def test_to_pandas(typed):
    frame = typed.to_pandas()
    assert list(frame.columns) == list(typed[0])
    assert list(frame.loc[0, KINDS]) == [*VALUES[:4], datetime(2022, 9, 1), *VALUES[5:]]
    assert frame.loc[1, KINDS[1:]].isna().all()
    assert [str(frame[kind].dtype) for kind in KINDS[1:4]] == ["Int64", "float64", "boolean"]


def test_a_frame_without_its_library(drawn, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(amlfast.AmlfastError, match="pip install polars"):
        drawn.to_polars()
