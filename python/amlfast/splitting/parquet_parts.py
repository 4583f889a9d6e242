"""A part of a split as a Parquet file, with the columns and types of its source."""

import io
from concurrent.futures import Executor, Future

import pyarrow as pa
import pyarrow.parquet as pq

from amlfast.engine.numeric import Array
from amlfast.scan.arrow import cells
from amlfast.scan.arrow.batch import ArrowBatch, taken
from amlfast.scan.arrow.dataset import ArrowDataset
from amlfast.scan.batch import Batch
from amlfast.splitting.parts import PartFile

# The rows that wait to become row groups take at most this, over all parts.
_HELD_BYTES = 48 << 20
# A column of many values soon gives up its dictionary, which would be slower to write and larger.
_DICTIONARY_BYTES = 1 << 17


class ParquetPart(PartFile):
    def __init__(
        self, file: io.BufferedWriter, source: ArrowDataset, parts: int, background: Executor
    ) -> None:
        """The first pass must be over, so that the types of all shards are known."""
        super().__init__(file)
        columns, self._background = source.columns, background
        self._converted = columns.converted
        # An index of pandas means nothing across shards.
        self._indexes = range(len(columns.names) if len(source.shards) == 1 else columns.width)
        self._schema = pa.schema((columns.names[at][0], _written(columns.types[at])) for at in self._indexes)
        self._writer = pq.ParquetWriter(
            self,
            self._schema,
            compression="zstd",
            write_page_checksum=True,
            dictionary_pagesize_limit=_DICTIONARY_BYTES,
        )
        self._held: list[pa.RecordBatch] = []
        self._group_bytes = _HELD_BYTES // max(parts, 3)
        self._room = self._group_bytes
        self._writing: Future[None] | None = None

    @property
    def closed(self) -> bool:
        """With `write`, this makes the part a file to Arrow."""
        return self.file.closed

    def row_bytes(self, batch: Batch) -> int:
        assert isinstance(batch, ArrowBatch)
        return sum(int(array.nbytes) for array in batch.arrays.values()) // len(batch) + 1

    def _add(self, batch: Batch, rows: Array | None) -> None:
        assert isinstance(batch, ArrowBatch)
        arrays = batch.arrays if rows is None else taken(batch.arrays, rows)
        columns = [self._converted(at, arrays[at], self._schema.field(at).type) for at in self._indexes]
        self._held.append(pa.RecordBatch.from_arrays(columns, schema=self._schema))
        self._room -= self._held[-1].nbytes
        if self._room <= 0:
            self._write_group()

    def _write_group(self) -> None:
        if self._writing:
            self._writing.result()
        table = pa.Table.from_batches(self._held, self._schema).unify_dictionaries()
        self._writing = self._background.submit(self._writer.write_table, table) if len(table) else None
        self._held, self._room = [], self._group_bytes

    def finish(self) -> None:
        self._write_group()
        if self._writing:
            self._writing.result()
        self._writer.close()
        super().finish()

    def close(self) -> None:
        """Left open, Arrow's writer would write to a closed file when it is collected."""
        self._writer.close()


def _written(stored: pa.DataType) -> pa.DataType:
    """Parquet keeps a dictionary only of text."""
    values = cells.value_type(stored)
    return pa.dictionary(pa.int32(), values) if values != stored and cells.is_string(values) else values
