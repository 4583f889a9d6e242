"""`audit`: count what the test rows share with the training rows.

One pass over each side keeps the whole key of every group, and for every row a hash that copies
share. Rows whose hashes meet are read again and compared whole, so a collision costs time and never
changes a count.
"""

import contextlib
from typing import Any, Unpack

from amlfast import engine
from amlfast.auditing.copies import CopySearch, Disguises
from amlfast.auditing.overlap import Match, overlap
from amlfast.auditing.passes import KeyRequest, SideKeys, rows_by_id
from amlfast.auditing.precision import incomparable
from amlfast.auditing.result import Audit
from amlfast.auditing.sides import OpenSide, open_sides
from amlfast.errors import SchemaError
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.sampling.sample import Sample
from amlfast.scan.batch import time_value
from amlfast.scan.keys import ACCOUNT, GroupKey, KeyNames, roles
from amlfast.scan.scratch import Scratch
from amlfast.schemas.layout import Needs
from amlfast.sources.shards import Source
from amlfast.splitting.kinds import By, check_kind, key_is_needed, need_time
from amlfast.splitting.manifest import split_of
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
    """Count duplicate rows, shared groups and overlap in time between two sets of rows.

    A leak never raises: the result's `ok` is False. For the parts of one split, its manifest gives
    `by`, `key` and `cell`.

    Args:
        train: The training rows: a source, a sample or the path of a saved one.
        test: The test rows, likewise.
        by: The kind of split. A test row before the end of training fails, unless this names another
            kind than time.
        key: The groups that must be on one side only, as for a split. Without it, the schema's
            accounts on both sides are only counted.
        cell: The edge of a grid cell, if the key is two coordinate columns.

    Example:
        result = amlfast.audit("train.csv", "test.csv", key="customer_id")
        print(result.ok, result.summary)
    """
    check_kind(by, key, cell)
    settings = ReadOptions.of(options)
    threads = settings.threads or engine.default_threads()
    with open_sides(train, test, settings, Needs(undeclared_numbers=cell is not None), by) as sides:
        training, testing = (side.dataset for side in sides)
        layout, where = training.layout, training.name
        columns, ignored, unlike = _columns(sides)
        record = split_of([*training.shards, *testing.shards])
        keeps_groups_apart = key is not None or by in ("group", "space")
        group_key = roles(layout).get(ACCOUNT)
        if key is not None:
            group_key = GroupKey.of(key, cell, layout, where)
        elif record and record.key:
            group_key = GroupKey.of(record.key, record.cell, layout, where)
            keeps_groups_apart |= by is None
        if by == "time":
            need_time(layout, where)
        if by == "group" and group_key is None:
            raise key_is_needed(layout, where)
        _need_on_both(sides, group_key, ignored)

        disguises = Disguises.of(training, testing, columns)
        # With accounts and a time, the hash is of those alone, and no other column can hide a copy.
        hiding = [] if layout.schema.entities and layout.schema.time else disguises.bookkeeping
        hashed = [name for name in columns if not any(name in names for names in hiding)]
        with contextlib.closing(Scratch(_MEMORY)) as scratch:
            earlier, later = SideKeys(scratch), SideKeys(scratch, keeps_times=True)
            later.read(testing, KeyRequest(hashed, disguises.by_value, group_key))
            exact = set(hashed) - set(disguises.by_value.rounded)
            period = later.period if set(layout.time_keys) <= exact else None
            earlier.read(training, KeyRequest(hashed, disguises.by_value, group_key, period))
            early, early_ids = later.until(earlier.period[1]) if earlier.period else (None, [])
            last_ids = training.population.last_id, testing.population.last_id
            candidates = overlap(earlier.rows, later.rows, last_ids, threads, mark_train=True)
            groups = overlap(earlier.groups, later.groups, last_ids, threads) if group_key else None
            keyless, periods = (earlier.keyless, later.keyless), (earlier.period, later.period)
        del earlier, later
        copies = CopySearch(training, testing, columns, candidates, disguises, _MEMORY, threads).run()
        shared = groups.examples if groups else []
        examples = _examples(sides, copies.overlap.examples, shared, group_key, early_ids)

    return Audit(
        train=sides[0].describe(),
        test=sides[1].describe(),
        by=by or (record.by if record else None),
        split=record.summary if record else None,
        duplicate_rows=copies.overlap.test_rows,
        duplicate_positives=copies.positives,
        lookalike_rows=copies.lookalikes,
        columns=[name for name in columns if name not in copies.differing],
        differing_columns=copies.differing,
        ignored_columns=ignored,
        incomparable_columns=unlike,
        rounded_columns=list(disguises.by_value.rounded),
        key=group_key,
        keeps_groups_apart=keeps_groups_apart,
        shared_groups=groups.keys if groups else None,
        shared_group_rows=groups.test_rows if groups else None,
        keyless_rows=keyless,
        time_overlap=early,
        train_ends=time_value(periods[0][1]) if periods[0] else None,
        test_starts=time_value(periods[1][0]) if periods[1] else None,
        examples=examples,
        _schema=layout.schema,
        protected_paths=[*sides[0].files, *sides[1].files, *([record.sidecar.path] if record else [])],
    )


