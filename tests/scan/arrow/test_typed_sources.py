"""What is particular to Parquet files and frames: their forms, their types, and how they break."""

import gzip
import io
import math
import os
import subprocess
import sys
import uuid
import zlib
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import amlfast
from amlfast.options import ReadOptions
from amlfast.scan.arrow import columns, parquet_dataset, row_groups, runs
from amlfast.scan.dataset import Dataset
from amlfast.scan.reducer import ForEach
from amlfast.schemas.layout import Needs

ROWS = 60
REQUIRED_AMOUNT = {
    "fields": [{"name": "amount", "type": "number", "constraints": {"required": True}}, {"name": "y"}],
    "label": "y",
}


def rows(count=ROWS, **more):
    columns = {"amount": [at + 0.5 for at in range(count)], "y": [at % 2 for at in range(count)]}
    return pa.table(columns | more)


def stored(table, **options):
    pq.write_table(table, data := io.BytesIO(), **options)
    return data.getvalue()


def saved(path, table, **options):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(stored(table, **options))
    return path


def everything(source, **options):
    """All valid rows, in order."""
    half = amlfast.check(source, **options).population
    drawn = amlfast.sample(source, 1, half.positives, negatives=half.negatives, **options)
    return sorted(drawn, key=lambda row: row["id"])


CELLS = {
    "integer": (pa.uint64(), 2**64 - 1, 2**64 - 1),
    "narrow": (pa.float32(), 0.7, 0.7),
    "infinite": (pa.float64(), math.inf, None),
    "decimal": (pa.decimal128(12, 2), Decimal("19.99"), 19.99),
    "long": (pa.decimal256(50, 0), Decimal(10**45 + 1), 10**45 + 1),
    "flag": (pa.bool_(), True, True),
    "day": (pa.date32(), date(1969, 12, 31), "1969-12-31"),
    "clock": (pa.time32("s"), time(9, 30), "09:30:00"),
    "zoned": (pa.timestamp("ns", "Asia/Tokyo"), 1_500, "1970-01-01T00:00:00.000001"),
    "far": (pa.timestamp("ms"), 10**15, None),
    "wait": (pa.duration("s"), timedelta(minutes=90), "1:30:00"),
    "tags": (pa.list_(pa.string()), ["a", 'é"'], '["a", "é\\""]'),
    "place": (pa.struct([("on", pa.date32())]), {"on": date(2022, 9, 1)}, '{"on": "2022-09-01"}'),
    "old_text": (pa.binary(), "Zoë".encode(), "Zoë"),
    "digest": (pa.binary(2), b"\xff\x00", "0xff00"),
    "key": (pa.uuid(), uuid.UUID(int=1).bytes, str(uuid.UUID(int=1))),
    "nothing": (pa.null(), None, ""),
}


def test_columns_keep_their_types_without_a_schema(backend, tmp_path):
    table = rows(
        **{name: pa.array([cell] * (ROWS - 1) + [None], kind) for name, (kind, cell, _) in CELLS.items()}
    )
    for source in (table, saved(tmp_path / "a.parquet", table)):
        first, *_, last = everything(source)
        assert {name: first[name] for name in CELLS} == {name: each[2] for name, each in CELLS.items()}
        assert not any(last[name] for name in CELLS)
        assert amlfast.profile(source).columns["day"].kind == "date"
    parts = amlfast.split(table, tmp_path / "parts", "stratified").parts
    assert pq.read_schema(parts["test"].path).types == pq.read_schema(tmp_path / "a.parquet").types


def test_nested_columns_of_polars_are_carried():
    frame = pl.DataFrame(
        {"y": [0, 1], "tags": [["a"], []], "at": [{"city": "Oslo"}, None], "kind": ["a", "b"]}
    )
    first = everything(frame.cast({"kind": pl.Enum(["a", "b"])}))[0]
    assert (first["tags"], first["at"], first["kind"]) == ('["a"]', '{"city": "Oslo"}', "a")


