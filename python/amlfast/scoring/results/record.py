"""An evaluation, written up as the record of an experiment."""

from operator import attrgetter

from amlfast.reports.document import Block, Bullets, Document, Figures, Paragraph, Section, Table
from amlfast.scoring.inputs.truth import source_name
from amlfast.scoring.results import advice, charts, display
from amlfast.scoring.results.experiment import Experiment
from amlfast.scoring.results.provenance import versions
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics.groups import FEW_ROWS, GroupScorecard
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.wording import counted, shortened

_ROWS_SHOWN, _COLUMNS_SHOWN = 20, 14
_SHORT = {"recall": "recall", "fpr": "FPR", "auc": "AUC"}
_WHY = (
    "Recall, the false positive rate and ROC AUC are each measured within the classes, so they "
    "carry over from "
    "a balanced sample to the population.",
    "Precision, F1 and the alert volume depend on how rare suspicious rows are. The figures at the base rate "
    "are the ones that a deployment would see. Those on this sample serve only to compare runs on "
    "the same rows.",
    "Accuracy rewards flagging nothing when suspicious rows are rare, which is why the all-normal "
    "rule stands "
    "beside every figure.",
    "The intervals cover the luck of the draw. They do not cover wrong labels, drift, or a model that was "
    "tuned on these rows.",
)


def experiment_record(result: Experiment) -> Document:
    cards: list[tuple[str, Scorecard]] = [(result.name, result), ("All normal", result.all_normal)]
    if result.baseline:
        cards.insert(
            1, (result.baseline.name + " (baseline)" * (result.baseline.name == result.name), result.baseline)
        )
    scores = display.metric_tables(cards, result.base_rate)
    if result.baseline:
        scores.append(display.difference_table(result.baseline.gap, {}, result.name, cards[1][0]))
    scores.append(Paragraph(display.describe_intervals(result.options.bootstrap)))
    scores.append(
        Figures([*charts.metric_intervals(cards), charts.confusion(result), *charts.curves(result)])
    )
    in_use: list[Block] = [
        Paragraph(advice.deployment(result)),
        Figures(charts.precision_by_base_rate(result)),
    ]
    return Document(
        f"Evaluation of {result.name}",
        [
            Section("", [Paragraph(advice.headline(result), prominent=True)]),
            Section("Experiment", [_experiment(result)]),
            *_audit(result),
            Section("Scores", scores),
            *_groups(result),
            Section("Why these metrics", [Bullets(_WHY)], detail=True),
            Section(
                "Missed and falsely flagged rows",
                [_mistakes(result, True), _mistakes(result, False)],
                detail=True,
            ),
            Section("In deployment", in_use),
            Section("Next step", [Paragraph(advice.next_step(result))]),
            Section("To repeat this", [_repeat(result)], detail=True),
        ],
    )


def _experiment(result: Experiment) -> Table:
    data = f"{counted(result.rows, 'row')}: {result.positives:,} suspicious, {result.negatives:,} normal"
    split = result.split or "not stated"
    if (sample := result.truth.sample) is not None:
        data += f", drawn from {source_name(sample)} with seed {sample.seed}"
        options = sample.manifest["options"]
        if window := [f"{edge} {options[edge]}" for edge in ("since", "until") if edge in options]:
            split += f"; rows {' and '.join(window)}"
    rows = [["Data", data], ["Split", split], ["Model", result.name]]
    if isinstance(cut := result.threshold, Threshold):
        rows.append(["Threshold", f"{cut.value:g}, chosen for {cut.goal} on {counted(cut.rows, 'row')}"])
        if result.reused_rows:
            rows.append(
                [
                    "Warning",
                    f"{result.reused_rows:,} of these rows also chose the threshold, which flatters it",
                ]
            )
    elif cut is not None:
        rows.append(["Threshold", f"{cut:g}, given as a number; where it was chosen is not known"])
    rows.append(["Baseline", f"{result.baseline.name}, and all normal" if result.baseline else "all normal"])
    if (audit := result.audit) is None:
        return Table([], [*rows, ["Leakage audit", "not run"]])
    rows.append(["Leakage audit", f"{audit.sides}. {audit.summary}"])
    if audit.covers_sample is False:
        rows.append(["Warning", "this sample may hold rows besides the test rows that were audited"])
    return Table([], rows)


