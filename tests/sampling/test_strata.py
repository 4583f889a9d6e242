"""Strata, filters, unlabelled rows and exclusions: the rule, written out again here, from every source."""

import io
import itertools
import json
import math
import multiprocessing
import random
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from scipy import stats

import amlfast
from amlfast import RowCounts, limits
from amlfast.scan import ranges
from amlfast.sources import content
from processes import COMMAND, output_of

pytestmark = pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")

FORMAT_2 = Path(__file__).with_name("format_2")
BANDS = {"risk": [0.5, 0.9]}
CLASSES = {"0": "negatives", "1": "positives", "": "unlabelled"}
READING = {"unlabelled_label": ""}


def make_rows(count=6000):
    rng = random.Random(5)
    return [
        {
            "n": str(row_id),
            "channel": rng.choice(["web", "web", "shop", "café, bar", ""]),
            "risk": rng.choice(["0.5", "0.9", "", repr(rng.random()), repr(rng.random())]),
            "label": rng.choices(["0", "1", ""], [20, 2, 5])[0],
        }
        for row_id in range(1, count + 1)
    ]


ROWS = make_rows()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    pd.DataFrame(ROWS).to_csv(file := tmp_path_factory.mktemp("strata") / "payments.csv", index=False)
    return file


def band(row):
    if not row["risk"]:
        return "(no value)"
    risk = float(row["risk"])
    return "under 0.5" if risk < 0.5 else "0.5 to under 0.9" if risk < 0.9 else "0.9 and over"


def channel(row):
    return row["channel"] or "(no value)"


def is_alert(row):
    return bool(row["risk"]) and float(row["risk"]) >= 0.9


def by_the_rule(seed, sizes, stratum=None, keeps=lambda row: True, balanced=False):
    """Returns the ids. Without `stratum`, the sample ends as a plain one does."""
    draw, kept, seen = amlfast.mulberry32(seed), defaultdict(list), Counter()

    def shuffled(ids):
        for i in range(len(ids) - 1, 0, -1):
            j = int(draw() * (i + 1))
            ids[i], ids[j] = ids[j], ids[i]
        return ids

    for row_id, row in enumerate(ROWS, 1):
        if row["label"] in sizes and keeps(row):
            pool, size = (stratum and stratum(row), row["label"]), sizes[row["label"]]
            seen[pool] += 1
            if seen[pool] <= size:
                kept[pool].append(row_id)
            elif (slot := int(draw() * seen[pool])) < size:
                kept[pool][slot] = row_id
    if stratum:
        return shuffled(sorted(itertools.chain(*kept.values())))
    positives, negatives = shuffled(kept[None, "1"]), shuffled(kept[None, "0"])
    length = min(len(positives), len(negatives)) if balanced else None
    return shuffled(positives[:length] + negatives[:length])


def counts_of(rows):
    return RowCounts(**Counter(CLASSES[row["label"]] for row in rows))


def counts_by(stratum, rows):
    rows = list(rows)
    return {name: counts_of(row for row in rows if stratum(row) == name) for name in set(map(stratum, rows))}


# The options; and for `by_the_rule`, the sizes, each row's stratum and whether it passes.
DESIGNS = {
    "values": ({"by": "channel"}, {"0": 7, "1": 7}, channel, lambda row: True),
    "bands": ({"by": BANDS, "negatives": 30}, {"0": 30, "1": 7}, band, lambda row: True),
    "filter": ({"where": "risk >= 0.9"}, {"0": 7, "1": 7}, None, is_alert),
    "unlabelled": ({"unlabelled": 4}, {"0": 7, "1": 7, "": 4}, lambda row: "all", lambda row: True),
    "all": (
        {"by": BANDS, "unlabelled": 4, "where": ["channel != web", "n > 100"]},
        {"0": 7, "1": 7, "": 4},
        band,
        lambda row: row["channel"] not in ("web", "") and int(row["n"]) > 100,
    ),
}


