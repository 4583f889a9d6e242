"""Files, data frames and records, as named columns. No cell is interpreted here."""

import copy
import io
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from amlfast import limits
from amlfast.engine.grammar import split_cells, split_records
from amlfast.engine.protocol import Fault
from amlfast.errors import OptionError, SourceError
from amlfast.messages import Message
from amlfast.outputs.atomic import StrPath
from amlfast.schemas.header import FITS, UNKNOWN, find_header, used
from amlfast.wording import counted, listed, printable, quoted

Values = list[Any] | np.ndarray[Any, Any]

OWN_COLUMNS = frozenset({"id", "label", "predicted", "score"})


@dataclass(frozen=True)
class Table:
    """`origin` names it in messages. `fetch` gets a column when it is asked for, and must pickle."""

    origin: str
    names: Sequence[Any]
    fetch: Callable[[Any], Any]
    file: Path | None = None

    def find(self, name: str) -> Values | None:
        """The column of that name, whatever its case, padding and spaces for underscores."""
        matches = [each for each in self.names if each == name] or [
            each for each in self.names if fold_name(each) == fold_name(name)
        ]
        if len(matches) > 1:
            raise SourceError(f"{self.origin} has {len(matches)} columns named {quoted(name)}. Keep one.")
        return column(self.fetch(matches[0]), self.origin) if matches else None

    def need(self, name: str, purpose: str) -> Values:
        found = self.find(name)
        if found is None:
            raise OptionError(
                f"{self.origin} needs a column {quoted(name)} {purpose}. It has "
                f"{listed(map(str, self.names))}."
            )
        return found


def fold_name(name: object) -> str:
    return str(name).strip().casefold().replace(" ", "_")


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def column(given: Any, name: str) -> Values:
    """A list, or an array of one dimension. A masked cell becomes None."""
    if isinstance(given, np.ma.MaskedArray):
        given = given.tolist()
    if hasattr(given, "__array__"):
        array = np.asarray(given)
        if array.ndim == 1 or array.shape[1:] == (1,):
            return array.reshape(-1)
        hint = " From predict_proba, pass [:, 1]." if array.shape[1:] == (2,) else ""
        raise OptionError(f"{name} must be one column, but its shape is {array.shape}.{hint}")
    if isinstance(given, str | bytes | Mapping | set | frozenset) or not hasattr(given, "__iter__"):
        raise OptionError(f"{name} must be a list, an array or a column, not {type(given).__name__}.")
    return given if isinstance(given, list) else list(given)


def cells(values: Values) -> list[Any]:
    """Python's own values, where an array would give numpy's."""
    if isinstance(values, list):
        return values
    if values.dtype.kind == "M":
        return [None if text == "NaT" else text for text in np.datetime_as_string(values, "auto").tolist()]
    plain: list[Any] = (values.astype(str) if values.dtype.kind == "S" else values).tolist()
    return plain


def tabulate(
    given: Any, origin: str, encoding: str | None = None, *, unnamed: str = "predicted"
) -> Table | Values:
    """A table, or one bare column. In a file or a mapping from id, values with no name are `unnamed`."""
    file = None
    if is_path(given):
        file = Path(given).expanduser().absolute()
        origin = printable(os.fspath(given))
        given = _read(file, origin, encoding)
        if isinstance(given, Table):
            return given
        if isinstance(given, dict) and isinstance(kind := given.get("report"), str):
            raise SourceError(f"{origin} is a saved report, of the kind {quoted(kind)}, and holds no rows.")
    if hasattr(given, "column_names"):  # Arrow and Hugging Face.
        return Table(origin, list(given.column_names), given.__getitem__)
    if hasattr(given, "columns") and hasattr(given, "shape"):
        frame = copy.copy(given)  # The caller may change it before a report is written.
        if getattr(getattr(frame, "index", None), "name", None) == "id" and "id" not in frame.columns:
            frame = frame.reset_index()
        return Table(origin, list(frame.columns), frame.__getitem__)
    if isinstance(given, Mapping):
        return _from_mapping(given, origin, file, unnamed)
    values = column(given, origin)
    if len(values) and isinstance(values[0], Mapping):
        return from_records(values, origin, file)
    return Table(origin, [unnamed], {unnamed: values}.__getitem__, file) if file else values


def from_records(records: Values, origin: str, file: Path | None = None) -> Table:
    names: dict[Any, Any] = {}
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise SourceError(
                f"{origin}, item {number:,}: {quoted(str(record))} is not a record like the first."
            )
        names.update(record)
    return Table(origin, list(names), partial(_field, list(records)), file)


def _field(records: list[Mapping[Any, Any]], name: Any) -> list[Any]:
    return [record.get(name) for record in records]


def _cell(rows: list[tuple[str, ...]], names: Sequence[str], name: str) -> list[str]:
    place = names.index(name)
    return [row[place] for row in rows]


