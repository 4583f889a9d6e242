"""A `Rule`: flag a row by one of its cells."""

import functools
import hmac
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from amlfast.engine import grammar
from amlfast.engine.plan import Column, Kind, Plan
from amlfast.errors import DataError
from amlfast.messages import Message
from amlfast.outputs.receipts import own_secret
from amlfast.profiling.figures import Figure, Value
from amlfast.reports.masking import HIDDEN
from amlfast.scan.keys import key_value
from amlfast.schemas.binding import folded
from amlfast.schemas.schema import TRUE_WORDS
from amlfast.wording import listed, printable, quoted

_BOOLEAN = (bool, np.bool_)


@dataclass(frozen=True)
class CellFormat:
    """How the file writes a column's cells, since a row may hold them as text.

    Attributes:
        missing: The texts that stand for no value.
        decimal: The decimal mark.
        thousands: Whether numbers may have thousands separators.
        symbols: Whether numbers may have currency symbols.
        true: The texts that stand for true.
        digits: Whether leading zeros do not count.

    Example:
        print(amlfast.profile("transactions.csv").best_rule.cell_format.decimal)
    """

    missing: tuple[str, ...] = ()
    decimal: str = "."
    thousands: bool = False
    symbols: bool = False
    true: tuple[str, ...] = TRUE_WORDS
    digits: bool = False

    @classmethod
    def of(cls, plan: Plan, index: int) -> CellFormat:
        column = plan.columns[index]
        return cls(
            plan.missing_in(column),
            plan.decimal,
            plan.thousands,
            column.symbols,
            column.true or TRUE_WORDS,
            column.kind == "digits",
        )

    def is_missing(self, cell: Any) -> bool:
        try:
            return bool(cell is None or cell != cell or cell in ("", *self.missing))
        except TypeError:  # The NA of pandas is neither equal to anything nor unequal.
            return True

    def number(self, cell: Any) -> float | None:
        try:
            if isinstance(cell, str):
                return float(_number_reader(self.decimal, self.thousands, self.symbols)(cell))
            return float(cell)
        except grammar.Invalid, TypeError:
            return None

    def same(self, cell: Any, value: Value) -> bool:
        """A data frame may have read the text `010` as 10, or kept the number 1.5 as text."""
        if isinstance(cell, str) and isinstance(value, str):
            return self._text(cell) == self._text(value)
        if type(value) is int and (type(cell) is int or (isinstance(cell, str) and cell.isdecimal())):
            return int(cell) == value
        if isinstance(cell, _BOOLEAN) or isinstance(value, _BOOLEAN):
            return self._is_true(cell) == self._is_true(value)
        return (number := self.number(cell)) is not None and number == self.number(value)

    def digests(self, cell: Any) -> list[str]:
        """One of these equals the digest of each value that `cell` is the same as."""
        if not isinstance(cell, str):
            return [_digest(kind, key_value(cell)) for kind in ("number", "numeral")]
        return [_digest("text", self._text(cell)), _digest("number", self._exact_number(cell))]

    def digests_of_value(self, value: Value) -> list[str]:
        if not isinstance(value, str):
            return [_digest("number", key_value(value))]
        return [_digest("text", self._text(value)), _digest("numeral", self._exact_number(value))]

    def _exact_number(self, text: str) -> object:
        return int(text) if text.isdecimal() and len(text) < 100 else key_value(self.number(text))

    def _text(self, text: str) -> object:
        kind: Kind = "digits" if self.digits else "text"
        return key_value(text, kind)

    def _is_true(self, cell: Any) -> bool:
        # A data frame holds 1 as 1.0 in a column with gaps.
        text = cell if isinstance(cell, str) else str(cell).removesuffix(".0")
        return bool(cell) if isinstance(cell, _BOOLEAN) else grammar.word(text) in self.true


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Call it with a row to learn whether it flags that row. `evaluate` takes it as `baseline=`.

    A rule has either `values` or a range, from `at_least` to `below`, of which one end may be open.

    Attributes:
        column: The column's key in a sampled row.
        title: Its name in the header.
        values: The values that it flags.
        negated: Whether it flags all values but those.
        at_least: The least number that it flags.
        below: The number below which it flags.
        flags_missing: Whether it flags a missing cell.
        recall: The share of the suspicious rows that it flags.
        fpr: The share of the normal rows that it flags.
        cell_format: How the column's cells are written.
        digests: In a saved profile whose `values` are masked, hashes by which it still knows them. They
            are made with a secret of the user who saved it, so that no reader can try guesses on them.

    Example:
        rule = amlfast.profile("transactions.csv").best_rule
        print(rule, rule({"payment_format": "ACH"}))
    """

    column: str
    title: str
    values: tuple[Value, ...] | None = None
    negated: bool = False
    at_least: float | None = None
    below: float | None = None
    flags_missing: bool = False
    recall: Figure
    fpr: Figure
    cell_format: CellFormat = CellFormat()
    digests: tuple[str, ...] = ()

    @property
    def balanced_accuracy(self) -> Figure:
        """The mean of recall and specificity: its accuracy on a balanced sample of the same file."""
        return Figure((self.recall.value + 1 - self.fpr.value) / 2, (self.recall.error + self.fpr.error) / 2)

    def __call__(self, row: Mapping[str, Any]) -> bool:
        cell = self._cell(row)
        if isinstance(cell, str):
            cell = unicodedata.normalize("NFC", cell.strip(" \t"))
        if self.cell_format.is_missing(cell):
            return self.flags_missing
        if self.digests:
            self._need_own_digests()
            return any(each in self.digests for each in self.cell_format.digests(cell)) != self.negated
        if self.values is not None:
            return any(self.cell_format.same(cell, value) for value in self.values) != self.negated
        number = self.cell_format.number(cell)
        return not (
            number is None
            or (self.at_least is not None and number < self.at_least)
            or (self.below is not None and number >= self.below)
        )

    def hiding(self, stand_ins: tuple[Value, ...]) -> Rule:
        """The same rule, showing `stand_ins` for its values."""
        digests = (each for value in self.values or () for each in self.cell_format.digests_of_value(value))
        return replace(self, values=stand_ins, digests=(_own_mark(), *filter(None, digests)))

    def _need_own_digests(self) -> None:
        if _own_mark() not in self.digests:
            raise DataError(
                Message(
                    "The values of the rule on {title} are masked, and known only where the profile was "
                    "saved. Profile the file here, or save the profile there with {identifiers:True}.",
                    title=quoted(self.title),
                )
            )

    def _cell(self, row: Mapping[str, Any]) -> Any:
        if self.column in row:
            return row[self.column]
        for name in row:
            if folded(str(name)) in (folded(self.column), folded(self.title)):
                return row[name]
        raise DataError(
            f"The rule needs the column {quoted(self.column)}, but these rows have only "
            f"{listed(map(str, row))}. Score it on rows of the kind that was profiled."
        )

    @property
    def __name__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        if self.values is None:
            ends = {"at least": self.at_least, "below": self.below}
            test = " and ".join(f"{word} {shown(end)}" for word, end in ends.items() if end is not None)
        elif not self.values:
            test = "not missing" if self.negated else ""
        else:
            test = ", ".join(map(shown, self.values[:5]))
            if len(self.values) > 5:
                test += f" and {len(self.values) - 5:,} more"
            if len(self.values) > 1:
                test = f"one of {test}"
            if self.negated:
                test = f"not {test}"
        if self.negated and self.values:
            test = test if self.flags_missing else f"given and {test}"
        elif self.flags_missing:
            test = f"missing or {test}" if test else "missing"
        return f"{printable(self.title)} is {test}"

    def to_dict(self) -> dict[str, Any]:
        saved = {"text": str(self), "balanced_accuracy": asdict(self.balanced_accuracy), **asdict(self)}
        saved["spelling"] = saved.pop("cell_format")
        return saved

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Rule:
        """The reverse of `to_dict`. It raises KeyError, TypeError or ValueError for anything else."""
        ends = {name: None if saved[name] is None else float(saved[name]) for name in ("at_least", "below")}
        spelling = saved["spelling"]
        return cls(
            column=str(saved["column"]),
            title=str(saved["title"]),
            values=None if saved["values"] is None else tuple(saved["values"]),
            negated=bool(saved["negated"]),
            at_least=ends["at_least"],
            below=ends["below"],
            flags_missing=bool(saved["flags_missing"]),
            recall=Figure(**saved["recall"]),
            fpr=Figure(**saved["fpr"]),
            digests=tuple(saved.get("digests", ())),
            cell_format=CellFormat(
                tuple(spelling["missing"]),
                str(spelling["decimal"]),
                bool(spelling["thousands"]),
                bool(spelling["symbols"]),
                tuple(spelling["true"]),
                bool(spelling.get("digits")),
            ),
        )


def _digest(kind: str, value: object) -> str:
    return "" if value is None else hmac.digest(own_secret(), f"{kind} {value}".encode(), "sha256")[:8].hex()


def _own_mark() -> str:
    """Among a rule's digests, it shows that they were made with this user's secret."""
    return _digest("mark", "")


@functools.cache
def _number_reader(decimal: str, thousands: bool, symbols: bool) -> grammar.Reader:
    return grammar.number_reader(Column("number", symbols=symbols), decimal, thousands)


def shown(value: Value | None) -> str:
    """A value within a sentence. Text gets quotes unless it is a plain word or two."""
    if value is None:
        return "(missing)"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        plain = value.replace("_", "").replace("-", "").replace(" ", "", 1).isalnum() and len(value) < 30
        return value if plain or value == HIDDEN else quoted(value, 40)
    return f"{value:,}".removesuffix(".0")
