"""Which test rows are copies of training rows, also where a row number or a load date hides that.

The first rows of both sides show which columns may be such bookkeeping. Without them, honest rows can
be equal by chance. How often is known: a test row meets a training row as often as a training row
meets another (Good and Turing's estimate). So those copies count only if they are far more than that.
"""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from amlfast.auditing.overlap import Keys, Overlap, overlap, packed, repeated
from amlfast.auditing.passes import first_rows, whole_rows
from amlfast.auditing.precision import precisions
from amlfast.auditing.spellings import ByValue, respelled
from amlfast.engine.plan import NEGATIVE
from amlfast.scan.batch import Batch, Row
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import ACCOUNT, read_key, roles
from amlfast.scan.reducer import ForEach
from amlfast.scan.scratch import Scratch
from amlfast.schemas.guessing import moment_type, present
from amlfast.schemas.layout import Layout, export_name

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 20, 1000, 100_000
# Copies must be this many times those that chance gives, and more than this many.
_BEYOND_CHANCE, _FEWEST_COPIES = 10, 2


@dataclass(frozen=True)
class Copies:
    overlap: Overlap
    positives: int
    # The columns in which they may differ from the training rows.
    differing: list[str]
    # Further test rows that equal a training row but for bookkeeping, as chance can explain.
    lookalikes: int = 0


def _is_serial(values: Sequence[object]) -> bool:
    """Whether each row has a value of its own, which is no measurement."""
    texts = {str(value).removesuffix(".0") for value in values}
    return len(texts) == len(values) and not any(map(_is_fraction, texts))


def _is_fraction(text: str) -> bool:
    digits = text.replace(".", "").replace(",", "")
    return digits != text and digits.strip("+-$€£ ").replace("e-", "").isdigit()


def _is_date(values: Sequence[object]) -> bool:
    return moment_type(present([str(value) for value in values if value is not None])) is not None


@dataclass(frozen=True)
class Disguises:
    """What may keep a copy from looking like its original."""

    # Sets of columns to leave out: stamps of a load, ids, and both.
    bookkeeping: list[list[str]]
    by_value: ByValue

    @classmethod
    def of(cls, train: Dataset, test: Dataset, columns: Sequence[str]) -> Disguises:
        count = max(min(_MOST_ROWS, _MOST_CELLS // len(columns)), _FEWEST_ROWS)
        heads, layout = (first_rows(train, count), first_rows(test, count)), train.layout
        cells = [name for name in columns if layout.exports[name] != layout.plan.label]
        unlike = [name for name in cells if layout.kinds[name] != test.layout.kinds[name]]
        texts = [name for name in cells if layout.kinds[name] == test.layout.kinds[name] == "text"]
        by_value = ByValue(unlike + respelled(*heads, texts), precisions(train, test, heads, columns))
        return cls(_bookkeeping(layout, heads, columns), by_value)


def _bookkeeping(layout: Layout, heads: Sequence[list[Row]], columns: Sequence[str]) -> list[list[str]]:
    if len(heads[0]) < _FEWEST_ROWS or not heads[1]:
        return []
    accounts, stamps, serials = roles(layout).get(ACCOUNT), [], []
    kept = {*(accounts.columns if accounts else ()), *_amounts(layout)}
    for name in columns:
        if name in kept or layout.exports[name] == layout.plan.label:
            continue
        one, other = ([row[name] for row in head] for head in heads)
        names_the_side = len(set(one)) == len(set(other)) == 1 and one[0] != other[0]
        if name in layout.time_keys:
            # Honest payments recur, and differ in their time alone. A load date may pass for the time.
            if names_the_side and not accounts:
                stamps.append(name)
        elif names_the_side or _is_date(one[:100]):
            stamps.append(name)
        elif _is_serial(one) and _is_serial(other):
            serials.append(name)
    sets = [stamps, serials, stamps + serials] if stamps and serials else [stamps + serials]
    return [each for each in sets if 0 < len(each) < len(columns) - 1]


def _amounts(layout: Layout) -> list[str]:
    return [export_name(entity.amount) for entity in layout.schema.entities if entity.amount]


def _normal_rows(columns: Sequence[str], batch: Batch) -> list[bytes]:
    hashes = read_key(batch, columns).hashes()
    return packed([("hash", hashes.tobytes())], batch.row_ids, batch.classes == NEGATIVE)


@dataclass(frozen=True)
class CopySearch:
    train: Dataset
    test: Dataset
    columns: Sequence[str]
    # The rows whose hashes meet. Only those can be copies.
    candidates: Overlap
    disguises: Disguises
    memory: int
    threads: int

    def run(self) -> Copies:
        found = self._equal_but_for([])
        if found.overlap.test_rows == self.candidates.test_rows:
            return found
        lookalikes = 0
        for names in self.disguises.bookkeeping:
            more = self._equal_but_for(names)
            lookalikes = max(more.overlap.test_rows - found.overlap.test_rows, 0)
            if lookalikes and self._beyond_chance(lookalikes, more.positives - found.positives, names):
                found, lookalikes = more, 0
        return Copies(found.overlap, found.positives, found.differing, lookalikes)

    def _without(self, names: Sequence[str]) -> list[str]:
        return [name for name in self.columns if name not in names]

    def _equal_but_for(self, names: list[str]) -> Copies:
        if not self.candidates.keys:
            return Copies(self.candidates, 0, [])
        columns, by_value = self._without(names), self.disguises.by_value
        with contextlib.closing(Scratch(self.memory)) as scratch:
            train = whole_rows(self.train, self.candidates.train_marks, columns, by_value, scratch)
            test = whole_rows(self.test, self.candidates.test_marks, columns, by_value, scratch)
            last_ids = self.train.population.last_id, self.test.population.last_id
            found = overlap(train, test, last_ids, self.threads)
        return Copies(found, found.flagged, names)

    def _beyond_chance(self, rows: int, positives: int, names: Sequence[str]) -> bool:
        layout, train, test = self.train.layout, self.train.population, self.test.population
        if layout.schema.time and layout.schema.entities and _amounts(layout):
            # The same accounts, time and amount are one payment.
            return True
        with contextlib.closing(Scratch(self.memory)) as scratch:
            normal = Keys(scratch)
            self.train.run(ForEach(functools.partial(_normal_rows, self._without(names)), normal.add))
            # Oversampling repeats the suspicious rows, so the normal ones show what chance does.
            chance = (repeated(normal) + 1) / (train.negatives + 1)
        expected = np.array([test.rows + test.unlabelled, test.positives]) * chance
        return bool(np.any(np.array([rows, positives]) > _BEYOND_CHANCE * expected + _FEWEST_COPIES))
