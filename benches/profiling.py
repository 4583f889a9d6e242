"""`profile` against Polars and DuckDB.

Each peer computes, by class: missing counts and approximate distinct counts of every column; range,
mean, deviation, quantiles, histogram and outliers of the numeric ones; the rows of each category and
each day; the commonest values of the other columns; and the correlations. It is told in advance which
columns are categories, and it neither checks the order of the rows nor searches for a rule.
"""

import itertools
from functools import partial

import polars as pl

import amlfast
import files
import peers
from timing import peak_megabytes, race, table, warm

LARGE = 3_000_000_000
NUMBERS = ["received", "paid"]
CATEGORIES = ["received_in", "paid_in", "format"]
CROWDED = ["t", "from_bank", "from_account", "to_bank", "to_account", *NUMBERS]
PAIRS = list(itertools.combinations([*NUMBERS, "label"], 2))
# Buckets in each doubling of a number: about as many as amlfast keeps for these files.
STEPS = 64


def polars_queries(rows, commonest):
    def plain(frame):
        numbers = pl.col(NUMBERS)
        return frame.select(
            pl.len(),
            pl.col(CROWDED + CATEGORIES).null_count().name.suffix(" missing"),
            pl.col(CROWDED).to_physical().approx_n_unique().name.suffix(" distinct"),
            pl.col("t", *NUMBERS).min().name.suffix(" min"),
            pl.col("t", *NUMBERS).max().name.suffix(" max"),
            numbers.mean().name.suffix(" mean"),
            numbers.std().name.suffix(" deviation"),
        )

    def counts(*keys):
        return rows.group_by("label", *keys).len()

    # Quantiles, histogram and outliers all follow from counts in logarithmic buckets, as in amlfast.
    queries = [plain(rows.filter(pl.col("label") == label)) for label in (0, 1)]
    queries += [
        counts((pl.col(name).log(2) * STEPS).floor().cast(pl.Int32, strict=False)) for name in NUMBERS
    ]
    queries += [counts(pl.col("t").dt.date()), counts(*CATEGORIES)]
    queries += [rows.select(pl.corr(a, b).alias(f"{a} {b}") for a, b in PAIRS)]
    for name, label in itertools.product(CROWDED * commonest, (0, 1)):
        queries.append(rows.filter(pl.col("label") == label).group_by(name).len().top_k(10, by="len"))
    return queries


def polars_streaming(case, commonest=True):
    return pl.collect_all(polars_queries(peers.polars_scan(case), commonest), engine="streaming")


def polars_in_memory(case, commonest=True):
    rows = peers.polars_scan(case).collect(engine="streaming").lazy()
    return [query.collect(engine="streaming") for query in polars_queries(rows, commonest)]


def duckdb_profile(case, commonest=True):
    parts = [f"count({name})" for name in CROWDED + CATEGORIES]
    parts += [f"approx_count_distinct({name})" for name in CROWDED]
    parts += [f"approx_top_k({name}, 10)" for name in CROWDED * commonest]
    parts += [f"{figure}({name})" for name in ["t", *NUMBERS] for figure in ("min", "max")]
    parts += [f"{figure}({name})" for name in NUMBERS for figure in ("avg", "stddev")]
    parts += [f"histogram(floor(log2({name} + 1e-300) * {STEPS})::int)" for name in NUMBERS]
    parts += [f"histogram({name})" for name in ["t::date", *CATEGORIES]]
    parts += [f"covar_pop({NUMBERS[0]}, {NUMBERS[1]})"]
    return peers.duckdb_run(
        f"select label, {', '.join(parts)} from {peers.duckdb_table(case)} group by label"
    )


def profile():
    def rows(size):
        case = files.amlworld(size)
        warm(case.path)
        jobs = {"amlfast.profile": partial(amlfast.profile, case.path, progress=False)}
        for name, peer in {"Polars": polars_streaming, "DuckDB": duckdb_profile}.items():
            jobs[name] = partial(peer, case)
            jobs[f"{name}, without commonest values"] = partial(peer, case, commonest=False)
        best = race(jobs)
        peak = peak_megabytes(f"import amlfast; amlfast.profile({str(case.path)!r})")
        for name, took in best.items():
            ratio, memory = took / best["amlfast.profile"], f"{peak:.0f}" * name.startswith("amlfast")
            yield f"{size // 10**6:,} MB", name, f"{took:.2f}", f"{ratio:.1f}x", memory

    header = ["File", "", "Seconds", "Time against amlfast", "Peak MB"]
    table("Profiling an AMLworld-shaped file", header, itertools.chain(rows(files.SIZE), rows(LARGE)))


BENCHES = [profile]
