"""Whether a pass rejected so many rows that skipping them would bias its result."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from amlfast import engine
from amlfast.engine.plan import NEGATIVE, POSITIVE, Plan
from amlfast.engine.protocol import Fault, Rejected
from amlfast.errors import DataError, RejectedRowsWarning, warn
from amlfast.messages import Message, Option, Place
from amlfast.options import ReadOptions
from amlfast.scan.rejects import RejectLog, Rejects, describe_cause
from amlfast.scan.result import Population
from amlfast.schemas.layout import Layout
from amlfast.sources.content import BLOCK_BYTES
from amlfast.wording import counted

# Unless the user gives `max_invalid`, this share of rows may be rejected, and always so many rows.
_DEFAULT_SHARE, _ALWAYS_ALLOWED = 0.01, 10
# If most of so many rows pass a preset, no more are tried.
_ROWS_TRIED = 20


class _Loss(NamedTuple):
    what: str
    valid: int
    rejects: Rejects

    @property
    def share(self) -> float:
        return len(self.rejects) / (self.valid + len(self.rejects) or 1)


def _is_too_many(rows: int, share: float, options: ReadOptions) -> bool:
    if options.max_invalid is None:
        return rows > _ALWAYS_ALLOWED and share > _DEFAULT_SHARE
    return share > float(options.max_invalid)


def excess(name: str, population: Population, log: RejectLog, options: ReadOptions) -> Message | None:
    """Why too many rows were rejected, of all rows or of one class. None if they were not."""
    rarer = POSITIVE if population.positives <= population.negatives else NEGATIVE
    losses = [
        _Loss("rows", population.rows + population.unlabelled, log.rejects),
        _Loss("suspicious rows", population.positives, log.of_class(POSITIVE, rarer)),
        _Loss("normal rows", population.negatives, log.of_class(NEGATIVE, rarer)),
    ]
    for loss in losses:
        if _is_too_many(len(loss.rejects), loss.share, options):
            return _explain(name, loss, max(each.share for each in losses), log)
    return None


def _explain(name: str, loss: _Loss, worst_share: float, log: RejectLog) -> Message:
    lost, top = len(loss.rejects), loss.rejects.causes()[0]
    cause = (top["reason"], top["column"])
    lines: list[Message | str] = [
        f"{name}: {lost:,} of {loss.valid + lost:,} {loss.what} ({loss.share:.1%}) were rejected, and "
        "skipping so many would bias the result.",
        f"The commonest cause, in {counted(top['rows'], 'row')}: {describe_cause(*cause)}.",
    ]
    if example := next((row for row in log.examples if (row.reason, row.column) == cause), None):
        lines += [example.message, example.advice]
    if top["reason"] == "label" and loss.what != "rows":
        lines.append("Rows whose label is unknown count against the rarer class.")
    lines.append("`amlfast check --rejects FILE` lists them all.")
    if worst_share < 1:
        enough = Option("max_invalid", f"{math.ceil(worst_share * 1000) / 1000:g}")
        lines.append(
            Message(
                "To skip them anyway, pass {enough}, the share that the worst-hit class would lose.",
                enough=enough,
            )
        )
    return Message.join("\n", lines)


def accept(name: str, population: Population, log: RejectLog, options: ReadOptions) -> None:
    """Raise if too many rows were rejected, and warn if any were."""
    if not population.rejected:
        return
    if problem := excess(name, population, log, options):
        raise DataError(problem, kind="rejected_rows")
    skipped = f"{name}: skipped {counted(population.rejected, 'row')} that failed a check."
    warn(RejectedRowsWarning(Message.join("\n", [skipped, *log.rejects.first_rows()])))


def unfit_preset(layout: Layout, plan: Plan, head: bytes, name: str) -> Message | None:
    """What to say if the preset that the header chose rejects most of `head`. `plan` is the engine's."""
    for most in (_ROWS_TRIED, None):
        rows, count, first = _try_preset(plan, islice(layout.header.records(head), most), layout.header.line)
        if count * 2 <= rows or (most is None and count <= _ALWAYS_ALLOWED):
            return None
    log = RejectLog()
    log.listener(name, layout)(first)
    problem = Message(
        "{place} has the columns of {title}, whose preset rejects {count:,} of its first {rows:,} rows.",
        place=Place(name),
        title=layout.schema.document["title"],
        count=count,
        rows=rows,
    )
    way_out = Message(
        "Pass {schema:False} to check the label alone, or draft a schema from the file with `amlfast schema`."
    )
    example = [line for row in log.examples for line in (row.message, row.advice)]
    return Message.join("\n", [problem, *example, way_out])


def _try_preset(plan: Plan, records: Iterable[str], line: int) -> tuple[int, int, list[Rejected]]:
    """The count of rows, that of those with a bad cell other than the label, and the first of them."""
    scan, rejected = engine.new_scan(None, _ROWS_TRIED, 1, BLOCK_BYTES), list[Rejected]()
    data = "".join(f"{record}\n" for record in records).encode()
    try:
        *_, causes = scan.read(plan, iter([data]), None, (0, line, 0), True, rejected.extend, lambda _: None)
    except Fault:
        return 0, 0, []  # The pass will meet it too, and report it.
    count = sum(rows for _, column, _, rows in causes if column not in (None, plan.label))
    return sum(scan.counts), count, [row for row in rejected if row[2] not in (None, plan.label)][:1]


def accept_before_window(name: str, first: Population, later: Population, options: ReadOptions) -> None:
    """As `accept`, for the rows that the first pass left outside its window and a later one rejected."""
    if (lost := later.rejected - first.rejected) <= 0:
        return
    what = Message("{name}: {rows} before {since} failed a check", name=name, rows=counted(lost, "row"))
    if _is_too_many(lost, lost / (first.outside or 1), options):
        raise DataError(
            Message("{what}, too many to leave out of histories. Run `amlfast check` without it.", what=what),
            kind="rejected_rows",
        )
    warn(RejectedRowsWarning(Message("{what}, and no history holds them.", what=what)))
