"""Point values against scikit-learn, and intervals against theory and known values."""

import json
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn import metrics

import amlfast
from amlfast.scoring.results import display
from amlfast.scoring.statistics import counting, significance

PATHS = [*display.POPULATION, *display.PORTABLE, *display.ON_SAMPLE]
TIED = st.integers(-2, 2).map(float) | st.floats(-1e6, 1e6)


def bounds(estimate):
    return estimate.low, estimate.high


@given(st.lists(st.tuples(st.booleans(), st.booleans(), TIED), min_size=1, max_size=60))
def test_point_values_equal_scikit_learns(rows):
    labels, answers, scores = map(np.array, zip(*rows, strict=True))
    result = amlfast.evaluate(labels, answers, scores=scores, base_rate=0.01, bootstrap=50)
    tn, fp, fn, tp = np.bincount(2 * labels + answers, minlength=4)
    assert (result.tp, result.fp, result.tn, result.fn, result.n) == (tp, fp, tn, fn, len(rows))

    def check(estimate, metric, **options):
        theirs = metric(labels, answers, zero_division=np.nan, **options)
        assert estimate.value == (None if np.isnan(theirs) else approx(theirs))

    check(result.recall, metrics.recall_score)
    check(result.sample.precision, metrics.precision_score)
    check(result.sample.f1, metrics.f1_score)
    assert result.sample.accuracy.value == approx(metrics.accuracy_score(labels, answers))
    assert result.sample.error_rate.value == approx(metrics.zero_one_loss(labels, answers))
    if labels.all() or not labels.any():
        assert result.auc.value is result.population.precision.value is None
        return
    assert result.fpr.value == approx(fp / (fp + tn))
    assert result.auc.value == approx(metrics.roc_auc_score(labels, scores))
    assert result.sample.average_precision.value == approx(metrics.average_precision_score(labels, scores))
    if fp:
        weights = np.where(labels, 0.01 / labels.sum(), 0.99 / (~labels).sum())
        check(result.population.precision, metrics.precision_score, sample_weight=weights)
        check(result.population.f1, metrics.f1_score, sample_weight=weights)
        assert result.population.alerts_per_10k.value == approx(10_000 * weights[answers].sum())


@given(
    st.lists(
        st.tuples(st.booleans(), st.none() | st.booleans(), st.none() | TIED, st.sampled_from("AB")),
        min_size=1,
        max_size=25,
    ),
    st.sampled_from(["phantom", "percentile"]),
)
def test_every_figure_is_inside_its_interval_or_has_a_reason(rows, method):
    labels, answers, scores, groups = map(list, zip(*rows, strict=True))
    result = amlfast.evaluate(
        labels, answers, scores=scores, groups=groups, baseline=labels, bootstrap=50, method=method
    )
    at_rate = amlfast.evaluate(labels, answers, groups=groups, base_rate=0.01, bootstrap=50, method=method)
    for scored, paths in ((result, PATHS[5:]), (at_rate, display.POPULATION)):
        for card in (scored, *scored.groups.values()):
            for estimate in (attrgetter(path)(card) for path in paths):
                if estimate.value is None or estimate.low is None:
                    assert estimate.reason
                else:
                    assert 0 <= estimate.low <= estimate.value <= estimate.high
                    assert estimate.low < estimate.high
                    assert estimate.standard_error > 0
    assert json.loads(result.to_json())["rows"] == len(rows)
    assert "nan" not in str(result).split()


def test_known_values(matrix):
    result = matrix(120, 30, 15, 135)
    assert (result.recall.value, result.fpr.value) == (0.8, 0.1)
    assert bounds(result.recall) == approx((0.727, 0.861), abs=0.006)
    assert bounds(result.fpr) == approx((0.057, 0.160), abs=0.004)
    assert result.recall.standard_error == approx(0.033, abs=0.002)
    assert result.sample.precision.value == approx(0.8889, abs=5e-5)
    assert result.population.precision.value == approx(0.00794, abs=5e-6)
    assert bounds(result.population.precision) == approx((0.0049, 0.0139), rel=0.05)
    assert result.population.alerts_per_10k.value == approx(1007)
    assert matrix(24, 6, 3, 27).recall.standard_error == approx(0.073, abs=0.003)


