"""The main job: one pass that checks every cell and draws a balanced sample."""

import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Unpack

from amlfast import limits
from amlfast.arguments import whole_number
from amlfast.engine.plan import CLASSES
from amlfast.engine.protocol import FILTERED, ONLY, Draw
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.parameters import About
from amlfast.sampling import excluding, shortfalls
from amlfast.sampling.design import NO_VALUE, WHOLE, By, Coverage, Design, RowCounts, Where
from amlfast.sampling.excluding import Exclude
from amlfast.sampling.manifest import Manifest
from amlfast.sampling.rows import Added, Rows
from amlfast.sampling.sample import Sample
from amlfast.scan.dataset import Dataset
from amlfast.scan.origins import recorded_options
from amlfast.scan.result import ScanResult
from amlfast.schemas.layout import Needs
from amlfast.sources.shards import OneSource, Source
from amlfast.version import __version__

if TYPE_CHECKING:
    from amlfast.sampling.assigning import Assigner


def sample(
    path: Source,
    seed: int,
    per_class: int = 150,
    *,
    negatives: int | None = None,
    by: Annotated[By | None, About(metavar="COLUMN|JSON")] = None,
    where: Annotated[Where | None, About(metavar="CONDITION")] = None,
    unlabelled: int | None = None,
    exclude: Annotated[Exclude | None, About(metavar="SAMPLE")] = None,
    history: int | None = None,
    hops: int = 1,
    patterns: OneSource | None = None,
    **options: Unpack[ReadKeywords],
) -> Sample:
    """Check every cell and draw a balanced sample.

    Rows that fail a check are skipped under one warning. Too many of them, or an empty class, raise
    `DataError`.

    Args:
        path: A CSV or Parquet file, folder, glob, URL or binary file object; a data frame; or a list.
        seed: The same valid rows and seed always give the same sample.
        per_class: How many rows of each class to draw.
        negatives: How many normal rows to draw, if not as many as suspicious ones.
        by: Draw that many in each stratum: for each value of a column, for each band of a number, as
            in {"risk": [0.5, 0.9]}, or for each "typology" of `patterns`.
        where: Draw only rows that meet a condition such as "risk >= 0.9", or all of a list of them.
        unlabelled: Also draw this many unlabelled rows in each stratum. The source needs no label then.
        exclude: Draw none of the rows of these samples, saved or not, which must be of the same source.
        history: Give each row the totals and this many of the latest earlier transactions of its sender
            and of its receiver. That takes one more pass.
        hops: With 2 or 3, histories also follow the payments of the accounts that they reach. Each
            further hop takes one more pass.
        patterns: AMLworld's patterns file, to give each laundering row its `typology` and `scheme`.

    Example:
        s = amlfast.sample("transactions.csv", 42, per_class=150)
        s.save("balanced_300.json")
    """
    seed = whole_number("seed", seed)
    per_class = whole_number("per_class", per_class, 1, limits.SAMPLE_ROWS_PER_CLASS)
    if negatives is not None:
        negatives = whole_number("negatives", negatives, 1, limits.SAMPLE_ROWS_PER_CLASS)
    if history is not None:
        history = whole_number("history", history, 1, limits.HISTORY_ROWS)
    hops = whole_number("hops", hops, 1, limits.HOPS)
    if hops > 1 and not history:
        raise OptionError(Message("{hops} follows the payments of a history, so it needs {history:20}."))
    design, excluded = Design.of(by, where, unlabelled), excluding.samples_of(exclude)
    design = replace(design, excluded_ids=excluding.ids_of(excluded))
    request = Request(seed, per_class, negatives, history, hops, design)
    return draw_sample(path, request, patterns, ReadOptions.of(options), excluded)


@dataclass(frozen=True)
class Request:
    """The options of `sample` that its manifest records, checked."""

    seed: int
    per_class: int
    negatives: int | None
    history: int | None
    hops: int
    design: Design

    def draw(self) -> Draw:
        return Draw(
            seed=self.seed % 2**32,
            capacity=(self.negatives or self.per_class, self.per_class, self.design.unlabelled or 0),
            max_bytes=limits.SAMPLE_BYTES,
            balanced=self.negatives is None,
            stratified=self.design.is_stratified,
            excluded=array("Q", self.design.excluded_ids).tobytes(),
        )


