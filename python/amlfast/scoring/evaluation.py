"""`evaluate`: score one judge."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from amlfast.errors import OptionError
from amlfast.reports.document import Document
from amlfast.reports.report import Report
from amlfast.sampling.sample import LABELS
from amlfast.scoring.advice import next_step
from amlfast.scoring.answers import CLEARED, FLAGGED, UNANSWERED, Codes
from amlfast.scoring.baselines import line_up_rival
from amlfast.scoring.bootstrap import Floats
from amlfast.scoring.groups import GroupScorecard, read_groups, score_groups
from amlfast.scoring.leakage import Leakage, read_audit
from amlfast.scoring.options import Options, ScoreKeywords, provenance, versions
from amlfast.scoring.paired import Differences, differences
from amlfast.scoring.predictions import digest, line_up, own_columns
from amlfast.scoring.record import experiment_record
from amlfast.scoring.scorecard import Scorecard, all_normal, score
from amlfast.scoring.thresholds import Threshold, read_threshold
from amlfast.scoring.truth import BaseRate, Truth, read_truth
from amlfast.splitting.result import Split

_IDS_SAVED = 1000


@dataclass(frozen=True, kw_only=True)
class Baseline(Scorecard):
    name: str
    gap: Differences
    """The model's rates minus the baseline's: the model is judge a."""

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **super().to_dict(), "gap": self.gap.to_dict()}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Report, Scorecard):
    name: str
    split: str | None
    audit: Leakage | None
    base_rate: BaseRate
    all_normal: Scorecard
    baseline: Baseline | None
    groups: dict[Any, GroupScorecard]
    grouped_by: str | None
    threshold: Threshold | float | None
    reused_rows: int
    """Rows that also helped to choose the threshold."""
    truth: Truth
    answers: Codes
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

    @cached_property
    def next_step(self) -> str:
        """The one thing that these figures most call for."""
        return next_step(self)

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


def evaluate(
    sample: Any,
    predictions: Any = None,
    *,
    scores: Any = None,
    groups: Any = None,
    base_rate: float | None = None,
    baseline: Any = None,
    threshold: Any = None,
    name: str | None = None,
    split: str | Split | None = None,
    audit: Any = None,
    **keywords: Unpack[ScoreKeywords],
) -> Evaluation:
    """Score a judge's answers, with an interval for every figure.

    `sample` is a `Sample`, the path of a saved one, the true labels, or records with `label` and `predicted`.
    `predictions`, `scores` and `baseline` are each a sequence in the same order, a mapping from id, a data
    frame, a function of a row, or a JSON, JSON Lines or CSV file with `id`, `predicted` and perhaps `score`.
    `baseline` may also be a profile, or its saved .json: that stands for its best one-column rule.
    `groups` is a column's name or one value per row. `base_rate` replaces the one that the sample scanned.
    `threshold`, from `choose_threshold` or a number, flags the rows whose score is at least that.
    `name` and `split` describe the model and the split in the report; `split` may be what `split` gave.
    `audit` is what `audit` gave, or its saved .json. It goes into the report, and names the split too.
    """
    options = Options.of(keywords)
    bootstrap, vocabulary, encoding = options.bootstrap, options.vocabulary, options.encoding
    truth = read_truth(sample, vocabulary, encoding)
    rate = truth.base_rate(base_rate)
    cut = None if threshold is None else read_threshold(threshold)

    said = own_columns(truth) if predictions is None else line_up(predictions, truth, "predictions", encoding)
    scored = said if scores is None else line_up(scores, truth, "scores", encoding)
    if scored is None or (said is None and cut is None):
        raise OptionError(
            'There are no answers. Give predictions, a column "predicted" beside "label", '
            "or scores with threshold=."
        )
    values = scored.read_scores(or_predicted=scores is not None or cut is not None)
    said, reused = said or scored, 0
    files = [*truth.files, *said.files, *scored.files]
    if cut is None:
        answers = said.read_answers(vocabulary)
    else:
        assert values is not None
        if isinstance(cut, Threshold):
            reused = cut.reused_rows(truth, values)
            files += cut.protected_paths
        flagged = values >= (cut.value if isinstance(cut, Threshold) else cut)
        answers = np.where(np.isnan(values), UNANSWERED, flagged).astype(np.int8)

    rival = None
    if baseline is not None:
        rule = line_up_rival(baseline, truth, "baseline", encoding)
        rule_answers = rule.read_answers(vocabulary)
        rival = Baseline(
            **score(truth.labels, rule_answers, rule.read_scores(), rate.value, bootstrap).parts(),
            name=rule.name or "Baseline",
            gap=differences(truth.labels, answers, rule_answers, bootstrap)[0],
        )
        files += rule.files

    leakage = None if audit is None else read_audit(audit, truth)
    if isinstance(split, Split):
        files += split.protected_paths
        split = split.summary
    if leakage:
        files += leakage.files
        split = split or leakage.split

    card = score(truth.labels, answers, values, rate.value, bootstrap)
    return Evaluation(
        **card.parts(),
        name=str(name or said.name or "Model"),
        split=None if split is None else str(split),
        audit=leakage,
        base_rate=rate,
        all_normal=all_normal(card.positives, card.negatives, rate.value),
        baseline=rival,
        groups={}
        if groups is None
        else score_groups(read_groups(groups, truth), truth.labels, answers, values, rate.value, bootstrap),
        grouped_by=groups if isinstance(groups, str) else None,
        threshold=cut,
        reused_rows=reused,
        truth=truth,
        answers=answers,
        scores=values,
        options=options,
        protected_paths=files,
    )
