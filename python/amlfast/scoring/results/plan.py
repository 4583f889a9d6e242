"""`Plan`: how many rows to draw."""

from dataclasses import dataclass
from typing import Any

from amlfast.reports.document import Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scoring.results import display
from amlfast.wording import counted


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
