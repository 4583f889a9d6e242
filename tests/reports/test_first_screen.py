"""What an evaluation's report says first, what it leaves out, and what it may show of a judge."""

import json
from pathlib import Path

import pytest

import amlfast
from amlfast.reports.axes import fitted, natural_order
from amlfast.reports.document import Figures, KeyFigures, Table

LABELS = [1] * 150 + [0] * 150


def answers(found, false_alarms):
    return [1] * found + [0] * (150 - found) + [1] * false_alarms + [0] * (150 - false_alarms)


def blocks(result, kind):
    return [
        block for section in result.document().sections for block in section.blocks if isinstance(block, kind)
    ]


def key_figures(result):
    return {each.label: each.value for each in blocks(result, KeyFigures)[0].figures}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    made = amlfast.synth(
        tmp_path_factory.mktemp("first") / "synthetic.csv", rows=20_000, base_rate=0.02, seed=1
    )
    return amlfast.sample(made.path, 42, history=2)


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ((100, 60), "Model is worse than the baseline. It finds fewer of the real cases: 67% against 87%."),
        ((148, 3), "Model is better than the baseline."),
        ((130, 16), "Model is not shown to be better than the baseline."),
        ((100, 2), "Model is a trade-off against the baseline."),
    ],
)
def test_it_opens_with_the_verdict(own, said):
    result = amlfast.evaluate(LABELS, answers(*own), baseline=answers(130, 15), base_rate=0.001)
    assert result.document().sections[0].blocks[0].text.startswith(said)


def test_the_key_figures():
    result = amlfast.evaluate(LABELS, answers(120, 15), base_rate=0.001)
    # (0.8 * 0.001 + 0.1 * 0.999) / (0.8 * 0.001) = 125.9
    assert list(key_figures(result).values()) == ["80%", "20%", "10%", "126"]
    assert len(str(result).splitlines()) < 25
    assert key_figures(amlfast.evaluate(LABELS, answers(120, 0), base_rate=0.001))[
        "Alerts per real case"
    ].startswith("at most")
    assert key_figures(amlfast.evaluate(LABELS, answers(0, 9), base_rate=0.001))[
        "Alerts per real case"
    ].startswith("at least")
    assert "Alerts per real case" not in key_figures(amlfast.evaluate(LABELS, answers(120, 15)))


def test_the_limits(drawn):
    result = amlfast.evaluate(drawn, [None, *drawn.labels[1:]])
    starts = [
        "Unanswered",
        "Too few normal rows",
        "The date predicts the label",
        "No baseline",
        "No leakage audit",
    ]
    assert [text.partition(":")[0] for text in result.limits] == starts
    assert result.odd_periods[0].first == "2022-09-11"
    early = amlfast.sample(drawn.protected_paths[0], 42, until="2022-09-10")
    assert not amlfast.evaluate(early, early.labels).odd_periods


@pytest.mark.parametrize("given", [answers(120, 15), answers(0, 0), LABELS, [None] * 300], ids=range(4))
def test_what_does_not_apply_is_left_out(given):
    kinds = ["fan-out", "cycle"] * 75 + [None] * 150
    result = amlfast.evaluate(LABELS, given, groups=kinds, base_rate=0.001)
    text, tables = result.to_markdown(identifiers=True), blocks(result, Table)
    assert "fan-out" in text
    assert not any(word in text for word in ("(missing)", "undefined", " nan"))
    assert all(table.rows and set(row[1:]) != {"n/a"} for table in tables for row in table.rows)
    assert len({str(table.rows) for table in tables}) == len(tables)
    plots = [plot for block in blocks(result, Figures) for plot in block.plots]
    assert all(getattr(plot, "intervals", True) and getattr(plot, "lines", True) for plot in plots)


def test_a_reply_is_shown_only_if_the_judge_read_a_blind_case(drawn, tmp_path):
    def judged(cases, log, **options):
        replies = amlfast.judge(
            cases, lambda prompt: "Normal. <b>Quite</b> usual.", tmp_path / log, **options
        )
        return amlfast.evaluate(drawn, replies.log)

    for result in (judged(drawn, "a.jsonl"), judged(drawn, "b.jsonl", max_chars=400)):
        page = result.to_html()
        assert all(
            text in page for text in ("&lt;b&gt;Quite", "as the judge read it", "Transaction to judge")
        )
        assert result.missed[0]["from_account"] not in page
        assert "Quite" in result.to_json()
    own = judged([case | {"input": case["input"] + " of Ann Lee"} for case in drawn.cases()], "c.jsonl")
    assert "Quite" not in own.to_html() + own.to_json()
    assert "Transaction to judge" in own.to_html()
    assert "Quite" in own.to_html(identifiers=True)


def test_a_case_with_a_card_in_a_declared_text_is_hidden_with_its_reply(drawn, tmp_path):
    text = drawn.protected_paths[0].read_text().replace(",ACH,", ",ACH to 4000123456780001,")
    (source := tmp_path / "cards.csv").write_text(text)
    cards = amlfast.sample(source, 1, 20)
    replies = amlfast.judge(
        cards,
        lambda prompt: f"Normal. It went to {'1000876543210004' if '4000' in prompt else 'a shop'}.",
        tmp_path / "a.jsonl",
    )
    result = amlfast.evaluate(cards, replies)
    assert "1000876543210004" in result.to_json(identifiers=True)
    assert not any(card in result.to_html() + result.to_json() for card in ("400012345", "543210004"))


@pytest.mark.parametrize(
    ("column", "is_named"),
    [
        ("segment", True),
        ("Merchant Category", True),
        ("countryCode", True),
        ("holder", False),
        ("product_owner", False),
    ],
)
def test_the_groups_of_an_ordinary_category_keep_their_names(column, is_named):
    rows = [{"label": label, column: ("Retail", "Private")[at % 2]} for at, label in enumerate(LABELS)]
    assert ("Retail" in amlfast.evaluate(rows, answers(120, 15), groups=column).to_markdown()) is is_named


def test_months_come_in_order_and_a_log_axis_fits():
    months = ["Nov 2023", "December 2023", "Jan 2024", "Feb 2024"]
    assert sorted(set(months), key=natural_order) == months
    text = amlfast.evaluate(LABELS, answers(120, 15), groups=["Apr", "Jan", "Jan", "Feb"] * 75).to_markdown(
        identifiers=True
    )
    assert text.index("| Jan") < text.index("| Feb") < text.index("| Apr")
    assert list(fitted([0.011, 0.14], log=True).ticks.values()) == ["0.01", "0.02", "0.05", "0.1", "0.2"]


def test_notes_tell_runs_apart_and_released_reports_are_summarized(tmp_path):
    notes = {"prompt": "v2", "seeds": (1, 2)}
    labels, groups = [1] * 20 + [0] * 20, ["ACH", "Cash"] * 20
    result = amlfast.evaluate(labels, labels, groups=groups, base_rate=0.001, notes=notes)
    result.save(new := tmp_path / "new.json", identifiers=True)
    assert json.loads(new.read_text())["notes"] == {"prompt": "v2", "seeds": [1, 2]}
    released = sorted((Path(__file__).parent / "released").glob("*.json"))
    summary = amlfast.summarize([*released, new])
    assert summary["recall"].mean == pytest.approx((0.8 + 0.6 + 1) / 3)
    assert summary.groups["ACH"]["fpr"].maximum == pytest.approx(0.2)
    assert "Run 3: prompt: v2" in summary.to_markdown()
    assert amlfast.summarize(released).differences["recall"].value == pytest.approx(0.2)
