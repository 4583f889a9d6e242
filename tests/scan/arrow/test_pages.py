"""Rows that are read from some of a file's pages are those that a plain read gives."""

import io
import random
import tempfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, reject, settings
from hypothesis import strategies as st
from thrift.protocol import TCompactProtocol

import amlfast
from amlfast import limits
from amlfast.engine.protocol import Draw
from amlfast.scan.arrow import pages, row_groups
from amlfast.scan.dataset import Dataset

# Each column's type, its cell for a number, and an encoding that is not the usual one.
COLUMNS = {
    "whole": (pa.int64(), int, "DELTA_BINARY_PACKED"),
    "float": (pa.float64(), lambda number: number / 8, "BYTE_STREAM_SPLIT"),
    "flag": (pa.bool_(), lambda number: number % 3 == 0, "RLE"),
    "text": (pa.string(), lambda number: f"é{number}", "DELTA_BYTE_ARRAY"),
    "long": (pa.string(), lambda number: f"{number} " * 70, "DELTA_LENGTH_BYTE_ARRAY"),
    "few": (pa.dictionary(pa.int32(), pa.string()), lambda number: "abc"[number % 3], "PLAIN"),
    "cents": (pa.decimal128(20, 2), lambda number: Decimal(number) / 100, "PLAIN"),
    "day": (pa.date32(), lambda number: date(2022, 9, 1) + timedelta(number), "DELTA_BINARY_PACKED"),
    "when": (pa.timestamp("us"), lambda number: datetime(2022, 9, 1) + timedelta(0, number), "PLAIN"),
    "tags": (pa.list_(pa.int64()), lambda number: [number] * (number % 4), None),
    "place": (pa.struct([("x", pa.int64())]), lambda number: {"x": number}, None),
    "place.x": (pa.int64(), lambda number: -number, None),
}


def table_of(rows, distinct=1000, null_share=0.0, seed=0):
    chance, arrays = random.Random(seed), {"y": [at % 2 for at in range(rows)]}
    for name, (stored, cell, _) in COLUMNS.items():
        cells = [
            None if chance.random() < null_share else cell(chance.randrange(distinct)) for _ in range(rows)
        ]
        arrays[name] = pa.array(cells, stored)
    return pa.table(arrays)


def by_pyarrow(draw, table, path, codec):
    encodings = {name: each[2] for name, each in COLUMNS.items() if each[2]}
    if not any(column.null_count for column in table.columns) and draw(st.booleans()):
        table = table.cast(pa.schema(field.with_nullable(False) for field in table.schema))
    pq.write_table(
        table,
        path,
        row_group_size=draw(st.integers(100, 600)),
        compression=codec,
        data_page_size=1,
        write_batch_size=draw(st.integers(5, 60)),
        data_page_version=draw(st.sampled_from(["1.0", "2.0"])),
        version=draw(st.sampled_from(["1.0", "2.6"])),
        write_page_index=draw(st.booleans()),
        write_page_checksum=draw(st.booleans()),
        **draw(
            st.sampled_from(
                [
                    {},
                    {"dictionary_pagesize_limit": 200},
                    {"use_dictionary": False, "column_encoding": encodings},
                ]
            )
        ),
    )
    # With such small pages, pyarrow now and then writes a list column that it cannot read itself.
    try:
        pq.read_table(path)
    except pa.ArrowInvalid:
        reject()


def by_polars(draw, table, path, codec):
    sizes = {"row_group_size": draw(st.integers(100, 600)), "data_page_size": draw(st.integers(50, 900))}
    pl.DataFrame(table).write_parquet(path, compression=codec.replace("none", "uncompressed"), **sizes)


def by_duckdb(draw, table, path, codec):
    options = f"compression {codec.replace('none', 'uncompressed')}, data_page_size_limit 300"
    version = draw(st.sampled_from(["v1", "v2"]))
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("rows", table)
        database.execute(f"copy rows to '{path}' ({options}, parquet_version {version})")


@pytest.fixture
def excerpts(monkeypatch):
    """Has pages skipped in the smallest file, and lists for each column chunk whether any was."""
    show, skipped = pages.Excerpt.show, []

    def watched(*arguments):
        moved = show(*arguments)
        skipped.append(moved is not None)
        return moved

    monkeypatch.setattr(row_groups, "_PAGED_BYTES", 0)
    monkeypatch.setattr(pages.Excerpt, "show", watched)
    return skipped


