"""`agreement`: how closely two judges agree, where neither is the truth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from amlfast.errors import DataError
from amlfast.reports.document import Block, Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scoring import display
from amlfast.scoring.answers import UNANSWERED, Codes
from amlfast.scoring.bootstrap import Bootstrap, Estimate, Floats
from amlfast.scoring.options import Options, ScoreKeywords, versions
from amlfast.scoring.paired import pair_counts
from amlfast.scoring.predictions import Said, collect, line_up
from amlfast.scoring.truth import read_truth
from amlfast.wording import counted, listed

# Where the unknown rows may fall among (neither, only b, only a, both): in one cell, or halved between the
# two that agree or the two that do not, which is where kappa has its extremes when the margins are even.
_PLACEMENTS = np.vstack([np.eye(4), [0.5, 0, 0, 0.5], [0, 0.5, 0.5, 0]])
_DISAGREEMENTS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Agreement(Report):
    rate: Estimate
    kappa: Estimate
    both: int
    neither: int
    only_a: int
    only_b: int
    unanswered: int
    unshared: int
    """Rows that only one judge was asked about. They play no part."""
    disagreements: list[Any]
    """Their ids, or their positions where there are no ids."""
    options: Options
    protected_paths: Sequence[Path]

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
            "options": self.options.to_dict(),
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
            "on the mix of "
            f"rows. {display.describe_intervals(self.options.bootstrap)}"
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


def agreement(a: Any, b: Any, *, sample: Any = None, **keywords: Unpack[ScoreKeywords]) -> Agreement:
    """The share of rows on which two judges agree, and Cohen's kappa.

    Answers with ids are compared on the ids that both have, so a person may check 30 of a judge's 300 rows.
    `sample` is needed only to match blind ids with row ids, or a plain sequence with ids.
    """
    options = Options.of(keywords)
    files: list[Path] = []
    if sample is None:
        first, second = collect(a, "Judge a", options.encoding), collect(b, "Judge b", options.encoding)
        by_id = _by_id(first, second, options)
    else:
        truth = read_truth(sample, options.vocabulary, options.encoding)
        first, second = (
            line_up(a, truth, "Judge a", options.encoding),
            line_up(b, truth, "Judge b", options.encoding),
        )
        files, ids = truth.files, truth.ids or range(len(truth))
        by_id = []
        for said in (first, second):
            answers = said.read_answers(options.vocabulary).tolist()
            by_id.append({ids[place]: answers[place] for place in said.places or range(len(truth))})
    shared = [key for key in by_id[0] if key in by_id[1]]
    if not shared:
        raise DataError("The two judges have no row in common. If only one has blind ids, pass sample=.")
    answers_a, answers_b = (np.array([answers[key] for key in shared], np.int8) for answers in by_id)
    cells = pair_counts(answers_a, answers_b)[1:, 1:].ravel()
    neither, only_b, only_a, both = cells.tolist()
    unanswered = len(shared) - int(cells.sum())
    rate, kappa = _estimates(cells.astype(float), unanswered, options.bootstrap)
    return Agreement(
        rate=rate,
        kappa=kappa,
        both=both,
        neither=neither,
        only_a=only_a,
        only_b=only_b,
        unanswered=unanswered,
        unshared=sum(map(len, by_id)) - 2 * len(shared),
        disagreements=[shared[place] for place in _differing(answers_a, answers_b)],
        options=options,
        protected_paths=[*files, *first.files, *second.files],
    )


def _by_id(first: Said, second: Said, options: Options) -> list[dict[Any, int]]:
    answers = [said.read_answers(options.vocabulary).tolist() for said in (first, second)]
    if first.ids and second.ids:
        return [
            dict(zip(ids, each, strict=True))
            for ids, each in zip((first.ids, second.ids), answers, strict=True)
        ]
    if first.ids or second.ids:
        raise DataError("Only one judge's answers have ids. Give both with ids, or pass sample=.")
    if len(answers[0]) != len(answers[1]):
        raise DataError(
            f"Judge a has {counted(len(answers[0]), 'answer')} and judge b has {len(answers[1]):,}. "
            "Give both the same rows in the same order, or give ids."
        )
    return [dict(enumerate(each)) for each in answers]


def _differing(a: Codes, b: Codes) -> list[int]:
    places: list[int] = np.flatnonzero((a != b) & (a != UNANSWERED) & (b != UNANSWERED)).tolist()
    return places


def _estimates(cells: Floats, unanswered: int, bootstrap: Bootstrap) -> list[Estimate]:
    if not cells.sum():
        return [Estimate.undefined("no row was answered by both")] * 2
    shares = bootstrap.shares(cells, unanswered, 0)
    placed = shares[:-1, None] + _PLACEMENTS.T[:, :, None] * shares[-1]
    return [
        Estimate.undefined("both judges gave one and the same answer throughout")
        if np.isnan(value)
        else bootstrap.estimate(float(value), np.fmin.reduce(draws), np.fmax.reduce(draws))
        for value, draws in zip(_rate_and_kappa(cells), _rate_and_kappa(placed), strict=True)
    ]


def _rate_and_kappa(cells: Floats) -> tuple[Floats, Floats]:
    neither, only_b, only_a, both = cells
    by_chance = (both + only_a) * (only_a + neither) + (both + only_b) * (only_b + neither)
    with np.errstate(invalid="ignore"):
        return (both + neither) / cells.sum(axis=0), 2 * (both * neither - only_a * only_b) / by_chance
