"""Turning what a user passes into an ordered list of shards."""

import glob
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, TypeVar

from amlfast.errors import OptionError, SourceError
from amlfast.messages import Message, Place
from amlfast.wording import printable

if TYPE_CHECKING:
    from amlfast.sources.remote import Remote

AnyPath = TypeVar("AnyPath", bound=PurePath)
OneSource = str | os.PathLike[str] | IO[bytes]
Source = OneSource | Iterable[OneSource]

_PACKING = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz|zip)", re.IGNORECASE)
_HIDDEN = re.compile("(^|/)[._]")
_TABLE_NAME = re.compile(rf"(\.[ct]sv|(?=\.zip$))({_PACKING.pattern})?$", re.IGNORECASE)


@dataclass(frozen=True)
class Shard:
    """One file or stream. Exactly one of `path`, `stream` and `remote` is set."""

    name: str
    path: Path | None = None
    # The member of the zip archive at `path`, if the user named one.
    member: str | None = None
    stream: IO[bytes] | None = None
    # Where the stream stood when it was passed, if it can go back there.
    start: int | None = None
    remote: "Remote | None" = None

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
        except (OSError, ValueError):
            return None
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    @property
    def can_reread(self) -> bool:
        return self.size is not None or self.start is not None or self.remote is not None


def unreadable(name: str, error: Exception) -> SourceError:
    reason = getattr(error, "strerror", None) or error
    message = Message("{place} cannot be read: {reason}.", place=Place(name), reason=reason)
    return SourceError(message, kind="unreadable")


def _absolute(path: str | Path) -> Path:
    """Making a `Path` takes a tenth as long as scanning a small shard, so one that will do is kept."""
    if isinstance(path, Path) and path.is_absolute() and ".." not in path.parts:
        return path
    return Path(os.path.abspath(path))


def is_table_name(name: str) -> bool:
    """Whether a file in a folder or archive is a CSV file, and not a tool's marker or a hidden copy."""
    return not _HIDDEN.search(name) and bool(_TABLE_NAME.search(name))


def find_shards(source: Source, storage_options: Mapping[str, Any] | None = None) -> list[Shard]:
    """A list keeps its order. A folder or glob is sorted by name, with numbers in numeric order."""
    # A data frame is iterable, but what it gives are not paths.
    single = isinstance(source, str | bytes | os.PathLike) or any(
        hasattr(source, member) for member in ("read", "columns")
    )
    parts: list[Any] = list(source) if not single and isinstance(source, Iterable) else [source]
    if not parts:
        raise OptionError("The list of sources is empty.")
    if isinstance(source, set | frozenset):
        raise OptionError("The order of shards decides the sample, and a set has none. Pass a list.")
    return [shard for part in parts for shard in _expand(part, storage_options)]


def _expand(part: Any, storage_options: Mapping[str, Any] | None) -> list[Shard]:
    if isinstance(part, str) and part == "-":
        part = sys.stdin
    if hasattr(part, "read"):
        return [_of_stream(part)]
    if not isinstance(part, str | os.PathLike):
        raise OptionError(
            f"A source is a path, a binary file object or a list of those, not {type(part).__name__}."
        )
    text = os.fspath(part).removeprefix("file://")
    if is_url(text):
        return _of_url(text, storage_options)
    path = Path(os.path.expanduser(text))
    if text and os.path.isdir(path):
        depth = len(path.parts)
        found = [file for file in path.rglob("*") if is_table_name("/".join(file.parts[depth:]))]
        return _in_order(found, f"The folder {printable(text)} holds no .csv or .tsv file. Pass a glob.")
    if text and os.path.exists(path):
        return [Shard(path.name, path)]
    for archive in filter(os.path.isfile, path.parents):
        member = path.relative_to(archive).as_posix()
        return [Shard(f"{archive.name}/{member}", archive, member)]
    found = [Path(name) for name in glob.glob(str(path), recursive=True)] if "\0" not in text else []
    return _in_order(found, f"{printable(text)}: there is no such file.")


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.:-]+://", text))


def _of_url(url: str, storage_options: Mapping[str, Any] | None) -> list[Shard]:
    from amlfast.sources.remote import find_objects, without_secrets

    found, is_folder = find_objects(url, storage_options)
    objects = {
        PurePosixPath(name): each for name, each in found.items() if not is_folder or is_table_name(name)
    }
    problem = "holds no .csv or .tsv file. Pass a glob" if is_folder else "matches no object"
    return [
        Shard(name, remote=objects[path])
        for name, path in _named(list(objects), f"{printable(without_secrets(url))} {problem}.")
    ]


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
    except (AttributeError, OSError, ValueError):
        return Shard(name, stream=stream)


def _likely_copies(files: list[AnyPath]) -> Iterator[tuple[AnyPath, AnyPath]]:
    """Pairs of which one could be the other unpacked. A zip's name says nothing of its member's."""
    zips = {file.suffix.lower() == ".zip": file for file in files}
    if len(zips) == 2:
        yield zips[True], zips[False]
    unpacked: dict[str, AnyPath] = {}
    for file in files:
        stem, ending = os.path.splitext(file)
        twin = unpacked.setdefault(stem if _PACKING.fullmatch(ending) else stem + ending, file)
        if twin is not file and twin != file:
            yield twin, file


def _in_order(paths: list[Path], if_none: str) -> list[Shard]:
    files = [_absolute(path) for path in paths if not os.path.isdir(path)]
    return [Shard(name, file) for name, file in _named(files, if_none)]


def _named(paths: list[AnyPath], if_none: str) -> list[tuple[str, AnyPath]]:
    """The paths in order, each with its name below the folder that holds them all."""

    def key(path: AnyPath) -> tuple[list[str | int], str]:
        runs = re.split("([0-9]+)", path.as_posix())
        return [int(run) if index % 2 else run for index, run in enumerate(runs)], path.as_posix()

    files = sorted(paths, key=key)
    if not files:
        raise SourceError(if_none)
    for one, other in _likely_copies(files):
        raise SourceError(
            f"{printable(one.name)} and {printable(other.name)} may hold the same rows, which "
            "would count twice. Pass a list or a narrower glob."
        )
    levels = zip(*(file.parts[:-1] for file in files), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [("/".join(file.parts[depth:]), file) for file in files]
