"""Finding the best rule on one column, among those that chance cannot explain.

Picking from many rules flatters the winner: with a value for every row, any labels can be matched.
So a rule counts only if its evidence, a log-likelihood ratio, exceeds the log of the number of rules
that it was picked from.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.engine.summaries.buckets import side_by_side
from amlfast.profiling.chance import evidence, surprise
from amlfast.profiling.columns import ColumnSummary
from amlfast.profiling.distributions import bounds
from amlfast.profiling.figures import Figure
from amlfast.profiling.rules import CellFormat, Rule
from amlfast.profiling.values import Shortened
from amlfast.schemas.layout import Layout

# At most this share of files with no pattern at all should get a rule.
_RISK = 0.01
_FEWEST_ROWS = 30


class Search:
    """For rules that tell two sides apart, each of some classes, and flag the second.

    Counts come in twos, for the two sides. The first is called normal here, and the second suspicious.
    """

    def __init__(self, column: ColumnSummary, sides: Sequence[Sequence[int]], layout: Layout) -> None:
        self._column, self._sides, self._layout = column, sides, layout
        self._totals = [sum(column.rows[label] for label in side) for side in sides]
        self._missing = [column.missing(side) for side in sides]
        # Every column but the label is searched.
        self._needed = math.log((len(layout.exports) - 1) / _RISK)

    def _gain(self, counts: Sequence[int] | Array) -> Any:
        return counts[1] / self._totals[1] - counts[0] / self._totals[0]

    def _outweighs(self, flagged: Sequence[int], needed: float, errors: Sequence[int] = (0, 0)) -> bool:
        """Whether flagging these rows beats chance by that much, even where their counts are wrong."""
        negatives, positives = self._totals
        alarms, found = min(flagged[0] + errors[0], negatives), min(flagged[1] - errors[1], positives)
        gain = self._gain((alarms, found))
        return gain > 0 and evidence(found, alarms + found, positives, negatives + positives) > needed

    def _rule(self, flagged: Sequence[int], errors: Sequence[int], **test: Any) -> Rule:
        each = zip(flagged, errors, self._totals, strict=True)
        fpr, recall = (Figure(rows / total, error / total) for rows, error, total in each)
        key, title = self._column.key, self._column.title
        cell_format = CellFormat.of(self._layout.plan, self._layout.exports[key])
        return Rule(column=key, title=title, recall=recall, fpr=fpr, cell_format=cell_format, **test)

    def best(self, rules: Sequence[Rule]) -> list[Rule]:
        """One rule or none. They come simplest first, and a later one has to be better by more than noise."""
        best = None
        for rule in rules:
            rates = np.array([rule.fpr.value, rule.recall.value])
            noise = math.sqrt((rates * (1 - rates) / self._totals).sum()) + rule.balanced_accuracy.error
            if best is None or rule.balanced_accuracy.value > best.balanced_accuracy.value + noise:
                best = rule
        return [best] if best else []

    def by_presence(self) -> Iterator[Rule]:
        present = [total - missing for total, missing in zip(self._totals, self._missing, strict=True)]
        if self._outweighs(self._missing, self._needed):
            yield self._rule(self._missing, (0, 0), values=(), flags_missing=True)
        if self._outweighs(present, self._needed):
            yield self._rule(present, (0, 0), values=(), negated=True)

    def by_range(self) -> Iterator[Rule]:
        """Ends lie between buckets, so the counts are exact."""
        if not (numbers := self._column.numbers):
            return
        buckets = side_by_side([self._column.buckets(side) for side in self._sides])
        last = len(buckets.keys)
        before = np.zeros((2, last + 1), np.int64)
        buckets.counts.cumsum(1, out=before[:, 1:])
        gains = self._gain(before)
        low, high = int(gains.argmin()), int(gains.argmax())
        end = int((gains - np.minimum.accumulate(gains)).argmax())
        spans = [(low, last), (0, high), (int(gains[: end + 1].argmin()), end)]
        if self._gain((before[:, last] - before[:, low]).tolist()) < gains[high]:
            spans[:2] = spans[1], spans[0]
        with_missing = self._outweighs(self._missing, math.log(1 / _RISK))
        for start, stop in spans:
            cuts = {name: at for name, at in (("at_least", start), ("below", stop)) if 0 < at < last}
            if not cuts or start >= stop:
                continue
            flagged = before[:, stop] - before[:, start]
            flagged = (flagged + self._missing if with_missing else flagged).tolist()
            # Neighbouring thresholds flag nearly the same rows, but narrow ranges are all unlike.
            choices = math.log((1 + math.log(last)) * (last if len(cuts) == 2 else 1))
            if self._outweighs(flagged, choices + self._needed):
                lows, highs = bounds(buckets, numbers)
                ends = {name: _roundest(float(highs[at - 1]), float(lows[at])) for name, at in cuts.items()}
                yield self._rule(flagged, (0, 0), flags_missing=with_missing, **ends)

    def by_value(self) -> Iterator[Rule]:
        column, values = self._column, self._column.values
        if column.subject.reading == "moment" or column.identifier:
            return
        # A few cases of one amount, or from one account, are no rule. Only a common value counts.
        measured = column.numbers and not column.categorical
        only_common = measured or not all(values.complete[label] for side in self._sides for label in side)
        if only_common and values.counts.sum(0).max(initial=0) < _FEWEST_ROWS:
            return
        counts, errors = np.array([values.of(side) for side in self._sides]).swapaxes(0, 1)
        least: Array | int = 1
        if only_common:
            least = np.maximum(3 * errors, [[max(total / 50, _FEWEST_ROWS)] for total in self._totals])
        seen = (counts >= least).any(0).nonzero()[0].tolist()
        if places := [at for at in seen if not isinstance(values.values[at], Shortened)]:
            yield from self._among(places, counts[:, places], errors[:, places])

    def _among(self, places: list[int], counts: Array, errors: Array) -> Iterator[Rule]:
        present = np.subtract(self._totals, self._missing)
        # Two more groups follow the values: the missing cells, and all values that have no name.
        rest = np.maximum(present - counts.sum(1), 0).tolist()
        groups = [*counts.T.tolist(), self._missing, rest]
        doubts = [*errors.T.tolist(), [0, 0], errors.sum(1).tolist()]
        kinds = max(self._column.distinct.value, 2) + any(self._missing)
        needed = math.log(kinds) if any(map(all, groups)) else -math.inf
        *flagged, flags_missing, flags_rest = (
            self._outweighs(group, needed, doubt) for group, doubt in zip(groups, doubts, strict=True)
        )
        # The rule lists the values that it flags, unless those that it does not flag are far fewer.
        negated = flags_rest or (not any(rest) and flagged.count(True) > max(3, 2 * flagged.count(False)))
        named = [at for at, flag in enumerate(flagged) if flag != negated]
        if not named:
            return
        flags_missing = flags_missing or (negated and not any(self._missing))
        inside, doubt = counts[:, named].sum(1), errors[:, named].sum(1).tolist()
        hits = (present - inside if negated else inside) + np.multiply(self._missing, flags_missing)
        hits = hits.clip(0, self._totals).tolist()
        if self._outweighs(hits, surprise(min(len(named), kinds / 2), kinds) + self._needed, doubt):
            named.sort(key=lambda at: -sum(groups[at]))
            values = tuple(self._column.values.values[places[at]] for at in named)
            yield self._rule(hits, doubt, values=values, negated=negated, flags_missing=flags_missing)


def _roundest(above: float, at_most: float) -> float:
    """The number with the fewest digits in the gap between two buckets."""
    if above < 0 <= at_most:
        return 0.0
    for digits in range(17):
        for near in (above / 2 + at_most / 2, at_most):
            if above < (number := float(f"{near:.{digits}e}")) <= at_most:
                return number
    return at_most
