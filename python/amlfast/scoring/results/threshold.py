"""`Threshold`: where to cut a model's scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from amlfast.errors import DataError
from amlfast.reports.document import Block, Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scoring.results import display
from amlfast.scoring.statistics.overlap import Marks, shared_share
from amlfast.wording import counted

FEW_FALSE_ALARMS = 10
"""With fewer false alarms than this, population precision is not known within a factor of about 2."""
# A few scores may change in their last digit on the way through a file.
_NEARLY_ALL = 0.95
SAVED = (
    "value",
    "goal",
    "base_rate",
    "rows",
    "unscored",
    "false_alarms",
    "fitted",
    "fingerprint",
    "blind_ids",
)


@dataclass(frozen=True, repr=False, kw_only=True)
class Threshold(Report):
    """Where to cut a model's scores. `evaluate` takes it, and refuses the rows that chose it.

    Attributes:
        value: A row is flagged if its score is at least this.
        goal: What it was chosen for, in words.
        base_rate: The base rate of that goal. None if the rows' own class mix stood in.
        rows: The rows that chose it.
        unscored: Rows with no score, which had no part in the choice.
        false_alarms: The normal rows among them that it flags.
        fitted: Figures on those rows, which flatter it.
        fingerprint: A hash of their labels and scores.
        blind_ids: Their ids, if they were a sample.
        protected_paths: Its inputs, which `save` will not replace.

    Example:
        >>> amlfast.choose_threshold(labels, scores).save("threshold.json")
    """

    value: float
    goal: str
    base_rate: float | None
    rows: int
    unscored: int
    false_alarms: int
    fitted: dict[str, float]
    fingerprint: str
    blind_ids: Sequence[str] = ()
    protected_paths: Sequence[Path] = ()
    _marks: Sequence[Marks] = field(default=(), compare=False)

    @property
    def has_marks(self) -> bool:
        """Whether it keeps hashes of single scores, by which to know a subset of its rows."""
        return bool(self._marks)

    def to_dict(self) -> dict[str, Any]:
        marks = [each.to_list() for each in self._marks]
        return {"report": "threshold", **{name: getattr(self, name) for name in SAVED}, "marks": marks}

    def document(self) -> Document:
        notes = [
            "These figures come from the rows that chose the threshold, and flatter it. Evaluate "
            "it on others."
        ]
        if self.unscored:
            notes.append(f"Left out for want of a score: {counted(self.unscored, 'row')}.")
        if self.base_rate is None:
            notes.append(
                "The base rate is unknown, so the class mix of these rows stood in for it. If they were "
                "balanced or resampled, choose again with a base rate."
            )
        if self.false_alarms < FEW_FALSE_ALARMS:
            notes.append(
                f"The choice rests on {counted(self.false_alarms, 'false alarm')}, so precision and alert "
                "volume may be far worse in use. Choose on more negatives if you can."
            )
        where = (
            "these rows' class mix"
            if self.base_rate is None
            else f"a base rate of {display.percent(self.base_rate)}"
        )
        rows = [[display.title(name), display.number(value)] for name, value in self.fitted.items()]
        blocks: list[Block] = [
            Paragraph(f"Flag a row if its score is at least {self.value!r}.", prominent=True),
            Table([], rows, caption=f"Chosen for {self.goal} on {counted(self.rows, 'row')}, at {where}"),
        ]
        return Document("Threshold", [Section("", [*blocks, *map(Paragraph, notes)])])

    def reused_rows(self, blind_ids: Sequence[str], marks: list[Marks], rows: int, fingerprint: str) -> int:
        """About how many of some rows chose the threshold. All of them is an error.

        They are known by their `blind_ids` if they are a sample, and otherwise by their scores.
        """
        reused = len(set(self.blind_ids).intersection(blind_ids))
        share = shared_share(list(self._marks), marks) if self._marks and not reused else 0.0
        # Two samples with no row in common may well have the same scores, if those take few values.
        apart = blind_ids and self.blind_ids and not reused
        if reused == rows or share > _NEARLY_ALL or (fingerprint == self.fingerprint and not apart):
            raise DataError(
                "This threshold was chosen on these very rows, so its scores here would flatter it. "
                "Choose it on training or out-of-fold scores, and evaluate it on other rows."
            )
        return reused or min(round(share * rows), self.rows)
