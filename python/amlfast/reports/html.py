"""A document as HTML that needs no other file, no network and no script."""

import base64
import functools

import jinja2

from amlfast.reports.document import Document, Plot
from amlfast.reports.plots import to_svg
from amlfast.wording import printable

# A cell with a longer word may break anywhere. Figures and short words stay whole.
_LONG_WORD = 12


def to_page(document: Document) -> str:
    """A whole page."""
    return _templates().get_template("page.html").render(document=document, folded=False)


def to_fragment(document: Document) -> str:
    """An element for a notebook, whose styles reach nothing outside it."""
    return _templates().get_template("report.html").render(document=document, folded=True)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("amlfast.reports"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["image"] = _image
    environment.tests["long"] = lambda cell: any(len(word) > _LONG_WORD for word in str(cell).split())
    return environment


def _image(plot: Plot) -> str:
    """As the source of an <img>, an SVG can run nothing and its ids cannot clash with another's."""
    return "data:image/svg+xml;base64," + base64.b64encode(to_svg(plot)).decode("ascii")
