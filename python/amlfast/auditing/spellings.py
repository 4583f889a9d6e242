"""Columns that the two sides spell differently, as when pandas has saved one of them again.

There `5` became `5.0`, and `NA` an empty cell. Or one side is Parquet, and holds as numbers or dates what
the other holds as text. Such columns compare by value. All others stay as they are, which is far quicker.
"""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import time
from decimal import Decimal

import numpy as np

from amlfast.auditing.precision import Precision, TimePrecision
from amlfast.engine import grammar
from amlfast.engine.plan import Column
from amlfast.engine.protocol import STOP, KeyColumn
from amlfast.errors import OptionError
from amlfast.scan.batch import Batch, Row, moment_text, split_texts
from amlfast.scan.keys import GroupKey, Key, read_key
from amlfast.schemas.guessing import MISSING_WORDS
from amlfast.schemas.layout import instant

_NUMBER = re.compile(r"(-?)0*(\d{1,40})(?:[.,](\d*))?")
# A letter that no number or ISO time has.
_WORDY = re.compile(r"[^\W\d_eETZ]")
_FLAGS = {"true": "1", "false": "0"}
_any_number = grammar.number_reader(Column("number", symbols=True), ".", thousands=True)
# A habit that fewer cells show may be absent from the other side by chance.
_LEAST_SHARE, _FEWEST_CELLS = 0.02, 15


@dataclass(frozen=True)
class ByValue:
    """The columns that cannot be compared as they stand."""

    respelled: Collection[str]
    rounded: Mapping[str, Precision]


def _plain(text: str) -> str:
    """One spelling for each number, flag, ISO date or time, and missing value."""
    if number := _NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups("")
        digits = f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
        return digits if digits == "0" else sign + digits
    if text in MISSING_WORDS:
        return ""
    if _WORDY.search(text):
        return _FLAGS.get(text.lower()) or unicodedata.normalize("NFC", text)
    with contextlib.suppress(ValueError, OptionError, grammar.Invalid):
        if text[4:5] == text[7:8] == "-":
            return moment_text(int(instant("time", text, numeric=False))).removesuffix("T00:00:00")
        if text[2:3] == ":":
            return time.fromisoformat(text).isoformat()
        return f"{Decimal(repr(_any_number(text))).normalize():f}"
    return unicodedata.normalize("NFC", text)


def _habit(text: str) -> str:
    """How a text departs from its plain spelling, such as by ".0" or ",". Empty if it does not."""
    plain = _plain(text)
    return text.replace(plain, "", 1) if plain in text else re.sub(r"[-\d]", "", text)


def _habits(rows: Sequence[Row], name: str) -> Counter[str]:
    habits = Counter[str]()
    for text, count in Counter(row[name] for row in rows).items():
        if isinstance(text, str) and (habit := _habit(text)):
            habits[habit] += count
    return habits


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


def _plain_columns(batch: Batch, names: Sequence[str]) -> list[KeyColumn]:
    plan, found = batch.layout.plan, list[KeyColumn]()
    for name, data in zip(names, batch.columns([(name, "text") for name in names]), strict=True):
        texts = split_texts(data)
        plain = {text: _plain(text).encode(errors="surrogateescape") + STOP for text in set(texts)}
        if name in batch.layout.declared:
            plain |= dict.fromkeys(plan.missing_in(plan.columns[batch.layout.exports[name]]), STOP)
        found.append(("text", b"".join(map(plain.__getitem__, texts))))
    return found


def _rounded_column(batch: Batch, name: str, precision: Precision) -> KeyColumn:
    kind, is_time = batch.layout.kinds[name], isinstance(precision, TimePrecision)
    dtype = np.int64 if is_time else np.float64
    if kind in (("date", "time", "datetime") if is_time else ("integer", "number")):
        values = np.frombuffer(batch.columns([(name, "moment" if is_time else "number")])[0], dtype)
    else:
        texts = split_texts(_plain_columns(batch, [name])[0][1])
        parsed = {text: precision.parse(text) for text in set(texts)}
        values = np.array([parsed[text] for text in texts], dtype)
    return "hash", precision.rounded(values).tobytes()


def row_key(batch: Batch, columns: Sequence[str], by_value: ByValue) -> Key:
    rounded = by_value.rounded
    further = [_rounded_column(batch, name, rounded[name]) for name in columns if name in rounded]
    exact = [name for name in columns if name not in rounded]
    if names := [name for name in exact if name in by_value.respelled]:
        further += _plain_columns(batch, names)
    key = read_key(batch, [name for name in exact if name not in by_value.respelled])
    return key._replace(columns=key.columns + further)


def group_keys(batch: Batch, key: GroupKey, source: str, by_value: Collection[str]) -> list[Key]:
    sides = key.read(batch, source)
    if key.cell or not any(name in by_value for name in key.columns):
        return sides
    # What comes before a side's own cells tells a card from a merchant.
    return [
        Key(side.columns[: -len(names)] + _plain_columns(batch, names), [], len(batch))
        for side, names in zip(sides, key.sides, strict=True)
    ]
