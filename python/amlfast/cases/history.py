"""What the two accounts of each sampled row did before it, gathered in one more pass.

Each account of each sampled row asks a question: what happened before this moment? An account's
questions, in time order, cut its past into spans. The pass keeps a bounded summary of each span,
and an answer is the sum of the spans up to it. So memory follows the sample, even for a hub.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from amlfast import limits
from amlfast.engine.protocol import Record
from amlfast.sampling.formats import Row
from amlfast.sampling.revisiting import revisit, watch_for
from amlfast.sampling.rows import as_batches, as_rows
from amlfast.scan.arrays import (
    Array,
    arrays,
    combined,
    key_readings,
    moments,
    refuse_destroyed_ids,
    time_readings,
)
from amlfast.scan.batch import Batch
from amlfast.scan.survey import Survey
from amlfast.schemas.layout import export_name
from amlfast.schemas.schema import Entity

# Amounts are added up as whole billionths, so that no order of adding changes a total.
_BILLION = 10**9


@dataclass
class _Span:
    # The time and the row of its latest transactions, oldest first.
    latest: list[tuple[Any, Record]] = field(default_factory=list)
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


def _keys(entity: Entity) -> list[str]:
    return [export_name(name) for name in entity.key]


@dataclass
class _Columns:
    """A batch's times and, for each entity, its accounts (0 for none), amounts and currencies."""

    times: Array
    accounts: list[Array]
    amounts: list[Array]
    currencies: list[Array]

    @classmethod
    def of(cls, batch: Batch, where: str) -> "_Columns":
        layout, entities = batch.layout, batch.layout.schema.entities
        refuse_destroyed_ids(batch, [key for entity in entities for key in _keys(entity)], where)
        time = time_readings(layout)
        keys = [key_readings(layout, _keys(entity)) for entity in entities]
        amounts = [(export_name(entity.amount or ""), "number") for entity in entities]
        currencies = [(export_name(entity.currency or ""), "hash") for entity in entities]
        every: list[Any] = [*time, *(part for key in keys for part in key), *amounts, *currencies]
        wanted = [reading for reading in dict.fromkeys(every) if reading[0]]
        found: dict[Any, Array] = defaultdict(lambda: np.zeros(len(batch), np.uint64))
        found.update(zip(wanted, arrays(batch, wanted), strict=True))

        kinds = sorted({entity.kind for entity in entities})
        accounts = []
        for entity, key in zip(entities, keys, strict=True):
            parts = [found[part] for part in key]
            known = np.logical_and.reduce(
                [part != 0 if part.dtype == np.uint64 else part == part for part in parts]
            )
            accounts.append((combined(parts) + np.uint64(kinds.index(entity.kind))) * known)
        times = moments([found[part] for part in time])
        return cls(times, accounts, [found[each] for each in amounts], [found[each] for each in currencies])


class _Questions:
    """The distinct pairs of an account and a moment, sorted. As a `Fold`, it sums up their spans."""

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
            latest = zip(columns.times[mine].tolist(), batch.pick(mine.tolist()), strict=True)
            found[span].latest, found[span].counterparties = sorted(latest), set(theirs.tolist()) - {0}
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
        names = Batch.of(batch.layout, batch.pick(rows[firsts].tolist())).values([key])[key]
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


def histories(survey: Survey, winners: Sequence[Record], most: int) -> list[Row]:
    """For each of `winners`, the `most` latest transactions and the totals of each of its accounts."""
    layout = survey.scanned[0].layout
    entities = layout.schema.entities
    batches = list(as_batches(survey, winners))
    columns = [_Columns.of(batch, survey.name) for _, batch in batches]
    accounts = np.concatenate([each.accounts[side] for side in range(len(entities)) for each in columns])
    times = np.concatenate([each.times for each in columns] * len(entities))
    questions = _Questions(accounts, times, most, survey.name)

    watch = watch_for([batch for _, batch in batches], [_keys(entity) for entity in entities])
    spans = revisit(survey, replace(survey.options, since=None), questions, watch)
    answers = [
        ([row for _, row in past.latest], _totals(past, entities)) for past in questions.answers(spans or {})
    ]

    kept = list({row[0]: row for rows, _ in answers for row in rows}.values())
    features = [key for key in layout.exports if layout.declared.get(key) in layout.schema.features]
    decoded = {row["id"]: row for row in as_rows(survey, kept, features)}
    found: list[Row] = [{} for _ in winners]
    places = [place for part, _ in batches for place in part]
    for entity, asked in zip(entities, questions.asked.reshape(len(entities), -1).tolist(), strict=True):
        for place, question in zip(places, asked, strict=True):
            rows, totals = answers[question]
            found[place][entity.role] = {"transactions": [decoded[row[0]] for row in rows], "totals": totals}
    return found
