"""Leaks that an audit must not pass, and honest data that it must."""

import json

import numpy as np
import pandas as pd
import pytest

import amlfast
from specimens import PRESETS, payments, stream
from splitting.ledgers import ledger, saved


def audited(train, test, **options):
    return amlfast.audit(*(stream(side.to_csv(index=False).encode()) for side in (train, test)), **options)


def rows(count=1000, amounts=10**7, rate=0.05):
    random = np.random.default_rng(0)
    amount = random.integers(1, amounts, count) / 100
    return pd.DataFrame(
        {
            "shop": random.choice([*"abcd"], count),
            "amount": amount,
            "fee": (amount * 0.03).round(2),
            "is_fraud": (random.random(count) < rate).astype(int),
        }
    )


def oversampled(frame):
    return pd.concat([frame, *[frame[frame.is_fraud == 1]] * 4], ignore_index=True).sample(
        frac=1, random_state=0
    )


BOOKKEEPING = {
    "a shuffled index": lambda side, name: side.index,
    "a count on each side": lambda side, name: np.arange(len(side)),
    "a new reference": lambda side, name: [f"{name}-{row:x}" for row in side.index],
    "a load date": lambda side, name: "2024-01-01" if name == "train" else "2024-02-01",
    "the file's name": lambda side, name: name,
}


@pytest.mark.parametrize("kind", BOOKKEEPING)
def test_bookkeeping_hides_no_copy(kind):
    frame = oversampled(rows())
    train, test = frame[:900], frame[900:]
    copies = len(test.merge(train.drop_duplicates()))
    sides = (
        side.assign(extra=BOOKKEEPING[kind](side, name)) for side, name in ((train, "train"), (test, "test"))
    )
    audit = audited(*sides)
    assert (audit.duplicate_rows, audit.duplicate_positives, audit.differing_columns) == (
        copies,
        copies,
        ["extra"],
    )
    assert audit.summary == "Failed: duplicate rows."


def test_extracts_that_overlap_are_found_by_their_ids_where_the_rest_is_too_plain():
    frame = rows(amounts=3).assign(ref=lambda frame: frame.index, booked="2023-05-01")
    train, test = frame[:700].assign(loaded="2024-01-01"), frame[660:].assign(loaded="2024-02-01")
    audit = audited(train, test, by="stratified")
    assert (audit.duplicate_rows, "ref" in audit.columns) == (40, True)


def test_a_date_that_is_not_the_time_still_tells_plain_rows_apart():
    booked = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1000), "h")
    frame = oversampled(rows(amounts=3).assign(booked=booked))
    copies = len(frame[900:].merge(frame[:900].drop_duplicates()))
    frame = frame.reset_index()
    assert audited(frame[:900], frame[900:], by="stratified").duplicate_rows == copies


def test_a_row_number_hides_no_copy_of_a_payment():
    header, *table = ledger(200)
    sides = (
        [["n", *header], *([n, *row] for n, row in enumerate(part))] for part in (table[:150], table[147:])
    )
    audit = amlfast.audit(*map(stream, sides), by="stratified")
    assert (audit.duplicate_rows, audit.differing_columns) == (3, ["n"])


@pytest.mark.parametrize("amounts", [3, 300, 30_000, 300_000])
@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_rows_that_are_alike_by_chance_are_no_copies(amounts, rate):
    frame = rows(2000, amounts, rate).reset_index()
    train, test = frame[:1500], frame[1500:]
    alike = len(test.drop(columns="index").merge(train.drop(columns="index").drop_duplicates()))
    audit = audited(train, test)
    assert (audit.ok, audit.duplicate_rows, audit.lookalike_rows) == (True, 0, alike)


def test_payments_that_recur_later_are_no_copies():
    frame = rows(300)
    days = pd.to_timedelta(frame.index % 28, "D")
    train, test = (frame.assign(day=pd.Timestamp(month) + days) for month in ("2024-01-01", "2024-02-01"))
    audit = audited(train, test)
    assert (audit.ok, audit.lookalike_rows, audit.time_overlap) == (True, 0, 0)


@pytest.mark.parametrize("table", [ledger, payments])
def test_a_random_split_made_elsewhere_fails_unless_it_is_said_to_be_one(table):
    header, *body = table()

    def audit(**kind):
        return amlfast.audit(stream([header, *body[::2]]), stream([header, *body[1::2]]), **kind)

    assert audit().summary == "Failed: time overlap."
    assert 'by="stratified"' in audit().failures[0].text
    assert audit(by="stratified").ok


def test_samples_of_a_file_with_no_schema_have_its_time():
    drawn = amlfast.sample(stream(payments()), 1, 10)
    times = [row["booked"] for row in drawn]
    assert (
        amlfast.audit(drawn[:10], drawn[10:]).time_overlap
        == sum(at <= max(times[:10]) for at in times[10:])
        > 0
    )


def test_a_named_key_must_be_on_one_side():
    header, *body = payments()
    audit = amlfast.audit(stream([header, *body[:80]]), stream([header, *body[80:]]), key="payee")
    assert (audit.summary, audit.shared_groups) == ("Failed: shared groups.", 7)


def test_the_headline_says_what_was_not_checked(source, out):
    assert audited(rows()[:500], rows()[500:]).summary == (
        "Passed the check for duplicate rows. Not checked: shared groups and time overlap."
    )
    split = amlfast.split(source, out)
    assert amlfast.audit(split["train"], split["test"]).summary == (
        "Passed the check for duplicate rows and time overlap. Found but allowed: shared groups."
    )


@pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")
def test_saved_audits_and_splits_show_no_one(tmp_path, out):
    path = saved(tmp_path / "cards.csv", PRESETS["sparkov"]())
    audit, split = amlfast.audit(path, path), amlfast.split(path, out, "group", key="sender")
    for report in (audit, split):
        for text in (report.to_html(), report.to_markdown(), report.to_json()):
            assert not any(secret in text for secret in ("49923463980651", "Mill Lane", "1988-03-09"))
    assert json.loads(audit.to_json())["examples"]["shared_groups"][0]["group"] == {"cc_num": "…4184"}
    assert "4992346398065154184" in audit.to_markdown(identifiers=True)
    assert audit.examples["duplicate_rows"][0]["row"]["street"] == "5 Mill Lane"


@pytest.mark.parametrize("by", [None, "time"])
def test_a_day_that_is_cut_in_two_is_no_leak_but_an_earlier_day_is(by):
    frame = rows().assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1000) // 100, "D"))
    audit = audited(frame[:750], frame[750:], by=by)
    assert (audit.ok, audit.time_overlap, audit.findings[2].status) == (True, 50, "reported")
    assert "No test row is earlier, but 50 of 250 test rows" in audit.findings[2].text
    late = pd.concat([frame[:750], frame[800:801]])
    assert audited(late, frame[750:].drop(800), by=by).summary == "Failed: time overlap."
