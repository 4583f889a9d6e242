"""The main job: one pass that checks every cell and draws a balanced sample."""

from datetime import UTC, datetime
from typing import Unpack

from amlfast import limits
from amlfast.arguments import whole_number
from amlfast.engine.protocol import Draw
from amlfast.errors import DataError, OptionError, ShortClassWarning, warn
from amlfast.messages import Message
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.sampling.manifest import Manifest
from amlfast.sampling.rows import Added, Rows
from amlfast.sampling.sample import Sample
from amlfast.scan.dataset import Dataset
from amlfast.scan.origins import recorded_options
from amlfast.scan.result import Population, ScanResult
from amlfast.schemas.layout import Needs
from amlfast.sources.shards import OneSource, Source
from amlfast.version import __version__
from amlfast.wording import counted


def sample(
    path: Source,
    seed: int,
    per_class: int = 150,
    *,
    negatives: int | None = None,
    history: int | None = None,
    hops: int = 1,
    patterns: OneSource | None = None,
    **options: Unpack[ReadKeywords],
) -> Sample:
    """Check every cell and draw a balanced sample.

    Rows that fail a check are skipped under one warning. Too many of them, or an empty class, raise
    `DataError`.

    Args:
        path: A CSV file, packed or not; a folder, glob or URL; a binary file object; or a list of those.
        seed: The same valid rows and seed always give the same sample.
        per_class: How many rows of each class to draw.
        negatives: How many normal rows to draw, if not as many as suspicious ones.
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
    draw = Draw(seed % 2**32, (negatives or per_class, per_class), limits.SAMPLE_BYTES, negatives is None)
    needs = Needs(second_pass="history" if history else None)

    with Dataset.open(path, ReadOptions.of(options), needs) as dataset:
        # These two need numpy, which a plain sample does not wait for.
        if history:
            from amlfast.cases.history import Histories, check_history

            check_history(dataset, hops)
        known = None
        if patterns is not None:
            from amlfast.cases.patterns import read_patterns

            known = read_patterns(patterns, dataset)

        scanned: ScanResult[None] = dataset.run(draw=draw)
        _require_both_classes(dataset.name, scanned.population)
        added: dict[str, Added] = {}
        if known:
            for key, values in known.columns_for(dataset, scanned.drawn.batches).items():
                added[key] = values.__getitem__
        if history:
            added["history"] = Histories(dataset, scanned.drawn.batches, history, hops)

    drawn = Rows(scanned.drawn, added)
    manifest = Manifest(
        seed=seed,
        per_class=per_class,
        negatives=negatives,
        positions=range(len(drawn)),
        options=recorded_options(dataset.options),
        schema=dataset.layout.schema,
        columns=dataset.layout.kinds,
        sources=tuple(scanned.origins),
        population=scanned.population,
        rejects=scanned.log.rejects,
        amlfast_version=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        history=history,
        hops=hops,
        schemes="scheme" in added,
        patterns=known.origin if known else None,
    )
    if len(drawn) < sum(draw.capacity):
        _warn_of_short_class(dataset.name, scanned.population, drawn, draw)
    return Sample(drawn, manifest)


def _require_both_classes(name: str, population: Population) -> None:
    if population.positives and population.negatives:
        return
    lacking = "suspicious" if population.negatives else "normal" if population.positives else "valid"
    raise DataError(f"{name} has no {lacking} rows, so no balanced sample can be drawn. It has {population}.")


def _warn_of_short_class(name: str, population: Population, drawn: Rows, draw: Draw) -> None:
    positives = sum(drawn.verdicts)
    warn(
        ShortClassWarning(
            f"{name} has only {counted(population.positives, 'suspicious row')} and "
            f"{counted(population.negatives, 'normal row')}, so the sample has {positives:,} and "
            f"{len(drawn) - positives:,}, not {draw.capacity[1]:,} and {draw.capacity[0]:,}."
        )
    )
