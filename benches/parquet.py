"""Sampling from Parquet and from frames, beside Polars and DuckDB.

    python benches/parquet.py [ROWS.csv]

ROWS.csv is from `amlfast synth`, and 3 GB by default. It is saved beside itself as Parquet.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import amlfast
from files import amlworld, made
from peers import duckdb_run
from sampling import LARGE
from timing import machine, peak_megabytes, race, table, warm

NAMES = [
    *("timestamp", "from_bank", "from_account", "to_bank", "to_account", "amount_received"),
    *("receiving_currency", "amount_paid", "payment_currency", "payment_format", "is_laundering"),
]
LABEL, PER_CLASS = NAMES[-1], 150
# About the size that pyarrow and pandas write.
GROUP_ROWS = 850_000


def saved_as_parquet(source):
    paths = {codec: source.with_suffix(f".{codec}.parquet") for codec in ("zstd", "snappy")}
    if all(path.exists() for path in paths.values()):
        return paths
    types = {"timestamp": pa.timestamp("us"), "from_account": pa.string(), "to_account": pa.string()}
    reader = pyarrow.csv.open_csv(
        source,
        pyarrow.csv.ReadOptions(column_names=NAMES, skip_rows=1, block_size=4 << 20),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types, timestamp_parsers=["%Y/%m/%d %H:%M"]),
    )
    writers = [pq.ParquetWriter(path, reader.schema, compression=codec) for codec, path in paths.items()]
    while group := next_group(reader):
        for writer in writers:
            writer.write_table(pa.Table.from_batches(group))
    for writer in writers:
        writer.close()
    return paths


def next_group(reader):
    group = []
    for batch in reader:
        group.append(batch)
        if sum(map(len, group)) >= GROUP_ROWS:
            break
    return group


def polars_in_one_query(path):
    """It holds the whole table in memory."""
    drawn = pl.int_range(pl.len()).shuffle(42).over(LABEL) < PER_CLASS
    return pl.scan_parquet(path).with_row_index().filter(drawn).collect()


def polars_in_two_steps(path):
    """Draws from the label alone, and then fetches those rows. It checks no cell."""
    rows = pl.scan_parquet(path).with_row_index()
    labels = rows.select("index", LABEL).collect()
    ids = pl.concat(
        labels.filter(pl.col(LABEL) == label)["index"].sample(PER_CLASS, seed=42) for label in (0, 1)
    )
    return rows.filter(pl.col("index").is_in(ids.implode())).collect(engine="streaming")


def duckdb_in_one_query(path):
    one_class = (
        "(select * from (select * from '{}' where {} = {}) using sample reservoir({} rows) repeatable (42))"
    )
    return duckdb_run(" union all ".join(one_class.format(path, LABEL, label, PER_CLASS) for label in (0, 1)))


def duckdb_by_random_order(path):
    one_class = "(select * from '{}' where {} = {} order by random() limit {})"
    return duckdb_run(" union all ".join(one_class.format(path, LABEL, label, PER_CLASS) for label in (0, 1)))


PEERS = {
    "Polars, one query": polars_in_one_query,
    "Polars, two steps": polars_in_two_steps,
    "DuckDB, reservoir": duckdb_in_one_query,
    "DuckDB, random order": duckdb_by_random_order,
}


def from_files(paths):
    for codec, path in paths.items():
        warm(path)
        peers = {name: partial(job, path) for name, job in PEERS.items()}
        times = race({"amlfast": partial(amlfast.sample, path, 42), **peers}, rounds=2)
        memory = peak_megabytes(f"import pyarrow, amlfast; amlfast.sample({str(path)!r}, 42)")
        ratios = [f"{times[name] / times['amlfast']:.2f}x" for name in PEERS]
        yield [codec, f"{times['amlfast']:.2f} s", *ratios, f"{memory:.0f} MB"]


def from_frames(path):
    import pandas as pd

    for name, read in {"Arrow": pq.read_table, "pandas": pd.read_parquet, "Polars": pl.read_parquet}.items():
        sources = {"frame": read(path), "file": path}
        times = race({key: partial(amlfast.sample, source, 42) for key, source in sources.items()}, rounds=2)
        del sources
        yield [name, f"{times['frame']:.2f} s", f"{times['file'] / times['frame']:.2f}x"]


def write_wide(path, rows=500_000, features=100):
    random = np.random.default_rng(1)
    columns = {f"v{number}": random.normal(size=rows).round(4) for number in range(features)}
    pq.write_table(pa.table({**columns, "label": random.random(rows) < 0.001}), path, 100_000)


def wide_scores(path):
    from sklearn.metrics import roc_auc_score

    def peer():
        return roc_auc_score(*pl.read_parquet(path, columns=["label", "v0"]))

    for name, options in {"Scores": {}, "With a threshold, so with mistakes": {"threshold": 2}}.items():
        times = race({"amlfast": partial(amlfast.evaluate, path, scores="v0", **options), "peer": peer})
        yield [name, f"{times['amlfast']:.2f} s", f"{times['peer'] / times['amlfast']:.2f}x"]


def parquet(source=None):
    saved = saved_as_parquet(source or amlworld(LARGE).path)
    table("A balanced sample from Parquet", ["File", "amlfast", *PEERS, "Memory"], from_files(saved))
    table("From a frame in memory", ["Frame", "amlfast", "Beside its zstd file"], from_frames(saved["zstd"]))


def write_small_files(rows, folder, count=1000):
    folder.mkdir()
    for number, part in enumerate(pl.from_arrow(rows).iter_slices(len(rows) // count + 1)):
        part.write_parquet(folder / f"{number:04}.parquet")


def write_by_duckdb(rows, path, options=""):
    import duckdb

    duckdb.connect().register("payments", rows).sql(f"copy payments to '{path}' (format parquet{options})")


WRITERS = {
    "pandas": lambda rows, path: rows.to_pandas().to_parquet(path),
    "Polars": lambda rows, path: pl.from_arrow(rows).write_parquet(path),
    "DuckDB": write_by_duckdb,
    "DuckDB, Hive folders": partial(write_by_duckdb, options=", partition_by (payment_format)"),
    "One row group": lambda rows, path: pq.write_table(rows, path, len(rows)),
    "1,000 files": write_small_files,
}


def by_writer(rows):
    for name, write in WRITERS.items():
        with tempfile.TemporaryDirectory() as folder:
            write(rows, path := Path(folder, "rows.parquet"))
            times = race(
                {"amlfast": partial(amlfast.sample, path, 42), "peer": partial(polars_in_two_steps, path)}
            )
        yield [name, f"{times['amlfast']:.2f} s", f"{times['peer'] / times['amlfast']:.2f}x"]


def parquet_writers():
    rows = pq.read_table(saved_as_parquet(amlworld(LARGE // 10).path)["zstd"])
    table(
        "A tenth of the rows, as tools save them", ["Writer", "amlfast", "Polars, two steps"], by_writer(rows)
    )


def parquet_scores():
    rows = wide_scores(made("wide-scores.parquet", write_wide))
    table("Scoring one column of a hundred", ["", "amlfast", "Polars and scikit-learn, AUC alone"], rows)


BENCHES = [parquet, parquet_writers, parquet_scores]

if __name__ == "__main__":
    print(machine())
    parquet(*map(Path, sys.argv[1:]))
