"""Finding the groups that accounts form, and fitting large groups into parts."""

from collections.abc import Iterable

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.splitting.assignment import scrambled

_ATTEMPTS, _CLOSE_ENOUGH = 200, 0.005
_WAITING = 1 << 20


def _distinct(values: Iterable[Array]) -> Array:
    """As `np.unique`, which since numpy 2.3 takes a slower way."""
    ordered = np.concatenate(list(values))
    ordered.sort()
    kept: Array = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    return kept


class Networks:
    """Accounts that pay each other, directly or through others. Memory follows the accounts."""

    def __init__(self, payments: Iterable[Array]) -> None:
        """Each array of `payments` holds the senders' hashes, then the receivers'."""
        known = [np.empty(0, np.uint64)]
        for pairs in payments:
            known.append(pairs.ravel())
            if sum(map(len, known[1:])) > max(_WAITING, len(known[0])):
                known = [_distinct(known)]
        self._accounts = _distinct(known)
        # Each account points to a lower one of its network, and the lowest to itself.
        self._parents = np.arange(len(self._accounts))

    def _places(self, accounts: Array) -> Array:
        order = np.argsort(accounts)
        places = np.empty_like(order)
        places[order] = np.searchsorted(self._accounts[:-1], accounts[order])
        return places

    def _roots(self, places: Array) -> Array:
        while not np.array_equal(above := self._parents[places], places):
            # Halving the path as it is walked keeps later walks short.
            self._parents[places] = further = self._parents[above]
            places = further
        return places

    def link(self, pairs: Array) -> None:
        one, other = (self._places(side) for side in pairs)
        while len(one):
            one, other = self._roots(one), self._roots(other)
            apart = one != other
            one, other = np.minimum(one, other)[apart], np.maximum(one, other)[apart]
            np.minimum.at(self._parents, other, one)

    def settle(self) -> None:
        """Point every account straight at its network's lowest. No link may follow."""
        while not np.array_equal(above := self._parents[self._parents], self._parents):
            self._parents = above

    def of(self, accounts: Array) -> Array:
        """One hash for all the accounts of a network."""
        return self._accounts[self._parents[self._places(accounts)]]


def fit(sizes: Array, wanted: Array, seed: int) -> tuple[Array, Array]:
    """A part for each large group, and how many of the other rows each part should get.

    Largest first, a group goes to a part with room for it, by chance in proportion to that room, so
    that hubs are not always trained on. The best of some attempts stands.
    """
    order, rest = np.argsort(-sizes, kind="stable"), wanted.sum() - sizes.sum()
    best: tuple[float, Array, Array] | None = None
    for attempt in range(_ATTEMPTS):
        randoms = scrambled(np.arange(len(sizes), dtype=np.uint64) + np.uint64(attempt << 32), seed)
        homes, room = np.zeros(len(sizes), np.uint8), wanted.copy()
        for group, chance in zip(order, (randoms >> np.uint64(11)) / 2**53, strict=True):
            # Every other attempt lets a group overfill a part a little. The last is plain greedy.
            odds = np.where(room >= sizes[group] * (1 - attempt % 2 / 2), room, 0).cumsum()
            drawn = odds[-1] > 0 and attempt < _ATTEMPTS - 1
            homes[group] = np.searchsorted(odds, chance * odds[-1], "right") if drawn else room.argmax()
            room[homes[group]] -= sizes[group]
        spare = np.maximum(room, 0)
        fill = spare * (rest / (spare.sum() or 1))
        miss = float(np.max(np.abs(fill - room) / wanted))
        if best is None or miss < best[0]:
            best = miss, homes, fill
        if miss <= _CLOSE_ENOUGH:
            break
    assert best
    return best[1], best[2]
