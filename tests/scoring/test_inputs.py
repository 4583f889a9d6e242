"""Every accepted form of predictions gives the same result, and every doubtful one a message."""

import json
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest

import amlfast


def field(records, name):
    return [record[name] for record in records]


def shuffled(records):
    return random.Random(0).sample(records, len(records))


def csv_text(records, line="{id},{predicted},{score}", header="id,predicted,score"):
    return "\n".join([header, *(line.format(**record) for record in records)]) + "\n"


IN_MEMORY = {
    "records": shuffled,
    "records without ids": lambda rows: [{k: row[k] for k in ("predicted", "score")} for row in rows],
    "mapping": lambda rows: {row["id"]: row for row in shuffled(rows)},
    "mapping from text": lambda rows: {str(row["id"]): {**row, "id": str(row["id"])} for row in rows},
    "columns": lambda rows: {name: field(rows, name) for name in rows[0]},
    "generator": iter,
    "pandas": lambda rows: pd.DataFrame(shuffled(rows)),
    "pandas by index": lambda rows: pd.DataFrame(shuffled(rows)).set_index("id"),
    "pandas with float ids": lambda rows: pd.DataFrame(shuffled(rows)).astype({"id": float}),
    "polars": lambda rows: pl.DataFrame(shuffled(rows)),
}
FILES = {
    "array.json": json.dumps,
    "mapping.json": lambda rows: json.dumps({row["id"]: row for row in rows}),
    "pandas.json": lambda rows: pd.DataFrame(rows).to_json(),
    "lines.jsonl": lambda rows: "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)),
    "mac.jsonl": lambda rows: "\r".join(map(json.dumps, rows)),
    "clean.csv": csv_text,
    "windows.CSV": lambda rows: "\ufeff" + csv_text(rows).replace("\n", "\r\n"),
    "european.csv": lambda rows: csv_text(rows).replace(",", ";").replace(".", ","),
    "padded.csv": lambda rows: csv_text(
        rows, ' {id}.0 , " {predicted}. " , {score} ,,', " ID ,Predicted, SCORE,,"
    ),
    "titled.csv": lambda rows: "Run of Monday,,\n,,\n" + csv_text(rows).replace("\n", "\n,,\n\n"),
    "indexed.csv": lambda rows: pd.DataFrame(rows).assign(why='a "b",\nc').to_csv(),
    "tabs.tsv": lambda rows: csv_text(rows).replace(",", "\t"),
}


@pytest.mark.parametrize("form", IN_MEMORY)
def test_forms_in_memory(drawn, judged, expected, form):
    assert amlfast.evaluate(drawn, IN_MEMORY[form](judged)).parts() == expected.parts()


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(drawn, judged, expected, tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name](shuffled(judged)).encode())
    assert amlfast.evaluate(drawn, tmp_path / name).parts() == expected.parts()


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series, pd.array])
def test_labels_and_answers_as_columns(drawn, judged, expected, kind):
    labels, answers, scores = map(kind, (drawn.labels, field(judged, "predicted"), field(judged, "score")))
    assert amlfast.evaluate(drawn, answers, scores=scores).parts() == expected.parts()
    rate = drawn.population.base_rate
    alone = amlfast.evaluate(labels, answers, scores=scores, base_rate=rate)
    assert (alone.auc, alone.sample, alone.population) == (expected.auc, expected.sample, expected.population)


@pytest.mark.parametrize("kind", [list, pd.DataFrame, pl.DataFrame])
def test_items_that_hold_both(drawn, judged, expected, kind):
    items = [row | said for row, said in zip(drawn, judged, strict=True)]
    result = amlfast.evaluate(kind(items), groups="payment_format")
    assert (result.recall, result.auc, result.missed) == (expected.recall, expected.auc, expected.missed)
    assert "ACH" in result.groups
    assert result.population is None
    assert "The base rate is unknown" in str(result)


def test_a_blind_export_maps_back(drawn, tmp_path):
    drawn.save(tmp_path / "questions.jsonl", blind=True)
    drawn.save(tmp_path / "sample.json")
    questions = pd.read_json(tmp_path / "questions.jsonl", lines=True).sample(frac=1, random_state=0)
    answers = dict(zip(questions["id"], questions["payment_format"] == "ACH", strict=True))
    by_rule = amlfast.evaluate(drawn, lambda row: row["payment_format"] == "ACH")
    assert amlfast.evaluate(tmp_path / "sample.json", answers).parts() == by_rule.parts()


def test_the_base_rate_says_where_it_came_from(drawn, judged, expected):
    assert expected.base_rate.value == drawn.population.base_rate
    assert "20,000 valid rows in synthetic.csv" in expected.base_rate.source
    overridden = amlfast.evaluate(drawn, judged, base_rate=0.001)
    assert overridden.base_rate.source == "given by the caller"
    assert overridden.population.precision.value < expected.population.precision.value / 10


def test_a_missing_id_is_unanswered(drawn, judged):
    result = amlfast.evaluate(drawn, [{"id": judged[0]["id"], "error": "timeout"}, *judged[1:290]])
    assert (result.unanswered, result.n) == (11, 289)


def test_a_pandas_index_is_not_ignored(drawn, judged, expected):
    answers = pd.Series(field(judged, "predicted"))
    assert amlfast.evaluate(drawn, answers.set_axis(drawn.ids).sort_index()).recall == expected.recall
    for truth in (drawn, pd.Series(drawn.labels)):
        with pytest.raises(amlfast.DataError, match="another order"):
            amlfast.evaluate(truth, answers.sort_values())


