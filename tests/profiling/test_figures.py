"""Every figure of a profile against pandas."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amlfast
from profiling.frames import SCHEMA, labelled, mixed


def near(figure, truth, slack=1.0):
    """`slack` allows for errors that hold only 99 times in 100."""
    return abs(figure.value - truth) <= figure.error * slack + abs(truth) * 1e-12


def check_numbers(figures, numbers):
    assert figures.numbers == len(numbers)
    assert (figures.minimum, figures.maximum) == (numbers.min(), numbers.max())
    assert figures.mean == pytest.approx(numbers.mean(), rel=1e-9, abs=1e-9)
    assert figures.deviation == (pytest.approx(numbers.std(), rel=1e-8) if len(numbers) > 1 else None)
    for at, figure in figures.quantiles.items():
        assert near(figure, numbers.quantile(at)), at
    low, high = numbers.quantile([0.25, 0.75])
    assert near(
        figures.outliers, (~numbers.between(low - 1.5 * (high - low), high + 1.5 * (high - low))).sum()
    )
    edges = [each.low for each in figures.histogram] + [figures.histogram[-1].high]
    assert [each.rows for each in figures.histogram] == np.histogram(numbers, edges)[0].tolist()
    assert sum(each.rows for each in figures.histogram) == len(numbers)


def check_class(figures, cells, numeric):
    present = cells.dropna()
    assert (figures.rows, figures.missing) == (len(cells), cells.isna().sum())
    assert figures.missing_rate == pytest.approx(cells.isna().mean())
    assert near(figures.distinct, present.nunique(), 1.3)
    counts = present.value_counts()
    for common in figures.commonest:
        assert near(common.rows, counts[common.value], 2)
    if figures.distinct.exact:
        assert [each.rows.value for each in figures.commonest] == counts.tolist()[:10]
    else:
        assert {*counts[counts > len(cells) * 0.02].index[:5]} <= {each.value for each in figures.commonest}
    if numeric and len(present):
        check_numbers(figures, present.map(float).astype(float))
    else:
        assert (figures.mean, figures.quantiles, figures.histogram, figures.outliers) == (None,) * 4


def check_profile(found, frame, label, numeric, time=None):
    """`frame` has the cells as the profile names them, and `label` is 0, 1 or NaN."""
    assert list(found.columns) == list(frame)
    assert (found.population.positives, found.population.negatives) == (
        (label == 1).sum(),
        (label == 0).sum(),
    )
    classes = {
        "all": label.index >= 0,
        "normal": label == 0,
        "suspicious": label == 1,
        "unlabelled": label.isna(),
    }
    numbers = frame[numeric].map(float, na_action="ignore").astype(float)
    for key, column in found.columns.items():
        for name, figures in column.classes.items():
            check_class(figures, frame[key][classes[name]], key in numeric)
        for category in column.categories:
            labels = label[
                frame[key].isna() if category.value is None else frame[key] == category.value
            ].dropna()
            assert near(category.rows, len(labels), 2)
            assert near(category.rate, labels.mean(), 2)
    with np.errstate(all="ignore"):
        expected = numbers.assign(label=label).corr()
    for key in numeric:
        own = found.correlations[key] | {"label": found.columns[key].label_correlation}
        truth = {
            other: None if np.isnan(r) else pytest.approx(r, abs=1e-8) for other, r in expected[key].items()
        }
        assert own == truth
    if time:
        days = label.groupby(frame[time].str[:10]).agg(["count", "sum"]).query("count > 0")
        assert [(each.first, each.rows, each.positives) for each in found.periods] == list(days.itertuples())
        assert found.out_of_order == (pd.to_datetime(frame[time]).diff() < pd.Timedelta(0)).sum()
        assert (found.columns[time].all.minimum, found.columns[time].all.maximum) == tuple(
            frame[time].agg(["min", "max"])
        )


@pytest.mark.parametrize("rows", [40, 900, 12_000])
def test_every_kind_of_column(profiled, tmp_path, backend, rows):
    found = profiled(mixed(rows), schema=SCHEMA)
    declared = {"amount": float, "signed": float, "items": "Int64"}
    texts = dict.fromkeys(("epoch", "late", "online", "label"), str)
    frame = pd.read_csv(tmp_path / "rows.csv", dtype=declared | texts)
    label = frame.pop("label").map({"0": 0, "1": 1})
    frame = frame.assign(at=frame["at"].str.replace(" ", "T"), online=frame["online"] != "false")
    check_profile(found, frame, label, ["amount", "signed", "items", "epoch", "late"], "at")
    assert found.columns["due"].all.minimum == frame["due"].dropna().min()
    assert [found.columns[key].kind for key in ("epoch", "city", "empty")] == ["number", "text", "text"]
    # A narrow range far from zero is still told apart.
    assert found.columns["epoch"].all.quantiles[0.5].error < 10
    if rows < 1000:
        assert "~" not in found.to_markdown()


def check_amlworld(path):
    found = amlfast.profile(path)
    frame = pd.read_csv(path, dtype=str, header=0, names=[*found.columns, "label"])
    label, amounts = frame.pop("label").astype(int), ["amount_received", "amount_paid"]
    frame[amounts] = frame[amounts].map(float)
    frame[["from_bank", "to_bank"]] = frame[["from_bank", "to_bank"]].map(int).map(str)
    frame["timestamp"] = pd.to_datetime(frame["timestamp"]).dt.strftime("%Y-%m-%dT%H:%M:%S")
    check_profile(found, frame, label, amounts, "timestamp")
    return found


def test_several_batches_of_synthetic_transactions(transactions):
    median = check_amlworld(transactions).columns["amount_paid"].normal.quantiles[0.5]
    assert 0 < median.error < median.value * 0.02


def test_amlworld(real_data, backend):
    found = check_amlworld(real_data / "amlworld" / "HI-Small_all_positives.csv")
    assert str(found.best_rule) == "Payment Format is ACH"
    assert found.best_rule.recall.value == 4483 / 5177
    late = found.odd_periods[0]
    assert (late.first, late.last, late.rows, late.positives) == ("2022-09-11", "2022-09-18", 1108, 655)
    assert "59.1% of rows are suspicious" in str(found)
    assert found.out_of_order == 0


def test_amlworld_as_published(real_data):
    found = check_amlworld(real_data / "amlworld" / "HI-Small_head.csv")
    assert found.columns["from_bank"].all.commonest[0].value == "10"
    assert [finding.kind for finding in found.findings] == ["no_rule", "order"]


def test_paysim(real_data, backend):
    path = real_data / "paysim" / "paysim_head.csv"
    found, frame = amlfast.profile(path), pd.read_csv(path)
    label = frame.pop("isFraud")
    numeric = [name for name in frame.select_dtypes("number") if name != "isFlaggedFraud"]
    check_profile(found, frame.astype({"isFlaggedFraud": bool}), label, numeric)
    assert {*found.best_rule.values} == {"CASH_OUT", "TRANSFER"}
    assert [rule.column for rule in found.rules] == ["type"]
    assert ("isFlaggedFraud",) in [each.columns for each in found.findings if each.kind == "leak"]
    assert found.columns["nameOrig"].identifier


def test_a_wide_sparse_file(profiled):
    frame, random = labelled(2500)
    cells = random.normal(frame[["label"]], 3, (len(frame), 394)).round(2)
    numbers = pd.DataFrame(np.where(random.random(cells.shape) < 0.25, cells, np.nan)).add_prefix("V")
    found = profiled(numbers.join(frame))
    for key in ("V0", "V200", "V393"):
        check_numbers(found.columns[key].normal, numbers[key][frame.label == 0].dropna())
        assert found.correlations[key]["V7"] == pytest.approx(numbers[key].corr(numbers["V7"]), abs=1e-8)
    assert "354 that are not shown" in str(found)


def test_deviation_keeps_its_digits_far_from_zero(profiled):
    frame, random = labelled(70_000)
    noise = random.integers(0, 100, len(frame))
    found = profiled(frame.assign(far=10**12 + noise, near=noise, flat=0.1))
    assert found.columns["far"].all.deviation == pytest.approx(noise.std(ddof=1), rel=1e-6)
    assert found.correlations["far"] == {"far": 1, "near": pytest.approx(1), "flat": None}
    flat = found.columns["flat"]
    assert (flat.all.mean, flat.all.deviation, flat.label_correlation) == (0.1, 0, None)


def test_words_among_numbers_are_reported(profiled):
    found = profiled(
        pd.DataFrame({"fee": ["1", "2", "6", "waived"], "code": ["8E1", "a", "b", "c"], "label": 0})
    )
    assert (found.columns["fee"].all.numbers, found.columns["fee"].all.mean) == (3, 3)
    assert found.columns["code"].all.mean is None
    assert found.columns["fee"].suspicious.missing_rate is None
    assert [(each.kind, each.columns) for each in found.findings] == [
        ("one_class", ()),
        ("not_numbers", ("fee",)),
    ]


@pytest.mark.parametrize(
    ("delimiter", "cells"), [(";", ["1.234", "0,5", "2.000,25"]), (",", ['"1,234"', "0.5", '"2,000.25"'])]
)
def test_undeclared_numbers_settle_the_decimal_mark(tmp_path, backend, delimiter, cells):
    path = tmp_path / "rows.csv"
    path.write_text(f"fee{delimiter}label\n" + "".join(f"{cell}{delimiter}0\n" for cell in cells))
    figures = amlfast.profile(path).columns["fee"].all
    assert (figures.minimum, figures.quantiles[0.5].value, figures.maximum) == (0.5, 1234, 2000.25)


def test_an_undeclared_mark_that_could_be_either_is_refused(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("fee;label\n1.234;0\n17;1\n")
    with pytest.raises(amlfast.SourceError, match="Pass decimal="):
        amlfast.profile(path)
    assert amlfast.profile(path, decimal=",").columns["fee"].all.maximum == 1234


def test_times_far_from_1970_keep_their_microseconds(profiled, backend):
    times = ["0001-01-01T00:00:00.000001", "9999-12-31T23:59:59.997000", "9999-12-31T23:59:59.999999"]
    schema = {"fields": [{"name": "closed", "type": "datetime"}, {"name": "label"}], "label": "label"}
    column = profiled(pd.DataFrame({"closed": times, "label": [0, 1, 0]}), schema=schema).columns["closed"]
    assert [column.all.minimum, column.suspicious.maximum, column.all.maximum] == times


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.none() | st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1))
def test_any_floats_give_a_report_without_nan(tmp_path_factory, pairs):
    path = tmp_path_factory.mktemp("floats") / "rows.csv"
    frame = pd.DataFrame(pairs, columns=["a", "b"], dtype=float)
    frame.assign(label=frame.index % 2).to_csv(path, index=False)
    found = amlfast.profile(path)
    figures = json.loads(found.to_json(identifiers=True))["columns"]["a"]["all"]
    assert figures["maximum"] == (frame.a.max() if frame.a.count() else None)
    assert sum(each["rows"] for each in figures["histogram"] or ()) == frame.a.count()
    assert "nan" not in found.to_markdown().lower()
