"""`Agreement`: how closely two judges agree."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amlfast.reports.document import Block, Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scoring.results import display
from amlfast.scoring.results.provenance import Provenance, versions
from amlfast.scoring.statistics.bootstrap import Estimate
from amlfast.wording import counted, listed

_DISAGREEMENTS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Agreement(Report):
    """How closely two judges agree on the rows that both were given, without weights.

    Attributes:
        rate: The share of equal answers.
        kappa: Cohen's kappa: 0 is chance, and 1 is perfect.
        both: Rows that both flagged.
        neither: Rows that both cleared.
        only_a: Rows that only a flagged.
        only_b: Rows that only b flagged.
        unanswered: Rows that one or both left unanswered.
        unshared: Rows that only one judge was asked about. They play no part.
        disagreements: The ids of the rows on which they differ, or their positions if there are no ids.
        protected_paths: Its inputs, which `save` will not replace.

    Example:
        >>> amlfast.agreement([1, 0, 1], [1, 0, 0]).disagreements
        [2]
    """

    rate: Estimate
    kappa: Estimate
    both: int
    neither: int
    only_a: int
    only_b: int
    unanswered: int
    unshared: int
    disagreements: list[str | int]
    protected_paths: Sequence[Path]
    _provenance: Provenance

    @property
    def n(self) -> int:
        """The rows that both answered."""
        return self.both + self.neither + self.only_a + self.only_b

    def to_dict(self) -> dict[str, Any]:
        plain = ("n", "both", "neither", "only_a", "only_b", "unanswered", "unshared", "disagreements")
        return {
            "report": "agreement",
            "rate": asdict(self.rate),
            "kappa": asdict(self.kappa),
            **{name: getattr(self, name) for name in plain},
            "notes": self._provenance.notes,
            "options": self._provenance.options,
            "versions": versions(),
        }

    def document(self) -> Document:
        figures = {"Agreement": self.rate, "Cohen's kappa": self.kappa}
        notes = [f"{name}: {each.reason}." for name, each in figures.items() if each.reason]
        if self.disagreements:
            notes.append(f"They disagree on {listed(map(str, self.disagreements), _DISAGREEMENTS_SHOWN)}.")
        if self.unanswered:
            notes.append(
                f"One or both left {counted(self.unanswered, 'row')} unanswered, which widens the bounds. "
                "Remove any row that a judge was never asked about."
            )
        if self.unshared:
            notes.append(f"Left out: {counted(self.unshared, 'row')} that only one judge was given.")
        notes.append(
            "Kappa is agreement beyond chance: 0 is chance and 1 is perfect. Both figures depend "
            "on the mix of rows: they describe these rows, without weights, and not a population. "
            f"{display.describe_intervals(self._provenance)}"
        )
        counts = [
            ["a: suspicious", f"{self.both:,}", f"{self.only_a:,}"],
            ["a: normal", f"{self.only_b:,}", f"{self.neither:,}"],
        ]
        blocks: list[Block] = [
            Table([], [[name, display.cell(each)] for name, each in figures.items()]),
            Table(["Rows", "b: suspicious", "b: normal"], counts),
            *map(Paragraph, notes),
        ]
        return Document(f"Agreement on {counted(self.n, 'row')}", [Section("", blocks)])
