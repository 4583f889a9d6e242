"""The SVG that plots are drawn on. The browser sets its text, so every script has its glyphs."""

from collections.abc import Iterable
from typing import NamedTuple
from xml.etree import ElementTree

from amlfast.wording import printable

WIDTH, FONT_SIZE, LINE_HEIGHT = 420, 12, 15
INK, GREY, GRID = "#1c2530", "#666666", "#e2e2e2"
Point = tuple[float, float]


class Style(NamedTuple):
    """Series differ in shape and dashes as well as in colour, so that grey print tells them apart."""

    colour: str
    # A path around the origin.
    shape: str
    dashes: str


# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#000000", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_SHAPES = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z",
    "M-3.7-3.7h7.4v7.4h-7.4z",
    "M0-5L5 4H-5z",
    "M0-5.3L5.3 0L0 5.3L-5.3 0z",
    "M0 5L5-4H-5z",
    "M-1.6-5h3.2v3.4h3.4v3.2h-3.4v3.4h-3.2v-3.4h-3.4v-3.2h3.4z",
)
_DASHES = ("none", "8 3", "2 2", "9 3 2 3", "4 4", "14 3")
GUIDE = Style(GREY, _SHAPES[0], "4 3")


def style_of(rank: int) -> Style:
    return Style(_COLOURS[rank % len(_COLOURS)], _SHAPES[rank % len(_SHAPES)], _DASHES[rank % len(_DASHES)])


def text_width(text: str) -> float:
    """An upper estimate, for the widest of the usual sans-serif fonts."""

    def ems(char: str) -> float:
        if char in " .,:;'!|()-fijlrtI":
            return 0.42
        if char in "MWmw@%" or not char.isascii():
            return 1.05
        return 0.65 if char.islower() or char.isdigit() else 0.84

    return FONT_SIZE * sum(map(ems, text))


def wrapped(text: str, width: float, most_lines: int) -> list[str]:
    """Lines that fit `width`. Too long a text loses its middle, since names differ at their ends."""
    lines: list[str] = []
    rest = printable(text)
    while (end := _fitting(rest, width)) < len(rest) and len(lines) < most_lines - 1:
        space = rest.rfind(" ", end // 2, end + 1)
        lines.append(rest[: space if space > 0 else end])
        rest = rest[len(lines[-1]) :].lstrip(" ")
    if end < len(rest):
        rest = "…" + rest[-_fitting(rest[::-1], width - text_width("…")) :]
    return [*lines, rest]


def _fitting(text: str, width: float) -> int:
    """How many of the first characters fit, and at least one."""
    for count, char in enumerate(text):
        width -= text_width(char)
        if width < 0:
            return max(count, 1)
    return len(text)


class Canvas:
    """It grows downwards: `bottom` is where the next part goes."""

    def __init__(self) -> None:
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        self.bottom = 4.0

    def _add(self, tag: str, **attributes: str | float) -> ElementTree.Element:
        texts = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self._root, tag, texts)

    def text(self, lines: list[str], at: Point, anchor: str = "start", **attributes: str) -> None:
        """Lines whose middle is at the height of `at`."""
        x, y = at
        first = y - (len(lines) - 1) * LINE_HEIGHT / 2 + FONT_SIZE * 0.35
        for number, line in enumerate(lines):
            self._add(
                "text", x=x, y=first + number * LINE_HEIGHT, text_anchor=anchor, **attributes
            ).text = line

    def text_below(self, lines: list[str], x: float, anchor: str = "start", **attributes: str) -> None:
        """Lines that start at `bottom`, and move it on."""
        height = len(lines) * LINE_HEIGHT
        self.text(lines, (x, self.bottom + height / 2), anchor, **attributes)
        self.bottom += height + 4

    def line(
        self, points: Iterable[Point], colour: str, width: float = 1, dashes: str = "none", opacity: float = 1
    ) -> None:
        self._add(
            "polyline",
            points=_joined(points),
            fill="none",
            stroke=colour,
            stroke_width=width,
            stroke_dasharray=dashes,
            stroke_linejoin="round",
            opacity=opacity,
        )

    def area(self, points: Iterable[Point], colour: str, opacity: float) -> None:
        self._add("polygon", points=_joined(points), fill=colour, opacity=opacity)

    def marker(self, at: Point, style: Style, *, hollow: bool = False) -> None:
        fill = "white" if hollow else style.colour
        self._add(
            "path", d=style.shape, transform=f"translate({_joined([at])})", fill=fill, stroke=style.colour
        )

    def to_svg(self) -> bytes:
        height = round(self.bottom) + 4
        self._root.attrib |= {
            "width": str(WIDTH),
            "height": str(height),
            "viewBox": f"0 0 {WIDTH} {height}",
            "font-family": "Helvetica, Arial, sans-serif",
            "font-size": str(FONT_SIZE),
            "fill": INK,
            "style": "background: white",
        }
        return ElementTree.tostring(self._root, "unicode").encode()


def _joined(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
