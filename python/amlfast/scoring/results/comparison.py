"""`Comparison`: two judges on the same rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amlfast.reports.document import Block, Document, Figures, IntervalPlot, Paragraph, Section
from amlfast.reports.report import Report
from amlfast.scoring.inputs.truth import BaseRate, Truth
from amlfast.scoring.options import Options
from amlfast.scoring.results import display
from amlfast.scoring.results.provenance import provenance, versions
from amlfast.scoring.statistics.paired import Differences
from amlfast.scoring.statistics.scorecard import Scorecard, all_normal
from amlfast.wording import counted


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Report, Differences):
    """Two judges on the same rows.

    Attributes:
        verdict: "a is better", "b is better", "a trade-off" or "no clear difference".
        recall: The recall of a minus that of b, with its test.
        fpr: The same for the false positive rate.
        a: Judge a's own figures.
        b: Judge b's.
        names: What the report calls them.
        groups: The same differences in each group.
        base_rate: Its `value`, and its `source` or why there is none.

    Example:
        >>> result = amlfast.compare(drawn, "old.jsonl", "new.jsonl")
        >>> result.recall.value, result.recall.p_adjusted
    """

    a: Scorecard
    b: Scorecard
    names: tuple[str, str]
    groups: dict[Any, Differences]
    base_rate: BaseRate
    truth: Truth
    options: Options
    protected_paths: Sequence[Path]

    def to_dict(self) -> dict[str, Any]:
        return {
            "report": "comparison",
            **Differences.to_dict(self),
            "a": {"name": self.names[0], **self.a.to_dict()},
            "b": {"name": self.names[1], **self.b.to_dict()},
            "groups": [{"name": str(name), **pair.to_dict()} for name, pair in self.groups.items()],
            "base_rate": asdict(self.base_rate),
            "data": provenance(self.truth),
            "options": self.options.to_dict(),
            "versions": versions(),
        }

    def document(self) -> Document:
        a, b = self.names
        cards = [
            (a, self.a),
            (b, self.b),
            ("All normal", all_normal(self.a.positives, self.a.negatives, self.base_rate.value)),
        ]
        pairs = [("All rows", self), *((str(name), pair) for name, pair in self.groups.items())][:30]
        plots = [
            IntervalPlot(
                f"{display.title(rate)}: {a} minus {b}",
                [display.interval(name, getattr(pair, rate)) for name, pair in pairs],
                reference=0,
            )
            for rate in ("recall", "fpr")
        ]
        method = "Each class has its own McNemar mid-p test, and Holm's correction covers every test shown."
        if self.a.unanswered or self.b.unanswered:
            method += (
                f" {a} left {counted(self.a.unanswered, 'row')} unanswered and {b} left "
                f"{self.b.unanswered:,}; "
                "the tests count them against whichever judge leads."
            )
        summary: list[Block] = [
            Paragraph(f"Verdict: {display.named_verdict(self.verdict, a, b)}.", prominent=True),
            display.difference_table(self, self.groups, a, b),
            Figures(plots),
            Paragraph(f"{method} {display.describe_intervals(self.options.bootstrap)}"),
        ]
        return Document(
            f"{a} against {b} on {counted(self.a.rows, 'row')}",
            [Section("", summary), Section("Each judge", display.metric_tables(cards, self.base_rate))],
        )
