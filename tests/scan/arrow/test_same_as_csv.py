"""The same rows give the same results from CSV, from Parquet and from a frame."""

import csv
import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import amlfast
from amlfast.scan.arrow import columns, row_groups, runs

pytestmark = pytest.mark.filterwarnings("ignore::amlfast.AmlfastWarning")

START = datetime(2022, 9, 1)
MOMENTS = st.integers(-(10**5), 10**6).map(lambda seconds: START + timedelta(seconds=seconds))
CENTS = st.integers(-20, 5000)
WORDS = st.sampled_from(["a", "b", " a ", "", "  ", 'say "x", y', "two\nlines", "e\u0301", "NA", "007"])
TEXT_TYPES = [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())]
ZONED = [pa.timestamp(unit, zone) for unit in ("s", "ms", "ns") for zone in ("UTC", "Asia/Kolkata")]

# For each column, the ways to store it: its types, and its cells.
FORMS = {
    "when": [
        ([pa.timestamp(unit) for unit in ("s", "ms", "us", "ns")], MOMENTS),
        (ZONED, MOMENTS.map(lambda moment: moment.replace(tzinfo=UTC))),
        (TEXT_TYPES, MOMENTS.map(str) | st.sampled_from(["2022-02-30 10:00", "2022-09-03T01:00+02:00"])),
    ],
    "amount": [
        ([pa.float64()], CENTS.map(lambda cents: cents / 100) | st.sampled_from([math.nan, math.inf, 1e15])),
        ([pa.float32()], CENTS.map(lambda cents: cents / 100)),
        ([pa.decimal128(9, 2), pa.decimal128(38, 10)], CENTS.map(lambda cents: Decimal(cents) / 100)),
        ([pa.int16(), pa.int64()], CENTS),
        (TEXT_TYPES, CENTS.map(lambda cents: f" {cents / 100}") | st.sampled_from(["x", "NA", "1e3"])),
    ],
    "count": [
        ([pa.int64()], st.integers(0, 9) | st.just(2**60 + 1)),
        ([pa.float64()], st.sampled_from([1.0, 2.0, 2.5, math.nan])),
    ],
    "bank": [([pa.int32()], st.integers(-1, 30)), (TEXT_TYPES, st.sampled_from(["010", "10", "7", "x"]))],
    "account": [(TEXT_TYPES, WORDS), ([pa.uint8()], st.integers(0, 9))],
    "card": [([pa.bool_()], st.booleans()), ([pa.int8()], st.integers(0, 2))],
    "fraud": [
        ([pa.int8(), pa.int64(), pa.float64()], st.sampled_from([0, 1, 0, 1, 0, 1, 2])),
        ([pa.bool_()], st.booleans()),
        (TEXT_TYPES, st.sampled_from(["0", "1", "No", "yes ", "maybe"])),
    ],
}


def schema_of(required, missing):
    fields = [
        {"name": "when", "type": "datetime"},
        {"name": "amount", "type": "number", "constraints": {"minimum": 0, "required": required}},
        {"name": "count", "type": "integer"},
        {"name": "bank", "constraints": {"pattern": "[0-9]+"}},
        {"name": "account", "constraints": {"required": required}},
        {"name": "card", "type": "boolean"},
        {"name": "fraud"},
    ]
    return {"fields": fields, "label": "fraud", "time": "when", "missingValues": missing}


@st.composite
def tables(draw):
    """An Arrow table, and its rows as Python has them."""
    rows, arrays, values = draw(st.integers(10, 40)), {}, []
    for name, forms in FORMS.items():
        types, cells = draw(st.sampled_from(forms))
        values.append(draw(st.lists(cells, min_size=rows, max_size=rows)))
        for gap in draw(st.lists(st.integers(1, rows - 1), max_size=2)):
            values[-1][gap] = None
        arrays[name] = pa.array(values[-1], draw(st.sampled_from(types)))
    return pa.table(arrays), list(zip(*values, strict=True))


def write_csv(path, names, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [names, *([None if cell != cell else cell for cell in row] for row in rows)]
        )


def near(value):
    """Sums of floats depend on where batches end."""
    if isinstance(value, dict):
        return {key: near(each) for key, each in value.items() if key != "source"}
    if isinstance(value, list | tuple):
        return type(value)(map(near, value))
    return pytest.approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value