def assert_follows_the_rule(source, design, **reading):
    options, sizes, stratum, passes = DESIGNS[design]
    first = amlfast.sample(source, 1, 40, **READING, **reading)
    drawn = amlfast.sample(source, 42, 7, exclude=first, **options, **READING, **reading)
    gone = set(first.ids)

    def keeps(row):
        return passes(row) and int(row["n"]) not in gone

    assert drawn.ids == by_the_rule(42, sizes, stratum, keeps, balanced=True)
    assert [int(row["n"]) for row in drawn] == drawn.ids
    stratum = stratum or (lambda row: "all")
    assert drawn.row_strata == [stratum(ROWS[row_id - 1]) for row_id in drawn.ids]
    assert drawn.strata == counts_by(stratum, filter(keeps, ROWS))
    assert drawn.filtered == counts_of(row for row in ROWS if not passes(row))
    assert drawn.excluded == counts_by(stratum, (row for row in ROWS if passes(row) and not keeps(row)))
    assert drawn.population == first.population


@pytest.mark.parametrize("design", DESIGNS)
def test_the_rule_on_a_csv_file(backend, path, design):
    assert_follows_the_rule(path, design)


@pytest.mark.parametrize("design", ["values", "all"])
def test_any_kernel_block_or_count_of_threads(path, design, monkeypatch):
    from amlfast.engine import _native

    for kernel, (threads, block) in zip(_native.kernels(), itertools.cycle([(3, 997), (1, 20_000)])):
        monkeypatch.setenv("AMLFAST_KERNEL", kernel)
        monkeypatch.setattr(content, "BLOCK_BYTES", block)
        assert_follows_the_rule(path, design, threads=threads)


