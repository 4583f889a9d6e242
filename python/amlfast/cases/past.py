"""What some accounts did before some moments, gathered in one pass.

A question is an account and a moment. An account's questions, in time order, cut its past into spans,
and a span has the number of the question that ends it. The pass keeps a bounded summary of each span,
in columns, and an answer is the sum of the spans up to it. So memory follows the questions, even for
an account with millions of transactions.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from amlfast.engine.numeric import Array, mixed
from amlfast.scan.batch import Batch
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import ACCOUNT, read_key, roles
from amlfast.scan.reducer import Reducer, Watch
from amlfast.schemas.layout import export_name
from amlfast.schemas.schema import Entity, Schema

# An amount is added up as three whole numbers, so that no order of adding changes a total: its
# multiples of `LARGE`, the rest of its whole part, and its billionths.
LARGE, BILLION = 2**30, 10**9
# Merged summaries are reduced once they have doubled, and have grown by so many entries.
_SLACK = 1 << 18


def with_money(schema: Schema) -> list[Entity]:
    """The entities, where one that has no amount or currency of its own has the other's."""
    entities = []
    for entity in schema.entities:
        amount = entity.amount or schema.amount
        shared = (each.currency for each in schema.entities if each.currency and each.amount == amount)
        entities.append(replace(entity, amount=amount, currency=entity.currency or next(shared, None)))
    return entities


class Wanted(NamedTuple):
    """How many latest events an answer holds, how far it counts counterparties, and whether it has sums."""

    events: int
    counterparties: int
    sums: bool


@dataclass
class Columns:
    """Arrays of one length."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, places: Array) -> Self:
        return type(self)(*(column[places] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


def starts_of(keys: Array) -> Array:
    """Where each run of equal keys starts."""
    is_start = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


def last_of_each(groups: Array, most: int) -> Array:
    """Whether each of the sorted `groups` is among the last `most` of its value."""
    is_last = np.ones(len(groups), bool)
    np.not_equal(groups[most:], groups[:-most], out=is_last[:-most])
    return is_last


@dataclass
class Events(Columns):
    """Transactions, each as one of its accounts saw it. `other` is the hash of the other one, or 0."""

    span: Array
    time: Array
    id: Array
    other: Array

    def latest(self, most: int) -> Self:
        """Those of each span, by span and time. Events of one time keep their order, which is the file's."""
        order = np.lexsort((self.time, self.span))
        return self.take(order[last_of_each(self.span[order], most)])


@dataclass
class Counterparties(Columns):
    """The spans in which accounts, by their numbers, met others."""

    account: Array
    span: Array
    other: Array

    def first_met(self, limit: int) -> Self:
        """Each pair's first span, for as many pairs of an account as it takes to pass `limit`."""
        pairs = self.other + self.account
        order = np.argsort(pairs)
        starts = starts_of(pairs[order])
        firsts = order[starts]
        met = type(self)(
            self.account[firsts], np.minimum.reduceat(self.span[order], starts), self.other[firsts]
        )
        order = np.argsort(met.span, kind="stable")[::-1]
        return met.take(order[last_of_each(met.account[order], limit + 1)])


@dataclass
class Flows(Columns):
    """The payments of a span on one side and in one currency, by its hash, and the parts of their sum."""

    span: Array
    side: Array
    currency: Array
    payments: Array
    large: Array
    units: Array
    billionths: Array

    @classmethod
    def of(cls, span: Array, side: Array, currency: Array, amounts: Array) -> Self:
        amounts = np.where(np.isnan(amounts), 0, amounts)
        wholes = np.trunc(amounts)
        large = np.trunc(wholes / LARGE)
        units, billionths = wholes - large * LARGE, np.rint((amounts - wholes) * BILLION)
        payments = np.ones(len(span), np.int64)
        return cls(span, side, currency, payments, large, units.astype(np.int64), billionths.astype(np.int64))

    def summed(self) -> Self:
        keys = self.currency + self.span.astype(np.uint64) * np.uint64(2) + self.side
        order = np.argsort(keys)
        starts = starts_of(keys[order])
        firsts, parts = order[starts], (self.payments, self.large, self.units, self.billionths)
        sums = (np.add.reduceat(part[order], starts) for part in parts)
        return type(self)(self.span[firsts], self.side[firsts], self.currency[firsts], *sums)


