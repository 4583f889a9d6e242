"""`Plan`: how many rows to draw."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from amlfast.reports.document import Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.sampling.design import RowCounts
from amlfast.scoring.results import display
from amlfast.wording import counted

# What a report calls each design.
_DESIGNS = {
    "plain": "Plain sample",
    "filter": "Behind a filter (--where)",
    "bands": "Two bands of a score (--by)",
    "strata": "Strata of a column (--by)",
    "review": "Review (--unlabelled)",
}


@dataclass(frozen=True, kw_only=True)
class PlannedDesign:
    """What one way of drawing needs. The counts are for each stratum, as `sample` takes them.

    Attributes:
        positives: The suspicious rows.
        negatives: The normal rows.
        unlabelled: The unlabelled rows.
        strata: How many strata there are.
        assumption: What these sizes rest on.

    Example:
        >>> amlfast.plan(recall=0.8, fpr=0.001, base_rate=0.001).designs["filter"].rows
    """

    positives: int = 0
    negatives: int = 0
    unlabelled: int = 0
    strata: int = 1
    assumption: str

    @property
    def rows(self) -> int:
        """The most rows that there are to judge in all."""
        return self.strata * (self.positives + self.negatives + self.unlabelled)


@dataclass(frozen=True, repr=False, kw_only=True)
class Plan(Report):
    """The rows to draw, and what they were planned for.

    Attributes:
        positives: How many suspicious rows.
        negatives: How many normal rows.
        recall: The expected recall.
        fpr: The expected false positive rate.
        base_rate: The share of positives in the population, if it was given.
        margin: How far the bounds of recall and FPR may lie from their estimates, if that was planned.
        factor: The same for precision at the base rate, as a ratio.
        assurance: The share of samples in which the intervals are that narrow.
        level: The confidence level.
        designs: The needs of "plain", and where they apply "filter", "bands", "strata" and "review".

    Example:
        >>> needed = amlfast.plan(recall=0.8, fpr=0.01, base_rate=0.001)
        >>> amlfast.sample("transactions.csv", 42, needed.positives, negatives=needed.negatives)
    """

    positives: int
    negatives: int
    recall: float
    fpr: float
    base_rate: float | None
    margin: float | None
    factor: float | None
    assurance: float
    level: float
    designs: Mapping[str, PlannedDesign]

    def to_dict(self) -> dict[str, Any]:
        designs = {name: asdict(each) | {"rows": each.rows} for name, each in self.designs.items()}
        return {"report": "plan", **vars(self), "designs": designs}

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
        sections = [Section("", [Paragraph(answer, prominent=True), Table([], rows)])]
        if len(self.designs) > 1:
            sections.append(Section("Designs", [self._designs()]))
        return Document("Sample size", sections)

    def _designs(self) -> Table:
        rows = [
            [
                _DESIGNS[name],
                str(RowCounts(each.positives, each.negatives))
                if each.positives
                else f"{each.unlabelled:,} unlabelled",
                f"{each.rows:,}",
                each.assumption,
            ]
            for name, each in self.designs.items()
        ]
        return Table(["Design", "In each stratum", "Rows", "Assumption"], rows)