@pytest.mark.parametrize(
    ("answer", "flagged"),
    [
        *(
            (answer, True)
            for answer in (" Suspicious.", '"FRAUD"', "'laundering'.", 1, 1.0, "1,0", np.True_, "Yes")
        ),
        *((answer, False) for answer in ("NORMAL\n", "\u201cno.\u201d", 0, "0.0", False)),
        *((answer, None) for answer in ("", " ", None, float("nan"), "Error", pd.NA)),
    ],
)
def test_answers_are_folded(answer, flagged):
    result = amlfast.evaluate([1], [answer])
    assert (result.tp, result.fn, result.unanswered) == (flagged is True, flagged is False, flagged is None)


def test_other_answers_are_listed_with_their_counts_until_they_are_named():
    labels, answers = [0, 0, 1, 1], ["not suspicious", "not suspicious", "Fan-Out", "yes"]
    with pytest.raises(amlfast.DataError, match=r'"not suspicious" \(2 rows\), "Fan-Out" \(1 row\)'):
        amlfast.evaluate(labels, answers)
    result = amlfast.evaluate(
        labels, answers, positive_answers=["fan-out"], negative_answers="Not suspicious"
    )
    assert (result.tp, result.tn) == (2, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [*rows, {"id": 0, "predicted": 1}], '1 unknown id: "0"'),
        (lambda rows: [*rows, rows[3]], "repeats 1 id"),
        (lambda rows: [*rows, {"predicted": 1}], "row 301: it has no id"),
        (lambda rows: field(rows, "predicted")[1:], "299 values for 300 rows"),
        (lambda rows: field(rows, "score"), "pass threshold="),
        (lambda rows: [{"row": row["id"], "predicted": 1} for row in rows], 'needs a column "id"'),
        (lambda rows: [{"id": row["id"], "answer": 1} for row in rows], 'needs a column "predicted"'),
        (lambda rows: [row | {"score": "high"} for row in rows], '"high" is not a number'),
        (lambda rows: [row | {"score": "1,234"} for row in rows], "decimal mark"),
        (lambda rows: [row | {"score": float("inf")} for row in rows], "finite"),
        (lambda rows: [row | {"predicted": ["yes"]} for row in rows], "neither suspicious nor normal"),
        (lambda rows: np.zeros((300, 2)), "predict_proba"),
        (lambda rows: {}, "holds no answers"),
        (lambda rows: None, "There are no answers"),
        (lambda rows: 3, "must be a list"),
    ],
)
def test_doubtful_predictions_are_refused(drawn, judged, change, message):
    with pytest.raises(amlfast.AmlfastError, match=message):
        amlfast.evaluate(drawn, change(judged))


def test_a_row_cannot_be_answered_under_both_its_ids(drawn):
    with pytest.raises(amlfast.DataError, match="both its id and its blind id"):
        amlfast.evaluate(drawn, {drawn.ids[0]: 1, drawn.blind_ids[0]: 0})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"0": 1, "0": 0}', 'repeats "0"'),
        ("a.json", b'{"id": 0}\n{"id": 1}', "line 2.*a .jsonl file one record a line"),
        ("a.json", b"7", "neither a JSON array"),
        ("a.json", b"[" * 100_000, "nested"),
        ("a.jsonl", b'{"id": 0}\n\n{"id": 1, "pre', "line 3"),
        ("a.txt", b'{"id": 0}', "JSON, not CSV"),
        ("a.csv", b"", "empty"),
        ("a.csv", b"id,predicted\n", "no rows"),
        ("a.csv", b"id,predicted,score\n0,1,0,75\n", "line 2.*4 fields"),
        ("a.csv", b'id,predicted\n0,"yes\n1,no\n', "line 2.*a quote opens"),
        ("a.csv", b"id,predicted,predicted\n0,1,0\n", '2 columns named "predicted"'),
        ("a.csv", "id,predicted\n0,1\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(amlfast.AmlfastError, match=message):
        amlfast.evaluate([1, 0], tmp_path / name)


def test_an_encoding_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text("label\tpredicted\tscore\n1\t1\t90%\n0\t0\t0.95\n", "utf-16")
    assert amlfast.evaluate(tmp_path / "a.csv", encoding="utf-16").auc.value == 0


@pytest.mark.parametrize(
    ("labels", "message"), [([1, None], "first in row 2"), ([1, 2], '"2"'), ([], "no rows")]
)
def test_every_row_needs_a_label(labels, message):
    with pytest.raises(amlfast.AmlfastError, match=message):
        amlfast.evaluate(labels, [1] * len(labels))


def test_labels_may_be_a_mapping_from_id_too():
    assert amlfast.evaluate({"a": 1, "b": 0}, {"b": "no", "a": "no"}).to_dict()["missed"] == ["a"]


def test_an_option_of_none_is_its_default():
    assert amlfast.evaluate([1], [None], positive_answers=None).unanswered == 1


def test_a_result_pickles_and_outlives_changes_to_its_input(drawn, judged, expected):
    assert pickle.loads(pickle.dumps(expected)).to_json() == expected.to_json()
    frame = drawn.to_pandas()
    result = amlfast.evaluate(frame, judged)
    frame["from_account"] = "changed"
    assert field(result.missed, "from_account") == field(expected.missed, "from_account")
