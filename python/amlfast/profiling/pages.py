"""A profile as a person reads it: findings first, then an overview, then each column in detail."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import date

from amlfast.profiling.distributions import QUANTILES
from amlfast.profiling.figures import ColumnProfile, ColumnStats, Figure, written
from amlfast.profiling.findings import share
from amlfast.profiling.periods import Period
from amlfast.profiling.result import Facts
from amlfast.profiling.rules import shown
from amlfast.reports.document import (
    Block,
    Bullets,
    Document,
    Figures,
    Line,
    LinePlot,
    MatrixPlot,
    Paragraph,
    Section,
    Table,
)
from amlfast.wording import counted, percent, shortened

_OVERVIEW, _DETAILED, _PLOTTED = 40, 60, 12
_RULES, _CATEGORIES, _PAIRS, _PERIODS, _MATRIX = 5, 20, 10, 60, 8
# An axis cannot reach from one end of the floats to the other.
_VAST = 1e100
_NONE = "-"
_WIDTH = 30
_APPROXIMATE = (
    "~ marks an approximate figure, and ± its error. The error of a quantile or an outlier count is a hard "
    "bound. That of a distinct count or a value's rows holds 99 times in 100. All else is exact."
)


def profile_document(facts: Facts, source: str, rejected: Sequence[str]) -> Document:
    population, keys = facts.population, _by_interest(facts)
    columns = [facts.columns[key] for key in keys[:_DETAILED]]
    balance = ""
    if population.positives and population.negatives >= 2 * population.positives:
        balance = f" That is one suspicious row in {population.rows / population.positives:,.0f}."
    sections = [
        Section("", [Paragraph(f"{population}.{balance}", prominent=True), *map(Paragraph, rejected)]),
        Section("Findings", [Bullets([finding.text for finding in facts.findings])]),
        Section("One-column rules", list(_rules(facts))),
        Section("Columns", list(_overview(facts, columns))),
        Section("Label rate over time", list(_periods(facts.periods)), detail=True),
        Section("Correlations", list(_correlations(facts, keys)), detail=True),
    ]
    plotted = [column.key for column in columns if column.all.histogram][:_PLOTTED]
    sections += [
        Section(f"Column: {column.title}", list(_detail(column, column.key in plotted)), detail=True)
        for column in _in_order(facts, keys[:_DETAILED])
    ]
    return Document(f"Profile of {source}", [section for section in sections if section.blocks])


def _by_interest(facts: Facts) -> list[str]:
    """For a file that is too wide to show whole: columns with a rule come first."""
    return list(dict.fromkeys([*(rule.column for rule in (*facts.leaks, *facts.rules)), *facts.columns]))


def _in_order(facts: Facts, keys: Sequence[str]) -> list[ColumnProfile]:
    wanted = set(keys)
    return [facts.columns[key] for key in facts.columns if key in wanted]


def _cell(value: Figure | float | str | None) -> str:
    return _NONE if value is None else written(value) if isinstance(value, int | float) else str(value)


def _rate(value: float | None) -> str:
    return _NONE if value is None else percent(value)


def _rough(rate: Figure) -> str:
    return share(rate).partition(" ")[0]


def _rules(facts: Facts) -> Iterator[Block]:
    if rules := facts.rules[:_RULES]:
        rows = [
            [shortened(r, 50), share(r.balanced_accuracy), *map(_rough, (r.recall, r.fpr))] for r in rules
        ]
        yield Table(["Flag a row if", "Balanced accuracy", "Recall", "False alarms"], rows)


def _overview(facts: Facts, by_interest: Sequence[ColumnProfile]) -> Iterator[Block]:
    columns = _in_order(facts, [column.key for column in by_interest[:_OVERVIEW]])
    if not columns:
        return

    def typical(figures: ColumnStats) -> str:
        if figures.minimum is not None:
            return f"{_cell(figures.minimum)} to {_cell(figures.maximum)}"
        if not figures.commonest:
            return _NONE
        top = figures.commonest[0]
        part = percent(top.rows.value / figures.rows)
        if not top.rows.exact:
            part = f"~{part}"
        return f"{shortened(shown(top.value), _WIDTH)} ({part})"

    yield Table(
        ["Column", "Kind", "Missing", "Distinct", "Range, or commonest value"],
        [
            [
                shortened(c.title, _WIDTH),
                c.kind,
                _rate(c.all.missing_rate),
                str(c.all.distinct),
                typical(c.all),
            ]
            for c in columns
        ],
    )
    if numeric := [column for column in columns if column.all.numbers]:
        yield Table(
            ["Column", "Median, normal", "Median, suspicious", "Outliers", "r with label"],
            [
                [
                    shortened(column.title, _WIDTH),
                    *(_cell(_quantile(0.5)(figures)) for figures in (column.normal, column.suspicious)),
                    _cell(column.all.outliers),
                    _correlation(column.label_correlation),
                ]
                for column in numeric
            ],
        )
    if hidden := len(facts.columns) - len(columns):
        yield Paragraph(f"The JSON report has all columns, including {hidden:,} that are not shown here.")
    if not all(column.all.distinct.exact for column in by_interest):
        yield Paragraph(_APPROXIMATE)


def _quantile(at: float) -> Callable[[ColumnStats], Figure | None]:
    return lambda figures: figures.quantiles[at] if figures.quantiles else None


def _correlation(value: float | None) -> str:
    return _NONE if value is None else f"{round(value, 3) + 0.0:.3f}"


def _periods(periods: Sequence[Period]) -> Iterator[Block]:
    if not periods:
        return
    if len(periods) > 1:
        x, since = [period.first for period in periods], periods[0].first
        x_label = f"Days since {since}" if isinstance(since, str) else "Time"
        at = [
            (date.fromisoformat(each) - date.fromisoformat(str(since))).days
            if isinstance(each, str)
            else each
            for each in x
        ]
        rates, rows = [period.rate * 100 for period in periods], [period.rows for period in periods]
        yield Figures(
            [
                LinePlot("Label rate", x_label, "Suspicious, %", [Line("Suspicious rows", at, rates)]),
                LinePlot("Rows", x_label, "Rows", [Line("Labelled rows", at, rows)]),
            ]
        )
    step = math.ceil(len(periods) / _PERIODS)
    spans = [Period.spanning(periods[start : start + step]) for start in range(0, len(periods), step)]
    yield Table(
        ["Period", "Rows", "Suspicious", "Rate"],
        [[str(span), f"{span.rows:,}", f"{span.positives:,}", percent(span.rate)] for span in spans],
    )


def _correlations(facts: Facts, by_interest: Sequence[str]) -> Iterator[Block]:
    def title(key: str) -> str:
        return facts.columns[key].title

    table = facts.correlations
    pairs = [(a, b, r) for a, b in itertools.combinations(table, 2) if (r := table[a][b]) is not None]
    if not pairs:
        return
    strongest = sorted(pairs, key=lambda pair: -abs(pair[2]))[:_PAIRS]
    yield Table(
        ["Column", "Column", "Pearson's r"],
        [[title(a), title(b), _correlation(r)] for a, b, r in strongest],
        caption=f"The strongest of {counted(len(pairs), 'pair')}" if len(pairs) > _PAIRS else "",
    )
    keys = [c.key for c in _in_order(facts, [key for key in by_interest if key in table][:_MATRIX])]
    if len(keys) > 2:
        grid = [[table[a][b] for b in keys] for a in keys]
        matrix = MatrixPlot(
            "Pearson's r",
            [f"{shortened(title(key), 20)} ({place})" for place, key in enumerate(keys, 1)],
            [f"({place})" for place in range(1, len(keys) + 1)],
            [[_NONE if r is None else f"{round(r, 2) + 0.0:.2f}" for r in row] for row in grid],
            [[abs(r or 0) for r in row] for row in grid],
        )
        yield Figures([matrix])


def _detail(column: ColumnProfile, plotted: bool) -> Iterator[Block]:
    classes = column.classes
    lines: dict[str, Callable[[ColumnStats], Figure | float | str | None]] = {
        "Rows": lambda figures: figures.rows,
        "Missing": lambda figures: _rate(figures.missing_rate),
        "Distinct": lambda figures: figures.distinct,
        "Minimum": lambda figures: figures.minimum,
        **{"Median" if at == 0.5 else f"{percent(at)} quantile": _quantile(at) for at in QUANTILES},
        "Maximum": lambda figures: figures.maximum,
        "Mean": lambda figures: figures.mean,
        "Deviation": lambda figures: figures.deviation,
        "Outliers": lambda figures: figures.outliers,
    }
    yield Table(
        ["", *(name.capitalize() for name in classes)],
        [
            [name, *(_cell(line(figures)) for figures in classes.values())]
            for name, line in lines.items()
            if line(column.all) is not None
        ],
    )
    sizes = [abs(edge) for each in column.all.histogram or () for edge in (each.low, each.high) if edge]
    drawable = all(1 / _VAST < size < _VAST for size in sizes)
    if plotted and drawable and column.all.minimum != column.all.maximum:
        yield Figures([_histogram(column)])
    if categories := column.categories[:_CATEGORIES]:
        yield Table(
            ["Value", "Rows", "Suspicious", "Rate"],
            [
                [shown(each.value), str(each.rows), str(each.positives), share(each.rate)]
                for each in categories
            ],
            caption="Label rate of the commonest values",
        )
    elif column.all.commonest and column.all.commonest[0].rows.value > 1:
        rows = [[shown(each.value), str(each.rows)] for each in column.all.commonest[:5]]
        yield Table(["Value", "Rows"], rows, caption="Commonest values")


def _histogram(column: ColumnProfile) -> LinePlot:
    bins = column.all.histogram or ()
    edges = [each.low for each in bins] + [bins[-1].high]
    log_x = len(bins) > 2 and edges[0] >= 0 and edges[-1] > 50 * edges[len(edges) // 2]
    if log_x and not edges[0]:
        edges[0] = edges[1] * edges[1] / edges[2]
    if edges[-1] == edges[-2]:
        edges[-1] += edges[-2] - edges[-3]
    steps = [edge for pair in itertools.pairwise(edges) for edge in pair]
    lines = [
        Line(
            name.capitalize(),
            steps,
            [each.rows / figures.numbers * 100 for each in figures.histogram for _ in range(2)],
        )
        for name, figures in column.classes.items()
        if figures.histogram and name != "all"
    ]
    return LinePlot(f"Histogram of {column.title}", column.title, "Share of the class, %", lines, log_x=log_x)