def drawn(path, seed, count):
    """The ids of some rows, and their columns as the scan holds them."""
    with Dataset.open(path) as dataset:
        [batch] = dataset.run(draw=Draw(seed, (count, count, 0), limits.SAMPLE_BYTES)).drawn.batches
    return batch.row_ids, [batch.arrays[index].to_pylist() for index in sorted(batch.arrays)]


def plainly(table, ids):
    return [column.to_pylist() for column in table.take(ids - 1).columns]


@pytest.mark.parametrize("write", [by_pyarrow, by_polars, by_duckdb])
def test_pages_give_what_a_plain_read_gives(write, excerpts, monkeypatch):
    @settings(max_examples=settings().max_examples // 3, phases=[Phase.generate])
    @given(
        st.data(),
        st.integers(2, 600),
        st.sampled_from([1000, 20, 1]),
        st.sampled_from([0, 0.1, 0.95]),
        st.sampled_from(["none", "snappy", "zstd", "gzip"]),
        st.integers(1, 99),
        st.integers(1, 12),
        st.sampled_from([3, 40, 1000]),
    )
    def check(data, rows, distinct, null_share, codec, seed, count, batch_rows):
        monkeypatch.setattr(row_groups, "batch_rows", lambda width: batch_rows)
        with tempfile.TemporaryDirectory() as folder:
            write(
                data.draw,
                table_of(rows, distinct, null_share, seed),
                path := Path(folder, "a.parquet"),
                codec,
            )
            ids, found = drawn(path, seed, count)
            assert found == plainly(pq.read_table(path), ids)

    check()
    assert any(excerpts)


@pytest.fixture
def paged(tmp_path):
    options = {
        "data_page_size": 1,
        "write_batch_size": 20,
        "compression": "none",
        "write_page_checksum": True,
    }
    pq.write_table(table_of(400), path := tmp_path / "a.parquet", **options)
    return path


def test_thrift_without_its_extension_gives_the_same_rows(paged, excerpts, monkeypatch):
    monkeypatch.setattr(pages, "TCompactProtocolAccelerated", TCompactProtocol.TCompactProtocol)
    ids, found = drawn(paged, 1, 2)
    assert found == plainly(pq.read_table(paged), ids)
    assert any(excerpts)


def test_every_flat_column_has_pages_skipped(paged, excerpts):
    ids, found = drawn(paged, 1, 2)
    assert found == plainly(pq.read_table(paged), ids)
    # All but the list and the struct, and with the label.
    assert excerpts == [True] * (len(COLUMNS) - 1)


def test_an_excerpt_holds_the_dictionary_only_if_its_pages_need_it():
    options = {"data_page_size": 1, "write_batch_size": 100, "dictionary_pagesize_limit": 4000}
    pq.write_table(pa.table({"x": range(2000)}), file := io.BytesIO(), compression="none", **options)
    chunk, sizes = pq.read_metadata(file).row_group(0).column(0), []
    for place in (150, 1950):
        excerpt = pages.Excerpt(file, len(file.getvalue()))
        assert list(excerpt.show(chunk, 2000, np.array([place]))) == [50]
        excerpt.seek(chunk.dictionary_page_offset)
        sizes.append(len(excerpt.read(chunk.total_compressed_size)))
    assert 800 < sizes[1] < 1000 < 4000 < sizes[0] < 5000


def test_a_damaged_header_gives_an_error_or_the_right_rows(paged, excerpts, monkeypatch):
    whole, wanted = paged.read_bytes(), drawn(paged, 1, 2)[1]
    chunk = pq.read_metadata(paged).row_group(0).column(1)
    span = range(chunk.dictionary_page_offset, chunk.dictionary_page_offset + chunk.total_compressed_size)
    # The first rows are read when the source is opened, which would refuse most of these files at once.
    monkeypatch.setattr("amlfast.scan.arrow.parquet_dataset.head_rows", lambda width: 10)
    start, refused = pages._pages(io.BytesIO(whole), span, 400)[2].span.start, 0
    for at in range(start, start + 24):
        for flip in (0x02, 0x80):
            paged.write_bytes(whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :])
            try:
                assert drawn(paged, 1, 2)[1] == wanted
            except amlfast.SourceError as error:
                refused += error.kind == "damaged"
    assert refused
    assert not all(excerpts)
