"""What a judge reads: `Sample.cases`, the blind export and the reviewer's file."""

import csv
import io
import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amlfast
from amlfast.cases.cells import cell_text, duration_text
from amlfast.cli import main
from specimens import HEADER_LINE, PRESETS

pytestmark = pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")


def payment(minute, payer, payee, amount=5, label=0):
    time = f"2022/09/11 {minute // 60:02}:{minute % 60:02}"
    return f"{time},1,ACC{payer},1,ACC{payee},{amount},Euro,{amount},Euro,ACH,{label}\n"


def draw(*rows, **options):
    """The one laundering row among `rows`, as a sample."""
    data = HEADER_LINE + "".join([*rows, payment(0, "other", "another")]).encode()
    drawn = amlfast.sample(io.BytesIO(data), 1, 1, **options)
    return drawn[drawn.labels.index(1) :][:1]


def text_of(drawn, **options):
    return drawn.cases(**options)[0]["input"]


def further(drawn):
    return [row["id"] for row in drawn[0]["history"]["further"]["transactions"]]


def own_table(rows, types, **roles):
    fields = [{"name": name, "type": types.get(name, "string")} for name in rows[0]]
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    schema = {"fields": fields, "label": "fraud", **roles}
    return {"path": io.BytesIO(text.getvalue().encode()), "seed": 1, "schema": schema}


def test_a_whole_case():
    abroad = "2022/09/10 10:00,2,ACC9,01,ACC1,700,Yen,6.5,Euro,Wire,0\n"
    drawn = draw(abroad, payment(466, 2, 1, 30), payment(600, 1, 2, 29.5, label=1), history=5)
    assert drawn.cases() == [{"id": drawn.blind_ids[0], "input": text_of(drawn)}]
    assert text_of(drawn).splitlines() == [
        "Transaction to judge:",
        "  sender: account A",
        "  receiver: account B",
        "  from_bank and to_bank: the same",
        "  amount: 29.5 Euro",
        "  time of day: 10:00",
        "  payment_format: ACH",
        "Earlier payments lead from the receiver back to the sender: B > A.",
        "A so far: 0 payments out, 2 in; counterparties: 2",
        "  total Euro: 0 out, 30 in",
        "  total Yen: 0 out, 700 in",
        "B so far: 1 payment out, 0 in; counterparties: 1",
        "  total Euro: 30 out, 0 in",
        "Earlier payments, latest first (payer>payee amount, payment_format; in Euro unless named):",
        "2 h 14 min before: B>A 30, ACH",
        "1 d before: C>A 6.5 received as 700 Yen, Wire",
    ]
    narrow = text_of(drawn, columns=["payment_format"])
    assert narrow.endswith("\nB>A, ACH\nC>A, Wire")
    assert not re.search(r"Euro|29|10:00|bank", narrow)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.5, "under 1 s"), (61, "1 min 1 s"), (3601, "1 h"), (93_840, "1 d 2 h")]
)
def test_durations(seconds, text):
    assert duration_text(int(seconds * 10**6)) == text


def test_a_budget_keeps_the_transaction_and_the_telling_lines_and_counts_the_rest():
    repeats = [payment(100 + n, 1, 3) for n in range(15)]
    drawn = draw(payment(1, 2, 1, 77), *repeats, payment(600, 1, 2, label=1), history=20)
    whole = text_of(drawn).splitlines()
    for budget in range(200, len("\n".join(whole)), 13):
        *lines, note = (text := text_of(drawn, max_chars=budget)).splitlines()
        assert len(text) <= budget
        assert lines[:7] == whole[:7]
        assert set(lines) < set(whole)
        assert note.startswith(f"({len(whole) - len(lines)} less telling line")
        assert "B>A 77" in text or "A>C" not in text
    assert text_of(drawn, max_chars=len("\n".join(whole))).splitlines() == whole
    with pytest.raises(amlfast.OptionError, match=r"takes (\d+) characters. Raise max_chars=") as error:
        drawn.cases(max_chars=50)
    assert text_of(drawn, max_chars=int(re.search(r"\d+", str(error.value))[0]))


@pytest.mark.parametrize("length", range(2, 8))
def test_each_hop_finds_longer_cycles(backend, length):
    ring = [payment(n, n, (n + 1) % length) for n in range(1, length)]
    for hops in (1, 2, 3):
        text = text_of(draw(*ring, payment(99, 0, 1, label=1), history=5, hops=hops))
        path = re.search(r"back to the sender: B( > \w)+ ?\.", text)
        assert (path[0].count(">") if path else None) == (length - 1 if length <= 2 * hops + 1 else None)


