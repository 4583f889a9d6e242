"""AMLworld's patterns file, which says which typology each laundering row belongs to."""

import bisect
import io
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from amlfast import limits
from amlfast.engine.plan import POSITIVE
from amlfast.errors import DataError, OptionError, SchemaError, SourceError
from amlfast.messages import Message, Place
from amlfast.options import ReadOptions
from amlfast.scan.batch import Batch
from amlfast.scan.csv_dataset import CsvDataset
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import GroupKey, Key, read_key
from amlfast.scan.origins import Origin
from amlfast.scan.reducer import ForEach, Reducer, Watch
from amlfast.scan.rejects import RejectedRow
from amlfast.schemas.layout import Needs
from amlfast.schemas.schema import preset
from amlfast.sources.content import open_content
from amlfast.sources.shards import OneSource, Shard, find_shards
from amlfast.wording import printable, quoted

UNATTRIBUTED = "unattributed"
_MARKER = re.compile(r"\W*(BEGIN|END) LAUNDERING ATTEMPT\W*(\w[\w -]*)?", re.IGNORECASE)
# The patterns file has AMLworld's columns, and no header.
_HEADER = tuple(field.name for field in preset("amlworld").fields)
_SENDER = "from_account"


def _transactions(batch: Batch, source: str) -> list[int]:
    """A hash of each row's values but for its label, so that it matches however it was saved."""
    amounts = [name for name in _HEADER if batch.layout.kinds.get(name) == "number"]
    others = tuple(name for name in _HEADER[:-1] if name not in amounts)
    (identifiers,) = GroupKey(others, (others,)).read(batch, source)
    hashes: list[int] = Key.joined([identifiers, read_key(batch, amounts)]).hashes().tolist()
    return hashes


class Attempt(NamedTuple):
    """What a row is part of. `scheme` numbers the attempts of the patterns file, from 1."""

    typology: str | None
    scheme: int | None


_NORMAL, _IN_NO_PATTERN = Attempt(None, None), Attempt(UNATTRIBUTED, None)


@dataclass
class Patterns(Reducer[bool]):
    """As a reducer, it tells whether any laundering row of a source is among the patterns."""

    origin: Origin
    # By the hashes of `_transactions`.
    attempts: Mapping[int, Attempt]
    source: str
    watch: Watch | None

    def summarise(self, batch: Batch) -> bool:
        return any(attempt.scheme for attempt in self.attempts_of(batch))

    def merge(self, earlier: bool, later: bool) -> bool:
        return earlier or later

    def attempts_of(self, batch: Batch) -> list[Attempt]:
        """The typology and the scheme of each row. Only laundering rows are looked up."""
        found, places = [_NORMAL] * len(batch), (batch.classes == POSITIVE).nonzero()[0]
        if len(places):
            for place, transaction in zip(
                places, _transactions(batch.take(places), self.source), strict=True
            ):
                found[place] = self.attempts.get(transaction, _IN_NO_PATTERN)
        return found

    def columns_for(self, dataset: Dataset, drawn: Sequence[Batch]) -> dict[str, list[object]]:
        """The typologies and the schemes of the drawn batches, joined."""
        found = [attempt for batch in drawn for attempt in self.attempts_of(batch)]
        # A small sample can miss every pattern by chance. A stream can be judged only by its sample.
        if not any(each.scheme for each in found) and not (dataset.can_reread and dataset.run(self).summary):
            raise DataError(
                f"{printable(self.origin.name)} matches no laundering row of {dataset.name}. Pass the "
                "patterns file of the same data set, such as HI-Small_Patterns.txt for HI-Small_Trans.csv."
            )
        columns: dict[str, list[object]] = {"typology": [each.typology for each in found]}
        # A source's own column of that name is not replaced.
        if "scheme" not in dataset.layout.exports:
            columns["scheme"] = [each.scheme for each in found]
        return columns


def read_patterns(source: OneSource, dataset: Dataset) -> Patterns:
    """The patterns for the rows of `dataset`."""
    if any(
        dataset.layout.kinds.get(field.name) != field.column.kind for field in preset("amlworld").fields[:-1]
    ):
        raise SchemaError(Message("{patterns} is for AMLworld files, and this one has other columns."))
    shard, *more = find_shards(source, dataset.options.storage_options)
    if more:
        raise OptionError(Message("{patterns} must be one file."))
    with open_content(shard, None) as content:
        data = content.peek(limits.PATTERNS_BYTES + 1)
    if len(data) > limits.PATTERNS_BYTES:
        raise SourceError(
            f"{shard.shown} is past the limit of {limits.PATTERNS_BYTES >> 20} MiB for a patterns file."
        )
    # The last line is a marker, and without a line break it would pass for a row that was cut short.
    attempts, senders = _parse(Shard(shard.name, stream=io.BytesIO(data + b"\nEND LAUNDERING ATTEMPT\n")))
    origin = Origin.of(shard, len(data), zlib.crc32(data))
    return Patterns(origin, attempts, dataset.name, Watch((_SENDER,), tuple(senders)))


def _parse(shard: Shard) -> tuple[dict[int, Attempt], set[str]]:
    """The attempt of each transaction, and their senders. The scan rejects the lines that are markers."""
    # The id of each marker, and the typology that holds from there on.
    marker_ids: list[int] = [0]
    names: list[str | None] = [None]

    def on_marker(row: RejectedRow, record: bytes) -> None:
        if not (marker := _MARKER.match(record.decode())):
            raise _not_a_pattern(Place(shard.name, row.line), quoted(record.decode()))
        marker_ids.append(row.id)
        names.append((marker[2] or "").strip().lower() if marker[1].upper() == "BEGIN" else None)

    batches: list[Batch] = []
    options = ReadOptions.of({"schema": "amlworld", "progress": False})
    with CsvDataset([shard], options, Needs(header=_HEADER), None) as dataset:
        dataset.run(ForEach(lambda batch: batch, batches.append), on_reject=on_marker, strict=False)
    attempts: dict[int, Attempt] = {}
    schemes = list(accumulate(1 if name else 0 for name in names))
    for batch in batches:
        for row_id, transaction in zip(
            batch.row_ids.tolist(), _transactions(batch, shard.shown), strict=True
        ):
            marker = bisect.bisect(marker_ids, row_id) - 1
            if not names[marker]:
                raise _not_a_pattern(Place(shard.name), f"row {row_id:,}")
            attempts.setdefault(transaction, Attempt(names[marker], schemes[marker]))
    if names[-2] or not attempts:
        problem = "ends inside an attempt, so it seems cut short" if names[-2] else "holds no patterns"
        raise SourceError(f"{shard.shown} {problem}. Download it again.")
    return attempts, {sender for batch in batches for sender in batch.values([_SENDER])[_SENDER]}


def _not_a_pattern(place: Place, what: str) -> SourceError:
    return SourceError(
        Message(
            "{place}: {what} is not an AMLworld row between BEGIN and END LAUNDERING ATTEMPT lines. "
            "Pass the patterns file as it was published.",
            place=place,
            what=what,
        )
    )
