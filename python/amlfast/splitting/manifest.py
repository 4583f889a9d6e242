"""Recognising the parts of a split, by the manifest in their folder."""

from collections.abc import Sequence
from dataclasses import dataclass

from amlfast.errors import SourceError
from amlfast.schemas.sidecar import Sidecar, sidecar_of
from amlfast.sources.shards import Shard
from amlfast.wording import printable


@dataclass(frozen=True)
class SavedSplit:
    sidecar: Sidecar
    by: str
    key: list[str] | None
    cell: float | None
    summary: str


def split_of(shards: Sequence[Shard]) -> SavedSplit | None:
    """The one split of which all these shards are parts, as it wrote them."""
    if (sidecar := sidecar_of(shards)) is None:
        return None
    try:
        return SavedSplit(sidecar, *(sidecar.document[name] for name in ("by", "key", "cell", "summary")))
    except KeyError as error:
        raise SourceError(
            f"{printable(str(sidecar.path))} is damaged. Restore it, or split again."
        ) from error
