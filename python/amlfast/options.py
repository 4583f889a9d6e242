"""The options of every function that reads a source.

Each is declared once, as an entry of `ReadKeywords`. Its check, its attribute of `ReadOptions`, its
paragraph in `help(amlfast.sample)` and its flag all come from that entry.
"""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import make_dataclass, replace
from datetime import date
from functools import partial
from typing import Annotated, Any, Literal, Protocol, Self, TypedDict

from amlfast.arguments import must_be, whole_number
from amlfast.errors import OptionError
from amlfast.messages import Message, Option
from amlfast.parameters import About, about
from amlfast.wording import listed

Labels = str | int | float | Sequence[str | int | float]
ColumnNames = str | Sequence[str]
Instant = str | date | int | float
SchemaSource = str | os.PathLike[str] | Mapping[str, Any]


class Submitter(Protocol):
    """A `concurrent.futures.Executor` or a Dask `Client`."""

    def submit(self, function: Any, /, *arguments: Any) -> Any: ...


def is_delimiter(mark: object) -> bool:
    return isinstance(mark, str) and len(mark) == 1 and mark in "\t!#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x01\x1f"


def _is_encoding(name: Any) -> bool:
    try:
        "a".encode(name)
    except LookupError, TypeError, ValueError:
        return False
    return True


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def _is_executor(value: object) -> bool:
    return isinstance(value, str) or hasattr(value, "submit")


def _are_column_names(value: object) -> bool:
    names = value if isinstance(value, list | tuple) else [value]
    return bool(names) and all(isinstance(name, str) and name for name in names)


_check_column_names = must_be("a column's name or a list of them", _are_column_names)


def _check_secret_mapping(name: str, value: object) -> None:
    """Unlike other checks, this one never repeats the value."""
    if not isinstance(value, Mapping):
        raise OptionError(Message("{option} must be a dict.", option=Option(name)))


