"""A sidecar: a manifest that says how the files in its folder are to be read.

A file's own head may not settle what its source's did, such as the order of day and month, and
nothing in its rows shows that they were rebalanced. Whatever writes files can say both here, and
may add entries of its own.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from amlfast.errors import SourceError
from amlfast.options import ReadOptions
from amlfast.sources.shards import Shard
from amlfast.wording import printable

MANIFEST_NAME = "manifest.json"
FORMAT_VERSION = 1
CONVENTIONS = ("schema", "delimiter", "encoding", "decimal", "dayfirst")
_LARGEST_MANIFEST = 64 << 20


@dataclass(frozen=True)
class Sidecar:
    folder: Path
    # The whole manifest.
    document: Mapping[str, Any]
    conventions: Mapping[str, Any]
    # The empty fields that trailing separators may add to a row.
    trailing: int
    # The size of each part, by its file's name.
    sizes: Mapping[str, int]
    # The file names and CRC-32s of the parts that lack the population's class ratio.
    rebalanced: frozenset[str | int]

    @property
    def path(self) -> Path:
        return self.folder / MANIFEST_NAME

    def wrote(self, file: Path) -> bool:
        return file.is_file() and self.sizes.get(file.name) == file.stat().st_size


def read_sidecar(folder: Path) -> Sidecar | None:
    """None if the folder has no manifest, or another tool's."""
    path = folder / MANIFEST_NAME
    if not os.path.isfile(path) or path.stat().st_size > _LARGEST_MANIFEST:
        return None
    shown, data = printable(f"{folder.name}/{MANIFEST_NAME}"), b""
    try:
        data = path.read_bytes()
        if b'"amlfast_version"' not in data or "parts" not in (saved := json.loads(data)):
            return None
        if saved["format_version"] > FORMAT_VERSION:
            raise SourceError(f"{shown} is of a later format. Upgrade amlfast to read the parts beside it.")
        resampled = [part for part in saved["parts"] if part["rebalanced"]]
        return Sidecar(
            folder,
            saved,
            conventions={name: saved["reading"][name] for name in CONVENTIONS}
            | {"escape": saved["reading"].get("escape", False)},
            trailing=int(saved["reading"].get("trailing", 0)),
            sizes={part["file"]: part["bytes"] for part in saved["parts"]},
            rebalanced=frozenset(
                mark for part in resampled for mark in (part["file"], int(part["crc32"], 16))
            ),
        )
    except OSError:
        return None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise SourceError(
            f"{shown} is damaged ({printable(repr(error))}), so nothing says how the files beside it "
            "were made. Restore it, or split again."
        ) from error


def _with_records(shards: Sequence[Shard]) -> Iterator[tuple[Path, Sidecar] | None]:
    records: dict[tuple[str, ...], Sidecar | None] = {}
    for shard in shards:
        if (file := shard.file) is None:
            yield None
            continue
        file = file.resolve() if os.path.islink(file) else file
        if (folder := file.parts[:-1]) not in records:
            records[folder] = read_sidecar(file.parent)
        yield (file, record) if (record := records[folder]) else None


def sidecar_of(shards: Sequence[Shard]) -> Sidecar | None:
    """The one sidecar that lists all these shards, as they were written."""
    record = None
    for found in _with_records(shards):
        if not found or not found[1].wrote(found[0]) or record not in (None, found[1]):
            return None
        record = found[1]
    return record


def as_source_was_read(shards: Sequence[Shard], options: ReadOptions) -> ReadOptions:
    """`options`, with what they leave open taken from the manifest if the shards are parts."""
    if (record := sidecar_of(shards)) is None:
        return options
    open_ones = {name: value for name, value in record.conventions.items() if getattr(options, name) is None}
    return replace(options, **open_ones)


def known_trailing(shards: Sequence[Shard]) -> int:
    record = sidecar_of(shards)
    return record.trailing if record else 0


def any_rebalanced(shards: Sequence[Shard], crc32s: Sequence[int]) -> bool:
    """By name or by content, so that neither editing a part nor packing or renaming it hides that."""
    pairs = zip(_with_records(shards), crc32s, strict=True)
    return any(found and {found[0].name, crc32} & found[1].rebalanced for found, crc32 in pairs)
