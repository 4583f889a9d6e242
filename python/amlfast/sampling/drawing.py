"""The main job: one pass that checks every cell and draws a balanced sample."""

from typing import Unpack

from amlfast import limits
from amlfast.engine.survey import Survey, warn
from amlfast.errors import DataError, ShortClassWarning
from amlfast.reading.options import ReadKeywords, ReadOptions, whole_number
from amlfast.reading.sources import Source, find_shards
from amlfast.sampling.manifest import describe
from amlfast.sampling.rows import as_rows
from amlfast.sampling.sample import LABELS, Sample
from amlfast.wording import counted


def sample(
    path: Source,
    seed: int,
    per_class: int = 150,
    *,
    negatives: int | None = None,
    **options: Unpack[ReadKeywords],
) -> Sample:
    """Check every cell of a labelled CSV file, and draw `per_class` rows of each class.

    `path` is a file, folder, glob, binary file object or a list of those. The same valid rows and
    `seed` always give the same sample. `negatives` asks for another count of normal rows.

    Rows that fail a check are skipped under one warning. Too many of them, or an empty class,
    raise `DataError`. The reading options are those of `amlfast sample --help`.
    """
    seed = whole_number("seed", seed)
    per_class = whole_number("per_class", per_class, 1, limits.SAMPLE_ROWS_PER_CLASS)
    if negatives is not None:
        negatives = whole_number("negatives", negatives, 1, limits.SAMPLE_ROWS_PER_CLASS)
    draw = (seed % 2**32, (negatives or per_class, per_class), limits.SAMPLE_BYTES)
    survey = Survey(find_shards(path), ReadOptions.of(options), draw)
    survey.accept()
    found = survey.population
    if not (found.positives and found.negatives):
        lacking = "suspicious" if found.negatives else "normal" if found.positives else "valid"
        raise DataError(
            f"{survey.name} has no {lacking} rows, so no balanced sample can be drawn. It has {found}."
        )

    winners = survey.scan.finish(negatives is None)
    rows = as_rows(survey, winners)
    for row, (_, positive, _) in zip(rows, winners, strict=True):
        row["label"] = LABELS[positive]
    drawn = Sample(rows, describe(survey, seed, per_class, negatives, len(rows)))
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
