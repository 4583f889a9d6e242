"""Reading dates and times: in their usual forms, or by a strptime pattern.

A pattern is followed here and not by `datetime.strptime`, which depends on the locale and splits runs
of digits by trial, so that the Rust core could not give the same verdicts.
"""

import functools
import re
from collections import defaultdict
from datetime import date, datetime, time, timedelta

EPOCH = datetime(1970, 1, 1)

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SHORT_MONTHS = [name[:3] for name in _MONTHS]
# The first two-digit year that is of the 1900s: as Oracle has it, and as strptime does.
_ORACLE_PIVOT, _STRPTIME_PIVOT = 50, 69

_SHORT_MONTH = f"(?P<name>(?i:{'|'.join(_SHORT_MONTHS)}))"
_ZONE = r"(?: ?(?:(?i:z|utc|gmt)|(?P<sign>[-+])(?P<zH>[01]\d|2[0-3])(?::?(?P<zM>[0-5]\d)|(?![:\d]))))"
_FIGURES = [
    r"(?P<Y>\d{4})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)",
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<Y>\d{4})",
    r"(?P<Y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
]
# Oracle's `01-SEP-22`, or SAS's `01SEP2022`.
_NAMED = rf"(?P<d>\d\d?)(?P<mark>[-/. ]?){_SHORT_MONTH}(?P=mark)(?:(?P<Y>\d{{4}})|(?P<RR>\d\d))"
_TIME = (
    r"(?P<H>\d\d?)(?P<colon>[:])(?P<M>\d\d)(?:(?P=colon)(?P<S>\d\d)(?:[.,](?P<f>\d{1,9}))?)?"
    r"(?: ?(?P<half>[aApP])[mM])?"
)
_USUAL = {
    "date": [*_FIGURES, _NAMED],
    "time": [_TIME],
    "datetime": [
        *(f"{form}[T ]{_TIME}{_ZONE}?" for form in _FIGURES),
        f"{_NAMED}[T :]{_TIME.replace('[:]', '[:.]')}{_ZONE}?",
        # Seconds or milliseconds since 1970, from 2001 to 2033. Other runs of digits may be dates.
        r"(?P<s>1\d{9})(?:\.(?P<f>\d{1,9}))?",
        r"(?P<s>1\d{9})(?P<f>\d{3})",
    ],
}
# The commonest of those, which Python reads ten times as fast.
_ISO = re.compile(r"\d{4}([-/])\d\d\1\d\d[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d)?", re.ASCII)
# A run of digits is taken as far as it may go, and never given back.
DIRECTIVES = {
    "Y": r"(?P<Y>\d{4})",
    "y": r"(?P<y>\d\d)",
    "m": r"(?P<m>\d{1,2}+)",
    "b": _SHORT_MONTH,
    "B": f"(?P<name>(?i:{'|'.join(_MONTHS)}))",
    "d": r"(?P<d>\d{1,2}+)",
    "a": f"(?i:{'|'.join(name[:3] for name in _WEEKDAYS)})",
    "A": f"(?i:{'|'.join(_WEEKDAYS)})",
    "H": r"(?P<H>\d{1,2}+)",
    "I": r"(?P<H>\d{1,2}+)",
    "M": r"(?P<M>\d{1,2}+)",
    "S": r"(?P<S>\d{1,2}+)",
    "f": r"(?P<f>\d{1,9}+)",
    "p": r"(?P<half>[aApP])[mM]",
    "z": _ZONE,
    "Z": _ZONE,
    "s": r"(?P<s>\d{1,11}+)",
    "%": "%",
}


def _step(text: str) -> str:
    # A run of spaces stands for any run, as in strptime: SQL Server pads days and hours.
    if text.startswith(" "):
        return " ++"
    return DIRECTIVES[text[1]] if len(text) == 2 else re.escape(text)


@functools.cache
def _forms(kind: str, pattern: str, bare_dates: bool) -> list[re.Pattern[str]]:
    if not pattern:
        forms = _USUAL[kind] + _USUAL["date"] if bare_dates and kind == "datetime" else _USUAL[kind]
        return [re.compile(form, re.ASCII) for form in forms]
    form = "".join(map(_step, re.findall("%.| +|.", pattern, re.DOTALL)))
    return [re.compile(form, re.ASCII)]


def parse(
    text: str, kind: str, dayfirst: bool | None, pattern: str, bare_dates: bool
) -> datetime | date | time:
    """A date, a time, or both. A time with a zone becomes UTC. Raises ValueError or OverflowError."""
    if kind == "datetime" and not pattern and _ISO.fullmatch(text):
        return datetime.fromisoformat(text.replace("/", "-"))
    for form in _forms(kind, pattern, bare_dates):
        if match := form.fullmatch(text):
            break
    else:
        raise ValueError(text)
    parts = defaultdict(str, match.groupdict(""))
    if kind == "date":
        return _date(parts, dayfirst)
    if kind == "time":
        return _time(parts)
    day = EPOCH if parts["s"] else _date(parts, dayfirst)
    local = datetime.combine(day, _time(parts)) + timedelta(seconds=int(parts["s"] or 0))
    zone = timedelta(hours=int(parts["zH"] or 0), minutes=int(parts["zM"] or 0))
    return local + zone if parts["sign"] == "-" else local - zone


def _date(parts: dict[str, str], dayfirst: bool | None) -> date:
    year = int(parts["Y"] or parts["y"] or parts["RR"])
    if not parts["Y"]:
        pivot = _ORACLE_PIVOT if parts["RR"] else _STRPTIME_PIVOT
        year += 2000 if year < pivot else 1900
    if parts["name"]:
        return date(year, _SHORT_MONTHS.index(parts["name"][:3].lower()) + 1, int(parts["d"]))
    if parts["m"]:
        return date(year, int(parts["m"]), int(parts["d"]))
    if dayfirst is None:
        raise ValueError("the order of day and month is not settled")
    first, second = int(parts["first"]), int(parts["second"])
    return date(year, second, first) if dayfirst else date(year, first, second)


def _time(parts: dict[str, str]) -> time:
    hour = int(parts["H"] or 0)
    if parts["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("no hour of a 12-hour clock")
        hour = hour % 12 + (12 if parts["half"] in "pP" else 0)
    return time(hour, int(parts["M"] or 0), int(parts["S"] or 0), int(parts["f"][:6].ljust(6, "0")))
