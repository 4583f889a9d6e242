"""Dates that cannot be read as they stand, and must pass neither for a number nor for no time at all."""

import re
from collections.abc import Sequence
from datetime import date, datetime

from amlfast.engine import grammar
from amlfast.messages import Message
from amlfast.schemas import guessing
from amlfast.schemas.date_patterns import as_options

# By their count of digits: the orders that numbers sort wrongly, and any that they sort rightly.
_DIGIT_ORDERS = {
    6: (("%d%m%y", "%m%d%y"), "%y%m%d"),
    8: (("%d%m%Y", "%m%d%Y"), "%Y%m%d"),
    12: (("%d%m%Y%H%M", "%m%d%Y%H%M", "%d%m%y%H%M%S", "%m%d%y%H%M%S"), "%Y%m%d%H%M"),
    14: (("%d%m%Y%H%M%S", "%m%d%Y%H%M%S"), "%Y%m%d%H%M%S"),
}
# A column that was once a number has lost its zeros: `9.202` was September 2020.
_MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])([-/.]?(19|20)\d\d|\.(19|20)\d)", re.ASCII)
_SERIAL_DATE = re.compile(r"4\d{4}")
_DATE_AND_TIME = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})\D{1,2}\d\d?:\d\d")
_PART_OF_DATE = re.compile(r"(?<![\d.])(19|20)\d\d(?![\d.])|\d\d?([-/.])\d\d?\2\d\d")
_YEARS, _LESS_THAN_A_YEAR = range(1900, 2100), 360


def problem(texts: Sequence[str]) -> Message | None:
    """Why a time column that `guessing.moment_type` does not read is no number either, and what to do."""
    if guessing.mostly(_MONTH_AND_YEAR.fullmatch, texts):
        return Message(
            "holds a month and then a year. Save it as ISO dates, or as a column of years and one of months, "
            "and give both to {time}."
        )
    if not (patterns := guessing.fitting_patterns(texts) or _digit_patterns(texts)):
        return None
    if any(text.isdigit() and len(text) % 2 for text in texts):
        return Message(
            "holds dates that were saved as numbers and lost their first zero. Save them as ISO dates."
        )
    return Message("holds dates whose order is not certain. Pass {options}.", options=as_options(patterns))


def are_unread_dates(name: str, texts: Sequence[str]) -> bool:
    """Whether a column that `guessing.moment_type` does not read holds dates all the same."""
    if guessing.fitting_patterns(texts, name) or guessing.mostly(_DATE_AND_TIME.match, texts):
        return True
    if not guessing.is_named_as_time(name):
        return False
    return bool(problem(texts)) or (
        not guessing.number_type(texts) and guessing.mostly(_PART_OF_DATE.search, texts)
    )


def _digit_patterns(texts: Sequence[str]) -> list[str]:
    """Every order that fits digits such as 090123, unless they are a count or sort rightly as they are."""
    if not guessing.mostly(str.isdigit, texts) or (len(set(texts)) == 1 and _SERIAL_DATE.fullmatch(texts[0])):
        return []
    length = len(sorted(texts, key=len)[len(texts) // 2])
    width = length + length % 2
    if width not in _DIGIT_ORDERS:
        return []
    year_last, year_first = _DIGIT_ORDERS[width]
    cells = [text.zfill(width) for text in texts]
    fitting = [pattern for pattern in year_last if _are_dates(cells, pattern)]
    return [*fitting, year_first] if fitting and _are_dates(cells, year_first) else fitting


def _are_dates(cells: Sequence[str], pattern: str) -> bool:
    """A counter may read as dates too, but its last digits, which would be the year, change most often."""

    def day_of(text: str) -> date | None:
        try:
            moment = grammar.read_moment(text, "datetime", None, pattern)
        except grammar.Invalid:
            return None
        return moment.date() if isinstance(moment, datetime) and moment.year in _YEARS else None

    if not guessing.mostly(day_of, cells):
        return False
    days = set(filter(None, map(day_of, set(cells))))
    years, days_of_year = {day.year for day in days}, {(day.month, day.day) for day in days}
    return (max(days) - min(days)).days < _LESS_THAN_A_YEAR or 2 * len(years) <= len(days_of_year)
