"""All that `evaluate` finds, before it is put into words."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from amlfast.profiling.periods import Period
from amlfast.reports.masking import Mask, distinct
from amlfast.scoring.inputs.audits import AuditRecord
from amlfast.scoring.inputs.base_rates import BaseRate
from amlfast.scoring.results.display import group_names
from amlfast.scoring.results.mistakes import Mistakes
from amlfast.scoring.results.provenance import Provenance
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics.calibration import ReliabilityPoint
from amlfast.scoring.statistics.groups import Scorecards
from amlfast.scoring.statistics.paired import Differences
from amlfast.scoring.statistics.review import Unlabelled
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.scoring.statistics.totals import Slice
from amlfast.scoring.statistics.weighted import Stratum


@dataclass(frozen=True, kw_only=True)
class Baseline(Scorecard):
    """The `Scorecard` of the simple model that another has to beat.

    Attributes:
        name: What the report calls it.
        gap: The model's figures minus these. The model is judge a.

    Example:
        >>> amlfast.evaluate(drawn, answers, baseline=profile).baseline.gap.verdict
    """

    name: str
    gap: Differences

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **super().to_dict(), "gap": self.gap.to_dict()}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Experiment(Scorecard):
    """The `Scorecard` of the judge, and what stands beside it.

    Attributes:
        name: What the report calls the judge.
        split: How the rows were held out, if that was said.
        audit: What the leakage audit says of these rows, if one was given.
        base_rate: The share of positives in the population, and where it came from.
        all_normal: The figures for flagging nothing.
        baseline: The figures of the baseline, if there is one.
        groups: The figures of each group, the largest first.
        grouped_by: The column of the groups, if it was named.
        periods: The figures of each day, week or month, in time order. A week goes by its Monday.
        reliability: For scores between 0 and 1, how often each tenth of the scale is positive.
        threshold: Where the scores were cut, if they were.
        reused_rows: About how many of these rows also helped to choose the threshold.
        judge: From a judge's log: its model, settings, prompt, input_tokens and output_tokens.
        odd_periods: Stretches of time whose label rate is far off: in a sample, or in a baseline's profile.
        unanswered_causes: The unanswered rows by cause, where replies were read.
        where: The conditions that a sample's rows had to meet. Only `end_to_end` covers the other rows.
        strata: For weighted rows, the counts of each stratum.
        unlabelled: The cases among the rows that had no label, if `labels` gave a review of some.
        unreviewed: The rows of a sample that still have no label, and so were not scored.
    """

    name: str
    split: str | None
    audit: AuditRecord | None
    base_rate: BaseRate
    all_normal: Scorecard
    baseline: Baseline | None
    groups: Scorecards
    grouped_by: str | None
    periods: Scorecards
    reliability: Sequence[ReliabilityPoint]
    threshold: Threshold | float | None
    reused_rows: int
    judge: dict[str, Any] | None
    odd_periods: Sequence[Period]
    unanswered_causes: Mapping[str, int]
    where: Sequence[str]
    strata: Mapping[str, Stratum]
    _strata_mask: Mask
    unlabelled: Unlabelled | None
    unreviewed: int
    _group_mask: Mask

    def stratum_names(self) -> dict[str, str]:
        """What a report calls each stratum."""
        return distinct(self.strata, self._strata_mask, "Stratum")

    def group_names(self) -> dict[Hashable, str]:
        """What a report calls each group."""
        return group_names(self.groups, self._group_mask)


@dataclass(frozen=True)
class Evidence:
    """What a report draws on besides the figures."""

    provenance: Provenance
    counted: Slice
    missed: Mistakes
    false_alarms: Mistakes
    predictions_sha256: str | None
    # The columns to show of a mistake. None for all.
    features: Sequence[str] | None
