"""What the two accounts of each sampled row did before it, gathered in one more pass.

Each account of each sampled row asks a question: what happened before this moment? An account's
questions, in time order, cut its past into spans. The pass keeps a bounded summary of each span,
and an answer is the sum of the spans up to it. So memory follows the sample, even for a hub.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from amlfast import limits
from amlfast.engine.numeric import Array, mixed
from amlfast.engine.protocol import Record
from amlfast.errors import AmlfastWarning, SchemaError, warn
from amlfast.messages import Message
from amlfast.scan.batch import Batch, CsvBatch, Row
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import ACCOUNT, read_key, roles
from amlfast.scan.reducer import Reducer, Watch
from amlfast.scan.result import Drawn
from amlfast.scan.table import Table
from amlfast.schemas.layout import Layout, export_name
from amlfast.schemas.schema import Entity
from amlfast.splitting.manifest import split_of

# Amounts are added up as whole billionths, so that no order of adding changes a total.
_BILLION = 10**9


class _Transaction(NamedTuple):
    time: int | float
    record: Record
    layout: Layout


@dataclass
class _Span:
    # Its latest transactions, oldest first.
    latest: list[_Transaction] = field(default_factory=list)
    # Hashes of counterparties. Any beyond the limit and one more are dropped.
    counterparties: set[int] = field(default_factory=set)
    # Payments and billionths, by currency and role.
    flows: dict[tuple[str | None, str], tuple[int, int]] = field(default_factory=dict)

    def add(self, other: "_Span", most: int) -> None:
        self.latest = sorted(self.latest + other.latest)[-most:]
        if len(self.counterparties) <= limits.COUNTERPARTIES:
            self.counterparties |= other.counterparties
        for key, (payments, amount) in other.flows.items():
            before = self.flows.get(key, (0, 0))
            self.flows[key] = (before[0] + payments, before[1] + amount)


@dataclass
class _Columns:
    """A batch's times and, for each entity, its accounts (0 for none), amounts and currencies."""

    times: Array
    accounts: list[Array]
    amounts: list[Array]
    currencies: list[Array]

    @classmethod
    def of(cls, batch: Batch, where: str) -> "_Columns":
        entities = batch.layout.schema.entities
        sides = roles(batch.layout)[ACCOUNT].read(batch, where)
        accounts = [np.where(side.missing(), np.uint64(0), mixed(side.hashes())) for side in sides]
        none = np.zeros(len(batch), np.uint64)
        amounts = [batch.numbers(export_name(each.amount))[0] if each.amount else none for each in entities]
        currencies = [
            read_key(batch, [export_name(each.currency)]).hashes() if each.currency else none
            for each in entities
        ]
        return cls(batch.times(), accounts, amounts, currencies)


