"""Users' text and counts, made fit for a message."""

import math
from collections.abc import Iterable


def printable(text: str) -> str:
    """Escape whatever a terminal would act on rather than show, line breaks included."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(text: str, limit: int = 60) -> str:
    """A cell or a name in quotes, escaped, and cut to `limit` characters."""
    return f'"{printable(text[:limit])}{"..." if len(text) > limit else ""}"'


def shortened(value: object, limit: int = 60) -> str:
    """A value for a table's cell."""
    text = "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listed(texts: Iterable[str], limit: int = 20) -> str:
    """Quoted names, of which those past `limit` are only counted."""
    names = list(texts)
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(quoted(name) for name in names[:limit]) + rest


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,204 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    """Three significant digits, and never rounded to 0 or 1 when it is neither."""
    size = abs(value)
    if size >= 100 or value == round(value):
        return f"{value + 0.0:,.0f}"
    digits = max(2 - math.floor(math.log10(size)), math.ceil(-math.log10(1 - size)) if size < 1 else 0)
    return f"{value:.{digits}f}" if digits <= 8 else f"{value:.3g}"


def percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def install_hint(what: str, packages: str) -> str:
    return f"{what} needs a package that is not installed. Run `pip install {packages}`."
