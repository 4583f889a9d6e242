"""The one key: when two cells, two accounts or two rows are the same.

Cells compare by the kind of their column. Digits, integers and numbers compare by value, and whole
ones exactly at any size: bank `010` is bank `10`, and `7.0` is `7`. A time is the same in any format.
Text compares as it is written, but for how its accents are composed, so there `010` is not `10`.
In the key of an account or a group, a word for no value such as `NULL` or `\\N` is as a blank.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from amlfast import engine
from amlfast.arguments import between, wrong_value
from amlfast.engine import grammar
from amlfast.engine.numeric import Array
from amlfast.engine.plan import Column, Kind
from amlfast.engine.protocol import NO_MOMENT, STOP, KeyColumn
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
from amlfast.scan.batch import FIXED_WIDTH, Batch, Wanted, split_texts
from amlfast.schemas.binding import folded
from amlfast.schemas.guessing import MISSING_WORDS, words_of
from amlfast.schemas.layout import Layout, export_name
from amlfast.wording import listed, printable, quoted

KeyNames = str | Sequence[str]

ACCOUNT = "account"
# From here on, a float no longer tells neighbouring whole numbers apart.
LARGEST_EXACT, _LARGEST_SINGLE = 2**53, 2**24
_DESTROYED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d{1,3}")
_NO_ID = re.compile(STOP + b"(?:%b)(?=%b)" % ("|".join(map(re.escape, MISSING_WORDS)).encode(), STOP))
# Each of those words has one of these bytes, which most columns of ids lack.
_SIGNS_OF_NO_ID = b"Nn."
_LONGEST_NO_ID = max(map(len, MISSING_WORDS))
# Here `NA` is Namibia or North America.
_PLACE_WORDS = {"country", "region", "continent"}


def key_value(value: object, kind: Kind = "text") -> object:
    """The one form of all the values that are the same as `value`, a cell of a column of that kind.

    It is None for a missing cell, an int for a whole number or a boolean, and composed text for text.
    """
    if isinstance(value, str):
        if kind == "digits":
            return value.lstrip("0") or value[-1:] or None
        return unicodedata.normalize("NFC", value) or None
    if isinstance(value, int | float | Decimal | np.integer | np.floating | np.bool_):
        if not isinstance(value, int) and not math.isfinite(value):
            return None if math.isnan(value) else float(value)
        return int(value) if value == int(value) else float(value)
    return value


def id_value(value: object, kind: Kind, name: str) -> object:
    """`key_value` of a cell of the column `name`, as a part of an account's or a group's key."""
    return None if value in MISSING_WORDS and not _holds_places(name) else key_value(value, kind)


def _holds_places(name: str) -> bool:
    return not _PLACE_WORDS.isdisjoint(words_of(name))


def _without_null_ids(texts: bytes, name: str) -> bytes:
    """A column's text, with a blank wherever `id_value` finds no id."""
    if not any(sign in texts for sign in _SIGNS_OF_NO_ID) or _holds_places(name):
        return texts
    bounded = STOP + texts
    lengths = np.diff(np.flatnonzero(np.frombuffer(bounded, np.uint8) == STOP[0])) - 1
    return texts if lengths.min() > _LONGEST_NO_ID else _NO_ID.sub(STOP, bounded)[1:]


class Key(NamedTuple):
    """The key of each row of a batch. Two keys are the same if their bytes are, in every column."""

    columns: list[KeyColumn]
    # For each column of numbers, the digits of those that a float would round. None if there is none.
    digits: list[KeyColumn | None]
    rows: int
    # True only if no row can lack a part of its key.
    is_required: bool = False

    @property
    def exact(self) -> list[KeyColumn]:
        """For `engine.pack_keys`, whose keys are compared whole."""
        return [*self.columns, *(column or ("text", STOP * self.rows) for column in self.digits)]

    def hashes(self) -> Array:
        """A uint64 for each row. Seeded splits depend on these values, so they may never change."""
        hashes = np.frombuffer(engine.hash_keys(self.columns, self.rows), np.uint64)
        for place, column in enumerate(self.digits):
            if column:
                more = np.frombuffer(engine.hash_keys([column], self.rows), np.uint64) * np.uint64(
                    2 * place + 1
                )
                hashes = np.where(_is_missing(column), hashes, hashes + more)
        return hashes

    def missing(self) -> Array:
        """Whether each row lacks a part of its key."""
        missing = np.zeros(self.rows, bool)
        for column in () if self.is_required else self.columns:
            missing |= _is_missing(column)
        return missing

    @classmethod
    def joined(cls, keys: Sequence[Key]) -> Key:
        columns = [column for key in keys for column in key.columns]
        digits = [column for key in keys for column in key.digits]
        return cls(columns, digits, keys[0].rows, all(key.is_required for key in keys))


