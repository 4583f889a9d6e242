"""`Evaluation`: one judge's figures, as an object, a document and JSON."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from amlfast.reports.document import Document
from amlfast.reports.masking import is_masking, masked
from amlfast.reports.report import Report
from amlfast.scoring.options import Notes
from amlfast.scoring.results import designs
from amlfast.scoring.results.advice import next_step
from amlfast.scoring.results.experiment import Evidence, Experiment
from amlfast.scoring.results.first_screen import limits
from amlfast.scoring.results.record import experiment_record
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics.groups import Scorecards
from amlfast.scoring.statistics.scorecard import Scorecard

_IDS_SAVED = 1000
_GROUPS_SAVED = 2000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Report, Experiment):
    """One judge's figures: a `Scorecard`, with its groups, baselines and mistakes.

    Attributes:
        protected_paths: Its inputs, which `save` will not replace.

    Example:
        >>> result = amlfast.evaluate(drawn, answers)
        >>> result.recall.low, result.population.precision.value
        >>> result.save("report.html")
    """

    protected_paths: Sequence[Path]
    _evidence: Evidence

    @cached_property
    def missed(self) -> list[dict[str, Any]]:
        """The suspicious rows that were answered as normal, in their order. Of a source, the first 10,000."""
        return self._evidence.missed.rows()

    @cached_property
    def false_alarms(self) -> list[dict[str, Any]]:
        """The normal rows that were flagged, likewise."""
        return self._evidence.false_alarms.rows()

    @property
    def next_step(self) -> str:
        """The one thing that these figures most call for."""
        return next_step(self, self._evidence.provenance.bootstrap.level)

    @property
    def independent(self) -> str:
        """What the intervals and tests take as independent: "rows", or the clusters."""
        return self._evidence.provenance.independent

    @property
    def notes(self) -> Notes:
        """Your own text or configuration, as it was given."""
        return self._evidence.provenance.notes

    def _group_names_are(self) -> str:
        """For `summarize`, which may match groups only by their real names, and must mask the private."""
        with masked():
            if list(self.group_names().values()) == list(map(str, self.groups)):
                return "public"
        return "masked" if is_masking() else "private"

    @property
    def limits(self) -> list[str]:
        """What limits trust in these figures, the gravest first."""
        return limits(self, self._evidence.provenance)

    def evidence(self) -> Evidence:
        """What another report needs to show this evaluation."""
        return self._evidence

    def document(self) -> Document:
        return experiment_record(self, self._evidence)

    def to_dict(self) -> dict[str, Any]:
        evidence = self._evidence
        threshold: dict[str, Any] | None = None
        if isinstance(cut := self.threshold, Threshold):
            threshold = {"value": cut.value, "goal": cut.goal, "reused_rows": self.reused_rows}
        elif cut is not None:
            threshold = {"value": cut}
        replies = [
            {"id": row_id, "reply": kind.reply(position)}
            for kind in (evidence.missed, evidence.false_alarms)
            for row_id, position in zip(
                kind.ids(_IDS_SAVED), kind.positions[:_IDS_SAVED].tolist(), strict=True
            )
            if position in kind.replies
        ]
        provenance = evidence.provenance.to_dict()
        provenance["data"] |= {"split": self.split, "predictions_sha256": evidence.predictions_sha256}
        return {
            "report": "evaluation",
            "name": self.name,
            "base_rate": asdict(self.base_rate.as_shown()),
            **Scorecard.to_dict(self),
            **designs.saved(self),
            "reliability": list(map(asdict, self.reliability)),
            "all_normal": self.all_normal.to_dict(),
            "baseline": self.baseline.to_dict() if self.baseline else None,
            "grouped_by": self.grouped_by,
            "groups": _saved(self.groups, self.group_names()),
            "group_names": self._group_names_are(),
            "periods": _saved(self.periods, {name: str(name) for name in self.periods}),
            "missed": evidence.missed.ids(_IDS_SAVED),
            "false_alarms": evidence.false_alarms.ids(_IDS_SAVED),
            "judge": self.judge,
            "odd_periods": list(map(asdict, self.odd_periods)),
            "unanswered_causes": dict(self.unanswered_causes),
            "replies": replies,
            "audit": self.audit.to_dict() if self.audit else None,
            "limits": self.limits,
            "next_step": self.next_step,
            "threshold": threshold,
            **provenance,
        }


def _saved(cards: Scorecards, names: Mapping[Hashable, str]) -> list[dict[str, Any]]:
    """Past the foremost, only the counts."""
    foremost = set(cards.foremost(_GROUPS_SAVED))
    return [
        {"name": names[name], **(cards[name].to_dict() if name in foremost else counts)}
        for name, counts in cards.counts().items()
    ]
