"""Checks of the values that users pass as options."""

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import SupportsIndex

from amlfast.errors import OptionError
from amlfast.messages import Message, Option
from amlfast.wording import listed, printable


def wrong_value(name: str, wanted: str, value: object) -> OptionError:
    """The error for an option whose value is not what it must be."""
    shown = printable(repr(value))
    return OptionError(
        Message(
            "{option} must be {wanted}, not {shown}.",
            option=Option(name, bare=True),
            wanted=wanted,
            shown=shown,
        )
    )


def must_be(wanted: str, holds: Callable[[object], bool]) -> Callable[[str, object], None]:
    """A check that refuses any value for which `holds` is false."""

    def check(name: str, value: object) -> None:
        if not holds(value):
            raise wrong_value(name, wanted, value)

    return check


def whole_number(name: str, value: object, least: int | None = None, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number within the bounds."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise wrong_value(name, "a whole number", value)
    number = operator.index(value)
    if least is not None and number < least:
        raise wrong_value(name, f"at least {least:,}", number)
    if most is not None and number > most:
        raise wrong_value(name, f"at most {most:,}", number)
    return number


def between(name: str, value: object, low: float, high: float, *, closed: bool = False) -> float:
    """`value` as a float, if it lies between `low` and `high`. `closed` allows the ends too."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (closed and number in (low, high) and math.isfinite(number)):
            return number
    if math.isinf(low) and math.isinf(high):
        wanted = "a finite number"
    elif math.isinf(high):
        wanted = f"a number of at least {low:,g}" if closed else f"a number above {low:,g}"
    elif closed:
        wanted = f"a number from {low:,g} to {high:,g}"
    else:
        wanted = f"a number above {low:,g} and below {high:,g}"
    raise wrong_value(name, wanted, value)


def one_of(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a value that is neither None nor among `choices`."""
    if value is not None and value not in choices:
        raise wrong_value(name, f"one of {listed(choices)}", value)
