"""`executor=` on a local Dask cluster, and what the driver's share predicts for a large one."""

import logging
import pickle
import time
from concurrent.futures import Executor, Future
from functools import partial

import numpy as np

import files
from sampling import LARGE, sample
from timing import race, table, warm

TYPES = {
    "t": "timestamp[s][pyarrow]",
    "from_bank": "uint32[pyarrow]",
    "from_account": "string[pyarrow]",
    "to_bank": "uint32[pyarrow]",
    "to_account": "string[pyarrow]",
    "received": "float64",
    "received_in": "string[pyarrow]",
    "paid": "float64",
    "paid_in": "string[pyarrow]",
    "format": "string[pyarrow]",
    "label": "uint8",
}


def read_block(path, start, stop):
    """pyarrow's reader, with the types given, is far faster than `dd.read_csv` on pandas' own."""
    import pandas as pd
    import pyarrow as pa
    from pyarrow import csv

    with open(path, "rb") as file:
        file.seek(start)
        file.readline()
        data = file.read(stop - file.tell()) + file.readline()
    types = {
        name: getattr(pd.api.types.pandas_dtype(kind), "pyarrow_dtype", kind) for name, kind in TYPES.items()
    }
    types |= {name: pa.string() for name, kind in TYPES.items() if kind.startswith("string")}
    convert = csv.ConvertOptions(column_types=types, timestamp_parsers=["%Y/%m/%d %H:%M"])
    read = csv.read_csv(
        pa.BufferReader(data), csv.ReadOptions(use_threads=False, column_names=list(TYPES)), None, convert
    )
    return read.to_pandas(types_mapper=pd.ArrowDtype)


def smallest_keys(frame):
    frame = frame.assign(key=np.random.default_rng().random(len(frame)))
    return frame.loc[
        [*frame.key[frame.label == 1].nsmallest(150).index, *frame.key[frame.label == 0].nsmallest(150).index]
    ]


def with_dask_dataframe(path, client, block=64 << 20):
    import dask.dataframe as dd

    starts = range(0, path.stat().st_size, block)
    frame = dd.from_map(
        partial(read_block, path), starts, [start + block for start in starts], meta=read_block(path, 0, 999)
    )
    found = client.compute(frame.map_partitions(smallest_keys), sync=True)
    return found.sort_values("key").groupby("label").head(150)


class Metered(Executor):
    """Runs each task at once, and keeps apart its time and the size of its result."""

    seconds = returned = tasks = 0

    def submit(self, job):
        sent, started = pickle.dumps(job), time.perf_counter()
        result = pickle.dumps(pickle.loads(sent)())
        self.seconds += time.perf_counter() - started
        self.returned, self.tasks = self.returned + len(result), self.tasks + 1
        (future := Future()).set_result(pickle.loads(result))
        return future


def scale_out():
    from distributed import Client, LocalCluster

    path = files.amlworld(LARGE).path
    warm(path)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        jobs = {
            "two Dask workers": partial(sample, path, executor=client),
            "two local threads": partial(sample, path, threads=2),
        }
        best = race({**jobs, "`dask.dataframe`": partial(with_dask_dataframe, path, client)}, 5)
    rows = ([name, f"{took:.2f}", f"{took / best['two Dask workers']:.2f}x"] for name, took in best.items())
    table("Dask on 3 GB", ["", "Seconds", "Time against two workers"], rows)

    def metered():
        executor, started = Metered(), time.perf_counter()
        sample(path, executor=executor)
        return (
            time.perf_counter() - started - executor.seconds,
            executor.seconds,
            executor.returned,
            executor.tasks,
        )

    (driver, workers, returned, tasks), size = min(metered() for _ in range(3)), path.stat().st_size / 1e9
    rows = [
        ["The driver's own time per GB", f"{driver / size * 1000:.1f} ms"],
        ["Workers' time per GB", f"{workers / size * 1000:.0f} ms"],
        ["The driver's serial share", f"{driver / (driver + workers):.1%}"],
        ["Returned per GB", f"{returned / size / 1000:.0f} kB"],
        ["Tasks per GB", f"{tasks / size:.0f}"],
        ["Projected for 100 workers on 400 GB", f"{(driver + workers / 100) / size * 400:.1f} s"],
    ]
    table("What the driver does", ["", ""], rows)


BENCHES = [scale_out]
