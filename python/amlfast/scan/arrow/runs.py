"""`Run`: as many row groups as make a task, from one Parquet file or from several small ones."""

import contextlib
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from amlfast.engine.numeric import Array
from amlfast.engine.plan import Column, Plan
from amlfast.scan.arrow.batch import Arrays, joined
from amlfast.scan.arrow.columns import batch_rows
from amlfast.scan.arrow.footers import RangeIndex, Storage
from amlfast.scan.arrow.row_groups import BATCH_BYTES, RowGroups, damaged, require_valid
from amlfast.sources.shards import Shard

# A run ends once it has so many rows, or files.
RUN_ROWS, _RUN_FILES = 1 << 18, 64


@dataclass(frozen=True)
class Run:
    """Its parts follow one another, and store their columns alike."""

    parts: Sequence[RowGroups]

    @property
    def storage(self) -> Storage:
        return self.parts[0].storage

    @property
    def rows_before(self) -> int:
        return self.parts[0].rows_before

    @property
    def group_rows(self) -> int:
        """About the rows of its largest row groups."""
        return max((part.rows // len(part.numbers) for part in self.parts if part.rows), default=0)

    def without_footers(self) -> Self:
        return type(self)([replace(part, known_footer=None) for part in self.parts])

    def with_footers(self) -> Self:
        return type(self)([part.with_footer() for part in self.parts])

    def unproven(self, declared: Mapping[int, Column], plan: Plan) -> set[int]:
        groups = [group for part in self.parts for group in part.groups if group.num_rows]
        return self.storage.unproven(groups, declared, plan)

    def batches(
        self, indexes: Collection[int] | None, *, long: bool = False, use_threads: bool = False
    ) -> Generator[tuple[Arrays, int]]:
        """As those of its parts, but the batches of small files are joined."""
        if len(self.parts) == 1:
            yield from self.parts[0].batches(indexes, long, use_threads)
            return
        held, held_rows, held_bytes = list[Arrays](), 0, 0
        for part in self.parts:
            with contextlib.closing(part.batches(indexes, long, use_threads)) as batches:
                for arrays, rows in batches:
                    size = sum(array.get_total_buffer_size() for array in arrays.values())
                    if held and (
                        held_rows + rows > batch_rows(len(arrays)) or held_bytes + size > BATCH_BYTES
                    ):
                        yield joined(held), held_rows
                        held, held_rows, held_bytes = [], 0, 0
                    held.append(arrays)
                    held_rows, held_bytes = held_rows + rows, held_bytes + size
        if held:
            yield joined(held), held_rows

    def rows_at(self, ids: Array, indexes: Collection[int]) -> dict[int, pa.Array]:
        """Some columns of the rows with these ids, which are in order."""
        found = []
        for part in self.parts:
            first, stop = ids.searchsorted([part.rows_before, part.rows_before + part.rows], "right")
            if first < stop:
                found.append(part.with_footer().rows_at(ids[first:stop] - part.rows_before - 1, indexes))
                require_valid(part.shard, found[-1].values())
        return joined(found)


def parts_of(
    shard: Shard,
    index: int,
    file: pq.ParquetReader,
    storage: Storage,
    rows_before: int,
    range_index: RangeIndex | None,
) -> list[RowGroups]:
    """All row groups of a file, in at least one part."""
    footer = file.metadata
    size, total = shard.size or 0, footer.num_row_groups
    cuts, rows = [(0, 0)], 0
    for group in range(total):
        rows += footer.row_group(group).num_rows
        if rows - cuts[-1][1] >= RUN_ROWS and group + 1 < total:
            cuts.append((group + 1, rows))
    if rows != footer.num_rows:
        raise damaged(shard, "its row groups do not hold as many rows as its footer says")
    offsets = [size * done // max(rows, 1) for _, done in cuts] + [size]
    return [
        RowGroups(
            shard=shard,
            index=index,
            size=size,
            known_footer=footer,
            storage=storage,
            numbers=range(first, stop),
            rows=rows_to_stop - rows_to_first,
            rows_before=rows_before + rows_to_first,
            span=range(offsets[at], offsets[at + 1]),
            range_index=range_index and range_index.after(rows_to_first),
        )
        for at, ((first, rows_to_first), (stop, rows_to_stop)) in enumerate(pairwise([*cuts, (total, rows)]))
    ]


def runs_of(parts: Iterable[RowGroups]) -> Iterator[Run]:
    held, rows = list[RowGroups](), 0
    for part in parts:
        if held and (part.storage is not held[0].storage or part.rows >= RUN_ROWS):
            yield Run(held)
            held, rows = [], 0
        held.append(part)
        rows += part.rows
        if rows >= RUN_ROWS or len(held) == _RUN_FILES:
            yield Run(held)
            held, rows = [], 0
    if held:
        yield Run(held)
