"""Forms that particular tools write: each gives the values of the clean file."""

import ast
import zlib
from datetime import datetime, timedelta

import pytest

import amlfast
from amlfast.messages import Option
from specimens import FROM_BANK, TIME, amlworld, dump, rewritten, stream, with_cell

pytestmark = pytest.mark.usefixtures("backend")

TIMES = [datetime(2022, 9, 1, 8, 5, 7) + timedelta(hours=11 * n) for n in range(60)]
NAMES = ["txn", "booked", "amount", "is_fraud"]
CLEAN = [NAMES, *([str(n), str(time), f"{n}.25", str(int(n % 5 == 2))] for n, time in enumerate(TIMES))]
BOOKED, AMOUNT, LABEL = 1, 2, 3


def with_times(write):
    return rewritten(CLEAN, [BOOKED], lambda text: write(datetime.fromisoformat(text)))


def rows(source, **options):
    return list(amlfast.sample(source, 1, 12, **options))


@pytest.mark.parametrize("dashes", ["---,------,------,--------", "----+---+---+---", "--- ------ - ----"])
def test_dashes_under_the_header_are_no_row(dashes):
    header, rest = dump(CLEAN).split(b"\n", 1)
    assert rows(stream(b"\n".join([header, dashes.encode(), rest])), max_invalid=0) == rows(stream(CLEAN))


def test_hives_own_separator():
    assert rows(stream(dump(CLEAN).replace(b",", b"\x01"))) == rows(stream(CLEAN))


@pytest.mark.parametrize(
    "words",
    [
        ("0.000000000000000000e+00", "1.000000000000000000e+00"),
        ("0E-18", "1.000000000000000000"),
        (".00", "1.00"),
        ("-1", "+1"),
    ],
)
def test_labels_as_numbers_are_written(words):
    assert rows(stream(rewritten(CLEAN, [LABEL], lambda text: words[int(text)]))) == rows(stream(CLEAN))


@pytest.mark.parametrize("pattern", ["%Y%m%d%H%M%S", "%Y-%m-%d-%H.%M.%S.000000"])
def test_a_time_in_a_form_with_one_reading(pattern):
    table = with_times(lambda time: time.strftime(pattern))
    clean = rows(stream(CLEAN), time="booked")
    assert rows(stream(table), time="booked") == clean
    drafted = rows(stream(table), schema=amlfast.schema(stream(table), time="booked"))
    assert [row["booked"] for row in drafted] == [row["booked"] for row in clean]


@pytest.mark.parametrize("seconds", ["", ":%S:000"])
def test_sql_servers_padded_times(seconds):
    def write(time):
        return f"{time:%b} {time.day:2} {time:%Y} {int(f'{time:%I}'):2}:{time:%M{seconds}%p}"

    table, clean = with_times(write), with_times(lambda time: f"{time:%F %H:%M{seconds[:3]}}")
    assert table[1][BOOKED].startswith("Sep  1 2022  8:05")
    assert rows(stream(table), time="booked") == rows(stream(clean), time="booked")
    declared = {"fields": [{"name": "booked", "type": "datetime"}, {"name": "is_fraud"}], "label": "is_fraud"}
    advice = amlfast.check(stream(table), schema=declared).rejects[0].advice
    pattern = next(ast.literal_eval(part.value) for part in advice.parts if isinstance(part, Option))
    assert rows(stream(table), schema=declared, date_format=pattern) == rows(stream(clean), schema=declared)


@pytest.mark.parametrize("every", [2, 59])
def test_a_bare_date_among_times_is_midnight(every):
    def table(midnight):
        return with_times(
            lambda time: str(time) if TIMES.index(time) % every == 1 else f"{time:%F}{midnight}"
        )

    assert rows(stream(table("")), time="booked") == rows(stream(table(" 00:00:00")), time="booked")
    assert amlfast.schema(stream(table(""))) == amlfast.schema(stream(table(" 00:00:00")))


def test_a_preset_rejects_a_bare_date_and_its_draft_reads_it():
    table = with_cell(amlworld(), [7], TIME, "2022/09/03")
    assert "`amlfast schema`" in str(amlfast.check(stream(table)).rejects[0].advice)
    drawn = amlfast.sample(stream(table), 1, 30, negatives=90, schema=amlfast.schema(stream(table)))
    assert next(row["timestamp"] for row in drawn if row["id"] == 7) == "2022-09-03T00:00:00"


