"""The currency of each row's amount, so that no two are added together."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from amlfast.engine.numeric import mixed
from amlfast.scan.batch import Batch
from amlfast.schemas.guessing import currency_columns
from amlfast.schemas.layout import Layout, export_name
from amlfast.scoring.inputs.divisions import Categories
from amlfast.scoring.inputs.rows import Keys


@dataclass(frozen=True)
class Currencies:
    """Of several columns any may be the amount's, so rows go together only if they agree in all."""

    columns: tuple[str, ...]

    @classmethod
    def of(cls, layout: Layout) -> Self | None:
        """The column that the schema gives for the amount, or else those that are named as currencies."""
        if layout.schema.currency:
            return cls((export_name(layout.schema.currency),))
        named = currency_columns(layout.header.names)
        found = [key for key, at in layout.exports.items() if layout.header.names[at] in named]
        return cls(tuple(found)) if found else None

    def read(self, batch: Batch) -> tuple[Keys, dict[int, Hashable]]:
        """Each row's key, and the name behind each key."""
        columns = {column: column.read(batch) for column in map(Categories, self.columns)}
        keys, *others = columns.values()
        for other in others:
            keys = mixed(keys) + other
        distinct, firsts = np.unique(keys, return_index=True)
        parts = []
        for column, own in columns.items():
            names = column.names(batch, own)
            parts.append([str(names[key]) for key in own[firsts].tolist()])
        return keys, dict(zip(distinct.tolist(), map(" / ".join, zip(*parts, strict=True)), strict=True))
