import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import amlfast

ROWS = st.lists(st.tuples(st.booleans(), st.integers(0, 8)), max_size=40).map(
    lambda rows: [*rows, (True, 9), (False, 4)]
)


@given(ROWS, st.sampled_from([0.001, 0.3]), st.floats(0.01, 1))
def test_each_goal_matches_a_search_of_every_threshold(rows, rate, wanted):
    labels, scores = map(np.array, zip(*rows, strict=True))
    recall = {cut: np.mean(scores[labels] >= cut) for cut in set(scores.tolist())}
    alerts = {cut: rate * recall[cut] + (1 - rate) * np.mean(scores[~labels] >= cut) for cut in recall}
    f1 = {cut: 2 * rate * recall[cut] / (rate + alerts[cut]) for cut in recall}

    def chosen(**goal):
        return amlfast.choose_threshold(labels, scores, base_rate=rate, **goal).value

    assert f1[chosen()] == pytest.approx(max(f1.values()))
    assert chosen(min_recall=wanted) == max(cut for cut in recall if recall[cut] >= wanted)
    budget = min(1, max(wanted, alerts[9]))
    affordable = [cut for cut in recall if alerts[cut] <= budget * (1 + 1e-12)]
    assert chosen(max_alerts_per_10k=10_000 * budget) == max(affordable, key=lambda cut: (recall[cut], cut))


def test_a_threshold_is_applied_to_other_rows(drawn, judged):
    threshold = amlfast.choose_threshold(drawn[:150], judged[:150], min_recall=0.9)
    assert threshold.base_rate == drawn.population.base_rate
    result = amlfast.evaluate(drawn[150:], judged[150:], threshold=threshold)
    assert result.tp + result.fp == sum(row["score"] >= threshold.value for row in judged[150:])
    assert "chosen for a recall of at least 0.9" in str(result)
    assert "150 of these rows also chose" in str(amlfast.evaluate(drawn, judged, threshold=threshold))
    with pytest.raises(amlfast.DataError, match="these very rows"):
        amlfast.evaluate(drawn[:50], judged[:50], threshold=threshold)


def test_the_rows_that_chose_it_are_refused_in_any_order_and_after_saving(tmp_path):
    labels = np.arange(200) % 2
    scores = np.random.default_rng(0).normal(labels)
    threshold = amlfast.choose_threshold(labels, scores)
    threshold.save(tmp_path / "threshold.json")
    for given_as in (threshold, tmp_path / "threshold.json"):
        with pytest.raises(amlfast.DataError, match="these very rows"):
            amlfast.evaluate(labels[::-1], scores=scores[::-1].astype(np.float32), threshold=given_as)
    other = amlfast.evaluate(labels, scores=scores + 1, threshold=tmp_path / "threshold.json")
    assert other.threshold.value == threshold.value
    assert "base rate is unknown" in str(threshold)


def test_a_row_without_a_score_is_unanswered():
    result = amlfast.evaluate([1, 1, 0], [0.5, None, 0.4], threshold=0.5)
    assert (result.tp, result.unanswered, result.tn) == (1, 1, 1)


@pytest.mark.parametrize(
    ("labels", "scores", "options", "message"),
    [
        ([1, 1], [1, 2], {}, "both classes"),
        ([1, 0], [1, None], {}, "scored rows of both classes"),
        ([1, 0], None, {}, "There are no scores"),
        ([1, 0], [1, 2], {"max_alerts_per_10k": 5}, "The least that does is 10,000"),
        ([1, 0], [2, 1], {"max_alerts_per_10k": 5, "min_recall": 0.5}, "not both"),
    ],
)
def test_a_threshold_that_cannot_be_chosen(labels, scores, options, message):
    with pytest.raises(amlfast.AmlfastError, match=message):
        amlfast.choose_threshold(labels, scores, **options)
