"""`audit`: count what the test rows share with the training rows.

One pass over each side keeps the whole key of every group, and for every row a hash that equal rows
share. Rows whose hashes meet are read again and compared whole, so a collision costs time and never
changes a count.
"""

import contextlib
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from amlfast import engine
from amlfast.auditing.overlap import EXAMPLES, Keys, Overlap, overlap, packed
from amlfast.auditing.result import Audit
from amlfast.auditing.sides import Rows, open_sides
from amlfast.engine.plan import POSITIVE
from amlfast.errors import OptionError, SchemaError
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.sampling.sample import Sample
from amlfast.scan.arrays import Array
from amlfast.scan.batch import Batch
from amlfast.scan.keys import (
    ACCOUNT,
    GroupKey,
    KeyNames,
    comparable,
    hashes,
    ids,
    key_choices,
    only,
    roles,
    time_value,
    times,
    verdicts,
    words,
)
from amlfast.scan.passes import Scratch
from amlfast.schemas.layout import export_name
from amlfast.schemas.sidecar import split_of
from amlfast.sources.shards import Source
from amlfast.splitting.kinds import By, check_kind, need_time
from amlfast.wording import listed

# Working data beyond this goes to the disk.
_MEMORY = 256 << 20


def audit(
    train: Source | Sample,
    test: Source | Sample,
    *,
    by: By | None = None,
    key: KeyNames | None = None,
    cell: float | None = None,
    **options: Unpack[ReadKeywords],
) -> Audit:
    """Count duplicate rows, shared groups and overlap in time between two sets of rows. A leak never raises.

    Each side is a source, a `Sample` or the path of a saved one. `key` and `cell` name the groups as
    for `split`; the default is the schema's accounts, on either side of a payment. `by` is the kind of
    split, which decides whether an overlap fails the audit or is only reported. For the parts of one
    split, its manifest gives all three.
    """
    check_kind(by, key, cell)
    settings = ReadOptions.of(options)
    threads = settings.threads or engine.default_threads()
    with contextlib.closing(Scratch(0)) as copies:
        sides = open_sides(train, test, settings, copies, coordinates=cell is not None)
        layout, where = sides[0].passes.layout, sides[0].passes.name
        columns, ignored = _columns(sides)
        record = split_of([*sides[0].passes.given, *sides[1].passes.given])
        splits_key = GroupKey.of(record.key, record.cell, layout, where) if record and record.key else None
        group_key = splits_key or roles(layout).get(ACCOUNT)
        if key is not None:
            group_key = GroupKey.of(key, cell, layout, where)
        if by == "time":
            need_time(layout, where)
        if by == "group" and group_key is None:
            raise OptionError(f'{where}: by="group" needs key=. {key_choices(layout)}')
        _need_on_both(sides, group_key, ignored)

        with contextlib.closing(Scratch(_MEMORY)) as scratch:
            earlier = _Gathered.of(sides[0], columns, group_key, None, scratch)
            later = _Gathered.of(sides[1], columns, group_key, earlier.last, scratch)
            last_ids = [side.last_id for side in sides]
            duplicates = overlap(earlier.rows, later.rows, last_ids, threads)
            groups = overlap(earlier.groups, later.groups, last_ids, threads) if group_key else None
        if duplicates.keys:
            with contextlib.closing(Scratch(_MEMORY)) as scratch:
                marks = (duplicates.train_marks, duplicates.test_marks)
                whole = [_whole_rows(*each, columns, scratch) for each in zip(sides, marks, strict=True)]
                duplicates = overlap(whole[0], whole[1], last_ids, threads)
        examples, positives = _examples(sides, duplicates, groups, group_key, later.early_ids)

    timed = earlier.last is not None
    return Audit(
        train=sides[0].side(),
        test=sides[1].side(),
        by=by or (record.by if record else None),
        split=record.summary if record else None,
        duplicate_rows=duplicates.test_rows,
        duplicate_positives=positives,
        columns=columns,
        ignored_columns=ignored,
        key=group_key,
        keeps_groups_apart=by in ("group", "space") if by else group_key == splits_key is not None,
        shared_groups=groups.keys if groups else None,
        shared_group_rows=groups.test_rows if groups else None,
        keyless_rows=(earlier.keyless, later.keyless),
        time_overlap=later.early if timed else None,
        train_ends=time_value(earlier.last) if timed else None,
        test_starts=time_value(later.first) if timed else None,
        examples=examples,
        protected_paths=[*sides[0].files, *sides[1].files, *([record.path] if record else [])],
    )


def _need_on_both(sides: list[Rows], key: GroupKey | None, ignored: list[str]) -> None:
    (one, other), names = (side.passes.layout for side in sides), [side.passes.name for side in sides]
    if (one.schema.time, roles(one)) != (other.schema.time, roles(other)):
        raise SchemaError(
            f"The schemas of {' and '.join(names)} differ in their time or accounts. Read both with one."
        )
    keys = [*roles(one).values(), *([key] if key else [])]
    needed = {*map(export_name, one.schema.time), *(name for each in keys for name in each.columns)}
    if lacking := [name for name in ignored if name in needed]:
        raise SchemaError(f"{names[1]} has no column like {listed(lacking)} of {names[0]}.")