def test_a_path_runs_forward_in_time_and_nothing_later_is_followed():
    rows = [payment(20, 1, 2), payment(10, 2, 0), payment(99, 2, 5), payment(5, 2, 6)]
    drawn = draw(*rows, payment(99, 0, 1, label=1), history=5, hops=3)
    assert "back to the sender" not in text_of(drawn)
    assert further(drawn) == [4]


def test_two_hops_find_a_source_that_payers_share(backend):
    rows = [*(payment(n, "source", n) for n in (1, 2, 3)), *(payment(10 + n, n, "sink") for n in (2, 3))]
    rows.append(payment(30, 1, "sink", label=1))
    assert "share a source" not in text_of(draw(*rows, history=5))
    assert "share a source: C paid A, D, E." in text_of(draw(*rows, history=5, hops=2))


def test_a_hub_is_not_followed_but_its_links_within_the_case_are_kept():
    crowd = [payment(1, "hub", f"c{n}") for n in range(55)]
    rows = [payment(5, "hub", 7), payment(6, 7, 1), payment(7, "hub", 0), payment(0, "c54", "far"), *crowd]
    assert further(draw(*rows, payment(99, 0, 1, label=1), history=5, hops=3)) == [1]


def test_hops_read_no_label_and_cost_one_pass_each(tmp_path, monkeypatch):
    chance = random.Random(1)
    links = [(chance.randrange(500), chance.randrange(60), chance.randrange(60)) for _ in range(200)]
    histories, passes, run = [], [], amlfast.scan.dataset.Dataset.run
    monkeypatch.setattr("amlfast.scan.dataset.Dataset.run", lambda *a, **k: passes.append(1) or run(*a, **k))
    monkeypatch.setattr("amlfast.scan.threads.BATCH_ROWS", 16)
    for every in (2, 7):
        rows = [payment(*link, label=int(n % every == 0)) for n, link in enumerate(links)]
        (path := tmp_path / f"{every}.csv").write_bytes(HEADER_LINE + "".join(rows).encode())
        drawn = amlfast.sample(path, 1, 200, negatives=200, history=3, hops=3)
        histories.append({row["id"]: row["history"] for row in drawn})
    assert len(passes) == 2 * 4
    assert histories[0] == histories[1]
    drawn[:9].save(tmp_path / "s.json")
    assert amlfast.verify(tmp_path / "s.json").cases() == drawn.cases()[:9]
    assert drawn.to_polars()["history"].to_list() == [row["history"] for row in drawn]


def test_hops_need_a_history():
    with pytest.raises(amlfast.OptionError, match="needs history=20"):
        draw(hops=2)


@settings(max_examples=200)
@given(
    st.text(
        st.sampled_from('a ,:"\\\n\r\u2028\x85\u202e<>|[]`{}#\uff5c\U000e0041') | st.characters(), min_size=1
    )
)
def test_a_cell_is_one_cell_on_one_line_and_loses_nothing(value):
    text = cell_text(value)
    assert text.isprintable()
    assert not set(text) & set("<>|[]`{}#\uff5c")
    assert json.loads(text) == value if text.startswith('"') else text == value and not set(text) & set(',:"')


def test_no_column_stands_in_for_the_date_even_in_a_slice():
    chance = random.Random(2)
    rows = [
        {
            "at": f"2022-09-{1 + n // 4:02} 10:{n % 4:02}",
            "serial": 5000 + 10 * n + chance.randrange(30),
            "period": f"P{n // 50}",
            "Day": n // 4 % 5,
            "settled": f"2022-09-{chance.randrange(1, 29):02}",
            "owner": "Ann Lee",
            "memo": "due 11 Sep 2022 or 9/12/22",
            "size": chance.randrange(99),
            "fraud": n % 2,
        }
        for n in range(100)
    ]
    types = {"at": "datetime", "serial": "integer", "settled": "date", "size": "integer"}
    drawn = amlfast.sample(**own_table(rows, types, time="at", personal=["owner"]))
    assert text_of(drawn[:1]).splitlines()[1:] == [
        f"  time of day: {drawn[0]['at'][11:16]}",
        "  memo: due (date) or (date)",
        f"  size: {drawn[0]['size']}",
    ]
    assert "serial: " in text_of(drawn, columns=["serial"])