@pytest.mark.parametrize("design", DESIGNS)
def test_an_executor(backend, path, design, monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", (30_000, 30_000))
    with ThreadPoolExecutor(2) as executor:
        assert_follows_the_rule(path, design, executor=executor)


@pytest.mark.parametrize("design", DESIGNS)
def test_parquet_and_frames(path, design, tmp_path):
    frame = pl.read_csv(path)
    assert frame["risk"].dtype == pl.Float64
    frame.write_parquet(parquet := tmp_path / "payments.parquet", row_group_size=1000)
    for source in (parquet, frame, frame.to_pandas()):
        assert_follows_the_rule(source, design)


def test_processes(path, tmp_path):
    pl.read_csv(path).write_parquet(parquet := tmp_path / "payments.parquet")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        for source in (path, parquet):
            assert_follows_the_rule(source, "all", executor=executor)


def test_shards_whose_columns_are_in_another_order(backend, tmp_path):
    frame = pd.DataFrame(ROWS)
    frame[:2500].to_csv(tmp_path / "a.csv", index=False)
    frame[2500:][["risk", "label", "channel", "n"]].to_csv(
        tmp_path / "b.csv", index=False, sep=";", quoting=1
    )
    assert_follows_the_rule(tmp_path, "all")


def test_strata_from_folders(backend, tmp_path):
    for name, part in pd.DataFrame(ROWS).query("channel in ('web', 'shop')").groupby("channel"):
        (tmp_path / f"channel={name}").mkdir()
        part.drop(columns="channel").to_csv(tmp_path / f"channel={name}" / "part.csv", index=False)
    drawn = amlfast.sample(tmp_path, 1, 3, by="channel", where="risk >= 0.9", **READING)
    assert drawn.strata == counts_by(
        channel, (r for r in ROWS if is_alert(r) and r["channel"] in ("web", "shop"))
    )
    assert [row["channel"] for row in drawn] == drawn.row_strata


def test_odd_rows_keep_their_ids_and_their_strata(backend):
    lines = ["kind,label", *["a,0", '"a",1', " b ,0", "", ",", "b,1", "b,1,1", '"x\ny",0'] * 10]
    with pytest.warns(amlfast.RejectedRowsWarning):
        drawn = amlfast.sample(io.BytesIO("\r\n".join([*lines, ""]).encode()), 1, 99, by="kind")
    assert drawn.strata == {"a": RowCounts(10, 10), "b": RowCounts(10, 10), "x\ny": RowCounts(0, 10)}
    assert sorted(drawn.ids) == [row_id for row_id in range(1, 61) if row_id % 6 != 5]


def test_a_filter_alone_is_cut_to_its_shorter_class(backend, path):
    with pytest.warns(amlfast.ShortClassWarning, match="normal rows that pass where=, so the sample has"):
        drawn = amlfast.sample(path, 3, 500, where="risk >= 0.9", **READING)
    assert drawn.ids == by_the_rule(3, {"0": 500, "1": 500}, keeps=is_alert, balanced=True)
    assert len(drawn) == 2 * drawn.strata["all"].positives < 1000


def test_short_and_empty_strata_are_listed_and_nothing_is_cut(path):
    with pytest.warns(amlfast.ShortClassWarning, match='"2 and over" has 0 normal, 0 suspicious'):
        drawn = amlfast.sample(path, 3, 500, by={"risk": [0.5, 2]}, **READING)
    assert list(drawn.strata) == ["under 0.5", "0.5 to under 2", "2 and over", "(no value)"]
    assert drawn.strata["2 and over"] == RowCounts()
    assert Counter(drawn.labels) == {0: 1500, 1: drawn.population.positives}
    assert "0 of 0" in str(drawn)


def typed(cells, kind, **field):
    """Each cell in a row of each class, and a schema that gives them a type."""
    text = "x,label\n" + "".join(f"{cell},{label}\n" for cell in cells for label in (0, 1))
    fields = [{"name": "x", "type": kind, **field}, {"name": "label"}]
    schema = {"fields": fields, "label": "label", "missingValues": ["", "NA"]} if kind else None
    return {"path": io.BytesIO(text.encode()), "seed": 1, "schema": schema}


@pytest.mark.parametrize(
    ("kind", "cells", "strata"),
    [
        ("integer", ["010", "10", "9", "NA", ""], {"9": 1, "10": 2, "(no value)": 2}),
        ("integer", [2**63, 2**63 + 1], {str(2**63): 1, str(2**63 + 1): 1}),
        ("number", ["7", "7.0", "-0", "0", "0.5"], {"0": 2, "7": 2, "0.5": 1}),
        ("string", ["caf\u00e9", "cafe\u0301", "010", "10"], {"10": 1, "010": 1, "caf\u00e9": 2}),
        ("date", ["2022-09-01", "2022/09/01"], {"2022-09-01": 2}),
        ("boolean", ["true", "1", "FALSE"], {"false": 1, "true": 2}),
        ("string", ["(no value)", ""], {'"(no value)"': 1, "(no value)": 1}),
    ],
)
def test_values_that_are_the_same_are_one_stratum(backend, kind, cells, strata):
    drawn = amlfast.sample(**typed(cells, kind), by="x")
    assert [(name, counts.positives) for name, counts in drawn.strata.items()] == list(strata.items())


@pytest.mark.parametrize(
    ("kind", "cells", "condition", "passing"),
    [
        *(
            (None, [1, 2, "2.0", 3, "", "NaN"], f"x {operator} 2", rows)
            for operator, rows in {"<": [1], "<=": [1, 2, 3], "=": [2, 3], "!=": [1, 4], ">": [4]}.items()
        ),
        (None, ["2", "2.0", "02"], 'x == "2"', [1]),
        (None, ["True", "true", "False"], "x == true", [1, 2]),
        (None, ["a", "", "b"], 'x == ""', [2]),
        (None, ["a", "", "b"], 'x != ""', [1, 3]),
        (None, ["US Dollar", "Euro"], "X=US Dollar", [1]),
        (None, [2**63, 2**63 + 1], f"x == {2**63 + 1}", [2]),
        ("string", ["10", "010", "NA"], "x != 10", [2]),
        ("string", ["caf\u00e9", "cafe\u0301", "cafe"], "x == caf\u00e9", [1, 2]),
        ("integer", ["010", "10", "11"], "x == 10", [1, 2]),
        ("integer", [2**63, 2**63 + 1], f"x == {2**63}", [1]),
        ("number", [2**63, 2**63 + 1], f"x != {2**63}", [2]),
        ("boolean", ["1", "TRUE", "false", ""], "x != false", [1, 2]),
        ("datetime", ["2022-09-01 09:59", "2022/09/01 10:00", ""], "x < 2022-09-01 10:00", [1]),
        ("date", ["2022-09-01", "2022-09-02"], "x == 2022-09-02", [2]),
        ("time", ["09:00:00", "22:30:00"], "x >= 22:00", [2]),
    ],
)
def test_what_a_condition_lets_through(backend, kind, cells, condition, passing):
    drawn = amlfast.sample(**typed(cells, kind), where=condition)
    assert sorted({(row_id + 1) // 2 for row_id in drawn.ids}) == passing


@pytest.mark.parametrize("edge", [-1, 0, 1e-9, 0.3, 1, 99.99999, 100, 1234567.89, 1e15])
def test_numbers_in_any_spelling_fall_on_the_right_side_of_an_edge(edge):
    """The core places most numbers by their first digits, and then trusts one row for its whole band."""
    rng = random.Random(1)
    near = [edge, math.nextafter(edge, -math.inf), math.nextafter(edge, math.inf)]
    near += [edge + sign * 10.0**power for sign in (-1, 1) for power in range(-10, 17)]
    forms = ["{!r}", "{:.0f}", "{:.2f}", "{:.17g}", "{:.25f}", "{:.70f}", "{:e}", "{:012.3f}", "{:+.1f}"]
    cells = [rng.choice(forms).format(rng.choice(near)) for _ in range(20_000)]
    for sign, holds in {"<": float(edge).__gt__, "<=": float(edge).__ge__}.items():
        drawn = amlfast.sample(**typed(cells, None), per_class=1, where=f"x {sign} {edge}")
        assert drawn.strata["all"].positives == sum(holds(float(cell)) for cell in cells)


def test_one_text_among_many_that_comes_late():
    cells = [*(f"A{number}" for number in range(40_000)), "NA", "", "K1", '"K1"', " K1", "k1", "K10"]
    cells += [*(f"B{number}" for number in range(40_000)), "\u212a1"]
    for condition, rows in {"x == K1": 4, "x != K1": 80_002, 'x == ""': 2}.items():
        assert amlfast.sample(**typed(cells, "string"), where=condition).strata["all"].positives == rows


def test_a_score_with_decimal_commas(backend):
    data = b"risk;label\n" + b"0,95;1\n0,2;1\n0,91;0\n0,1;0\n"
    assert sorted(amlfast.sample(io.BytesIO(data), 1, where="risk > 0.9").ids) == [1, 3]


@pytest.mark.parametrize("options", [{"where": "x > 0.5"}, {"by": {"x": [0.5]}}])
def test_a_cell_that_is_no_number_is_not_taken_for_a_missing_one(backend, options):
    with pytest.raises(amlfast.DataError, match='column "x": "high" is not a number'):
        amlfast.sample(**typed([*[0.9, ""] * 3000, "high"], None), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "chanel"}, '"chanel" is not a column. The columns are "n", "channel"'),
        ({"where": "rsk > 1"}, '"rsk" is not a column'),
        ({"by": "label"}, "by= cannot use the label"),
        ({"where": "label == 1"}, "where= cannot use the label"),
        ({"by": "typology"}, "needs AMLworld's patterns file"),
        ({"by": ["channel", "n"]}, "by must be a column, or"),
        ({"by": {"risk": [0.9, 0.5]}}, "rising edges"),
        ({"by": {"risk": []}}, "rising edges"),
        ({"by": {"risk": 0.5}}, "rising edges"),
        ({"by": {"risk": [float("nan")]}}, "rising edges"),
        ({"by": "n"}, f"more than {limits.STRATA:,} strata"),
        ({"where": lambda row: True}, "where must be a condition"),
        ({"where": "risk > high"}, '"high" is not a number'),
        ({"where": "risk > 7"}, "has no valid rows that pass where="),
        ({"unlabelled": 0}, "unlabelled must be at least 1"),
        ({"exclude": [1, 2]}, "exclude must be a Sample"),
        ({"exclude": "absent.json"}, "no such sample file"),
    ],
)
def test_wrong_options(backend, path, options, message):
    with pytest.raises(amlfast.AmlfastError, match=message):
        amlfast.sample(path, 1, **options, **READING)


