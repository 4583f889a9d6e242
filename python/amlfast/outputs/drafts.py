"""Putting several files or folders in place as one step.

A write locks each target, and writes a hidden draft beside it. When all drafts are whole it writes a mark,
and then renames them. Whoever holds the locks next, be it the same call after Ctrl-C or a later one after a
kill, settles what is left: with the mark the drafts take their places, and without it they are removed.
"""

import contextlib
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from amlfast.outputs.locks import locked, name_from

# For Linux's renameat2.
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _beside(target: Path, ending: str) -> Path:
    # Some file systems take "A" and "a" for one name.
    name = hashlib.sha256(os.fsencode(target.name.casefold())).hexdigest()[:16]
    return target.with_name(f".amlfast-{name}.{ending}")


def draft_of(target: Path) -> Path:
    return _beside(target, "tmp")


@contextlib.contextmanager
def holding(targets: Sequence[Path], *, wait: bool = True) -> Iterator[None]:
    """Keep other writers from `targets`, and settle their drafts before and after."""
    held = set(targets)
    while True:
        with contextlib.ExitStack() as stack:
            # In one order, so that no two writers wait for each other.
            paths = sorted({_beside(target, "lock") for target in held})
            locks = [stack.enter_context(locked(path, wait=wait)) for path in paths]
            if others := {target for lock in locks for target in lock.targets()} - held:
                held |= others
                continue
            try:
                _settle(held)
                for lock in locks:
                    lock.note(sorted(held))
                yield
            finally:
                _settle(held)
                for lock in locks:
                    lock.note([])
            return


def recover(target: Path) -> None:
    """Before a read: wait for a write of `target` that is under way, or settle one that was killed."""
    if os.path.exists(_beside(target, "lock")):
        with contextlib.suppress(OSError), holding([target]):
            pass


def sweep(folder: Path) -> None:
    """Settle every killed write in `folder`."""
    for path in folder.glob(".amlfast-*.lock"):
        with contextlib.suppress(OSError):
            with locked(path, wait=False) as lock:
                targets = lock.targets()
                if not targets:
                    lock.note([])
            with holding(targets, wait=False):
                pass


def commit(targets: Sequence[Path]) -> None:
    """Put each draft in its place. If one cannot be, put back what was there."""
    before = {target: _stamp(target) for target in targets}
    if len(targets) > 1:
        for target in filter(os.path.isfile, targets):
            _keep_old(target)
    mark = _beside(targets[0], "ready")
    mark.write_text(json.dumps({name_from(mark.parent, target): before[target] for target in targets}))
    try:
        for target in targets:
            _place(target)
    except OSError:
        mark.unlink()
        for target in targets:
            if _stamp(target) == before[target]:
                continue
            if before[target] is None:
                target.unlink()
            else:
                _beside(target, "old").replace(target)
        raise


def _settle(targets: Collection[Path]) -> None:
    for mark in (_beside(target, "ready") for target in targets):
        try:
            stamps = json.loads(mark.read_bytes())
        except FileNotFoundError, ValueError:
            continue
        for name, stamp in stamps.items():
            target = mark.parent / name
            # What has changed since the mark is either placed already, or the user's own work.
            if target in targets and draft_of(target).exists() and _stamp(target) in (stamp, None):
                _place(target)
    for ending in ("ready", "tmp", "old"):
        for target in targets:
            _remove(_beside(target, ending))


def _stamp(target: Path) -> list[int] | None:
    try:
        status = target.stat()
    except FileNotFoundError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def _keep_old(target: Path) -> None:
    try:
        os.link(target, _beside(target, "old"))
    except OSError:
        shutil.copy2(target, _beside(target, "old"))


def _place(target: Path) -> None:
    draft = draft_of(target)
    if target.is_dir():
        if _exchanged(draft, target):
            return
        target.rename(_beside(target, "old"))
    draft.replace(target)


def _exchanged(one: Path, other: Path) -> bool:
    """Swap two folders with no moment at which either is missing, where the system can."""
    if sys.platform != "linux":
        return False
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None)
    return swap is not None and not swap(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
