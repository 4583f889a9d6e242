"""Turning what a user passes into an ordered list of shards."""

import io
import os
import re
import stat
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, Protocol

from amlfast.errors import OptionError, SourceError
from amlfast.messages import Message, Place
from amlfast.sources.listing import Disk, Entry, list_folder, list_glob, unreadable
from amlfast.sources.names import Partition, natural_order, partition_of
from amlfast.wording import listed, printable

if TYPE_CHECKING:
    from amlfast.sources.remote import Remote


class Frame(Protocol):
    """A pandas or Polars frame, an Arrow table or reader, a DuckDB relation: whatever has Arrow's stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class LazyFrame(Protocol):
    """A query of Polars."""

    def collect_batches(self) -> Iterable[Frame]: ...


def is_frame(given: object) -> bool:
    """A series has the stream too, but is one column, such as a list of paths."""
    kind = type(given)
    return (hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "collect_batches")) and not hasattr(
        kind, "to_frame"
    )


OneSource = str | os.PathLike[str] | IO[bytes] | Frame | LazyFrame
Source = OneSource | Iterable[OneSource]


@dataclass(frozen=True)
class Shard:
    """One file, stream or data frame. Exactly one of `path`, `stream`, `remote` and `frame` is set."""

    name: str
    path: Path | None = None
    # The member of the zip archive at `path` or `remote`, if the user named one.
    member: str | None = None
    stream: IO[bytes] | None = None
    # Where the stream stood when it was passed, if it can go back there.
    start: int | None = None
    remote: Remote | None = None
    # Its `column=value` folders, by the rule of `find_shards`.
    partition: Partition = ()
    frame: Frame | LazyFrame | None = field(default=None, compare=False, repr=False)

    @property
    def shown(self) -> str:
        return printable(self.name)

    def error(self, kind: str, template: str, **values: object) -> SourceError:
        """An error about this shard, which is `{place}` in the template of its `Message`."""
        return SourceError(Message(template, place=Place(self.name), **values), kind=kind)

    @cached_property
    def file(self) -> Path | None:
        """Where the shard is on disk, if that is known."""
        if self.stream is getattr(sys.stdin, "buffer", False):
            return Path("/dev/stdin")
        name = self.path or getattr(self.stream, "name", None)
        return _absolute(name) if isinstance(name, str | Path) else None

    @property
    def size(self) -> int | None:
        """Its bytes as stored, if it is a file or object that can be read from any offset."""
        if self.remote:
            return self.remote.size
        try:
            status = os.stat(self.path or "")
        except OSError, ValueError:
            return None
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    @property
    def can_reread(self) -> bool:
        return self.size is not None or self.start is not None or self.remote is not None


def _absolute(path: str | Path) -> Path:
    """Making a `Path` takes a tenth as long as scanning a small shard, so one that will do is kept."""
    if isinstance(path, Path) and path.is_absolute() and ".." not in path.parts:
        return path
    return Path(os.path.abspath(path))


def find_shards(
    source: Source, storage_options: Mapping[str, Any] | None = None, recorded: Sequence[Partition] = ()
) -> list[Shard]:
    """A list keeps its order. A folder or glob is sorted by name, with numbers in numeric order.

    A file or folder named alone is a whole table, as in Spark, so only `column=value` folders below it
    are columns. In a list or a glob all that the paths spell out are, as in DuckDB and pyarrow.
    A `Shard` that was found earlier stands for itself. With the partitions that a manifest has `recorded`,
    shards have the columns that they had then, however they are named now.
    """
    # A data frame is iterable, but what it gives are not paths.
    single = (
        is_frame(source)
        or isinstance(source, str | bytes | os.PathLike)
        or any(hasattr(source, member) for member in ("read", "columns"))
    )
    parts: list[Any] = list(source) if not single and isinstance(source, Iterable) else [source]
    if not parts:
        raise OptionError("The list of sources is empty.")
    if isinstance(source, set | frozenset):
        raise OptionError("The order of shards decides the sample, and a set has none. Pass a list.")
    shards = [shard for part in parts for shard in _expand(part, storage_options, alone=single)]
    if len(recorded) == len(shards):
        shards = list(map(_as_recorded, shards, recorded, strict=False))
    _refuse_repeats(shards)
    _refuse_unlike_partitions(shards)
    return shards


def _as_recorded(shard: Shard, recorded: Partition) -> Shard:
    now = dict(shard.partition)
    return replace(shard, partition=tuple((column, now.get(column, value)) for column, value in recorded))


def _expand(part: Any, storage_options: Mapping[str, Any] | None, alone: bool) -> list[Shard]:
    if isinstance(part, Shard):
        return [part]
    if is_frame(part):
        return [Shard("the data frame", frame=part)]
    if isinstance(part, str) and part == "-":
        part = sys.stdin
    if hasattr(part, "read") and hasattr(type(part), "schema"):
        raise OptionError(
            f"A {type(part).__name__} is no source. Pass its path, or the table that its read() gives."
        )
    if hasattr(part, "read"):
        return [_of_stream(part)]
    if not isinstance(part, str | os.PathLike):
        raise OptionError(
            f"A source is a path, a binary file object, a frame or a list of them, not {type(part).__name__}."
        )
    text = os.fspath(part).removeprefix("file://")
    return _of_url(text, storage_options, alone) if is_url(text) else _of_path(text, alone)


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.:-]+://", text))


def _of_path(text: str, alone: bool) -> list[Shard]:
    path = Path(os.path.expanduser(text))
    try:
        is_folder = stat.S_ISDIR(os.stat(path if text else "").st_mode)
    except PermissionError as error:
        raise unreadable(text, error) from error
    except OSError, ValueError:
        for archive in filter(os.path.isfile, path.parents):
            member = path.relative_to(archive).as_posix()
            partition = _partition(Entry(str(path), ()), alone)
            return [Shard(f"{archive.name}/{member}", archive, member, partition=partition)]
        files, alone = list_glob(Disk(), path.as_posix(), text), False
    else:
        if not is_folder:
            return [Shard(path.name, path, partition=_partition(Entry(str(path), ()), alone))]
        files = list_folder(Disk(), path.as_posix(), text)
    if not files:
        raise SourceError(Message("{place}: there is no such file.", place=Place(text)), kind="not_found")
    by_path = {os.path.abspath(file.path).replace(os.sep, "/"): file for file in files}
    return [
        Shard(name, Path(place), partition=_partition(by_path[place], alone))
        for name, place in _in_order(by_path)
    ]


def _of_url(url: str, storage_options: Mapping[str, Any] | None, alone: bool) -> list[Shard]:
    from amlfast.sources.stores import Store

    store = Store(url, storage_options)
    if found := store.zip_member():
        archive, member = found
        name = PurePosixPath(store.without_query(archive.path)).name
        return [Shard(f"{name}/{member}", member=member, remote=archive)]
    # Any part of a web address may be a secret, as in `/token=abc/`, so only what lies below it counts.
    alone = store.is_web or (alone and store.is_exact())
    if not store.is_exact():
        files = list_glob(store, store.path, store.shown)
    elif store.info(store.path)["type"] == "directory":
        files = list_folder(store, store.path, store.shown)
    else:
        name = PurePosixPath(store.without_query(store.url_of(store.path))).name
        partition = _partition(Entry(store.without_query(store.path), ()), alone)
        return [Shard(name, remote=store.object_at(store.path), partition=partition)]
    if not files:
        raise SourceError(Message("{place} matches no object.", place=Place(store.shown)), kind="not_found")
    by_url = {store.url_of(file.path): file for file in files}
    return [
        Shard(name, remote=store.object_at(by_url[place].path), partition=_partition(by_url[place], alone))
        for name, place in _in_order(by_url)
    ]


def _partition(file: Entry, alone: bool) -> Partition:
    steps = file.steps if alone else os.path.normpath(file.path).split(os.sep)
    return partition_of(steps[:-1])


def _of_stream(stream: Any) -> Shard:
    if isinstance(stream, io.TextIOBase) and stream is not sys.stdin:
        raise OptionError('The file object is in text mode. Open it with "rb", or use io.BytesIO.')
    if stream is sys.stdin:
        name, stream = "standard input", stream.buffer
    else:
        path = getattr(stream, "name", None)
        name = os.path.basename(path) if path and isinstance(path, str) else "the stream"
    try:
        return Shard(name, stream=stream, start=stream.tell() if stream.seekable() else None)
    except AttributeError, OSError, ValueError:
        return Shard(name, stream=stream)


def _in_order(paths: Iterable[str]) -> list[tuple[str, str]]:
    """The paths in order, each after its name below the folder that holds them all."""
    ordered = sorted(paths, key=natural_order)
    levels = zip(*(path.split("/")[:-1] for path in ordered), strict=False)
    depth = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [(path.split("/", depth)[-1], path) for path in ordered]


def _identity(shard: Shard) -> Hashable:
    """What all names of one file share."""
    if shard.remote:
        # The options tell servers apart, where the path holds no host.
        filesystem = shard.remote.filesystem
        return filesystem.protocol, repr(filesystem.storage_options), shard.remote.path, shard.member
    if shard.path is None:
        return id(shard.stream or shard.frame)
    try:
        status = os.stat(shard.path)
    except OSError as error:
        raise unreadable(shard.name, error) from error
    # Some network drives number no files.
    return status.st_dev, status.st_ino or os.path.realpath(shard.path), shard.member


def _refuse_repeats(shards: Sequence[Shard]) -> None:
    seen: dict[Hashable, Shard] = {}
    for shard in shards:
        if (identity := _identity(shard)) in seen:
            raise shard.error(
                "counted_twice",
                "{place} and {first} are the same file, whose rows would count twice. "
                "Pass a list or a glob that names it once.",
                first=seen[identity].shown,
            )
        seen[identity] = shard


def _refuse_unlike_partitions(shards: Sequence[Shard]) -> None:
    expected = [column for column, _ in shards[0].partition]
    if len(set(expected)) < len(expected):
        raise shards[0].error(
            "partitions",
            "{place} lies in two folders for one column: {columns}. Name a folder further down, alone.",
            columns=listed(expected),
        )
    for shard in shards:
        if (columns := [column for column, _ in shard.partition]) != expected:
            raise shard.error(
                "partitions",
                "{place} and {first} differ in the columns that their folders name: {columns} against "
                "{expected}. Pass files of one layout, or move them into one.",
                first=shards[0].shown,
                columns=listed(columns) or "none",
                expected=listed(expected) or "none",
            )
