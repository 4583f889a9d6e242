"""Choosing the schema for a header, and matching its fields to the header's columns."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from typing import Any

from amlfast.engine.grammar import word
from amlfast.errors import OptionError, SchemaError
from amlfast.options import Labels, ReadOptions
from amlfast.schemas.header import FITS, PLAUSIBLE, UNKNOWN
from amlfast.schemas.schema import FALSE_WORDS, PRESETS, TRUE_WORDS, Field, Schema, parse_schema, preset
from amlfast.wording import listed, quoted

_LABEL_NAMES = {
    *("label", "class", "target", "y", "fraud", "isfraud", "fraudbool", "fraudflag", "fraudlabel"),
    *("fraudulent", "isfraudulent", "laundering", "islaundering", "ismoneylaundering"),
    *("suspicious", "issuspicious", "issar", "isillicit"),
}


@functools.lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A column's name without case, spacing or punctuation."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(filter(str.isalnum, plain)) or plain


def _candidates(schema: Schema, names: Sequence[str]) -> dict[str, list[int]]:
    """For each field, the columns that bear its very name, or else any spelling of it."""
    exact = {field.name for field in schema.fields}
    places: dict[tuple[bool, str], list[int]] = {}
    for index, name in enumerate(names):
        places.setdefault((True, name) if name in exact else (False, folded(name)), []).append(index)

    def find(field: Field) -> list[int]:
        spellings = {folded(spelling) for spelling in (field.name, *field.aliases)}
        return places.get((True, field.name)) or [
            at for key in spellings for at in places.get((False, key), [])
        ]

    return {field.name: find(field) for field in schema.fields}


def _absent(schema: Schema, names: Sequence[str]) -> list[str]:
    return [name for name, places in _candidates(schema, names).items() if not places]


def _nearly_fits(schema: Schema, names: Sequence[str]) -> bool:
    absent = _absent(schema, names)
    # IEEE-CIS has ULB's V1 to V28, but among hundreds of other columns and without its label.
    by_chance = schema.label in absent and len(names) > 2 * len(schema.fields)
    return len(absent) * 4 <= len(schema.fields) and not by_chance


def _schemas(given: Schema | None) -> Iterable[Schema]:
    return [given] if given else map(preset, PRESETS)


def _label_columns(names: Sequence[str], label: str | None) -> list[str]:
    if label is None:
        return [name for name in names if folded(name) in _LABEL_NAMES]
    return [name for name in names if name == label] or [
        name for name in names if folded(name) == folded(label)
    ]


def familiarity(names: Sequence[str], given: Schema | None, label: str | None) -> int:
    """How surely `names` are a header, for `find_header`."""
    for schema in _schemas(given):
        if _nearly_fits(schema, names):
            # One name proves little: a title line may be that very word.
            return FITS if len(schema.fields) > 1 else PLAUSIBLE
    return PLAUSIBLE if _label_columns(names, label) else UNKNOWN


def matching_preset(names: Sequence[str]) -> Schema | None:
    return next((schema for schema in _schemas(None) if not _absent(schema, names)), None)


def choose_schema(
    names: Sequence[str], rows: Iterator[list[str]], given: Schema | None, options: ReadOptions, where: str
) -> Schema:
    """The given schema, a preset or a bare label column, with the label options worked in."""
    schema = given or matching_preset(names)
    if schema is None and options.label is None:
        # Reading on with fewer checks than the user expects would be a silent misread.
        for near in (schema for schema in _schemas(None) if _nearly_fits(schema, names)):
            raise SchemaError(
                f"{where} looks like {near.document['title']} but has no column for "
                f"{listed(_absent(near, names))}. Its columns are {listed(names, 40)}. Mend the header, "
                "or pass schema=, or pass label= to check the label alone."
            )
    if (
        schema
        and schema.label
        and (options.label, options.positive_label, options.negative_label) == (None,) * 3
    ):
        return schema

    document: dict[str, Any] = dict(schema.document) if schema else {"fields": []}
    members = document.get("label") or {}
    label = {"field": members} if isinstance(members, str) else dict(members)
    bound = {index: name for name, index in bind(schema, names, where).items()} if schema else {}
    if options.label is not None or not label.get("field"):
        index = _label_index(names, bound, options.label, where)
        name = bound.get(index, names[index])
        if index not in bound:
            document["fields"] = [*document["fields"], {"name": name}]
        if label.get("field") not in (None, name):
            document["revealing"] = [*(schema.revealing if schema else ()), label["field"]]
            label = {}
        label["field"] = name
    else:
        index = next(index for index, name in bound.items() if name == label["field"])
    values = (row[index] for row in rows if len(row) > index and len(row) >= len(names) - 1)
    document["label"] = label | _label_values(options, label, values, where)
    return parse_schema(document)


def _label_index(names: Sequence[str], bound: dict[int, str], label: str | None, where: str) -> int:
    for index, name in bound.items():
        if name == label:
            return index
    found = _label_columns(names, label)
    if len(found) == 1:
        return names.index(found[0])
    if found:
        raise SchemaError(f"{where}: the label could be any of {listed(found)}. Choose one with label=.")
    problem = f"there is no column {quoted(label)}" if label else "no column is plainly the label"
    raise SchemaError(
        f"{where}: {problem}. The columns are {listed(names, 40)}. Name the label column with label=. "
        "If those are values, the file needs a header line."
    )


def _texts(labels: Labels) -> list[str]:
    return [str(each) for each in (labels if isinstance(labels, list | tuple | set) else [labels])]


def _label_values(
    options: ReadOptions, label: dict[str, Any], values: Iterator[str], where: str
) -> dict[str, list[str]]:
    """If the options give one class, the other is the one other value in the head of the file."""
    given = {"positive": options.positive_label, "negative": options.negative_label}
    classes = {key: _texts(labels) for key, labels in given.items() if labels is not None}
    if len(classes) != 1:
        return classes
    ((known, texts),) = classes.items()
    other = "negative" if known == "positive" else "positive"
    taken = {"", *map(word, texts), *map(word, _texts(label.get("unlabelled", [])))}
    rest = Counter(value for value in map(word, values) if value not in taken)
    for own, opposite in ((FALSE_WORDS, TRUE_WORDS), (TRUE_WORDS, FALSE_WORDS)):
        if set(map(word, texts)) <= set(own) and (not rest or rest.keys() & set(opposite)):
            return {known: list(own), other: list(opposite)}
    if len(rest) != 1:
        seen = f"Other labels in its head: {listed(rest)}" if rest else "Its head shows no other label"
        raise OptionError(f"{where}: {known}_label= needs {other}_label= too. {seen}.")
    return {known: texts, other: list(rest)}


def bind(schema: Schema, names: Sequence[str], where: str) -> dict[str, int]:
    """The column of each field. Of several with its name, it takes the one beside its partner."""
    candidates = _candidates(schema, names)
    if absent := _absent(schema, names):
        raise SchemaError(
            f"{where} has no column for the schema's {listed(absent)}. Its columns are {listed(names, 40)}."
        )
    unsure = [field for field in schema.fields if len(candidates[field.name]) > 1]

    def is_sound(places: dict[str, int]) -> bool:
        rivals = (field for field in unsure if len(free(field, places)) > 1)
        beside = all(field.beside and abs(places[field.name] - places[field.beside]) == 1 for field in rivals)
        return beside and len(set(places.values())) == len(places)

    def free(field: Field, places: dict[str, int]) -> set[int]:
        return set(candidates[field.name]) - {at for name, at in places.items() if len(candidates[name]) == 1}

    choices = (dict(zip(candidates, places, strict=True)) for places in product(*candidates.values()))
    sound = list(filter(is_sound, islice(choices, 256)))
    if len(sound) == 1:
        return sound[0]
    shared = Counter(at for places in candidates.values() for at in places)
    doubtful = unsure or [field for field in schema.fields if shared[candidates[field.name][0]] > 1]
    columns = sorted({at for field in doubtful for at in candidates[field.name]})
    raise SchemaError(
        f"{where}: nothing settles which of the columns {listed(names[at] for at in columns)} is "
        f"{' and which is '.join(quoted(field.name) for field in doubtful)}. Rename them so in the header."
    )
