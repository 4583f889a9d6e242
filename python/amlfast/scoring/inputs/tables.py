"""Files, data frames and records, as columns by name. No cell is interpreted here."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from amlfast.errors import OptionError, SourceError
from amlfast.options import ReadOptions
from amlfast.scan.memory import read_table
from amlfast.schemas.names import folded
from amlfast.scoring.inputs.documents import is_json, read_json
from amlfast.sources.shards import find_shards, is_frame
from amlfast.wording import listed, quoted

Values = list[Any] | np.ndarray[Any, Any]

OWN_COLUMNS = ("id", "label", "predicted", "score")


class Columns(NamedTuple):
    """Each column is as the user gave it: a list, an array, or a series of any library."""

    origin: str
    data: Mapping[Any, Any]
    files: Sequence[Path] = ()

    def name_of(self, name: str) -> Any:
        """The column that a user calls `name`, whatever its case and spacing, or None."""
        matches = (
            [name] if name in self.data else [each for each in self.data if folded(str(each)) == folded(name)]
        )
        if len(matches) > 1:
            raise SourceError(f"{self.origin} has {len(matches)} columns named {quoted(name)}. Keep one.")
        return matches[0] if matches else None

    def find(self, name: str) -> Values | None:
        found = self.name_of(name)
        return None if found is None else column(self.data[found], self.origin)

    def need(self, name: str, purpose: str) -> Values:
        if (found := self.find(name)) is None:
            raise OptionError(
                f"{self.origin} needs a column {quoted(name)} {purpose}. It has "
                f"{listed(map(str, self.data))}."
            )
        return found


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def is_file(given: object) -> bool:
    """Whether it is a path, a URL or an open file."""
    return is_path(given) or (not is_frame(given) and hasattr(given, "read"))


def is_query(given: object) -> bool:
    """Whether it is a frame whose rows are not at hand, such as a lazy one."""
    return is_frame(given) and not hasattr(type(given), "__array__")


def frame_names(given: Any) -> list[Any] | None:
    """The columns of a data frame of pandas, Polars, Arrow or Hugging Face. None for anything else."""
    if hasattr(given, "column_names"):
        return list(given.column_names)
    return list(given.columns) if hasattr(given, "columns") and hasattr(given, "shape") else None


def column(given: Any, name: str) -> Values:
    """A list, or an array of one dimension. A masked cell becomes None."""
    if isinstance(given, np.ma.MaskedArray):
        given = given.tolist()
    if hasattr(given, "__array__"):
        array = np.asarray(given)
        if array.ndim != 1 and array.shape[1:] != (1,):
            hint = " From predict_proba, pass [:, 1]." if array.shape[1:] == (2,) else ""
            raise OptionError(f"{name} must be one column, but its shape is {array.shape}.{hint}")
        # As an array, whole numbers with a gap among them become floats, which merge the large ones.
        if (
            array.dtype.kind == "f"
            and "int" in str(getattr(given, "dtype", getattr(given, "type", ""))).lower()
        ):
            return list(given.to_pylist() if hasattr(given, "to_pylist") else given)
        return array.reshape(-1)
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
    given: Any, origin: str, options: ReadOptions, *, unnamed: str = "predicted"
) -> Columns | Values:
    """Columns, or one bare column. In a file or a mapping from id, values with no name are `unnamed`."""
    if is_query(given):
        return Columns(origin, read_table(given, ReadOptions(progress=False), OWN_COLUMNS).data)
    if is_file(given):
        return _from_file(given, options, unnamed)
    if (names := frame_names(given)) is not None:
        index = getattr(given, "index", None)
        ids = {"id": index} if getattr(index, "name", None) == "id" else {}
        return Columns(origin, ids | {name: given[name] for name in names})
    if isinstance(given, Mapping):
        return Columns(origin, _from_mapping(given, origin, unnamed))
    values = column(given, origin)
    if len(values) and isinstance(values[0], Mapping):
        return Columns(origin, _from_records(values, origin))
    return values


def _from_file(given: Any, options: ReadOptions, unnamed: str) -> Columns:
    # The other reading options describe the labelled rows.
    options = ReadOptions(encoding=options.encoding, storage_options=options.storage_options, progress=False)
    shards = find_shards(given, options.storage_options)
    origin, files = shards[0].shown, [shard.file for shard in shards if shard.file]
    if not is_json(shards[0]):
        return Columns(origin, read_table(shards, options, OWN_COLUMNS).data, files)  # type: ignore[arg-type]
    documents = [read_json(shard, options.recoding) for shard in shards]
    if isinstance(documents[0], dict) and isinstance(kind := documents[0].get("report"), str):
        raise SourceError(f"{origin} is a saved report, of the kind {quoted(kind)}, and holds no rows.")
    if len(documents) > 1:
        documents = [[item for each in documents for item in (each if isinstance(each, list) else [each])]]
    read = tabulate(documents[0], origin, options, unnamed=unnamed)
    return Columns(origin, read.data if isinstance(read, Columns) else {unnamed: read}, files)


def _from_records(records: Values, origin: str) -> dict[Any, list[Any]]:
    names: dict[Any, Any] = {}
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise SourceError(
                f"{origin}, item {number:,}: {quoted(str(record))} is not a record like the first."
            )
        names.update(record)
    return {name: [record.get(name) for record in records] for name in names}


def _from_mapping(given: Mapping[Any, Any], origin: str, unnamed: str) -> dict[Any, Any]:
    """Columns by name, a single record, or an answer or a record for each id."""
    values = list(given.values())
    if not any(folded(name) in OWN_COLUMNS for name in given if isinstance(name, str)):
        records = [
            {"id": key, **value} if isinstance(value, Mapping) else {"id": key, unnamed: value}
            for key, value in given.items()
        ]
        return _from_records(records, origin)
    if all(isinstance(value, Mapping) for value in values):  # As pandas writes JSON by default.
        return {name: [each.get(key) for key in values[0]] for name, each in given.items()}
    if any(isinstance(value, str) or not hasattr(value, "__len__") for value in values):
        return _from_records([given], origin)
    if len({len(value) for value in values}) > 1:
        raise OptionError(f"The columns of {origin} differ in length.")
    return dict(given)
