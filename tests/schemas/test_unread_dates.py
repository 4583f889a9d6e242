"""Dates in a doubtful form are read in their true order or refused, and never split at random."""

import re
from datetime import datetime, timedelta

import pandas as pd
import pytest

import amlfast
from specimens import dump

DAYS = [datetime(2023, 9, 1) + timedelta(days) for days in range(300)]


@pytest.fixture
def split(tmp_path):
    """Saves cells in their true order, and gives the first test row of their split."""

    def run(cells, name="date", drafted=False, **options):
        path = tmp_path / "rows.csv"
        path.write_bytes(dump([["n", name, "is_fraud"], *([n, cell, n % 2] for n, cell in enumerate(cells))]))
        if drafted:
            options["schema"] = amlfast.schema(path)
        return pd.read_csv(
            amlfast.split(path, tmp_path / "parts", overwrite=True, **options)["test"].path
        ).n.min()

    return run


def written(pattern, days=DAYS):
    return [day.strftime(pattern) for day in days]


@pytest.mark.parametrize("options", [{}, {"time": "date"}, {"drafted": True}], ids=str)
@pytest.mark.parametrize(
    "pattern", ["%m%d%y", "%d%m%y", "%m%d%Y", "%d%m%Y%H%M", "%m%d%y%H%M%S", "%y/%m/%d", "%d.%m.%y %H:%M"]
)
def test_the_advice_has_the_true_order(split, pattern, options):
    with pytest.raises(amlfast.AmlfastError) as caught:
        split(written(pattern), **options)
    assert pattern in re.findall('date_format="(.*?)"', str(caught.value))
    assert split(written(pattern), date_format=pattern, **options) == 240


@pytest.mark.parametrize(
    "cells",
    [
        written("%m.%Y"),
        written("%m%Y"),
        [float(text) for text in written("%m.%Y", [day.replace(year=day.year - 3, day=1) for day in DAYS])],
        [int(text) for text in written("%m%d%y")],
        [int(text) for text in written("%d%m%Y")],
        ["090123"] * 50,
        ["123123", "010124"] * 25,
        ["9/1/23"] * 30 + ["13/1/23"],
    ],
    ids=range(8),
)
@pytest.mark.parametrize("options", [{}, {"time": "date"}], ids=str)
def test_dates_that_would_sort_wrongly_are_refused(split, cells, options):
    with pytest.raises(
        amlfast.AmlfastError,
        match=r'"date" holds (a month|dates whose order|dates that were saved as numbers)',
    ):
        split(cells, **options)


def test_a_frame_is_held_to_the_same():
    frame = pd.DataFrame({"date": list(map(int, written("%m%d%y"))), "is_fraud": [0, 1] * 150})
    with pytest.raises(amlfast.OptionError, match="lost their first zero"):
        amlfast.check(frame, time="date")
    autumn = frame[30:120]
    with pytest.raises(amlfast.OptionError, match="%m%d%y"):
        amlfast.check(autumn, time="date")
    assert amlfast.check(autumn, time="date", date_format="%m%d%y", until="2023-11-01").population.rows == 31


@pytest.mark.parametrize(
    "cells",
    [
        range(300),
        range(10_100, 10_400),
        range(101_000, 101_300),
        range(42_000, 42_300),
        range(100_000, 400_000, 1000),
        range(10_102_000, 10_102_300),
        range(1_700_000_000, 1_700_000_300),
        written("%y%m%d"),
        written("%Y%m%d%H%M"),
        [f"{day.month}/{day.day}/{day:%y} 00:00" for day in DAYS],
        written("%d %B %Y"),
    ],
    ids=range(11),
)
@pytest.mark.parametrize("options", [{}, {"time": "date"}], ids=str)
def test_counters_and_dates_with_one_reading_need_no_option(split, cells, options):
    assert split(cells, **options) == 240


@pytest.mark.parametrize(
    ("name", "pattern"), [("booked", "%Y-%m-%d %H:%M EST"), ("booked", "%y/%m/%d"), ("date", "%b %Y")]
)
def test_unread_dates_are_not_split_at_random_unasked(split, name, pattern):
    with pytest.raises(amlfast.SchemaError, match='by="stratified"'):
        split(written(pattern), name)
    assert split(written(pattern), name, by="stratified") < 100


@pytest.mark.parametrize(
    ("name", "cell"),
    [("sort_code", "09-01-28"), ("version", "1.2.10"), ("dob", "01/02/83"), ("ref", "090123")],
)
def test_what_only_looks_like_a_date_is_no_time(split, name, cell):
    assert split([cell] * 300, name) < 100


def test_a_rejected_date_is_told_every_order(tmp_path):
    (tmp_path / "a.csv").write_text("date,y\n" + "2023-09-01,0\n" * 99 + "03/09/01,1\n")
    (row,) = amlfast.check(tmp_path / "a.csv", time="date").rejects
    assert re.findall('"(%.*?)"', str(row.advice)) == ["%m/%d/%y", "%d/%m/%y", "%y/%m/%d"]
