"""Columns of text that the two sides spell differently, as when pandas has saved one of them again.

There `5` became `5.0`, and `NA` an empty cell. Such columns compare by value. All others stay text,
which is far quicker.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from amlfast.engine.protocol import STOP
from amlfast.scan.batch import Batch, Row, split_texts
from amlfast.scan.keys import GroupKey, Key, read_key
from amlfast.schemas.guessing import MISSING_WORDS

_NUMBER = re.compile(r"(-?)0*(\d{1,40})(?:[.,](\d*))?")
# A habit that fewer cells show may be absent from the other side by chance.
_LEAST_SHARE, _FEWEST_CELLS = 0.02, 15


def _plain(text: str) -> str:
    if number := _NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups("")
        return f"{sign}{whole}.{fraction.rstrip('0')}".removesuffix(".")
    if text.lower() in ("true", "false"):
        return text.lower()
    return "" if text in MISSING_WORDS else text


def _habit(text: str) -> str:
    """How a text departs from its plain spelling, such as by ".0" or ",". Empty if it does not."""
    plain = _plain(text)
    return text.replace(plain, "", 1) if plain in text else re.sub(r"[-\d]", "", text)


def _habits(rows: Sequence[Row], name: str) -> Counter[str]:
    return Counter(filter(None, (_habit(row[name]) for row in rows if isinstance(row[name], str))))


def respelled(train: Sequence[Row], test: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """Those of `columns` in which the first rows of one side have a habit that the other's lack."""

    def differs(name: str) -> bool:
        one, other = _habits(train, name), _habits(test, name)
        return any(
            max(one[habit] / len(train), other[habit] / len(test)) >= _LEAST_SHARE
            and one[habit] + other[habit] >= _FEWEST_CELLS
            for habit in one.keys() ^ other.keys()
        )

    return list(filter(differs, columns)) if train and test else []


def plainly(key: Key) -> Key:
    """The same key, with each of its texts in its plain spelling."""

    def plain(texts: bytes) -> bytes:
        return b"".join(_plain(text).encode(errors="surrogateescape") + STOP for text in split_texts(texts))

    return key._replace(columns=[(how, plain(data) if how == "text" else data) for how, data in key.columns])


def row_key(batch: Batch, columns: Sequence[str], by_value: Collection[str]) -> Key:
    parts = [read_key(batch, [name for name in columns if name not in by_value])]
    if names := [name for name in columns if name in by_value]:
        parts.append(plainly(read_key(batch, names)))
    return Key.joined(parts)


def group_keys(batch: Batch, key: GroupKey, source: str, by_value: Collection[str]) -> list[Key]:
    sides = key.read(batch, source)
    return list(map(plainly, sides)) if any(name in by_value for name in key.columns) else sides