def test_roles_and_formats_need_no_schema():
    days = [datetime(2022, 9, 1) + timedelta(hours=at) for at in range(ROWS)]
    for when in (days, [day.strftime("%d.%m.%Y %H:%M") for day in days]):
        table = rows(when=when, payer=[at % 3 for at in range(ROWS)], payee=["x"] * ROWS)
        roles = {"time": "when", "sender": "payer", "receiver": "payee", "amount": "amount"}
        options = {"dayfirst": True, "since": "2022-09-02", **roles}
        assert amlfast.check(table, **options).population.outside == 24
        assert all(row["history"] for row in amlfast.sample(table, 1, 3, history=2, **options))


def test_date_formats_and_unlabelled_rows():
    table = rows(count=4, y=[0, 1, None, 1], day=["01-Sep-22", "02-Sep-22"] * 2)
    for source in (table, table.set_column(2, "day", [[date(2022, 9, 1), date(2022, 9, 2)] * 2])):
        options = {"time": "day", "date_format": "%d-%b-%y", "unlabelled_label": ""}
        assert amlfast.check(source, **options).population.unlabelled == 1
        assert [row["day"][:10] for row in everything(source, **options)] == [
            "2022-09-01",
            *["2022-09-02"] * 2,
        ]


def test_a_drafted_schema_has_the_stored_types(tmp_path):
    table = rows(when=[datetime(2022, 9, 1, 10, at) for at in range(ROWS)])
    for source in (table, saved(tmp_path / "a.parquet", table)):
        draft = amlfast.schema(source)
        assert [field["type"] for field in draft["fields"]][::2] == ["number", "datetime"]
        assert amlfast.check(source, schema=draft).population.rows == ROWS


@pytest.mark.parametrize("gap", [math.nan, None, math.inf])
def test_statistics_hide_no_bad_number(gap, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "RUN_ROWS", 1)
    table = rows(amount=[1.0] * 41 + [gap] + [2.0] * 18)
    saved(tmp_path / "1.parquet", rows())
    saved(tmp_path / "2.parquet", table, row_group_size=7)
    with pytest.warns(amlfast.RejectedRowsWarning, match='2.parquet, row 42, column "amount"'):
        drawn = amlfast.sample(tmp_path, 1, 5, schema=REQUIRED_AMOUNT)
    assert [row.id for row in drawn.rejects] == [ROWS + 42]


def test_a_row_of_nulls_keeps_its_number():
    table = pa.table({"y": [0, None, 1], "note": ["a", None, "c"]})
    with pytest.warns(amlfast.RejectedRowsWarning, match="row 2"):
        assert [row["id"] for row in everything(table)] == [1, 3]


def test_every_way_to_name_a_file(tmp_path):
    data, wanted = stored(rows()), amlfast.sample(rows(), 1, 5)
    for name, content in {"a.parquet": data, "000000_0": data, "a.parquet.gz": gzip.compress(data)}.items():
        (tmp_path / name).write_bytes(content)
        assert amlfast.sample(tmp_path / name, 1, 5) == wanted
    assert amlfast.sample(io.BytesIO(data), 1, 5) == wanted
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    with open(reading, "rb") as pipe:
        assert amlfast.sample(pipe, 1, 5) == wanted


def test_objects_in_a_store(bucket, s3_options):
    for part in range(2):
        bucket(f"typed/day={part}/part-0.parquet", stored(rows().slice(30 * part, 30), row_group_size=9))
    drawn = amlfast.sample("s3://bank/typed", 1, 5, storage_options=s3_options)
    assert drawn == amlfast.sample(rows(day=["0"] * 30 + ["1"] * 30), 1, 5)


def test_hive_folders_are_columns_and_may_hold_the_label(tmp_path):
    pq.write_to_dataset(rows(bank=["a b", "a b", None] * 20), tmp_path / "table", ["bank", "y"])
    found = everything(tmp_path / "table")
    assert sorted((row["amount"], row["bank"], row["y"]) for row in found) == [
        (at + 0.5, "a b" if at % 3 < 2 else "", at % 2) for at in range(ROWS)
    ]
    amlfast.sample(tmp_path / "table", 1, 5).save(tmp_path / "sample.json")
    assert len(amlfast.verify(tmp_path / "sample.json")) == 10


