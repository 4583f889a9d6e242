"""The views of a profile, and its command."""

import json

import pandas as pd
import pytest

import amlfast
from amlfast.cli import main
from profiling.frames import SCHEMA, labelled, mixed


def test_the_command_prints_findings_first_and_saves_each_view(transactions, tmp_path, capsys):
    outputs = [tmp_path / name for name in ("p.html", "p.md", "p.json")]
    assert (
        main(["profile", str(transactions), *(word for path in outputs for word in ("-o", str(path)))]) == 0
    )
    text = capsys.readouterr().out
    assert text.index('"Payment Format is ACH"') < text.index("Columns")
    assert "~ marks an approximate figure" in text
    assert max(map(len, text.splitlines())) <= 100
    assert outputs[0].read_text(encoding="utf-8").count("<img") == 4
    assert "## Column: Amount Paid" in outputs[1].read_text(encoding="utf-8")
    assert main(["profile", str(transactions), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["best_rule"] == json.loads(outputs[2].read_text())["best_rule"]


def test_the_command_takes_reading_options_and_refuses_bad_outputs(transactions, capsys):
    assert main(["profile", str(transactions), "--json", "--until", "2022-09-03"]) == 0
    assert [each["first"] for each in json.loads(capsys.readouterr().out)["periods"]] == [
        "2022-09-01",
        "2022-09-02",
    ]
    assert main(["profile", str(transactions), "--since", "2030-01-01"]) == 1
    assert "no row to profile" in capsys.readouterr().err
    assert main(["profile", str(transactions), "-o", "profile.pdf"]) == 2


def test_users_text_stays_text(profiled):
    frame, _ = labelled(300, 0.5)
    nasty = "<script>\x1b[31m$x^$"
    frame[nasty] = frame.label.map({0: "plain", 1: nasty})
    frame[f"{nasty}2"] = frame.index % 7
    found = profiled(frame)
    assert found.leaks[0].values == (nasty,)
    for view in (str(found), found.to_html(), found._repr_html_(), found.to_markdown()):
        assert "\x1b" not in view
    assert "<script>" not in found.to_html()


def test_long_texts_are_cut_but_counted_apart(profiled):
    found = profiled(pd.DataFrame({"note": ["é" * 30_000 + each for each in "aab"], "label": [0, 1, 0]}))
    figures = found.columns["note"].all
    assert [(each.value, each.rows.value) for each in figures.commonest] == [
        ("é" * 100 + "...", n) for n in (2, 1)
    ]


def test_rejected_rows_are_left_out_and_too_many_refused(profiled):
    frame = mixed(400).astype({"amount": object})
    frame.loc[:1, "amount"] = "lots"
    with pytest.warns(amlfast.RejectedRowsWarning):
        found = profiled(frame, schema=SCHEMA)
    assert (found.population.rejected, len(found.rejects), found.columns["amount"].all.rows) == (2, 2, 398)
    with pytest.raises(amlfast.DataError, match="were rejected"):
        profiled(frame, schema=SCHEMA, max_invalid=0)


@pytest.mark.parametrize(
    "columns",
    [
        {"label": [0, 1]},
        {"label": [1], "x": [0]},
        {"label": [0, 1, 0], "x": [0, 1, 1], "w": [None] * 3},
        {"label": [0, 1, 0], "x": [0, 1e-300, 1e300], "w": [-1.7e308, 1.7e308, 1], "z": [1, 2, 3]},
    ],
)
def test_tiny_files_have_every_view(profiled, columns):
    found = profiled(pd.DataFrame(columns))
    assert found.findings[0].text.split(".")[0] in found.to_html()
    assert json.loads(found.to_json())["population"]["rows"] == len(columns["label"])
