"""Checks of numeric options."""

import numbers

from amlfast.errors import OptionError


def at_least(name: str, value: object, low: int) -> int:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= low:
        return int(value)
    raise OptionError(f"{name} must be a whole number of at least {low:,}, not {value!r}.")