def read_key(batch: Batch, names: Sequence[str], across_kinds: Collection[str] = ()) -> Key:
    """The key made of some columns. Those in `across_kinds` are also to meet columns of another kind."""
    return Key.joined(list(_read_cells(batch, names, across_kinds).values()))


def key_readings(layout: Layout, names: Sequence[str], across_kinds: Collection[str] = ()) -> Wanted:
    """What `read_key` asks of a batch."""
    return [
        (name, "text" if name in across_kinds else FIXED_WIDTH.get(layout.kinds[name], "text"))
        for name in names
    ]


def _read_cells(
    batch: Batch, names: Sequence[str], across_kinds: Collection[str] = (), *, ids_of: str | None = None
) -> dict[str, Key]:
    """The key of each column by itself. With `ids_of`, a source's name, the columns hold identifiers."""
    layout, rows = batch.layout, len(batch)
    wanted, keys = key_readings(layout, names, across_kinds), {}
    for (name, reading), data in zip(wanted, batch.columns(wanted), strict=True):
        if ids_of and layout.kinds[name] in ("text", "integer", "number"):
            _refuse_destroyed_ids(batch, name, data if reading == "text" else None, ids_of)
        if layout.exports[name] == layout.plan.label:
            keys[name] = Key([("hash", batch.classes.astype(np.uint64).tobytes())], [], rows)
        elif reading == "number":
            floats = np.frombuffer(data) + 0  # Minus zero becomes zero.
            keys[name] = Key([("number", floats.tobytes())], [_long_digits(batch, name, floats)], rows)
        elif reading == "moment":
            keys[name] = Key([(reading, data)], [], rows)
        else:
            by_value = name in across_kinds or layout.kinds[name] in ("digits", "integer")
            written = _normalised(batch, name, data)
            texts = _without_null_ids(written, name) if ids_of else written
            is_required = layout.plan.columns[layout.exports[name]].required and len(texts) == len(written)
            keys[name] = Key([("code" if by_value else "text", texts)], [], rows, is_required)
    return keys


def _long_digits(batch: Batch, name: str, floats: Array) -> KeyColumn | None:
    is_long = np.abs(floats) >= LARGEST_EXACT
    if not is_long.any():
        return None
    cells = zip(exact_values(batch, name), is_long.tolist(), strict=True)
    return "text", b"".join((str(value).encode() if long else b"") + STOP for value, long in cells)


def exact_values(batch: Batch, name: str) -> list[object]:
    """`key_value` of each cell."""
    kind, values = batch.layout.kinds[name], batch.values([name])[name]
    if kind != "number":
        return [key_value(value, kind) for value in values]
    texts = split_texts(batch.columns([(name, "text")])[0])
    return [
        _long_number(batch.layout, name, text) if value and abs(value) >= LARGEST_EXACT else key_value(value)
        for text, value in zip(texts, values, strict=True)
    ]


def _long_number(layout: Layout, name: str, text: str) -> int:
    """The whole part of a number that a float would round."""
    plan = layout.plan
    column = Column("integer", symbols=plan.columns[layout.exports[name]].symbols)
    whole: int = grammar.number_reader(column, plan.decimal, plan.thousands)(text)
    return whole


def _normalised(batch: Batch, name: str, texts: bytes) -> bytes:
    """A column's text, with each value in one spelling but for leading zeros."""
    if _is_normalised(batch, name, texts):
        return texts
    return b"".join(
        (b"" if value is None else str(value).encode()) + STOP for value in exact_values(batch, name)
    )


def _is_normalised(batch: Batch, name: str, texts: bytes) -> bool:
    """A quick proof for the usual column, which spares making its values."""
    plan = batch.layout.plan
    column = plan.columns[batch.layout.exports[name]]
    if not column.required and any(text.encode() + STOP in texts for text in plan.missing_in(column)):
        return False
    if column.kind in ("integer", "number"):
        return not texts.translate(None, b"-0123456789" + STOP) and b"-0" not in texts
    if column.kind == "boolean":
        usual = column.required and "1" in column.true and "0" not in column.true
        return usual and len(texts) == 2 * len(batch) and not texts.translate(None, b"01" + STOP)
    if column.kind == "digits" or batch.is_ascii or texts.replace(STOP, b"").isascii():
        return True
    return unicodedata.is_normalized("NFC", texts.decode(errors="surrogateescape"))


def _is_missing(column: KeyColumn) -> Array | bool:
    reading, data = column
    if reading in ("text", "code"):
        stops = np.frombuffer(STOP + data, np.uint8) == STOP[0]
        empty: Array = stops[1:] & stops[:-1]
        return empty[stops[1:]] if empty.any() else False
    missing: Array = (
        np.isnan(np.frombuffer(data)) if reading == "number" else np.frombuffer(data, np.int64) == NO_MOMENT
    )
    return missing


