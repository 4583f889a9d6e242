"""A judge's answers and scores in any accepted form, lined up with the rows that they are about."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from amlfast.engine.plan import POSITIVE
from amlfast.errors import DataError, OptionError
from amlfast.judging.answers import NOT_ASKED, Answers
from amlfast.judging.opening import open_answers
from amlfast.options import ReadOptions
from amlfast.profiling.rules import Rule
from amlfast.reports.masking import masked
from amlfast.scan.batch import Row
from amlfast.schemas.names import folded
from amlfast.scoring.inputs.answers import Vocabulary, apply_threshold, read_ids, read_scores
from amlfast.scoring.inputs.rows import UNANSWERED, AnswerCodes, Floats
from amlfast.scoring.inputs.tables import OWN_COLUMNS, Columns, Values, is_path, tabulate
from amlfast.scoring.inputs.truth import Scanned, Truth, pandas_index
from amlfast.sources.shards import is_url
from amlfast.wording import counted, listed, quoted


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a judge gave, in its own order and not yet read. A text is a column's key in the batches."""

    origin: str
    predicted: str | Values | None
    scores: str | Values | None = None
    ids: list[str] | None = None
    files: Sequence[Path] = ()
    name: str | None = None
    log: Answers | None = None
    # For each value, the position of its row, and the count of rows. None if they are in the same order.
    places: list[int] | None = None
    rows: int = 0


@dataclass(frozen=True, eq=False)
class Judge:
    """Answers and scores by the position of their row. A text is the key of their column in the batches."""

    origin: str
    answers: str | AnswerCodes | None
    scores: str | Floats | None
    name: str | None = None
    files: Sequence[Path] = ()
    # If it is given, the answers follow from the scores.
    threshold: float | None = None
    # Whether a column of answers is to be taken as scores if it turns out to hold numbers.
    undecided: bool = False
    # What a log says of the judge.
    record: dict[str, Any] | None = None
    log: Answers | None = None
    # By position, where the answer was read from free text.
    replies: Mapping[int, str] = field(default_factory=dict)
    # The unanswered rows whose cause is known.
    causes: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def held_answers(self) -> AnswerCodes | None:
        """All answers, unless they come from a column of the batches."""
        if self.threshold is not None and isinstance(self.scores, np.ndarray):
            return apply_threshold(self.scores, self.threshold)
        return self.answers if isinstance(self.answers, np.ndarray) else None


def collect(given: Any, origin: str, options: ReadOptions, *, answers: str = "predicted") -> Predictions:
    """From a log, a file, a table, a mapping from id, or a column. `answers` goes before "predicted"."""
    if isinstance(log := (open_answers(given) if is_path(given) else given), Answers):
        scores = [answer.score for answer in log.values()]
        verdicts = [answer.verdict for answer in log.values()]
        scored = any(score is not None for score in scores)
        return Predictions(origin, verdicts, scores if scored else None, list(log), [log.log], log.model, log)
    read = tabulate(given, origin, options)
    if not isinstance(read, Columns):
        index = pandas_index(given)
        keyed = index is not None and index.name == "id"
        return Predictions(origin, read, ids=read_ids(list(index), origin) if keyed else None)
    if not read.data:
        raise DataError(f"{read.origin} holds no answers.")
    found = read.find("score")
    if (predicted := read.find(answers)) is None:
        predicted = read.need("predicted", "with the answers") if found is None else read.find("predicted")
    # Beside other columns, one may be the id under another name, and the rows may be in any order.
    bare = all(folded(str(name)) in OWN_COLUMNS for name in read.data)
    ids = read.find("id") if bare else read.need("id", "to say which row each answer is about")
    name = read.files[0].name if read.files else None
    return Predictions(
        read.origin, predicted, found, None if ids is None else read_ids(ids, read.origin), read.files, name
    )


