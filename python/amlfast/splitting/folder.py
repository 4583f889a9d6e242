"""A folder that appears whole or not at all, and never at the cost of a file of the user's."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from amlfast.errors import OutputError
from amlfast.messages import Message
from amlfast.outputs.atomic import StrPath
from amlfast.schemas.sidecar import MANIFEST_NAME, read_sidecar
from amlfast.wording import listed, printable


@contextlib.contextmanager
def atomic_folder(folder: StrPath, overwrite: bool, protect: Sequence[Path]) -> Iterator[Path]:
    """Yield an empty draft beside `folder`, which takes its place if all goes well."""
    target, shown = Path(folder).expanduser().resolve(), printable(os.fspath(folder))
    draft, old = (target.parent / f".amlfast-{os.urandom(6).hex()}.tmp" for _ in range(2))
    try:
        _replaceable(target, shown, overwrite, protect)
        draft.mkdir()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        # Much time has passed, so look again.
        names = _replaceable(target, shown, overwrite, protect)
        try:
            if target.exists():
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
        with contextlib.suppress(OSError):
            for name in names:
                (old / name).unlink()
            old.rmdir()
    except OSError as error:
        raise cannot_write(shown, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def cannot_write(shown: str, error: OSError) -> OutputError:
    return OutputError(f"Cannot write {shown}: {error.strerror or error}.")


def _replaceable(target: Path, shown: str, overwrite: bool, protect: Sequence[Path]) -> list[str]:
    """The files in `target`, if they may go."""

    def refusal(why: str) -> OutputError:
        return OutputError(f"Cannot write {shown}: {why}")

    if not target.parent.is_dir():
        raise refusal("the folder above it does not exist. Create that first.")
    if not target.exists():
        return []
    if not target.is_dir():
        raise refusal("it is a file. Name a new folder.")
    if os.path.ismount(target) or target.samefile("."):
        raise refusal("the current folder, or a mount point, cannot be replaced. Name a new folder in it.")
    if not (names := sorted(os.listdir(target))):
        return []
    if any(file.resolve().parent == target for file in protect):
        raise refusal("it holds the source. Name a new folder.")
    record = read_sidecar(target)
    if others := [
        name for name in names if not (record and (name == MANIFEST_NAME or record.wrote(target / name)))
    ]:
        raise refusal(f"it holds {listed(others, 5)}, which no split left so. Name a new or empty folder.")
    if not overwrite:
        raise OutputError(
            Message(
                "Cannot write {shown}: it holds an earlier split. Name a new folder, "
                "or pass {overwrite:True}.",
                shown=shown,
            )
        )
    return names
