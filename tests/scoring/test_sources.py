"""Every row of a source, against scikit-learn and plain pandas."""

import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import sparse, stats
from sklearn import metrics

import amlfast
from amlfast.cli import main
from amlfast.engine.numeric import add_at, search
from amlfast.scan import threads
from amlfast.scoring import passes
from amlfast.scoring.inputs.rows import Rows
from amlfast.scoring.statistics import detection
from amlfast.scoring.statistics.clusters import linked

SCHEMA = {
    "fields": [
        {"name": "at", "type": "datetime"},
        *({"name": name} for name in ("payer", "payee", "currency", "is_fraud")),
        {"name": "amount", "type": "number"},
    ],
    "label": "is_fraud",
    "time": ["at"],
    "entities": {
        "sender": {"key": "payer", "amount": "amount", "currency": "currency"},
        "receiver": {"key": "payee"},
    },
}
OPTIONS = {"schema": SCHEMA, "base_rate": "observed", "bootstrap": 200}


@pytest.fixture(scope="module")
def frame():
    rng, rows = np.random.default_rng(0), 12_000
    payer = rng.integers(900, size=rows)
    fraud = (payer < 120) & (rng.random(rows) < 0.3)
    signal = 2.0 * fraud + rng.normal(size=900)[payer] + rng.normal(size=rows)
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2024-01-20") + pd.to_timedelta(rng.integers(20 * 86_400, size=rows), "s"),
            "payer": [f"A{number}" for number in payer],
            "payee": [f"A{number}" for number in rng.integers(50_000, size=rows)],
            "amount": rng.lognormal(4, size=rows).round(2),
            "currency": rng.choice(["EUR", "USD"], rows),
            "segment": rng.choice(["web", "shop", "atm"], rows),
            "is_fraud": fraud.astype(int),
            "risk": (1 / (1 + np.exp(3 - signal))).round(2),
            "weaker": (signal + 2 * rng.normal(size=rows)).round(4),
        }
    )


@pytest.fixture(scope="module")
def path(frame, tmp_path_factory):
    frame.to_csv(path := tmp_path_factory.mktemp("scored") / "scored.csv", index=False)
    return path


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(threads, "BATCH_ROWS", 1000)
    monkeypatch.setattr(detection, "_CANDIDATES_HELD", 500)


def check(card, rows):
    labels, scores, flagged = rows.is_fraud, rows.risk, rows.risk >= 0.3
    assert card.auc.value == approx(metrics.roc_auc_score(labels, scores), abs=1e-12)
    assert card.population.average_precision.value == approx(
        metrics.average_precision_score(labels, scores), abs=1e-12
    )
    assert card.population.f1.value == approx(metrics.f1_score(labels, flagged))
    assert card.brier.value == approx(metrics.brier_score_loss(labels, scores))
    fpr, recall, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    assert {at: each.value for at, each in card.recall_at_fpr.items()} == approx(
        {at: recall[fpr <= at].max() for at in (0.001, 0.01, 0.05)}
    )
    frauds = rows.assign(flagged=flagged)[labels == 1]
    assert card.account_recall.value == approx(frauds.groupby("payer").flagged.any().mean())
    assert card.amount_recall.value is None
    for currency, own in frauds.groupby("currency"):
        assert card.amount_recall[currency].value == approx(own.amount[own.flagged].sum() / own.amount.sum())


def test_every_figure_of_the_file_its_groups_and_its_periods(frame, path):
    result = amlfast.evaluate(path, scores="risk", threshold=0.3, groups="segment", period="month", **OPTIONS)
    check(result, frame)
    for name, rows in frame.groupby("segment"):
        check(result.groups[name], rows)
    assert list(result.periods) == ["2024-01", "2024-02"]
    check(result.periods["2024-02"], frame[frame["at"] >= "2024-02-01"])
    top = frame[frame.risk >= 0.9]
    assert vars(result.reliability[-1]) == approx(
        {"rows": len(top), "mean_score": top.risk.mean(), "positive_share": top.is_fraud.mean()}
    )
    assert "Reliability" in result.to_html()
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()


def test_weeks_start_on_monday(path):
    periods = amlfast.evaluate(path, scores="risk", period="week", **OPTIONS).periods
    assert list(periods) == ["2024-01-15", "2024-01-22", "2024-01-29", "2024-02-05"]


