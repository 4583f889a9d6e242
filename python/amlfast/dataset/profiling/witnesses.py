"""A few rows of each class, from which to name the common values of a column that has too many to list.

They are the rows whose content has the smallest hashes, so they do not depend on where a row stands.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from amlfast.dataset.profiling.buckets import run_edges, union
from amlfast.engine.arrays import Array
from amlfast.engine.batch import Batch
from amlfast.reading.layout import Layout

_ROWS = 512
_LONGEST_RECORD = 16 << 10


@dataclass(frozen=True, slots=True)
class Witnesses:
    hashes: Array
    # How many rows have that very content.
    counts: Array
    layouts: Array
    records: Array

    @classmethod
    def of(cls, batch: Batch, rows: Array, hashes: Array) -> "Witnesses":
        """From some `rows` of a batch, and the hash of each row of the batch."""
        ends = np.frombuffer(batch.ends, np.uint32)
        starts = np.concatenate((np.zeros(1, np.uint32), ends[:-1]))
        if (long := ends - starts > _LONGEST_RECORD).any():
            rows = rows[~long[rows]]
        hashes = hashes[rows]
        if len(rows) > 4 * _ROWS:
            small = (hashes < np.uint64(2**64 * 2 * _ROWS // len(rows))).nonzero()[0]
            if len(run_edges(np.sort(hashes[small]))) > _ROWS:
                rows, hashes = rows[small], hashes[small]
        order = hashes.argsort()
        edges = run_edges(hashes[order])[: _ROWS + 1]
        first = order[edges[:-1]]
        data, chosen = batch.data, rows[first]
        records = [
            data[a:b] for a, b in zip(starts[chosen].tolist(), (ends[chosen] - 1).tolist(), strict=True)
        ]
        layouts = np.full(len(first), batch.layout, object)
        return cls(hashes[first], edges[1:] - edges[:-1], layouts, np.array(records, object))

    def merge(self, other: "Witnesses") -> "Witnesses":
        hashes, counts, places = (
            part[:_ROWS] for part in union((self.hashes, other.hashes), (self.counts, other.counts))
        )
        layouts = np.concatenate((self.layouts, other.layouts))[places]
        return Witnesses(hashes, counts, layouts, np.concatenate((self.records, other.records))[places])

    def batches(self) -> Iterator[tuple[Batch, Array]]:
        """The rows of each layout, with their counts."""
        groups: dict[int, list[int]] = defaultdict(list)
        for place, layout in enumerate(self.layouts):
            groups[id(layout)].append(place)
        for places in groups.values():
            shared: Layout = self.layouts[places[0]]
            yield Batch.of(shared, [(0, 0, record) for record in self.records[places]]), self.counts[places]
