"""`sample(history=20)` against a plain sample, and against the same job as a query."""

import os
import re
import statistics
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import polars as pl

import amlfast
import files
import peers
from amlfast.cases.cells import cell_text, duration_text
from amlfast.judging.prompts import DEFAULT_PROMPT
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
    table("`history=20` on 600 MB", header, map(row, (150, 1500, 5000)))


def real_excerpt():
    """HI-Small's laundering rows among others, and its patterns, in the folder AMLFAST_BENCH_AMLWORLD."""
    folder = Path(os.environ["AMLFAST_BENCH_AMLWORLD"])
    return folder / "HI-Small_all_positives.csv", folder / "HI-Small_Patterns.txt"


def shown_ids(row, text):
    """The earlier rows that have a line in a case's text, told by their age and amount."""
    lines = Counter(re.findall(r"^(.+) before: \S+ ([^\s,]+)", text, re.MULTILINE))
    now, found = datetime.fromisoformat(row["timestamp"]), set()
    for each in (each for part in row["history"].values() for each in part["transactions"]):
        age = (now - datetime.fromisoformat(each["timestamp"])) // timedelta(microseconds=1)
        if lines[duration_text(age), cell_text(each["amount_paid"])]:
            found.add(each["id"])
    return found


def hops():
    """How much of its own scheme a laundering row's case shows."""
    path, patterns = real_excerpt()
    kinds = ("scatter-gather", "cycle", "all")

    def row(count):
        drawn = amlfast.sample(path, 1, 5177, negatives=1, history=20, hops=count, patterns=patterns)
        cases = [(row, case) for row, case in zip(drawn, drawn.cases(), strict=True) if row["scheme"]]
        schemes, shares = defaultdict(list), defaultdict(list)
        for row, _ in cases:
            schemes[row["scheme"]].append(row)
        for row, case in cases:
            earlier = {each["id"] for each in schemes[row["scheme"]] if each["timestamp"] < row["timestamp"]}
            for kind in (row["typology"], "all") if earlier else ():
                shares[kind].append((len(earlier & shown_ids(row, case["input"])), len(earlier)))
        means = (statistics.mean(shown / all_ for shown, all_ in shares[kind]) for kind in kinds)
        pooled = (
            sum(each[0] for each in shares[kind]) / sum(each[1] for each in shares[kind]) for kind in kinds
        )
        return [count, *(f"{mean:.1%} ({pool:.1%})" for mean, pool in zip(means, pooled, strict=True))]

    title = "Earlier rows of its scheme in a case's text: the mean over cases (and pooled)"
    table(title, ["`hops`", *kinds], map(row, (1, 2, 3)))


def tokens():
    """The default prompt with each case, by two real tokenizers."""
    from tokenizers import Tokenizer

    rows = []
    for count in (1, 3):
        drawn = amlfast.sample(real_excerpt()[0], 42, history=20, hops=count)
        texts = [case["input"] for case in drawn.cases()]
        for name in ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"):
            tokenizer = Tokenizer.from_pretrained(name)
            sizes = [len(tokenizer.encode(text)) for text in texts]
            longest = max(len(tokenizer.encode(DEFAULT_PROMPT.replace("{case}", text))) for text in texts)
            means = (
                statistics.mean(
                    size for size, label in zip(sizes, drawn.labels, strict=True) if label == wanted
                )
                for wanted in (0, 1)
            )
            auc = amlfast.evaluate(drawn, [0] * len(drawn), scores=[-size for size in sizes]).auc
            rows.append([name, count, *(f"{mean:.0f}" for mean in means), longest, f"{auc.value:.2f}"])
    header = ["Tokenizer", "`hops`", "Normal", "Laundering", "Longest prompt", "AUC of shortness"]
    table("Tokens in a case", header, rows)


BENCHES = [history, history_growth, *([hops, tokens] if "AMLFAST_BENCH_AMLWORLD" in os.environ else [])]
