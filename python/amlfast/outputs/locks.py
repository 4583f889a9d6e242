"""Lock files that go when their work is done.

A lock file lists the targets of the write that holds it. So one that is not empty, and that nobody holds,
marks a write that was killed.
"""

import contextlib
import importlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO


def name_from(folder: Path, target: Path) -> str:
    """A name for `target` that still holds if `folder` is moved with it."""
    return target.name if target.parent == folder else str(target)


class Lock:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._folder, self._file = path.parent, file

    def targets(self) -> list[Path]:
        self._file.seek(0)
        try:
            targets = [self._folder / name for name in json.loads(self._file.read())]
        except ValueError, TypeError:
            return []
        return [target for target in targets if os.path.isdir(target.parent)]

    def note(self, targets: Sequence[Path]) -> None:
        self._file.truncate(0)
        if targets:
            self._file.write(json.dumps([name_from(self._folder, each) for each in targets]).encode())


@contextlib.contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[Lock]:
    """Hold the lock file at `path`. Without `wait`, raise `OSError` unless it is sure to be free."""
    # The import is slow, and Ctrl-C in it must not leave the file behind.
    importlib.import_module("filelock")
    while True:
        with open(path, "a+b", buffering=0) as file, _exclusive(file.fileno(), wait):
            # The last holder may have removed it while this one waited.
            if not _is_at(path, file):
                continue
            try:
                yield Lock(path, file)
            finally:
                is_done = not os.fstat(file.fileno()).st_size
                if is_done and os.name != "nt":
                    path.unlink(missing_ok=True)
        # Windows removes only a file that nobody has open.
        if is_done and os.name == "nt":
            with contextlib.suppress(OSError):
                path.unlink()
        return


def _is_at(path: Path, file: BinaryIO) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(file.fileno()))
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def _exclusive(descriptor: int, wait: bool) -> Iterator[None]:
    import filelock

    try:
        is_held = filelock.lock_descriptor(descriptor, blocking=wait, poll_interval=0.005)
    except OSError:
        # Some network file systems have no locks. Writing must still work there.
        is_held = False
    if not is_held and not wait:
        raise BlockingIOError
    try:
        yield
    finally:
        if is_held:
            filelock.unlock_descriptor(descriptor)
