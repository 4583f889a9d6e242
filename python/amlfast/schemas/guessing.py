"""Suggesting a field's type from its first cells, for a draft and for a column that an option names."""

import re
from collections.abc import Sequence
from typing import Any

from amlfast.engine import grammar
from amlfast.engine.plan import Column, Kind, Plan

# What R, pandas and databases write for no value. In a column of text they may be real values.
MISSING_WORDS = ("NA", "N/A", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N")
_MOMENT_KINDS: tuple[Kind, ...] = ("datetime", "date", "time")
_TIME_WORDS = {"time", "timestamp", "datetime", "date", "dt", "ts", "epoch", "unixtime", "at", "on"}
# One cell in so many may be dirt.
_DIRT = 50


def present(texts: Sequence[str]) -> list[str]:
    return [text for text in texts if text and text not in MISSING_WORDS]


def mostly_read(column: Column, plans: Sequence[Plan], texts: Sequence[str]) -> bool:
    """Whether, under one of `plans`, all of `texts` are valid but for a little dirt."""
    for plan in plans:
        read, failures = grammar.reader(column, plan), 0
        for text in texts:
            try:
                read(text)
            except grammar.Invalid:
                failures += 1
                if failures * _DIRT > len(texts):
                    break
        else:
            return bool(texts)
    return False


def is_named_as_time(name: str) -> bool:
    return bool(_TIME_WORDS.intersection(words_of(name)))


def moment_type(texts: Sequence[str], name: str | None = None) -> dict[str, Any] | None:
    """The type of a field of dates or times. None if `texts` are neither.

    Plain numbers such as 20220901 may as well be ids. With a `name`, they count only if it says so.
    """
    if (
        name is not None
        and not is_named_as_time(name)
        and any(text.replace(".", "", 1).isdigit() for text in texts[:1])
    ):
        return None
    orders = [Plan(dayfirst=True), Plan(dayfirst=False)]
    return next(({"type": kind} for kind in _MOMENT_KINDS if mostly_read(Column(kind), orders, texts)), None)


def number_type(texts: Sequence[str]) -> dict[str, Any] | None:
    marks = [Plan(decimal=mark, thousands=True) for mark in ".,"]
    if mostly_read(Column("number"), marks, texts):
        return {"type": "number"}
    if mostly_read(Column("number", symbols=True), marks, texts):
        return {"type": "number", "bareNumber": False}
    return None


def words_of(name: str) -> list[str]:
    """The words of `TX_FRAUD`, `isFraud` or `Is Fraud?`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]
