"""`compare`, `baseline=`, `agreement`, `plan` and `summarize`."""

import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import amlfast

LABELS = [1] * 150 + [0] * 150


def judge(tp, fp):
    return [1] * tp + [0] * (150 - tp) + [1] * fp + [0] * (150 - fp)


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ((135, 15), (120, 15), "a is better"),
        ((120, 30), (120, 15), "b is better"),
        ((135, 30), (120, 15), "a trade-off"),  # Pooled, these two are equally accurate.
        ((122, 15), (120, 15), "no clear difference"),
        ((120, 15), (120, 15), "no clear difference"),
    ],
)
def test_verdicts(a, b, verdict):
    result = amlfast.compare(LABELS, judge(*a), judge(*b))
    assert result.verdict == result.to_dict()["verdict"] == verdict
    assert result.recall.value == pytest.approx((a[0] - b[0]) / 150)
    assert result.fpr.low < result.fpr.value < result.fpr.high
    assert (result.a.tp, result.b.fp) == (a[0], b[1])


def test_holm_covers_the_groups_too():
    a, b = judge(126, 15), judge(120, 15)
    assert amlfast.compare(LABELS, a, b).recall.p_adjusted == pytest.approx(2 / 64)
    grouped = amlfast.compare(LABELS, a, b, groups=list("AB" * 150))
    assert grouped.recall.p_adjusted == pytest.approx(6 / 64)
    assert grouped.groups["A"].recall.only_a == 3


def test_skipping_the_hard_rows_does_not_win():
    a, b = [1] * 100 + [None] * 50 + [0] * 150, [0] * 20 + [1] * 130 + [0] * 150
    result = amlfast.compare(LABELS, a, b)
    assert result.recall.value == 0.2
    assert result.recall.low < 0
    assert result.verdict == "no clear difference"


def test_a_baseline_stands_beside_the_model(drawn, judged):
    def every_ach(row):
        return row["payment_format"] == "ACH"

    result = amlfast.evaluate(drawn, judged, baseline=every_ach)
    assert result.baseline.parts() == amlfast.evaluate(drawn, every_ach).parts()
    assert result.baseline.gap.recall == amlfast.compare(drawn, judged, every_ach).recall
    assert "every_ach" in str(result)
    assert result.next_step.startswith("Keep the baseline")


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=40))
def test_kappa_equals_scikit_learns(pairs):
    a, b = zip(*pairs, strict=True)
    result = amlfast.agreement(a, b, bootstrap=50)
    assert result.rate.value == pytest.approx(np.mean(np.equal(a, b)))
    if len({*a, *b}) == 1:
        assert (result.kappa.value, bool(result.kappa.reason)) == (None, True)
    else:
        assert result.kappa.value == pytest.approx(cohen_kappa_score(a, b))
        assert -1 - 1e-9 <= result.kappa.low < result.kappa.high <= 1 + 1e-9


def test_thirty_rows_of_full_agreement_are_not_certainty():
    result = amlfast.agreement([1, 0] * 15, ["yes", "no"] * 15)
    assert result.rate.low == pytest.approx(0.884, abs=0.01)
    assert result.kappa.low == pytest.approx(0.77, abs=0.02)


def test_a_person_may_check_a_few_of_the_rows(drawn, judged):
    person = {row["id"]: row["predicted"] for row in judged[:30]}
    person[drawn.ids[0]] = judged[0]["predicted"] == "normal"
    result = amlfast.agreement(judged, person)
    assert (result.n, result.unshared, result.disagreements) == (30, 270, [str(drawn.ids[0])])
    blind = dict(zip(drawn.blind_ids, person.values(), strict=False))
    assert amlfast.agreement(judged, blind, sample=drawn).kappa == result.kappa
    for other, message in ((blind, "no row in common"), ([1] * 300, "Only one judge")):
        with pytest.raises(amlfast.DataError, match=message):
            amlfast.agreement(judged, other)
    with pytest.raises(amlfast.DataError, match="2 answers"):
        amlfast.agreement([1, 0], [1])


@pytest.mark.parametrize(("fpr", "negatives"), [(0.1, 140), (0.05, 290), (0.01, 1200), (0.001, 4400)])
def test_known_plans(fpr, negatives):
    plan = amlfast.plan(recall=0.8, fpr=fpr, base_rate=0.001)
    assert (plan.positives, plan.negatives) == (150, pytest.approx(negatives, rel=0.1))


def test_a_planned_margin_is_reached_as_often_as_promised():
    size = amlfast.plan(recall=0.8, fpr=0.1, margin=0.1).positives

    def reached(rows):
        hits = np.arange(1, rows + 1)
        narrow = hits / rows - stats.beta.ppf(0.025, hits, rows - hits + 1) <= 0.1
        return stats.binom.pmf(hits[narrow], rows, 0.8).sum()

    assert reached(size) >= 0.79 > reached(size * 9 // 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factor": 2}, "needs base_rate"),
        ({"base_rate": 0.01, "positives": 2, "factor": 1.1}, "more positives"),
    ],
)
def test_an_impossible_plan_says_what_to_change(options, message):
    with pytest.raises(amlfast.OptionError, match=message):
        amlfast.plan(recall=0.8, fpr=0.1, **options)


def test_a_summary_of_runs(matrix, tmp_path):
    runs = [matrix(120, 30, 15, 135), matrix(135, 15, 30, 120), matrix(90, 60, 0, 150)]
    runs[0].save(tmp_path / "first.json")
    summary = amlfast.summarize([tmp_path / "first.json", *runs[1:]])
    recall = summary["recall"]
    assert (recall.minimum, recall.maximum) == (0.6, 0.9)
    assert (recall.mean, recall.deviation) == pytest.approx((2.3 / 3, statistics.stdev([0.8, 0.9, 0.6])))
    assert summary["population.precision"].runs == 2
    assert "leaves out the runs" in str(summary)
    with pytest.raises(amlfast.OutputError, match="an input"):
        summary.save(tmp_path / "first.json")
    with pytest.raises(amlfast.OptionError, match="two or more"):
        amlfast.summarize(runs[:1])
