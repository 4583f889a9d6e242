"""`Batch`: some valid rows of a source, as typed columns.

`sample` uses batches and must not wait for numpy, so only the methods that give arrays import it.
"""

import abc
import functools
import unicodedata
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Self

from amlfast import engine
from amlfast.engine import grammar
from amlfast.engine.plan import UNLABELLED
from amlfast.engine.protocol import NO_MOMENT, Reading, Record, Records
from amlfast.schemas.layout import Layout

if TYPE_CHECKING:
    from amlfast.engine.numeric import Array

# A row as JSON holds it: a text, number, boolean or None under the key of each column.
Row = dict[str, Any]
# Rows of a batch, by their places in it.
type Places = Sequence[int] | Array
# Columns by their keys, each with what to make of its cells.
Wanted = Sequence[tuple[str, Reading]]

DAY = 86_400 * 10**6
# The kinds that are read as eight bytes. All others are read as text.
FIXED_WIDTH: dict[str, Reading] = {
    "number": "number",
    "date": "moment",
    "time": "moment",
    "datetime": "moment",
}
# Where each kind stands in an ISO timestamp.
_ISO_PARTS = {"date": slice(10), "time": slice(11, None), "datetime": slice(None)}


class Batch(abc.ABC):
    """Columns go by the keys of `layout.exports`. A kind of source implements the abstract methods."""

    layout: Layout
    # Each row's id, as uint64.
    ids: bytes
    # A byte for each row: NEGATIVE, POSITIVE or UNLABELLED.
    verdicts: bytes
    # True only if all text is known to be ASCII.
    is_ascii = False

    @abc.abstractmethod
    def columns(self, wanted: Wanted) -> list[bytes]:
        """The bytes of an array for each key and reading. Asking for several at once is faster."""

    @abc.abstractmethod
    def values(self, keys: Iterable[str] | None = None) -> dict[str, list[Any]]:
        """Each column, or those of `keys`, as JSON holds it."""

    @abc.abstractmethod
    def take(self, places: Places) -> Self:
        """The rows at `places`, in that order."""

    def as_csv(self) -> CsvBatch:
        """The rows as records that `layout.plan` reads. Only the batches of a scan have them."""
        raise NotImplementedError

    def is_single(self, key: str) -> bool:
        """Whether a column is stored as float32."""
        return False

    def __len__(self) -> int:
        return len(self.verdicts)

    @property
    def row_ids(self) -> Array:
        import numpy as np

        return np.frombuffer(self.ids, np.int64)

    @property
    def classes(self) -> Array:
        """0 for each normal row, 1 for a suspicious one and 2 for an unlabelled one."""
        import numpy as np

        return np.frombuffer(self.verdicts, np.uint8)

    def numbers(self, *keys: str) -> list[Array]:
        """A float64 array for each key, with NaN where a cell is missing or is no number."""
        import numpy as np

        return [np.frombuffer(data) for data in self.columns([(key, "number") for key in keys])]

    def times(self) -> Array:
        """Each row's time: int64 microseconds since 1970, or float64 if the time column is a number."""
        wanted = time_readings(self.layout)
        return times_from(wanted, self.columns(wanted))


def time_readings(layout: Layout) -> list[tuple[str, Reading]]:
    """The columns that make up a row's time. Empty if the schema names none."""
    kinds = layout.kinds
    return [(key, "number" if kinds[key] in ("number", "integer") else "moment") for key in layout.time_keys]


def times_from(readings: Sequence[tuple[str, Reading]], columns: Sequence[bytes]) -> Array:
    """As `Batch.times`, from the columns of `time_readings`."""
    import numpy as np

    parts: list[Array] = [
        np.frombuffer(data, np.float64 if reading == "number" else np.int64)
        for (_, reading), data in zip(readings, columns, strict=True)
    ]
    if [reading for _, reading in readings] == ["number", "number"]:
        parts.append(np.ones(1))
    if len(parts) > 2:
        year, month, day, *time_of_day = parts
        months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
        days = months.astype("datetime64[us]").view(np.int64) + (day.astype(np.int64) - 1) * DAY
        parts = [days, *time_of_day]
    return parts[0] if len(parts) == 1 else parts[0] + parts[1]


def moment_text(micros: int, kind: str = "datetime") -> str:
    """A value of the reading "moment", as ISO text."""
    return (grammar.EPOCH + timedelta(0, 0, micros)).isoformat()[_ISO_PARTS[kind]]


def time_value(time: int | float) -> str | int | float:
    """One of `Batch.times`, as `since=` takes it."""
    if isinstance(time, float):
        return int(time) if time.is_integer() else float(time)
    return moment_text(int(time))


def split_texts(data: bytes) -> list[str]:
    """The cells of a column that was read as "text"."""
    return data.decode(errors="surrogateescape").split("\udcff")[:-1]


