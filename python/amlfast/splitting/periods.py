"""The named cuts and the gap of a split by time, as values of the time column."""

import contextlib
import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise

from amlfast.arguments import between, wrong_value
from amlfast.errors import OptionError
from amlfast.options import Instant
from amlfast.scan.batch import time_readings
from amlfast.schemas.layout import Layout, instant

Cuts = Instant | Sequence[Instant]
Gap = str | timedelta | int | float

_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+?)s?")
_UNITS = {"w": "weeks", "week": "weeks", "d": "days", "day": "days", "h": "hours", "hour": "hours"}
_UNITS |= {"min": "minutes", "minute": "minutes"}
_LONGEST_GAP = timedelta(days=36_500)


def listed_cuts(at: Cuts) -> list[Instant]:
    if isinstance(at, str | date) or not hasattr(at, "__iter__"):
        return [at]
    return list(at)


def is_numeric(layout: Layout) -> bool:
    return [reading for _, reading in time_readings(layout)] == ["number"]


def cut_times(at: Cuts, layout: Layout) -> list[int | float]:
    times = [instant("at", each, is_numeric(layout)) for each in listed_cuts(at)]
    if any(earlier >= later for earlier, later in pairwise(times)):
        raise wrong_value("at", "times in rising order", at)
    return times


def gap_length(gap: Gap, layout: Layout) -> int | float:
    """In microseconds, or in the unit of a time that is a number."""
    if is_numeric(layout):
        with contextlib.suppress(TypeError, ValueError, OptionError):
            return between("gap", float(gap) if isinstance(gap, str) else gap, 0, float("inf"), closed=True)
        raise wrong_value("gap", "a number of at least 0, as the time column is a number", gap)
    length = gap
    if isinstance(gap, str) and (match := _DURATION.fullmatch(gap.strip().lower())) and match[2] in _UNITS:
        with contextlib.suppress(OverflowError):
            length = timedelta(**{_UNITS[match[2]]: float(match[1])})
    if not isinstance(length, timedelta) or not timedelta(0) <= length <= _LONGEST_GAP:
        raise wrong_value("gap", 'a length of time, such as "30d", "2w", "12h" or "90min"', gap)
    return length // timedelta(microseconds=1)
