"""Samples by strata, behind a filter and for review, and tables with weights of their own."""

import json
import warnings
from operator import attrgetter

import numpy as np
import pandas as pd
import polars as pl
import pytest
import svy
from scipy import stats
from sklearn import metrics

import amlfast
from amlfast import DataError, OptionError
from amlfast.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")
QUICK = {"bootstrap": 400}


def words(result):
    return " ".join(result.to_markdown().replace("\\", "").split())


@pytest.fixture(scope="module")
def rows():
    """A judge that is far weaker in the largest channel."""
    rng, size = np.random.default_rng(0), 30_000
    channel = rng.choice(["web", "shop", "phone"], size, p=[0.9, 0.08, 0.02])
    label = rng.random(size) < 0.04
    score = (1 / (1 + np.exp(1.2 - rng.normal(np.where(channel == "web", 1.8, 4) * label)))).round(3)
    return pd.DataFrame(
        {
            "channel": channel,
            "country": rng.choice(["home", "abroad"], size),
            "payer": np.arange(size),
            "amount": rng.lognormal(5, 1, size).round(2),
            "risk": (1 / (1 + np.exp(2 - rng.normal(3 * label)))).round(3),
            "mine": score,
            "says": (score > 0.5).astype(int),
            "other": (rng.random(size) < np.where(label, 0.95, 0.2)).astype(int),
            "is_fraud": label.astype(int),
        }
    )


@pytest.fixture(scope="module")
def path(rows, tmp_path_factory):
    rows.to_csv(path := tmp_path_factory.mktemp("weights") / "synthetic.csv", index=False)
    return path


@pytest.fixture(scope="module")
def by_channel(path):
    return amlfast.sample(path, 1, 60, by="channel", sender="payer", amount="amount")


def weighted_rows(drawn, rows):
    """The rows of a sample by channel, each with the weight that the population's own counts give it."""
    own, keys = rows.iloc[np.array(drawn.ids) - 1].reset_index(drop=True), ["channel", "is_fraud"]
    return own.join((rows.groupby(keys).size() / own.groupby(keys).size()).rename("w"), on=keys)


def surveyed(own, above, below, where=True):
    table = pl.DataFrame(
        {
            "w": own.w.to_numpy(),
            "pool": (own.channel + own.is_fraud.astype(str)).tolist(),
            "above": (above * where).to_numpy(float),
            "below": (below * where).to_numpy(float),
        }
    )
    return (
        svy.Sample(table, svy.Design(stratum="pool", wgt="w"))
        .estimation.ratio("above", "below")
        .estimates[0]
        .est
    )


@pytest.mark.parametrize("group", [None, "abroad"])
def test_values_are_those_of_a_survey_package(by_channel, rows, group):
    own = weighted_rows(by_channel, rows)
    result = amlfast.evaluate(by_channel, "says", scores="mine", groups="country", **QUICK)
    card, where = (result, True) if group is None else (result.groups[group], own.country == group)
    y, said, every = own.is_fraud, own.says, own.says * 0 + 1
    ratios = {
        "recall": (y * said, y),
        "fpr": ((1 - y) * said, 1 - y),
        "population.precision": (y * said, said),
        "population.f1": (2 * y * said, y + said),
        "population.accuracy": (y == said, every),
        "population.alerts_per_10k": (10_000 * said, every),
        "amount_recall": (y * said * own.amount, y * own.amount),
        "brier": ((own.mine - y) ** 2, every),
    }
    for name, (above, below) in ratios.items():
        figure = attrgetter(name)(card)
        assert figure.value == pytest.approx(surveyed(own, above, below, where)), name
        assert figure.low < figure.value < figure.high


def test_ranking_figures_are_those_of_scikit_learn(by_channel, rows):
    own, result = weighted_rows(by_channel, rows), amlfast.evaluate(by_channel, scores="mine", **QUICK)
    assert result.auc.value == pytest.approx(
        metrics.roc_auc_score(own.is_fraud, own.mine, sample_weight=own.w)
    )
    in_class = own.w / own.groupby("is_fraud").w.transform("mean")
    expected = metrics.average_precision_score(own.is_fraud, own.mine, sample_weight=in_class)
    assert result.sample.average_precision.value == pytest.approx(expected)
    fpr, recall, _ = metrics.roc_curve(own.is_fraud, own.mine, sample_weight=own.w, drop_intermediate=False)
    assert result.recall_at_fpr[0.05].value == pytest.approx(recall[fpr <= 0.05].max())
    top = own[own.mine >= 0.9]
    assert result.reliability[-1].positive_share == pytest.approx(np.average(top.is_fraud, weights=top.w))


