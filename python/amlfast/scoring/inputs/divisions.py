"""The keys that put rows together: groups, clusters and periods. Cells compare as in `scan.keys`."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from amlfast import limits
from amlfast.engine.numeric import mixed, search
from amlfast.engine.plan import Kind
from amlfast.errors import OptionError
from amlfast.messages import Message, Option
from amlfast.scan.batch import DAY, Batch, moment_text, time_readings
from amlfast.scan.keys import Key, key_value, read_key
from amlfast.schemas.layout import Layout
from amlfast.scoring.inputs.answers import factorize, is_missing
from amlfast.scoring.inputs.rows import NO_KEY, Integers, Keys
from amlfast.scoring.inputs.tables import Values, column
from amlfast.scoring.inputs.truth import Truth

MISSING = "(missing)"
Period = Literal["day", "week", "month"]
# The presets whose time is a number, and how much of it makes a day.
_DAY_OF_PRESET = {"paysim": 24, "ulb": 86_400}
# 1 January 1970 was three days after a Monday.
_AFTER_MONDAY = 3
_NO_DAY = -(2**40)


def hashed(key: Key) -> Keys:
    missing, hashes = key.missing(), key.hashes()
    return np.where(missing, np.uint64(NO_KEY), hashes) if missing.any() else hashes


@dataclass(frozen=True, eq=False)
class Categories:
    """A key for each row: from a column of the batches, or by position."""

    keys: str | Keys
    # The value behind each key, if the keys go by position.
    values: list[Hashable] = field(default_factory=list)

    @classmethod
    def of(cls, given: Any, truth: Truth, option: str) -> Categories:
        """From a column's name, or one value for each row."""
        if not isinstance(given, str):
            values = column(given, option)
            truth.check_order(given, values, option)
            return cls.of_values(values, "text")
        found = truth.need(given, f"for {option}")
        if isinstance(found, str):
            return cls(found)
        kinds = (
            kind
            for key, kind in truth.layout.kinds.items()
            if truth.sample and truth.sample.table.data[key] is found
        )
        return cls.of_values(found, next(kinds, "text"))

    @classmethod
    def of_values(cls, values: Values, kind: Kind) -> Categories:
        distinct, places = factorize(values)
        numbers: dict[Hashable, int] = {MISSING: NO_KEY}
        merged = [numbers.setdefault(_name(value, kind), len(numbers)) for value in distinct]
        return cls(np.array(merged, np.uint64)[places], list(numbers))

    def read(self, batch: Batch) -> Keys:
        if isinstance(self.keys, str):
            return hashed(read_key(batch, [self.keys]))
        return np.asarray(self.keys.take(batch.row_ids - 1))

    def scattered(self, batch: Batch) -> Keys:
        """As `read`, but no key is a small number, which could pass for a row's position."""
        return mixed(self.read(batch))

    def names(self, batch: Batch, keys: Keys, known: Keys | None = None) -> dict[int, Hashable]:
        """The value behind each of the batch's `keys`, but for those `known`, sorted as int64."""
        new = np.arange(len(keys)) if known is None else np.flatnonzero(search(known, keys) & 1 == 0)
        distinct, firsts = np.unique(keys[new], return_index=True)
        if not isinstance(self.keys, str) or not len(distinct):
            return {key: self.values[key] for key in distinct.tolist()}
        values = batch.take(new[firsts]).values([self.keys])[self.keys]
        kind = batch.layout.kinds[self.keys]
        return {key: _name(value, kind) for key, value in zip(distinct.tolist(), values, strict=True)}


def _name(value: Any, kind: Kind) -> Hashable:
    if isinstance(value, bool):
        return value
    name = None if is_missing(value) else key_value(value, kind)
    return MISSING if name is None else name


def check_group_count(count: int, option: str) -> None:
    if count > limits.GROUPS:
        raise OptionError(
            Message(
                "{option} gives more than the limit of {limit:,} distinct values. Merge some of them.",
                option=Option(option),
                limit=limits.GROUPS,
            )
        )


@dataclass(frozen=True)
class Calendar:
    """Turns a row's time into its day, and a day into its period."""

    period: Period | None
    # How much of a numeric time makes a day. None if the time is a date.
    day: int | None

    @classmethod
    def of(cls, layout: Layout, period: Period | None) -> Calendar:
        option, readings = Option("period" if period else "top_k"), time_readings(layout)
        if not readings:
            raise OptionError(
                Message("{option} needs rows with a time. Name its column with {time}.", option=option)
            )
        if [reading for _, reading in readings] != ["number"]:
            return cls(period, None)
        day = _DAY_OF_PRESET.get(layout.schema.name or "")
        if day is None or period == "month":
            raise OptionError(
                Message(
                    "{option} needs dates, but the time here is a plain number. Name a column of dates with "
                    "{time}.",
                    option=option,
                )
            )
        return cls(period, day)

    def days(self, batch: Batch) -> Integers:
        times = batch.times()
        days = (
            times // DAY
            if self.day is None
            else np.nan_to_num(times // self.day, nan=_NO_DAY).astype(np.int64)
        )
        # A missing date is the least int64.
        return days if not len(days) or days.min() > -(10**7) else np.where(days < -(10**7), _NO_DAY, days)

    def periods(self, days: Integers) -> Integers:
        """The first day of each day's period."""
        if self.period == "day":
            return days
        if self.period == "week":
            starts = days - (days + (0 if self.day else _AFTER_MONDAY)) % 7
        else:
            starts = days.view("datetime64[D]").astype("datetime64[M]").astype("datetime64[D]").view(np.int64)
        return np.where(days == _NO_DAY, _NO_DAY, starts)

    def names(self, periods: Iterable[int]) -> dict[int, Hashable]:
        return {start: self._name(start) for start in periods}

    def _name(self, start: int) -> str:
        if start == _NO_DAY:
            return MISSING
        if self.day:
            return f"{self.period} {1 + start // (7 if self.period == 'week' else 1)}"
        date = moment_text(start * DAY, "date")
        return date[:7] if self.period == "month" else date
