"""Saving a sample with its manifest, or an export of it."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from amlfast.outputs.atomic import StrPath, atomic_file, atomic_files, check_target
from amlfast.sampling import formats
from amlfast.sampling.manifest import Manifest, manifest_path
from amlfast.scan.batch import Row


def check_sample_path(path: StrPath, protect: Sequence[StrPath], *, blind: bool) -> None:
    """Refuse now what `Sample.save` would. Above all, no judge's answers may be lost."""
    form = formats.format_of(path)
    if blind:
        own = rb"(?!.*\bpredicted\b).*\bcase-[0-9a-f]{16}"
    elif form == "csv":
        own = rb"\W*id\W(?![^\n]*\bpredicted\b)[^\n]*\Wlabel(\W+typology)?(\W+scheme)?(\W+history)?\W?\r?\n"
    else:
        own = b"" if manifest_path(path).is_file() else b"(?!)"
    check_target(path, protect, own)


def save_export(
    path: StrPath, keys: Sequence[str], rows: Iterable[Row], protect: Sequence[Path], *, blind: bool
) -> None:
    check_sample_path(path, protect, blind=blind)
    with atomic_file(path) as file:
        file.writelines(formats.encode(rows, keys, formats.format_of(path)))


def save_sample(path: StrPath, rows: Iterable[Row], manifest: Manifest, protect: Sequence[Path]) -> None:
    check_sample_path(path, protect, blind=False)
    beside, digest = manifest_path(path), hashlib.sha256()
    with atomic_files([path, beside], protect) as (file, manifest_file):
        for part in formats.encode(rows, (), formats.format_of(path)):
            digest.update(part)
            file.write(part)
        record = {**manifest.to_dict(beside.parent), "sha256": digest.hexdigest()}
        manifest_file.write(f"{json.dumps(record, indent=2)}\n".encode())
