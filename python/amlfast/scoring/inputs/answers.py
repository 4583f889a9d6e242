"""Reading what a judge said: its answers, its scores and the ids they belong to.

An answer equals one known entry as a whole, or is a model's reply, which `read_reply` reads. So "not
suspicious" is never an alert, a misspelt word is an error, and an outage is never a perfect recall.
"""

import contextlib
import math
import numbers
import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from amlfast.errors import DataError, OptionError
from amlfast.judging.replies import REFUSED, Reading, read_reply
from amlfast.messages import Message
from amlfast.options import ReadOptions
from amlfast.scan.keys import key_value
from amlfast.schemas.guessing import MISSING_WORDS
from amlfast.scoring.inputs.rows import CLEARED, FLAGGED, UNANSWERED, AnswerCodes, Flags, Floats, Integers
from amlfast.scoring.inputs.tables import Values, cells
from amlfast.wording import counted, listed, quoted

Words = str | int | Iterable[str | int]

_UNKNOWN = -2

POSITIVE = ("suspicious", "laundering", "fraud", "1", "true", "yes")
NEGATIVE = ("normal", "0", "false", "no")
# Besides nothing and "error": how Python, numpy, pandas and JSON print a missing value.
_MISSING = frozenset({"", "error", "none", "null", "nan", "<na>", "nat"})

_WRAPPING = " \"'`\u2018\u2019\u201c\u201d"
_WHOLE = re.compile(r"([+-]?[0-9]+)[.,]0{1,2}|([+-]?[0-9]+)\.0+")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_VALUES_SHOWN = 10
# More likely a misspelt answer than a reply.
_WORD = re.compile(r"[\w-]+")
_CODE_OF_VERDICT = {"suspicious": FLAGGED, "normal": CLEARED, None: UNANSWERED}


def fold(value: object) -> str:
    """Without case, extra spaces, quotes or a full stop at the end. 1.0 is 1."""
    text = " ".join(str(value).casefold().split()).strip(_WRAPPING).removesuffix(".").strip(_WRAPPING)
    return whole[1] or whole[2] if (whole := _WHOLE.fullmatch(text)) else text


def is_missing(value: object) -> bool:
    return value is None or (not isinstance(value, str) and fold(value) in _MISSING)


def factorize(values: Values) -> tuple[list[Any], NDArray[np.integer[Any]]]:
    """The distinct values, and for each row the place of its value among them."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        if values.dtype.kind in "biu" and len(values) and values.min() == 0 and values.max() == 1:
            return np.array([0, 1], values.dtype).tolist(), values.astype(np.uint8)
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


class ReadAnswers(NamedTuple):
    codes: AnswerCodes
    # By place, the values that were read as replies, and why those that gave no verdict did not.
    replies: dict[int, str]
    causes: dict[int, str]


class Vocabulary:
    """The answers that flag a row and those that clear it. A user's entries add to the usual ones."""

    def __init__(self, positive: Words = (), negative: Words = (), unanswered: Words = ()) -> None:
        self.positive, self.negative, self.unanswered = given = list(
            map(_folded, (positive, negative, unanswered))
        )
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

    def read(self, values: Values, origin: str, *, counts: bool = True) -> ReadAnswers:
        """Without `counts`, the values are each distinct one of some rows."""
        distinct, places = factorize(values)
        codes = np.array([self._codes.get(fold(value), _UNKNOWN) for value in distinct], np.int8)
        strict, readings = codes.copy(), _replies(distinct, np.flatnonzero(codes == _UNKNOWN).tolist())
        codes[list(readings)] = [_CODE_OF_VERDICT[reading.verdict] for reading in readings.values()]
        if (codes == _UNKNOWN).any():
            numeric = all(_number(str(distinct[at])) is not None for at in np.flatnonzero(strict == _UNKNOWN))
            message = Message(
                "{origin} holds values that are neither suspicious nor normal: {shown}. Correct them, or "
                "name them with {positive_answers} or {negative_answers}. A refusal is neither: write it as "
                '"error", or name it with {refusals}, and it counts as unanswered.{hint}',
                origin=origin,
                shown=_unknown(distinct, places, strict, counts=counts),
                hint=Message(" If they are scores, give them as {scores}, or pass {threshold}.")
                if numeric
                else "",
            )
            # A column of -1 and 1 is one of answers in other words, and the higher may be either class.
            is_sign = {fold(value) for value in distinct} - _MISSING <= {"-1", "1"}
            raise DataError(message, kind="scores" if numeric and not is_sign else None)
        replied = (
            {row: int(places[row]) for row in np.flatnonzero(np.isin(places, list(readings))).tolist()}
            if readings
            else {}
        )
        causes = {row: cause for row, at in replied.items() if (cause := readings[at].cause)}
        return ReadAnswers(codes[places], {row: distinct[at] for row, at in replied.items()}, causes)


def _replies(values: list[Any], unknown: list[int]) -> dict[int, Reading]:
    """The `unknown` values that a model wrote. Text with no verdict counts only beside some with one."""
    texts = {at: text for at in unknown if isinstance(text := values[at], str) and _number(text) is None}
    readings = {at: read_reply(text) for at, text in texts.items()}
    if any(reading.verdict for reading in readings.values()):
        return {
            at: each
            for at, each in readings.items()
            if each.verdict or not _WORD.fullmatch(texts[at].strip())
        }
    return {at: each for at, each in readings.items() if each.cause == REFUSED}


