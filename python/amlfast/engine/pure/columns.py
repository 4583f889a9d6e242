"""Handing out valid rows in batches, and the cells of a batch as typed columns."""

import math
from array import array
from collections.abc import Callable, Sequence
from itertools import accumulate, count

from amlfast.engine.plan import Column, Plan
from amlfast.engine.protocol import NO_MOMENT, ODD, Reading
from amlfast.engine.pure import cells
from amlfast.engine.pure.records import split_cells, split_records

_MASK = 2**64 - 1


class Batcher:
    def __init__(self, rows: int, size: int, sink: Callable[[int, bytes, bytes, bytes, bytes], None]) -> None:
        """A batch ends with the row that brings it to `rows` rows or `size` bytes."""
        self._limits, self._sink = (rows, size), sink
        self._rows: list[tuple[bytes, int, int]] = []
        self._size, self._numbers = 0, count()

    def add(self, row_id: int, verdict: int, record: str) -> None:
        self._rows.append((f"{record}\n".encode(), row_id, verdict))
        self._size += len(self._rows[-1][0])
        if len(self._rows) >= self._limits[0] or self._size >= self._limits[1]:
            self.flush()

    def flush(self) -> None:
        if self._rows:
            lines, ids, verdicts = zip(*self._rows, strict=True)
            self._rows, self._size = [], 0
            ends = array("I", accumulate(map(len, lines)))
            self._sink(
                next(self._numbers),
                b"".join(lines),
                ends.tobytes(),
                array("Q", ids).tobytes(),
                bytes(verdicts),
            )


def _mix(value: int) -> int:
    value = (value ^ value >> 32) * ODD & _MASK
    return (value ^ value >> 29) * ODD & _MASK


def hash_bytes(data: bytes) -> int:
    """64 bits, never zero, and not cryptographic."""
    state = _mix(int.from_bytes(data[:8], "little") + len(data) * ODD & _MASK)
    state, other = _mix(state ^ int.from_bytes(data[8:16], "little")), 0
    for at in range(16, len(data), 8):
        state, other = other, _mix(state ^ int.from_bytes(data[at : at + 8], "little"))
    state ^= _mix(other)
    return state ^ state >> 32 or 1


def without_zeros(text: str) -> str:
    return text.lstrip("0") or text[-1:]


def hash_cells(texts: Sequence[str], reading: Reading, missing: Sequence[str] = ()) -> bytes:
    """The reading "hash" or "code" of some texts."""
    hashes = {
        text: hash_bytes((without_zeros(text) if reading == "code" else text).encode())
        for text in set(texts) - {"", *missing}
    }
    return array("Q", [hashes.get(text, 0) for text in texts]).tobytes()


def _column(texts: list[str], reading: Reading, column: Column, plan: Plan) -> bytes:
    missing = plan.missing_in(column)
    if column.zero_fraction and reading != "number":
        texts = [
            text if text in missing else cells.without_zero_fraction(text, plan.decimal) for text in texts
        ]
    if reading == "text":
        return b"".join(text.encode() + b"\xff" for text in texts)
    if reading in ("hash", "code"):
        return hash_cells(texts, reading, missing)
    present = set(texts) - {"", *missing}
    if reading == "number":
        read = cells.number_reader(Column("number", symbols=column.symbols), plan.decimal, plan.thousands)

        def number(text: str) -> float:
            try:
                return float(read(text)) if text in present else math.nan
            except cells.Invalid:
                return math.nan

        return array("d", map(number, texts)).tobytes()
    moments = {text: cells.micros(text, column.kind, plan.dayfirst, column.pattern) for text in present}
    return array("q", [moments.get(text, NO_MOMENT) for text in texts]).tobytes()


def columns(plan: Plan, data: bytes, rows: int, wanted: Sequence[tuple[int, Reading]]) -> list[bytes]:
    """For each wanted column and reading, the bytes of an array. `data` holds `rows` valid records."""
    records = split_records([data], plan.delimiter, escape=plan.escape)
    table = [split_cells(record, plan.delimiter, escape=plan.escape) or [] for _, record, _ in records]
    return [_column([row[index] for row in table], how, plan.columns[index], plan) for index, how in wanted]
