"""Ordinary inputs whose default result must be the right one, or a refusal."""

import numpy as np
import pandas as pd
import pytest

import amlfast

QUICK = {"bootstrap": 200}


@pytest.fixture
def frame():
    rng, rows = np.random.default_rng(0), 600
    label = (np.arange(rows) % 6 == 0).astype(int)
    return pd.DataFrame(
        {
            "payer": rng.integers(100, size=rows),
            "amount": rng.lognormal(5, 1, rows).round(2),
            "score": rng.normal(2 * label).round(4),
            "label": label,
        }
    )


@pytest.fixture
def saved(frame, tmp_path):
    frame.to_csv(tmp_path / "scored.csv", index=False)
    return tmp_path / "scored.csv"


def flagged_shares(positives, amount, flagged, by):
    sums = positives.assign(found=positives[amount] * flagged).groupby(by)[["found", amount]].sum()
    return pytest.approx((sums.found / sums[amount]).to_dict())


def by_currency(result):
    assert result.amount_recall.value is None
    return {name: each.value for name, each in result.amount_recall.by_currency.items()}


@pytest.mark.parametrize("name", ["currency", "Txn Currency", "ccy", "currency_code"])
@pytest.mark.parametrize("roles", [{}, {"sender": "payer"}])
def test_currencies_that_no_schema_names_are_not_added(frame, name, roles):
    frame[name] = np.resize(["EUR", "JPY", "JPY", "USD", "EUR"], len(frame))
    frame["currency_rate"] = frame.amount / 7
    result = amlfast.evaluate(frame, threshold=1, amount="amount", **roles, **QUICK)
    positives = frame[frame.label == 1]
    assert by_currency(result) == flagged_shares(positives, "amount", positives.score >= 1, name)


def test_of_two_currency_columns_either_may_be_the_amounts(frame):
    frame["from_currency"], frame["to_currency"] = "EUR", np.resize(["EUR", *["JPY"] * 4], len(frame))
    result = amlfast.evaluate(frame, threshold=1, amount="amount", **QUICK)
    positives = frame[frame.label == 1]
    pairs = positives.from_currency + " / " + positives.to_currency
    assert by_currency(result) == flagged_shares(positives, "amount", positives.score >= 1, pairs)


def test_a_presets_other_amount_keeps_its_currency(source):
    rows = pd.read_csv(source)
    flagged, labels = rows["Payment Format"] == "ACH", rows["Is Laundering"] == 1
    result = amlfast.evaluate(source, flagged, amount="amount_received", **QUICK)
    assert by_currency(result) == flagged_shares(
        rows[labels], "Amount Received", flagged[labels], "Receiving Currency"
    )


def test_a_frame_of_a_preset_is_clustered_as_its_file_is(source):
    rows = pd.read_csv(source)
    rows["predicted"] = rows["Payment Format"] == "ACH"
    assert amlfast.evaluate(rows, **QUICK).recall == amlfast.evaluate(source, rows.predicted, **QUICK).recall


def test_a_sample_is_scored_by_its_own_column(saved):
    drawn = amlfast.sample(saved, 1, per_class=50)
    found = sum(float(row["score"]) >= 1 for row in drawn if row["label"] == "suspicious")
    assert amlfast.evaluate(drawn, threshold=1, **QUICK).tp == found
    assert amlfast.choose_threshold(drawn).value == amlfast.choose_threshold(drawn, "score").value


def test_other_scores_do_not_borrow_the_answers_that_go_with_the_rows_own(frame):
    frame["predicted"], frame["challenger"] = frame.score >= 1, -frame.score
    assert amlfast.evaluate(frame, scores="challenger", **QUICK).recall.value is None
    assert amlfast.evaluate(frame, scores="score", **QUICK).tp == (frame.predicted * frame.label).sum()


def test_a_samples_ids_are_not_taken_for_the_positions_of_its_source(frame, saved):
    perfect = {row["id"]: row["label"] for row in amlfast.sample(saved, 1, per_class=20)}
    with pytest.raises(amlfast.DataError, match="give the sample"):
        amlfast.evaluate(saved, perfect)
    assert amlfast.evaluate(saved, frame.label[:300].to_dict(), **QUICK).tp == 50


def test_a_sources_positions_are_not_taken_for_the_ids_of_a_slice(frame, saved):
    drawn = amlfast.sample(saved, 1, per_class=20)
    with pytest.raises(amlfast.DataError, match="unknown ids"):
        amlfast.evaluate(drawn[:20], frame.label.to_dict())
    assert amlfast.evaluate(drawn[:20], {row["id"]: row["label"] for row in drawn}, **QUICK).fn == 0


@pytest.mark.parametrize("option", ["scores", "groups"])
def test_an_unnamed_index_of_ids_in_another_order_is_refused(frame, tmp_path, option):
    frame["id"] = frame.index + 2**60
    frame.to_csv(tmp_path / "ids.csv", index=False)
    by_id = pd.Series(frame.label.to_numpy(), frame.id.to_numpy())
    for rows in (frame, frame.to_dict("records"), tmp_path / "ids.csv"):
        with pytest.raises(amlfast.DataError, match="another order"):
            amlfast.evaluate(rows, **{option: by_id[::-1]})
        assert amlfast.evaluate(rows, scores=by_id, **QUICK).auc.value == 1


def test_an_index_that_follows_the_ids_of_a_shuffled_file_is_in_order(frame, tmp_path):
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "ids.csv", index_label="id")
    assert amlfast.evaluate(tmp_path / "ids.csv", scores=shuffled.label, **QUICK).auc.value == 1


def test_exporters_words_for_a_missing_score_leave_the_row_unscored(frame, saved):
    frame["score"] = ["N/A", "n/a", "#N/A", "\\N", *frame.score[4:]]
    frame.to_csv(saved, index=False)
    assert amlfast.evaluate(saved, **QUICK).unscored == amlfast.evaluate(frame, **QUICK).unscored == 4


def test_the_advice_for_missing_labels_keeps_the_base_rate_unknown(frame):
    frame["label"] = frame.label.where(frame.score > 0)
    with pytest.raises(amlfast.DataError, match='unlabelled_label=""'):
        amlfast.evaluate(frame)
    assert "unlabelled" in amlfast.evaluate(frame, unlabelled_label="", **QUICK).base_rate.source


def test_seeds_on_one_test_set_are_no_more_evidence_than_its_rows():
    rng, labels = np.random.default_rng(3), np.arange(200) < 15

    def seeds(scores):
        return [amlfast.evaluate(labels, scores=rng.normal(scores, 0.02), **QUICK) for _ in range(5)]

    one, equal = sorted(rng.normal(1.5 * labels, size=(2, 200)), key=lambda each: -each[labels].mean())
    gap = amlfast.summarize(seeds(one), against=seeds(equal)).differences["auc"]
    assert gap.low < 0 < gap.value
    assert gap.verdict == "no clear difference"
    wide = amlfast.summarize(seeds(one + 3 * labels), against=seeds(-equal)).differences["auc"]
    assert wide.verdict == "a is better"
