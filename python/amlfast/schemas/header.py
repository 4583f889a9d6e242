"""Finding the header and the delimiter in the head of a file."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from amlfast import limits
from amlfast.engine.grammar import split_cells, split_records
from amlfast.engine.protocol import Fault
from amlfast.errors import SourceError
from amlfast.messages import Message, Place
from amlfast.options import is_delimiter
from amlfast.sources import archives

_DELIMITERS = ",;\t|\x01"
_LINE_BREAK = re.compile(rb"\r\n|\r|\n")
# The line of dashes that sqlcmd, SQL*Plus and psql put under a header.
_UNDERLINE = re.compile(rb"(?=[^\r\n]*---)[-+,;|\t ]+(\r\n|\r|\n)")
# Enough that a block of key-and-value title lines is outnumbered by the table below it.
_ROWS_COMPARED = 2 * limits.TITLE_LINES
_TO_CSV = "Export it as CSV."
_OTHER_FORMATS: list[tuple[bytes, Message | str]] = [
    (rb"version https://git-lfs", "a Git LFS pointer, not the data. Fetch the data with `git lfs pull`."),
    (
        rb"PAR1[\0-\x1f]",
        "a Parquet file. Shards must be all CSV or all Parquet, and named .parquet if they are packed.",
    ),
    (rb"ARROW1\0", f"an Arrow file. {_TO_CSV}"),
    (rb"SQLite format 3\0", f"an SQLite database. {_TO_CSV}"),
    (rb"\xd0\xcf\x11\xe0", "a workbook, not a CSV file. Save its sheet as CSV UTF-8."),
    (rb"%PDF-", "a PDF document, not a CSV file."),
    (rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]", "a tar, 7z or RAR archive. Unpack it first."),
    (rb"(?i:\s*<(!doctype|html|\?xml))", "an HTML or XML page, perhaps saved in place of a download."),
    (rb'\s*(\[\s*)?\{\s*"', "JSON, not CSV. A saved sample opens with amlfast.load."),
    (
        rb"BEGIN LAUNDERING ATTEMPT",
        "AMLworld's patterns file, which has no header and only laundering rows. "
        "Pass the transactions file, such as HI-Small_Trans.csv.",
    ),
    (
        rb"\xff\xfe|\xfe\xff",
        Message('not UTF-8, from line 1. Pass its encoding, most likely {encoding:"utf-16"}.'),
    ),
    (
        rb"[^\r\n]*?\0",
        Message('binary data, from line 1. If it is text, pass its encoding, as in {encoding:"utf-16-le"}.'),
    ),
]

# How surely some names are a header: they fit a schema, include a label's name, or neither.
FITS, PLAUSIBLE, UNKNOWN = 2, 1, 0


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    delimiter: str
    # The names as one record.
    text: str
    # All bytes before the first row, and that row's line.
    prefix: bytes
    line: int
    escape: str = ""

    def records(self, head: bytes) -> Iterator[str]:
        """The whole records of `head`, as far as they can be read."""
        chunks = (head[at : at + 8192] for at in range(len(self.prefix), len(head), 8192))
        try:
            for _, record, ended in split_records(chunks, self.delimiter, escape=self.escape):
                if ended or len(head) < limits.HEAD_BYTES:
                    yield record
        except Fault:
            return  # The scan will meet it too, and report it.

    def rows(self, head: bytes) -> Iterator[list[str]]:
        """Those of them that are well formed and not blank, as cells."""
        for record in self.records(head):
            cells = split_cells(record, self.delimiter, escape=self.escape)
            if cells and any(cells):
                yield cells

    def starts_with_quote(self, head: bytes) -> bool:
        """Whether the first row of `head` does."""
        return head.startswith(b'"', len(self.prefix))

    def fields(self, cells: Sequence[str]) -> str:
        """`cells` as the start of a record, each with a delimiter after it."""
        fields, needs_quotes = [], re.compile(rf'["\r\n\\{re.escape(self.delimiter)}]').search
        for text in cells:
            if needs_quotes(text):
                text = text.replace("\\", "\\" + self.escape).replace('"', '""')
                text = f'"{text}"'
            fields.append(text + self.delimiter)
        return "".join(fields)


class Rows:
    """Rows that may be gone through many times. Each is cut once, and only when it is asked for."""

    def __init__(self, rows: Iterable[list[str]]) -> None:
        self._coming, self._seen = iter(rows), list[list[str]]()

    def __iter__(self) -> Iterator[list[str]]:
        for place in count():
            if place == len(self._seen):
                if (row := next(self._coming, None)) is None:
                    return
                self._seen.append(row)
            yield self._seen[place]


def used(cells: Sequence[str]) -> int:
    """The count of cells without the empty ones at the end."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def find_header(
    head: bytes, name: str, delimiter: str | None, know: Callable[[tuple[str, ...]], int]
) -> Header:
    """The first line that starts a table. `head` is the first `limits.HEAD_BYTES` of the file."""
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    _refuse_other_formats(head[start : start + 4096], name)
    declared = re.match(rb'"?sep=([\t -~])"?[,;]*[\r\n]', head[start : start + 64])
    marks = delimiter or _DELIMITERS
    if not delimiter and declared and is_delimiter(declared[1].decode()):
        marks = declared[1].decode()

    first_table, fallback = None, None
    for line in range(1, limits.TITLE_LINES + 2):
        readings = [(know(header.names), header) for header in _readings(head, start, line, marks, name)]
        for level, header in sorted(readings, key=lambda reading: (-reading[0], -len(reading[1].names))):
            if level == FITS:
                return header
            # Below a likely header, `Ann,250,fraud` is a row, though it holds a label's name.
            rival = level == PLAUSIBLE and _has_words_over_figures(header, head)
            if (first_table is None or rival) and _starts_table(header, head, level):
                if level == PLAUSIBLE:
                    return header
                first_table = (line, header)
            if fallback is None or level > fallback[0]:
                fallback = (level, header)
        # A row of group names may stand right above the header, but rows of data may not.
        if first_table and readings and line > first_table[0]:
            break
        if not (line_break := _LINE_BREAK.search(head, start)):
            break
        start = line_break.end()
    # Escapes or row names make rows wider than their header. The first then seems to start a table.
    if fallback and fallback[0] == PLAUSIBLE and _has_words_over_figures(fallback[1], head):
        is_right_below = first_table and first_table[0] == fallback[1].line
        first_table = None if is_right_below else first_table
    if found := first_table or fallback:
        return found[1]
    if head.removeprefix(codecs.BOM_UTF8).strip():
        advice = "If spaces separate its fields, save it with commas or tabs."
        raise _error(name, "no_header", f"has no header in its first {limits.TITLE_LINES} lines. {advice}")
    raise _error(name, "empty", "is empty." if len(head) < limits.HEAD_BYTES else "is blank.")


