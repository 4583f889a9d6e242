"""Every public function that does any work, through Python and as a command, at two sizes."""

import json
import random
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import amlfast
import files
from sampling import with_environment
from timing import command, race, table, warm

# The bytes of a file, and the rows of each class in a sample.
SMALL, LARGE = (3_000_000, 150), (files.SIZE, 15_000)
READERS = ("sample", "check", "schema", "verify", "profile", "split", "audit")


def calls(folder, size, per_class):
    """Each function's name, arguments and options, in an order in which each finds its inputs."""
    source, saved, parts = files.amlworld(size, 0.01).path, folder / "sample.json", folder / "parts"
    warm(source)
    drawn, rng = amlfast.sample(source, 42, per_class), random.Random(1)
    drawn.save(saved)
    a, b = judges = [folder / f"{name}.jsonl" for name in "ab"]
    for judge in judges:
        scores = (rng.gauss(label, 0.5) for label in drawn.labels)
        rows = zip(drawn.ids, scores, strict=True)
        lines = (json.dumps({"id": row, "predicted": score > 0.5, "score": score}) for row, score in rows)
        judge.write_text("\n".join(lines))
        amlfast.evaluate(drawn, judge).save(judge.with_suffix(".json"))
    return [
        ("sample", [source], {"seed": 42, "per_class": per_class}),
        ("check", [source], {}),
        ("schema", [source], {}),
        ("load", [saved], {}),
        ("verify", [saved], {}),
        ("profile", [source], {}),
        ("split", [source, parts], {"overwrite": True}),
        ("audit", [parts / "train.csv", parts / "test.csv"], {}),
        ("evaluate", [saved, a], {"groups": "payment_format"}),
        ("compare", [saved, a, b], {}),
        ("agreement", [a, b], {}),
        ("choose_threshold", [saved, a], {}),
        ("plan", [], {"recall": 0.8, "fpr": 0.01, "base_rate": 0.001}),
        ("summarize", [[judge.with_suffix(".json") for judge in judges]], {}),
        ("synth", [folder / "synthetic.csv"], {"size": size, "overwrite": True}),
    ]


def as_command(name, arguments, options):
    words = [word for each in arguments for word in (each if isinstance(each, list) else [each])]
    for option, value in options.items():
        words += [f"--{option.replace('_', '-')}", *([] if value is True else [value])]
    return command(sys.executable, "-m", "amlfast", name.replace("_", "-"), *words)


def timings(size, per_class):
    with tempfile.TemporaryDirectory(dir=files.DATA) as folder, warnings.catch_warnings(action="ignore"):
        for name, arguments, options in calls(Path(folder), size, per_class):
            jobs = {"Python": partial(getattr(amlfast, name), *arguments, **options)}
            if name != "load":
                jobs["command"] = as_command(name, arguments, options)
            if name in READERS and (size, per_class) == SMALL:
                jobs["twin"] = with_environment(jobs["Python"], AMLFAST_BACKEND="python")
                jobs["twin command"] = with_environment(jobs["command"], AMLFAST_BACKEND="python")
            yield name, {way: f"{took * 1000:,.0f}" for way, took in race(jobs, 3, 1.5).items()}


def functions():
    small, large = dict(timings(*SMALL)), dict(timings(*LARGE))
    ways = [(each, way) for each in (small, large) for way in ("Python", "command")]
    ways += [(small, "twin"), (small, "twin command")]
    header = ["", *(f"{'Small' if each is small else 'Large'}, {way}" for each, way in ways)]
    rows = ([f"`{name}`", *(each[name].get(way, "") for each, way in ways)] for name in small)
    table("Every function, in milliseconds", header, rows)


BENCHES = [functions]
