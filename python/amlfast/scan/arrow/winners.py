"""The one step from the verdicts of Arrow rows to the reservoirs, and from their ids back to rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from amlfast import engine
from amlfast.engine.numeric import Array
from amlfast.engine.protocol import Draw, Fault
from amlfast.scan.arrow.batch import Arrays, ArrowBatch, taken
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
        self._order = np.zeros(0, np.int64)
        self._verdicts = b""

    @property
    def counts(self) -> Sequence[int]:
        """The rows so far, by verdict."""
        return self._scan.counts

    def offer(self, verdicts: bytes, arrays: Arrays) -> None:
        """The next rows of the source."""
        first_id = sum(self.counts) + 1
        places = np.frombuffer(self._scan.replay(verdicts), np.uint32).astype(np.int64)
        if len(places):
            self._held.append(Held(places + first_id, taken(arrays, places)))

    def finish(self) -> list[Held]:
        """The rows of the sample. The caller reads the columns that they lack, and then calls `drawn`."""
        winners = self._scan.finish(self._draw.balanced) if self._draw else []
        self._order = np.array([winner[0] for winner in winners], np.int64)
        self._verdicts = bytes(winner[1] for winner in winners)
        self._held = list(self._still_held(np.sort(self._order)))
        return self._held

    def _still_held(self, ids: Array) -> Iterator[Held]:
        self._held.reverse()
        while self._held:
            held = self._held.pop()
            own = ids[ids.searchsorted(held.ids[0]) : ids.searchsorted(held.ids[-1], "right")]
            if len(own):
                yield Held(own, taken(held.arrays, held.ids.searchsorted(own)))

    def drawn(self, layout: Layout) -> Drawn:
        if not (self._draw and self._held):
            return Drawn()
        if sum(array.nbytes for held in self._held for array in held.arrays.values()) > self._draw.max_bytes:
            raise Fault("large_sample")
        # Shards may store one column in different types.
        indexes, groups = range(len(layout.plan.columns)), defaultdict(list)
        for held in self._held:
            groups[tuple(held.arrays[index].type for index in indexes)].append(held)
        by_id, classes = self._order.argsort(), np.frombuffer(self._verdicts, np.uint8)
        batches, places = [], []
        for group in groups.values():
            ids = np.concatenate([held.ids for held in group])
            places.append(by_id[self._order.searchsorted(ids, sorter=by_id)])
            arrays = {index: pa.concat_arrays([held.arrays[index] for held in group]) for index in indexes}
            batches.append(ArrowBatch(layout, arrays, ids.tobytes(), classes[places[-1]].tobytes()))
        order = np.concatenate(places).argsort()
        return Drawn([batches[0].take(order)]) if len(batches) == 1 else Drawn(batches, order.tolist())