def test_the_interval_holds_the_truth_that_the_plain_share_misses(by_channel, rows):
    result, truth = amlfast.evaluate(by_channel, "says"), rows.says[rows.is_fraud == 1].mean()
    assert result.recall.low < truth < result.recall.high < result.tp / result.positives
    assert result.strata["web"].population.positives == rows.is_fraud[rows.channel == "web"].sum()
    assert f"{result.tp} of {result.positives}" not in words(result)


def test_a_group_that_is_a_stratum_has_only_its_own_phantom(by_channel):
    groups = amlfast.evaluate(by_channel, "says", groups="channel", bootstrap=20_000).groups
    phone = groups["phone"]
    exact = stats.binomtest(phone.fp, phone.negatives).proportion_ci()
    assert (phone.fpr.low, phone.fpr.high) == pytest.approx(exact, abs=0.005)
    assert groups["web"].differences["recall"] == "lower"
    assert groups["web"].contrasts["recall"].value == pytest.approx(groups["web"].recall.value)


def test_a_clean_heavy_stratum_sets_the_upper_bound():
    table = {
        "label": [0] * 1020 + [1],
        "predicted": [0] * 1020 + [1],
        "stratum": ["big"] * 20 + ["small"] * 1001,
    }
    result = amlfast.evaluate(table, weights={"big": (0, 10**6), "small": (1, 1000)}, bootstrap=20_000)
    assert result.fpr.high == pytest.approx(stats.binomtest(0, 20).proportion_ci().high, abs=0.01)


def test_compare_the_baseline_and_the_leaderboard_use_the_weights(by_channel, rows):
    own = weighted_rows(by_channel, rows)
    gap = surveyed(own, own.is_fraud * (own.says - own.other), own.is_fraud)
    compared = amlfast.compare(by_channel, "says", "other", **QUICK)
    assert compared.recall.value == pytest.approx(gap)
    assert compared.recall.verdict == "b is better"
    assert "weighted" in words(compared)
    result = amlfast.evaluate(by_channel, "says", baseline="other", **QUICK)
    assert result.baseline.gap.recall.value == pytest.approx(gap)
    board = amlfast.leaderboard(own, ["says", "other"], weights="w", rank_by="recall", **QUICK)
    assert board.entries[1].figure.value == pytest.approx(result.recall.value)
    assert amlfast.summarize([result, result])["recall"].mean == result.recall.value


@pytest.mark.parametrize("goal", [0.8, 1])
def test_a_threshold_reaches_its_recall_with_the_weights(by_channel, rows, goal):
    own = weighted_rows(by_channel, rows)
    _, recall, cuts = metrics.roc_curve(own.is_fraud, own.mine, sample_weight=own.w, drop_intermediate=False)
    chosen = amlfast.choose_threshold(by_channel, "mine", min_recall=goal)
    assert chosen.value == cuts[np.argmax(recall >= goal - 1e-12)]
    assert chosen.false_alarms == ((own.mine >= chosen.value) & (own.is_fraud == 0)).sum()


def test_a_slice_has_weights_of_its_own(by_channel, rows):
    part = by_channel[:200]
    own = weighted_rows(part, rows)
    answers = {row["id"]: row["says"] for row in by_channel}
    expected = surveyed(own, own.is_fraud * own.says, own.is_fraud)
    assert amlfast.evaluate(part, answers, **QUICK).recall.value == pytest.approx(expected)


@pytest.mark.parametrize("method", ["phantom", "percentile"])
def test_a_stratum_with_no_answer_gives_only_bounds(by_channel, method):
    def blank(key):
        return [None if row["channel"] == "shop" else row[key] for row in by_channel]

    result = amlfast.evaluate(
        by_channel, blank("says"), scores=blank("mine"), baseline="other", method=method, **QUICK
    )
    for figure in (
        result.recall,
        result.population.precision,
        result.auc,
        result.brier,
        result.baseline.gap.recall,
    ):
        assert figure.value is None
        assert "stratum" in figure.reason
        assert figure.low < figure.high
    assert '"shop"' in result.next_step
    assert "svg" in result.to_html()
    with pytest.raises(DataError, match="every stratum"):
        amlfast.choose_threshold(by_channel, blank("mine"))


def test_a_group_that_lacks_a_stratum_is_not_tested(by_channel):
    answers = [
        None if (row["channel"], row["country"]) == ("web", "home") else row["says"] for row in by_channel
    ]
    groups = amlfast.evaluate(by_channel, answers, groups="country", **QUICK).groups
    assert groups["home"].recall.value is None
    assert not groups["home"].contrasts
    assert not groups.claims()


