"""A few rows of each class, from which to name the common values of a column that has too many to list.

They are the rows whose content has the smallest hashes, so they do not depend on where a row stands.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from amlfast.scan.arrays import Array
from amlfast.scan.batch import Batch
from amlfast.schemas.layout import Layout

ROWS = 512
LONGEST_RECORD = 16 << 10

Tag = TypeVar("Tag")
# By hash: how many rows have that very content, what tells how to read the record, and the record.
Witnesses = dict[int, tuple[int, Tag, bytes]]


def merge(first: Witnesses[Tag], second: Witnesses[Tag]) -> Witnesses[Tag]:
    joined = second | first
    for key in first.keys() & second.keys():
        joined[key] = (first[key][0] + second[key][0], *first[key][1:])
    return {key: joined[key] for key in sorted(joined)[:ROWS]}


def batches(witnesses: Witnesses[Layout]) -> Iterator[tuple[Batch, Array]]:
    """The rows of each layout, with their counts."""
    groups = defaultdict(list)
    for witness in witnesses.values():
        groups[id(witness[1])].append(witness)
    for group in groups.values():
        counts, layouts, records = zip(*group, strict=True)
        yield Batch.of(layouts[0], [(0, 0, record) for record in records]), np.array(counts)
