"""A second pass over a source, for the rows that concern a few accounts."""

import unicodedata
from collections.abc import Sequence

from amlfast.options import ReadOptions
from amlfast.scan.arrays import Fold, Summary, fold_batches
from amlfast.scan.batch import Batch
from amlfast.scan.parts import Watch
from amlfast.scan.survey import Survey, require_same_bytes


def watch_for(batches: Sequence[Batch], keys: Sequence[Sequence[str]]) -> Watch:
    """A watch for the accounts of `batches`, on the column of each key that tells them apart best."""

    def texts(column: str) -> set[str]:
        values = {value for batch in batches for value in batch.values([column])[column]} - {None, ""}
        return {unicodedata.normalize(form, str(value)) for value in values for form in ("NFC", "NFD")}

    kinds = batches[0].layout.kinds
    # A number or a date has many spellings, and a watch compares text.
    if any(kinds[column] not in ("text", "digits", "integer") for key in keys for column in key):
        return Watch()
    place = max(range(min(map(len, keys))), key=lambda place: sum(len(texts(key[place])) for key in keys))
    columns = tuple(key[place] for key in keys)
    return Watch(columns, tuple({text for column in columns for text in texts(column)}))


def revisit(first: Survey, options: ReadOptions, fold: Fold[Summary], watch: Watch) -> Summary | None:
    """Fold the rows of the source of `first`, which must be as it was."""
    watch = watch._replace(all_valid=not (first.population.rejected or first.population.outside))
    again, summary = fold_batches(first.shards, options, fold, watch=watch, first=first)
    require_same_bytes(first, again)
    again.accept_beyond(first)
    return summary
