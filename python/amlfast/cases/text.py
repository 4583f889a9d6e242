"""The text of a case: the one place that decides what a judge reads.

The transaction to judge is always there. All other lines are offered most telling first, taken until
the budget is spent, and then put in reading order.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amlfast.cases.cells import Aliases, cell_text, duration_text
from amlfast.cases.network import Account, Payment, most_telling_first, path_back, shared_source
from amlfast.cases.past import with_money
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message, Option
from amlfast.scan.batch import Row, moment_text
from amlfast.scan.keys import LARGEST_EXACT, id_value, key_value
from amlfast.scan.table import Table
from amlfast.schemas.layout import Layout, export_name
from amlfast.schemas.schema import Entity
from amlfast.wording import counted, quoted

# With the default prompt, a case of this many characters fits a context of 2,048 tokens.
DEFAULT_CHARACTERS = 3000
# The judged transaction's texts are cut to the first of these lengths at which it fits.
_CELL_LENGTHS = (None, 1000, 200, 60)
_FINDINGS, _TOTALS, _PAYMENTS = range(3)


class _Line(NamedTuple):
    # Its section, and its place in that.
    order: tuple[int, ...]
    text: str


def _left_out(lines: int) -> str:
    return f"({counted(lines, 'less telling line')} left out)"


class CaseWriter:
    """Writes the cases of one sample. `keys` are the columns to show, and `timed` says whether time is."""

    def __init__(self, layout: Layout, keys: Sequence[str], timed: bool, max_chars: int | None) -> None:
        self._layout, self._keys, self._max_chars = layout, keys, max_chars
        self._timed = timed and bool(layout.time_keys)
        entities = sorted(with_money(layout.schema), key=lambda entity: entity.role != "sender")
        self._entities = {entity.role: entity for entity in entities}
        self._sides = {role: list(map(export_name, each.key)) for role, each in self._entities.items()}
        # The columns that are shown as they are.
        with_roles = {*layout.time_keys, *entity_keys(layout)}
        self._others = [key for key in keys if key not in with_roles]

    def text(self, row: Row) -> str:
        judged, earlier = self._payments(row)
        aliases = Aliases()
        budget = self._max_chars or DEFAULT_CHARACTERS
        room_for_note = len(_left_out(9999)) + 1 if "history" in row else 0
        for longest in _CELL_LENGTHS:
            head = "\n".join(self._judged_lines(judged, aliases, longest))
            if len(head) + room_for_note <= budget:
                break
        else:
            if self._max_chars:
                raise OptionError(
                    Message(
                        "A transaction to judge alone takes {needed} characters. Raise {option}, or show "
                        "fewer {columns}.",
                        needed=f"{len(head) + room_for_note:,}",
                        option=Option("max_chars"),
                    )
                )
        if "history" not in row:
            return head
        lines = list(self._history_lines(judged, earlier, aliases))
        room, kept = budget - len(head), []
        if sum(len(line.text) + 1 for line in lines) > room:
            room -= room_for_note
        for line in lines:
            if (room := room - len(line.text) - 1) < 0:
                break
            kept.append(line)
        note = [_left_out(len(lines) - len(kept))] if len(kept) < len(lines) else []
        return "\n".join([head, *(line.text for line in sorted(kept)), *note])

    def _payments(self, row: Row) -> tuple[Payment, list[Payment]]:
        """The judged one, and each earlier one once, oldest first."""
        by_id = {
            each["id"]: each for part in row.get("history", {}).values() for each in part["transactions"]
        }
        rows, keys = [row, *by_id.values()], self._layout.time_keys
        # A history lacks a time that is "revealing". Its rows then go by their place in the file.
        times = [each["id"] for each in rows]
        if by_id and all(key in rows[1] for key in keys):
            times = Table({key: [each[key] for each in rows] for key in keys}, self._layout).times().tolist()
        judged, *earlier = (
            Payment(self._account(each, "sender"), self._account(each, "receiver"), each, times[0] - time)
            for each, time in zip(rows, times, strict=True)
        )
        return judged, sorted(earlier, key=lambda each: (-each.age, each.row["id"]))

    def _account(self, row: Row, role: str) -> Account:
        if role not in self._sides:
            return None
        kinds, entity, parts = self._layout.kinds, self._entities[role], []
        alike = [self._sides[each.role] for each in self._entities.values() if each.kind == entity.kind]
        for place, key in enumerate(self._sides[role]):
            value = row.get(key)
            if isinstance(value, float) and abs(value) >= LARGEST_EXACT:
                raise DataError(
                    f"{quoted(key)} holds ids that are too long for the type number, so different accounts "
                    'would get one alias. Give it the type "string" in the schema, and draw again.'
                )
            if (part := id_value(value, kinds[key], key)) is None:
                return None
            if any(kinds[other] != kinds[key] for side in alike for other in side[place : place + 1]):
                part = key_value(str(part), "digits")
            parts.append(part)
        return entity.kind, *parts

    def _currency(self, row: Row, entity: Entity) -> str:
        key = export_name(entity.currency or "")
        return cell_text(row[key], _CELL_LENGTHS[-1]) if key in self._keys else ""

    def _money(self, row: Row, usual_currency: str = "") -> str:
        """What was paid and, only if it differs, what arrived."""
        sums = []
        for entity in self._entities.values():
            key, currency = export_name(entity.amount or ""), self._currency(row, entity)
            amount = cell_text(row[key]) if key in self._keys else ""
            sums.append(amount if currency == usual_currency else f"{amount} {currency}".strip())
        return " received as ".join(dict.fromkeys(filter(None, sums)))

    def _judged_lines(self, judged: Payment, aliases: Aliases, longest: int | None) -> Iterator[str]:
        row, entities = judged.row, self._entities
        yield "Transaction to judge:"
        for role, account in (("sender", judged.payer), ("receiver", judged.payee)):
            if role in entities:
                yield f"  {role}: {cell_text(entities[role].kind)} {aliases[account]}"
        if isinstance(judged.payer, tuple) and isinstance(judged.payee, tuple) and judged.is_link:
            yield from self._shared_parts(judged.payer, judged.payee)
        if money := self._money(row):
            yield f"  amount: {money}"
        if self._timed and {"datetime", "time"} & {self._layout.kinds[key] for key in self._layout.time_keys}:
            time = Table({key: [row[key]] for key in self._layout.time_keys}, self._layout).times()[0]
            yield f"  time of day: {moment_text(int(time), 'time')[:5]}"
        for key in self._others:
            yield f"  {cell_text(key)}: {cell_text(row[key], longest)}"

    def _shared_parts(self, payer: tuple[object, ...], payee: tuple[object, ...]) -> Iterator[str]:
        """What aliases would hide: that two accounts are at one bank."""
        if payer[0] == payee[0]:
            sides = (self._sides["sender"], self._sides["receiver"], payer[1:], payee[1:])
            for sender_key, receiver_key, one, other in zip(*sides, strict=False):
                if one == other and sender_key in self._keys and receiver_key in self._keys:
                    yield f"  {cell_text(sender_key)} and {cell_text(receiver_key)}: the same"

    def _history_lines(self, judged: Payment, earlier: list[Payment], aliases: Aliases) -> Iterator[_Line]:
        """Most telling first, so that no alias is spent on a line that is left out."""
        totals = [self._totals(judged, role, aliases) for role in self._entities]
        if judged.payer is not None and judged.payer == judged.payee:
            del totals[1:]
        # The counts, and the sums in the two main currencies, go before any single payment.
        for side, texts in enumerate(totals):
            yield from (_Line((_TOTALS, side, at), text) for at, text in enumerate(texts[:3]))
        evidence = path_back(judged, earlier)
        if evidence:
            stops = " > ".join(aliases[each] for each in (judged.payee, *(step.payee for step in evidence)))
            yield _Line(
                (_FINDINGS, 0), f"Earlier payments lead from the receiver back to the sender: {stops}."
            )
        if shared := shared_source(judged, earlier):
            source, payers = aliases[shared.source], ", ".join(aliases[each] for each in shared.payers)
            yield _Line((_FINDINGS, 1), f"Payers of the receiver share a source: {source} paid {payers}.")
            evidence += shared.payments
        if earlier:
            yield from self._payment_lines(judged, earlier, evidence, aliases)
        for side, texts in enumerate(totals):
            yield from (_Line((_TOTALS, side, at), text) for at, text in enumerate(texts[3:], 3))

    def _totals(self, judged: Payment, role: str, aliases: Aliases) -> list[str]:
        """An account's counts, then its sums: first in the judged currency, then the largest."""
        totals, entity = judged.row["history"][role]["totals"], self._entities[role]
        account = judged.payer if role == "sender" else judged.payee
        if account is None:
            return [f"The {role} is not named, so its past is unknown."]
        name = aliases[account]
        if not (totals["payments_in"] or totals["payments_out"]):
            return [f"{name} has no earlier payments."]
        more = "over " if totals["counterparties_capped"] else ""
        counts = (
            f"{name} so far: {counted(totals['payments_out'], 'payment')} out, {totals['payments_in']:,} in; "
            f"counterparties: {more}{totals['counterparties']:,}"
        )
        own = judged.row[export_name(entity.currency)] if entity.currency else None
        amounts = totals["amounts"] if shows_sums(self._layout, self._keys) else []
        sums = []
        for each in sorted(amounts, key=lambda each: (each["currency"] != own, -each["in"] - each["out"])):
            unit = cell_text(each["currency"] or "amount", _CELL_LENGTHS[-1])
            sums.append(f"  total {unit}: {cell_text(each['out'])} out, {cell_text(each['in'])} in")
        return [counts, *sums]

    def _payment_lines(
        self, judged: Payment, earlier: list[Payment], evidence: list[Payment], aliases: Aliases
    ) -> Iterator[_Line]:
        """A heading says once what the lines would repeat."""
        # A history has only the columns that the schema declares.
        known = [key for key in self._others if key in earlier[0].row]
        varying = [key for key in known if any(each.row[key] != judged.row[key] for each in earlier)]
        currency = self._currency(judged.row, next(iter(self._entities.values())))
        parts = ["payer>payee amount" if self._money(judged.row) else "payer>payee", *map(cell_text, varying)]
        notes = [", ".join(parts)]
        if currency:
            notes.append(f"in {currency} unless named")
        if same := [key for key in known if key not in varying]:
            which = "other columns" if known == self._others else ", ".join(map(cell_text, same))
            notes.append(f"{which} as above")
        yield _Line((_PAYMENTS, 0), f"Earlier payments, latest first ({'; '.join(notes)}):")
        for place in most_telling_first(judged, earlier, evidence):
            each = earlier[place]
            start = f"{aliases[each.payer]}>{aliases[each.payee]} {self._money(each.row, currency)}".rstrip()
            cells = [start, *(cell_text(each.row[key], _CELL_LENGTHS[-1]) for key in varying)]
            yield _Line((_PAYMENTS, 1, -place), self._age(each) + ", ".join(cells))

    def _age(self, payment: Payment) -> str:
        if not self._timed:
            return ""
        first, *more = self._layout.time_keys
        if self._layout.kinds[first] in ("integer", "number") and not more:
            return f"{payment.age:.10g} ({cell_text(first)}) before: "
        return f"{duration_text(int(payment.age))} before: "


def _money_keys(layout: Layout) -> set[str]:
    names = (name for entity in layout.schema.entities for name in (entity.amount, entity.currency))
    return {export_name(name) for name in names if name}


def entity_keys(layout: Layout) -> set[str]:
    """The columns that say who paid whom how much."""
    return _money_keys(layout) | {
        export_name(name) for entity in layout.schema.entities for name in entity.key
    }


def shows_sums(layout: Layout, keys: Sequence[str]) -> bool:
    """Whether every column that an account's sums are made of may be shown."""
    return _money_keys(layout) <= set(keys)