@pytest.mark.parametrize(("column", "k"), [("risk", 5), ("weaker", 20), ("risk", 5000)])
def test_precision_at_k(frame, path, column, k):
    found, precisions = set(), []
    for _, rows in frame.groupby(frame["at"].dt.date):
        senders = rows[~rows.payer.isin(found)].groupby("payer")[[column, "is_fraud"]].max()
        first, last = (senders[column].rank(method=how, ascending=False) for how in ("min", "max"))
        chances = ((k - first + 1) / (last - first + 1)).clip(0, 1)
        precisions.append((chances * senders.is_fraud).sum() / chances.sum())
        found |= set(senders.index[(chances == 1) & (senders.is_fraud == 1)])
    result = amlfast.evaluate(path, scores=column, top_k=k, period="day", **OPTIONS)
    assert (result.top_k.days, result.top_k.precision.value) == (20, approx(np.mean(precisions)))
    assert result.top_k.precision.low < np.mean(precisions) < result.top_k.precision.high
    assert result.periods["2024-01-22"].top_k.precision.value == approx(precisions[2])


def test_scores_alone_need_no_threshold(path):
    result = amlfast.evaluate(path, scores="weaker", groups="segment", **OPTIONS)
    assert (result.has_answers, result.recall.value, result.unanswered, result.missed) == (False, None, 0, [])
    assert result.brier.value is None
    assert result.next_step.startswith("Choose a threshold")
    assert "undefined" not in result.to_markdown()
    assert "ROC curve" in result.to_html()


def test_every_route_gives_one_result(frame, path, monkeypatch):
    def run(source=path, scores="risk", **options):
        return amlfast.evaluate(
            source, scores=scores, threshold=0.3, groups="segment", top_k=9, **OPTIONS, **options
        )

    def figures(result):
        return result.auc, result.population, result.top_k, result.groups["web"].fpr, result.missed

    expected = figures(run())
    assert figures(run(threads=1)) == figures(run(io.BytesIO(path.read_bytes()))) == expected
    assert figures(run(scores=frame.risk)) == figures(run(scores=lambda row: row["risk"])) == expected
    with ThreadPoolExecutor(2) as pool:
        assert figures(run(executor=pool)) == expected
    undivided = amlfast.evaluate(path, scores="risk", threshold=0.3, **OPTIONS)
    assert (undivided.auc, undivided.missed) == (expected[0], expected[-1])
    monkeypatch.setattr(passes, "_FEW_POSITIVES", 10**6)
    monkeypatch.setattr(passes, "_MEMORY", 1000)
    assert amlfast.evaluate(path, scores="risk", threshold=0.3, **OPTIONS).parts() == undivided.parts()
    arrays = amlfast.evaluate(
        frame.is_fraud, scores=frame.risk, threshold=0.3, base_rate="observed", bootstrap=200
    )
    assert figures(run(cluster=False))[:2] == (arrays.auc, arrays.population)


def test_only_the_first_mistakes_are_kept(frame, path, monkeypatch):
    monkeypatch.setattr(passes, "MISTAKES_KEPT", 150)
    result = amlfast.evaluate(path, scores="risk", threshold=0.3, **OPTIONS)
    wrong = frame[(frame.risk >= 0.3) & (frame.is_fraud == 0)]
    assert result.fp == len(wrong) > 150
    kept = [(row["position"], row["payer"], row["score"]) for row in result.false_alarms]
    assert kept == list(wrong[["payer", "risk"]].itertuples(name=None))[:150]


def test_clusters_widen_the_intervals_and_are_named(frame, path):
    def width(**options):
        result = amlfast.evaluate(path, scores="risk", **OPTIONS | {"bootstrap": 2000}, **options)
        return result.auc.high - result.auc.low, result.independent

    by_account, alone = width(), width(cluster=False)
    assert by_account[0] > 1.4 * alone[0]
    assert (alone[1], by_account[1][:7]) == ("rows", "senders")
    assert width(cluster="payer")[0] == approx(width(cluster=frame.payer)[0], rel=0.2)


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), min_size=1, max_size=30))
def test_positives_that_share_an_account_are_one_cluster(edges):
    pairs = np.array(edges, np.uint64)
    clusters = linked(Rows(np.ones(len(pairs), bool), np.arange(len(pairs)), accounts=pairs)).clusters
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T.astype(int))), shape=(31, 31))
    theirs = sparse.csgraph.connected_components(graph, directed=False)[1][pairs[:, 0]]
    assert np.array_equal(clusters[:, None] == clusters, theirs[:, None] == theirs)


@given(*[st.lists(st.integers(-5, 5) | st.integers(-(2**63), 2**63 - 1), max_size=70)] * 2)
def test_the_engine_searches_as_numpy_does(values, wanted):
    values, wanted = np.unique(np.array(values, np.int64)), np.array(wanted, np.int64)
    assert (
        search(values, wanted).tolist()
        == (2 * values.searchsorted(wanted) + np.isin(wanted, values)).tolist()
    )


