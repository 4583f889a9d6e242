"""Broken input gives a clear error, and input past a limit is refused."""

import io
import os

import polars
import pytest

import amlfast
from amlfast import limits
from amlfast.scan.progress import Progress
from specimens import (
    HEADER_LINE,
    NORMAL,
    PACKERS,
    SUSPICIOUS,
    amlworld,
    dump,
    labels,
    stream,
    zipped,
)

pytestmark = pytest.mark.usefixtures("backend")

DATA = dump(amlworld(labels(1000)))


def parquet():
    polars.DataFrame({"y": [0, 1]}).write_parquet(data := io.BytesIO())
    return data.getvalue()


OTHER_FILES = {
    "is empty": [b"", b"\xef\xbb\xbf", b"\r\n \n", PACKERS["gzip"](b"")],
    "a header but no rows": [HEADER_LINE, HEADER_LINE[:-1], HEADER_LINE + b"\n,,,\n"],
    "Git LFS pointer": [b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 475664283\n"],
    "a workbook": [
        zipped({"[Content_Types].xml": "<Types/>", "xl/workbook.xml": "<workbook/>"}),
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500),
    ],
    "a Parquet file": [PACKERS["gzip"](parquet())],
    "patterns file": [b"BEGIN LAUNDERING ATTEMPT - CYCLE\n" + SUSPICIOUS],
    "needs a header line": [NORMAL * 5],
    "HTML": [b"\n<!DOCTYPE html>\n<title>Sign in</title>"],
    "JSON, not CSV": [b'[\n{"id": 1}\n]\n'],
}


@pytest.mark.parametrize("what", OTHER_FILES)
@pytest.mark.parametrize(
    "read", [amlfast.check, lambda path: amlfast.sample(path, 1)], ids=["check", "sample"]
)
def test_a_file_that_is_no_table_is_named_for_what_it_is(tmp_path, read, what):
    for data in OTHER_FILES[what]:
        (tmp_path / "data.csv").write_bytes(data)
        with pytest.raises(amlfast.AmlfastError, match=rf"^data\.csv.*{what}"):
            read(tmp_path / "data.csv")


def test_the_real_patterns_file(real_data):
    with pytest.raises(amlfast.SourceError, match="patterns file"):
        amlfast.check(real_data / "amlworld/HI-Small_Patterns.txt")


