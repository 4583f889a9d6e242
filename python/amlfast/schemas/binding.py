"""Choosing the schema for some columns, whatever kind of source holds them."""

from collections.abc import Iterable, Sequence

from amlfast.errors import SchemaError
from amlfast.messages import Message, Place
from amlfast.options import ReadOptions
from amlfast.schemas.header import FITS, PLAUSIBLE, UNKNOWN
from amlfast.schemas.labels import label_columns, set_label
from amlfast.schemas.names import absent_fields, bind, folded
from amlfast.schemas.roles import Editor, has_roles, set_roles
from amlfast.schemas.schema import NO_SCHEMA, PRESETS, Schema, load_schema, parse_schema, preset
from amlfast.wording import listed

__all__ = [
    "bind",
    "choose_schema",
    "familiarity",
    "folded",
    "given_schema",
    "lacks_label",
    "matching_preset",
    "unlabelled_schema",
]


def given_schema(options: ReadOptions) -> Schema | None:
    return None if options.schema is None or options.schema is False else load_schema(options.schema)


def _nearly_fits(schema: Schema, names: Sequence[str]) -> bool:
    absent = absent_fields(schema, names)
    # IEEE-CIS has ULB's V1 to V28, but among hundreds of other columns and without its label.
    by_chance = schema.label in absent and len(names) > 2 * len(schema.fields)
    return len(absent) * 4 <= len(schema.fields) and not by_chance


def familiarity(names: Sequence[str], given: Schema | None, label: str | None) -> int:
    """How surely `names` are a header, for `find_header`."""
    for schema in [given] if given else map(preset, PRESETS):
        if _nearly_fits(schema, names):
            # One name proves little: a title line may be that very word.
            return FITS if len(schema.fields) > 1 else PLAUSIBLE
    return PLAUSIBLE if label_columns(names, label) else UNKNOWN


def matching_preset(names: Sequence[str]) -> Schema | None:
    return next((schema for schema in map(preset, PRESETS) if not absent_fields(schema, names)), None)


def lacks_label(names: Sequence[str], given: Schema | None, options: ReadOptions) -> bool:
    """Whether nothing names a label among these columns: no option, no schema, and no column's name."""
    if options.label is not None or label_columns(names, None):
        return False
    schema = given or (None if options.schema is False else matching_preset(names))
    return not (schema and schema.label) or schema.label in absent_fields(schema, names)


def unlabelled_schema(names: Sequence[str], given: Schema | None, options: ReadOptions) -> Schema | None:
    """The given schema, or else a preset that fits, without its label and what else gives that away."""
    for schema in [given] if given else () if options.schema is False else map(preset, PRESETS):
        absent = set(absent_fields(schema, names))
        if schema.label and absent <= {schema.label, *schema.revealing}:
            document = {key: value for key, value in schema.document.items() if key != "label"}
            document["fields"] = [field for field in document["fields"] if field["name"] not in absent]
            document["revealing"] = [name for name in schema.revealing if name not in absent]
            return parse_schema(document)
    return given


def choose_schema(
    names: Sequence[str],
    rows: Iterable[list[str]],
    given: Schema | None,
    options: ReadOptions,
    where: str,
    *,
    labelled: bool = True,
) -> Schema:
    """The given schema, a preset or a bare label column, with the options for labels and roles worked in.

    `rows` are the first rows, as text. Unless the source is `labelled`, no preset or label is looked for.
    """
    schema = given
    if schema is None and labelled and options.schema is not False:
        schema = matching_preset(names)
        if schema is None and options.label is None:
            _refuse_near_preset(names, where)
    if not labelled and not has_roles(options):
        return schema or NO_SCHEMA
    editor = Editor(schema, names, rows, where)
    if labelled:
        set_label(editor, options)
    set_roles(editor, options)
    return schema if schema and editor.document == schema.document else parse_schema(editor.document)


def _refuse_near_preset(names: Sequence[str], where: str) -> None:
    """Reading on with fewer checks than the user expects would be a silent misread."""
    for schema in map(preset, PRESETS):
        if _nearly_fits(schema, names):
            raise SchemaError(
                Message(
                    "{place} looks like {title} but has no column for {absent}. Its columns are {names}. "
                    "Mend the header, or pass {schema:False} to check the label alone.",
                    place=Place(where),
                    title=schema.document["title"],
                    absent=listed(absent_fields(schema, names)),
                    names=listed(names, 40),
                ),
                kind="no_column",
            )
