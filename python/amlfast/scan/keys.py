"""What makes two rows the same row, or rows of the same group.

Cells are compared by value where the schema gives a type: bank `010` is bank `10`, `1.50` is `1.5`,
and a time is the same in any format. Other cells are compared as text.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from amlfast import engine
from amlfast.engine import grammar
from amlfast.engine.protocol import NO_MOMENT, STOP, KeyColumn
from amlfast.engine.pure import keys as pure
from amlfast.errors import OptionError
from amlfast.scan.arrays import TYPED, Array, arrays, moments, refuse_destroyed_ids, time_readings
from amlfast.scan.batch import Batch
from amlfast.scan.respelling import differently_typed, respelled
from amlfast.schemas.binding import folded
from amlfast.schemas.layout import Layout, export_name
from amlfast.wording import listed, printable, quoted

KeyNames = str | Sequence[str]

ACCOUNT = "account"


def core() -> Any:
    """The Rust core, or its twin `engine.pure.keys`."""
    return engine.native() or pure


def ids(batch: Batch) -> Array:
    return np.frombuffer(batch.ids, np.int64)


def verdicts(batch: Batch) -> Array:
    return np.frombuffer(batch.verdicts, np.uint8)


def lengths(batch: Batch) -> Array:
    return np.diff(np.frombuffer(batch.ends, np.uint32), prepend=np.uint32(0))


def only(batch: Batch, wanted: Array) -> Batch:
    """The rows for which `wanted` is true."""
    rows = np.flatnonzero(wanted).astype(np.uint32)
    return Batch(
        batch.layout,
        core().gather(batch.data, batch.ends, rows.tobytes(), b"\n"),
        lengths(batch)[rows].cumsum(dtype=np.uint32).tobytes(),
        ids(batch)[rows].tobytes(),
        verdicts(batch)[rows].tobytes(),
    )


def times(batch: Batch) -> Array:
    return moments(arrays(batch, time_readings(batch.layout)))


def time_value(moment: Any) -> str | int | float:
    """One of `times`, as `since=` takes it."""
    if isinstance(moment, float):
        return int(moment) if moment.is_integer() else float(moment)
    return (grammar.EPOCH + int(moment) * grammar.MICROSECOND).isoformat()


def hashes(columns: Sequence[KeyColumn], rows: int) -> Array:
    return np.frombuffer(core().hash_keys(columns, rows), np.uint64)


def comparable(batch: Batch, keys: Sequence[str], codes: Collection[str] = ()) -> list[KeyColumn]:
    """Columns in which equal values have equal bytes. Those among `codes` compare across types."""
    layout = batch.layout
    others = [key for key in keys if layout.exports[key] != layout.plan.label]
    wanted = [(key, "text" if key in codes else TYPED.get(layout.kinds[key], "text")) for key in others]
    found: dict[str, KeyColumn] = {}
    for (key, reading), data in zip(wanted, batch.columns(wanted), strict=True):
        if reading == "number":
            data = words(np.frombuffer(data))
        elif reading == "text":
            data = respelled(batch, key, data)
            reading = "code" if key in codes or layout.kinds[key] in ("digits", "integer") else "text"
        found[key] = (reading, data)
    return [found.get(key) or ("hash", verdicts(batch).astype(np.uint64).tobytes()) for key in keys]


def words(numbers: Array) -> bytes:
    return (numbers + 0).tobytes()  # Minus zero becomes zero.


def _missing(column: KeyColumn) -> Array | bool:
    reading, data = column
    if reading in ("text", "code"):
        stops = np.frombuffer(STOP + data, np.uint8) == STOP[0]
        empty = stops[1:] & stops[:-1]
        return empty[stops[1:]] if empty.any() else False
    missing: Array = (
        np.isnan(np.frombuffer(data)) if reading == "number" else np.frombuffer(data, np.int64) == NO_MOMENT
    )
    return missing


@dataclass(frozen=True)
class GroupKey:
    """The columns that name a row's group. A row has two accounts, so that key has two `sides`."""

    # As `key=` takes it.
    names: tuple[str, ...]
    sides: tuple[tuple[str, ...], ...]
    # The edge of a grid cell, if the columns are coordinates.
    cell: float | None = None
    # What each side is, if the schema names it. A card is never the merchant of the same number.
    kinds: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: KeyNames, cell: float | None, layout: Layout, where: str) -> "GroupKey":
        names = [given] if isinstance(given, str) or not isinstance(given, Sequence) else list(given)
        if not names or not all(isinstance(name, str) for name in names):
            raise OptionError(f"key must be a column's name or a list of them, not {printable(repr(given))}.")
        if cell is not None:
            if isinstance(cell, bool) or not isinstance(cell, int | float) or not 0 < cell < math.inf:
                raise OptionError(f"cell must be a number above 0, not {printable(repr(cell))}.")
            if len(names) != 2:
                raise OptionError("A grid needs two coordinate columns for key=, such as lat and long.")
        elif len(names) == 1 and names[0] not in layout.exports and names[0] in roles(layout):
            return roles(layout)[names[0]]
        keys = tuple(_column(name, layout, where) for name in names)
        if len(set(keys)) < len(keys):
            raise OptionError(f"key names one column twice: {listed(names)}.")
        return cls(keys, (keys,), cell and float(cell))

    def __str__(self) -> str:
        """What one group is called."""
        if self.cell:
            return f"{self.cell:g} by {self.cell:g} cell of {' and '.join(map(quoted, self.names))}"
        if len(self.kinds) > 1:
            return " or ".join(map(printable, dict.fromkeys(self.kinds)))
        return self.names[0] if self.kinds else f"value of {listed(self.names)}"

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(key for side in self.sides for key in side))

    def read(self, batch: Batch, where: str) -> list[tuple[list[KeyColumn], Array]]:
        """For each side its columns, and the rows in which one of them is missing."""
        layout, keys, unlike = batch.layout, self.columns, len(set(self.kinds)) > 1
        columns: list[KeyColumn]
        if self.cell:
            with np.errstate(over="ignore"):
                places = [each / self.cell for each in arrays(batch, [(key, "number") for key in keys])]
            columns = [("number", words(np.floor(place))) for place in places]
        else:
            refuse_destroyed_ids(batch, keys, where)
            columns = comparable(batch, keys, () if unlike else differently_typed(layout, self.sides))
        found = []
        for index, side in enumerate(self.sides):
            own, missing = [columns[keys.index(key)] for key in side], np.zeros(len(batch), bool)
            for key, column in zip(side, own, strict=True):
                if self.cell or not layout.plan.columns[layout.exports[key]].required:
                    missing |= _missing(column)
            if unlike:
                own.insert(0, ("text", (b"%d" % index + STOP) * len(batch)))
            found.append((own, missing))
        return found


def roles(layout: Layout) -> dict[str, GroupKey]:
    """The keys that the schema names: the sender, the receiver, and an account on either side."""
    entities = layout.schema.entities
    named = {entity.role: [entity] for entity in entities} | ({ACCOUNT: [*entities]} if entities else {})
    return {
        name: GroupKey(
            (name,),
            tuple(tuple(map(export_name, entity.key)) for entity in sides),
            kinds=tuple(entity.kind for entity in sides),
        )
        for name, sides in named.items()
    }


def key_choices(layout: Layout) -> str:
    named = f" The schema also names {listed(roles(layout))}." if roles(layout) else ""
    return f"The columns are {listed(layout.exports, 40)}.{named}"


def _column(name: str, layout: Layout, where: str) -> str:
    if name in layout.exports:
        return name
    spellings = {key: (key, layout.header.names[index]) for key, index in layout.exports.items()}
    found = [key for key, each in spellings.items() if name in each] or [
        key for key, each in spellings.items() if folded(name) in map(folded, each)
    ]
    if len(found) == 1:
        return found[0]
    problem = f"could be any of {listed(found)}" if found else "is not a column"
    raise OptionError(f"{where}: the key {quoted(name)} {problem}. {key_choices(layout)}")
