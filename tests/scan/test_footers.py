"""A last line that is about the rows never counts as one, and a count in it is believed."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

import amlfast
from amlfast.scan import ranges
from specimens import dump, outcome, payments, stream

pytestmark = pytest.mark.usefixtures("backend")

CLEAN = dump(payments())


def shops(positives, rows=30):
    """A table in which totals look like any row."""
    lines = ([f"Shop {n}", f"{n}.5", int(n < positives)] for n in range(rows))
    return dump([["merchant", "amount", "is_fraud"], *lines])


@pytest.fixture(params=["file", "stream", "packed", "ranges", "packed on a worker"])
def check(request, tmp_path, monkeypatch):
    """Each way in which the end of a shard is reached."""

    def run(content):
        path = tmp_path / "rows.csv"
        path.write_bytes(gzip.compress(content) if "packed" in request.param else content)
        if request.param in ("file", "packed", "stream"):
            return amlfast.check(stream(content) if request.param == "stream" else path).population
        monkeypatch.setattr(ranges, "RANGE_BYTES", (200, 1 << 20))
        with ThreadPoolExecutor(2) as executor:
            return amlfast.check(path, executor=executor).population

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + b"Total,,,1234.5,1\n",
        CLEAN + b',,GRAND TOTAL:,"$1,234.50",0\r\n,,,,\r\n',
        shops(1) + b"Total,450.0,1",
        shops(0) + b"Summe,450.0,0\n",
        shops(1) + b",450.0,1\n",
        shops(1) + b"NULL,450.0,1\n",
        shops(1, 3000) + b"Total,4500000.0,1\n",
        shops(1, 3000) + b",4500000.0,1\n",
        CLEAN + b"Report total (USD),,,1234.5,1\n\nEnd of report\n",
        CLEAN + b"Total,,,1234.5,1\nAverage,,,10.3,0\n",
        CLEAN + b"Average,,,10.3,0\n",
        shops(1) + b'"Total",450.0,1\nMinimum,0.5,0\nMaximum,29.5,1\n',
        shops(1) + b"Subtotal,450.0,1\nTotal,450.0,1\n",
        CLEAN + b"Subtotal,,,1234.5,1\n" + CLEAN.partition(b"\n")[2] + b"Subtotal,,,1234.5,1\n",
    ],
    ids=range(14),
)
def test_totals_that_pass_as_a_row_are_refused(check, content):
    with pytest.raises(amlfast.SourceError, match="last rows seems to hold totals"):
        check(content)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (CLEAN + b"00120,2022-10-07 00:00:00,Total,12.5,1\n", 121),
        (shops(5) + b"Total,12.5,0\n", 31),
        (shops(5) + b",12.5,0\n", 31),
        (shops(0) + b"Total,12.5,0\n", 31),
        (shops(0) + b",,0\n", 31),
        (shops(0) + b",99999.5,0\n", 31),
        (shops(1, 3000) + b",9999.5,1\n", 3001),
        (shops(1) + b"Total Wine,12.5,1\n", 31),
        (b"a,b,c,d,e,label\n" + b"1,1,1,1,1,0\n" * 3 + b",3,1,1,1,0\n", 4),
        (b"a,b,label\n1.5,2.5,0\n1.5,2.5,1\n,5.0,0\n,,1\n", 4),
        (shops(1) + b"Total,12.5,1\nShop 30,1.5,0\n", 32),
    ],
    ids=range(11),
)
def test_a_real_last_row_is_kept(check, content, rows):
    assert check(content).rows == rows


@pytest.mark.parametrize("footer", [b"Total,450.0,", b",450.0,", b"TRAILER,30,"])
def test_a_footer_is_no_normal_row_where_blank_labels_are(footer):
    with pytest.raises(amlfast.SourceError, match="last rows seems to hold totals"):
        amlfast.check(stream(shops(5) + footer + b"\n"), negative_label="")


def test_totals_that_fail_a_check_are_named():
    with pytest.warns(amlfast.RejectedRowsWarning, match="line of totals"):
        assert outcome(stream(CLEAN + b"Total,,,1234.5,30\n"))[0] == outcome(stream(CLEAN))[0]


@pytest.mark.parametrize(
    "footer",
    [
        "\n({} rows affected)\n\nCompletion time: 2024-03-01T10:00:00.1+01:00\n",
        "  {} record(s) selected.\r\n",
        "TRAILER,0000{}",
        "Total rows:,{},,,\n",
    ],
)
def test_a_count_must_be_that_of_the_rows(check, footer):
    assert check(CLEAN + footer.format(120).encode()) == check(CLEAN)
    for stated, what in ((123, "lost"), (119, "added")):
        with pytest.raises(
            amlfast.SourceError, match=f"says {stated} rows, but it holds 120. Rows were {what}"
        ):
            check(CLEAN + footer.format(stated).encode())


@pytest.mark.parametrize("stated", [121, 122])
def test_a_count_that_may_take_in_the_header_and_itself_is_told_once(check, stated):
    with pytest.warns(amlfast.AmlfastWarning, match=f"says {stated} rows, but it holds 120") as caught:
        assert check(CLEAN + f"({stated} rows)\n".encode()).rows == 120
    assert len(caught) == 1


def test_each_shard_has_its_own_count_which_takes_in_rejected_rows():
    first = shops(5) + b"(30 rows)\n"
    second = shops(5, 40).replace(b"Shop", b"Cafe") + b"bad\n(41 rows)\n"
    assert amlfast.check([stream(first), stream(second)]).population.rows == 70


def test_a_count_among_other_last_lines(check):
    lines = "Total,,,1234.5,30\n\n{} rows selected.\n\nSQL> spool off\n"
    assert check(CLEAN + lines.format(120).encode()).rows == 120
    with pytest.raises(amlfast.SourceError, match="says 200 rows"):
        check(CLEAN + lines.format(200).encode())


def test_a_count_after_more_than_the_head(check):
    content = dump([["note", "is_fraud"], *(["x" * 50_000, n % 2] for n in range(22))])
    with pytest.raises(amlfast.SourceError, match="says 30 rows, but it holds 22"):
        check(content + b"(30 rows)\n")


@pytest.mark.parametrize(
    "footer",
    ["{} rows in set (0.01 sec)\n", "Fetched: {} row(s)\n", "Time taken: 1.2 seconds, Fetched: {} row(s)\n"],
)
def test_the_count_of_a_database_client_is_believed(check, footer):
    assert check(CLEAN + footer.format(120).encode()).rows == 120
    with pytest.raises(amlfast.SourceError, match="says 200 rows, but it holds 120"):
        check(CLEAN + footer.format(200).encode())


@pytest.mark.parametrize("content", [CLEAN, CLEAN.rstrip(), CLEAN + b"(120 rows)\r\n"], ids=range(3))
def test_a_last_ctrl_z_is_no_part_of_the_file(check, content):
    assert check(content + b"\x1a") == check(CLEAN)


def test_a_ctrl_z_within_the_file_is_text(monkeypatch):
    monkeypatch.setattr("amlfast.sources.content.BLOCK_BYTES", 1)
    rows = amlfast.sample(stream(b"memo,y\na\x1ab,0\na\x1ab,1\n\x1a"), 1, 1)
    assert [row["memo"] for row in rows] == ["a\x1ab"] * 2
