"""What a judge may see of a row. It is built up from what is allowed, so that nothing new can leak."""

from collections.abc import Collection, Iterable

from amlfast.cases.calendar import calendar_columns
from amlfast.cases.text import CaseWriter, entity_keys, shows_sums
from amlfast.engine.plan import UNLABELLED
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
from amlfast.scan.batch import Row
from amlfast.scan.table import Table
from amlfast.schemas.layout import Layout, export_name
from amlfast.schemas.leaks import reveals
from amlfast.schemas.schema import PRESETS, preset
from amlfast.wording import listed

# With fewer rows of a class, a column may tell them from the others by chance.
_ROWS_TO_TELL = 20


class Blinding:
    """Makes the cases of a sample. `examples` are some of its rows, by which its columns are judged."""

    def __init__(
        self,
        examples: Table,
        columns: Iterable[str] | None,
        max_chars: int | None,
        chosen_by: Collection[str] = (),
    ) -> None:
        """`chosen_by` are the columns of the sample's strata and conditions."""
        self._layout = layout = examples.layout
        if columns is None:
            self.keys = _default_keys(examples, chosen_by)
            timed = not set(layout.schema.time) & set(layout.schema.revealing)
        else:
            self.keys = _named_keys(examples, [columns] if isinstance(columns, str) else list(columns))
            timed = set(layout.time_keys) <= set(self.keys)
        self._writer = CaseWriter(layout, self.keys, timed, max_chars)

    def case(self, row: Row, blind_id: str) -> Row:
        return {"id": blind_id, "input": self._writer.text(row)}

    def record(self, row: Row, blind_id: str) -> Row:
        """The case, with the allowed values as fields too."""
        record = {"id": blind_id, **{key: row[key] for key in self.keys}}
        if "history" in row:
            record["history"] = {name: self._history(part) for name, part in row["history"].items()}
        return record | self.case(row, blind_id)

    def _history(self, part: Row) -> Row:
        blind = Row(
            transactions=[{key: row[key] for key in self.keys if key in row} for row in part["transactions"]]
        )
        if "totals" in part:
            blind["totals"] = part["totals"] | (
                {} if shows_sums(self._layout, self.keys) else {"amounts": []}
            )
        return blind


def _allowed(layout: Layout) -> list[str]:
    secrets = set(map(export_name, (layout.schema.label or "", *layout.schema.revealing)))
    return [key for key in layout.kinds if key not in secrets]


def _default_keys(examples: Table, chosen_by: Collection[str]) -> list[str]:
    layout, schema = examples.layout, examples.layout.schema
    is_preset = schema.name in PRESETS
    # A saved sample has the preset of its day, which may have hidden less.
    current = preset(str(schema.name)) if is_preset else schema
    marked = {*schema.personal, *current.personal, *current.revealing}
    keys = [key for key in _allowed(layout) if key in layout.declared]
    if not keys:
        raise _nothing_to_show(layout)
    hidden = (calendar_columns(examples, keys) - entity_keys(layout)) | set(map(export_name, marked))
    if not is_preset:
        # It may be a model's score or a rule's alert, and would show the stratum.
        hidden |= set(chosen_by) - _of_the_payment(layout)
    keys = [key for key in keys if key not in hidden]
    examples = examples.take([row for row, each in enumerate(examples.verdicts) if each != UNLABELLED])
    labels = list(examples.verdicts)
    if is_preset or min(map(labels.count, (0, 1))) < _ROWS_TO_TELL:
        return keys
    if telling := [key for key in keys if reveals(examples.data[key], labels)]:
        raise DataError(
            Message(
                "In this sample, {telling} alone would tell a judge nearly every label. List it under "
                '"revealing" in the schema. If a judge may see it, name the columns with {columns}.',
                telling=listed(telling),
            )
        )
    return keys


def _of_the_payment(layout: Layout) -> set[str]:
    """The columns that have a role, without which a case is no transaction."""
    schema = layout.schema
    names = [name for each in schema.entities for name in (*each.key, each.amount, each.currency)]
    return {export_name(name) for name in (*names, *schema.time, schema.amount) if name}


def _named_keys(examples: Table, keys: list[str]) -> list[str]:
    allowed = _allowed(examples.layout)
    refused = [key for key in keys if key not in allowed]
    if secret := [key for key in refused if key in examples.data and key != "history"]:
        raise OptionError(f"A blind export cannot hold {listed(secret)}, which would give the label away.")
    if refused:
        raise OptionError(f"The sample has no column {listed(refused)}. It has {listed(allowed, 40)}.")
    if not keys:
        raise _nothing_to_show(examples.layout)
    return keys


def _nothing_to_show(layout: Layout) -> OptionError:
    return OptionError(
        Message(
            "No schema says which columns a judge may see, and any could give the label away. "
            "Name them with {columns}. The sample has {allowed}.",
            allowed=listed(_allowed(layout), 40),
        )
    )