@given(st.lists(st.tuples(st.integers(0, 4), st.floats(-1e9, 1e9)), max_size=30))
def test_the_engine_adds_in_order_as_numpy_does(rows):
    cells, weights = np.array([row[0] for row in rows], np.int64), np.array([row[1] for row in rows], float)
    counts, sums = np.ones(5, np.uint32), np.zeros(5)
    add_at(counts, cells)
    add_at(sums, cells, weights)
    assert counts.tolist() == (1 + np.bincount(cells, minlength=5)).tolist()
    assert sums.tolist() == np.bincount(cells, weights, minlength=5).tolist()
    with pytest.raises(IndexError):
        add_at(counts, np.array([5]))


def test_a_hub_does_not_make_every_interval_useless():
    rng = np.random.default_rng(0)
    accounts = np.append(rng.integers(1, 8000, size=95_000), [0] * 5000)
    labels = (rng.random(len(accounts)) < 0.01) & (accounts > 0)
    fpr = amlfast.evaluate(labels, rng.random(len(accounts)) < 0.002, cluster=accounts).fpr
    assert fpr.low < 0.002 < fpr.high < 0.003


def test_champion_against_challenger(frame, path):
    result = amlfast.compare(path, "weaker", "risk", groups="segment", **OPTIONS)
    for figure, metric in (
        (result.auc, metrics.roc_auc_score),
        (result.average_precision, metrics.average_precision_score),
    ):
        assert figure.value == approx(
            metric(frame.is_fraud, frame.weaker) - metric(frame.is_fraud, frame.risk)
        )
        assert figure.high < 0
    assert result.verdict == result.f1.verdict == result.groups["web"].auc.verdict == "b is better"
    assert "risk is better" in str(result)
    cut = amlfast.compare(path, "weaker", "risk", threshold=(3, 0.3), **OPTIONS)
    f1 = [metrics.f1_score(frame.is_fraud, flagged) for flagged in (frame.weaker >= 3, frame.risk >= 0.3)]
    assert cut.f1.value == approx(f1[0] - f1[1])
    assert amlfast.compare(path, "risk", "risk", **OPTIONS).verdict == "no clear difference"
    assert amlfast.evaluate(path, scores="weaker", baseline="risk", **OPTIONS).next_step.startswith(
        "Keep the baseline"
    )


def test_the_difference_in_auc_has_delongs_error(frame):
    labels = frame.is_fraud.to_numpy(bool)
    wins = [
        np.sign(each[labels, None] - each[~labels]) / 2
        for each in (frame.weaker.to_numpy(), frame.risk.to_numpy())
    ]
    gap = wins[0] - wins[1]
    delong = np.sqrt(gap.mean(axis=1).var() / labels.sum() + gap.mean(axis=0).var() / (~labels).sum())
    assert amlfast.compare(labels, frame.weaker, frame.risk).auc.standard_error == approx(delong, rel=0.15)


def test_a_threshold_from_one_window_is_tested_on_the_next(frame, path):
    cut = amlfast.choose_threshold(path, "weaker", schema=SCHEMA, until="2024-02-01")
    early = frame[frame["at"] < "2024-02-01"]
    assert cut.value == amlfast.choose_threshold(early.is_fraud, early.weaker).value
    assert (
        amlfast.evaluate(path, scores="weaker", threshold=cut, since="2024-02-01", **OPTIONS).reused_rows == 0
    )
    with pytest.raises(amlfast.DataError, match="these very rows"):
        amlfast.evaluate(path, scores="weaker", threshold=cut, until="2024-01-25", **OPTIONS)


def test_many_groups_are_scored_and_those_that_matter_are_shown():
    groups = np.append(np.arange(40_000) % 19_999, [19_999] * 40)
    labels = np.append(np.arange(40_000) < 3000, [True] * 40)
    result = amlfast.evaluate(labels, labels & (groups < 19_999), groups=groups, bootstrap=50)
    assert (len(result.groups), result.groups[12_345].rows) == (20_000, 2)
    assert "19999 has a clearly lower recall" in str(result)
    assert len(str(result).splitlines()) < 250


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": "rsik"}, 'needs a column "rsik".*"risk"'),
        ({"scores": "segment"}, 'column "segment", row [0-9,]+: the score ".*" is not a number'),
        ({"predictions": "risk"}, "If they are scores"),
        ({"scores": [1, 2]}, "2 values for 12,000 rows"),
        ({"scores": "risk", "period": "day"}, "needs rows with a time"),
    ],
)
def test_what_a_source_cannot_give(path, options, message):
    with pytest.raises(amlfast.AmlfastError, match=message):
        amlfast.evaluate(path, **options)