def test_small_files_share_batches_and_keep_their_own_row_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "_RUN_FILES", 3)
    monkeypatch.setattr(parquet_dataset, "_KEPT_FOOTER_BYTES", 4000)
    for day, count in enumerate([40, 0, 100, 100, 100, 0, 100]):
        amounts = [None if at in (0, 99) and day in (2, 3) else 1.0 for at in range(count)]
        # Together, the files have more categories than the codes of one can tell apart.
        kinds = pa.array([f"{day}-{at}" for at in range(count)], pa.dictionary(pa.int8(), pa.string(), True))
        table = rows(count, amount=pa.array(amounts, pa.float64()), y=np.arange(count) % 2, kind=kinds)
        saved(tmp_path / f"day={day}" / "a.parquet", table)
    with Dataset.open(tmp_path) as dataset:
        lengths = []
        assert dataset.run(ForEach(len, lengths.append)).shard_rows == [40, 0, 100, 100, 100, 0, 100]
        assert lengths == [140, 200, 100]
    with pytest.warns(amlfast.RejectedRowsWarning):
        drawn = amlfast.sample(tmp_path, 1, 100, schema=REQUIRED_AMOUNT, max_invalid=1)
    assert [(row.id, row.line, row.file.split("day=")[1][0]) for row in drawn.rejects] == [
        (41, 1, "2"),
        (140, 100, "2"),
        (141, 1, "3"),
        (240, 100, "3"),
    ]
    befores = {"0": 0, "2": 40, "3": 140, "4": 240, "6": 340}
    assert all(row["kind"] == f"{row['day']}-{row['id'] - befores[row['day']] - 1}" for row in drawn)
    assert [each["crc32"] for each in drawn.manifest["sources"]] == [
        f"{zlib.crc32(path.read_bytes()):08x}" for path in sorted(tmp_path.glob("*/*"))
    ]


@pytest.mark.parametrize(("last", "again"), [(1.0, set()), (None, {"amount"})])
def test_a_second_pass_checks_again_only_if_rows_were_rejected(last, again, tmp_path):
    path, seen = (
        saved(tmp_path / "a.parquet", rows(amount=[1.0] * (ROWS - 1) + [last], note=["a"] * ROWS)),
        [],
    )
    with Dataset.open(path, ReadOptions.of({"schema": REQUIRED_AMOUNT})) as dataset:
        for _ in range(2):
            dataset.run(ForEach(lambda batch: batch, seen.append), reads=["note"], strict=False)
    first, second = ({dataset.layout.title(index) for index in batch.arrays} for batch in seen)
    assert (first, second) == ({"amount", "y", "note"}, {"y", "note"} | again)
    assert seen[0].ids == seen[1].ids


@pytest.mark.parametrize("threads", [1, 2])
def test_a_huge_row_group_gives_the_same_draw(threads, tmp_path, monkeypatch):
    amounts = [math.nan if at == 31 else at + 0.5 for at in range(ROWS)]
    path = saved(tmp_path / "a.parquet", rows(amount=amounts, note=list(map(str, range(ROWS)))))

    def drawn():
        with pytest.warns(amlfast.RejectedRowsWarning):
            found = amlfast.sample(path, 1, 9, schema=REQUIRED_AMOUNT, max_invalid=1, threads=threads)
        return list(found), [row.id for row in found.rejects], found.manifest["sources"]

    wanted = drawn()
    monkeypatch.setattr(parquet_dataset, "_HUGE_ROWS", 20)
    monkeypatch.setattr(parquet_dataset, "_WholeRun", None)
    monkeypatch.setattr(row_groups, "batch_rows", lambda width: 4)
    assert drawn() == wanted
    assert wanted[1] == [32]


@pytest.mark.parametrize("stored_as", [pa.string(), pa.large_string(), pa.string_view()])
@pytest.mark.parametrize("step", [1, -1])
def test_text_may_repeat_in_one_small_file_and_not_in_the_next(stored_as, step, tmp_path):
    notes = [["same"] * 500, list(map(str, range(500)))][::step]
    for number, own in enumerate(notes):
        saved(tmp_path / f"{number}.parquet", rows(500, note=pa.array(own, stored_as)))
    assert [row["note"] for row in everything(tmp_path)] == notes[0] + notes[1]


