"""A shard's last line, where it is about the rows and not one of them: a count, or totals.

The engine skips a count without reading it, and cannot tell totals that pass their checks from a row.
Both are judged here, once the shard's rows have been counted.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from amlfast.engine import grammar
from amlfast.engine.plan import NEGATIVE, POSITIVE, Plan
from amlfast.errors import AmlfastWarning, SourceError, warn
from amlfast.messages import Message, Place
from amlfast.sources.shards import Shard
from amlfast.wording import counted

_CAPTION = re.compile(
    r"(grand |sub-? ?)?(total|totals|totale|totaal|sum|summe|suma|gesamt|gesamtergebnis|all|合计|合計)\W*",
    re.IGNORECASE,
)
_ROWS_COMPARED = 50
# Some exporters count the header too, and the footer itself.
_OTHER_LINES = 2


class Count(NamedTuple):
    rows: int


class Totals(NamedTuple):
    """A last row that passed its checks, and holds only numbers, blanks and perhaps a caption."""

    verdict: int | None
    has_caption: bool
    # Whether no row just above it has its numbers, text and blanks in the same places.
    stands_out: bool


Footer = Count | Totals


def has_caption(cells: Sequence[str]) -> bool:
    """Whether the first cell with any text is a word such as `Total`."""
    return bool(_CAPTION.fullmatch(next(filter(None, cells), "")))


def find_footer(tail: bytes, plan: Plan) -> Footer | None:
    """`tail` is the end of a shard's content, and `plan` the engine's."""
    text = tail.rstrip(f" \t\r\n{plan.delimiter}".encode())
    start = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
    if text.startswith((b"Completion time: ", b'"Completion time: '), start):
        return find_footer(text[:start], plan)
    record = b"".join(tail[start:].splitlines()[:1]).decode(errors="replace")
    cells, stated = _cells(record, plan), grammar.stated_rows(record)
    if stated is None and not (has_caption(cells) or cells[:1] == [""]):
        return None
    try:
        verdict = grammar.Checker(plan).verdict(record)
    except (grammar.Rejection, grammar.Swallowing):
        return None
    if verdict is None:
        return None if stated is None else Count(stated)
    if (kinds := _kinds(cells)).count("text") > has_caption(cells):
        return None
    above = tail[:start].splitlines()[-_ROWS_COMPARED:]
    usual = [_kinds(_cells(line.decode(errors="replace"), plan)) for line in above]
    return Totals(None if plan.label is None else verdict, has_caption(cells), kinds not in usual)


def _cells(record: str, plan: Plan) -> list[str]:
    return grammar.split_cells(record, plan.delimiter, escape=plan.escape) or []


def _kinds(cells: Sequence[str]) -> list[str]:
    def kind(text: str) -> str:
        is_number = any(grammar.number_pattern(mark, True, True).fullmatch(text) for mark in ".,")
        return "number" if is_number else "text"

    return [kind(text) if text else "blank" for text in cells]


def check_footer(footer: Footer | None, shard: Shard, before: Sequence[int], after: Sequence[int]) -> None:
    """`before` and `after` are the scan's counts by verdict, at the shard's start and at its end."""
    if isinstance(footer, Count):
        _check_count(footer.rows, sum(after) - sum(before), shard)
    elif footer:
        positives_above = after[POSITIVE] - before[POSITIVE] - (footer.verdict == POSITIVE)
        adds_up = footer.verdict in (NEGATIVE, POSITIVE) and footer.verdict == positives_above
        # Any one sign may be chance, as with a merchant named Total.
        if sum((footer.has_caption, footer.stands_out, adds_up)) > 1:
            raise shard.error(
                "totals",
                "{place}: the last line seems to hold totals, and would count as a row. Delete it, and any "
                "subtotals. If it is a real row, move it up.",
            )


def _check_count(stated: int, rows: int, shard: Shard) -> None:
    if stated == rows:
        return
    problem = Message(
        "{place}: its footer says {stated}, but it holds {rows:,}.",
        place=Place(shard.name),
        stated=counted(stated, "row"),
        rows=rows,
    )
    if 0 < stated - rows <= _OTHER_LINES:
        doubt = (
            "Either the exporter also counts lines that are no rows, such as the header, or rows were lost."
        )
        warn(AmlfastWarning(Message.join(" ", [problem, doubt]), kind="row_count"))
        return
    way_out = (
        f"Rows were {'lost' if rows < stated else 'added'}, so export it again. If it was filtered or joined "
        "on purpose, delete each footer."
    )
    raise SourceError(Message.join(" ", [problem, way_out]), kind="row_count")
