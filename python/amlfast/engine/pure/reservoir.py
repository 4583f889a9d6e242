"""The sampling rule: Algorithm R for each stratum and class, on one mulberry32 stream."""

from array import array
from collections import Counter, defaultdict

from amlfast import limits
from amlfast.engine.plan import CLASSES, NEGATIVE, POSITIVE
from amlfast.engine.protocol import FILTERED, ONLY, Draw, Fault, Record, Winners
from amlfast.engine.pure.mulberry import draws

# A stratum and a class.
_Pool = tuple[int, int]


class Reservoirs:
    def __init__(self, draw: Draw) -> None:
        self._draw, self._draws = draw, draws(draw.seed)
        self._excluded_ids = set(array("Q", draw.excluded))
        self._seen: Counter[_Pool] = Counter()
        self._excluded: Counter[_Pool] = Counter()
        self._slots: defaultdict[_Pool, list[Record]] = defaultdict(list)
        self._offered, self._room = 0, draw.max_bytes

    def offer(self, row_id: int, verdict: int, stratum: int, record: str) -> bool:
        """Take the next valid row. Returns whether it won a slot."""
        pool, capacity = (stratum, verdict), self._draw.capacity[verdict]
        if stratum != FILTERED and row_id in self._excluded_ids:
            self._excluded[pool] += 1
            return False
        self._seen[pool] = count = self._seen[pool] + 1
        if stratum == FILTERED or not capacity:
            return False
        self._offered += 1
        if self._offered > limits.VALID_ROWS:
            raise Fault("too_many_rows")
        slot = count - 1 if count <= capacity else next(self._draws) * count >> 32
        if slot >= capacity:
            return False
        slots = self._slots[pool]
        if slot == len(slots):
            slots.append((0, verdict, b""))
        self._room += len(slots[slot][2])
        slots[slot] = (row_id, verdict, record.encode())
        self._room -= len(slots[slot][2])
        if self._room < 0:
            raise Fault("large_sample")
        return True

    def _shuffled(self, rows: list[Record]) -> list[Record]:
        for i in range(len(rows) - 1, 0, -1):
            j = next(self._draws) * (i + 1) >> 32
            rows[i], rows[j] = rows[j], rows[i]
        return rows

    def _sample(self) -> list[Record]:
        if self._draw.stratified:
            return self._shuffled(sorted(row for slots in self._slots.values() for row in slots))
        positives = self._shuffled(self._slots[ONLY, POSITIVE])
        negatives = self._shuffled(self._slots[ONLY, NEGATIVE])
        length = min(len(positives), len(negatives)) if self._draw.balanced else None
        return self._shuffled(positives[:length] + negatives[:length])

    def finish(self) -> Winners:
        sample = self._sample()
        rows = sorted(sample)
        places = {row_id: place for place, (row_id, _, _) in enumerate(rows)}
        strata = range(max([ONLY, *(stratum for stratum, _ in self._seen + self._excluded)]) + 1)
        return Winners(
            data=b"",
            ends=b"",
            ids=array("Q", places).tobytes(),
            verdicts=bytes(verdict for _, verdict, _ in rows),
            order=array("I", [places[row_id] for row_id, _, _ in sample]).tobytes(),
            seen=[[self._seen[stratum, verdict] for verdict in CLASSES] for stratum in strata],
            excluded=[[self._excluded[stratum, verdict] for verdict in CLASSES] for stratum in strata],
        ).with_records([record for _, _, record in rows])
