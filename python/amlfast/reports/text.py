"""A document as text for a terminal."""

import textwrap
import unicodedata

from amlfast.reports.document import Block, Bullets, Document, Figures, Paragraph, Table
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
            return "\n".join(_wrapped(item, "- ") for item in block.items)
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
    return "\n".join(line.rstrip() for line in (_wrapped(table.caption), *lines) if line)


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
