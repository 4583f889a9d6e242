"""Settling from the head of a file how it writes numbers and dates. Nothing here is a guess."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from amlfast.engine.grammar import number_pattern
from amlfast.errors import SourceError
from amlfast.wording import quoted

# So many cells that point one way end the search.
_ENOUGH = 100
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}(?!\d)", re.ASCII)
_YEAR_FIRST = re.compile(r"\d{4}[-/.]", re.ASCII)

# A column's name, and the text of one of its cells.
Cell = tuple[str, str]


@dataclass(frozen=True)
class Marks:
    decimal: str
    # False unless the decimal mark is certain, since `1,234` would otherwise be a guess.
    thousands: bool


def may_show_marks(head: bytes, delimiter: str) -> bool:
    """False only if no number in `head` has a point or a comma, which spares cutting all its rows."""
    beside_digit, within_quotes = r"{0}(?:\d|(?<=\d{0}))", r'"[^"\r\na-df-z{0}]*+{0}[^"\r\na-df-z]*+"'
    return any(
        re.search((within_quotes if mark == delimiter else beside_digit).format(f"\\{mark}").encode(), head)
        for mark in ".,"
    )


def numeric_cells(names: Sequence[str], indexes: Sequence[int], rows: Iterable[list[str]]) -> Iterator[Cell]:
    """The first cells of those columns that are mostly numbers, with either mark."""
    with_point, with_comma = (number_pattern(mark, True, True).fullmatch for mark in ".,")
    first = list(islice(rows, _ENOUGH))
    for index in indexes:
        texts = [row[index] for row in first if index < len(row) and row[index]]
        if sum(bool(with_point(text) or with_comma(text)) for text in texts) * 2 > len(texts):
            yield from ((names[index], text) for text in texts)


def number_marks(cells: Iterable[Cell], delimiter: str, earlier: Marks | None, where: str) -> Marks:
    """`earlier` is what an earlier shard showed."""
    with_point, with_comma = (number_pattern(mark, True, True).fullmatch for mark in ".,")
    shown: list[str] = []
    open_cells: dict[str, Cell] = {}
    for column, text in cells:
        if "." in text or "," in text:
            point, comma = with_point(text), with_comma(text)
            if point and comma:
                open_cells.setdefault("," if "," in text else ".", (column, text))
            elif point or comma:
                shown.append("." if point else ",")
                if len(shown) == _ENOUGH:
                    break
    votes = Counter(shown)
    if votes["."] != votes[","]:
        return Marks(votes.most_common(1)[0][0], thousands=len(votes) == 1)
    if earlier and earlier.thousands:
        return earlier
    if delimiter == ",":
        # No locale that separates fields with commas groups digits with points.
        open_cells.pop(".", None)
    for column, text in open_cells.values():
        raise SourceError(
            f"{where}, column {quoted(column)}: the mark in {quoted(text)} could be decimal or separate "
            'thousands, and no other number in the head settles it. Pass decimal="." or decimal=",".'
        )
    return Marks(".", thousands=False)


def day_order(cells: Iterator[Cell], earlier: bool | None, where: str) -> bool | None:
    """Whether the day comes first. None if dates start with their year."""
    year_first = year_last = 0
    example: Cell = ("", "")
    shown: dict[bool, str] = {}
    for column, text in cells:
        if match := _YEAR_LAST.match(text):
            year_last, example = year_last + 1, example if year_last else (column, text)
            first, second = int(match[1]), int(match[3])
            if 1 <= min(first, second) <= 12 < max(first, second) <= 31:
                shown.setdefault(first > 12, text)
        elif _YEAR_FIRST.match(text):
            year_first += 1
            if year_first == _ENOUGH and not year_last:
                break
    # A few such cells among many of another form are dirt, and are rejected row by row.
    if year_last * 10 <= year_first:
        return earlier
    if earlier is not None and (not earlier) in shown:
        raise SourceError(
            f"{where}: {quoted(shown[not earlier])} has day and month in the other order than the shards "
            "before it, so its dates differ in meaning. Save all shards with ISO dates."
        )
    if len(shown) == 1 or earlier is not None:
        return next(iter(shown), earlier)
    problem = (
        f"{quoted(shown[True])} has the day first but {quoted(shown[False])} has the month first"
        if shown
        else f"{quoted(example[1])} could have the day or the month first, and no date in the head settles it"
    )
    raise SourceError(
        f"{where}, column {quoted(example[0])}: {problem}. Pass dayfirst=True or dayfirst=False."
    )