def test_digits_in_text_are_checked_as_in_csv():
    fields = [{"name": "bank", "type": "string", "constraints": {"required": True, "pattern": "[0-9]+"}}]
    schema = {"fields": [*fields, {"name": "y"}], "label": "y", "missingValues": ["", "999"]}
    for bad in ("", None, "999", "1a", "-1", "\u0663"):
        table = pa.table({"bank": ["010"] * 9 + [bad], "y": [0, 1] * 5})
        assert [row.id for row in amlfast.check(table, schema=schema).rejects] == [10]


def test_a_head_that_is_read_in_turns_is_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(row_groups, "_HEAD_COLUMNS", 1)
    table = rows(at=[{"x": 1, "z": "a"}] * ROWS, kind=pa.array(["a", "b"] * 30).dictionary_encode())
    assert everything(saved(tmp_path / "a.parquet", table, row_group_size=7)) == everything(table)


def test_shards_may_differ_in_order_and_width_of_columns(tmp_path):
    saved(tmp_path / "1.parquet", rows(count=4, code=pa.array([1] * 4, pa.int8())))
    saved(tmp_path / "2.parquet", rows(count=0, code=pa.array([], pa.int8())))
    saved(tmp_path / "3.parquet", rows(count=4, code=[2**40] * 4).select([2, 1, 0]))
    saved(tmp_path / "4.parquet", rows(count=4, code=pa.nulls(4)))
    assert [row["code"] for row in everything(tmp_path)] == [1] * 4 + [2**40] * 4 + [None] * 4


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (rows(more=[1] * ROWS), 'differ in the columns "more"'),
        (rows(amount=["1"] * ROWS), '"amount" as string'),
    ],
)
def test_shards_of_different_schemas_are_refused(other, message, tmp_path):
    with pytest.raises(amlfast.SchemaError, match=message):
        amlfast.check([saved(tmp_path / "1.parquet", rows()), saved(tmp_path / "2.parquet", other)])


def test_damage_is_named(tmp_path):
    data, path = stored(rows(20_000), compression="none", write_page_checksum=True), tmp_path / "a.parquet"
    middle = len(data) // 2
    for damaged in (b"", data[:middle], data[:-1], data[:middle] + b"\xff" * 9 + data[middle + 9 :]):
        path.write_bytes(damaged)
        for read in (amlfast.check, amlfast.profile, lambda path: amlfast.sample(path, 1)):
            with pytest.raises(amlfast.SourceError, match=r"a\.parquet is not a whole Parquet file"):
                read(path)


def test_a_source_without_rows_is_refused(tmp_path):
    for source in (rows().slice(0, 0), saved(tmp_path / "a.parquet", rows().slice(0, 0))):
        with pytest.raises(amlfast.SourceError, match="no rows"):
            amlfast.check(source)


def test_a_reader_is_read_once():
    reader = rows().to_reader(7)
    assert amlfast.check(reader).population.rows == ROWS
    with pytest.raises(amlfast.SourceError, match="only once"):
        amlfast.check(reader)


def test_a_pass_that_stops_early_costs_a_reader_no_row(monkeypatch):
    monkeypatch.setattr(columns, "_BATCH_ROWS", 256)
    with Dataset.open(rows(3000).to_reader(100), needs=Needs(second_pass="history")) as dataset:
        with pytest.raises(ZeroDivisionError):
            dataset.run(ForEach(len, lambda count: count / 0))
        assert dataset.run().population.rows == 3000


def test_a_query_that_fails_says_why():
    query = pl.LazyFrame({"y": ["0", "x"]}).cast({"y": pl.Int8})
    with pytest.raises(amlfast.SourceError, match=r"cannot be read: .*conversion"):
        amlfast.check(query)


