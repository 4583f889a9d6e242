"""CSV in which text stays text when a spreadsheet opens it."""

import json
import math
import re
from collections.abc import Iterable

# Spreadsheets skip leading white space, and some take the full-width signs too.
_FORMULA = re.compile("[\t\r\n]|[\\s\0]*[-+=@\uff0d\uff0b\uff1d\uff20]")


def _cell(value: object) -> str:
    if value is None:
        return ""
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    if isinstance(value, int | float):
        return json.dumps(value)
    text = value if isinstance(value, str) else json.dumps(value)
    # Always quoted, so that a locale that splits on semicolons cannot start a cell inside it.
    return '"' + ("'" if _FORMULA.match(text) else "") + text.replace('"', '""') + '"'


def csv_line(values: Iterable[object]) -> bytes:
    """One record. Text that could be a formula gets a leading apostrophe."""
    return (",".join(map(_cell, values)) + "\r\n").encode(errors="backslashreplace")
