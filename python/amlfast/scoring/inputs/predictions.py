"""A judge's answers and scores in any accepted form, lined up with the rows that they are about."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
from amlfast.scoring.inputs.answers import UNANSWERED, AnswerCodes, Floats, Vocabulary, read_ids, read_scores
from amlfast.scoring.inputs.tables import OWN_COLUMNS, Table, Values, fold_name, tabulate
from amlfast.scoring.inputs.truth import Truth, pandas_index
from amlfast.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a judge gave, in its own order and not yet interpreted."""

    origin: str
    predicted: Values | None
    scores: Values | None = None
    ids: list[str] | None = None
    file: Path | None = None
    name: str | None = None
    columns: Sequence[Any] = ()
    # For each value, its row of the truth. None if they are in the same order.
    places: list[int] | None = None
    rows: int = 0

    @property
    def files(self) -> list[Path]:
        return [self.file] if self.file else []

    def read_answers(self, vocabulary: Vocabulary) -> AnswerCodes:
        if self.predicted is None:
            among = f" among {listed(map(str, self.columns))}" if self.columns else ""
            raise OptionError(
                Message(
                    '{origin} has scores but no column "predicted"{among}. Add or rename one, or turn the '
                    "scores into answers: evaluate takes {threshold}.",
                    origin=self.origin,
                    among=among,
                )
            )
        codes: AnswerCodes = self._lined_up(vocabulary.read(self.predicted, self.origin), UNANSWERED)
        return codes

    def read_scores(self, *, or_predicted: bool = False) -> Floats | None:
        """With `or_predicted`, a judge that gave only one value a row is taken to have given scores."""
        values = self.predicted if self.scores is None and or_predicted else self.scores
        return None if values is None else self._lined_up(read_scores(values, self.origin), np.nan)

    def _lined_up(self, values: Any, missing: float) -> Any:
        if self.places is None:
            return values
        lined = np.full(self.rows, missing, values.dtype)
        lined[self.places] = values
        return lined


def collect(given: Any, origin: str, encoding: str | None = None) -> Predictions:
    read = given if isinstance(given, Table) else tabulate(given, origin, encoding)
    if not isinstance(read, Table):
        index = pandas_index(given)
        keyed = index is not None and index.name == "id"
        return Predictions(origin, read, ids=read_ids(list(index), origin) if keyed else None)
    if not read.names:
        raise DataError(f"{read.origin} holds no answers.")
    scores = read.find("score")
    predicted = read.need("predicted", "with the answers") if scores is None else read.find("predicted")
    # Beside other columns, one may be the id under another name, and the rows may be in any order.
    bare = OWN_COLUMNS.issuperset(map(fold_name, read.names))
    ids = read.find("id") if bare else read.need("id", "to say which row each answer is about")
    return Predictions(
        read.origin,
        predicted,
        scores,
        None if ids is None else read_ids(ids, read.origin),
        read.file,
        read.file.name if read.file else None,
        read.names,
    )


def line_up(given: Any, truth: Truth, origin: str, encoding: str | None = None) -> Predictions:
    """`given` is a sequence, a mapping from id, a data frame, records, a file, or a function of a row."""
    if callable(given):
        if truth.table is None:
            raise OptionError(f"{origin} is a function, but there are only labels and no rows to give it.")
        name = getattr(given, "__name__", "<")
        values = [given(row) for row in truth.rows(range(len(truth)))]
        return Predictions(origin, values, name=None if name.startswith("<") else name)
    judged = collect(given, origin, encoding)
    values_given = judged.scores if judged.predicted is None else judged.predicted
    assert values_given is not None
    ids = judged.ids or _index_as_ids(given, truth)
    if ids is None:
        truth.check_order(given, values_given, judged.origin)
        return judged
    return replace(judged, places=_places(ids, truth, judged.origin), rows=len(truth))


def own_columns(truth: Truth) -> Predictions | None:
    """The `predicted` and `score` columns that stand beside the labels. A sample's own are its source's."""
    table = truth.table
    if table is None or truth.sample is not None:
        return None
    predicted, scores = table.find("predicted"), table.find("score")
    return None if predicted is None and scores is None else Predictions(table.origin, predicted, scores)


def digest(*arrays: Any) -> str:
    """A SHA-256 by which to tell whether two results were computed from the same values."""
    hashed = hashlib.sha256()
    for array in arrays:
        if array is not None:
            hashed.update(b"%d:" % len(array))
            hashed.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return hashed.hexdigest()


def _index_as_ids(given: Any, truth: Truth) -> list[str] | None:
    """A pandas index that is made of a sample's ids says which row is which, named or not."""
    index = pandas_index(given)
    if index is None or truth.sample is None:
        return None
    ids = [str(value) for value in index]
    return read_ids(ids, "The index") if all(text in truth.places for text in ids) else None


def _places(ids: list[str], truth: Truth, origin: str) -> list[int]:
    known = truth.places
    if unknown := [text for text in ids if text not in known]:
        hint = (
            "Check that they answer this sample, and not another seed or a longer slice."
            if truth.sample is not None
            else "Blind ids need the sample itself, with its manifest."
            if truth.ids
            else "These labels have no ids, so their rows go by position, from 0, or by pandas index."
        )
        raise DataError(f"{origin} has {counted(len(unknown), 'unknown id')}: {listed(unknown, 5)}. {hint}")
    places = [known[text] for text in ids]
    if len(set(places)) < len(places):
        raise DataError(
            f"{origin} answers a row under both its id and its blind id. Keep one answer for each."
        )
    return places
