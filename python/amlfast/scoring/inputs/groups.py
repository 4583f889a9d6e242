"""Which group each row belongs to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.scan.keys import key_value
from amlfast.schemas.layout import export_name
from amlfast.schemas.schema import parse_schema
from amlfast.scoring.inputs.answers import factorize, is_missing
from amlfast.scoring.inputs.tables import cells, column, fold_name
from amlfast.scoring.inputs.truth import Truth

MISSING = "(missing)"
_MAX_GROUPS = 2000

Members = dict[Any, NDArray[np.intp]]


def read_groups(given: Any, truth: Truth) -> Members:
    """The rows of each group, largest group first. `given` is a column's name, or one value per row."""
    if isinstance(given, str):
        if truth.table is None:
            raise OptionError(
                Message("{groups} names a column, but there are only labels. Give one value for each row.")
            )
        values = truth.table.need(given, "to group by")
        if _is_bank(given, truth):
            values = [key_value(bank, "digits") if isinstance(bank, str) else bank for bank in cells(values)]
    else:
        values = column(given, "groups")
        truth.check_order(given, values, "groups")
    distinct, places = factorize(values)
    names: dict[Any, int] = {}
    merged = [
        names.setdefault(MISSING if is_missing(name) or name == "" else name, len(names)) for name in distinct
    ]
    if len(names) > _MAX_GROUPS:
        raise OptionError(
            Message(
                "{groups} has {count:,} distinct values, and the limit is {limit:,}. "
                "Put numbers into ranges, or merge rare values.",
                count=len(names),
                limit=_MAX_GROUPS,
            )
        )
    codes = np.array(merged, np.int16)[places]
    parts = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return dict(sorted(zip(names, parts, strict=True), key=lambda group: (-len(group[1]), str(group[0]))))


def _is_bank(name: str, truth: Truth) -> bool:
    """Whether the column is a part of an account's key that is all digits, where 010 and 10 are one."""
    if truth.sample is None:
        return False
    schema = parse_schema(truth.sample.schema)
    keys = {key for entity in schema.entities for key in entity.key}
    banks = (field.name for field in schema.fields if field.name in keys and field.column.kind == "digits")
    return fold_name(name) in {fold_name(export_name(bank)) for bank in banks}
