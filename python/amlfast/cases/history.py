"""What the accounts of each sampled row did before it. It stays in columns until a row is asked for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from amlfast import limits
from amlfast.cases.hops import follow
from amlfast.cases.past import BILLION, LARGE, Past, Wanted, accounts_of, find_past
from amlfast.errors import AmlfastWarning, SchemaError, warn
from amlfast.messages import Message
from amlfast.scan.batch import Batch, Row
from amlfast.scan.dataset import Dataset
from amlfast.scan.table import Table
from amlfast.schemas.guessing import currency_columns
from amlfast.schemas.layout import Layout
from amlfast.schemas.schema import Entity
from amlfast.splitting.manifest import split_of
from amlfast.wording import listed


def check_history(dataset: Dataset, hops: int) -> None:
    """Refuse, before any pass, a source that cannot give histories."""
    if not (dataset.layout.schema.time and dataset.layout.schema.entities):
        raise SchemaError(
            Message(
                '{history} needs a schema that names the "time" and the "entities" of a row, as in '
                '"entities": {{"sender": {{"key": "customer", "amount": "amount"}}, "receiver": "payee"}}. '
                "Add them to a draft from `amlfast schema`, and pass it as {schema}."
            )
        )
    if hops > 1 and len(dataset.layout.schema.entities) < 2:
        raise SchemaError(Message('{hops} needs a schema that names both the "sender" and the "receiver".'))
    named = currency_columns(dataset.layout.header.names)
    if dataset.options.amount and named and not dataset.layout.schema.currency:
        raise SchemaError(
            Message(
                "{history} adds up amounts, whose currency could be any of {names}. Name it with {currency}.",
                names=listed(named),
            ),
            kind="several_currencies",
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


class Histories:
    """Called with a place in the drawn batches joined, it gives that row's history."""

    def __init__(self, dataset: Dataset, batches: Sequence[Batch], most: int, hops: int) -> None:
        self._layout = dataset.layout
        accounts = np.concatenate([accounts_of(batch, dataset.name) for batch in batches])
        times = np.concatenate([batch.times() for batch in batches])
        wanted = Wanted(most, limits.COUNTERPARTIES, sums=True)
        self._past = find_past(dataset, accounts.ravel(), times.repeat(accounts.shape[1]), wanted, batches)
        self._questions = self._past.asked.reshape(accounts.shape)
        self._batches, self._further = self._past.spans.batches, None
        if hops > 1:
            self._further, more = follow(dataset, self._past, accounts, times, hops)
            self._batches = self._batches + more

    def __call__(self, place: int) -> Row:
        past, history = self._past, Row()
        for entity, question in zip(self._layout.schema.entities, self._questions[place], strict=True):
            ids = past.spans.events.id[past.starts[question] : past.stops[question]].tolist()
            history[entity.role] = {
                "transactions": [self._transactions[each] for each in ids],
                "totals": self._totals[question],
            }
        if self._further is not None:
            ids = self._further.id[slice(*self._further.case.searchsorted([place, place + 1]))].tolist()
            history["further"] = {"transactions": [self._transactions[each] for each in ids]}
        return history

    @cached_property
    def _transactions(self) -> dict[int, Row]:
        return _by_id(self._batches, self._layout)

    @cached_property
    def _totals(self) -> list[Row]:
        return list(_totals(self._past, self._layout.schema.entities))


def _by_id(batches: Sequence[Batch], layout: Layout) -> dict[int, Row]:
    """The rows, with their ids and their features."""
    if not batches:
        return {}
    features = [key for key in layout.exports if layout.declared.get(key) in layout.schema.features]
    table = Table.of(batches, features)
    ids = table.row_ids.tolist()
    return dict(zip(ids, Table({"id": ids, **table.data}), strict=True))


def _totals(past: Past, entities: Sequence[Entity]) -> Iterator[Row]:
    """For each question, the running sums of its account's spans."""
    flows = past.spans.flows.take(np.argsort(past.spans.flows.span))
    counts = np.bincount(flows.span, minlength=len(past.first)).tolist()
    columns = (flows.side, flows.currency, flows.payments, flows.large, flows.units, flows.billionths)
    coming = zip(*(column.tolist() for column in columns), strict=True)
    directions = ["out" if entity.role == "sender" else "in" for entity in entities]
    has_amounts = any(entity.amount for entity in entities)
    payments: Counter[str] = Counter()
    sums: dict[str | None, dict[str, int]] = {}
    for question, (first, met) in enumerate(zip(past.first, past.counterparties.tolist(), strict=True)):
        if question == first:
            payments, sums = Counter(), {}
        for side, currency, count, large, units, billionths in islice(coming, counts[question]):
            payments[directions[side]] += count
            own = sums.setdefault(past.spans.currencies[currency], {"in": 0, "out": 0})
            own[directions[side]] += (int(large) * LARGE + units) * BILLION + billionths
        yield {
            "payments_in": payments["in"],
            "payments_out": payments["out"],
            "counterparties": min(met, limits.COUNTERPARTIES),
            "counterparties_capped": met > limits.COUNTERPARTIES,
            "amounts": [
                {"currency": name, "in": _amount(sums[name]["in"]), "out": _amount(sums[name]["out"])}
                for name in sorted(sums, key=lambda name: name or "")
                if has_amounts
            ],
        }


def _amount(billionths: int) -> float:
    # A float holds no more digits than these; the rest would be noise.
    return float(f"{billionths / BILLION:.15g}")
