"""Settling from the head of a file how it writes numbers and dates. Nothing here is a guess."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from amlfast.engine.grammar import number_pattern
from amlfast.errors import SourceError
from amlfast.messages import Message, Place
from amlfast.schemas.guessing import present
from amlfast.wording import quoted

# So many cells that point one way end the search.
_ENOUGH = 100
# So many are not all mistyped.
_CONVINCING = 5
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}(?!\d)", re.ASCII)
_QUOTED_COMMA = re.compile(rb'"[^"\r\na-zA-Z,]*+,[^"\r\na-df-zA-DF-Z]*+"')

# A column's name, and the text of one of its cells.
Cell = tuple[str, str]


@dataclass(frozen=True)
class Marks:
    decimal: str
    # False unless the decimal mark is certain, since `1,234` would otherwise be a guess.
    thousands: bool
    # The marks of which the head shows too little. A later number such as `1.234` is then rejected.
    unsettled: str = ""


def may_show_marks(head: bytes, delimiter: str) -> bool:
    """False only if no number in `head` has a point or a comma, which spares cutting all its rows."""
    beside_digit, within_quotes = r"{0}(?:\d|(?<=\d{0}))", r'"[^"\r\na-df-z{0}]*+{0}[^"\r\na-df-z]*+"'
    return any(
        re.search((within_quotes if mark == delimiter else beside_digit).format(f"\\{mark}").encode(), head)
        for mark in ".,"
    )


def looks_plain(head: bytes, rows: Iterable[list[str]]) -> bool:
    """A quick proof that a head with commas between its fields shows no other convention than points."""
    if b"\\" in head or _QUOTED_COMMA.search(head):
        return False
    return not any(_YEAR_LAST.match(text) for row in rows for text in row)


def numeric_cells(names: Sequence[str], indexes: Sequence[int], rows: Iterable[list[str]]) -> Iterator[Cell]:
    """The first cells of those columns that are mostly numbers, with either mark."""
    with_point, with_comma = (number_pattern(mark, True, True).fullmatch for mark in ".,")
    first = list(islice(rows, _ENOUGH))
    for index in indexes:
        texts = present([row[index] for row in first if index < len(row)])
        if sum(bool(with_point(text) or with_comma(text)) for text in texts) * 2 > len(texts):
            yield from ((names[index], text) for text in texts)


def _is_thin(shown: int, cells: int) -> bool:
    """Whether so few of some cells show a convention that they may be mistyped."""
    return shown < cells and shown < min(_CONVINCING, max(2, cells / 10))


def number_marks(cells: Iterable[Cell], delimiter: str, where: str) -> Marks:
    with_point, with_comma = (number_pattern(mark, True, True).fullmatch for mark in ".,")
    votes: Counter[str] = Counter()
    open_cells: dict[str, list[Cell]] = {".": [], ",": []}
    for column, text in cells:
        if "." in text or "," in text:
            point, comma = with_point(text), with_comma(text)
            if point and comma:
                open_cells["," if "," in text else "."].append((column, text))
            elif point or comma:
                votes["." if point else ","] += 1
                if votes.total() == _ENOUGH:
                    break
    lead, decimal = abs(votes["."] - votes[","]), "," if votes[","] > votes["."] else "."
    # No locale that separates fields with commas groups digits with points.
    unsettled = "," if delimiter == "," and decimal == "." else ".,"
    doubtful = [cell for mark in unsettled for cell in open_cells[mark]]
    if doubtful and _is_thin(lead, lead + len(doubtful)):
        column, text = doubtful[0]
        raise SourceError(
            Message(
                "{place}: the mark in {text} could be decimal or separate thousands, and {others} in the "
                'head settles it. Pass {decimal:"."} or {decimal:","}.',
                place=Place(where, column=column),
                text=quoted(text),
                others="too little else" if votes else "no other number",
            ),
            kind="decimal_mark",
        )
    is_settled = bool(doubtful) or lead >= _CONVINCING
    return Marks(decimal, thousands=len(votes) == 1, unsettled="" if is_settled else unsettled)


def day_order(cells: Iterator[Cell], earlier: bool | None, where: str) -> bool | None:
    """Whether the day comes first. None if dates start with their year."""
    others = year_last = 0
    example: Cell = ("", "")
    shown: dict[bool, list[str]] = {}
    for column, text in cells:
        if match := _YEAR_LAST.match(text):
            year_last, example = year_last + 1, example if year_last else (column, text)
            first, second = int(match[1]), int(match[3])
            if 1 <= min(first, second) <= 12 < max(first, second) <= 31:
                shown.setdefault(first > 12, []).append(text)
        elif text[:1].isdigit():
            others += 1
            if others == _ENOUGH and not year_last:
                break
    # A few such cells among many of another form are dirt, and are rejected row by row.
    if year_last * 10 <= others:
        return earlier
    firm = [order for order, texts in shown.items() if not _is_thin(len(texts), year_last)]
    if earlier is not None:
        if (not earlier) in firm:
            raise SourceError(
                Message(
                    "{place}: {text} has day and month in the other order than the shards before it, so its "
                    "dates differ in meaning. Save all shards with ISO dates.",
                    place=Place(where),
                    text=quoted(shown[not earlier][0]),
                ),
                kind="day_order",
            )
        return earlier
    if len(shown) == 1 and firm:
        return firm[0]
    problem = f"{quoted(example[1])} could have the day or the month first, and "
    if len(shown) == 2:
        problem = (
            f"{quoted(shown[True][0])} has the day first but {quoted(shown[False][0])} has the month first"
        )
    elif shown:
        (texts,) = shown.values()
        problem += f"{quoted(texts[0])} may be mistyped, since so few dates in the head are like it"
    else:
        problem += "no date in the head settles it"
    raise SourceError(
        Message(
            "{place}: {problem}. Pass {dayfirst:True} or {dayfirst:False}.",
            place=Place(where, column=example[0]),
            problem=problem,
        ),
        kind="day_order",
    )
