"""The twin of `rust/core/src/census`, which counts and sums the cells of batches by column and class."""

from collections.abc import Sequence

import numpy as np

from amlfast.engine.numeric import Array, counted_values, mixed, ordinals
from amlfast.engine.plan import CLASSES, Plan
from amlfast.engine.protocol import STOP, Reading, Records
from amlfast.engine.pure.columns import columns
from amlfast.engine.summaries import examples, frequencies, moments
from amlfast.engine.summaries.buckets import NO_BUCKETS, Buckets
from amlfast.engine.summaries.cells import TypedCells, census_readings
from amlfast.engine.summaries.frequencies import LONGEST_NAME, Exact, Frequencies, Sizes, scrambled


class Census:
    """Counts are kept from batch to batch. Sums of floats depend on the order, so each batch has its own."""

    def __init__(self, values: int, buckets: int, register_bits: int, table_bits: int) -> None:
        self._sizes = Sizes(values, buckets, register_bits, table_bits)
        self._counts: dict[tuple[int, int], tuple[Frequencies, Buckets]] = {}
        self._examples: list[examples.Examples[int]] = [{} for _ in CLASSES]

    def add(
        self,
        plan: Plan,
        subjects: Sequence[tuple[int, Reading, bool]],
        most_paired: int,
        wanted: Sequence[int],
        rows: tuple[tuple[Records, bytes] | TypedCells, bytes, int],
    ) -> tuple[bytes, list[int], bytes, list[bytes]]:
        """A subject is a column's index, what tells its values apart, and whether it may hold numbers.

        `rows` are a batch's cells and verdicts, and a tag for its examples. Returned are the
        `moments`; the places of those of the first `most_paired` numeric subjects that have a number;
        their `moments.pair_sums`; and the cells of the `wanted` subjects.
        """
        cells, verdicts, tag = rows
        labels, asked = np.frombuffer(verdicts, np.uint8), census_readings(subjects)
        if isinstance(cells, TypedCells):
            data, ends = cells.records(np.arange(len(labels), dtype=np.uint32).tobytes())
            arrays = cells.arrays
        else:
            data, ends = bytes(cells[0]), cells[1]
            arrays = columns(plan, data, len(labels), asked)
        named: list[tuple[int, Reading]] = [
            (index, "text") for index, how, _ in subjects if how in ("hash", "code")
        ]
        read = dict(zip(asked + named, arrays + columns(plan, data, len(labels), named), strict=True))
        numbers = {
            place: np.frombuffer(read[index, "number"], np.float64)
            for place, (index, _, numeric) in enumerate(subjects)
            if numeric
        }
        sums = np.tile(moments.NONE, (len(subjects), len(CLASSES), 1))
        fingerprints = np.zeros(len(labels), np.uint64)
        for place, (index, reading, _) in enumerate(subjects):
            keys, present = counted_values(read[index, reading], reading)
            fingerprints[present] += scrambled(keys[present]).view(np.uint64) * np.uint64(2 * place + 1)
            texts = read[index, "text"].split(STOP) if reading in ("hash", "code") else None
            for label in CLASSES:
                members = np.flatnonzero(present & (labels == label))
                values = numbers[place][members] if place in numbers else np.zeros(0)
                values = values[values == values]
                self._count((place, label), keys, members, texts, values)
                if reading == "moment" and len(members):
                    sums[place, label] = moments.of_times(keys[members])
                elif len(values):
                    sums[place, label] = moments.of(values)

        self._keep_examples(data, np.frombuffer(ends, np.uint32), labels, mixed(fingerprints), tag)
        paired = [place for place in list(numbers)[:most_paired] if sums[place, :, 0].any()]
        pairs = b""
        if paired:
            table = np.column_stack([numbers[place] for place in paired])
            pairs = moments.pair_sums(table - moments.centres(sums[paired]), ~np.isnan(table)).tobytes()
        return sums.tobytes(), paired, pairs, [read[subjects[place][:2]] for place in wanted]

    def _count(
        self, at: tuple[int, int], keys: Array, members: Array, texts: list[bytes] | None, values: Array
    ) -> None:
        distinct, firsts, counts = np.unique(keys[members], return_index=True, return_counts=True)
        names = [texts[row][: LONGEST_NAME + 1] for row in members[firsts].tolist()] if texts else []
        tally, buckets = self._counts.get(at, (frequencies.NONE, NO_BUCKETS))
        self._counts[at] = (
            frequencies.merge(tally, Exact(distinct, counts, STOP.join(names)), self._sizes),
            buckets.merge(Buckets.of(np.sort(ordinals(values)), self._sizes.buckets), self._sizes.buckets),
        )

    def _keep_examples(self, data: bytes, ends: Array, labels: Array, hashes: Array, tag: int) -> None:
        starts = np.concatenate(([0], ends[:-1]))
        for label in CLASSES:
            rows = np.flatnonzero((labels == label) & (ends - starts <= examples.LONGEST_RECORD))
            found = np.unique(hashes[rows], return_index=True, return_counts=True)
            least = zip(*(each[: examples.ROWS].tolist() for each in found), strict=True)
            new = {key: (n, tag, data[starts[rows[at]] : ends[rows[at]] - 1]) for key, at, n in least}
            self._examples[label] = examples.merge(self._examples[label], new)

    def counts(self) -> list[tuple[list[bytes], int, bytes, bytes]]:
        """For each subject and class: the fields of its tally, then those of its buckets."""

        def wide(counts: Array) -> bytes:
            return counts.astype(np.int64).tobytes()

        return [
            (
                [tally.keys.tobytes(), wide(tally.counts), tally.names]
                if isinstance(tally, Exact)
                else [tally.registers.tobytes(), wide(tally.tables)],
                buckets.shift,
                buckets.keys.tobytes(),
                wide(buckets.counts),
            )
            for tally, buckets in self._counts.values()
        ]

    def examples(self) -> list[list[tuple[int, tuple[int, int, bytes]]]]:
        return [list(of_class.items()) for of_class in self._examples]