def read_report(path: StrPath, kind: str) -> dict[str, Any]:
    """A report of this kind that was saved as .json."""
    file, origin = Path(path).expanduser(), printable(os.fspath(path))
    saved = _read(file, origin, None) if file.suffix.lower() == ".json" else None
    if not isinstance(saved, dict) or saved.get("report") != kind:
        raise SourceError(f"{origin} is not a saved {kind}. Save one with a name that ends in .json.")
    return saved


def _from_mapping(given: Mapping[Any, Any], origin: str, file: Path | None, unnamed: str) -> Table:
    """Columns by name, a single record, or an answer or a record for each id."""
    values = list(given.values())
    if not OWN_COLUMNS.isdisjoint(map(fold_name, given)):
        if all(isinstance(value, Mapping) for value in values):  # As pandas writes JSON by default.
            given = {name: [each.get(key) for key in values[0]] for name, each in given.items()}
        elif any(isinstance(value, str) or not hasattr(value, "__len__") for value in values):
            return from_records([given], origin, file)
        elif len({len(value) for value in values}) > 1:
            raise OptionError(f"The columns of {origin} differ in length.")
        return Table(origin, list(given), given.__getitem__, file)
    records = [
        {"id": key, **value} if isinstance(value, Mapping) else {"id": key, unnamed: value}
        for key, value in given.items()
    ]
    return from_records(records, origin, file)


def _read(file: Path, origin: str, encoding: str | None) -> Any:
    try:
        text = file.read_bytes().decode(encoding or "utf-8").removeprefix("\ufeff")
    except OSError as error:
        raise SourceError(f"{origin} cannot be read: {error.strerror}.") from error
    except LookupError:
        raise OptionError(f"There is no text encoding {quoted(str(encoding))}.") from None
    except UnicodeError:
        raise SourceError(
            Message(
                "{origin} is not {name} text. Save it as UTF-8 CSV or JSON, or pass its encoding, such as "
                '{encoding:"cp1252"} or {encoding:"utf-16"}.',
                origin=origin,
                name=encoding or "UTF-8",
            )
        ) from None
    if not text.strip():
        raise SourceError(f"{origin} is empty.")
    match file.suffix.lower():
        case ".json":
            parsed = _json(_decoder(origin), text, origin, 1)
            if not isinstance(parsed, list | dict):
                raise SourceError(f"{origin} holds neither a JSON array nor an object.")
            return parsed
        case ".jsonl" | ".ndjson":
            decoder, lines = _decoder(origin), enumerate(io.StringIO(text, newline=None), 1)
            return [_json(decoder, line.rstrip(), origin, number) for number, line in lines if line.strip()]
    if text.lstrip().startswith(("{", "[")):
        raise SourceError(f"{origin} looks like JSON. End its name in .json or .jsonl.")
    try:
        return _csv(text.encode(), origin, file)
    except Fault as fault:
        raise SourceError(
            f"{origin}, line {fault.line:,}: a quote is never closed, or a row is too long."
        ) from None


def _decoder(origin: str) -> json.JSONDecoder:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
            raise SourceError(f"{origin} repeats {listed(repeated, 5)} within one object. Keep one of each.")
        return result

    return json.JSONDecoder(object_pairs_hook=unique)


def _json(decoder: json.JSONDecoder, text: str, origin: str, line: int) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        found = quoted(text[error.pos :], 20) if text[error.pos :].strip() else "the end"
        raise SourceError(
            f"{origin}, line {line + error.lineno - 1:,}, column {error.colno:,}: not valid JSON at {found} "
            f"({error.msg}). A .json file holds one array or object, and a .jsonl file one record a line."
        ) from None
    except (RecursionError, ValueError):
        raise SourceError(
            f"{origin}, from line {line:,}: too deeply nested, or a number is too long."
        ) from None


def _csv(data: bytes, origin: str, file: Path) -> Table:
    header = find_header(
        data[: limits.HEAD_BYTES],
        origin,
        None,
        lambda names: UNKNOWN if OWN_COLUMNS.isdisjoint(map(fold_name, names)) else FITS,
    )
    names, width = header.names[: used(header.names)], len(header.names)

    def rows() -> Iterator[tuple[str, ...]]:
        for line, record, _ in split_records([data[len(header.prefix) :]], header.delimiter, header.line):
            row = split_cells(record, header.delimiter)
            if row is None:
                raise SourceError(f"{origin}, line {line:,}: a quote is never closed, or text follows it.")
            if not any(row):
                continue
            if len(row) < len(names) or (len(row) > width and any(row[width:])):
                raise SourceError(
                    f"{origin}, line {line:,}: {quoted(record)} has {counted(len(row), 'cell')}, "
                    "but the header "
                    f"has {width}. Remove the line, or put quotes around a cell that holds "
                    f"{quoted(header.delimiter)}."
                )
            yield tuple(row)  # The garbage collector soon stops visiting a tuple of strings.

    return Table(origin, names, partial(_cell, list(rows()), names), file)
