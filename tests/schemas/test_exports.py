"""What databases, Spark and R export is read as the clean file, and no row is misread in silence."""

import ast
import csv
import warnings
from datetime import UTC, datetime

import pytest

import amlfast
from amlfast.messages import Option
from specimens import FROM_BANK, PRESETS, amlworld, dump, outcome, payments, rewritten, stream, with_cell

pytestmark = pytest.mark.usefixtures("backend")

CLEAN = payments()
BOOKED, PAYEE, AMOUNT, LABEL = 1, 2, 3, 4
ROLES = {"time": "booked", "amount": "amount"}


def advised(message):
    """Each option that a message gives a value for, as keywords."""
    options = (part for part in message.parts if isinstance(part, Option) and part.value)
    return [{option.name: ast.literal_eval(option.value)} for option in options]


def refusal(data, **options):
    with pytest.raises(amlfast.AmlfastError) as raised:
        amlfast.sample(stream(data), 42, 20, **options)
    return raised.value


def classes(data, **options):
    found = amlfast.check(stream(data), **options).population
    return found.positives, found.negatives, found.unlabelled, found.rejected


def shifted(every, ending=""):
    rows = (
        f"{'Smith, Jones' if n % every == 0 else 'Acme'},{n % 2},{int(n % 10 == 1)},{ending}"
        for n in range(70)
    )
    return "\n".join(["merchant,chip,is_fraud,errors", *rows, ""]).encode()


