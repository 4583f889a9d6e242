"""Slips that a user makes in the course of a study lose nothing, leak nothing, and are named."""

import json
from pathlib import Path

import pytest

import amlfast
from amlfast.cli import main


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A sample, with a file of every kind around it."""
    monkeypatch.chdir(tmp_path)
    amlfast.synth("t.csv", 3000, base_rate=0.1)
    drawn = amlfast.sample("t.csv", 1, 30)
    drawn.save("cases.json")
    drawn.save("q.jsonl", blind=True)
    answers = zip(drawn.blind_ids, drawn.labels, strict=True)
    Path("a.jsonl").write_text("".join(json.dumps({"id": id, "predicted": y}) + "\n" for id, y in answers))
    Path("other.csv").write_bytes(Path("t.csv").read_bytes())
    amlfast.profile("t.csv").save("profile.json")
    return drawn


@pytest.mark.parametrize(
    "command",
    [
        "check t.csv --rejects other.csv",
        "profile t.csv -o cases.json",
        "sample t.csv --seed 7 -o a.jsonl",
        "sample t.csv --seed 7 -o other.csv",
        "sample t.csv --seed 7 -o profile.json",
        "sample t.csv --seed 7 --blind a.jsonl",
        "sample t.csv --seed 7 --blind cases.json",
        "schema t.csv -o profile.json",
    ],
)
def test_no_output_replaces_another_kind_of_file(study, command):
    before = (kept := Path(command.split()[-1])).read_bytes()
    assert (main(command.split()), kept.read_bytes()) == (4, before)


@pytest.mark.parametrize(
    "command",
    [
        "check t.csv --rejects new.csv",
        "schema t.csv --overwrite -o new.json",
        *(f"profile t.csv -o new.{ending}" for ending in ("json", "md", "html")),
        *(
            f"sample t.csv --seed 7 --history 2 {option} new.{ending}"
            for option in ("-o", "--blind")
            for ending in ("json", "jsonl", "csv")
        ),
    ],
)
def test_a_command_can_be_run_again(study, command):
    assert [main(command.split()) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("evaluate q.jsonl a.jsonl", "is a blind export"),
        ("evaluate a.jsonl cases.json", "Give the saved sample first"),
        ("evaluate cases.json profile.json", 'is a saved report, of the kind "profile"'),
        ("evaluate cases.json a.jsonl --level 95", "error: --level must be"),
        ("sample t.csv --seed 1 --history 0", "error: --history must be"),
        ("split t.csv parts --key account", "error: --key names"),
        ("verify cases.json --source other.csv", "and other.csv has"),
    ],
)
def test_the_message_names_the_slip(study, capsys, command, said):
    Path("other.csv").write_bytes(Path("t.csv").read_bytes() + b"\n")
    assert main(command.split()) != 0
    assert said in capsys.readouterr().err


def test_a_note_that_only_fraud_has_never_reaches_a_judge_by_default(tmp_path):
    rows = (f"C{n},{n * 7 % 90},{f'chargeback {n}' * (n % 10 == 0)},{int(n % 10 == 0)}\n" for n in range(900))
    (path := tmp_path / "own.csv").write_text("customer,amount,note,fraud\n" + "".join(rows))
    path.write_text(path.read_text().replace(",0,", ",1,"))
    draft = amlfast.schema(path)
    assert "note" in draft["revealing"]
    assert "customer" not in draft["revealing"]
    drawn = amlfast.sample(path, 1, 40, schema=draft | {"revealing": ["amount"], "personal": []})
    with pytest.raises(amlfast.DataError, match='"note" alone would tell a judge'):
        drawn.save(tmp_path / "q.jsonl", blind=True)
    assert not (tmp_path / "q.jsonl").exists()
    drawn.save(tmp_path / "q.jsonl", blind=True, columns=["note"])


def test_refusals_are_unanswered(study):
    answers = ["Pass.", *study.labels[1:]]
    with pytest.raises(amlfast.DataError, match="refusals="):
        amlfast.evaluate(study, answers)
    assert amlfast.evaluate(study, answers, refusals="pass").unanswered == 1


def test_a_threshold_is_chosen_on_the_rows_that_have_a_score():
    chosen = amlfast.choose_threshold([0, 0, 1, 1, 1], [0.1, None, 0.7, 0.9, None], min_recall=1)
    assert (chosen.value, chosen.rows, chosen.unscored) == (0.7, 3, 2)
    assert "want of a score: 2 rows" in repr(chosen)


def test_a_profile_stands_for_its_rule_and_a_header_for_its_key(study):
    compared = amlfast.compare(study, "a.jsonl", "profile.json", groups="Payment Format")
    assert compared.b.tp == amlfast.evaluate(study, amlfast.profile("t.csv").best_rule).tp
    assert "ACH" in compared.groups


def test_the_audit_knows_which_period_was_sampled(study):
    parts = amlfast.split("t.csv", "parts")
    leaks = amlfast.audit(parts["train"], parts["test"])

    def report(source, **options):
        drawn = amlfast.sample(source, 1, 10, **options)
        return amlfast.evaluate(drawn, drawn.labels, audit=leaks)

    assert report("t.csv", since=parts["test"].period[0], history=2).audit.covers_sample
    assert not report("t.csv", since=parts["train"].period[1]).audit.covers_sample
    assert "drawn from the training rows" in repr(report(parts["train"], history=2)).replace("\n", " ")
    with pytest.warns(amlfast.AmlfastWarning, match="histories lack the rows of other parts"):
        assert not report(parts["test"], history=2).audit.samples_train
