"""Plots as SVG.

They are drawn here, and not by a plotting library, whose import alone takes longer than the rest of a report.
Each is laid out from the top, and grows with its text, so that no label or legend is clipped.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from amlfast.reports.axes import Axis, fitted, natural_order
from amlfast.reports.canvas import (
    GREY,
    GRID,
    GUIDE,
    LINE_HEIGHT,
    WIDTH,
    Canvas,
    Point,
    Style,
    style_of,
    text_width,
    wrapped,
)
from amlfast.reports.document import IntervalPlot, LinePlot, MatrixPlot, Plot

_MARGIN, _GAP, _LABEL_WIDTH, _LINE_PLOT_HEIGHT, _SERIES_HEIGHT, _SAMPLE_WIDTH = 6, 10, 140, 190, 12, 30
_TEXT_WIDTH = WIDTH - 2 * _MARGIN
_FAINT, _BAR = 0.45, 0.7


@dataclass(frozen=True)
class _Scale:
    """An axis, and where its ends are on the canvas."""

    axis: Axis
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return self.start + self.axis.share(value) * (self.end - self.start)


@dataclass(frozen=True)
class _LegendEntry:
    label: str
    style: Style
    is_line: bool = False


def to_svg(plot: Plot) -> bytes:
    canvas = Canvas()
    # Bold letters are wider.
    canvas.text_below(wrapped(plot.title, _TEXT_WIDTH * 0.9, 3), _MARGIN, font_weight="bold")
    match plot:
        case IntervalPlot():
            _intervals(canvas, plot)
        case LinePlot():
            _lines(canvas, plot)
        case MatrixPlot():
            _matrix(canvas, plot)
    return canvas.to_svg()


def _side_labels(labels: Iterable[str]) -> tuple[list[list[str]], float]:
    """The lines of each label, and where the space to their right begins."""
    lines = [wrapped(label, _LABEL_WIDTH, 3) for label in labels]
    return lines, _MARGIN + max((text_width(line) for each in lines for line in each), default=0) + _GAP


def _across(axis: Axis, left: float) -> _Scale:
    """A horizontal scale with room for half of a tick's text at either end."""
    overhang = max(map(text_width, axis.ticks.values())) / 2 + _MARGIN
    return _Scale(axis, max(left, overhang), WIDTH - overhang)


def _draw_across(canvas: Canvas, x: _Scale, height: float, label: str) -> None:
    """Grid lines of this height, and under them the ticks and the label."""
    top, base = canvas.bottom, canvas.bottom + height
    free_from = -math.inf
    for tick, text in sorted(x.axis.ticks.items()):
        canvas.line([(x(tick), top), (x(tick), base)], GRID)
        if x(tick) - text_width(text) / 2 >= free_from:
            canvas.text([text], (x(tick), base + 12), "middle")
            free_from = x(tick) + text_width(text) / 2
    canvas.line([(x.start, base), (x.end, base)], GREY)
    canvas.bottom = base + 22
    if label := _axis_title(label, x.axis):
        canvas.text_below(wrapped(label, x.end - x.start, 2), (x.start + x.end) / 2, "middle")


def _axis_title(label: str, axis: Axis) -> str:
    return f"{label} (log scale)".strip() if axis.log else label


def _legend(canvas: Canvas, entries: Iterable[_LegendEntry]) -> None:
    x, top = float(_MARGIN), canvas.bottom
    for entry in entries:
        lines = wrapped(entry.label, _TEXT_WIDTH - _SAMPLE_WIDTH - _MARGIN, 3)
        width = _SAMPLE_WIDTH + _MARGIN + max(map(text_width, lines))
        if x + width > WIDTH:
            x, top = _MARGIN, canvas.bottom
        height = len(lines) * LINE_HEIGHT + 3
        y = top + height / 2
        if entry.is_line:
            _curve(canvas, [(x, y), (x + _SAMPLE_WIDTH, y)], entry.style)
        else:
            canvas.marker((x + _SAMPLE_WIDTH - _MARGIN, y), entry.style)
        canvas.text(lines, (x + _SAMPLE_WIDTH + _MARGIN, y))
        x, canvas.bottom = x + width + _GAP, max(canvas.bottom, top + height)


def _curve(canvas: Canvas, points: list[Point], style: Style) -> None:
    canvas.line(points, style.colour, 1 if style is GUIDE else 2, style.dashes)


