"""An axis that fits its data, with round ticks."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

_MOST_STEPS = 5
_NUMBER = re.compile(r"((?:(?<!\w)-)?\d+(?:,\d{3})*(?:\.\d+)?)")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])}
_MONTH_AND_YEAR = re.compile(r"([a-z]+)\.?(?:[ -](\d+))?")


@dataclass(frozen=True)
class Axis:
    """From `low` to `high`, which on a logarithmic axis are exponents of ten."""

    low: float
    high: float
    ticks: dict[float, str]
    log: bool = False

    def share(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 1."""
        if self.log:
            value = math.log10(value) if value > 0 else self.low
        return min(max((value - self.low) / (self.high - self.low), 0), 1)

    def in_percent(self) -> Axis:
        return replace(self, ticks={tick: f"{_tick_text(100 * tick)}%" for tick in self.ticks})


def natural_order(label: str) -> list[str | float]:
    """A key by which "day 9" comes before "day 10", -2 before -1, and "Dec 2023" before "Feb 2024"."""
    text = label.casefold()
    if (date := _MONTH_AND_YEAR.fullmatch(text)) and date[1] in _MONTH_NUMBERS:
        text = f"{date[2] or 0} {_MONTH_NUMBERS[date[1]]}"
    return [
        float(part.replace(",", "")) if place % 2 else part for place, part in enumerate(_NUMBER.split(text))
    ]


def fitted(
    values: Iterable[float | None], *, log: bool = False, limits: tuple[float, float] | None = None
) -> Axis:
    """The shortest round axis that holds `values`, and does not pass `limits`."""
    finite = [value for value in values if value is not None and math.isfinite(value)]
    if log and any(value > 0 for value in finite):
        return _logarithmic(finite)
    low, high = (min(finite), max(finite)) if finite else limits or (0, 1)
    if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-300):
        margin = abs(low) / 10 or 1
        low, high = low - margin, high + margin
    if limits and low < limits[1] and high > limits[0]:
        low, high = max(low, limits[0]), min(high, limits[1])
    rough = (high - low) / _MOST_STEPS
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [count * step for count in range(first, last + 1)]
    return Axis(ticks[0], ticks[-1], {tick: _tick_text(tick) for tick in ticks})


def _logarithmic(values: list[float]) -> Axis:
    positive = [value for value in values if value > 0]
    first = math.floor(math.log10(min(positive)) + 1e-9)
    last = max(math.ceil(math.log10(max(positive)) - 1e-9), first + 1)
    stride = math.ceil((last - first) / _MOST_STEPS)
    ticks = {10.0**power: _tick_text(10.0**power) for power in range(last, first - 1, -stride)}
    low, high, gap = float(first), float(last), float(stride)
    # A short axis may also start and end at 2 or 5 times a power.
    steps = [factor * 10.0**power for power in range(first, last + 1) for factor in (1, 2, 5)]
    start = max(step for step in steps if step <= min(positive) * (1 + 1e-8))
    end = min(step for step in steps if step >= max(positive) * (1 - 1e-8) and step > start)
    if len(fine := [step for step in steps if start <= step <= end]) <= _MOST_STEPS + 1:
        ticks = {step: _tick_text(step) for step in fine}
        low, high, gap = math.log10(start), math.log10(end), 0.5
    if len(positive) == len(values):
        return Axis(low, high, ticks, log=True)
    # Zero has no logarithm, so it gets a place of its own before the first tick.
    return Axis(low - gap, high, {0: "0", **ticks}, log=True)


def _tick_text(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if size <= abs(value) < size * 1000:
            return f"{value / size:.8g}{suffix}"
    return f"{value:,.8g}"
