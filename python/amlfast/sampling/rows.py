"""Turning the records that a scan kept into rows of values."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from amlfast.engine.protocol import Record
from amlfast.sampling.formats import Row
from amlfast.scan.batch import Batch
from amlfast.scan.survey import Survey
from amlfast.schemas.layout import Layout


@dataclass(frozen=True)
class Rows:
    """Rows, held as columns, which take half the time and memory of dicts. One column is `id`."""

    columns: dict[str, list[Any]]

    @classmethod
    def of(cls, rows: Sequence[Row], keys: Iterable[str]) -> "Rows":
        return cls({key: [row[key] for row in rows] for key in keys})

    def __len__(self) -> int:
        return len(self.columns["id"])

    def __iter__(self) -> Iterator[Row]:
        return map(dict, map(zip, repeat(tuple(self.columns)), zip(*self.columns.values(), strict=True)))

    def at(self, index: int) -> Row:
        return {key: values[index] for key, values in self.columns.items()}

    def part(self, places: slice) -> "Rows":
        return Rows({key: values[places] for key, values in self.columns.items()})


def as_batches(survey: Survey, kept: Sequence[Record]) -> Iterator[tuple[Sequence[int], Batch]]:
    """A batch for each layout, with the places of their rows in `kept`."""
    layouts = {id(each.layout): each.layout for each in survey.scanned}
    groups: list[tuple[Layout, Sequence[int]]] = [(survey.scanned[0].layout, range(len(kept)))]
    if len(layouts) > 1:
        last_ids = [each.last_id for each in survey.scanned]
        places: dict[int, list[int]] = {}
        for place, (row_id, _, _) in enumerate(kept):
            places.setdefault(id(survey.scanned[bisect.bisect_left(last_ids, row_id)].layout), []).append(
                place
            )
        groups = [(layouts[key], each) for key, each in places.items()]
    for layout, group in groups:
        if group:
            yield group, Batch.of(layout, kept if len(groups) == 1 else [kept[place] for place in group])


def as_rows(survey: Survey, kept: Sequence[Record], keys: Sequence[str] | None = None) -> Rows:
    """Each row's id and its columns, or those of `keys`."""
    columns: dict[str, list[Any]] = defaultdict(list)
    order: list[int] = []
    for places, batch in as_batches(survey, kept):
        order += places
        for key, values in {"id": memoryview(batch.ids).cast("Q"), **batch.values(keys)}.items():
            columns[key] += values
    if order != list(range(len(kept))):
        back = sorted(range(len(kept)), key=order.__getitem__)
        columns = {key: [values[at] for at in back] for key, values in columns.items()}
    return Rows({"id": [], **columns})