def test_no_false_alarm_gives_a_bound_and_no_estimate(matrix):
    result = matrix(120, 30, 0, 150)
    assert bounds(result.fpr) == approx((0, 0.024), abs=0.002)
    assert result.population.precision.value is result.population.f1.value is None
    assert result.population.precision.low == approx(0.032, abs=0.003)
    assert result.population.alerts_per_10k.high == approx(249, rel=0.08)
    assert "precision is at least 0.03" in " ".join(str(result).split())
    perfect = matrix(150, 0, 0, 150)
    assert bounds(perfect.recall) == approx((0.976, 1), abs=0.002)
    assert perfect.population.precision.low == approx(0.039, abs=0.003)


@pytest.mark.parametrize(("hits", "rows"), [(0, 30), (1, 30), (24, 30), (150, 150)])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_one_rate_has_the_clopper_pearson_interval(matrix, hits, rows, level):
    recall = matrix(hits, rows - hits, 1, 1, bootstrap=40_000, level=level).recall
    assert bounds(recall) == approx(tuple(stats.binomtest(hits, rows).proportion_ci(level)), abs=0.003)


def test_judges_that_never_or_always_flag(matrix):
    never, always = matrix(0, 150, 0, 150), matrix(150, 0, 150, 0)
    assert (never.recall.value, never.sample.f1.value, never.sample.accuracy.value) == (0, 0, 0.5)
    assert never.sample.precision.value is never.population.precision.value is None
    assert never.sample.precision.reason == "no row was flagged"
    assert always.population.precision.value == approx(0.001)
    assert always.population.alerts_per_10k.value == approx(10_000)
    assert never.all_normal.population.accuracy.value == approx(0.999)
    assert never.all_normal.sample.accuracy.value == 0.5


def test_unanswered_rows_widen_the_bounds_as_if_all_wrong_or_all_right(matrix):
    result = matrix(80, 20, 10, 90, silent=(50, 20), bootstrap=20_000)
    assert (result.recall.value, result.n, result.rows) == (0.8, 200, 270)
    assert (result.unanswered_positives, result.unanswered_negatives) == (50, 20)
    worst, best = matrix(80, 70, 30, 90, bootstrap=20_000), matrix(130, 20, 10, 110, bootstrap=20_000)
    for get in map(attrgetter, ("recall", "sample.f1", "population.precision")):
        assert bounds(get(result)) == approx((get(worst).low, get(best).high), rel=0.02)


def test_an_outage_is_not_a_perfect_recall():
    result = amlfast.evaluate([1, 1, 0, 0], ["error", "", None, float("nan")], base_rate=0.001)
    assert (result.recall.value, *bounds(result.recall)) == (None, 0, 1)
    assert result.next_step.startswith("Get answers for the 4 unanswered rows")


def test_unscored_rows_widen_the_auc():
    labels = [1] * 100 + [0] * 100
    auc = amlfast.evaluate(labels, labels, scores=[None] * 30 + labels[30:]).auc
    assert auc.value == 1
    assert auc.low == approx(0.6, abs=0.03)


def test_the_percentile_method_matches_a_plain_resampling_and_says_when_it_collapses(matrix):
    result = matrix(120, 30, 0, 150, method="percentile", bootstrap=20_000)
    assert bounds(result.recall) == approx(stats.binom.interval(0.95, 150, 0.8) / np.float64(150), abs=0.007)
    assert (result.fpr.value, *bounds(result.fpr)) == (0, None, None)
    assert "collapsed" in str(result)