@dataclass
class Spans:
    """The summary of every span over some rows."""

    events: Events
    counterparties: Counterparties
    flows: Flows
    # The name of each currency, by its hash.
    currencies: dict[int, str | None]
    # The rows of the events, in file order.
    batches: list[Batch]

    def __len__(self) -> int:
        return len(self.events) + len(self.counterparties) + len(self.flows)


def accounts_of(batch: Batch, source: str) -> Array:
    """A row for each row and a column for each entity: the hash of that account, or 0 for none."""
    sides = roles(batch.layout)[ACCOUNT].read(batch, source)
    return np.stack([np.where(side.missing(), np.uint64(0), mixed(side.hashes())) for side in sides], 1)


def rows_with_ids(batches: Sequence[Batch], ids: Array) -> list[Batch]:
    """The rows of `batches` that have `ids`. The batches are in file order, and have all of them."""
    if not batches:
        return []
    own = np.concatenate([batch.row_ids for batch in batches])
    is_wanted = np.zeros(len(own), bool)
    is_wanted[own.searchsorted(np.sort(ids))] = True
    parts = np.split(is_wanted, np.cumsum([len(batch) for batch in batches]))
    return [
        batch if wanted.all() else batch.take(np.flatnonzero(wanted))
        for batch, wanted in zip(batches, parts, strict=False)
        if wanted.any()
    ]


def watch_accounts(batches: Sequence[Batch]) -> Watch | None:
    """For the accounts of `batches`, on the column of each key that tells them apart best."""
    kinds, keys = batches[0].layout.kinds, roles(batches[0].layout)[ACCOUNT].sides
    # A number or a date has many spellings, and a watch compares text.
    if any(kinds[column] not in ("text", "digits", "integer") for key in keys for column in key):
        return None

    def values(columns: Sequence[str]) -> set[object]:
        return {value for batch in batches for cells in batch.values(columns).values() for value in cells}

    choices = {columns: values(columns) for columns in zip(*keys, strict=False)}
    columns = max(choices, key=lambda columns: len(choices[columns]))
    texts = set(map(str, choices[columns] - {None, ""}))
    return Watch(columns, tuple(texts | {unicodedata.normalize("NFD", text) for text in texts}))


class Questions(Reducer[list[Spans]]):
    """The distinct pairs of an account and a moment, sorted."""

    def __init__(self, accounts: Array, times: Array, wanted: Wanted, source: str) -> None:
        self.wanted, self._source = wanted, source
        self._accounts, numbers = np.unique(accounts, return_inverse=True)
        self._times, ranks = np.unique(times, return_inverse=True)
        self._stride = len(self._times) + 1
        # For each pair that was asked, `asked` gives its number among the distinct ones.
        self._keys, self.asked = np.unique(numbers * self._stride + ranks, return_inverse=True)
        # The number of each question's account, and that of the account's first question.
        self.account = self._keys // self._stride
        self.first = self.account.searchsorted(self.account)
        # By the top bits of a hash: the number of the one account that may have them, or -1 for several.
        bits = min(len(self._accounts).bit_length() + 3, 22)
        self._shift = np.uint64(64 - bits)
        counts = np.bincount((self._accounts >> self._shift).astype(np.intp), minlength=1 << bits)
        self._by_top_bits = np.where(counts > 1, -1, counts.cumsum() - counts).astype(np.int32)

    def _spans_of(self, accounts: Array, times: Array) -> tuple[Array, Array]:
        """The places that come before a question about their account, and the first such question."""
        numbers = self._by_top_bits[(accounts >> self._shift).view(np.int64)].astype(np.int64)
        crowded = np.flatnonzero(numbers < 0)
        numbers[crowded] = self._accounts.searchsorted(accounts[crowded])
        places = np.flatnonzero((self._accounts.take(numbers, mode="clip") == accounts) & (accounts != 0))
        numbers = numbers[places]
        spans = self._keys.searchsorted(
            numbers * self._stride + self._times.searchsorted(times[places], "right")
        )
        is_own = (spans < len(self._keys)) & (self.account.take(spans, mode="clip") == numbers)
        # The narrowest type sorts fastest.
        return places[is_own], spans[is_own].astype(np.min_scalar_type(len(self._keys)))

    def summarise(self, batch: Batch) -> list[Spans]:
        accounts, times = accounts_of(batch, self._source), batch.times()
        width = accounts.shape[1]
        places, spans = self._spans_of(accounts.ravel(), times.repeat(width))
        rows, sides = places // width, (places % width).astype(np.uint8)
        own, others = accounts.ravel()[places], accounts[:, ::-1].ravel()[places]
        # A payment to oneself is listed once, and has no counterparty.
        others[own == others] = 0
        is_listed = (sides == 0) | (own != accounts[rows, 0])
        events = Events(spans, times[rows], batch.row_ids[rows], others)
        met = Counterparties(self.account[spans].astype(spans.dtype), spans, others)
        events = events.take(np.flatnonzero(is_listed)).latest(self.wanted.events)
        summed = slice(None if self.wanted.sums else 0)
        flows, currencies = _flows(batch, rows[summed], sides[summed], spans[summed])
        counterparties = met.take(np.flatnonzero(others)).first_met(self.wanted.counterparties)
        return [Spans(events, counterparties, flows, currencies, rows_with_ids([batch], events.id))]

    def merge(self, earlier: list[Spans], later: list[Spans]) -> list[Spans]:
        earlier += later
        if sum(map(len, earlier)) > 2 * len(earlier[0]) + _SLACK:
            return [self.reduced(earlier)]
        return earlier

    def reduced(self, parts: Sequence[Spans]) -> Spans:
        """Summaries in file order, as one."""
        events = Events.joined([part.events for part in parts]).latest(self.wanted.events)
        return Spans(
            events,
            Counterparties.joined([part.counterparties for part in parts]).first_met(
                self.wanted.counterparties
            ),
            Flows.joined([part.flows for part in parts]).summed(),
            {key: name for part in parts for key, name in part.currencies.items()},
            rows_with_ids([batch for part in parts for batch in part.batches], events.id),
        )


