"""Writing files so that each appears whole or not at all, and never in place of an input."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from amlfast.errors import OutputError
from amlfast.wording import printable

StrPath = str | os.PathLike[str]
_DATA = rb"\s*[^\n]*[,;\t|{\[]"


def check_target(path: StrPath, protect: Iterable[StrPath] = (), own: bytes = b"") -> None:
    """Refuse a path that cannot be written, or that is one of `protect` under any name.

    A table or a JSON document is replaced only if it is an earlier output of the same kind, whose
    start matches the pattern `own`.
    """
    target, shown = Path(path).expanduser(), printable(os.fspath(path))
    if not os.path.isdir(target.parent):
        raise OutputError(f"Cannot write {shown}: its folder does not exist. Create it first.")
    if not os.path.exists(target):
        return
    if not target.is_file():
        raise OutputError(f"Cannot write {shown}: it is a folder or a device. Name an ordinary file.")
    if any(os.path.exists(kept) and target.samefile(kept) for kept in protect):
        raise OutputError(f"Cannot write {shown}: it is an input of this result. Choose another name.")
    with contextlib.suppress(OSError), open(target, "rb") as file:
        if re.match(_DATA, start := file.read(1 << 20)) and not re.match(own, start, re.DOTALL):
            raise OutputError(
                f"Cannot write {shown}: it holds data of another kind. Choose another name, or "
                "delete it first."
            )


@contextlib.contextmanager
def atomic_files(paths: Sequence[StrPath], protect: Sequence[StrPath] = ()) -> Iterator[list[BinaryIO]]:
    """Yield one open draft per path. None takes its place until all are safely on the disk."""
    for path in paths:
        check_target(path, protect)
    targets = [Path(path).expanduser().resolve() for path in paths]
    drafts = [target.with_name(f".amlfast-{os.urandom(6).hex()}.tmp") for target in targets]
    try:
        with contextlib.ExitStack() as stack:
            files: list[BinaryIO] = [stack.enter_context(open(draft, "xb")) for draft in drafts]
            for draft, target in zip(drafts, targets, strict=True):
                if target.exists():
                    shutil.copymode(target, draft)
            yield files
            for file in files:
                file.flush()
                os.fsync(file.fileno())
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)
    except OSError as error:
        raise OutputError(
            f"Cannot write {printable(os.fspath(paths[0]))}: {error.strerror or error}."
        ) from error
    finally:
        for draft in drafts:
            with contextlib.suppress(OSError):
                draft.unlink()


@contextlib.contextmanager
def atomic_file(path: StrPath, protect: Sequence[StrPath] = ()) -> Iterator[BinaryIO]:
    """`atomic_files` for a single path."""
    with atomic_files([path], protect) as (file,):
        yield file
