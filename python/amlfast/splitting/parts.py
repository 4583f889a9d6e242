"""The file of one part of a split, and its form for a CSV source."""

import abc
import codecs
import io

import numpy as np
from isal.isal_zlib import crc32

from amlfast import engine
from amlfast.engine.numeric import Array
from amlfast.engine.protocol import Records
from amlfast.scan.batch import Batch, CsvBatch, split_texts
from amlfast.scan.dataset import Dataset
from amlfast.schemas.layout import Layout
from amlfast.splitting.key_counts import CLASSES


class PartFile(abc.ABC):
    def __init__(self, file: io.BufferedWriter) -> None:
        self.file, self.size = file, 0
        # Of the content, like the one that a scan gives: text counts as UTF-8.
        self.crc32 = 0
        self.counts = np.zeros(CLASSES, np.int64)

    def add(self, batch: Batch, rows: Array | None) -> None:
        """All rows of a batch, or those at some uint32 places."""
        self._add(batch, rows)
        classes = batch.classes if rows is None else batch.classes[rows]
        self.counts += [np.count_nonzero(classes == verdict) for verdict in range(CLASSES)]

    def write(self, data: Records) -> None:
        self.crc32 = crc32(data, self.crc32)
        self.size += self.file.write(self._stored(data))

    def finish(self) -> None:
        """Called after the last row."""
        self.file.flush()

    def _stored(self, data: Records) -> Records:
        return data

    @abc.abstractmethod
    def row_bytes(self, batch: Batch) -> int:
        """About how much memory a copy of one of its rows may take."""

    @abc.abstractmethod
    def _add(self, batch: Batch, rows: Array | None) -> None: ...


class CsvPart(PartFile):
    """It has the header, encoding and line breaks of its source's first shard."""

    def __init__(self, file: io.BufferedWriter, source: Dataset) -> None:
        super().__init__(file)
        header, encoding = source.layout.header, source.options.recoding
        self._layout = source.layout
        self._encoder = codecs.getincrementalencoder(encoding)() if encoding else None
        self._ending = header.prefix[len(header.prefix.rstrip(b"\r\n")) :] or b"\n"
        mark = codecs.BOM_UTF8 if header.prefix.startswith(codecs.BOM_UTF8) else b""
        self.write(mark + header.text.encode() + self._ending)

    def row_bytes(self, batch: Batch) -> int:
        return int(batch.as_csv().lengths.max())

    def _stored(self, data: Records) -> Records:
        return self._encoder.encode(str(data, "utf-8")) if self._encoder else data

    def _add(self, batch: Batch, rows: Array | None) -> None:
        records = batch.as_csv()
        if not _reads_alike(records, self._layout):
            records, rows = _rewritten(records if rows is None else records.take(rows), self._layout), None
        if rows is None and self._ending == b"\n":
            self.write(records.data)
            return
        rows = np.arange(len(records), dtype=np.uint32) if rows is None else rows
        self.write(engine.gather(records.data, records.ends, rows.tobytes(), self._ending))


def _reads_alike(batch: CsvBatch, layout: Layout) -> bool:
    """Whether the records, as they stand, mean the same under the header and dialect of `layout`."""

    def form(of: Layout) -> tuple[object, ...]:
        return of.exports, len(of.plan.columns), of.plan.trailing, of.plan.delimiter, of.plan.decimal

    same_escape = batch.layout.plan.escape == layout.plan.escape
    return form(batch.layout) == form(layout) and (same_escape or b"\\" not in bytes(batch.data))


def _rewritten(batch: CsvBatch, layout: Layout) -> CsvBatch:
    """The same cells in the column order and dialect of `layout`."""
    plan, other_mark = layout.plan, str.maketrans(".,", ",.")
    columns = [[""] * len(batch)] * (len(plan.columns) + plan.trailing)
    texts = batch.columns([(key, "text") for key in layout.exports])
    for index, data in zip(layout.exports.values(), texts, strict=True):
        cells, column = split_texts(data), plan.columns[index]
        has_marks = column.kind in ("number", "integer") or column.zero_fraction
        if has_marks and batch.layout.plan.decimal != plan.decimal:
            missing = plan.missing_in(column)
            cells = [text if text in missing else text.translate(other_mark) for text in cells]
        columns[index] = cells
    records = (layout.header.fields(cells)[:-1].encode() for cells in zip(*columns, strict=True))
    return CsvBatch.of(layout, list(zip(batch.row_ids.tolist(), batch.verdicts, records, strict=True)))
