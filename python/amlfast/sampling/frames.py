"""A sample as a pandas or Polars data frame, with the schema's types."""

import copy
import importlib
from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Any

from amlfast.errors import AmlfastError
from amlfast.wording import install_hint

_PARSERS = {"date": date.fromisoformat, "time": time.fromisoformat, "datetime": datetime.fromisoformat}


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise AmlfastError(install_hint(f"to_{name}()", name)) from error


def _column(values: list[Any], kind: str) -> tuple[list[Any], str]:
    """The values and their kind. Integers past 64 bits become text, which loses nothing."""
    if kind == "integer" and any(value is not None and not -(2**63) <= value < 2**63 for value in values):
        return [None if value is None else str(value) for value in values], "text"
    parse = _PARSERS.get(kind)
    return [value and parse(value) for value in values] if parse else values, kind


def to_pandas(columns: Mapping[str, list[Any]], kinds: Mapping[str, str]) -> Any:
    pandas = _library("pandas")

    def series(values: list[Any], kind: str) -> Any:
        gaps = None in values
        types = {
            "integer": "Int64" if gaps else "int64",
            "boolean": "boolean" if gaps else "bool",
            "number": "float64",
            "date": "datetime64[us]",
            "datetime": "datetime64[us]",
        }
        # A frame would share nested values with the sample, which never changes.
        return pandas.Series(copy.deepcopy(values) if kind == "nested" else values, dtype=types.get(kind))

    return pandas.DataFrame({key: series(*_column(columns[key], kind)) for key, kind in kinds.items()})


def to_polars(columns: Mapping[str, list[Any]], kinds: Mapping[str, str]) -> Any:
    polars = _library("polars")
    types = {
        "integer": polars.Int64,
        "number": polars.Float64,
        "boolean": polars.Boolean,
        "date": polars.Date,
        "time": polars.Time,
        "datetime": polars.Datetime("us"),
    }

    def series(key: str, values: list[Any], kind: str) -> Any:
        if kind == "nested":
            # The first rows may have empty lists, which say nothing of their type.
            return polars.from_dicts(
                [{key: value} for value in values] or {key: []}, infer_schema_length=None
            )[key]
        return polars.Series(key, values, types.get(kind, polars.String))

    return polars.DataFrame([series(key, *_column(columns[key], kind)) for key, kind in kinds.items()])