def _examples(
    sides: list[OpenSide], copies: list[Match], shared: list[Match], key: GroupKey | None, early: list[int]
) -> dict[str, list[dict[str, Any]]]:
    train, test = sides
    rows = rows_by_id(test.dataset, [*(match.test_id for match in (*copies, *shared)), *early])

    def ids(match: Match) -> dict[str, int]:
        return {"test_id": test.source_id(match.test_id), "train_id": train.source_id(match.train_id)}

    def group(match: Match) -> dict[str, object]:
        assert key
        return {name: rows[match.test_id][name] for name in key.sides[match.test_flag]}

    return {
        "duplicate_rows": [{**ids(match), "row": rows[match.test_id]} for match in copies],
        "shared_groups": [{**ids(match), "group": group(match)} for match in shared],
        "time_overlap": [{"test_id": test.source_id(row_id), "row": rows[row_id]} for row_id in early],
    }


def _need_on_both(sides: list[OpenSide], key: GroupKey | None, ignored: list[str]) -> None:
    (one, other), names = (side.dataset.layout for side in sides), [side.dataset.name for side in sides]
    if (one.schema.time, roles(one)) != (other.schema.time, roles(other)):
        raise SchemaError(
            f"The schemas of {' and '.join(names)} differ in their time or accounts. Read both with one."
        )
    keys = [*roles(one).values(), *([key] if key else [])]
    lacking = [name for name in ignored if any(name in each.columns for each in keys)]
    if lacking := lacking + [name for name in one.time_keys if one.kinds[name] != other.kinds[name]]:
        raise SchemaError(f"{names[1]} has no column like {listed(lacking)} of {names[0]}.")


def _columns(sides: list[OpenSide]) -> tuple[list[str], list[str], list[str]]:
    """The columns to compare, those that only one side has, and those whose types cannot be compared."""
    one, other = (side.dataset.layout.kinds for side in sides)
    shared = [key for key in one if key in other]
    if len(shared) < 2:
        raise SchemaError(
            f"{sides[0].dataset.name} and {sides[1].dataset.name} have no column in common besides the "
            "label, so their rows cannot be compared."
        )
    unlike = incomparable(sides[0].dataset, sides[1].dataset, shared)
    if len(shared) - len(unlike) < 2:
        raise SchemaError(
            f"{sides[0].dataset.name} and {sides[1].dataset.name} store {listed(unlike)} in types that "
            "cannot be compared, and share no other column besides the label. Save both with the same types."
        )
    ignored = [key for key in {**one, **other} if (key in one) != (key in other)]
    return [key for key in shared if key not in unlike], ignored, unlike
