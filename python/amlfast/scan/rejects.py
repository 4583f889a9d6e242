"""Rejected rows: what was wrong with them, and what to do about it."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from amlfast.engine.grammar import split_cells
from amlfast.engine.plan import Column
from amlfast.engine.protocol import Cause, Rejected
from amlfast.errors import SourceError
from amlfast.messages import Message, Place
from amlfast.reports.document import Block, Bullets, Document, Section, Table
from amlfast.reports.masking import private
from amlfast.reports.shown import Shown
from amlfast.scan.advice import on_cell, on_row
from amlfast.scan.footers import has_caption
from amlfast.scan.origins import shown_name
from amlfast.schemas.layout import Layout
from amlfast.schemas.names import folded, same_names
from amlfast.wording import counted, printable, quoted

_EXAMPLES, _ROWS_SHOWN, _CAUSES_SHOWN = 100, 10, 20
_VALUE_CHARACTERS = 200
_NO_ADVICE = Message()
_PROBLEMS = {
    "field_count": "has the wrong number of fields",
    "quote": "has a quote that is not closed, or has text after it",
    "missing": "is empty or stands for a missing value",
    "digits": "is not made of digits alone",
    "integer": "is not a whole number",
    "number": "is not a number",
    "ambiguous": "has a mark that could be decimal or separate thousands",
    "time": "is not a real date or time",
    "choice": "is not among the allowed values",
    "minimum": "is below the minimum",
    "maximum": "is above the maximum",
    "length": "is too short or too long",
    "label": "is not a known label",
}


@dataclass(frozen=True)
class RejectedRow:
    """One row that failed a check.

    Attributes:
        file: The name of its shard.
        line: The line on which it starts, or its row in a Parquet file or a data frame, from 1.
        id: Its number among the source's rows, from 1.
        column: The column that failed. None if the row could not be cut into its columns.
        value: The start of that cell, or else of the record.
        reason: A word for the failure, such as "number" or "field_count".
        problem: The failure, as the end of a sentence.
        advice: What may help, or an empty message.
        unit: What `line` counts: "line" or "row".
        message: Its place and its problem, as one sentence.

    Example:
        for row in amlfast.check("transactions.csv").rejects:
            print(row.line, row.column, row.reason)
    """

    file: str
    line: int
    id: int
    column: str | None
    value: str
    reason: str
    problem: str
    advice: Message = field(default_factory=Message, repr=False)
    unit: str = field(default="line", repr=False)

    @property
    def message(self) -> Message:
        place = Place(shown_name(self.file), self.line, self.column, self.unit)
        return Message(
            "{place}: {value} {problem}.",
            place=place,
            value=quoted(private(self.value)),
            problem=self.problem,
        )

    def __str__(self) -> str:
        return str(self.message)


@dataclass(frozen=True, repr=False)
class Rejects(Shown):
    """The rows that failed a check. `len()` counts them all, and iterating gives the first 100.

    Attributes:
        counts: The rows for each pair of a reason and a column.
        examples: The first 100 rows. A loaded sample has none.
        by_reason: The rows for each reason, commonest first.
        by_column: The rows for each column, commonest first.

    Example:
        print(amlfast.check("transactions.csv").rejects.by_reason)
    """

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

    def first_rows(self) -> list[Message | str]:
        """A line for each of the first rows, and for each piece of advice on them."""
        shown = self.examples[:_ROWS_SHOWN]
        more = [f"... and {len(self) - len(shown):,} more."] if shown and len(self) > len(shown) else []
        advice = dict.fromkeys(row.advice for row in shown if row.advice)
        return [*(row.message for row in shown), *more, *advice]

    def blocks(self) -> list[Block]:
        """The causes and the first rows, for a report."""
        causes = [
            [describe_cause(cause["reason"], cause["column"]), f"{cause['rows']:,}"]
            for cause in self.causes()[:_CAUSES_SHOWN]
        ]
        return [Table(["Cause", "Rows"], causes), Bullets(list(map(str, self.first_rows())))] if self else []

    def document(self) -> Document:
        return Document(f"{counted(len(self), 'row')} rejected", [Section("", self.blocks())])


class RejectLog:
    """Gathers the rejected rows of one pass. `on_reject` is called with every one, and its record."""

    def __init__(self, on_reject: Callable[[RejectedRow, bytes], None] | None = None) -> None:
        self._on_reject = on_reject
        self.examples: list[RejectedRow] = []
        # Rows by reason, column and class.
        self._causes: Counter[tuple[str, str | None, int | None]] = Counter()

    @property
    def wanted(self) -> int:
        """How many rows an engine is to report."""
        return sys.maxsize if self._on_reject else _EXAMPLES

    def add(self, row: RejectedRow, record: bytes) -> None:
        if len(self.examples) < _EXAMPLES:
            self.examples.append(row)
        if self._on_reject:
            self._on_reject(row, record)

    def listener(self, file: str, layout: Layout, unit: str = "line") -> Callable[[Iterable[Rejected]], None]:
        """What an engine calls with the rejected rows of one shard."""

        def on_rejects(rows: Iterable[Rejected]) -> None:
            for rejected in rows:
                # Advice takes far longer than the rest, and is shown only for the examples.
                advised = len(self.examples) < _EXAMPLES
                self.add(_explain(rejected, layout, file, unit, advised), rejected[-1])

        return on_rejects

    def count(self, causes: Iterable[Cause], layout: Layout) -> None:
        for reason, index, label, rows in causes:
            title = None if index is None else layout.title(index + len(layout.folders))
            self._causes[reason, title, label] += rows

    @property
    def rejects(self) -> Rejects:
        counts: Counter[tuple[str, str | None]] = Counter()
        for (reason, column, _), rows in self._causes.items():
            counts[reason, column] += rows
        return Rejects(dict(counts), tuple(self.examples))

    def of_class(self, wanted: int, rarer: int) -> Rejects:
        """A well-formed row whose label is unknown counts for the `rarer` class, which can least spare it."""
        counts: Counter[tuple[str, str | None]] = Counter()
        for (reason, column, label), rows in self._causes.items():
            if wanted == (rarer if label is None and column is not None else label):
                counts[reason, column] += rows
        return Rejects(counts)


def describe_cause(reason: str, column: str | None) -> str:
    return f"{'the row' if column is None else quoted(column)} {_PROBLEMS.get(reason, printable(reason))}"


def _explain(rejected: Rejected, layout: Layout, file: str, unit: str, advised: bool) -> RejectedRow:
    """The engine counts columns without those of a shard's folders."""
    row_id, line, index, reason, record = rejected
    plan, text, advice = layout.plan, record.decode(), _NO_ADVICE
    texts = split_cells(text, plan.delimiter, escape=plan.escape) or []
    _refuse_other_header(texts, layout, file, line)
    if index is None:
        width = len(plan.columns) - len(layout.folders)
        title, value, problem = None, text[:_VALUE_CHARACTERS], _record_problem(reason, len(texts), width)
        if advised:
            advice = on_row(text, len(texts) - width if texts else None, plan)
    else:
        column, title = plan.columns[index + len(layout.folders)], layout.title(index + len(layout.folders))
        value, problem = texts[index][:_VALUE_CHARACTERS] if texts else "", _cell_problem(reason, column)
        if advised:
            advice = on_cell(reason, value, column, plan)
    if advised and has_caption(texts):
        advice = Message.join(" ", ["If this is a line of totals, delete it.", advice])
    return RejectedRow(file, line, row_id, title, value, reason, problem, advice, unit)