def _flows(batch: Batch, rows: Array, sides: Array, spans: Array) -> tuple[Flows, dict[int, str | None]]:
    """The flows of some rows, each on one side, and the names of their currencies."""
    amounts, currencies = np.zeros(len(rows)), np.zeros(len(rows), np.uint64)
    names: dict[int, str | None] = {0: None}
    for side, entity in enumerate(with_money(batch.layout.schema)):
        places = np.flatnonzero(sides == side)
        if not len(places):
            continue
        own = batch.take(rows[places])
        if entity.amount:
            amounts[places] = own.numbers(export_name(entity.amount))[0]
        if entity.currency:
            key = export_name(entity.currency)
            currencies[places] = hashes = mixed(read_key(own, [key]).hashes())
            order = np.argsort(hashes)
            examples = order[starts_of(hashes[order])]
            for each, name in zip(hashes[examples], own.take(examples).values([key])[key], strict=True):
                names[int(each)] = None if name in (None, "") else str(name)
    return Flows.of(spans, sides, currencies, amounts).summed(), names


class Past:
    """The answers to `questions`. Those of question `q` have the events from `starts[q]` to `stops[q]`."""

    def __init__(self, questions: Questions, spans: Spans) -> None:
        self.asked, self.first, self.spans = questions.asked, questions.first, spans

        def running(found: Array) -> tuple[Array, Array]:
            """How many of the spans `found` come before each question's account, and up to the question."""
            sums = np.concatenate([[0], np.bincount(found, minlength=len(self.first)).cumsum()])
            return sums[self.first], sums[1:]

        before, self.stops = running(spans.events.span)
        self.starts = np.maximum(before, self.stops - questions.wanted.events)
        before, up_to = running(spans.counterparties.span)
        # Counted to one past the limit.
        self.counterparties = up_to - before


def find_past(
    dataset: Dataset, accounts: Array, times: Array, wanted: Wanted, named_in: Sequence[Batch]
) -> Past:
    """Make the pass. Each of `accounts` stands in some row of `named_in`."""
    questions = Questions(accounts, times, wanted, dataset.name)
    questions.watch = watch_accounts(named_in)
    parts = dataset.run(questions, ignore_since=True).summary
    assert parts, "the rows that name the accounts pass the watch"
    return Past(questions, questions.reduced(parts))
