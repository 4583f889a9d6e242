"""A leaderboard as one page: the ranking, and then the first judge's groups and mistakes."""

from dataclasses import replace

from amlfast.reports.document import (
    Block,
    Document,
    Excerpt,
    Excerpts,
    Figures,
    IntervalPlot,
    Paragraph,
    Plot,
    Section,
    Table,
)
from amlfast.scoring.results import charts, designs, display, figures, first_screen, record
from amlfast.scoring.results.display import share, short_name
from amlfast.scoring.results.slices import group_sections
from amlfast.scoring.results.standings import Standing, Standings
from amlfast.scoring.statistics import paired
from amlfast.wording import counted, listed, quoted

_FIGURES = {
    "f1": "F1 at the base rate",
    "average_precision": "average precision at the base rate",
    "auc": "ROC AUC",
    "recall": "recall",
}
# More points with bars than this hide each other.
_POINTS_SHOWN = 6
_TIES_NAMED = 3


def leaderboard_page(board: Standings) -> Document:
    best, name = board.first.evaluation, short_name(board.first.name)
    provenance = best.evidence().provenance
    baseline = board.baseline.evaluation if board.baseline else None
    caption = ". ".join(filter(None, [name, designs.scope(best, provenance)]))
    opening: list[Block] = [
        Paragraph(_verdict(board), prominent=True),
        *designs.findings(best),
        replace(figures.key_figures(best, best.base_rate.value, baseline), caption=caption),
        Figures(_ranking_plot(board)),
        first_screen.limits_list(limits_of(board)),
        Paragraph(first_screen.basis(best, provenance)),
    ]
    sections = [
        Section("", opening, first_screen=True),
        Section("Ranking", _ranking(board)),
        *_review(board),
        *_differences(board),
        *(replace(each, heading=f"{each.heading}: {name}") for each in designs.sections(best)),
        *group_sections(best, f"Groups of {name}"),
        *record.mistake_sections(best, best.evidence(), f"Mistakes of {name}"),
        Section("Method", _method(board), detail=True),
        Section("Record", record.record(provenance), detail=True),
    ]
    return Document(
        f"Leaderboard of {counted(len(board.judges), 'judge')} on {counted(best.rows, 'row')}", sections
    )


def _label(entry: Standing) -> str:
    return first_screen.baseline_label(entry.name) if entry.is_baseline else entry.name


def _verdict(board: Standings) -> str:
    first, baseline, figure = board.first, board.baseline, _FIGURES[board.rank_by]
    name = quoted(short_name(first.name))
    if first.rank is None:
        return f"No judge can be ranked by {figure}: {first.figure.reason}."
    sentences = []
    if baseline and baseline.rank is None:
        sentences.append(f"The baseline has no {figure}, so no judge was tested against it.")
    elif baseline:
        rival = first_screen.the_baseline(baseline.name)
        ahead = [entry for entry in board.judges if entry.name in baseline.behind]
        if first in ahead:
            sentences.append(f"{name} is clearly better than {rival} by {figure}.")
        elif ahead:
            names = listed((short_name(entry.name) for entry in ahead), _TIES_NAMED)
            sentences.append(f"Clearly better than {rival} by {figure}: {names}.")
        elif all(baseline.name in entry.behind for entry in board.judges):
            who = name if len(board.judges) == 1 else "Every judge"
            sentences.append(f"{who} is clearly worse than {rival} by {figure}.")
        elif len(board.judges) == 1:
            sentences.append(f"{name} is not shown to be better than {rival} by {figure}.")
        else:
            sentences.append(f"No judge is shown to be better than {rival} by {figure}.")
    by = "" if baseline and baseline.rank else f" by {figure}"
    close = [entry.name for entry in board.judges[1:] if first.name not in entry.behind]
    subject = "It" if sentences and sentences[0].startswith(name) else name
    if close:
        others = listed(map(short_name, close), _TIES_NAMED)
        sentences.append(f"{subject} comes first of the judges{by}, but is not clearly better than {others}.")
    elif len(board.judges) > 1:
        sentences.append(f"{subject} is clearly the best of the judges{by}.")
    elif by:
        sentences.append(f"For {name}, {figure} is {display.cell(first.figure)}.")
    return " ".join(sentences)


def limits_of(board: Standings) -> list[str]:
    """Those of the first judge, with what only a choice among several adds."""
    best = board.first.evaluation
    found = first_screen.limits(best, best.evidence().provenance, has_baseline=board.baseline is not None)
    if board.picked_on_these_rows:
        picked = (
            f"The winner was picked from {len(board.judges)} judges on the rows that score it, which "
            "flatters it. Confirm it on a fresh sample."
        )
        voided = best.audit and (best.audit.samples_train or not best.audit.ok)
        found.insert(1 if voided else 0, picked)
    for entry in board.judges[1:]:
        if entry.evaluation.reused_rows:
            found.append(
                f"Some of these rows also chose the threshold of {quoted(entry.name)}, which flatters it."
            )
    return found


