"""Proving that a saved sample's source still gives it."""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Unpack, cast

from amlfast.errors import (
    DataError,
    RejectedRowsWarning,
    SchemaError,
    ShortClassWarning,
    SourceError,
    VerificationError,
    without_warnings,
)
from amlfast.messages import Message, Option
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.outputs.atomic import StrPath
from amlfast.sampling.drawing import Request, draw_sample
from amlfast.sampling.manifest import Manifest
from amlfast.sampling.sample import Sample
from amlfast.sampling.saved import open_saved
from amlfast.scan.origins import Origin
from amlfast.sources.shards import OneSource, Source, find_shards
from amlfast.wording import listed, printable


def verify(
    path: StrPath,
    source: Source | None = None,
    *,
    patterns: OneSource | None = None,
    **options: Unpack[ReadKeywords],
) -> Sample:
    """Draw a saved sample again and compare. Raise `VerificationError` if anything differs.

    Args:
        path: A saved sample, with its manifest beside it.
        source: Where the source is, if it has moved or was a stream.
        patterns: Where the patterns file is, if it has moved.

    Example:
        s = amlfast.verify("balanced_300.json")
    """
    saved, manifest = open_saved(path)
    if source is None:
        source = [_locate(origin, "source") for origin in manifest.sources]
    if manifest.patterns and patterns is None:
        patterns = _locate(manifest.patterns, "patterns")
    partitions = [origin.partition for origin in manifest.sources]
    source = cast(Source, find_shards(source, options.get("storage_options"), partitions))
    keywords = {**manifest.options, "schema": manifest.schema.document or False, **options}
    request = Request(
        manifest.seed,
        manifest.per_class,
        manifest.negatives,
        manifest.history,
        manifest.hops,
        manifest.design,
    )
    try:
        with without_warnings(RejectedRowsWarning, ShortClassWarning):
            drawn = draw_sample(source, request, patterns, ReadOptions.of(keywords))
    except (DataError, SchemaError) as error:
        differences = [f"The source gives no sample now: {error}"]
    else:
        differences = list(_differences(saved, manifest, drawn))
    if differences:
        raise VerificationError(
            "\n".join([f"{printable(os.fspath(path))} does not match its source.", *differences])
        )
    return saved


def _locate(origin: Origin, option: str) -> Path | str:
    if origin.url:
        return origin.url
    places = [origin.file, Path(origin.file.name)] if origin.file else []
    for file in filter(os.path.isfile, places):
        return file / origin.member if origin.member else file
    raise SourceError(
        Message(
            "{name} was not found. Say where it is with {option}.",
            name=printable(origin.name),
            option=Option(option),
        )
    )


def _differences(saved: Sample, manifest: Manifest, drawn: Sample) -> Iterator[str]:
    sources = drawn.manifest["sources"]
    if len(sources) != len(manifest.sources):
        yield f"The source had {len(manifest.sources):,} shards and has {len(sources):,}."
    files = list(zip(manifest.sources, sources, strict=False))
    for then, now in [
        *files,
        *([(manifest.patterns, drawn.manifest["patterns"])] if manifest.patterns else []),
    ]:
        if (then.bytes, then.crc32) != (now["bytes"], now["crc32"]):
            yield (
                f"{printable(then.name)} had {then.bytes:,} bytes with CRC-32 {printable(then.crc32)}, "
                f"and {printable(now['name']) + ' ' if now['name'] != then.name else ''}has {now['bytes']:,} "
                f"with {now['crc32']}."
            )
    for name, count in dataclasses.asdict(saved.population).items():
        # A rebalanced part that has left its manifest behind is still the same source.
        if count is not None and count != (recount := getattr(drawn.population, name)):
            yield f"The population's {name} was {count!r} and is {recount!r}."
    for name in ("strata", "filtered", "excluded"):
        if not manifest.design.is_plain and getattr(saved, name) != getattr(drawn, name):
            yield f"The counts in `{name}` are not what they were."
    rows = [drawn[position] for position in manifest.positions[: len(saved) + 1] if position < len(drawn)]
    if "scheme" not in manifest.kinds:
        rows = [{key: row[key] for key in row if key != "scheme"} for row in rows]
    if len(rows) != len(saved):
        yield f"The sample had {len(saved):,} rows and has {len(rows):,}."
    changed = [(old, new) for old, new in zip(saved, rows, strict=False) if old != new]
    if changed:
        old, new = changed[0]
        keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
        how = f"is now row {new['id']}" if "id" in keys else f"differs in {listed(keys)}"
        yield f"{len(changed):,} of the sampled rows differ. The first, row {old['id']}, {how}."
