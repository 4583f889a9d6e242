"""The audit's counts against pandas, and which of them fail it."""

import csv
import io
import random

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amlfast
from amlfast import engine
from amlfast.engine.pure import keys as twin
from specimens import (
    FROM_ACCOUNT,
    FROM_BANK,
    LABEL,
    PAID,
    PRESETS,
    TIME,
    dump,
    payments,
    rewritten,
    stream,
    with_cell,
)
from splitting.ledgers import KINDS, accounts, frame, ledger, saved, schema, two_sided

pytestmark = pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")


def counts(audit):
    names = ("duplicate_rows", "duplicate_positives", "shared_groups", "shared_group_rows", "time_overlap")
    return [getattr(audit, name) for name in names]


def by_pandas(train, test):
    train, test = frame(train), frame(test)
    copies, shared = test.merge(train.drop_duplicates()), accounts(train) & accounts(test)
    touched = sum((row.fb, row.fa) in shared or (row.tb, row.ta) in shared for row in test.itertuples())
    return [len(copies), copies.y.sum(), len(shared), touched, (test.t <= train.t.max()).sum()]


def statuses(audit):
    return [finding.status for finding in audit.findings[:3]]


@pytest.fixture
def leaky(tmp_path):
    """Oversampled and then split. Some rows differ from another in their amount alone."""
    header, *rows = ledger()
    rows += [row for row in rows if row[LABEL] == "1"] * 2 + with_cell(rows[:50], range(50), PAID, "0.01")
    random.Random(0).shuffle(rows)
    return saved(tmp_path / "a.csv", [header, *rows[:500]]), saved(tmp_path / "b.csv", [header, *rows[500:]])


def test_counts_and_examples(backend, leaky):
    audit, (train, test) = amlfast.audit(*leaky), map(frame, leaky)
    assert counts(audit) == by_pandas(*leaky)
    assert audit.base_rate_shift == pytest.approx(test.y.mean() / train.y.mean())
    assert (audit.ok, statuses(audit)) == (False, ["failed", "reported", "failed"])

    pairs = pd.merge(*(rows.drop_duplicates().reset_index() for rows in (test, train)), on=list(test))[:10]
    assert [
        (e["test_id"], e["train_id"], e["row"]["amount_paid"]) for e in audit.examples["duplicate_rows"]
    ] == [*zip(pairs.index_x + 1, pairs.index_y + 1, pairs.paid, strict=True)]
    assert len(audit.examples["shared_groups"]) == 10
    for each in audit.examples["shared_groups"]:
        bank, number = each["group"].values()
        for rows, row_id in ((train, each["train_id"]), (test, each["test_id"])):
            assert (int(bank), number) in accounts(rows[row_id - 1 : row_id])
    early = test.index[test.t <= train.t.max()][:10] + 1
    assert [each["test_id"] for each in audit.examples["time_overlap"]] == list(early)


def test_the_result_depends_on_neither_backend_nor_threads(leaky, monkeypatch):
    monkeypatch.setattr("amlfast.sources.content.BLOCK_BYTES", 1024)
    runs = []
    for name, threads in [("python", 1), ("rust", 1), ("rust", 3), ("rust", 8)]:
        monkeypatch.setenv("AMLFAST_BACKEND", name)
        runs.append(amlfast.audit(*leaky, threads=threads).to_dict())
    assert all(run == runs[0] for run in runs)


def test_counts_stay_exact_if_all_hashes_collide(leaky, monkeypatch):
    monkeypatch.setenv("AMLFAST_BACKEND", "python")
    monkeypatch.setattr(twin, "hash_bytes", lambda data: 1)
    assert counts(amlfast.audit(*leaky)) == by_pandas(*leaky)


CELLS = st.sampled_from(["", "a", "aa", "0", "00", "a,a", 'a"', "a\na", "é", "x" * 15, "x" * 16, "x" * 40])
ROWS = st.lists(st.tuples(CELLS, CELLS, st.sampled_from("01")), min_size=1, max_size=25)


@settings(max_examples=25)
@given(ROWS, ROWS)
def test_any_texts(backend, train, test):
    sides = (stream([("a", "b", "y"), *rows]) for rows in (train, test))
    audit = amlfast.audit(*sides, schema=two_sided(), delimiter=",")
    one, other = ({cell for row in rows for cell in row[:2]} - {""} for rows in (train, test))
    copies, touched = [row for row in test if row in train], [row for row in test if {*row[:2]} & one]
    suspicious = sum(row[2] == "1" for row in copies)
    assert counts(audit) == [len(copies), suspicious, len(one & other), len(touched), None]


@given(st.lists(st.tuples(st.text("0a", max_size=40), st.binary(min_size=8, max_size=8)), max_size=20))
def test_both_engines_hash_and_pack_alike(rows):
    from amlfast.engine import _native

    texts, words = b"".join(text.encode() + twin.STOP for text, _ in rows), b"".join(word for _, word in rows)
    columns = [("text", texts), ("hash", words), ("code", texts)]
    assert _native.hash_keys(columns, len(rows)) == twin.hash_keys(columns, len(rows))
    assert _native.pack_keys(columns, words) == twin.pack_keys(columns, words)