def _ranking_plot(board: Standings) -> list[Plot]:
    figure = _FIGURES[board.rank_by]
    intervals = [
        display.interval(_label(entry), entry.figure, "Baseline" if entry.is_baseline else "Judge")
        for entry in board.entries
        if entry.rank
    ]
    if not intervals:
        return []
    title = f"{figure[0].upper()}{figure[1:]}: higher is better"
    return [
        IntervalPlot(
            title,
            intervals,
            limits=(0, 1),
            x_label=display.title(board.rank_by),
            log_x=board.rank_by in ("f1", "average_precision"),
        )
    ]


def _rank(entry: Standing, board: Standings) -> str:
    if entry.rank is None:
        return "Not ranked:"
    is_tied = sum(other.rank == entry.rank for other in board.entries) > 1
    return f"{entry.rank} (tie)." if is_tied else f"{entry.rank}."


def _against_baseline(entry: Standing, baseline: Standing | None) -> str:
    if baseline is None or entry is baseline or not (baseline.rank and entry.rank):
        return ""
    if entry.name in baseline.behind:
        return "better"
    return "worse" if baseline.name in entry.behind else "no clear difference"


def _ranking(board: Standings) -> list[Block]:
    rows = []
    for entry in board.entries:
        card = entry.evaluation
        rates = [
            display.cell(rate(card), share) if card.has_answers else ""
            for rate in (figures.found, figures.flagged)
        ]
        rows.append(
            [
                f"{_rank(entry, board)} {short_name(_label(entry))}",
                display.cell(entry.figure),
                _against_baseline(entry, board.baseline),
                *rates,
                figures.alerts_cell(figures.alerts_per_case(card, card.base_rate.value)),
            ]
        )
    header = [
        "Rank and judge",
        display.title(board.rank_by),
        "Against baseline",
        figures.FOUND,
        figures.FLAGGED,
        figures.ALERTS,
    ]
    costs = [
        [
            short_name(entry.name),
            record.tokens_cell(entry.evaluation),
            f"{entry.evaluation.unanswered:,}" if entry.evaluation.unanswered else "",
            ", ".join(f"{count:,} {cause}" for cause, count in entry.evaluation.unanswered_causes.items()),
        ]
        for entry in board.judges
    ]
    blocks: list[Block] = [
        display.without_blank_columns(Table(header, rows, caption=f"By {_FIGURES[board.rank_by]}")),
        Paragraph(
            "A rank is 1, plus the number of entries that are clearly better in tests that are corrected for "
            "all pairs. A tie does not mean that two are the same."
        ),
    ]
    if spent := [row for row in costs if any(row[1:])]:
        blocks.append(display.without_blank_columns(Table(["Judge", "Tokens", "Unanswered", "Why"], spent)))
    return blocks


def _review(board: Standings) -> list[Section]:
    rows = [
        [
            short_name(_label(entry)),
            f"{review.n:,}",
            display.cell(review.rate, share),
            display.cell(review.kappa),
        ]
        for entry in board.entries
        if (review := entry.review)
    ]
    table = display.without_blank_columns(Table(["Judge", "Rows", "Same answer", "Cohen's kappa"], rows))
    note = Paragraph("Kappa is agreement beyond chance: 0 is chance and 1 is perfect.")
    return [Section("Agreement with the human review", [table, note])] if rows else []


def _differences(board: Standings) -> list[Section]:
    """The tests of the top entry. The JSON record has every pair."""
    top = board.entries[0]
    rows = [
        [
            short_name(_label(board[other])),
            display.cell(each),
            display.p_value(each.p_adjusted),
            {paired.A_BETTER: "worse", paired.B_BETTER: "better"}.get(each.verdict, each.verdict),
        ]
        for (name, other), each in board.differences.items()
        if name == top.name and display.has_figure(each)
    ]
    if not rows:
        return []
    header = ["Judge", f"Behind in {_FIGURES[board.rank_by]} by", "Adjusted p", "Verdict"]
    shown = [entry for at, entry in enumerate(board.entries) if at < _POINTS_SHOWN or entry.is_baseline]
    plots = charts.found_against_flagged([(_label(entry), entry.evaluation) for entry in shown])
    blocks: list[Block] = [Table(header, rows), Figures(plots)]
    return [Section(f"The others against {short_name(_label(top))}", blocks, detail=True)]


def _method(board: Standings) -> list[Block]:
    best = board.first.evaluation
    provenance, rows = best.evidence().provenance, []
    users: dict[str, list[str]] = {}
    for entry in board.judges:
        if facts := [f"{name}: {value}" for name, value in record.judge_rows(entry.evaluation)]:
            rows.append([short_name(entry.name), ". ".join(facts)])
        if judge := entry.evaluation.judge:
            users.setdefault(judge["prompt"], []).append(entry.name)
    prompts = [
        Excerpt(f"The prompt of {listed(map(short_name, names))}", {"": prompt})
        for prompt, names in users.items()
    ]
    return [
        Table([], [*record.data_rows(best, provenance), *rows]),
        Paragraph(f"{display.describe_base_rate(best.base_rate)} {display.describe_intervals(provenance)}"),
        *record.audit_findings(best),
        *([Excerpts(prompts)] if prompts else []),
        record.WHY,
    ]
