"""The rows that a judge is scored on: a source that is scanned, or a sample or labels that are in memory."""

import abc
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from amlfast.engine.plan import POSITIVE as SUSPICIOUS
from amlfast.engine.plan import UNLABELLED
from amlfast.engine.protocol import Reading
from amlfast.errors import DataError, OptionError
from amlfast.options import ReadOptions
from amlfast.reports.masking import Mask, public, undeclared
from amlfast.sampling.sample import LABELS, Sample
from amlfast.scan.batch import Batch, Places, Row
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import find_column
from amlfast.scan.reducer import ForEach, Reducer, Total
from amlfast.scan.table import Table
from amlfast.schemas.binding import matching_preset
from amlfast.schemas.cards import without_cards
from amlfast.schemas.labels import label_columns
from amlfast.schemas.layout import Layout, export_name
from amlfast.schemas.names import folded
from amlfast.schemas.privacy import mask_of, names_a_category
from amlfast.scoring.inputs.answers import read_ids, read_labels
from amlfast.scoring.inputs.pools import Pools
from amlfast.scoring.inputs.rows import Flags, Integers
from amlfast.scoring.inputs.tables import (
    Columns,
    Values,
    cells,
    column,
)
from amlfast.wording import counted, listed, quoted

# What amlfast adds to a row that gives its label away.
_TELLING = {"label", "typology", "scheme"}
_BATCH_ROWS = 1 << 16
_NO_LAYOUT = Layout.of_values({})


class Truth(abc.ABC):
    """A row's position counts all rows from 0, also those of a source that are not scored."""

    origin: str
    layout: Layout = _NO_LAYOUT
    files: Sequence[Path] = ()
    sample: Sample | None = None
    # The pandas index that the labels came with.
    index: Any = None
    # If the rows are weighted.
    pools: Pools | None = None

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def run[Summary](self, reducer: Reducer[Summary]) -> Summary | None:
        """A pass over batches whose ids are the positions plus 1."""

    @abc.abstractmethod
    def find(self, name: str) -> str | Values | None:
        """The column that a user calls `name`: its key in the batches, or else its values."""

    @abc.abstractmethod
    def apply(self, function: Callable[[Row], object]) -> list[object]:
        """What `function` gives for each row, without the columns in `hidden`."""

    @abc.abstractmethod
    def values(self, found: str | Values) -> Values:
        """Those of a column that `find` gave, by position."""

    @property
    @abc.abstractmethod
    def classes(self) -> Integers:
        """By position. A row that is not scored is UNLABELLED."""

    @property
    @abc.abstractmethod
    def names(self) -> list[str]:
        """Those of the columns."""

    @property
    @abc.abstractmethod
    def ids(self) -> list[Any] | None:
        """The column "id", if there is one."""

    @property
    def hidden(self) -> set[str]:
        """The columns that give the label away."""
        schema = self.layout.schema
        stratum = [self.sample.stratum_key] if self.sample and self.sample.stratum_key else []
        return {*_TELLING, *stratum, *map(export_name, (schema.label or "label", *schema.revealing))}

    def mask(self, name: object) -> Mask:
        """How a saved report shows the column that a user calls `name`, or values given in its place."""
        if not isinstance(name, str):
            return undeclared
        if self.sample is not None and name == self.sample.stratum_key:
            return self.strata_mask
        if name == "position" or (self.sample is not None and name in ("id", *_TELLING)):
            return public
        if name not in self.names:
            header = self.layout.header.names
            keys = [
                key
                for key, at in self.layout.exports.items()
                if folded(name) in (folded(key), folded(header[at]))
            ]
            name = keys[0] if len(keys) == 1 else export_name(name)
        return mask_of(self.layout.schema, name)

    @property
    def strata_mask(self) -> Mask:
        """How a saved report names a sample's strata. Bands are the user's own numbers."""
        by = self.sample.manifest.get("by") if self.sample else None
        return self.group_mask(by) if isinstance(by, str) else public

    def group_mask(self, groups: object) -> Mask:
        """How a saved report names the groups of a column, or of values that may have a column's name."""
        mask = self.mask(groups)
        name = groups if isinstance(groups, str) else getattr(groups, "name", None)
        if isinstance(name, str) and self.mask(name) is undeclared and names_a_category(name):
            return without_cards
        return mask

    def need(self, name: str, purpose: str) -> str | Values:
        if (found := self.find(name)) is None:
            has = (
                f"It has {listed(self.names, 40)}"
                if self.names
                else "There are only labels, so give one value for each row"
            )
            raise OptionError(f"{self.origin} needs a column {quoted(name)} {purpose}. {has}.")
        return found

    @cached_property
    def places(self) -> dict[str, int]:
        """The position of each id, blind or not. Rows without ids go by pandas index or position."""
        ids = self.ids or list(range(len(self)) if self.index is None else self.index)
        places = {text: place for place, text in enumerate(read_ids(ids, "The labelled data"))}
        if self.sample is not None:
            places.update((text, place) for place, text in enumerate(self.sample.blind_ids))
        return places

    def check_order(self, given: Any, values: Values, name: str) -> None:
        """Refuse a column that is matched by position, unless it has one value for each row, in order."""
        if len(values) != len(self):
            raise DataError(
                f"{name} has {counted(len(values), 'value')} for {counted(len(self), 'row')}. "
                "Give one for each row, in order, or give each with its id."
            )
        index = pandas_index(given)
        if index is None:
            return
        expected = np.arange(len(self)) if self.index is None else np.asarray(self.index)
        if np.array_equal(index, expected):
            return
        texts, ids = list(map(str, index)), list(map(str, self.ids or ()))
        is_numbered = self.index is not None or self.layout is not _NO_LAYOUT
        if texts != ids and (
            set(texts) == set(ids) or (is_numbered and set(index) == set(expected.tolist()))
        ):
            raise DataError(
                f"The pandas index of {name} shows its rows in another order than the labels. "
                "Put them in the same order, or pass .to_numpy() if they already are."
            )


