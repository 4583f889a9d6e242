"""The sampling rule: Algorithm R for each class, on one mulberry32 stream."""

from amlfast import limits
from amlfast.engine.protocol import Fault, Record
from amlfast.engine.pure.mulberry import draws


class Reservoirs:
    def __init__(self, seed: int, capacity: tuple[int, int], max_bytes: int) -> None:
        """`capacity` is for negatives, then positives; `max_bytes` bounds the records held."""
        self._draws = draws(seed)
        self._capacity = capacity
        self._seen = [0, 0]
        self._slots: tuple[list[Record], list[Record]] = ([], [])
        self._room = max_bytes

    def offer(self, row_id: int, positive: int, record: str) -> bool:
        """Whether the row wins a slot."""
        seen, capacity = self._seen, self._capacity[positive]
        seen[positive] = count = seen[positive] + 1
        if seen[0] + seen[1] > limits.VALID_ROWS:
            raise Fault("too_many_rows")
        slot = count - 1 if count <= capacity else next(self._draws) * count >> 32
        if slot >= capacity:
            return False
        slots = self._slots[positive]
        if slot == len(slots):
            slots.append((0, positive, b""))
        self._room += len(slots[slot][2])
        slots[slot] = (row_id, positive, record.encode())
        self._room -= len(slots[slot][2])
        if self._room < 0:
            raise Fault("large_sample")
        return True

    def _shuffled(self, rows: list[Record]) -> list[Record]:
        for i in range(len(rows) - 1, 0, -1):
            j = next(self._draws) * (i + 1) >> 32
            rows[i], rows[j] = rows[j], rows[i]
        return rows

    def finish(self, balanced: bool) -> list[Record]:
        """The sample in output order. `balanced` cuts both classes to the shorter one."""
        positives = self._shuffled(self._slots[1])
        negatives = self._shuffled(self._slots[0])
        length = min(len(positives), len(negatives)) if balanced else None
        return self._shuffled(positives[:length] + negatives[:length])
