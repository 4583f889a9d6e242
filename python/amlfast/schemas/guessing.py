"""Suggesting a field's type from its first cells, for a draft and for a column that an option names."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from amlfast.engine import grammar
from amlfast.engine.plan import Column, Kind, Plan
from amlfast.schemas.date_patterns import ALL_ONES, kind_of, patterns_reading

# What R, pandas, SAS and databases write for no value. In a column of text they may be real values.
MISSING_WORDS = (
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "NaT",
    "NULL",
    "null",
    "None",
    "\\N",
    "<NA>",
    "(null)",
    "[NULL]",
    ".",
)
_MOMENT_KINDS: tuple[Kind, ...] = ("date", "time")
# Forms beside the usual ones that can be read in one way only. The first is DB2's, and the last SQL Server's.
_PLAIN_PATTERNS = (
    *("%Y-%m-%d-%H.%M.%S.%f", "%B %d, %Y", "%b %d, %Y", "%Y%m%d%H%M%S"),
    *("%b %d %Y", "%b %d %Y %I:%M%p", "%b %d %Y %I:%M:%S:%f%p"),
)
_HAS_TIME = re.compile(r":| \d\d?\.\d\d|\d{10}")
# A number that is too short for a date such as 20220901, or a text with no digit.
_NO_MOMENT = re.compile(r"-?\d{0,7}(?:[.,]\d+)?|\D*")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_TIME_WORDS = {"time", "timestamp", "datetime", "date", "dt", "ts", "epoch", "unixtime", "at", "on"}
# One cell in so many may be dirt.
_DIRT = 50
# So many cells may be mistyped, and do not rule out an order of day, month and year.
_MISTYPED = 4
# What each of the common patterns has, which spares trying them on other text.
_DATE_LIKE = re.compile(
    r"^\d\d?([-/.])\d\d?\1\d\d\b|^\d{4}[-/]\d\d?[-/]\d|^\d{8}T"
    r"|\b(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*[- ]+\d"
)
# As a version or a sort code is.
_CODE_LIKE = re.compile(r"\d\d?[-.]\d\d?[-.]\d\d")
_CURRENCY = re.compile(r"(\w+ )?(currency|ccy)( code)?")


def present(texts: Sequence[str]) -> list[str]:
    return [text for text in texts if text and text not in MISSING_WORDS]


def mostly(holds: Callable[[str], object], texts: Sequence[str]) -> bool:
    """Whether something holds for all of `texts`, but for a little dirt."""
    failures = (text for text in texts if not holds(text))
    return bool(texts) and next(islice(failures, len(texts) // _DIRT, None), None) is None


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
    # Most columns are settled here, by more such cells than dirt can explain.
    if all(map(_NO_MOMENT.fullmatch, texts[: len(texts) // _DIRT + 1])):
        return None
    if (
        name is not None
        and not is_named_as_time(name)
        and any(text.replace(".", "", 1).isdigit() for text in texts[:1])
    ):
        return None
    orders = [Plan(dayfirst=True), Plan(dayfirst=False)]
    # Some exporters leave out the time at midnight, so any cell that has one makes a datetime.
    if any(map(_HAS_TIME.search, texts)) and mostly_read(Column("datetime", bare_dates=True), orders, texts):
        return {"type": "datetime", "format": "any"}
    for kind in _MOMENT_KINDS:
        if mostly_read(Column(kind), orders, texts):
            return {"type": kind}
    # A pattern takes fewer digits than it has room for, and so would read milliseconds since 1970.
    for pattern in _PLAIN_PATTERNS if all(len(text) == 14 for text in texts[:1] if text.isdigit()) else ():
        if mostly_read(Column(kind_of(pattern), pattern=pattern), [Plan()], texts):
            return {"type": kind_of(pattern), "format": pattern}
    if len(patterns := fitting_patterns(texts, name)) == 1:
        return {"type": kind_of(patterns[0]), "format": patterns[0]}
    return None


def fitting_patterns(texts: Sequence[str], name: str | None = None) -> list[str]:
    """The common patterns that may be that of `texts`. With a `name`, `1.2.10` counts only if it says so."""
    if not mostly(_DATE_LIKE.search, texts):
        return []
    if name is not None and not is_named_as_time(name) and mostly(_CODE_LIKE.fullmatch, texts):
        return []
    shape, _ = Counter(text.translate(ALL_ONES) for text in texts).most_common(1)[0]
    failures = dict.fromkeys(candidates := patterns_reading(shape, None), len(texts))
    for text, count in Counter(texts).items():
        for pattern in patterns_reading(text, candidates):
            failures[pattern] -= count
    fewest = min(failures.values(), default=0)
    if fewest * _DIRT > len(texts):
        return []
    return [each for each, count in failures.items() if count <= fewest + _MISTYPED and count < len(texts)]


def are_years(texts: Sequence[str]) -> bool:
    return mostly_read(Column("integer", minimum=1900, maximum=2199), [Plan()], texts)


def calendar_parts(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """The columns named year and month, and day if there is one, as a table's folders often are."""
    by_word = {name.lower(): name for name in columns}
    if "year" not in by_word or not are_years(columns[by_word["year"]]):
        return []
    parts = [by_word["year"]]
    for part, most in (("month", 12), ("day", 31)):
        column = Column("integer", minimum=1, maximum=most)
        if part not in by_word or not mostly_read(column, [Plan()], columns[by_word[part]]):
            break
        parts.append(by_word[part])
    return parts if len(parts) > 1 else []


def number_type(texts: Sequence[str]) -> dict[str, Any] | None:
    marks = [Plan(decimal=mark, thousands=True) for mark in ".,"]
    if (texts and all(map(_PLAIN_NUMBER.fullmatch, texts))) or mostly_read(Column("number"), marks, texts):
        return {"type": "number"}
    if mostly_read(Column("number", symbols=True), marks, texts):
        return {"type": "number", "bareNumber": False}
    return None


def words_of(name: str) -> list[str]:
    """The words of `TX_FRAUD`, `isFraud` or `Is Fraud?`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def currency_columns(names: Sequence[str]) -> list[str]:
    """Those that are named as a currency."""
    return [name for name in names if _CURRENCY.fullmatch(" ".join(words_of(name)))]
