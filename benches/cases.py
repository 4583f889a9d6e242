"""`sample(history=20)` against a plain sample, and against the same job as a query."""

from functools import partial

import polars as pl

import amlfast
import files
import peers
from sampling import LARGE, sample
from timing import peak_megabytes, race, table, warm

SIDES = [("from", "to", "paid", "paid_in"), ("to", "from", "received", "received_in")]


def with_polars(case, per_class=150):
    """Two streaming passes. Its sample is by a hash, which is cheaper than a reservoir."""
    rows = peers.polars_scan(case).with_row_index("id")
    mixed = pl.col("id").hash(42)
    likely = rows.filter((pl.col("label") == 1) | (mixed % (600_000 // per_class) == 0)).collect(
        engine="streaming"
    )
    drawn = likely.sort(mixed).group_by("label").head(per_class)
    asked = pl.concat(
        drawn.select(case="id", side=pl.lit(own), cutoff="t", bank=f"{own}_bank", account=f"{own}_account")
        for own, *_ in SIDES
    )
    accounts = asked["account"].implode()
    near = rows.filter(pl.col("from_account").is_in(accounts) | pl.col("to_account").is_in(accounts))
    near = near.collect(engine="streaming").lazy()
    events = pl.concat(
        near.select(
            *("id", "t"),
            bank=f"{own}_bank",
            account=f"{own}_account",
            amount=amount,
            currency=currency,
            other=pl.struct(b=f"{other}_bank", a=f"{other}_account").hash(),
            role=pl.lit(own),
        )
        for own, other, amount, currency in SIDES
    )
    past = events.join(asked.lazy(), on=["bank", "account"]).filter(pl.col("t") < pl.col("cutoff"))
    latest = past.group_by("case", "side").agg(
        pl.col("id").top_k_by(["t", "id"], 20), pl.col("other").n_unique()
    )
    totals = past.group_by("case", "side", "role", "currency").agg(pl.len(), pl.col("amount").sum())
    return pl.collect_all([latest.explode("id").join(near, on="id"), totals], engine="streaming")


def with_duckdb(case):
    source = peers.duckdb_table(case)
    events = " union all ".join(
        f"select rowid id, t, {own}_bank bank, {own}_account account, {amount} amount, {currency} currency, "
        f"hash({other}_bank, {other}_account) other, '{own}' as role from near"
        for own, other, amount, currency in SIDES
    )
    asked = " union all ".join(
        f"select rowid * 2 + {side} question, t cutoff, {own}_bank bank, {own}_account account from drawn"
        for side, (own, *_) in enumerate(SIDES)
    )
    mixed = "hash(t, from_account, paid)"
    return peers.duckdb_run(
        f"create table drawn as from {source} where label = 1 or {mixed} % 4096 = 0 "
        f"qualify row_number() over (partition by label order by {mixed}) <= 150",
        f"create table asked as {asked}",
        f"create table near as from {source} where from_account in (select account from asked) "
        "or to_account in (select account from asked)",
        f"create view past as from ({events}) join asked using (bank, account) where t < cutoff",
        "select * from (select question, unnest(max_by(id, epoch(t)::bigint * 100000000 + id, 20)) id, "
        "approx_count_distinct(other) from past group by question) join near on id = near.rowid",
        "select question, role, currency, count(*), sum(amount) from past group by all",
    )


def history():
    case = files.amlworld(LARGE)
    warm(case.path)
    ours = partial(sample, case.path, history=20)
    jobs = {"`history=20`": ours, "plain `sample`": partial(sample, case.path)}
    best = race({**jobs, "Polars": partial(with_polars, case), "DuckDB": partial(with_duckdb, case)}, 5)
    memory = peak_megabytes(f"import amlfast; amlfast.sample({str(case.path)!r}, 42, history=20)")
    rows = ([name, f"{took:.2f}", f"{took / best['`history=20`']:.2f}x"] for name, took in best.items())
    table(f"History on 3 GB, in {memory:.0f} MB", ["", "Seconds", "Time against `history=20`"], rows)


def history_growth():
    """The rows of a sample become dicts when they are read, so that is timed too."""
    case = files.amlworld(600_000_000, 0.005)
    warm(case.path)

    def row(size):
        plain = partial(amlfast.sample, case.path, 1, size)
        ours = partial(plain, history=20)
        jobs = {"ours": ours, "plain": plain, "Polars": partial(with_polars, case, size)}
        best = race({**jobs, "read": lambda: ours().table}, 2)
        ratios = (best["ours"] / best["plain"], best["Polars"] / best["ours"], best["Polars"] / best["read"])
        return [f"{size:,}", f"{best['ours']:.2f}", *(f"{ratio:.1f}x" for ratio in ratios)]

    header = [
        "`per_class`",
        "Seconds",
        "Time against a plain sample",
        "Speed against Polars",
        "With all dicts",
    ]
    table("`history=20` on 600 MB", header, map(row, (150, 1500, 5000, 15000)))


BENCHES = [history, history_growth]
