"""The one finder of leaks: when a column gives the label away.

A profile judges its rules by `gives_label_away`. Drafted schemas and blind cases have only some rows,
in which `reveals` looks for such a rule. It does without numpy, as `sample` must.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress, repeat
from typing import Any, NamedTuple, Self

# A rule all but equals the label if its recall, less twice its false alarm rate, reaches this.
_NEARLY_THE_LABEL = 0.87
# A rule with less recall is still a leak if normal rows all but never meet it.
_LEAST_RECALL, _LEAST_PRECISION, _LEAST_LIFT = 0.25, 0.95, 1000
# A sample has too few normal rows to show such a lift. There, half the recall with no false alarm will do.
_RECALL_WITHOUT_ALARMS, _NORMAL_ROWS = 0.5, 100
# Rarer values count as one, so that an id tells nothing, but a note that only fraud has does.
_COMMON = 3
_RARE = object()
_CHANCE = 1e-4
_WORD = re.compile(r"[^\W\d_]+")


def _closeness(recall: float, fpr: float) -> float:
    return recall - 2 * fpr


def gives_label_away(found: float, false_alarms: float, positives: int, negatives: int) -> bool:
    """Whether a rule that flags so many of the suspicious and of the normal rows is too good to be fair."""
    recall = found / positives
    if _closeness(recall, false_alarms / negatives) >= _NEARLY_THE_LABEL:
        return True
    if not false_alarms and negatives >= _NORMAL_ROWS and recall >= _RECALL_WITHOUT_ALARMS:
        return True
    # One is added, since a few normal rows cannot show that there is no false alarm.
    lift = recall * negatives / (false_alarms + 1)
    precise = found >= _LEAST_PRECISION * (found + false_alarms)
    return recall >= _LEAST_RECALL and precise and lift >= _LEAST_LIFT


def reveals(values: Sequence[Hashable], labels: Sequence[int]) -> bool:
    """Whether some of the values, a range of them or their wording give away the label, which is 0 or 1."""
    if len(set(labels)) < 2:
        return False
    tally = _Tally.of(values, labels)
    return tally.values_reveal() or tally.grouped(_number).range_reveals() or tally.wording_reveals()


def wording_reveals(values: Sequence[Hashable], labels: Sequence[int]) -> bool:
    """Whether texts give away the label by their first word, or by what is left without their digits."""
    return len(set(labels)) > 1 and _Tally.of(values, labels).wording_reveals()


class _Tally(NamedTuple):
    """The rows of each value, and the suspicious ones among them."""

    rows: dict[Any, int]
    found: dict[Any, int]
    positives: int
    negatives: int

    @classmethod
    def of(cls, values: Sequence[Hashable], labels: Sequence[int]) -> Self:
        positives = sum(labels)
        return cls(Counter(values), Counter(compress(values, labels)), positives, len(labels) - positives)

    def grouped(self, group_of: Callable[[Any], Hashable]) -> Self:
        rows, found = defaultdict[Any, int](int), defaultdict[Any, int](int)
        for value, count in self.rows.items():
            rows[group := group_of(value)] += count
            if value in self.found:
                found[group] += self.found[value]
        return self._replace(rows=rows, found=found)

    def gains(self, values: Iterable[Hashable]) -> list[float]:
        """What flagging each of these values adds to a rule's closeness."""
        alarm, hit = _closeness(0, 1 / self.negatives), _closeness(1 / self.positives, 0)
        rows, found = self.rows, self.found
        return [(rows[each] - (hits := found.get(each, 0))) * alarm + hits * hit for each in values]

    def flagging_reveals(self, values: Sequence[Hashable], choices: float = 0) -> bool:
        """`choices` is the logarithm of the number of rules that this one was picked from."""
        positives, negatives = self.positives, self.negatives
        found = sum(map(self.found.get, values, repeat(0)))
        false_alarms = sum(map(self.rows.__getitem__, values)) - found
        ways = _log_ways(positives, found) + _log_ways(negatives, false_alarms)
        by_chance = ways - _log_ways(positives + negatives, found + false_alarms) + choices
        return by_chance < math.log(_CHANCE) and gives_label_away(found, false_alarms, positives, negatives)

    def values_reveal(self) -> bool:
        rows = {value: count for value, count in self.rows.items() if count >= _COMMON}
        found = {value: count for value, count in self.found.items() if value in rows}
        if rare := self.positives + self.negatives - sum(rows.values()):
            rows[_RARE], found[_RARE] = rare, self.positives - sum(found.values())
        pooled = self._replace(rows=rows, found=found)
        flagged = [value for value, gain in zip(found, pooled.gains(found), strict=True) if gain > 0]
        # Among hundreds of merchants, a few always hold all of a few suspicious rows.
        return pooled.flagging_reveals(flagged, max(_log_ways(len(rows), len(flagged)) - math.log(2), 0))

    def wording_reveals(self) -> bool:
        if not _WORD.search("".join([value for value in self.rows if isinstance(value, str)])):
            return False
        wholes = self.grouped(lambda value: tuple(_WORD.findall(value)) if isinstance(value, str) else ())
        return wholes.grouped(lambda words: words[:1]).values_reveal() or wholes.values_reveal()

    def range_reveals(self) -> bool:
        """The best range of numbers, or the best two tails. All other cells are None, and go together."""
        others = [None] if None in self.rows and self.gains([None])[0] > 0 else []
        ordered = sorted(self.rows.keys() - {None})
        gains = self.gains(ordered)
        for sign in (1, -1):
            best, total, start, low, high = 0.0, 0.0, 0, 0, 0
            for at, gain in enumerate(gains):
                if total <= 0:
                    total, start = 0.0, at
                total += sign * gain
                if total > best:
                    best, low, high = total, start, at + 1
            flagged = ordered[low:high] if sign > 0 else ordered[:low] + ordered[high:]
            if best and self.flagging_reveals(flagged + others):
                return True
        return False


def _log_ways(rows: int, chosen: int) -> float:
    return math.lgamma(rows + 1) - math.lgamma(chosen + 1) - math.lgamma(rows - chosen + 1)


def _number(value: Hashable) -> float | None:
    """Only the order matters, so a decimal comma may be read as a point."""
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