@pytest.mark.parametrize(("every", "ending"), [(7, ""), (2, ""), (7, ",")])
def test_an_unquoted_comma_is_rejected_though_the_last_cell_is_empty(every, ending):
    assert amlfast.check(stream(shifted(every, ending))).rejects.by_reason == {"field_count": 70 // every}


def test_among_trailing_separators_a_short_row_is_rejected():
    data = b"a,is_fraud,chip,note\n" + b"x,0,1,hi,\n" * 60 + b"0,1,hi,\n"
    assert classes(data) == (0, 60, 0, 1)


def test_an_unquoted_comma_in_nearly_every_row_is_no_trailing_separator():
    data = shifted(1).replace(b"Smith, Jones", b"Acme", 2)
    assert refusal(data).kind == "row_width"
    assert classes(data.replace(b"Smith, Jones", b'"Smith, Jones"')) == (7, 63, 0, 0)


def test_pandas_counts_its_unnamed_index_from_zero():
    data = "chip,is_fraud,note\n" + "".join(f"{n},web,{int(n < 4)},\n" for n in range(20))
    assert refusal(data.encode()).kind == "row_width"
    assert classes(data.replace("web", "{}").format(*"abcdefghijklmnopqrst").encode()) == (4, 16, 0, 0)


def test_a_counter_is_no_row_name_where_the_last_name_may_be_missing():
    rows = "".join(f"{n},{int(n < 4)},{n % 2}\n" for n in range(1, 21))
    assert refusal(f"n,is_fraud\n{rows}".encode()).kind == "row_width"


@pytest.mark.parametrize("number", ["{}", '"{}"'])
@pytest.mark.parametrize("make", [payments, amlworld])
def test_rs_row_names_have_no_name_in_the_header(make, number):
    header, *lines = dump(make()).decode().splitlines(keepends=True)
    data = header + "".join(f"{number.format(n)},{line}" for n, line in enumerate(lines, 1))
    assert outcome(stream(data.encode())) == outcome(stream(make()))


def test_an_extra_field_that_could_be_first_or_last_is_refused():
    header, rows = "n,is_fraud,chip", "".join(f"{n},{int(n < 4)},{n % 2},\n" for n in range(1, 21))
    data = f"{header},note\n{rows.replace(chr(10), ',' + chr(10))}".encode()
    assert refusal(data).kind == "row_width"
    assert classes(data.replace(b"note", b"note,")) == (3, 17, 0, 0)
    assert classes(b"," + data) == (10, 10, 0, 0)


def test_unquoted_decimal_commas_are_not_taken_for_row_names():
    data = "n,amount,is_fraud\n" + "".join(f"{n},{n * 37},{n + 10},{n % 2}\n" for n in range(1, 41))
    assert classes(data.encode()) == (0, 0, 0, 40)


@pytest.mark.parametrize("data", [b"1,12.5,fraud\n2,3.5,normal\n", b"Ann,fraud\nBo,normal\nCy,fraud\n"])
def test_a_file_without_a_header_is_refused(data):
    assert refusal(data, positive_label="fraud").kind == "no_header"


def with_dates(pattern):
    def write(text):
        moment = datetime.fromisoformat(text).replace(tzinfo=UTC)
        return moment.strftime(pattern.replace("%s", str(int(moment.timestamp())))).upper()

    return rewritten(CLEAN, [BOOKED], write)


def test_one_mistyped_date_settles_nothing():
    table = with_cell(with_dates("%m/%d/%Y %H:%M")[:35], [9], BOOKED, "19/01/2022 10:00")
    error = refusal(table, time="booked")
    assert (error.kind, error.place.column) == ("day_order", "booked")
    assert classes(table, time="booked", **advised(error.message)[1])[-1] == 1


def test_one_mistyped_number_settles_nothing():
    table = with_cell(rewritten(CLEAN, [AMOUNT], lambda _: "1.234"), [9], AMOUNT, "12,5")
    assert refusal(dump(table, ";"), amount="amount").kind == "decimal_mark"


def test_a_head_of_integers_leaves_the_decimal_mark_open(monkeypatch):
    monkeypatch.setattr("amlfast.limits.HEAD_BYTES", 500)
    data = b"amount;is_fraud\n" + b"12;0\n" * 200 + b"0.5;0\n44.143;1\n"
    (row,) = amlfast.check(stream(data), amount="amount").rejects
    samples = [
        amlfast.sample(stream(data.replace(b"0.5", b"5")), 1, 1, amount="amount", **way)
        for way in advised(row.advice)
    ]
    assert [max(each["amount"] for each in drawn) for drawn in samples] == [44.143, 44143]


def test_a_shard_is_read_alike_in_any_order():
    commas = with_cell(rewritten(CLEAN, [AMOUNT], lambda _: "1,234"), range(1, 8), AMOUNT, "12,50")
    trailing = [CLEAN[0], *([*row, ""] for row in CLEAN[1:])]
    for other in (commas, trailing, with_dates("%d/%m/%Y %H:%M")):
        alone = amlfast.sample(stream(other), 1, 30, negatives=90, **ROLES)
        both = amlfast.sample([stream(CLEAN), stream(other)], 1, 60, negatives=180, **ROLES)
        later = {row["id"] - 120: row | {"id": row["id"] - 120} for row in both if row["id"] > 120}
        assert later == {row["id"]: row for row in alone}
    with pytest.raises(amlfast.SourceError, match="decimal="):
        amlfast.check([stream(CLEAN), stream(rewritten(CLEAN, [AMOUNT], lambda _: "1,234"))], **ROLES)


AWKWARD = rewritten(CLEAN, [PAYEE], lambda text: f'{text} "Blue", C:\\\nLeeds' if text[-1] == "3" else text)
ESCAPED = {
    "Spark": dump(AWKWARD, escapechar="\\", doublequote=False),
    "MySQL": dump(AWKWARD, escapechar="\\", quoting=csv.QUOTE_NONE),
    "MySQL, enclosed": dump(AWKWARD, "\t", escapechar="\\", doublequote=False, quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("form", ESCAPED)
def test_backslash_escapes(form, tmp_path):
    (tmp_path / "in.csv").write_bytes(ESCAPED[form])
    assert outcome(tmp_path / "in.csv") == outcome(stream(AWKWARD))
    parts = amlfast.split(tmp_path / "in.csv", tmp_path / "parts", by="stratified")
    assert amlfast.check([part.path for part in parts.parts.values()]).population.rows == 120


@pytest.mark.parametrize("payee", ["Smith, Jones", "Mill Lane\nLeeds", "Smith, Jones\nLeeds"])
def test_mysqls_escapes_in_every_row(payee):
    table = rewritten(CLEAN, [PAYEE], lambda _: payee)
    assert outcome(stream(dump(table, escapechar="\\", quoting=csv.QUOTE_NONE))) == outcome(stream(table))


def test_a_path_that_ends_in_a_backslash_is_no_escape():
    table = rewritten(CLEAN, [PAYEE], lambda _: "\\\\server\\")
    for quoting in (csv.QUOTE_ALL, csv.QUOTE_MINIMAL):
        assert {row["payee"] for row in outcome(stream(dump(table, quoting=quoting)))[0]} == {"\\\\server\\"}


def test_escapes_past_the_head_get_advice_that_a_manifest_keeps(monkeypatch, tmp_path):
    monkeypatch.setattr("amlfast.limits.HEAD_BYTES", 500)
    (path := tmp_path / "in.csv").write_bytes(dump(CLEAN) + b'1,x,"a \\"b\\", c",5,1\n')
    (way,) = advised(amlfast.check(path).rejects[0].advice)
    drawn = amlfast.sample(path, 1, 31, **way)
    drawn.save(tmp_path / "out.json")
    assert 'a "b", c' in {row["payee"] for row in amlfast.verify(tmp_path / "out.json")}


@pytest.mark.parametrize("words", [("N", "Y"), ("f", "t"), ("-1", "1"), ("-1.0", "1.0")])
def test_other_spellings_of_a_flag(words):
    assert outcome(stream(rewritten(CLEAN, [LABEL], lambda text: words[int(text)]))) == outcome(stream(CLEAN))


def test_a_rare_minus_one_may_mark_outliers():
    table = rewritten(CLEAN, [LABEL], lambda text: ("1", "-1")[int(text)])
    assert [classes(table, **way)[0] for way in advised(refusal(table).message)] == [30, 90]


@pytest.mark.parametrize("make", [payments, amlworld])
def test_a_blank_label_is_unlabelled_or_normal_as_the_user_says(make):
    table = with_cell(make(), range(1, 21), len(make()[0]) - 1, "")
    ways = advised(refusal(table).message)[:2]
    assert [classes(table, **way) for way in ways] == [(25, 75, 20, 0), (25, 95, 0, 0)]


@pytest.mark.parametrize(
    "pattern",
    ["%d-%b-%y %I.%M.%S.000000 %p", "%d%b%Y:%H:%M:%S", "%d %b %Y %H:%M", "%Y%m%d %H:%M", "%s", "%s000"],
)
def test_times_as_databases_write_them(pattern):
    assert outcome(stream(with_dates(pattern)), **ROLES) == outcome(stream(CLEAN), **ROLES)


@pytest.mark.parametrize("pattern", ["%m/%d/%y %H:%M", "%b %d, %Y %I:%M %p", "%Y%m%d%H%M%S"])
def test_another_form_of_date_gets_the_pattern_that_reads_it(pattern, tmp_path):
    fields = [
        {"name": "booked", "type": "datetime"},
        {"name": "amount", "type": "number"},
        {"name": "is_fraud"},
    ]
    (path := tmp_path / "in.csv").write_bytes(dump(with_dates(pattern)))
    way = advised(refusal(with_dates(pattern), schema={"fields": fields}).message)[0]
    expected = outcome(stream(CLEAN), schema={"fields": fields})
    assert outcome(path, schema={"fields": fields}, **way) == expected
    assert outcome(path, schema={"fields": [fields[0] | {"format": pattern}, *fields[1:]]}) == expected
    amlfast.sample(path, 1, 5, since="2022-09-03", time="booked", **way).save(tmp_path / "out.json")
    assert min(row["booked"] for row in amlfast.verify(tmp_path / "out.json")) >= "2022-09-03"


@pytest.mark.parametrize("form", ["({})", "(${})", "$ ({})", "{}-"])
def test_negative_amounts_as_accounts_write_them(form):
    expected = outcome(stream(rewritten(CLEAN, [AMOUNT], "-{}".format)), **ROLES)
    assert outcome(stream(rewritten(CLEAN, [AMOUNT], form.format)), **ROLES) == expected


@pytest.mark.parametrize("footer", [b"\n(120 rows affected)", b"(120 rows)\n", b"\r\n120 rows selected.\r\n"])
def test_a_row_count_is_no_row(footer):
    assert outcome(stream(dump(CLEAN) + footer)) == outcome(stream(CLEAN))


def test_a_whole_number_is_a_bank():
    table = rewritten(amlworld(), [FROM_BANK], lambda text: text.lstrip("0"))
    floats = rewritten(table, [FROM_BANK], "{}.0".format)
    histories = [list(amlfast.sample(stream(each), 1, 9, history=3)) for each in (table, floats)]
    assert histories[0] == histories[1]


def test_a_preset_that_rejects_most_rows_says_so_and_its_ways_out_work():
    table = rewritten(amlworld(), [FROM_BANK], "BANK{}".format)
    error = refusal(table)
    assert (error.kind, amlfast.check(stream(table)).excess) == ("unfit_preset", error.message)
    draft = amlfast.schema(stream(table))
    assert classes(table, **advised(error.message)[0]) == classes(table, schema=draft) == (30, 90, 0, 0)
    assert draft["entities"]["sender"]["key"] == ["from_bank", "from_account"]


def test_one_account_column_is_the_senders():
    table = [row[:4] + row[5:] for row in amlworld()]
    error = refusal(table)
    assert 'no column for "to_account"' in str(error)
    assert classes(table, **advised(error.message)[0]) == (30, 90, 0, 0)


@pytest.mark.parametrize(
    ("column", "text", "kind"),
    [
        (AMOUNT, "", "number"),
        (AMOUNT, "\\N", "number"),
        (AMOUNT, "(5)", "number"),
        (AMOUNT, "x", "string"),
        (BOOKED, "NULL", "datetime"),
        (BOOKED, "soon", "string"),
    ],
)
def test_a_draft_reads_rows_far_past_those_that_it_was_made_from(column, text, kind, monkeypatch):
    monkeypatch.setattr("amlfast.scan.drafts._CELLS_SEEN", 100)
    table = with_cell(CLEAN, range(100, 121), column, text)
    draft = amlfast.schema(stream(table))
    assert (classes(table, schema=draft), draft["fields"][column]["type"]) == ((30, 90, 0, 0), kind)


def test_a_draft_marks_personal_columns_and_takes_no_id_for_a_time():
    names = ["customer_name", "merchant_name", "dob", "card_number", "account", "timestamp", "is_fraud"]
    rows = [["A", "B", "1980-01-01", "4" * 16, 1_600_000_000 + n, 1_662_019_200 + n, n % 2] for n in range(9)]
    draft = amlfast.schema(stream([names, *rows]))
    assert (draft["personal"], draft["time"]) == (["customer_name", "dob", "card_number"], ["timestamp"])
    assert {"first", "street", "dob", "cc_num"} <= set(
        amlfast.schema(stream(PRESETS["sparkov"]()))["personal"]
    )


@pytest.mark.parametrize("word", ["NA", "NULL", "\\N"])
def test_a_profile_takes_such_a_word_as_missing_among_numbers_and_times_only(word):
    table = CLEAN
    for column in (BOOKED, PAYEE, AMOUNT):
        table = with_cell(table, range(1, 31), column, word)
    columns = amlfast.profile(stream(table)).to_dict()["columns"]
    assert [columns[key]["all"]["missing"] for key in ("booked", "payee", "amount")] == [30, 0, 30]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"type": "integer", "constraints": {"enum": [2**53 + 1]}}, 2**53 + 1, 2**53),
        ({"type": "integer", "constraints": {"maximum": str(2**53)}}, 2**53, 2**53 + 1),
        ({"type": "number", "constraints": {"minimum": "1.5", "enum": ["1.5", 2]}}, 1.5, 1),
        ({"type": "number", "missingValues": ["-"]}, "-", "NA"),
    ],
)
def test_table_schemas_rules_hold_exactly(field, good, bad):
    schema = {"fields": [{"name": "x", **field}, {"name": "y"}], "missingValues": ["", "NA"]}
    result = amlfast.check(stream([["x", "y"], [good, 0], [bad, 1]]), schema=schema)
    assert [row.id for row in result.rejects] == [2]