def _refuse_destroyed_ids(batch: Batch, name: str, texts: bytes | None, source: str) -> None:
    """Raise if a spreadsheet has turned an identifier into a number, as `800E3` into `8.00E+05`."""
    if batch.is_single(name) and (np.abs(batch.numbers(name)[0]) > _LARGEST_SINGLE).any():
        raise DataError(
            f"{source}, column {quoted(name)}: float32 has rounded these ids, so different accounts would "
            "pass for one. Read the original ids as integers or as text.",
            kind="destroyed_id",
        )
    texts = batch.columns([(name, "text")])[0] if texts is None else texts
    for place, text in enumerate(split_texts(texts) if b"+" in texts else ()):
        if "+" in text and _DESTROYED.fullmatch(text):
            raise DataError(
                f"{source}, row {batch.row_ids[place]:,}, column {quoted(name)}: {quoted(text)} is an id "
                "that a spreadsheet turned into a number, so different accounts would pass for one. Use the "
                "original file, or import that column as text.",
                kind="destroyed_id",
            )


@dataclass(frozen=True)
class GroupKey:
    """The columns that name a row's group.

    Attributes:
        names: The key as `key` takes it: columns, or "sender", "receiver" or "account".
        sides: The columns of each of a row's keys. A row has two accounts, so that key has two sides.
        cell: The edge of a grid cell, if the columns are coordinates.
        kinds: What each side is, if the schema names it. A card is never the merchant of the same number.
        columns: The columns of all sides.

    Example:
        print(amlfast.audit("train.csv", "test.csv", key="sender").key.sides)
    """

    names: tuple[str, ...]
    sides: tuple[tuple[str, ...], ...]
    cell: float | None = None
    kinds: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: KeyNames, cell: float | None, layout: Layout, source: str) -> GroupKey:
        names = [given] if isinstance(given, str) or not isinstance(given, Sequence) else list(given)
        if not names or not all(isinstance(name, str) for name in names):
            raise wrong_value("key", "a column's name or a list of them", given)
        if cell is not None:
            cell = between("cell", cell, 0, math.inf)
            if len(names) != 2:
                raise OptionError(
                    Message("A grid needs two coordinate columns for {key}, such as lat and long.")
                )
        elif len(names) == 1 and names[0] not in layout.exports and names[0] in roles(layout):
            return roles(layout)[names[0]]
        keys = tuple(find_column(name, layout, source) for name in names)
        if len(set(keys)) < len(keys):
            raise OptionError(Message("{key} names one column twice: {names}.", names=listed(names)))
        return cls(keys, (keys,), cell)

    def __str__(self) -> str:
        """What one group is called."""
        if self.cell:
            return f"{self.cell:g} by {self.cell:g} cell of {' and '.join(map(quoted, self.names))}"
        if len(self.kinds) > 1:
            return " or ".join(map(printable, dict.fromkeys(self.kinds)))
        return self.names[0] if self.kinds else f"value of {listed(self.names)}"

    @property
    def lacking(self) -> str:
        """How a report says that a row has no key."""
        return "The key is missing or is no number" if self.cell else "The key is missing"

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for side in self.sides for name in side))

    def read(self, batch: Batch, source: str) -> list[Key]:
        """The key of each side. `source` names the batch's source in an error."""
        rows, kinds = len(batch), batch.layout.kinds
        if self.cell:
            with np.errstate(over="ignore"):
                places = [np.floor(each / self.cell) + 0 for each in batch.numbers(*self.columns)]
            return [Key([("number", place.tobytes()) for place in places], [], rows)]
        if len(set(self.kinds)) > 1:
            cells = _read_cells(batch, self.columns, ids_of=source)
            tags = [
                [Key([("text", (b"%d" % side + STOP) * rows)], [], rows)] for side in range(len(self.sides))
            ]
        else:
            # The sender `7` is the receiver `7.0`, whatever the kinds of their two columns.
            pairs = zip(*self.sides, strict=False)
            unlike = [name for pair in pairs if len({kinds[name] for name in pair}) > 1 for name in pair]
            cells, tags = _read_cells(batch, self.columns, unlike, ids_of=source), [[] for _ in self.sides]
        return [
            Key.joined([*tag, *map(cells.__getitem__, side)])
            for tag, side in zip(tags, self.sides, strict=True)
        ]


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


def find_column(name: str, layout: Layout, source: str) -> str:
    """The key of the column that a user calls `name`, as exported or as headed, in any spelling."""
    if name in layout.exports:
        return name
    spellings = {key: (key, layout.header.names[index]) for key, index in layout.exports.items()}
    found = [key for key, each in spellings.items() if name in each] or [
        key for key, each in spellings.items() if folded(name) in map(folded, each)
    ]
    if len(found) == 1:
        return found[0]
    problem = f"could be any of {listed(found)}" if found else "is not a column"
    raise OptionError(f"{source}: {quoted(name)} {problem}. {key_choices(layout)}")