class ReadKeywords(TypedDict, total=False):
    """The reading options, as `**options: Unpack[ReadKeywords]`. None is the same as not given."""

    schema: Annotated[
        SchemaSource | Literal[False] | None,
        About(
            "A preset's name, or a Table Schema as a file or a dict. "
            "By default the header picks a preset, and False turns that off.",
            metavar="NAME|FILE",
        ),
    ]
    label: Annotated[
        str | None,
        About(
            "The label column. By default it is the schema's, or is found by its name.",
            check=must_be("a column's name", lambda value: isinstance(value, str)),
            metavar="COLUMN",
        ),
    ]
    positive_label: Annotated[
        Labels | None,
        About("The label, or labels, of suspicious rows. The default is 1, true or yes.", count=1),
    ]
    negative_label: Annotated[
        Labels | None,
        About("The label, or labels, of normal rows. The default is 0, false or no.", count=1),
    ]
    unlabelled_label: Annotated[
        Labels | None,
        About('The label, or labels, of rows of neither class, such as "" for a blank one.', count=1),
    ]
    time: Annotated[
        ColumnNames | None,
        About(
            "The column of each row's time, or its date and time columns. By default it is the schema's.",
            check=_check_column_names,
            metavar="COLUMN",
            count=1,
        ),
    ]
    sender: Annotated[
        ColumnNames | None,
        About(
            "The column, or columns, that identify who pays. By default they are the schema's.",
            check=_check_column_names,
            metavar="COLUMN",
            count=1,
        ),
    ]
    receiver: Annotated[
        ColumnNames | None,
        About(
            "The column, or columns, that identify who is paid. By default they are the schema's.",
            check=_check_column_names,
            metavar="COLUMN",
            count=1,
        ),
    ]
    amount: Annotated[
        str | None,
        About(
            "The column of each row's amount. By default it is the schema's.",
            check=must_be("a column's name", lambda value: isinstance(value, str)),
            metavar="COLUMN",
        ),
    ]
    currency: Annotated[
        str | None,
        About(
            "The column of the amount's currency. By default it is the schema's, or the one so named.",
            check=must_be("a column's name", lambda value: isinstance(value, str)),
            metavar="COLUMN",
        ),
    ]
    delimiter: Annotated[
        str | None,
        About(
            "The field separator. By default the header shows a comma, semicolon, tab or pipe.",
            check=must_be("a tab or one ASCII punctuation mark other than a quote", is_delimiter),
            metavar="CHAR",
            parse=lambda text: "\t" if text in ("\\t", "tab") else text,
        ),
    ]
    escape: Annotated[
        str | Literal[False] | None,
        About(
            "A backslash, if it escapes quotes and separators as Spark and MySQL write them. "
            "By default the first rows show it, and False turns that off.",
            check=must_be("a backslash or False", lambda value: value is False or value == "\\"),
            metavar="CHAR",
            parse=lambda text: "\\" if text == "\\\\" else text,
        ),
    ]
    encoding: Annotated[
        str | None,
        About(
            "The text encoding, such as cp1252 or utf-16. The default is UTF-8.",
            check=must_be("the name of a text encoding, such as cp1252", _is_encoding),
            metavar="NAME",
        ),
    ]
    decimal: Annotated[
        str | None,
        About(
            'The decimal mark, "." or ",". By default the first rows show it.',
            check=must_be('"." or ","', lambda value: value in (".", ",")),
            metavar="MARK",
        ),
    ]
    dayfirst: Annotated[
        bool | None,
        About(
            "Whether 01/09/2022 is 1 September. By default the first rows show it.",
            check=must_be("True or False", lambda value: value in (True, False)),
        ),
    ]
    date_format: Annotated[
        str | None,
        About(
            "The strptime pattern of dates that are in none of the usual forms.",
            check=must_be("a strptime pattern", lambda value: isinstance(value, str)),
            metavar="PATTERN",
        ),
    ]
    since: Annotated[
        Instant | None,
        About("Keep the rows at or after this time, such as 2022-09-01.", metavar="TIME", parse=str),
    ]
    until: Annotated[Instant | None, About("Keep the rows before this time.", metavar="TIME", parse=str)]
    max_invalid: Annotated[
        float | None,
        About(
            "The share of all rows, and of each class, that may be rejected. "
            "The default is 0.01, or 10 rows.",
            check=must_be("a share from 0 to 1, such as 0.05 for 5%", _is_share),
            metavar="SHARE",
        ),
    ]
    threads: Annotated[
        int | None,
        About(
            "How many threads to use. The default is one for each core.",
            check=partial(whole_number, least=1, most=1024),
        ),
    ]
    progress: Annotated[
        bool | None,
        About("Whether to show a progress bar. By default terminals and notebooks get one."),
    ]
    storage_options: Annotated[
        Mapping[str, object] | None,
        About("The options of fsspec for a URL, such as credentials.", check=_check_secret_mapping),
    ]
    executor: Annotated[
        Submitter | str | None,
        About(
            "Run on the workers of this Dask scheduler, given by its address. "
            "In Python it may also be a Dask Client or an Executor.",
            check=must_be("an Executor, a Dask Client or a scheduler's address", _is_executor),
            flags=("--scheduler",),
            metavar="ADDRESS",
        ),
    ]


_DECLARED = {name: about(hint) for name, hint in ReadKeywords.__annotations__.items()}


def _check_each(options: object) -> None:
    for name, declared in _DECLARED.items():
        if declared.check and (value := getattr(options, name)) is not None:
            declared.check(name, value)


# It has no repr, since some options hold secrets.
_Fields: Any = make_dataclass(
    "_Fields",
    [(name, Any, None) for name in _DECLARED],
    namespace={"__post_init__": _check_each},
    frozen=True,
    repr=False,
)


class ReadOptions(_Fields):  # type: ignore[misc]
    """Checked reading options: a frozen dataclass with a field for each entry of `ReadKeywords`."""

    @classmethod
    def of(cls, keywords: Mapping[str, object]) -> Self:
        if unknown := keywords.keys() - _DECLARED.keys():
            raise OptionError(
                f"Unknown option {listed(unknown)}. The reading options: {', '.join(_DECLARED)}."
            )
        return cls(**keywords)

    def without_schema(self) -> Self:
        """Without the schema, and the options that are worked into one."""
        labels = ("label", "positive_label", "negative_label", "unlabelled_label")
        roles = ("time", "sender", "receiver", "amount", "currency", "date_format")
        return replace(self, **dict.fromkeys(("schema", *labels, *roles)))

    @property
    def recoding(self) -> str | None:
        """The encoding, unless it is UTF-8."""
        plain = self.encoding is None or codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")
        return None if plain else self.encoding
