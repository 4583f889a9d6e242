"""An evaluation as a report: the first screen, the groups, the mistakes, and then the method and record."""

from collections.abc import Sequence

from amlfast.reports.document import (
    Block,
    Bullets,
    Document,
    Excerpt,
    Excerpts,
    Figures,
    Paragraph,
    Section,
    Table,
)
from amlfast.reports.masking import HIDDEN
from amlfast.scan.origins import shown_name
from amlfast.scoring.inputs.base_rates import source_name
from amlfast.scoring.results import advice, charts, designs, display
from amlfast.scoring.results.experiment import Evidence, Experiment
from amlfast.scoring.results.first_screen import first_screen, named_cards
from amlfast.scoring.results.mistakes import Mistakes
from amlfast.scoring.results.provenance import Provenance, versions
from amlfast.scoring.results.slices import group_sections, period_sections
from amlfast.scoring.results.threshold import Threshold
from amlfast.wording import counted, shortened

_ROWS_SHOWN, _CASES_SHOWN, _COLUMNS_SHOWN = 20, 10, 14
_REPLY_IN_A_CELL, _REPLY_SHOWN = 300, 1500
WHY = Bullets(
    [
        "Recall is the share of real cases found, and the false positive rate that of normal rows flagged. "
        "Like ROC AUC, they carry over from a balanced sample to the population.",
        "Precision, F1 and the alert volume depend on how rare suspicious rows are. The figures at the "
        "base rate are what a deployment would see. Those on a sample serve only to compare runs on it.",
        "Accuracy rewards flagging nothing when suspicious rows are rare.",
        "The intervals cover the luck of the draw. They do not cover wrong labels, drift, or a model that "
        "was tuned on these rows.",
    ],
    caption="Why these metrics",
)


def experiment_record(result: Experiment, evidence: Evidence) -> Document:
    provenance = evidence.provenance
    sections = [
        first_screen(result, evidence),
        *designs.sections(result),
        *group_sections(result),
        *period_sections(result),
        *mistake_sections(result, evidence),
        Section("All figures", _all_figures(result, evidence), detail=True),
        Section("Method", _method(result, provenance), detail=True),
        Section("Record", record(provenance), detail=True),
    ]
    return Document(f"Evaluation of {display.short_name(result.name)}", sections)


def _all_figures(result: Experiment, evidence: Evidence) -> list[Block]:
    cards = named_cards(result)
    blocks: list[Block] = [
        Paragraph(advice.deployment(result)),
        *display.metric_tables([*cards, ("All normal", result.all_normal)], result.base_rate),
    ]
    if result.baseline:
        table = display.difference_table(
            result.baseline.gap, {}, display.short_name(result.name), "the baseline"
        )
        blocks += [table] if table.rows else []
    plots = [
        *charts.confusion(result),
        *charts.precision_by_base_rate(result, evidence.counted, evidence.provenance.bootstrap),
        *charts.precision_and_recall(result, evidence.counted),
        *charts.reliability(result),
    ]
    return [*blocks, Figures(plots)]


def _method(result: Experiment, provenance: Provenance) -> list[Block]:
    rows = [*data_rows(result, provenance), ["Model", result.name], *judge_rows(result)]
    if tokens := tokens_cell(result):
        rows.append(["Tokens", tokens])
    if result.baseline:
        rows.append(["Baseline", result.baseline.name])
    blocks: list[Block] = [Table([], rows), *audit_findings(result)]
    if result.judge:
        blocks.append(Excerpts([Excerpt("The judge's prompt", {"": result.judge["prompt"]})]))
    return [*blocks, Paragraph(display.describe_intervals(provenance)), WHY]


def data_rows(result: Experiment, provenance: Provenance) -> list[list[str]]:
    data = f"{counted(result.rows, 'row')}: {result.positives:,} suspicious, {result.negatives:,} normal"
    split = result.split or "not stated"
    if sample := provenance.sample:
        data += f", drawn from {shown_name(source_name(sample))} with seed {sample['seed']}"
    elif provenance.source:
        data += f", in {shown_name(provenance.source['name'])}"
    options = (provenance.sample or provenance.source or {}).get("options", {})
    if window := [f"{edge} {options[edge]}" for edge in ("since", "until") if edge in options]:
        split += f"; rows {' and '.join(window)}"
    audit = f"{result.audit.sides}. {result.audit.summary}" if result.audit else "not run"
    return [["Data", data], ["Split", split], ["Leakage audit", audit]]


