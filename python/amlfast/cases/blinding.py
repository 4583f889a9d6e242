"""What a judge may see of a row, as a record and as text for a prompt."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from amlfast.scan.batch import Row
from amlfast.schemas.layout import export_name
from amlfast.schemas.schema import Schema
from amlfast.wording import counted


def blind_row(row: Row, blind_id: str, keys: Sequence[str], schema: Schema) -> Row:
    """Built up from `keys`, so that nothing new can leak by default. History gets no other column."""
    blind = {"id": blind_id, **{key: row[key] for key in keys}}
    if "history" in row:
        money = {
            export_name(name)
            for entity in schema.entities
            for name in (entity.amount, entity.currency)
            if name
        }
        blind["history"] = {role: _blind_side(side, keys, money) for role, side in row["history"].items()}
    return blind


def _blind_side(side: Row, keys: Sequence[str], money: Collection[str]) -> Row:
    return {
        "transactions": [{key: row[key] for key in keys if key in row} for row in side["transactions"]],
        "totals": side["totals"] | ({} if set(money) <= set(keys) else {"amounts": []}),
    }


def _text(value: Any) -> str:
    """A value on one line. One that could pass for several, or for a line of the case, is quoted."""
    if isinstance(value, str) and value.isprintable() and not {"|", '"'} & set(value):
        return value
    text = "" if value is None else json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def case_text(blind: Row) -> str:
    """A blind row as compact text."""
    keys = [key for key in blind if key not in ("id", "history")]
    lines = ["Transaction to judge:", *(f"  {_text(key)}: {_text(blind[key])}" for key in keys)]
    for role, side in blind.get("history", {}).items():
        totals, rows = side["totals"], side["transactions"]
        if not rows:
            lines.append(f"The {role} has no earlier transactions.")
            continue
        lines.append(
            f"The {role}, before it: {counted(totals['payments_out'], 'payment')} out, "
            f"{totals['payments_in']:,} in; counterparties: "
            f"{'more than ' * totals['counterparties_capped']}{totals['counterparties']:,}."
        )
        lines += [
            f"  {_text(each['currency'] or 'Amounts')}: {each['out']:.15g} out, {each['in']:.15g} in"
            for each in totals["amounts"]
        ]
        lines.append(f"The {role}'s latest transactions, oldest first:")
        lines += [
            "  " + "|".join(map(_text, values)) for values in (rows[0], *(row.values() for row in rows))
        ]
    return "\n".join(lines)
