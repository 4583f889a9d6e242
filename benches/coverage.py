"""How often the nominal 95% intervals hold the true value, with the default draws and seed.

    python benches/coverage.py [counts] [ranking] [groups] [clusters] [verdicts] [--runs N]

counts   is exact: every confusion matrix is weighted by its probability.
ranking  simulates normal scores, for AUC and average precision.
groups   simulates a group's population precision, and false claims of a difference between equal groups.
clusters simulates runs of fraud by account, of equal and uneven sizes, for every figure of a whole source.
verdicts simulates two equal models and equal groups on such runs, and covers the models' differences.

The exit code is 1 if a figure covers less than 94%, or false verdicts exceed 6%. A simulated share may
miss by two of its standard errors.
"""

import argparse
import functools
import io
import itertools
import sys

import numpy as np
import pandas as pd
import polars as pl
from scipy import integrate, stats

import amlfast
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.scoring.statistics.rates import ClassCounts, Rates, at_base_rate, ratio

BASE_RATE = 0.001
RECALLS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
FPRS = (0.001, 0.003, 0.01, 0.03, 0.05, 0.1, 0.2, 0.3)
# Each metric with the share of positives at which it is taken. None is the sample's own.
METRICS = [("recall", None), ("fpr", None), ("precision", None), ("f1", None), ("accuracy", None)] + [
    (name, BASE_RATE) for name in ("precision", "f1", "alerts_per_10k")
]


def holds(estimate, truth):
    return estimate.low is not None and estimate.low <= truth <= estimate.high


def count_coverage(size, method):
    """Per metric, the coverage at each pair of rates. Outcomes too rare to try count as misses."""

    @functools.cache
    def estimates(tp, fp):
        rates = Rates(ClassCounts.of(tp, size - tp), ClassCounts.of(fp, size - fp), Bootstrap(method=method))
        others = (
            rates.in_population(name, rate) if rate else rates.on_sample(name) for name, rate in METRICS[2:]
        )
        return [rates.recall(), rates.fpr(), *others]

    def outcomes(rate):
        return [
            (hits, chance)
            for hits, chance in enumerate(stats.binom.pmf(range(size + 1), size, rate))
            if chance > 1e-5
        ]

    coverage = []
    for recall, fpr in itertools.product(RECALLS, FPRS):
        truths = [float(ratio(name, at_base_rate(recall, fpr, rate or 0.5))) for name, rate in METRICS]
        coverage.append(
            sum(
                p * q * np.array(list(map(holds, estimates(tp, fp), truths, strict=False)))
                for (tp, p), (fp, q) in itertools.product(outcomes(recall), outcomes(fpr))
            )
        )
    return np.array(coverage).T


def counts(runs=None):
    worst = 1
    for size, method in ((150, "phantom"), (30, "phantom"), (150, "percentile")):
        print(f"{size}/{size}, {method}: worst and mean coverage")
        for (name, rate), coverage in zip(METRICS, count_coverage(size, method), strict=True):
            title = f"{name} at the base rate" if rate else name
            print(f"  {title:34}{coverage.min():7.1%}{coverage.mean():7.1%}")
            worst = min(worst, coverage.min() if method == "phantom" else 1)
    print(f"Worst with the phantom row: {worst:.1%} (target: at least 94%)")
    return worst >= 0.94


def ranking(runs=1000):
    rng = np.random.default_rng(0)
    print(f"Coverage of AUC and of average precision, {runs:,} runs each")
    for (positives, negatives), auc in itertools.product(
        ((30, 30), (150, 150), (150, 4400), (2000, 2000)), (0.7, 0.9, 0.99)
    ):
        shift, labels = stats.norm.ppf(auc) * 2**0.5, np.arange(positives + negatives) < positives
        cuts = np.linspace(shift - 8, shift + 8, 4001)
        precision = 1 / (1 + negatives * stats.norm.sf(cuts) / (positives * stats.norm.sf(cuts - shift)))
        truths = auc, integrate.trapezoid(precision * stats.norm.pdf(cuts - shift), cuts)
        results = (amlfast.evaluate(labels, scores=rng.normal(shift * labels), fprs=()) for _ in range(runs))
        hits = [
            list(map(holds, (each.auc, each.sample.average_precision), truths, strict=False))
            for each in results
        ]
        print(
            f"  {positives}/{negatives}, AUC {auc}:".ljust(26),
            *(f"{share:7.1%}" for share in np.mean(hits, axis=0)),
        )
    return True


