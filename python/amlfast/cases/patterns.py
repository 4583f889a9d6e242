"""AMLworld's patterns file, which says which typology each laundering row belongs to."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from amlfast import limits
from amlfast.engine import grammar
from amlfast.engine.grammar import split_cells, split_records
from amlfast.engine.plan import POSITIVE
from amlfast.engine.protocol import Record
from amlfast.errors import DataError, OptionError, SchemaError, SourceError
from amlfast.sampling.formats import Row
from amlfast.sampling.manifest import Origin
from amlfast.sampling.revisiting import revisit
from amlfast.sampling.rows import as_batches
from amlfast.scan.arrays import refuse_destroyed_ids
from amlfast.scan.batch import Batch
from amlfast.scan.parts import Watch
from amlfast.scan.survey import Survey
from amlfast.schemas.layout import Layout
from amlfast.schemas.schema import preset
from amlfast.sources.content import open_content
from amlfast.sources.shards import OneSource, find_shards
from amlfast.wording import printable, quoted

UNATTRIBUTED = "unattributed"
_MARKER = re.compile(r"(BEGIN|END) LAUNDERING ATTEMPT\W*(\w[\w -]*)?", re.IGNORECASE)
# All but the label, in the order of the patterns file.
_FIELDS = preset("amlworld").fields[:-1]
KEYS = [field.name for field in _FIELDS]
_ACCOUNTS = ["from_account", "to_account"]
_BANKS = [index for index, field in enumerate(_FIELDS) if field.column.kind == "digits"]


def _identity(values: Iterable[Any]) -> tuple[Any, ...]:
    """A transaction by its values, so that it matches however it was saved."""
    parts = list(values)
    for index in _BANKS:
        parts[index] = str(parts[index]).lstrip("0")
    return tuple(parts)


@dataclass(frozen=True)
class Patterns:
    """As a `Fold`, it tells whether any laundering row of a source is among them."""

    origin: Origin
    typologies: Mapping[tuple[Any, ...], str]

    def check(self, layout: Layout) -> None:
        if any(layout.kinds.get(field.name) != field.column.kind for field in _FIELDS):
            raise SchemaError("patterns= is for AMLworld files, and this one has other columns.")

    def summarise(self, batch: Batch) -> bool:
        rows = batch.pick(row for row, verdict in enumerate(batch.verdicts) if verdict == POSITIVE)
        columns = Batch.of(batch.layout, rows).values(KEYS).values()
        return any(_identity(values) in self.typologies for values in zip(*columns, strict=True))

    def merge(self, earlier: bool, later: bool) -> bool:
        return earlier or later

    def typologies_of(
        self, survey: Survey, winners: Sequence[Record], rows: Iterable[Row]
    ) -> list[str | None]:
        """None for a normal row."""
        for _, batch in as_batches(survey, winners):
            refuse_destroyed_ids(batch, _ACCOUNTS, survey.name)
        found = [
            self.typologies.get(_identity(row[key] for key in KEYS), UNATTRIBUTED) if positive else None
            for row, (_, positive, _) in zip(rows, winners, strict=True)
        ]
        if set(found) <= {None, UNATTRIBUTED} and not self._matches_elsewhere(survey):
            raise DataError(
                f"{printable(self.origin.name)} matches no laundering row of {survey.name}. Pass the "
                "patterns file of the same data set, such as HI-Small_Patterns.txt for HI-Small_Trans.csv."
            )
        return found

    def _matches_elsewhere(self, survey: Survey) -> bool:
        """A small sample can miss every pattern by chance. A stream can be judged only by its sample."""
        if not all(shard.can_reread for shard in survey.shards):
            return False
        senders = tuple({identity[KEYS.index(_ACCOUNTS[0])] for identity in self.typologies})
        return bool(revisit(survey, survey.options, self, Watch((_ACCOUNTS[0],), senders)))


def read_patterns(source: OneSource, storage_options: Mapping[str, Any] | None) -> Patterns:
    shard, *more = find_shards(source, storage_options)
    if more:
        raise OptionError("patterns must be one file.")
    with open_content(shard, None) as content:
        data = content.peek(limits.PATTERNS_BYTES + 1)
        if len(data) > limits.PATTERNS_BYTES:
            raise SourceError(
                f"{shard.shown} is past the limit of {limits.PATTERNS_BYTES >> 20} MiB for a patterns file."
            )
        typologies = _parse(split_records(content.after(0), ","), shard.shown)
    origin = Origin.of(shard, len(data), zlib.crc32(data))
    return Patterns(origin, typologies)


def _parse(records: Iterable[tuple[int, str, int]], where: str) -> dict[tuple[Any, ...], str]:
    readers: dict[str, grammar.Reader] = {
        "datetime": lambda text: grammar.read_moment(text, "datetime", None).isoformat(),
        "number": grammar.number_reader(_FIELDS[KEYS.index("amount_paid")].column, ".", thousands=False),
    }
    ordered = [readers.get(field.column.kind, str) for field in _FIELDS]
    typologies: dict[tuple[Any, ...], str] = {}
    typology = None
    for line, record, _ in records:
        texts = split_cells(record.removeprefix("\ufeff"), ",") or [record]
        if marker := _MARKER.match(texts[0]):
            typology = (marker[2] or "").strip().lower() if marker[1].upper() == "BEGIN" else None
        elif any(texts):
            try:
                if not typology or len(texts) <= len(KEYS):
                    raise grammar.Invalid
                values = [read(text) for read, text in zip(ordered, texts, strict=False)]
            except grammar.Invalid:
                raise SourceError(
                    f"{where}, line {line:,}: {quoted(record)} is not an AMLworld row between BEGIN and END "
                    "LAUNDERING ATTEMPT lines. Pass the patterns file as it was published."
                ) from None
            typologies.setdefault(_identity(values), typology)
    if typology or not typologies:
        problem = "ends inside an attempt, so it seems cut short" if typology else "holds no patterns"
        raise SourceError(f"{where} {problem}. Download it again.")
    return typologies
