"""The passes of an audit: every row's keys, the keys of chosen rows, and examples."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from amlfast.auditing.overlap import EXAMPLES, Keys, packed
from amlfast.auditing.spellings import ByValue, group_keys, row_key
from amlfast.engine.numeric import Array
from amlfast.engine.plan import POSITIVE
from amlfast.scan.batch import Batch, Row, time_readings
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import ACCOUNT, GroupKey, Key, key_readings, roles
from amlfast.scan.reducer import ForEach
from amlfast.scan.scratch import Kept, Scratch
from amlfast.scan.table import Table
from amlfast.splitting.kinds import require_rows

Time = int | float


@dataclass(frozen=True)
class KeyRequest:
    """What the first pass reads of each row."""

    # The columns in which copies are equal.
    columns: Sequence[str]
    by_value: ByValue
    key: GroupKey | None
    # For the training rows, the test's first and last time. No row outside them has a copy there.
    test_period: tuple[Time, Time] | None = None


@dataclass(frozen=True)
class _BatchKeys:
    ids: Array
    times: Array | None
    keyless: int
    rows: list[bytes] | None
    # For each side of the group's key.
    groups: list[list[bytes]]


def _read_keys(request: KeyRequest, source: str, batch: Batch) -> _BatchKeys:
    ids, accounts = batch.row_ids, roles(batch.layout).get(ACCOUNT)
    # Whatever the key, this refuses destroyed accounts: strangers' rows would pass for duplicates.
    read = {
        each: group_keys(batch, each, source, request.by_value.respelled)
        for each in {request.key, accounts}
        if each
    }
    times = batch.times() if batch.layout.schema.time else None
    wanted, rows = np.ones(len(batch), bool), None
    if times is not None and request.test_period:
        wanted = (times >= request.test_period[0]) & (times <= request.test_period[1])
    if wanted.any():
        if accounts and times is not None:
            # Few rows share both their time and their accounts, so the other cells can wait.
            names = [*accounts.columns, *batch.layout.time_keys]
            if all(name in request.columns and name not in request.by_value.rounded for name in names):
                moments = Key([("hash", (times + 0).tobytes())], [], len(batch))
                telling = Key.joined([*read[accounts], moments])
            else:
                telling = row_key(
                    batch, [name for name in request.columns if name in names], request.by_value
                )
        else:
            telling = row_key(batch, request.columns, request.by_value)
        rows = packed([("hash", telling.hashes().tobytes())], ids, wanted)
    sides = read[request.key] if request.key else []
    missing = [side.missing() for side in sides]
    keyless = int(np.count_nonzero(np.all(missing, axis=0))) if sides else 0
    groups = [packed(side.exact, ids, ~missing[index], index) for index, side in enumerate(sides)]
    return _BatchKeys(ids, times, keyless, rows, groups)


class SideKeys:
    """What the first pass finds on one side."""

    def __init__(self, scratch: Scratch, *, keeps_times: bool = False) -> None:
        # A hash that copies share, and the whole key of each group.
        self.rows, self.groups = Keys(scratch), Keys(scratch)
        # The rows that belong to no group.
        self.keyless = 0
        self.period: tuple[Time, Time] | None = None
        self._scratch, self._keeps_times = scratch, keeps_times
        # The ids and times of each batch.
        self._times: list[tuple[Kept, Kept]] = []

    def read(self, dataset: Dataset, request: KeyRequest) -> None:
        layout = dataset.layout
        keys = [name for key in (request.key, roles(layout).get(ACCOUNT)) if key for name in key.columns]
        wanted = [*key_readings(layout, keys), *time_readings(layout)]
        dataset.run(ForEach(functools.partial(_read_keys, request, dataset.name), self._add, wanted))
        require_rows(dataset)

    def _add(self, found: _BatchKeys) -> None:
        self.keyless += found.keyless
        self.rows.add(found.rows)
        for buckets in found.groups:
            self.groups.add(buckets)
        if found.times is not None:
            ends = (found.times.min().item(), found.times.max().item(), *(self.period or ()))
            self.period = min(ends), max(ends)
            if self._keeps_times:
                put = self._scratch.put
                self._times.append((put(found.ids.tobytes()), put(found.times.tobytes())))

    def until(self, end: Time) -> tuple[int, list[int]]:
        """How many rows are no later than `end`, and the first of their ids."""
        count, first_ids = 0, list[int]()
        for ids, times in self._times:
            is_early = np.frombuffer(self._scratch.get(times), type(end)) <= end
            early = np.frombuffer(self._scratch.get(ids), np.int64)[is_early]
            count += len(early)
            first_ids += early[: EXAMPLES - len(first_ids)].tolist()
        return count, first_ids


def _read_marked(marks: Array, columns: Sequence[str], by_value: ByValue, batch: Batch) -> list[bytes] | None:
    places = np.flatnonzero(marks.take(batch.row_ids, mode="clip"))
    if not len(places):
        return None
    marked = batch if len(places) == len(batch) else batch.take(places)
    return packed(row_key(marked, columns, by_value).exact, marked.row_ids, flags=marked.classes == POSITIVE)


def whole_rows(
    dataset: Dataset, marks: Array, columns: Sequence[str], by_value: ByValue, scratch: Scratch
) -> Keys:
    """The marked rows, each as one key, flagged if it is suspicious."""
    keys = Keys(scratch)
    dataset.run(ForEach(functools.partial(_read_marked, marks, columns, by_value), keys.add))
    return keys


class _Enough(Exception):
    """Ends a pass that has what it came for."""


def _collect[Item](dataset: Dataset, work: Callable[[Batch], list[Item]], count: int) -> list[Item]:
    """What `work` finds in the batches, up to the one that brings it to `count` items."""
    items: list[Item] = []

    def take(found: list[Item]) -> None:
        items.extend(found)
        if len(items) >= count:
            raise _Enough

    with contextlib.suppress(_Enough):
        dataset.run(ForEach(work, take))
    return items[:count]


def _leading(count: int, batch: Batch) -> list[Row]:
    return list(Table.of([batch.take(range(min(count, len(batch))))]))


def first_rows(dataset: Dataset, count: int) -> list[Row]:
    return _collect(dataset, functools.partial(_leading, count), count)


def _pick(ids: list[int], batch: Batch) -> list[tuple[int, Row]]:
    picked = batch.take(np.flatnonzero(np.isin(batch.row_ids, ids)))
    return list(zip(picked.row_ids.tolist(), Table.of([picked]), strict=True)) if len(picked) else []


def rows_by_id(dataset: Dataset, ids: list[int]) -> dict[int, Row]:
    return dict(_collect(dataset, functools.partial(_pick, ids), len(set(ids)))) if ids else {}
