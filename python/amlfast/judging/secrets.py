"""The server's key: where it comes from, and keeping it out of all that is written."""

import os
from collections.abc import Iterable

from amlfast.errors import OptionError
from amlfast.messages import Message

# Not OPENAI_API_KEY, which would then go to whatever server is named.
KEY_VARIABLE = "AMLFAST_API_KEY"
# A shorter one is a stand-in for a local server, such as "none", and may be a word of a reply.
_SHORTEST_SECRET = 8


def read_key(variable: str) -> str:
    """The key, or "" if the usual variable is unset. No message repeats `variable`, which may be a key."""
    key = os.environ.get(str(variable), "").strip()
    if not key and variable != KEY_VARIABLE:
        raise OptionError(
            Message("{key_variable} must be the name of an environment variable that is set, not the key.")
        )
    if not (key.isascii() and key.isprintable()):
        raise OptionError(f"The key in {variable} holds a line break or a foreign character. Set it again.")
    return key


def redact(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= _SHORTEST_SECRET:
            text = text.replace(key, "[key]")
    return text
