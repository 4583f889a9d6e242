"""A `Layout`: all that is settled about a shard before its rows are read."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import count, islice, takewhile, tee

from amlfast import limits
from amlfast.engine import grammar
from amlfast.engine.plan import Column, Kind, Plan
from amlfast.errors import OptionError, SchemaError
from amlfast.options import Instant, ReadOptions
from amlfast.schemas.binding import bind, choose_schema, familiarity, folded, given_schema
from amlfast.schemas.conventions import Cell, Marks, day_order, may_show_marks, number_marks, numeric_cells
from amlfast.schemas.header import FITS, Header, find_header, given_header, used
from amlfast.schemas.schema import NO_SCHEMA, Schema
from amlfast.schemas.times import with_plain_time
from amlfast.sources.content import Content
from amlfast.wording import listed, printable

_RESERVED = {"id", "label", "history", "typology", "input"}
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_ROWS_FOR_WIDTH = 50


def export_name(name: str) -> str:
    """The key of a source's column in a sampled row."""
    return f"source_{name}" if name in _RESERVED else name


@dataclass(frozen=True)
class Layout:
    header: Header
    schema: Schema
    plan: Plan
    # The key of each exported column and its index in the file, in the order of export.
    exports: dict[str, int]

    @classmethod
    def of_values(cls, kinds: Mapping[str, Kind], schema: Schema = NO_SCHEMA) -> "Layout":
        """For columns that hold values already, and so have no dialect. `kinds` goes by their keys."""
        declared = {export_name(field.name): field.column for field in schema.fields}
        exports = {key: index for index, key in enumerate(kinds)}
        plan = Plan(
            columns=tuple(declared.get(key, Column(kind)) for key, kind in kinds.items()),
            label=exports[export_name(schema.label)] if schema.label else None,
            labels=schema.labels,
            missing=schema.missing,
            time=tuple(exports[export_name(name)] for name in schema.time),
        )
        return cls(Header(tuple(kinds), plan.delimiter, "", b"", 1), schema, plan, exports)

    def title(self, index: int) -> str:
        """What messages call a column: its header, unless that is empty or not unique."""
        name = self.header.names[index]
        if name and self.header.names.count(name) == 1:
            return name
        return next((key for key, at in self.exports.items() if at == index), f"column_{index + 1}")

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The kind of value under each key."""
        label: Kind = "integer" if self.schema.label_is_a_flag else "text"
        kinds = {key: self.plan.columns[index].kind for key, index in self.exports.items()}
        return {key: label if kind == "label" else kind for key, kind in kinds.items()}

    @property
    def time_keys(self) -> list[str]:
        """The keys of the columns that make up a row's time."""
        return [export_name(name) for name in self.schema.time]

    @cached_property
    def declared(self) -> dict[str, str]:
        """The name in the schema of each key that it declares."""
        return {export_name(field.name): field.name for field in self.schema.fields}


@dataclass(frozen=True)
class Needs:
    """What a feature needs of a source, as opposed to what the user says of it in `ReadOptions`."""

    # Without a label, no preset is looked for and every row is unlabelled.
    label: bool = True
    # Whether numbers are read from columns that no schema declares. They then settle the decimal mark.
    undeclared_numbers: bool = False
    # Whether a column that plainly holds the time is taken for it, where the schema names none.
    plain_time: bool = False
    # How many trailing separators are known to occur, even if the head shows none.
    trailing: int = 0
    # A line with any of these names is the header.
    known_names: tuple[str, ...] = ()
    # The columns of a file that has no header line.
    header: tuple[str, ...] = ()
    # The option that takes a second pass, if one does. A stream is then refused before it is read.
    second_pass: str | None = None


