"""One pass over the shards of a source. The Rust core's `Scan` has this same interface."""

import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from amlfast.engine.plan import REJECTED, UNLABELLED, Plan
from amlfast.engine.protocol import (
    MARK_ROWS,
    ONLY,
    Assign,
    BatchSink,
    Cause,
    Draw,
    Fault,
    Reading,
    Rejected,
    Winners,
)
from amlfast.engine.pure.check import Checker, Rejection, Swallowing
from amlfast.engine.pure.columns import Batcher, columns
from amlfast.engine.pure.records import split_records
from amlfast.engine.pure.reservoir import Reservoirs

# Rows wait for their strata until they are so many, or take so many bytes.
_ASSIGNED_AT_ONCE = (4096, 1 << 20)


class Scan:
    def __init__(self, draw: Draw | None, examples: int, *core_settings: object) -> None:
        """Without `draw`, rows are only checked. The first `examples` rejected rows are reported.

        The Rust core also takes its threads, its block size and its kernel.
        """
        self._reservoirs = Reservoirs(draw) if draw else None
        self._examples = examples
        self._batcher: Batcher | None = None
        self._unassigned: Batcher | None = None
        self._strata: dict[int, int] = {}
        self._verdicts: bytearray | None = None
        self._marks = array("Q")
        # Rows by verdict.
        self.counts = [0] * (REJECTED + 1)

    def hand_out(
        self, rows: int, size: int, take: BatchSink, plan: Plan, wanted: Sequence[tuple[int, Reading]]
    ) -> None:
        """From now on, give `take` the valid rows in batches, none of which spans two shards.

        With each comes what `columns` gives for `plan` and `wanted`, which the Rust core reads as it scans.
        """

        def sink(number: int, data: bytes, ends: bytes, ids: bytes, verdicts: bytes) -> None:
            read = columns(plan, data, len(verdicts), wanted) if wanted else []
            take(number, data, ends, ids, verdicts, (data.isascii(), read))

        self._batcher = Batcher(rows, size, sink)

    def stratify(self, assign: Assign, asks_positives: bool) -> None:
        """From now on, `assign` gives the valid rows their strata.

        The Rust core asks once about rows that agree in `Plan.hints`, but about every suspicious row if
        it `asks_positives`.
        """

        def offer(_: int, data: bytes, ends: bytes, ids: bytes, verdicts: bytes) -> None:
            strata, bounds = array("H", assign(data, ends, ids, verdicts)), [0, *array("I", ends)]
            for row, row_id in enumerate(array("Q", ids)):
                if self._verdicts is not None:
                    self._strata[row_id] = strata[row]
                if self._reservoirs:
                    record = data[bounds[row] : bounds[row + 1] - 1].decode()
                    self._reservoirs.offer(row_id, verdicts[row], strata[row], record)

        self._unassigned = Batcher(*_ASSIGNED_AT_ONCE, offer)

    def keep_trace(self) -> None:
        """Called before any row is read."""
        self._verdicts = bytearray()

    def trace(self) -> tuple[bytes, bytes, bytes]:
        """Each row's verdict; its stratum, if they are given one; and every `MARK_ROWS`-th row's offset."""
        verdicts = bytes(self._verdicts or b"")
        ids = range(1, len(verdicts) + 1) if self._unassigned else ()
        strata = array("H", [self._strata.get(row_id, 0) for row_id in ids])
        return verdicts, strata.tobytes(), self._marks.tobytes()

    def replay(self, verdicts: bytes, strata: bytes) -> bytes:
        """Take the rows of another scan's trace. Those that win are left without their records.

        Returns the places of those that won a slot, as uint32.
        """
        first_id, numbers, wins = sum(self.counts) + 1, array("H", strata), array("I")
        for row, verdict in enumerate(verdicts):
            self.counts[verdict] += 1
            stratum = numbers[row] if numbers else ONLY
            if (
                verdict <= UNLABELLED
                and self._reservoirs
                and self._reservoirs.offer(first_id + row, verdict, stratum, "")
            ):
                wins.append(row)
        return wins.tobytes()

    def read(
        self,
        plan: Plan,
        chunks: Iterator[bytes],
        file: tuple[str, int] | None,
        start: tuple[int, int, int],
        at_end: bool,
        on_rejects: Callable[[list[Rejected]], None],
        tick: Callable[[int], None],
    ) -> tuple[int, int, int, list[Cause]]:
        """Take the rows of one shard. Return where they end, and their causes of rejection.

        A place, such as `start`, is an offset, a line, and the CRC-32 of all before it. `chunks`
        are the bytes from `start` on. `file`, a path and a size, may be read in their place.
        Unless they end `at_end` of the file, an unfinished last record is left: the offset and line
        that are returned are then its start, though the CRC-32 takes it in. `tick` is called now
        and then with the bytes done.
        """
        size, line, crc = start
        offset, record, ending = size, "", 0

        def measured() -> Iterator[bytes]:
            nonlocal size, crc
            for chunk in chunks:
                tick(size)
                size, crc = size + len(chunk), zlib.crc32(chunk, crc)
                yield chunk

        checker, row_id = Checker(plan), sum(self.counts)
        causes: Counter[tuple[str, int | None, int | None]] = Counter()
        records = split_records(measured(), plan.delimiter, start[1], plan.max_record, plan.escape)
        for line, record, ending in records:
            if not (ending or at_end):
                size, record = size - len(record.encode()), ""
                break
            try:
                verdict = checker.verdict(record)
            except Swallowing:
                raise Fault("open_quote", line) from None
            except Rejection as rejection:
                if not ending:
                    raise Fault("cut_short", line) from None
                verdict = REJECTED
                causes[rejection.reason, rejection.column, rejection.label] += 1
                if self._examples:
                    self._examples -= 1
                    on_rejects([(row_id + 1, line, rejection.column, rejection.reason, record.encode())])
            if self._verdicts is not None:
                if verdict is not None:
                    if len(self._verdicts) % MARK_ROWS == 0:
                        self._marks.append(offset)
                    self._verdicts.append(verdict)
                offset += len(record.encode()) + ending
            if verdict is not None:
                row_id += 1
                self.counts[verdict] += 1
                if self._unassigned and verdict <= UNLABELLED:
                    self._unassigned.add(row_id, verdict, record)
                elif self._reservoirs and verdict <= UNLABELLED:
                    self._reservoirs.offer(row_id, verdict, ONLY, record)
                if self._batcher and verdict <= UNLABELLED:
                    self._batcher.add(row_id, verdict, record)
        for batcher in filter(None, (self._unassigned, self._batcher)):
            batcher.flush()
        line += len(f"{record}.".encode().splitlines()) - 1 + bool(ending)
        return size, line, crc, [(*cause, count) for cause, count in causes.items()]

    def finish(self) -> Winners | None:
        return self._reservoirs.finish() if self._reservoirs else None
