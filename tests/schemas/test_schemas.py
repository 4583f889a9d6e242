"""Presets, schemas of one's own, drafts, and files with no schema."""

import codecs
import json

import pytest

import amlfast
from specimens import PRESETS, amlworld, dump, outcome, payments, rewritten, stream, with_cell

pytestmark = pytest.mark.usefixtures("backend")

# Some of the values in row 4, and the columns that a judge may not see.
EXPECTED = {
    "amlworld": ({"timestamp": "2022-09-01T21:20:00", "is_laundering": 1}, {"is_laundering"}),
    "saml-d": (
        {"Date": "2022-09-01", "Time": "21:20:00", "Sender_account": "8703", "Amount": 1462.15},
        {"Is_laundering", "Laundering_type"},
    ),
    "paysim": (
        {"step": 4, "oldbalanceOrg": 10138095.61, "isFraud": 1},
        {"isFraud", "isFlaggedFraud", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"},
    ),
    "ulb": ({"Time": 3.0, "V28": -1.35980713367381, "Class": 1}, {"Class"}),
    "sparkov": (
        {"cc_num": "4992346398065154187", "merchant": "fraud_Ash, Elm and Oak", "zip": "08654"},
        {"is_fraud"},
    ),
    "tabformer": (
        {"Amount": -96.0, "Merchant Name": "-727612092139916043", "Zip": "", "Is Fraud?": 1},
        {"Is Fraud?"},
    ),
    "elliptic": ({"txId": "230425983", "class": "1"}, {"class"}),
}


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_recognised_by_its_header(name):
    drawn = amlfast.sample(stream(PRESETS[name]()), 1, 30)
    values, secrets = EXPECTED[name]
    row = drawn[drawn.ids.index(4)]
    assert (drawn.schema["name"], drawn.population.positives, len(drawn.rejects)) == (name, 30, 0)
    assert row | values | {"label": "suspicious"} == row
    assert row.keys() - {"id", "label", *drawn.features} == secrets
    assert amlfast.sample(stream(PRESETS[name]()), 1, 30, schema=name) == drawn
    assert amlfast.schema(stream(PRESETS[name]())) == drawn.schema


def test_elliptics_unknown_rows_are_unlabelled_and_not_dirty():
    found = amlfast.check(stream(PRESETS["elliptic"]())).population
    assert (found.positives, found.negatives, found.unlabelled, found.rejected) == (30, 60, 30, 0)


def test_the_real_paysim_head(real_data):
    result = amlfast.check(real_data / "paysim/paysim_head.csv")
    assert (result.population.rows, result.population.positives, len(result.rejects)) == (2688, 16, 0)


def test_a_preset_with_a_column_missing_is_not_read_with_fewer_checks_unasked():
    table = [row[1:] for row in amlworld()]
    with pytest.raises(amlfast.SchemaError, match='looks like AMLworld but has no column for "timestamp"'):
        amlfast.check(stream(table))
    assert amlfast.check(stream(table), label="Is Laundering").population.positives == 30


def test_another_label_on_a_preset_hides_the_presets_own():
    table = [[*row, "alert" if at == 0 else at % 2] for at, row in enumerate(amlworld())]
    drawn = amlfast.sample(stream(table), 1, 5, label="alert")
    assert drawn.population.positives == 60
    assert "is_laundering" not in drawn.features


def test_with_no_schema_every_other_column_is_text():
    drawn = amlfast.sample(stream(payments()), 1, 30)
    assert drawn[drawn.ids.index(4)] == {
        "id": 4,
        "ref": "00003",
        "booked": "2022-09-01 21:20:00",
        "payee": "Café 3",
        "amount": "111.25",
        "is_fraud": 1,
        "label": "suspicious",
    }


def test_ieee_cis_is_wide_and_sparse_and_is_not_taken_for_ulb():
    header = ["TransactionID", "isFraud", *(f"V{number}" for number in range(392))]
    table = [header, *([number, number % 2, *[""] * 392] for number in range(40))]
    assert amlfast.check(stream(table)).population.positives == 20


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("ref,label,is_fraud", {}, 'could be any of "label", "is_fraud". Choose one with label='),
        ("ref,sum,outcome", {}, 'first, are "sum", "outcome", "ref". Name the label column with label='),
        ("ref,sum,outcome", {"label": "result"}, 'no column "result". The columns are "ref", "sum"'),
    ],
)
def test_two_candidates_for_the_label_or_none(header, options, message):
    with pytest.raises(amlfast.SchemaError, match=message):
        amlfast.check(stream(f"{header}\n1,0,1\n2,1,0\n".encode()), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"positive_label": "SAR", "negative_label": "Geprüft"},
        {"positive_label": ["sar", "escalated"], "negative_label": "GEPRÜFT"},
        {"positive_label": "SAR"},
        {"negative_label": "Geprüft"},
    ],
)
def test_labels_in_ones_own_words(options):
    rows = rewritten(payments(), [4], lambda text: ("Geprüft", "SAR")[int(text)])[1:]
    table = [["ref", "booked", "payee", "amount", "Outcome"], *rows]
    drawn = amlfast.sample(stream(table), 42, 20, label="outcome", **options)
    assert drawn.ids == amlfast.sample(stream(payments()), 42, 20).ids
    assert {(row["Outcome"], row["label"]) for row in drawn} == {("SAR", "suspicious"), ("Geprüft", "normal")}


