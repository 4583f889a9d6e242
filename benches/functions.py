"""The public functions, through Python and as commands, at one size and at ten times that size.

The table has its own column names and is in no order. A peer does the nearest job that Polars or DuckDB
has, which is always less: it is told the types, and checks, explains and proves nothing. Scoring a whole
source, Parquet and histories have benchmarks of their own.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import amlfast
import files
import peers
import profiles
from timing import command, race, table, warm

# The rows of the smaller table. One in a hundred is suspicious, and a sample has one in 200 of each class.
ROWS = 200_000
ROLES = {"label": "fraud", "time": "booked", "sender": "card", "receiver": "shop", "amount": "value"}
PARTS = ("train", "test")
REPLY = "The amount is usual for this card, and the shop is known. It is not a new country. "


class Job(NamedTuple):
    name: str
    ours: Callable
    command: Callable | None = None
    peers: dict | None = None


def payments(c):
    fraud = c.pick(0, 1, p=[0.99, 0.01])
    memos = ("rent", 'order "blue", paid', "Café Zürich", None, "monthly plan for two people, renewed")
    return {
        "ref": pl.Series([c.rng.bytes(12).hex() for _ in range(c.rows)]),
        "booked": c.times(400, ordered=False),
        "card": "C" + c.integers(0, c.rows // 10).cast(str),
        "shop": "S" + pl.Series(c.rng.zipf(1.3, c.rows) % (c.rows // 100)).cast(str),
        "value": c.amounts(),
        "lat": c.normal(4, 48, 3),
        "long": c.normal(4, 9, 5),
        "country": c.pick(*["DE", "FR", "IT", "ES", "PL", "NL", "CH", "AT"]),
        "memo": c.pick(*memos),
        "risk": (c.normal(3, 0.3, 0.1) + fraud * 0.2).round(3),
        "fraud": fraud,
    }


def source(rows):
    def write(path):
        pl.DataFrame(payments(files.Columns(rows))).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")

    warm(path := files.made(f"payments-{rows}.csv", write))
    types = {**pl.DataFrame(payments(files.Columns(100))).schema}
    return files.Case(path, types, "fraud", ROLES, time_format="%Y-%m-%d %H:%M:%S")


def call(name, *arguments, peers=None, **options):
    """The first word of `name` is the function."""
    function = name.split()[0]
    words = [word for each in arguments for word in (each if isinstance(each, list) else [each])]
    for option, value in options.items():
        flag = f"--{option.replace('_', '-')}"
        values = value if isinstance(value, list) else [value]
        words += [flag] if value is True else [word for each in values for word in (flag, each)]
    as_command = command(sys.executable, "-m", "amlfast", function, *words)
    return Job(name, partial(getattr(amlfast, function), *arguments, **options), as_command, peers)


def polars_split(case, folder, place):
    """`place` puts each row between 0 and 1."""
    rows = peers.polars_scan(case).collect(engine="streaming").with_columns(place=place).lazy()
    cuts = {"train": (0, 0.6), "validation": (0.6, 0.8), "test": (0.8, 2)}
    parts = {name: rows.filter(pl.col("place").is_between(*cut, "left")) for name, cut in cuts.items()}
    sinks = [
        part.drop("place").sink_csv(folder / f"{name}.csv", lazy=True, sync_on_close="all")
        for name, part in parts.items()
    ]
    pl.collect_all(sinks, engine="streaming")


def polars_schema(path):
    """Guesses the types from the first rows, and tries them on all."""
    rows = pl.scan_csv(path, infer_schema_length=2000, try_parse_dates=True)
    return rows.select(pl.all().null_count()).collect(engine="streaming")


def polars_agreement(*paths):
    one, other = map(pl.read_ndjson, paths)
    return one.join(other, "id").group_by("predicted", "predicted_right").len()


def polars_audit(case, train, test, keys=("card", "shop")):
    one, other = (pl.scan_csv(path, schema=case.types).collect().lazy() for path in (train, test))
    queries = [other.join(one, list(case.types), "semi", nulls_equal=True).select(pl.len())]
    for key in keys:
        queries.append(other.join(one, key, "semi").select(pl.len(), pl.col(key).n_unique()))
    pl.collect_all(queries, engine="streaming")


def reading(case, folder, rows):
    path, checking = case.path, peers.polars_forms(case)
    yield call("check", path, peers=checking, **ROLES)
    yield call("schema", path, peers={"Polars": partial(polars_schema, path)})
    yield call("sample", path, seed=1, per_class=rows // 200, peers=checking, **ROLES)
    yield call("sample by country", path, seed=1, by="country", where="risk > 0.3", peers=checking, **ROLES)
    yield call("sample with two hops", path, seed=1, history=20, hops=2, **ROLES)
    yield call("profile", path, peers=profiles.contenders(case, path), **ROLES)


def hashed(key):
    return key.hash() / 2.0**64


def splitting(case, folder, _):
    path, out = case.path, {"overwrite": True, **ROLES}
    time, grid = pl.col("booked"), pl.struct(pl.col("lat", "long") // 0.5)
    cuts = [time >= time.quantile(share, "higher") for share in (0.6, 0.8)]
    kinds = {
        "time": ({}, cuts[0] * 0.7 + cuts[1] * 0.2),
        "stratified": ({}, (pl.int_range(pl.len()).shuffle(1) / pl.len()).over("fraud")),
        "group": ({"key": "card"}, hashed(pl.col("card"))),
        "space": ({"key": ["lat", "long"], "cell": 0.5}, hashed(grid)),
    }
    for by, (options, place) in kinds.items():
        peer = {"Polars": partial(polars_split, case, folder, place)}
        yield call(f"split by {by}", path, folder / "parts", by=by, peers=peer, **options, **out)
    peer = {"Polars": partial(polars_split, case, folder, hashed(pl.col("ref")))}
    yield call("split by row id", path, folder / "parts", by="group", key="ref", peers=peer, **out)
    yield call("split oversampled", path, folder / "parts", balance_train="oversample", **out)


def auditing(case, folder, _):
    parts = amlfast.split(case.path, folder / "sides", by="stratified", shares=(80, 20), **ROLES)
    train, test = (parts[name].path for name in PARTS)
    for name, sides in {"audit": (train, test), "audit of copies": (case.path, test)}.items():
        # A failed audit ends a command with an error.
        job = call(
            name, *sides, by="stratified", peers={"Polars": partial(polars_audit, case, *sides)}, **ROLES
        )
        yield job if name == "audit" else job._replace(command=None)


def samples(case, folder, rows):
    drawn, saved = amlfast.sample(case.path, 1, rows // 200, **ROLES), folder / "sample.json"
    drawn.save(saved)
    frame = drawn.to_polars()
    yield Job("load", partial(amlfast.load, saved), peers={"Polars": partial(pl.read_json, saved)})
    yield call("verify", saved, peers=peers.polars_forms(case))
    for form, write in {"json": frame.write_json, "csv": frame.write_csv}.items():
        save = partial(drawn.save, folder / f"again.{form}")
        yield Job(f"Sample.save as {form}", save, peers={"Polars": partial(write, folder / "peer")})
    yield Job("Sample.to_pandas", drawn.to_pandas)
    yield Job("Sample.to_polars", drawn.to_polars)
    told = amlfast.sample(case.path, 1, rows // 2000, history=20, **ROLES)
    yield Job("Sample.cases with histories", told.cases)

    def judge(log):
        log.unlink(missing_ok=True)
        amlfast.judge(
            drawn, lambda prompt: f"{REPLY}Verdict: {'suspicious' if 'rent' in prompt else 'normal'}", log
        )

    judge(log := folder / "log.jsonl")
    yield Job("judge with a function", partial(judge, folder / "again.jsonl"))
    yield Job("open_answers", partial(amlfast.open_answers, log))
    yield Job("read_reply", partial(amlfast.read_reply, REPLY * (rows // 2000) + "So it is normal."))

    rng, judges = np.random.default_rng(1), [folder / f"{name}.jsonl" for name in "abcde"]
    for path in judges:
        scores = zip(drawn.ids, rng.normal(drawn.labels, 0.5).tolist(), strict=True)
        lines = (json.dumps({"id": row, "predicted": score > 0.5, "score": score}) for row, score in scores)
        path.write_text("\n".join(lines))
    yield call("leaderboard of five", saved, judges)
    yield call("agreement", *judges[:2], peers={"Polars": partial(polars_agreement, *judges[:2])})


def others(case, folder, rows):
    results = [folder / f"result-{seed}.json" for seed in range(rows // 100_000)]
    for seed, path in enumerate(results):
        amlfast.evaluate(amlfast.sample(source(ROWS).path, seed, **ROLES), scores="risk", threshold=0.4).save(
            path
        )
    yield call("summarize", results)
    yield call("plan", recall=0.8, fpr=0.01, base_rate=0.001, margin=0.05 * (ROWS / rows) ** 0.5)
    yield call("synth", folder / "synthetic.csv", rows=rows, overwrite=True)


def many_columns(_, folder, rows):
    """Here the columns grow, from 500 to 5,000, and there are 100 rows."""
    case, saved = files.many_columns(rows // 400), folder / "wide.json"
    path, checking = case.path, {"Polars": partial(peers.polars_check, case)}
    yield call("schema of many columns", path, peers={"Polars": partial(polars_schema, path)})
    yield call("sample of many columns", path, seed=1, per_class=50, peers=checking)
    amlfast.sample(path, 1, 50).save(saved)
    yield Job(
        "load of many columns", partial(amlfast.load, saved), None, {"Polars": partial(pl.read_json, saved)}
    )
    yield call("profile of many columns", path, peers=profiles.contenders(case, path))
    peer = {"Polars": partial(polars_split, case, folder, pl.int_range(pl.len()).shuffle(1) / pl.len())}
    yield call("split of many columns", path, folder / "wide", peers=peer)
    sides = [folder / "wide" / f"{name}.csv" for name in PARTS]
    yield call("audit of many columns", *sides, peers={"Polars": partial(polars_audit, case, *sides, ())})


def jobs(rows, groups):
    with tempfile.TemporaryDirectory(dir=files.DATA) as folder, warnings.catch_warnings(action="ignore"):
        for group in groups:
            yield from group(source(rows), Path(folder), rows)


def timed(job):
    ways = {"ours": job.ours, **({"command": job.command} if job.command else {}), **(job.peers or {})}
    best = race(ways, 3, 1.0)
    took, as_command = best.pop("ours"), best.pop("command", None)
    peer = f"{min(best.values()) / took:.1f}x" if best else ""
    return took, [f"{took * 1000:,.0f}", f"{as_command * 1000:,.0f}" if as_command else "", peer]


def functions(groups=(reading, splitting, auditing, samples, others, many_columns)):
    def rows():
        for small, large in zip(jobs(ROWS, groups), jobs(10 * ROWS, groups), strict=True):
            (short, one), (long, ten) = timed(small), timed(large)
            yield small.name, *one, *ten, f"{long / short:.1f}x"

    ways = ["ms", "as a command", "fastest peer against it"]
    header = ["", *(f"{size}: {way}" for size in ("Small", "Ten times") for way in ways), "Growth"]
    table(f"Every function, on {ROWS:,} rows and on ten times as many", header, rows())


BENCHES = [functions]