@pytest.mark.parametrize(
    "form", ["{}", "{:08}", "{:015}", "{}-00000000", "https://shop.test/{}/and/a/long/tail"]
)
def test_serial_keys_spread_over_the_buckets(backend, form):
    """Only one bucket is held at a time, so a crowded one would cost memory."""
    rows = 20 * 256
    texts = b"".join(form.format(row).encode() + twin.STOP for row in range(rows))
    sizes = list(map(len, engine.pack_keys([("text", texts)], b"\1" * 8 * rows)))
    assert max(sizes) < 3 * sum(sizes) / len(sizes)


def test_a_copy_is_found_however_it_was_saved(backend):
    table = ledger(100)
    resaved = rewritten(table, [TIME], lambda at: at.replace("/", "-") + ":00")
    resaved = rewritten(resaved, [FROM_BANK], lambda bank: bank.lstrip("0"))
    resaved = rewritten(resaved, [PAID], lambda amount: f"{float(amount):.6e}")
    resaved = rewritten(resaved, [LABEL], lambda label: str(label == "1"))
    indexed = [[n or "", row[-1], *row[:-1]] for n, row in enumerate(resaved)]
    test = stream(dump(indexed, "\t", "\r\n", quoting=csv.QUOTE_ALL))
    assert amlfast.audit(stream(table), test).duplicate_rows == 100


@pytest.mark.parametrize("column", range(11))
def test_any_one_cell_tells_two_rows_apart(backend, column):
    table = ledger(1)
    other = {TIME: "2022/09/30 00:00", LABEL: str(1 - int(table[1][LABEL]))}.get(column, "77")
    assert amlfast.audit(stream(table), stream(with_cell(table, [1], column, other))).duplicate_rows == 0


def test_typed_cells_compare_by_value(backend):
    typed = schema({"n": "integer", "x": "number", "on": "boolean", "day": "date", "note": "string"})
    header = "n,x,on,day,note,y\n"
    train = header + "7,0.0,yes,2022-09-01,NA,1\n-7,,0,,a,0\n9007199254740993,1,1,,a,0\n"
    test = header + "+07,-0,1,2022/09/01,,1\n-07,NA,false,NA,a,0\n9007199254740992,1,1,,a,0\n"
    sides = (stream(text.encode()) for text in (train, test))
    audit = amlfast.audit(*sides, schema=typed | {"missingValues": ["", "NA"]})
    assert [each["test_id"] for each in audit.examples["duplicate_rows"]] == [1, 2]


def test_a_column_on_one_side_is_named_and_hides_no_copy():
    table = payments()
    audit = amlfast.audit(stream(table), stream([[*row, "score"] for row in table[:11]]))
    assert (audit.duplicate_rows, audit.ignored_columns) == (10, ["score"])
    assert statuses(audit) == ["failed", "not checked", "failed"]
    assert 'Only one side has "score"' in audit.findings[0].text


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("time", ["passed", "reported", "passed"]),
        ("stratified", ["passed", "reported", "reported"]),
        *((kind, ["passed", "passed", "reported"]) for kind in ("sender", "account", "space")),
    ],
)
def test_overlap_that_the_split_implies_is_only_reported(backend, source, out, kind, expected):
    split = amlfast.split(source, out, balance_train="oversample", **KINDS[kind])
    audit = amlfast.audit(split["train"], split["test"])
    assert (audit.ok, statuses(audit), audit.split) == (True, expected, split.summary)
    assert "training rows were rebalanced" in audit.findings[3].text


def test_overlap_that_the_split_rules_out_fails(source, out):
    split = amlfast.split(source, out, "stratified")
    sides = split["train"], split["test"]
    assert statuses(amlfast.audit(*sides, by="time")) == ["passed", "reported", "failed"]
    assert statuses(amlfast.audit(*sides, by="group")) == ["passed", "failed", "reported"]
    assert statuses(amlfast.audit(*sides, **KINDS["space"])) == ["passed", "failed", "reported"]

    folds = list(amlfast.split(source, out, folds=3, overwrite=True).parts.values())
    assert amlfast.audit(folds[:2], folds[2]).ok
    assert amlfast.audit(folds[1:], folds[0]).summary == "Failed: time overlap."

    split = amlfast.split(source, out, overwrite=True, **KINDS["sender"])
    audit = amlfast.audit(split["train"], split["test"], key="account")
    assert audit.summary == "Failed: shared groups."


def test_named_columns(backend, leaky):
    train, test = (set(zip(rows.fa, rows.format, strict=True)) for rows in map(frame, leaky))
    audit = amlfast.audit(*leaky, key=["from_account", "Payment Format"])
    assert (audit.shared_groups, audit.duplicate_rows) == (len(train & test), by_pandas(*leaky)[0])


@pytest.mark.parametrize(("kinds", "shared"), [(("account", "account"), 3), (("card", "merchant"), 1)])
def test_only_entities_of_one_kind_share_their_keys(backend, kinds, shared):
    sides = stream(b"a,b,y\n1,2,0\n3,4,1\n"), stream(b"a,b,y\n2,1,0\n3,5,1\n")
    assert amlfast.audit(*sides, schema=two_sided(kinds=kinds)).shared_groups == shared