class _Questions(Reducer[dict[int, _Span]]):
    """The distinct pairs of an account and a moment, sorted. It sums up their spans."""

    def __init__(self, accounts: Array, times: Array, most: int, where: str) -> None:
        self.most, self.where = most, where
        self.accounts, owners = np.unique(accounts, return_inverse=True)
        # The place of the one account with each top 16 bits, or -1 if several have them.
        edges = self.accounts.searchsorted(np.arange(1 << 16, dtype=np.uint64) << np.uint64(48))
        self.by_top_bits = np.where(np.diff(edges, append=len(self.accounts)) > 1, -1, edges)
        self.times, ranks = np.unique(times, return_inverse=True)
        self.stride = len(self.times) + 1
        # For each pair that was asked, `asked` gives its place among the distinct ones.
        self.keys, self.asked = np.unique(owners * self.stride + ranks, return_inverse=True)

    def _spans_of(self, accounts: Array, times: Array) -> tuple[Array, Array]:
        """The rows that come before a question about their account, and the first such question."""
        owners = self.by_top_bits[accounts >> np.uint64(48)]
        crowded = np.flatnonzero(owners < 0)
        owners[crowded] = self.accounts.searchsorted(accounts[crowded])
        rows = np.flatnonzero((self.accounts.take(owners, mode="clip") == accounts) & (accounts != 0))
        keys = owners[rows] * self.stride + self.times.searchsorted(times[rows], "right")
        spans = self.keys.searchsorted(keys)
        own = (spans < len(self.keys)) & (self.keys.take(spans, mode="clip") // self.stride == owners[rows])
        return rows[own], spans[own]

    def summarise(self, batch: Batch) -> dict[int, _Span]:
        assert isinstance(batch, CsvBatch)
        columns, entities = _Columns.of(batch, self.where), batch.layout.schema.entities
        found: dict[int, _Span] = defaultdict(_Span)
        events = []
        for side, entity in enumerate(entities):
            own, others = columns.accounts[side], columns.accounts[-1 - side]
            rows, spans = self._spans_of(own, columns.times)
            flows = _flows(batch, entity, rows, spans, columns.amounts[side], columns.currencies[side])
            for span, currency, flow in flows:
                before = found[span].flows.get((currency, entity.role), (0, 0))
                found[span].flows[currency, entity.role] = (before[0] + flow[0], before[1] + flow[1])
            # A payment to oneself is listed once, and has no counterparty.
            to_self = own[rows] == others[rows]
            listed = ~to_self if side else slice(None)
            events.append((spans[listed], rows[listed], (others[rows] * ~to_self)[listed]))

        spans, rows, others = map(np.concatenate, zip(*events, strict=True))
        for span, members in _groups(spans):
            mine, theirs = rows[members], others[members]
            if len(mine) > self.most:
                times = columns.times[mine]
                mine = mine[times >= np.partition(times, -self.most)[-self.most]]
                mine = mine[np.lexsort((mine, columns.times[mine]))[-self.most :]]
            if len(theirs) > limits.COUNTERPARTIES:
                theirs = np.sort(theirs)
                theirs = theirs[np.diff(theirs, prepend=np.uint64(0)) != 0][: limits.COUNTERPARTIES + 1]
            latest = zip(columns.times[mine].tolist(), batch.records(mine.tolist()), strict=True)
            found[span].latest = sorted(_Transaction(*each, batch.layout) for each in latest)
            found[span].counterparties = set(theirs.tolist()) - {0}
        return dict(found)

    def merge(self, earlier: dict[int, _Span], later: dict[int, _Span]) -> dict[int, _Span]:
        for index, span in later.items():
            if earlier.setdefault(index, span) is not span:
                earlier[index].add(span, self.most)
        return earlier

    def answers(self, spans: dict[int, _Span]) -> Iterator[_Span]:
        """All that came before each question. An answer is valid only until the next is taken."""
        past, account = _Span(), -1
        for index, owner in enumerate((self.keys // self.stride).tolist()):
            if owner != account:
                past, account = _Span(), owner
            past.add(spans.pop(index, _Span()), self.most)
            yield past


def _groups(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, and the places where it stands."""
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1)).tolist()
    for key, start, stop in zip(keys[order[starts]].tolist(), starts, [*starts[1:], None], strict=False):
        yield key, order[start:stop]


def _flows(
    batch: Batch, entity: Entity, rows: Array, spans: Array, amounts: Array, currencies: Array
) -> Iterator[tuple[int, str | None, tuple[int, int]]]:
    """The count and the billionths of `rows`, by span and currency."""
    if not len(rows):
        return
    keys = currencies[rows] + spans.astype(np.uint64)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=~keys[order[:1]]))
    fractions, wholes = np.modf(np.nan_to_num(amounts[rows[order]].astype(float)))
    sums = (np.add.reduceat(part, starts).tolist() for part in (wholes, np.rint(fractions * _BILLION)))
    firsts = order[starts]
    names: list[Any] = [None] * len(starts)
    if entity.currency:
        key = export_name(entity.currency)
        names = batch.take(rows[firsts]).values([key])[key]
    counts = np.diff(starts, append=len(rows)).tolist()
    for span, name, count, whole, fraction in zip(spans[firsts].tolist(), names, counts, *sums, strict=True):
        yield span, None if name in (None, "") else str(name), (count, int(whole) * _BILLION + int(fraction))


def _totals(past: _Span, entities: Sequence[Entity]) -> dict[str, Any]:
    def total(role: str, part: int, currencies: Sequence[str | None]) -> int:
        return sum(past.flows.get((currency, role), (0, 0))[part] for currency in currencies)

    def amount(role: str, currency: str | None) -> float:
        # A float holds no more digits than these; the rest would be noise.
        return float(f"{total(role, 1, [currency]) / _BILLION:.15g}")

    currencies = sorted({currency for currency, _ in past.flows}, key=lambda name: name or "")
    return {
        "payments_in": total("receiver", 0, currencies),
        "payments_out": total("sender", 0, currencies),
        "counterparties": min(len(past.counterparties), limits.COUNTERPARTIES),
        "counterparties_capped": len(past.counterparties) > limits.COUNTERPARTIES,
        "amounts": [
            {"currency": currency, "in": amount("receiver", currency), "out": amount("sender", currency)}
            for currency in currencies
            if any(entity.amount for entity in entities)
        ],
    }


def check_history(dataset: Dataset) -> None:
    """Refuse, before any pass, a source that cannot give histories."""
    if not (dataset.layout.schema.time and dataset.layout.schema.entities):
        raise SchemaError(
            Message(
                '{history} needs a schema that names the "time" and the "entities" of a row, as in '
                '"entities": {{"sender": {{"key": "customer", "amount": "amount"}}, "receiver": "payee"}}. '
                "Add them to a draft from `amlfast schema`, and pass it as {schema}."
            )
        )
    if split := split_of(dataset.shards):
        names, parts = {shard.file.name for shard in dataset.shards if shard.file}, list(split.sidecar.sizes)
        if names != set(parts[: len(names)] if split.by == "time" else parts):
            warn(
                AmlfastWarning(
                    Message(
                        "{name} is part of a split, so histories lack the rows of other parts. "
                        "For whole histories, sample the original file, and choose a period with {since}.",
                        name=dataset.name,
                    )
                )
            )


def _watch(batches: Sequence[Batch]) -> Watch | None:
    """For the accounts of `batches`, on the column of each key that tells them apart best."""

    def texts(column: str) -> set[str]:
        values = {value for batch in batches for value in batch.values([column])[column]} - {None, ""}
        return {unicodedata.normalize(form, str(value)) for value in values for form in ("NFC", "NFD")}

    kinds, keys = batches[0].layout.kinds, roles(batches[0].layout)[ACCOUNT].sides
    # A number or a date has many spellings, and a watch compares text.
    if any(kinds[column] not in ("text", "digits", "integer") for key in keys for column in key):
        return None
    place = max(range(min(map(len, keys))), key=lambda place: sum(len(texts(key[place])) for key in keys))
    columns = tuple(key[place] for key in keys)
    return Watch(columns, tuple({text for column in columns for text in texts(column)}))


def _as_rows(transactions: Iterator[_Transaction], keys: Sequence[str]) -> dict[int, Row]:
    """By their ids."""
    groups: dict[int, dict[int, _Transaction]] = defaultdict(dict)
    for each in transactions:
        groups[id(each.layout)][each.record[0]] = each
    rows: dict[int, Row] = {}
    for group in groups.values():
        _, records, layouts = zip(*group.values(), strict=True)
        table = Table({"id": list(group), **CsvBatch.of(layouts[0], records).values(keys)})
        rows.update(zip(group, table, strict=True))
    return rows


def histories(dataset: Dataset, drawn: Drawn, most: int) -> list[Row]:
    """For each drawn row, the `most` latest transactions and the totals of each of its accounts."""
    layout, entities = dataset.layout, dataset.layout.schema.entities
    columns = [_Columns.of(batch, dataset.name) for batch in drawn.batches]
    accounts = np.concatenate([each.accounts[side] for side in range(len(entities)) for each in columns])
    times = np.concatenate([each.times for each in columns] * len(entities))
    questions = _Questions(accounts, times, most, dataset.name)
    questions.watch = _watch(drawn.batches)

    spans = dataset.run(questions, ignore_since=True).summary or {}
    answers = [(past.latest, _totals(past, entities)) for past in questions.answers(spans)]
    features = [key for key in layout.exports if layout.declared.get(key) in layout.schema.features]
    rows = _as_rows((each for latest, _ in answers for each in latest), features)
    sides = [
        {"transactions": [rows[each.record[0]] for each in latest], "totals": totals}
        for latest, totals in answers
    ]
    return drawn.in_order(
        [
            {entity.role: sides[question] for entity, question in zip(entities, asked, strict=True)}
            for asked in questions.asked.reshape(len(entities), -1).T.tolist()
        ]
    )