@pytest.mark.parametrize("name", ["TX_FRAUD", "fraud_reported", "FraudFound_P"])
def test_a_two_valued_column_is_the_label_by_its_name(name):
    table = [
        ["prior_fraud", "not_fraud", "fraud_score", name],
        *([n % 2, n % 2, n, int(n < 3)] for n in range(9)),
    ]
    assert classes(table) == (3, 6, 0, 0)
    with pytest.raises(amlfast.SchemaError, match='likeliest first, are "prior_fraud", "not_fraud"'):
        amlfast.check(stream([row[2::-1][:1] + row[:2] for row in table]))


def test_roles_need_no_schema_and_a_manifest_keeps_them(tmp_path):
    rows = [[f"2022-09-{n + 1:02} 10:00", n % 2, n % 3, f"{n}.5", n % 2] for n in range(20)]
    (path := tmp_path / "in.csv").write_bytes(
        dump([["AT", "CUSTOMER_ID", "TERMINAL_ID", "SUM", "TX_FRAUD"], *rows])
    )
    roles = {"time": "AT", "sender": "CUSTOMER_ID", "receiver": "terminal id", "amount": "SUM"}
    with warnings.catch_warnings(action="error"):
        drawn = amlfast.sample(path, 1, 10, history=30, **roles)
    drawn.save(tmp_path / "out.json")
    last = amlfast.verify(tmp_path / "out.json")[drawn.ids.index(20)]
    assert (last["AT"], last["SUM"]) == ("2022-09-20T10:00:00", 19.5)
    assert drawn.schema["entities"]["receiver"] == {"key": ["TERMINAL_ID"], "kind": "terminal"}


def test_a_pattern_reads_gmt_as_strptime_does():
    pattern = "%a, %d %b %Y %H:%M:%S"
    drawn = outcome(stream(with_dates(f"{pattern} GMT")), time="booked", date_format=f"{pattern} %Z")
    assert drawn[0] == outcome(stream(CLEAN), time="booked")[0]
