"""Dirty rows are skipped, counted and reported, unless skipping them would bias the sample."""

import csv
import re

import pytest

import amlfast
from specimens import (
    FORMAT,
    FROM_ACCOUNT,
    FROM_BANK,
    HEADER_LINE,
    LABEL,
    NORMAL,
    PAID,
    SUSPICIOUS,
    TIME,
    amlworld,
    dump,
    labels,
    stream,
    with_cell,
)

pytestmark = pytest.mark.usefixtures("backend")

TABLE = amlworld()


@pytest.mark.parametrize(
    ("index", "column", "reason", "texts"),
    [
        (TIME, "Timestamp", "time", ["2022/02/29 10:00", "2022/13/01 10:00", "2022/09/01 24:00", "soon"]),
        (FROM_BANK, "From Bank", "digits", ["1O", "-1", "1.5", "\u0661"]),
        (FROM_ACCOUNT, "from_account", "missing", [""]),
        (6, "Receiving Currency", "missing", [""]),
        (FORMAT, "Payment Format", "missing", [""]),
        (PAID, "Amount Paid", "number", ["NaN", "inf", "1e999", "1.2.3", ".", "0x10", "1_000"]),
        (PAID, "Amount Paid", "minimum", ["-0.01"]),
        (LABEL, "Is Laundering", "label", ["2", "", "0.5", "-1"]),
    ],
)
def test_every_cell_is_checked(index, column, reason, texts):
    for text in texts:
        result = amlfast.check(stream(with_cell(TABLE, [50], index, text)))
        found = [(row.line, row.id, row.column, row.value, row.reason) for row in result.rejects]
        assert found == [(51, 50, column, text, reason)]
        assert (result.population.rows, result.population.rejected, result.ok) == (119, 1, True)


@pytest.mark.parametrize(
    ("index", "text", "advice"),
    [
        (TIME, "44805.25", "serial numbers"),
        (TIME, "Sep 1 2022 10:00", 'date_format="%b %d %Y %H:%M"'),
        (TIME, "01/09/22 10:00", 'date_format="%m/%d/%y %H:%M" or date_format="%d/%m/%y %H:%M"'),
        (TIME, "01/09/2022 10:00", "dayfirst=True"),
        (FROM_BANK, "1.2E+05", "saved as a number"),
        (PAID, "1,5E7", 'decimal=","'),
        (PAID, "$5.00", "bareNumber"),
        (LABEL, "fraud", "positive_label="),
    ],
)
def test_a_familiar_mistake_gets_advice(index, text, advice):
    assert advice in str(amlfast.check(stream(with_cell(TABLE, [110], index, text))).rejects[0].advice)


def test_a_row_of_the_wrong_width_or_with_a_broken_quote():
    dirt = b"a,b\n" + NORMAL.replace(b"Cheque", b"Cheque,x") + NORMAL.replace(b"Cheque", b'"Che"que')
    rejects = amlfast.check(stream(HEADER_LINE + NORMAL * 9 + dirt + SUSPICIOUS)).rejects
    assert rejects.counts == {("field_count", None): 2, ("quote", None): 1}
    assert str(rejects[0]) == 'the stream, line 11: "a,b" has 2 fields, not 11.'


def test_dirty_rows_draw_nothing_and_keep_their_ids():
    dirty = [TABLE[0], *[["dirt"]] * 3, [], *TABLE[1:]]
    with pytest.warns(amlfast.RejectedRowsWarning):
        drawn = amlfast.sample(stream(dirty), 42, 20)
    assert list(drawn) == [row | {"id": row["id"] + 3} for row in amlfast.sample(stream(TABLE), 42, 20)]


def test_lines_count_blank_rows_titles_and_quoted_line_breaks():
    data = b"Title\n" + HEADER_LINE + b"\r\n" + NORMAL.replace(b"Cheque", b'"a\nb\r\nc"') + b"dirt\n" + NORMAL
    (row,) = amlfast.check(stream(data)).rejects
    assert (row.line, row.id) == (7, 2)


def test_ten_rows_are_always_allowed_and_one_warning_shows_each():
    with pytest.warns(amlfast.RejectedRowsWarning) as caught:
        amlfast.sample(stream(with_cell(TABLE, range(1, 11), PAID, "x")), 1, 5)
    (warning,) = caught
    assert warning.filename == __file__
    lines = re.findall(r'line (\d+), column "Amount Paid": "x" is not a number', str(warning.message))
    assert lines == list(map(str, range(2, 12)))
    with pytest.raises(amlfast.DataError, match="11 of 120 rows"):
        amlfast.sample(stream(with_cell(TABLE, range(1, 12), PAID, "x")), 1, 5)