def _record_problem(reason: str, fields: int, width: int) -> str:
    """Of a record that cannot be cut into its columns. It has no fields if it cannot be cut at all."""
    if fields == width:
        return "lacks the trailing separator of other rows, and may have lost a cell"
    return f"has {counted(fields, 'field')}, not {width:,}" if fields else _PROBLEMS[reason]


def _cell_problem(reason: str, column: Column) -> str:
    if reason not in ("minimum", "maximum"):
        return _PROBLEMS[reason]
    bound = getattr(column, reason)
    return f"{_PROBLEMS[reason]} of {bound if isinstance(bound, int) else format(bound, '.15g')}"


def _refuse_other_header(texts: list[str], layout: Layout, file: str, line: int) -> None:
    """Where files were joined, the rows below such a line would pass with their cells swapped."""
    names = layout.header.names[len(layout.folders) :]
    if folded(next(filter(None, texts), "")) not in map(folded, names):
        return
    if same_names(texts, names) and list(map(folded, filter(None, texts))) != [folded(n) for n in names if n]:
        raise SourceError(
            Message(
                "{place}: a second header has the columns in another order. Save the rows from here on as "
                "another file, and pass both.",
                place=Place(file, line),
            ),
            kind="second_header",
        )


def explain_cell(layout: Layout, file: str, index: int, text: str, reason: str) -> RejectedRow:
    """A cell's failure, with no line or id."""
    column, value = layout.plan.columns[index], text[:_VALUE_CHARACTERS]
    problem, way_out = _cell_problem(reason, column), on_cell(reason, value, column, layout.plan)
    return RejectedRow(file, 0, 0, layout.title(index), value, reason, problem, way_out)
