"""The verdict on one record."""

import re
from operator import call
from typing import Any

from amlfast.engine.plan import NEGATIVE, OUTSIDE, POSITIVE, Plan
from amlfast.engine.pure import cells
from amlfast.engine.pure.records import PADDING, split_cells

# A footer that counts the rows has one number, one of these nouns, and no words but those and the others.
_NOUNS = {"row", "rows", "record", "records", "rowcount", "count", "trailer", "trl"}
_OTHERS = {"s", "affected", "selected", "returned", "exported", "total", "number", "of"}
_WORD = re.compile(r"(?:[0-9A-Za-z\r\n]|[^\x00-\x7f])+")
_COUNT = re.compile(r"[0-9]{1,18}")


def stated_rows(record: str) -> int | None:
    """The count in a footer such as `(60 rows affected)` or `TRAILER,60`. None for any other record."""
    counts, has_noun = [], False
    for word in (cells.word(match[0]) for match in _WORD.finditer(record)):
        if _COUNT.fullmatch(word):
            counts.append(int(word))
        elif word in _NOUNS:
            has_noun = True
        elif word not in _OTHERS:
            return None
    return counts[0] if has_noun and len(counts) == 1 else None


def _is_footer(record: str) -> bool:
    """SQL Server also prints when the query ended."""
    is_time = record.lstrip(PADDING + '"').startswith("Completion time: ") and not _spans_lines(record)
    return is_time or stated_rows(record) is not None


class Rejection(Exception):
    """`column` is None if the row cannot be cut into its columns. `label` is its class, if known."""

    def __init__(self, reason: str, column: int | None, label: int | None) -> None:
        self.reason, self.column, self.label = reason, column, label


class Swallowing(Exception):
    """A rejection that involves a line break inside quotes."""


class Checker:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._readers = [cells.reader(column, plan) for column in plan.columns]
        # Where any text will do, its value is not needed either, and `len` is the cheapest call.
        filled_readers = (cells.filled_reader(column, plan) for column in plan.columns)
        self._filled_readers: list[cells.Reader] = [len if read is str else read for read in filled_readers]
        self._missing = {text for column in plan.columns for text in plan.missing_in(column)}
        self._timed = plan.since is not None or plan.until is not None or len(plan.time) > 2

    def verdict(self, record: str) -> int | None:
        """What becomes of a record; None if it is blank. Raises `Rejection` or `Swallowing`."""
        plan = self._plan
        texts = split_cells(record, plan.delimiter, escape=plan.escape)
        if texts is None:
            return self._reject(record, "quote")
        filled = all(texts) and (not self._missing or self._missing.isdisjoint(texts))
        if (not filled and not any(texts)) or (plan.label is None and self._is_header(record)):
            return None
        if not self._fits(texts):
            return self._reject(record, "field_count")

        failure = None
        try:
            values = list(map(call, self._filled_readers if filled else self._readers, texts, strict=False))
        except cells.Invalid:
            values = list(map(_value_or_error, self._readers, texts, strict=False))
            failure = next((e.args[0], at) for at, e in enumerate(values) if isinstance(e, cells.Invalid))
        parts = list(map(values.__getitem__, plan.time)) if self._timed else None
        if parts and not any(isinstance(part, cells.Invalid) for part in parts):
            try:
                moment = cells.moment_of(parts)
            except cells.Invalid:
                failure = failure or ("time", plan.time[2])
            else:
                # A row outside the window is no part of the population, however dirty.
                early = plan.since is not None and moment < plan.since
                late = plan.until is not None and moment >= plan.until
                if (early or late) and not (failure and _spans_lines(texts[failure[1]])):
                    return OUTSIDE
        if failure:
            return self._reject(record, *failure, texts)
        return plan.verdict if plan.label is None else values[plan.label]

    def _fits(self, texts: list[str]) -> bool:
        width, trailing = len(self._readers), self._plan.trailing
        if len(texts) == width:
            # Among rows with trailing separators, one that ends in an empty cell may have lost a cell.
            return not trailing or bool(texts[-1])
        return len(texts) == width + trailing and not any(texts[width:])

    def _is_header(self, record: str) -> bool:
        return record.removeprefix("\ufeff") == self._plan.header

    def _reject(
        self, record: str, reason: str, column: int | None = None, texts: list[str] | None = None
    ) -> int | None:
        if self._is_header(record) or _is_footer(record):
            return None
        if _spans_lines(record if texts is None or column is None else texts[column]):
            raise Swallowing
        if self._plan.label is None:
            label = self._plan.verdict if texts or self._plan.verdict <= POSITIVE else None
        elif texts:
            label = cells.class_of(texts[self._plan.label], self._plan)
        else:
            label = self._likely_class(record, self._plan.label)
        raise Rejection(reason, column, label)

    def _likely_class(self, record: str, place: int) -> int | None:
        """Counts the label's place from each end, heedless of quotes. Positive wins, since losing
        those rows unnoticed is the greater harm."""
        plan = self._plan
        after = len(plan.columns) + plan.trailing - 1 - place
        texts = record.split(plan.delimiter, place + 1)[place : place + 1]
        texts += record.rsplit(plan.delimiter, after + 1)[::-1][after : after + 1]
        classes = [cells.class_of(text.strip(PADDING + '"'), plan) for text in texts]
        return next((label for label in (POSITIVE, NEGATIVE) if label in classes), None)


def _value_or_error(read: cells.Reader, text: str) -> Any:
    try:
        return read(text)
    except cells.Invalid as error:
        return error


def _spans_lines(text: str) -> bool:
    return "\n" in text or "\r" in text
