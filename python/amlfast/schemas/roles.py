"""Working the options that give columns their roles into a schema's document.

The document is what manifests record, so a later reading needs none of these options.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from amlfast.engine.plan import Column, Plan
from amlfast.errors import OptionError, SchemaError
from amlfast.messages import Message, Option, Place
from amlfast.options import ColumnNames, ReadOptions
from amlfast.schemas import guessing, unread_dates
from amlfast.schemas.date_patterns import expanded, kind_of, pattern_problem
from amlfast.schemas.header import Rows
from amlfast.schemas.names import bind, columns_named
from amlfast.schemas.schema import Schema
from amlfast.wording import listed, quoted

_ROWS_SEEN = 2000
# A receiver that is named so never sends, so customer 7 is not terminal 7.
_OUTLETS = {"merchant", "merch", "terminal", "shop", "store", "outlet", "atm", "pos", "device"}


class Editor:
    """A schema's document while options are worked into it, with the columns that it is for."""

    def __init__(
        self, schema: Schema | None, names: Sequence[str], rows: Iterable[list[str]], where: str
    ) -> None:
        self.document: dict[str, Any] = json.loads(json.dumps(schema.document)) if schema else {"fields": []}
        self.names, self.place = names, Place(where)
        self.places = bind(schema, names, where) if schema else {}
        self.rows = Rows(row for row in rows if len(row) >= len(names) - 1)

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        return list(islice(self.rows, _ROWS_SEEN))

    def texts(self, index: int) -> list[str]:
        """The first cells of a column that are not missing."""
        return guessing.present([row[index] for row in self._first_rows if index < len(row)])

    def field_at(self, index: int) -> dict[str, Any]:
        """The field of a column, which is added if there is none."""
        name = next((name for name, at in self.places.items() if at == index), None)
        if name is None:
            name = self.names[index]
            self.places[name] = index
            self.document["fields"].append({"name": name})
        fields: list[dict[str, Any]] = self.document["fields"]
        return next(field for field in fields if field["name"] == name)

    def index_of(self, option: str, name: str) -> int:
        """The column that an option names, as the schema or the header does."""
        found = [self.places[name]] if name in self.places else columns_named(self.names, name)
        if len(found) == 1:
            return found[0]
        if found:
            raise self.alike(found)
        raise SchemaError(
            Message(
                "{place}: there is no column {name}. The columns are {names}. Name one with {option}.",
                place=self.place,
                name=quoted(name),
                names=listed(self.names, 40),
                option=Option(option),
            ),
            kind="no_column",
        )

    def alike(self, indexes: Sequence[int]) -> SchemaError:
        """For columns that no option can tell apart."""
        return SchemaError(
            Message(
                "{place}: columns {numbers} are all named {name}. Rename all but one in the header.",
                place=self.place,
                numbers=", ".join(str(index + 1) for index in indexes),
                name=quoted(self.names[indexes[0]]),
            ),
            kind="same_name",
        )

    def fields(self, option: str, given: ColumnNames) -> list[dict[str, Any]]:
        names = [given] if isinstance(given, str) else given
        return [self.field_at(self.index_of(option, name)) for name in names]


def has_roles(options: ReadOptions) -> bool:
    roles = (options.time, options.sender, options.receiver, options.amount, options.currency)
    return any((*roles, options.date_format))


def set_roles(editor: Editor, options: ReadOptions) -> None:
    if options.date_format:
        _set_date_format(editor, options)
    if options.time:
        _set_time(editor, options)
    if options.sender or options.receiver:
        _set_entities(editor, options)
    if options.amount:
        (field,) = editor.fields("amount", options.amount)
        if field.get("type") not in ("number", "integer"):
            _retype(
                field, {"type": "number", "bareNumber": False, "missingValues": ["", *guessing.MISSING_WORDS]}
            )
        editor.document["amount"] = field["name"]
        for entity in (editor.document.get("entities") or {}).values():
            if isinstance(entity, dict) and entity.get("amount", field["name"]) != field["name"]:
                entity.update(amount=field["name"], currency=None)
    if options.currency or options.amount:
        _set_currency(editor, options.currency)


