"""Undeclared columns that the two sides spell differently, as when pandas has saved one of them again.

There `5` became `5.0`, and `NA` an empty cell. Such columns compare by value. All others stay text,
which is far quicker.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from amlfast.engine.protocol import STOP
from amlfast.scan.batch import Batch, Row, split_texts
from amlfast.scan.keys import Key, read_key
from amlfast.schemas.guessing import MISSING_WORDS

_NUMBER = re.compile(r"(-?)0*(\d{1,40})(?:\.(\d*))?")
# A habit that fewer cells show may be absent from the other side by chance.
_LEAST_SHARE = 0.02


def _plain(text: str) -> str:
    if number := _NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups("")
        return f"{sign}{whole}.{fraction.rstrip('0')}".removesuffix(".")
    if text.lower() in ("true", "false"):
        return text.lower()
    return "" if text in MISSING_WORDS else text


def _habits(rows: Sequence[Row], name: str) -> Counter[str]:
    """How many cells depart in each way from their plain spelling."""
    texts = (row[name] for row in rows if isinstance(row[name], str))
    return Counter(text.replace(_plain(text), "", 1) for text in texts if text != _plain(text))


def respelled(train: Sequence[Row], test: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """Those of `columns` in which the first rows of one side have a habit that the other's lack."""

    def differs(name: str) -> bool:
        one, other = _habits(train, name), _habits(test, name)
        return any(
            max(one[habit] / len(train), other[habit] / len(test)) >= _LEAST_SHARE
            for habit in one.keys() ^ other.keys()
        )

    return list(filter(differs, columns)) if train and test else []


def row_key(batch: Batch, columns: Sequence[str], by_value: Collection[str]) -> Key:
    key = read_key(batch, columns)
    for place, name in enumerate(columns):
        if name in by_value:
            reading, texts = key.columns[place]
            key.columns[place] = (
                reading,
                b"".join(_plain(text).encode() + STOP for text in split_texts(texts)),
            )
    return key
