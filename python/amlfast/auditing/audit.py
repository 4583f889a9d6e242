"""`audit`: count what the test rows share with the training rows.

One pass over each side keeps the whole key of every group, and for every row a hash that equal rows
share. Rows whose hashes meet are read again and compared whole, so a collision costs time and never
changes a count.
"""

import contextlib
from typing import Unpack

from amlfast import engine
from amlfast.auditing.overlap import overlap
from amlfast.auditing.passes import first_pass, read_examples, whole_rows
from amlfast.auditing.result import Audit
from amlfast.auditing.sides import OpenSide, open_sides
from amlfast.errors import OptionError, SchemaError
from amlfast.messages import Message
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.sampling.sample import Sample
from amlfast.scan.batch import time_value
from amlfast.scan.keys import ACCOUNT, GroupKey, KeyNames, key_choices, roles
from amlfast.scan.scratch import Scratch
from amlfast.schemas.layout import Needs, export_name
from amlfast.sources.shards import Source
from amlfast.splitting.kinds import By, check_kind, need_time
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
    """Count duplicate rows, shared groups and overlap in time between two sets of rows. A leak never raises.

    Each side is a source, a `Sample` or the path of a saved one. `key` and `cell` name the groups as
    for `split`; the default is the schema's accounts, on either side of a payment. `by` is the kind of
    split, which decides whether an overlap fails the audit or is only reported. For the parts of one
    split, its manifest gives all three.
    """
    check_kind(by, key, cell)
    settings = ReadOptions.of(options)
    threads = settings.threads or engine.default_threads()
    with open_sides(train, test, settings, Needs(undeclared_numbers=cell is not None)) as sides:
        layout, where = sides[0].dataset.layout, sides[0].dataset.name
        columns, ignored = _columns(sides)
        record = split_of([*sides[0].dataset.shards, *sides[1].dataset.shards])
        splits_key = GroupKey.of(record.key, record.cell, layout, where) if record and record.key else None
        group_key = splits_key or roles(layout).get(ACCOUNT)
        if key is not None:
            group_key = GroupKey.of(key, cell, layout, where)
        if by == "time":
            need_time(layout, where)
        if by == "group" and group_key is None:
            raise OptionError(
                Message(
                    '{where}: {by:"group"} needs {key}. {choices}', where=where, choices=key_choices(layout)
                )
            )
        _need_on_both(sides, group_key, ignored)

        with contextlib.closing(Scratch(_MEMORY)) as scratch:
            earlier, train_keys = first_pass(sides[0].dataset, columns, group_key, None, scratch)
            later, test_keys = first_pass(sides[1].dataset, columns, group_key, earlier.last, scratch)
            last_ids = [side.dataset.population.last_id for side in sides]
            duplicates = overlap(train_keys.rows, test_keys.rows, last_ids, threads)
            groups = overlap(train_keys.groups, test_keys.groups, last_ids, threads) if group_key else None
        if duplicates.keys:
            with contextlib.closing(Scratch(_MEMORY)) as scratch:
                marks = (duplicates.train_marks, duplicates.test_marks)
                whole = [
                    whole_rows(side.dataset, own, columns, scratch)
                    for side, own in zip(sides, marks, strict=True)
                ]
                duplicates = overlap(whole[0], whole[1], last_ids, threads)
        examples, positives = read_examples(sides, duplicates, groups, group_key, later.early_ids)

    timed = earlier.last is not None
    return Audit(
        train=sides[0].describe(),
        test=sides[1].describe(),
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
        train_ends=None if earlier.last is None else time_value(earlier.last),
        test_starts=None if later.first is None else time_value(later.first),
        examples=examples,
        protected_paths=[*sides[0].files, *sides[1].files, *([record.sidecar.path] if record else [])],
    )


def _need_on_both(sides: list[OpenSide], key: GroupKey | None, ignored: list[str]) -> None:
    (one, other), names = (side.dataset.layout for side in sides), [side.dataset.name for side in sides]
    if (one.schema.time, roles(one)) != (other.schema.time, roles(other)):
        raise SchemaError(
            f"The schemas of {' and '.join(names)} differ in their time or accounts. Read both with one."
        )
    keys = [*roles(one).values(), *([key] if key else [])]
    needed = {*map(export_name, one.schema.time), *(name for each in keys for name in each.columns)}
    if lacking := [name for name in ignored if name in needed]:
        raise SchemaError(f"{names[1]} has no column like {listed(lacking)} of {names[0]}.")


def _columns(sides: list[OpenSide]) -> tuple[list[str], list[str]]:
    """The columns that both sides have, and the others."""
    one, other = (side.dataset.layout.kinds for side in sides)
    shared = [key for key, kind in one.items() if other.get(key) == kind]
    if len(shared) < 2:
        raise SchemaError(
            f"{sides[0].dataset.name} and {sides[1].dataset.name} have no column in common besides the "
            "label, so their rows cannot be compared."
        )
    return shared, [key for key in {**one, **other} if key not in shared]
