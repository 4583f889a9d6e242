"""All that `evaluate` finds, before it is put into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from amlfast.sampling.sample import LABELS
from amlfast.scoring.inputs.answers import CLEARED, FLAGGED, AnswerCodes
from amlfast.scoring.inputs.audits import AuditRecord
from amlfast.scoring.inputs.truth import BaseRate, Truth
from amlfast.scoring.options import Options
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics.bootstrap import Floats
from amlfast.scoring.statistics.groups import GroupScorecard
from amlfast.scoring.statistics.paired import Differences
from amlfast.scoring.statistics.scorecard import Scorecard


@dataclass(frozen=True, kw_only=True)
class Baseline(Scorecard):
    name: str
    gap: Differences
    """The model's rates minus the baseline's: the model is judge a."""

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **super().to_dict(), "gap": self.gap.to_dict()}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Experiment(Scorecard):
    name: str
    split: str | None
    audit: AuditRecord | None
    base_rate: BaseRate
    all_normal: Scorecard
    baseline: Baseline | None
    groups: dict[Any, GroupScorecard]
    grouped_by: str | None
    threshold: Threshold | float | None
    reused_rows: int
    """Rows that also helped to choose the threshold."""
    truth: Truth
    answers: AnswerCodes
    scores: Floats | None
    options: Options
    protected_paths: Sequence[Path]

    @cached_property
    def missed(self) -> list[dict[str, Any]]:
        """The positive rows that were answered as normal, in their order."""
        return self.mistakes(positive=True)

    @cached_property
    def false_alarms(self) -> list[dict[str, Any]]:
        """The negative rows that were flagged, in their order."""
        return self.mistakes(positive=False)

    def mistakes(self, *, positive: bool, limit: int | None = None) -> list[dict[str, Any]]:
        """The first wrongly answered rows of one class, each with `predicted` and any `score`."""
        places = self._wrong(positive)[:limit].tolist()
        rows = [row | {"predicted": LABELS[not positive]} for row in self.truth.rows(places)]
        if self.scores is not None:
            for row, value in zip(rows, self.scores[places].tolist(), strict=True):
                row["score"] = None if np.isnan(value) else value
        return rows

    def _wrong(self, positive: bool) -> Any:
        return np.flatnonzero(
            (self.truth.labels == positive) & (self.answers == (CLEARED if positive else FLAGGED))
        )
