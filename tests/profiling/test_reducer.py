"""A profile depends on the rows alone: not on the backend, the threads, or where the rows are cut."""

import copy
import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amlfast
from amlfast.engine import _native
from amlfast.engine.plan import Column, Plan
from amlfast.engine.pure import census
from amlfast.engine.summaries.frequencies import Sizes, Sketch
from amlfast.options import ReadOptions
from amlfast.profiling import reducer
from amlfast.profiling.result import facts_of
from amlfast.scan.batch import CsvBatch
from amlfast.scan.dataset import Dataset
from amlfast.scan.reducer import ForEach
from profiling.frames import SCHEMA, mixed

SUMMED = {"mean", "deviation", "label_correlation", "correlations"}


def assert_same(found, expected, summed=False):
    """Equal, but for the last digit of figures that come from sums of floats."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key in expected:
            assert_same(found[key], expected[key], summed or key in SUMMED)
    else:
        assert found == (pytest.approx(expected, rel=1e-8, abs=2e-9) if summed and expected else expected)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("fold") / "rows.csv"
    mixed(9000).to_csv(path, index=False)
    batches = []
    scanned = Dataset.open(path, ReadOptions(schema=SCHEMA)).run(ForEach(lambda batch: batch, batches.append))
    (batch,) = batches
    facts = facts_of(reducer.ProfileReducer().summarise(batch), scanned.population, batch.layout)
    return batch, scanned.population, facts.to_dict()


@settings(max_examples=15)
@given(st.sets(st.integers(1, 8999), min_size=1, max_size=12), st.randoms())
def test_any_cuts_merged_in_any_grouping(whole, cuts, random):
    batch, population, expected = whole
    work, parts = reducer.ProfileReducer(), []
    for start, end in pairwise([0, *sorted(cuts), len(batch)]):
        part = replace(batch.take(range(start, end)), ids=bytes(8 * (end - start)))
        parts.append(pickle.loads(pickle.dumps(copy.copy(work).summarise(part))))
    while len(parts) > 1:
        at = random.randrange(len(parts) - 1)
        parts[at : at + 2] = [work.merge(*parts[at : at + 2])]
    assert_same(facts_of(parts[0], population, batch.layout).to_dict(), expected)


def test_reading_a_batch_in_parts_changes_nothing(whole, monkeypatch):
    batch, population, expected = whole
    monkeypatch.setattr(reducer, "_CELLS", 20_000)
    assert_same(
        facts_of(reducer.ProfileReducer().summarise(batch), population, batch.layout).to_dict(), expected
    )


def test_shards_in_other_dialects(tmp_path, profiled):
    frame = mixed(5000)
    frame[:1700].to_csv(tmp_path / "a.csv", index=False)
    frame[frame.columns[::-1]][1700:].to_csv(tmp_path / "b.csv.gz", index=False, sep="\t")
    found = amlfast.profile([tmp_path / "a.csv", tmp_path / "b.csv.gz"], schema=SCHEMA).to_dict()
    assert_same(found | {"source": "rows.csv"}, profiled(frame, schema=SCHEMA).to_dict())


def test_many_small_shards_equal_one_file(transactions, tmp_path):
    header, *lines = transactions.read_bytes().splitlines(keepends=True)
    for start in range(0, len(lines), 1500):
        (tmp_path / f"{start:06}.csv").write_bytes(header + b"".join(lines[start : start + 1500]))
    one, several = (amlfast.profile(tmp_path, threads=threads).to_dict() for threads in (1, 3))
    assert one == several
    assert_same(one | {"source": transactions.name}, amlfast.profile(transactions).to_dict())


def test_backends_and_threads_give_the_same_bytes(transactions, monkeypatch):
    reports = {amlfast.profile(transactions, threads=threads).to_json() for threads in (1, 2, 7)}
    monkeypatch.setenv("AMLFAST_BACKEND", "python")
    assert reports == {amlfast.profile(transactions).to_json()}


def test_the_summary_is_small(transactions):
    summary = Dataset.open(transactions).run(reducer.ProfileReducer()).summary
    assert len(pickle.dumps(summary)) < 700_000


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 700), st.integers(2, 60), st.sampled_from([1, 3, 19]))
def test_the_census_equals_its_twin(seed, rows, limit, width):
    random = np.random.default_rng(seed)
    special = ["", "0", "-0.0", "5e-324", "-1.7e308", "word", '"a ""b"""', "é" * 150]
    pool = [*special[: random.integers(9)], *map(str, random.normal(size=random.integers(1, 3 * limit)))]
    days = [
        "",
        *map(str, np.datetime64("1969-12-20") + np.arange(random.integers(1, 2 * limit), dtype="m8[D]")),
    ]
    plan = Plan(
        ",",
        (Column("date"), *[Column()] * width),
        0,
        0,
        [()] * 3,
        (),
        ".",
        False,
        None,
        (),
        None,
        None,
        "",
        99,
    )
    subjects = [
        (0, "moment", False),
        *((at + 1, ["number", "hash", "number", "code"][at % 4], at != 3) for at in range(width)),
    ]
    native, twin = (each.Census(limit, limit, 9, 8) for each in (_native, census))
    for tag in range(3):
        cells = random.choice(np.array(pool, object), (rows, width))
        full = random.random(width) < 0.6
        cells[:, full] = random.normal(size=(rows, full.sum())).round(2).astype(str)
        lines = [",".join([random.choice(days), *row]).encode() for row in cells]
        batch = CsvBatch.of(None, [(0, random.choice([0, 0, 0, 1, 2]), line) for line in lines])
        arguments = (plan, subjects, 18, [0], ((batch.data, batch.ends), batch.verdicts, tag))
        with np.errstate(all="ignore"):
            found, expected = native.add(*arguments), twin.add(*arguments)
        assert found[1::2] == expected[1::2]
        for sums in (0, 2):
            np.testing.assert_array_equal(np.frombuffer(found[sums]), np.frombuffer(expected[sums]))
    assert native.counts() == twin.counts()
    assert native.examples() == twin.examples()


@pytest.mark.parametrize("count", [1100, 20_000, 300_000])
def test_distinct_counts_keep_to_their_stated_error(count):
    errors = []
    for start in range(0, 30 * count, count):
        keys = np.arange(start, start + count, dtype=np.float64).view(np.int64)
        estimate, error = Sketch.of(keys, np.ones(count), Sizes.for_width(10)).distinct()
        errors.append((estimate - count) / error)
    assert (np.abs(errors) > 1).sum() <= 1
    assert abs(np.mean(errors)) < 0.25


def test_columns_that_are_described_later_are_the_same(profiled, monkeypatch):
    frame = mixed(600)
    expected = profiled(frame, schema=SCHEMA)
    monkeypatch.setattr("amlfast.profiling.result._DESCRIBED", 2)
    found = profiled(frame, schema=SCHEMA)
    assert (found.to_json(), str(found)) == (expected.to_json(), str(expected))
    assert pickle.loads(pickle.dumps(found.columns)) == expected.columns
