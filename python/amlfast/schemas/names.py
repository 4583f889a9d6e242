"""Matching a schema's fields to a header's columns, by their names."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice, product

from amlfast.errors import SchemaError
from amlfast.messages import Message, Place
from amlfast.schemas.schema import Field, Schema
from amlfast.wording import listed, quoted


@functools.lru_cache(maxsize=1 << 15)
def folded(name: str) -> str:
    """A column's name without case, spacing or punctuation."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(filter(str.isalnum, plain)) or plain


def same_names(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether `cells` are `names`, in any order and spelling."""
    return sorted(map(folded, filter(None, cells))) == sorted(map(folded, filter(None, names)))


def columns_named(names: Sequence[str], wanted: str) -> list[int]:
    """The columns that bear this very name, or else any spelling of it."""
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if folded(name) == folded(wanted)]


@functools.lru_cache(maxsize=32)
def _candidates(fields: tuple[Field, ...], names: tuple[str, ...]) -> Mapping[str, list[int]]:
    """For each field, the columns that bear its very name, or else any spelling of it."""
    exact = {field.name for field in fields}
    places: dict[tuple[bool, str], list[int]] = {}
    for index, name in enumerate(names):
        places.setdefault((True, name) if name in exact else (False, folded(name)), []).append(index)

    def find(field: Field) -> list[int]:
        spellings = {folded(spelling) for spelling in (field.name, *field.aliases)}
        return places.get((True, field.name)) or [
            at for key in spellings for at in places.get((False, key), [])
        ]

    return {field.name: find(field) for field in fields}


def absent_fields(schema: Schema, names: Sequence[str]) -> list[str]:
    """Of two fields that have one column between them, that beside whose partner it stands has it."""
    candidates = _candidates(schema.fields, tuple(names))
    claims = Counter(places[0] for places in candidates.values() if len(places) == 1)

    def has_lost(field: Field) -> bool:
        places = candidates[field.name]
        if len(places) > 1 or claims[places[0]] == 1 or not field.beside:
            return False
        # An account follows its bank, so in `From Bank,Account,To Bank` it is the sender's.
        return places[0] - 1 not in candidates[field.beside]

    return [field.name for field in schema.fields if not candidates[field.name] or has_lost(field)]


def bind(schema: Schema, names: Sequence[str], where: str) -> dict[str, int]:
    """The column of each field. Of several with its name, it takes the one beside its partner."""
    candidates = _candidates(schema.fields, tuple(names))
    if absent := absent_fields(schema, names):
        raise SchemaError(
            Message(
                "{place} has no column for the schema's {absent}. Its columns are {names}.",
                place=Place(where),
                absent=listed(absent),
                names=listed(names, 40),
            ),
            kind="no_column",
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
        Message(
            "{place}: nothing settles which of the columns {names} is {fields}. "
            "Rename them so in the header.",
            place=Place(where),
            names=listed(names[at] for at in columns),
            fields=" and which is ".join(quoted(field.name) for field in doubtful),
        ),
        kind="same_name",
    )