class Scanned(Truth):
    """Every row of a source. Only values that come from elsewhere are held for each row."""

    # If any, the only columns that `run` must give.
    reads: Sequence[str] = ()

    def __init__(self, dataset: Dataset, index: Any = None) -> None:
        self.index = index
        self.dataset, self.origin, self.layout, self.files = (
            dataset,
            dataset.name,
            dataset.layout,
            dataset.files,
        )

    def __len__(self) -> int:
        if not self.dataset.first:
            self.dataset.run()
        return self.dataset.population.last_id

    def run[Summary](self, reducer: Reducer[Summary]) -> Summary | None:
        return self.dataset.run(reducer, reads=self.reads).summary

    @property
    def names(self) -> list[str]:
        return list(self.layout.exports)

    def find(self, name: str) -> str | None:
        spellings = [*self.layout.exports, *self.layout.header.names]
        return find_column(name, self.layout, self.origin) if folded(name) in map(folded, spellings) else None

    @cached_property
    def ids(self) -> list[Any] | None:
        if (key := self.find("id")) is None:
            return None
        ids = self._each_row(lambda batch: batch.values([key])[key])
        # A row that is not scored has no id, and gets one that nothing names.
        return [f"\0{place}" if each is _SKIPPED else each for place, each in enumerate(ids)]

    def apply(self, function: Callable[[Row], object]) -> list[object]:
        hidden = self.hidden | {"position", "index"} - set(self.names)
        values = self._each_row(
            lambda batch: [function(_without(row, hidden)) for row in self.records(batch)]
        )
        return [None if each is _SKIPPED else each for each in values]

    def values(self, found: str | Values) -> Values:
        assert isinstance(found, str)
        values = self._each_row(lambda batch: batch.values([found])[found])
        return [None if each is _SKIPPED else each for each in values]

    @cached_property
    def classes(self) -> Integers:
        classes = self._each_row(lambda batch: batch.classes.tolist())
        return np.array([UNLABELLED if each is _SKIPPED else each for each in classes], np.int64)

    def _each_row(self, work: Callable[[Batch], list[Any]]) -> list[Any]:
        """`work` runs in this process, on one batch at a time."""
        values = [_SKIPPED] * len(self)

        def take(batch: Batch) -> None:
            for row_id, value in zip(batch.row_ids.tolist(), work(batch), strict=True):
                values[row_id - 1] = value

        self.dataset.run(ForEach(_unchanged, take))
        return values

    def records(self, batch: Batch) -> list[Row]:
        """Its rows, each under the source's id or else its position."""
        data, key = batch.values(), self.find("id")
        first = {"id": data.pop(key)} if key else {"position": (batch.row_ids - 1).tolist()}
        if not key and self.index is not None:
            first["index"] = list(self.index[batch.row_ids - 1])
        return list(Table(first | data))


_SKIPPED = object()


def _unchanged(batch: Batch) -> Batch:
    return batch


