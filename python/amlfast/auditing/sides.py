"""Opening the training and the test rows, from files or samples, under one schema."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from amlfast.errors import OptionError
from amlfast.options import ReadOptions
from amlfast.sampling.manifest import manifest_path
from amlfast.sampling.sample import Sample
from amlfast.sampling.saved import load
from amlfast.scan.csv_dataset import CsvDataset
from amlfast.scan.dataset import Dataset
from amlfast.scan.memory import TableDataset
from amlfast.scan.origins import origin_dict, recorded_options
from amlfast.scan.scratch import Scratch
from amlfast.schemas.layout import Needs
from amlfast.schemas.sidecar import sidecar_of
from amlfast.sources.shards import Shard, Source, find_shards


@dataclass(frozen=True)
class Side:
    """One side as the audit found it. A sample's `base_rate` is its source's."""

    name: str
    rows: int
    positives: int
    base_rate: float | None
    # The labelled rows behind `base_rate`.
    scanned: int
    # Whether `base_rate` is that of rebalanced rows, and not of any population.
    rebalanced: bool
    sources: Sequence[dict[str, Any]]
    # Which rows of those sources these are: the window, and for a sample how it was drawn.
    selection: Mapping[str, Any]


@dataclass(frozen=True)
class OpenSide:
    """The training rows or the test rows."""

    dataset: Dataset
    sample: Sample | None

    @property
    def files(self) -> list[Path]:
        return self.dataset.files if self.sample is None else self.sample.protected_paths

    def source_id(self, row_id: int) -> int:
        return row_id if self.sample is None else int(self.sample.table.row_ids[row_id - 1])

    def describe(self) -> Side:
        """Only after a pass."""
        assert self.dataset.first
        found, options = self.dataset.population, recorded_options(self.dataset.options)
        if self.sample is None:
            whole, drawn, sources = found, {}, list(map(origin_dict, self.dataset.first.origins))
        else:
            whole, drawn = self.sample.population, self.sample.manifest
            sources, options = drawn["sources"], {**drawn["options"], **options}
        return Side(
            name=self.dataset.name,
            rows=found.rows + found.unlabelled,
            positives=found.positives,
            base_rate=whole.positives / whole.rows if whole.rows else None,
            scanned=whole.rows,
            rebalanced=whole.rebalanced,
            sources=sources,
            selection=selection(drawn, options),
        )


def selection(drawn: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """From a sample's manifest, if there is one, and the recorded reading options."""
    given = {**drawn, **options}
    names = ("since", "until", "seed", "per_class", "negatives", "positions")
    return {name: given[name] for name in names if name in given}


@contextlib.contextmanager
def open_sides(
    train: Source | Sample, test: Source | Sample, options: ReadOptions, needs: Needs
) -> Iterator[list[OpenSide]]:
    given = [_found(train, options), _found(test, options)]
    streams = [
        [id(shard.stream) for shard in each if shard.stream] for each in given if isinstance(each, list)
    ]
    if len(streams) == 2 and set(streams[0]) & set(streams[1]):
        raise OptionError("One stream cannot give both the training and the test rows.")
    # Cells compare alike only under one schema. A side that brings its own settles it.
    schema = options.schema
    for each in given:
        if isinstance(each, Sample):
            schema = schema or each.schema
        elif record := sidecar_of(each):
            schema = schema or record.conventions["schema"]
    with contextlib.ExitStack() as stack:
        copies, sides = stack.enter_context(contextlib.closing(Scratch(0))), []
        for each in given:
            if isinstance(each, Sample):
                name = f"a sample of {each.manifest['sources'][0]['name']}"
                sides.append(OpenSide(TableDataset(name, each.table, options), each))
            else:
                dataset = CsvDataset(each, replace(options, schema=schema), needs, copies)
                sides.append(OpenSide(stack.enter_context(dataset), None))
            schema = schema or sides[0].dataset.layout.schema.document
        yield sides


def _found(given: Source | Sample, options: ReadOptions) -> list[Shard] | Sample:
    if isinstance(given, list | tuple) and len(given) == 1:
        given = given[0]
    if isinstance(given, str | os.PathLike) and os.path.isfile(manifest_path(given)):
        return load(given)
    return given if isinstance(given, Sample) else find_shards(given, options.storage_options)
