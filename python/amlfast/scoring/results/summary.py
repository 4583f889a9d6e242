"""`Summary`: the spread of each figure over several runs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amlfast.reports.document import Block, Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scoring.results import display

TABLES = {
    "At the base rate": display.POPULATION,
    "At any base rate": display.PORTABLE,
    "On the samples only": display.ON_SAMPLE,
}


@dataclass(frozen=True)
class Spread:
    """Over the `runs` in which the figure was defined. `deviation` is the sample standard deviation."""

    runs: int
    mean: float | None = None
    deviation: float | None = None
    minimum: float | None = None
    maximum: float | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class Summary(Report):
    """The spread of each figure over several evaluations.

    Attributes:
        runs: How many evaluations there are.
        metrics: Each figure's `Spread`, by its place in an evaluation. Indexing looks it up there.

    Example:
        >>> amlfast.summarize(runs)["population.precision"].minimum
    """

    runs: int
    metrics: dict[str, Spread]
    protected_paths: Sequence[Path] = ()

    def __getitem__(self, metric: str) -> Spread:
        return self.metrics[metric]

    def to_dict(self) -> dict[str, Any]:
        metrics = {path: asdict(spread) for path, spread in self.metrics.items()}
        return {"report": "summary", "runs": self.runs, "metrics": metrics}

    def document(self) -> Document:
        blocks: list[Block] = []
        for caption, paths in TABLES.items():
            if rows := [_row(path, self[path]) for path in paths if self[path].runs]:
                blocks.append(
                    Table(
                        ["Metric", "Mean", "Deviation", "Minimum", "Maximum", "Runs"], rows, caption=caption
                    )
                )
        note = "The deviation describes these runs. Folds and samples share rows, so it is no standard error."
        if any(0 < spread.runs < self.runs for spread in self.metrics.values()):
            note += " A figure leaves out the runs in which it was undefined, which can bias its mean."
        return Document(f"Summary of {self.runs:,} runs", [Section("", [*blocks, Paragraph(note)])])


def _row(path: str, spread: Spread) -> list[str]:
    figures = spread.mean, spread.deviation, spread.minimum, spread.maximum
    return [
        display.title(path),
        *("undefined" if each is None else display.number(each) for each in figures),
        f"{spread.runs:,}",
    ]
