"""One pass over the shards of a source. The Rust core's `Scan` has this same interface."""

import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterator

from amlfast.engine.plan import POSITIVE, REJECTED, UNLABELLED, Plan
from amlfast.engine.protocol import MARK_ROWS, BatchSink, Cause, Fault, Record, Rejected
from amlfast.engine.pure.check import Checker, Rejection, Swallowing
from amlfast.engine.pure.columns import Batcher
from amlfast.engine.pure.records import split_records
from amlfast.engine.pure.reservoir import Reservoirs


class Scan:
    def __init__(
        self, draw: tuple[int, tuple[int, int], int] | None, examples: int, *core_settings: object
    ) -> None:
        """Without `draw`, rows are only checked. The first `examples` rejected rows are reported.

        The Rust core also takes its threads, its block size and its kernel.
        """
        self._reservoirs = Reservoirs(*draw) if draw else None
        self._examples = examples
        self._batcher: Batcher | None = None
        self._verdicts: bytearray | None = None
        self._marks = array("Q")
        # Rows by verdict.
        self.counts = [0] * (REJECTED + 1)

    def hand_out(self, rows: int, size: int, take: BatchSink) -> None:
        """From now on, give `take` the valid rows in batches, none of which spans two shards."""
        self._batcher = Batcher(rows, size, take)

    def keep_trace(self) -> None:
        self._verdicts = bytearray()

    def trace(self) -> tuple[bytes, bytes]:
        """Since `keep_trace`: each row's verdict, and the offset of every `MARK_ROWS`-th row."""
        return bytes(self._verdicts or b""), self._marks.tobytes()

    def replay(self, verdicts: bytes) -> bytes:
        """Take rows that were checked elsewhere. Those that win a slot are left without their records,
        and their places in `verdicts` are returned, as uint32."""
        first_id, wins = sum(self.counts) + 1, array("I")
        for place, verdict in enumerate(verdicts):
            self.counts[verdict] += 1
            if (
                verdict <= POSITIVE
                and self._reservoirs
                and self._reservoirs.offer(first_id + place, verdict, "")
            ):
                wins.append(place)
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
                if verdict <= POSITIVE and self._reservoirs:
                    self._reservoirs.offer(row_id, verdict, record)
                if self._batcher and verdict <= UNLABELLED:
                    self._batcher.add(row_id, verdict, record)
        if self._batcher:
            self._batcher.flush()
        line += len(f"{record}.".encode().splitlines()) - 1 + bool(ending)
        return size, line, crc, [(*cause, count) for cause, count in causes.items()]

    def finish(self, balanced: bool) -> list[Record]:
        return self._reservoirs.finish(balanced) if self._reservoirs else []