@pytest.mark.parametrize(
    ("preset", "hidden"),
    [
        ("sparkov", ["unix_time", "dob", "first", "street", "cc_num", "trans_date_trans_time"]),
        ("saml-d", ["Date", "Laundering_type"]),
        ("tabformer", ["Year", "Month", "Day"]),
        ("paysim", ["isFlaggedFraud"]),
    ],
)
def test_presets_hide_dates_people_and_labels(tmp_path, preset, hidden):
    with open(tmp_path / "rows.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(PRESETS[preset]())
    drawn = amlfast.sample(tmp_path / "rows.csv", 1, 3, history=3, hops=2)
    drawn.save(tmp_path / "blind.json", blind=True)
    saved = (tmp_path / "blind.json").read_text()
    assert [key for key in hidden if re.search(rf'["\s]{key}"?:', saved)] == []
    assert [row["input"] for row in json.loads(saved)] == [case["input"] for case in drawn.cases()]


@pytest.mark.parametrize(
    "date",
    ["02Mar2023", "Mar 02", "March 2023", "2nd of March", "Sept. 5th, 2022", "20230302", "2023-03", "2.3.23"],
)
def test_a_date_in_text_is_hidden_however_it_is_written(date):
    assert cell_text(f"rent {date} paid") == "rent (date) paid"


@pytest.mark.parametrize(
    "text", ["Market 24", "Decathlon 12", "may pay", "order 12345678", "2023.50", "24/7"]
)
def test_what_is_no_date_stays(text):
    assert cell_text(text) == text


def test_a_case_states_nothing_that_its_history_cannot_know():
    rows = [
        {"at": n, "from": "a", "to": "", "kind": "card", "channel": f"c{n}", "fraud": n % 2} for n in range(4)
    ]
    table = own_table(rows, {"at": "integer"}, time="at", entities={"sender": "from", "receiver": "to"})
    table["schema"]["fields"] = [each for each in table["schema"]["fields"] if each["name"] != "channel"]
    texts = amlfast.sample(**table, history=3).cases(columns=["kind", "channel"])
    (last,) = (case["input"] for case in texts if "c3" in case["input"])
    assert "The receiver is not named, so its past is unknown." in last
    assert "no earlier payments" not in last
    assert "(payer>payee; kind as above)" in last


@pytest.mark.parametrize("receiver", ["to", {"key": "to", "amount": "sum"}])
def test_what_arrives_is_what_was_paid_unless_the_schema_says_otherwise(receiver):
    rows = [
        {"at": n, "from": "a", "to": "b", "sum": 10 + n, "unit": unit, "fraud": n // 2}
        for n, unit in enumerate(["EUR", "JPY", "EUR"])
    ]
    entities = {"sender": {"key": "from", "amount": "sum", "currency": "unit"}, "receiver": receiver}
    table = own_table(rows, {"at": "integer", "sum": "number"}, time="at", entities=entities)
    drawn = amlfast.sample(**table, history=3)
    last = drawn[drawn.labels.index(1) :][:1]
    assert last[0]["history"]["receiver"]["totals"]["amounts"] == [
        {"currency": "EUR", "in": 10, "out": 0},
        {"currency": "JPY", "in": 11, "out": 0},
    ]
    assert "  amount: 12 EUR" in text_of(last).splitlines()


def test_a_long_cell_is_cut_to_the_budget():
    rows = [{"memo": "word " * 2000, "fraud": label} for label in (0, 1)]
    text = text_of(amlfast.sample(**own_table(rows, {})), max_chars=300)
    assert 200 < len(text) <= 300


def test_ids_that_a_float_would_merge_get_no_alias():
    rows = [{"from": 10**16, "to": 10**16 + 1, "fraud": label} for label in (0, 1)]
    table = own_table(rows, {"from": "number", "to": "number"}, entities={"sender": "from", "receiver": "to"})
    with pytest.raises(amlfast.DataError, match='type "string"'):
        amlfast.sample(**table).cases()


def test_a_reviewer_fills_in_the_answers(tmp_path):
    rows = [payment(n, n % 3, 9, label=n % 2) for n in range(8)]
    (source := tmp_path / "rows.csv").write_bytes(HEADER_LINE + "".join(rows).encode())
    saved, review = str(tmp_path / "s.json"), str(tmp_path / "review.csv")
    command = ["sample", str(source), "--seed", "1", "--history", "3", "-o", saved, "--review", review]
    assert main(command) == 0
    drawn = amlfast.load(saved)
    with open(review, newline="", encoding="utf-8-sig") as file:
        header, *cases = csv.reader(file)
    assert header == ["id", "input", "predicted"]
    assert cases == [[case["id"], case["input"], ""] for case in drawn.cases()]
    for case, row in zip(cases[1:], drawn[1:], strict=True):
        case[2] = row["label"]
    with open(review, "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows([header, *reversed(cases)])
    result = amlfast.evaluate(saved, review)
    assert (result.tp + result.tn, result.unanswered) == (7, 1)
    assert main(command) != 0
