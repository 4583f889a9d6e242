"""Showing pyarrow only those pages of a column that hold some rows, since it cannot skip a page itself.

Thrift parses the headers of the pages. pyarrow still does all decompressing, decoding and checksums, and
alone says that a file is damaged: a column whose headers do not add up is left to it whole.
"""

import bisect
import io
from collections.abc import Sequence
from itertools import accumulate
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq
from thrift.protocol.TBase import TBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TMemoryBuffer

from amlfast.engine.numeric import Array

# These numbers, and those of the fields below, are from the format's parquet.thrift.
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
_DICTIONARY_ENCODINGS = (2, 8)
# In place of an encoding, for the page that is the dictionary.
_IS_DICTIONARY = -2
# A header is short, unless it holds the least and greatest of some long texts.
_HEADER_BYTES = (1 << 8, 1 << 16)


def _spec(**fields: tuple[int, Any]) -> tuple[Any, ...]:
    """A structure as Thrift takes it, from the number and the type of each field. It skips the others."""
    described = {
        number: (number, TType.I32, name, None, None)
        if kind is int
        else (number, TType.STRUCT, name, [kind, kind.thrift_spec], None)
        for name, (number, kind) in fields.items()
    }
    return tuple(map(described.get, range(max(described) + 1)))


class _Values(TBase):  # type: ignore[misc]
    """In a column that is not nested, each value is a row, and a null counts as a value."""

    thrift_spec = _spec(count=(1, int), encoding=(2, int))

    def __init__(self, count: int = -1, encoding: int = -1) -> None:
        self.count, self.encoding = count, encoding


class _ValuesV2(_Values):
    thrift_spec = _spec(count=(1, int), encoding=(4, int))


class _Header(TBase):  # type: ignore[misc]
    thrift_spec = _spec(kind=(1, int), size=(3, int), values=(5, _Values), values_v2=(8, _ValuesV2))
    kind = size = -1
    values = values_v2 = _Values()


class _Page(NamedTuple):
    # Its bytes in the file, with its header.
    span: range
    rows: int
    encoding: int


def _header(file: IO[bytes], start: int, protocol: TCompactProtocolAccelerated) -> tuple[_Header, int]:
    """The header at `start`, and its length. It has no kind and no size if it cannot be read."""
    for size in _HEADER_BYTES:
        file.seek(start)
        header, protocol.trans = _Header(), TMemoryBuffer(file.read(size))
        try:
            header.read(protocol)
            return header, protocol.trans.cstringio_buf.tell()
        except TException, EOFError, OverflowError, TypeError, ValueError, LookupError, AssertionError:
            continue
    return _Header(), 0


def _pages(file: IO[bytes], chunk: range, rows: int) -> list[_Page]:
    """Empty unless the pages fill just these bytes, with just so many rows. A dictionary has no rows."""
    most = _HEADER_BYTES[-1]
    protocol = TCompactProtocolAccelerated(None, string_length_limit=most, container_length_limit=most)
    pages, start = list[_Page](), chunk.start
    while start < chunk.stop:
        header, length = _header(file, start, protocol)
        span = range(start, start + length + header.size)
        values = header.values_v2 if header.kind == _DATA_PAGE_V2 else header.values
        if header.size >= 0 and header.kind == _DICTIONARY_PAGE and not pages:
            pages.append(_Page(span, 0, _IS_DICTIONARY))
        elif header.size >= 0 and header.kind in (_DATA_PAGE, _DATA_PAGE_V2) and values.count >= 0:
            pages.append(_Page(span, values.count, values.encoding))
        else:
            return []
        start = span.stop
    return pages if start == chunk.stop and sum(page.rows for page in pages) == rows else []


class Excerpt(io.RawIOBase):
    """A Parquet file in which one column chunk at a time has only some of its pages, and then ends."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size, self._position = file, size, 0
        # The bytes of the file that are shown, and where each span starts here, with the end of the last.
        self._spans: Sequence[range] = ()
        self._starts = [0]

    def show(self, chunk: pq.ColumnChunkMetaData, rows: int, places: Array) -> Array | None:
        """Keep the pages that hold the rows at `places`, and give the places of those rows among them.

        The column may not be nested. None if no page can be left out.
        """
        # Some writers give 0 for the offset of a dictionary that is not there.
        start = min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset)
        span = range(start, start + chunk.total_compressed_size)
        if not (0 < span.start <= span.stop <= self._size and (pages := _pages(self._file, span, rows))):
            return None
        counts = np.array([page.rows for page in pages])
        holders, is_kept = counts.cumsum().searchsorted(places, "right"), np.zeros(len(pages), bool)
        is_kept[holders] = True
        if pages[0].encoding == _IS_DICTIONARY:
            is_kept[0] = any(pages[at].encoding in _DICTIONARY_ENCODINGS for at in np.flatnonzero(is_kept))
        if is_kept.all():
            return None
        self._spans = [pages[at].span for at in np.flatnonzero(is_kept)]
        self._starts = list(accumulate(map(len, self._spans), initial=start))
        moved: Array = places - np.where(is_kept, 0, counts).cumsum()[holders]
        return moved

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        parts, at = [], bisect.bisect_right(self._starts, self._position) - 1
        while size and 0 <= at < len(self._spans):
            span = self._spans[at][self._position - self._starts[at] :][:size]
            self._file.seek(span.start)
            parts.append(self._file.read(len(span)))
            self._position, size, at = self._position + len(span), size - len(span), at + 1
        return b"".join(parts)
