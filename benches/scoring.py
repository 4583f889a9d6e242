"""Time `evaluate` beside its peers, in one run on synthetic scores.

    python benches/scoring.py [file] [routes] [memory] [million] [scipy] [fairlearn]

file       a 3 GB scored file, against the fastest ways to get AUC alone
routes     300 MB through the command line, from Parquet and arrays, and with groups, periods and two models
memory     the peak at 300 MB and 3 GB, and on a file that is half positive
million    arrays in 100 groups, against one roc_auc_score
scipy      a sample's intervals. Like fairlearn, it gives seven figures, which is fewer than `evaluate` does
fairlearn  the same by group

The exit code is 1 if a target is missed.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import time

import numpy as np

import amlfast
from timing import command, machine, peak_megabytes, race, table, warm

LABEL, OBSERVED = "Is Laundering", {"base_rate": "observed"}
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
        lambda: in_groups(labels, answers, scores, groups),
    )


def in_groups(labels, answers, scores, groups):
    """A group's intervals are drawn when it is looked up."""
    return dict(amlfast.evaluate(labels, answers, scores=scores, groups=groups, base_rate=0.001).groups)


def peak_of_a_million(share):
    in_groups(*judged(1_000_000, share, 100))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def at_a_million():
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
    own = seconds(lambda: in_groups(labels, answers, scores, groups), 3)
    print(
        f"1,000,000 rows in 100 groups, {share:.1%} positive: roc_auc_score {theirs:.3f} s; amlfast "
        f"{own:.3f} s; "
        f"{own / theirs:.1f}x its time (target: at most 10x); peak {peak:.0f} MB (target: under 500)"
    )
    return own / theirs <= 10 and peak < 500


def scored(size, base_rate=0.001):
    """A file shaped like AMLworld, with two models' probabilities. Nearly all of them are distinct."""
    import polars as pl

    import files

    def write(path):
        rng = np.random.default_rng(0)
        with open(files.amlworld(size, base_rate).path, "rb") as source, open(path, "wb") as out:
            out.write(source.readline().rstrip() + b",risk,challenger\n")
            while block := source.read(1 << 26) + source.readline():
                rows = pl.read_csv(block, has_header=False, separator="\x01", new_columns=["line"])
                signal = rng.normal(2.5 * rows["line"].str.ends_with("1").to_numpy())
                logits = {"risk": signal - 5, "challenger": signal + rng.normal(0, 0.3, len(rows)) - 5}
                rows = rows.with_columns(**{name: 1 / (1 + np.exp(-each)) for name, each in logits.items()})
                rows.write_csv(out, include_header=False, quote_style="never", float_precision=9)

    return files.made(f"scored-{size}-{base_rate}.csv", write)


def two_columns(path):
    import polars as pl

    read = pl.read_parquet if path.suffix == ".parquet" else pl.read_csv
    frame = read(path, columns=[LABEL, "risk"])
    return frame[LABEL].to_numpy() == 1, frame["risk"].to_numpy()


def sorted_auc(labels, scores):
    negatives, positives = np.sort(scores[~labels]), np.sort(scores[labels])
    below = sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right"))
    return below / 2 / len(positives) / len(negatives)


def on_a_file():
    from sklearn.metrics import roc_auc_score

    warm(path := scored(3_000_000_000))
    aucs = {}
    jobs = {
        "amlfast, clustered by account": lambda: amlfast.evaluate(path, scores="risk", **OBSERVED).auc.value,
        "amlfast, cluster=False": lambda: (
            amlfast.evaluate(path, scores="risk", cluster=False, **OBSERVED).auc.value
        ),
        "Polars and numpy, AUC alone": lambda: sorted_auc(*two_columns(path)),
        "Polars and scikit-learn, AUC alone": lambda: roc_auc_score(*two_columns(path)),
    }
    times = race({name: lambda name=name: aucs.update({name: jobs[name]()}) for name in jobs}, rounds=2)
    assert np.ptp(list(aucs.values())) < 1e-9, aucs
    own, _, quickest, usual = times.values()
    rows = [[name, f"{each:.2f}", f"{each / own:.2f}"] for name, each in times.items()]
    table(f"A 3 GB scored file ({machine()})", ["Job", "Seconds", "Over amlfast (targets: 2 and 20)"], rows)
    return quickest / own >= 2 and usual / own >= 20


def by_route():
    import polars as pl

    import files

    warm(path := scored(300_000_000))
    parquet = files.made("scored-300000000.parquet", lambda out: pl.scan_csv(path).sink_parquet(out))
    labels, scores = two_columns(path)

    def evaluate(source=path, **options):
        return lambda: str(amlfast.evaluate(source, scores="risk", **OBSERVED, **options))

    times = race(
        {
            "CSV: Polars and numpy": lambda: sorted_auc(*two_columns(path)),
            "CSV": evaluate(),
            "CSV, command line": command(
                sys.executable, "-m", "amlfast", "evaluate", path, "--scores", "risk"
            ),
            "CSV, threshold and 7 groups": evaluate(threshold=0.2, groups="payment_format"),
            "CSV, a group for each bank": evaluate(threshold=0.2, groups="from_bank"),
            "CSV, by day with top_k": evaluate(period="day", top_k=100),
            "CSV, compare": lambda: str(amlfast.compare(path, "risk", "challenger", **OBSERVED)),
            "CSV, choose_threshold": lambda: amlfast.choose_threshold(path, "risk"),
            "Parquet: Polars and numpy": lambda: sorted_auc(*two_columns(parquet)),
            "Parquet": evaluate(parquet),
            "Arrays: numpy": lambda: sorted_auc(labels, scores),
            "Arrays": lambda: str(amlfast.evaluate(labels, scores=scores, **OBSERVED)),
        },
        rounds=2,
    )
    table(
        f"{len(labels):,} rows ({machine()})",
        ["Job", "Seconds"],
        [[name, f"{each:.2f}"] for name, each in times.items()],
    )
    return True


def memory():
    call = "import amlfast; amlfast.evaluate({!r}, scores='risk', threshold=0.2, base_rate='observed')"
    inputs = {
        "300 MB": scored(300_000_000),
        "3 GB": scored(3_000_000_000),
        "300 MB, half positive": scored(300_000_000, 0.5),
    }
    peaks = {name: peak_megabytes(call.format(str(path))) for name, path in inputs.items()}
    table(
        "Peak memory (target: under 256 MB if positives are rare)",
        ["File", "MB"],
        [[name, f"{peak:.0f}"] for name, peak in peaks.items()],
    )
    return max(peaks["300 MB"], peaks["3 GB"]) < 256


CASES = {
    "file": on_a_file,
    "routes": by_route,
    "memory": memory,
    "million": at_a_million,
    "scipy": against_scipy,
    "fairlearn": against_fairlearn,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--peak", type=float, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not set(args.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")
    if args.peak:
        print(peak_of_a_million(args.peak))
    else:
        met = [case() for name, case in CASES.items() if name in (args.cases or CASES)]
        sys.exit(not all(met))
