"""A review below an alert threshold, as it comes back from a spreadsheet."""

import warnings

import numpy as np
import pandas as pd
import pytest

import amlfast


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(1)
    truth = (rng.random(60_000) < 0.006).astype(int)
    risk = rng.normal(2.2 * truth)
    rows = pd.DataFrame({"risk": risk, "label": np.where(risk >= 2, truth.astype(str), "")})
    with warnings.catch_warnings():
        # That the bands below the threshold have no labels is the design, and no shortfall.
        warnings.simplefilter("error", amlfast.ShortClassWarning)
        drawn = amlfast.sample(rows, 42, 100, by={"risk": [0.5, 1.5, 2]}, unlabelled=200, unlabelled_label="")
    return drawn, pd.DataFrame({"id": drawn.blind_ids, "predicted": truth[np.array(drawn.ids) - 1]})


def scored(drawn, labels):
    return amlfast.evaluate(drawn, scores="risk", threshold=2, labels=labels, bootstrap=200)


@pytest.mark.parametrize("rows", [None, 700])
def test_answers_go_by_id_and_not_by_order(study, tmp_path, rows):
    drawn, review = study
    review.sort_values("predicted").to_csv(tmp_path / "sorted.csv", index=False)
    drawn = drawn[:rows]
    found = sum(
        answer for answer, label in zip(review.predicted, drawn.labels, strict=False) if label is None
    )
    assert scored(drawn, tmp_path / "sorted.csv").unlabelled.found == found > 0


def test_the_review_of_another_sample_is_refused(study):
    drawn, review = study
    with pytest.raises(amlfast.DataError, match="unknown ids"):
        scored(drawn, review.assign(id=review.id + "0"))


def test_rates_that_lie_apart_are_not_called_chance(study):
    result = scored(*study)
    assert result.recall.low > result.fpr.high
    assert result.p_chance > 0.05
    assert not any("chance" in limit for limit in result.limits)


def test_recall_without_the_review_says_whose_it_is(study):
    caption = "Only among the rows that have a label"
    assert caption in str(amlfast.evaluate(study[0], scores="risk", threshold=3, bootstrap=200))
    assert caption not in str(scored(*study))


def test_labels_for_alerts_alone_give_no_recall(study):
    rows = pd.DataFrame({"risk": [0.9] * 40 + [0.1] * 960, "label": ["1"] * 10 + ["0"] * 30 + [""] * 960})
    result = amlfast.evaluate(rows, scores="risk", threshold=0.5, unlabelled_label="", groups=["a"] * 1000)
    assert result.sample.precision.value == 0.25
    assert result.recall.value is result.fpr.value is result.groups["a"].recall.value is None
    assert "What was missed is unknown" in str(result)
    assert "chance" not in str(result)
    assert scored(study[0], None).recall.value is None
    pair = amlfast.compare(rows.assign(other=0), "other", "risk", threshold=0.5, unlabelled_label="")
    assert pair.recall.value is pair.b.recall.value is None
    assert "cannot be compared" in str(pair)
    assert "that have a label" in amlfast.choose_threshold(study[0], "risk", min_recall=0.8).goal
