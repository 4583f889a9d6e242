"""What a report may not say, and what a judge may not see."""

import gzip
import json
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

import amlfast
from amlfast.scoring.results.provenance import digest


def words(result):
    return " ".join(str(result).split())


def judge(tp, fp, size=150):
    return [1] * tp + [0] * (size - tp) + [1] * fp + [0] * (size - fp)


LABELS = judge(150, 0)


def every_ach(row):
    return row["payment_format"] == "ACH"


def test_words_for_answers_do_not_rewrite_the_truth(tmp_path):
    labels, answers = [1, 1, 0, 0, 0], [-1, 1, -1, 1, 1]
    pd.DataFrame({"label": labels, "predicted": answers}).to_csv(tmp_path / "forest.csv", index=False)
    for given in ((labels, answers), (tmp_path / "forest.csv",)):
        result = amlfast.evaluate(*given, positive_answers=-1, negative_answers=1)
        assert (result.tp, result.fn, result.fp, result.tn) == (1, 1, 1, 2)
    assert amlfast.evaluate(["bad", "ok"], [1, 1], positive_label="bad").fp == 1
    with pytest.raises(amlfast.DataError, match="neither suspicious nor normal"):
        amlfast.compare(labels, answers, labels)


def test_a_source_with_unlabelled_rows_shows_no_base_rate(tmp_path):
    rows = ["1,1"] * 30 + ["0,0"] * 40 + ["0,1"] * 5 + ["?,0"] * 925
    (path := tmp_path / "alerts.csv").write_text("y,rule\n" + "\n".join(rows) + "\n")
    schema = {"fields": [{"name": "y"}], "label": {"field": "y", "unlabelled": ["?"]}}
    for given, options in ((amlfast.sample(path, 1, 20, schema=schema), {}), (path, {"schema": schema})):
        result = amlfast.evaluate(given, "rule", **options)
        assert result.population is None
        assert "925 unlabelled rows" in result.base_rate.source
        stated = amlfast.evaluate(given, "rule", base_rate=0.03, **options)
        assert stated.population
        assert "925 unlabelled rows" in words(stated)
    with pytest.raises(amlfast.OptionError, match="no population"):
        amlfast.evaluate(path, "rule", schema=schema, base_rate="observed")


def test_a_rebalanced_part_is_no_population_wherever_it_is(source, tmp_path):
    parts = amlfast.split(source, tmp_path / "parts", balance_train="undersample")
    moved = shutil.copy(parts["train"], tmp_path / "moved.csv")
    assert "exactly equal" in amlfast.evaluate(amlfast.sample(moved, 1, 50), every_ach).base_rate.source
    assert amlfast.evaluate(parts["train"], scores="amount_paid").population is None
    assert amlfast.evaluate(moved, scores="amount_paid").population is None
    assert amlfast.evaluate(parts["test"], scores="amount_paid").base_rate.value == parts["test"].base_rate


def test_an_unanswered_case_was_neither_found_nor_cleared(matrix):
    result = matrix(15, 0, 1, 14, silent=(135, 135))
    text = words(result)
    assert "Found 15 of 150 suspicious rows" in text
    assert "would find 1 of them, and not find 9: 0 cleared and 9 unanswered" in result.to_markdown()
    assert "Real cases found 10% " in text


def test_rows_without_a_score_are_disclosed():
    result = amlfast.evaluate([1, 1, 0, 0], [1, 1, 0, 0], scores=[0.9, None, 0.1, 0.2])
    assert result.unscored == 1
    assert "a score for only 3 of 4 rows" in words(result)


def test_agreement_follows_a_pandas_index():
    answers = pd.Series([1] * 10 + [0] * 10)
    assert amlfast.agreement(answers, answers[::-1]).rate.value == 1
    assert amlfast.agreement(answers, answers[8:12]).n == 4
    with pytest.raises(amlfast.DataError, match="different rows"):
        amlfast.agreement(answers, answers.set_axis(range(5, 25)))


@pytest.mark.parametrize("cut", [0.1, 0.3, 0.7, 0.9])
def test_a_float32_score_equal_to_the_threshold_is_flagged(cut):
    narrow = np.array([cut, cut - 0.01], np.float32)
    for scores, threshold in ((narrow, cut), (narrow.tolist(), cut), ([cut, 0], narrow[0])):
        result = amlfast.evaluate([1, 0], scores=scores, threshold=threshold)
        assert (result.tp, result.fp) == (1, 0)
    assert amlfast.evaluate([1, 0], scores=[0.5, 0], threshold=np.nextafter(0.5, 1)).tp == 0


def test_clearly_comes_from_a_test(matrix):
    result = matrix(9, 1, 2, 8)
    assert result.p_chance == pytest.approx(0.0055, abs=1e-4)
    assert not result.next_step.startswith("Check the model")


