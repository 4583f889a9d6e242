"""`agreement`: how closely two judges agree, where neither is the truth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
from amlfast.scoring.inputs.answers import read_ids
from amlfast.scoring.inputs.forms import Labelled, Predicted
from amlfast.scoring.inputs.opening import open_truth
from amlfast.scoring.inputs.predictions import Predictions, collect, line_up
from amlfast.scoring.inputs.rows import UNANSWERED
from amlfast.scoring.inputs.tables import Values
from amlfast.scoring.inputs.truth import Truth, pandas_index
from amlfast.scoring.options import AgreementKeywords, Options
from amlfast.scoring.results.agreement import Agreement
from amlfast.scoring.results.provenance import Provenance
from amlfast.scoring.statistics.agreement import rate_and_kappa
from amlfast.wording import counted


def agreement(
    a: Predicted, b: Predicted, *, sample: Labelled | None = None, **keywords: Unpack[AgreementKeywords]
) -> Agreement:
    """Measure how closely two judges agree, where neither is the truth.

    Answers with ids are compared on the ids that both have, so a person may check 30 of a judge's 300 rows.
    The figures describe those rows as they are. They use no weights, and say nothing of a population.

    Args:
        a: One judge's answers, in any form that evaluate takes.
        b: The other judge's.
        sample: The sample that they judged. It is needed only to match blind ids, or a plain sequence,
            with row ids.

    Example:
        >>> amlfast.agreement("judge.jsonl", "person.csv").kappa.value
    """
    options = Options.of(keywords, AgreementKeywords)
    if sample is None:
        given = [collect(each, name, options.reading) for each, name in ((a, "Judge a"), (b, "Judge b"))]
        ids, files = _own_ids(given, [pandas_index(a), pandas_index(b)]), []
    else:
        with open_truth(sample, options.reading) as truth:
            given = [
                line_up(each, truth, name, options.reading) for each, name in ((a, "Judge a"), (b, "Judge b"))
            ]
            given = [with_values(each, truth) for each in given]
            known, files = truth.ids or range(len(truth)), list(truth.files)
        ids = [
            known if each.places is None else [known[at] if at >= 0 else None for at in each.places]
            for each in given
        ]
    first, second = (_by_id(each, own, options) for each, own in zip(given, ids, strict=True))
    if not (shared := [key for key in first if key in second and key is not None]):
        raise DataError(
            Message("The two judges have no row in common. If only one has blind ids, pass {sample}.")
        )
    pairs = {key: (first[key], second[key]) for key in shared if UNANSWERED not in (first[key], second[key])}
    cells = np.bincount(np.array([2 * one + other for one, other in pairs.values()], int), minlength=4)
    neither, only_b, only_a, both = cells.tolist()
    rate, kappa = rate_and_kappa(cells.astype(float), len(shared) - len(pairs), options.bootstrap)
    return Agreement(
        rate=rate,
        kappa=kappa,
        both=both,
        neither=neither,
        only_a=only_a,
        only_b=only_b,
        unanswered=len(shared) - len(pairs),
        unshared=len((first.keys() ^ second.keys()) - {None}),
        disagreements=[key for key, (one, other) in pairs.items() if one != other],
        protected_paths=[*files, *given[0].files, *given[1].files],
        _provenance=Provenance(options.bootstrap, options.to_dict(), "rows", notes=options.notes),
    )


def with_values(given: Predictions, truth: Truth) -> Predictions:
    """With the values of a source's columns in place of their keys."""

    def values(column: str | Values | None) -> Values | None:
        return truth.apply(lambda row: row[column]) if isinstance(column, str) else column

    return replace(given, predicted=values(given.predicted), scores=values(given.scores))


def _answers(given: Predictions) -> Values:
    if not isinstance(given.predicted, list | np.ndarray):
        raise OptionError(f'{given.origin} has scores but no column "predicted". Add or rename one.')
    return given.predicted


def _by_id(given: Predictions, ids: Sequence[Any], options: Options) -> dict[Any, int]:
    return dict(zip(ids, options.vocabulary.read(_answers(given), given.origin).codes.tolist(), strict=True))


def _own_ids(given: list[Predictions], indexes: list[Any]) -> list[Sequence[Any]]:
    """Where there is no sample, what pairs the rows: their ids, their pandas indexes, or their order."""
    first, second = given
    if first.ids and second.ids:
        return [first.ids, second.ids]
    if first.ids or second.ids:
        raise DataError(Message("Only one judge's answers have ids. Give both with ids, or pass {sample}."))
    if not any(index is None for index in indexes) and not indexes[0].equals(indexes[1]):
        for index, each in zip(indexes, given, strict=True):
            read_ids(list(map(str, index)), f"The pandas index of {each.origin}")
        own = [set(index) for index in indexes]
        if not (own[0] <= own[1] or own[1] <= own[0]):
            raise DataError(
                "The pandas indexes of the two judges name different rows. Give them the same index, or pass "
                ".to_numpy() if they are in the same order."
            )
        return [list(index) for index in indexes]
    sizes = [len(_answers(each)) for each in given]
    if sizes[0] != sizes[1]:
        raise DataError(
            f"Judge a has {counted(sizes[0], 'answer')} and judge b has {sizes[1]:,}. "
            "Give both the same rows in the same order, or give ids."
        )
    return [range(sizes[0])] * 2
