"""Opening the training and the test rows, from files or samples, under one schema."""

import csv
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from amlfast.engine.plan import Column
from amlfast.errors import OptionError
from amlfast.options import ReadOptions
from amlfast.sampling.manifest import manifest_path, origin_dict, recorded_options
from amlfast.sampling.sample import LABELS, Sample
from amlfast.sampling.saved import load
from amlfast.scan.inputs import input_files
from amlfast.scan.passes import Passes, Scratch
from amlfast.schemas.layout import export_name
from amlfast.schemas.schema import parse_schema
from amlfast.schemas.sidecar import split_of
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
class Rows:
    passes: Passes
    sample: Sample | None

    @property
    def files(self) -> list[Path]:
        if self.sample is not None:
            return self.sample.protected_paths
        return input_files(self.passes.given, self.passes.options)

    @property
    def last_id(self) -> int:
        return self.passes.survey.scanned[-1].last_id

    def source_id(self, row_id: int) -> int:
        return row_id if self.sample is None else int(self.sample[row_id - 1]["id"])

    def side(self) -> Side:
        found = self.passes.survey.population
        drawn = self.sample.manifest if self.sample is not None else {}
        options = {**drawn.get("options", {}), **recorded_options(self.passes.options)}
        if self.sample is None:
            whole, sources = found, [origin_dict(origin, None) for origin in self.passes.origins]
        else:
            whole, sources = self.sample.population, self.sample.manifest["sources"]
        rate = whole.positives / whole.rows if whole.rows else None
        return Side(
            self.passes.name,
            found.rows + found.unlabelled,
            found.positives,
            rate,
            whole.rows,
            whole.rebalanced,
            sources,
            selection(drawn, options),
        )


def selection(drawn: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """From a sample's manifest, if there is one, and the recorded reading options."""
    given = {**drawn, **options}
    names = ("since", "until", "seed", "per_class", "negatives", "positions")
    return {name: given[name] for name in names if name in given}


def open_sides(
    train: Source | Sample,
    test: Source | Sample,
    options: ReadOptions,
    scratch: Scratch,
    *,
    coordinates: bool,
) -> list[Rows]:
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
        elif record := split_of(each):
            schema = schema or record.conventions["schema"]
    sides = []
    for each in given:
        if isinstance(each, Sample):
            own = ReadOptions(
                each.schema, delimiter=",", decimal=".", since=options.since, until=options.until,
                threads=options.threads, progress=False,
            )  # fmt: skip
            sides.append(Rows(Passes([_as_file(each, scratch)], own, scratch), each))
        else:
            passes = Passes(each, replace(options, schema=schema), scratch, coordinates=coordinates)
            sides.append(Rows(passes, None))
        schema = schema or sides[0].passes.layout.schema.document
    return sides


def _found(given: Source | Sample, options: ReadOptions) -> list[Shard] | Sample:
    if isinstance(given, list | tuple) and len(given) == 1:
        given = given[0]
    if isinstance(given, str | os.PathLike) and os.path.isfile(manifest_path(given)):
        return load(given)
    return given if isinstance(given, Sample) else find_shards(given, options.storage_options)


def _as_file(sample: Sample, scratch: Scratch) -> Shard:
    """A sample's rows as a file that its schema reads, so that one code compares all rows."""
    manifest = sample.manifest
    schema, keys = parse_schema(manifest["schema"]), list(manifest["columns"])
    fields = {export_name(field.name): field for field in schema.fields}
    columns = {key: fields[key].column if key in fields else Column() for key in keys}

    def text(row: dict[str, Any], key: str) -> Any:
        column, value = columns[key], row[key]
        if column.kind == "label":
            return schema.labels[LABELS.index(row["label"])][0]
        if column.kind == "boolean" and value is not None:
            return next(word for word in column.choices if (word in column.true) == value)
        return value

    path = scratch.new_path()
    with scratch.guarded(), open(path, "x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(fields[key].name if key in fields else key for key in keys)
        writer.writerows([text(row, key) for key in keys] for row in sample)
    return Shard(f"a sample of {manifest['sources'][0]['name']}", path)
