"""Time `evaluate` beside scipy, fairlearn and scikit-learn, in one run on synthetic scores.

    python benches/scoring.py [scipy] [fairlearn] [million]

Each peer computes recall, FPR, precision, F1, accuracy, ROC AUC and average precision, which is less than
`evaluate` reports. The exit code is 1 if a target is missed.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import time

import numpy as np

import amlfast

DRAWS = 2000


def judged(rows, share, groups):
    rng = np.random.default_rng(0)
    labels = rng.permutation(rows) < share * rows
    scores = rng.normal(1.8 * labels)
    names = np.array([f"group {number}" for number in range(groups)], dtype=object)
    return labels.astype(int), (scores > 1).astype(int), scores, names[rng.integers(groups, size=rows)]


def seconds(work, runs):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def sklearn_metrics(labels, answers, scores):
    """The count metrics share one confusion matrix, which is the quickest way to get them from sklearn."""
    from sklearn import metrics

    tn, fp, fn, tp = metrics.confusion_matrix(labels, answers, labels=[0, 1]).ravel()
    counts = [
        tp / (tp + fn),
        fp / (fp + tn),
        tp / (tp + fp),
        2 * tp / (2 * tp + fp + fn),
        (tp + tn) / len(labels),
    ]
    return np.array(
        [*counts, metrics.roc_auc_score(labels, scores), metrics.average_precision_score(labels, scores)]
    )


def versus(name, peer, ours):
    theirs, own = seconds(peer, 1), seconds(ours, 21)
    print(
        f"{name}: {theirs:.2f} s; amlfast {own * 1000:.1f} ms; {theirs / own:,.0f}x (target: at least 200x)"
    )
    return theirs / own >= 200


def against_scipy():
    from scipy import stats

    labels, answers, scores, _ = judged(300, 0.5, 1)
    sklearn_metrics(labels, answers, scores)
    return versus(
        "300 rows, scipy.stats.bootstrap",
        lambda: stats.bootstrap(
            (labels, answers, scores),
            sklearn_metrics,
            paired=True,
            vectorized=False,
            n_resamples=DRAWS,
            method="percentile",
        ),
        lambda: amlfast.evaluate(labels, answers, scores=scores, base_rate=0.001),
    )


def against_fairlearn():
    from fairlearn.metrics import MetricFrame

    labels, answers, scores, groups = judged(300, 0.5, 5)
    names = ("recall", "fpr", "precision", "f1", "accuracy", "auc", "average_precision")
    last = {}

    def metric(place):
        # MetricFrame calls the metrics in order on the same rows, so the first computes for them all.
        def compute(y_true, y_pred, scores):
            if place == 0:
                last["values"] = sklearn_metrics(y_true, y_pred, scores)
            return last["values"][place]

        return compute

    return versus(
        "300 rows in 5 groups, fairlearn MetricFrame",
        lambda: MetricFrame(
            metrics={name: metric(place) for place, name in enumerate(names)},
            y_true=labels,
            y_pred=answers,
            sensitive_features=groups,
            sample_params={name: {"scores": scores} for name in names},
            n_boot=DRAWS,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        ),
        lambda: amlfast.evaluate(labels, answers, scores=scores, groups=groups, base_rate=0.001),
    )


def peak_megabytes(share):
    labels, answers, scores, groups = judged(1_000_000, share, 100)
    amlfast.evaluate(labels, answers, scores=scores, groups=groups, base_rate=0.001)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def at_a_million():
    # 0.4% is the slowest share: each group has as many runs as still get a weight of their own.
    shares = (0.001, 0.004, 0.05, 0.5)
    # A child starts with its parent's peak, so these come before the parent holds any data.
    peaks = [
        float(subprocess.check_output([sys.executable, __file__, "--peak", str(share)])) for share in shares
    ]
    return all([_million(share, peak) for share, peak in zip(shares, peaks, strict=True)])  # noqa: C419


def _million(share, peak):
    from sklearn.metrics import roc_auc_score

    labels, answers, scores, groups = judged(1_000_000, share, 100)
    theirs = seconds(lambda: roc_auc_score(labels, scores), 5)
    own = seconds(lambda: amlfast.evaluate(labels, answers, scores=scores, groups=groups, base_rate=0.001), 3)
    print(
        f"1,000,000 rows in 100 groups, {share:.1%} positive: roc_auc_score {theirs:.3f} s; amlfast "
        f"{own:.3f} s; "
        f"{own / theirs:.1f}x its time (target: at most 10x); peak {peak:.0f} MB (target: under 500)"
    )
    return own / theirs <= 10 and peak < 500


CASES = {"million": at_a_million, "scipy": against_scipy, "fairlearn": against_fairlearn}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--peak", type=float, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not set(args.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")
    if args.peak:
        print(peak_megabytes(args.peak))
    else:
        met = [case() for name, case in CASES.items() if name in (args.cases or CASES)]
        sys.exit(not all(met))