def results(source, **options):
    checked = amlfast.check(source, **options)
    found = {
        "population": vars(checked.population),
        "rejects": [(row.id, row.column, row.reason) for row in checked.rejects],
    }
    if checked.population.positives and checked.population.negatives:
        drawn = amlfast.sample(source, 7, 3, **options)
        assert drawn.population == checked.population
        found["sample"] = list(drawn)
        found["profile"] = {**amlfast.profile(source, **options).to_dict(), "source": None}
        del found["profile"]["source"]
    return found


@settings(max_examples=settings().max_examples // 2, phases=[Phase.generate])
@given(
    tables(),
    st.integers(1, 40),
    st.booleans(),
    st.sampled_from([[""], [""], ["", "NA"], ["", "7"]]),
    st.sampled_from([{}, {"since": "2022-09-01", "until": "2022-09-10"}]),
)
def test_any_stored_form_gives_what_csv_gives(monkeypatch, drawn, group_rows, required, missing, window):
    monkeypatch.setattr(runs, "RUN_ROWS", 5)
    monkeypatch.setattr(row_groups, "batch_rows", lambda width: 8)
    table, rows = drawn
    options = {"schema": schema_of(required, missing), "max_invalid": 1, **window}
    with tempfile.TemporaryDirectory() as folder:
        write_csv(text := Path(folder, "rows.csv"), table.column_names, rows)
        pq.write_table(table, stored := Path(folder, "rows.parquet"), row_group_size=group_rows)
        wanted = results(text, **options)
        for source in (stored, table):
            found = results(source, **options)
            assert found.get("sample") == wanted.get("sample")
            assert found == near(wanted)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Synthetic AMLworld rows as CSV, and as Parquet in small row groups."""
    import polars as pl

    folder = tmp_path_factory.mktemp("saved")
    amlfast.synth(folder / "rows.csv", 3000, base_rate=0.05)
    frame = pl.read_csv(folder / "rows.csv", infer_schema=False)
    frame.write_csv(folder / "rows.csv")  # Polars has renamed the second "Account".
    frame = frame.with_columns(
        pl.col("Timestamp").str.to_datetime("%Y/%m/%d %H:%M"),
        pl.col("Amount Paid", "Amount Received").cast(pl.Float64),
        pl.col("Is Laundering").cast(pl.Int8),
        pl.col("Payment Format").cast(pl.Categorical),
    )
    frame.write_parquet(folder / "rows.parquet", row_group_size=700)
    return folder


@pytest.fixture(params=["parquet", "arrow", "reader", "pandas", "polars", "lazy", "duckdb"])
def form(request):
    """Gives a Parquet file's rows in one form."""
    import duckdb
    import polars as pl

    return {
        "parquet": lambda path: path,
        "arrow": pq.read_table,
        "reader": lambda path: pq.read_table(path).to_reader(333),
        "pandas": lambda path: pl.read_parquet(path).to_pandas(),
        "polars": pl.read_parquet,
        "lazy": pl.scan_parquet,
        "duckdb": lambda path: duckdb.connect().read_parquet(str(path)),
    }[request.param]


@pytest.fixture
def source(form, saved, monkeypatch):
    """Makes the source anew, since some can be read only once."""
    monkeypatch.setattr(runs, "RUN_ROWS", 1000)
    monkeypatch.setattr(columns, "_BATCH_ROWS", 900)
    return lambda: form(saved / "rows.parquet")


def test_a_sample_with_history_is_the_same_and_verifies(saved, source, tmp_path):
    drawn = amlfast.sample(source(), 3, 20, history=3)
    assert drawn == amlfast.sample(saved / "rows.csv", 3, 20, history=3)
    drawn.save(tmp_path / "sample.json")
    assert amlfast.verify(tmp_path / "sample.json", source()) == drawn


def test_a_profile_is_the_same(saved, source):
    found = amlfast.profile(source()).to_dict()
    del found["source"]
    assert found == near(amlfast.profile(saved / "rows.csv").to_dict())


@pytest.mark.parametrize(
    "how",
    [{"by": "time"}, {"by": "stratified", "balance_train": "oversample"}, {"by": "group", "key": "sender"}],
)
def test_a_split_is_the_same_in_parquet_parts(saved, source, how, tmp_path):
    found = amlfast.split(source(), tmp_path / "typed", **how)
    wanted = amlfast.split(saved / "rows.csv", tmp_path / "text", **how)
    for name, part in found.parts.items():
        assert part.path.name == f"{name}.parquet"
        assert pa.types.is_timestamp(pq.read_schema(part.path).field("Timestamp").type)
        drawn, from_text = (
            amlfast.sample(each.path, 1, 9000, negatives=9000) for each in (part, wanted.parts[name])
        )
        assert drawn == from_text
        assert drawn.population == from_text.population
        assert drawn.manifest["sources"][0]["crc32"] == part.crc32


def test_an_audit_is_the_same(saved, source):
    found, wanted = (
        amlfast.audit(each, saved / "rows.csv").to_dict() for each in (source(), saved / "rows.csv")
    )
    for report in (found, wanted):
        del report["train"]["name"], report["train"]["sources"]
    # Only the sides that store their numbers in two ways say so.
    assert (found.pop("rounded_columns"), wanted.pop("rounded_columns")) == (
        ["amount_received", "amount_paid"],
        [],
    )
    said = ' Compared at the narrower of two types: "amount_received", "amount_paid".'
    found["findings"][0]["text"] = found["findings"][0]["text"].replace(said, "")
    assert found == wanted


def test_workers_take_row_groups(saved, monkeypatch):
    monkeypatch.setattr(runs, "RUN_ROWS", 1000)
    path, tasks = saved / "rows.parquet", []

    class Pickling(ThreadPoolExecutor):
        def submit(self, task):
            import pickle

            tasks.append(pickle.dumps(task))
            return super().submit(lambda sent: pickle.loads(pickle.dumps(pickle.loads(sent)())), tasks[-1])

    with Pickling(2) as pool:
        assert amlfast.check(path, executor=pool).population == amlfast.check(path).population
        assert len(tasks) == 3
        there, here = amlfast.sample(path, 3, history=2, executor=pool), amlfast.sample(path, 3, history=2)
        assert (there, there.manifest["sources"]) == (here, here.manifest["sources"])
        found = amlfast.profile(path, executor=pool).to_dict()
        del found["source"]
        assert found == near(amlfast.profile(path).to_dict())


def test_scores_are_the_same(saved, source):
    def figures(make):
        scored = amlfast.evaluate(make(), scores="amount_paid", groups="payment_format", base_rate="observed")
        compared = amlfast.compare(make(), "amount_paid", "amount_received")
        divided = amlfast.evaluate(make(), scores="amount_paid", period="day", top_k=5, cluster="receiver")
        return scored.auc, scored.population.average_precision, compared.auc, divided.auc, divided.top_k

    assert figures(source) == figures(lambda: saved / "rows.csv")


def test_answers_come_from_any_source(saved, form, tmp_path):
    drawn = amlfast.sample(saved / "rows.csv", 3, 20)
    answers = {
        "id": drawn.ids[::-1],
        "predicted": [at % 3 == 0 for at in range(40)],
        "score": [0.25, 0.5] * 20,
    }
    pq.write_table(pa.table(answers), tmp_path / "answers.parquet")
    found, wanted = (amlfast.evaluate(drawn, each) for each in (form(tmp_path / "answers.parquet"), answers))
    assert (found.recall, found.sample.precision, found.auc) == (
        wanted.recall,
        wanted.sample.precision,
        wanted.auc,
    )


def test_labels_and_answers_come_from_one_table(form, tmp_path):
    table = {"label": [1, 1, 1, 0, 0], "predicted": [True, True, False, True, False]}
    pq.write_table(pa.table(table), tmp_path / "both.parquet")
    assert amlfast.evaluate(form(tmp_path / "both.parquet")).recall == amlfast.evaluate(table).recall


def test_patterns_match(saved, source, tmp_path):
    suspicious = [line for line in (saved / "rows.csv").read_text().splitlines() if line.endswith(",1")]
    lines = ["BEGIN LAUNDERING ATTEMPT - CYCLE", *suspicious[::2], "END LAUNDERING ATTEMPT - CYCLE"]
    (patterns := tmp_path / "patterns.txt").write_text("\n".join(lines))
    drawn = amlfast.sample(source(), 3, 20, patterns=patterns)
    assert drawn == amlfast.sample(saved / "rows.csv", 3, 20, patterns=patterns)
    assert {row["typology"] for row in drawn} == {"cycle", "unattributed", None}
