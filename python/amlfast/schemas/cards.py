"""Masking card and account numbers in a column that a schema declares, but not as an account."""

import re

from amlfast.reports.masking import Value, account

# Eight digits that are no fraction, or a card's groups of digits.
_IN_TEXT = re.compile(r"(?<!\d)(?<!\d[.,])(\d{8,}|\d{4}([ -]\d{4,6}){2,3}(?!\d))")
# A count or a balance has fewer digits than a card.
_LEAST_CARD = 10**12


def without_cards(value: Value, /) -> Value | str:
    """A value that anyone may see, but for a number in it that could be a card's or an account's."""
    if isinstance(value, str):
        shown = _IN_TEXT.sub(lambda match: account(match[0]), value)
        return value if shown == value else shown
    if isinstance(value, int | float) and value >= _LEAST_CARD and not value % 1:
        return account(value)
    return value
