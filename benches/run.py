"""Prints the tables of docs/performance.md. Name some benchmarks to run only those."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import amlfast
import cases
import functions
import judging
import parquet
import profiles
import sampling
import scale
import splitting
import strata
import wide
from amlfast.engine import kernel
from timing import machine


def scoring():
    """In a process of its own, whose peak memory it measures."""
    print("\n### Scoring\n", flush=True)
    subprocess.call([sys.executable, Path(__file__).with_name("scoring.py")])


BENCHES = {
    bench.__name__: bench
    for module in (
        sampling,
        strata,
        wide,
        parquet,
        cases,
        profiles,
        splitting,
        scale,
        functions,
        judging,
    )
    for bench in module.BENCHES
} | {"scoring": scoring}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - BENCHES.keys():
        sys.exit(f"No benchmark is called {', '.join(unknown)}. There are: {', '.join(BENCHES)}.")
    peers = ", ".join(f"{name} {version(name)}" for name in ("polars", "duckdb", "pandas"))
    print(f"{machine()}. amlfast {amlfast.__version__} with the {kernel()} kernel; {peers}.")
    for name in sys.argv[1:] or BENCHES:
        BENCHES[name]()
