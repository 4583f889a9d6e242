"""What to do about a rejected cell or row. Each piece of advice works when it is followed."""

import re

from amlfast.engine import grammar
from amlfast.engine.plan import NEGATIVE, POSITIVE, Column, Plan
from amlfast.messages import Message, Option
from amlfast.schemas.date_patterns import ALL_ONES, as_options, patterns_reading
from amlfast.schemas.guessing import MISSING_WORDS, mostly_read
from amlfast.wording import listed


def on_row(record: str, fields: int | None, plan: Plan) -> Message:
    """For a record that cannot be cut into its columns. `fields` is their count, less the right one."""
    if not plan.escape and re.search(rf'\\(["{re.escape(plan.delimiter)}]|$)', record):
        return Message(r'If a backslash is an escape in this file, pass {escape:"\\"}.')
    if fields is not None and fields > 0:
        return Message(
            "Put quotes around a cell that holds the separator. If every row is longer than the header, "
            "add the names that the header lacks."
        )
    return Message()


def on_cell(reason: str, value: str, column: Column, plan: Plan) -> Message:
    if reason == "label":
        return _on_label(value, plan)
    if reason == "choice":
        return Message("The allowed values are {choices}.", choices=listed(column.choices))
    if reason in ("number", "integer", "time") and value in MISSING_WORDS:
        return Message("To read it as a missing value, draft a schema with `amlfast schema`, and pass that.")
    if reason in ("number", "integer") and value == "-":
        return Message(
            'If a dash means zero, save the column as plain numbers. If it means no value, add "-" to the '
            """field's "missingValues" in a schema."""
        )
    if reason == "ambiguous" or (reason == "number" and grammar.ambiguous_mark(value) and not plan.thousands):
        return Message('Say which mark is decimal, with {decimal:"."} or {decimal:","}.')
    if reason == "number":
        return _on_number(value, column, plan)
    if reason == "time" and column.kind != "time":
        return _on_date(value, column, plan)
    if reason == "digits" and re.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d+)?|\d{1,3}(\D\d{3})+", value):
        return Message(
            "This identifier was saved as a number, which can lose digits. Save the column as text."
        )
    return Message()


def _on_label(value: str, plan: Plan) -> Message:
    if not value:
        return Message(
            'If a blank label means that nobody looked, pass {unlabelled_label:""}. '
            'If it means a normal row, pass {negative_label:""}.'
        )
    return Message(
        "The labels are {positive} against {negative}. Name others with {positive_label} and "
        '{negative_label}, and one that means neither, such as "pending", with {unlabelled_label}.',
        positive=listed(plan.labels[POSITIVE]),
        negative=listed(plan.labels[NEGATIVE]),
    )


def _on_number(value: str, column: Column, plan: Plan) -> Message:
    for mark in (plan.decimal, "," if plan.decimal == "." else "."):
        if grammar.number_pattern(mark, True, column.symbols).fullmatch(value):
            if mark == plan.decimal and plan.thousands:
                break
            name = "commas" if mark == "," else "points"
            option = Option("decimal", f'"{mark}"')
            return Message("If this file uses decimal {name}, pass {option}.", name=name, option=option)
    if not column.symbols and any(grammar.number_pattern(mark, True, True).fullmatch(value) for mark in ".,"):
        return Message(
            'To allow a currency sign, parentheses or a last minus, give the field "bareNumber": false in a '
            "schema. `amlfast schema` drafts one so."
        )
    return Message()


def _on_date(value: str, column: Column, plan: Plan) -> Message:
    if plan.dayfirst is None and not column.pattern and re.match(r"\d\d?[-/.]\d\d?[-/.]\d{4}", value):
        return Message("To read dates that end with the year, pass {dayfirst:True} or {dayfirst:False}.")
    if column.kind == "datetime" and mostly_read(Column("date"), [plan], [value]) and not column.pattern:
        return Message(
            'To read a bare date as midnight, give the field "format": "any" in a schema. `amlfast schema` '
            "drafts one so."
        )
    ones = value.translate(ALL_ONES)
    candidates = patterns_reading(ones, None)
    patterns = patterns_reading(value, candidates) or (("%s",) if re.fullmatch(r"\d{9,10}", value) else ())
    if patterns:
        return Message("If the dates are written so, pass {options}.", options=as_options(patterns))
    if re.fullmatch(r"\d{5}([.,]\d+)?", value):
        return Message("A spreadsheet's serial numbers are not read as dates. Save the column as dates.")
    if candidates or mostly_read(Column("datetime"), [Plan(dayfirst=True)], [ones]):
        return Message()
    return Message("For another form of date, pass its strptime pattern as {date_format}.")
