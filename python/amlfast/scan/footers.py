"""A shard's last lines, where they are about the rows and not among them: a count, or totals.

The engine skips a count without reading it, and cannot tell totals that pass their checks from a row.
Both are judged here, from the end of the shard's content.
"""

import contextlib
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from amlfast.engine import grammar
from amlfast.engine.plan import REJECTED, Column, Plan
from amlfast.errors import AmlfastWarning, SourceError, warn
from amlfast.messages import Message, Place
from amlfast.schemas.guessing import MISSING_WORDS
from amlfast.sources.content import TAIL_BYTES
from amlfast.sources.shards import Shard
from amlfast.wording import counted

_CAPTION = re.compile(
    r".*\b(sub)?totals?\b.*|(totale|totaal|sum|summe|suma|gesamt\w*|all|average|avg|mean|合计|合計)\W*",
    re.IGNORECASE,
)
# The counts of MySQL's and Hive's clients, which the engine rejects as rows.
_CLIENTS_COUNT = re.compile(r"(\d{1,18}) rows? in set\b.*|(?:Time taken: .*)?Fetched:? (\d{1,18}) row\(s\).*")
_FOOTER_LINES, _CAPTION_LENGTH = 8, 200
# With fewer terms, a number may equal their sum, or exceed it, by chance.
_TERMS_TO_EQUAL, _TERMS_TO_EXCEED = 3, 100
# Some exporters count the header too, and the footer itself.
_OTHER_LINES = 2


class Footer(NamedTuple):
    # The count of rows that it states.
    rows: int | None = None
    # Whether one of the last lines passed its checks, and is no row.
    has_totals: bool = False
    # Whether the scan took the line with the count for a rejected row.
    is_rejected: bool = False


def has_caption(cells: Sequence[str]) -> bool:
    """Whether the first cell with a value is like `Total`."""
    return bool(_CAPTION.fullmatch(next(filter(_has_value, cells), "")))


def find_footer(tail: bytes, plan: Plan) -> Footer:
    """Look at the last few lines. `tail` ends a shard, and `plan` is the engine's."""
    footer, is_whole, is_last_row = Footer(), len(tail) < TAIL_BYTES, True
    for _ in range(_FOOTER_LINES):
        tail = tail.rstrip(b"\r\n")
        start = tail.rfind(b"\n") + 1
        start = max(start, tail.rfind(b"\r", start) + 1)
        tail, record = tail[:start], tail[start:].decode(errors="replace")
        if not record:
            break
        # Lines such as `Minimum` may follow the totals, so a caption counts above the last row too.
        if not (is_last_row or has_caption(_cells(record[:_CAPTION_LENGTH].replace('"', ""), plan))):
            continue
        cells, count = _cells(record, plan), grammar.stated_rows(record)
        is_captioned = count is not None or has_caption(cells)
        if len(cells) >= len(plan.columns) and _has_value(cells[0]) and not is_captioned:
            is_last_row = False
            continue
        try:
            verdict = grammar.Checker(plan).verdict(record)
        except grammar.Rejection, grammar.Swallowing:
            if is_last_row and footer.rows is None and (match := _CLIENTS_COUNT.fullmatch(record.strip())):
                footer = Footer(int(match[1] or match[2]), is_rejected=True)
            continue
        if verdict is not None:
            rows = (_cells(line.decode(errors="replace"), plan) for line in tail.splitlines())
            # The first is the header, or was cut.
            above = [row for row in rows if len(row) >= len(plan.columns)][1:]
            # Earlier subtotals would make the last one look like any row.
            above = [row for row in above if not has_caption(row)]
            if _is_totals(cells, is_captioned, above, is_whole):
                return footer._replace(has_totals=True)
            is_last_row = False
        elif is_last_row and footer.rows is None:
            footer = Footer(count)
    return footer


def _is_totals(cells: Sequence[str], is_captioned: bool, above: list[list[str]], is_whole: bool) -> bool:
    """Totals have two of three signs. Any one may be chance, as with a merchant named Total."""
    columns = list(zip(cells, zip(*above, strict=False), strict=False))
    kinds = list(map(_kind, cells))
    stands_out = kinds.count("text") <= is_captioned and any(
        _kind(cell) not in map(_kind, column) for cell, column in columns
    )
    if is_captioned == stands_out:
        return is_captioned
    sums = sum(_adds_up(cell, column, is_whole) for cell, column in columns)
    # Among the many numbers of a real row, one may add up by chance.
    return sums >= (1 if is_captioned else max(1, kinds.count("number") // 2))


def _adds_up(cell: str, column: Sequence[str], is_whole: bool) -> bool:
    """Whether `cell` is the sum of a whole column, or more than that of its end."""
    for mark in ".,":
        read = grammar.number_reader(Column("number", symbols=True), mark, True)
        with contextlib.suppress(grammar.Invalid):
            total = read(cell)
            terms = [term for term in map(read, filter(_has_value, column)) if term]
            if is_whole:
                found = len(terms) >= _TERMS_TO_EQUAL and math.isclose(total, sum(terms), rel_tol=1e-4)
            else:
                found = len(terms) >= _TERMS_TO_EXCEED and abs(total) >= sum(map(abs, terms))
            if found:
                return True
    return False


def _cells(record: str, plan: Plan) -> list[str]:
    return grammar.split_cells(record, plan.delimiter, escape=plan.escape) or []


def _has_value(cell: str) -> bool:
    return bool(cell.strip("-")) and cell not in MISSING_WORDS


def _kind(cell: str) -> str:
    if not _has_value(cell):
        return "blank"
    is_number = any(grammar.number_pattern(mark, True, True).fullmatch(cell) for mark in ".,")
    return "number" if is_number else "text"


def check_footer(footer: Footer, shard: Shard, before: Sequence[int], after: Sequence[int]) -> None:
    """`before` and `after` are the scan's counts by verdict, at the shard's start and at its end."""
    if footer.has_totals:
        raise shard.error(
            "totals",
            "{place}: one of the last rows seems to hold totals, which must not count as a row. Delete it, "
            "and any subtotals and averages. If it is a real row, move it to the top.",
        )
    if footer.rows is not None:
        rows, rejected = sum(after) - sum(before), after[REJECTED] - before[REJECTED]
        _check_count(footer.rows, rows - footer.is_rejected, rejected - footer.is_rejected, shard)


def _check_count(stated: int, rows: int, rejected: int, shard: Shard) -> None:
    # A rejected line, such as a prompt or a line of units, may be no row.
    if rows - rejected <= stated <= rows:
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
