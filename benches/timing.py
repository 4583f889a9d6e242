"""Timing contenders side by side, and printing the ratios as a Markdown table."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(os.environ.get("AMLFAST_BENCH_DATA") or Path(__file__).parent / "data")


def seconds(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def race(jobs, rounds=3, patience=5.0):
    """The best time of each job. They take turns, and one slower than `patience` runs only once."""
    best = {}
    for _ in range(rounds):
        for name, job in jobs.items():
            if best.get(name, 0) < patience:
                best[name] = min(best.get(name, float("inf")), seconds(job))
    return best


def command(*words):
    return lambda: subprocess.run([*map(str, words)], stdout=subprocess.DEVNULL, check=True)


def warm(*paths):
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            while file.read(1 << 24):
                pass


def peak_megabytes(code):
    """The peak resident memory of a fresh Python process that runs `code`. Linux only."""
    report = "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    output = subprocess.run([sys.executable, "-c", f"{code}\n{report}"], capture_output=True, check=True)
    return int(output.stdout.split()[-1]) * 1024 / 1e6


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    return f"{cpu}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---|{'---:|' * (len(header) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
