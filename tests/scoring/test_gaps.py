"""Rows with no score or no answer must not raise a figure."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import amlfast


@pytest.fixture
def rows():
    """Four in five normal rows have no score."""
    rng = np.random.default_rng(0)
    labels = (rng.random(4000) < 0.05).astype(int)
    frame = pd.DataFrame({"label": labels, "a": rng.normal(2.0 * labels), "b": rng.normal(1.0 * labels)})
    frame.loc[(labels == 0) & (rng.random(4000) < 0.8), "a"] = np.nan
    return frame


def test_an_observed_base_rate_holds_though_one_class_is_mostly_unscored(rows):
    rate, scored = rows.label.mean(), rows.dropna()
    recall, fpr = ((scored.a[scored.label == label] >= 1).mean() for label in (1, 0))
    result = amlfast.evaluate(rows, scores="a", threshold=1, base_rate="observed")
    assert result.population.precision.value == pytest.approx(
        rate * recall / (rate * recall + (1 - rate) * fpr)
    )
    assert result.sample.average_precision.value == pytest.approx(
        average_precision_score(scored.label, scored.a)
    )
    weights = np.where(scored.label, 1, (rows.label == 0).sum() / (scored.label == 0).sum())
    expected = average_precision_score(scored.label, scored.a, sample_weight=weights)
    assert result.population.average_precision.value == pytest.approx(expected)


def test_a_difference_in_f1_is_that_of_the_population(rows):
    answers = rows.assign(
        **{name: (rows[name] >= 1).astype(float).where(rows[name].notna()) for name in "ab"}
    )
    a, b = (amlfast.evaluate(answers, name, base_rate=rows.label.mean()).population.f1.value for name in "ab")
    assert amlfast.compare(answers, "a", "b", base_rate="observed").f1.value == pytest.approx(a - b)


@pytest.mark.parametrize("cluster", [None, False])
def test_a_missed_sender_with_an_unscored_row_is_still_missed(cluster):
    found = [(f"F{number}", 1, 0.9) for number in range(10)]
    missed = [(f"M{number}", 1, score) for number in range(90) for score in (0.1, None)]
    frame = pd.DataFrame([*found, *missed, ("U", 1, None), ("N", 0, 0.1)], columns=["who", "label", "score"])
    recall = amlfast.evaluate(frame, sender="who", threshold=0.5, cluster=cluster).account_recall
    assert (recall.value, recall.high) == (0.1, pytest.approx(1))


def test_positions_that_count_only_a_window_are_refused(tmp_path):
    days = [f"2024-01-{day:02}" for day in range(1, 21)]
    pd.DataFrame({"day": days, "label": [0, 1] * 10}).to_csv(path := tmp_path / "rows.csv", index=False)
    window = {"time": "day", "since": "2024-01-06"}
    scores = {position: position % 2 + 0.5 for position in range(5, 20)}
    with pytest.raises(amlfast.DataError, match="its position in the whole source"):
        amlfast.evaluate(path, scores=dict(enumerate(scores.values())), **window)
    assert amlfast.evaluate(path, scores=scores, **window).auc.value == 1
