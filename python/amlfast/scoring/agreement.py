"""`agreement`: how closely two judges agree, where neither is the truth."""

from pathlib import Path
from typing import Any, Unpack

import numpy as np

from amlfast.errors import DataError
from amlfast.messages import Message
from amlfast.scoring.inputs.answers import UNANSWERED, AnswerCodes
from amlfast.scoring.inputs.forms import Judge, Labelled
from amlfast.scoring.inputs.predictions import Predictions, collect, line_up
from amlfast.scoring.inputs.truth import read_truth
from amlfast.scoring.options import Options, ScoreKeywords
from amlfast.scoring.results.agreement import Agreement
from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate, Floats
from amlfast.scoring.statistics.paired import pair_counts
from amlfast.wording import counted

# Where the unknown rows may fall among (neither, only b, only a, both): in one cell, or halved between the
# two that agree or the two that do not, which is where kappa has its extremes when the margins are even.
_PLACEMENTS = np.vstack([np.eye(4), [0.5, 0, 0, 0.5], [0, 0.5, 0.5, 0]])


def agreement(
    a: Judge, b: Judge, *, sample: Labelled | None = None, **keywords: Unpack[ScoreKeywords]
) -> Agreement:
    """Measure how closely two judges agree, where neither is the truth.

    Answers with ids are compared on the ids that both have, so a person may check 30 of a judge's 300 rows.

    Args:
        a: One judge's answers, in any form that evaluate takes.
        b: The other judge's.
        sample: The sample that they judged. It is needed only to match blind ids, or a plain sequence,
            with row ids.

    Example:
        >>> amlfast.agreement("judge.jsonl", "person.csv").kappa.value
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
        for judged in (first, second):
            answers = judged.read_answers(options.vocabulary).tolist()
            by_id.append({ids[place]: answers[place] for place in judged.places or range(len(truth))})
    shared = [key for key in by_id[0] if key in by_id[1]]
    if not shared:
        raise DataError(
            Message("The two judges have no row in common. If only one has blind ids, pass {sample}.")
        )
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


def _by_id(first: Predictions, second: Predictions, options: Options) -> list[dict[Any, int]]:
    answers = [judged.read_answers(options.vocabulary).tolist() for judged in (first, second)]
    if first.ids and second.ids:
        return [
            dict(zip(ids, each, strict=True))
            for ids, each in zip((first.ids, second.ids), answers, strict=True)
        ]
    if first.ids or second.ids:
        raise DataError(Message("Only one judge's answers have ids. Give both with ids, or pass {sample}."))
    if len(answers[0]) != len(answers[1]):
        raise DataError(
            f"Judge a has {counted(len(answers[0]), 'answer')} and judge b has {len(answers[1]):,}. "
            "Give both the same rows in the same order, or give ids."
        )
    return [dict(enumerate(each)) for each in answers]


def _differing(a: AnswerCodes, b: AnswerCodes) -> list[int]:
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
