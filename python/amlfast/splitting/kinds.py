"""The kinds of split."""

from typing import Literal, get_args

from amlfast.arguments import one_of
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import key_choices
from amlfast.scan.result import Population
from amlfast.schemas.layout import Layout

By = Literal["time", "stratified", "group", "space"]


def check_kind(by: object, key: object, cell: object) -> None:
    one_of("by", by, get_args(By))
    if (by == "space" and cell is None) or (cell is not None and key is None):
        raise OptionError(
            Message(
                "A grid needs {key} for its two coordinate columns, and {cell} for the edge of a cell in "
                "their unit. A degree of latitude is 111 km."
            )
        )


def require_rows(dataset: Dataset) -> Population:
    """The counts of its first pass, which must have found a valid row."""
    population = dataset.population
    if not population.rows + population.unlabelled:
        raise DataError(f"{dataset.name} has no rows to work on. It has {population}.")
    return population


def need_time(layout: Layout, where: str) -> None:
    if not layout.schema.time:
        raise OptionError(
            Message(
                "{where}: a split by time needs a time column. Name it with {time}.",
                where=where,
            )
        )


def key_is_needed(layout: Layout, where: str) -> OptionError:
    choices = key_choices(layout)
    return OptionError(Message('{where}: {by:"group"} needs {key}. {choices}', where=where, choices=choices))
