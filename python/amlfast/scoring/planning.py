"""`plan`: how many rows of each class an estimate needs.

A size is enough if the interval that `evaluate` would print is narrow enough in `assurance` of the samples
that such a judge could produce.
"""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from amlfast.arguments import between
from amlfast.errors import OptionError
from amlfast.reports.document import Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scoring import display
from amlfast.scoring.bootstrap import Bootstrap
from amlfast.scoring.limits import at_least
from amlfast.scoring.rates import Rates, Tally
from amlfast.scoring.significance import binomial
from amlfast.wording import counted

# Every size of two significant digits, from 10 to 9,900,000.
_SIZES = [digits * 10**power for power in range(6) for digits in range(10, 100)]
_OUTCOMES = 50
_DRAWS = 10_000
_USUAL_POSITIVES, _USUAL_MARGIN, _USUAL_FACTOR = 150, 0.05, 2.0


@dataclass(frozen=True, repr=False, kw_only=True)
class Plan(Report):
    positives: int
    negatives: int
    recall: float
    fpr: float
    base_rate: float | None
    margin: float | None
    factor: float | None
    assurance: float
    level: float

    def to_dict(self) -> dict[str, Any]:
        return {"report": "plan", **vars(self)}

    def document(self) -> Document:
        rows = [["Expected judge", f"recall {self.recall:g}, false positive rate {self.fpr:g}"]]
        if self.margin is not None:
            rows.append(["Recall and FPR", f"both bounds within {self.margin:g} of the estimate"])
        if self.base_rate is not None:
            wanted = f"both bounds within a factor of {self.factor:g} of the estimate"
            rows.append([f"Precision at {display.percent(self.base_rate)}", wanted])
        rows += [
            [
                "Assurance",
                f"each {display.percent(self.level)} interval is that narrow in "
                f"{display.percent(self.assurance)} of samples",
            ],
            [
                "Command",
                f"amlfast sample FILE --seed 42 --per-class {self.positives} --negatives {self.negatives}",
            ],
        ]
        answer = f"Draw {counted(self.positives, 'positive')} and {counted(self.negatives, 'negative')}."
        return Document("Sample size", [Section("", [Paragraph(answer, prominent=True), Table([], rows)])])


def plan(
    *,
    recall: float,
    fpr: float,
    base_rate: float | None = None,
    margin: float | None = None,
    factor: float | None = None,
    positives: int | None = None,
    assurance: float = 0.8,
    level: float = 0.95,
) -> Plan:
    """The positives and negatives needed to measure a judge of about this `recall` and `fpr`.

    `margin` asks for the bounds of recall and FPR to lie within that much of their estimates. With a
    `base_rate`, `factor` (2 unless given) asks the same of population precision, as a ratio, and there are
    150 positives unless `positives` or `margin` sets their number. With no base rate, `margin` is 0.05 unless
    given.
    """
    recall, fpr = between("recall", recall, 0, 1, closed=True), between("fpr", fpr, 0, 1)
    assurance = between("assurance", assurance, 0, 1)
    bootstrap = Bootstrap.checked(_DRAWS, level, "phantom", 0, None)
    if base_rate is None and factor is not None:
        raise OptionError("factor= is about precision in the population, so it needs base_rate=.")
    if base_rate is None and margin is None:
        margin = _USUAL_MARGIN
    least = 1 if positives is None else at_least("positives", positives, 1)
    if margin is None:
        positives, negatives = least if positives else _USUAL_POSITIVES, 1
    else:
        margin = between("margin", margin, 0, 1)
        positives = max(least, _for_margin(recall, margin, assurance, bootstrap.level))
        negatives = _for_margin(fpr, margin, assurance, bootstrap.level)
    if base_rate is not None:
        base_rate = between("base_rate", base_rate, 0, 1)
        factor = _USUAL_FACTOR if factor is None else between("factor", factor, 1, math.inf)
        found = Tally(round(recall * positives), positives - round(recall * positives))
        negatives = max(negatives, _for_factor(found, fpr, base_rate, factor, assurance, bootstrap))
    return Plan(
        positives=positives,
        negatives=negatives,
        recall=recall,
        fpr=fpr,
        base_rate=base_rate,
        margin=margin,
        factor=factor,
        assurance=assurance,
        level=bootstrap.level,
    )


def _for_margin(rate: float, margin: float, assurance: float, level: float) -> int:
    def narrow(outcome: Tally) -> bool:
        # A single rate needs no draws: a Clopper-Pearson bound is where the outcome becomes unlikely.
        return all(
            (edge := count / outcome.rows - margin) <= 0
            or binomial(outcome.rows, edge)[count:].sum() <= (1 - level) / 2
            for count in (outcome.flagged, outcome.cleared)
        )

    return _smallest(rate, narrow, assurance, "Ask for a larger margin=.")


def _for_factor(
    positives: Tally, fpr: float, base_rate: float, factor: float, assurance: float, bootstrap: Bootstrap
) -> int:
    def narrow(outcome: Tally) -> bool:
        seen = Rates(positives, outcome, bootstrap).in_population("precision", base_rate)
        if not (seen.value and seen.low and seen.high):
            return False
        return max(seen.value / seen.low, seen.high / seen.value) <= factor

    return _smallest(fpr, narrow, assurance, "Ask for more positives= or a larger factor=.")


def _smallest(rate: float, narrow: Callable[[Tally], bool], assurance: float, advice: str) -> int:
    def enough(rows: int) -> bool:
        # Evenly spaced quantiles stand for all the counts that a sample could give.
        hits = np.searchsorted(binomial(rows, rate).cumsum(), (np.arange(_OUTCOMES) + 0.5) / _OUTCOMES)
        failures = 0
        for count, times in zip(*np.unique(hits, return_counts=True), strict=True):
            failures += 0 if narrow(Tally(int(count), rows - int(count))) else times
            if _OUTCOMES - failures < assurance * _OUTCOMES:
                return False
        return True

    # Going up in strides keeps the usual, small answers from paying for the large sizes.
    low = 0
    for high in range(30, len(_SIZES) + 30, 30):
        if enough(_SIZES[high - 1]):
            return int(_SIZES[bisect.bisect_left(_SIZES, True, low, high - 1, key=enough)])
        low = high
    raise OptionError(f"Not even {_SIZES[-1]:,} rows of one class give an interval that narrow. {advice}")
