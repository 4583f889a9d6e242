"""The sampling rule: fixed values, a second implementation, and fairness."""

import io
import itertools
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from scipy import stats

import amlfast
from processes import COMMAND, output_of
from specimens import amlworld, dump, stream

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def golden(real_data):
    return json.loads((real_data / "golden.json").read_bytes())


@pytest.mark.parametrize(
    ("seed", "outputs"),
    [
        (0, [1144304738, 1416247, 958946056, 627933444]),
        (7, [50271532, 266108690, 4195786334, 3002305430]),
        (2024, [3486492848, 3052955074, 2793987405, 2943453892]),
        (2**32 - 1, [3850105811, 813802916, 3073704848, 4054706436]),
    ],
)
def test_mulberry32_gives_what_javascript_does(seed, outputs):
    draw = amlfast.mulberry32(seed)
    assert [draw() * 2**32 for _ in outputs] == outputs


@pytest.mark.parametrize(
    ("seed", "per_class", "negatives", "ids"),
    [
        (42, 6, None, [2693, 600, 1969, 1000, 2332, 1259, 297, 1296, 2520, 1185, 4918, 2706]),
        (0, 2, 7, [4582, 1592, 1976, 3316, 4128, 3017, 208, 2753, 3923]),
        (2**32 - 1, 4, None, [1925, 2443, 1528, 269, 4327, 2073, 1111, 2173]),
    ],
)
def test_a_seed_gives_the_ids_that_it_always_gave(backend, seed, per_class, negatives, ids):
    data = b"n,label\n" + b"".join(b"%d,%d\n" % (row, row % 37 == 0) for row in range(5000))
    assert amlfast.sample(io.BytesIO(data), seed, per_class, negatives=negatives).ids == ids


def test_mulberry32_gives_the_golden_outputs(golden):
    assert len(golden["mulberry32_first_outputs"]) == 4
    for seed, outputs in golden["mulberry32_first_outputs"].items():
        draw = amlfast.mulberry32(int(seed))
        assert [draw() * 2**32 for _ in outputs] == outputs
    # The state moves on by a constant, so this seed starts at the ten millionth draw of seed 42.
    late = amlfast.mulberry32(42 + 9_999_999 * 0x6D2B79F5)
    assert late() * 2**32 == golden["mulberry32_ten_millionth_output"]["42"]


@pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")
def test_the_golden_samples(backend, golden, real_data):
    assert len(golden["samples"]) == 5
    for case in golden["samples"]:
        sizes = {"per_class": case["per_class"], "negatives": case.get("negatives")}
        assert amlfast.sample(real_data / case["file"], case["seed"], **sizes).ids == case["ids"]


def test_the_command_saves_the_golden_sample(backend, golden, real_data, tmp_path):
    case, saved = golden["samples"][0], tmp_path / "balanced_300.json"
    output_of([*COMMAND, "sample", real_data / case["file"], "--seed", 42, "-o", saved])
    rows = json.loads(saved.read_bytes())
    assert [row["id"] for row in rows] == case["ids"]
    assert list(rows[0]) == [
        *("id", "timestamp", "from_bank", "from_account", "to_bank", "to_account", "amount_received"),
        *(
            "receiving_currency",
            "amount_paid",
            "payment_currency",
            "payment_format",
            "is_laundering",
            "label",
        ),
    ]


@pytest.fixture
def javascript(tmp_path):
    """The loader that docs/sampling.md shows, as a function."""
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    (code,) = re.findall(r"```js\n(.*?)```", (DOCS / "sampling.md").read_text(encoding="utf-8"), re.DOTALL)
    (script := tmp_path / "sample.mjs").write_text(code)
    return lambda *arguments: json.loads(output_of(["node", script, *arguments]))


@pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")
def test_the_javascript_loader_picks_the_same_rows(backend, javascript, tmp_path):
    amlfast.synth(path := tmp_path / "synthetic.csv", rows=20_000, base_rate=0.005)
    for seed, per_class in [(42, 150), (0, 1), (2**32 - 1, 40), (-7, 20)]:
        assert javascript(path, seed, per_class) == amlfast.sample(path, seed, per_class).ids


@pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")
def test_the_javascript_loader_picks_the_same_rows_in_strata(backend, javascript, tmp_path):
    amlfast.synth(path := tmp_path / "synthetic.csv", rows=10_000, base_rate=0.01)
    assert javascript(path, 42, 20, 9) == amlfast.sample(path, 42, 20, by="payment_format").ids
    assert (
        javascript(path, 7, 5, 7, 100, 5000)
        == amlfast.sample(path, 7, 5, by={"amount_paid": [100, 5000]}).ids
    )


