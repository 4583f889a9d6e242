"""Every feature takes the same cells for the same value."""

import json

import pytest

import amlfast
from amlfast.schemas.guessing import MISSING_WORDS
from specimens import dump

BIG = 10**16
CASES = [
    ({"type": "string", "constraints": {"pattern": "[0-9]+"}}, "010", "10", True),
    ({"type": "string"}, "010", "10", False),
    ({"type": "string"}, "\u00e9", "e\u0301", True),
    ({"type": "integer"}, "7.0", "007", True),
    ({"type": "integer"}, BIG, BIG + 1, False),
    ({"type": "integer"}, 10**30, 10**30 + 1, False),
    ({"type": "number"}, BIG, BIG + 1, False),
    ({"type": "number"}, "1.50", "1.5", True),
]


@pytest.mark.parametrize(("field", "one", "other", "same"), CASES)
def test_profile_history_and_audit_agree(backend, tmp_path, field, one, other, same):
    schema = {
        "fields": [{"name": "at", "type": "integer"}, {"name": "who", **field}, {"name": "label"}],
        "label": "label",
        "time": "at",
        "entities": {"sender": "who"},
    }

    def saved(name, *rows):
        (tmp_path / name).write_text("\n".join(["at,who,label", *rows, ""]), encoding="utf-8")
        return tmp_path / name

    first, second = f"1,{one},0", f"2,{other},1"
    both = saved("both.csv", first, second)
    assert amlfast.profile(both, schema=schema).columns["who"].all.distinct.value == (1 if same else 2)
    later = max(amlfast.sample(both, 1, 1, history=1, schema=schema), key=lambda row: row["id"])
    assert later["history"]["sender"]["totals"]["payments_out"] == same
    assert amlfast.audit(saved("a.csv", first), saved("b.csv", second), schema=schema).shared_groups == same


def ledger(path, nobody, name="src"):
    """No sender pays twice, and two rows in five have none."""
    rows = ([n, nobody if n % 5 < 2 else f"NULL{n}", f"V{n}", n / 60, n % 2] for n in range(60))
    path.write_bytes(dump([["step", name, "dst", "score", "is_fraud"], *rows]))
    return path


@pytest.mark.parametrize("word", MISSING_WORDS)
def test_a_word_for_no_value_is_no_account(backend, tmp_path, word):
    roles = {"time": "step", "sender": "src", "receiver": "dst"}
    path, blank = ledger(tmp_path / "a.csv", word), ledger(tmp_path / "b.csv", "")
    rows = amlfast.sample(path, 1, 30, history=5, **roles)
    assert sum(row["src"] == word for row in rows) == 24
    assert not any(row["history"]["sender"]["transactions"] for row in rows)
    one, other = (amlfast.evaluate(each, scores="score", threshold=0.5, **roles) for each in (path, blank))
    assert one.account_recall == other.account_recall
    parts = amlfast.split(path, tmp_path / "parts", **roles)
    for key in ("sender", "account", "src"):
        assert amlfast.audit(parts["train"], parts["test"], key=key).shared_group_rows == 0


def test_a_case_gives_no_alias_to_a_null_account(tmp_path):
    def cases(word):
        path = ledger(tmp_path / "a.csv", word)
        rows = amlfast.sample(path, 1, 30, history=5, time="step", sender="src", receiver="dst")
        rows.save(tmp_path / f"{len(word)}.jsonl", blind=True)
        return (tmp_path / f"{len(word)}.jsonl").read_text().splitlines()

    assert [json.loads(line)["input"] for line in cases("NULL")] == [
        json.loads(line)["input"] for line in cases("")
    ]


def test_a_required_account_may_be_null_and_namibia_is_a_country(tmp_path):
    fields = [{"name": "src", "constraints": {"required": True}}, {"name": "is_fraud"}]
    path = ledger(tmp_path / "a.csv", "NULL")
    assert (
        amlfast.audit(path, path, key="src", schema={"fields": fields, "label": "is_fraud"}).shared_groups
        == 36
    )
    path = ledger(tmp_path / "b.csv", "NA", "country")
    assert amlfast.audit(path, path, key="country").shared_groups == 37