def given_header(head: bytes, names: tuple[str, ...], delimiter: str | None) -> Header:
    """For a file that has no header line. Its delimiter is the commonest in `head`."""
    delimiter = delimiter or max(_DELIMITERS, key=lambda mark: head.count(mark.encode()))
    prefix = codecs.BOM_UTF8 if head.startswith(codecs.BOM_UTF8) else b""
    return Header(names, delimiter, delimiter.join(names), prefix, 1)


def is_blank(head: bytes) -> bool:
    return len(head) < limits.HEAD_BYTES and not head.removeprefix(codecs.BOM_UTF8).strip()


def _error(name: str, kind: str, what: Message | str) -> SourceError:
    return SourceError(Message("{place} {what}", place=Place(name), what=what), kind=kind)


def _refuse_other_formats(start: bytes, name: str) -> None:
    if kind := archives.packing(start):
        raise _error(
            name, "other_format", f"is {kind} data inside another archive. Unpack the outer one first."
        )
    for signature, what in _OTHER_FORMATS:
        if re.match(signature, start):
            raise _error(name, "other_format", Message.join(" ", ["is", what]))


def _readings(head: bytes, start: int, line: int, marks: str, name: str) -> Iterator[Header]:
    """The record at `start`, cut by each delimiter that it holds."""
    line_break = _LINE_BREAK.search(head, start)
    if not line_break and len(head) >= limits.HEAD_BYTES:
        raise SourceError(
            Message(
                "{place}: no header ends within the limit of {size} MiB. "
                "Check that this is a CSV file with line breaks.",
                place=Place(name, line),
                size=limits.HEAD_BYTES >> 20,
            ),
            kind="no_header",
        )
    first_line = head[start : line_break.start() if line_break else None]
    if first_line.startswith(b"SQL> "):
        return  # SQL*Plus echoes the query, which lists the very names.
    for mark in [mark for mark in marks if mark.encode() in first_line or b'"' in first_line] or marks[0]:
        chunks = (head[at : at + 1024] for at in range(start, len(head), 1024))
        try:
            _, text, _ = next(split_records(chunks, mark, line), (0, "", False))
        except Fault as fault:
            if fault.kind == "encoding":
                raise
            continue
        names = split_cells(text, mark)
        if names and len(names) > limits.COLUMNS:
            raise SourceError(
                Message(
                    "{place}: more than the limit of {most:,} columns.",
                    place=Place(name, line),
                    most=limits.COLUMNS,
                ),
                kind="too_many_columns",
            )
        if names and any(names):
            end = start + len(text.encode())
            if ending := _LINE_BREAK.match(head, end):
                end = (_UNDERLINE.match(head, ending.end()) or ending).end()
            prefix = head[:end]
            yield Header(tuple(names), mark, text, prefix, len(prefix.splitlines()) + 1)


def _has_words_over_figures(header: Header, head: bytes) -> bool:
    below = next(header.rows(head), [])
    return not any(name[:1].isdigit() for name in header.names) and any(
        name[:1].isalpha() and text[:1].isdigit() for name, text in zip(header.names, below, strict=False)
    )


def _starts_table(header: Header, head: bytes, level: int) -> bool:
    """Whether most of the next rows are as wide as `header`, and it is more than a padded title."""
    width, named = len(header.names), sum(map(bool, header.names))
    if width < 2 or (level == UNKNOWN and named * 2 <= width) or (named == 1 and width > 2):
        return False
    rows = list(islice(header.rows(head), _ROWS_COMPARED))
    alike = sum(used(header.names) <= len(row) and used(row) <= width for row in rows)
    # R writes a number or a quoted name before each row, and no name for it in the header.
    numbered = level != UNKNOWN and all(
        len(row) == width + 1 and (row[0].isdigit() or header.starts_with_quote(head)) for row in rows
    )
    return alike * 2 >= len(rows) or numbered
