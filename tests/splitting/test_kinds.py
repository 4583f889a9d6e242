"""Where each kind of split puts the rows."""

import math
import random
from collections import Counter
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import amlfast
from amlfast.splitting.groups import Networks
from specimens import FROM_ACCOUNT, PRESETS, TIME, payments, rewritten, stream, with_cell
from splitting.ledgers import (
    KINDS,
    accounts,
    apart,
    contents,
    frame,
    frames,
    ledger,
    lines,
    receivers,
    saved,
    schema,
    senders,
    two_sided,
)

pytestmark = pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")


def read(split):
    return [pd.read_csv(part, dtype=str, keep_default_na=False) for part in split.parts.values()]


def nearest_ends(times, shares):
    """For each part but the last, the counts of rows up to its end that miss the goal by least."""
    ends = np.array([0, *pd.Series(times).value_counts().sort_index().cumsum()])
    misses = [np.abs(ends - len(times) * share) for share in accumulate(shares[:-1])]
    return [set(ends[np.isclose(miss, miss.min())]) for miss in misses]


@pytest.mark.parametrize("kind", KINDS)
def test_every_row_lands_once_in_file_order_and_is_counted(backend, source, out, kind):
    split, rows = amlfast.split(source, out, **KINDS[kind]), lines(source)
    assert sorted(path.name for path in out.iterdir()) == [
        "manifest.json", "test.csv", "train.csv", "validation.csv",
    ]  # fmt: skip
    assert sorted(row for part in split.parts.values() for row in lines(part)) == sorted(rows)
    for part, found, share in zip(split.parts.values(), frames(split), (0.6, 0.2, 0.2), strict=True):
        assert found["received"].is_monotonic_increasing
        assert (part.rows, part.positives, part.base_rate) == (len(found), found.y.sum(), found.y.mean())
        assert part.share == len(found) / len(rows) == pytest.approx(share, rel=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_parts_depend_on_neither_backend_nor_threads_nor_batches(source, tmp_path, kind, monkeypatch):
    runs = []
    for name, threads, rows in [("python", 1, 97), ("rust", 1, 97), ("rust", 3, 13), ("rust", 8, 10_000)]:
        monkeypatch.setenv("AMLFAST_BACKEND", name)
        monkeypatch.setattr("amlfast.scan.threads.BATCH_ROWS", rows)
        monkeypatch.setattr("amlfast.sources.content.BLOCK_BYTES", 1024)
        options = {"seed": 5, "balance_train": "oversample", "threads": threads, **KINDS[kind]}
        split = amlfast.split(source, tmp_path / f"{name}{threads}", **options)
        runs.append((contents(split), {**split.to_dict(), "created": None}))
    assert all(run == runs[0] for run in runs)


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_changes_all_but_a_split_by_time(source, tmp_path, kind):
    one, other = (amlfast.split(source, tmp_path / str(seed), seed=seed, **KINDS[kind]) for seed in (0, -1))
    assert (contents(one) == contents(other)) == (kind == "time")


def test_the_default_is_time_where_there_is_a_time_column(source, tmp_path):
    untimed = stream([row[2:] for row in payments()])
    timed, other = amlfast.split(source, tmp_path / "a"), amlfast.split(untimed, tmp_path / "b")
    assert (timed.by, other.by) == ("time", "stratified")
    assert "there is no time column" in other.why[-1]


@pytest.mark.parametrize("size", [{}, {"shares": (85, 15)}, {"folds": 7}])
def test_periods_are_consecutive_and_as_near_their_shares_as_ties_allow(backend, source, out, size):
    split = amlfast.split(source, out, **size)
    found, parts = frames(split), list(split.parts.values())
    assert all(earlier.t.max() < later.t.min() for earlier, later in pairwise(found))
    assert [part.period for part in parts] == [(f.t.min().isoformat(), f.t.max().isoformat()) for f in found]
    best = nearest_ends(frame(source).t, [part.wanted_share for part in parts])
    assert all(end in allowed for end, allowed in zip(accumulate(map(len, found)), best, strict=False))


@settings(max_examples=40)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-3, 3), min_size=1, max_size=40)
)
def test_any_numbers_as_times(tmp_path_factory, times):
    table = [["t", "y"], *([float(time), index % 2] for index, time in enumerate(times))]
    options = {"schema": schema({"t": "number"}, time="t"), "shares": (0.7, 0.3)}
    (best,) = nearest_ends([time + 0.0 for time in times], (0.7, 0.3))
    if best & {0, len(times)}:
        if best <= {0, len(times)}:
            with pytest.raises(amlfast.DataError, match="A part would be empty"):
                amlfast.split(stream(table), tmp_path_factory.mktemp("parts"), **options)
        return
    split = amlfast.split(stream(table), tmp_path_factory.mktemp("parts"), **options)
    train, test = ([float(text) for text in each.t] for each in read(split))
    assert (max(train) < min(test), len(train) in best) == (True, True)
    assert [*map(float, split["test"].period)] == [min(test), max(test)]