def _intervals(canvas: Canvas, plot: IntervalPlot) -> None:
    labels = list(dict.fromkeys(each.label for each in plot.intervals))
    if plot.sort:
        labels.sort(key=natural_order)
    series = list(dict.fromkeys(each.series for each in plot.intervals))
    values = [value for each in plot.intervals for value in (each.value, each.low, each.high)]
    texts, left = _side_labels(labels)
    x = _across(fitted([*values, plot.reference], log=plot.log_x, limits=plot.limits), left)

    # Series need rows of their own only if they share a label.
    spacing = _SERIES_HEIGHT if len(labels) < len(plot.intervals) else 0
    middles, top, height = {}, canvas.bottom, 0.0
    for label, lines in zip(labels, texts, strict=True):
        row_height = max(len(lines) * LINE_HEIGHT, len(series) * spacing) + _GAP
        middles[label] = top + height + row_height / 2
        canvas.text(lines, (left - _GAP, middles[label]), "end")
        height += row_height
    _draw_across(canvas, x, height, plot.x_label)
    if plot.reference is not None:
        _curve(canvas, [(x(plot.reference), top), (x(plot.reference), top + height)], GUIDE)

    for each in plot.intervals:
        rank = series.index(each.series)
        y, style = middles[each.label] + (rank - (len(series) - 1) / 2) * spacing, style_of(rank)
        if each.low is not None and each.high is not None and each.low <= each.high:
            canvas.line(
                [(x(each.low), y), (x(each.high), y)], style.colour, 2, opacity=_FAINT if each.faint else 1
            )
        if each.value is not None and not math.isnan(each.value):
            canvas.marker((x(each.value), y), style, hollow=each.faint)
    if len(series) > 1:
        _legend(canvas, [_LegendEntry(name, style_of(rank)) for rank, name in enumerate(series)])


def _lines(canvas: Canvas, plot: LinePlot) -> None:
    heights = [value for line in plot.lines for edge in (line.y, *(line.band or ())) for value in edge]
    heights += [end for line in plot.lines for end in line.y_range or ()]
    widths = [value for line in plot.lines for value in (*line.x, *(line.x_range or ()))]
    limits = (0, 1) if plot.percent else None
    upward, across = (
        fitted(heights, log=plot.log_y, limits=limits),
        fitted(widths, log=plot.log_x, limits=limits),
    )
    if plot.percent:
        upward, across = upward.in_percent(), across.in_percent()
    canvas.text_below(wrapped(_axis_title(plot.y_label, upward), _TEXT_WIDTH, 2), _MARGIN)
    canvas.bottom += _MARGIN
    y = _Scale(upward, canvas.bottom + _LINE_PLOT_HEIGHT, canvas.bottom)
    _, left = _side_labels(upward.ticks.values())
    x = _across(across, left)
    for tick, text in upward.ticks.items():
        canvas.line([(x.start, y(tick)), (x.end, y(tick))], GRID)
        canvas.text([text], (x.start - _GAP, y(tick)), "end")
    _draw_across(canvas, x, _LINE_PLOT_HEIGHT, plot.x_label)

    def placed(xs: Iterable[float], ys: Iterable[float]) -> list[Point]:
        return [(x(a), y(b)) for a, b in zip(xs, ys, strict=True) if not math.isnan(a + b)]

    entries = []
    for rank, line in enumerate(plot.lines):
        style, points = GUIDE if line.guide else style_of(rank), placed(line.x, line.y)
        if line.band:
            lower, upper = (placed(line.x, edge) for edge in line.band)
            canvas.area([*lower, *reversed(upper)], style.colour, 0.18)
        if len(points) == 1:
            if line.x_range:
                canvas.line(placed(line.x_range, [line.y[0]] * 2), style.colour, 1.5, opacity=_BAR)
            if line.y_range:
                canvas.line(placed([line.x[0]] * 2, line.y_range), style.colour, 1.5, opacity=_BAR)
            canvas.marker(points[0], style)
        else:
            _curve(canvas, points, style)
        entries.append(_LegendEntry(line.label, style, is_line=len(points) != 1))
    _legend(canvas, entries)


def _matrix(canvas: Canvas, plot: MatrixPlot) -> None:
    texts, left = _side_labels(plot.row_labels)
    width = (WIDTH - _MARGIN - left) / max(len(plot.column_labels), 1)
    headings = [wrapped(label, width - 4, 3) for label in plot.column_labels]
    height = max(map(len, headings), default=0) * LINE_HEIGHT + _GAP
    for column, lines in enumerate(headings):
        canvas.text(lines, (left + (column + 0.5) * width, canvas.bottom + height / 2), "middle")
    canvas.bottom += height
    for label, cells, shades in zip(texts, plot.texts, plot.shades, strict=True):
        top, base = canvas.bottom, canvas.bottom + 3 * LINE_HEIGHT + _GAP
        canvas.text(label, (left - _GAP, (top + base) / 2), "end")
        for column, (text, shade) in enumerate(zip(cells, shades, strict=True)):
            start, end = left + column * width + 1, left + (column + 1) * width - 1
            # It stays light enough for dark text.
            corners = [(start, top), (end, top), (end, base), (start, base)]
            canvas.area(corners, style_of(0).colour, 0.05 + 0.55 * shade)
            canvas.text(wrapped(text, width - 4, 3), ((start + end) / 2, (top + base) / 2), "middle")
        canvas.bottom = base + 2
