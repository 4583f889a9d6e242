"""Paths, streams, archives and shards."""

import gzip
import io
import json
import os
import threading
import zipfile

import pandas
import pytest

import amlfast
from processes import COMMAND, output_of
from specimens import (
    PACKERS,
    PAID,
    RECEIVED,
    TIME,
    amlworld,
    dump,
    labels,
    outcome,
    payments,
    rewritten,
    stream,
    with_cell,
    zipped,
)

pytestmark = pytest.mark.usefixtures("backend")

TABLE = amlworld()
DATA = dump(TABLE)


@pytest.fixture
def expected():
    return outcome(stream(DATA))


def test_text_paths_path_objects_and_open_files(tmp_path, monkeypatch, expected):
    path = tmp_path / "Überweisungen [1].csv"
    path.write_bytes(DATA)
    monkeypatch.setenv("HOME", str(tmp_path))
    with open(path, "rb") as file:
        for source in (path, str(path), f"~/{path.name}", file):
            assert outcome(source) == expected
        assert not file.closed


def test_a_stream_that_gives_a_few_bytes_at_a_time(expected):
    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(3)

    assert outcome(Trickle(DATA)) == expected
    assert outcome(Trickle(gzip.compress(DATA))) == expected


def test_a_pipe_that_does_not_block_is_not_taken_to_have_ended():
    reader, writer = os.pipe()
    os.write(writer, DATA)
    os.set_blocking(reader, False)
    with open(reader, "rb") as file, open(writer, "wb"), pytest.raises(amlfast.SourceError, match="blocking"):
        amlfast.check(file)


def test_standard_input(expected):
    printed = output_of(
        [*COMMAND, "sample", "-", "--seed=42", "--per-class=20", "--json"], input=DATA.decode()
    )
    assert json.loads(printed)["rows"] == expected[0]


@pytest.mark.parametrize("pack", [bytes, PACKERS["zip"]], ids=["plain", "zip"])
def test_a_fifo(tmp_path, pack, expected):
    os.mkfifo(fifo := tmp_path / "fifo")
    writer = threading.Thread(target=fifo.write_bytes, args=[pack(DATA)], daemon=True)
    writer.start()
    assert outcome(fifo) == expected
    writer.join()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (io.StringIO("a,y\n"), 'Open it with "rb"'),
        (DATA, "not bytes"),
        (None, "not NoneType"),
        (pandas.Series([0, 1]), "not int"),
        ([], "is empty"),
        ({"a.csv", "b.csv"}, "a set has none"),
    ],
    ids=["text", "bytes", "none", "series", "empty list", "set"],
)
def test_what_is_no_source(source, message):
    with pytest.raises(amlfast.OptionError, match=message):
        amlfast.check(source)


def test_sources_that_are_not_there(tmp_path):
    for source in (tmp_path / "absent.csv", tmp_path / "*.csv", "", "a\0b"):
        with pytest.raises(amlfast.SourceError, match="no such file"):
            amlfast.check(source)
    with pytest.raises(amlfast.SourceError, match=r"holds no \.csv"):
        amlfast.check(tmp_path)


@pytest.mark.parametrize("kind", PACKERS)
def test_archives_are_recognised_by_content(tmp_path, kind):
    data = dump(amlworld(labels(4000)))
    (path := tmp_path / "misnamed.csv").write_bytes(PACKERS[kind](data))
    assert outcome(path) == outcome(stream(path.read_bytes())) == outcome(stream(data))


@pytest.mark.parametrize("kind", ["gzip", "zstd", "bz2", "xz"])
def test_every_member_is_read(kind, expected):
    parts = (DATA[:1000], b"", DATA[1000:5000], DATA[5000:])
    assert outcome(stream(b"".join(map(PACKERS[kind], parts)))) == expected


def test_a_zip_with_one_csv_among_other_files(expected):
    members = {"README.txt": b"Hello", "data/Trans.csv": DATA, "__MACOSX/data/._Trans.csv": b"\0"}
    assert outcome(stream(zipped(members))) == expected


def test_a_zip_with_several_csv_files_needs_the_member_named(tmp_path, expected):
    (path := tmp_path / "all.zip").write_bytes(zipped({"a.csv": dump(payments()), "in/b.csv": DATA}))
    with pytest.raises(amlfast.SourceError, match=r'"a\.csv", "in/b\.csv".*/all\.zip/a\.csv"') as error:
        amlfast.check(path)
    with pytest.raises(amlfast.SourceError, match="no such member"):
        amlfast.check(path / "c.csv")
    assert outcome(path / "in/b.csv") == expected
    assert outcome(str(error.value).split('"')[-2]) == outcome(stream(payments()))


