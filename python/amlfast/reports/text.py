"""A document as text for a terminal."""

import textwrap
import unicodedata
from collections.abc import Iterable

from amlfast.reports.document import (
    Block,
    Bullets,
    Document,
    Excerpt,
    Excerpts,
    Figures,
    KeyFigures,
    Paragraph,
    Table,
)
from amlfast.wording import printable

WIDTH = 100


def to_text(document: Document) -> str:
    """The sections that are not detail, without their figures."""
    parts = [_underlined(document.title, "=")]
    for section in document.sections:
        if section.detail:
            continue
        if section.heading:
            parts.append(_underlined(section.heading, "-"))
        parts.extend(map(_block, section.blocks))
    return "\n\n".join(filter(None, parts))


def _block(block: Block) -> str:
    match block:
        case Paragraph():
            return _wrapped(block.text)
        case Bullets():
            return _captioned(block.caption, (_wrapped(item, "- ") for item in block.items))
        case KeyFigures():
            rows = [[each.label, each.value, "; ".join(each.details)] for each in block.figures]
            return _table(Table([], rows, caption=block.caption))
        case Excerpts():
            return _captioned(block.caption, map(_excerpt, block.excerpts))
        case Table():
            return _table(block)
        case Figures():
            return ""


def _table(table: Table) -> str:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows) if row]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  " + "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        for row in rows
    ]
    return _captioned(table.caption, lines)


def _excerpt(excerpt: Excerpt) -> str:
    lines = []
    for label, text in excerpt.texts.items():
        lines += [f"  {printable(label)}", *(f"    {printable(line)}" for line in text.splitlines())]
    return _captioned(excerpt.title, lines)


def _captioned(caption: str, lines: Iterable[str]) -> str:
    return "\n".join(line.rstrip() for line in (_wrapped(caption), *lines) if line)


def _wrapped(text: str, mark: str = "") -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=mark,
        subsequent_indent=" " * len(mark),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _underlined(text: str, rule: str) -> str:
    text = printable(text)
    return f"{text}\n{rule * _width(text)}"


def _width(text: str) -> int:
    """Terminal cells: two for a wide character, none for a combining one."""
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
    )
