"""An evaluation, written up as the record of an experiment."""

from collections.abc import Hashable, Mapping, Sequence
from operator import attrgetter

from amlfast.reports.document import Block, Bullets, Document, Figures, Paragraph, Section, Table
from amlfast.reports.masking import private
from amlfast.scoring.inputs.base_rates import source_name
from amlfast.scoring.results import advice, charts, display
from amlfast.scoring.results.experiment import Evidence, Experiment
from amlfast.scoring.results.mistakes import Mistakes
from amlfast.scoring.results.provenance import Provenance, versions
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics.groups import FEW_ROWS, Contrast, GroupScorecard
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.wording import counted, shortened

_ROWS_SHOWN, _COLUMNS_SHOWN, _REPLY_SHOWN = 20, 14, 300
_GROUPS_SHOWN, _PERIODS_SHOWN = 30, 62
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


def experiment_record(result: Experiment, evidence: Evidence) -> Document:
    provenance = evidence.provenance
    in_use: list[Block] = [
        Paragraph(advice.deployment(result)),
        Figures(charts.precision_by_base_rate(result, evidence.counted, provenance.bootstrap)),
    ]
    mistakes = [
        _mistakes("Missed", result.fn, evidence.missed, evidence.features),
        _mistakes("Falsely flagged", result.fp, evidence.false_alarms, evidence.features),
    ]
    return Document(
        f"Evaluation of {result.name}",
        [
            Section("", [Paragraph(advice.headline(result, provenance), prominent=True)]),
            Section("Experiment", [_experiment(result, provenance)]),
            *_audit(result),
            Section("Scores", _scores(result, evidence)),
            *_groups(result),
            *_periods(result),
            Section("Why these metrics", [Bullets(_WHY)], detail=True),
            *(
                [Section("Missed and falsely flagged rows", mistakes, detail=True)]
                if result.has_answers
                else []
            ),
            Section("In deployment", in_use),
            Section("Next step", [Paragraph(advice.next_step(result, provenance.bootstrap.level))]),
            *([Section("Prompt", [Paragraph(result.judge["prompt"])], detail=True)] if result.judge else []),
            Section("To repeat this", [_repeat(provenance)], detail=True),
        ],
    )


def _scores(result: Experiment, evidence: Evidence) -> list[Block]:
    cards: list[tuple[str, Scorecard]] = [(result.name, result), ("All normal", result.all_normal)]
    if baseline := result.baseline:
        cards.insert(
            1, (f"{baseline.name} (baseline)" if baseline.name == result.name else baseline.name, baseline)
        )
    blocks = display.metric_tables(cards, result.base_rate)
    if baseline and (table := display.difference_table(baseline.gap, {}, result.name, cards[1][0])).rows:
        blocks += [
            table,
            Paragraph(f"Verdict: {display.explain_verdict(baseline.gap, result.name, cards[1][0])}"),
        ]
    elif baseline:
        blocks.append(
            Paragraph("One has only scores and the other only answers, so a test needs a threshold.")
        )
    plots = [
        *charts.metric_intervals(cards, observed=result.base_rate.observed),
        *charts.confusion(result),
        *charts.curves(result, evidence.counted),
        *charts.reliability(result),
    ]
    return [*blocks, Paragraph(display.describe_intervals(evidence.provenance)), Figures(plots)]


def _experiment(result: Experiment, provenance: Provenance) -> Table:
    data = f"{counted(result.rows, 'row')}: {result.positives:,} suspicious, {result.negatives:,} normal"
    split = result.split or "not stated"
    if sample := provenance.sample:
        data += f", drawn from {source_name(sample)} with seed {sample['seed']}"
    elif provenance.source:
        data += f", in {provenance.source['name']}"
    options = (provenance.sample or provenance.source or {}).get("options", {})
    if window := [f"{edge} {options[edge]}" for edge in ("since", "until") if edge in options]:
        split += f"; rows {' and '.join(window)}"
    rows = [["Data", data], ["Split", split], ["Model", result.name]]
    if judge := result.judge:
        settings = "".join(f", {name} {value}" for name, value in judge["settings"].items())
        rows.append(
            [
                "Judge",
                f"{judge['model']}{settings}; {judge['input_tokens']:,} tokens in and "
                f"{judge['output_tokens']:,} out",
            ]
        )
    if causes := result.unanswered_causes:
        rows.append(["Unanswered", ", ".join(f"{count:,} {cause}" for cause, count in causes.items())])
    if isinstance(cut := result.threshold, Threshold):
        rows.append(["Threshold", f"{cut.value:g}, chosen for {cut.goal} on {counted(cut.rows, 'row')}"])
        if result.reused_rows:
            about = "" if sample and cut.blind_ids else "about "
            rows.append(
                [
                    "Warning",
                    f"{about}{result.reused_rows:,} of these rows also chose the threshold, which "
                    "flatters it",
                ]
            )
    elif cut is not None:
        rows.append(["Threshold", f"{cut:g}, given as a number; where it was chosen is not known"])
    rows.append(["Baseline", f"{result.baseline.name}, and all normal" if result.baseline else "all normal"])
    rows.append(
        ["Leakage audit", f"{result.audit.sides}. {result.audit.summary}" if result.audit else "not run"]
    )
    return Table([], rows)


def _audit(result: Experiment) -> list[Section]:
    if (audit := result.audit) is None or (audit.ok and audit.covers_sample is False):
        return []
    findings = Bullets([f"{title}, {text}" for title, text in audit.findings])
    return [Section("Leakage audit", [findings], detail=audit.ok)]


