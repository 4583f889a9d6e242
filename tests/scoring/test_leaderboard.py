"""`leaderboard`: its ranks, its ties, and what its page says."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import amlfast
from amlfast.cli import main

LABELS = [1] * 150 + [0] * 150


def answers(found, false_alarms):
    return [1] * found + [0] * (150 - found) + [1] * false_alarms + [0] * (150 - false_alarms)


def words(result):
    return " ".join(str(result).split())


def ranks(board):
    return {entry.name: entry.rank for entry in board.entries}


def test_ranks_follow_the_tests_and_figures_are_those_of_evaluate():
    judges = {"poor": answers(60, 90), "good": answers(130, 6), "as good": answers(128, 7)}
    board = amlfast.leaderboard(LABELS, judges, baseline=answers(120, 40), base_rate=0.001)
    assert list(ranks(board).items()) == [("good", 1), ("as good", 1), ("Baseline", 3), ("poor", 4)]
    assert board.winners == ["good", "as good"]
    recall, fpr = 130 / 150, 6 / 150
    assert board["good"].figure.value == pytest.approx(2 * recall / (1 + recall + 999 * fpr))
    assert board["poor"].figure == amlfast.evaluate(LABELS, judges["poor"], base_rate=0.001).population.f1
    gap, alone = (
        board.differences["good", "poor"],
        amlfast.compare(LABELS, judges["good"], judges["poor"], base_rate=0.001).f1,
    )
    assert (gap.value, gap.verdict) == (pytest.approx(alone.value), "a is better")
    assert gap.p_adjusted > gap.p_value
    for text in (
        '"good" is clearly better than the baseline',
        'not clearly better than "as good"',
        "picked from 3",
    ):
        assert text in words(board)


def test_it_says_when_the_baseline_wins_and_one_judge_was_not_picked():
    board = amlfast.leaderboard(LABELS, {"llm": answers(100, 60)}, baseline=answers(130, 15), base_rate=0.001)
    assert '"llm" is clearly worse than the baseline' in words(board)
    assert (board.winners, board.picked_on_these_rows, "picked" in words(board)) == (
        ["Baseline"],
        False,
        False,
    )


def test_no_false_alarm_can_win_and_silence_cannot():
    skipping = [1] * 15 + [None] * 135 + [0] * 15 + [None] * 135
    judges = {
        "nothing": answers(0, 0),
        "skipping": skipping,
        "noisy": answers(140, 45),
        "clean": answers(120, 0),
    }
    board = amlfast.leaderboard(LABELS, judges, base_rate=0.001)
    assert (board.first.name, board.first.figure.value, board["noisy"].behind) == ("clean", None, ["clean"])
    assert "at most" in words(board)


def test_equal_judges_rarely_part_and_twelve_unequal_ones_do():
    rng, labels = np.random.default_rng(0), np.array(LABELS)
    parted = 0
    for _ in range(10):
        judges = [rng.normal(2.0 * labels) > 1 for _ in range(4)]
        parted += len(amlfast.leaderboard(labels, judges, base_rate=0.01, bootstrap=200).winners) < 4
    assert parted <= 1
    judges = [answers(140, 2), *(answers(100, 60 + at) for at in range(11))]
    assert amlfast.leaderboard(labels, judges, base_rate=0.001, bootstrap=200).winners == ["Judge 1"]


def test_scores_of_a_source_and_a_threshold(source):
    options = {"base_rate": "observed", "bootstrap": 200}
    board = amlfast.leaderboard(source, ["amount_paid", "amount_received"], **options)
    assert board.rank_by == "average_precision"
    assert (
        board["amount_paid"].figure
        == amlfast.evaluate(source, scores="amount_paid", **options).population.average_precision
    )
    judges = {"model": "amount_paid", "rule": lambda row: row["payment_format"] == "ACH"}
    with pytest.raises(amlfast.OptionError, match="Cut them with thresholds"):
        amlfast.leaderboard(source, judges, **options)
    board = amlfast.leaderboard(
        source, judges, thresholds={"model": 5000}, review={0: 1, 1: 0, 2: 0}, **options
    )
    assert (ranks(board), board["model"].review.n) == ({"rule": 1, "model": 2}, 3)


def test_weights_and_a_filter_reach_the_leaderboard(source):
    def large(row):
        return row["amount_paid"] > 2000

    drawn = amlfast.sample(source, 1, 10, by={"amount_paid": [2000]}, where="payment_format == ACH")
    board, alone = amlfast.leaderboard(drawn, [large]), amlfast.evaluate(drawn, large)
    assert (board.first.figure, alone.weighted) == (alone.population.f1, True)
    assert "Filter and judge together: large" in words(board)


def test_a_function_is_asked_once_for_each_row(drawn):
    asked = []
    amlfast.leaderboard(
        drawn, [lambda row: asked.append(row["id"]) or 1, drawn.labels, [0] * 300], review=drawn.labels
    )
    assert asked == drawn.ids


def test_the_command_with_logs_a_review_an_audit_and_notes(source, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    parts = amlfast.split(source, "parts")
    amlfast.audit(parts["train"], parts["test"]).save("audit.json")
    drawn = amlfast.sample(parts["test"], 1, 40)
    drawn.save("s.json")
    drawn.save("review.csv", review=True)
    rows = list(csv.DictReader(Path("review.csv").read_text("utf-8-sig").splitlines(keepends=True)))
    with open("review.csv", "w", newline="") as file:
        filled = [[row["id"], "suspicious" if "ACH" in row["input"] else "normal"] for row in rows[:30]]
        csv.writer(file).writerows([["id", "predicted"], *filled, *([row["id"], ""] for row in rows[30:])])
    for log, word in (("a.jsonl", "ACH"), ("b.jsonl", "Euro")):
        amlfast.judge(
            drawn, lambda prompt, word=word: "Suspicious" if word in prompt else "Normal", log, name="llm"
        )
    Path("a.jsonl").write_text(
        Path("a.jsonl").read_text().replace('"input_tokens": 0', '"input_tokens": 100')
    )
    line = (
        "leaderboard s.json b.jsonl a.jsonl --review review.csv --audit audit.json -o b.json -o b.md --notes"
    )
    assert main([*line.split(), '{"prompt": 7}']) == 0
    saved, page = json.loads(Path("b.json").read_text()), Path("b.md").read_text("utf-8")
    assert (saved["notes"], saved["entries"][0]["name"]) == ({"prompt": 7}, "a.jsonl")
    review = saved["entries"][0]["review"]
    assert (review["n"], review["unanswered"], review["rate"]["value"]) == (30, 0, 1)
    assert all(
        text in page for text in ("8,000 in, 0 out", "Leakage audit: Passed", "human review", "- prompt: 7")
    )
    assert (
        main(["leaderboard", "s.json", "a.jsonl", "--review", "b.jsonl", "-o", "s.json", "--overwrite"]) == 4
    )
    assert main(["leaderboard", "s.json", '{"x": "a.jsonl"}']) == 0
    assert "1. x" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("judges", "options", "said"),
    [
        ([], {}, "one judge or more"),
        ("a.jsonl", {}, "one judge or more"),
        ([LABELS, LABELS], {"names": ["a", "a"]}, "a different name"),
        ([LABELS], {"base_rate": None}, "base rate, which is unknown"),
        ([LABELS], {"rank_by": "auc"}, "no scores"),
        ([LABELS], {"thresholds": {"b": 1}}, '"Judge 1"'),
        ([LABELS], {"review": [None] * 300}, "holds no answer"),
        ([LABELS], {"notes": {"a": object()}}, "JSON can hold"),
        ({"short": [1]}, {}, 'Judge "short" has 1 value'),
    ],
)
def test_what_is_refused(judges, options, said):
    with pytest.raises(amlfast.AmlfastError, match=said):
        amlfast.leaderboard(LABELS, judges, **{"base_rate": 0.001, **options})