@pytest.mark.parametrize("zero", [" $-   ", " $ -   ", " -   €"])
def test_an_accounting_dash_is_zero(zero):
    def table(text):
        return rewritten(CLEAN, [AMOUNT], lambda amount: text if amount < "4" else f" $  {amount} ")

    assert rows(stream(table(zero)), amount="amount") == rows(stream(table("0")), amount="amount")
    assert rows(stream(table(zero)), schema=amlfast.schema(stream(table(zero)))) == rows(
        stream(table("0")), schema=amlfast.schema(stream(table("0")))
    )


def test_hadoops_deflate_parts(tmp_path):
    first, second = dump(CLEAN[:30]), dump([NAMES, *CLEAN[30:]])
    (tmp_path / "part-0.csv.deflate").write_bytes(zlib.compress(first[:99]) + zlib.compress(first[99:], 1))
    (tmp_path / "part-1.csv.deflate").write_bytes(zlib.compress(second, 9))
    (tmp_path / "part-2.csv.deflate").write_bytes(zlib.compress(b""))
    assert rows(tmp_path) == rows(stream(CLEAN))
    (tmp_path / "part-1.csv.deflate").write_bytes(zlib.compress(second)[:-3])
    with pytest.raises(amlfast.SourceError, match="cut short"):
        rows(tmp_path)


def test_a_date_in_words():
    table = with_times(lambda time: time.strftime("%B %d, %Y"))
    assert amlfast.check(stream(table), time="booked", until="2022-09-03").population.rows == 4


def test_a_window_on_serial_dates_says_which_number_to_pass():
    table = with_times(lambda time: f"{(time - datetime(1899, 12, 30)) / timedelta(days=1):.6f}")
    with pytest.raises(amlfast.OptionError) as raised:
        amlfast.check(stream(table), time="booked", until="2022-09-02 12:00")
    (advice,) = (part for part in raised.value.message.parts if isinstance(part, Option) and part.value)
    assert (
        amlfast.check(stream(table), time="booked", until=ast.literal_eval(advice.value)).population.rows == 3
    )


@pytest.mark.parametrize("word", [".", "<NA>", "(null)"])
def test_words_for_a_missing_amount(word):
    table = rewritten(CLEAN, [AMOUNT], lambda text: word if text == "2.25" else text)
    assert [row["txn"] for row in rows(stream(table), amount="amount") if row["amount"] is None] == ["2"]


def test_rs_row_numbers_where_every_row_has_an_escape():
    lines = ['"memo","is_fraud"', *(f'"{n + 1}","a \\"b\\"",{int(n % 5 == 2)}' for n in range(60))]
    found = rows(stream("\n".join([*lines, ""]).encode()))
    assert {row["memo"] for row in found} == {'a "b"'}
    assert all(row["is_fraud"] == (row["id"] % 5 == 3) for row in found)


def test_rs_row_names_in_words_get_advice_that_works():
    data = '"memo","is_fraud"\n' + "".join(f'"tx{n}",{n},{int(n % 5 == 2)}\n' for n in range(60))
    assert "add the names that the header lacks" in str(
        amlfast.check(stream(data.encode())).rejects[0].advice
    )
    assert amlfast.check(stream(f"name,{data}".encode())).population.positives == 12


def test_athenas_metadata_and_excels_lock_are_no_shards(tmp_path):
    (tmp_path / "a.csv").write_bytes(dump(CLEAN))
    (tmp_path / "a.csv.metadata").write_bytes(b"\n\x1b\0")
    (tmp_path / "~$a.csv").write_bytes(b"Ann")
    assert rows(tmp_path) == rows(stream(CLEAN))


@pytest.mark.parametrize("day", ["", "day=01"])
def test_folders_of_years_and_months_are_the_time(tmp_path, day):
    for place in range(6):
        year, month = divmod(2022 * 12 + 8 + place, 12)
        folder = tmp_path / "table" / f"year={year}" / f"month={month + 1}" / day
        folder.mkdir(parents=True)
        part = [NAMES, *CLEAN[1 + place * 10 : 11 + place * 10]]
        (folder / "part.csv").write_bytes(dump([[row[0], row[LABEL]] for row in part]))
    table, parts = tmp_path / "table", tmp_path / "parts"
    time = ["year", "month", "day"][: 3 if day else 2]
    assert amlfast.schema(table)["time"] == amlfast.schema(table, time=time)["time"] == time
    assert amlfast.check(table, time=time, since="2022-12-01").population.rows == 30
    amlfast.split(table, parts, shares=(2 / 3, 1 / 3))
    test = amlfast.sample(parts / "test.csv", 1, 4)
    assert {(row["year"], row["month"]) for row in test} == {(2023, 1), (2023, 2)}
    assert amlfast.check(parts / "test.csv", since="2023-02-01").population.rows == 10


