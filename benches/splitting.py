"""`split` and `audit` against their peers.

A split by time checks every cell, cuts at the 60th and 80th percentile, and sees three files onto the
disk. The peers are also timed before they wait for the disk, which amlfast always does.
"""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import amlfast
import files
import peers
from sampling import LARGE
from timing import DATA, peak_megabytes, race, seconds, table, warm

PARTS = ("train", "validation", "test")
KINDS = {
    "time": {},
    "stratified": {"by": "stratified"},
    "group, by sender": {"by": "group", "key": "sender"},
    "time, undersampled": {"balance_train": "undersample"},
}


def polars_periods(t):
    first, second = t.quantile(0.6, "higher"), t.quantile(0.8, "higher")
    time = pl.col("t")
    return zip(PARTS, (time < first, time.is_between(first, second, "left"), time >= second), strict=True)


def polars_split(case, folder):
    """Holds the whole file, which is faster than reading it twice. It does not keep the rows' bytes."""
    frame = peers.polars_scan(case).collect(engine="streaming")
    sinks = [
        frame.lazy().filter(rows).sink_csv(folder / f"{name}.csv", lazy=True, quote_style="never")
        for name, rows in polars_periods(frame["t"])
    ]
    pl.collect_all(sinks, engine="streaming")


def polars_split_lines(case, folder):
    """Less work: it takes each line as one text, and checks no cell but the time."""
    lines = pl.scan_csv(case.path, separator="\x1f", quote_char=None, new_columns=["line"])
    time = pl.col("line").str.slice(0, 16).str.to_datetime("%Y/%m/%d %H:%M")
    frame = lines.with_columns(t=time).collect(engine="streaming")
    sinks = [
        frame.lazy()
        .filter(rows)
        .select("line")
        .sink_csv(folder / f"{name}.csv", lazy=True, quote_style="never")
        for name, rows in polars_periods(frame["t"])
    ]
    pl.collect_all(sinks, engine="streaming")


def duckdb_split(case, folder):
    where = (
        "t < getvariable('cuts')[1]",
        "t >= getvariable('cuts')[1] and t < getvariable('cuts')[2]",
        "t >= getvariable('cuts')[2]",
    )
    peers.duckdb_run(
        f"create table rows as from {peers.duckdb_table(case)}",
        "set variable cuts = (select quantile_disc(t, [0.6, 0.8]) from rows)",
        *(
            f"copy (from rows where {rows}) to '{folder / name}.csv'"
            for name, rows in zip(PARTS, where, strict=True)
        ),
    )


def ours(case, folder, **options):
    return amlfast.split(case.path, folder, progress=False, **options)


def copy(case, folder):
    shutil.copyfile(case.path, folder / "copy.csv")


def written(job, case):
    """The seconds until `job` returns, and until its files are on the disk."""

    def sync():
        for path in Path(folder).iterdir():
            with open(path, "rb+") as file:
                os.fsync(file.fileno())

    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        took = seconds(partial(job, case, Path(folder)))
        return took, took + seconds(sync)


def split_race(size, rounds):
    case = files.amlworld(size)
    warm(case.path)
    jobs = {
        "amlfast.split": ours,
        "Polars": polars_split,
        "DuckDB": duckdb_split,
        "Polars, lines unchecked": polars_split_lines,
        "bare copy": copy,
    }
    runs = [{name: written(job, case) for name, job in jobs.items()} for _ in range(rounds)]
    best = {name: [min(run[name][synced] for run in runs) for synced in (0, 1)] for name in jobs}
    own = best["amlfast.split"][1]
    rows = (
        [name, f"{synced:.2f}", f"{synced / own:.2f}x", f"{unsynced:.2f}", f"{unsynced / own:.2f}x"]
        for name, (unsynced, synced) in best.items()
    )
    header = ["", "Seconds", "Time against amlfast", "Before the disk has it, s", "Time against amlfast"]
    table(f"Split by time, {size // 10**6:,} MB", header, rows)


def split_small():
    split_race(files.SIZE, 5)


def split_large():
    split_race(LARGE, 2)


def split_kinds():
    def figures(size, options):
        case = files.amlworld(size)
        warm(case.path)
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            peak = peak_megabytes(
                f"import amlfast; amlfast.split({str(case.path)!r}, {folder!r}, **{options})"
            )
        return f"{written(partial(ours, **options), case)[1]:.2f}", f"{peak:.0f}"

    rows = (
        [name, *figures(files.SIZE, options), *figures(LARGE, options)] for name, options in KINDS.items()
    )
    table("Each kind of split", ["By", "300 MB, s", "Peak MB", "3 GB, s", "Peak MB"], rows)


def duckdb_audit(case, train, test):
    """The same counts, without examples. Loading each file once is faster than a scan per query."""
    sides = "select from_bank b, from_account a from {0} union all select to_bank, to_account from {0}"
    equal = ", ".join(f'"{name}"' for name in case.types)
    *_, duplicates, _, groups, group_rows, times, _ = peers.duckdb_run(
        f"create table train as from {peers.duckdb_table(case, train)}",
        f"create table test as from {peers.duckdb_table(case, test)}",
        f"select count(*) from test semi join train using ({equal})",
        f"create table shared as from (select distinct * from ({sides.format('test')})) "
        f"semi join ({sides.format('train')}) using (b, a)",
        "select count(*) from shared",
        "select count(*) from test where (from_bank, from_account) in (select (b, a) from shared) "
        "or (to_bank, to_account) in (select (b, a) from shared)",
        "select count(*) from test where t <= (select max(t) from train)",
        "select (select avg(label) from train), (select avg(label) from test)",
    )
    return tuple(rows[0][0] for rows in (duplicates, groups, group_rows, times))


def our_audit(train, test):
    found = amlfast.audit(train, test, progress=False)
    return found.duplicate_rows, found.shared_groups, found.shared_group_rows, found.time_overlap


def audit_race(size, rounds):
    case = files.amlworld(size)

    def row(name, train, test):
        warm(train, test)
        counts = set()
        jobs = {"ours": partial(our_audit, train, test), "DuckDB": partial(duckdb_audit, case, train, test)}
        best = race({who: lambda job=job: counts.add(job()) for who, job in jobs.items()}, rounds)
        assert len(counts) == 1, counts
        peak = peak_megabytes(f"import amlfast; amlfast.audit({str(train)!r}, {str(test)!r})")
        return (
            name,
            f"{best['ours']:.2f}",
            f"{best['DuckDB']:.2f}",
            f"{best['DuckDB'] / best['ours']:.2f}x",
            f"{peak:.0f}",
        )

    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        parts = ours(case, folder, shares=(0.8, 0.2))
        train, test = parts["train"].path, parts["test"].path
        pairs = {"a clean 80/20 split": (train, test), "every test row a duplicate": (case.path, test)}
        rows = (row(name, *pair) for name, pair in pairs.items())
        header = ["Files", "amlfast, s", "DuckDB, s", "Time against amlfast", "amlfast's peak MB"]
        table(f"Audit, {size // 10**6:,} MB", header, rows)


def audit_small():
    audit_race(files.SIZE, 3)


def audit_large():
    audit_race(LARGE, 1)


BENCHES = [split_small, split_large, split_kinds, audit_small, audit_large]
