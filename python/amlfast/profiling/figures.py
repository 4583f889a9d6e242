"""What a profile says about one column. A figure that is undefined is None."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

# A cell as a sampled row holds it, except that the cell of an undeclared column is always text.
Value = str | int | float | bool
CLASSES = ("normal", "suspicious", "unlabelled")


@dataclass(frozen=True, slots=True)
class Figure:
    """A figure that may be approximate: the true one lies within `error` of `value`.

    Attributes:
        value: The likeliest value.
        error: How far off it can be.
        exact: Whether the error is 0.

    Example:
        print(amlfast.profile("transactions.csv").columns["amount_paid"].all.distinct)
    """

    value: float
    error: float = 0

    @property
    def exact(self) -> bool:
        return not self.error

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        return written(self.value) if self.exact else f"~{written(self.value, 12)} ±{written(self.error)}"


@dataclass(frozen=True, slots=True)
class CommonValue:
    """One of a column's commonest values.

    Attributes:
        value: The value.
        rows: The rows that have it.

    Example:
        print(amlfast.profile("transactions.csv").columns["amount_paid"].all.commonest[0].value)
    """

    value: Value
    rows: Figure


@dataclass(frozen=True, slots=True)
class Bin:
    """One bar of a histogram.

    Attributes:
        low: Its least number.
        high: The number at which the next begins. The last bin holds its own, the column's maximum.
        rows: The exact count of its numbers.

    Example:
        print(amlfast.profile("transactions.csv").columns["amount_paid"].all.histogram[0].rows)
    """

    low: float
    high: float
    rows: int


@dataclass(frozen=True, kw_only=True)
class ColumnStats:
    """One column in one class, or in all rows.

    Attributes:
        rows: The rows.
        missing: Those with no value.
        missing_rate: Their share.
        distinct: How many different values there are.
        commonest: Up to ten values, commonest first.
        numbers: The cells that the figures below are about. It is 0 in a column that is not numeric.
        minimum: The least number. For dates and times it is ISO text.
        maximum: The greatest, likewise.
        mean: The mean.
        deviation: The sample standard deviation, with n - 1.
        quantiles: By their shares, from 0.01 to 0.99.
        histogram: Its bins, which are the same in every class.
        outliers: The numbers more than 1.5 interquartile ranges outside the quartiles.

    Example:
        print(amlfast.profile("transactions.csv").columns["amount_paid"].suspicious.quantiles[0.5])
    """

    rows: int
    missing: int
    missing_rate: float | None
    distinct: Figure
    commonest: tuple[CommonValue, ...] = ()
    numbers: int = 0
    minimum: float | str | None = None
    maximum: float | str | None = None
    mean: float | None = None
    deviation: float | None = None
    quantiles: dict[float, Figure] | None = None
    histogram: tuple[Bin, ...] | None = None
    outliers: Figure | None = None


@dataclass(frozen=True, slots=True)
class Category:
    """The labelled rows that have one value.

    Attributes:
        value: The value. None stands for a missing cell.
        rows: The labelled rows that have it.
        positives: The suspicious ones.
        rate: Their share.

    Example:
        print(amlfast.profile("transactions.csv").columns["payment_format"].categories[0].rate)
    """

    value: Value | None
    rows: Figure
    positives: Figure
    rate: Figure


@dataclass(frozen=True, kw_only=True)
class ColumnProfile:
    """All that a profile says about one column.

    Attributes:
        key: Its key in a sampled row.
        title: Its name in the header.
        kind: The schema's kind. An undeclared column is "text" or, if most cells are numbers, "number".
        declared: Whether the schema declares it.
        identifier: Whether nearly every row has a value of its own, which is no measurement.
        all: Its figures over all rows.
        normal: Over the normal rows.
        suspicious: Over the suspicious rows.
        unlabelled: Over the unlabelled rows, if there are any.
        classes: Those figures by their names.
        categories: The label rate of each value, commonest first. Of too many values, only the commonest.
        label_correlation: Pearson's r between its numbers and the label.

    Example:
        print(amlfast.profile("transactions.csv").columns["amount_paid"].normal.mean)
    """

    key: str
    title: str
    kind: str
    declared: bool
    identifier: bool
    all: ColumnStats
    normal: ColumnStats
    suspicious: ColumnStats
    unlabelled: ColumnStats | None
    categories: tuple[Category, ...]
    label_correlation: float | None

    @property
    def classes(self) -> dict[str, ColumnStats]:
        return {name: figures for name in ("all", *CLASSES) if (figures := getattr(self, name))}


class Columns(Mapping[str, ColumnProfile]):
    """Columns by their keys. `describe` makes one that is not given, when it is first asked for."""

    def __init__(
        self,
        keys: Iterable[str],
        describe: Callable[[str], ColumnProfile],
        given: Mapping[str, ColumnProfile] | None = None,
    ) -> None:
        self._columns: dict[str, ColumnProfile | None] = {**dict.fromkeys(keys), **(given or {})}
        self._describe = describe

    def __getitem__(self, key: str) -> ColumnProfile:
        column = self._columns[key] = self._columns[key] or self._describe(key)
        return column

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __reduce__(self) -> tuple[type, tuple[dict[str, ColumnProfile]]]:
        return dict, (dict(self),)


def written(number: float, digits: int = 7) -> str:
    """With so many digits, or all those of a large number's whole part."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:,.{digits}g}"


def rounded(value: float, digits: int = 10) -> float | None:
    """Without the last digits, which depend on the order of summing. None if it overflowed."""
    return float(f"{value:.{digits}g}") + 0.0 if abs(value) < float("inf") else None