def test_verify_sees_one_changed_cell(tmp_path):
    table, path = rows(note=["a"] * ROWS), tmp_path / "a.parquet"
    for source, name in ((saved(path, table), "file.json"), (table, "frame.json")):
        amlfast.sample(source, 1, 2).save(tmp_path / name)
    amlfast.verify(tmp_path / "file.json")
    amlfast.verify(tmp_path / "frame.json", pl.concat([pl.DataFrame(table[:7]), pl.DataFrame(table[7:])]))
    with pytest.raises(amlfast.SourceError, match="source="):
        amlfast.verify(tmp_path / "frame.json")
    saved(path, changed := rows(note=["a"] * (ROWS - 1) + ["b"]))
    for name, source in (("file.json", None), ("frame.json", changed)):
        with pytest.raises(amlfast.VerificationError, match="CRC-32"):
            amlfast.verify(tmp_path / name, source)


def test_pandas_is_left_as_it_was(tmp_path):
    frame = (
        rows()
        .to_pandas()
        .assign(read=pd.Categorical(["a", None] * 30), note=pd.Series([None] * 59 + ["x"], dtype=object))
    )
    frame = frame.iloc[::-1].rename_axis("payment")
    before = frame.copy(deep=True)
    assert [(row["payment"], row["note"]) for row in everything(frame)[:2]] == [(59, "x"), (58, "")]
    pd.testing.assert_frame_equal(frame, before)
    frame.rename_axis(None).iloc[[3, 1, 2]].to_parquet(tmp_path / "a.parquet")
    assert list(everything(tmp_path / "a.parquet")[0]) == ["id", "amount", "y", "read", "note", "label"]


@pytest.mark.parametrize(
    "cells", [[1, "a"], ["a", 1], [1j, 2j], pd.period_range("2022", periods=2, freq="M")]
)
def test_a_column_that_cannot_be_read_is_named(cells):
    with pytest.raises(amlfast.SchemaError, match='column "odd"'):
        amlfast.check(pd.DataFrame({"y": [0, 1], "odd": cells}))


def test_workers_take_no_frame(processes, tmp_path):
    with pytest.raises(amlfast.OptionError, match="Workers cannot read"):
        amlfast.check(rows(), executor=processes)
    path = saved(tmp_path / "a.parquet", rows())
    assert amlfast.sample(path, 1, 5, executor=processes) == amlfast.sample(path, 1, 5)


def test_only_parquet_needs_pyarrow(tmp_path):
    amlfast.synth(tmp_path / "a.csv", 500, base_rate=0.1)
    saved(tmp_path / "a.parquet", rows())
    code = "import sys, amlfast; sys.modules['pyarrow'] = None\n"
    code += "amlfast.sample('a.csv', 1, 5); amlfast.check('a.parquet')"
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "Reading Parquet needs" in ran.stderr


def test_a_range_index_of_pandas_is_a_column_of_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "RUN_ROWS", 10)
    monkeypatch.setattr(row_groups, "batch_rows", lambda width: 4)
    frame = rows().to_pandas().set_axis(pd.RangeIndex(500, 500 - 3 * ROWS, -3, name="payment"))
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=7)
    assert "payment" not in pq.read_schema(path).names
    assert everything(path) == everything(frame)
    assert amlfast.sample(path, 1, 3, where="payment < 400") == amlfast.sample(
        frame, 1, 3, where="payment < 400"
    )
    # The description outlives a filter, and no longer says which rows are left.
    assert "payment" not in everything(saved(path, pq.read_table(path)[5:]))[0]


def test_text_may_be_stored_as_views(tmp_path):
    table = rows(note=pa.array(["a"] * ROWS, pa.string_view()))
    assert everything(saved(tmp_path / "a.parquet", table)) == everything(rows(note=["a"] * ROWS))


@pytest.mark.parametrize(
    "cells", [[date(2022, 9, 1), datetime(2022, 9, 1, 5)], [datetime(2022, 9, 1), 5], [1.5, True]]
)
def test_objects_of_pandas_do_not_take_the_type_of_the_first(cells):
    with pytest.raises(amlfast.SchemaError, match='column "odd"'):
        amlfast.check(pd.DataFrame({"y": [0, 1], "odd": pd.Series(cells, dtype=object)}))