def line_up(
    given: Any, truth: Truth, origin: str, options: ReadOptions, *, answers: str = "predicted"
) -> Predictions:
    """`given` is a column's name, a function of a row, or whatever `collect` takes."""
    if isinstance(given, Predictions):
        return given
    if isinstance(given, str) and (truth.find(given) is not None or _is_no_file(given)):
        return Predictions(
            f"The column {quoted(given)}",
            truth.need(given, f"for {origin}, as there is no such file"),
            name=given,
        )
    if callable(given):
        if not truth.names:
            raise OptionError(f"{origin} is a function, but there are only labels and no rows to give it.")
        name = _rule_name(given, truth) if isinstance(given, Rule) else getattr(given, "__name__", "<")
        return Predictions(
            origin, _applied(given, truth, origin), name=None if name.startswith("<") else name
        )
    found = collect(given, origin, options, answers=answers)
    if (ids := found.ids or _index_as_ids(given, truth)) is not None:
        return replace(found, places=_places(ids, truth, found), rows=len(truth))
    values = found.scores if found.predicted is None else found.predicted
    assert isinstance(values, list | np.ndarray)
    truth.check_order(given, values, found.origin)
    return found


def _is_no_file(text: str) -> bool:
    """Whether a word is more likely a misspelt column than a file that is missing."""
    return not (text == "-" or is_url(text) or os.path.exists(text) or set(text) & set("./\\*?~"))


def _rule_name(rule: Rule, truth: Truth) -> str:
    """A name is all over a report, so it spells out only values that a saved one may show."""
    mask, values = truth.mask(rule.column), (*(rule.values or ()), rule.at_least, rule.below)
    with masked():
        return str(rule) if all(mask(value) == value for value in values) else f"a rule on {rule.title}"


def _applied(function: Callable[[Row], object], truth: Truth, origin: str) -> list[object]:
    try:
        return truth.apply(function)
    except KeyError as error:
        if error.args and isinstance(name := error.args[0], str) and name in truth.hidden:
            raise OptionError(
                f"The function for {origin} asked for {quoted(name)}, which would give the label away. "
                "It gets each row without that column."
            ) from error
        raise


def own_columns(truth: Truth) -> Predictions | None:
    """The `predicted` and `score` columns that stand beside the labels."""
    predicted, scores = truth.find("predicted"), truth.find("score")
    if predicted is None and scores is None:
        return None
    return Predictions(truth.origin, predicted, scores)


def as_scores(given: Predictions) -> Predictions:
    """A judge that gave only one value a row is taken to have given scores."""
    if given.scores is None and given.log:
        raise DataError(f"{given.log.log.name} holds no scores, since the server gave no log probabilities.")
    return replace(given, predicted=None, scores=given.predicted if given.scores is None else given.scores)


def interpret(given: Predictions, vocabulary: Vocabulary, *, undecided: bool = False) -> Judge:
    """With `undecided`, numbers that are no answers are scores."""
    scores = given.scores
    if isinstance(scores, list | np.ndarray):
        scores = in_place(given, read_scores(scores, given.origin), np.nan)
    judge = Judge(given.origin, None, scores, given.name, given.files)
    if given.log:
        answers = list(given.log.values())
        judge = _with_replies(
            judge,
            given,
            {at: each.reply for at, each in enumerate(answers)},
            {at: each.cause for at, each in enumerate(answers) if each.cause},
        )
    if not isinstance(given.predicted, list | np.ndarray):
        return replace(judge, answers=given.predicted, undecided=undecided and scores is None)
    try:
        read = vocabulary.read(given.predicted, given.origin)
    except DataError as error:
        if undecided and scores is None and error.kind == "scores":
            return interpret(as_scores(given), vocabulary)
        raise
    judge = replace(judge, answers=in_place(given, read.codes, UNANSWERED))
    return _with_replies(judge, given, read.replies, read.causes) if read.replies else judge