def draw_sample(
    source: Source,
    request: Request,
    patterns: OneSource | None,
    options: ReadOptions,
    excluded: Sequence[Sample] = (),
) -> Sample:
    """`excluded` are the samples that the request's excluded ids came from, if they are at hand."""
    design, history, draw = request.design, request.history, request.draw()
    needs = Needs(
        label_optional=design.unlabelled is not None,
        undeclared_numbers=bool(design.edges or design.where),
        second_pass="history" if history else None,
    )
    with Dataset.open(source, options, needs) as dataset:
        # These three need numpy, which a plain sample does not wait for.
        if history:
            from amlfast.cases.history import Histories, check_history

            check_history(dataset, request.hops)
        known = assigner = None
        if patterns is not None:
            from amlfast.cases.patterns import read_patterns

            known = read_patterns(patterns, dataset)
        if design.by is not None or design.where:
            from amlfast.sampling.assigning import Assigner

            assigner = Assigner(design, dataset, known)

        scanned: ScanResult[None] = dataset.run(draw=draw, stratifier=assigner)
        excluding.require_same_source(scanned.origins, excluded)
        batches, coverage = scanned.drawn.batches, _coverage(dataset, scanned, design, assigner)
        shortfalls.require_rows(dataset, design, coverage)
        added: dict[str, Added] = {}
        if assigner and coverage.stratum_key:
            added[coverage.stratum_key] = assigner.strata_of(batches).__getitem__
        if known:
            for key, values in known.columns_for(dataset, batches).items():
                added[key] = values.__getitem__
        if history:
            added["history"] = Histories(dataset, batches, history, request.hops)

    drawn = Rows(scanned.drawn, added)
    manifest = Manifest(
        seed=request.seed,
        per_class=request.per_class,
        negatives=request.negatives,
        positions=range(len(drawn)),
        options=recorded_options(dataset.options),
        schema=dataset.layout.schema,
        columns=dataset.layout.kinds,
        sources=tuple(scanned.origins),
        population=scanned.population,
        rejects=scanned.log.rejects,
        amlfast_version=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        design=design,
        coverage=coverage,
        history=history,
        hops=request.hops,
        schemes="scheme" in added,
        patterns=known.origin if known else None,
    )
    counts = RowCounts.of([sum(batch.verdicts.count(verdict) for batch in batches) for verdict in CLASSES])
    shortfalls.warn_if_short(dataset, design, coverage, RowCounts.of(draw.capacity), counts)
    return Sample(drawn, manifest, inputs=[path for each in excluded for path in each.protected_paths])


def _coverage(
    dataset: Dataset, scanned: ScanResult[None], design: Design, assigner: Assigner | None
) -> Coverage:
    numbers = {name: number for number, name in enumerate(scanned.strata or [WHOLE], ONLY)}
    seen = {name: RowCounts.of(scanned.seen[number]) for name, number in numbers.items()}
    excluded = {name: RowCounts.of(scanned.excluded[number]) for name, number in numbers.items()}
    # A band is listed though it is empty.
    names = [*design.bands, *sorted(numbers.keys() - design.bands, key=_natural_order)]
    key = "stratum"
    while key in dataset.layout.exports:
        key = f"sample_{key}"
    return Coverage(
        strata={name: seen.get(name, RowCounts()) for name in names},
        filtered=RowCounts.of(scanned.seen[FILTERED]),
        excluded={name: excluded[name] for name in names if excluded.get(name)},
        stratum_key=None if design.by is None else key,
        chosen_by=tuple(assigner.keys) if assigner else (),
    )


def _natural_order(name: str) -> tuple[bool, int, str]:
    """Whole numbers by their values, then other names, and last the rows with no value."""
    return name == NO_VALUE, len(name) if name.isdigit() else sys.maxsize, name
