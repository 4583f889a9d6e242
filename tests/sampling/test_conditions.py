"""The text of a condition."""

import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import amlfast
from amlfast.sampling.conditions import Condition, parse_condition

OPERATORS = ["==", "!=", "<", "<=", ">", ">="]
PIECES = st.sampled_from([*OPERATORS, *"=!'\"` x1.-e&\n", "risk", " and ", "true", "1e999", "9" * 30])
TEXTS = st.text() | st.lists(PIECES, max_size=8).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("risk>=0.9", ("risk", ">=", "0.9", False)),
        ("  Payment Format = Credit Card ", ("Payment Format", "==", "Credit Card", False)),
        ("x <> -1e-3", ("x", "!=", "-1e-3", False)),
        ("`a<b` == 'Trinidad and Tobago'", ("a<b", "==", "Trinidad and Tobago", True)),
        ('"say ""hi""" != "O\'Neil"', ('say "hi"', "!=", "O'Neil", True)),
        ("name == O'Neil", ("name", "==", "O'Neil", False)),
        ("state == OR", ("state", "==", "OR", False)),
        ("x == __import__('os').getcwd()", ("x", "==", "__import__('os').getcwd()", False)),
    ],
)
def test_conditions(text, expected):
    assert parse_condition(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *(
            "",
            "risk",
            "risk >=",
            "> 1",
            "risk => 1",
            "risk === 1",
            "0.5 < risk < 0.9",
            "x in (1, 2)",
            'x == "a',
        ),
        *("a > 1 and b > 2", "x == a or b", "x == a|b", "x == 'a' 'b'", "x == " + "1" * 5000),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_condition(text):
    with pytest.raises(amlfast.OptionError, match="where= cannot use"):
        parse_condition(text)


@given(st.text(), st.sampled_from(OPERATORS), st.text(), st.sampled_from("'\""))
def test_quotes_hold_any_text(column, operator, value, quote):
    column_text, value_text = (quote + text.replace(quote, quote * 2) + quote for text in (column, value))
    assert parse_condition(f"{column_text} {operator} {value_text}") == Condition(
        column, operator, value, True
    )


@given(TEXTS)
def test_any_text_is_a_condition_or_is_refused(text):
    with contextlib.suppress(amlfast.OptionError):
        assert parse_condition(text).operator in OPERATORS


@pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")
@given(st.sampled_from("tinbd"), st.sampled_from(OPERATORS), TEXTS | st.just("\udcff"))
def test_any_value_filters_a_column_of_any_type_or_is_refused(column, operator, value):
    types = {"t": "string", "i": "integer", "n": "number", "b": "boolean", "d": "date", "label": "string"}
    schema = {"fields": [{"name": name, "type": kind} for name, kind in types.items()], "label": "label"}
    source = io.BytesIO(b"t,i,n,b,d,label\n1,1,1,1,2022-09-01,0\n1,1,1,1,2022-09-01,1\n")
    with contextlib.suppress(amlfast.OptionError, amlfast.DataError):
        assert len(amlfast.sample(source, 1, where=f"{column} {operator} {value}", schema=schema)) == 2