def test_a_frame_s_gaps_are_missing_and_its_infinities_are_no_numbers():
    frame = pl.DataFrame({"risk": [1.0, 1.0, None, math.nan, math.inf], "label": [0, 1, 0, 1, 1]})
    assert amlfast.sample(frame[:4], 1, where="risk > 0").filtered == RowCounts(1, 1)
    with pytest.raises(amlfast.DataError, match='"inf" is not a number'):
        amlfast.sample(frame, 1, where="risk > 0")


def test_as_many_strata_as_the_limit(backend, path):
    assert (
        len(amlfast.sample(path, 1, by="n", where=f"n <= {limits.STRATA}", **READING).strata) == limits.STRATA
    )


def test_unlabelled_rows_must_exist():
    with pytest.raises(amlfast.DataError, match=r"no unlabelled rows.*unlabelled_label="):
        amlfast.sample(**typed([1, 2], None), unlabelled=3)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_source_with_no_label_column(backend, path, tmp_path, form):
    getattr(pl.read_csv(path).drop("label"), f"write_{form}")(source := tmp_path / f"live.{form}")
    with pytest.warns(amlfast.ShortClassWarning, match="no column that is plainly the label"):
        drawn = amlfast.sample(source, 9, by=BANDS, unlabelled=5)
    assert drawn.labels == [None] * 20
    assert {row["label"] for row in drawn} == {"unlabelled"}
    assert drawn.strata == {
        name: RowCounts(unlabelled=rows) for name, rows in Counter(map(band, ROWS)).items()
    }
    drawn.save(tmp_path / "review.json")
    assert amlfast.verify(tmp_path / "review.json") == drawn


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    amlfast.synth(file := tmp_path_factory.mktemp("synthetic") / "synthetic.csv", rows=2000, base_rate=0.1)
    return file


