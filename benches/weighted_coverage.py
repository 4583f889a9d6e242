"""How often the nominal 95% intervals of weighted figures hold the true value.

    python benches/weighted_coverage.py [DESIGN ...] [--runs N]

Each design draws again and again from one synthetic population, whose own figures are the truth. The exit
code is 1 if a figure covers less than 94%, less two of its standard errors.
"""

import argparse
import sys
import tempfile
import warnings
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd

import amlfast
from coverage import holds, show

ROWS, PER_CLASS, DRAWS = 200_000, 50, 1000
ROLES = {"label": "is_fraud", "sender": "payer", "amount": "amount"}
OF_A_CARD = [
    *("recall", "fpr", "auc", "brier", "amount_recall"),
    *(
        f"population.{name}"
        for name in ("precision", "f1", "accuracy", "alerts_per_10k", "average_precision")
    ),
]


def population(*, hidden=False):
    """Two judges of the same rows. With `hidden`, only the largest channel has mistakes, and few of them."""
    rng = np.random.default_rng(0)
    channel = rng.choice(["web", "shop", "phone"], ROWS, p=[0.9, 0.08, 0.02])
    label = rng.random(ROWS) < np.where(channel == "web", 0.01, 0.02)
    shown = label ^ (hidden & (channel == "web") & (rng.random(ROWS) < 0.04))
    gap = 12 if hidden else np.where(channel == "web", 2.6, 4)

    def scores(mean):
        return (1 / (1 + np.exp(-mean - rng.normal(size=ROWS)))).round(6)

    rows = pd.DataFrame(
        {
            "channel": channel,
            "country": rng.choice(["home", "abroad"], ROWS, p=[0.8, 0.2]),
            "payer": np.arange(ROWS),
            "amount": rng.lognormal(5, 1, ROWS).round(2),
            "risk": scores(3 * label - 2),
            "noise": rng.random(ROWS).round(4),
            "a": scores(gap * (shown - 0.55)),
            "b": scores(gap * (label - 0.55) * 0.8),
            "is_fraud": label.astype(int),
        }
    )
    return rows.assign(says_a=(rows.a > 0.5).astype(int), says_b=(rows.b > 0.5).astype(int))


def figures(given, rows, **options):
    """Every figure, by name. `rows` are those of `given`, from the population."""
    a, b = ({"predicted": rows[f"says_{each}"].to_numpy(), "score": rows[each].to_numpy()} for each in "ab")
    result = amlfast.evaluate(given, a, baseline=b, groups="country", bootstrap=DRAWS, **options)
    found = {path: attrgetter(path)(result) for path in OF_A_CARD}
    found |= {f"recall at {fpr}": each for fpr, each in result.recall_at_fpr.items()}
    found |= {f"group's {path}": attrgetter(path)(result.groups["abroad"]) for path in OF_A_CARD}
    gaps = "recall", "fpr", "auc", "average_precision", "f1"
    return result, found | {f"difference in {name}": getattr(result.baseline.gap, name) for name in gaps}


def true_figures(rows):
    found = figures(rows, rows, base_rate="observed", **ROLES)[1]
    return {name: each.value for name, each in found.items()}


def sampled(path, rows, seed, **design):
    drawn = amlfast.sample(path, seed, PER_CLASS, **ROLES, **design)
    return drawn, rows.iloc[np.array(drawn.ids) - 1]


def strata(by, *, hidden=False, skips=False):
    def study(path, runs):
        (rows := population(hidden=hidden)).to_csv(path, index=False)
        truth = true_figures(rows)
        if skips:
            hard = (rows.says_a != rows.is_fraud) & (rows.noise < 0.7)
            rows = rows.assign(says_a=rows.says_a.mask(hard), a=rows.a.mask(hard))
        for seed in range(runs):
            yield figures(*sampled(path, rows, seed, by=by))[1], truth

    return study


def own_weights(path, runs):
    """Each row has a chance of its own, and the table has only its weight."""
    rows = population(hidden=True)
    truth, rng = true_figures(rows), np.random.default_rng(1)
    size = rows.channel.map({"web": 1, "shop": 10, "phone": 40}) * (0.5 + rows.noise)
    chance = (size / size.groupby(rows.is_fraud).transform("sum") * 3 * PER_CLASS).clip(upper=1)
    for _ in range(runs):
        kept = rng.random(ROWS) < chance
        own = rows[kept].reset_index(drop=True)
        yield figures(own, own, weights=1 / chance[kept].to_numpy(), cluster=False, **ROLES)[1], truth


def behind_a_filter(path, runs):
    (rows := population()).to_csv(path, index=False)
    passes = rows.risk >= 0.6
    whole = amlfast.evaluate(rows.is_fraud, rows.says_a * passes, base_rate="observed")
    cleared = passes & (rows.says_a == 0)
    truth = true_figures(rows[passes].reset_index(drop=True)) | {
        "end_to_end.recall": whole.recall.value,
        "end_to_end.fpr": whole.fpr.value,
        "end_to_end.precision": whole.population.precision.value,
        "end_to_end.f1": whole.population.f1.value,
        "end_to_end.alerts_saved": cleared.sum(),
        "end_to_end.cases_lost": rows.is_fraud[cleared].sum(),
    }
    for seed in range(runs):
        result, found = figures(*sampled(path, rows, seed, where="risk >= 0.6", by="channel"))
        yield found | {name: attrgetter(name)(result) for name in truth if name not in found}, truth


def review(path, runs):
    """Only alerts have labels, and a stratum's 200 reviewed rows seldom hold a case."""
    rows = population()
    is_alert = rows.risk >= 0.6
    rows.assign(is_fraud=rows.is_fraud.astype(str).where(is_alert, "open")).to_csv(path, index=False)
    missed = rows.is_fraud[~is_alert].sum()
    truth = true_figures(rows) | {
        "unlabelled.cases": missed,
        "unlabelled.missed_share": missed / rows.is_fraud.sum(),
    }
    for seed in range(runs):
        drawn, own = sampled(
            path, rows, seed, by={"risk": [0.3, 0.6]}, unlabelled=200, unlabelled_label="open"
        )
        result, found = figures(drawn, own, labels=own.is_fraud.to_numpy())
        yield found | {name: attrgetter(name)(result) for name in truth if name not in found}, truth


DESIGNS = {
    "good_score": strata({"risk": [0.5, 0.8]}),
    "useless_score": strata({"noise": [0.9, 0.99]}),
    "hidden_errors": strata("channel", hidden=True),
    "skipped_rows": strata("channel", skips=True),
    "own_weights": own_weights,
    "filter": behind_a_filter,
    "review": review,
}


def coverage(study, runs):
    """A figure that a sample cannot give at all is left out of that run."""
    with tempfile.TemporaryDirectory() as folder:
        hits = [
            {name: holds(each, truth[name]) for name, each in found.items() if each.low is not None}
            for found, truth in study(Path(folder) / "synthetic.csv", runs)
        ]
    return pd.DataFrame(hits).astype(float).mean().to_dict()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("designs", nargs="*", metavar="DESIGN")
    parser.add_argument("--runs", type=int, default=100, help="of each design")
    args = parser.parse_args()
    if not set(args.designs) <= set(DESIGNS):
        parser.error(f"the designs are {', '.join(DESIGNS)}")
    warnings.simplefilter("ignore", amlfast.ShortClassWarning)
    shares = {name: coverage(DESIGNS[name], args.runs) for name in args.designs or DESIGNS}
    sys.exit(not show("Coverage", shares, args.runs, lambda share, slack: share >= 0.94 - slack))