def test_better_needs_the_other_rate_within_the_margin():
    labels = [1] * 20 + [0] * 150
    a, b = judge(14, 0, 20)[:20] + judge(5, 0)[:150], judge(17, 0, 20)[:20] + judge(40, 0)[:150]
    result = amlfast.compare(labels, a, b)
    assert (result.recall.value, result.fpr.verdict) == (pytest.approx(-0.15), "a is better")
    assert result.verdict == "a leads on one figure"
    assert "do not show that its recall is within 0.05" in words(result)
    assert amlfast.compare(labels, a, b, margin=0.6).verdict == "a is better"


def test_a_model_against_a_coin_is_more_than_a_trade_off():
    model, coin = judge(50, 2), [1, 0] * 150
    result = amlfast.compare(LABELS, model, coin, names=("model", "coin"))
    assert (result.verdict, result.more_informative) == ("a trade-off", "a")
    assert "coin is not shown to do better than chance" in words(result)
    assert amlfast.evaluate(LABELS, coin, baseline=judge(50, 2)).baseline.gap.more_informative == "b"


def test_a_group_is_not_higher_than_a_largest_that_is_higher_still():
    found = {"large": (570, 600), "middle": (270, 300), "poor": (40, 400)}
    answers = [row < hits for hits, rows in found.values() for row in range(rows)]
    names = [name for name, (_, rows) in found.items() for _ in range(rows)]
    groups = amlfast.evaluate([1] * len(names), answers, groups=names).groups
    assert groups["middle"].contrasts["recall"].p_adjusted < 0.001
    assert [(name, contrast.verdict) for name, _, contrast in groups.claims()] == [
        ("large", "higher"),
        ("poor", "lower"),
    ]


def test_an_inverted_score_is_called_that():
    result = amlfast.evaluate(LABELS, scores=np.random.default_rng(0).normal(-2.0 * np.array(LABELS)))
    assert "looks inverted" in words(result)
    assert result.next_step.startswith("Negate the score")


def test_one_quantity_has_one_interval():
    scores = np.random.default_rng(0).normal(LABELS)
    groups = np.where(np.arange(300) < 40, "typology", "rest")
    result = amlfast.evaluate(LABELS, scores=scores, threshold=0.5, groups=groups, base_rate="observed")
    only, rest = result.groups["typology"], result.groups["rest"]
    assert (only.sample.alert_rate.low, only.sample.alert_rate.high) == pytest.approx(
        (only.recall.low, only.recall.high)
    )
    alone = amlfast.evaluate(LABELS[40:], scores=scores[40:], threshold=0.5)
    assert (rest.recall, rest.fpr, rest.auc) == (alone.recall, alone.fpr, alone.auc)
    assert result.population.precision == result.sample.precision
    assert "On this sample only" not in str(result)
    pair = amlfast.compare(LABELS, scores, -scores, threshold=0.5, base_rate="observed")
    assert pair.a.parts() == result.parts()


def test_a_function_does_not_see_the_label(source):
    drawn = amlfast.sample(source, 1, 20, history=2)
    for given in (drawn, drawn.to_pandas().drop(columns="history"), list(drawn), source):
        seen = []
        amlfast.evaluate(
            given, lambda row, seen=seen: seen.append(json.dumps(row, default=str)), bootstrap=50
        )
        assert "amount_paid" in seen[0]
        assert not any(word in text for text in seen for word in ("label", "laundering", "suspicious"))
    with pytest.raises(amlfast.OptionError, match="give the label away"):
        amlfast.evaluate(drawn, lambda row: row["is_laundering"])


def test_an_audit_passes_only_its_own_test_rows(source, tmp_path):
    parts = amlfast.split(source, tmp_path / "parts")
    audit = amlfast.audit(parts["train"], parts["test"])
    amlfast.synth(tmp_path / "other.csv", rows=3000, base_rate=0.02, seed=9)
    train = pd.read_csv(parts["train"])

    def report(given, scores="amount_paid"):
        return amlfast.evaluate(given, scores=scores, audit=audit, bootstrap=50)

    assert audit.summary in words(report(parts["test"]))
    training = [
        report(parts["train"]),
        report(amlfast.sample(parts["train"], 1, 20)),
        report(train["Is Laundering"], train["Amount Paid"]),
    ]
    for result in (*training, report(tmp_path / "other.csv"), report([1, 0], [2, 1])):
        assert "Passed" not in result.to_markdown() + result.to_json()
        assert not result.to_dict()["audit"]["ok"]
    assert all("so this is no test" in words(result) for result in training)


