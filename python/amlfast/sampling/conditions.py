"""The conditions of `where=`: a column, an operator and a value. They are parsed, never evaluated."""

import re
from typing import NamedTuple

from amlfast import limits
from amlfast.errors import OptionError
from amlfast.messages import Message, Option
from amlfast.wording import quoted

_QUOTED = r""""(?:[^"]|"")*"|'(?:[^']|'')*'|`[^`]*`"""
_BARE = r"""[^"'`<>=!\s][^<>=!]*"""
_CONDITION = re.compile(rf"({_QUOTED}|{_BARE})\s*(<=|>=|==|!=|<>|<|>|=)\s*({_QUOTED}|{_BARE})")
_JOINING = re.compile(r"[&|]|\s(and|or)\s", re.IGNORECASE)
_NO_TEXT = re.compile("[\ud800-\udfff]")
_SAME_AS = {"=": "==", "<>": "!="}


class Condition(NamedTuple):
    """`operator` is one of == != < <= > >=. A value that `is_quoted` is not taken for a number."""

    column: str
    operator: str
    value: str
    is_quoted: bool


def parse_condition(text: str) -> Condition:
    if len(text) > limits.CONDITION_CHARS:
        raise unusable(text, f"it is past the limit of {limits.CONDITION_CHARS:,} characters")
    if _NO_TEXT.search(text):
        raise unusable(text, "it holds bytes that are not UTF-8")
    match = _CONDITION.fullmatch(text.strip())
    if not match or (not _is_quoted(match[3]) and _JOINING.search(match[3])):
        raise unusable(
            text,
            Message(
                "a condition is a column, one of == != < <= > >=, and a value. Put quotes around a name or "
                "value that holds such a sign, or an and or an or. For several conditions that must all "
                "hold, pass {several}",
                several=Option("where", '["risk >= 0.9", "channel == web"]'),
            ),
        )
    column, operator, value = match.groups()
    return Condition(_unquoted(column), _SAME_AS.get(operator, operator), _unquoted(value), _is_quoted(value))


def unusable(text: str, reason: Message | str) -> OptionError:
    return OptionError(Message("{where} cannot use {text}: {reason}.", text=quoted(text), reason=reason))


def _is_quoted(word: str) -> bool:
    return word[0] in "\"'`"


def _unquoted(word: str) -> str:
    return word[1:-1].replace(word[0] * 2, word[0]) if _is_quoted(word) else word.strip()