def test_a_stratum_with_no_row_is_not_dropped():
    table = {"label": [1] * 500 + [0], "predicted": [1] * 500 + [0], "stratum": ["a"] * 501}
    result = amlfast.evaluate(table, weights={"a": (1000, 1000), "b": (1000, 0), "empty": (0, 0)})
    assert result.recall.value is None
    assert (result.recall.low, result.recall.high) == pytest.approx((0.5, 1), abs=0.01)
    assert list(result.strata) == ["a", "b", "empty"]


def test_unanswered_rows_leave_their_stratum_its_weight():
    table = {"label": [1] * 8, "predicted": [1, None, None, None, 0, 0, 0, 0], "stratum": list("aaaabbbb")}
    result = amlfast.evaluate(table, weights={"a": (300, 0), "b": (100, 0)})
    assert result.recall.value == pytest.approx(0.75)
    assert result.shares["tp"] == pytest.approx(0.75 / 4)


def test_account_recall_is_withheld(source):
    drawn = amlfast.sample(source, 1, 10, by={"amount_paid": [1000]})
    result = amlfast.evaluate(drawn, drawn.labels, **QUICK)
    assert result.account_recall.value is None
    assert "account" in result.account_recall.reason


def test_clusters_widen_a_weighted_interval():
    table = {
        "label": [1] * 400,
        "predicted": [1] * 200 + [0] * 200,
        "stratum": list("ab") * 200,
        "weight": [1, 2] * 200,
    }
    alone, clustered = (
        amlfast.evaluate(table, cluster=each).recall for each in (False, np.arange(400) // 40)
    )
    assert alone.high - alone.low < 0.12
    assert clustered.high - clustered.low > 0.5


@pytest.mark.parametrize("design", [{}, {"by": "channel"}, {"where": "risk >= 0.5"}])
def test_excluded_rows_still_count(path, design):
    first = amlfast.sample(path, 1, 10, **design)
    second = amlfast.sample(path, 2, 10, exclude=first, **design)
    before, after = (amlfast.evaluate(each, "says", **QUICK) for each in (first, second))
    assert after.base_rate == before.base_rate
    assert [each.population for each in after.strata.values()] == [
        each.population for each in before.strata.values()
    ]


def test_a_table_of_ones_own_scores_as_the_sample_does(by_channel, rows, tmp_path):
    expected = amlfast.evaluate(by_channel, "says", **QUICK)
    own = weighted_rows(by_channel, rows)
    table = pd.DataFrame(
        {"label": own.is_fraud, "predicted": own.says, "stratum": own.channel, "weight": own.w}
    )
    table.to_csv(file := tmp_path / "own.csv", index=False)
    for given, options in [
        (table, {}),
        (file, {}),
        (table.drop(columns="stratum"), {}),
        (table.drop(columns="weight"), {"weights": by_channel.strata}),
        (own.rename(columns={"says": "predicted"}), {"weights": "w", "strata": "channel"}),
    ]:
        result = amlfast.evaluate(given, **options, **QUICK)
        assert result.recall.value == pytest.approx(expected.recall.value)
        assert result.population.precision.value == pytest.approx(expected.population.precision.value)
    assert amlfast.evaluate(file, weights=False).recall.value == expected.tp / expected.positives


def test_weights_that_all_differ():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(0, 2, 600), rng.lognormal(0, 1.5, 600)
    scores = rng.normal(labels)
    result = amlfast.evaluate(labels, scores=scores, threshold=0.5, weights=weights, **QUICK)
    assert result.recall.value == pytest.approx(
        metrics.recall_score(labels, scores >= 0.5, sample_weight=weights)
    )
    assert result.auc.value == pytest.approx(metrics.roc_auc_score(labels, scores, sample_weight=weights))
    assert result.base_rate.value == pytest.approx(np.average(labels, weights=weights))


def test_weights_for_training_give_no_base_rate():
    assert amlfast.evaluate([1, 0, 0], [1, 0, 0], weights=[2, 1, 1]).population is None


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"stratum": ["a", "b"]}, {}, "together with weights"),
        ({"weight": [1, 0]}, {}, "row 2: the weight"),
        ({"weight": [None, 1]}, {}, "row 1: the weight"),
        ({"weight": ["1", "heavy"]}, {}, 'the weight "heavy"'),
        ({"weight": [1, 2], "height": [1, 2]}, {}, "and otherwise weights=False"),
        ({}, {"weights": "w"}, 'needs a column "w"'),
        ({}, {"weights": [1]}, "1 value for 2 rows"),
        ({"stratum": ["a", "b"]}, {"weights": {"a": (5, 5)}}, 'stratum "b" has 1 normal row'),
        ({"stratum": ["a", "a"]}, {"weights": {"a": 10}}, "pair of counts"),
        ({}, {"labels": [1, 0]}, "needs a sample"),
    ],
)
def test_bad_weights_are_refused(columns, options, message):
    with pytest.raises((DataError, OptionError), match=message):
        amlfast.evaluate({"label": [1, 0], "predicted": [1, 0], **columns}, **options)