def test_zero_can_be_the_positive_label():
    assert amlfast.check(stream(payments()), positive_label=0).population.positives == 90


def test_one_class_does_not_settle_the_other_among_several():
    with pytest.raises(amlfast.OptionError, match=r'needs negative_label= too.*"clear", "open"'):
        amlfast.check(stream(b"ref,label\n1,sar\n2,clear\n3,open\n"), positive_label="sar")


def document(field, **members):
    return {"fields": [{"name": "x", **field}, {"name": "y"}], "label": "y", **members}


def typed(kind, **constraints):
    return {"type": kind, "constraints": constraints}


@pytest.mark.parametrize(
    ("field", "text", "value", "bad", "reason"),
    [
        (typed("string", required=True), "010", "010", "", "missing"),
        (typed("string", pattern="[0-9]+"), "010", "010", "1e3", "digits"),
        (typed("string", enum=["é", "b"]), "é", "é", "B", "choice"),
        (typed("string", minLength=2), "éé", "éé", "é", "length"),
        (typed("string", maxLength=2), "éé", "éé", "abc", "length"),
        (typed("integer"), "9007199254740993", 9007199254740993, "1.5", "integer"),
        (typed("integer", enum=[1, 2]), "2.0", 2, "3", "choice"),
        (typed("year", minimum=2000), "2000", 2000, "1999", "minimum"),
        (typed("number", maximum=1.5), "1.5", 1.5, "1.51", "maximum"),
        (typed("number"), "", None, "$5", "number"),
        ({"type": "number", "bareNumber": False}, "$-5.25", -5.25, "five", "number"),
        (typed("boolean"), "Yes", True, "maybe", "choice"),
        ({"type": "boolean", "trueValues": ["J"], "falseValues": ["N"]}, "n", False, "1", "choice"),
        (typed("date"), "2024/2/29", "2024-02-29", "2023-02-29", "time"),
        (typed("time"), "12:05 AM", "00:05:00", "24:00", "time"),
        (typed("datetime"), "2022-01-01T00:30:00.5+01", "2021-12-31T23:30:00.500000", "2022-01-01", "time"),
    ],
)
def test_types_and_constraints_are_enforced(field, text, value, bad, reason):
    with pytest.warns(amlfast.RejectedRowsWarning):
        drawn = amlfast.sample(
            stream([["x", "y"], [text, 0], [bad, 0], [text, 1]]), 1, 1, schema=document(field)
        )
    assert [(row["x"], type(row["x"])) for row in drawn] == [(value, type(value))] * 2
    assert drawn.rejects.counts == {(reason, "x"): 1}


def test_missing_values_hold_for_declared_columns_only():
    schema = document({"type": "number"}, missingValues=["", "NA"])
    drawn = amlfast.sample(stream(b"x,country,y\nNA,NA,0\nNA,NA,1\n"), 1, 1, schema=schema)
    assert (drawn[0]["x"], drawn[0]["country"]) == (None, "NA")


