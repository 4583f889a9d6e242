"""The bytes of a saved sample. They depend on nothing but its rows."""

import codecs
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from amlfast.errors import OptionError
from amlfast.outputs.atomic import StrPath
from amlfast.outputs.spreadsheet import csv_line
from amlfast.scan.batch import Row
from amlfast.wording import printable


def format_of(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".json", ".jsonl", ".csv"):
        raise OptionError(
            f"Cannot write {printable(os.fspath(path))}: its name must end in .json, .jsonl or .csv."
        )
    return suffix[1:]


def encode(rows: Iterable[Row], keys: Sequence[str], form: str) -> Iterator[bytes]:
    if form == "csv":
        yield csv_line(keys)
        yield from (csv_line(row[key] for key in keys) for row in rows)
    elif form == "jsonl":
        yield from (f"{json.dumps(row)}\n".encode() for row in rows)
    else:
        yield b"["
        yield from (f"{',' if index else ''}\n{json.dumps(row)}".encode() for index, row in enumerate(rows))
        yield b"\n]\n"


def decode(data: bytes) -> list[Row]:
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    if not data.startswith(b"["):
        return [json.loads(line) for line in data.splitlines() if line.strip()]
    rows: list[Row] = json.loads(data)
    return rows


def sha256(rows: Iterable[Row], form: str) -> str:
    """The SHA-256 of the rows as a .json or .jsonl file."""
    digest = hashlib.sha256()
    for part in encode(rows, (), form):
        digest.update(part)
    return digest.hexdigest()