def _set_currency(editor: Editor, given: str | None) -> None:
    """Amounts in several currencies must never be added together."""
    entities = [each for each in (editor.document.get("entities") or {}).values() if isinstance(each, dict)]
    if given is None:
        if any(holder.get("currency") for holder in (editor.document, *entities)):
            return
        named = guessing.currency_columns(editor.names)
        given = named[0] if len(named) == 1 else None
    if given:
        (field,) = editor.fields("currency", given)
        editor.document["currency"] = field["name"]
        for entity in entities:
            if entity.get("amount") == editor.document.get("amount", entity.get("amount")):
                entity["currency"] = field["name"]


def _retype(field: dict[str, Any], typed: dict[str, Any]) -> None:
    """Of its constraints, only `required` holds for any type."""
    if (field.pop("constraints", None) or {}).get("required"):
        field["constraints"] = {"required": True}
    field.update(typed)


def _set_date_format(editor: Editor, options: ReadOptions) -> None:
    """The pattern goes to the columns that it reads. Other dates, such as those of birth, may be in ISO."""
    pattern, kind = options.date_format, kind_of(options.date_format)
    if problem := pattern_problem(pattern, kind):
        raise OptionError(
            Message("{option} {problem}.", option=Option("date_format", bare=True), problem=problem)
        )
    column = Column(kind, pattern=expanded(pattern))
    types = {editor.places[field["name"]]: field.get("type", "string") for field in editor.document["fields"]}
    dates = [at for at, declared in types.items() if declared in ("date", "datetime", kind)]
    if options.time and kind != "time":
        dates += [editor.places[editor.fields("time", options.time)[0]["name"]]]
    open_to_it = dates or [
        at for at, name in enumerate(editor.names) if name and types.get(at, "string") == "string"
    ]
    read = [at for at in open_to_it if guessing.mostly_read(column, [Plan()], editor.texts(at))]
    chosen = read or [at for at in dates if not guessing.moment_type(editor.texts(at))] or dates
    if not chosen:
        raise OptionError(
            Message(
                "{place}: {date_format} reads no column. Mend it, or name the column with {time}.",
                place=editor.place,
            )
        )
    for at in chosen:
        field = editor.field_at(at)
        field.pop("bareNumber", None)
        _retype(field, {"type": "datetime" if types.get(at) == "datetime" else kind, "format": pattern})
    if not dates and len(read) == 1 and kind != "time":
        editor.document.setdefault("time", [editor.field_at(read[0])["name"]])


def _set_time(editor: Editor, options: ReadOptions) -> None:
    fields = editor.fields("time", options.time)
    first = editor.texts(editor.places[fields[0]["name"]])
    starts_with_year = len(fields) > 2 or (len(fields) == 2 and guessing.are_years(first))
    for position, field in enumerate(fields):
        if field.get("type", "string") not in ("string", "any"):
            continue
        texts = editor.texts(editor.places[field["name"]])
        if starts_with_year and position < 3:
            _retype(field, {"type": "integer"})
        elif len(fields) > 1:
            _retype(field, {"type": "time" if position else "date"})
        else:
            _retype(field, guessing.moment_type(texts) or _other_time(editor, field["name"], texts))
    if [field["type"] for field in fields] == ["time"]:
        raise OptionError(
            Message(
                "{place}: {name} holds a time of day. Give {time} the date's column and then this one.",
                place=editor.place,
                name=quoted(fields[0]["name"]),
            )
        )
    editor.document["time"] = [field["name"] for field in fields]


def _other_time(editor: Editor, name: str, texts: Sequence[str]) -> dict[str, Any]:
    """The type of a time in no known form. As numbers, dates such as 31082022 would be out of order."""
    if problem := unread_dates.problem(texts):
        raise OptionError(
            Message("{place}: {name} {problem}", place=editor.place, name=quoted(name), problem=problem)
        )
    return guessing.number_type(texts) or {"type": "datetime"}


def _set_entities(editor: Editor, options: ReadOptions) -> None:
    entities = editor.document["entities"] = editor.document.get("entities") or {}
    for role, given in (("sender", options.sender), ("receiver", options.receiver)):
        if given:
            earlier = entities[role] if isinstance(entities.get(role), dict) else {}
            entities[role] = earlier | {"key": [field["name"] for field in editor.fields(role, given)]}
    sender, receiver = entities.get("sender", {}), entities.get("receiver", {})
    if options.sender and options.receiver and "kind" not in receiver:
        words = (word for name in receiver["key"] for word in guessing.words_of(name))
        if outlet := next((word for word in words if word in _OUTLETS), None):
            receiver["kind"] = outlet
        elif len(sender["key"]) != len(receiver["key"]):
            receiver["kind"] = "receiver"