def test_a_preset_without_its_label_still_checks_cells_and_makes_cases(synthetic, tmp_path):
    lines = [line.rpartition(",")[0] for line in synthetic.read_text().splitlines()]
    (live := tmp_path / "live.csv").write_text("\n".join([*lines, "never" + lines[1][4:], ""]))
    with pytest.warns(amlfast.RejectedRowsWarning):
        drawn = amlfast.sample(live, 1, unlabelled=3, history=2)
    assert (len(drawn.cases()), drawn.population.rejected) == (3, 1)
    drawn.save(tmp_path / "review.json")
    assert amlfast.verify(tmp_path / "review.json") == drawn


def test_typologies(backend, real_data, tmp_path):
    folder = real_data / "amlworld"
    files = {"path": folder / "HI-Small_all_positives.csv", "patterns": folder / "HI-Small_Patterns.txt"}
    drawn = amlfast.sample(**files, seed=1, per_class=5, by="typology")
    assert drawn.strata.pop("(no value)") == RowCounts(0, 36_595 - 5177)
    assert drawn.strata["unattributed"] == RowCounts(5177 - 3209)
    assert Counter(drawn.row_strata) == dict.fromkeys(drawn.strata, 5)
    assert len(drawn.strata) == 10
    assert drawn.row_strata == [row["typology"] or "(no value)" for row in drawn]
    assert not any(name in json.dumps(drawn.cases()) for name in drawn.strata)


