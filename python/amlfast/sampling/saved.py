"""Opening a saved sample, and proving that its source still gives it."""

import contextlib
import dataclasses
import hashlib
import os
from array import array
from collections.abc import Iterator
from itertools import chain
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
from amlfast.options import ReadKeywords
from amlfast.outputs import drafts
from amlfast.outputs.atomic import StrPath
from amlfast.sampling import formats
from amlfast.sampling.drawing import sample
from amlfast.sampling.manifest import Manifest, manifest_path, read_manifest
from amlfast.sampling.rows import LABELS, Rows
from amlfast.sampling.sample import Sample
from amlfast.scan.origins import Origin, as_recorded
from amlfast.scan.result import Drawn
from amlfast.scan.table import Table
from amlfast.schemas.layout import Layout
from amlfast.sources.shards import OneSource, Source, find_shards
from amlfast.wording import listed, printable


def _open(path: StrPath) -> tuple[Sample, Manifest]:
    file, shown = Path(os.fspath(path).removesuffix(".manifest")).expanduser(), printable(os.fspath(path))
    target = Path(os.path.realpath(file))
    drafts.recover(target)
    try:
        return _read(file, shown)
    except VerificationError:
        # A writer may have come between the manifest and the rows.
        with contextlib.suppress(OSError), drafts.holding([target]):
            return _read(file, shown)
        raise


def _read(file: Path, shown: str) -> tuple[Sample, Manifest]:
    if not os.path.isfile(file):
        raise SourceError(f"{shown}: there is no such sample file.")
    manifest, digest = read_manifest(manifest_path(file))
    try:
        rows = formats.decode(data := file.read_bytes())
    except OSError as error:
        raise SourceError(f"{shown} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError):
        rows = None
    # A checkout or a formatter changes bytes and no row, so the rows are hashed as they were written.
    written = (b"".join(formats.encode(rows or [], (), form)) for form in ("json", "jsonl"))
    if rows is None or digest not in (hashlib.sha256(each).hexdigest() for each in chain([data], written)):
        raise VerificationError(
            f"{shown} has changed since it was saved: its SHA-256 differs from its manifest's. "
            "Restore it, or draw it again with the manifest's seed."
        )
    columns = {key: [row[key] for row in rows] for key in (rows[0] if rows else manifest.kinds)}
    verdicts, ids = bytes(map(LABELS.index, columns["label"])), array("Q", columns["id"]).tobytes()
    table = Table(columns, Layout.of_values(manifest.columns, manifest.schema), verdicts, ids)
    added = {
        key: columns[key].__getitem__ for key in columns if key not in ("id", *manifest.columns, "label")
    }
    return Sample(Rows(Drawn([table]), added), manifest, file.resolve()), manifest


def load(path: StrPath) -> Sample:
    """Open a saved sample. Raise `VerificationError` if a row has been edited.

    Args:
        path: A .json or .jsonl file that `Sample.save` wrote, with its manifest beside it.

    Example:
        s = amlfast.load("balanced_300.json")
    """
    return _open(path)[0]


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
    saved, manifest = _open(path)
    if source is None:
        source = [_locate(origin, "source") for origin in manifest.sources]
    if manifest.patterns and patterns is None:
        patterns = _locate(manifest.patterns, "patterns")
    source = cast(Source, as_recorded(find_shards(source, options.get("storage_options")), manifest.sources))
    keywords = {**manifest.options, "schema": manifest.schema.document, **options}
    try:
        with without_warnings(RejectedRowsWarning, ShortClassWarning):
            drawn = sample(
                source,
                manifest.seed,
                manifest.per_class,
                negatives=manifest.negatives,
                history=manifest.history,
                hops=manifest.hops,
                patterns=patterns,
                **keywords,
            )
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
