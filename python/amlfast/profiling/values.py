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
from amlfast.engine.summaries.buckets import distinct, summed
from amlfast.engine.summaries.examples import Examples
from amlfast.engine.summaries.frequencies import LONGEST_NAME, Exact, Frequencies, Sketch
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

    values: Sequence[Value]
    counts: Array
    errors: Array
    # Whether these are all the values of each class.
    complete: list[bool]

    @cached_property
    def _in_order(self) -> Array:
        return np.array(sorted(range(len(self.values)), key=self.values.__getitem__), np.intp)

    def of(self, classes: Sequence[int]) -> tuple[Array, Array]:
        """The counts and errors of some classes together."""
        first, *others = classes
        counts, errors = self.counts[first], self.errors[first]
        for label in others:
            counts, errors = counts + self.counts[label], errors + self.errors[label]
        return counts, errors

    def sure(self, classes: Sequence[int]) -> Array:
        """The counts of these classes, with 0 for a value that they may not have."""
        counts, errors = self.of(classes)
        return np.where(counts > _CLEARLY * errors, counts, 0)

    def commonest(self, classes: Sequence[int]) -> Array:
        """The places of the values that these classes surely have. Ties go by value."""
        counts = self.sure(classes)[self._in_order]
        ranked: Array = self._in_order[(-counts).argsort(kind="stable")[: np.count_nonzero(counts)]]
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
    texts = [batch.values(keys) for _, batch in batches]
    return [key for key in keys if wording_reveals([text for part in texts for text in part[key]], labels)]


def values_of(
    subject: Subject, classes: Sequence[Frequencies], candidates: Mapping[int, bytes], layout: Layout
) -> Values:
    complete = [isinstance(each, Exact) for each in classes]
    listed = [each for each in classes if isinstance(each, Exact)]
    keys = distinct([np.array(list(candidates), np.int64), *(each.keys for each in listed)])
    counts, errors = np.zeros((2, len(classes), len(keys)), np.int64)
    names = np.empty(len(keys), object)
    if candidates:
        names[keys.searchsorted(list(candidates))] = list(candidates.values())
    for label, each in enumerate(classes):
        if isinstance(each, Sketch) and len(keys):
            counts[label], errors[label] = each.count(keys)
        elif isinstance(each, Exact) and len(each.keys):
            places = keys.searchsorted(each.keys)
            counts[label][places] = each.counts
            if each.names:
                names[places] = each.texts()
    if not all(complete):
        kept = (counts > _CLEARLY * errors).any(0)
        keys, names, counts, errors = keys[kept], names[kept], counts[:, kept], errors[:, kept]

    values = _decoded(subject, keys, names.tolist(), layout)
    if len(set(values)) == len(values):
        return Values(values, counts, errors, complete)
    # Several spellings may be one value: `1` and `true`, or an accent that is composed or not.
    seen: dict[object, int] = {}
    at = [
        seen.setdefault((key,) if isinstance(value, Shortened) else value, len(seen))
        for key, value in zip(keys.tolist(), values, strict=True)
    ]
    totals = np.zeros((len(seen), len(classes), 2), np.int64)
    np.add.at(totals, np.array(at, np.intp), np.array([counts, errors]).T)
    return Values(list(dict(zip(at, values, strict=True)).values()), totals.T[0], totals.T[1], complete)


def _decoded(subject: Subject, keys: Array, names: list[bytes], layout: Layout) -> Sequence[Value]:
    kind = layout.kinds[subject.key]
    if subject.reading == "number":
        numbers: list[float] = from_ordinals(keys).tolist()
        return list(map(int, numbers)) if kind == "integer" else numbers
    if subject.reading == "moment":
        return [moment_text(each, kind) for each in keys.tolist()]
    plain = b"".join(names).isascii() and max(map(len, names), default=0) <= LONGEST_NAME
    texts = list(map(bytes.decode if plain else _text, names))
    if kind == "digits":
        return [text if isinstance(text, Shortened) else str(key_value(text, kind)) for text in texts]
    if kind in ("boolean", "integer", "number"):
        read = grammar.reader(layout.plan.columns[layout.exports[subject.key]], layout.plan)
        return [int(text) if kind == "number" and text.isdigit() else read(text) for text in texts]
    return texts


def _text(name: bytes) -> str:
    text = unicodedata.normalize("NFC", name[:LONGEST_NAME].decode(errors="ignore"))
    return Shortened(f"{text}...") if len(name) > LONGEST_NAME else text