def _with_replies(
    judge: Judge, given: Predictions, replies: Mapping[int, str], causes: Mapping[int, str]
) -> Judge:
    """`replies` and `causes` go by their place in `given`."""
    places = given.places or range(max(replies, default=0) + 1)
    counts, record = Counter(cause for at, cause in causes.items() if places[at] >= 0), None
    if given.log:
        asked = given.log.only(case for case, place in zip(given.log, places, strict=False) if place >= 0)
        record = {name: value for name, value in asked.record().items() if name != "unanswered"}
        counts[NOT_ASKED] += given.rows - len(asked)
    by_position = {places[at]: reply for at, reply in replies.items()}
    return replace(
        judge, record=record, log=given.log, replies=by_position, causes=dict((+counts).most_common())
    )


def in_place(given: Predictions, values: Any, missing: float) -> Any:
    if given.places is None:
        return values
    # The last cell takes the values of the rows that are left out.
    lined = np.full(given.rows + 1, missing, values.dtype)
    lined[given.places] = values
    return lined[:-1]


def _index_as_ids(given: Any, truth: Truth) -> list[str] | None:
    """A pandas index that is made of a sample's ids says which row is which, named or not."""
    index = pandas_index(given)
    if index is None or truth.sample is None:
        return None
    ids = [str(value) for value in index]
    return read_ids(ids, "The index") if all(text in truth.places for text in ids) else None


def _places(ids: list[str], truth: Truth, given: Predictions) -> list[int]:
    """The position of each id's row, or -1 for one that is rightly left out."""
    places = [truth.places.get(text, -1) for text in ids]
    known = [place for place in places if place >= 0]
    if len(known) < len(places) and not _may_answer_more(truth, given, len(known)):
        unknown = [text for text in ids if text not in truth.places]
        if truth.sample is not None:
            hint = "Check that they answer this sample, and not one of another file or seed."
        elif truth.ids:
            hint = "Blind ids need the sample itself, with its manifest."
        else:
            hint = "These labels have no ids, so their rows go by position, from 0, or by pandas index."
        raise DataError(
            f"{given.origin} has {counted(len(unknown), 'unknown id')}: {listed(unknown, 5)}. {hint}"
        )
    if isinstance(truth, Scanned) and truth.ids is None and truth.index is None:
        _check_positions(known, truth, given)
    if len(set(known)) < len(known):
        raise DataError(
            f"{given.origin} answers a row under both its id and its blind id. Keep one answer for each."
        )
    return places


def _check_positions(known: list[int], truth: Scanned, given: Predictions) -> None:
    """A sample's ids count from 1, so as positions each would name the next row."""
    if 0 not in known and len(known) < truth.dataset.population.rows:
        raise DataError(
            f"{truth.origin} has no ids, so its rows go by position, from 0, but {given.origin} answers only "
            "some rows and not row 0. If these are a sample's ids, give the sample in place of its source. "
            "If they are positions, add an empty answer for 0."
        )
    rows = truth.dataset.population.rows
    if len(known) == rows < len(truth) and max(known) == rows - 1 and (truth.classes[:rows] > POSITIVE).any():
        raise DataError(
            f"{given.origin} numbers only the {counted(rows, 'row')} that are scored, but positions count "
            f"all {len(truth):,} rows of {truth.origin}. Give each row its position in the whole source."
        )


def _may_answer_more(truth: Truth, given: Predictions, known: int) -> bool:
    """Whether some rows were left out here on purpose, and most of the others are answered."""
    if isinstance(truth, Scanned):
        whole = truth.dataset.population
        return bool(whole.outside or whole.rejected) and 2 * known > whole.rows
    if truth.sample is None:
        return False
    drawn = truth.sample.manifest
    wanted = drawn["per_class"], drawn["negatives"] or drawn["per_class"], drawn.get("unlabelled") or 0
    rows = sum(wanted)
    if truth.sample.by is not None:
        rows = sum(
            sum(map(min, astuple(counts), wanted, strict=False)) for counts in truth.sample.strata.values()
        )
    is_slice = drawn["positions"]["start"] > 0 or len(truth) < rows
    # More answers than the whole sample has rows are about something else, such as its source.
    of_whole = is_slice and len(given.ids or ()) <= rows
    return (of_whole or given.log is not None) and 2 * known >= len(truth)