@pytest.mark.parametrize("preset", ["saml-d", "paysim", "ulb", "sparkov", "tabformer"])
def test_each_presets_time(backend, tmp_path, out, preset):
    header, *rows = PRESETS[preset]()
    if preset == "ulb":
        rows.append(rows.pop(0))  # Its time is 1e+05.
    in_order = lines(saved(tmp_path / "sorted.csv", [header, *rows]))
    split = amlfast.split(stream([header, *random.Random(1).sample(rows, len(rows))]), out)
    expected = [in_order[:72], in_order[72:96], in_order[96:]]
    assert [set(lines(part)) for part in split.parts.values()] == list(map(set, expected))


def test_a_crowded_moment_is_explained(out):
    split = amlfast.split(stream(with_cell(ledger(), range(1, 250), TIME, "2022/09/14 00:00")), out)
    assert apart(set(each.t) for each in frames(split))
    assert "not 60/20/20. Rows with the same time stay together" in split.notes[0]


def test_one_moment_cannot_be_split(out):
    with pytest.raises(amlfast.DataError, match=r"A part would be empty.\nRows with the same time"):
        amlfast.split(stream(rewritten(ledger(), [TIME], lambda _: "2022/09/14 00:00")), out)


@settings(max_examples=30)
@given(st.integers(12, 400), st.integers(0, 60), st.integers(0, 30), st.integers(2, 6), st.integers())
def test_stratified_shares_are_exact_to_a_row(tmp_path_factory, negatives, positives, unknown, folds, seed):
    classes = {"2": negatives, "1": positives, "unknown": unknown}
    table = [["txId", "class"], *enumerate(Counter(classes).elements())]
    size = {"folds": folds} if folds > 3 else {"shares": [(0.7, 0.3), (0.5, 0.15, 0.35)][folds - 2]}
    split = amlfast.split(stream(table), tmp_path_factory.mktemp("parts"), seed=seed, **size)
    assert sorted(int(each) for part in read(split) for each in part.txId) == list(range(len(table) - 1))
    for part, found in zip(split.parts.values(), read(split), strict=True):
        counts = [(found["class"] == label).sum() for label in classes]
        assert counts == [part.negatives, part.positives, part.unlabelled]
        assert all(
            abs(n - of * part.wanted_share) < 1 for n, of in zip(counts, classes.values(), strict=True)
        )


