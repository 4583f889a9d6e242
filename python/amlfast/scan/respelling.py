"""One spelling for each value of a key, so that accounts can be compared as text.

`7.0` and `+7` become `7`, `true` becomes `1`, accents are composed, and a missing cell is empty.
Leading zeros are left to the reading "code".
"""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from amlfast.engine.protocol import STOP
from amlfast.scan.batch import Batch
from amlfast.schemas.layout import Layout


def respelled(batch: Batch, key: str, data: bytes) -> bytes:
    """`data` is the column's reading as "text". It is itself the result if no cell needs a change."""
    if _is_plain(batch, key, data):
        return data
    values = batch.values([key])[key]
    if batch.layout.kinds[key] == "number":
        # A float rounds a long run of digits, which would then differ from itself in a plain batch.
        pairs = zip(data.split(STOP), values, strict=False)
        values = [
            int(text) if value and text.removeprefix(b"-").isdigit() else value for text, value in pairs
        ]
    return b"".join(_spelled(value) + STOP for value in values)


def differently_typed(layout: Layout, sides: Sequence[Sequence[str]]) -> list[str]:
    """The keys to compare as codes: the sender `7` is the receiver `7.0`, whatever their two types."""
    pairs = zip(*sides, strict=False)
    return [key for pair in pairs if len({layout.kinds[key] for key in pair}) > 1 for key in pair]


def _spelled(value: Any) -> bytes:
    whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return b"" if value is None else str(int(value) if whole else value).encode()


def _is_plain(batch: Batch, key: str, data: bytes) -> bool:
    """Whether all texts already stand as `_spelled` would write their values, but for leading zeros."""
    plan = batch.layout.plan
    column = plan.columns[batch.layout.exports[key]]
    if not column.required and any(text.encode() + STOP in data for text in plan.missing):
        return False
    if column.kind in ("integer", "number"):
        return not data.translate(None, b"-0123456789" + STOP) and b"-0" not in data
    if column.kind == "boolean":
        usual = column.required and "1" in column.true and "0" not in column.true
        return usual and len(data) == 2 * len(batch) and not data.translate(None, b"01" + STOP)
    # Adding one turns STOP into zero, and leaves ASCII at or below 128.
    is_ascii = (np.frombuffer(data, np.uint8) + np.uint8(1)).max(initial=0) <= 128
    return bool(is_ascii) or unicodedata.is_normalized("NFC", data.decode(errors="surrogateescape"))
