"""Saving a sample with its manifest, or an export of it."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from amlfast.errors import SourceError
from amlfast.outputs.atomic import atomic_files
from amlfast.outputs.receipts import sha256_of
from amlfast.outputs.rule import Output, StrPath
from amlfast.sampling import formats
from amlfast.sampling.manifest import Manifest, is_unchanged_manifest, manifest_path, read_manifest
from amlfast.scan.batch import Row


@dataclass(frozen=True)
class SampleFile:
    """Rows, and where they are to be saved. `keys` are the columns of a CSV file."""

    path: StrPath
    keys: Sequence[str]
    rows: Iterable[Row]
    blind: bool


def outputs_of(path: StrPath, *, blind: bool) -> list[Output]:
    """The file at `path`, and then its manifest if it gets one."""
    form = formats.format_of(path)
    if blind:
        return [Output(path, "blind export")]
    if form == "csv":
        return [Output(path, "CSV export")]
    beside = manifest_path(path)

    def is_unchanged(file: Path) -> bool:
        try:
            return read_manifest(beside)[1] == sha256_of(file)
        except SourceError:
            return False

    return [Output(path, "sample", is_unchanged), Output(beside, "manifest", is_unchanged_manifest)]


def save_files(
    files: Sequence[SampleFile], manifest: Manifest, protect: Sequence[Path], overwrite: bool
) -> None:
    """Write all of `files`, or none."""
    groups = [outputs_of(file.path, blind=file.blind) for file in files]
    outputs = [output for group in groups for output in group]
    with atomic_files(outputs, protect, overwrite) as opened:
        draft_of = dict(zip(outputs, opened, strict=True))
        for file, (output, *manifests) in zip(files, groups, strict=True):
            digest = hashlib.sha256()
            for part in formats.encode(file.rows, file.keys, formats.format_of(file.path)):
                digest.update(part)
                draft_of[output].write(part)
            for beside in manifests:
                draft_of[beside].write(manifest.encode(Path(beside.path).parent, digest.hexdigest()))
