"""How a sample departs from a plain one, and the counts that weight its rows."""

import dataclasses
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from amlfast import limits
from amlfast.arguments import between, whole_number, wrong_value
from amlfast.engine.plan import NEGATIVE, POSITIVE, UNLABELLED
from amlfast.sampling.conditions import parse_condition
from amlfast.scan.result import Population
from amlfast.scan.strata import require_few

By = str | Mapping[str, Sequence[float]]
Where = str | Sequence[str]

# The one stratum of a sample without `by`, and that of the rows with no value.
WHOLE, NO_VALUE = "all", "(no value)"
TYPOLOGY = "typology"


@dataclass(frozen=True)
class RowCounts:
    """Some valid rows of a source, counted by class.

    Attributes:
        positives: The suspicious rows.
        negatives: The normal rows.
        unlabelled: The rows of neither class.

    Example:
        s = amlfast.sample("transactions.csv", 42, 5, by="payment_format")
        print(s.strata["ACH"].positives)
    """

    positives: int = 0
    negatives: int = 0
    unlabelled: int = 0

    @classmethod
    def of(cls, by_verdict: Sequence[int]) -> RowCounts:
        return cls(by_verdict[POSITIVE], by_verdict[NEGATIVE], by_verdict[UNLABELLED])

    def of_class(self, verdict: int) -> int:
        """The count of class 0, the normal rows; 1, the suspicious ones; or 2, the unlabelled ones."""
        return {NEGATIVE: self.negatives, POSITIVE: self.positives, UNLABELLED: self.unlabelled}[verdict]

    def __add__(self, other: RowCounts) -> RowCounts:
        return RowCounts(
            self.positives + other.positives,
            self.negatives + other.negatives,
            self.unlabelled + other.unlabelled,
        )

    def __bool__(self) -> bool:
        return bool(self.positives or self.negatives or self.unlabelled)

    def __str__(self) -> str:
        unlabelled = f", {self.unlabelled:,} unlabelled" if self.unlabelled else ""
        return f"{self.positives:,} suspicious, {self.negatives:,} normal{unlabelled}"


@dataclass(frozen=True)
class Design:
    """The options of `sample` that choose its rows, checked."""

    by: str | None = None
    # In ascending order, if `by` is cut into bands.
    edges: tuple[float, ...] = ()
    where: tuple[str, ...] = ()
    unlabelled: int | None = None
    # In ascending order.
    excluded_ids: Sequence[int] = ()

    @classmethod
    def of(cls, by: By | None, where: Where | None, unlabelled: int | None) -> Design:
        if unlabelled is not None:
            unlabelled = whole_number("unlabelled", unlabelled, 1, limits.SAMPLE_ROWS_PER_CLASS)
        conditions = () if where is None else where if isinstance(where, list | tuple) else (where,)
        texts = tuple(each for each in conditions if isinstance(each, str))
        if len(texts) < len(conditions):
            raise wrong_value("where", 'a condition such as "risk >= 0.9", or a list of them', where)
        for text in texts:
            parse_condition(text)
        if by is None or isinstance(by, str):
            return cls(by, (), texts, unlabelled)
        return cls(*_bands(by), texts, unlabelled)

    @property
    def is_stratified(self) -> bool:
        return self.by is not None or self.unlabelled is not None

    @property
    def is_plain(self) -> bool:
        return not (self.is_stratified or self.where or self.excluded_ids)

    @property
    def bands(self) -> list[str]:
        """Their names, from the lowest."""
        edges = [repr(edge).removesuffix(".0") for edge in self.edges]
        between_edges = [f"{low} to under {high}" for low, high in pairwise(edges)]
        return [f"under {edges[0]}", *between_edges, f"{edges[-1]} and over"] if edges else []

    def to_dict(self) -> dict[str, Any]:
        return {
            "by": {self.by: list(self.edges)} if self.edges else self.by,
            "where": list(self.where),
            "unlabelled": self.unlabelled,
            # As a list, they would take a line each.
            "excluded_ids": " ".join(map(str, self.excluded_ids)),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Design:
        ids = sorted({whole_number("id", int(each), 1, 2**63) for each in saved["excluded_ids"].split()})
        return dataclasses.replace(cls.of(saved["by"], saved["where"], saved["unlabelled"]), excluded_ids=ids)


def _bands(by: object) -> tuple[str, tuple[float, ...]]:
    wrong = wrong_value("by", 'a column, or one column and its rising edges, as in {"risk": [0.5, 0.9]}', by)
    if not isinstance(by, Mapping) or len(by) != 1:
        raise wrong
    ((column, given),) = by.items()
    try:
        edges = tuple(between("by", edge, -math.inf, math.inf) + 0.0 for edge in given)
    except TypeError, ValueError, OverflowError:
        raise wrong from None
    if not isinstance(column, str) or not edges or any(low >= high for low, high in pairwise(edges)):
        raise wrong
    require_few(len(edges) + 1)
    return column, edges


@dataclass(frozen=True)
class Coverage:
    """Where each valid row of the source went. `Sample` explains the counts."""

    strata: Mapping[str, RowCounts]
    filtered: RowCounts = RowCounts()
    excluded: Mapping[str, RowCounts] = field(default_factory=dict)
    # The key under which each row has its stratum, if the sample has `by`.
    stratum_key: str | None = None
    # The keys of the columns that chose the rows.
    chosen_by: Sequence[str] = ()

    @classmethod
    def whole(cls, population: Population) -> Coverage:
        return cls({WHOLE: RowCounts(population.positives, population.negatives, population.unlabelled)})

    @property
    def eligible(self) -> RowCounts:
        return sum(self.strata.values(), RowCounts())

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"chosen_by": list(self.chosen_by)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], population: Population) -> Coverage:
        """Scores are weighted by these counts, so a slip in them must not pass."""
        found = cls(
            strata={name: _counts(each) for name, each in saved["strata"].items()},
            filtered=_counts(saved["filtered"]),
            excluded={name: _counts(each) for name, each in saved["excluded"].items()},
            stratum_key=saved["stratum_key"],
            chosen_by=tuple(saved["chosen_by"]),
        )
        if sum(found.excluded.values(), found.eligible + found.filtered) != cls.whole(population).eligible:
            raise ValueError("the counts of its strata disagree with the population's")
        return found


def _counts(saved: Mapping[str, Any]) -> RowCounts:
    if min(saved.values()) < 0:
        raise ValueError("a count is negative")
    return RowCounts(**{name: operator.index(count) for name, count in saved.items()})
