"""A saved profile shows no one, and its rule still works."""

import json

import numpy as np
import pandas as pd
import pytest

import amlfast
from amlfast.profiling.rules import Rule
from profiling.frames import labelled

CARD = 4000123412340000
FIELDS = [{"name": "card", "type": "integer"}, {"name": "name"}, {"name": "lat", "type": "number"}]
DECLARED = {
    "fields": [*FIELDS, {"name": "label"}],
    "label": "label",
    "entities": {"sender": "card"},
    "personal": ["name", "lat"],
}


@pytest.mark.parametrize("schema", [None, DECLARED], ids=["undeclared", "declared"])
@pytest.mark.parametrize("recall", [0.6, 1], ids=["baseline", "leak"])
def test_no_form_holds_a_card_or_a_name(profiled, schema, recall):
    frame, random = labelled(2000)
    hit = random.random(len(frame)) < np.where(frame.label, recall, 0.02)
    who = np.where(hit, 5, random.choice([1, 2, 8, 9], len(frame)))
    found = profiled(
        frame.assign(card=CARD + who, name=[f"Surname{n}" for n in who], lat=36.0788 + who), schema=schema
    )
    secrets = ["400012341234", "4,000,123", "Surname", *([".0788"] if schema else [])]
    for text in (found.to_html(), found.to_markdown(), found.to_json()):
        assert [secret for secret in secrets if secret in text] == []
    assert "name is Surname5" in found.to_json(identifiers=True)
    assert "name is Surname5" in map(str, (*found.rules, *found.leaks))


@pytest.mark.parametrize(
    ("schema", "odd", "usual"),
    [
        (None, "TRANSFER", "CASH"),
        (None, "070", "b"),
        ({"type": "integer"}, CARD + 1, CARD),
        ({}, "Zoë", "Ann"),
    ],
)
def test_a_masked_rule_flags_the_same_rows(profiled, tmp_path, schema, odd, usual):
    frame, random = labelled(2000)
    hit = random.random(len(frame)) < np.where(frame.label, 0.7, 0.1)
    if schema is not None:
        schema = {"fields": [{"name": "x", **schema}, {"name": "label"}], "label": "label", "personal": ["x"]}
    found = profiled(frame.assign(x=np.where(hit, odd, usual), n=frame.index % 3), schema=schema)
    found.save(tmp_path / "profile.json")
    rule = Rule.from_dict(json.loads((tmp_path / "profile.json").read_text())["best_rule"])
    assert str(rule) == "x is (hidden)"
    for options in ({"dtype": str}, {}):
        assert [rule({"x": cell}) for cell in pd.read_csv(tmp_path / "rows.csv", **options).x] == hit.tolist()
    drawn = amlfast.sample(tmp_path / "rows.csv", 1, 50, schema=schema)
    saved, whole = (
        amlfast.evaluate(drawn, drawn.labels, baseline=each) for each in (tmp_path / "profile.json", found)
    )
    assert saved.baseline.to_dict() | {"name": ""} == whole.baseline.to_dict() | {"name": ""}
