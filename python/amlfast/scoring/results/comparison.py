"""`Comparison`: two judges on the same rows."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amlfast.reports.document import Block, Document, Figures, IntervalPlot, Paragraph, Section, Table
from amlfast.reports.masking import Mask
from amlfast.reports.report import Report
from amlfast.scoring.inputs.base_rates import BaseRate
from amlfast.scoring.results import advice, display
from amlfast.scoring.results.provenance import Provenance
from amlfast.scoring.statistics.paired import Differences
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.scoring.statistics.significance import NO_CLEAR_DIFFERENCE
from amlfast.wording import counted

_GROUPS_SHOWN = 30


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Report, Differences):
    """Two judges on the same rows: their `Differences`, with a `verdict`, and each one's own figures.

    Attributes:
        a: Judge a's own figures.
        b: Judge b's.
        all_normal: Those of flagging nothing.
        names: What the report calls the two.
        groups: The same differences in each group.
        base_rate: The share of positives in the population, and where it came from.
        reused_rows: About how many of these rows also helped to choose a threshold.
        protected_paths: Its inputs, which `save` will not replace.

    Example:
        >>> result = amlfast.compare(drawn, "old.jsonl", "new.jsonl")
        >>> result.verdict, result.recall.value, result.recall.p_adjusted
    """

    a: Scorecard
    b: Scorecard
    all_normal: Scorecard
    names: tuple[str, str]
    groups: dict[Hashable, Differences]
    base_rate: BaseRate
    reused_rows: int
    protected_paths: Sequence[Path]
    _provenance: Provenance
    _group_mask: Mask

    def _named_groups(self) -> list[tuple[str, Differences]]:
        names = display.group_names(self.groups, self._group_mask)
        return [(names[group], pair) for group, pair in self.groups.items()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "report": "comparison",
            **Differences.to_dict(self),
            "a": {"name": self.names[0], **self.a.to_dict()},
            "b": {"name": self.names[1], **self.b.to_dict()},
            "groups": [{"name": name, **pair.to_dict()} for name, pair in self._named_groups()],
            "base_rate": asdict(self.base_rate.as_shown()),
            "reused_rows": self.reused_rows,
            **self._provenance.to_dict(),
        }

    def document(self) -> Document:
        a, b = self.names
        cards = [(a, self.a), (b, self.b), ("All normal", self.all_normal)]
        by_verdict = sorted(self._named_groups(), key=lambda group: group[1].verdict == NO_CLEAR_DIFFERENCE)
        shown: dict[Hashable, Differences] = dict(by_verdict[:_GROUPS_SHOWN])
        pairs = [("All rows", self), *((str(name), pair) for name, pair in shown.items())]
        plots = [
            IntervalPlot(
                f"{display.title(figure)}: {a} minus {b}",
                [display.interval(name, getattr(pair, figure)) for name, pair in pairs],
                reference=0,
            )
            for figure in self.deciding
            if display.has_figure(getattr(self, figure))
        ]
        headline = [f"Verdict: {display.explain_verdict(self, a, b)}"]
        for name, card in cards[:2]:
            headline += advice.weaknesses(card, name, self._provenance.bootstrap.level)
        summary: list[Block] = [
            Paragraph(" ".join(headline) + display.left_out(self._provenance), prominent=True),
            display.difference_table(self, shown, a, b),
            Figures(plots),
            Paragraph(" ".join([*self._notes(), display.describe_intervals(self._provenance)])),
        ]
        rows = display.notes_rows(self._provenance.notes)
        notes = [Section("Notes", [Table([], rows)], detail=True)] if rows else []
        return Document(
            f"{a} against {b} on {counted(self.a.rows, 'row')}",
            [
                Section("", summary),
                Section("Each judge", display.metric_tables(cards, self.base_rate)),
                *notes,
            ],
        )

    def _notes(self) -> list[str]:
        notes = [
            "Holm's correction covers the tests of the two rates together, and those of the other figures."
        ]
        if len(self.groups) > _GROUPS_SHOWN:
            notes.append(
                f"Of {len(self.groups):,} groups, those with a verdict and then the largest are shown."
            )
        if self.a.unanswered or self.b.unanswered:
            notes.append(
                f"{self.names[0]} left {counted(self.a.unanswered, 'row')} unanswered and "
                f"{self.names[1]} left "
                f"{self.b.unanswered:,}; the tests count them against whichever judge leads."
            )
        if not self.a.has_answers:
            notes.append("Each best F1 has its threshold from these rows, which flatters both.")
        if self.reused_rows:
            notes.append(
                f"About {counted(self.reused_rows, 'row')} also chose a threshold, which flatters it."
            )
        return notes
