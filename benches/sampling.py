"""`sample` against its peers."""

import os
import shutil
import sys
import warnings
from functools import partial
from unittest import mock

import amlfast
import files
import peers
from timing import command, race, table, warm

LARGE = 3_000_000_000


def sample(path, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", amlfast.RejectedRowsWarning)
        warnings.simplefilter("ignore", amlfast.ShortClassWarning)
        return amlfast.sample(path, 42, progress=False, **options)


def with_environment(job, **variables):
    return mock.patch.dict(os.environ, variables)(lambda: job())


def xan(case, per_class=150):
    """From crates.io. It checks no cell."""
    words = ["sample", per_class, "-g", list(case.types).index(case.label), "--seed", 42]
    delimiter = case.polars_options.get("separator", ",")
    return (
        {"xan sample -g": command("xan", *words, "-d", delimiter, case.path)} if shutil.which("xan") else {}
    )


def headline():
    case = files.amlworld(LARGE)
    warm(case.path)
    ours = partial(sample, case.path)
    best = race(
        {
            "amlfast.sample": ours,
            "amlfast sample (command)": command(
                sys.executable, "-m", "amlfast", "sample", case.path, "--seed", 42
            ),
            "amlfast.sample, one thread": partial(ours, threads=1),
            "amlfast.sample, AVX2 kernel": with_environment(ours, AMLFAST_KERNEL="avx2"),
            "amlfast.sample, SSE2 kernel": with_environment(ours, AMLFAST_KERNEL="sse2"),
            "Polars": partial(peers.polars_check, case),
            **xan(case),
            "DuckDB": partial(peers.duckdb_check, case),
            "pandas": partial(peers.pandas_check, case),
            "bare read": partial(peers.bare_read, case.path),
        },
        rounds=5,
    )
    size = case.path.stat().st_size / 1e9
    rows = (
        [name, f"{took:.2f}", f"{size / took:.2f}", f"{took / best['amlfast.sample']:.2f}x"]
        for name, took in best.items()
    )
    table("A 3 GB AMLworld-shaped file", ["", "Seconds", "GB/s", "Time against amlfast"], rows)


def twin():
    path = files.amlworld(files.SIZE // 10).path
    ours = with_environment(partial(sample, path), AMLFAST_BACKEND="python")
    best = race({"twin": ours, "csv": partial(peers.csv_loop, path)})
    row = ["30 MB", f"{best['twin']:.2f}", f"{best['csv']:.2f}", f"{best['twin'] / best['csv']:.1f}x"]
    table("The pure-Python twin", ["File", "Twin, s", "`csv.reader` loop, s", "Time against the loop"], [row])


def forms():
    def row(name):
        case = files.FORMS[name]()
        warm(case.path)
        ours = partial(sample, case.path, **case.options)
        best = race({"ours": ours, **peers.polars_forms(case), **xan(case)}, 5, 1.0)
        best = {"Polars": min(best.pop(form) for form in peers.polars_forms(case)), **best}
        took = best.pop("ours")
        return (
            name,
            f"{case.path.stat().st_size / took / 1e9:.1f}",
            *(f"{peer / took:.1f}x" for peer in best.values()),
        )

    table("Other forms and data sets, 300 MB each", ["File", "GB/s", "Polars", "xan"], map(row, files.FORMS))


def archives():
    tools = {
        "gz": ["igzip -t", "pigz -t", "gzip -t"],
        "zip": ["7z t -bso0", "unzip -tqq"],
        "zst": ["zstd -tq"],
        "xz": ["xz -t -T0"],
        "bz2": ["lbzip2 -t", "bzip2 -t"],
    }

    def row(suffix):
        path = files.packed(suffix)
        alone = {
            tool.split()[0]: command(*tool.split(), path)
            for tool in tools[suffix]
            if shutil.which(tool.split()[0])
        }
        best = race({"ours": partial(sample, path), **alone})
        took, fastest = best.pop("ours"), min(best, key=best.get)
        return suffix, f"{took:.2f}", fastest, f"{best[fastest]:.2f}", f"{took / best[fastest]:.2f}x"

    header = ["Packing", "amlfast, s", "Fastest decompressor", "Alone, s", "Time against it"]
    table("Compressed input", header, map(row, tools))


def start_up():
    path = files.amlworld(1_000_000).path
    script = shutil.which("amlfast", path=os.path.dirname(sys.executable))
    whole = command(sys.executable, script, "sample", path, "--seed", 42, "--per-class", 3)
    best = race(
        {
            "`amlfast sample` on 1 MB": whole,
            "`import polars`": command(sys.executable, "-c", "import polars"),
        },
        10,
    )
    table(
        "Start-up", ["Process", "Milliseconds"], ([name, f"{took * 1000:.0f}"] for name, took in best.items())
    )


BENCHES = [headline, twin, forms, archives, start_up]
