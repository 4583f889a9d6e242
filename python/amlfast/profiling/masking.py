"""Columns and rules as a saved profile shows them."""

from dataclasses import replace

from amlfast.profiling.figures import ColumnProfile, ColumnStats, Value
from amlfast.profiling.rules import Rule
from amlfast.reports.masking import HIDDEN, Mask, masked, public, undeclared


def _shown(value: Value, mask: Mask, column: ColumnProfile) -> Value:
    """The numbers of an undeclared column are held as text, and are masked as numbers."""
    if mask is undeclared and isinstance(value, str) and column.all.numbers:
        try:
            number = float(value.replace(",", "."))
        except ValueError:
            return mask(value)
        if mask(number) == number:
            return value
    return mask(value)


def is_personal(minimum: float, mask: Mask) -> bool:
    """Whether even a column's least number would be masked, as that of card numbers or of addresses is."""
    with masked():
        return mask(minimum) != minimum


def masked_column(column: ColumnProfile, mask: Mask) -> ColumnProfile:
    if mask is public:
        return column
    # The quantiles of card numbers are card numbers.
    hides_numbers = any(mask(end) != end for end in (column.all.minimum, column.all.maximum))

    def hidden(stats: ColumnStats) -> ColumnStats:
        commonest = (replace(each, value=_shown(each.value, mask, column)) for each in stats.commonest)
        stats = replace(stats, commonest=tuple(commonest))
        if not hides_numbers:
            return stats
        return replace(stats, minimum=None, maximum=None, mean=None, quantiles=None, histogram=None)

    return replace(
        column,
        all=hidden(column.all),
        normal=hidden(column.normal),
        suspicious=hidden(column.suspicious),
        unlabelled=column.unlabelled and hidden(column.unlabelled),
        categories=tuple(
            each if each.value is None else replace(each, value=_shown(each.value, mask, column))
            for each in column.categories
        ),
    )


def masked_baseline(rule: Rule, mask: Mask, column: ColumnProfile) -> Rule:
    """It flags the same rows as `rule`."""
    values = tuple(_shown(value, mask, column) for value in rule.values or ())
    return rule if values == (rule.values or ()) else rule.hiding(values)


def masked_rule(rule: Rule, mask: Mask, column: ColumnProfile) -> Rule:
    """For a rule that is only read, and whose range may therefore be hidden too."""
    if any(mask(end) != end for end in (rule.at_least, rule.below)):
        return replace(rule, at_least=None, below=None, values=(HIDDEN,))
    return masked_baseline(rule, mask, column)
