"""Each view shows the document, and in each one a user's text stays text."""

import base64
import json
from dataclasses import dataclass
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import amlfast
from amlfast.reports.document import (
    Bullets,
    Document,
    Figures,
    Interval,
    IntervalPlot,
    Line,
    LinePlot,
    MatrixPlot,
    Paragraph,
    Section,
    Table,
)
from amlfast.reports.report import Report
from amlfast.wording import printable
from processes import output_of, python

AWKWARD = ['"><script>a</script>', "_$\\frac$ & {{ 7*7 }}", "\x1b[2J\n\u202e\ud800 日本"]
MARKUP = st.lists(
    st.sampled_from([*"\\`*_[]()<>|&#~!-+.=:1a \n", "<b>", "&amp;", "http://a.b", "---"]),
    min_size=1,
    max_size=8,
).map("".join)


@dataclass(repr=False)
class Note(Report):
    text: str
    plots: bool = False

    def to_dict(self):
        return {"text": self.text}

    def document(self):
        text = self.text
        plots = [
            IntervalPlot(text, [Interval(text, 1, 0, 2, series=text), Interval("b", None, None, None)]),
            LinePlot(text, text, text, [Line(text, [0.1, 1], [0, 1], band=([0, 0], [1, 1]))], log_x=True),
            MatrixPlot(text, [text], [text], [[text]], [[1]]),
        ]
        blocks = [Paragraph(text), Bullets([text]), Table([text, "b"], [[text, "c"]], caption=text)]
        detail = Section(
            "More", [Paragraph("small print"), Figures(plots if self.plots else [])], detail=True
        )
        return Document(text, [Section(text, blocks), detail])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.images = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.images += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_text_stays_text_in_the_page_and_its_plots(text, tmp_path):
    Note(text, plots=True).save(tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert [tag for tag in page.tags if tag != "img"] == Page(Note("plain").to_html()).tags
    assert page.texts.count(printable(text)) == 8
    assert len(page.images) == 3
    for image in page.images:
        svg = ElementTree.fromstring(base64.b64decode(image.removeprefix("data:image/svg+xml;base64,")))
        assert "".join(svg.itertext()).replace(" ", "").count(printable(text).replace(" ", "")) >= 3


@given(MARKUP.filter(lambda text: text.strip(" ")))
@example("1. a")
def test_text_stays_text_in_markdown(text):
    def rendered(text):
        return Page(
            MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(Note(text).to_markdown())
        )

    page = rendered(text)
    assert page.tags == rendered("plain").tags
    assert page.texts.count(printable(text).strip()) >= 7


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_the_terminal_gets_no_control_characters_and_no_detail(text):
    shown = str(Note(text))
    assert shown.replace("\n", "").isprintable()
    assert "small print" not in shown


def test_terminal_columns_line_up_with_wide_characters():
    class Wide(Note):
        def document(self):
            return Document("T", [Section("", [Table(["name", "n"], [["日本語", "1"]])])])

    assert str(Wide("")).splitlines()[-2:] == ["  name    n", "  日本語  1"]


def test_a_notebook_folds_the_detail_and_gets_no_page():
    tags = Page(Note("plain")._repr_html_()).tags
    assert "details" in tags
    assert "body" not in tags


THREADS = """
import sys, amlfast, matplotlib
from concurrent.futures import ThreadPoolExecutor
matplotlib.rcParams["font.size"] = 30
before, result = matplotlib.rcParams.copy(), amlfast.evaluate([0, 0, 1, 1], [0, 1, 0, 1])
with ThreadPoolExecutor(4) as pool:
    list(pool.map(result.save, [f"{number % 3}.html" for number in range(12)]))
print(matplotlib.rcParams.copy() == before, open("0.html", encoding="utf-8").read() == result.to_html())
"""


def test_saving_from_threads_keeps_the_users_matplotlib_settings(tmp_path):
    assert output_of(python(THREADS), cwd=tmp_path) == "True True\n"


def test_saving_goes_by_the_ending_and_spares_the_inputs(tmp_path):
    note = Note("é")
    note.save(tmp_path / "a.JSON")
    assert json.loads((tmp_path / "a.JSON").read_bytes()) == {"text": "é"}
    with pytest.raises(amlfast.OptionError, match=r"\.html, \.md or \.json"):
        note.save(tmp_path / "a.pdf")
    note.protected_paths = [tmp_path / "a.JSON"]
    with pytest.raises(amlfast.OutputError, match="an input"):
        note.save(tmp_path / "a.JSON")
