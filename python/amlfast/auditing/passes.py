"""The reducers of an audit: every row's keys, the whole of the rows that may be copies, and examples."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amlfast.auditing.overlap import EXAMPLES, Keys, Overlap, packed
from amlfast.auditing.sides import OpenSide
from amlfast.engine.numeric import Array
from amlfast.engine.plan import POSITIVE
from amlfast.scan.batch import Batch, Row
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import ACCOUNT, GroupKey, Key, read_key, roles
from amlfast.scan.reducer import ForEach
from amlfast.scan.scratch import Scratch
from amlfast.scan.table import Table
from amlfast.splitting.kinds import require_rows

Time = int | float


@dataclass
class Seen:
    """The counts of some rows of one side."""

    # The rows that belong to no group.
    keyless: int = 0
    first: Time | None = None
    last: Time | None = None
    # The rows that are no later than the end of training, and the first of their ids.
    early: int = 0
    early_ids: list[int] = field(default_factory=list)

    def add(self, later: "Seen") -> None:
        times = [time for time in (self.first, self.last, later.first, later.last) if time is not None]
        self.first, self.last = min(times, default=None), max(times, default=None)
        self.keyless += later.keyless
        self.early += later.early
        self.early_ids = (self.early_ids + later.early_ids)[:EXAMPLES]


@dataclass(frozen=True)
class SideKeys:
    # A hash that equal rows share, and the whole key of each group.
    rows: Keys
    groups: Keys


@dataclass(frozen=True)
class _BatchKeys:
    seen: Seen
    rows: list[bytes]
    # For each side of the group's key.
    groups: list[list[bytes]]


def _read_keys(
    columns: list[str], key: GroupKey | None, training_ends: Time | None, source: str, batch: Batch
) -> _BatchKeys:
    ids, accounts, seen = batch.row_ids, roles(batch.layout).get(ACCOUNT), Seen()
    # Whatever the key, this refuses destroyed accounts: strangers' rows would pass for duplicates.
    read = {each: each.read(batch, source) for each in {key, accounts} if each}
    times = batch.times() if batch.layout.schema.time else None
    if accounts and times is not None:
        # Few rows share both their time and their accounts, so the other cells can wait.
        telling = Key.joined([*read[accounts], Key([("hash", (times + 0).tobytes())], [], len(batch))])
    else:
        telling = read_key(batch, columns)
    if times is not None:
        seen.first, seen.last = times.min().item(), times.max().item()
        if training_ends is not None:
            early = ids[times <= training_ends]
            seen.early, seen.early_ids = len(early), early[:EXAMPLES].tolist()
    sides = read[key] if key else []
    missing = [side.missing() for side in sides]
    seen.keyless = int(np.count_nonzero(np.all(missing, axis=0))) if sides else 0
    groups = [packed(side.exact, ids, ~missing[index], index) for index, side in enumerate(sides)]
    return _BatchKeys(seen, packed([("hash", telling.hashes().tobytes())], ids), groups)


def first_pass(
    dataset: Dataset, columns: list[str], key: GroupKey | None, training_ends: Time | None, scratch: Scratch
) -> tuple[Seen, SideKeys]:
    seen, keys = Seen(), SideKeys(Keys(scratch), Keys(scratch))

    def keep(found: _BatchKeys) -> None:
        seen.add(found.seen)
        keys.rows.add(found.rows)
        for buckets in found.groups:
            keys.groups.add(buckets)

    dataset.run(ForEach(functools.partial(_read_keys, columns, key, training_ends, dataset.name), keep))
    require_rows(dataset)
    keys.rows.flush()
    keys.groups.flush()
    return seen, keys


def _read_marked(marks: Array, columns: list[str], batch: Batch) -> list[bytes] | None:
    marked = batch.take(np.flatnonzero(marks.take(batch.row_ids, mode="clip")))
    return packed(read_key(marked, columns).exact, marked.row_ids) if len(marked) else None


def whole_rows(dataset: Dataset, marks: Array, columns: list[str], scratch: Scratch) -> Keys:
    """The marked rows, each as one key."""
    keys = Keys(scratch)
    work = functools.partial(_read_marked, marks, columns)
    dataset.run(ForEach(work, lambda buckets: keys.add(buckets) if buckets else None))
    return keys


def _pick(wanted: list[int], duplicates: Array, batch: Batch) -> tuple[dict[int, Row], int]:
    ids, rows = batch.row_ids, {}
    if ids[0] <= max(wanted) and len(picked := batch.take(np.flatnonzero(np.isin(ids, wanted)))):
        rows = dict(zip(picked.row_ids.tolist(), Table.of([picked]), strict=True))
    return rows, int(np.count_nonzero(duplicates.take(ids, mode="clip") & (batch.classes == POSITIVE)))


def read_examples(
    sides: list[OpenSide], duplicates: Overlap, groups: Overlap | None, key: GroupKey | None, early: list[int]
) -> tuple[dict[str, list[dict[str, Any]]], int]:
    """The examples, and how many of the duplicates are suspicious."""
    train, test = sides
    shared = groups.examples if groups else []
    wanted = [*(meeting.test_id for meeting in (*duplicates.examples, *shared)), *early]
    picked: list[tuple[dict[int, Row], int]] = []
    if wanted:
        test.dataset.run(ForEach(functools.partial(_pick, wanted, duplicates.test_marks), picked.append))
    rows = {row_id: row for found, _ in picked for row_id, row in found.items()}

    def pair(test_id: int, train_id: int) -> dict[str, int]:
        return {"test_id": test.source_id(test_id), "train_id": train.source_id(train_id)}

    return {
        "duplicate_rows": [
            {**pair(each.test_id, each.train_id), "row": rows[each.test_id]} for each in duplicates.examples
        ],
        "shared_groups": [
            {
                **pair(each.test_id, each.train_id),
                "group": {name: rows[each.test_id][name] for name in key.sides[each.test_side]},
            }
            for each in shared
            if key
        ],
        "time_overlap": [{"test_id": test.source_id(row_id), "row": rows[row_id]} for row_id in early],
    }, sum(positives for _, positives in picked)
