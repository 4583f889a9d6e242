"""A folder that appears whole or not at all, and never at the cost of a file of the user's."""

import codecs
import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from isal.isal_zlib import crc32

from amlfast.errors import OutputError
from amlfast.outputs import drafts
from amlfast.outputs.atomic import claimed
from amlfast.outputs.receipts import keep_receipt
from amlfast.outputs.rule import Output, StrPath, check_output
from amlfast.schemas.sidecar import MANIFEST_NAME, Sidecar, read_sidecar
from amlfast.wording import listed

_KIND = "split"
# What Finder and Explorer leave in any folder that they have shown.
_VIEW_FILES = {".DS_Store", "Thumbs.db"}
_BLOCK_BYTES = 1 << 20


@contextlib.contextmanager
def atomic_folder(folder: StrPath, overwrite: bool, protect: Sequence[Path]) -> Iterator[Path]:
    """Yield an empty draft beside `folder`, for the parts and their manifest. It then takes its place."""
    output = Output(folder, _KIND)
    check = functools.partial(_check_folder, protect=protect, overwrite=overwrite)
    _check_place(output)
    with claimed([output], check):
        draft = drafts.draft_of(output.target)
        draft.mkdir()
        if output.target.exists():
            shutil.copymode(output.target, draft)
        yield draft
        with open(draft / MANIFEST_NAME, "ab") as manifest:
            os.fsync(manifest.fileno())
        keep_receipt(draft / MANIFEST_NAME, _KIND)
        # Much time has passed, so look again.
        check(output)
        drafts.commit([output.target])


def cannot_write(shown: str, error: OSError) -> OutputError:
    return Output(shown, _KIND).failure(error)


def _check_place(output: Output) -> None:
    target = output.target
    if not os.path.isdir(target.parent):
        raise output.refusal("the folder above it does not exist. Create that first.")
    if not os.path.exists(target):
        return
    if not target.is_dir():
        raise output.refusal("it is a file. Name a new folder.")
    if os.path.ismount(target) or target.samefile("."):
        raise output.refusal(
            "the current folder, or a mount point, cannot be replaced. Name a new folder in it."
        )


def _check_folder(output: Output, protect: Sequence[Path], overwrite: bool) -> None:
    """The rule applies to each file of an earlier split. No file of the user's is ever removed."""
    _check_place(output)
    target = output.target
    if not target.exists() or not (names := sorted(set(os.listdir(target)) - _VIEW_FILES)):
        return
    if any(file.resolve().parent == target for file in protect):
        raise output.refusal("it holds the source. Name a new folder.")
    record = read_sidecar(target)
    others = [name for name in names if not record or name not in (MANIFEST_NAME, *record.sizes)]
    if others or not record:
        raise output.refusal(
            f"it holds {listed(others, 5)}, which no split left. Name a new or empty folder."
        )
    is_part = functools.partial(_is_unchanged_part, record)
    for name in names:
        proof = None if name == MANIFEST_NAME else is_part
        check_output(Output(Path(output.path, name), _KIND, proof), overwrite=overwrite)


def _is_unchanged_part(record: Sidecar, file: Path) -> bool:
    """By the manifest's CRC-32, which is of the content as UTF-8, and costs a split no second hash."""
    if not record.wrote(file):
        return False
    checksum = 0
    with open(file, "rb") as part:
        blocks: Iterator[bytes] = iter(functools.partial(part.read, _BLOCK_BYTES), b"")
        if encoding := record.conventions["encoding"]:
            blocks = map(str.encode, codecs.iterdecode(blocks, encoding, "replace"))
        for block in blocks:
            checksum = crc32(block, checksum)
    return any(
        (each["file"], each.get("crc32")) == (file.name, f"{checksum:08x}")
        for each in record.document["parts"]
    )