def test_a_saved_report_hides_the_names_of_private_strata(rows, tmp_path):
    rows.assign(owner=rows.channel + " Smith").to_csv(file := tmp_path / "owners.csv", index=False)
    result = amlfast.evaluate(amlfast.sample(file, 1, 10, by="owner"), "says", groups="stratum", **QUICK)
    assert "web Smith" in result.strata
    for name in ("report.json", "report.md", "report.html"):
        result.save(tmp_path / name)
        assert "Smith" not in (tmp_path / name).read_text("utf-8")


def test_behind_a_filter_taken_whole_the_figures_are_the_sources(path, rows):
    drawn = amlfast.sample(path, 1, 5000, negatives=5000, where="risk >= 0.5")
    result, passes, y = amlfast.evaluate(drawn, "says", **QUICK), rows.risk >= 0.5, rows.is_fraud
    assert result.population.precision.value == pytest.approx(y[passes & (rows.says == 1)].mean())
    together = result.end_to_end
    for figures, alerts in ((together, passes & (rows.says == 1)), (together.filter_alone, passes)):
        assert figures.recall.value == pytest.approx(metrics.recall_score(y, alerts))
        assert figures.precision.value == pytest.approx(metrics.precision_score(y, alerts))
        assert figures.f1.value == pytest.approx(metrics.f1_score(y, alerts))
        assert figures.alerts_per_10k.value == pytest.approx(10_000 * alerts.mean())
    assert together.alerts_saved.value == pytest.approx((passes & (rows.says == 0)).sum())
    assert together.cases_lost.value == pytest.approx(y[passes & (rows.says == 0)].sum())
    assert "Filter alone" in words(result)
    assert "among the rows that pass the filter" in words(result)
    assert amlfast.summarize([result, result])["end_to_end.recall"].mean == together.recall.value


def test_a_given_base_rate_is_that_before_the_filter(path):
    result = amlfast.evaluate(amlfast.sample(path, 1, where="risk >= 0.5"), "says", base_rate=0.001, **QUICK)
    found, false = 0.001 * result.end_to_end.recall.value, 0.999 * result.end_to_end.fpr.value
    assert result.population.precision.value == pytest.approx(found / (found + false))


@pytest.fixture(scope="module")
def bank(rows, tmp_path_factory):
    """Only its alerts have labels."""
    path = tmp_path_factory.mktemp("bank") / "synthetic.csv"
    rows.assign(is_fraud=rows.is_fraud.astype(str).where(rows.risk >= 0.7, "open")).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def for_review(bank):
    return amlfast.sample(bank, 1, 50, by={"risk": [0.4, 0.7]}, unlabelled=200, unlabelled_label="open")


def review_of(drawn, rows):
    return {row["id"]: int(rows.is_fraud[row["id"] - 1]) for row in drawn if row["label"] == "unlabelled"}


def test_recall_end_to_end_needs_the_labels_behind_the_filter(bank):
    drawn = amlfast.sample(bank, 1, 50, where="risk >= 0.7", unlabelled_label="open")
    together = amlfast.evaluate(drawn, "says", **QUICK).end_to_end
    assert together.recall.value is together.filter_alone.recall.value is None
    assert together.precision.value > together.filter_alone.precision.value
    with pytest.raises(OptionError, match="before the filter"):
        amlfast.evaluate(drawn, "says", base_rate=0.01)


def test_a_review_estimates_the_missed_cases(for_review, rows):
    result = amlfast.evaluate(for_review, scores="risk", threshold=0.7, labels=review_of(for_review, rows))
    bands = np.digitize(rows.risk, [0.4, 0.7])
    own = pd.DataFrame({"band": bands, "y": rows.is_fraud}).iloc[np.array(for_review.ids) - 1]
    expected = sum(own.y[own.band == band].mean() * (bands == band).sum() for band in (0, 1))
    review, known = result.unlabelled, rows.is_fraud[bands == 2].sum()
    assert review.cases.value == pytest.approx(expected)
    assert review.cases.low < rows.is_fraud[bands < 2].sum() < review.cases.high
    assert result.recall.value == pytest.approx(known / (known + expected)) == 1 - review.missed_share.value
    assert result.base_rate.value == pytest.approx((known + expected) / len(rows))
    assert {row["label"] for row in result.missed} == {"suspicious"}
    assert "No figure covers" not in words(result)