def _folded(words: object) -> list[str]:
    several = isinstance(words, Iterable) and not isinstance(words, str)
    return list(map(fold, words)) if several else [fold(words)]  # type: ignore[call-overload]


def _unknown(distinct: list[Any], places: NDArray[Any], codes: AnswerCodes, *, counts: bool = True) -> str:
    """The commonest values that have no code."""
    rows = np.bincount(places)
    unknown = np.flatnonzero(codes == _UNKNOWN)
    shown = [
        quoted(str(distinct[at])) + (f" ({counted(int(rows[at]), 'row')})" if counts else "")
        for at in unknown[np.argsort(-rows[unknown], kind="stable")[:_VALUES_SHOWN]]
    ]
    return ", ".join(shown) + (" and more" if len(unknown) > _VALUES_SHOWN else "")


def label_codes(values: Values, origin: str, options: ReadOptions) -> AnswerCodes:
    """The words that a user adds for answers have no say here."""
    words = (
        dict.fromkeys(_MISSING, UNANSWERED)
        | dict.fromkeys(POSITIVE, FLAGGED)
        | dict.fromkeys(NEGATIVE, CLEARED)
    )
    distinct, places = factorize(values)
    texts = list(map(fold, distinct))
    for given, code in ((options.positive_label, FLAGGED), (options.negative_label, CLEARED)):
        if given is None:
            continue
        # If only one class is named, the one other value is the other class.
        if len(others := set(texts) - set(_folded(given)) - _MISSING) == 1 and None in (
            options.positive_label,
            options.negative_label,
        ):
            words[others.pop()] = FLAGGED - code
        words |= dict.fromkeys(_folded(given), code)
    codes = np.array([words.get(text, _UNKNOWN) for text in texts], np.int8)
    if (codes == _UNKNOWN).any():
        raise DataError(
            Message(
                "{origin} holds labels that are neither suspicious nor normal: {shown}. Correct "
                "them, or name "
                "them with {positive_label} and {negative_label}.",
                origin=origin,
                shown=_unknown(distinct, places, codes),
            )
        )
    return np.asarray(codes.take(places))


def read_labels(values: Values, origin: str, options: ReadOptions) -> Flags:
    codes = label_codes(values, origin, options)
    if len(missing := np.flatnonzero(codes == UNANSWERED)):
        raise DataError(
            Message(
                "The label is missing in {rows}, first in row {first:,}. If nobody looked at those, give a "
                'file or a data frame and {unlabelled_label:""}. If they are normal, fill their labels in.',
                rows=counted(len(missing), "row"),
                first=int(missing[0]) + 1,
            )
        )
    labels: Flags = codes == FLAGGED
    return labels


def apply_threshold(scores: Floats, threshold: float) -> AnswerCodes:
    """A score is flagged from the threshold up. As a float32, 0.7 is a little less, and is still 0.7."""
    flagged = scores >= threshold
    with np.errstate(over="ignore"):
        narrow = np.float32(threshold)
    held, written = float(narrow), float(str(narrow))
    same = written if held == threshold else held
    if held != written and same < threshold:
        flagged |= scores == same
    codes = flagged.view(np.int8)
    codes[np.isnan(scores)] = UNANSWERED
    return codes


def read_scores(
    values: Values,
    origin: str,
    rows: Integers | None = None,
    missing: Collection[str] = (),
    noun: str = "score",
) -> Floats:
    """Numbers, higher for more suspicious; NaN where there is none. `rows` numbers them for a message."""
    scores = None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        scores = np.asarray(values, dtype=float)
    if scores is None or scores.ndim != 1:
        scores = _written_scores([str(value).strip() for value in cells(values)], origin, missing, noun)
    if np.isinf(scores).any():
        at = int(np.isinf(scores).argmax())
        advice = "Correct it or leave it empty." if noun == "score" else "Correct it."
        raise DataError(
            f"{origin}, row {at + 1 if rows is None else rows[at]:,}: the {noun} {quoted(str(values[at]))} "
            f"is not a number, or is not finite. {advice}"
        )
    return scores


def _written_scores(texts: list[str], origin: str, missing: Collection[str], noun: str) -> Floats:
    """Scores as a spreadsheet saves them: with gaps, decimal commas or per cent signs. Others are inf."""
    commas = [text for text in texts if "," in text and _number(text) is not None]
    if commas and (all(map(_GROUPED.fullmatch, commas)) or any("." in text for text in texts)):
        raise DataError(
            f"{origin}: it is unclear whether the comma in the {noun} {quoted(commas[0])} is a decimal mark. "
            f"Write every {noun} with a decimal point and no thousands separator."
        )
    gaps = {*_MISSING, *map(str.casefold, (*MISSING_WORDS, *missing))}
    scores = [math.nan if text.casefold() in gaps else _number(text) for text in texts]
    return np.array([math.inf if score is None else score for score in scores], dtype=float)


def _number(text: str) -> float | None:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None


def read_ids(values: Values, origin: str) -> list[str]:
    """Ids as text, so that 7, 7.0 and "7" are one id. None may be empty or repeated."""
    ids = [str(key_value(value)).strip() for value in cells(values)]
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
