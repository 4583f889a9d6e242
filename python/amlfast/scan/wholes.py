"""Noticing a shard that holds just the rows of all the others, as a table beside its shuffled split does."""

from dataclasses import dataclass

import numpy as np

from amlfast.engine.numeric import mixed
from amlfast.scan.batch import Batch
from amlfast.scan.reducer import Reducer


@dataclass(frozen=True)
class Balance(Reducer[int]):
    """The hashes of the rows with these ids, less those of the others. It is 0 if both are the same rows."""

    ids: range

    def summarise(self, batch: Batch) -> int:
        hashes = np.zeros(len(batch), np.uint64)
        for key in batch.layout.exports:
            numbers, texts = batch.columns([(key, "number"), (key, "hash")])
            # A tool that saves the parts may spell a number anew, and change its last digits.
            with np.errstate(over="ignore"):
                rounded = np.frombuffer(numbers).astype(np.float32)
            bits = rounded.view(np.uint32).astype(np.uint64)
            cells = np.where(np.isnan(rounded), np.frombuffer(texts, np.uint64), bits).astype(np.uint64)
            hashes = mixed((hashes ^ cells) + np.uint64(1))
        is_own = (batch.row_ids >= self.ids.start) & (batch.row_ids < self.ids.stop)
        return (int(hashes[is_own].sum()) - int(hashes[~is_own].sum())) % 2**64

    def merge(self, earlier: int, later: int) -> int:
        return (earlier + later) % 2**64
