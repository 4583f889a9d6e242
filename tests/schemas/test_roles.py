"""Roles that no option names, and drafts, give no wrong sum and show no person."""

import pytest

import amlfast

ROLES = {"time": "at", "sender": "payer", "amount": "value"}


def written(path, header, rows):
    path.write_text("\n".join([header, *rows, ""]))
    return path


@pytest.mark.parametrize("name", ["ccy", "Currency Code"])
def test_currencies_are_never_added_together(tmp_path, name):
    rows = ["1,a,10.5,EUR,0.9,1", "2,a,2000,JPY,0.1,1", "3,a,1,EUR,0.2,0"]
    path = written(tmp_path / "a.csv", f"at,payer,value,{name},risk,label", rows)
    (last,) = (row for row in amlfast.sample(path, 1, 1, history=5, **ROLES) if row["id"] == 3)
    sums = {each["currency"]: each["out"] for each in last["history"]["sender"]["totals"]["amounts"]}
    assert sums == {"EUR": 10.5, "JPY": 2000}
    recall = amlfast.evaluate(path, scores="risk", threshold=0.5, amount="value").amount_recall
    assert (recall.value, recall["EUR"].value, recall["JPY"].value) == (None, 1, 0)


def test_of_two_currencies_one_is_named(tmp_path):
    header = "at,payer,value,paid_currency,received_currency,value_in_local_currency,label"
    path = written(tmp_path / "a.csv", header, ["1,a,1,EUR,JPY,1.5,1", "2,a,2,EUR,JPY,2.5,0"])
    with pytest.raises(amlfast.SchemaError, match=r'"paid_currency", "received_currency"\. Name') as raised:
        amlfast.sample(path, 1, 1, history=5, **ROLES)
    assert "currency" in raised.value.options
    assert (
        amlfast.sample(path, 1, 1, history=5, currency="paid_currency", **ROLES).schema["currency"]
        == "paid_currency"
    )


def test_a_draft_keeps_text_of_many_values_out_of_reports(tmp_path):
    rows = [
        f"Jane Roe{row % 50},{4400112200 + row % 60},web,{row % 7},{int(row % 9 == 0)}" for row in range(900)
    ]
    path = written(tmp_path / "a.csv", "customer,account_no,channel,items,label", rows)
    draft = amlfast.schema(path)
    assert draft["personal"] == ["customer", "account_no"]
    page = amlfast.profile(path, schema=draft).to_html()
    assert ("Jane" in page, "44001122" in page, "web" in page) == (False, False, True)


def test_one_stray_backslash_does_not_settle_escapes(tmp_path):
    rows = [f"shop,{row % 2}" for row in range(200)]
    path = written(tmp_path / "a.csv", "name,label", [*rows, "a\\,b,1"])
    with pytest.raises(amlfast.SourceError) as raised:
        amlfast.check(path)
    assert raised.value.option == "escape"
    assert amlfast.check(path, escape=False).population.rejected == 1
    assert amlfast.check(path, escape="\\").population.rejected == 0
