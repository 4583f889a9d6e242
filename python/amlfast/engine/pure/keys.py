"""Keys made of several cells, and copies of chosen records: the row-by-row work of split and audit."""

import struct
import sys
from array import array
from collections.abc import Iterator, Sequence
from itertools import pairwise

from amlfast.engine.protocol import BUCKETS, ODD, STOP, UNKNOWN, KeyColumn, Reading, Records
from amlfast.engine.pure.columns import hash_bytes

_HEAD = struct.Struct("<8sI")


def _keys(columns: Sequence[KeyColumn]) -> Iterator[tuple[bytes, ...]]:
    """Each row's cells."""

    def cut(reading: Reading, data: bytes) -> list[bytes]:
        if reading not in ("text", "code"):
            return [data[at : at + 8] for at in range(0, len(data), 8)]
        texts = data.split(STOP)[:-1]
        return [((text.lstrip(b"0") or text[-1:]) if reading == "code" else text) + STOP for text in texts]

    return zip(*(cut(*column) for column in columns), strict=True)


def _hash(cells: Sequence[bytes]) -> int:
    state = 0
    for cell in cells:
        state = ((state << 23 | state >> 41) * 5 + hash_bytes(cell)) % 2**64
    return state


def _bucket(cells: Sequence[bytes]) -> int:
    """Spreading keys evenly needs far less than a good hash."""
    state = 0
    for cell in cells:
        second, first = divmod(int.from_bytes(cell[:16], "little"), 2**64)
        value = hash_bytes(cell) if len(cell) > 16 else first + second * ODD
        state = ((state << 23 | state >> 41) ^ value) * ODD % 2**64
    return state >> 56


def hash_keys(columns: Sequence[KeyColumn], rows: int) -> bytes:
    """A uint64 for each row, equal where the keys are."""
    return array("Q", map(_hash, _keys(columns))).tobytes()


def pack_keys(columns: Sequence[KeyColumn], tags: bytes) -> list[bytes]:
    """Each row's uint64 tag and key, in the bucket that its key decides. A tag of zero leaves it out."""
    buckets = [bytearray() for _ in range(BUCKETS)]
    for tag, cells in zip(memoryview(tags).cast("Q"), _keys(columns), strict=True):
        if tag:
            key = b"".join(cells)
            buckets[_bucket(cells)] += _HEAD.pack(tag.to_bytes(8, sys.byteorder), len(key)) + key
    return list(map(bytes, buckets))


class KeyIndex:
    """Numbers distinct keys from zero. Keys are compared whole, so no hash decides a result."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, parts: Sequence[bytes], learn: bool) -> tuple[bytes, bytes]:
        """The tag of each packed key, and its number as an int64: UNKNOWN if it is new and not learnt."""
        packed, tags, numbers, end = b"".join(parts), bytearray(), array("q"), 0
        while end < len(packed):
            tag, length = _HEAD.unpack_from(packed, end)
            end += _HEAD.size + length
            key = packed[end - length : end]
            if learn:
                self._numbers.setdefault(key, len(self))
            tags += tag
            numbers.append(self._numbers.get(key, UNKNOWN))
        return bytes(tags), numbers.tobytes()


def search(values: Records, wanted: Records) -> Records:
    """For each int64 of `wanted`: twice the count of `values` that are less, and one more if one is equal.

    `values` are distinct and sorted.
    """
    import numpy as np

    known, keys = np.frombuffer(values, np.int64), np.frombuffer(wanted, np.int64)
    return (known.searchsorted(keys, "left") + known.searchsorted(keys, "right")).tobytes()


def add_at(totals: memoryview, cells: Records, weights: Records | None) -> None:
    """For each int64 of `cells` in order, add its float64 weight to that total, or else 1 to a uint32."""
    import numpy as np

    added = np.uint32(1) if weights is None else np.frombuffer(weights)
    np.add.at(np.asarray(totals), np.frombuffer(cells, np.int64), added)


def gather(data: bytes, ends: bytes, rows: bytes, ending: bytes) -> bytes:
    """The records of a batch at the uint32 places `rows`, each followed by `ending`."""
    bounds = [0, *memoryview(ends).cast("I")]
    return b"".join(data[bounds[row] : bounds[row + 1] - 1] + ending for row in memoryview(rows).cast("I"))


def spell_texts(data: bytes, ends: bytes) -> bytes:
    """The reading "text" of the cells that end at the uint32 offsets `ends`."""
    bounds = [0, *memoryview(ends).cast("I")]
    return b"".join(data[start:end].strip(b" \t") + STOP for start, end in pairwise(bounds))


def spell_integers(values: bytes) -> bytes:
    """The reading "text" of some int64."""
    return b"".join(b"%d" % value + STOP for value in memoryview(values).cast("q"))
