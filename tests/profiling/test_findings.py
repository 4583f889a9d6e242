"""Rules and findings: what is there is found, and what is not there is not."""

import json

import numpy as np
import pandas as pd
import pytest

import amlfast
from amlfast.cli import main
from amlfast.profiling.rules import Rule
from profiling.frames import labelled

DATED = {"fields": [{"name": "day", "type": "date"}, {"name": "label"}], "label": "label", "time": ["day"]}


def kinds(found):
    return [finding.kind for finding in found.findings]


def chance(frame, random, if_positive, if_negative):
    return random.random(len(frame)) < np.where(frame.label, if_positive, if_negative)


PLANTED = {
    "x is b": lambda hit, random, n: np.where(hit, "b", random.choice([*"acd"], n)),
    "x is one of b, e": lambda hit, random, n: np.where(
        hit, random.choice([*"bbe"], n), random.choice([*"acd"], n)
    ),
    "x is not usual": lambda hit, random, n: np.where(hit, random.choice([*"abcde"], n), "usual"),
    "x is at least 500": lambda hit, random, n: np.where(hit, 500, -40) + random.random(n) * 500,
    "x is below -20": lambda hit, random, n: np.where(hit, -22, 482) - random.random(n) * 500,
    "x is at least 8 and below 12": lambda hit, random, n: (
        np.where(hit, 8, random.choice([4, 12], n)) + random.integers(0, 4, n)
    ),
    "x is missing": lambda hit, random, n: np.where(hit, np.nan, random.random(n)),
    "x is not missing": lambda hit, random, n: np.where(hit, random.random(n), np.nan),
    "x is missing or b": lambda hit, random, n: np.where(
        hit, random.choice(["b", ""], n), random.choice([*"acd"], n)
    ),
    "x is 070": lambda hit, random, n: np.where(
        hit, "070", [f"b{each}" for each in random.integers(0, 5000, n)]
    ),
}


@pytest.mark.parametrize("text", PLANTED)
def test_a_planted_rule_is_found_and_scores_what_it_says(profiled, tmp_path, text):
    frame, random = labelled(6000)
    hit = chance(frame, random, 0.8, 0.1)
    frame = frame.assign(noise=random.normal(size=len(frame)), x=PLANTED[text](hit, random, len(frame)))
    rule = profiled(frame).best_rule
    assert str(rule) == text
    assert Rule.from_dict(json.loads(json.dumps(rule.to_dict()))) == rule
    for options in ({"dtype": str, "keep_default_na": False}, {}):
        flags = pd.read_csv(tmp_path / "rows.csv", **options).apply(rule, axis=1)
        assert (flags == hit).all()
    accuracy = (hit[frame.label == 1].mean() + 1 - hit[frame.label == 0].mean()) / 2
    assert abs(rule.balanced_accuracy.value - accuracy) <= rule.balanced_accuracy.error + 1e-12


@pytest.mark.parametrize(
    ("field", "usual", "odd"),
    [
        ({"type": "number", "bareNumber": False}, "$1.50", "$900.00"),
        ({"type": "boolean", "trueValues": ["Y"], "falseValues": ["N"]}, "N", "Y"),
        ({"type": "boolean"}, "0", "1"),
        ({"type": "string"}, "a", "b"),
    ],
)
def test_a_rule_reads_a_data_frame_as_the_schema_reads_the_file(profiled, tmp_path, field, usual, odd):
    frame, random = labelled(2000, 0.3)
    gap = random.random(len(frame)) < 0.05
    hit = chance(frame, random, 0.8, 0.1) & ~gap
    schema = {"fields": [{"name": "x", **field}, {"name": "label"}], "label": "label"}
    rule = profiled(frame.assign(x=np.select([gap, hit], ["", odd], usual)), schema=schema).best_rule
    rule = Rule.from_dict(json.loads(json.dumps(rule.to_dict())))
    read = pd.read_csv(tmp_path / "rows.csv")
    for table in (read, read.convert_dtypes()):
        assert [rule({"x": cell}) for cell in table.x] == hit.tolist()