def test_histories_slices_and_verify(backend, synthetic, tmp_path):
    development = amlfast.sample(synthetic, 1, 20)
    options = {"by": "Payment Format", "where": "amount_paid > 50", "history": 3, "hops": 2}
    drawn = amlfast.sample(synthetic, 2, 4, exclude=development, **options)
    everything = {
        row["id"]: row for row in amlfast.sample(synthetic, 1, 2000, negatives=2000, history=3, hops=2)
    }
    assert list(drawn) == [everything[row["id"]] | {"stratum": row["payment_format"]} for row in drawn]
    drawn[3:20:2].save(saved := tmp_path / "slice.jsonl")
    opened = amlfast.verify(saved)
    assert opened.row_strata == drawn.row_strata[3:20:2] == opened.to_pandas()["stratum"].tolist()
    for name in ("strata", "filtered", "excluded", "by", "where"):
        assert getattr(opened, name) == getattr(drawn, name)


def test_exclusions_of_any_form(path, tmp_path):
    first, second = (amlfast.sample(path, seed, 100, **READING) for seed in (1, 2))
    second[:50].save(saved := tmp_path / "second.json")
    drawn = amlfast.sample(path, 1, 100, exclude=[first, saved], **READING)
    gone = {*first.ids, *second.ids[:50]}
    assert drawn.ids == by_the_rule(1, {"0": 100, "1": 100}, keeps=lambda row: int(row["n"]) not in gone)
    with pytest.raises(amlfast.OutputError):
        drawn.save(saved)
    drawn.save(tmp_path / "test.json")
    saved.unlink()
    assert amlfast.verify(tmp_path / "test.json") == drawn


def test_a_sample_of_another_source_is_refused(path, synthetic):
    with pytest.raises(amlfast.OptionError, match=r"synthetic\.csv, whose content differs from payments"):
        amlfast.sample(path, 1, exclude=amlfast.sample(synthetic, 1, 5), **READING)


def test_exclusions_do_not_wait_for_numpy(synthetic):
    code = "import amlfast as a, sys; a.sample(sys.argv[1], 1, 5, exclude=a.sample(sys.argv[1], 2, 5))"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'numpy' not in sys.modules", synthetic], check=True
    )


def test_a_judge_sees_neither_the_stratum_nor_what_chose_it(tmp_path):
    rows = [
        {"amount": n, "memo": "x", "risk": n % 10, "alert": n % 3, "label": n % 7 % 2} for n in range(300)
    ]
    fields = [{"name": name, "type": "string" if name == "memo" else "number"} for name in list(rows[0])[:-1]]
    schema = {"fields": [*fields, {"name": "label"}], "label": "label", "amount": "amount"}
    where = ["alert == 1", "amount > 5"]
    amlfast.sample(pd.DataFrame(rows), 1, 3, by={"risk": [5]}, where=where, schema=schema).save(
        tmp_path / "s.json"
    )
    drawn = amlfast.load(tmp_path / "s.json")
    drawn.save(blind := tmp_path / "blind.json", blind=True)
    assert {tuple(case) for case in json.loads(blind.read_bytes())} == {("id", "amount", "memo", "input")}
    assert not any(word in blind.read_text() for word in ("risk", "alert", "stratum", "under", "over"))
    assert "risk" in drawn.cases(columns=["amount", "risk"])[0]["input"]
    with pytest.raises(amlfast.OptionError, match="stratum"):
        drawn.cases(columns=["stratum"])


def test_a_source_keeps_its_own_column_called_stratum(tmp_path):
    drawn = amlfast.sample(io.BytesIO(b"stratum,x,label\nown,a,0\nown,a,1\n"), 1, by="x")
    drawn.save(tmp_path / "s.json")
    assert {(row["stratum"], row["sample_stratum"]) for row in drawn} == {("own", "a")}
    assert amlfast.load(tmp_path / "s.json").row_strata == ["a", "a"]