class Layouts:
    """Works out the layout of each shard in turn. The first settles the schema for all."""

    def __init__(self, options: ReadOptions, needs: Needs) -> None:
        self._options, self._needs = options, needs
        self._given = given_schema(options)
        self._last: Layout | None = None
        self._reusable = False

    def next(self, content: Content, where: str) -> Layout:
        last, options = self._last, self._options
        if last and self._reusable and content.peek(len(last.header.prefix)) == last.header.prefix:
            return last
        head = content.peek(limits.HEAD_BYTES)
        header = self._header(head, last.schema if last else self._given, where)
        if last:
            schema = last.schema
        else:
            first_rows, labelled = header.rows(head), self._needs.label
            schema = choose_schema(header.names, first_rows, self._given, options, where, labelled=labelled)
            if self._needs.plain_time:
                schema = with_plain_time(schema, header.names, header.rows(head), where)
        places = bind(schema, header.names, where)

        for_width, for_marks, for_dates = tee(header.rows(head), 3)
        rows = list(islice(for_width, _ROWS_FOR_WIDTH))
        width, trailing = _widths(header.names, rows)
        trailing = max(trailing, self._needs.trailing)
        declared = {places[field.name]: field.column for field in schema.fields}
        columns = tuple(declared.get(index, Column()) for index in range(width))
        exports = _exports(header.names[:width], places)
        if last:
            exports = _in_same_order(exports, last.exports, where)

        def cells_of(rows: Iterator[list[str]], *kinds: Kind) -> Iterator[Cell]:
            wanted = [(header.names[at], at) for at, column in enumerate(columns) if column.kind in kinds]
            fitting = (row for row in rows if width <= len(row) <= width + trailing)
            return ((name, row[at]) for row in (fitting if wanted else ()) for name, at in wanted)

        alike = last and last.plan.delimiter == header.delimiter
        earlier = Marks(last.plan.decimal, last.plan.thousands) if last and alike else None
        numerals = cells_of(for_marks, "number", "integer") if may_show_marks(head, header.delimiter) else ()
        if self._needs.undeclared_numbers and not any(
            column.kind in ("number", "integer") for column in columns
        ):
            others = [index for index in exports.values() if index not in declared]
            numerals = numeric_cells(header.names, others, for_marks)
        marks = (
            Marks(options.decimal, thousands=True)
            if options.decimal
            else number_marks(numerals, header.delimiter, earlier, where)
        )
        dayfirst = options.dayfirst
        if dayfirst is None:
            dayfirst = day_order(
                cells_of(for_dates, "date", "datetime"), last.plan.dayfirst if last else None, where
            )
        time = tuple(places[name] for name in schema.time)
        since, until = window(options, [columns[index].kind for index in time], where)
        plan = Plan(
            delimiter=header.delimiter,
            columns=columns,
            trailing=trailing,
            label=places[schema.label] if schema.label else None,
            labels=schema.labels,
            missing=schema.missing,
            decimal=marks.decimal,
            thousands=marks.thousands,
            dayfirst=None if dayfirst is None else bool(dayfirst),
            time=time,
            since=since,
            until=until,
            header=header.text,
            max_record=limits.RECORD_BYTES,
        )
        # Under these conventions a shard that follows others is rejected, never misread.
        numbers = any(column.kind == "number" for column in columns)
        plain = header.delimiter == "," and marks.decimal == "." and (marks.thousands or not numbers)
        self._reusable = (
            bool(rows) and plain and dayfirst == options.dayfirst and header.prefix.endswith(b"\n")
        )
        self._last = Layout(header, schema, plan, exports)
        return self._last

    def _header(self, head: bytes, schema: Schema | None, where: str) -> Header:
        options, known = self._options, set(map(folded, self._needs.known_names))
        if self._needs.header:
            return given_header(head, self._needs.header, options.delimiter)

        def know(names: Sequence[str]) -> int:
            return FITS if known & set(map(folded, names)) else familiarity(names, schema, options.label)

        return find_header(head, where, options.delimiter, know)


def _widths(names: Sequence[str], rows: list[list[str]]) -> tuple[int, int]:
    """The count of columns, and of the empty fields that trailing separators add to many rows."""
    width = used(names)
    longer = [(used(row), len(row)) for row in rows if len(row) > width]
    width = max((filled for filled, _ in longer if width < filled <= len(names)), default=width)
    lengths = Counter(length for filled, length in longer if filled <= width < length)
    if lengths.total() * 10 > len(rows):
        return width, lengths.most_common(1)[0][0] - width
    return width, 0


def _exports(names: Sequence[str], places: dict[str, int]) -> dict[str, int]:
    """Declared columns in the schema's order, then the others. An unnamed first one is an index."""
    declared, indexes = set(places.values()), len(list(takewhile(_UNNAMED.fullmatch, names)))
    others = [
        (f"column_{index + 1}" if _UNNAMED.fullmatch(name) else unicodedata.normalize("NFC", name), index)
        for index, name in enumerate(names)
        if index not in declared and index >= indexes
    ]
    exports: dict[str, int] = {}
    for name, index in [*places.items(), *others]:
        key = export_name(name)
        spare = (f"{key}_{number}" for number in count(2))
        exports[key if key not in exports else next(each for each in spare if each not in exports)] = index
    return exports if len(places) > 1 else dict(sorted(exports.items(), key=lambda item: item[1]))


def _in_same_order(exports: dict[str, int], earlier: dict[str, int], where: str) -> dict[str, int]:
    """`exports` under the keys of the shards before, if it has the same columns."""
    respelled = {folded(key): key for key in earlier if key not in exports}
    places = {key if key in earlier else respelled.get(folded(key), key): at for key, at in exports.items()}
    if places.keys() != earlier.keys() or len(places) < len(exports):
        differing = [key for key in {**earlier, **exports} if (key in earlier) != (key in exports)]
        raise SchemaError(
            f"{where} and the shards before it differ in the columns {listed(differing)}. "
            "All shards must have the same columns."
        )
    return {key: places[key] for key in earlier}


def window(options: ReadOptions, kinds: list[Kind], where: str) -> list[int | float | None]:
    bounds = {"since": options.since, "until": options.until}
    if not kinds and any(bound is not None for bound in bounds.values()):
        raise OptionError(
            f"{where}: since= and until= need a time column. Draft a schema with `amlfast schema`, "
            'name the column under "time", and pass it as schema=.'
        )
    numeric = kinds in (["number"], ["integer"])
    since, until = (
        None if bound is None else instant(name, bound, numeric) for name, bound in bounds.items()
    )
    if since is not None and until is not None and since >= until:
        raise OptionError("since must be before until, which is not itself in the window.")
    return [since, until]


def instant(name: str, value: Instant, numeric: bool) -> int | float:
    """`value` in the terms of `Plan.since`."""
    try:
        if numeric:
            if not isinstance(value, date) and math.isfinite(number := float(value)):
                return number
        elif isinstance(value, str | date):
            moment = datetime.fromisoformat(
                value.replace("/", "-") if isinstance(value, str) else value.isoformat()
            )
            return grammar.moment_of(
                [moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment]
            )
    except (ValueError, TypeError, OverflowError):
        pass
    wanted = (
        "a number, as the time column is" if numeric else 'an ISO date or time, such as "2022-09-01 14:30"'
    )
    raise OptionError(f"{name} must be {wanted}, not {printable(repr(value))}.")
