"""`Batch`: some valid rows of one shard, and their cells as values.

Sampling uses this, and must not wait for numpy; `engine.arrays` has what needs it.
"""

import functools
import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import accumulate
from operator import itemgetter
from typing import Any

from amlfast import engine
from amlfast.engine import grammar
from amlfast.engine.protocol import NO_MOMENT, Reading
from amlfast.engine.pure import columns as pure
from amlfast.schemas.layout import Layout


@dataclass(frozen=True)
class Batch:
    """The fields after `layout` are what `pure.columns.BatchSink` describes."""

    layout: Layout
    data: bytes
    ends: bytes
    ids: bytes
    verdicts: bytes

    @classmethod
    def of(cls, layout: Layout, rows: Sequence[tuple[int, int, bytes]]) -> "Batch":
        """From each row's id, verdict and record."""
        ids, verdicts, records = (list(map(itemgetter(part), rows)) for part in range(3))
        ends = array("I", accumulate([len(record) + 1 for record in records]))
        return cls(
            layout, b"\n".join([*records, b""]), ends.tobytes(), array("Q", ids).tobytes(), bytes(verdicts)
        )

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """Batches of one layout."""
        import numpy as np

        starts = accumulate((len(batch.data) for batch in batches), initial=0)
        parts = (
            (batch.data, (np.frombuffer(batch.ends, np.uint32) + start).tobytes(), batch.ids, batch.verdicts)
            for batch, start in zip(batches, starts, strict=False)
        )
        return cls(batches[0].layout, *map(b"".join, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.verdicts)

    @functools.cached_property
    def is_ascii(self) -> bool:
        return self.data.isascii()

    def renumbered(self, rows_before: int) -> "Batch":
        import numpy as np

        return replace(self, ids=(np.frombuffer(self.ids, np.uint64) + np.uint64(rows_before)).tobytes())

    def pick(self, rows: Iterable[int]) -> list[tuple[int, int, bytes]]:
        """The id, verdict and record of some rows, as `of` takes them."""
        ends, ids = memoryview(self.ends).cast("I"), memoryview(self.ids).cast("Q")
        return [
            (ids[row], self.verdicts[row], self.data[ends[row - 1] if row else 0 : ends[row] - 1])
            for row in rows
        ]

    def columns(self, wanted: Sequence[tuple[str, Reading]]) -> list[bytes]:
        """The bytes of an array for each key of `layout.exports` and way of reading it."""
        read = (engine.native() or pure).columns
        places = [(self.layout.exports[key], reading) for key, reading in wanted]
        arrays: list[bytes] = read(self.layout.plan, self.data, len(self), places)
        return arrays

    def values(self, keys: Iterable[str] | None = None) -> dict[str, list[Any]]:
        """Each column, or those of `keys`, as JSON holds it."""
        kinds, readings = self.layout.kinds, {"number": "number", **dict.fromkeys(_TIME_PARTS, "moment")}
        wanted: list[Any] = [
            (key, readings.get(kinds[key], "text")) for key in (kinds if keys is None else keys)
        ]
        return {
            key: self._decode(key, how, data)
            for (key, how), data in zip(wanted, self.columns(wanted), strict=True)
        }

    def _decode(self, key: str, reading: Reading, data: bytes) -> list[Any]:
        layout = self.layout
        column = layout.plan.columns[layout.exports[key]]
        if reading == "number":
            numbers = memoryview(data).cast("d").tolist()
            return (
                numbers if column.required else [number if number == number else None for number in numbers]
            )
        if reading == "moment":
            moments, part = memoryview(data).cast("q").tolist(), _TIME_PARTS[column.kind]
            texts = {
                at: (grammar.EPOCH + timedelta(0, 0, at)).isoformat()[part] for at in {*moments} - {NO_MOMENT}
            }
            return list(map(texts.get, moments))
        joined, plan = data.decode(errors="surrogateescape"), layout.plan
        if layout.kinds[key] not in ("text", "digits"):
            return list(map(functools.cache(grammar.reader(column, plan)), joined.split("\udcff")[:-1]))
        found = unicodedata.normalize("NFC", joined).split("\udcff")[:-1]
        # The schema's missing values do not reach a column that it leaves out: there `NA` is text.
        if plan.missing and not column.required and key in layout.declared:
            return [None if text in plan.missing else text for text in found]
        return found


# Where each kind stands in an ISO timestamp.
_TIME_PARTS = {"date": slice(10), "time": slice(11, None), "datetime": slice(None)}
