"""A batch as numpy arrays, and running work over all the batches of a source."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast.engine.protocol import ODD, Reading
from amlfast.engine.pure.columns import hash_cells
from amlfast.errors import DataError
from amlfast.options import ReadOptions
from amlfast.scan.batch import Batch
from amlfast.scan.parts import Fold as Fold
from amlfast.scan.parts import Job, Total
from amlfast.scan.parts import Summary as Summary
from amlfast.scan.respelling import differently_typed, respelled
from amlfast.scan.survey import Survey
from amlfast.schemas.layout import Layout, export_name
from amlfast.sources.shards import Shard
from amlfast.wording import quoted

Array = NDArray[Any]

DAY = 86_400 * 10**6
# The kinds whose values are compared as eight bytes.
TYPED: dict[str, Reading] = {"number": "number", "date": "moment", "time": "moment", "datetime": "moment"}

_TYPES = {"number": np.float64, "moment": np.int64, "hash": np.uint64, "code": np.uint64, "text": np.uint8}
_MAGNITUDE = np.int64(2**63 - 1)
_DESTROYED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d{1,3}")


def arrays(batch: Batch, wanted: Sequence[tuple[str, Reading]]) -> list[Array]:
    """A read-only array for each key and reading. Ask for all at once: the rows are cut once a call.

    Hashes and codes are those of the `respelled` cells.
    """
    texts: list[tuple[str, Reading]] = [
        (key, "text") for key, how in wanted if how in ("hash", "code") and _has_spellings(batch, key)
    ]
    read = dict(zip([*wanted, *texts], batch.columns([*wanted, *texts]), strict=True))
    for key, how in wanted:
        written = read.get((key, "text")) if how in ("hash", "code") else None
        if written and (plain := respelled(batch, key, written)) is not written:
            read[key, how] = hash_cells(plain.decode(errors="surrogateescape").split("\udcff")[:-1], how)
    return [np.frombuffer(read[key, how], _TYPES[how]) for key, how in wanted]


def _has_spellings(batch: Batch, key: str) -> bool:
    kind = batch.layout.kinds[key]
    return kind != "digits" and (kind != "text" or not batch.is_ascii)


def time_readings(layout: Layout) -> list[tuple[str, Reading]]:
    """What to ask `arrays` for, to give to `moments`. Empty if the schema names no time."""
    keys = map(export_name, layout.schema.time)
    return [(key, "number" if layout.kinds[key] in ("number", "integer") else "moment") for key in keys]


def moments(parts: Sequence[Array]) -> Array:
    """Each row's time: int64 microseconds since 1970, or float64 if the time column is a number."""
    if len(parts) > 2:
        months = ((parts[0] - 1970) * 12 + parts[1] - 1).astype(np.int64).astype("datetime64[M]")
        parts = [
            months.astype("datetime64[us]").view(np.int64) + (parts[2].astype(np.int64) - 1) * DAY,
            *parts[3:],
        ]
    return parts[0] if len(parts) == 1 else parts[0] + parts[1]


def ordinals(numbers: Array) -> Array:
    """An int64 for each float, in the same order. Both zeros give 0."""
    bits = numbers.view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits) if len(bits) and bits.min() < 0 else bits


def from_ordinals(keys: Array) -> Array:
    numbers: Array = np.copysign(np.abs(keys).view(np.float64), keys)
    return numbers


def key_readings(layout: Layout, keys: Sequence[str]) -> list[tuple[str, Reading]]:
    """What to ask `arrays` for, to give to `combined`. Bank `010` is bank `10`."""
    entities = layout.schema.entities
    readings: dict[str, Reading] = {**TYPED, "digits": "code", "integer": "code"}
    sides = [[export_name(name) for name in entity.key] for entity in entities]
    codes = differently_typed(layout, sides) if len({entity.kind for entity in entities}) == 1 else []
    return [(key, "code" if key in codes else readings.get(layout.kinds[key], "hash")) for key in keys]


def mixed(keys: Array) -> Array:
    """A uint64 for each key of eight bytes, whose high bits are evenly spread. As `mix` in the core."""
    state: Array = keys.view(np.uint64)
    for shift in (32, 29):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(ODD)
    return state


def combined(parts: Sequence[Array]) -> Array:
    """One uint64 for each row, equal where all of `parts` are. Not even the number 0 gives zero."""
    state = np.full(len(parts[0]), ODD, np.uint64)
    for part in parts:
        state = mixed(state ^ (part + 0.0 if part.dtype == np.float64 else part).view(np.uint64))
    return state


def refuse_destroyed_ids(batch: Batch, keys: Sequence[str], where: str) -> None:
    """Raise if a spreadsheet has turned an identifier into a number, as `800E3` into `8.00E+05`."""
    texts = [key for key in keys if batch.layout.kinds[key] in ("text", "integer", "number")]
    if b"+" not in batch.data or not texts:
        return
    for key, data in zip(texts, batch.columns([(key, "text") for key in texts]), strict=True):
        cells = data.decode(errors="surrogateescape").split("\udcff") if b"+" in data else []
        for row, text in enumerate(cells):
            if "+" in text and _DESTROYED.fullmatch(text):
                raise DataError(
                    f"{where}, row {batch.pick([row])[0][0]:,}, column {quoted(key)}: {quoted(text)} is "
                    "an id that a spreadsheet turned into a number, so different accounts would pass for "
                    "one. Use the original file, or import that column as text."
                )


def each_batch(
    shards: list[Shard],
    options: ReadOptions,
    work: Callable[[Batch], Summary],
    take: Callable[[Summary], None],
    **survey_options: Any,
) -> Survey:
    """One pass. `work` runs on several threads; `take` gets its results one at a time, in file order.

    The batches depend on the rows alone, so no result depends on the backend or the threads. An
    `OSError` from either function would pass for one in reading the source.
    """
    return Survey(shards, options, job=Job(work, take), **survey_options)


def fold_batches(
    shards: list[Shard], options: ReadOptions, fold: Fold[Summary], **survey_options: Any
) -> tuple[Survey, Summary | None]:
    """One pass that merges the summaries of all batches. The summary is None if there is no batch."""
    total = Total(fold)
    return Survey(shards, options, total=total, **survey_options), total.summary
