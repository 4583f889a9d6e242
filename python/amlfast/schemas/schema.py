"""Schemas: Frictionless Table Schema documents, with additions that give columns their roles.

Whatever a document asks for is either enforced or refused by name.
"""

import functools
import json
import math
import os
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import MAXYEAR
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, NoReturn

from amlfast.engine.grammar import word
from amlfast.engine.plan import Column, Kind
from amlfast.errors import SchemaError
from amlfast.messages import Message
from amlfast.options import SchemaSource
from amlfast.schemas.date_patterns import expanded, pattern_problem
from amlfast.wording import listed, printable, quoted

FALSE_WORDS, TRUE_WORDS = ("0", "false", "no"), ("1", "true", "yes")
PRESETS = ("amlworld", "saml-d", "paysim", "ulb", "sparkov", "tabformer", "elliptic")

_NOTES = {"name", "title", "description", "example", "examples", "rdfType", "$schema"}
_KINDS: dict[str, Kind] = {
    "string": "text",
    "any": "text",
    "integer": "integer",
    "year": "integer",
    "number": "number",
    "boolean": "boolean",
    "date": "date",
    "time": "time",
    "datetime": "datetime",
}
_CONSTRAINTS = {
    "text": {"enum", "minLength", "maxLength", "pattern"},
    "integer": {"enum", "minimum", "maximum"},
    "number": {"enum", "minimum", "maximum"},
}
_PROPERTIES = {
    "text": {"zeroFraction"},
    "integer": {"bareNumber"},
    "number": {"bareNumber"},
    "boolean": {"trueValues", "falseValues"},
    "date": {"format"},
    "time": {"format"},
    "datetime": {"format"},
}
_LARGEST_INTEGER = 10**38
_TIME_KINDS = [
    *(["datetime"], ["date"], ["number"], ["integer"], ["date", "time"]),
    *(["integer"] * 2, ["integer"] * 3, ["integer"] * 3 + ["time"]),
]


@dataclass(frozen=True)
class Field:
    name: str
    column: Column
    # Other names that its header may have.
    aliases: tuple[str, ...] = ()
    # The field next to which it stands, for when several columns bear its name.
    beside: str | None = None


@dataclass(frozen=True)
class Entity:
    """One side of a transaction: the fields that identify it, and what it paid or received."""

    role: str
    key: tuple[str, ...]
    amount: str | None
    currency: str | None
    # Entities of one kind share their keys: the receiver of one row may be the sender of another.
    kind: str


@dataclass(frozen=True)
class Schema:
    document: Mapping[str, Any]
    fields: tuple[Field, ...]
    label: str | None
    # The words for negative, positive and unlabelled rows.
    labels: tuple[tuple[str, ...], ...]
    time: tuple[str, ...]
    entities: tuple[Entity, ...]
    revealing: tuple[str, ...]
    missing: tuple[str, ...]
    # The fields that name or locate a person.
    personal: tuple[str, ...] = ()
    # The field that holds a row's amount: the document's own, or else the sender's.
    amount: str | None = None
    # The field that holds that amount's currency.
    currency: str | None = None

    @property
    def name(self) -> str | None:
        return str(self.document["name"]) if "name" in self.document else None

    @functools.cached_property
    def field_names(self) -> frozenset[str]:
        return frozenset(field.name for field in self.fields)

    @property
    def features(self) -> set[str]:
        """The fields that a judge may see: all but the label and those that give it away."""
        return {*self.field_names} - {self.label or "", *self.revealing}

    @property
    def label_is_a_flag(self) -> bool:
        """Whether the label is some spelling of 0 and 1, and is exported as that."""
        label = self.document.get("label")
        if isinstance(label, Mapping) and label.get("flag"):
            return True
        return set(self.labels[0]) <= {"", *FALSE_WORDS} and set(self.labels[1]) <= {"", *TRUE_WORDS}


NO_SCHEMA = Schema(
    document={}, fields=(), label=None, labels=((), (), ()), time=(), entities=(), revealing=(), missing=()
)


@functools.cache
def preset(name: str) -> Schema:
    return parse_schema(json.loads((Path(__file__).parent / "presets" / f"{name}.json").read_bytes()))


