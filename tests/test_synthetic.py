"""`synth` and `demo`."""

import json

import polars
import pytest

import amlfast
from amlfast.cli import main
from specimens import HEADER_LINE


def test_every_synthetic_row_is_valid(backend, tmp_path):
    made = amlfast.synth(path := tmp_path / "synthetic.csv", rows=40_000, base_rate=0.05)
    found = amlfast.check(path).population
    assert (found.rows, found.positives, found.rejected) == (40_000, made.positives, 0)
    assert (made.bytes, found.base_rate) == (path.stat().st_size, pytest.approx(0.05, rel=0.1))
    assert path.read_bytes().startswith(HEADER_LINE)
    assert "40,000 synthetic rows" in str(made)


def test_the_seed_alone_decides_the_file(tmp_path):
    def made(seed, threads):
        amlfast.synth(tmp_path / "synthetic.csv", 70_000, seed=seed, threads=threads, overwrite=True)
        return (tmp_path / "synthetic.csv").read_bytes()

    assert made(1, 1) == made(1, 3) != made(2, 1)


def test_the_mix_is_that_of_the_published_file(tmp_path):
    made = amlfast.synth(tmp_path / "synthetic.csv", rows=500_000)
    rows = polars.read_csv(made.path, infer_schema=False)
    laundering = rows.filter(polars.col("Is Laundering") == "1")
    late = rows.filter(polars.col("Timestamp") >= "2022/09/11")
    assert made.bytes / made.rows == pytest.approx(475_664_283 / 5_078_345, rel=0.03)
    assert made.positives == pytest.approx(500, rel=0.15)
    assert rows["Payment Currency"].n_unique() == 15
    assert (rows["Payment Currency"] == "US Dollar").mean() == pytest.approx(0.37, abs=0.01)
    assert (rows["Payment Format"] == "ACH").mean() == pytest.approx(0.118, abs=0.01)
    assert (laundering["Payment Format"] == "ACH").mean() == pytest.approx(0.87, abs=0.05)
    assert (late["Is Laundering"] == "1").mean() == pytest.approx(0.59, abs=0.15)
    assert not rows["Timestamp"].is_sorted()
    decimals = rows["Amount Paid"].str.split(".").list.last().str.len_chars()
    assert set(zip(rows["Payment Currency"] == "Bitcoin", decimals, strict=True)) == {(False, 2), (True, 6)}


@pytest.mark.parametrize(("rows", "base_rate", "positives"), [(1, 0, 0), (100, 0, 0), (100, 1, 100)])
def test_the_ends_of_the_ranges(tmp_path, rows, base_rate, positives):
    found = amlfast.check(amlfast.synth(tmp_path / "a.csv", rows, base_rate=base_rate).path).population
    assert (found.rows, found.positives) == (rows, positives)


@pytest.mark.parametrize("options", [{"rows": 0}, {"size": 0}, {"rows": 1, "size": 1}, {"base_rate": 2}])
def test_a_wrong_option_writes_nothing(tmp_path, options):
    with pytest.raises(amlfast.OptionError, match=next(iter(options))):
        amlfast.synth(tmp_path / "a.csv", **options)
    assert list(tmp_path.iterdir()) == []


def test_the_command_makes_a_file_of_a_size(tmp_path, capsys):
    assert main(["synth", str(tmp_path / "a.csv"), "--size", "2.5MB", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["synthetic"] is True
    assert (tmp_path / "a.csv").stat().st_size == pytest.approx(2_500_000, rel=0.02)


def test_the_demo_runs_the_main_job_and_says_that_its_data_is_synthetic(
    backend, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    out, err = capsys.readouterr()
    assert ("synthetic rows" in out, "150 suspicious, 150 normal" in out, err) == (True, True, "")
    monkeypatch.delenv("AMLFAST_BACKEND")
    assert len(amlfast.verify("amlfast-demo/synthetic_sample.json")) == 300
