"""The one finder of leaks: when a column gives the label away.

A profile judges its rules by `gives_label_away`. Drafted schemas and blind cases have only some rows,
in which `reveals` looks for such a rule. It does without numpy, as `sample` must.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

# A rule all but equals the label if its recall, less twice its false alarm rate, reaches this.
_NEARLY_THE_LABEL = 0.87
# A rule with less recall is still a leak if normal rows all but never meet it.
_LEAST_RECALL, _LEAST_PRECISION, _LEAST_LIFT = 0.25, 0.95, 1000
# Rarer values count as one, so that an id tells nothing, but a note that only fraud has does.
_COMMON = 3
_RARE = object()
_CHANCE = 1e-4


def _closeness(recall: float, fpr: float) -> float:
    return recall - 2 * fpr


def gives_label_away(found: float, false_alarms: float, positives: int, negatives: int) -> bool:
    """Whether a rule that flags so many of the suspicious and of the normal rows is too good to be fair."""
    recall = found / positives
    if _closeness(recall, false_alarms / negatives) >= _NEARLY_THE_LABEL:
        return True
    # One is added, since a few normal rows cannot show that there is no false alarm.
    lift = recall * negatives / (false_alarms + 1)
    precise = found >= _LEAST_PRECISION * (found + false_alarms)
    return recall >= _LEAST_RECALL and precise and lift >= _LEAST_LIFT


def reveals(values: Sequence[Hashable], labels: Sequence[int]) -> bool:
    """Whether some of the values, or a range of them, give away the label, which is 0 or 1."""
    positives = sum(labels)
    negatives = len(labels) - positives
    if not (positives and negatives):
        return False
    gains = [_closeness(label / positives, (1 - label) / negatives) for label in (0, 1)]
    for flags in (_by_value(values, labels, gains), *_by_range(values, labels, gains)):
        found = sum(label for label, flag in zip(labels, flags, strict=True) if flag)
        false_alarms = sum(flags) - found
        ways = _log_ways(positives, found) + _log_ways(negatives, false_alarms)
        by_chance = math.exp(ways - _log_ways(len(labels), found + false_alarms))
        if by_chance < _CHANCE and gives_label_away(found, false_alarms, positives, negatives):
            return True
    return False


def _log_ways(rows: int, chosen: int) -> float:
    return math.lgamma(rows + 1) - math.lgamma(chosen + 1) - math.lgamma(rows - chosen + 1)


def _gain_of_each(
    values: Sequence[Hashable], labels: Sequence[int], gains: list[float]
) -> dict[Hashable, float]:
    """What flagging each value adds to a rule's closeness."""
    totals = dict.fromkeys(values, 0.0)
    for (value, label), rows in Counter(zip(values, labels, strict=True)).items():
        totals[value] += rows * gains[label]
    return totals


def _by_value(values: Sequence[Hashable], labels: Sequence[int], gains: list[float]) -> list[bool]:
    counts = Counter(values)
    pooled = [value if counts[value] >= _COMMON else _RARE for value in values]
    totals = _gain_of_each(pooled, labels, gains)
    return [totals[value] > 0 for value in pooled]


def _by_range(values: Sequence[Hashable], labels: Sequence[int], gains: list[float]) -> Iterator[list[bool]]:
    """The best range of numbers, and the best two tails. Other cells are flagged together, or not at all."""
    known = {value: _number(value) for value in set(values)}
    numbers = [known[value] for value in values]
    totals = _gain_of_each(numbers, labels, gains)
    flags_others = totals.pop(None, 0) > 0
    ordered = sorted({number for number in known.values() if number is not None})
    for sign in (1, -1):
        best, total, start, ends = 0.0, 0.0, 0, (math.inf, math.inf)
        for at, number in enumerate(ordered):
            if total <= 0:
                total, start = 0.0, at
            total += sign * totals[number]
            if total > best:
                best, ends = total, (ordered[start], number)
        if best:
            inside = sign > 0
            yield [
                flags_others if each is None else (ends[0] <= each <= ends[1]) == inside for each in numbers
            ]


def _number(value: Hashable) -> float | None:
    """Only the order matters, so a decimal comma may be read as a point."""
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
