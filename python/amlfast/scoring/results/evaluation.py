"""`Evaluation`: one judge's figures, as an object, a document and JSON."""

from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

from amlfast.reports.document import Document
from amlfast.reports.report import Report
from amlfast.scoring.inputs.predictions import digest
from amlfast.scoring.results.advice import next_step
from amlfast.scoring.results.experiment import Experiment
from amlfast.scoring.results.provenance import provenance, versions
from amlfast.scoring.results.record import experiment_record
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics.scorecard import Scorecard

_IDS_SAVED = 1000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Report, Experiment):
    """One judge's figures. It has the counts and estimates of a `Scorecard`, and these.

    Attributes:
        name: What the report calls the judge.
        base_rate: Its `value`, and its `source` or why there is none.
        all_normal: The figures for flagging nothing.
        baseline: The figures of the baseline. Its `gap` compares it with the judge.
        groups: The figures of each group.
        threshold: Where the scores were cut, if they were.
        missed: The suspicious rows that were answered as normal.
        false_alarms: The normal rows that were flagged.
        next_step: One sentence on what the figures most call for.

    Example:
        >>> result = amlfast.evaluate(drawn, answers)
        >>> result.recall.low, result.population.precision.value
        >>> result.save("report.html")
    """

    @cached_property
    def next_step(self) -> str:
        """The one thing that these figures most call for."""
        return next_step(self)

    def _wrong_ids(self, positive: bool) -> list[Any]:
        places, ids = self._wrong(positive)[:_IDS_SAVED].tolist(), self.truth.ids
        return (
            [int(ids[at]) if isinstance(ids[at], Integral) else str(ids[at]) for at in places]
            if ids
            else places
        )

    def document(self) -> Document:
        return experiment_record(self)

    def to_dict(self) -> dict[str, Any]:
        threshold: dict[str, Any] | None = None
        if isinstance(cut := self.threshold, Threshold):
            threshold = {"value": cut.value, "goal": cut.goal, "reused_rows": self.reused_rows}
        elif cut is not None:
            threshold = {"value": cut}
        return {
            "report": "evaluation",
            "name": self.name,
            "base_rate": asdict(self.base_rate),
            **Scorecard.to_dict(self),
            "all_normal": self.all_normal.to_dict(),
            "baseline": self.baseline.to_dict() if self.baseline else None,
            "grouped_by": self.grouped_by,
            "groups": [{"name": str(name), **group.to_dict()} for name, group in self.groups.items()],
            "missed": self._wrong_ids(True),
            "false_alarms": self._wrong_ids(False),
            "audit": self.audit.to_dict() if self.audit else None,
            "next_step": self.next_step,
            "data": {
                "split": self.split,
                "predictions_sha256": digest(self.answers, self.scores),
                **provenance(self.truth),
            },
            "threshold": threshold,
            "options": self.options.to_dict(),
            "versions": versions(),
        }
