"""No saved report holds a card number, a name or a street, unless it is asked to."""

import base64
import csv
import json
import re
from pathlib import Path

import pytest

import amlfast
from amlfast.cli import main
from amlfast.reports.masking import Phrase, account, distinct, masked, private, undeclared
from amlfast.reports.report import Report
from amlfast.scan.origins import shown_source
from amlfast.schemas.privacy import mask_of
from amlfast.schemas.schema import parse_schema, preset

# Every made-up card, name and street has one of these in it.
SECRETS = re.compile(r"400012345|4,000,123|4\.000123|Zebedee|Quillfeather|Larkspur")
pytestmark = pytest.mark.filterwarnings("ignore::amlfast.AmlfastWarning")


def transaction(number):
    person = number % 8
    # One person is mostly suspicious, which makes a rule on a name, and no leak.
    is_fraud = int((person == 0 and number % 5 != 0) or number % 37 == 0)
    return {
        "trans_date_trans_time": f"2020-01-{number // 40 + 1:02} 10:{number % 40:02}:00",
        "cc_num": 4000123456780000 + person,
        "merchant": f"Shop {number % 5} and Sons",
        "category": ["travel", "home", "food"][number % 3],
        "amt": 10.5 + number % 90,
        "first": f"Zebedee{person}",
        "last": f"Quillfeather{person}",
        "gender": "F",
        "street": f"{person} Larkspur Row",
        "city": "Town",
        "state": "TX",
        "zip": 70000 + person,
        "lat": 30.5,
        "long": -90.5,
        "city_pop": 1000,
        "job": "Baker",
        "dob": "1980-01-01",
        "trans_num": f"t{number:05}",
        "unix_time": 1_300_000_000 + number,
        "merch_lat": 30.1,
        "merch_long": -90.1,
        "is_fraud": is_fraud,
    }


def write(path, names):
    rows = [transaction(number) for number in range(800)]
    # A rejected cell, a row of the wrong length, and copies for the audit to find.
    rows[5]["is_fraud"] = "Zebedee Quillfeather"
    with open(path, "w", newline="") as file:
        lines = [[row[name] for name in names] for row in [*rows, *rows[:3]]]
        csv.writer(file).writerows([names.values(), ["4000123456780001", "1 Larkspur Row"], *lines])


OWN_NAMES = {"cc_num": "pan", "last": "holder", "street": "address", "amt": "amount", "is_fraud": "label"}