def test_stratified_rows_are_dealt_evenly_over_the_file(tmp_path):
    table = [["n", "y"], *([n, n % 2] for n in range(4000))]
    tests = [
        read(amlfast.split(stream(table), tmp_path / str(seed), seed=seed))[2].n.astype(int)
        for seed in range(3)
    ]
    # 80 rows are expected of each tenth, give or take 8. Two seeds share 160, give or take 10.
    assert all(48 < count < 112 for test in tests for count in np.bincount(test // 400, minlength=10))
    assert all(120 < len(set(one) & set(other)) < 200 for one, other in pairwise(tests))


@pytest.mark.parametrize(
    ("key", "groups"),
    [
        ("sender", senders),
        ("receiver", receivers),
        ("account", accounts),
        (["From Bank", "from_account"], senders),
        ("to_account", lambda rows: set(rows.ta)),
        ("timestamp", lambda rows: set(rows.t)),
    ],
)
@pytest.mark.parametrize("size", [{}, {"folds": 4}])
def test_no_group_is_in_two_parts(backend, source, out, key, groups, size):
    assert apart(map(groups, frames(amlfast.split(source, out, "group", key=key, **size))))


def test_an_account_is_its_bank_and_number(source, out):
    assert not apart(set(each.fa) for each in frames(amlfast.split(source, out, "group", key="sender")))


@pytest.mark.parametrize("seed", range(3))
def test_hubs_among_many_small_groups(out, seed):
    rng = random.Random(seed)
    keys = [*["hub"] * 1500, *["large"] * 700, *(f"u{rng.randrange(2000)}" for _ in range(3800))]
    table = [["user", "y"], *([key, rng.randrange(2)] for key in rng.sample(keys, len(keys)))]
    found = read(amlfast.split(stream(table), out, "group", key="user", seed=seed))
    assert apart(set(each.user) for each in found)
    assert [len(each) for each in found] == pytest.approx([3600, 1200, 1200], rel=0.01)


def test_a_group_too_large_is_refused_with_the_reason_and_the_way_out(backend, out):
    table = [["user", "y"], *(["hub" if n < 150 else n, n % 2] for n in range(200))]
    with pytest.raises(amlfast.DataError, match=r'One value of "user" has 150 of the 200 rows') as refusal:
        amlfast.split(stream(table), out, "group", key="user")
    assert not list(out.parent.iterdir())
    tolerance = float(str(refusal.value).split("tolerance=")[1].split(".\n")[0])
    assert amlfast.split(stream(table), out, "group", key="user", tolerance=tolerance)["train"].rows == 150


def test_a_chain_of_payments_is_one_network(backend, out):
    links = random.Random(0).sample(range(400), 400)
    table = [["a", "b", "y"], *([f"x{n}", f"x{n + 1}", n % 2] for n in links)]
    with pytest.raises(amlfast.DataError, match=r'pay each other has 400 of the 400 .*key="sender"'):
        amlfast.split(stream(table), out, "group", key="account", schema=two_sided())


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.integers(0, 40)] * 2), min_size=1, max_size=80), st.integers(1, 30))
def test_networks_are_the_connected_components(links, step):
    pairs = np.array(links, np.uint64).T
    batches = [pairs[:, start : start + step] for start in range(0, len(links), step)]
    networks = Networks(batches)
    for batch in batches:
        networks.link(batch)
    networks.settle()
    _, expected = connected_components(coo_array((np.ones(len(links)), pairs.astype(int)), shape=(41, 41)))
    known = np.unique(pairs)
    assert pd.factorize(networks.of(known))[0].tolist() == pd.factorize(expected[known])[0].tolist()