def _audit(result: Experiment) -> list[Section]:
    if result.audit is None:
        return []
    findings = Bullets([f"{title}, {text}" for title, text in result.audit.findings])
    return [Section("Leakage audit", [findings], detail=result.audit.ok)]


def _groups(result: Experiment) -> list[Section]:
    if not result.groups:
        return []

    def table(caption: str, paths: list[str], *, counts: bool = False) -> Table:
        paths = display.measured(result, paths)
        rows = [
            [
                shortened(name) + " *" * group.too_small,
                *([f"{group.rows:,}", f"{group.positives:,}"] if counts else []),
                *(display.cell(attrgetter(path)(group)) for path in paths),
            ]
            for name, group in result.groups.items()
        ]
        header = [
            result.grouped_by or "Group",
            *(["Rows", "Positives"] if counts else []),
            *map(display.title, paths),
        ]
        return Table(header, rows, caption=caption)

    blocks: list[Block] = [
        table("At any base rate", display.PORTABLE),
        table("On this sample only", ["sample.alert_rate", "sample.error_rate"], counts=True),
    ]
    if any(group.too_small for group in result.groups.values()):
        blocks.append(
            Paragraph(
                f"A * marks a group too small to judge on one class or both: under {FEW_ROWS} "
                "answered rows of it."
            )
        )
    claims = [claim for name, group in result.groups.items() for claim in _claims(shortened(name), group)]
    if claims:
        blocks.append(Bullets(claims))
    elif any(group.contrasts for group in result.groups.values()):
        blocks.append(Paragraph("There is no clear difference between the groups."))
    else:
        blocks.append(Paragraph("There are too few rows to test for a difference between the groups."))
    more: list[Block] = [
        Paragraph(
            f"The plots show up to {charts.GROUPS_PLOTTED} groups, largest first. The dashed line "
            "is the figure "
            "over all rows, and a faint bar has too few rows behind it."
        ),
        Figures(charts.group_intervals(result)),
    ]
    if result.population:
        more.append(
            table(
                "In the population, at each group's own base rate",
                ["population.precision", "population.alerts_per_10k"],
            )
        )
    return [Section("Groups", blocks), Section("Groups in detail", more, detail=True)]


def _claims(name: str, group: GroupScorecard) -> list[str]:
    return [
        f"{name} has a clearly {way} {_SHORT[metric]} than the other groups: "
        f"{display.number(group.contrasts[metric].value)} against "
        f"{display.number(group.contrasts[metric].others)} "
        f"(adjusted p {display.p_value(group.contrasts[metric].p_adjusted)})."
        for metric, way in group.differences.items()
    ]


def _mistakes(result: Experiment, positive: bool) -> Block:
    kind, count = ("Missed", result.fn) if positive else ("Falsely flagged", result.fp)
    rows = result.mistakes(positive=positive, limit=_ROWS_SHOWN)
    if not rows:
        return Paragraph(f"{kind}: none.")
    for row in rows:
        if isinstance(row.get("score"), float):
            row["score"] = f"{row['score']:.4g}"
    sample = result.truth.sample
    others = (sample.features if sample is not None else None) or rows[0]
    names = dict.fromkeys(name for name in ("id", "position", "score", *others) if name in rows[0])
    shown = [name for name in names if name not in ("label", "predicted")][:_COLUMNS_SHOWN]
    caption = f"{kind}: {counted(count, 'row')}" + (
        f", of which the first {len(rows)}" if count > len(rows) else ""
    )
    return Table(shown, [[shortened(row[name]) for name in shown] for row in rows], caption=caption)


def _repeat(result: Experiment) -> Table:
    rows = []
    if (sample := result.truth.sample) is not None:
        rows.append(["Sample SHA-256", sample.sha256])
        rows += [
            ["Source", f"{source['name']}: {source['bytes']:,} bytes, CRC-32 {source['crc32']}"]
            for source in sample.manifest["sources"][:_ROWS_SHOWN]
        ]
    options = ", ".join(
        f"{name}={value!r}" for name, value in result.options.to_dict().items() if value != []
    )
    libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
    return Table([], [*rows, ["Options", options], ["Versions", libraries]])
