"""All that `leaderboard` finds, before it is put into words."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from amlfast.scoring.results.agreement import Agreement
from amlfast.scoring.results.evaluation import Evaluation
from amlfast.scoring.statistics.bootstrap import Estimate
from amlfast.scoring.statistics.paired import Difference


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One judge's place on a leaderboard.

    Attributes:
        name: What the report calls it.
        rank: 1, plus the number of entries that are clearly better. None if it lacks the ranking figure.
        figure: The figure that it is ranked by.
        behind: The names of the entries that are clearly better.
        is_baseline: Whether it is the baseline.
        review: Its agreement with the human review, if one was given and it has answers.
        evaluation: All its figures, with its tokens under `judge`.

    Example:
        >>> [(entry.rank, entry.name, entry.figure.low) for entry in board.entries]
    """

    name: str
    rank: int | None
    figure: Estimate
    behind: Sequence[str]
    is_baseline: bool
    review: Agreement | None
    evaluation: Evaluation

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rank": self.rank,
            "figure": asdict(self.figure),
            "behind": list(self.behind),
            "is_baseline": self.is_baseline,
            "review": self.review and self.review.to_dict(),
            "evaluation": self.evaluation.to_dict(),
        }


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Standings:
    """The ranking. Indexing looks up an entry by its name.

    Attributes:
        rank_by: The figure that ranks them.
        entries: The judges and the baseline, by rank, and within a rank by the figure's lower bound.
        differences: For each pair of names, the first's figure minus the second's. The first is the earlier
            in `entries`, and Holm's correction covers all pairs.
    """

    rank_by: str
    entries: Sequence[Standing]
    differences: Mapping[tuple[str, str], Difference]

    def __getitem__(self, name: str) -> Standing:
        return {entry.name: entry for entry in self.entries}[name]

    @property
    def judges(self) -> list[Standing]:
        """The entries without the baseline."""
        return [entry for entry in self.entries if not entry.is_baseline]

    @property
    def first(self) -> Standing:
        """The best judge, even if the baseline is better."""
        return self.judges[0]

    @property
    def baseline(self) -> Standing | None:
        """The baseline's entry, if there is one."""
        return next((entry for entry in self.entries if entry.is_baseline), None)

    @property
    def winners(self) -> list[str]:
        """The names that no other entry clearly beats. The baseline may be among them."""
        return [entry.name for entry in self.entries if entry.rank == 1]

    @property
    def picked_on_these_rows(self) -> bool:
        """Whether the rows that score the first judge also picked it from several, which flatters it."""
        return len(self.judges) > 1