def groups(runs=500):
    rng, labels = np.random.default_rng(0), np.arange(300) < 150
    # One group holds 85% of the positives and 12% of the negatives, as ACH does in AMLworld.
    shares = {True: (0.85, 0.12), False: (0.15, 0.88)}
    hits, claims = [], 0
    for _ in range(runs):
        inside, answers = (rng.random(300) < np.where(labels, *rates) for rates in (shares[True], (0.8, 0.1)))
        found = amlfast.evaluate(labels, answers, groups=inside, base_rate=BASE_RATE).groups
        for name, (of_positives, of_negatives) in shares.items():
            tp, fp = BASE_RATE * of_positives * 0.8, (1 - BASE_RATE) * of_negatives * 0.1
            hits.append(holds(found[name].population.precision, tp / (tp + fp)))
        scores = rng.normal(1.8 * labels)
        equal = amlfast.evaluate(labels, scores=scores, threshold=1, groups=rng.integers(10, size=300)).groups
        claims += any(group.differences for group in equal.values())
    print(
        f"Population precision of two unlike groups, {runs} runs:",
        *(f"{np.mean(hits[at::2]):.1%}" for at in (0, 1)),
    )
    print(f"Runs in which ten equal groups were said to differ: {claims / runs:.1%}")
    return True


# The accounts with fraud, the spread of the logarithm of their runs, the normal accounts, and the hubs.
DESIGNS = {
    "independent rows": (150, None, 3000, 0),
    "15 equal runs": (15, 0, 300, 0),
    "15 uneven runs": (15, 1, 300, 0),
    "100 uneven runs": (100, 1, 1000, 0),
    "400 uneven runs, 3 hubs": (400, 1, 2000, 3),
}
DAYS, TOP_K, THRESHOLD = 10, 10, 0.5
ROLES = {"time": "day", "sender": "account", "amount": "amount"}


def accounts(rng, design, scale=1):
    """Rows whose scores share half of their noise with their account's. Models a and b are equally good."""
    frauds, spread, normals, hubs = design
    labels = np.arange(scale * (frauds + normals)) < scale * frauds
    sizes = np.ones(len(labels), int)
    if spread is not None:
        sizes = np.ceil(12 * rng.lognormal(-(spread**2) / 2, spread, len(labels))).astype(int)
    sizes[len(sizes) - scale * hubs :] = 1500
    account = np.repeat(np.arange(len(sizes)), sizes)

    def noise():
        return (rng.normal(size=len(sizes))[account] + rng.normal(size=len(account))) / 2**0.5

    shared = 2.2 * labels[account] + 0.8 * noise()
    a, b, c = (1 / (1 + np.exp(2 - shared - 0.6 * noise() - lead * labels[account])) for lead in (0, 0, 0.3))
    return pd.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + rng.integers(DAYS * scale, size=len(sizes))[account],
            "account": account,
            "amount": rng.lognormal(5, 1, len(account)).round(2),
            "group": rng.integers(5, size=len(sizes))[account],
            "is_fraud": labels[account].astype(int),
            "a": a,
            "b": b,
            "c": c,
        }
    )


