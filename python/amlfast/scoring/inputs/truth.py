"""The rows that a judge is scored on: their labels, their ids, and the population they stand for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast.arguments import between
from amlfast.errors import DataError, OptionError
from amlfast.sampling.manifest import manifest_path
from amlfast.sampling.sample import LABELS, Sample
from amlfast.sampling.saved import load
from amlfast.scoring.inputs.answers import FLAGGED, UNANSWERED, Vocabulary, read_ids
from amlfast.scoring.inputs.tables import Table, Values, cells, from_records, is_path, tabulate
from amlfast.wording import counted


@dataclass(frozen=True)
class BaseRate:
    """The share of positives in the population. `source` says where it came from, or why it is unknown."""

    value: float | None
    source: str
    scanned: bool = False


@dataclass(frozen=True, eq=False)
class Truth:
    labels: NDArray[np.bool_]
    table: Table | None = None
    sample: Sample | None = None
    # The pandas index that the labels came with.
    index: Any = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def files(self) -> list[Path]:
        if self.sample is not None:
            return self.sample.protected_paths
        return [self.table.file] if self.table and self.table.file else []

    @cached_property
    def ids(self) -> list[Any] | None:
        found = self.table.find("id") if self.table else None
        return None if found is None else cells(found)

    @cached_property
    def places(self) -> dict[str, int]:
        """The row of each id, blind or not. Rows without ids go by their pandas index or their position."""
        ids = self.ids or list(range(len(self)) if self.index is None else self.index)
        places = {text: place for place, text in enumerate(read_ids(ids, "The labelled data"))}
        if self.sample is not None:
            places.update((text, place) for place, text in enumerate(self.sample.blind_ids))
        return places

    def rows(self, places: Sequence[int]) -> Iterator[dict[str, Any]]:
        """A new dict for each of these rows."""
        if self.sample is not None:
            return (self.sample[place] for place in places)
        if self.table is None:
            return ({"position": place, "label": LABELS[int(self.labels[place])]} for place in places)
        columns = {str(name): self._columns[name] for name in self.table.names}
        return (
            ({} if self.ids else {"position": place})
            | {name: values[place] for name, values in columns.items()}
            for place in places
        )

    @cached_property
    def _columns(self) -> dict[Any, list[Any]]:
        assert self.table
        fetched = {name: self.table.fetch(name) for name in self.table.names}
        return {
            name: cells(np.asarray(each) if hasattr(each, "__array__") else list(each))
            for name, each in fetched.items()
        }

    def check_order(self, given: Any, values: Values, name: str) -> None:
        """Refuse a column that is matched by position, unless it has one value for each row, in order."""
        if len(values) != len(self):
            raise DataError(
                f"{name} has {counted(len(values), 'value')} for {counted(len(self), 'row')}. "
                "Give one for each row, in order, or give each with its id."
            )
        index = pandas_index(given)
        if index is None or (self.index is None and self.sample is None):
            return
        expected = np.arange(len(self)) if self.index is None else np.asarray(self.index)
        if not np.array_equal(index, expected) and set(index) == set(expected.tolist()):
            raise DataError(
                f"The pandas index of {name} shows its rows in another order than the labels. "
                "Put them in the same order, or pass .to_numpy() if they already are."
            )

    def base_rate(self, given: float | None) -> BaseRate:
        if given is not None:
            return BaseRate(between("base_rate", given, 0, 1), "given by the caller")
        if self.sample is None:
            return BaseRate(
                None, "these labels do not come from a sample with its manifest, and none was given"
            )
        population = self.sample.population
        if population.base_rate is None:
            return BaseRate(None, "the sample was drawn from a part that split rebalanced")
        return BaseRate(
            population.base_rate,
            f"scanned: {population.positives:,} of {counted(population.rows, 'valid row')} in "
            f"{source_name(self.sample)}",
            scanned=True,
        )


def source_name(sample: Sample) -> str:
    first, *others = sample.manifest["sources"]
    return str(first["name"]) + (f" and {counted(len(others), 'more file')}" if others else "")


def pandas_index(given: Any) -> Any:
    index = getattr(given, "index", None)
    return index if isinstance(index, Iterable) else None


def _refuse_mix_up(table: Table) -> None:
    if table.find("predicted") is not None:
        what = 'holds answers but no column "label"'
    elif (ids := table.find("id")) is not None and all(str(each).startswith("case-") for each in ids):
        what = "is a blind export, which has no labels"
    else:
        return
    raise OptionError(f"{table.origin} {what}. Give the saved sample first, and then the answers.")


def read_truth(given: Any, vocabulary: Vocabulary, encoding: str | None = None) -> Truth:
    """From a sample, a saved one, a table with a `label` column, or the labels alone."""
    if is_path(given) and manifest_path(given).is_file():
        given = load(given)
    if isinstance(given, Sample):
        truth = Truth(np.array(given.labels, dtype=bool), from_records(list(given), "The sample"), given)
    else:
        read = tabulate(given, "The labelled data", encoding, unnamed="label")
        table = read if isinstance(read, Table) else None
        if table and table.find("label") is None:
            _refuse_mix_up(table)
        values = read.need("label", "with the truth") if isinstance(read, Table) else read
        codes = vocabulary.read(
            values, f"The label column of {table.origin}" if table and table.file else "The truth"
        )
        if missing := np.flatnonzero(codes == UNANSWERED).tolist():
            raise DataError(
                f"The label is missing in {counted(len(missing), 'row')}, first in row {missing[0] + 1:,}. "
                "Leave out the rows that have no label."
            )
        truth = Truth(codes == FLAGGED, table, index=pandas_index(given))
    if not len(truth):
        raise OptionError("There are no rows to score.")
    return truth