def load_schema(source: SchemaSource) -> Schema:
    """A preset by its name, a JSON file by its path, or a document."""
    if isinstance(source, Mapping):
        return parse_schema(source)
    if isinstance(source, str) and source.lower() in PRESETS:
        return preset(source.lower())
    if not isinstance(source, str | os.PathLike):
        raise SchemaError(f"schema must be a preset's name, a path or a dict, not {type(source).__name__}.")
    shown = printable(os.fspath(source))
    try:
        return parse_schema(json.loads(Path(source).expanduser().read_bytes()))
    except OSError as error:
        raise SchemaError(f"{shown}: {error.strerror}. The presets are {', '.join(PRESETS)}.") from error
    except SchemaError as error:
        raise SchemaError(Message.join(": ", [shown, error.message]), kind=error.kind) from None
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"{shown} is not a JSON document: {error}.") from error


class _Part:
    """One object of a document, whose members are taken by type."""

    def __init__(self, members: Any, where: str) -> None:
        if not isinstance(members, Mapping):
            raise SchemaError(f"{where} must be a JSON object.")
        self.members, self.where = members, where

    def refuse(self, what: Message | str) -> NoReturn:
        raise SchemaError(Message.join(" ", [self.where, what]), kind="schema_document")

    def allow(self, keys: Collection[str]) -> None:
        for key, value in self.members.items():
            asks_nothing = (
                value is False or value in ([], None) or (key == "format" and value in ("default", "any"))
            )
            if key not in keys and not asks_nothing:
                advice: Message | str = f"Allowed here: {', '.join(sorted(set(keys) - _NOTES))}."
                if key in ("decimalChar", "groupChar"):
                    advice = Message("The file's head, or {decimal}, settles the marks in numbers.")
                problem = f"has {quoted(str(key))}, which amlfast does not enforce. Remove it."
                self.refuse(Message.join(" ", [problem, advice]))

    def get(self, key: str, kind: Any, wanted: str, default: Any = None) -> Any:
        value = self.members.get(key)
        wrong = not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool)
        if value is not None and (wrong or (isinstance(value, int | float) and not abs(value) < 1e308)):
            self.refuse(f'needs {wanted} for "{key}".')
        return default if value is None else value

    def number(self, key: str) -> Decimal | None:
        value = self.members.get(key)
        return None if value is None else self.as_number(key, value)

    def as_number(self, key: str, value: object) -> Decimal:
        """The standard lets a number be written as a string too."""
        try:
            number = Decimal(str(value))
        except InvalidOperation, ValueError:
            number = Decimal("nan")
        if not (number.is_finite() and math.isfinite(number)):
            self.refuse(f'needs a number for "{key}".')
        return number

    def texts(self, key: str, default: tuple[str, ...] = ()) -> tuple[str, ...]:
        """A list of texts. A single one, and numbers, are taken too."""
        value = self.members.get(key)
        values = default if value is None else value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(each, str | int | float) for each in values):
            self.refuse(f'needs a list of texts for "{key}".')
        return tuple(str(each).strip() for each in values)


def _spellings(texts: tuple[str, ...], fold: bool) -> tuple[str, ...]:
    """Each text as a file may hold it. The engines compare bytes, and fold only ASCII letters."""
    cased = (
        [each for text in texts for each in (text, text.lower(), text.upper(), text.title())]
        if fold
        else texts
    )
    forms = [unicodedata.normalize(form, text) for text in cased for form in ("NFC", "NFD")]
    return tuple(dict.fromkeys(map(word, forms) if fold else forms))