def figures(rows, design):
    text = io.BytesIO(pl.from_pandas(rows.drop(columns=["b", "c"])).write_csv(float_precision=5).encode())
    cluster = False if design[1] is None else None
    result = amlfast.evaluate(
        text, scores="a", threshold=THRESHOLD, base_rate="observed", top_k=TOP_K, cluster=cluster, **ROLES
    )
    return {
        "Recall": result.recall,
        "FPR": result.fpr,
        "Precision": result.population.precision,
        "AUC": result.auc,
        "Average precision": result.population.average_precision,
        **{f"Recall at an FPR of {fpr}": each for fpr, each in result.recall_at_fpr.items()},
        "Precision at k": result.top_k.precision,
        "Amount recall": result.amount_recall,
        "Account recall": result.account_recall,
        "Brier score": result.brier,
    }


def scale_for_truth(design):
    """A true value is that of about two million rows."""
    return 2_000_000 // ((design[0] + design[2]) * (1 if design[1] is None else 12))


def show(title, shares, runs, met):
    print(f"\n{title}, {runs} runs each\n\n| | {' | '.join(shares)} |\n|---|{'---:|' * len(shares)}")
    for name in dict.fromkeys(name for each in shares.values() for name in each):
        cells = (f"{each[name]:.1%}" if name in each else "" for each in shares.values())
        print(f"| {name} | {' | '.join(cells)} |")
    slack = 2 * (0.06 * 0.94 / runs) ** 0.5
    return all(met(share, slack) for each in shares.values() for share in each.values())


def clusters(runs=400):
    rng, coverage = np.random.default_rng(0), {}
    for title, design in DESIGNS.items():
        truths = figures(accounts(rng, design, scale_for_truth(design)), design)
        found = [figures(accounts(rng, design), design) for _ in range(runs)]
        coverage[title] = {
            name: np.mean([holds(each[name], truth.value) for each in found])
            for name, truth in truths.items()
        }
    return show("Coverage", coverage, runs, lambda share, slack: share >= 0.94 - slack)


def verdicts(runs=400):
    rng, false, coverage = np.random.default_rng(0), {}, {}
    for title, design in DESIGNS.items():

        def options(rows, design=design):
            return {"base_rate": "observed", "cluster": False if design[1] is None else rows.account}

        def differences(rows, options=options):
            pair = amlfast.compare(rows.is_fraud, rows.c, rows.a, **options(rows))
            return {"AUC": pair.auc, "Average precision": pair.average_precision, "Best F1": pair.f1}

        truths, claims, hits = differences(accounts(rng, design, scale_for_truth(design))), [], []
        for _ in range(runs):
            rows = accounts(rng, design)
            scored, cut = (
                amlfast.compare(rows.is_fraud, rows.a, rows.b, threshold=each, **options(rows))
                for each in (None, THRESHOLD)
            )
            grouped = amlfast.evaluate(
                rows.is_fraud, scores=rows.a, threshold=THRESHOLD, groups=rows.group, fprs=(), **options(rows)
            )
            summaries = scored.auc, scored.average_precision, scored.f1
            claims.append(
                {
                    "Equal scores: any of three tests": any(
                        each.verdict != "no clear difference" for each in summaries
                    ),
                    "Equal answers": cut.verdict != "no clear difference",
                    "Five equal groups": bool(grouped.groups.claims()),
                }
            )
            hits.append({name: holds(each, truths[name].value) for name, each in differences(rows).items()})
        false[title], coverage[title] = (pd.DataFrame(each).mean().to_dict() for each in (claims, hits))
    few = show("False verdicts", false, runs, lambda share, slack: share <= 0.06 + slack)
    return (
        show("Coverage of a difference", coverage, runs, lambda share, slack: share >= 0.94 - slack) and few
    )


STUDIES = {"counts": counts, "ranking": ranking, "groups": groups, "clusters": clusters, "verdicts": verdicts}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", metavar="STUDY")
    parser.add_argument("--runs", type=int, help="of each simulation")
    args = parser.parse_args()
    if not set(args.studies) <= set(STUDIES):
        parser.error(f"the studies are {', '.join(STUDIES)}")
    met = [STUDIES[name](**({"runs": args.runs} if args.runs else {})) for name in args.studies or STUDIES]
    sys.exit(not all(met))
