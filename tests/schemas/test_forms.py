"""A file as its user saved it gives the sample of the clean file, or an error that says why not."""

import codecs
import csv
import itertools
import json
import random
import unicodedata
from datetime import datetime, timedelta

import pytest

import amlfast
from specimens import (
    FORMAT,
    FROM_ACCOUNT,
    HEADER,
    LABEL,
    PAID,
    PRESETS,
    RECEIVED,
    TIME,
    amlworld,
    dump,
    outcome,
    payments,
    rewritten,
    stream,
    with_cell,
)

pytestmark = pytest.mark.usefixtures("backend")

TABLES = {**PRESETS, "no schema": payments}
CLEAN = amlworld()


def mixed_line_breaks(table):
    breaks = itertools.cycle([b"\r\n", b"\n", b"\r"])
    return b"".join(line + next(breaks) for line in dump(table).splitlines())


def spaced(table):
    return "".join(" , ".join(f'" {text} "' for text in row) + "\n" for row in table).encode()


def padded(table, *titles):
    return dump([*([*title, *[""] * (len(table[0]) - len(title))] for title in titles), *table])


def indexed(table, name):
    return dump([[name if number == 0 else number - 1, *row] for number, row in enumerate(table)])


FORMS = {
    "semicolons": lambda table: dump(table, ";"),
    "tabs": lambda table: dump(table, "\t"),
    "pipes": lambda table: dump(table, "|"),
    "CRLF": lambda table: dump(table, newline="\r\n"),
    "CR": lambda table: dump(table, newline="\r"),
    "mixed line breaks": mixed_line_breaks,
    "no final line break": lambda table: dump(table)[:-1],
    "byte-order mark": lambda table: codecs.BOM_UTF8 + dump(table),
    "all quoted": lambda table: codecs.BOM_UTF8 + dump(table, ";", "\r\n", quoting=csv.QUOTE_ALL),
    "spaces around values": lambda table: dump([[f" {text}  " for text in row] for row in table], "|"),
    "spaces around quotes": spaced,
    "trailing separator": lambda table: dump([[*row, ""] for row in table]),
    "trailing separators": lambda table: dump([[*row, "", "", ""] for row in table]),
    "trailing separator on rows": lambda table: dump([table[0], *([*row, ""] for row in table[1:])]),
    "trailing separator on header": lambda table: dump([[*table[0], ""], *table[1:]]),
    "blank rows": lambda table: b"\n\n" + dump(table, newline="\n\n  \n"),
    "a trailing separator on some rows": lambda table: b"".join(
        dump([[*row, ""] if index % 4 == 3 else row]) for index, row in enumerate(table)
    ),
    "bare separators": lambda table: dump(table).replace(
        b"\n", b"\n" + b"," * (len(table[0]) - 1) + b"\n,\n"
    ),
    "title lines": lambda table: b'Monthly report\n"Exported by: Ann, audit\n\n' + dump(table),
    "padded title": lambda table: padded(table, ["Monthly report"], []),
    "title of two cells": lambda table: padded(table, ["Period", "September"]),
    "group names": lambda table: padded(table, ["Transfer"] * len(table[0])),
    "sep line": lambda table: b"sep=;\r\n" + dump(table, ";", "\r\n"),
    "sep line with another mark": lambda table: b"sep=^\n" + dump(table, "^"),
    "index column": lambda table: indexed(table, ""),
    "index column saved again": lambda table: indexed(table, "Unnamed: 0"),
    "header repeated": lambda table: dump([*table[:50], table[0], *table[50:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_sample_of_the_clean_file(form):
    for name, make in TABLES.items():
        assert outcome(stream(FORMS[form](make()))) == outcome(stream(make())), name


@pytest.mark.parametrize("make", [amlworld, payments])
def test_a_long_block_of_keys_and_values_may_stand_above_the_header(make):
    titles = [[f"Setting {letter}", "on"] for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    assert outcome(stream([*titles, *make()])) == outcome(stream(make()))


def test_the_header_may_follow_a_hundred_title_lines():
    assert outcome(stream(b"Title\n" * 100 + dump(CLEAN))) == outcome(stream(CLEAN))


def test_a_title_that_is_the_labels_name_is_no_header(tmp_path):
    (tmp_path / "in.csv").write_bytes(padded(payments(), ["Is fraud"]))
    amlfast.sample(tmp_path / "in.csv", 42, 20).save(tmp_path / "out.json")
    assert list(amlfast.verify(tmp_path / "out.json")) == outcome(stream(payments()))[0]


@pytest.mark.parametrize("rows", [b"1,Y\n2,N\n3,N\n", b"Ann,Y\nBo,N\nCy,N\n", b",Y\n2,N\n3,N\n"])
def test_a_row_that_holds_a_labels_name_is_no_header(rows):
    with pytest.raises(amlfast.SchemaError, match='are "status", "ref"'):
        amlfast.check(stream(b"ref,status\n" + rows), positive_label="Y")


def test_rows_above_the_header_are_not_taken_for_titles():
    with pytest.raises(amlfast.SchemaError, match="needs a header line"):
        amlfast.check(stream([*CLEAN[1:30], HEADER, *CLEAN[30:]]))


def test_delimiter_names_any_other_mark():
    assert outcome(stream(dump(CLEAN, "~")), delimiter="~") == outcome(stream(CLEAN))


def renamed(**names):
    return [names.get(f"_{index}", name) for index, name in enumerate(HEADER)]


@pytest.mark.parametrize(
    "header",
    [
        [name.upper() for name in HEADER],
        [name.lower().replace(" ", "_") for name in HEADER],
        [name.replace(" ", "") for name in HEADER],
        [name.replace(" ", "\u00a0") for name in HEADER],
        [name.replace(" ", "\n") for name in HEADER],
        renamed(_4="Account.1", _10="Is_Laundering"),
        renamed(_4="Account_duplicated_0"),
        renamed(_2="From Account", _4="To Account"),
        renamed(_1="from_bank_id", _2="from_account_id", _3="to_bank_id", _4="to_account_id"),
    ],
)
def test_headers_in_any_case_spacing_or_listed_spelling(header):
    assert outcome(stream([header, *CLEAN[1:]])) == outcome(stream(CLEAN))


def reordered(table, order):
    return [[row[index] for index in order] for row in table]


@pytest.mark.parametrize("second", ["Account", "Account.1"])
@pytest.mark.parametrize(
    "order",
    [range(10, -1, -1), [0, 3, 4, 1, 2, *range(5, 11)], [2, 1, 0, *range(5, 11), 3, 4]],
    ids=["reversed", "receiver first", "apart"],
)
def test_each_account_belongs_to_the_bank_beside_it(order, second):
    table = [renamed(_4=second), *CLEAN[1:]]
    assert outcome(stream(reordered(table, order))) == outcome(stream(CLEAN))


def test_accounts_that_stand_beside_no_bank_are_refused():
    with pytest.raises(amlfast.SchemaError, match='is "from_account" and which is "to_account"'):
        amlfast.check(stream(reordered(CLEAN, [1, 3, 0, 2, 4, *range(5, 11)])))


def test_named_columns_may_stand_in_any_order():
    table, rng = [renamed(_2="From Account", _4="To Account"), *CLEAN[1:]], random.Random(0)
    expected = json.dumps(outcome(stream(CLEAN))[0])
    for _ in range(10):
        assert json.dumps(outcome(stream(reordered(table, rng.sample(range(11), 11))))[0]) == expected


def test_extra_columns_are_text_and_reserved_names_get_a_prefix():
    table = [["id", *HEADER, "Note", "label"], *(["007", *row, "1e5", "x"] for row in CLEAN[1:])]
    extras = {"source_id": "007", "Note": "1e5", "source_label": "x"}
    assert outcome(stream(table))[0] == [row | extras for row in outcome(stream(CLEAN))[0]]


@pytest.mark.parametrize(
    "words", [("0.0", "1.0"), ("0,0", "1,0"), ("false", "true"), ("FALSE", "True"), ("No", "YES")]
)
def test_spellings_of_the_label(words):
    assert outcome(stream(rewritten(CLEAN, [LABEL], lambda text: words[int(text)]))) == outcome(stream(CLEAN))


def grouped(text, gap, point):
    return f"{float(text):,.2f}".translate({ord(","): gap, ord("."): point})


NUMBERS = {
    "exponent": lambda text: f"{float(text):.12e}",
    "capital exponent": lambda text: f"{float(text):.12E}".replace("E+0", "E"),
    "plus sign": lambda text: f"+{text}",
    "decimal comma": lambda text: text.replace(".", ","),
    "1,234.50": lambda text: grouped(text, ",", "."),
    "1.234,50": lambda text: grouped(text, ".", ","),
    "1 234,50": lambda text: grouped(text, "\u202f", ","),
    "1'234.50": lambda text: grouped(text, "'", "."),
}


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("form", NUMBERS)
def test_spellings_of_numbers(form, delimiter):
    table = rewritten(CLEAN, [RECEIVED, PAID], NUMBERS[form])
    assert outcome(stream(dump(table, delimiter))) == outcome(stream(CLEAN))


@pytest.mark.parametrize(("text", "delimiter"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_a_mark_that_nothing_settles_asks_for_decimal(text, delimiter):
    data = dump(rewritten(CLEAN, [RECEIVED, PAID], lambda _: text), delimiter)
    with pytest.raises(amlfast.SourceError, match=f'"Amount Received".*"{text}".*decimal=","'):
        amlfast.check(stream(data))
    for decimal in ".,":
        drawn = amlfast.sample(stream(data), 1, 5, decimal=decimal)
        assert drawn[0]["amount_paid"] == (1.234 if decimal in text else 1234)


def test_a_number_in_the_other_convention_is_rejected_with_advice():
    (row,) = amlfast.check(stream(with_cell(CLEAN, [110], PAID, "1.234,50"))).rejects
    assert str(row) == 'the stream, line 111, column "Amount Paid": "1.234,50" is not a number.'
    assert 'decimal=","' in str(row.advice)


def twelve_hours(at):
    return f"{at.month}/{at.day}/{at.year} {at.hour % 12 or 12}:{at:%M:%S} {'AP'[at.hour >= 12]}M"


TIMES = {
    "ISO": lambda at: f"{at:%Y-%m-%d %H:%M:%S}",
    "T": lambda at: f"{at:%Y-%m-%dT%H:%M}",
    "fraction": lambda at: f"{at:%Y-%m-%dT%H:%M:%S}.000000000",
    "Z": lambda at: f"{at:%Y-%m-%dT%H:%M:%S}.000Z",
    "UTC": lambda at: f"{at} UTC",
    "east": lambda at: f"{at + timedelta(hours=5.5):%Y-%m-%dT%H:%M:%S}+05:30",
    "west": lambda at: f"{at - timedelta(hours=8):%Y-%m-%d %H:%M:%S} -0800",
    "unpadded": lambda at: f"{at.year}/{at.month}/{at.day} {at.hour}:{at:%M}",
    "day first": lambda at: f"{at:%d/%m/%Y %H:%M}",
    "dashed": lambda at: f"{at:%d-%m-%Y %H:%M}",
    "dotted": lambda at: f"{at:%d.%m.%Y %H:%M:%S}",
    "month first, AM/PM": twelve_hours,
}


def with_times(table, form):
    return rewritten(table, [TIME], lambda text: TIMES[form](datetime.strptime(text, "%Y/%m/%d %H:%M")))


@pytest.mark.parametrize("form", TIMES)
def test_spellings_of_time(form):
    assert outcome(stream(with_times(CLEAN, form))) == outcome(stream(CLEAN))


def test_day_and_month_order_is_never_guessed():
    early = with_times(CLEAN[:30], "day first")
    with pytest.raises(amlfast.SourceError, match=r'"01/09/2022 00:20" could have.*dayfirst=True'):
        amlfast.check(stream(early))
    first = amlfast.sample(stream(CLEAN[:30]), 1, 5)
    assert amlfast.sample(stream(early), 1, 5, dayfirst=True) == first
    months = {row["timestamp"][8:10] for row in amlfast.sample(stream(early), 1, 5, dayfirst=False)}
    assert months == {"09"}


def test_dates_in_both_orders_are_refused():
    table = with_cell(with_times(CLEAN, "day first"), [5], TIME, "09/25/2022 10:00")
    with pytest.raises(amlfast.SourceError, match=r"has the day first but .* has the month first"):
        amlfast.check(stream(table))


def test_the_real_file_after_excel(real_data):
    path = real_data / "amlworld/HI-Small_excel_dayfirst.csv"
    with pytest.raises(amlfast.SourceError, match="dayfirst=True"):
        amlfast.check(path)
    assert amlfast.check(path, dayfirst=True, since="2022-09-01", until="2022-09-02").population.rows == 23


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig"])
def test_encoding_names_any_other_encoding(encoding):
    data = dump(payments()).decode().encode(encoding)
    assert outcome(stream(data), encoding=encoding) == outcome(stream(payments()))


@pytest.mark.parametrize(
    ("data", "encoding", "line"),
    [
        (dump(payments()).decode().encode("cp1252"), None, "line 2"),
        (dump(payments()).decode().encode("utf-16"), None, "line 1"),
        (dump(payments()).decode().encode("utf-16-le"), None, "line 1"),
        (dump(CLEAN).replace(b"Timestamp", b"Timest\xe4mp"), None, "line 1"),
        (dump(with_cell(CLEAN, [99], FORMAT, "@")).replace(b"@", b"\x81"), "cp1252", "line 100"),
        (dump([*CLEAN, *CLEAN[1:] * 99]) + b"\xe9\n", None, "line 12,002"),
    ],
    ids=["cp1252", "utf-16", "utf-16-le", "in the header", "not cp1252", "past the head"],
)
def test_bytes_that_do_not_decode_name_the_line_and_the_option(data, encoding, line):
    with pytest.raises(amlfast.SourceError, match=rf"{line}\b.*encoding="):
        amlfast.check(stream(data), encoding=encoding)


def test_decomposed_accents_give_the_same_rows():
    data = unicodedata.normalize("NFD", dump(payments()).decode()).encode()
    assert outcome(stream(data)) == outcome(stream(payments()))


def test_a_quote_inside_an_unquoted_field_is_text():
    data = dump(rewritten(CLEAN, [FROM_ACCOUNT], lambda _: "@")).replace(b"@", b'5" disk')
    rows, population = outcome(stream(data))
    assert ({row["from_account"] for row in rows}, population.rows) == ({'5" disk'}, 120)


def test_csv_spectrum(real_data):
    """Its tables have no label, so each gets one in front, and a row of the other class."""
    cases = sorted((real_data / "csv-spectrum/csvs").glob("*.csv"))
    assert len(cases) == 11
    for case in cases:
        expected = json.loads((case.parents[1] / "json" / f"{case.stem}.json").read_bytes())
        header, *lines = case.read_bytes().splitlines(keepends=True)
        data, quotes = b"y," + header + b"0" + b"," * len(expected[0]) + b"\n", 0
        for line in lines:
            data += line if quotes % 2 else b"1," + line
            quotes += line.count(b'"')
        drawn = sorted(amlfast.sample(stream(data), 1, len(expected), negatives=1), key=lambda row: row["id"])
        assert [{key: row[key] for key in expected[0]} for row in drawn[1:]] == expected, case.name
