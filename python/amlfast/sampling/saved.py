"""Opening a saved sample."""

import contextlib
import hashlib
import os
from array import array
from itertools import chain
from pathlib import Path

from amlfast.errors import (
    SourceError,
    VerificationError,
)
from amlfast.outputs import drafts
from amlfast.outputs.atomic import StrPath
from amlfast.sampling import formats
from amlfast.sampling.manifest import Manifest, manifest_path, read_manifest
from amlfast.sampling.rows import LABELS, Rows
from amlfast.sampling.sample import Sample
from amlfast.scan.result import Drawn
from amlfast.scan.table import Table
from amlfast.schemas.layout import Layout
from amlfast.wording import printable


def open_saved(path: StrPath) -> tuple[Sample, Manifest]:
    file, shown = Path(os.fspath(path).removesuffix(".manifest")).expanduser(), printable(os.fspath(path))
    target = Path(os.path.realpath(file))
    drafts.recover(target)
    try:
        return _read(file, shown)
    except VerificationError:
        # A writer may have come between the manifest and the rows.
        with contextlib.suppress(OSError), drafts.holding([target]):
            return _read(file, shown)
        raise


def _read(file: Path, shown: str) -> tuple[Sample, Manifest]:
    if not os.path.isfile(file):
        raise SourceError(f"{shown}: there is no such sample file.")
    manifest, digest = read_manifest(manifest_path(file))
    try:
        rows = formats.decode(data := file.read_bytes())
    except OSError as error:
        raise SourceError(f"{shown} cannot be read: {error.strerror}.") from error
    except ValueError, RecursionError:
        rows = None
    # A checkout or a formatter changes bytes and no row, so the rows are hashed as they were written.
    written = (b"".join(formats.encode(rows or [], (), form)) for form in ("json", "jsonl"))
    if rows is None or digest not in (hashlib.sha256(each).hexdigest() for each in chain([data], written)):
        raise VerificationError(
            f"{shown} has changed since it was saved: its SHA-256 differs from its manifest's. "
            "Restore it, or draw it again with the manifest's seed."
        )
    columns = {key: [row[key] for row in rows] for key in (rows[0] if rows else manifest.kinds)}
    key = manifest.coverage.stratum_key
    if key is not None and not (key in columns and set(columns[key]) <= manifest.coverage.strata.keys()):
        raise SourceError(
            f"The manifest of {shown} is damaged: it lacks a row's stratum. Restore it, or draw again."
        )
    verdicts, ids = bytes(map(LABELS.index, columns["label"])), array("Q", columns["id"]).tobytes()
    table = Table(columns, Layout.of_values(manifest.columns, manifest.schema), verdicts, ids)
    own = {"id", *manifest.columns, "label"}
    added = {key: columns[key].__getitem__ for key in columns if key not in own}
    return Sample(
        Rows(Drawn([table]), added), manifest, [file.resolve(), manifest_path(file.resolve())]
    ), manifest


def load(path: StrPath) -> Sample:
    """Open a saved sample. Raise `VerificationError` if a row has been edited.

    Args:
        path: A .json or .jsonl file that `Sample.save` wrote, with its manifest beside it.

    Example:
        s = amlfast.load("balanced_300.json")
    """
    return open_saved(path)[0]
