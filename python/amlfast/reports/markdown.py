"""A document as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from amlfast.reports.document import (
    Block,
    Bullets,
    Document,
    Excerpt,
    Excerpts,
    Figures,
    KeyFigure,
    KeyFigures,
    Paragraph,
    Table,
)
from amlfast.wording import printable

# Inline markup, an underscore that is not inside a word, and what makes a bare address a link.
_INLINE = re.compile(r"[\\`*\[\]<>|&#~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_LIST_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+]))")


def to_markdown(document: Document) -> str:
    """Every section, without the figures."""
    parts = [f"# {_inline(document.title)}"]
    for section in document.sections:
        blocks = list(filter(None, map(_block, section.blocks)))
        if section.heading and blocks:
            parts.append(f"## {_inline(section.heading)}")
        parts.extend(blocks)
    return "\n\n".join(parts) + "\n"


def _block(block: Block) -> str:
    match block:
        case Paragraph():
            return f"**{_inline(block.text)}**" if block.prominent else _line(block.text)
        case Bullets():
            return _captioned(block.caption, [f"- {_line(item)}" for item in block.items])
        case KeyFigures():
            return _captioned(block.caption, list(map(_key_figure, block.figures)))
        case Excerpts():
            return _captioned(block.caption, ["\n\n".join(map(_excerpt, block.excerpts))])
        case Table():
            return _table(block)
        case Figures():
            return ""


def _table(table: Table) -> str:
    if table.header:
        lines = [_row(table.header), "|" + "---|" * len(table.header), *map(_row, table.rows)]
    else:
        lines = [f"- {_line(name)}: {_inline(' '.join(values))}" for name, *values in table.rows]
    return _captioned(table.caption, lines)


def _key_figure(figure: KeyFigure) -> str:
    details = f" ({_inline('; '.join(figure.details))})" if figure.details else ""
    return f"- {_line(figure.label)}: **{_inline(figure.value)}**{details}"


def _excerpt(excerpt: Excerpt) -> str:
    """Indented, a text is a block of code, and no line of it can end that block."""
    parts = [f"### {_inline(excerpt.title)}"]
    for label, text in excerpt.texts.items():
        parts += [_line(label), "\n".join(f"    {printable(line)}" for line in text.splitlines())]
    return "\n\n".join(filter(None, parts))


def _captioned(caption: str, lines: list[str]) -> str:
    return "\n".join([_line(caption), "", *lines] if caption else lines)


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(map(_inline, cells)) + " |"


def _line(text: str) -> str:
    """Text that starts a line, where it could also open a list or a rule."""
    return _LIST_MARK.sub(r"\1\\", _inline(text))


def _inline(text: str) -> str:
    return _INLINE.sub(r"\\\g<0>", printable(text).strip())