@pytest.mark.parametrize("kind", PACKERS)
def test_a_truncated_archive(tmp_path, kind):
    packed = PACKERS[kind](DATA)
    for length in (12, len(packed) // 2, len(packed) - 9, len(packed) - 1):
        (tmp_path / "data").write_bytes(packed[:length])
        with pytest.raises(amlfast.SourceError, match=r"data is (cut short|damaged)"):
            amlfast.check(tmp_path / "data")


@pytest.mark.parametrize("kind", PACKERS)
def test_a_corrupt_archive(tmp_path, kind):
    packed = PACKERS[kind](DATA)
    for place in range(100, len(packed) - 100, len(packed) // 10):
        (tmp_path / "data").write_bytes(packed[:place] + bytes([packed[place] ^ 1]) + packed[place + 1 :])
        with pytest.raises(amlfast.SourceError, match=r"data is (cut short|damaged)"):
            amlfast.check(tmp_path / "data")


@pytest.mark.parametrize("kind", ["gzip", "zstd", "bz2", "xz"])
def test_a_damaged_later_member_is_not_taken_for_the_end(tmp_path, kind):
    first, second = PACKERS[kind](DATA), PACKERS[kind](NORMAL * 50)
    (path := tmp_path / "déjà vu").write_bytes(first + second)
    assert amlfast.check(path).population.rows == 1050
    for damaged in (b"?" + second[1:], second[:2] + b"?" + second[3:], second[:1], second[:20]):
        path.write_bytes(first + damaged)
        for source in (path, stream(first + damaged)):
            with pytest.raises(amlfast.SourceError, match=r"data is (cut short|damaged)"):
                amlfast.check(source)


def test_a_file_cut_anywhere_in_its_last_row():
    for length in range(1, len(NORMAL) - 1):
        with pytest.raises(amlfast.SourceError, match=r"line 4: .*cut short"):
            amlfast.check(stream(HEADER_LINE + NORMAL + SUSPICIOUS + NORMAL[:length]))


@pytest.mark.parametrize(
    "later", [NORMAL, NORMAL.replace(b"Cheque", b'"Cheque"')], ids=["never", "by chance"]
)
def test_a_quote_that_may_have_swallowed_rows_is_fatal_wherever_it_closes(later):
    data = HEADER_LINE + NORMAL * 3 + NORMAL.replace(b"Cheque", b'"Cheque') + SUSPICIOUS * 5 + later
    with pytest.raises(amlfast.SourceError, match="line 5: a quote opens"):
        amlfast.check(stream(data), max_invalid=1)


def append(path):
    with open(path, "ab") as file:
        file.write(NORMAL)


def overwrite(path):
    with open(path, "r+b") as file:
        file.write(HEADER_LINE + SUSPICIOUS)


def swap(path):
    path.with_name("new").write_bytes(DATA)
    path.with_name("new").replace(path)


@pytest.mark.parametrize("change", [append, overwrite, swap, lambda path: os.truncate(path, 500), os.unlink])
def test_a_file_that_changes_during_the_scan(tmp_path, monkeypatch, change):
    (path := tmp_path / "data.csv").write_bytes(HEADER_LINE + NORMAL * 20_000)
    os.utime(path, (0, 0))
    # Progress is first reported once the file is open, which makes the moment certain.
    pending = [path]
    monkeypatch.setattr(Progress, "update", lambda *_: pending and change(pending.pop()))
    with pytest.raises(amlfast.SourceError, match="changed while it was read"):
        amlfast.check(path)


def test_a_fault_leaves_the_old_output_and_no_other(tmp_path):
    (rejects := tmp_path / "rejects.csv").write_text("old")
    with pytest.raises(amlfast.SourceError, match="cut short"):
        amlfast.check(stream(DATA + b"dirt\n" * 500 + NORMAL[:30]), rejects=rejects, overwrite=True)
    assert (list(tmp_path.iterdir()), rejects.read_text()) == ([rejects], "old")


def test_a_read_that_fails():
    class Failing(io.BytesIO):
        def read(self, size):
            if data := super().read(size):
                return data
            raise OSError(5, "Input/output error")

    with pytest.raises(amlfast.SourceError, match="cannot be read: Input/output error"):
        amlfast.check(Failing(HEADER_LINE + NORMAL * 15_000))


def test_the_limit_on_a_record():
    def file(length):
        return stream(b"y,note\n0,a\n1," + b"x" * (length - 2) + b"\n0,b\n")

    assert amlfast.check(file(limits.RECORD_BYTES)).population.rows == 3
    with pytest.raises(amlfast.SourceError, match=r"line 3: .*limit of 8 MiB"):
        amlfast.check(file(limits.RECORD_BYTES + 1))


def test_the_limit_on_columns():
    def file(width):
        return stream([["y", *(f"c{number}" for number in range(1, width))], [0] * width, [1] * width])

    assert len(amlfast.sample(file(limits.COLUMNS), 1, 1)[0]) == limits.COLUMNS + 2
    with pytest.raises(amlfast.SourceError, match="limit of 20,000 columns"):
        amlfast.check(file(limits.COLUMNS + 1))


def test_the_limits_on_a_sample(monkeypatch):
    with pytest.raises(amlfast.OptionError, match="per_class must be at most 5,000,000"):
        amlfast.sample(stream(DATA), 1, limits.SAMPLE_ROWS_PER_CLASS + 1)
    monkeypatch.setattr(limits, "SAMPLE_BYTES", 10_000)
    assert len(amlfast.sample(stream(DATA), 1, 40)) == 80
    with pytest.raises(amlfast.SourceError, match="Ask for fewer"):
        amlfast.sample(stream(DATA), 1, 150)
