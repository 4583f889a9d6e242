"""What tells when a row happened. Positives come in bursts, so a date predicts the label."""

import math
import re
from collections.abc import Sequence

import numpy as np

from amlfast.engine.numeric import Array
from amlfast.scan.table import Table
from amlfast.schemas.names import folded

# A date inside text: in figures, or the English name of a month beside a day or a year.
_MONTH = (
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)(?![a-z])"
)
_YEAR, _MM, _DD = r"(19|20)\d\d", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_NUMBER, _GAP = rf"({_YEAR}|\d\d?(st|nd|rd|th)?)", r"[-/.,' ]{0,2}"
_FORMS = (
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]({_YEAR}|\d\d)",
    rf"{_YEAR}{_MM}{_DD}(\d{{6}})?|{_YEAR}[-/]{_MM}|{_MM}[-/]{_YEAR}",
    rf"{_NUMBER}( of )?{_GAP}{_MONTH}({_GAP}{_NUMBER})?|{_MONTH}{_GAP}{_NUMBER}({_GAP}{_YEAR})?",
)
_DATE = re.compile(rf"(?<!\d)({'|'.join(_FORMS)})(?!\d)", re.IGNORECASE)
_NAMES = {"date", "datetime", "timestamp", "epoch", "unixtime", "year", "month", "week", "day", "dayofmonth"}
# A column follows the time if their ranks correlate this closely, and by so many standard errors.
_CLOSELY, _STANDARD_ERRORS = 0.95, 3


def without_dates(text: str) -> str:
    return _DATE.sub("(date)", text)


def calendar_columns(table: Table, keys: Sequence[str]) -> set[str]:
    """Those of `keys` that are the schema's time or a date, are named as one, or follow the rows' time."""
    layout = table.layout
    found = {key for key in keys if layout.kinds[key] in ("date", "datetime") or folded(key) in _NAMES}
    if layout.time_keys and len(table):
        times = _ranks(table.times())
        found |= {key for key in keys if key in layout.time_keys or _follows(table.data[key], times)}
    return found


def _ranks(values: Array) -> Array:
    """Equal values share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (counts.cumsum() - counts / 2)[places]
    return ranks


def _follows(values: Sequence[object], times: Array) -> bool:
    """As a serial number, a Unix time or a billing period does."""
    present = [place for place, value in enumerate(values) if value not in (None, "")]
    cells = np.array([values[place] for place in present], object)
    if len(set(cells)) < 2 or len(set(times[present])) < 2:
        return False
    own, times = _ranks(cells), _ranks(times[present])
    correlation = abs(np.corrcoef(own, times)[0, 1])
    # A column of few values cannot correlate fully, even if it is in perfect order.
    highest = np.corrcoef(np.sort(own), np.sort(times))[0, 1]
    return bool(correlation >= max(_CLOSELY * highest, _STANDARD_ERRORS / math.sqrt(len(own) - 1)))