def _slice_table(
    result: Experiment,
    cards: Mapping[Hashable, GroupScorecard],
    noun: str,
    caption: str,
    paths: list[str],
    *,
    counts: bool = False,
) -> Table:
    paths = display.measured(result, paths)
    rows = [
        [
            f"{shortened(name)} *" if card.too_small else shortened(name),
            *([f"{card.rows:,}", f"{card.positives:,}"] if counts else []),
            *(display.cell(attrgetter(path)(card)) for path in paths),
        ]
        for name, card in cards.items()
    ]
    return Table(
        [noun, *(["Rows", "Positives"] if counts else []), *map(display.title, paths)], rows, caption=caption
    )


def _slice_tables(result: Experiment, cards: Mapping[Hashable, GroupScorecard], noun: str) -> list[Block]:
    caption = "At each one's own base rate" if result.base_rate.observed else "On this sample only"
    paths = ["sample.alert_rate", "sample.error_rate"] if result.has_answers else ["sample.average_precision"]
    blocks: list[Block] = [
        _slice_table(result, cards, noun, "At any base rate", display.PORTABLE),
        _slice_table(result, cards, noun, caption, paths, counts=True),
    ]
    if any(card.too_small for card in cards.values()):
        blocks.append(
            Paragraph(
                f"A * marks one too small to judge on one class or both: under {FEW_ROWS} answered "
                "rows of it."
            )
        )
    return blocks


def _groups(result: Experiment) -> list[Section]:
    if not result.groups:
        return []
    names = result.group_names()
    cards: dict[Hashable, GroupScorecard] = {
        names[name]: result.groups[name] for name in result.groups.foremost(_GROUPS_SHOWN)
    }
    noun = result.grouped_by or "Group"
    blocks = _slice_tables(result, cards, noun)
    if len(cards) < len(result.groups):
        blocks.append(
            Paragraph(
                f"Of {len(result.groups):,} groups, these {len(cards)} differ from the others or hold "
                "the most mistakes."
            )
        )
    if claims := result.groups.claims():
        blocks.append(
            Bullets(
                [
                    _claim(names[name], metric, contrast)
                    for name, metric, contrast in claims
                    if names[name] in cards
                ]
            )
        )
    elif result.groups.tested:
        blocks.append(Paragraph("There is no clear difference between the groups."))
    else:
        blocks.append(Paragraph("There are too few rows to test for a difference between the groups."))
    more: list[Block] = [
        Paragraph("The dashed line is the figure over all rows, and a faint bar has too few rows behind it."),
        Figures(charts.slice_intervals(result, cards, "group")),
    ]
    if result.population and result.has_answers:
        paths = ["population.precision", "population.alerts_per_10k"]
        more.append(
            _slice_table(result, cards, noun, "In the population, at each group's own base rate", paths)
        )
    return [Section("Groups", blocks), Section("Groups in detail", more, detail=True)]


def _periods(result: Experiment) -> list[Section]:
    if not result.periods:
        return []
    cards = {name: result.periods[name] for name in list(result.periods)[-_PERIODS_SHOWN:]}
    blocks = _slice_tables(result, cards, "Period")
    if len(cards) < len(result.periods):
        blocks.append(Paragraph(f"These are the last {len(cards)} of {len(result.periods):,} periods."))
    figures = {name: display.further_figures(card) for name, card in cards.items()}
    titles = list(display.further_figures(result))
    rows = [
        [str(name), *(display.cell(own[title]) if title in own else "" for title in titles)]
        for name, own in figures.items()
    ]
    more: list[Block] = [Figures(charts.slice_intervals(result, cards, "period"))]
    if titles:
        more.append(Table(["Period", *titles], rows, caption="Further figures"))
    return [Section("Periods", blocks), Section("Periods in detail", more, detail=True)]


def _claim(name: Hashable, metric: str, contrast: Contrast) -> str:
    return (
        f"{shortened(name)} has a clearly {contrast.verdict} {_SHORT[metric]} than the other groups "
        "together: "
        f"{display.number(contrast.value)} against {display.number(contrast.others)} "
        f"(adjusted p {display.p_value(contrast.p_adjusted)})."
    )


def _cell(name: str, value: object) -> str:
    return f"{value:.4g}" if name == "score" and isinstance(value, float) else shortened(value)


def _mistakes(kind: str, count: int, mistakes: Mistakes, features: Sequence[str] | None) -> Block:
    if not (rows := mistakes.rows(_ROWS_SHOWN)):
        return Paragraph(f"{kind}: none.")
    names = dict.fromkeys(
        name for name in ("id", "position", "score", *(features or rows[0])) if name in rows[0]
    )
    shown = [name for name in names if name not in ("label", "predicted", "reply")][:_COLUMNS_SHOWN]
    cells = [[_cell(name, mistakes.shown(name, row[name])) for name in shown] for row in rows]
    if any("reply" in row for row in rows):
        shown.append("reply")
        for line, row in zip(cells, rows, strict=True):
            line.append(shortened(" ".join(str(private(row.get("reply")) or "").split()), _REPLY_SHOWN))
    first = f", of which the first {len(rows)}" if count > len(rows) else ""
    return Table(shown, cells, caption=f"{kind}: {counted(count, 'row')}{first}")


def _repeat(provenance: Provenance) -> Table:
    rows = [["Sample SHA-256", provenance.sample["sha256"]]] if provenance.sample else []
    rows += [
        ["Source", f"{source['name']}: {source['bytes']:,} bytes, CRC-32 {source['crc32']}"]
        for source in (provenance.sample or provenance.source or {}).get("sources", [])[:_ROWS_SHOWN]
    ]
    options = ", ".join(f"{name}={value!r}" for name, value in provenance.options.items() if value != [])
    libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
    return Table([], [*rows, ["Options", options], ["Versions", libraries]])
