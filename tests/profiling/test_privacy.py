"""A saved profile or audit lets no reader find a card or a name."""

import json
import os
import subprocess
import sys

import pytest

import amlfast


def written(path, cell):
    lines = (f"{cell(row % 10 == 0 or row % 7 == 0)},{row % 3},{int(row % 10 == 0)}\n" for row in range(700))
    path.write_text("x,n,label\n" + "".join(lines))
    return path


@pytest.mark.parametrize(
    "card",
    [
        "411111111111111",
        "37828224631000",
        "4111 1111 1111 111",
        "paid by 411111111111111",
        "DE893704004",
        "ann@example.org",
    ],
)
def test_a_drafted_schema_shows_no_card(tmp_path, card):
    path = written(tmp_path / "rows.csv", lambda odd: f"{card}{int(odd)}")
    schema = amlfast.schema(path)
    for result in (amlfast.profile(path, schema=schema), amlfast.audit(path, path, schema=schema)):
        assert card in result.to_json(identifiers=True)
        for text in (result.to_html(), result.to_markdown(), result.to_json()):
            assert card not in text.replace(",", "")


def test_another_user_cannot_try_guesses_on_a_masked_rule(tmp_path):
    path = written(tmp_path / "rows.csv", lambda odd: "Ann Lee" if odd else "Bo Day")
    found = amlfast.profile(path)
    found.save(tmp_path / "mine.json")
    found.save(tmp_path / "whole.json", identifiers=True)
    code = """if True:
        import amlfast
        amlfast.profile("rows.csv").save("theirs.json")
        drawn = amlfast.sample("rows.csv", 1, 20)
        for name in ("theirs.json", "whole.json", "mine.json"):
            print(amlfast.evaluate(drawn, drawn.labels, baseline=name).baseline is not None)
    """
    other = os.environ | {"AMLFAST_STATE_DIR": str(tmp_path / "state")}
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=other, capture_output=True, text=True
    )
    assert run.stdout.split() == ["True", "True"]
    assert "save the profile there with identifiers=True" in run.stderr
    mine, theirs = (
        set(json.loads((tmp_path / name).read_text())["best_rule"]["digests"])
        for name in ("mine.json", "theirs.json")
    )
    assert mine
    assert not mine & theirs