@dataclass(frozen=True)
class CsvBatch(Batch):
    """The fields from `data` to `verdicts` are what the engine's `BatchSink` is given."""

    layout: Layout
    data: Records
    ends: bytes
    ids: bytes
    verdicts: bytes
    is_ascii: bool = False
    # The columns that have been read already.
    ahead: Mapping[tuple[str, Reading], bytes] = field(default_factory=dict)

    @classmethod
    def of(cls, layout: Layout, records: Sequence[Record]) -> Self:
        lines = [record[2] for record in records]
        ends = array("I", accumulate([len(line) + 1 for line in lines]))
        ids, verdicts = array("Q", [record[0] for record in records]), [record[1] for record in records]
        return cls(layout, b"\n".join([*lines, b""]), ends.tobytes(), ids.tobytes(), bytes(verdicts))

    @classmethod
    def joined(cls, batches: Sequence[CsvBatch]) -> CsvBatch:
        """Batches of one layout, as one."""
        import numpy as np

        starts = accumulate((len(batch.data) for batch in batches), initial=0)
        ends = (np.frombuffer(each.ends, np.uint32) + at for each, at in zip(batches, starts, strict=False))
        return cls(
            batches[0].layout,
            b"".join(batch.data for batch in batches),
            b"".join(each.tobytes() for each in ends),
            b"".join(batch.ids for batch in batches),
            b"".join(batch.verdicts for batch in batches),
            all(batch.is_ascii for batch in batches),
            {each: b"".join(batch.ahead[each] for batch in batches) for each in batches[0].ahead},
        )

    def __getstate__(self) -> dict[str, object]:
        """A view does not pickle."""
        return vars(self) | {"data": bytes(self.data)}

    @property
    def lengths(self) -> Array:
        """The bytes of each record, with its line feed."""
        import numpy as np

        return np.diff(np.frombuffer(self.ends, np.uint32), prepend=np.uint32(0))

    def as_csv(self) -> CsvBatch:
        return self

    def records(self, places: Iterable[int]) -> list[Record]:
        """Some rows, as `of` takes them."""
        ends, ids = memoryview(self.ends).cast("I"), memoryview(self.ids).cast("Q")
        return [
            (ids[row], self.verdicts[row], bytes(self.data[ends[row - 1] if row else 0 : ends[row] - 1]))
            for row in places
        ]

    def take(self, places: Places) -> Self:
        if isinstance(places, Sequence):
            return self.of(self.layout, self.records(places))
        import numpy as np

        rows, ends = np.asarray(places, np.intp), np.frombuffer(self.ends, np.uint32)
        lengths = ends[rows] - np.where(rows, ends[rows - 1], 0)
        return type(self)(
            self.layout,
            engine.gather(self.data, self.ends, rows.astype(np.uint32).tobytes(), b"\n"),
            lengths.cumsum(dtype=np.uint32).tobytes(),
            self.row_ids[rows].tobytes(),
            self.classes[rows].tobytes(),
            self.is_ascii,
        )

    def columns(self, wanted: Wanted) -> list[bytes]:
        read = self.ahead
        if unread := [each for each in wanted if each not in read]:
            places = [(self.layout.exports[key], reading) for key, reading in unread]
            found = engine.columns(self.layout.plan, self.data, len(self), places)
            read = {**read, **dict(zip(unread, found, strict=True))}
        return [read[each] for each in wanted]

    def values(self, keys: Iterable[str] | None = None) -> dict[str, list[Any]]:
        return decoded_values(self, keys)


def decoded_values(batch: Batch, keys: Iterable[str] | None) -> dict[str, list[Any]]:
    """`Batch.values`, from `Batch.columns`."""
    kinds = batch.layout.kinds
    wanted = [(key, FIXED_WIDTH.get(kinds[key], "text")) for key in (kinds if keys is None else keys)]
    columns = zip(wanted, batch.columns(wanted), strict=True)
    return {key: decode(batch.layout, key, data) for (key, _), data in columns}


def decode(layout: Layout, key: str, data: bytes) -> list[Any]:
    """A column's values, from its reading in `FIXED_WIDTH`, or else from its text."""
    plan, kind = layout.plan, layout.kinds[key]
    column = plan.columns[layout.exports[key]]
    if kind == "number":
        numbers = memoryview(data).cast("d").tolist()
        return numbers if column.required else [number if number == number else None for number in numbers]
    if kind in _ISO_PARTS:
        moments = memoryview(data).cast("q").tolist()
        texts = {micros: moment_text(micros, kind) for micros in set(moments) - {NO_MOMENT}}
        return list(map(texts.get, moments))
    if column.kind == "label" and kind == "integer":
        classes = map(functools.cache(grammar.reader(column, plan)), split_texts(data))
        return [None if verdict == UNLABELLED else verdict for verdict in classes]
    if kind not in ("text", "digits"):
        return list(map(functools.cache(grammar.reader(column, plan)), split_texts(data)))
    cells = unicodedata.normalize("NFC", data.decode(errors="surrogateescape")).split("\udcff")[:-1]
    # The schema's missing values do not reach a column that it leaves out: there `NA` is text.
    missing = plan.missing_in(column)
    if missing and not column.required and key in layout.declared:
        return [None if text in missing else text for text in cells]
    return cells