def test_a_boolean_labels_own_values_are_its_classes():
    field = {"name": "cleared", "type": "boolean", "trueValues": ["no"], "falseValues": ["yes"]}
    result = amlfast.check(
        stream(b"ref,cleared\n1,no\n2,yes\n3,yes\n"), schema={"fields": [field], "label": "cleared"}
    )
    assert (result.population.positives, result.population.negatives) == (1, 2)


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        (document({"type": "geopoint"}), '"geopoint"'),
        (document({"type": "date", "format": "%d %b"}), '"format" that lacks the year'),
        (document({"type": "number", "decimalChar": ","}), '"decimalChar"'),
        (document(typed("string", unique=True)), '"unique"'),
        (document(typed("string", pattern="[A-Z]+")), '"pattern"'),
        (document(typed("date", minimum="2020-01-01")), '"minimum"'),
        (document(typed("number", minimum="zero")), '"minimum"'),
        (document(typed("number", maximum=10**400)), '"maximum"'),
        (document(typed("number", enum=[1, None])), '"enum"'),
        (document(typed("number", enum=[10**400])), '"enum"'),
        (document({"type": "boolean", "trueValues": ["no"]}), '"trueValues" and its "falseValues"'),
        (document({}, primaryKey=["x"]), '"primaryKey"'),
        (document({}, foreignKeys=[{"fields": "x"}]), '"foreignKeys"'),
        (document({}, missingValues=["NA"]), '"missingValues"'),
        (document({}, revealing=["z"]), 'refers to "z"'),
        (document({}, time=["x"]), '"time"'),
        (document({}, entities={"payer": {"key": ["x"]}}), '"payer"'),
        (document({}, entities={"sender": {"key": ["x"], "amount": "x"}}), "number for the amount"),
        (document({}, label={"field": "y", "positive": ["0"]}), '"0" in two classes'),
        (document({"name": "y"}), "a name of its own"),
        (document({"name": "z"}), 'no column for the schema\'s "z"'),
        ({}, '"fields"'),
        ("amlword", "The presets are amlworld, "),
        (7, "not int"),
    ],
)
def test_what_is_not_enforced_is_refused_by_name(schema, named):
    with pytest.raises(amlfast.SchemaError, match=named):
        amlfast.check(stream(b"x,y\n1,0\n"), schema=schema)


def test_a_schema_file(tmp_path):
    path, schema = tmp_path / "schema.json", amlfast.schema(stream(payments()))
    path.write_bytes(codecs.BOM_UTF8 + json.dumps(schema, indent=2).replace("\n", "\r\n").encode())
    assert outcome(stream(payments()), schema=path) == outcome(stream(payments()), schema=schema)
    path.write_text('{\n"fields": [],\n}')
    with pytest.raises(amlfast.SchemaError, match=r"schema\.json is not a JSON document.*line"):
        amlfast.check(stream(payments()), schema=path)


def test_a_draft_types_the_columns_and_reads_its_own_file():
    table = [[*row, ("fine", "mule")[row[4] == "1"]] for row in with_cell(payments(), [9], 3, "NA")]
    table[0][-1] = "finding"
    draft = amlfast.schema(stream(table))
    assert [field["type"] for field in draft["fields"][:4]] == ["string", "datetime", "string", "number"]
    assert (draft["label"], draft["time"]) == ({"field": "is_fraud"}, ["booked"])
    assert (draft["revealing"], draft["fields"][3]["missingValues"]) == (["finding"], ["", "NA"])
    drawn = amlfast.sample(stream(table), 1, 30, schema=draft)
    assert (drawn.population.rows, drawn[drawn.ids.index(4)]["amount"]) == (120, 111.25)
    assert drawn.features == ["ref", "booked", "payee", "amount"]


def test_a_draft_leaves_an_unknown_label_open():
    data = dump(payments()).replace(b"is_fraud", b"outcome")
    draft = amlfast.schema(stream(data))
    assert draft["label"] == {"field": None}
    assert amlfast.check(stream(data), schema=draft, label="outcome").population.positives == 30


@pytest.mark.parametrize(
    ("name", "since", "until"),
    [
        *((name, "2022-09-03 22:20", "2022/09/09 18:20") for name in ("amlworld", "saml-d", "sparkov")),
        ("tabformer", "2022-09-04T00:20+02:00", "2022-09-09T18:20Z"),
        ("paysim", 11, "31"),
        ("ulb", 10, 30.0),
    ],
)
def test_a_window_holds_its_start_and_not_its_end(name, since, until):
    table = PRESETS[name]()
    drawn = amlfast.sample(stream(table), 7, 3, since=since, until=until)
    assert (drawn.population.rows, drawn.population.outside) == (20, 100)
    inside = amlfast.sample(stream([table[0], *table[11:31]]), 7, 3)
    assert list(drawn) == [row | {"id": row["id"] + 10} for row in inside]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "01/09/2022"}, "since must be an ISO date"),
        ({"until": 20220901}, "until must be an ISO date"),
        ({"since": "2022-09-02", "until": "2022-09-02"}, "since must be before until"),
        ({"since": "2022-09-02", "schema": {"fields": [{"name": "Is Laundering"}]}}, "need a time column"),
        ({"delimiter": '"'}, "delimiter must be"),
        ({"decimal": ";"}, "decimal must be"),
        ({"dayfirst": "yes"}, "dayfirst must be"),
        ({"encoding": "base64"}, "encoding must be"),
        ({"max_invalid": 5}, "max_invalid must be a share"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"label": 10}, "label must be"),
        ({"sep": ";"}, 'Unknown option "sep"'),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(amlfast.OptionError, match=message):
        amlfast.check(stream(amlworld()), **options)
