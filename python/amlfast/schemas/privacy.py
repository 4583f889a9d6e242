"""Which columns a saved report may show."""

import re

from amlfast.reports.masking import Mask, account, private, public, undeclared
from amlfast.schemas.cards import without_cards
from amlfast.schemas.layout import export_name
from amlfast.schemas.schema import PRESETS, Schema, preset

# Counts cannot tell eight segments from eight customers, so only a column's name can vouch for it.
_CATEGORY = re.compile(
    r"(^|_)(band|brand|bucket|category|channel|class|cohort|country|currency|fold|format|group|industry|kind"
    r"|level|market|mcc|method|mode|month|network|period|product|quarter|rating|region|sector|segment|status"
    r"|tier|type|typology|week|weekday|year)(_code|_name)?$"
)


def names_a_category(column: str) -> bool:
    """Whether a name ends in a word for a kind of row, as "Merchant Category" and "countryCode" do."""
    return bool(_CATEGORY.search(re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", column.strip()).lower()))


def mask_of(schema: Schema, column: str) -> Mask:
    """The mask for the values of a column, which is named by its field or by its key in a row."""
    key = export_name(column)
    # A sample or a split may have been saved before its preset marked any column.
    marked = preset(schema.name).personal if schema.name in PRESETS else ()
    if any(key == export_name(name) for entity in schema.entities for name in entity.key):
        return account
    names = {name for name in (key, key.removeprefix("source_")) if export_name(name) == key}
    if any(name in schema.personal or name in marked for name in names):
        return private
    if names & schema.field_names:
        measures = (*schema.time, *(entity.amount for entity in schema.entities if entity.amount))
        return public if key in map(export_name, measures) else without_cards
    return undeclared
