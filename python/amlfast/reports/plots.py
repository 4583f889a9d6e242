"""Plots as SVG. No window opens, and the user's own matplotlib settings are neither used nor changed."""

import io
import textwrap
import warnings

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from amlfast.reports.document import IntervalPlot, LinePlot, MatrixPlot, Plot
from amlfast.wording import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_GREY = "#777777"
_WIDTH, _HEIGHT = 5.3, 3.3
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "svg.fonttype": "none",  # The browser sets the text, so every script has its glyphs.
    "svg.hashsalt": "amlfast",  # The same plot gives the same bytes.
    "text.parse_math": False,
}


def to_svg(plot: Plot) -> bytes:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(_WIDTH, _HEIGHT), layout="constrained")
        axes = figure.add_subplot()
        figure.suptitle(textwrap.fill(_label(plot.title, 120), 60))
        match plot:
            case IntervalPlot():
                _intervals(figure, axes, plot)
            case LinePlot():
                _lines(figure, axes, plot)
            case MatrixPlot():
                _matrix(axes, plot)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return image.getvalue()


def _intervals(figure: Figure, axes: Axes, plot: IntervalPlot) -> None:
    labels = list(dict.fromkeys(interval.label for interval in plot.intervals))
    series = list(dict.fromkeys(interval.series for interval in plot.intervals))
    figure.set_figheight(1.0 + len(labels) * (0.14 + 0.12 * len(series)))
    handles = {}
    for interval in plot.intervals:
        rank = series.index(interval.series)
        y = labels.index(interval.label) + (rank - (len(series) - 1) / 2) * 0.7 / len(series)
        colour, alpha = _COLOURS[rank % len(_COLOURS)], 0.35 if interval.faint else 1.0
        if interval.low is not None and interval.high is not None:
            axes.plot([interval.low, interval.high], [y, y], color=colour, alpha=alpha, linewidth=2)
        if interval.value is not None:
            (handles[interval.series],) = axes.plot(interval.value, y, "o", color=colour, alpha=alpha, ms=5)
    if plot.reference is not None:
        axes.axvline(plot.reference, color=_GREY, linestyle="--", linewidth=1)
    if plot.limits:
        margin = (plot.limits[1] - plot.limits[0]) / 50
        axes.set_xlim(plot.limits[0] - margin, plot.limits[1] + margin)
    axes.set_yticks(range(len(labels)), [_label(label) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="x")
    if len(series) > 1 and handles:
        names = [_label(name) for name in handles]
        figure.legend(handles.values(), names, loc="outside lower center", ncols=3, frameon=False)


def _lines(figure: Figure, axes: Axes, plot: LinePlot) -> None:
    handles = []
    for rank, line in enumerate(plot.lines):
        colour = _GREY if line.guide else _COLOURS[rank % len(_COLOURS)]
        shape = "o" if len(line.x) == 1 else "--" if line.guide else "-"
        handles += axes.plot(line.x, line.y, shape, color=colour, linewidth=1 if line.guide else 1.8)
        if line.band:
            axes.fill_between(line.x, *line.band, color=colour, alpha=0.18, linewidth=0)
    if plot.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")  # The default writes TeX, which is switched off.
        axes.minorticks_off()
    axes.set(xlabel=_label(plot.x_label, 60), ylabel=_label(plot.y_label, 45))
    axes.grid()
    names = [_label(line.label) for line in plot.lines]
    figure.legend(handles, names, loc="outside lower center", ncols=2, frameon=False)


def _matrix(axes: Axes, plot: MatrixPlot) -> None:
    axes.pcolormesh(plot.shades, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=2)
    for y, (texts, shades) in enumerate(zip(plot.texts, plot.shades, strict=True)):
        for x, (text, shade) in enumerate(zip(texts, shades, strict=True)):
            colour = "white" if shade > 0.6 else "black"
            axes.text(x + 0.5, y + 0.5, _label(text), ha="center", va="center", color=colour)
    for axis, labels in ((axes.xaxis, plot.column_labels), (axes.yaxis, plot.row_labels)):
        axis.set_ticks([place + 0.5 for place in range(len(labels))], [_label(label) for label in labels])
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.set_frame_on(False)


def _label(text: str, limit: int = 28) -> str:
    text = printable(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"
