"""A `Layout`: all that is settled about a shard before its rows are read."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import count, islice, takewhile

from amlfast import limits
from amlfast.arguments import wrong_value
from amlfast.engine import grammar
from amlfast.engine.plan import Column, Kind, Plan
from amlfast.errors import OptionError, SchemaError
from amlfast.messages import Message, Option, Place
from amlfast.options import Instant, ReadOptions
from amlfast.schemas import guessing, shape
from amlfast.schemas.binding import (
    bind,
    choose_schema,
    familiarity,
    folded,
    given_schema,
    lacks_label,
    unlabelled_schema,
)
from amlfast.schemas.conventions import (
    Cell,
    Marks,
    day_order,
    looks_plain,
    may_show_marks,
    number_marks,
    numeric_cells,
)
from amlfast.schemas.header import FITS, Header, Rows, find_header, given_header, is_blank
from amlfast.schemas.labels import label_columns
from amlfast.schemas.names import columns_named
from amlfast.schemas.schema import NO_SCHEMA, Schema
from amlfast.schemas.times import with_plain_time
from amlfast.sources.content import Content
from amlfast.sources.names import Partition
from amlfast.wording import listed

_RESERVED = {"id", "label", "history", "typology", "input"}
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_ROWS_GLANCED_AT = 4
# These two settle most columns of a wide file without trying every reader.
_PLAIN_NUMBER, _DIGIT = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?"), re.compile("[0-9]")
_NO_TEXT = Column(missing=guessing.MISSING_WORDS)
# A day in microseconds, and the number that a spreadsheet gives to 1 January 1970.
_DAY, _SERIAL_OF_1970 = 86_400_000_000, 25_569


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
    # The first columns, whose values come from a shard's `column=value` folders and not from its file.
    folders: tuple[str, ...] = ()

    @classmethod
    def of_values(cls, kinds: Mapping[str, Kind], schema: Schema = NO_SCHEMA) -> Layout:
        """For columns that hold values already, and so have no dialect. `kinds` goes by their keys."""
        declared = {export_name(field.name): replace(field.column, pattern="") for field in schema.fields}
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
        if name and self._name_counts[name] == 1:
            return name
        return next((key for key, at in self.exports.items() if at == index), f"column_{index + 1}")

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(self.header.names)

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
    # Whether a source that plainly has no label column is then read as unlabelled, and not refused.
    label_optional: bool = False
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


def folder_cells(folders: Sequence[str], partition: Partition) -> list[str]:
    """The values that a shard's folders give to these columns."""
    return [value.strip(" \t") for name, value in partition if name in folders]