def _columns(sides: list[Rows]) -> tuple[list[str], list[str]]:
    """The columns that both sides have, and the others."""
    one, other = (side.passes.layout.kinds for side in sides)
    shared = [key for key, kind in one.items() if other.get(key) == kind]
    if len(shared) < 2:
        raise SchemaError(
            f"{sides[0].passes.name} and {sides[1].passes.name} have no column in common besides the label, "
            "so their rows cannot be compared."
        )
    return shared, [key for key in {**one, **other} if key not in shared]


@dataclass
class _Gathered:
    """What the first pass keeps of one side."""

    rows: Keys
    groups: Keys
    # The rows that belong to no group.
    keyless: int = 0
    first: Any = None
    last: Any = None
    # The rows that are no later than the end of training, and the first of their ids.
    early: int = 0
    early_ids: list[int] = field(default_factory=list)

    @classmethod
    def of(
        cls, side: Rows, columns: list[str], key: GroupKey | None, end: Any, scratch: Scratch
    ) -> "_Gathered":
        found, layout, where = cls(Keys(scratch), Keys(scratch)), side.passes.layout, side.passes.name
        accounts = roles(layout).get(ACCOUNT)

        def work(batch: Batch) -> tuple[list[bytes], list[list[bytes]], int, Array, Array | None]:
            row_ids, at = ids(batch), times(batch) if layout.schema.time else None
            # Whatever the key, this refuses destroyed accounts: strangers' rows would pass for duplicates.
            read = {each: each.read(batch, where) for each in {key, accounts} if each}
            if accounts and at is not None:
                # Few rows share both their time and their accounts, so the other cells can wait.
                telling = [cells for own, _ in read[accounts] for cells in own] + [("hash", words(at))]
            else:
                telling = comparable(batch, columns)
            rows = packed([("hash", hashes(telling, len(batch)).tobytes())], row_ids)
            sides = read[key] if key else []
            groups = [packed(own, row_ids, ~missing, index) for index, (own, missing) in enumerate(sides)]
            keyless = np.count_nonzero(np.all([missing for _, missing in sides], axis=0)) if key else 0
            return rows, groups, int(keyless), row_ids, at

        def take(seen: tuple[list[bytes], list[list[bytes]], int, Array, Array | None]) -> None:
            rows, groups, keyless, row_ids, at = seen
            found.rows.add(rows)
            for buckets in groups:
                found.groups.add(buckets)
            found.keyless += keyless
            if at is not None:
                found._add_times(row_ids, at, end)

        side.passes.run(work, take)
        found.rows.flush()
        found.groups.flush()
        return found

    def _add_times(self, row_ids: Array, at: Array, end: Any) -> None:
        first, last = at.min().item(), at.max().item()
        self.first = first if self.first is None else min(first, self.first)
        self.last = last if self.last is None else max(last, self.last)
        if end is not None:
            early = row_ids[at <= end]
            self.early += len(early)
            self.early_ids += early[: EXAMPLES - len(self.early_ids)].tolist()


def _whole_rows(side: Rows, marks: Array, columns: list[str], scratch: Scratch) -> Keys:
    def work(batch: Batch) -> list[bytes] | None:
        marked = only(batch, marks.take(ids(batch), mode="clip"))
        return packed(comparable(marked, columns), ids(marked)) if len(marked) else None

    keys = Keys(scratch)
    side.passes.run(work, lambda buckets: keys.add(buckets) if buckets else None)
    return keys


def _examples(
    sides: list[Rows], duplicates: Overlap, groups: Overlap | None, key: GroupKey | None, early: list[int]
) -> tuple[dict[str, list[dict[str, Any]]], int]:
    """The examples, and how many of the duplicates are suspicious."""
    train, test = sides
    shared = groups.examples if groups else []
    wanted = [*(meeting.test_id for meeting in (*duplicates.examples, *shared)), *early]
    rows: dict[int, dict[str, Any]] = {}
    positives: list[int] = []

    def work(batch: Batch) -> tuple[Batch, int]:
        row_ids = ids(batch)
        places = np.flatnonzero(np.isin(row_ids, wanted)).tolist() if row_ids[0] <= max(wanted) else []
        marked = duplicates.test_marks.take(row_ids, mode="clip") & (verdicts(batch) == POSITIVE)
        return Batch.of(batch.layout, batch.pick(places)), int(np.count_nonzero(marked))

    def take(seen: tuple[Batch, int]) -> None:
        positives.append(seen[1])
        if len(picked := seen[0]):
            values = picked.values()
            for place, row_id in enumerate(ids(picked).tolist()):
                rows[row_id] = {name: column[place] for name, column in values.items()}

    if wanted:
        test.passes.run(work, take)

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
    }, sum(positives)
