"""Drafting a schema's document from the first rows of a source, and loosening it where it rejects rows."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

from amlfast.engine.grammar import word
from amlfast.engine.plan import NEGATIVE, POSITIVE
from amlfast.errors import SchemaError
from amlfast.options import ReadOptions
from amlfast.schemas import guessing
from amlfast.schemas.binding import choose_schema, folded, given_schema, matching_preset
from amlfast.schemas.leaks import reveals
from amlfast.schemas.privacy import names_a_category
from amlfast.schemas.schema import Schema, parse_schema
from amlfast.schemas.unread_dates import are_unread_dates

Document = dict[str, Any]

_IDENTIFIER = re.compile(r"((?<![A-Za-z])(?i:id|account|bank|zip|code|no|num|number)|[a-z]I[dD])$")
_ROWS_TYPED, _MOST_CATEGORIES = 2000, 30
_PERSONAL = re.compile(
    r"\b(name|(first|last|full|sur)name|street|address|addr|zip|zipcode|postcode|postal|dob|birth\w*|ssn"
    r"|passport|email|phone|mobile number|ip|iban|pan|(cc|card) (num|number|no)|lat|latitude|lon|lng"
    r"|longitude)\b|^(first|last|long)$"
)
_IMPERSONAL = re.compile(r"\b(merch|merchant|bank|product|category|country|currency|is|has|count|domain)\b")
_CONSTRAINT_REASONS = ("digits", "minimum", "maximum", "length")


def draft(names: Sequence[str], rows: list[list[str]], options: ReadOptions, where: str) -> Document:
    """The given schema, or the preset that fits, or else a field for each column."""
    known = given_schema(options) or (None if options.schema is False else matching_preset(names))
    if known:
        return _copy(choose_schema(names, rows, known, options, where))
    uses = Counter(names)
    columns = {
        name: [row[index] for row in rows] for index, name in enumerate(names) if name and uses[name] == 1
    }
    # The option gives its columns the types that it gives them with no draft.
    time = set(map(folded, [options.time] if isinstance(options.time, str) else options.time or ()))
    fields = [
        {"name": name} if folded(name) in time else _field(name, texts[:_ROWS_TYPED])
        for name, texts in columns.items()
    ]
    guessed = parse_schema({"fields": fields})
    try:
        chosen = choose_schema(names, rows, guessed, options, where)
    except SchemaError as error:
        if error.kind != "no_label":
            raise
        chosen = choose_schema(names, rows, guessed, options, where, labelled=False)
    document = _copy(chosen)
    document.setdefault("label", {"field": None})
    document["time"] = document.get("time") or _time(document["fields"])
    if not document["time"]:
        # A draft that said "no time" would turn a split by time into a random one.
        document["time"] = guessing.calendar_parts(
            {name: guessing.present(texts[:_ROWS_TYPED]) for name, texts in columns.items()}
        )
        for field in document["fields"]:
            if field["name"] in document["time"]:
                field["type"] = "integer"
    texts = {field["name"] for field in document["fields"] if field.get("type") == "string"}
    if not document["time"] and any(
        are_unread_dates(name, guessing.present(columns[name][:_ROWS_TYPED])) for name in texts
    ):
        del document["time"]
    document.setdefault("entities", {})
    document["revealing"] = _revealing(chosen, columns)
    document["personal"] = [
        name
        for name in columns
        if _is_personal(name) or (name in texts and _may_name_people(name, columns[name]))
    ]
    return document


def _copy(schema: Schema) -> Document:
    return dict(json.loads(json.dumps(schema.document)))


def _field(name: str, texts: list[str]) -> Document:
    present = guessing.present(texts)
    # A leading zero or a long run of digits marks an identifier, which a number would damage.
    coded = any(text.isdigit() and (len(text) > 15 or (len(text) > 1 and text[0] == "0")) for text in present)
    typed = guessing.moment_type(present, name)
    if not (typed or coded or _IDENTIFIER.search(name) or are_unread_dates(name, present)):
        typed = guessing.number_type(present)
    if not typed:
        return {"name": name, "type": "string"}
    if missing := [each for each in guessing.MISSING_WORDS if each in texts]:
        typed["missingValues"] = ["", *missing]
    return {"name": name, **typed}


def _time(fields: Sequence[Document]) -> list[str]:
    def first(kind: str) -> list[str]:
        usable = (field for field in fields if field["type"] == kind and not _is_personal(field["name"]))
        return [field["name"] for field in usable if "missingValues" not in field][:1]

    if first("datetime") or not first("date"):
        return first("datetime")
    return first("date") + first("time")


def _revealing(schema: Schema, columns: dict[str, list[str]]) -> list[str]:
    if not schema.label:
        return []
    classes = {text: verdict for verdict in (NEGATIVE, POSITIVE) for text in schema.labels[verdict]}
    known = {text: classes.get(word(text)) for text in set(columns[schema.label])}
    labelled = [known[text] is not None for text in columns[schema.label]]
    labels = [label for text in columns[schema.label] if (label := known[text]) is not None]
    return [
        name
        for name, texts in columns.items()
        if name != schema.label and reveals(list(compress(texts, labelled)), labels)
    ]


def _is_personal(name: str) -> bool:
    words = " ".join(guessing.words_of(name))
    return bool(_PERSONAL.search(words)) and not _IMPERSONAL.search(words)


def _may_name_people(name: str, texts: list[str]) -> bool:
    """A draft declares every column, which lets reports show it. Text of many values may be anything."""
    impersonal = names_a_category(name) or _IMPERSONAL.search(" ".join(guessing.words_of(name)))
    return not impersonal and len(set(texts)) > _MOST_CATEGORIES


def loosen(document: Document, name: str, reason: str) -> None:
    """Take the next step towards plain text, for a field whose cells were rejected for `reason`."""
    field = next(field for field in document["fields"] if field["name"] == name)
    had_constraints = bool(field.pop("constraints", None))
    # It is no longer the preset.
    document.pop("name", None)
    if reason == "missing":
        _take_role(document, name, "time")
    elif reason == "time" and field.get("type") == "datetime" and "format" not in field:
        field["format"] = "any"
    elif had_constraints and reason in _CONSTRAINT_REASONS:
        field.pop("zeroFraction", None)
    elif reason == "number" and field.get("bareNumber", True) and "missingValues" in field:
        field["bareNumber"] = False
    elif set(guessing.MISSING_WORDS) - set(field.get("missingValues", ())):
        field["missingValues"] = ["", *guessing.MISSING_WORDS]
    else:
        for key in field.keys() - {"name", "aliases", "beside"}:
            del field[key]
        field["type"] = "string"
        _take_role(document, name, "time")
        _take_role(document, name, "amount")


def _take_role(document: Document, name: str, role: str) -> None:
    for holder in (document, *(document.get("entities") or {}).values()):
        if holder.get(role) == name or (isinstance(holder.get(role), list) and name in holder[role]):
            del holder[role]
