"""Finding the label column, and the words for its classes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from amlfast.engine.grammar import word
from amlfast.errors import OptionError, SchemaError
from amlfast.messages import Message, Option
from amlfast.options import Labels, ReadOptions
from amlfast.schemas.guessing import words_of
from amlfast.schemas.names import columns_named, folded
from amlfast.schemas.roles import Editor
from amlfast.schemas.schema import FALSE_WORDS, TRUE_WORDS
from amlfast.wording import listed, quoted

_LABEL_NAMES = {
    *("label", "class", "target", "y", "fraud", "isfraud", "fraudbool", "fraudflag", "fraudlabel"),
    *("fraudulent", "isfraudulent", "laundering", "islaundering", "ismoneylaundering"),
    *("suspicious", "issuspicious", "issar", "isillicit"),
}
# These may as well name a coordinate, a receiver or a customer's class.
_VAGUE_NAMES = {"class", "target", "y"}
# A column with more values than this is no label, where another may be.
_MOST_CLASSES = 10
_LABEL_WORDS = {"fraud", "fraudulent", "laundering", "suspicious", "illicit", "sar", "label"}
# Beside these, a label's word is still the label. Beside others, as in `not_fraud`, `prior_fraud` or
# `isFlaggedFraud`, it may be its opposite, a feature or a model's output.
_NEUTRAL_WORDS = {
    *("is", "was", "tx", "txn", "trans", "transaction", "payment", "money", "aml", "flag", "ind"),
    *("indicator", "yn", "p", "reported", "confirmed", "found", "filed", "actual", "true", "class", "target"),
}
# Other ways to write a flag: the negative words, then the positive ones.
_OTHER_FLAGS = [(("n",), ("y",)), (("f",), ("t",)), (("-1", "-1.0"), ("1", "+1"))]
# Zero as NumPy, Spark's decimals and Oracle write it. The group is what follows the first digit of a 1.
_ODD_ZERO = re.compile(r"0((?:\.0+)?e\+0+)|0e-\d+|\.0+")
# So many negatives in one spelling settle it. A later row in another is rejected.
_ROWS_FOR_FLAG = 500
_FLAG_WORDS = {*FALSE_WORDS, *TRUE_WORDS, *(each for pair in _OTHER_FLAGS for side in pair for each in side)}


def label_columns(names: Sequence[str], label: str | None) -> list[int]:
    """The columns that may be the label by their names alone: the surest kind of name that there is."""
    if label is not None:
        return columns_named(names, label)
    known = [index for index, name in enumerate(names) if folded(name) in _LABEL_NAMES]
    return known or [index for index, name in enumerate(names) if _is_label_phrase(name)]


def _is_label_phrase(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & _LABEL_WORDS) and words <= _LABEL_WORDS | _NEUTRAL_WORDS


def set_label(editor: Editor, options: ReadOptions) -> None:
    document = editor.document
    members = document.get("label") or {}
    label = {"field": members} if isinstance(members, str) else dict(members)
    if options.label is not None:
        field = editor.field_at(editor.index_of("label", options.label))
    elif label.get("field"):
        field = editor.field_at(editor.places[label["field"]])
    else:
        field = editor.field_at(_find_label(editor))
    if label.get("field") not in (None, field["name"]):
        revealing = document.get("revealing") or []
        document["revealing"] = [*_texts(revealing), label["field"]]
        label = {}
    if options.unlabelled_label is not None:
        label["unlabelled"] = _texts(options.unlabelled_label)
    index = editor.places[field["name"]]
    values = (word(row[index]) for row in editor.rows if index < len(row))
    has_own_words = "positive" in label or "negative" in label or field.keys() & {"trueValues", "falseValues"}
    if options.positive_label is not None or options.negative_label is not None:
        label.pop("flag", None)
        label |= _given_classes(editor, options, label, values)
    elif not has_own_words:
        label |= _other_flag(editor, field["name"], label, values)
    label["field"] = field["name"]
    if label != {"field": members}:
        document["label"] = label


def _find_label(editor: Editor) -> int:
    names = editor.names
    found = label_columns(names, None)
    vague = [at for at in found if folded(names[at]) in _VAGUE_NAMES]
    if vague == found:
        found = sorted({*found, *(at for at, name in enumerate(names) if _is_label_phrase(name))})
    found = [at for at in found if folded(names[at]) in _LABEL_NAMES or len(_values(editor, at)) <= 2]
    if len(found) > len(vague):
        found = [at for at in found if at not in vague or len(_values(editor, at)) <= _MOST_CLASSES]
    if len(found) == 1:
        return found[0]
    if found and len({names[index] for index in found}) == 1:
        raise editor.alike(found)
    if found:
        raise SchemaError(
            Message(
                "{place}: the label could be any of {names}. Choose one with {label}.",
                place=editor.place,
                names=listed(names[index] for index in found),
            ),
            kind="no_label",
        )

    def likelihood(index: int) -> tuple[bool, bool, bool]:
        values = _values(editor, index)
        named = bool(re.search("|".join(_LABEL_WORDS), folded(names[index])))
        return named and len(values) <= 2, len(values) == 2 and values <= _FLAG_WORDS, len(values) == 2

    likeliest = sorted(range(len(names)), key=likelihood, reverse=True)
    raise SchemaError(
        Message(
            "{place}: no column is plainly the label. The columns, likeliest first, are {names}. "
            "Name the label column with {label}. If those are values, the file needs a header line.",
            place=editor.place,
            names=listed((names[index] for index in likeliest), 40),
        ),
        kind="no_label",
    )


def _values(editor: Editor, index: int) -> set[str]:
    return set(map(word, set(editor.texts(index))))


def _texts(labels: Labels) -> list[str]:
    return [str(each) for each in (labels if isinstance(labels, list | tuple | set) else [labels])]


def _other_flag(editor: Editor, name: str, label: dict[str, Any], values: Iterator[str]) -> dict[str, Any]:
    """The classes of a label that is written Y/N, t/f or -1/1. Beside a 0, -1 is no class."""
    unlabelled = set(map(word, _texts(label.get("unlabelled", []))))
    counts: Counter[str] = Counter()
    for value in values:
        if value in FALSE_WORDS:
            return {}
        if value not in unlabelled:
            if zero := _ODD_ZERO.fullmatch(value):
                ones = {"1", f"1{zero[1] or ''}"}
                return {"negative": ["0", value], "positive": sorted(ones), "flag": True}
            counts[value] += 1
        if max(counts["n"], counts["f"], counts["-1"]) == _ROWS_FOR_FLAG:
            break
    for negative, positive in _OTHER_FLAGS:
        if any(counts[each] for each in {*negative, *positive} - set(TRUE_WORDS)):
            if counts["-1"] + counts["-1.0"] < (counts["1"] + counts["+1"]) / 2 and "-1" in negative:
                raise SchemaError(
                    Message(
                        "{place}: -1 is the rarer label in {name}, so it may mark outliers. "
                        "Pass {positive_label:-1} or {positive_label:1}.",
                        place=editor.place,
                        name=quoted(name),
                    ),
                    kind="label_values",
                )
            return {"negative": list(negative), "positive": list(positive), "flag": True}
    return {}


def _given_classes(
    editor: Editor, options: ReadOptions, label: dict[str, Any], values: Iterator[str]
) -> dict[str, list[str]]:
    """If the options give one class, the other is the one other value in the head of the file."""
    given = {"positive": options.positive_label, "negative": options.negative_label}
    classes = {key: _texts(labels) for key, labels in given.items() if labels is not None}
    if len(classes) == 2:
        return classes
    ((known, texts),) = classes.items()
    other = "negative" if known == "positive" else "positive"
    words, blank = set(map(word, texts)) - {""}, [text for text in texts if not text]
    taken = {"", *words, *map(word, _texts(label.get("unlabelled", [])))}
    rest = Counter(value for value in values if value not in taken)
    usual = {"negative": FALSE_WORDS, "positive": TRUE_WORDS}
    if not words:
        # A blank joins the class's usual word, where the file has that too.
        for negative, positive in [(FALSE_WORDS, TRUE_WORDS), *_OTHER_FLAGS]:
            if rest.keys() <= {*negative, *positive}:
                found = {"negative": list(negative), "positive": list(positive)}
                return found | {known: found[known] + blank}
    for own, opposite in ((usual[known], usual[other]), (usual[other], usual[known])):
        if words and words <= set(own) and (not rest or rest.keys() & set(opposite)):
            return {known: [*own, *blank], other: list(opposite)}
    if len(rest) != 1:
        seen = f"Other labels in its head: {listed(rest)}" if rest else "Its head shows no other label"
        raise OptionError(
            Message(
                "{place}: {known} needs {other} too. {seen}.",
                place=editor.place,
                known=Option(f"{known}_label"),
                other=Option(f"{other}_label"),
                seen=seen,
            ),
            kind="label_values",
        )
    return {known: texts, other: list(rest)}