@pytest.mark.parametrize(
    ("positives", "negatives", "shift", "unscored"),
    [(300, 300, 1, 0), (100, 5000, 2.5, 0), (400, 400, 3, 10), (1000, 3000, 4, 0)],
)
def test_bins_give_the_intervals_of_a_weight_for_every_score(
    positives, negatives, shift, unscored, monkeypatch
):
    labels = np.arange(positives + negatives) < positives
    scores = np.random.default_rng(3).normal(shift * labels).round(3)
    scores[positives - unscored : positives + unscored] = np.nan
    binned = amlfast.evaluate(labels, scores=scores, bootstrap=4000)
    monkeypatch.setattr(counting, "_CUTS", 10**6)
    full = amlfast.evaluate(labels, scores=scores, bootstrap=4000)
    for get in (
        attrgetter("auc"),
        attrgetter("sample.average_precision"),
        lambda card: card.recall_at_fpr[0.05],
    ):
        assert get(binned).value == get(full).value
        assert bounds(get(binned)) == approx(bounds(get(full)), abs=0.1 * (get(full).high - get(full).low))


def test_the_auc_standard_error_is_delongs():
    labels = np.arange(2000) < 1000
    scores = np.random.default_rng(4).normal(1.0 * labels)
    wins = scores[labels, None] > scores[~labels]
    delong = np.sqrt((wins.mean(axis=0).var() + wins.mean(axis=1).var()) / 1000)
    assert amlfast.evaluate(labels, labels, scores=scores).auc.standard_error == approx(delong, rel=0.06)


def test_draws_repeat_and_follow_the_seed(matrix):
    def recall(**options):
        return matrix(120, 30, 15, 135, **options).recall

    assert recall() == recall() == recall(groups=list("AB" * 150)) != recall(seed=1)
    for make in (amlfast.mulberry32, np.random.default_rng):
        assert recall(rng=make(7)) == recall(rng=make(7)) != recall(rng=make(8))
    first = matrix(120, 30, 15, 135, rng=amlfast.mulberry32(7))
    assert recall(**first.to_dict()["options"]) == first.recall


def test_a_bare_precision_says_which_two_exist(matrix):
    result = matrix(120, 30, 15, 135, groups=["A"] * 300)
    for card in (result, result.groups["A"]):
        with pytest.raises(AttributeError, match=r"population\.precision .* or \.sample\.precision"):
            _ = card.precision
    assert not hasattr(result, "precison")


@pytest.mark.parametrize(
    "options",
    [
        {"level": 95},
        {"bootstrap": 5},
        {"bootstrap": 10**9},
        {"level": 1 - 1e-9},
        {"period": "year"},
        {"top_k": 0},
        {"fprs": [2]},
        {"base_rate": "seen"},
        {"method": "bca"},
        {"seed": -1},
        {"rng": 7},
        {"base_rate": 0},
        {"base_rate": float("nan")},
        {"threshold": float("nan")},
        {"n_resamples": 10},
    ],
)
def test_a_bad_option_is_named(matrix, options):
    with pytest.raises(amlfast.OptionError, match=next(iter(options))):
        matrix(1, 1, 1, 1, **options)


@given(*[st.integers(0, 60)] * 4)
def test_the_tests_equal_scipys(a, b, c, d):
    assert significance.fisher(a, a + b, c, c + d) == approx(stats.fisher_exact([[a, b], [c, d]]).pvalue)
    tail = stats.binom(a + b, 0.5)
    assert significance.mcnemar(a, b) == approx(2 * tail.cdf(min(a, b)) - tail.pmf(min(a, b)))


def test_holm():
    assert significance.holm([0.04, 0.01, 0.03, 0.6]) == approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.8, "0.800"), (0.007944, "0.00794"), (0.99996, "0.99996"), (1007.2, "1,007"), (-0.0, "0"), (1, "1")],
)
def test_numbers_are_never_rounded_to_a_certainty(value, text):
    assert display.number(value) == text
