"""One pass over the shards of a source. The Rust core's `Scan` has this same interface."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator

from amlfast.engine.pure.check import Checker, Rejection, Swallowing
from amlfast.engine.pure.columns import Batcher, BatchSink
from amlfast.engine.pure.reservoir import Reservoirs, Winner
from amlfast.reading.plan import POSITIVE, REJECTED, UNLABELLED, Plan
from amlfast.reading.records import Fault, split_records

# The arguments of `Reservoirs`.
Draw = tuple[int, tuple[int, int], int]
# A rejected row: its id, line, column, reason and record.
Rejected = tuple[int, int, int | None, str, bytes]
# How many rows were rejected for a reason, in a column, of a class.
Cause = tuple[str, int | None, int | None, int]


class Scan:
    def __init__(self, draw: Draw | None, examples: int) -> None:
        """Without `draw`, rows are only checked. The first `examples` rejected rows are reported."""
        self._reservoirs = Reservoirs(*draw) if draw else None
        self._examples = examples
        self._batcher: Batcher | None = None
        # Rows by verdict.
        self.counts = [0] * (REJECTED + 1)

    def hand_out(self, rows: int, size: int, take: BatchSink) -> None:
        """From now on, give `take` the valid rows in batches, none of which spans two shards."""
        self._batcher = Batcher(rows, size, take)

    def read(
        self,
        plan: Plan,
        chunks: Iterator[bytes],
        file: tuple[str, int] | None,
        start: tuple[int, int, int],
        on_rejects: Callable[[list[Rejected]], None],
        tick: Callable[[int], None],
    ) -> tuple[int, int, list[Cause]]:
        """Take the rows of one shard, and return its size, its CRC-32 and its causes of rejection.

        `start` is the offset and line of the first row, and the CRC-32 of all before it. `chunks`
        are the bytes from there on. `file`, a path and a size, may be read in their place. `tick`
        hears now and then how many bytes are done.
        """
        size, first_line, crc = start

        def measured() -> Iterator[bytes]:
            nonlocal size, crc
            for chunk in chunks:
                tick(size)
                size, crc = size + len(chunk), zlib.crc32(chunk, crc)
                yield chunk

        checker, row_id = Checker(plan), sum(self.counts)
        causes: Counter[tuple[str, int | None, int | None]] = Counter()
        for line, record, terminated in split_records(
            measured(), plan.delimiter, first_line, plan.max_record
        ):
            try:
                verdict = checker.verdict(record)
            except Swallowing:
                raise Fault("open_quote", line) from None
            except Rejection as rejection:
                if not terminated:
                    raise Fault("cut_short", line) from None
                verdict = REJECTED
                causes[rejection.reason, rejection.column, rejection.label] += 1
                if self._examples:
                    self._examples -= 1
                    on_rejects([(row_id + 1, line, rejection.column, rejection.reason, record.encode())])
            if verdict is not None:
                row_id += 1
                self.counts[verdict] += 1
                if verdict <= POSITIVE and self._reservoirs:
                    self._reservoirs.offer(row_id, verdict, record)
                if self._batcher and verdict <= UNLABELLED:
                    self._batcher.add(row_id, verdict, record)
        if self._batcher:
            self._batcher.flush()
        return size, crc, [(*cause, count) for cause, count in causes.items()]

    def finish(self, balanced: bool) -> list[Winner]:
        return self._reservoirs.finish(balanced) if self._reservoirs else []
