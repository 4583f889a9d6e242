"""Finding the best rule on one column, among those that chance cannot explain.

Picking from many rules flatters the winner: with a value for every row, any labels can be matched.
So a rule counts only if its evidence, a log-likelihood ratio, exceeds the log of the number of rules
that it was picked from.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.engine.summaries.buckets import Buckets, side_by_side
from amlfast.engine.summaries.moments import Numbers
from amlfast.profiling.chance import evidence, surprise
from amlfast.profiling.distributions import bounds
from amlfast.profiling.figures import ColumnProfile, Figure
from amlfast.profiling.rules import CellFormat, Rule
from amlfast.profiling.values import Shortened, Values

# At most this share of files with no pattern at all should get a rule.
_RISK = 0.01
_FEWEST_ROWS = 30


@dataclass(frozen=True)
class Search:
    """Arrays of counts have a row for the normal class and one for the suspicious class."""

    column: ColumnProfile
    cell_format: CellFormat
    # How many columns are searched.
    rivals: int

    @cached_property
    def _totals(self) -> Array:
        return np.array([self.column.normal.rows, self.column.suspicious.rows])

    @cached_property
    def _missing(self) -> Array:
        return np.array([self.column.normal.missing, self.column.suspicious.missing])

    def _gain(self, counts: Array) -> Any:
        return counts[1] / self._totals[1] - counts[0] / self._totals[0]

    def _evidence(self, counts: Array) -> Any:
        return evidence(counts[1], counts.sum(0), self._totals[1], self._totals.sum())

    def _rule(self, flagged: Array, choices: float, errors: Any = (0, 0), **test: Any) -> Iterator[Rule]:
        """The rule, if it beats chance even where its counts are wrong. `choices` is a logarithm."""
        worst = (flagged + np.array([errors[0], -errors[1]])).clip(0, self._totals)
        if self._gain(worst) > 0 and self._evidence(worst) > choices + math.log(self.rivals / _RISK):
            fpr, recall = map(Figure, (flagged / self._totals).tolist(), (errors / self._totals).tolist())
            key, title = self.column.key, self.column.title
            yield Rule(column=key, title=title, recall=recall, fpr=fpr, cell_format=self.cell_format, **test)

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
        yield from self._rule(self._missing, 0, values=(), flags_missing=True)
        yield from self._rule(self._totals - self._missing, 0, values=(), negated=True)

    def by_range(self, classes: Sequence[Buckets | None], whole: Numbers) -> Iterator[Rule]:
        """Ends lie between buckets, so the counts are exact."""
        if all(part is None for part in classes):
            return
        buckets = side_by_side(classes)
        lows, highs = bounds(buckets, whole)
        before = np.concatenate((np.zeros((2, 1), np.int64), buckets.counts.cumsum(1)), 1)
        gains, last = self._gain(before), len(lows)
        end = int((gains - np.minimum.accumulate(gains)).argmax())
        spans = [(int(gains.argmin()), last), (0, int(gains.argmax())), (int(gains[: end + 1].argmin()), end)]
        if self._gain(before[:, last] - before[:, spans[0][0]]) < gains.max():
            spans[:2] = spans[1], spans[0]
        with_missing = bool(
            self._gain(self._missing) > 0 and self._evidence(self._missing) > math.log(1 / _RISK)
        )
        for start, stop in spans:
            cuts = {name: at for name, at in (("at_least", start), ("below", stop)) if 0 < at < last}
            if cuts and start < stop:
                yield from self._rule(
                    before[:, stop] - before[:, start] + self._missing * with_missing,
                    # Neighbouring thresholds flag nearly the same rows, but narrow ranges are all unlike.
                    math.log((1 + math.log(last)) * (last if len(cuts) == 2 else 1)),
                    flags_missing=with_missing,
                    **{name: _roundest(float(highs[at - 1]), float(lows[at])) for name, at in cuts.items()},
                )

    def by_value(self, values: Values | None) -> Iterator[Rule]:
        if values is None:
            return
        seen = np.flatnonzero(values.counts[:2].any(0)).tolist()
        places = [at for at in seen if not isinstance(values.values[at], Shortened)]
        counts, errors = values.counts[:2, places], values.errors[:2, places]
        measured = self.column.all.numbers and not self.column.categories
        if measured or not all(values.complete[:2]):
            # A few cases of one amount, or from one account, are no rule. Only a common value counts.
            least = np.maximum(3 * errors, np.maximum(self._totals[:, None] / 50, _FEWEST_ROWS))
            common = (counts >= least).any(0).nonzero()[0]
            places, counts, errors = [places[at] for at in common], counts[:, common], errors[:, common]
        if not places:
            return
        # Two more groups follow the values: the missing cells, and all values that have no name.
        rest = (self._totals - self._missing - counts.sum(1)).clip(0)
        groups = np.column_stack((counts, self._missing, rest))
        doubts = np.column_stack((errors, [0, 0], errors.sum(1)))
        worst = (groups + doubts * [[1], [-1]]).clip(0, self._totals[:, None])
        kinds = max(self.column.all.distinct.value, 2) + bool(self._missing.any())
        flagged = self._gain(worst) > 0
        if (groups > 0).all(0).any():
            flagged &= self._evidence(worst) > math.log(kinds)
        # The rule lists the values that it flags, unless those that it does not flag are far fewer.
        shorter = not rest.any() and flagged[:-2].sum() > max(3, 2 * (~flagged[:-2]).sum())
        negated = bool(flagged[-1] or shorter)
        named = (flagged[:-2] != negated).nonzero()[0]
        if not len(named):
            return
        with_missing = bool(flagged[-2] or (negated and not self._missing.any()))
        inside = counts[:, named].sum(1)
        hits = (self._totals - self._missing - inside if negated else inside) + self._missing * with_missing
        yield from self._rule(
            hits.clip(0, self._totals),
            float(surprise(min(len(named), kinds / 2), kinds)),
            errors[:, named].sum(1),
            values=tuple(
                values.values[places[at]] for at in sorted(named, key=lambda at: -counts[:, at].sum())
            ),
            negated=negated,
            flags_missing=with_missing,
        )


def _roundest(above: float, at_most: float) -> float:
    """The number with the fewest digits in the gap between two buckets."""
    if above < 0 <= at_most:
        return 0.0
    for digits in range(17):
        for near in (above / 2 + at_most / 2, at_most):
            if above < (number := float(f"{near:.{digits}e}")) <= at_most:
                return number
    return at_most