def file_of(normal, suspicious, *dirt):
    return stream(HEADER_LINE + NORMAL * normal + SUSPICIOUS * suspicious + b"".join(dirt))


def spoiled(record):
    return record.replace(b"3697.34", b"x")


def test_the_default_limit_is_one_percent():
    dirt = spoiled(NORMAL) * 20 + spoiled(SUSPICIOUS) * 20
    assert amlfast.check(file_of(1980, 1980, dirt)).ok
    assert not amlfast.check(file_of(1979, 1980, dirt)).ok


@pytest.mark.parametrize(
    ("normal", "suspicious", "dirt", "lost"),
    [
        (5000, 89, spoiled(SUSPICIOUS), "11 of 100 suspicious rows"),
        (89, 5000, spoiled(NORMAL), "11 of 100 normal rows"),
        (5000, 89, SUSPICIOUS.replace(b"ACH", b"A,CH"), "11 of 100 suspicious rows"),
        (5000, 89, NORMAL.replace(b",0\n", b",?\n"), "11 of 100 suspicious rows"),
        (89, 5000, NORMAL.replace(b",0\n", b",?\n"), "11 of 100 normal rows"),
    ],
    ids=["suspicious", "normal", "wrong width", "unknown label", "unknown label, normal rarer"],
)
def test_the_limit_holds_for_each_class(normal, suspicious, dirt, lost):
    with pytest.raises(amlfast.DataError, match=lost):
        amlfast.sample(file_of(normal, suspicious, dirt * 11), 1, 5)


def test_the_error_names_the_commonest_cause_and_a_limit_that_would_do():
    table = with_cell(with_cell(TABLE, range(1, 6), TIME, "soon"), range(6, 30), PAID, "x")
    with pytest.raises(amlfast.DataError, match='cause, in 24 rows: "Amount Paid" is not a number') as error:
        amlfast.sample(stream(table), 1, 5)
    enough = float(re.search(r"max_invalid=(0\.\d+)", str(error.value))[1])
    with pytest.warns(amlfast.RejectedRowsWarning, match="skipped 29 rows"):
        assert len(amlfast.sample(stream(table), 1, 5, max_invalid=enough)) == 10


def test_a_limit_of_zero_allows_no_row():
    assert amlfast.check(stream(TABLE), max_invalid=0).ok
    assert not amlfast.check(stream(with_cell(TABLE, [1], PAID, "x")), max_invalid=0).ok


def test_check_keeps_a_hundred_examples_and_streams_every_row(tmp_path):
    table = with_cell(amlworld(labels(300)), range(1, 251), PAID, "=1+1")
    result = amlfast.check(stream(table), rejects=tmp_path / "rejects.csv")
    assert (len(result.rejects), len(list(result.rejects)), result.ok) == (250, 100, False)
    assert (result.rejects.by_reason, result.rejects.by_column) == ({"number": 250}, {"Amount Paid": 250})
    rows = list(csv.DictReader((tmp_path / "rejects.csv").read_text().splitlines()))
    assert [(row["line"], row["reason"], row["value"], row["record"]) for row in rows] == [
        (str(line), "number", "'=1+1", ",".join(table[line - 1])) for line in range(2, 252)
    ]


def test_control_characters_never_reach_a_message_raw(tmp_path):
    nasty = "\x1b[2J\x07\x9b\u202e"
    path = tmp_path / f"{nasty}.csv"
    path.write_bytes(dump(with_cell(TABLE, range(1, 12), PAID, nasty)))
    with pytest.warns(amlfast.RejectedRowsWarning) as caught:
        drawn = amlfast.sample(path, 1, 5, max_invalid=1)
    with pytest.raises(amlfast.DataError) as too_many:
        amlfast.sample(path, 1, 5)
    with pytest.raises(amlfast.SchemaError) as no_label:
        amlfast.check(stream([["a", nasty], [1, 2]]))
    shown = [caught[0].message, too_many.value, no_label.value, drawn, drawn.rejects, amlfast.check(path)]
    for text in map(str, shown):
        assert r"\x1b[2J" in text
        assert text.replace("\n", "").isprintable()