def test_a_card_is_not_the_merchant_of_the_same_number(backend, out):
    table = [["a", "b", "y"], *([n // 2, n // 2 + 1, n % 2] for n in range(400))]
    split = amlfast.split(
        stream(table), out, "group", key="account", schema=two_sided(kinds=("card", "merchant"))
    )
    assert all(apart(set(each[column]) for each in read(split)) for column in "ab")
    assert "No card or merchant is in two parts" in split.why[0]


@pytest.mark.parametrize(("kind", "spelling"), [("number", "{}.0"), ("string", "00{}")])
def test_an_account_is_the_same_in_columns_of_two_types(backend, out, kind, spelling):
    table = [["a", "b", "y"], *([n, spelling.format(n ^ 1), n % 2] for n in range(200))]
    found = read(amlfast.split(stream(table), out, "group", key="account", schema=two_sided("integer", kind)))
    assert apart({*map(float, each.a), *map(float, each.b)} for each in found)


def test_payments_to_nobody_link_no_accounts(backend, out):
    table = [["a", "b", "y"], *([f"x{n // 2}", "", n % 2] for n in range(200)), ["", "", 0], ["", "x3", 1]]
    split = amlfast.split(stream(table), out, "group", key="account", schema=two_sided())
    assert apart({*each.a, *each.b} - {""} for each in read(split))
    assert split.notes == [
        "The key is missing in 1 row. That counts as one value, so those rows stay together."
    ]


def test_a_name_is_one_group_in_either_unicode_form(backend, out):
    table = [["user", "y"], *([f"Zo{'ë' if n % 2 else 'e' + chr(0x308)}{n // 2}", n % 2] for n in range(200))]
    found = read(amlfast.split(stream(table), out, "group", key="user"))
    assert apart(set(each.user.str.normalize("NFC")) for each in found)


@pytest.mark.parametrize("key", ["sender", "account", "from_account"])
def test_destroyed_ids_are_refused(backend, out, key):
    with pytest.raises(
        amlfast.DataError, match=r'row 321, column "from_account": "8.00E\+06" is an id that a'
    ):
        amlfast.split(stream(with_cell(ledger(), [321], FROM_ACCOUNT, "8.00E+06")), out, "group", key=key)


def test_grid_cells_stay_whole_on_both_sides_of_zero(backend, out):
    rng = random.Random(0)
    points = [[f"{rng.uniform(-3, 3):.1f}", f"{rng.uniform(-3, 3):.1f}", n % 2] for n in range(600)]
    table = [["lat", "long", "y"], *points, ["", "1.0", 0], ["north", "1.2", 1]]
    split = amlfast.split(stream(table), out, "space", key=["lat", "long"], cell=0.5)
    places = [each[["lat", "long"]].apply(pd.to_numeric, errors="coerce").dropna() for each in read(split)]
    assert apart({(math.floor(x * 2), math.floor(y * 2)) for x, y in each.to_numpy()} for each in places)
    assert sum(map(len, places)) == 600
    assert split.notes[0].startswith("The key is missing or is no number in 2 rows.")


def test_cells_too_large_are_refused(source, out):
    with pytest.raises(amlfast.DataError, match="Choose a smaller cell="):
        amlfast.split(source, out, **{**KINDS["space"], "cell": 900})


@pytest.mark.parametrize("kind", ["time", "stratified", "sender"])
def test_the_real_excerpt_of_amlworld(real_data, out, kind, monkeypatch):
    monkeypatch.undo()
    path = real_data / "amlworld" / "HI-Small_all_positives.csv"
    split = amlfast.split(path, out, **KINDS[kind])
    found = frames(split)
    assert sorted(row for part in split.parts.values() for row in lines(part)) == sorted(lines(path))
    assert [len(each) / 36_595 for each in found] == pytest.approx([0.6, 0.2, 0.2], abs=0.002)
    assert [part.positives for part in split.parts.values()] == [each.y.sum() for each in found]
    assert {
        "time": all(earlier.t.max() < later.t.min() for earlier, later in pairwise(found)),
        "stratified": [each.y.sum() for each in found] == [3106, 1036, 1035],
        "sender": apart(map(senders, found)),
    }[kind]


def test_the_real_head_of_paysim(backend, real_data, out):
    split = amlfast.split(real_data / "paysim" / "paysim_head.csv", out, "group", key="account")
    assert apart({*each.nameOrig, *each.nameDest} for each in read(split))
    assert sum(part.positives for part in split.parts.values()) == 16


def test_the_real_file_that_excel_saved(backend, real_data, out):
    path = real_data / "amlworld" / "HI-Small_excel_dayfirst.csv"
    with pytest.raises(amlfast.DataError, match="a spreadsheet turned into a number"):
        amlfast.split(path, out, "group", key="sender", dayfirst=True)