def test_a_key_that_cannot_be_read_does_not_pass(backend):
    def audit(test, **kind):
        sides = stream(b"lat,long,y\n1.5,2.5,0\n"), stream(b"lat,long,y\n1.5N,2.5E,0\n" + test)
        return amlfast.audit(*sides, key=["lat", "long"], cell=1, **kind).findings[1]

    assert audit(b"").status == "failed"
    assert audit(b"9,9,1\n").text.endswith("The key is missing or is no number in 1 row, left out here.")


@pytest.mark.parametrize(("positives", "status"), [(110, "passed"), (200, "reported"), (0, "reported")])
def test_a_shift_in_base_rate_never_fails(positives, status):
    def side(first, positives):
        return stream([["n", "y"], *([first + n, int(n < positives)] for n in range(1000))])

    audit = amlfast.audit(side(0, 100), side(1000, positives))
    assert (audit.ok, audit.findings[3].status) == (True, status)
    assert audit.base_rate_shift == pytest.approx(positives / 100)


@pytest.mark.parametrize("key", [None, "payment_format"])
@pytest.mark.parametrize("side", [1, -1])
def test_destroyed_ids_are_refused(backend, key, side):
    sides = [stream(ledger(9)), stream(with_cell(ledger(9), [4], FROM_ACCOUNT, "8.00E+06"))][::side]
    with pytest.raises(amlfast.DataError, match=r"row 4, .* a spreadsheet turned into a number"):
        amlfast.audit(*sides, key=key)


@pytest.mark.parametrize("table", [*PRESETS.values(), payments], ids=[*PRESETS, "no schema"])
def test_a_sample_equals_the_rows_that_it_was_drawn_from(backend, tmp_path, table):
    path = saved(tmp_path / "rows.csv", table())
    drawn = amlfast.sample(path, 1, 10)
    drawn.save(tmp_path / "s.jsonl")
    audit = amlfast.audit(path, tmp_path / "s.jsonl")
    assert (audit.duplicate_rows, audit.ignored_columns, audit.base_rate_shift) == (20, [], 1)
    pairs = [(each["test_id"], each["train_id"]) for each in audit.examples["duplicate_rows"]]
    assert pairs == [(row_id, row_id) for row_id in drawn.ids[:10]]
    assert [amlfast.audit(drawn[:12], drawn[start:]).duplicate_rows for start in (12, 9)] == [0, 3]


def test_a_sample_with_histories(source):
    drawn = amlfast.sample(source, 1, 10, history=2)
    assert amlfast.audit(drawn, source).duplicate_rows == 20


def test_sides_that_cannot_be_compared(source):
    one = stream(payments())
    untimed = amlfast.schema(source) | {"time": []}
    for sides, options, message in [
        ((one, one), {}, "One stream cannot give both"),
        ((stream(b"a,y\n1,0\n"), stream(b"b,y\n1,0\n")), {}, "no column in common"),
        ((stream(b"a,c,y\n1,1,0\n"), stream(b"b,c,y\n1,1,0\n")), {"key": "a"}, 'no column like "a"'),
        ((source, amlfast.sample(source, 1, 5)), {"schema": untimed}, "differ in their time or accounts"),
        ((stream(payments()), stream(payments())), {"by": "group"}, "needs key="),
        ((stream(b"a,y\n1,0\n"), stream(b"a,y\n1,0\n")), {"by": "time"}, "needs a time column"),
        ((source, source), {"until": "2000-01-01"}, "no rows to work on"),
    ]:
        with pytest.raises(amlfast.AmlfastError, match=message):
            amlfast.audit(*sides, **options)


def test_the_real_excerpts_of_amlworld(real_data, monkeypatch):
    """One has lost the zeros of its banks and has other dates, but they have rows in common."""
    monkeypatch.undo()
    sides = [real_data / "amlworld" / f"HI-Small_{name}.csv" for name in ("all_positives", "head")]
    expected = by_pandas(*sides)
    assert counts(amlfast.audit(*sides)) == expected
    assert all(expected)
    excel = real_data / "amlworld" / "HI-Small_excel_dayfirst.csv"
    with pytest.raises(amlfast.DataError, match="a spreadsheet turned into a number"):
        amlfast.audit(excel, sides[1], dayfirst=True)


def test_the_real_head_of_paysim_oversampled_by_pandas(backend, real_data):
    rows = pd.read_csv(real_data / "paysim" / "paysim_head.csv")
    rows = pd.concat([rows, *[rows[rows.isFraud == 1]] * 5]).sample(frac=0.4, random_state=0)
    train, test = rows[:800], rows[800:]
    audit = amlfast.audit(*(io.BytesIO(side.to_csv().encode()) for side in (train, test)))
    shared = {*train.nameOrig, *train.nameDest} & {*test.nameOrig, *test.nameDest}
    assert audit.duplicate_rows == audit.duplicate_positives == len(test.merge(train.drop_duplicates())) > 0
    assert (audit.shared_groups, audit.time_overlap) == (len(shared), (test.step <= train.step.max()).sum())
