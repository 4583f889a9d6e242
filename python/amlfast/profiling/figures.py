"""What a profile says about one column. A figure that is undefined is None."""

from dataclasses import dataclass

# A cell as a sampled row holds it, except that the cell of an undeclared column is always text.
Value = str | int | float | bool
CLASSES = ("normal", "suspicious", "unlabelled")


@dataclass(frozen=True, slots=True)
class Figure:
    """A figure that may be approximate: the true one lies within `error` of `value`."""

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
class Common:
    value: Value
    rows: Figure


@dataclass(frozen=True, slots=True)
class Bin:
    """The exact count of `low <= x < high`. The last bin also holds its `high`, the column's maximum."""

    low: float
    high: float
    rows: int


@dataclass(frozen=True, kw_only=True)
class Figures:
    """One column in one class, or in all rows."""

    rows: int
    missing: int
    missing_rate: float | None
    distinct: Figure
    commonest: tuple[Common, ...] = ()
    numbers: int = 0
    """The cells that the figures below are about. It is 0 in a column that is not numeric."""
    minimum: float | str | None = None
    """For dates and times, this and `maximum` are ISO text."""
    maximum: float | str | None = None
    mean: float | None = None
    deviation: float | None = None
    """The sample standard deviation, with n - 1."""
    quantiles: dict[float, Figure] | None = None
    histogram: tuple[Bin, ...] | None = None
    outliers: Figure | None = None
    """Numbers more than 1.5 interquartile ranges outside the quartiles."""


@dataclass(frozen=True, slots=True)
class Category:
    """The labelled rows that have one value. The value None stands for a missing cell."""

    value: Value | None
    rows: Figure
    positives: Figure
    rate: Figure


@dataclass(frozen=True, kw_only=True)
class ColumnProfile:
    key: str
    title: str
    kind: str
    """The schema's kind. That of an undeclared column is "text" or, if most cells are numbers, "number"."""
    declared: bool
    identifier: bool
    """Whether nearly every row has a value of its own, which is no measurement."""
    all: Figures
    normal: Figures
    suspicious: Figures
    unlabelled: Figures | None
    categories: tuple[Category, ...]
    """Commonest first. Of a column with too many values, only the commonest."""
    label_correlation: float | None

    @property
    def classes(self) -> dict[str, Figures]:
        return {name: figures for name in ("all", *CLASSES) if (figures := getattr(self, name))}


def written(number: float, digits: int = 7) -> str:
    """With so many digits, or all those of a large number's whole part."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:,.{digits}g}"


def rounded(value: float, digits: int = 10) -> float | None:
    """Without the last digits, which depend on the order of summing. None if it overflowed."""
    return float(f"{value:.{digits}g}") + 0.0 if abs(value) < float("inf") else None