@pytest.fixture(scope="module", params=["sparkov", "no schema"])
def reports(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    names = {name: name for name in transaction(0)} if request.param == "sparkov" else OWN_NAMES
    write(source := folder / "in.csv", names)
    card, last, street, amount = (names[name] for name in ("cc_num", "last", "street", "amt"))
    drawn = amlfast.sample(source, 1, 60)
    # It is wrong on one person, so that the advice names a group.
    answers = [label and not row[last].endswith("0") for row, label in zip(drawn, drawn.labels, strict=True)]
    lenient = {"max_invalid": 0.1}
    parts = amlfast.split(source, folder / "parts", "stratified")
    audit = amlfast.audit(parts["train"], parts["test"], by="group", key=card)
    profile = amlfast.profile(source)
    judged = amlfast.judge(
        drawn, lambda case: f"{case}\nVerdict: normal", folder / "a.jsonl", columns=[street]
    )
    evaluations = [amlfast.evaluate(drawn, answers, groups=key) for key in (card, last, street)]
    found = [
        amlfast.check(source, max_invalid=0),
        profile,
        parts,
        amlfast.split(source, folder / "groups", "group", key=card, tolerance=1),
        audit,
        judged,
        amlfast.judge(drawn[:3], lambda case: "Zebedee?", folder / "b.jsonl", columns=[street]),
        *evaluations,
        amlfast.evaluate(drawn, judged, baseline=profile),
        amlfast.evaluate(drawn, answers, groups=[row[last] for row in drawn], cluster=card),
        amlfast.evaluate(list(drawn), answers, groups=card),
        amlfast.evaluate(source, scores=amount, threshold=50, groups=last, **lenient),
        amlfast.evaluate(parts["test"].path, scores=amount, threshold=50, groups=card, audit=audit),
        amlfast.compare(drawn, answers, profile, groups=street),
        amlfast.leaderboard(
            drawn, {"a": judged, "b": answers}, baseline=profile, groups=last, review=answers
        ),
        amlfast.leaderboard(drawn, [judged], groups=street),
        amlfast.agreement(answers, drawn.labels),
        amlfast.choose_threshold(drawn, [float(row[amount]) for row in drawn]),
        amlfast.plan(recall=0.8, fpr=0.01),
        amlfast.summarize(evaluations),
    ]
    return folder, found


def readable(path):
    """The file's text, and that of its plots."""
    text = path.read_text("utf-8")
    return text + "".join(base64.b64decode(plot).decode() for plot in re.findall('base64,([^"]*)', text))


@pytest.mark.parametrize("ending", ["html", "md", "json"])
def test_no_saved_report_holds_a_card_a_name_or_a_street(reports, ending):
    folder, found = reports
    leaks, shown = [], set()
    for number, report in enumerate(found):
        kind = type(report).__name__
        report.save(path := folder / f"{number}.{ending}")
        leaks += [(number, kind, line[:200]) for line in readable(path).splitlines() if SECRETS.search(line)]
        report.save(path, identifiers=True)
        if SECRETS.search(readable(path)):
            shown.add(kind)
    assert leaks == []
    assert shown >= {"Check", "Profile", "Audit", "Evaluation", "Comparison", "Answers", "Leaderboard"}
    assert not SECRETS.search((folder / "parts/manifest.json").read_text())


def test_every_kind_of_report_is_tried(reports):
    exported = [getattr(amlfast, name) for name in amlfast.__all__]
    kinds = {each for each in exported if isinstance(each, type) and issubclass(each, Report)}
    # A dry run is there to show a case's text.
    assert kinds - set(map(type, reports[1])) <= {amlfast.DryRun}


def test_a_masked_report_keeps_what_is_public_and_the_result_keeps_all(tmp_path):
    write(source := tmp_path / "in.csv", {name: name for name in transaction(0)})
    result = amlfast.evaluate(amlfast.sample(source, 1, 20), [0] * 40, groups="cc_num")
    text = result.to_markdown()
    assert all(each in text for each in ("Group 1 (…0000)", "| …0000 |", "travel", "identifiers=True"))
    assert result.to_dict()["groups"][0]["name"] == "4000123456780000"
    assert "Zebedee" in result.missed[0]["first"]


def test_the_command_masks_what_it_saves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("in.csv", OWN_NAMES)
    for flag, is_shown in (("", False), ("--identifiers", True)):
        assert (
            main(f"evaluate in.csv --scores amount --groups holder --max-invalid 0.1 -o a.md {flag}".split())
            == 0
        )
        assert bool(SECRETS.search(Path("a.md").read_text("utf-8"))) is is_shown


def test_masked_groups_are_not_matched_across_runs(tmp_path):
    runs = [amlfast.evaluate([0, 1] * 3, [0, 1] * 3, groups=list(groups)) for groups in ("aaaabb", "bbbbaa")]
    paths = [tmp_path / "1.json", tmp_path / "2.json"]
    for run, path in zip(runs, paths, strict=True):
        run.save(path)
    with pytest.warns(amlfast.AmlfastWarning, match="identifiers=True"):
        assert not amlfast.summarize(paths).groups
    for run, path in zip(runs, paths, strict=True):
        run.save(path, identifiers=True)
    assert list(amlfast.summarize(paths).groups) == ["a", "b"]


def test_a_schema_saved_before_its_preset_marked_columns():
    document = {key: value for key, value in preset("sparkov").document.items() if key != "personal"}
    with masked():
        shown = [
            mask_of(parse_schema(document), name)("Larkspur") for name in ("street", "category", "cc_num")
        ]
    assert shown == ["(hidden)", "Larkspur", "…spur"]


def test_masks_act_only_while_a_report_is_saved():
    phrase = Phrase(lambda: f"card {account(4000123456780001)}")

    def shown():
        values = [*map(undeclared, (12.5, 7, None, "Ann", 4000123456780001.0)), str(phrase)]
        return json.dumps([*values, *distinct("ab", private, "Group").values()], ensure_ascii=False)

    with masked():
        assert shown() == '[12.5, 7, null, "(hidden)", "…0001", "card …0001", "Group 1", "Group 2"]'
    assert shown() == '[12.5, 7, null, "Ann", 4000123456780001.0, "card 4000123456780001", "a", "b"]'


@pytest.mark.parametrize(
    "shard",
    ["card=400012345678000{}/a.csv", "holder=Zebedee {}/a.csv", "Zebedee {}/a.csv", "400012345678000{}.csv"],
)
def test_no_saved_report_holds_a_cell_that_is_in_a_shards_name(tmp_path, shard):
    for person in (0, 1):
        (path := tmp_path / "in" / shard.format(person)).parent.mkdir(parents=True, exist_ok=True)
        lines = (f"{row + person / 2},{int(row % 5 == 0)}\n" for row in range(200))
        path.write_text("risk,label\n1,2,3\n" + "".join(lines))
    source = tmp_path / "in" / ("**/*.csv" if shard.startswith("Z") else "")
    drawn = amlfast.sample(source, 1, 20)
    drawn.save(tmp_path / "sample.json")
    scores = [float(row["risk"]) for row in drawn]
    audit = amlfast.audit(drawn, source)
    found = [
        amlfast.check(source, max_invalid=0),
        amlfast.profile(source),
        amlfast.split(source, tmp_path / "parts"),
        audit,
        amlfast.evaluate(source, scores="risk", max_invalid=0.1, audit=audit),
        amlfast.evaluate(tmp_path / "sample.json", scores=scores),
        amlfast.compare(drawn, drawn.labels, [0] * 40),
        amlfast.leaderboard(drawn, {"a": drawn.labels, "b": [0] * 40}, audit=audit),
        amlfast.choose_threshold(drawn, scores),
    ]
    found.append(amlfast.summarize([found[5], amlfast.evaluate(drawn, scores=scores[::-1])]))
    for report in found:
        assert not SECRETS.findall(report.to_html() + report.to_markdown() + report.to_json()), type(report)
    for report in found[:8]:
        whole = report.to_markdown(identifiers=True) + report.to_json(identifiers=True)
        assert SECRETS.search(whole), type(report)
    assert list(amlfast.verify(tmp_path / "sample.json")) == list(drawn)
    audit.save(tmp_path / "audit.json")
    again = amlfast.evaluate(source, scores="risk", max_invalid=0.1, audit=tmp_path / "audit.json")
    assert again.audit.covers_sample


def test_a_saved_record_keeps_periods_and_the_way_to_the_source():
    entry = {
        "name": "day=20240131/a_20240131.csv",
        "url": "s3://bank/rows/holder=Ann Lee/day=20240131/a_20240131.csv",
        "partition": {"holder": "Ann Lee", "day": "20240131"},
    }
    record = {"name": "all.zip/2024/ann@example.com.csv", "sources": [entry]}
    assert shown_source(record) == record
    with masked():
        assert shown_source(record) == {
            "name": "all.zip/2024/(hidden)",
            "sources": [json.loads(json.dumps(entry).replace("Ann Lee", "(hidden)"))],
        }


def test_no_saved_report_holds_a_stray_cell_among_the_currencies(tmp_path):
    currencies = ["Euro", "Zebedee@example.com", "Larkspur@example.com", "4000123456780001"]
    lines = (
        f"2024-01-0{row % 3 + 1},a{row % 7},{row + 1},{currencies[row % 4]},{int(row % 5 == 0)}\n"
        for row in range(400)
    )
    (source := tmp_path / "in.csv").write_text("day,payer,paid,currency,label\n" + "".join(lines))
    options = {"time": "day", "sender": "payer", "amount": "paid", "threshold": 200}
    result = amlfast.evaluate(source, scores="paid", **options)
    for report in (result, amlfast.compare(source, "paid", "paid", **options)):
        assert not SECRETS.findall(report.to_html() + report.to_markdown() + report.to_json())
    assert "Amount recall, Euro" in result.to_markdown()
    assert len(json.loads(result.to_json())["amount_recall"]["by_currency"]) == 4
    assert set(result.to_dict()["amount_recall"]["by_currency"]) == set(currencies)
