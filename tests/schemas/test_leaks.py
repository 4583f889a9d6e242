"""The profile, a drafted schema and the blind export agree on what gives the label away."""

import csv
import random

import pytest

import amlfast
from amlfast.schemas.leaks import reveals
from specimens import dump

LEAKS = {
    "a score that separates": lambda y, r: f"{r.uniform(0.9, 1) if y else r.uniform(0, 0.5):.4f}",
    "a low number": lambda y, r: r.randrange(-900, -1) if y else r.randrange(5000),
    "a band": lambda y, r: f"{r.uniform(40, 50) if y else r.choice([0, 51]) + r.uniform(0, 39):.3f}",
    "a code for 93%": lambda y, r: "CB" if y and r.random() < 0.93 else "",
    "a sum for 93%": lambda y, r: f"{r.uniform(1, 900):.2f}" if y and r.random() < 0.93 else "0",
}
FAIR = {
    "a good feature": lambda y, r: "ACH" if r.random() < (0.87 if y else 0.11) else "Cheque",
    "a shifted number": lambda y, r: f"{r.gauss(2 * y, 1):.3f}",
    "an id": lambda y, r: f"T{r.getrandbits(48):x}",
}


def written(path, cell):
    rng = random.Random(1)
    labels = [int(row % 40 == 0) for row in range(8000)]
    path.write_bytes(
        dump([["other", "x", "is_fraud"], *([rng.randrange(9), cell(y, rng), y] for y in labels)])
    )
    return path


@pytest.mark.parametrize("kind", [*LEAKS, *FAIR])
def test_all_three_agree(tmp_path, kind):
    path = written(tmp_path / "rows.csv", (LEAKS | FAIR)[kind])
    expected = ["x"] if kind in LEAKS else []
    found, draft = amlfast.profile(path), amlfast.schema(path)
    assert [rule.column for rule in found.leaks] == draft["revealing"] == expected
    drawn = amlfast.sample(path, 1, schema=draft | {"revealing": []})
    if expected:
        assert found.best_rule is None
        with pytest.raises(amlfast.DataError, match='"x"'):
            drawn.save(tmp_path / "blind.jsonl", blind=True)
    else:
        drawn.save(tmp_path / "blind.jsonl", blind=True)


def test_a_third_of_the_suspicious_rows_and_no_other_is_a_leak(tmp_path):
    path = written(tmp_path / "rows.csv", lambda y, r: "CB" if y and r.random() < 0.35 else "")
    assert [rule.column for rule in amlfast.profile(path).leaks] == amlfast.schema(path)["revealing"] == ["x"]


@pytest.mark.parametrize(("positives", "negatives"), [(1, 2000), (2, 2000), (3, 3), (20, 20), (150, 150)])
def test_noise_reveals_nothing(positives, negatives):
    rng, labels = random.Random(0), [1] * positives + [0] * negatives
    for _ in range(10):
        assert not reveals([rng.random() for _ in labels], labels)
        assert not reveals([f"v{rng.randrange(60)}" for _ in labels], labels)


def test_ach_stays_the_baseline_of_the_real_excerpt(real_data):
    path = real_data / "amlworld" / "HI-Small_all_positives.csv"
    found = amlfast.profile(path)
    assert (str(found.best_rule), found.leaks) == ("Payment Format is ACH", ())
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    assert not reveals([row["Payment Format"] for row in rows], [int(row["Is Laundering"]) for row in rows])


@pytest.mark.parametrize(("odd", "usual"), [("SAR-{}", "TX-{}"), ("ref {} charged back", "ref {}")])
@pytest.mark.parametrize("rows", [600, 3000])
def test_wording_gives_the_label_away(tmp_path, odd, usual, rows):
    lines = (f"{(usual if row % 20 else odd).format(row)},{int(row % 20 == 0)}\n" for row in range(rows))
    path = tmp_path / "rows.csv"
    path.write_text("note,label\n" + "".join(lines))
    assert amlfast.schema(path)["revealing"] == ["note"]
    assert [each.columns for each in amlfast.profile(path).findings if each.kind == "leak"] == [("note",)]


@pytest.mark.parametrize("positives", [4, 10, 20])
def test_many_merchants_and_few_frauds_are_no_leak(positives):
    rng = random.Random(positives)
    labels = [int(row < positives) for row in range(2000)]
    for _ in range(5):
        assert not reveals([f"m{rng.randrange(400)}" for _ in labels], labels)


def test_a_status_that_only_most_suspicious_rows_of_a_sample_have_is_a_leak():
    labels = [1] * 150 + [0] * 150
    assert reveals(["SAR filed"] * 100 + ["closed"] * 200, labels)
    assert not reveals(["ACH"] * 100 + ["Cheque"] * 190 + ["ACH"] * 10, labels)
