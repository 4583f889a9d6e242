"""The keyword options that every function that reads a source takes, defined once."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, TypedDict

from amlfast.arguments import whole_number
from amlfast.errors import OptionError
from amlfast.wording import listed, printable

Labels = str | int | float | Sequence[str | int | float]
Instant = str | date | int | float
SchemaSource = str | os.PathLike[str] | Mapping[str, Any]


class ReadKeywords(TypedDict, total=False):
    schema: SchemaSource | None
    label: str | None
    positive_label: Labels | None
    negative_label: Labels | None
    delimiter: str | None
    encoding: str | None
    decimal: str | None
    dayfirst: bool | None
    since: Instant | None
    until: Instant | None
    max_invalid: float | None
    threads: int | None
    progress: bool | None
    storage_options: Mapping[str, Any] | None


class SpreadKeywords(ReadKeywords, total=False):
    # A `concurrent.futures.Executor`, a Dask `Client`, or the address of a Dask scheduler.
    executor: Any


@dataclass(frozen=True)
class ReadOptions:
    schema: SchemaSource | None = None
    label: str | None = None
    positive_label: Labels | None = None
    negative_label: Labels | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    since: Instant | None = None
    until: Instant | None = None
    max_invalid: float | None = None
    threads: int | None = None
    progress: bool | None = None
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    executor: Any = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "ReadOptions":
        names = [option.name for option in fields(cls)]
        if unknown := keywords.keys() - names:
            raise OptionError(f"Unknown option {listed(unknown)}. The reading options: {', '.join(names)}.")
        return cls(**keywords)

    def __post_init__(self) -> None:
        mark, share = self.delimiter, self.max_invalid
        self._need("label", isinstance(self.label, str), "a column's name")
        self._need("delimiter", is_delimiter(mark), "a tab or one ASCII punctuation mark other than a quote")
        self._need("decimal", self.decimal in (".", ","), '"." or ","')
        self._need("dayfirst", self.dayfirst in (True, False), "True or False")
        self._need("encoding", _is_encoding(self.encoding), "the name of a text encoding, such as cp1252")
        self._need(
            "max_invalid",
            isinstance(share, int | float) and 0 <= share <= 1,
            "a share from 0 to 1, such as 0.05 for 5%",
        )
        self._need(
            "executor",
            isinstance(self.executor, str) or hasattr(self.executor, "submit"),
            "an Executor, a Dask Client or a scheduler's address",
        )
        if not isinstance(self.storage_options, Mapping | None):
            raise OptionError("storage_options must be a dict.")
        if self.threads is not None:
            whole_number("threads", self.threads, 1, 1024)

    def _need(self, name: str, holds: bool, wanted: str) -> None:
        if (value := getattr(self, name)) is not None and not holds:
            raise OptionError(f"{name} must be {wanted}, not {printable(repr(value))}.")

    @property
    def recoding(self) -> str | None:
        """The encoding, unless it is UTF-8."""
        plain = self.encoding is None or codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")
        return None if plain else self.encoding


def is_delimiter(mark: object) -> bool:
    return isinstance(mark, str) and len(mark) == 1 and mark in "\t!#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x01\x1f"


def _is_encoding(name: Any) -> bool:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        return False
    return True
