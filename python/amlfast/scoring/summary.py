"""`summarize`: the spread of results over several seeds or folds."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amlfast.errors import OptionError, SourceError
from amlfast.outputs.atomic import StrPath
from amlfast.reports.document import Block, Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scoring import display
from amlfast.scoring.scorecard import Scorecard
from amlfast.scoring.tables import is_path, read_report
from amlfast.wording import printable

_TABLES = {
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
    """Look a figure up by its place in an evaluation: `summary["population.precision"]`."""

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
        for caption, paths in _TABLES.items():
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


def summarize(results: Iterable[Scorecard | StrPath]) -> Summary:
    """The mean, deviation and range of each metric over evaluations, or over their .json files."""
    given = list(results) if isinstance(results, Iterable) and not is_path(results) else []
    if len(given) < 2 or not all(isinstance(each, Scorecard) or is_path(each) for each in given):
        raise OptionError(
            "summarize takes two or more evaluations, or the .json files that they were saved as."
        )
    runs = [_values(each) for each in given]
    protected = [
        Path(path).expanduser().absolute()
        for each in given
        for path in (getattr(each, "protected_paths", ()) if isinstance(each, Scorecard) else [each])
    ]
    metrics = {path: _spread([value for run in runs if (value := run[path]) is not None]) for path in runs[0]}
    return Summary(runs=len(runs), metrics=metrics, protected_paths=protected)


def _values(result: Scorecard | StrPath) -> dict[str, float | None]:
    saved = Scorecard.to_dict(result) if isinstance(result, Scorecard) else read_report(result, "evaluation")
    values: dict[str, float | None] = {}
    try:
        for path in (path for paths in _TABLES.values() for path in paths):
            place, _, name = path.rpartition(".")
            figures = saved[place] if place else saved
            value = figures[name]["value"] if figures else None
            values[path] = None if value is None else float(value)
    except (KeyError, TypeError, ValueError):
        raise SourceError(f"{printable(str(result))} is damaged. Evaluate again.") from None
    return values


def _spread(values: list[float]) -> Spread:
    if not values:
        return Spread(0)
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return Spread(len(values), statistics.mean(values), deviation, min(values), max(values))


def _row(path: str, spread: Spread) -> list[str]:
    figures = spread.mean, spread.deviation, spread.minimum, spread.maximum
    return [
        display.title(path),
        *("undefined" if each is None else display.number(each) for each in figures),
        f"{spread.runs:,}",
    ]