def test_a_zip_member_with_another_ending_is_not_passed_over():
    with pytest.raises(amlfast.SourceError, match=r'"a\.csv", "b\.txt"\. Unpack the one'):
        amlfast.check(stream(zipped({"a.csv": DATA, "b.txt": DATA})))


def test_a_fault_carries_its_kind_place_and_options():
    data = DATA.replace(b"\n", b"\n\xe9", 1)
    with pytest.raises(amlfast.SourceError) as caught:
        amlfast.check(stream(data))
    assert (caught.value.kind, caught.value.place.line, caught.value.option) == ("encoding", 2, "encoding")
    assert len(amlfast.check(stream(data), encoding="cp1252").rejects) == 1


def patched_zip(offset, value):
    """A zip archive with one byte of its directory changed."""
    data = bytearray(zipped({"a.csv": DATA}))
    data[data.rindex(b"PK\1\2") + offset] = value
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (patched_zip(10, 9), "Deflate64"),
        (zipped({"a.csv": DATA}, zipfile.ZIP_LZMA), "LZMA"),
        (patched_zip(8, 1), "password"),
        (zipped({}), "empty zip"),
        (zipped({"a.csv.gz": gzip.compress(DATA)}), "inside another archive"),
    ],
    ids=["Deflate64", "LZMA", "password", "empty", "nested"],
)
def test_a_zip_that_cannot_be_read_says_why(data, message):
    with pytest.raises(amlfast.SourceError, match=message):
        amlfast.check(stream(data))


def parts(table, size=10):
    return [[table[0], *table[start : start + size]] for start in range(1, len(table), size)]


def test_a_list_glob_or_folder_gives_the_sample_of_the_concatenation(tmp_path, expected):
    paths = [tmp_path / f"part-{number}.csv" for number in range(1, 13)]
    for path, part in zip(paths, parts(TABLE), strict=True):
        path.write_bytes(dump(part))
    for stray in ("_SUCCESS", "._part-1.csv", "notes.txt"):
        (tmp_path / stray).write_bytes(DATA)
    assert outcome(paths) == outcome(tmp_path / "part-*.csv") == outcome(tmp_path) == expected
    assert outcome(paths[::-1]) != expected


def test_shards_may_differ_in_form(expected):
    a, b, c = parts(TABLE, 40)
    commas = rewritten(b, [RECEIVED, PAID], lambda text: text.replace(".", ","))
    shards = [dump(a)[:-1], dump(TABLE[:1]), dump(commas, ";", "\r\n")]
    shards.append(gzip.compress(b"Title\n" + dump([row[::-1] for row in c])))
    assert outcome(list(map(stream, shards))) == expected


def test_a_rejected_row_names_its_shard_and_its_line_there(tmp_path):
    for number, part in enumerate(parts(with_cell(TABLE, [45], PAID, "x"), 40)):
        (tmp_path / f"{number}.csv").write_bytes(dump(part))
    (row,) = amlfast.check(tmp_path).rejects
    assert (row.file, row.line, row.id) == ("1.csv", 6, 45)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (payments(), 'no column for the schema\'s "timestamp"'),
        ([[*row, "Note"] for row in TABLE], 'differ in the columns "Note"'),
    ],
    ids=["another table", "a column more"],
)
def test_shards_with_other_columns_are_refused(second, message):
    with pytest.raises(amlfast.SchemaError, match=message):
        amlfast.check([stream(TABLE), stream(second)])


def test_shards_with_day_and_month_in_other_orders_are_refused():
    first, second = (rewritten(TABLE, [TIME], lambda _, at=at: f"{at}/2022 10:00") for at in ("25/9", "9/25"))
    with pytest.raises(amlfast.SourceError, match="other order than the shards before"):
        amlfast.check([stream(first), stream(second)])


@pytest.mark.parametrize(("name", "kind"), [("a.csv.gz", "gzip"), ("archive.zip", "zip")])
def test_a_file_and_its_packed_copy_do_not_count_twice(tmp_path, name, kind):
    (tmp_path / "a.csv").write_bytes(DATA)
    (tmp_path / name).write_bytes(PACKERS[kind](DATA))
    with pytest.raises(amlfast.SourceError, match="count twice"):
        amlfast.check(tmp_path)