@pytest.mark.parametrize("window", [{}, {"since": "2022-01-01"}])
def test_a_thirteenth_month_is_rejected(window):
    data = b"year,month,is_fraud\n2022,12,1\n2022,13,0\n2023,1,0\n"
    found = amlfast.check(stream(data), time=["year", "month"], **window)
    assert (found.population.rows, found.rejects.by_column) == (2, {"month": 1})


def test_check_warns_of_an_unfit_preset_before_a_long_pass(monkeypatch, tmp_path):
    (path := tmp_path / "banks.csv").write_bytes(dump(rewritten(amlworld(), [FROM_BANK], "BANK{}".format)))
    monkeypatch.setattr("amlfast.limits.HEAD_BYTES", 4096)
    with pytest.warns(amlfast.RejectedRowsWarning, match="whose preset rejects"):
        found = amlfast.check(path)
    assert found.population.rejected == 120


def test_an_audit_with_no_schema_takes_none_from_a_split(tmp_path):
    schema = {"fields": [{"name": "amount", "type": "integer"}, {"name": "is_fraud"}], "label": "is_fraud"}
    amlfast.split(
        stream(rewritten(CLEAN, [AMOUNT], lambda text: text[:-3])), tmp_path / "parts", schema=schema
    )
    other = stream(rewritten(CLEAN, [AMOUNT], "about {}".format))
    assert amlfast.audit(tmp_path / "parts" / "train.csv", other, schema=False).test.rows == 60


def lines(header, write):
    return "".join([f"{header}\n", *(f"{write(n, int(n % 5 == 2))}\n" for n in range(120))]).encode()


@pytest.mark.parametrize("names", ["y,TX_FRAUD", "target,fraud_reported", "target,is_fraud"])
def test_a_coordinate_or_a_receiver_is_not_the_label(names):
    assert amlfast.check(stream(lines(names, "{},{}".format))).population.positives == 24


def test_a_two_valued_class_beside_a_fraud_column_is_a_rival():
    data = lines("class,fraud_reported", lambda n, label: f"{n % 2},{label}")
    with pytest.raises(amlfast.SchemaError, match='any of "class", "fraud_reported"'):
        amlfast.check(stream(data))
    assert amlfast.check(stream(data), label="fraud_reported").population.positives == 24


@pytest.mark.parametrize(("written", "memo"), [("a\\\nb", "a\nb"), ('"a \\"b\\""', 'a "b"')])
def test_mysqls_escapes_after_many_nulls(written, memo):
    data = lines("is_fraud,memo", lambda n, label: f"{label}," + (written if n > 70 else "\\N"))
    assert amlfast.check(stream(data), max_invalid=0).ok
    assert {row["memo"] for row in rows(stream(data))} == {"\\N", memo}


def test_an_echoed_query_is_no_header():
    echo = f"SQL> select {','.join(NAMES)}\n  2  from payments;\n\n".encode()
    assert rows(stream(echo + dump(CLEAN))) == rows(stream(CLEAN))


def test_joined_files_with_byte_order_marks():
    assert amlfast.check(stream((b"\xef\xbb\xbf" + dump(CLEAN[:11])) * 2)).population.positives == 4


def test_joined_files_with_columns_in_another_order_are_refused():
    parts = [lines("chip,is_fraud", "1,{1}".format), lines("is_fraud,chip", "{1},1".format)]
    with pytest.raises(amlfast.SourceError, match="line 122: a second header"):
        amlfast.check(stream(b"".join(parts)))
    assert amlfast.check(list(map(stream, parts))).population.positives == 48


def test_digits_that_end_with_the_year_are_no_number():
    table = with_times(lambda time: time.strftime("%d%m%Y"))
    with pytest.raises(amlfast.OptionError, match='date_format="%d%m%Y"'):
        amlfast.check(stream(table), time="booked")
    found = amlfast.check(stream(table), time="booked", date_format="%d%m%Y", until="2022-09-03")
    assert found.population.rows == 4


def test_a_year_and_month_that_most_rows_lack_are_not_the_time(tmp_path):
    data = lines("year,month,is_fraud", lambda n, label: "2022,9,1" if label else ",,0")
    amlfast.split(stream(data), tmp_path / "parts")
    assert amlfast.check(tmp_path / "parts").population.rows == 120
