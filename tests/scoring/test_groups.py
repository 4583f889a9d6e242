import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import amlfast


def test_known_error_rates():
    groups = amlfast.evaluate([1, 0, 0, 1], [1, 0, 1, 0], groups=["A", "A", "B", "B"]).groups
    assert {name: group.sample.error_rate.value for name, group in groups.items()} == {"A": 0, "B": 1}
    assert all(group.too_small and not group.differences for group in groups.values())


def test_each_group_has_the_figures_of_its_own_rows(drawn, judged):
    result = amlfast.evaluate(drawn, judged, groups="payment_format")
    frame = drawn.to_pandas().merge(pd.DataFrame(judged))
    assert set(result.groups) == set(frame.payment_format)
    for name, rows in frame.groupby("payment_format"):
        group, flagged = result.groups[name], rows.predicted == "suspicious"
        assert (group.rows, group.positives) == (len(rows), rows.is_laundering.sum())
        assert group.sample.alert_rate.value == pytest.approx(flagged.mean())
        if rows.is_laundering.nunique() == 2:
            assert group.auc.value == pytest.approx(metrics.roc_auc_score(rows.is_laundering, rows.score))


def test_groups_of_one_row_or_one_class():
    result = amlfast.evaluate(
        [1, 0, 0, 1, 1], [1, 0, 1, 0, 1], scores=[5, 1, 4, 2, 3], groups=list("ABBCC"), base_rate=0.01
    )
    one, negatives, positives = (result.groups[name] for name in "ABC")
    assert (one.recall.value, one.fpr.value, one.auc.value) == (1, None, None)
    assert one.recall.low < 0.05
    assert (negatives.recall.reason, negatives.fpr.value) == ("there is no positive row", 0.5)
    assert positives.population.precision.value is None
    assert "too small to judge" in str(result)


def test_population_figures_use_the_sampling_weights():
    # A holds 90% of the positives and 10% of the negatives, so its base rate is far above the overall one.
    labels, groups = [1] * 100 + [0] * 100, list("A" * 90 + "B" * 10 + "A" * 10 + "B" * 90)
    precision = (
        amlfast.evaluate(labels, [1] * 200, groups=groups, base_rate=0.001).groups["A"].population.precision
    )
    assert precision.value == pytest.approx(0.0009 / (0.0009 + 0.0999))
    assert precision.low < precision.value / 1.5, "A's share of the negatives is uncertain too"


def test_a_difference_is_claimed_only_where_there_is_one():
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    groups = np.arange(600) // 60
    claims = 0
    for _ in range(20):
        result = amlfast.evaluate(labels, rng.normal(2.0 * labels), threshold=1, groups=groups, bootstrap=200)
        claims += any(group.differences for group in result.groups.values())
    assert claims <= 1
    result = amlfast.evaluate(labels, rng.normal(2.0 * labels * (groups != 3)), threshold=1, groups=groups)
    found = {name: group.differences for name, group in result.groups.items() if group.differences}
    assert found == {3: {"recall": "lower", "auc": "lower"}}
    assert 'group "3"' in result.next_step


def test_missing_values_form_one_group():
    groups = amlfast.evaluate([1] * 5, [1] * 5, groups=["A", None, float("nan"), "", pd.NA]).groups
    assert {name: group.rows for name, group in groups.items()} == {"(missing)": 4, "A": 1}


def test_banks_are_the_same_without_their_zeros(drawn, judged):
    banks = {row["from_bank"] for row in drawn}
    assert any(bank.startswith("0") for bank in banks)
    groups = amlfast.evaluate(drawn, judged, groups="from_bank", bootstrap=40).groups
    assert set(groups) == {str(int(bank)) for bank in banks}


@pytest.mark.parametrize(
    ("name", "pattern", "key", "asked"),
    [
        ("bank", "[0-9]+", ["bank"], "bank"),
        ("bank", r"^\d+$", ["bank"], "bank"),
        ("bank", "[0-9]+", "bank", "Bank"),
        ("id", "[0-9]+", ["id"], "source_id"),
    ],
)
def test_any_schema_names_its_banks_and_a_missing_one_is_none(tmp_path, name, pattern, key, asked):
    rows = [f"{bank},{label}\n" for bank in ("", "NA", "0", "010", "10") for label in (0, 1)]
    (path := tmp_path / "rows.csv").write_text(f"{name},y\n" + "".join(rows))
    schema = {
        "fields": [{"name": name, "constraints": {"pattern": pattern}}, {"name": "y"}],
        "missingValues": ["", "NA"],
        "label": "y",
        "entities": {"sender": {"key": key}},
    }
    drawn = amlfast.sample(path, 1, per_class=5, schema=schema)
    groups = amlfast.evaluate(drawn, [1] * 10, groups=asked, bootstrap=40).groups
    assert {name: group.rows for name, group in groups.items()} == {"(missing)": 4, "10": 4, "0": 2}


@pytest.mark.parametrize(("groups", "message"), [("format", "payment_format"), ([1, 2], "2 values for 300")])
def test_wrong_groups_are_refused(drawn, judged, groups, message):
    with pytest.raises(amlfast.AmlfastError, match=message):
        amlfast.evaluate(drawn, judged, groups=groups)


def test_a_group_for_every_row_is_refused():
    with pytest.raises(amlfast.OptionError, match="limit of 20,000 distinct values"):
        amlfast.evaluate([1] * 20_001, [1] * 20_001, groups=range(20_001))