@dataclass(frozen=True)
class _LabelBatch(Batch):
    """Rows that have no column."""

    ids: bytes
    verdicts: bytes
    layout = _NO_LAYOUT

    def columns(self, wanted: Sequence[tuple[str, Reading]]) -> list[bytes]:
        return []

    def values(self, keys: Iterable[str] | None = None) -> dict[str, list[Any]]:
        return {}

    def take(self, places: Places) -> Self:
        return type(self)(self.row_ids.take(places).tobytes(), self.classes.take(places).tobytes())


class Held(Truth):
    """Labels in memory, perhaps with columns beside them."""

    def __init__(self, labels: Flags, columns: Columns, index: Any = None, label: str = "label") -> None:
        self.labels, self.columns, self.index, self._label = labels, columns, index, label
        self.origin, self.files = columns.origin, columns.files

    def __len__(self) -> int:
        return len(self.labels)

    def run[Summary](self, reducer: Reducer[Summary]) -> Summary | None:
        total = Total(reducer)
        for batch in self._batches():
            total.add(reducer.summarise(batch))
        return total.summary

    def _batches(self) -> Iterator[Batch]:
        for start in range(0, len(self), _BATCH_ROWS):
            labels = self.labels[start : start + _BATCH_ROWS]
            yield _LabelBatch(
                (np.arange(len(labels), dtype=np.int64) + start + 1).tobytes(), labels.tobytes()
            )

    @property
    def names(self) -> list[str]:
        return list(map(str, self.columns.data))

    def find(self, name: str) -> Values | None:
        return self.columns.find(name)

    def values(self, found: str | Values) -> Values:
        assert not isinstance(found, str)
        return found

    @property
    def classes(self) -> Integers:
        return self.labels.astype(np.int64)

    @cached_property
    def ids(self) -> list[Any] | None:
        return None if (found := self.find("id")) is None else cells(found)

    @property
    def hidden(self) -> set[str]:
        known = matching_preset(self.names)
        telling = {
            *super().hidden,
            self._label,
            *(map(str, (known.label, *known.revealing)) if known else ()),
        }
        for name in (name for name in self.names if label_columns([name], None)):
            with contextlib.suppress(DataError):
                if np.array_equal(read_labels(self.columns.need(name, ""), "", ReadOptions()), self.labels):
                    telling.add(name)
        return {name for name in self.names if folded(name) in set(map(folded, telling))}

    def apply(self, function: Callable[[Row], object]) -> list[object]:
        hidden = self.hidden
        return [function(_without(row, hidden)) for row in self.rows(range(len(self)))]

    def rows(self, positions: Sequence[int]) -> Iterator[Row]:
        """A new dict for each of these rows."""
        places = list(positions)
        data = {
            str(name): _picked(column(values, self.origin), places)
            for name, values in self.columns.data.items()
        }
        if self.ids is None:
            index = {} if self.index is None else {"index": list(self.index[places])}
            data = {"position": places, **index} | data
        if not self.names:
            data["label"] = [LABELS[label] for label in self.labels[places].tolist()]
        return iter(Table(data))


class Sampled(Held):
    sample: Sample

    def __init__(self, sample: Sample) -> None:
        self._verdicts = sample.table.classes
        super().__init__(
            self._verdicts == SUSPICIOUS, Columns("The sample", sample.table.data, sample.protected_paths)
        )
        self.sample, self.layout = sample, sample.table.layout
        # The text and the mask of each case that a report has written, which all judges of these rows share.
        self.written_cases: dict[tuple[str, int], tuple[str, Mask]] = {}

    @property
    def classes(self) -> Integers:
        return self._verdicts.astype(np.int64)

    def relabel(self, classes: Integers, files: Sequence[Path]) -> None:
        """With the classes that a review gave, and the files that it came from."""
        self._verdicts, self.labels = classes.astype(np.uint8), classes == SUSPICIOUS
        self.files = [*self.files, *files]

    def _batches(self) -> Iterator[Batch]:
        yield Table(self.sample.table.data, self.layout, self._verdicts.tobytes())

    def rows(self, positions: Sequence[int]) -> Iterator[Row]:
        return (self.sample[at] | {"label": LABELS[self._verdicts[at]]} for at in positions)


def _picked(values: Values, places: list[int]) -> list[Any]:
    return [values[place] for place in places] if isinstance(values, list) else cells(values[places])


def _without(value: Any, hidden: set[str]) -> Any:
    """At any depth, since a history holds rows too."""
    if isinstance(value, dict):
        return {name: _without(each, hidden) for name, each in value.items() if name not in hidden}
    return [_without(each, hidden) for each in value] if isinstance(value, list) else value


def pandas_index(given: Any) -> Any:
    index = getattr(given, "index", None)
    return index if isinstance(index, Iterable) else None
