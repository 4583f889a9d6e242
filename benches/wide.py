"""`sample` on inputs of other sizes and kinds, against the faster of Polars and xan."""

import os
import sys
from dataclasses import replace
from functools import partial

import polars as pl

import amlfast
import files
import peers
from amlfast import engine
from amlfast.engine.protocol import Draw
from sampling import LARGE, sample, xan
from timing import command, peak_megabytes, race, table, warm

HUGE = 17_000_000_000


def polars_draw(case, per_class):
    """For a sample so large that its values, as Python objects, are much of the cost. A hash stands
    in for the reservoirs, and is told the share of rows that will do."""
    mixed = pl.col("id").hash(42)
    rows = peers.polars_scan(case).with_row_index("id").filter(mixed % 8 == 0).collect(engine="streaming")
    return rows.sort(mixed).group_by(case.label).head(per_class).to_dict(as_series=False)


def xan_shards(paths):
    script = 'xan cat rows "$@" | xan sample 150 -g 10 --seed 42'
    return command("sh", "-c", script, "sh", *paths)


def evicting(job, path):
    def run():
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        job()

    return run


def contests():
    """Each input's name, our job, and the peers' jobs."""

    def usual(case, **options):
        warm(case.path)
        return partial(sample, case.path, **case.options, **options), peers.polars_forms(case) | xan(case)

    for size, name in [(1_000_000, "1 MB"), (30_000_000, "30 MB")]:
        yield name, *usual(files.amlworld(size))
    for name, case in files.real_excerpts():
        yield f"real {name}, repeated to 300 MB", *usual(case)

    case = files.amlworld(base_rate=0.5)
    others = {"Polars": partial(polars_draw, case, 100_000), **xan(case, 100_000)}
    yield "`per_class=100000`, 300 MB", usual(case, per_class=100_000)[0], others

    paths = files.shards()
    warm(*paths)
    case = replace(files.amlworld(), path=paths)
    others = peers.polars_forms(case) | {name: xan_shards(paths) for name in xan(case)}
    yield "2,000 shards of 150 kB", partial(sample, paths[0].parent), others


def against(name, ours, others, rounds=5):
    best = race({"ours": ours, **others}, rounds, 2.0)
    took, fastest = best.pop("ours"), min(best, key=best.get)
    return name, f"{took * 1000:,.1f}", fastest.split(",")[0], f"{best[fastest] / took:.1f}x"


HEADER = ["Input", "amlfast, ms", "Fastest peer", "Its time against amlfast"]


def wide():
    table("Other sizes and sources", HEADER, (against(*contest) for contest in contests()))


def cold():
    case = files.amlworld(LARGE)
    jobs = {
        "amlfast": partial(sample, case.path),
        "bare read": partial(peers.bare_read, case.path),
        "Polars": partial(peers.polars_check, case),
    }
    best = race({name: evicting(job, case.path) for name, job in jobs.items()})
    table(
        "3 GB, not in the page cache", ["", "Seconds"], ([name, f"{took:.2f}"] for name, took in best.items())
    )


def huge():
    def row(size):
        case = files.amlworld(size)
        warm(case.path)
        jobs = {"ours": partial(sample, case.path), "Polars": partial(peers.polars_check, case)}
        # The page cache may take several readings to keep all of the largest file.
        best = race(jobs, patience=60)
        memory = peak_megabytes(f"import amlfast; amlfast.sample({str(case.path)!r}, 42)")
        speed = case.path.stat().st_size / best["ours"] / 1e9
        ratio = best["Polars"] / best["ours"]
        return f"{size / 1e9:g} GB", f"{best['ours']:.2f}", f"{speed:.1f}", f"{ratio:.1f}x", f"{memory:.0f}"

    header = ["File", "Seconds", "GB/s", "Polars", "Peak MB of the process"]
    table("Growth with size", header, map(row, (files.SIZE, LARGE, HUGE)))


def serial_share():
    """What threads cannot share: set-up, making the rows, and the draws, which are replayed alone."""
    path = files.amlworld(LARGE).path
    warm(path)
    found = amlfast.check(path, progress=False).population
    period = bytes(found.rows // found.positives - 1) + b"\1"
    block = period * 256

    def draws():
        scan = engine.new_scan(Draw(42, (150, 150, 0), sys.maxsize), 0, 1, 1 << 18)
        for _ in range(found.rows // len(block)):
            scan.replay(block, b"")

    small = files.amlworld(2_000_000, 0.01).path
    jobs = {"whole": partial(sample, path, threads=1), "draws": draws, "fixed": partial(sample, small)}
    best = race(jobs, 5)
    share = (best["draws"] + best["fixed"]) / best["whole"]
    rows = [
        ["One thread, whole call", f"{best['whole'] * 1000:.0f} ms"],
        ["Counting and drawing, in file order", f"{best['draws'] * 1000:.0f} ms"],
        ["Set-up and making the rows", f"{best['fixed'] * 1000:.0f} ms"],
        ["Serial share", f"{share:.1%}"],
        ["Amdahl's limit on 32 cores", f"{1 / (share + (1 - share) / 32):.0f}x one thread"],
    ]
    table("The serial share on 3 GB", ["", ""], rows)


BENCHES = [wide, cold, huge, serial_share]
