"""`schema`: a draft made from a source's first rows, and then tried on all of them."""

import contextlib
from dataclasses import replace
from typing import Any, Unpack

from amlfast.errors import RejectedRowsWarning, SourceError, warn
from amlfast.messages import Message
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.scan.batch import Batch, split_texts
from amlfast.scan.dataset import Dataset
from amlfast.scan.reducer import ForEach
from amlfast.scan.rejects import Rejects
from amlfast.scan.result import ScanResult
from amlfast.scan.scratch import Scratch
from amlfast.schemas.drafting import Document, draft, loosen
from amlfast.schemas.layout import Needs
from amlfast.sources.shards import Source, find_shards
from amlfast.wording import counted

_CELLS_SEEN = 200_000
# The options for these settle them, and a draft does not.
_OPEN_REASONS = ("label", "ambiguous")


class _Enough(Exception):
    """Ends a pass once it has given a batch."""


def schema(path: Source, **options: Unpack[ReadKeywords]) -> dict[str, Any]:
    """Draft a Table Schema document to edit, and then to pass as the schema.

    A file that a preset fits gets that preset. Otherwise the first rows suggest each type, the label, the
    time, and the columns that are personal or give the label away. The draft is then tried on every row,
    and loosened until it rejects no cell.

    Args:
        path: A CSV or Parquet file, folder, glob, URL or binary file object; a data frame; or a list.

    Example:
        draft = amlfast.schema("transactions.csv")
        print(amlfast.check("transactions.csv", schema=draft).ok)
    """
    settings = ReadOptions.of(options)
    bare = replace(settings.without_schema(), schema=False, since=None, until=None)
    with contextlib.closing(Scratch(0)) as scratch:
        shards: Any = [
            scratch.copy(shard) if (shard.stream or shard.path) and not shard.can_reread else shard
            for shard in find_shards(path, settings.storage_options)
        ]
        with Dataset.open(
            shards, replace(bare, executor=None, progress=False), Needs(label=False)
        ) as dataset:
            names, rows = _first_rows(dataset)
        document = draft(names, rows, settings, dataset.name)
        while not settings.schema and _loosened(document, shards, bare):
            pass
    return document


def _first_rows(dataset: Dataset) -> tuple[list[str], list[list[str]]]:
    """The header's names, and the text of some rows."""
    layout, batches = dataset.layout, list[Batch]()

    def keep(batch: Batch) -> None:
        batches.append(batch)
        if sum(map(len, batches)) * len(layout.exports) >= _CELLS_SEEN:
            raise _Enough

    with contextlib.suppress(_Enough):
        dataset.run(ForEach(lambda batch: batch, keep), strict=False)
    keys = sorted(layout.exports, key=layout.exports.__getitem__)
    rows: list[list[str]] = []
    for batch in batches:
        seen = batch.take(range(min(len(batch), _CELLS_SEEN // len(keys) + 1)))
        rows += map(list, zip(*map(split_texts, seen.columns([(key, "text") for key in keys])), strict=True))
    return [layout.header.names[layout.exports[key]] for key in keys], rows


def _loosened(document: Document, source: Source, options: ReadOptions) -> bool:
    """Try `document` on every row, and loosen each field that rejects one. Whether there was any."""
    needs = Needs(label=bool(document["label"]["field"]))
    try:
        with Dataset.open(source, replace(options, schema=document), needs) as dataset:
            scanned: ScanResult[None] = dataset.run(strict=False)
    except SourceError as error:
        # Where the head leaves these open, either choice shows which cells are of their type.
        if error.kind == "day_order" and options.dayfirst is None:
            return _loosened(
                document, source, replace(options, dayfirst=_likely_order(source, options, document))
            )
        if error.kind == "decimal_mark":
            return _loosened(document, source, replace(options, decimal="."))
        raise
    layout, rejects = dataset.layout, scanned.log.rejects
    fields = {layout.title(layout.exports[key]): name for key, name in layout.declared.items()}
    causes = {
        fields[title]: reason for reason, title in rejects.counts if title and reason not in _OPEN_REASONS
    }
    for name, reason in causes.items():
        loosen(document, name, reason)
    if rejects and not causes:
        _warn_of(dataset.name, rejects)
    return bool(causes)


def _likely_order(source: Source, options: ReadOptions, document: Document) -> bool:
    """The order of day and month under which fewer rows are rejected."""

    def rejected(dayfirst: bool) -> int:
        tried = replace(options, schema=document, dayfirst=dayfirst, decimal=options.decimal or ".")
        with Dataset.open(source, tried, Needs(label=False)) as dataset:
            scanned: ScanResult[None] = dataset.run(strict=False)
        return scanned.log.rejects.by_reason.get("time", 0)

    return min((True, False), key=rejected)


def _warn_of(name: str, rejects: Rejects) -> None:
    problem = f"{name}: the draft still rejects {counted(len(rejects), 'row')}."
    warn(RejectedRowsWarning(Message.join("\n", [problem, *rejects.first_rows()])))