def test_a_threshold_is_as_good_as_the_best_of_all(profiled):
    frame, random = labelled(30_000)
    frame["x"] = random.lognormal(frame.label, 1).round(3)
    rule = profiled(frame).best_rule
    classes = [np.sort(frame.x[frame.label == label]) for label in (0, 1)]
    below = [np.searchsorted(each, [rule.at_least, *frame.x]) / len(each) for each in classes]
    own, *others = (1 + below[0] - below[1]) / 2
    assert rule.balanced_accuracy.value == pytest.approx(own)
    assert own > max(others) - 0.001


@pytest.mark.parametrize(("rows", "rate"), [(12, 0.5), (300, 0.5), (900, 0.02), (8000, 0.003), (8000, 0.3)])
def test_noise_gives_no_rule(profiled, rows, rate):
    for seed in range(6):
        frame, random = labelled(rows, rate, seed)
        frame["amount"] = random.lognormal(5, 2, rows).round(2)
        frame["day"] = np.datetime64("2024-01-01") + np.sort(random.integers(0, 200, rows)).astype("m8[D]")
        for count in (3, 40, 700, 10**9):
            frame[f"of {count}"] = [f"v{each}" for each in random.integers(0, count, rows)]
        found = profiled(frame, schema=DATED)
        assert found.best_rule is None
        assert {*kinds(found)} <= {"no_rule", "identifier"}


@pytest.mark.parametrize("rows", [60, 900, 20_000])
def test_a_unique_id_is_no_rule_even_when_the_file_is_sorted_by_label(profiled, rows):
    frame = labelled(rows, 0.3)[0].sort_values("label", ignore_index=True)
    ids = {
        "txn": [f"T{each}" for each in frame.index],
        "serial": frame.index,
        "TransactionID": frame.index * 977,
    }
    found = profiled(frame.assign(**ids))
    assert (found.rules, found.leaks) == ((), ())
    assert all(found.columns[key].identifier for key in ids)
    assert [each.columns for each in found.findings if "its size goes with the label" in each.text] == [
        ("serial",),
        ("TransactionID",),
    ]


def test_ids_that_oversampling_repeats_are_no_rule(profiled):
    frame = pd.DataFrame({"txn": [f"T{each}" for each in range(810)], "label": [1] * 10 + [0] * 800})
    found = profiled(pd.concat([frame, *[frame[:10]] * 79]))
    assert (found.rules, found.leaks) == ((), ())


@pytest.mark.parametrize("rows", [900, 20_000])
def test_one_stand_in_for_the_ids_of_suspicious_rows_is_a_leak(profiled, rows):
    frame = labelled(rows, 0.05)[0]
    refs = ["MANUAL" if label else f"T{row}" for row, label in enumerate(frame.label)]
    assert [str(rule) for rule in profiled(frame.assign(ref=refs)).leaks] == ["ref is MANUAL"]


def test_whole_amounts_that_all_differ_are_no_identifier(profiled):
    frame, random = labelled(400, 0.5)
    found = profiled(frame.assign(amount=random.lognormal(14 + frame.label * 2, 1).astype(int)))
    assert found.best_rule.column == "amount"


def test_a_column_that_gives_the_label_away_is_not_the_baseline(profiled, backend):
    frame, random = labelled(4000, 0.02)
    frame["Payment_type"] = np.where(chance(frame, random, 0.7, 0.2), "Cross-border", "Cheque")
    frame["Laundering_type"] = [f"{'Normal' * (1 - label)}_{random.integers(17)}" for label in frame.label]
    frame["case"] = [f"C{row}" * label for row, label in enumerate(frame.label)]
    frame["risk"] = frame.label + random.random(len(frame)) / 2
    found = profiled(frame)
    assert [rule.column for rule in found.leaks] == ["Laundering_type", "case", "risk"]
    assert {rule.balanced_accuracy.value for rule in found.leaks} == {1}
    assert '"Laundering_type" gives the label away' in found.findings[0].text
    assert str(found.best_rule) == "Payment_type is Cross-border"


