"""Rejected rows: what was wrong with them, and whether there are too many."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from amlfast.engine.grammar import split_cells
from amlfast.engine.plan import Column
from amlfast.engine.protocol import Rejected
from amlfast.schemas.layout import Layout
from amlfast.wording import counted, listed, printable, quoted

EXAMPLES = 100
ALWAYS_ALLOWED = 10
_VALUE_CHARACTERS = 200
_PROBLEMS = {
    "field_count": "has the wrong number of fields",
    "quote": "has a quote that is not closed, or has text after it",
    "missing": "is empty or stands for a missing value",
    "digits": "is not made of digits alone",
    "integer": "is not a whole number",
    "number": "is not a number",
    "time": "is not a real date or time",
    "choice": "is not among the allowed values",
    "minimum": "is below the minimum",
    "maximum": "is above the maximum",
    "length": "is too short or too long",
    "label": "is not a known label",
}


@dataclass(frozen=True)
class RejectedRow:
    """`column` is None, and `value` is the record, if the row could not be cut into its columns."""

    file: str
    line: int
    id: int
    column: str | None
    value: str
    reason: str
    problem: str
    advice: str = field(default="", repr=False)

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {quoted(self.column)}"
        return f"{printable(self.file)}, line {self.line:,}{column}: {quoted(self.value)} {self.problem}."


@dataclass(frozen=True)
class Rejects:
    """The rows that failed a check. `len()` counts them all; iterating gives the first 100."""

    # Rows by reason and column.
    counts: Mapping[tuple[str, str | None], int]
    examples: tuple[RejectedRow, ...] = ()

    def __len__(self) -> int:
        return sum(self.counts.values())

    def __iter__(self) -> Iterator[RejectedRow]:
        return iter(self.examples)

    def __getitem__(self, index: int) -> RejectedRow:
        return self.examples[index]

    @property
    def by_reason(self) -> dict[str, int]:
        return self._totals(0)

    @property
    def by_column(self) -> dict[str | None, int]:
        return self._totals(1)

    def _totals(self, part: int) -> dict[Any, int]:
        totals: Counter[str | None] = Counter()
        for cause, count in self.counts.items():
            totals[cause[part]] += count
        return dict(totals.most_common())

    def causes(self) -> list[dict[str, Any]]:
        """The counts as records, commonest first."""
        ordered = sorted(self.counts.items(), key=lambda item: (-item[1], item[0][0], item[0][1] or ""))
        return [{"reason": reason, "column": column, "rows": rows} for (reason, column), rows in ordered]

    def first_rows(self) -> list[str]:
        """A line for each of the first rows, and for each piece of advice on them."""
        shown = self.examples[:ALWAYS_ALLOWED]
        more = [f"... and {len(self) - len(shown):,} more."] if shown and len(self) > len(shown) else []
        return [*map(str, shown), *more, *dict.fromkeys(row.advice for row in shown if row.advice)]

    def __repr__(self) -> str:
        causes = [
            f"  {cause['rows']:>9,}  {describe_cause(cause['reason'], cause['column'])}"
            for cause in self.causes()
        ]
        return "\n".join([f"{counted(len(self), 'row')} rejected", *causes[:20], *self.first_rows()])


def describe_cause(reason: str, column: str | None) -> str:
    return f"{'the row' if column is None else quoted(column)} {_PROBLEMS.get(reason, printable(reason))}"


def explain(rejected: Rejected, layout: Layout, file: str) -> RejectedRow:
    row_id, line, index, reason, record = rejected
    plan, value, problem = layout.plan, record.decode(), _PROBLEMS[reason]
    texts = split_cells(value, plan.delimiter) or []
    if index is None:
        if reason == "field_count":
            problem = f"has {counted(len(texts), 'field')}, not {len(plan.columns):,}"
        return RejectedRow(file, line, row_id, None, value[:_VALUE_CHARACTERS], reason, problem)
    column, value = plan.columns[index], texts[index][:_VALUE_CHARACTERS]
    if reason in ("minimum", "maximum"):
        problem += f" of {getattr(column, reason):.15g}"
    advice = _advice(reason, value, column, layout)
    return RejectedRow(file, line, row_id, layout.title(index), value, reason, problem, advice)


def _advice(reason: str, value: str, column: Column, layout: Layout) -> str:
    plan = layout.plan
    if reason == "label":
        return (
            f"The labels are {listed(plan.labels[1])} against {listed(plan.labels[0])}. "
            "Name others with positive_label= and negative_label=. List one that means neither, such as "
            '"pending", under "unlabelled" in a schema.'
        )
    if reason == "choice":
        return f"The allowed values are {listed(column.choices)}."
    if reason == "number" and re.fullmatch(r"[-+]?\d[\d.,' \u00a0\u202f]*([eE][-+]?\d+)?", value):
        last = next((char for char in reversed(value) if char in ".,"), plan.decimal)
        name = "commas" if last == "," else "points"
        if last != plan.decimal or not plan.thousands:
            return f'If this file uses decimal {name}, pass decimal="{last}".'
    if reason == "number" and re.search(r"\d", value) and re.search(r"[$€£¥%]", value) and not column.symbols:
        return (
            'To allow a currency sign, give the field "bareNumber": false in a schema (see `amlfast schema`).'
        )
    if reason == "time" and re.match(r"\d\d?([-/.])\d\d?\1\d\d(?!\d)", value):
        return "A two-digit year leaves the date open. Save the file with four-digit years."
    if reason == "time" and plan.dayfirst is None and re.match(r"\d\d?[-/.]\d\d?[-/.]\d{4}", value):
        return "To read dates that end with the year, pass dayfirst=True or dayfirst=False."
    if reason == "time" and not re.match(r"\d+([-/.])\d+\1\d|\d+:\d", value):
        return (
            "Dates are read in figures, as in 2022-09-01 14:30, not with month names or as serial "
            "numbers. Save the column so."
        )
    if reason == "digits" and re.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d+)?|\d{1,3}(\D\d{3})+", value):
        return "This identifier was saved as a number, which can lose digits. Save the column as text."
    return ""
