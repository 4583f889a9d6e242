"""What an evaluation's report says, and the commands that write one."""

import json
import shlex

import pytest

import amlfast
from amlfast.cli import main
from amlfast.reports.document import Figures


@pytest.fixture
def folder(drawn, judged, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("all", slice(None)), ("first", slice(150)), ("second", slice(150, None))):
        drawn[rows].save(f"{name}.json")
        (tmp_path / f"{name}_answers.jsonl").write_text("\n".join(map(json.dumps, judged[rows])))
    return tmp_path


def test_the_mistakes_are_the_samples_rows(drawn, judged, expected):
    rows = [row | said for row, said in zip(drawn, judged, strict=True)]
    wrong = [row for row in rows if row["label"] != row["predicted"]]
    assert expected.missed == [row for row in wrong if row["label"] == "suspicious"]
    assert expected.false_alarms == [row for row in wrong if row["label"] == "normal"]
    assert amlfast.evaluate([0, 1], [0, 0]).missed == [
        {"position": 1, "label": "suspicious", "predicted": "normal"}
    ]


def test_the_report_is_an_experiment_record(drawn, judged):
    result = amlfast.evaluate(drawn, judged, groups="payment_format", name="Judge 7", split="by time")
    text = result.to_markdown()
    parts = [
        "Real cases found",
        "What limits trust",
        "Next step",
        "## Groups",
        "## Mistakes",
        "…" + result.missed[0]["from_account"][-4:],
        "At the base rate of",
        "All normal",
        "On this sample only",
        "## Method",
        "- Data: 300 rows: 150 suspicious, 150 normal, drawn from synthetic.csv with seed 42",
        "- Split: by time",
        "- Leakage audit: not run",
        "- Model: Judge 7",
        "Why these metrics",
        drawn.sha256,
    ]
    place = 0
    for part in parts:
        place = text.index(part, place)
    blocks = [block for section in result.document().sections for block in section.blocks]
    titles = [plot.title for block in blocks if isinstance(block, Figures) for plot in block.plots]
    assert {"Confusion matrix", "Recall by group", "Precision against base rate"} < set(titles)
    assert titles[0].startswith("ROC curve")
    assert result.to_html().count("<img ") == len(titles)


def test_the_json_repeats_the_result_and_holds_no_cell_or_path(source, drawn, judged):
    result = amlfast.evaluate(drawn, judged, seed=5, level=0.9)
    text = result.to_json()
    saved = json.loads(text)
    again = amlfast.sample(source, saved["data"]["sample"]["seed"])
    assert again.sha256 == saved["data"]["sample"]["sha256"]
    assert amlfast.evaluate(again, judged, **saved["options"]).to_json() == text
    assert saved["versions"].keys() == {"amlfast", "numpy", "python"}
    assert saved["missed"] == [row["id"] for row in result.missed]
    assert result.missed[0]["from_account"] not in text
    assert str(source.parent) not in text


@pytest.mark.parametrize(
    ("counts", "options", "start"),
    [
        ((5, 5, 0, 0), {}, "Add normal rows"),
        ((80, 70, 75, 75), {}, "Check the model"),
        ((120, 30, 15, 135), {"base_rate": None}, "Find the base rate"),
        ((120, 30, 2, 148), {}, "Score more normal rows"),
        ((120, 30, 15, 135), {}, "Cut the false alarms"),
        ((80, 70, 15, 135), {"base_rate": 0.4}, "Read the 70 missed rows"),
    ],
)
def test_the_next_step_follows_the_numbers(matrix, counts, options, start):
    assert matrix(*counts, **options).next_step.startswith(start)


def test_evaluate_on_the_command_line(folder, expected, capsys):
    assert main(["evaluate", "all.json", "all_answers.jsonl", "-o", "r.md", "-o", "r.json"]) == 0
    assert f"Found {expected.tp} of 150" in capsys.readouterr().out
    assert json.loads((folder / "r.json").read_text())["recall"] == expected.to_dict()["recall"]
    assert (folder / "r.md").read_text().startswith("# Evaluation of all_answers.jsonl")


@pytest.mark.parametrize(("output", "code"), [("all.json", 4), ("r.pdf", 2), ("nowhere/r.md", 4)])
def test_a_bad_output_writes_nothing(folder, output, code):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["evaluate", "all.json", "all_answers.jsonl", "-o", "fine.md", "-o", output]) == code
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_other_commands(folder, capsys):
    def run(line, code=0):
        assert main([*line.split(), "--json"]) == code
        return json.loads(capsys.readouterr().out)

    cut = run("choose-threshold first.json first_answers.jsonl --min-recall 0.9 -o cut.json")["value"]
    held_out = run("evaluate second.json second_answers.jsonl --threshold cut.json -o a.json")
    assert held_out["threshold"]["value"] == cut
    assert "very rows" in run("evaluate first.json first_answers.jsonl --threshold cut.json", 1)["message"]
    assert run("evaluate first.json first_answers.jsonl --threshold -0.5 -o b.json")["threshold"] == {
        "value": -0.5
    }
    assert run("summarize a.json b.json")["metrics"]["recall"]["runs"] == 2
    assert "not a saved evaluation" in run("summarize a.json cut.json", 3)["message"]
    assert run("compare all.json all_answers.jsonl first_answers.jsonl")["b"]["n"] == 150
    assert run("agreement all_answers.jsonl first_answers.jsonl")["kappa"]["value"] == 1
    assert run("plan --recall 0.8 --fpr 0.1 --base-rate 0.001")["positives"] == 150


def test_the_demo_ranks_stand_in_judges_and_its_commands_run(tmp_path, capsys):
    assert main(["demo", str(tmp_path)]) == 0
    out, page = capsys.readouterr().out, (tmp_path / "synthetic_report.html").read_text("utf-8")
    assert "Stand-in judge A" in out
    assert all(text in page for text in ("Payment Format is ACH", "no language model", "Earlier payments"))
    commands = [shlex.split(line)[2:] for line in out.splitlines() if line.startswith("$ amlfast")]
    assert [words[0] for words in commands] == ["profile", "sample", "leaderboard"]
    assert main(commands[-1]) == 0
