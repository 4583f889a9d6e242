"""`compare`: which of two judges is better on the same rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

from amlfast.errors import OptionError
from amlfast.reports.document import Block, Document, Figures, IntervalPlot, Paragraph, Section
from amlfast.reports.report import Report
from amlfast.scoring import display
from amlfast.scoring.baselines import line_up_rival
from amlfast.scoring.groups import read_groups
from amlfast.scoring.options import Options, ScoreKeywords, provenance, versions
from amlfast.scoring.paired import Differences, differences
from amlfast.scoring.scorecard import Scorecard, all_normal, score
from amlfast.scoring.truth import BaseRate, Truth, read_truth
from amlfast.wording import counted


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Report, Differences):
    """`recall` and `fpr` are a's rate minus b's. `a` and `b` hold each judge's own figures."""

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


def compare(
    sample: Any,
    a: Any,
    b: Any,
    *,
    names: Sequence[str] | None = None,
    groups: Any = None,
    base_rate: float | None = None,
    **keywords: Unpack[ScoreKeywords],
) -> Comparison:
    """Test whether two judges differ in recall or in false positive rate on the same rows.

    `sample`, `a` and `b` take every form that `evaluate` does; a profile stands for its best rule.
    `groups` adds the same tests in each group.
    """
    options = Options.of(keywords)
    if names is not None and (isinstance(names, str) or len(names) != 2):
        raise OptionError("names= takes two names, one for each judge.")
    truth = read_truth(sample, options.vocabulary, options.encoding)
    rate = truth.base_rate(base_rate)
    first, second = (
        line_up_rival(a, truth, "Judge a", options.encoding),
        line_up_rival(b, truth, "Judge b", options.encoding),
    )
    answers_a, answers_b = first.read_answers(options.vocabulary), second.read_answers(options.vocabulary)
    members = None if groups is None else read_groups(groups, truth)
    overall, grouped = differences(truth.labels, answers_a, answers_b, options.bootstrap, members)
    if names is None:
        names = ("a", "b") if first.name == second.name else (first.name or "a", second.name or "b")
    return Comparison(
        recall=overall.recall,
        fpr=overall.fpr,
        a=score(truth.labels, answers_a, first.read_scores(), rate.value, options.bootstrap),
        b=score(truth.labels, answers_b, second.read_scores(), rate.value, options.bootstrap),
        names=(str(names[0]), str(names[1])),
        groups=grouped,
        base_rate=rate,
        truth=truth,
        options=options,
        protected_paths=[*truth.files, *first.files, *second.files],
    )
