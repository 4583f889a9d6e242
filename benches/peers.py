"""The same job in other tools, each in the fastest form that we found."""

import csv
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import duckdb
import pandas as pd
import polars as pl

DUCKDB_TYPES = {pl.UInt32: "UINTEGER", pl.UInt8: "UTINYINT", pl.Float64: "DOUBLE", pl.String: "VARCHAR"}


def polars_scan(case):
    options = {"has_header": False, "skip_rows": 1, **case.polars_options}
    return pl.scan_csv(case.path, schema=case.types, **options).with_columns(*case.conversions)


def polars_check(case):
    """Types every column and counts the classes. It draws nothing, which is in its favour."""
    positives = (pl.col(case.label) == ("1" if case.types[case.label] == pl.String else 1)).sum()
    return polars_scan(case).select(pl.all().null_count(), positives.alias("#")).collect(engine="streaming")


def polars_forms(case):
    """Its reader parses some timestamps fastest, and others far slower than `to_datetime` does."""
    stamps = [name for name, kind in case.types.items() if kind == pl.Datetime]
    conversions = (
        *case.conversions,
        *(pl.col(name).str.to_datetime(case.time_format, strict=False) for name in stamps),
    )
    late = replace(case, types=case.types | dict.fromkeys(stamps, pl.String), conversions=conversions)
    return {"Polars, reader": partial(polars_check, case), "Polars, to_datetime": partial(polars_check, late)}


def duckdb_table(case, path=None):
    columns = {name: DUCKDB_TYPES.get(kind, "TIMESTAMP") for name, kind in case.types.items()}
    return f"read_csv('{path or case.path}', header=true, auto_detect=false, columns={columns})"


def duckdb_run(*statements):
    with duckdb.connect(config={"preserve_insertion_order": False}) as connection:
        connection.execute("set enable_progress_bar=false")
        return [connection.execute(statement).fetchall() for statement in statements]


def duckdb_check(case):
    return duckdb_run(f"select count(columns(*)), sum(label) from {duckdb_table(case)}")


def pandas_check(case):
    """With the pyarrow engine, which is several times faster than chunks but holds the whole file."""
    types = {pl.UInt32: "uint32[pyarrow]", pl.UInt8: "uint8[pyarrow]", pl.Float64: "float64[pyarrow]"}
    frame = pd.read_csv(
        case.path,
        engine="pyarrow",
        dtype_backend="pyarrow",
        header=None,
        skiprows=1,
        names=list(case.types),
        dtype={name: types[kind] for name, kind in case.types.items() if kind in types},
        date_format="%Y/%m/%d %H:%M",
    )
    assert "timestamp" in str(frame["t"].dtype)
    return frame.count(), frame["label"].sum()


def bare_read(path, block=256 << 10):
    """Reads the file on all cores and looks at none of it."""
    threads, size = os.cpu_count(), os.path.getsize(path)

    def read(part):
        buffer = bytearray(block)
        with open(path, "rb", buffering=0) as file:
            file.seek(size * part // threads)
            for _ in range(0, size // threads, block):
                file.readinto(buffer)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read, range(threads)))


def csv_loop(path):
    with open(path, newline="", encoding="utf-8") as file:
        for _ in csv.reader(file):
            pass
