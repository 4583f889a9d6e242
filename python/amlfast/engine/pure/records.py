"""Cutting bytes into records, and a record into cells.

A field is quoted if its first character other than a space is `"`. It then runs to the first quote
that is not doubled, after which only spaces may follow. Any other quote is text. A record ends at
the first CR or LF outside quotes. Spaces and tabs around a value are not part of it.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from amlfast import limits
from amlfast.engine.protocol import Fault

PADDING = " \t"
_QUOTE = ord('"')
# The text of a quoted field, up to the quote that closes it.
_INSIDE = r'[^"]*+(?:""[^"]*+)*+'


@functools.cache
def _field(delimiter: str) -> re.Pattern[str]:
    """Matches a delimiter and the field after it, in four groups: the inside of its quotes, its
    closing quote and what follows that, or else its unquoted text."""
    mark = re.escape(delimiter)
    return re.compile(rf'{mark}(?: *"({_INSIDE})("?)([^{mark}]*)|([^{mark}]*))')


@functools.cache
def _open_quote(delimiter: str) -> re.Pattern[bytes]:
    """Matches a line that ends inside quotes."""
    mark = re.escape(delimiter)
    field = rf'(?: *+"{_INSIDE}"|(?! *+"))[^{mark}]*+{mark}'
    return re.compile(rf'(?:{field})*+ *+"{_INSIDE}\Z'.encode())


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
    chunks: Iterable[bytes], delimiter: str, line: int = 1, limit: int = limits.RECORD_BYTES
) -> Iterator[tuple[int, str, int]]:
    """Yield each record's first line number, its text, and the length of its line break, if any."""
    unfinished, ends_inside_quotes = bytearray(), _open_quote(delimiter).match
    first = line
    try:
        for number, whole in enumerate(chain.from_iterable(_lines(chunks, limit)), line):
            record = whole.rstrip(b"\r\n")
            length = len(record)
            if not unfinished:
                first = number
            if len(unfinished) + length > limit:
                raise Fault("open_quote" if unfinished else "long_record", first)
            if unfinished or _QUOTE in record:
                if ends_inside_quotes(b'"' + record if unfinished else record):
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


def split_cells(record: str, delimiter: str, most: int = limits.COLUMNS) -> list[str] | None:
    """The text of each cell, or None if a quote is never closed or is followed by text.

    Of the cells past `most` only the first with any text is kept, which bounds the memory that one
    record can take and still shows that it is too long and whether it is blank.
    """
    if '"' not in record and (len(record) <= most or record.count(delimiter) <= most):
        cells = record.split(delimiter)
        padded = "\t" in record or _padding(delimiter)(record) or record.strip() != record
        return [cell.strip(PADDING) for cell in cells] if padded else cells
    cells = []
    for field in _field(delimiter).finditer(delimiter + record):
        inside, closer, after, plain = field.groups()
        if inside is not None and (not closer or (after or "").strip(" ")):
            return None
        text = (plain or (inside or "").replace('""', '"')).strip(PADDING)
        if len(cells) <= most:
            cells.append(text)
        else:
            cells[-1] = cells[-1] or text
    return cells
