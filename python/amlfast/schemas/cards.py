"""Masking cards, accounts and email addresses in a column that a schema declares as none of those."""

import re

from amlfast.reports.masking import account, private

# Eight digits that are no fraction, or a card's groups of digits.
_IN_TEXT = re.compile(r"(?<!\d)(?<!\d[.,])(\d{8,}|\d{4}([ -]\d{4,6}){2,3}(?!\d))")
_EMAIL = re.compile(r"\w@[\w-]+\.\w")
# A count or a balance has fewer digits than a card.
_LEAST_CARD = 10**12
# In a file's name, fewer digits are a date or the number of a part.
_CARD_IN_NAME = re.compile(r"(?<!\d)(\d{13,}|\d{4}([ _-]\d{4,6}){3}(?!\d))")
_EMAIL_IN_NAME = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]*\w")


def file_without_cards(name: str) -> str:
    name = _EMAIL_IN_NAME.sub(lambda match: private(match[0]), name)
    return _CARD_IN_NAME.sub(lambda match: account(match[0]), name)


def without_cards[Value](value: Value, /) -> Value | str:
    """A value that anyone may see, unless it holds an email address, or a number like a card's."""
    if isinstance(value, str):
        if _EMAIL.search(value):
            return private(value)
        shown = _IN_TEXT.sub(lambda match: account(match[0]), value)
        return value if shown == value else shown
    if isinstance(value, int | float) and value >= _LEAST_CARD and not value % 1:
        return account(value)
    return value
