"""Every feature takes the same cells for the same value."""

import pytest

import amlfast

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
