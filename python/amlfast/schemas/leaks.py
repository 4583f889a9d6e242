"""The one finder of leaks: when a column gives the label away.

A profile judges its rules by `gives_label_away`. Drafted schemas and blind cases have only some rows,
in which `reveals` looks for such a rule. It does without numpy, as `sample` must.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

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
    return (
        _values_reveal(values, labels)
        or any(_flags_reveal(flags, labels) for flags in _by_range(values, labels, _gains(labels)))
        or wording_reveals(values, labels)
    )


def wording_reveals(values: Sequence[Hashable], labels: Sequence[int]) -> bool:
    """Whether texts give away the label by their first word, or by what is left without their digits."""
    words = [_WORD.findall(value) if isinstance(value, str) else [] for value in values]
    if len(set(labels)) < 2 or not any(words):
        return False
    firsts, wholes = [tuple(each[:1]) for each in words], list(map(tuple, words))
    return _values_reveal(firsts, labels) or _values_reveal(wholes, labels)


def _gains(labels: Sequence[int]) -> list[float]:
    """What flagging one normal row, and one suspicious row, adds to a rule's closeness."""
    positives = sum(labels)
    return [_closeness(0, 1 / (len(labels) - positives)), _closeness(1 / positives, 0)]


def _flags_reveal(flags: Sequence[bool], labels: Sequence[int], choices: float = 0) -> bool:
    """`choices` is the logarithm of the number of rules that this one was picked from."""
    positives = sum(labels)
    negatives = len(labels) - positives
    found = sum(label for label, flag in zip(labels, flags, strict=True) if flag)
    false_alarms = sum(flags) - found
    ways = _log_ways(positives, found) + _log_ways(negatives, false_alarms)
    by_chance = ways - _log_ways(len(labels), found + false_alarms) + choices
    return by_chance < math.log(_CHANCE) and gives_label_away(found, false_alarms, positives, negatives)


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


def _values_reveal(values: Sequence[Hashable], labels: Sequence[int]) -> bool:
    counts = Counter(values)
    pooled = [value if counts[value] >= _COMMON else _RARE for value in values]
    totals = _gain_of_each(pooled, labels, _gains(labels))
    flagged = {value for value, gain in totals.items() if gain > 0}
    # Among hundreds of merchants, a few always hold all of a few suspicious rows.
    choices = max(_log_ways(len(totals), len(flagged)) - math.log(2), 0)
    return _flags_reveal([value in flagged for value in pooled], labels, choices)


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
