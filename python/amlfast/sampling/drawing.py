"""The main job: one pass that checks every cell and draws a balanced sample."""

from dataclasses import replace
from typing import Unpack

from amlfast import limits
from amlfast.arguments import whole_number
from amlfast.engine.protocol import Draw
from amlfast.errors import AmlfastWarning, DataError, OptionError, SchemaError, ShortClassWarning, warn
from amlfast.options import ReadOptions, SpreadKeywords
from amlfast.sampling.manifest import describe
from amlfast.sampling.rows import as_rows
from amlfast.sampling.sample import LABELS, Sample
from amlfast.scan.survey import Survey, name_of
from amlfast.schemas.layout import Layout
from amlfast.schemas.sidecar import split_of
from amlfast.sources.shards import OneSource, Shard, Source, find_shards
from amlfast.wording import counted


def _warn_of_a_partial_past(shards: list[Shard]) -> None:
    if split := split_of(shards):
        names, parts = {shard.file.name for shard in shards if shard.file}, list(split.sizes)
        if names != set(parts[: len(names)] if split.by == "time" else parts):
            warn(
                AmlfastWarning(
                    f"{name_of(shards)} is part of a split, so histories lack the rows of other parts. "
                    "For whole histories, sample the original file, and choose a period with since=."
                )
            )


def sample(
    path: Source,
    seed: int,
    per_class: int = 150,
    *,
    negatives: int | None = None,
    history: int | None = None,
    patterns: OneSource | None = None,
    **options: Unpack[SpreadKeywords],
) -> Sample:
    """Check every cell of a labelled CSV file, and draw `per_class` rows of each class.

    `path` is a file, folder, glob, binary file object or a list of those. The same valid rows and
    `seed` always give the same sample. `negatives` asks for another count of normal rows.

    `history` gives each row that many of the latest earlier transactions of its sender and of its
    receiver, with their totals, at the cost of one more pass. `patterns`, AMLworld's patterns
    file, gives each laundering row its `typology`.

    Rows that fail a check are skipped under one warning. Too many of them, or an empty class,
    raise `DataError`. The reading options are those of `amlfast sample --help`.
    """
    seed = whole_number("seed", seed)
    per_class = whole_number("per_class", per_class, 1, limits.SAMPLE_ROWS_PER_CLASS)
    if negatives is not None:
        negatives = whole_number("negatives", negatives, 1, limits.SAMPLE_ROWS_PER_CLASS)
    draw = Draw(seed % 2**32, (negatives or per_class, per_class), limits.SAMPLE_BYTES)
    settings = ReadOptions.of(options)
    shards = find_shards(path, settings.storage_options)
    if history is not None:
        history = whole_number("history", history, 1, limits.HISTORY_ROWS)
        for shard in (shard for shard in shards if not shard.can_reread):
            raise OptionError(
                f"history= takes a second pass, and {shard.shown} can be read only once. Save it as a file."
            )
        _warn_of_a_partial_past(shards)
    known = None
    if patterns is not None:
        from amlfast.cases.patterns import read_patterns

        known = read_patterns(patterns, settings.storage_options)

    def on_layout(layout: Layout) -> None:
        if history and not (layout.schema.time and layout.schema.entities):
            raise SchemaError(
                'history= needs a schema that names the "time" and the "entities" of a row, as in '
                '"entities": {"sender": {"key": "customer", "amount": "amount"}, "receiver": "payee"}. '
                "Add them to a draft from `amlfast schema`, and pass it as schema=."
            )
        if known:
            known.check(layout)

    survey = Survey(shards, settings, draw, balanced=negatives is None, on_layout=on_layout)
    survey.accept()
    found = survey.population
    if not (found.positives and found.negatives):
        lacking = "suspicious" if found.negatives else "normal" if found.positives else "valid"
        raise DataError(
            f"{survey.name} has no {lacking} rows, so no balanced sample can be drawn. It has {found}."
        )

    winners = survey.winners()
    rows = as_rows(survey, winners)
    rows.columns["label"] = [LABELS[positive] for _, positive, _ in winners]
    if known:
        rows.columns["typology"] = known.typologies_of(survey, winners, rows)
    if history:
        from amlfast.cases.history import histories

        rows.columns["history"] = histories(survey, winners, history)
    manifest = describe(survey, seed, per_class, negatives, len(rows))
    drawn = Sample(rows, replace(manifest, history=history, patterns=known.origin if known else None))
    if len(rows) < per_class + (negatives or per_class):
        positives = sum(drawn.labels)
        warn(
            ShortClassWarning(
                f"{survey.name} has only {counted(found.positives, 'suspicious row')} and "
                f"{counted(found.negatives, 'normal row')}, so the sample has {positives:,} and "
                f"{len(rows) - positives:,}, not {per_class:,} and {negatives or per_class:,}."
            )
        )
    return drawn
