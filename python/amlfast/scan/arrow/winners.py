"""The one step from the verdicts of Arrow rows to the reservoirs, and from their ids back to rows."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa

from amlfast import engine
from amlfast.engine import protocol
from amlfast.engine.numeric import Array
from amlfast.engine.protocol import Draw, Fault
from amlfast.scan.arrow.batch import Arrays, ArrowBatch, joined, taken
from amlfast.scan.result import Drawn
from amlfast.schemas.layout import Layout
from amlfast.sources.content import BLOCK_BYTES


@dataclass
class Held:
    """Some rows in the order of their ids, with whichever of their columns have been read."""

    ids: Array
    arrays: dict[int, pa.Array]


class Winners:
    """Counts the rows of a pass, and draws from them if there is a `draw`."""

    def __init__(self, draw: Draw | None) -> None:
        self._draw, self._scan = draw, engine.new_scan(draw, 0, 1, BLOCK_BYTES)
        # Every row that has won a slot, even if a later one took it.
        self._held: list[Held] = []
        self.result: protocol.Winners | None = None

    @property
    def counts(self) -> Sequence[int]:
        """The rows so far, by verdict."""
        return self._scan.counts

    def offer(self, verdicts: bytes, strata: bytes, arrays: Arrays) -> None:
        """The next rows of the source."""
        first_id = sum(self.counts) + 1
        places = np.frombuffer(self._scan.replay(verdicts, strata), np.uint32).astype(np.int64)
        if len(places):
            self._held.append(Held(places + first_id, taken(arrays, places)))

    def finish(self) -> list[Held]:
        """The rows of the sample. The caller reads the columns that they lack, and then calls `drawn`."""
        self.result = self._scan.finish()
        if self.result:
            self._held = list(self._still_held(np.frombuffer(self.result.ids, np.int64)))
        return self._held

    def _still_held(self, ids: Array) -> Iterator[Held]:
        self._held.reverse()
        while self._held:
            held = self._held.pop()
            own = ids[ids.searchsorted(held.ids[0]) : ids.searchsorted(held.ids[-1], "right")]
            if len(own):
                yield Held(own, taken(held.arrays, held.ids.searchsorted(own)))

    def drawn(self, layout: Layout, indexes: Sequence[int]) -> Drawn:
        if not (self._draw and self.result and self._held):
            return Drawn()
        if sum(cells.nbytes for held in self._held for cells in held.arrays.values()) > self._draw.max_bytes:
            raise Fault("large_sample")
        batches, start = [], 0
        # Shards may store one column in different types.
        for _, alike in groupby(self._held, lambda held: [held.arrays[index].type for index in indexes]):
            group = list(alike)
            ids = np.concatenate([held.ids for held in group])
            arrays = joined([{index: held.arrays[index] for index in indexes} for held in group])
            batches.append(
                ArrowBatch(layout, arrays, ids.tobytes(), self.result.verdicts[start : start + len(ids)])
            )
            start += len(ids)
        return Drawn(batches, array("I", self.result.order))
