"""The parts of a report. Every string in them is plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class Paragraph:
    text: str
    _: KW_ONLY
    prominent: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    _: KW_ONLY
    caption: str = ""


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    # Short lines under the value, such as its interval.
    details: Sequence[str] = ()


@dataclass(frozen=True)
class KeyFigures:
    """A few figures in large type."""

    figures: Sequence[KeyFigure]
    _: KW_ONLY
    caption: str = ""


@dataclass(frozen=True)
class Excerpt:
    """Texts that keep their own lines, each under its label."""

    title: str
    texts: Mapping[str, str]


@dataclass(frozen=True)
class Excerpts:
    excerpts: Sequence[Excerpt]
    _: KW_ONLY
    caption: str = ""


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it. A table with no `header` is a list of names and values."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    _: KW_ONLY
    caption: str = ""


@dataclass(frozen=True)
class Interval:
    """A point with a bar. Without a `value` only the bar is drawn."""

    label: str
    value: float | None
    low: float | None
    high: float | None
    _: KW_ONLY
    series: str = ""
    faint: bool = False


@dataclass(frozen=True)
class IntervalPlot:
    """Labels run down the side. Intervals that share a label are drawn together.

    The axis fits the data, and does not pass `limits`. Labels come in order of first use, or with `sort` in
    their own order, numbers by value. A logarithmic axis gives zero a place of its own.
    """

    title: str
    intervals: Sequence[Interval]
    _: KW_ONLY
    limits: tuple[float, float] | None = None
    reference: float | None = None
    x_label: str = ""
    log_x: bool = False
    sort: bool = False


@dataclass(frozen=True)
class Line:
    """A line of one point is drawn as a marker, with bars over `x_range` and `y_range`.

    `band` holds a lower and an upper edge.
    """

    label: str
    x: Sequence[float]
    y: Sequence[float]
    _: KW_ONLY
    band: tuple[Sequence[float], Sequence[float]] | None = None
    guide: bool = False
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class LinePlot:
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    _: KW_ONLY
    log_x: bool = False
    log_y: bool = False
    # Whether both axes hold shares, which are shown in per cent.
    percent: bool = False


@dataclass(frozen=True)
class MatrixPlot:
    """A grid of `texts`, each cell shaded by its number in `shades`, from 0 to 1."""

    title: str
    row_labels: Sequence[str]
    column_labels: Sequence[str]
    texts: Sequence[Sequence[str]]
    shades: Sequence[Sequence[float]]


Plot = IntervalPlot | LinePlot | MatrixPlot


@dataclass(frozen=True)
class Figures:
    """Plots side by side. Only HTML shows them, so no fact should stand in a plot alone."""

    plots: Sequence[Plot]


Block = Paragraph | Bullets | KeyFigures | Excerpts | Table | Figures


@dataclass(frozen=True)
class Section:
    """A `detail` section is left out of the terminal and folded in a notebook. The heading may be empty.

    In a `first_screen`, a plot stands beside the blocks that follow it.
    """

    heading: str
    blocks: Sequence[Block]
    _: KW_ONLY
    detail: bool = False
    first_screen: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]