def _parse_field(members: Any) -> Field:
    name = _Part(members, "Each field of the schema").get("name", str, "a text")
    if not name:
        raise SchemaError('Each field of the schema needs a "name".')
    field = _Part(members, f"The schema's field {quoted(name)}")
    declared = field.get("type", str, "a text", "string")
    if (kind := _KINDS.get(declared)) is None:
        field.refuse(
            f"has the type {quoted(declared)}, which amlfast does not enforce. Use {listed(_KINDS)}."
        )
    common = {*_NOTES, "type", "constraints", "missingValues", "aliases", "beside"}
    field.allow({*common, *_PROPERTIES.get(kind, ())})
    rules = _Part(members.get("constraints", {}), f"{field.where}, in its constraints,")
    rules.allow({"required", *_CONSTRAINTS.get(kind, ())})

    column = Column(kind, required=rules.get("required", bool, "true or false", False))
    if members.get("missingValues") is not None:
        column = replace(column, missing=tuple(filter(None, _missing_values(field))))
    if kind == "text":
        column = _text_column(column, field, rules)
    elif kind == "boolean":
        column = _boolean_column(column, field)
    elif kind in ("integer", "number"):
        column = _number_column(column, field, rules)
    elif (pattern := field.get("format", str, "a text", "default")) == "any":
        column = replace(column, bare_dates=kind == "datetime")
    elif pattern != "default":
        # Early versions of the standard put `fmt:` before a pattern.
        pattern = pattern.removeprefix("fmt:")
        if problem := pattern_problem(pattern, kind):
            field.refuse(f'has a "format" that {problem}.')
        column = replace(column, pattern=expanded(pattern))
    return Field(name, column, field.texts("aliases"), field.get("beside", str, "a field's name"))


def _missing_values(part: _Part) -> tuple[str, ...]:
    """Each is a text, or an object with a "value" and a "label"."""
    entries = part.members.get("missingValues")
    if isinstance(entries, list):
        entries = [each.get("value") if isinstance(each, Mapping) else each for each in entries]
    return _Part({"missingValues": entries}, part.where).texts("missingValues", ("",))


def _text_column(column: Column, field: _Part, rules: _Part) -> Column:
    if (pattern := rules.get("pattern", str, "a text")) is not None:
        if pattern.removeprefix("^").removesuffix("$") not in ("[0-9]+", r"\d+"):
            rules.refuse('has a "pattern" other than "[0-9]+", the only one that amlfast enforces.')
        zero_fraction = field.get("zeroFraction", bool, "true or false", False)
        column = replace(column, kind="digits", zero_fraction=zero_fraction)
    lengths = [rules.number(key) for key in ("minLength", "maxLength")]
    if any(length is not None and not (0 <= length < 2**31 and length % 1 == 0) for length in lengths):
        rules.refuse("has a length out of range.")
    least, most = (None if length is None else int(length) for length in lengths)
    choices = _spellings(rules.texts("enum"), fold=False)
    return replace(column, min_length=least, max_length=most, choices=choices)


def _boolean_column(column: Column, field: _Part) -> Column:
    true = _spellings(field.texts("trueValues", TRUE_WORDS), fold=True)
    choices = true + _spellings(field.texts("falseValues", FALSE_WORDS), fold=True)
    if len(set(choices)) < len(choices):
        field.refuse('has a value among both its "trueValues" and its "falseValues".')
    return replace(column, choices=choices, true=true)


def _number_column(column: Column, field: _Part, rules: _Part) -> Column:
    least, most = rules.number("minimum"), rules.number("maximum")
    choices = [rules.as_number("enum", each) for each in rules.get("enum", list, "a list of numbers", [])]
    column = replace(column, symbols=not field.get("bareNumber", bool, "true or false", True))
    if column.kind == "number":
        return replace(
            column,
            minimum=None if least is None else float(least),
            maximum=None if most is None else float(most),
            choices=tuple(repr(float(each)) for each in choices),
        )
    if any(each and abs(int(each)) > _LARGEST_INTEGER for each in (least, most, *choices)):
        rules.refuse("has an integer of more than 38 digits.")
    if any(each != int(each) for each in choices):
        rules.refuse('needs whole numbers for "enum".')
    return replace(
        column,
        minimum=None if least is None else math.ceil(least),
        maximum=None if most is None else math.floor(most),
        choices=tuple(str(int(each)) for each in choices),
    )


def _within(column: Column, least: int, most: int) -> Column:
    return replace(
        column, minimum=max(least, column.minimum or least), maximum=min(most, column.maximum or most)
    )


def _parse_labels(label: _Part, declared: Column | None) -> tuple[tuple[str, ...], ...]:
    """`declared` is the label's field. If it is a boolean, its values are the default classes."""
    label.allow({"field", "negative", "positive", "unlabelled", "flag"})
    defaults: dict[str, tuple[str, ...]] = {"negative": FALSE_WORDS, "positive": TRUE_WORDS, "unlabelled": ()}
    if declared and declared.kind == "boolean":
        defaults |= {"negative": declared.choices[len(declared.true) :], "positive": declared.true}
    labels = tuple(_spellings(label.texts(key, default), fold=True) for key, default in defaults.items())
    words = [each for group in labels for each in group]
    if not labels[0] or not labels[1]:
        label.refuse("needs a value for each class.")
    if twice := {each for each in words if words.count(each) > 1}:
        label.refuse(f"has {listed(sorted(twice))} in two classes.")
    return labels


