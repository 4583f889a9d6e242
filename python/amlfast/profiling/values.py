"""The values of a column that can be named, with their rows in each class."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amlfast.engine import grammar
from amlfast.engine.numeric import Array, counted_values, from_ordinals
from amlfast.engine.protocol import STOP, Reading
from amlfast.engine.summaries.buckets import summed
from amlfast.engine.summaries.examples import Examples
from amlfast.engine.summaries.frequencies import LONGEST_NAME, NONE, Exact, Frequencies
from amlfast.profiling.figures import Value
from amlfast.profiling.reducer import Subject
from amlfast.scan.batch import Batch, CsvBatch, moment_text
from amlfast.scan.keys import key_value
from amlfast.schemas.layout import Layout
from amlfast.schemas.leaks import wording_reveals

# Among too many values, one is named if this many examples of a class have it,
_RECURS = 2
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

    @cached_property
    def _in_order(self) -> Array:
        return np.array(sorted(range(len(self.values)), key=self.values.__getitem__), np.intp)

    def commonest(self, classes: list[int]) -> Array:
        """The places of the values that these classes surely have. Ties go by value."""
        counts, errors, places = self.counts[classes].sum(0), self.errors[classes].sum(0), self._in_order
        sure = places[(counts > _CLEARLY * errors)[places]]
        ranked: Array = sure[(-counts[sure]).argsort(kind="stable")]
        return ranked


def _batches(examples: Examples[Layout]) -> Iterator[tuple[Batch, Array]]:
    """The rows of each layout, with their counts."""
    groups = defaultdict(list)
    for example in examples.values():
        groups[id(example[1])].append(example)
    for group in groups.values():
        counts, layouts, records = zip(*group, strict=True)
        yield CsvBatch.of(layouts[0], [(0, 0, record) for record in records]), np.array(counts)


def recurring_values(
    of_classes: Iterable[Examples[Layout]], wanted: Sequence[Subject]
) -> dict[str, dict[int, bytes]]:
    """For each column, the keys that recur among the examples of a class, with their texts."""
    found: dict[str, dict[int, bytes]] = {subject.key: {} for subject in wanted}
    readings: list[tuple[str, Reading]] = [(subject.key, subject.reading) for subject in wanted]
    readings += [(subject.key, "text") for subject in wanted if subject.reading in ("hash", "code")]
    for examples in filter(None, of_classes):
        parts, counts = zip(*_batches(examples), strict=True)
        joined = map(b"".join, zip(*(part.columns(readings) for part in parts), strict=True))
        read, repeats = dict(zip(readings, joined, strict=True)), np.concatenate(counts)
        for subject in wanted:
            keys, present = counted_values(read[subject.key, subject.reading], subject.reading)
            rows = present.nonzero()[0]
            keys, times, firsts = summed(keys[rows], repeats[rows])
            texts = read.get((subject.key, "text"), b"").split(STOP)
            for at in (times >= _RECURS).nonzero()[0]:
                name = texts[rows[firsts[at]]] if subject.reading in ("hash", "code") else b""
                found[subject.key][int(keys[at])] = name
    return found


def revealing_texts(examples: Mapping[int, Examples[Layout]], keys: Sequence[str]) -> list[str]:
    """Those of the columns whose wording gives the label away in the examples, as `SAR-1` and `TX-2` do."""
    batches = [(label, batch) for label in (0, 1) for batch, _ in _batches(examples.get(label, {}))]
    labels = [label for label, batch in batches for _ in range(len(batch))]
    return [
        key
        for key in keys
        if wording_reveals([text for _, batch in batches for text in batch.values([key])[key]], labels)
    ]


def values_of(
    subject: Subject, classes: Sequence[Frequencies | None], candidates: Mapping[int, bytes], layout: Layout
) -> Values:
    of_classes = [each or NONE for each in classes]
    names = dict(candidates)
    for each in of_classes:
        if isinstance(each, Exact):
            names.update(zip(each.keys.tolist(), each.texts() or [b""] * len(each.keys), strict=True))
    keys = np.array(sorted(names), np.int64)
    counted = [each.count(keys) for each in of_classes]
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
        if kind == "digits":
            values = [text if isinstance(text, Shortened) else str(key_value(text, kind)) for text in values]
        elif kind in ("boolean", "integer", "number"):
            read = grammar.reader(layout.plan.columns[layout.exports[subject.key]], layout.plan)
            values = [
                int(text) if kind == "number" and text.isdigit() else read(text) for text in map(str, values)
            ]

    # Several spellings may be one value: `1` and `true`, or an accent that is composed or not.
    places: dict[object, int] = {}
    at = [
        places.setdefault((key,) if isinstance(value, Shortened) else value, len(places))
        for key, value in zip(keys.tolist(), values, strict=True)
    ]
    totals = np.zeros((len(places), len(classes), 2), np.int64)
    np.add.at(totals, np.array(at, np.intp), np.array([counts, errors]).T)
    complete = [isinstance(each, Exact) for each in of_classes]
    return Values(list(dict(zip(at, values, strict=True)).values()), totals.T[0], totals.T[1], complete)


def _text(name: bytes) -> str:
    if len(name) <= LONGEST_NAME and name.isascii():
        return name.decode()
    text = unicodedata.normalize("NFC", name[:LONGEST_NAME].decode(errors="ignore"))
    return Shortened(f"{text}...") if len(name) > LONGEST_NAME else text
