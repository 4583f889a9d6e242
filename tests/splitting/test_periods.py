"""Finding the time column, named cuts, and gaps for labels to mature."""

import json
from datetime import date, timedelta

import pandas as pd
import pytest

import amlfast
from amlfast.cli import main
from specimens import PRESETS, payments, stream
from splitting.ledgers import frame, frames, saved

pytestmark = pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")


def test_the_one_time_column_is_used(backend, out):
    header, *rows = payments()
    split = amlfast.split(stream([header, *rows[::-1]]), out)
    assert (split.by, split["train"].period[1]) == ("time", rows[71][1].replace(" ", "T"))
    assert '"booked"' in " ".join(split.why)
    assert amlfast.audit(split["train"], split["test"]).time_overlap == 0


def test_a_date_and_a_time_of_day_are_one_time(out):
    table = [["day", "at", "label"], *([*row[1].split(), row[-1]] for row in payments()[1:])]
    assert amlfast.split(stream(table), out).reading["schema"]["time"] == ["day", "at"]


@pytest.mark.parametrize(
    ("name", "cell", "by"),
    [
        ("event_ts", "17000000{:02}", "time"),
        ("Booking Date", "448{:02}.5", "time"),
        ("time_on_page", "{}", "stratified"),
        ("dob", "19{:02}-03-09", "stratified"),
    ],
)
def test_which_columns_are_plainly_the_time(out, name, cell, by):
    table = [[name, "label"], *([cell.format(row), row % 2] for row in range(99))]
    assert amlfast.split(stream(table), out).by == by


def test_dates_that_need_a_format_are_the_time_too(out):
    table = [["booked", "label"], *([f"{day:02}~09~22", day % 2] for day in range(30, 0, -1))]
    assert (
        amlfast.split(stream(table), out, date_format="%d~%m~%y")["train"].period[1] == "2022-09-18T00:00:00"
    )


def test_with_several_time_columns_it_asks(out):
    header, *rows = payments()
    table = [[*header, "settled"], *([*row, row[1]] for row in rows)]
    with pytest.raises(amlfast.SchemaError, match=r'"booked", "settled".*time=.*by="stratified"'):
        amlfast.split(stream(table), out)
    with pytest.raises(amlfast.SchemaError, match='"booked", "settled"'):
        amlfast.audit(stream(table), stream(table))
    assert amlfast.split(stream(table), out, time="settled").by == "time"
    split = amlfast.split(stream(table), out, "stratified", overwrite=True)
    assert amlfast.audit(split["train"], split["test"]).ok


def test_a_date_that_most_rows_lack_is_not_the_time(out):
    header, *rows = payments()
    table = [[*header, "disputed"], *([*row, row[1] if row[-1] == "1" else ""] for row in rows)]
    assert amlfast.split(stream(table), out).reading["schema"]["time"] == ["booked"]


@pytest.mark.parametrize("gap", [None, "36h", timedelta(days=1.5)])
def test_named_cuts(backend, source, out, gap):
    split, rows = amlfast.split(source, out, at=["2022-09-12", date(2022, 9, 20)], gap=gap), frame(source)
    before = pd.Timedelta(hours=36 if gap else 0)
    first, second = pd.Timestamp("2022-09-12"), pd.Timestamp("2022-09-20")
    wanted = [rows.t < first - before, (rows.t >= first) & (rows.t < second - before), rows.t >= second]
    for part, found, chosen in zip(split.parts.values(), frames(split), wanted, strict=True):
        assert found.equals(rows[chosen].reset_index(drop=True))
        assert part.period == (found.t.min().isoformat(), found.t.max().isoformat())
    left_out = rows[~(wanted[0] | wanted[1] | wanted[2])]
    manifest = json.loads(split.manifest_path.read_text())
    assert manifest["at"] == ["2022-09-12T00:00:00", "2022-09-20T00:00:00"]
    assert sum(each["positives"] for each in manifest["gaps"]) == left_out.y.sum()
    assert sum(each.rows for each in split.gaps) == len(left_out)
    assert any(
        note.startswith(f"{len(left_out)} rows, {left_out.y.sum()} of") for note in split.notes
    ) == bool(gap)


def test_a_gap_comes_off_the_earlier_part(source, tmp_path):
    plain = frames(amlfast.split(source, tmp_path / "plain", folds=3))
    folds = frames(amlfast.split(source, tmp_path / "gaps", folds=3, gap="2 days"))
    for fold, whole, following in zip(folds, plain, plain[1:], strict=False):
        assert fold.equals(whole[whole.t < following.t.min() - pd.Timedelta(days=2)].reset_index(drop=True))
    assert folds[-1].equals(plain[-1])


def test_a_gap_and_rebalancing(source, out):
    split = amlfast.split(source, out, at="2022-09-15", gap="1w", balance_train="undersample")
    train = frame(split["train"])
    assert (list(split.parts), train.y.mean()) == (["train", "test"], 0.5)
    assert train.t.max() < pd.Timestamp("2022-09-08")


def test_a_time_that_is_a_number_by_the_command(tmp_path, out):
    path = saved(tmp_path / "paysim.csv", PRESETS["paysim"]())
    assert main(["split", str(path), str(out), "--at", "40", "70", "100", "--gap", "10"]) == 0
    parts = json.loads((out / "manifest.json").read_text())["parts"]
    assert [tuple(part["period"].values()) for part in parts] == [(1, 29), (40, 59), (70, 89), (100, 120)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "2030-01-01"}, "runs from 2022-09-01.*test would be empty"),
        ({"gap": "30d"}, "train and validation would be empty"),
        ({"at": ["2022-09-20", "2022-09-10"]}, "rising order"),
        ({"at": "soon"}, "an ISO date"),
        ({"at": []}, "from 1 to 99"),
        ({"at": "2022-09-10", "folds": 3}, "leave out"),
        ({"gap": 7}, "a length of time"),
        ({"gap": "3m"}, "a length of time"),
        ({"gap": timedelta(-1)}, "a length of time"),
        ({"gap": "1d", "by": "stratified"}, 'need by="time"'),
    ],
)
def test_cuts_and_gaps_that_cannot_be(source, out, options, message):
    with pytest.raises(amlfast.AmlfastError, match=message):
        amlfast.split(source, out, **options)
    assert not out.exists()
