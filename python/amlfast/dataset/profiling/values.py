"""The values of a column that can be named, with their rows in each class."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from amlfast.dataset.profiling.buckets import from_ordinals
from amlfast.dataset.profiling.census import keys_of
from amlfast.dataset.profiling.figures import Value
from amlfast.dataset.profiling.fold import LONGEST_NAME, Cells, Subject
from amlfast.dataset.profiling.tallies import SEPARATOR, Exact
from amlfast.dataset.profiling.witnesses import Witnesses
from amlfast.engine.arrays import Array
from amlfast.reading import cells
from amlfast.reading.layout import Layout

# Among too many values, one is named if this many witnesses of a class have it,
_WITNESSED = 2
# and its count is this many times its error.
_CLEARLY = 3


class Shortened(str):
    """The start of a long text. Two of them may stand for different texts."""


@dataclass(frozen=True)
class Values:
    """`counts` and `errors` have a row for each class and a column for each value."""

    values: list[Value]
    counts: Array
    errors: Array
    # Whether these are all the values of each class.
    complete: list[bool]


def moment_text(micros: int, kind: str) -> str:
    moment = cells.EPOCH + timedelta(0, 0, micros)
    return (moment.date() if kind == "date" else moment.time() if kind == "time" else moment).isoformat()


def witnessed(witnesses: Mapping[int, Witnesses], wanted: Sequence[Subject]) -> dict[str, dict[int, bytes]]:
    """For each column, the keys that recur among the witnesses of a class, with their texts."""
    found: dict[str, dict[int, bytes]] = {subject.key: {} for subject in wanted}
    for of_class in witnesses.values():
        seen: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for batch, repeats in of_class.batches():
            texts = batch.columns([(subject.key, "text") for subject in wanted])
            read = batch.columns([(subject.key, subject.reading) for subject in wanted])
            for subject, column, joined in zip(wanted, read, texts, strict=True):
                keys, present = keys_of(column, subject.reading)
                rows, names = present.nonzero()[0], joined.split(SEPARATOR)
                for key, row, times in zip(
                    *(each.tolist() for each in (keys[rows], rows, repeats[rows])), strict=True
                ):
                    seen[subject.key][key] += times
                    if seen[subject.key][key] >= _WITNESSED:
                        found[subject.key][key] = names[row]
    return found


def values_of(
    subject: Subject, classes: Sequence[Cells | None], candidates: Mapping[int, bytes], layout: Layout
) -> Values:
    tallies = [
        part.tally if part else Exact(np.zeros(0, np.int64), np.zeros(0, np.int64)) for part in classes
    ]
    names = dict(candidates)
    for tally in tallies:
        if isinstance(tally, Exact):
            names.update(zip(tally.keys.tolist(), tally.texts() or [b""] * len(tally.keys), strict=True))
    keys = np.array(sorted(names), np.int64)
    counted = [tally.count(keys) for tally in tallies]
    counts = np.array([rows for rows, _ in counted], np.int64)
    errors = np.array([[error] for _, error in counted]).repeat(len(keys), 1)
    kept = (counts > _CLEARLY * errors).any(0)
    keys, counts, errors = keys[kept], counts[:, kept], errors[:, kept]

    kind = layout.kinds[subject.key]
    values: list[Value]
    if subject.reading == "number":
        values = [int(each) if kind == "integer" else each for each in from_ordinals(keys).tolist()]
    elif subject.reading == "moment":
        values = [moment_text(each, kind) for each in keys.tolist()]
    else:
        values = [_text(names[key]) for key in keys.tolist()]
        if kind == "boolean":
            true = layout.plan.columns[layout.exports[subject.key]].true
            values = [cells.word(str(text)) in true for text in values]

    # Several spellings may be one value: `1` and `true`, or an accent that is composed or not.
    places: dict[object, int] = {}
    at = [
        places.setdefault((key,) if isinstance(value, Shortened) else value, len(places))
        for key, value in zip(keys.tolist(), values, strict=True)
    ]
    summed = np.zeros((len(places), len(classes), 2), np.int64)
    np.add.at(summed, np.array(at, np.intp), np.array([counts, errors]).T)
    complete = [isinstance(tally, Exact) for tally in tallies]
    return Values(list(dict(zip(at, values, strict=True)).values()), summed.T[0], summed.T[1], complete)


def _text(name: bytes) -> str:
    text = unicodedata.normalize("NFC", name[:LONGEST_NAME].decode(errors="ignore"))
    return Shortened(f"{text}...") if len(name) > LONGEST_NAME else text