def test_only_a_sample_that_needs_it_has_the_new_format(path):
    plain = amlfast.sample(path, 1, where=[], exclude=[], **READING)
    assert (plain.manifest["format_version"], "strata" in plain.manifest) == (1, False)
    assert (plain.strata, plain.filtered, plain.excluded) == ({"all": counts_of(ROWS)}, RowCounts(), {})
    for options in ({"by": "channel"}, {"where": "n > 1"}, {"unlabelled": 1}, {"exclude": plain}):
        assert amlfast.sample(path, 1, **options, **READING).manifest["format_version"] == 2


def test_a_sample_saved_in_format_2_opens_and_verifies(backend):
    saved = amlfast.verify(FORMAT_2 / "sample.json")
    assert saved.manifest["format_version"] == 2
    rows = [row for row in ROWS[:200] if row["channel"] not in ("web", "")]
    left = [row for row in rows if row["n"] not in saved.manifest["excluded_ids"].split()]
    assert saved.ids == by_the_rule(42, {"0": 2, "1": 2, "": 1}, band, left.__contains__)
    assert saved.strata == counts_by(band, left)
    assert saved.filtered == counts_of(row for row in ROWS[:200] if row not in rows)
    assert saved.excluded == counts_by(band, (row for row in rows if row not in left)) != {}


@pytest.mark.parametrize(
    "edit",
    [
        lambda saved: saved["filtered"].update(negatives=999),
        lambda saved: saved["strata"].popitem(),
        lambda saved: saved.update(format_version=1),
        lambda saved: saved.update(excluded_ids="-1"),
        lambda saved: saved.update(stratum_key="other"),
        lambda saved: saved["strata"].update(other=saved["strata"].pop("under 0.5")),
    ],
)
def test_a_manifest_whose_counts_or_strata_are_wrong_is_refused(tmp_path, edit):
    saved = json.loads((FORMAT_2 / "sample.json.manifest").read_bytes())
    edit(saved)
    (tmp_path / "sample.json").write_bytes((FORMAT_2 / "sample.json").read_bytes())
    (tmp_path / "sample.json.manifest").write_text(json.dumps(saved))
    with pytest.raises(amlfast.SourceError, match="damaged"):
        amlfast.load(tmp_path / "sample.json")


def test_the_command(path, tmp_path):
    (first := amlfast.sample(path, 1, 40, **READING)).save(tmp_path / "first.json")
    options = DESIGNS["all"][0]
    words = ["--by", json.dumps(BANDS), "--where", options["where"][0], "--where", options["where"][1]]
    words += ["--unlabelled", 4, "--unlabelled-label", "", "--exclude", tmp_path / "first.json"]
    found = json.loads(
        output_of([*COMMAND, "sample", path, "--seed", 42, "--per-class", 7, *words, "--json"])
    )
    assert found["ids"] == amlfast.sample(path, 42, 7, exclude=first, **options, **READING).ids


def test_within_each_stratum_all_pairs_are_equally_likely_and_independent_of_the_others():
    kinds = "aabababbabab" * 2
    data = ("kind,label\n" + "".join(f"{kind},{row // 12}\n" for row, kind in enumerate(kinds))).encode()
    samples = [amlfast.sample(io.BytesIO(data), seed, 2, by="kind").ids for seed in range(900)]
    firsts = []
    for kind, label in itertools.product("ab", (0, 1)):
        members = [row + 1 for row, each in enumerate(kinds) if (each, row // 12) == (kind, label)]
        chosen = [[row_id for row_id in ids if row_id in members] for ids in samples]
        pairs = Counter(tuple(sorted(ids)) for ids in chosen)
        assert pairs.keys() == set(itertools.combinations(members, 2))
        assert stats.chisquare(list(pairs.values())).pvalue > 0.001
        firsts.append([ids[0] for ids in chosen])
    assert stats.chi2_contingency(pd.crosstab(firsts[0], firsts[2])).pvalue > 0.001
    assert stats.chisquare(list(Counter(ids[0] for ids in samples).values())).pvalue > 0.001