def test_a_burst_and_a_gap_in_the_labels(profiled):
    frame, random = labelled(30_000)
    day = random.integers(0, 30, len(frame))
    rate = np.select([(day == 3) | (day == 4), day >= 26], [0.6, 0], 0.02)
    frame = frame.assign(
        day=np.datetime64("2024-03-01") + day.astype("m8[D]"), label=(random.random(len(day)) < rate) + 0
    )
    found = profiled(frame, schema=DATED)
    assert [str(each) for each in found.odd_periods] == [
        "2024-03-04 to 2024-03-05",
        "2024-03-27 to 2024-03-30",
    ]
    assert kinds(found) == ["no_rule", "period", "period", "order"]
    assert "order" not in kinds(profiled(frame.sort_values("day"), schema=DATED))


def test_a_long_numeric_time_is_grouped(profiled):
    frame, random = labelled(5000)
    frame["t"] = random.uniform(-100, 170_000, len(frame))
    schema = {"fields": [{"name": "t", "type": "number"}, {"name": "label"}], "label": "label", "time": ["t"]}
    periods = profiled(frame, schema=schema).periods
    expected = frame.label.groupby(frame.t // 256 * 256).agg(["count", "sum"])
    assert [(each.first, each.rows, each.positives) for each in periods] == list(expected.itertuples())
    assert periods[1].last == periods[1].first + 255


def test_the_best_rule_as_the_baseline(transactions, tmp_path, capsys):
    found, drawn = amlfast.profile(transactions), amlfast.sample(transactions, 1, per_class=100)
    answers, saved = [row["amount_paid"] > 5000 for row in drawn], tmp_path / "profile.json"
    found.save(saved)
    expected = amlfast.evaluate(drawn, answers, baseline=[row["payment_format"] == "ACH" for row in drawn])
    for baseline in (found, found.best_rule, saved):
        result = amlfast.evaluate(drawn, answers, baseline=baseline)
        assert result.baseline.to_dict() == expected.baseline.to_dict() | {"name": "Payment Format is ACH"}
    with pytest.raises(amlfast.OutputError):
        result.save(saved)

    drawn.save(tmp_path / "sample.json")
    pd.DataFrame({"id": drawn.ids, "predicted": answers}).to_csv(tmp_path / "answers.csv", index=False)
    files = [str(tmp_path / name) for name in ("sample.json", "answers.csv")]
    assert main(["evaluate", *files, "--baseline", str(saved)]) == 0
    assert "Payment Format is ACH" in capsys.readouterr().out


def test_baselines_that_cannot_be_used(profiled, transactions, tmp_path):
    rows = [{"label": label, "predicted": label, "amount": 1} for label in (0, 1)]
    with pytest.raises(amlfast.DataError, match='needs the column "payment_format"'):
        amlfast.evaluate(rows, baseline=amlfast.profile(transactions))
    with pytest.raises(amlfast.DataError, match="found no one-column rule"):
        amlfast.evaluate(rows, baseline=profiled(pd.DataFrame(rows)))
    (tmp_path / "profile.json").write_text('{"report": "profile", "best_rule": {}}')
    with pytest.raises(amlfast.SourceError, match="is damaged"):
        amlfast.evaluate(rows, baseline=tmp_path / "profile.json")


@pytest.mark.parametrize("text", ["score is at least 0.9", "branch is north", None])
def test_labels_that_exist_only_for_some_rows(profiled, text):
    frame, random = labelled(6000, 0.2)
    frame = frame.assign(score=random.random(6000).round(3), branch=random.choice(["north", *"abc"], 6000))
    reviewed = {"score is at least 0.9": frame.score >= 0.9, "branch is north": frame.branch == "north"}
    has_label = reviewed.get(text, random.random(6000) < 0.1)
    schema = {"fields": [{"name": "label"}], "label": {"field": "label", "unlabelled": ["?"]}}
    found = profiled(frame.assign(label=frame.label.astype(str).where(has_label, "?")), schema=schema)
    assert (found.labelled_where and str(found.labelled_where)) == text
    assert found.findings[0].text.startswith(
        f"{(1 - has_label.mean()) * 100:.3g}% of the rows have no label."
    )
    if text:
        assert f'"{text}" holds for 100% of the labelled rows and 0% of the others' in found.findings[0].text