class Layouts:
    """Works out the layout of each shard in turn. The first settles the schema for all.

    A shard's own head settles its dialect, so that the order of the shards cannot change a value.
    """

    def __init__(self, options: ReadOptions, needs: Needs) -> None:
        self._options, self._needs = options, needs
        self._given = given_schema(options)
        self._last: Layout | None = None

    def next(self, content: Content, where: str, partition: Partition = ()) -> Layout:
        last, head = self._last, content.peek(limits.HEAD_BYTES)
        if last and is_blank(head):
            # Spark writes such a file for a part with no rows.
            return replace(last, header=replace(last.header, prefix=head, line=1))
        if last and self._reads_alike(last, head):
            return last
        layout = self._settle(head, where, partition)
        # Batches of one layout can be joined, so equal ones are the same object.
        self._last = last if last and last == layout else layout
        return self._last

    def _reads_alike(self, last: Layout, head: bytes) -> bool:
        """A quick proof, for the usual folder of many plain shards, that settling would give `last` again."""
        header, plan = last.header, last.plan
        if not (header.prefix.endswith(b"\n") and head.startswith(header.prefix)):
            return False
        if is_blank(head[len(header.prefix) : len(header.prefix) + limits.HEAD_BYTES]):
            return len(head) < limits.HEAD_BYTES
        dialect = (plan.delimiter, plan.decimal, plan.escape, plan.trailing, plan.dayfirst)
        if dialect != (",", ".", "", 0, self._options.dayfirst):
            return False
        if any(column.kind == "number" for column in plan.columns) and not (plan.thousands and b"." in head):
            return False
        rows = list(islice(header.rows(head), _ROWS_GLANCED_AT))
        width = len(plan.columns) - len(last.folders)
        return all(len(row) == width for row in rows) and looks_plain(head, rows)

    def _settle(self, head: bytes, where: str, partition: Partition) -> Layout:
        last, options = self._last, self._options
        own, line, own_rows = self._header(head, where, partition)
        folders = tuple(name for name, _ in partition if not columns_named(own.names, name))
        constants = folder_cells(folders, partition)
        header = replace(own, names=(*folders, *own.names), text=own.fields(folders) + own.text)
        rows = Rows(constants + row for row in own_rows) if constants else own_rows
        schema = last.schema if last else self._choose(header.names, rows, where)
        places = bind(schema, header.names, where)
        declared = {places[field.name]: field.column for field in schema.fields}
        first_rows = list(islice(rows, shape.ROWS_COMPARED))
        filled = [index for index, column in declared.items() if column.required]
        if schema.label and grammar.class_of("", Plan(labels=schema.labels)) is not None:
            filled.remove(places[schema.label])
        width, trailing = shape.widths(header.names, first_rows, filled)
        trailing = max(trailing, self._needs.trailing)
        exports = _exports(header.names[:width], places, len(folders))
        if last:
            exports = _in_same_order(exports, last.exports, where)
        columns = [declared.get(index, Column()) for index in range(width)]
        undeclared = {key: index for key, index in exports.items() if index not in declared}
        for key, index in undeclared.items() if self._needs.undeclared_numbers else ():
            columns[index] = last.plan.columns[last.exports[key]] if last else _undeclared(first_rows, index)

        def cells_of(*kinds: Kind) -> Iterator[Cell]:
            wanted = [at for at, column in enumerate(columns) if column.kind in kinds and not column.pattern]
            fitting = (row for row in rows if width <= len(row) <= width + trailing) if wanted else ()
            return ((header.names[at], row[at]) for row in fitting for at in wanted)

        numerals: Iterable[Cell] = ()
        if self._needs.undeclared_numbers and not any(each.kind in ("number", "integer") for each in columns):
            numerals = numeric_cells(header.names, list(undeclared.values()), rows)
        elif may_show_marks(head, header.delimiter):
            numerals = cells_of("number", "integer")
        marks = (
            Marks(options.decimal, True)
            if options.decimal
            else number_marks(numerals, header.delimiter, where)
        )
        dayfirst = options.dayfirst
        if dayfirst is None:
            dayfirst = day_order(cells_of("date", "datetime"), last.plan.dayfirst if last else None, where)
        time = tuple(places[name] for name in schema.time)
        since, until = window(options, [columns[index].kind for index in time], where)
        plan = Plan(
            delimiter=header.delimiter,
            escape=header.escape,
            columns=tuple(columns),
            trailing=trailing,
            label=places[schema.label] if schema.label else None,
            labels=schema.labels,
            missing=schema.missing,
            decimal=marks.decimal,
            thousands=marks.thousands,
            unsettled_marks=marks.unsettled,
            dayfirst=None if dayfirst is None else bool(dayfirst),
            time=time,
            since=since,
            until=until,
            header=line,
            max_record=limits.RECORD_BYTES,
        )
        return Layout(header, schema, plan, exports, folders)

    def _choose(self, names: Sequence[str], rows: Rows, where: str) -> Schema:
        given, labelled = self._given, self._needs.label
        if self._needs.label_optional and lacks_label(names, given, self._options):
            given, labelled = unlabelled_schema(names, given, self._options), False
        schema = choose_schema(names, rows, given, self._options, where, labelled=labelled)
        return with_plain_time(schema, names, rows, where) if self._needs.plain_time else schema

    def _header(self, head: bytes, where: str, partition: Partition) -> tuple[Header, str, Rows]:
        """The file's own header with a name for each field, its line as the file has it, and its rows."""
        options, known = self._options, set(map(folded, self._needs.known_names))
        schema = self._last.schema if self._last else self._given
        if self._needs.header:
            header = given_header(head, self._needs.header, options.delimiter)
            return header, header.text, Rows(header.rows(head))

        def know(names: Sequence[str]) -> int:
            if known & set(map(folded, names)):
                return FITS
            # A label in the folders would make any line look like a header.
            folders = [name for name, _ in partition] if schema and len(schema.fields) > 1 else []
            return familiarity([*names, *folders], schema, options.label)

        header = find_header(head, where, options.delimiter, know)
        escape = shape.settle_escape(header, head, where) if options.escape is None else options.escape or ""
        header = replace(header, escape=escape)
        all_rows = Rows(header.rows(head))
        rows = list(islice(all_rows, shape.ROWS_COMPARED))
        labels = label_columns(header.names, options.label or (schema.label if schema else None))
        if know(header.names) != FITS:
            shape.refuse_headless(header, rows, labels, where)
        return shape.with_row_names(header, head, rows, labels, where), header.text, all_rows


