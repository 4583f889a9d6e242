"""What a manifest or a report records of its source. It holds no credential or absolute path.

The name of a folder may be a cell, as in `card=4111111111111111/`. A sample's manifest keeps it, to find
the rows again. A report passes each name through `shown_name`, and each record through `shown_source`.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from amlfast.options import ReadOptions
from amlfast.reports.masking import private
from amlfast.schemas.cards import file_without_cards
from amlfast.sources.names import Partition
from amlfast.sources.shards import Shard

# The other reading options are either part of the resolved schema or do not affect the rows.
RECORDED_OPTIONS = ("delimiter", "escape", "encoding", "decimal", "dayfirst", "since", "until", "max_invalid")
# An archive, or a period such as `2024-01` and `day=20240131`.
_PUBLIC_FOLDER = re.compile(
    r"[^=]*\.zip|\d{1,4}(-\d\d){0,2}|(year|quarter|month|week|day|date|dt|hour)=[\d-]{1,10}", re.IGNORECASE
)


@dataclass(frozen=True)
class Origin:
    """One shard of a source, as a manifest records it.

    Attributes:
        name: Its name, below the folder that holds all the shards.
        bytes: The size of its content. That of a CSV file is taken unpacked, and as UTF-8.
        crc32: The CRC-32 of that content, in hexadecimal.
        member: Its name within a zip archive, if one was given.
        file: Where it is on this machine, if that is known.
        url: Its place in an object store. No other kind of URL is kept, since any part may be a secret.
        partition: The columns and values that its `column=value` folders gave.

    Example:
        print(amlfast.sample("transactions.csv", 42).origins[0].crc32)
    """

    name: str
    bytes: int
    crc32: str
    member: str | None = None
    file: Path | None = None
    url: str | None = None
    partition: Partition = ()

    @classmethod
    def of(cls, shard: Shard, size: int, crc32: int) -> Origin:
        url = store_url(shard.remote.url if shard.remote else None)
        return cls(shard.name, size, f"{crc32:08x}", shard.member, shard.file, url, shard.partition)


def store_url(url: str | None) -> str | None:
    """`url`, if it names an object in a store and can hold no secret."""
    return url if url and re.fullmatch(r"(s3a?|gc?s|az|abfs)://[^:@]+", url) else None


def origin_dict(origin: Origin, folder: Path | None = None) -> dict[str, Any]:
    """With `folder`, the one that it is saved in, it gets a path relative to that."""
    entry: dict[str, Any] = {"name": origin.name, "bytes": origin.bytes, "crc32": origin.crc32}
    if origin.member is not None:
        entry["member"] = origin.member
    if origin.partition:
        entry["partition"] = dict(origin.partition)
    if origin.url:
        entry["url"] = origin.url
    if folder and origin.file:
        file, folder = origin.file.parent.resolve() / origin.file.name, folder.resolve()
        # A path that climbs to the root would spell out the absolute one.
        if file.parts[:2] == folder.parts[:2]:
            entry["path"] = Path(os.path.relpath(file, folder)).as_posix()
    return entry


def shown_name(name: str) -> str:
    """A source's name as a report shows it. The shards differ in these folders, so any may be a cell."""
    *folders, file = name.split("/")
    return "/".join([*map(_shown_folder, folders), file_without_cards(file)])


def _shown_folder(folder: str) -> str:
    if _PUBLIC_FOLDER.fullmatch(folder):
        return file_without_cards(folder)
    column, equals, value = folder.partition("=")
    return f"{column}={private(value)}" if equals else private(folder)


def _shown_place(place: str, name: str) -> str:
    """A path or URL that leads to a shard. Above its name, only `column=value` folders are cells."""
    steps, own = place.split("/"), name.count("/") + 1
    above = [_shown_folder(step) if "=" in step else file_without_cards(step) for step in steps[:-own]]
    return "/".join([*above, shown_name("/".join(steps[-own:]))])


def _shown_origin(entry: Mapping[str, Any]) -> dict[str, Any]:
    shown = {key: shown_name(entry[key]) for key in ("name", "member") if key in entry}
    shown |= {key: _shown_place(entry[key], entry["name"]) for key in ("url", "path") if key in entry}
    partition = {
        column: value if _PUBLIC_FOLDER.fullmatch(f"{column}={value}") else private(value)
        for column, value in entry.get("partition", {}).items()
    }
    return {**entry, **shown, **({"partition": partition} if partition else {})}


def shown_source(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record of `sources` from `origin_dict`, and perhaps of their `name`, as a report shows it."""
    shown = {**record, "sources": list(map(_shown_origin, record["sources"]))}
    if "name" in record:
        shown["name"] = shown_name(record["name"])
    if "patterns" in record:
        shown["patterns"] = _shown_origin(record["patterns"])
    return shown


def recorded_options(options: ReadOptions) -> dict[str, Any]:
    """Those that were given, as JSON holds them."""
    given = {name: getattr(options, name) for name in RECORDED_OPTIONS}
    return {name: _plain(value) for name, value in given.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float) else float(value)
