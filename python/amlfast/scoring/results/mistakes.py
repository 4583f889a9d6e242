"""The rows that a judge got wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np

from amlfast.reports.masking import Mask, is_masking, private, undeclared
from amlfast.sampling.sample import LABELS
from amlfast.scan.batch import Batch, Row
from amlfast.scoring.inputs.reader import Reader
from amlfast.scoring.inputs.rows import FLAGGED, Floats, Integers
from amlfast.scoring.inputs.truth import Held, Sampled, Scanned, Truth
from amlfast.scoring.results.cases import Cases


@dataclass(frozen=True)
class Mistakes:
    """Those of one class, in their order: all of rows in memory, and the first of a source."""

    positive: bool
    positions: Integers
    scores: Floats | None
    replies: Mapping[int, str]
    # Where their cells are.
    cells: Held | list[Row]
    # How a saved report shows each column.
    masks: Mapping[str, Mask]
    # Only a sample has them.
    cases: Cases | None = None

    @classmethod
    def of(cls, truth: Truth, reader: Reader, kept: list[Batch], *, positive: bool) -> Self:
        judge = reader.judges[0]
        masks = {name: truth.mask(name) for name in (*truth.names, "id", "position")}
        if isinstance(truth, Scanned):
            records = [row | {"label": LABELS[positive]} for batch in kept for row in truth.records(batch)]
            positions = np.concatenate([np.zeros(0, np.int64), *(batch.row_ids - 1 for batch in kept)])
            parts = [reader.scores(batch)[0] for batch in kept if judge.scores is not None]
            return cls(
                positive, positions, np.concatenate(parts) if parts else None, judge.replies, records, masks
            )
        assert isinstance(truth, Held)
        positions = np.zeros(0, np.int64)
        if (answers := judge.held_answers) is not None:
            positions = np.flatnonzero((truth.classes == positive) & (answers == FLAGGED - positive))
        scores = judge.scores[positions] if isinstance(judge.scores, np.ndarray) else None
        cases = Cases(truth, judge.log) if isinstance(truth, Sampled) else None
        return cls(positive, positions, scores, judge.replies, truth, masks, cases)

    def rows(self, limit: int | None = None) -> list[Row]:
        """New dicts, each with `predicted`, and with `score` and `reply` where the judge gave those."""
        positions = self.positions[:limit].tolist()
        cells = self.cells.rows(positions) if isinstance(self.cells, Held) else self.cells[:limit]
        rows = [row | {"predicted": LABELS[not self.positive]} for row in cells]
        for at, (row, position) in enumerate(zip(rows, positions, strict=True)):
            if self.scores is not None:
                row["score"] = None if np.isnan(self.scores[at]) else float(self.scores[at])
            if position in self.replies:
                row["reply"] = self.replies[position]
        return rows

    def reply(self, position: int) -> str:
        """The judge's reply as a report shows it."""
        case = self.cases.at(position) if self.cases and is_masking() else None
        mask = case.reply_mask if case else private
        return mask(self.replies.get(position, ""))

    def shown(self, name: str, value: object) -> object:
        """A cell as a report shows it."""
        return self.masks.get(name, undeclared)(value)

    def ids(self, limit: int) -> list[int | str]:
        """Their ids, or their positions where there are none."""
        positions: list[int] = self.positions[:limit].tolist()
        if isinstance(self.cells, Held):
            ids = [self.cells.ids[at] for at in positions] if self.cells.ids else positions
        else:
            ids = [row.get("id", position) for row, position in zip(self.cells, positions, strict=False)]
        ids = list(map(self.masks["id"], ids))
        return [int(each) if isinstance(each, Integral) else str(each) for each in ids]
