"""`profile` against Polars and DuckDB.

Each peer computes, by class: missing counts and approximate distinct counts of every column; range,
mean, deviation, quantiles, histogram and outliers of the numeric ones; the rows of each category and
each day; the commonest values of the other columns; and the correlations. It is told in advance which
columns are categories, and it neither checks the order of the rows nor searches for a rule.
"""

import itertools
import os
import pickle
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import polars as pl

import amlfast
import files
import peers
import polars_profile
from polars_profile import STEPS
from sampling import LARGE
from timing import DATA, command, peak_megabytes, race, table, warm
from wide import HEADER, against

# Past this many columns only Polars' queries one by one are timed. All at once they exhaust memory, and
# DuckDB takes longer.
WIDE = 40
FORMS = [
    "non-ASCII text",
    "Sparkov",
    "ULB",
    "Elliptic (2 narrow columns)",
    "394 sparse columns",
    "long quoted text with newlines",
]
DUCKDB_TYPES = peers.DUCKDB_TYPES | {
    **dict.fromkeys((pl.Int8, pl.Int32, pl.Int64), "BIGINT"),
    pl.Date: "DATE",
    pl.Time: "TIME",
}


def work_of(case, source):
    """What amlfast finds each column to be."""
    found = amlfast.profile(source, progress=False, **case.options)
    names = [name for name in case.types if name != case.label]
    titles = names if case.types == files.AMLWORLD else [each.title for each in found.columns.values()]
    columns = dict(zip(titles, found.columns.values(), strict=True))
    days = [name for name, each in columns.items() if each.kind in ("date", "datetime")]
    return SimpleNamespace(
        label=case.label,
        labels=peers.polars_scan(case).head(20_000).collect()[case.label].unique().to_list(),
        numbers=[name for name, each in columns.items() if each.all.numbers],
        moments=[name for name, each in columns.items() if isinstance(each.all.minimum, str)],
        categories=[name for name, each in columns.items() if each.all.distinct.exact],
        crowded=[name for name, each in columns.items() if not each.all.distinct.exact],
        day=days[0] if days and found.periods else None,
    )


def duckdb_query(work, case, commonest=True):
    def each(form, names):
        return [form.format(f'"{name}"') for name in names]

    parts = each("count({})", work.crowded + work.categories)
    parts += each("approx_count_distinct({})", work.crowded)
    parts += each("approx_top_k({}, 10)", work.crowded * commonest)
    parts += each("min({0}), max({0})", work.numbers + work.moments)
    parts += each("avg({0}), stddev({0})", work.numbers)
    measures = [name for name in work.numbers if name in work.crowded]
    parts += each(f"histogram(floor(log2(abs({{}}) + 1e-300) * {STEPS})::int)", measures)
    parts += each("histogram({})", work.categories) + each("histogram({}::date)", filter(None, [work.day]))
    pairs = itertools.combinations(work.numbers, 2)
    parts += [f'covar_pop("{a}", "{b}")' for a, b in pairs]
    columns = {name: DUCKDB_TYPES.get(kind, "TIMESTAMP") for name, kind in case.types.items()}
    paths = [str(path) for path in (case.path if isinstance(case.path, list) else [case.path])]
    source = (
        f"""read_csv({paths}, header=true, auto_detect=false, quote='"', escape='"', columns={columns})"""
    )
    return f'select "{case.label}", {", ".join(parts)} from {source} group by 1'


def contenders(case, source, commonest=True):
    work = work_of(case, source)
    polars = partial(polars_profile.profile, work, peers.polars_scan(case), commonest)
    jobs = {"Polars, in memory": partial(polars, at_once=False)}
    if len(case.types) <= WIDE:
        jobs["Polars, all queries at once"] = partial(polars, at_once=True)
        jobs["DuckDB"] = partial(peers.duckdb_run, duckdb_query(work, case, commonest))
    return jobs


def ours(case, source=None):
    """Asking for every column has all their figures worked out, as the peer's are."""
    return lambda: dict(amlfast.profile(source or case.path, progress=False, **case.options).columns)


def profile():
    def rows(size):
        case = files.amlworld(size)
        warm(case.path)
        jobs = {"amlfast.profile": ours(case), **contenders(case, case.path)}
        if size == files.SIZE:
            less = contenders(case, case.path, commonest=False)
            jobs |= {f"{name}, without commonest values": job for name, job in less.items()}
        else:
            del jobs["Polars, all queries at once"]
        best = race(jobs, patience=3.5)
        peak = peak_megabytes(f"import amlfast; amlfast.profile({str(case.path)!r})")
        for name, took in best.items():
            ratio, memory = took / best["amlfast.profile"], f"{peak:.0f}" * name.startswith("amlfast")
            yield f"{size // 10**6:,} MB", name, f"{took:.2f}", f"{ratio:.1f}x", memory

    header = ["File", "", "Seconds", "Time against amlfast", "Peak MB"]
    table("Profiling an AMLworld-shaped file", header, itertools.chain(rows(files.SIZE), rows(LARGE)))


def as_commands(case):
    """Whole processes, with their start-up."""
    script, saved = shutil.which("amlfast", path=os.path.dirname(sys.executable)), DATA / "polars-job.pickle"
    jobs = contenders(case, case.path)
    saved.write_bytes(pickle.dumps(jobs["Polars, in memory"]))
    load = f"pickle.load(open({str(saved)!r}, 'rb'))"
    programs = {
        "Polars": f"import pickle, sys; sys.path.append({str(Path(__file__).parent)!r}); {load}()",
        "DuckDB": f"import duckdb; duckdb.sql({jobs['DuckDB'].args[0]!r}).fetchall()",
    }
    others = {name: command(sys.executable, "-c", code) for name, code in programs.items()}
    return command(sys.executable, script, "profile", case.path), others


def contests():
    """Each input's name, and what makes our job and the peers' jobs."""

    def usual(make):
        warm((case := make()).path)
        return ours(case), contenders(case, case.path)

    def shards():
        warm(*(paths := files.shards()))
        case = replace(files.amlworld(), path=paths)
        return ours(case, paths[0].parent), contenders(case, paths[0].parent)

    small = partial(files.amlworld, 1_000_000)
    return {name: partial(usual, files.FORMS[name]) for name in FORMS} | {
        "2,000 shards of 150 kB": shards,
        "2,000 columns of 100 rows": partial(usual, partial(files.many_columns, 2000)),
        "1 MB": partial(usual, small),
        "1 MB, as a command": lambda: as_commands(small()),
        "300 MB, as a command": lambda: as_commands(files.amlworld()),
    }


def profile_wide():
    rows = (against(name, *jobs(), rounds=3) for name, jobs in contests().items())
    table("Profiling other inputs, 300 MB each unless stated", HEADER, rows)


BENCHES = [profile, profile_wide]