def test_a_frame_keeps_its_pandas_index(frame):
    rows = frame[:500].sample(frac=1, random_state=0)
    result = amlfast.evaluate(rows, scores=rows.risk, threshold=0.3, bootstrap=50)
    assert [row["index"] for row in result.missed] == list(
        rows.index[(rows.is_fraud == 1) & (rows.risk < 0.3)]
    )
    with pytest.raises(amlfast.DataError, match="another order"):
        amlfast.evaluate(rows, scores=frame.risk[:500])


def test_answers_by_id_for_a_file(tmp_path):
    (tmp_path / "truth.csv").write_text("ID,Is Fraud\nb,1\na,0\nc,1\n")
    result = amlfast.evaluate(tmp_path / "truth.csv", {"a": "no", "b": "no"})
    assert (result.tn, result.unanswered, result.to_dict()["missed"]) == (1, 1, ["b"])


def test_on_the_command_line(frame, path, tmp_path, capsys):
    (schema := tmp_path / "schema.json").write_text(json.dumps(SCHEMA))

    def run(command, line):
        assert (
            main(
                [
                    command,
                    str(path),
                    *line.split(),
                    "--schema",
                    str(schema),
                    "--base-rate",
                    "observed",
                    "--json",
                ]
            )
            == 0
        )
        return json.loads(capsys.readouterr().out)

    saved = run("evaluate", "--scores risk --top-k 10 --period month --no-cluster --fprs 0.1 0.2")
    assert saved["auc"]["value"] == approx(metrics.roc_auc_score(frame.is_fraud, frame.risk))
    assert (saved["data"]["independent"], list(saved["recall_at_fpr"]), len(saved["periods"])) == (
        "rows",
        ["0.1", "0.2"],
        2,
    )
    assert run("compare", "risk weaker --threshold 0.3 3")["f1"]["verdict"] == "a is better"


def test_folds_by_group_and_against_a_second_model(frame):
    folds = [frame[at::5] for at in range(5)]
    ours, theirs = (
        [
            amlfast.evaluate(rows.is_fraud, scores=rows[name], groups=rows.segment, bootstrap=50)
            for rows in folds
        ]
        for name in ("risk", "weaker")
    )
    summary = amlfast.summarize(ours, against=theirs)
    own = [run.groups["atm"].auc.value for run in ours]
    assert (summary.groups["atm"]["auc"].mean, summary.groups["atm"]["auc"].minimum) == approx(
        (np.mean(own), min(own))
    )
    gaps, auc = (
        [a.auc.value - b.auc.value for a, b in zip(ours, theirs, strict=True)],
        summary.differences["auc"],
    )
    error = np.std(gaps, ddof=1) * np.sqrt(1 / 5 + 1 / 4)
    assert auc.p_value == approx(2 * stats.t.sf(np.mean(gaps) / error, 4), rel=1e-3)
    assert (auc.low, auc.high) == approx(stats.t.interval(0.95, 4, np.mean(gaps), error), rel=1e-3)
    assert auc.verdict == "a is better"
    assert "Two models" in str(summary)
    assert json.loads(summary.to_json(identifiers=True))["groups"]["atm"]["auc"]["runs"] == 5
    with pytest.raises(amlfast.DataError, match="same rows"):
        amlfast.summarize(ours, against=theirs[::-1])


def test_parquet_and_frames_give_what_csv_gives(frame, path, tmp_path):
    def figures(source):
        result = amlfast.evaluate(
            source, scores="risk", threshold=0.7, groups="segment", period="week", top_k=5, **OPTIONS
        )
        plain = amlfast.evaluate(source, scores="risk", **OPTIONS)
        return result.parts(), result.groups["web"].auc, list(result.periods), plain.parts()

    frame.to_parquet(tmp_path / "scored.parquet")
    assert figures(tmp_path / "scored.parquet") == figures(frame) == figures(path)
    frame.astype({"risk": "float32"}).to_parquet(tmp_path / "narrow.parquet")
    narrow = amlfast.evaluate(tmp_path / "narrow.parquet", scores="risk", threshold=0.7, **OPTIONS)
    assert narrow.tp + narrow.fp == (frame.risk >= 0.7).sum()
    assert amlfast.evaluate(frame, scores="risk", bootstrap=50).auc.value == figures(path)[0]["auc"].value