def _parse_entity(role: str, members: Any, row_amount: str | None, row_currency: str | None) -> Entity:
    entity = _Part(
        {"key": members} if isinstance(members, str | list) else members,
        f"The schema's entity {quoted(role)}",
    )
    entity.allow({"key", "amount", "currency", "kind"})
    if role not in ("sender", "receiver") or not entity.texts("key"):
        entity.refuse('must be "sender" or "receiver", and have a "key".')
    amount, currency = (entity.get(key, str, "a name") for key in ("amount", "currency"))
    return Entity(
        role,
        entity.texts("key"),
        amount or row_amount,
        currency or (row_currency if amount in (None, row_amount) else None),
        entity.get("kind", str, "a text", "account"),
    )


def parse_schema(document: Any) -> Schema:
    top = _Part(document, "The schema")
    roles = ("label", "time", "entities", "amount", "currency", "revealing", "personal")
    top.allow({*_NOTES, "fields", "missingValues", *roles})
    fields = {field.name: field for field in map(_parse_field, top.get("fields", list, "a list", []))}
    if not fields or len(fields) < len(document["fields"]):
        top.refuse('needs "fields", each with a name of its own.')
    missing = _missing_values(top)
    if "" not in missing:
        top.refuse('must have "" among its "missingValues": an empty cell is always missing.')

    members = document.get("label") or {}
    label = _Part({"field": members} if isinstance(members, str) else members, "The label")
    label_name = label.get("field", str, "a field's name")
    time, revealing, personal = top.texts("time"), top.texts("revealing"), top.texts("personal")
    amount, currency = (top.get(key, str, "a field's name") for key in ("amount", "currency"))
    sides = top.get("entities", Mapping, "an object", {})
    entities = tuple(_parse_entity(role, members, amount, currency) for role, members in sides.items())
    senders_first = sorted(entities, key=lambda entity: entity.role != "sender")
    amounts = [name for name in (amount, *(entity.amount for entity in senders_first)) if name]
    currencies = [currency, *(each.currency for each in senders_first if [each.amount] == amounts[:1])]
    mentioned = [
        label_name,
        amount,
        currency,
        *time,
        *revealing,
        *personal,
        *(field.beside for field in fields.values()),
    ]
    mentioned += [name for entity in entities for name in (*entity.key, entity.amount, entity.currency)]
    if unknown := [name for name in mentioned if name is not None and name not in fields]:
        top.refuse(f"refers to {listed(unknown)}, which is not among its fields: {listed(fields, 40)}.")
    kinds = [fields[name].column.kind for name in time]
    if time and (kinds not in _TIME_KINDS or label_name in time or len(set(time)) < len(time)):
        top.refuse(
            'needs for "time" one datetime, date or number; or a date and a time; '
            "or the integers year and month, and perhaps a day, or a day and a time."
        )
    for name in amounts:
        if fields[name].column.kind not in ("integer", "number"):
            top.refuse(f"needs a number for the amount, and {quoted(name)} is none.")

    labels = _parse_labels(label, fields[label_name].column if label_name else None)
    for name in time:
        fields[name] = replace(fields[name], column=replace(fields[name].column, required=True))
    if kinds == ["integer", "integer"]:
        for name, most in zip(time, (MAXYEAR, 12), strict=True):
            fields[name] = replace(fields[name], column=_within(fields[name].column, 1, most))
    if label_name:
        fields[label_name] = replace(fields[label_name], column=Column("label", required=True))
    return Schema(
        document=json.loads(json.dumps(dict(document), default=str)),
        fields=tuple(fields.values()),
        label=label_name,
        labels=labels,
        time=time,
        entities=entities,
        revealing=revealing,
        personal=personal,
        amount=next(iter(amounts), None),
        currency=next(filter(None, currencies), None),
        missing=tuple(filter(None, missing)),
    )