@pytest.mark.parametrize("cells", [[2**70 + 1, None], [-1, 2**63], [2, 0.5], [None, None]])
def test_numbers_among_objects_of_pandas_are_exact(cells):
    frame = pd.DataFrame({"y": [0, 1], "card": pd.Series(cells, dtype=object)})
    assert [row["card"] or None for row in everything(frame)] == cells


@pytest.mark.parametrize(("cell", "stored_as"), [(object(), pl.Object), (2**100, pl.Int128)])
def test_a_column_that_only_polars_can_read_is_named(cell, stored_as):
    with pytest.raises(amlfast.SchemaError, match='column "odd"'):
        amlfast.check(pl.DataFrame({"y": [0, 1], "odd": pl.Series([cell] * 2, dtype=stored_as)}))


def test_a_split_of_unlike_shards_changes_no_number(tmp_path):
    def split(first, other, folder):
        shards = [
            saved(tmp_path / f"{at}.parquet", rows(risk=each)) for at, each in enumerate((first, other))
        ]
        return amlfast.split(shards, tmp_path / folder, "stratified")

    part = split(pa.array([0.7, None] * 30, pa.float32()), [0.1] * ROWS, "floats").parts["train"]
    assert set(pq.read_table(part.path)["risk"].to_pylist()) == {0.7, 0.1, None}
    with pytest.raises(amlfast.SchemaError, match='"risk" in several types'):
        split(pa.array([2**63] * ROWS, pa.uint64()), [-1] * ROWS, "integers")
    assert not list(tmp_path.glob("integers/*"))


def test_a_list_of_frames_is_scored_as_one_table():
    table = rows(risk=[at % 7 / 7 for at in range(ROWS)])
    found, wanted = (amlfast.evaluate(each, scores="risk") for each in ([table[:25], table[25:]], table))
    assert found.auc == wanted.auc


def test_scoring_decodes_only_the_columns_that_it_needs(tmp_path, monkeypatch):
    table = rows(risk=[at % 7 / 7 for at in range(ROWS)], team=["a", "b", "c"] * 20, unused=[1] * ROWS)
    path, decoded, arrays = saved(tmp_path / "a.parquet", table), set(), columns.Columns.arrays

    def watched(self, shard, batch, indexes=None):
        # The head is decoded whole, to settle the layout.
        if shard.path and len(batch) < ROWS:
            decoded.update(batch.schema.names)
        return arrays(self, shard, batch, indexes)

    monkeypatch.setattr(row_groups, "batch_rows", lambda width: 16)
    monkeypatch.setattr(columns.Columns, "arrays", watched)
    for groups in (None, "team"):
        found, wanted = (amlfast.evaluate(each, scores="risk", groups=groups) for each in (path, table))
        assert found.auc == wanted.auc
    assert decoded == {"y", "risk", "team"}
    assert amlfast.evaluate(path, scores="risk", threshold=0.5).missed[0]["unused"] == 1


def test_the_allocator_of_arrow_is_left_alone(tmp_path):
    def allocator(code):
        code += "; import pyarrow; print(pyarrow.default_memory_pool().backend_name)"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)

    saved(tmp_path / "a.parquet", rows())
    assert allocator("import amlfast; amlfast.check('a.parquet')") == allocator("pass")


def test_a_reader_of_pyarrow_is_told_what_to_pass(tmp_path):
    path = saved(tmp_path / "a.parquet", rows())
    for reader in (pq.ParquetFile(path), pq.ParquetDataset(path)):
        with pytest.raises(amlfast.OptionError, match=r"its path, or the table that its read\(\) gives"):
            amlfast.check(reader)
        assert amlfast.check(reader.read()).population.rows == ROWS


def test_rows_that_pyarrow_cannot_decode_may_be_sound(tmp_path):
    path = saved(tmp_path / "a.parquet", rows())
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(20) + content[24:])
    with pytest.raises(
        amlfast.SourceError, match=r"whole footer, but pyarrow cannot decode.*Polars or DuckDB"
    ):
        amlfast.check(path)
    path.write_bytes(content[:-20])
    with pytest.raises(amlfast.SourceError, match="may be cut short"):
        amlfast.check(path)
