"""Listing the files of a folder or glob, by one rule for disks and object stores.

`glob`, `pathlib` and fsspec pass over a folder that they cannot read, and its rows would vanish.
So the walk is done here, over a `Tree` that only lists one folder, and raises if it cannot.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple, Protocol

from amlfast.errors import SourceError
from amlfast.messages import Message, Place
from amlfast.sources import names
from amlfast.wording import listed, quoted

WILDCARD = re.compile(r"[*?\[]")
_MANIFEST, _MANIFEST_BYTES = "manifest.json", 64 << 20
_HEADER_BYTES = 4096
# The folder that marks each format of table, and the ending of a file in it.
_TABLE_LOGS = {
    "_delta_log": ("Delta", ""),
    ".hoodie": ("Hudi", ""),
    "metadata": ("Iceberg", ".metadata.json"),
}
# Hudi's files may lie below a year, a month and a day. At a URL, each root that is tried costs requests.
_TABLE_DEPTH, _ROOTS_TRIED = 4, 32


class Entry(NamedTuple):
    """A file or folder."""

    path: str
    # The names that lead to it from the folder that was listed, its own last.
    steps: tuple[str, ...]
    is_folder: bool = False


class Tree(Protocol):
    """A file system. Its paths have forward slashes."""

    def is_folder(self, path: str) -> bool: ...

    def entries(self, folder: str, deep: bool, prefix: str) -> list[Entry]:
        """What `folder` holds, or a `SourceError`.

        To save requests, it may give all files below in place of subfolders if `deep` is set, and
        may leave out names that do not start with `prefix`.
        """

    def read(self, path: str, size: int) -> bytes:
        """The first `size` bytes of a file."""


class Disk:
    """The local `Tree`. It follows links, but not one that leads back to a folder above it."""

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def entries(self, folder: str, deep: bool, prefix: str) -> list[Entry]:
        try:
            with os.scandir(folder or ".") as children:
                return [
                    Entry(child.path, (child.name,), _may_be_folder(child))
                    for child in children
                    if not (child.is_symlink() and _is_loop(Path(child.path).absolute()))
                ]
        except OSError as error:
            raise unreadable(folder, error) from error

    def read(self, path: str, size: int) -> bytes:
        try:
            with open(path, "rb") as file:
                return file.read(size)
        except OSError as error:
            raise unreadable(path, error) from error


def _may_be_folder(child: os.DirEntry[str]) -> bool:
    """A broken link may stand for a folder of shards, so it is listed as one, which fails."""
    return (child.is_symlink() and not os.path.exists(child)) or child.is_dir()


def _is_loop(link: Path) -> bool:
    target = os.path.realpath(link)
    return os.path.isdir(target) and any(folder.resolve().is_relative_to(target) for folder in link.parents)


def unreadable(name: str, error: Exception) -> SourceError:
    """The error for a file or folder that the system would not read."""
    reason = getattr(error, "strerror", None) or error
    message = Message("{place} cannot be read: {reason}.", place=Place(name), reason=reason)
    return SourceError(message, kind="unreadable")


def list_folder(tree: Tree, folder: str, shown: str) -> list[Entry]:
    """The shards at any depth below `folder`. They must have one ending, or it is unclear which are."""
    seen = list(_walk(tree, folder, None))
    files = [file for file in seen if names.is_table(file.steps)]
    if not files:
        message = Message("The folder {place} holds no .csv or other table. Pass a glob.", place=Place(shown))
        raise SourceError(message, kind="not_found")
    _refuse_versioned_table(tree, files, shown)
    _refuse_hidden_tables(files, shown)
    _refuse_mixed_endings([*files, *_with_a_notes_ending(tree, files[0], seen)], shown)
    _refuse_split_among_others(tree, files, seen, shown)
    return files


def list_glob(tree: Tree, glob: str, shown: str) -> list[Entry]:
    """The files that `glob` matches. Their steps start at its first wildcard."""
    root, pattern = _split_glob(tree, glob)
    if not pattern or (root and not tree.is_folder(root)):
        return []
    seen = list(_walk(tree, root, pattern))
    matches = [file for file in seen if _selects(pattern, file.steps)]
    # `out/*` does not mean `_SUCCESS`, but `notes.*` means what it says.
    files = [file for file in matches if names.may_hold_rows(file.steps[-1])] or matches
    _refuse_versioned_table(tree, files, shown)
    if files and (doubtful := _with_a_notes_ending(tree, files[0], sorted({*matches} - {*files}))):
        _refuse_mixed_endings([*files, *doubtful], shown)
    if any(names.ending(file.steps[-1]) == names.PARQUET for file in files):
        _refuse_mixed_endings(files, shown)
    _refuse_split_among_others(tree, files, seen, shown)
    return files


def _split_glob(tree: Tree, glob: str) -> tuple[str, list[str]]:
    """The folder where matching starts, and the rest. A folder named `2022 [old]` is no wildcard."""
    root, pattern = "", glob.split("/")
    while pattern and (not WILDCARD.search(pattern[0]) or tree.is_folder(root + pattern[0])):
        root += pattern.pop(0) + "/"
    if pattern[-1:] == ["**"]:
        pattern.append("*")
    return root, [step for step in pattern if step]


def _walk(
    tree: Tree, folder: str, pattern: Sequence[str] | None, above: tuple[str, ...] = ()
) -> Iterator[Entry]:
    """The files of `folder`, and of every folder below it in which `pattern` could select one."""
    prefix = WILDCARD.split(pattern[0])[0] if pattern and not above else ""
    for entry in tree.entries(folder, pattern is None or "**" in pattern, prefix):
        steps = above + entry.steps
        if not entry.is_folder:
            yield Entry(entry.path, steps)
        elif _selects(pattern, steps, is_folder=True):
            yield from _walk(tree, entry.path, pattern, steps)


def _selects(pattern: Sequence[str] | None, steps: Sequence[str], is_folder: bool = False) -> bool:
    """Whether a file matches, or a folder could hold one that does. None selects all that may be a table."""
    if pattern is None:
        return all(map(names.may_hold_tables, steps)) if is_folder else names.is_table(steps)
    if not steps:
        return is_folder
    wanted, name = pattern[0], steps[0]
    if wanted == "**":
        goes_deeper = names.may_hold_tables(name) and _selects(pattern, steps[1:], is_folder)
        return goes_deeper or _selects(pattern[1:], steps, is_folder)
    if (name.startswith(".") and not wanted.startswith(".")) or not (name == wanted or fnmatch(name, wanted)):
        return False
    if len(pattern) > 1:
        return _selects(pattern[1:], steps[1:], is_folder)
    if is_folder or len(steps) > 1:
        return names.is_table_folder(name) and _selects(None, steps[1:], is_folder)
    return True


def _examples(files: Sequence[Entry]) -> str:
    return listed(sorted(("/".join(file.steps) for file in files), key=names.natural_order), 3)


def _refuse_hidden_tables(files: Sequence[Entry], shown: str) -> None:
    """Spark passes over such names and other tools read them, so either choice would surprise."""
    if hidden := [file for file in files if any(map(names.is_hidden, file.steps))]:
        message = Message(
            "{place} holds {hidden}, which may be rows, but a leading _ or . hides a name from Spark. Rename "
            "them to read them. To leave them out, move them away or pass a list of the other files.",
            place=Place(shown),
            hidden=_examples(hidden),
        )
        raise SourceError(message, kind="hidden_shards")


def _with_a_notes_ending(tree: Tree, shard: Entry, seen: Sequence[Entry]) -> list[Entry]:
    """Files such as `march.log` that have the header of `shard`. One of each ending is looked at."""
    visible = (file for file in seen if not any(map(names.is_hidden, file.steps)))
    others = (file for file in visible if not (names.is_table(file.steps) or names.is_note(file.steps[-1])))
    notes = {names.ending(file.steps[-1]): file for file in others}

    def first_line(file: Entry) -> list[bytes]:
        try:
            return tree.read(file.path, _HEADER_BYTES).splitlines()[:1]
        except SourceError:
            return []

    header = first_line(shard) if notes else []
    return [note for note in notes.values() if any(header) and first_line(note) == header]


def _refuse_mixed_endings(files: Sequence[Entry], shown: str) -> None:
    by_ending: dict[str, list[Entry]] = {}
    for file in files:
        by_ending.setdefault(names.ending(file.steps[-1]), []).append(file)
    if len(by_ending) > 1:
        message = Message(
            "{place} holds files of several kinds, so it is unclear which are shards: {kinds}. "
            "Pass a glob or a list of those to read, all CSV or all Parquet.",
            place=Place(shown),
            kinds="; ".join(_examples(by_ending[ending]) for ending in sorted(by_ending)),
        )
        raise SourceError(message, kind="mixed_shards")


def _refuse_split_among_others(tree: Tree, files: Sequence[Entry], seen: Sequence[Entry], shown: str) -> None:
    folders = {file.steps[:-1] for file in files}
    if len(folders) < 2:
        return
    for manifest in seen:
        folder = manifest.steps[:-1]
        if manifest.steps[-1] == _MANIFEST and folder in folders and _describes_split(tree, manifest.path):
            message = Message(
                "{place} holds the parts of a split ({parts}) and other files ({others}), so rows may "
                "count twice. Name the files to read, or move the split's folder elsewhere.",
                place=Place(shown),
                parts=_examples([file for file in files if file.steps[:-1] == folder]),
                others=_examples([file for file in files if file.steps[:-1] != folder]),
            )
            raise SourceError(message, kind="counted_twice")


def _refuse_versioned_table(tree: Tree, files: Sequence[Entry], shown: str) -> None:
    """A glob or a subfolder reaches the table's stale files too, so the folders above are looked at."""
    folders = {
        file.path.rpartition("/")[0] or "." for file in files if names.ending(file.steps[-1]) == names.PARQUET
    }
    if isinstance(tree, Disk):
        folders = {Path(os.path.abspath(folder)).as_posix() for folder in folders}
    roots = {root for folder in folders for root in _possible_roots(folder)}
    for root in sorted(roots, key=lambda root: (root.count("/"), root))[:_ROOTS_TRIED]:
        for log, (table, ending) in _TABLE_LOGS.items():
            if _has_file(tree, f"{root}/{log}", ending):
                message = Message(
                    "{place} reads the files of the {table} table {root}, which keep rows that were since "
                    "changed or deleted. Open it with a reader of that format, such as DuckDB, and pass the "
                    "result.",
                    place=Place(shown),
                    table=table,
                    root=quoted(root.rpartition("/")[2]),
                )
                raise SourceError(message, kind="counted_twice")


def _possible_roots(folder: str) -> list[str]:
    """The folder and the nearest above it, but for `column=value` folders."""
    steps = folder.split("/")
    first = 3 if "://" in folder else 1
    depths = (at for at in range(len(steps), first - 1, -1) if not names.partition_of(steps[at - 1 : at]))
    return ["/".join(steps[:depth]) for depth in depths][:_TABLE_DEPTH]


def _has_file(tree: Tree, folder: str, ending: str) -> bool:
    try:
        entries = tree.entries(folder, False, "") if tree.is_folder(folder) else []
    except SourceError:
        return False
    return any(entry.path.endswith(ending) for entry in entries)


def _describes_split(tree: Tree, manifest: str) -> bool:
    try:
        document = json.loads(tree.read(manifest, _MANIFEST_BYTES))
    except ValueError, RecursionError:
        return False
    return isinstance(document, dict) and document.get("report") == "split"