def judge_rows(result: Experiment) -> list[list[str]]:
    rows = []
    if judge := result.judge:
        settings = "".join(f", {name} {value}" for name, value in judge["settings"].items())
        rows.append(["Judge", f"{judge['model']}{settings}"])
    if isinstance(cut := result.threshold, Threshold):
        rows.append(["Threshold", f"{cut.value:g}, chosen for {cut.goal} on {counted(cut.rows, 'row')}"])
    elif cut is not None:
        rows.append(["Threshold", f"{cut:g}, given as a number; where it was chosen is not known"])
    return rows


def tokens_cell(result: Experiment) -> str:
    """Empty unless a server counted them."""
    judge = result.judge
    if not (judge and (judge["input_tokens"] or judge["output_tokens"])):
        return ""
    return f"{judge['input_tokens']:,} in, {judge['output_tokens']:,} out"


def audit_findings(result: Experiment) -> list[Block]:
    if (audit := result.audit) is None or (audit.ok and audit.covers_sample is False):
        return []
    return [Bullets([f"{title}, {text}" for title, text in audit.findings], caption="Leakage audit")]


def mistake_sections(result: Experiment, evidence: Evidence, heading: str = "Mistakes") -> list[Section]:
    kinds = [("Missed", result.fn, evidence.missed), ("Falsely flagged", result.fp, evidence.false_alarms)]
    blocks = [
        _with_cases(kind, count, mistakes) or _as_rows(kind, count, mistakes, evidence.features)
        for kind, count, mistakes in kinds
        if count
    ]
    return [Section(heading, blocks, detail=True)] if blocks else []


def _caption(kind: str, count: int, shown: int) -> str:
    first = f", of which the first {shown}" if count > shown else ""
    return f"{kind}: {counted(count, 'row')}{first}"


def _with_cases(kind: str, count: int, mistakes: Mistakes) -> Excerpts | None:
    """For a judge that replied in words to the cases of a sample."""
    if not (mistakes.cases and mistakes.replies):
        return None
    excerpts = []
    positions = mistakes.positions[:_CASES_SHOWN].tolist()
    for row_id, position in zip(mistakes.ids(_CASES_SHOWN), positions, strict=True):
        if (case := mistakes.cases.at(position)) is None or case.mask(case.text) == HIDDEN:
            return None
        label = (
            "The case, as the judge read it"
            if case.was_read
            else "The case, which the judge may have read in another form"
        )
        texts = {
            "The judge's reply": shortened(mistakes.reply(position).strip(), _REPLY_SHOWN),
            label: case.mask(case.text),
        }
        excerpts.append(Excerpt(f"Row {row_id}", {name: text for name, text in texts.items() if text}))
    return Excerpts(excerpts, caption=_caption(kind, count, len(excerpts)))


def _as_rows(kind: str, count: int, mistakes: Mistakes, features: Sequence[str] | None) -> Table:
    rows = mistakes.rows(_ROWS_SHOWN)
    names = dict.fromkeys(
        name for name in ("id", "position", "score", *(features or rows[0])) if name in rows[0]
    )
    columns = {
        name: [_cell(name, mistakes.shown(name, row[name])) for row in rows]
        for name in names
        if name not in ("label", "predicted", "reply")
    }
    # A column that is hidden throughout says nothing.
    shown = [name for name, cells in columns.items() if set(cells) - {HIDDEN, ""}][:_COLUMNS_SHOWN]
    shown = shown or list(columns)[:1]
    if any("reply" in row for row in rows):
        replies = map(mistakes.reply, mistakes.positions[:_ROWS_SHOWN].tolist())
        columns["reply"] = [shortened(" ".join(reply.split()), _REPLY_IN_A_CELL) for reply in replies]
        shown += ["reply"] if set(columns["reply"]) - {HIDDEN, ""} else []
    cells = list(zip(*(columns[name] for name in shown), strict=True))
    return Table(shown, cells, caption=_caption(kind, count, len(rows)))


def _cell(name: str, value: object) -> str:
    return f"{value:.4g}" if name == "score" and isinstance(value, float) else shortened(value)


def record(provenance: Provenance) -> list[Block]:
    """What it takes to repeat a run, and to tell it from another."""
    rows = [["Sample SHA-256", provenance.sample["sha256"]]] if provenance.sample else []
    rows += [
        ["Source", f"{shown_name(source['name'])}: {source['bytes']:,} bytes, CRC-32 {source['crc32']}"]
        for source in (provenance.sample or provenance.source or {}).get("sources", [])[:_ROWS_SHOWN]
    ]
    options = ", ".join(f"{name}={value!r}" for name, value in provenance.options.items() if value != [])
    libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
    return [
        Table(
            [], [*display.notes_rows(provenance.notes), *rows, ["Options", options], ["Versions", libraries]]
        )
    ]
