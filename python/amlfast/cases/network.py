"""A case's payments as a network of accounts: what it shows, and which payments tell the most."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from amlfast.scan.batch import Row

# The one key of an account, or None if a row names none.
Account = Hashable


class Payment(NamedTuple):
    payer: Account
    payee: Account
    row: Row
    # How long before the transaction to judge, in the units of `Batch.times`.
    age: int | float

    @property
    def is_link(self) -> bool:
        return self.payer is not None and self.payee is not None and self.payer != self.payee


class SharedSource(NamedTuple):
    """An account, and those that it paid and that then paid the receiver. `payments` show that."""

    source: Account
    payers: list[Account]
    payments: list[Payment]


def path_back(judged: Payment, earlier: Sequence[Payment]) -> list[Payment]:
    """The fewest payments that lead, in time order, from the receiver to the sender. Oldest come first."""
    paths: dict[Account, list[Payment]] = {judged.payee: []}
    for payment in earlier if judged.is_link else ():
        if payment.is_link and payment.payer in paths:
            path = [*paths[payment.payer], payment]
            paths[payment.payee] = min(path, paths.get(payment.payee, path), key=len)
    return paths.get(judged.payer, [])


def shared_source(judged: Payment, earlier: Sequence[Payment]) -> SharedSource | None:
    """The account that paid the most of the receiver's payers before they paid it, if that is several."""
    last_paid = {
        each.payer: each for each in (*earlier, judged) if each.is_link and each.payee == judged.payee
    }
    funded: dict[Account, dict[Account, Payment]] = defaultdict(dict)
    for each in earlier:
        onward = last_paid.get(each.payee)
        if onward and each.is_link and each.payer != judged.payee and each.age >= onward.age:
            funded[each.payer][each.payee] = each
    source = max(funded, key=lambda account: len(funded[account]), default=None)
    if len(funded[source]) < 2:
        return None
    payers = list(funded[source])
    onwards = [last_paid[payer] for payer in payers if last_paid[payer] is not judged]
    return SharedSource(source, payers, [*funded[source].values(), *onwards])


def most_telling_first(judged: Payment, earlier: Sequence[Payment], evidence: Sequence[Payment]) -> list[int]:
    """The places of `earlier`, which are oldest first.

    First comes the `evidence` of what was found. Then come the latest payments between each pair of
    accounts, nearest to the judged accounts first. Repeats and payments to oneself come last.
    """
    distances = _distances(judged, earlier)
    in_evidence = {payment.row["id"] for payment in evidence}
    seen: Counter[tuple[Account, Account]] = Counter()
    ranks = {}
    for place in reversed(range(len(earlier))):
        each = earlier[place]
        repeats = seen[each.payer, each.payee] + (each.payer == each.payee)
        seen[each.payer, each.payee] += 1
        distance = min(distances.get(account, len(earlier)) for account in (each.payer, each.payee))
        ranks[place] = (each.row["id"] not in in_evidence, repeats > 0, distance, repeats)
    return sorted(ranks, key=ranks.__getitem__)


def _distances(judged: Payment, earlier: Sequence[Payment]) -> dict[Account, int]:
    """How many payments away each account is from the judged ones, in either direction."""
    neighbours = defaultdict(list)
    for each in earlier:
        if each.is_link:
            neighbours[each.payer].append(each.payee)
            neighbours[each.payee].append(each.payer)
    distances = {account: 0 for account in (judged.payer, judged.payee) if account is not None}
    for account in (reached := list(distances)):
        for other in neighbours[account]:
            if other not in distances:
                distances[other] = distances[account] + 1
                reached.append(other)
    return distances
