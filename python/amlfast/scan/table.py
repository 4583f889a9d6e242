"""`Table`: a batch whose columns are lists of values. Samples, answers and example rows are tables."""

import functools
import math
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, Self

from amlfast.engine import grammar
from amlfast.engine.plan import UNLABELLED, Column
from amlfast.engine.protocol import NO_MOMENT, STOP, Reading
from amlfast.scan.batch import Batch, Places, Row
from amlfast.schemas.layout import Layout


class Table(Batch):
    """`data` may hold more columns than the layout names, such as a sample's histories.

    Without a `layout` every column is text, and without `verdicts` every row is unlabelled. Without
    `ids` the rows are numbered from 1.
    """

    def __init__(
        self,
        data: Mapping[str, list[Any]],
        layout: Layout | None = None,
        verdicts: bytes | None = None,
        ids: bytes | None = None,
    ) -> None:
        rows = len(next(iter(data.values()), ()))
        self.data = dict(data)
        self.layout = layout or Layout.of_values(dict.fromkeys(data, "text"))
        self.verdicts = bytes([UNLABELLED]) * rows if verdicts is None else verdicts
        self.ids = array("Q", range(1, len(self.verdicts) + 1)).tobytes() if ids is None else ids

    @classmethod
    def of(cls, batches: Sequence[Batch], keys: Sequence[str] | None = None) -> Table:
        """The rows of one or more batches of a source, with all their columns or those of `keys`."""
        data = batches[0].values(keys)
        for batch in batches[1:]:
            for key, values in batch.values(keys).items():
                data[key] += values
        layout = Layout.of_values(batches[0].layout.kinds, batches[0].layout.schema)
        verdicts, ids = (batch.verdicts for batch in batches), (batch.ids for batch in batches)
        return cls(data, layout, b"".join(verdicts), b"".join(ids))

    def __iter__(self) -> Iterator[Row]:
        """A new dict for each row."""
        return map(dict, map(zip, repeat(tuple(self.data)), zip(*self.data.values(), strict=True)))

    def row(self, place: int) -> Row:
        return {key: values[place] for key, values in self.data.items()}

    def values(self, keys: Iterable[str] | None = None) -> dict[str, list[Any]]:
        return {key: list(self.data[key]) for key in (self.layout.kinds if keys is None else keys)}

    def take(self, places: Places) -> Self:
        ids = memoryview(self.ids).cast("Q")
        return type(self)(
            {key: [values[place] for place in places] for key, values in self.data.items()},
            self.layout,
            bytes([self.verdicts[place] for place in places]),
            array("Q", [ids[place] for place in places]).tobytes(),
        )

    def columns(self, wanted: Sequence[tuple[str, Reading]]) -> list[bytes]:
        return [self._column(key, reading) for key, reading in wanted]

    def _column(self, key: str, reading: Reading) -> bytes:
        values, kind = self.data[key], self.layout.kinds[key]
        if reading == "number":
            return array("d", map(_number, values)).tobytes()
        if reading == "moment":
            moments = {text: grammar.micros(text, kind, None) for text in set(values) - {None}}
            return array("q", [moments.get(text, NO_MOMENT) for text in values]).tobytes()
        return b"".join((b"" if value is None else str(value).encode()) + STOP for value in values)


@functools.cache
def _number_reader() -> grammar.Reader:
    return grammar.number_reader(Column("number"), ".", thousands=False)


def _number(value: Any) -> float:
    try:
        return float(_number_reader()(value) if isinstance(value, str) else value)
    except grammar.Invalid, TypeError:
        return math.nan