def _undeclared(rows: Sequence[list[str]], index: int) -> Column:
    """Among numbers or times, `NA` and the like are missing values. Among text they may be real."""
    texts = guessing.present([row[index] for row in rows if index < len(row)])
    if all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return _NO_TEXT
    has_digits = _DIGIT.search("".join(texts))
    return (
        _NO_TEXT if has_digits and (guessing.number_type(texts) or guessing.moment_type(texts)) else Column()
    )


def _exports(names: Sequence[str], places: dict[str, int], folders: int) -> dict[str, int]:
    """Declared columns in the schema's order, then the others. An unnamed first one is an index.

    The first `folders` names are those of folders, which are exported after the file's own columns.
    """
    indexes = range(folders, folders + len(list(takewhile(_UNNAMED.fullmatch, names[folders:]))))
    declared, order = set(places.values()), [*range(folders, len(names)), *range(folders)]
    others = [
        (
            f"column_{at - folders + 1}"
            if _UNNAMED.fullmatch(names[at])
            else unicodedata.normalize("NFC", names[at]),
            at,
        )
        for at in order
        if at not in declared and at not in indexes
    ]
    exports: dict[str, int] = {}
    for name, index in [*places.items(), *others]:
        key = export_name(name)
        spare = (f"{key}_{number}" for number in count(2))
        exports[key if key not in exports else next(each for each in spare if each not in exports)] = index
    if len(places) > 1:
        return exports
    return dict(sorted(exports.items(), key=lambda item: (item[1] < folders, item[1])))


def _in_same_order(exports: dict[str, int], earlier: dict[str, int], where: str) -> dict[str, int]:
    """`exports` under the keys of the shards before, if it has the same columns."""
    respelled = {folded(key): key for key in earlier if key not in exports}
    places = {key if key in earlier else respelled.get(folded(key), key): at for key, at in exports.items()}
    if places.keys() != earlier.keys() or len(places) < len(exports):
        differing = [key for key in {**earlier, **exports} if (key in earlier) != (key in exports)]
        raise SchemaError(
            Message(
                "{place} and the shards before it differ in the columns {names}. "
                "All shards must have the same columns.",
                place=Place(where),
                names=listed(differing),
            ),
            kind="unlike_shards",
        )
    return {key: places[key] for key in earlier}


def window(options: ReadOptions, kinds: list[Kind], where: str) -> list[int | float | None]:
    bounds = {"since": options.since, "until": options.until}
    if not kinds and any(bound is not None for bound in bounds.values()):
        raise OptionError(
            Message(
                "{place}: {since} and {until} need a time column. Name it with {time}.", place=Place(where)
            ),
            kind="no_time",
        )
    numeric = kinds in (["number"], ["integer"])
    since, until = (
        None if bound is None else instant(name, bound, numeric) for name, bound in bounds.items()
    )
    if since is not None and until is not None and since >= until:
        raise OptionError(
            Message(
                "{start} must be before {end}, which is not itself in the window.",
                start=Option("since", bare=True),
                end=Option("until", bare=True),
            )
        )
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
    except ValueError, TypeError, OverflowError:
        pass
    if not numeric:
        raise wrong_value(name, 'an ISO date or time, such as "2022-09-01 14:30"', value)
    error = wrong_value(name, "a number, as the time column is", value)
    try:
        days = instant(name, value, numeric=False) / _DAY + _SERIAL_OF_1970
    except OptionError:
        raise error from None
    serial = Option(name, f"{days:.11g}")
    advice = Message("If the column holds a spreadsheet's serial dates, pass {serial}.", serial=serial)
    raise OptionError(Message.join(" ", [error.message, advice]))
