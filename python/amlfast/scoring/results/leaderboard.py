"""`Leaderboard`: any number of judges on the same rows, ranked."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amlfast.reports.document import Document
from amlfast.reports.report import Report
from amlfast.scoring.results.leaderboard_page import leaderboard_page, limits_of
from amlfast.scoring.results.standings import Standings


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Leaderboard(Report, Standings):
    """Judges, prompts or models on the same rows, ranked by one figure.

    Attributes:
        protected_paths: Its inputs, which `save` will not replace.

    Example:
        >>> board = amlfast.leaderboard(drawn, {"large": "a.jsonl", "small": "b.jsonl"}, baseline=rule)
        >>> board.winners, board["small"].rank, board["small"].evaluation.recall.low
    """

    protected_paths: Sequence[Path]

    @property
    def limits(self) -> list[str]:
        """What limits trust in the first judge's figures, the gravest first."""
        return limits_of(self)

    def document(self) -> Document:
        return leaderboard_page(self)

    def to_dict(self) -> dict[str, Any]:
        provenance = self.first.evaluation.evidence().provenance
        return {
            "report": "leaderboard",
            "rank_by": self.rank_by,
            "winners": self.winners,
            "picked_on_these_rows": self.picked_on_these_rows,
            "limits": self.limits,
            "entries": [entry.to_dict() for entry in self.entries],
            "differences": [{"a": a, "b": b, **asdict(each)} for (a, b), each in self.differences.items()],
            **provenance.to_dict(),
        }
