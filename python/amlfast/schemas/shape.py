"""Settling from the head of a file how its rows line up under its header.

Cells are never moved to make a row fit. Where two readings are possible, the file is refused.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise

from amlfast.engine.grammar import split_cells
from amlfast.errors import SchemaError, SourceError
from amlfast.messages import Message, Place
from amlfast.schemas.guessing import words_of
from amlfast.schemas.header import Header, used
from amlfast.schemas.names import same_names
from amlfast.wording import listed

ROWS_COMPARED = 50
_FIGURE = re.compile(r"[-+($]*\d[-+\d.,:/ TZeE)]*", re.ASCII)


def settle_escape(header: Header, head: bytes, where: str) -> str:
    """A backslash, if the rows that hold one are well formed only when it is taken as an escape."""
    if b"\\" not in head or not any(f"\\{char}".encode() in head for char in f'"\n{header.delimiter}'):
        return ""
    plain = (row for row in islice(header.rows(head), ROWS_COMPARED) if "\\" not in "".join(row))
    # A shorter line may be what follows an escaped line break.
    lengths = Counter(len(row) for row in plain if len(row) >= used(header.names))
    usual = [width for width, _ in lengths.most_common(1)]
    widths = {len(header.names), *usual}
    if not usual and header.starts_with_quote(head):
        # R's row names, where every row has an escape and so no plain one shows the width.
        widths.add(len(header.names) + 1)

    may_escape = re.compile(rf'\\(["\n{re.escape(header.delimiter)}]|$)').search

    def malformed(escape: str) -> int:
        # `\N` shows nothing. The line after a last backslash may be the rest of its row.
        pairs = pairwise(chain([""], replace(header, escape=escape).records(head)))
        records = (text for before, text in pairs if may_escape(text) or before.endswith("\\"))
        rows = (split_cells(text, header.delimiter, escape=escape) for text in islice(records, ROWS_COMPARED))
        return sum(row is None or len(row) not in widths for row in rows)

    as_text, as_escape = malformed(""), malformed("\\")
    if as_escape >= as_text:
        return ""
    # One such row may be dirt, and settles nothing.
    if as_escape * 10 <= as_text and as_text > 1:
        return "\\"
    raise SourceError(
        Message(
            "{place}: some rows are well formed only if a backslash is an escape, but too few to settle "
            r'that. Pass {escape:"\\"} or {escape:False}.',
            place=Place(where),
        ),
        kind="escape",
    )


def refuse_headless(header: Header, rows: Sequence[list[str]], labels: Collection[int], where: str) -> None:
    """Raise if the line that was taken for the header is a row. `labels` are named like a label."""
    names = header.names
    columns = [[row[at] for row in rows if at < len(row) and row[at]] for at in range(len(names))]
    of_figures = [at for at, texts in enumerate(columns) if texts and all(map(_FIGURE.fullmatch, texts))]
    figures = [names[at] for at in of_figures if _FIGURE.fullmatch(names[at])]
    if any(names[at] and names[at] not in figures for at in of_figures):
        return
    # Columns may be named by their numbers, or by years.
    numbers = [int(name) for name in figures if name.isdigit() and len(name) < 9]
    counted_out = (
        len(figures) > 1 and numbers[:1] and numbers == [*range(numbers[0], numbers[0] + len(figures))]
    )
    recurs = any(
        row[at : at + 1] == [names[at]] and not same_names(row, names) for row in rows for at in labels
    )
    if recurs or (figures and not counted_out):
        raise SchemaError(
            Message(
                "{place} starts with the values {names}. It has no header, and needs a header line that "
                "names its columns.",
                place=Place(where),
                names=listed(names, 8),
            ),
            kind="no_header",
        )


def with_row_names(
    header: Header, head: bytes, rows: Sequence[list[str]], labels: Collection[int], where: str
) -> Header:
    """`header`, with an empty first name if each row starts with a number that has no name, as in R."""
    names = header.names
    longer = [row for row in rows if len(row) == len(names) + 1]
    if len(longer) * 10 < len(rows) * 9 or not longer or not names[0] or not names[-1]:
        return header
    firsts = [row[0] for row in longer]
    is_quoted = header.starts_with_quote(head)
    # R counts from 1, and pandas from 0.
    start = int(rows[0][0] != "0")
    counts_rows = firsts == [row[0] for at, row in enumerate(rows, start) if row[0] == str(at)]
    is_numbered = counts_rows or (
        is_quoted and all(map(str.isdigit, firsts)) and len({*firsts}) == len(firsts)
    )
    flags = [at for at, name in enumerate(names) if at in labels or words_of(name)[:1] in (["is"], ["has"])]

    def values(shift: int) -> list[list[str]]:
        return [[row[at + shift] for row in longer] for at in flags]

    if not all(map(_is_flag, values(1))):
        return header
    may_be_trailing = sum(bool(row[-1]) for row in longer) * 10 <= len(longer)
    alike = all({*own} ^ {*moved} <= {"0", "1"} for own, moved in zip(values(0), values(1), strict=True))
    if is_numbered:
        is_in_doubt = may_be_trailing or (alike and not is_quoted)
    else:
        # A row as wide as the header may be the only one whose cells have not shifted.
        is_in_doubt = may_be_trailing and alike and any(len(row) == len(names) for row in rows)
    if is_in_doubt and flags and all(map(_is_flag, values(0))):
        raise SourceError(
            Message(
                "{place}: its rows have one more field than the header, and it is unclear which. If they "
                "start with R's row names, put a separator at the start of the header. If the last field "
                "is extra, put one at its end. If a cell holds a separator, put quotes around that cell.",
                place=Place(where, header.line - 1),
            ),
            kind="row_width",
        )
    if not is_numbered or not (flags or (is_quoted and not may_be_trailing)):
        return header
    if not (is_quoted or may_be_trailing) and _has_cents(longer):
        return header
    return replace(header, names=("", *names), text=header.delimiter + header.text)


def _is_flag(texts: Sequence[str]) -> bool:
    """Two classes, and perhaps a word for neither."""
    values = set(texts) - {""}
    return bool(values) and len(values) <= 3 and (len(values) < len(texts) or values <= {"0", "1"})


def _has_cents(rows: Sequence[list[str]]) -> bool:
    """Whether the extra field may be what follows a decimal comma that was not quoted."""
    return any(
        all(row[at - 1].lstrip("-").isdigit() and row[at].isdigit() and len(row[at]) <= 2 for row in rows)
        and len({row[at] for row in rows}) > 3
        for at in range(2, len(rows[0]))
    )


def widths(names: Sequence[str], rows: Sequence[list[str]], filled: Collection[int]) -> tuple[int, int]:
    """The count of columns, and of the empty fields that trailing separators add to rows.

    `filled` are the columns that may not be empty. Unless the last is one, a row with an extra, empty
    field may be one whose cells an unquoted separator has shifted. Then nearly all rows must have it.
    """
    width = used(names)
    unnamed = (used(row) for row in rows if len(row) <= len(names) or used(row) < len(row))
    width = max((count for count in unnamed if width < count <= len(names)), default=width)
    lengths = Counter(len(row) for row in rows if used(row) <= width < len(row))
    length = max(lengths, key=lengths.__getitem__, default=width)
    if width - 1 in filled:
        is_usual = lengths.total() * 10 > len(rows)
    else:
        is_usual = lengths.total() * 10 >= len(rows) * 9 or length == len(names)
    return width, length - width if is_usual else 0
