"""`Summary`: the spread of each figure over several runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from amlfast.reports.document import Block, Document, Paragraph, Section, Table
from amlfast.reports.masking import Mask
from amlfast.reports.report import Report
from amlfast.scoring.options import Notes
from amlfast.scoring.results import display
from amlfast.scoring.statistics.folds import Spread
from amlfast.scoring.statistics.paired import Difference
from amlfast.wording import shortened

FURTHER = ["top_k.precision", "account_recall", "amount_recall", "brier"]
OF_DESIGNS = {
    "end_to_end.recall": "Recall, end to end",
    "end_to_end.precision": "Precision, end to end",
    "end_to_end.f1": "F1, end to end",
    "end_to_end.alerts_saved": "Alerts saved",
    "end_to_end.cases_lost": "Real cases lost",
    "unlabelled.cases": "Real cases among unlabelled rows",
}
_GROUPS_SHOWN = 30


@dataclass(frozen=True, repr=False, kw_only=True)
class Summary(Report):
    """The spread of each figure over several evaluations.

    Attributes:
        runs: How many evaluations there are.
        metrics: Each figure by its place in an evaluation, such as "population.precision" or
            "recall_at_fpr.0.01". Indexing looks it up there.
        groups: The same for each group, by its name as text.
        against: The same for a second model on the same rows, if there is one.
        differences: For the main figures, the mean of the first model's minus the second's, with its test.
        notes: The notes of each run, or None where it has none.
        observed: Whether the rows of every run were its population.
        protected_paths: Its inputs, which `save` will not replace.

    Example:
        >>> amlfast.summarize(runs)["population.precision"].minimum
    """

    runs: int
    metrics: Mapping[str, Spread]
    groups: Mapping[str, Mapping[str, Spread]]
    against: Mapping[str, Spread]
    differences: Mapping[str, Difference]
    _group_mask: Mask
    observed: bool
    notes: Sequence[Notes] = ()
    protected_paths: Sequence[Path] = ()

    def __getitem__(self, metric: str) -> Spread:
        return self.metrics[metric]

    def to_dict(self) -> dict[str, Any]:
        saved = {
            name: value
            for name, value in asdict(replace(self, groups=self._named_groups())).items()
            if name not in ("protected_paths", "_group_mask")
        }
        return {"report": "summary", **saved}

    def document(self) -> Document:
        tables = {
            "At the base rate": display.POPULATION,
            "At any base rate": display.PORTABLE,
            "On the samples only": [] if self.observed else display.ON_SAMPLE,
            "Further figures": [
                *(path for path in self.metrics if path.startswith("recall_at")),
                *FURTHER,
                *OF_DESIGNS,
            ],
        }
        blocks: list[Block] = []
        for caption, paths in tables.items():
            if rows := [_row(path, self[path]) for path in paths if self[path].runs]:
                blocks.append(
                    Table(
                        ["Metric", "Mean", "Deviation", "Minimum", "Maximum", "Runs"], rows, caption=caption
                    )
                )
        note = "The deviation describes these runs. Folds and samples share rows, so it is no standard error."
        if any(0 < spread.runs < self.runs for spread in self.metrics.values()):
            note += " A figure leaves out the runs in which it was undefined, which can bias its mean."
        return Document(
            f"Summary of {self.runs:,} runs",
            [Section("", [*blocks, Paragraph(note)]), *self._two_models(), *self._groups(), *self._notes()],
        )

    def _notes(self) -> list[Section]:
        rows = [
            [f"Run {number}", "; ".join(f"{name}: {value}" for name, value in display.notes_rows(notes))]
            for number, notes in enumerate(self.notes, 1)
            if notes
        ]
        return [Section("Notes", [Table([], rows)], detail=True)] if rows else []

    def _two_models(self) -> list[Section]:
        rows = [
            [
                _title(path),
                _range(self[path]),
                _range(self.against[path]),
                display.cell(each),
                display.p_value(each.p_adjusted),
                each.verdict,
            ]
            for path, each in self.differences.items()
        ]
        table = Table(["Metric", "a", "b", "a minus b", "Adjusted p", "Verdict"], rows)
        note = Paragraph(
            "Each is a paired t-test over the runs, with its variance raised for the rows that they share."
        )
        return [Section("Two models", [table, note])] if rows else []

    def _named_groups(self) -> dict[str, Mapping[str, Spread]]:
        names = display.group_names(self.groups, self._group_mask)
        return {names[group]: own for group, own in self.groups.items()}

    def _groups(self) -> list[Section]:
        paths = [path for path in (*display.PORTABLE, "population.precision") if self[path].runs]
        rows = [
            [shortened(name), *(_range(own[path]) for path in paths)]
            for name, own in list(self._named_groups().items())[:_GROUPS_SHOWN]
        ]
        first = (
            f", of the first {len(rows)} of {len(self.groups):,} groups"
            if len(rows) < len(self.groups)
            else ""
        )
        table = Table(["Group", *map(_title, paths)], rows, caption=f"Mean and range{first}")
        return [Section("Groups", [display.without_blank_columns(table)])] if rows else []


def _title(path: str) -> str:
    place, _, name = path.partition(".")
    titles = {"recall_at_fpr": f"Recall at an FPR of {name}", "top_k": "Precision at k"}
    return OF_DESIGNS.get(path) or titles.get(place) or display.title(path)


def _range(spread: Spread) -> str:
    if spread.mean is None or spread.minimum is None or spread.maximum is None:
        return display.NO_FIGURE
    return (
        f"{display.number(spread.mean)} ({display.number(spread.minimum)} to "
        f"{display.number(spread.maximum)})"
    )


def _row(path: str, spread: Spread) -> list[str]:
    figures = spread.mean, spread.deviation, spread.minimum, spread.maximum
    return [
        _title(path),
        *(display.NO_FIGURE if each is None else display.number(each) for each in figures),
        f"{spread.runs:,}",
    ]
