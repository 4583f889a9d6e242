"""Cutting bytes into records, and a record into cells.

A field is quoted if its first character other than a space is `"`. It then runs to the first quote
that is not doubled, after which only spaces may follow. Any other quote is text. A record ends at
the first CR or LF outside quotes. Spaces and tabs around a value are not part of it.

With an `escape`, a backslash makes text of a quote, delimiter, line feed or backslash after it. Before
any other character it is text itself, as in `\\N`. A record may not end in one.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from amlfast import limits
from amlfast.engine.protocol import Fault

PADDING = " \t"
_QUOTE = ord('"')


def _text(stops: str, escape: str) -> str:
    """A pattern for text up to one of `stops` that is not escaped."""
    return rf"(?:[^{stops}\\]++|\\[\s\S]?)*+" if escape else rf"[^{stops}]*+"


def _inside(escape: str) -> str:
    """A pattern for the text of a quoted field, up to the quote that closes it."""
    text = _text('"', escape)
    return f'{text}(?:""{text})*+'


@functools.cache
def _field(delimiter: str, escape: str) -> re.Pattern[str]:
    """Matches a delimiter and the field after it, in four groups: the inside of its quotes, its
    closing quote and what follows that, or else its unquoted text."""
    mark = re.escape(delimiter)
    text = _text(mark, escape)
    return re.compile(rf'{mark}(?: *"({_inside(escape)})("?)({text})|({text}))')


@functools.cache
def _open_quote(delimiter: str, escape: str) -> re.Pattern[bytes]:
    """Matches a line that ends inside quotes."""
    mark, inside = re.escape(delimiter), _inside(escape)
    field = rf'(?: *+"{inside}"|(?! *+")){_text(mark, escape)}{mark}'
    return re.compile(rf'(?:{field})*+ *+"{inside}\Z'.encode())


@functools.cache
def _escapes(delimiter: str, quoted: bool) -> re.Pattern[str]:
    """Matches what stands for one character, which is its last."""
    escaped = rf'\\["\n\\{re.escape(delimiter)}]'
    return re.compile(f'{escaped}|""' if quoted else escaped)


def _ends_in_escape(record: bytes) -> bool:
    return (len(record) - len(record.rstrip(b"\\"))) % 2 == 1


@functools.cache
def _padding(delimiter: str) -> Callable[[str], object]:
    """Finds a space beside a delimiter."""
    return re.compile(" (?:{0}|(?<={0} ))".format(re.escape(delimiter))).search


def _lines(chunks: Iterable[bytes], limit: int) -> Iterator[list[bytes]]:
    """Lines with their line breaks. One that outgrows `limit` is handed over unfinished."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).splitlines(keepends=True) or [b""]
        yield lines
        if len(rest) > limit + 2:
            break
    if rest:
        yield [rest]


def split_records(
    chunks: Iterable[bytes], delimiter: str, line: int = 1, limit: int = limits.RECORD_BYTES, escape: str = ""
) -> Iterator[tuple[int, str, int]]:
    """Yield each record's first line number, its text, and the length of its line break, if any."""
    unfinished, ends_inside_quotes = bytearray(), _open_quote(delimiter, escape).match
    # What puts a line in the state in which the one before it ended: inside quotes, or amid text.
    first, resumed = line, b""
    try:
        for number, whole in enumerate(chain.from_iterable(_lines(chunks, limit)), line):
            record = whole.rstrip(b"\r\n")
            length = len(record)
            if not unfinished:
                first = number
            if len(unfinished) + length > limit:
                raise Fault("open_quote" if unfinished else "long_record", first)
            if unfinished or escape or _QUOTE in record:
                if ends_inside_quotes(resumed + record):
                    resumed = b'"'
                elif escape and whole[length:] == b"\n" and _ends_in_escape(record):
                    resumed = b"x"
                else:
                    resumed = b""
                if resumed:
                    unfinished += whole
                    continue
                record, unfinished = bytes(unfinished) + record, bytearray()
            yield first, record.decode(), len(whole) - length
        if len(unfinished) > limit:
            raise Fault("open_quote", first)
        if unfinished:
            yield first, unfinished.decode(), 0
    except UnicodeDecodeError as error:
        raise Fault("encoding", first + len(error.object[: error.start + 1].splitlines()) - 1) from None


def split_cells(
    record: str, delimiter: str, most: int = limits.COLUMNS, escape: str = ""
) -> list[str] | None:
    """The text of each cell, or None if a quote is never closed or is followed by text.

    Of the cells past `most` only the first with any text is kept, which bounds the memory that one
    record can take and still shows that it is too long and whether it is blank.
    """
    escape = escape if "\\" in record else ""
    if escape and _ends_in_escape(record.encode()):
        return None
    if '"' not in record and not escape and (len(record) <= most or record.count(delimiter) <= most):
        cells = record.split(delimiter)
        padded = "\t" in record or _padding(delimiter)(record) or record.strip() != record
        return [cell.strip(PADDING) for cell in cells] if padded else cells
    cells = []
    for field in _field(delimiter, escape).finditer(delimiter + record):
        inside, closer, after, plain = field.groups()
        if inside is not None and (not closer or (after or "").strip(" ")):
            return None
        if escape:
            text = _escapes(delimiter, inside is not None).sub(
                lambda match: match[0][-1], plain or inside or ""
            )
        else:
            text = plain or (inside or "").replace('""', '"')
        text = text.strip(PADDING)
        if len(cells) <= most:
            cells.append(text)
        else:
            cells[-1] = cells[-1] or text
    return cells