def test_without_a_review_only_the_labelled_rows_are_scored(for_review):
    result = amlfast.evaluate(for_review, [1] * len(for_review), **QUICK)
    assert (result.rows, len(result.false_alarms)) == (100, 50)
    assert result.population is result.unlabelled is None
    assert "labels=" in result.next_step


def test_the_filled_in_reviewer_file_comes_back(for_review, rows, tmp_path, capsys):
    for_review.save(saved := tmp_path / "sample.json")
    for_review.save(file := tmp_path / "review.csv", review=True, columns=["amount"])
    sheet, truth = pd.read_csv(file), dict(zip(for_review.blind_ids, for_review.ids, strict=True))
    sheet["predicted"] = [("normal", "Suspicious")[rows.is_fraud[truth[each] - 1]] for each in sheet["id"]]
    sheet.sample(frac=1, random_state=0).to_csv(file, index=False)
    expected = amlfast.evaluate(for_review, "says", labels=review_of(for_review, rows)).unlabelled.cases
    assert main(["evaluate", str(saved), "says", "--labels", str(file), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["unlabelled"]["cases"]["high"] == expected.high
    assert file.resolve() in amlfast.evaluate(saved, "says", labels=file, **QUICK).protected_paths


def test_unreviewed_rows_widen_the_bounds(for_review, rows):
    labels = review_of(for_review, rows)
    whole = amlfast.evaluate(for_review, "says", labels=labels, **QUICK).unlabelled
    some = amlfast.evaluate(for_review, "says", labels=dict(list(labels.items())[:300]), **QUICK)
    assert some.unlabelled.cases.high > 3 * whole.cases.high
    assert some.next_step.startswith("Review the other 100")
    lowest = {row["id"] for row in for_review if row["stratum"] == "under 0.4"}
    gap = amlfast.evaluate(
        for_review, "says", labels={key: labels[key] for key in labels.keys() - lowest}, **QUICK
    )
    assert gap.unlabelled.cases.value is gap.recall.value is gap.base_rate.value is None
    assert gap.unlabelled.cases.high > for_review.strata["under 0.4"].unlabelled
    assert "svg" in gap.to_html()
    with pytest.raises(DataError, match="labels none"):
        amlfast.evaluate(for_review, "says", labels=dict.fromkeys(labels))


def test_a_source_with_no_label_that_was_reviewed_whole(rows, tmp_path):
    rows[:300].drop(columns=["is_fraud", "other", "says"]).to_csv(file := tmp_path / "bare.csv", index=False)
    with warnings.catch_warnings(action="ignore"):
        drawn = amlfast.sample(file, 1, unlabelled=300)
    with pytest.raises(OptionError, match="No row of the sample has a label"):
        amlfast.evaluate(drawn, scores="risk")
    cases = amlfast.evaluate(drawn, scores="risk", labels=review_of(drawn, rows), **QUICK).unlabelled.cases
    assert cases.low == cases.value == cases.high == rows.is_fraud[:300].sum()
    clean = amlfast.evaluate(drawn[:100], scores="risk", threshold=0.7, labels=[0] * 100)
    bound = stats.betabinom.ppf(0.975, 200, 1, 100)
    assert (clean.unlabelled.cases.value, clean.unlabelled.cases.high) == pytest.approx((0, bound), abs=1)
    assert "svg" in clean.to_html()


def test_agreement_says_that_it_uses_no_weights(by_channel):
    assert "without weights" in words(amlfast.agreement("says", "other", sample=by_channel))
    with pytest.raises(OptionError, match="no option"):
        amlfast.agreement([1, 0], [1, 0], weights=[1, 2])


def test_the_plan_and_the_next_step_suggest_a_filter(matrix):
    needed = amlfast.plan(recall=0.8, fpr=0.01, base_rate=0.001, strata=3)
    designs = needed.designs
    assert designs["filter"].negatives <= needed.negatives / 10
    assert designs["filter"].rows < designs["bands"].rows
    assert designs["strata"].rows == 3 * designs["plain"].rows
    bounds = [stats.binomtest(0, designs["review"].unlabelled - less).proportion_ci().high for less in (0, 1)]
    assert bounds[0] < 0.001 < bounds[1]
    assert "where=" in matrix(120, 30, 1, 149).next_step
