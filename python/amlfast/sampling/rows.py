"""Turning the records that a scan kept into rows of values."""

import bisect
from collections.abc import Iterator, Sequence
from itertools import repeat

from amlfast.engine.batch import Batch
from amlfast.engine.parts import BATCH_ROWS
from amlfast.engine.pure.reservoir import Winner
from amlfast.engine.survey import Survey
from amlfast.reading.layout import Layout
from amlfast.sampling.formats import Row


def as_batches(survey: Survey, kept: Sequence[Winner]) -> Iterator[tuple[Sequence[int], Batch]]:
    """Batches of one layout each, with the places of their rows in `kept`."""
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
        for start in range(0, len(group), BATCH_ROWS):
            part = group[start : start + BATCH_ROWS]
            yield part, Batch.of(layout, [kept[place] for place in part])


def as_rows(survey: Survey, kept: Sequence[Winner], keys: Sequence[str] | None = None) -> list[Row]:
    """Each row's id and its columns, or those of `keys`."""
    rows: list[Row] = [{}] * len(kept)
    for places, batch in as_batches(survey, kept):
        columns = {"id": memoryview(batch.ids).cast("Q").tolist(), **batch.values(keys)}
        made = map(dict, map(zip, repeat(tuple(columns)), zip(*columns.values(), strict=True)))
        for place, row in zip(places, made, strict=True):
            rows[place] = row
    return rows
