"""How often the nominal 95% intervals hold the true value, with the default draws and seed.

    python benches/coverage.py [counts] [ranking] [groups]

counts   is exact: every confusion matrix is weighted by its probability.
ranking  simulates normal scores, for AUC and average precision.
groups   simulates a group's population precision, and false claims of a difference between equal groups.

The exit code is 1 if a count metric covers less than 94%.
"""

import functools
import itertools
import sys

import numpy as np
from scipy import integrate, stats

import amlfast
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.scoring.statistics.ranking import Curve, rank_metrics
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
        rates = Rates(ClassCounts(tp, size - tp), ClassCounts(fp, size - fp), Bootstrap(method=method))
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
                p * q * np.array(list(map(holds, estimates(tp, fp), truths)))
                for (tp, p), (fp, q) in itertools.product(outcomes(recall), outcomes(fpr))
            )
        )
    return np.array(coverage).T


def counts():
    worst = 1
    for size, method in ((150, "phantom"), (30, "phantom"), (150, "percentile")):
        print(f"{size}/{size}, {method}: worst and mean coverage")
        for (name, rate), coverage in zip(METRICS, count_coverage(size, method), strict=True):
            print(
                f"  {name + ' at the base rate' * bool(rate):34}{coverage.min():7.1%}{coverage.mean():7.1%}"
            )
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
        hits = [
            list(map(holds, rank_metrics(Curve.of(labels, rng.normal(shift * labels)), Bootstrap()), truths))
            for _ in range(runs)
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


STUDIES = {"counts": counts, "ranking": ranking, "groups": groups}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(STUDIES):
        sys.exit(__doc__)
    met = [STUDIES[name]() for name in sys.argv[1:] or STUDIES]
    sys.exit(not all(met))
