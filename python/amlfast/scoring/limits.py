"""Checks of numeric options."""

import math
import numbers

from amlfast.errors import OptionError


def between(name: str, value: object, low: float, high: float, *, closed: bool = False) -> float:
    """`value` as a float, if it lies between `low` and `high`. `closed` allows the ends too."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (closed and number in (low, high)):
            return number
    if closed:
        wanted = f"a number from {low:,g} to {high:,g}"
    elif math.isinf(high):
        wanted = "a finite number" if math.isinf(low) else f"a number above {low:,g}"
    else:
        wanted = f"a number above {low:,g} and below {high:,g}"
    raise OptionError(f"{name} must be {wanted}, not {value!r}.")


def at_least(name: str, value: object, low: int) -> int:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= low:
        return int(value)
    raise OptionError(f"{name} must be a whole number of at least {low:,}, not {value!r}.")
