"""How many rows an interval of a given width needs."""

import bisect
import math
from collections.abc import Callable

import numpy as np

from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.scoring.statistics.bootstrap import Bootstrap, Counts
from amlfast.scoring.statistics.rates import ClassCounts, Rates
from amlfast.scoring.statistics.significance import at_least, binomial
from amlfast.scoring.statistics.strata import Strata

# Every size of two significant digits, from 10 to 9,900,000.
_SIZES = [digits * 10**power for power in range(6) for digits in range(10, 100)]
_OUTCOMES = 50
DRAWS = 10_000
USUAL_FACTOR, USUAL_ASSURANCE = 2.0, 0.8


def rows_for_margin(rate: float, margin: float, assurance: float, level: float) -> int:
    def narrow(outcome: ClassCounts) -> bool:
        # A single rate needs no draws: a Clopper-Pearson bound is where the outcome becomes unlikely.
        return all(
            (edge := count / outcome.rows - margin) <= 0
            or at_least(count, outcome.rows, edge) <= (1 - level) / 2
            for count in (outcome.flagged, outcome.cleared)
        )

    return _smallest(rate, narrow, assurance, Message("Ask for a larger {margin}."))


def negatives_for_factor(
    positives: ClassCounts,
    fpr: float,
    base_rate: float,
    factor: float,
    assurance: float,
    bootstrap: Bootstrap,
    band: float = 1.0,
) -> int:
    """A `band` is the share of the negatives with all false alarms. It and the rest each get so many."""

    def narrow(outcome: ClassCounts) -> bool:
        if band < 1:
            table = np.array([outcome.counts.cells, [0, outcome.rows, 0]])
            outcome = ClassCounts(
                Counts(table, None, Strata.of(table.sum(axis=1), np.array([band, 1 - band])))
            )
        seen = Rates(positives, outcome, bootstrap).in_population("precision", base_rate)
        if not (seen.value and seen.low and seen.high):
            return False
        return max(seen.value / seen.low, seen.high / seen.value) <= factor

    return _smallest(fpr / band, narrow, assurance, Message("Ask for more {positives} or a larger {factor}."))


def rows_to_rule_out(rate: float, level: float) -> int:
    """So many rows with no case among them put the upper bound of their rate under `rate`."""
    return math.ceil(math.log((1 - level) / 2) / math.log1p(-rate))


def _smallest(rate: float, narrow: Callable[[ClassCounts], bool], assurance: float, advice: Message) -> int:
    def enough(rows: int) -> bool:
        # Evenly spaced quantiles stand for all the counts that a sample could give.
        counts, chances = binomial(rows, rate)
        hits = counts[np.searchsorted(chances.cumsum(), (np.arange(_OUTCOMES) + 0.5) / _OUTCOMES)]
        failures = 0
        for count, times in zip(*np.unique(hits, return_counts=True), strict=True):
            failures += 0 if narrow(ClassCounts.of(int(count), rows - int(count))) else int(times)
            if _OUTCOMES - failures < assurance * _OUTCOMES:
                return False
        return True

    # Going up in strides keeps the usual, small answers from paying for the large sizes.
    low = 0
    for high in range(30, len(_SIZES) + 30, 30):
        if enough(_SIZES[high - 1]):
            return int(_SIZES[bisect.bisect_left(_SIZES, True, low, high - 1, key=enough)])
        low = high
    raise OptionError(
        Message(
            "Not even {rows:,} rows of one class give so narrow an interval. {advice}",
            rows=_SIZES[-1],
            advice=advice,
        )
    )