def test_the_javascript_loader_agrees_past_five_million_rows(backend, javascript, tmp_path):
    """A JavaScript generator that does not wrap its state goes wrong after 4.9 million draws."""
    path = tmp_path / "synthetic.csv"
    if backend == "rust":
        amlfast.synth(path, rows=5_500_000)
    else:
        # Only labels, which the twin gets through in seconds.
        path.write_bytes(b"label\n" + (b"0\n" * 999 + b"1\n") * 5_500)
    drawn, expected = amlfast.sample(path, 42), javascript(path, 42, 150)
    path.unlink()
    assert drawn.ids == expected
    assert max(expected) > 5_000_000


def test_the_seed_is_taken_modulo_two_to_the_32(backend):
    data = dump(amlworld())
    ids = [amlfast.sample(stream(data), seed, 5).ids for seed in (-1, 2**32 - 1, 2**70 - 1, 1)]
    assert ids[0] == ids[1] == ids[2] != ids[3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((1.5,), "seed"), (("42",), "seed"), ((None,), "seed"), ((1, 0), "per_class"), ((1, True), "per_class")],
)
def test_a_wrong_seed_or_size(arguments, message):
    with pytest.raises(amlfast.OptionError, match=f"^{message} must be"):
        amlfast.sample(stream(amlworld()), *arguments)


def file_of(classes):
    return stream(b"n,label\n" + b"".join(b"%d,%d\n" % row for row in enumerate(classes, 1)))


@pytest.mark.parametrize("rare", [0, 1], ids=["normal", "suspicious"])
@pytest.mark.parametrize("count", [1, 149, 150, 151])
def test_a_rare_class_at_the_very_end(backend, recwarn, rare, count):
    drawn = amlfast.sample(file_of([1 - rare] * 1000 + [rare] * count), 42)
    size = min(count, 150)
    assert Counter(drawn.labels) == {0: size, 1: size}
    assert len(set(drawn.ids)) == 2 * size
    assert all(row["n"] == str(row["id"]) for row in drawn)
    assert [row_id > 1000 for row_id in drawn.ids] == [label == rare for label in drawn.labels]
    assert [each.category for each in recwarn] == [amlfast.ShortClassWarning] * (count < 150)


@pytest.mark.parametrize(("label", "lacking"), [(0, "suspicious"), (1, "normal")])
def test_an_empty_class_is_an_error(backend, label, lacking):
    with pytest.raises(amlfast.DataError, match=f"has no {lacking} rows"):
        amlfast.sample(file_of([label] * 200), 42)


def test_negatives_are_not_cut_to_a_short_class(backend):
    with pytest.warns(amlfast.ShortClassWarning, match="only 3 suspicious rows and 500 normal rows"):
        drawn = amlfast.sample(file_of([0] * 500 + [1] * 3), 42, 10, negatives=400)
    assert Counter(drawn.labels) == {0: 400, 1: 3}


def is_uniform(counts, outcomes):
    return counts.keys() == set(outcomes) and stats.chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")
@pytest.mark.parametrize(
    ("positives", "per_class"), [((1, 7, 8, 15, 16), 2), ((4, 16), 5)], ids=["full", "cut"]
)
def test_rows_pairs_and_places_are_equally_likely(backend, positives, per_class):
    """Each sample holds one pair of each class, so the counts of pairs are multinomial."""
    classes = [int(row_id in positives) for row_id in range(1, 17)]
    samples = [amlfast.sample(file_of(classes), seed, per_class) for seed in range(1500)]
    for label in (0, 1):
        members = [row_id for row_id, each in enumerate(classes, 1) if each == label]
        chosen = [[row_id for row_id in drawn.ids if row_id in members] for drawn in samples]
        assert is_uniform(Counter(ids[0] for ids in chosen), members)
        if len(members) > 2:
            assert is_uniform(
                Counter(tuple(sorted(ids)) for ids in chosen), itertools.combinations(members, 2)
            )
    assert is_uniform(Counter(tuple(drawn.labels) for drawn in samples), itertools.permutations([0, 0, 1, 1]))


def test_each_tenth_of_a_longer_file_is_equally_likely(backend):
    classes = [int(index % 20 == 0) for index in range(2000)]
    samples = [amlfast.sample(file_of(classes), seed, 10) for seed in range(150)]
    for label in ("normal", "suspicious"):
        ids = [row["id"] for drawn in samples for row in drawn if row["label"] == label]
        assert is_uniform(Counter((row_id - 1) // 200 for row_id in ids), range(10))
