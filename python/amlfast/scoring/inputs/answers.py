"""Reading what a judge said: its answers, its scores and the ids they belong to.

An answer must equal one known entry as a whole, so "not suspicious" is never an alert, and an outage is never
a perfect recall.
"""

import contextlib
import math
import numbers
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
from amlfast.scoring.inputs.tables import Values, cells
from amlfast.wording import counted, listed, quoted

AnswerCodes = NDArray[np.int8]
Floats = NDArray[np.float64]
Words = str | int | Iterable[str | int]

FLAGGED, CLEARED, UNANSWERED = 1, 0, -1
_UNKNOWN = -2

POSITIVE = ("suspicious", "laundering", "fraud", "1", "true", "yes")
NEGATIVE = ("normal", "0", "false", "no")
# Besides nothing and "error": how Python, numpy, pandas and JSON print a missing value.
_MISSING = frozenset({"", "error", "none", "null", "nan", "<na>", "nat"})

_WRAPPING = " \"'`\u2018\u2019\u201c\u201d"
_WHOLE = re.compile(r"([+-]?[0-9]+)[.,]0{1,2}|([+-]?[0-9]+)\.0+")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_VALUES_SHOWN = 10


def fold(value: object) -> str:
    """Without case, extra spaces, quotes or a full stop at the end. 1.0 is 1."""
    text = " ".join(str(value).casefold().split()).strip(_WRAPPING).removesuffix(".").strip(_WRAPPING)
    return whole[1] or whole[2] if (whole := _WHOLE.fullmatch(text)) else text


def is_missing(value: object) -> bool:
    return value is None or (not isinstance(value, str) and fold(value) in _MISSING)


def factorize(values: Values) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct values, and for each row the place of its value among them."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        distinct = np.unique(values)
        return distinct.tolist(), np.searchsorted(distinct, values)
    items = cells(values)
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(items))}
    except TypeError:  # A list or a record among them.
        return factorize(
            [value if isinstance(value, str | numbers.Number) else str(value) for value in items]
        )
    return list(places), np.fromiter(map(places.__getitem__, items), np.intp, len(items))


class Vocabulary:
    """The answers that flag a row and those that clear it. A user's entries add to the usual ones."""

    def __init__(self, positive: Words = (), negative: Words = (), unanswered: Words = ()) -> None:
        self.positive, self.negative, self.unanswered = given = [
            [
                fold(word)
                for word in (words if isinstance(words, Iterable) and not isinstance(words, str) else [words])
            ]
            for words in (positive, negative, unanswered)
        ]
        if both := sorted(word for word, n in Counter(chain(*map(set, given))).items() if n > 1):
            raise OptionError(
                Message(
                    "{words} can be in only one of {positive_answers}, {negative_answers} and {refusals}.",
                    words=listed(both),
                )
            )
        self._codes = (
            dict.fromkeys(_MISSING, UNANSWERED)
            | dict.fromkeys(POSITIVE, FLAGGED)
            | dict.fromkeys(NEGATIVE, CLEARED)
            | dict.fromkeys(self.positive, FLAGGED)
            | dict.fromkeys(self.negative, CLEARED)
            | dict.fromkeys(self.unanswered, UNANSWERED)
        )

    def read(self, values: Values, origin: str) -> AnswerCodes:
        distinct, places = factorize(values)
        codes = np.array([self._codes.get(fold(value), _UNKNOWN) for value in distinct], np.int8)
        if (codes == _UNKNOWN).any():
            counts = np.bincount(places)
            unknown = Counter({at: int(counts[at]) for at in np.flatnonzero(codes == _UNKNOWN).tolist()})
            shown = ", ".join(
                f"{quoted(str(distinct[at]))} ({counted(count, 'row')})"
                for at, count in unknown.most_common(_VALUES_SHOWN)
            )
            rest = f" and {len(unknown) - _VALUES_SHOWN:,} more" if len(unknown) > _VALUES_SHOWN else ""
            numeric = len(unknown) > 1 and all(_number(str(distinct[at])) is not None for at in unknown)
            message = Message(
                "{origin} holds values that are neither suspicious nor normal: {shown}. Correct them, or "
                "name them with {positive_answers} or {negative_answers}. A refusal is neither: write it as "
                '"error", or name it with {refusals}, and it counts as unanswered.{hint}',
                origin=origin,
                shown=shown + rest,
                hint=Message(" If they are scores, pass {threshold}.") if numeric else "",
            )
            raise DataError(message)
        return codes[places]


def read_scores(values: Values, origin: str) -> Floats:
    """Numbers, higher for more suspicious; NaN where there is none."""
    scores = None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        scores = np.array(values, dtype=float)
    if scores is None or scores.ndim != 1:
        scores = _written_scores([str(value).strip() for value in cells(values)], origin)
    if np.isinf(scores).any():
        raise DataError(f"{origin}, row {np.isinf(scores).argmax() + 1:,}: a score must be finite.")
    return scores


def _written_scores(texts: list[str], origin: str) -> Floats:
    """Scores as a spreadsheet saves them: with gaps, decimal commas or per cent signs."""
    commas = [text for text in texts if "," in text]
    if commas and (all(map(_GROUPED.fullmatch, commas)) or any("." in text for text in texts)):
        raise DataError(
            f"{origin}: it is unclear whether the comma in the score {quoted(commas[0])} is a decimal mark. "
            "Write every score with a decimal point and no thousands separator."
        )
    scores = [math.nan if text.casefold() in _MISSING else _number(text) for text in texts]
    if None in scores:
        row = scores.index(None)
        raise DataError(
            f"{origin}, row {row + 1:,}: the score {quoted(texts[row])} is not a number. Correct it "
            "or leave it empty."
        )
    return np.array(scores, dtype=float)


def _number(text: str) -> float | None:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None


def read_ids(values: Values, origin: str) -> list[str]:
    """Ids as text, so that 7, 7.0 and "7" are one id. None may be empty or repeated."""
    ids = [str(value).strip() for value in cells(values)]
    ids = [text.partition(".")[0] if "." in text and _WHOLE.fullmatch(text) else text for text in ids]
    if not _MISSING.isdisjoint(map(str.casefold, ids)):
        row = next(row for row, text in enumerate(ids, 1) if text.casefold() in _MISSING)
        raise DataError(f"{origin}, row {row:,}: it has no id. Give it one, or remove it.")
    if len(set(ids)) < len(ids):
        repeated = [text for text, count in Counter(ids).items() if count > 1]
        raise DataError(
            f"{origin} repeats {counted(len(repeated), 'id')}: {listed(repeated, 5)}. Keep one row for each."
        )
    return ids
