"""The one rule, for every kind of output."""

import json
import os
import shutil
from pathlib import Path

import pytest

import amlfast
from amlfast.cli import main
from amlfast.outputs import receipts

pytestmark = pytest.mark.usefixtures("samples")

COMMANDS = [
    "sample in.csv --seed 1 --per-class 5 -o out.json",
    "sample in.csv --seed 1 --per-class 5 -o out.csv",
    "sample in.csv --seed 1 --per-class 5 --blind out.json",
    "sample in.csv --seed 1 --per-class 5 --blind out.csv",
    "check in.csv --rejects out.csv",
    "schema in.csv -o out.json",
    "profile in.csv -o out.json",
    "plan --recall 0.8 --fpr 0.01 -o out.json",
    "plan --recall 0.8 --fpr 0.01 -o out.md",
    "plan --recall 0.8 --fpr 0.01 -o out.html",
    "synth --rows 100 out.csv",
]


def run(command):
    return main(command.split())


def target_of(command):
    return Path(command.split()[-1])


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_only_an_unchanged_output_is_replaced(command, capsys):
    assert [run(command), run(command)] == [0, 0]
    target = target_of(command)
    assert set(os.listdir()) - {"out.json.manifest"} == {"in.csv", target.name}
    written = target.read_bytes()
    for edited in (written + b"yes\n", written[:9] + b"~" + written[10:], b"my notes"):
        target.write_bytes(edited)
        before = snapshot()
        assert (run(command), snapshot()) == (4, before)
        assert "pass --overwrite" in capsys.readouterr().err
    assert [run(f"{command} --overwrite"), run(command)] == [0, 0]


@pytest.mark.parametrize("first", COMMANDS)
def test_no_output_replaces_another_kind(first):
    run(first)
    before = snapshot()
    for second in COMMANDS:
        if second != first and target_of(second) == target_of(first):
            assert (run(second), snapshot()) == (4, before), second


@pytest.mark.parametrize("command", [each for each in COMMANDS if "in.csv" in each and "out.csv" in each])
def test_overwrite_never_replaces_an_input(command):
    before = snapshot()
    assert (run(command.replace("out.csv", "in.csv --overwrite")), snapshot()) == (4, before)


def test_a_report_spares_the_manifest_of_a_split():
    amlfast.split("in.csv", "parts")
    before = snapshot()
    for report in (amlfast.check("in.csv"), amlfast.split("in.csv", "other")):
        with pytest.raises(amlfast.OutputError, match="overwrite=True"):
            report.save("parts/manifest.json")
    assert before.items() <= snapshot().items()


@pytest.mark.parametrize("name", ["train.csv", "manifest.json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_split_with_one_byte_changed_needs_overwrite(name, encoding):
    Path("in.csv").write_bytes(Path("in.csv").read_text().encode(encoding))
    for _ in range(2):
        amlfast.split("in.csv", "parts", encoding=encoding)
    part = Path("parts", name)
    part.write_bytes(part.read_bytes().replace(b"2", b"3", 1))
    with pytest.raises(amlfast.OutputError, match=f"{name}.*overwrite=True"):
        amlfast.split("in.csv", "parts", encoding=encoding)
    amlfast.split("in.csv", "parts", encoding=encoding, overwrite=True)


def test_the_demo_runs_twice_and_spares_edited_answers():
    assert [run("demo"), run("demo")] == [0, 0]
    Path("amlfast-demo/synthetic_predictions.jsonl").write_text("mine")
    before = snapshot()
    assert (run("demo"), snapshot()) == (4, before)
    assert run("demo --overwrite") == 0


def test_a_sample_proves_itself_on_any_machine(samples, monkeypatch, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "sampling/format_1", "released")
    samples[0].save("new.json")
    monkeypatch.setenv("AMLFAST_STATE_DIR", str(tmp_path / "elsewhere"))
    for path in ("released/sample.json", "new.json"):
        manifest = Path(f"{path}.manifest")
        written = manifest.read_bytes()
        manifest.write_text(json.dumps(json.loads(written) | {"note": "for March"}, indent=2) + "\n")
        with pytest.raises(amlfast.OutputError, match=r"\.manifest: it exists"):
            samples[1].save(path)
        manifest.write_bytes(written)
        samples[1].save(path)
        assert amlfast.load(path) == samples[1]


def test_an_empty_file_and_a_moved_output_may_be_replaced(samples):
    Path("a.csv").touch()
    samples[0].save("a.csv")
    first = Path("a.csv").rename("b.csv").read_bytes()
    samples[1].save("b.csv")
    assert Path("b.csv").read_bytes() != first


def test_saving_works_where_no_receipt_can_be_kept(samples, monkeypatch):
    monkeypatch.setenv("AMLFAST_STATE_DIR", "in.csv/state")
    samples[0].save("a.csv")
    with pytest.raises(amlfast.OutputError, match="overwrite=True"):
        samples[1].save("a.csv")


def test_the_record_of_receipts_stays_small(samples, monkeypatch):
    monkeypatch.setenv("AMLFAST_STATE_DIR", "state")
    monkeypatch.setattr(receipts, "_RECORD_BYTES", 200)
    for rows in range(1, 20):
        samples[0][:rows].save("a.csv")
    assert sum(path.stat().st_size for path in Path("state").iterdir()) < 600


def test_a_read_only_output_is_kept(tmp_path):
    path = tmp_path / "kept.csv"
    amlfast.synth(path, rows=100, seed=1)
    path.chmod(0o444)
    before = path.read_bytes()
    with pytest.raises(amlfast.OutputError, match="read-only"):
        amlfast.synth(path, rows=100, seed=2)
    assert path.read_bytes() == before
    amlfast.synth(path, rows=100, seed=2, overwrite=True)
    assert path.read_bytes() != before


def test_a_split_that_was_only_looked_at_is_replaced(tmp_path):
    amlfast.synth(tmp_path / "rows.csv", rows=300, base_rate=0.2)
    amlfast.split(tmp_path / "rows.csv", tmp_path / "parts")
    (tmp_path / "parts" / ".DS_Store").write_bytes(b"view")
    amlfast.split(tmp_path / "rows.csv", tmp_path / "parts", folds=2)
    assert sorted(file.stem for file in (tmp_path / "parts").iterdir()) == ["fold_1", "fold_2", "manifest"]
