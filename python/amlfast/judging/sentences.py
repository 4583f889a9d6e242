"""Reducing a reply to plain sentences in the judge's own voice.

Thoughts, quotations and markup are removed, and a JSON object becomes lines of `key: value`. Every
pattern here is anchored or bounded, so the time is linear in the length of the reply.
"""

import json
import re

_THOUGHT = "(?:think|thinking|thought|reasoning|scratchpad)"
_THOUGHT_TAG = re.compile(rf"[<\[\u25c1](/?){_THOUGHT}[>\]\u25b7]", re.IGNORECASE)
# gpt-oss, where the server leaves its channels in the text.
_THOUGHT_CHANNEL, _FINAL_CHANNEL = "<|channel|>analysis", "<|channel|>final<|message|>"
_PLAIN_MARKS = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2013": " - ", "\u2014": " - ", "_": " "}
    | dict.fromkeys("*`#\ufeff\ufe0f\u2705\u26a0\U0001f6a8\U0001f6a9", "")
)
_ANSWER_TAG = re.compile(r"<(answer|verdict)>")
_MARKUP = re.compile(r"</(?:answer|verdict|s)>|</?(?:b|strong|em|p)>|<\|[a-z ]{1,20}\|>")
_FENCE = re.compile(r"```[a-z]{0,10}\n", re.IGNORECASE)
_WRAPPED_WORD = re.compile(
    r"""(?:\$?\\boxed\{(?:\\text\{)?|\[\[?|"|(?<!\w)')"""
    r"""([a-z]{2,12}(?: [a-z]{2,12})?[.,]?)(?:\}\}?\$?|\]\]?|"|')"""
)
_QUOTATION = re.compile(r"""\"[^"]{0,2000}"|(?<!\w)'[^'\n]{0,300}'(?!\w)""")
_BULLET = re.compile(r"(?:[-+\u2022]|\d{1,2}[.)]) ")
_LOOSE_MARK = re.compile(r" ([.,:;!?])")
_SENTENCE_END = re.compile(r"(?<=[.!?;]) ")
_FIELD = re.compile(r"([a-z ]{1,30}):")


def without_thoughts(text: str) -> str | None:
    """What is left for the reader, or None if the text ends inside a thought."""
    if _THOUGHT_CHANNEL in text:
        _, found, text = text.rpartition(_FINAL_CHANNEL)
        if not found:
            return None
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _THOUGHT_TAG.finditer(text):
        closes = bool(tag[1])
        if closes and not thinking:  # The chat template opened the thought.
            kept.clear()
        elif not thinking:
            kept.append(text[start : tag.start()])
        start, thinking = tag.end(), not closes
    return None if thinking else "\n".join([*kept, text[start:]])


def unfold_json(text: str) -> str | None:
    """The text with its JSON object as lines, or None if that object is never closed."""
    start, end = text.find("{"), text.rfind("}") + 1
    if start < 0:
        return text
    if end <= start:
        return None if text[start + 1 :].lstrip().startswith('"') else text
    try:
        pairs = json.loads(text[start:end], object_pairs_hook=list, strict=False)
    except ValueError, RecursionError:
        return text
    lines = [
        f"{key}: {' '.join(str(value).split())}"
        for key, value in pairs
        if isinstance(value, str | int) and value != ""
    ]
    introduction = _FENCE.sub("", text[:start]).rstrip().removesuffix(":")
    return "\n".join([introduction, *lines, text[end:]])


def sentences(text: str, own_field: re.Pattern[str]) -> list[str]:
    """Lower-case sentences. A line `name: ...` stays whole unless `own_field` matches the name.

    Such a line may be a cell of the case, and no sentence within it is the judge's.
    """
    text = _FENCE.sub("\n", text).lower().translate(_PLAIN_MARKS).strip()
    if text.count('"') == 2 and text[0] == text[-1] == '"':
        text = text[1:-1]
    text = _MARKUP.sub("", _ANSWER_TAG.sub(r"\n\1: ", text))
    text = _QUOTATION.sub("(quoted)", _WRAPPED_WORD.sub(r"\1", text))
    found: list[str] = []
    introduction = ""
    for raw in text.splitlines():
        line = _LOOSE_MARK.sub(r"\1", " ".join(raw.split()))
        if not line:
            continue
        if line.startswith(">"):
            line = "(quoted)"
        if bullet := _BULLET.match(line):
            line = line[bullet.end() :]
        if line.endswith(":"):
            # It governs the next line: "The memo says:", "Answer:".
            *before, last = _SENTENCE_END.split(line)
            found += filter(None, [introduction.strip(), *before])
            introduction = last + " "
            continue
        line, introduction = introduction + line, ""
        field = _FIELD.match(line)
        found += [line] if field and not own_field.search(field[1]) else _SENTENCE_END.split(line)
    return [*found, introduction.strip()] if introduction else found
