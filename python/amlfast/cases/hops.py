"""Following a case's payments beyond its own two accounts, with one pass for each hop. No label is read.

A hop asks what the accounts that the last one reached did before the case's transaction. A hub, such
as a bank's own account, deals with everyone: it is not followed, and of its payments only those with
other accounts of the case are kept.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from amlfast.cases.past import Columns, Past, Wanted, find_past, last_of_each, rows_with_ids, starts_of
from amlfast.engine.numeric import Array, mixed
from amlfast.scan.batch import Batch
from amlfast.scan.dataset import Dataset

# A hub has more counterparties than this.
HUB = 50
# For each case, a hop looks at the latest payments of some accounts, and keeps some of those.
ACCOUNTS_A_HOP, PAYMENTS_AN_ACCOUNT, PAYMENTS_A_HOP = 40, 60, 80


@dataclass
class Payments(Columns):
    """Earlier payments of cases. Each was found as one of `account`, and `other` is its counterparty or 0."""

    case: Array
    id: Array
    time: Array
    account: Array
    other: Array
    of_hub: Array

    @classmethod
    def of(cls, past: Past, cases: Array, accounts: Array) -> Self:
        """Those in the answers. `cases` and `accounts` have a value for each question that was asked."""
        starts, stops = past.starts[past.asked], past.stops[past.asked]
        counts = stops - starts
        asked = np.arange(len(counts)).repeat(counts)
        events = past.spans.events.take(np.arange(len(asked)) + (stops - counts.cumsum())[asked])
        is_hub = past.counterparties[past.asked] > HUB
        return cls(cases[asked], events.id, events.time, accounts[asked], events.other, is_hub[asked])

    def oldest_first(self) -> Self:
        return self.take(np.lexsort((self.id, self.time, self.case)))


def _in_case(cases: Array, values: Array) -> Array:
    """A hash of each value with its case."""
    hashes: Array = mixed(cases.astype(np.uint64)) + values.astype(np.uint64)
    return hashes


def _is_last(keys: Array) -> Array:
    """Whether no later key is the same."""
    order = np.argsort(keys, kind="stable")[::-1]
    is_last = np.zeros(len(keys), bool)
    is_last[order[starts_of(keys[order])]] = True
    return is_last


def _leads(found: Payments, asked: Array) -> Payments:
    """The latest payment to each account that is to be followed next."""
    leads = found.take(~found.of_hub & (found.other != 0)).oldest_first()
    others = _in_case(leads.case, leads.other)
    leads = leads.take(_is_last(others) & ~np.isin(others, asked))
    return leads.take(last_of_each(leads.case, ACCOUNTS_A_HOP))


def _own_accounts(found: Payments) -> Payments:
    """Leads to the judged accounts themselves, since a hop looks further back than most histories."""
    own = found.take(_is_last(_in_case(found.case, found.account)) & ~found.of_hub)
    return replace(own, other=own.account)


def _worth_keeping(found: Payments, held: Payments) -> Payments:
    """New payments: first one for each pair of accounts, first those within the case, then the latest."""
    found = found.oldest_first()
    ids = _in_case(found.case, found.id)
    found = found.take(_is_last(ids) & ~np.isin(ids, _in_case(held.case, held.id)) & (found.other != 0))
    is_within = np.isin(_in_case(found.case, found.other), _in_case(held.case, held.other))
    is_new_pair = _is_last(_in_case(found.case, found.account + found.other))
    order = np.lexsort((is_within, is_new_pair, found.case))
    order = order[(is_within | ~found.of_hub)[order]]
    return found.take(order[last_of_each(found.case[order], PAYMENTS_A_HOP)])


def follow(
    dataset: Dataset, past: Past, accounts: Array, times: Array, hops: int
) -> tuple[Payments, list[Batch]]:
    """The payments beyond those of `past`, by case and time, and their rows.

    `accounts` has a row for each case, as `past` was asked.
    """
    cases = np.arange(len(accounts)).repeat(accounts.shape[1])
    asked = _in_case(cases, accounts.ravel())
    held = found = Payments.of(past, cases, accounts.ravel())
    own, rows = len(held), list[Batch]()
    wanted = Wanted(PAYMENTS_AN_ACCOUNT, HUB, sums=False)
    for hop in range(2, hops + 1):
        leads = _leads(found, asked)
        if hop == 2:
            leads = Payments.joined([leads, _own_accounts(found)])
        if not len(leads):
            break
        asked = np.concatenate([asked, _in_case(leads.case, leads.other)])
        named_in = rows_with_ids(past.spans.batches, leads.id)
        past = find_past(dataset, leads.other, times[leads.case], wanted, named_in)
        found = _worth_keeping(Payments.of(past, leads.case, leads.other), held)
        held = Payments.joined([held, found])
        rows += rows_with_ids(past.spans.batches, found.id)
    return held.take(np.arange(own, len(held))).oldest_first(), rows