@pytest.mark.parametrize("rows", [400, 60_000])
def test_a_threshold_is_refused_on_a_subset_of_its_rows(rows, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.random(2 * rows) < 0.1
    scores = rng.normal(labels)
    amlfast.choose_threshold(labels[:rows], scores[:rows]).save(cut := tmp_path / "cut.json")
    with pytest.raises(amlfast.DataError, match="these very rows"):
        amlfast.evaluate(labels[: rows // 10], scores=scores[: rows // 10], threshold=cut)
    assert amlfast.evaluate(labels[rows:], scores=scores[rows:], threshold=cut).reused_rows == 0
    assert amlfast.evaluate(labels, scores=scores, threshold=cut).reused_rows == pytest.approx(rows, rel=0.15)
    for digits in (0, 1, 2, 3):
        coarse = amlfast.choose_threshold(labels[:rows], scores[:rows].round(digits))
        assert (
            amlfast.evaluate(labels[rows:], scores=scores[rows:].round(digits), threshold=coarse).reused_rows
            == 0
        )


def test_a_threshold_saved_without_marks_keeps_its_guard(tmp_path):
    scores = np.random.default_rng(0).normal(LABELS)
    saved = amlfast.choose_threshold(LABELS, scores).to_dict()
    del saved["marks"]
    saved["fingerprint"] = digest(*(np.sort(each.astype(np.float32)) for each in np.split(scores, 2)))
    (tmp_path / "cut.json").write_text(json.dumps(saved))
    pd.DataFrame({"label": LABELS, "score": scores}).to_csv(tmp_path / "rows.csv")
    for given in ((LABELS, scores), (tmp_path / "rows.csv",)):
        with pytest.raises(amlfast.DataError, match="these very rows"):
            amlfast.evaluate(*given, threshold=tmp_path / "cut.json")


def test_a_plan_past_the_limit_is_refused():
    with pytest.raises(amlfast.OptionError, match="larger margin"):
        amlfast.plan(recall=0.8, fpr=0.01, margin=0.0001)


@pytest.mark.parametrize("name", ["answers.csv.gz", "answers.jsonl.gz"])
def test_packed_answers(drawn, judged, expected, tmp_path, name):
    frame = pd.DataFrame(judged)
    text = frame.to_csv() if "csv" in name else frame.to_json(orient="records", lines=True)
    (tmp_path / name).write_bytes(gzip.compress(text.encode()))
    assert amlfast.evaluate(drawn, tmp_path / name).parts() == expected.parts()


@pytest.mark.parametrize("series", [lambda values: pd.Series(values, dtype="Int64"), pl.Series])
def test_large_integers_with_a_gap_stay_apart(series):
    values = [10**16, 10**16 + 1, None, 7]
    groups = amlfast.evaluate([1] * 4, [1] * 4, groups=series(values)).groups
    assert sorted(map(repr, groups)) == sorted(map(repr, [10**16, 10**16 + 1, "(missing)", 7]))


def test_a_judges_log(drawn, tmp_path):
    replies = iter(["**Suspicious**", "Answer: normal", "I cannot help with that."] * 100)
    log = tmp_path / "run.jsonl"
    answers = amlfast.judge(drawn, lambda prompt: next(replies), log, name="mock", concurrency=1, limit=297)
    result = amlfast.evaluate(drawn, log)
    assert result.parts() == amlfast.evaluate(drawn, answers).parts()
    assert (result.name, result.tp + result.fp, result.unanswered_causes) == (
        "mock",
        99,
        {"refused": 99, "not asked": 3},
    )
    assert {row["reply"] for row in result.missed} == {"Answer: normal"}
    saved = result.to_dict()
    assert saved["judge"]["prompt"] == answers.prompt
    assert saved["replies"][0] == {"id": result.missed[0]["id"], "reply": "Answer: normal"}
    assert "99 refused" in words(result)
    assert "Answer: normal" in result.to_markdown(identifiers=True)
    assert amlfast.evaluate(drawn[30:60], log).unanswered_causes == {"refused": 10}


def test_a_slice_takes_all_answers_and_replies_are_read(drawn, judged):
    assert amlfast.evaluate(drawn[:50], judged).parts() == amlfast.evaluate(drawn[:50], judged[:50]).parts()
    result = amlfast.evaluate(
        [1, 1, 0], ["**Suspicious**", "It is hard to say anything.", "This is not suspicious."]
    )
    assert (result.tp, result.tn, sum(result.unanswered_causes.values())) == (1, 1, 1)


def test_the_first_screen_counts_every_row_once_when_some_are_unanswered():
    answers = [1] * 60 + [0] * 15 + [None] * 75 + [1] * 15 + [0] * 105 + [None] * 30
    shown = " ".join(str(amlfast.evaluate([1] * 150 + [0] * 150, answers, base_rate=0.001)).split())
    assert "Real cases found 40%" in shown
    assert "Normal rows flagged 10%" in shown
    assert f"Alerts per real case {1 + 999 * 0.1 / 0.4:.0f} " in shown
