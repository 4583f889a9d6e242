"""Drafting a schema from the head of a file, for a person to edit."""

import copy
import re
from collections.abc import Sequence
from typing import Any, Unpack

from amlfast import limits
from amlfast.engine.grammar import Invalid, Reader, number_reader, read_moment, word
from amlfast.engine.plan import POSITIVE, Column
from amlfast.errors import SchemaError
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.schemas.binding import choose_schema, familiarity, given_schema, matching_preset
from amlfast.schemas.header import find_header
from amlfast.schemas.leaks import reveals
from amlfast.sources.content import open_content
from amlfast.sources.shards import Source, find_shards

_MISSING = ("NA", "N/A", "NaN", "nan", "NULL", "null", "None")
_IDENTIFIER = re.compile(r"((?<![A-Za-z])(?i:id|account|bank|zip|code|num|number)|[a-z]I[dD])$")
_MOST_ROWS = 2000


def schema(path: Source, **options: Unpack[ReadKeywords]) -> dict[str, Any]:
    """Draft a Table Schema document for `path`, to edit and then pass as `schema=`.

    A file that a preset fits gets that preset. Otherwise each type is a suggestion from the first
    rows, and the label, the time and any column that gives the label away are marked.
    """
    settings = ReadOptions.of(options)
    shard = find_shards(path, settings.storage_options)[0]
    given = given_schema(settings)
    with open_content(shard, settings.recoding) as content:
        head = content.peek(limits.HEAD_BYTES)
        header = find_header(
            head, shard.shown, settings.delimiter, lambda names: familiarity(names, given, settings.label)
        )
    names = header.names
    known = given or matching_preset(names)
    try:
        chosen = choose_schema(names, header.rows(head), given, settings, shard.shown)
    except SchemaError:
        if known or settings.label:
            raise
        chosen = None
    if known and chosen:
        return copy.deepcopy(dict(chosen.document))

    rows = [row for row in header.rows(head) if len(row) >= len(names)]
    columns = {
        name: [row[index] for row in rows]
        for index, name in enumerate(names)
        if name and names.count(name) == 1
    }
    label = chosen.label if chosen else None
    fields = [_field(name, texts[:_MOST_ROWS]) for name, texts in columns.items()]
    seen = {text for field in fields if field["type"] != "string" for text in columns[field["name"]]}
    document: dict[str, Any] = {
        "fields": fields,
        "missingValues": ["", *(text for text in _MISSING if text in seen)],
    }
    document["label"] = chosen.document["label"] if chosen else {"field": None}
    complete = [field for field in fields if "constraints" in field]
    times = {
        kind: [field["name"] for field in complete if field["type"] == kind]
        for kind in ("datetime", "date", "time")
    }
    document["time"] = times["datetime"][:1] or (times["date"][:1] and times["date"][:1] + times["time"][:1])
    document["entities"] = {}
    labels = (
        [word(text) in chosen.labels[POSITIVE] for text in columns.get(label or "", ())] if chosen else []
    )
    document["revealing"] = [
        name for name, texts in columns.items() if name != label and reveals(texts, labels)
    ]
    return document


def _mostly(readers: Sequence[Reader], texts: Sequence[str]) -> bool:
    """Whether one of `readers` takes all of `texts` but for a little dirt."""
    for read in readers:
        failures = 0
        for text in texts:
            try:
                read(text)
            except Invalid:
                failures += 1
                if failures * 50 > len(texts):
                    break
        else:
            return True
    return False


def _type_of(name: str, texts: list[str]) -> dict[str, Any]:
    # A leading zero or a long run of digits marks an identifier, which a number would damage.
    coded = any(text.isdigit() and (len(text) > 15 or (len(text) > 1 and text[0] == "0")) for text in texts)
    for kind in ("datetime", "date", "time"):
        readers = [
            lambda text, kind=kind, first=first: read_moment(text, kind, first) for first in (True, False)
        ]
        if texts and _mostly(readers, texts):
            return {"type": kind}
    if texts and not coded and not _IDENTIFIER.search(name):
        for symbols in (False, True):
            if _mostly(
                [number_reader(Column("number", symbols=symbols), mark, True) for mark in ".,"], texts
            ):
                return {"type": "number", **({"bareNumber": False} if symbols else {})}
    return {"type": "string"}


def _field(name: str, texts: list[str]) -> dict[str, Any]:
    present = [text for text in texts if text and text not in _MISSING]
    field = {"name": name, **_type_of(name, present)}
    if texts and len(present) == len(texts):
        field["constraints"] = {"required": True}
    return field
