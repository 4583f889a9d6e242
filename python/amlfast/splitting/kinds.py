"""The kinds of split."""

from typing import Literal, get_args

from amlfast.errors import OptionError
from amlfast.schemas.layout import Layout
from amlfast.wording import listed, printable

By = Literal["time", "stratified", "group", "space"]


def check_kind(by: object, key: object, cell: object) -> None:
    if by is not None and by not in get_args(By):
        raise OptionError(f"by must be one of {listed(get_args(By))}, not {printable(repr(by))}.")
    if (by == "space" and cell is None) or (cell is not None and key is None):
        raise OptionError(
            "A grid needs key= for its two coordinate columns, and cell= for the edge of a cell in "
            "their unit. A degree of latitude is 111 km."
        )


def need_time(layout: Layout, where: str) -> None:
    if not layout.schema.time:
        raise OptionError(
            f'{where}: by="time" needs a time column. Draft a schema with `amlfast schema`, '
            'name the column under "time", and pass it as schema=.'
        )
