"""Finding the time column where no schema names one, since a split or an audit that ignores it leaks."""

from collections.abc import Iterable, Sequence

from amlfast.errors import SchemaError
from amlfast.messages import Message
from amlfast.options import ReadOptions
from amlfast.schemas import guessing, unread_dates
from amlfast.schemas.roles import Editor, set_roles
from amlfast.schemas.schema import Schema, parse_schema
from amlfast.wording import listed, quoted

_ROWS_SEEN = 200
# A date that more rows lack, such as that of a dispute, is not the time of the row.
_LEAST_FILLED = 0.9
_BIRTH_WORDS = {"dob", "birth", "birthday", "birthdate", "born"}
# A number is a time if its name ends in one of these, or if it is long and is named as a time.
_MOMENT_WORDS = {"date", "datetime", "timestamp"}
# Seconds since 1970 have at least so many digits, as has 20220901. A duration has fewer.
_DIGITS = 8


def with_plain_time(schema: Schema, names: Sequence[str], rows: Iterable[list[str]], where: str) -> Schema:
    """`schema`, with the one column that plainly holds the time. `rows` are the first rows, as text."""
    if "time" in schema.document:
        return schema
    editor = Editor(schema, names, rows, where)
    filled = _LEAST_FILLED * len(editor.texts(editor.places[schema.label])) if schema.label else 1
    found: dict[str | None, list[str]] = {"datetime": [], "date": [], "time": [], "number": [], None: []}
    declared = {editor.places[field.name]: field.column.kind for field in schema.fields}
    columns = {}
    for index, name in enumerate(names):
        if name and len(texts := editor.texts(index)) >= filled:
            columns[name] = texts
            found[_kind(name, declared.get(index), texts[:_ROWS_SEEN])].append(name)
    choices = found["datetime"] + found["date"] + found["number"]
    if len(choices) > 1:
        raise SchemaError(
            Message(
                '{place}: the time could be any of {names}. Name it with {time}, or pass {by:"stratified"} '
                "if the order of the rows does not matter.",
                place=editor.place,
                names=listed(choices),
            ),
            kind="several_times",
        )
    choices = choices or guessing.calendar_parts(columns)
    for name in found["number"] if choices else found[None]:
        if _holds_unread_dates(name, columns[name]):
            raise _unread(editor, name, columns[name])
    if not choices:
        return schema
    if (found["date"] or len(choices) == 3) and len(found["time"]) == 1:
        choices += found["time"]
    set_roles(editor, ReadOptions.of({"time": choices}))
    return parse_schema(editor.document)


def _holds_unread_dates(name: str, texts: list[str]) -> bool:
    is_birth = _BIRTH_WORDS.intersection(guessing.words_of(name))
    return (
        not is_birth and not guessing.moment_type(texts, name) and unread_dates.are_unread_dates(name, texts)
    )


def _unread(editor: Editor, name: str, texts: list[str]) -> SchemaError:
    unknown = Message(
        "holds dates in an unknown form, such as {example}. Save them as ISO dates, or pass their strptime "
        "pattern as {date_format}.",
        example=quoted(texts[0]),
    )
    message = Message(
        '{place}: {name} {problem} If the order of the rows does not matter, pass {by:"stratified"}.',
        place=editor.place,
        name=quoted(name),
        problem=unread_dates.problem(texts) or unknown,
    )
    return SchemaError(message, kind="unread_time")


def _kind(name: str, declared: str | None, texts: list[str]) -> str | None:
    words = guessing.words_of(name)
    if _BIRTH_WORDS.intersection(words):
        return None
    if declared in ("datetime", "date", "time"):
        return declared
    if typed := guessing.moment_type(texts, name):
        return str(typed["type"])
    if not guessing.is_named_as_time(name) or not guessing.number_type(texts):
        return None
    is_long = all(len(text.partition(".")[0]) >= _DIGITS for text in texts)
    return "number" if is_long or words == ["time"] or words[-1] in _MOMENT_WORDS else None
