"""`choose_threshold`: where to cut a model's scores, and the guard against testing on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from amlfast.arguments import between
from amlfast.errors import DataError, OptionError, SourceError
from amlfast.reports.document import Block, Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scoring import display
from amlfast.scoring.bootstrap import Floats
from amlfast.scoring.options import AnswerKeywords, Options
from amlfast.scoring.predictions import digest, line_up, own_columns
from amlfast.scoring.ranking import Curve
from amlfast.scoring.rates import at_base_rate, ratio
from amlfast.scoring.tables import is_path, read_report
from amlfast.scoring.truth import Truth, read_truth
from amlfast.wording import counted, printable

FEW_FALSE_ALARMS = 10
"""With fewer false alarms than this, population precision is not known within a factor of about 2."""
_SAVED = (
    "value",
    "goal",
    "base_rate",
    "rows",
    "unscored",
    "false_alarms",
    "fitted",
    "fingerprint",
    "blind_ids",
)


@dataclass(frozen=True, repr=False, kw_only=True)
class Threshold(Report):
    """A row is flagged if its score is at least `value`."""

    value: float
    goal: str
    base_rate: float | None
    rows: int
    unscored: int
    """Rows with no score, which had no part in the choice."""
    false_alarms: int
    fitted: dict[str, float]
    """Metrics on the rows that chose the threshold, which flatter it."""
    fingerprint: str
    blind_ids: Sequence[str] = ()
    protected_paths: Sequence[Path] = ()

    def to_dict(self) -> dict[str, Any]:
        return {"report": "threshold"} | {name: getattr(self, name) for name in _SAVED}

    def document(self) -> Document:
        notes = [
            "These figures come from the rows that chose the threshold, and flatter it. Evaluate "
            "it on others."
        ]
        if self.unscored:
            notes.append(f"Left out for want of a score: {counted(self.unscored, 'row')}.")
        if self.base_rate is None:
            notes.append(
                "The base rate is unknown, so the class mix of these rows stood in for it. If they were "
                "balanced or resampled, choose again with base_rate (--base-rate)."
            )
        if self.false_alarms < FEW_FALSE_ALARMS:
            notes.append(
                f"The choice rests on {counted(self.false_alarms, 'false alarm')}, so precision and alert "
                "volume may be far worse in use. Choose on more negatives if you can."
            )
        where = (
            "these rows' class mix"
            if self.base_rate is None
            else f"a base rate of {display.percent(self.base_rate)}"
        )
        rows = [[display.title(name), display.number(value)] for name, value in self.fitted.items()]
        blocks: list[Block] = [
            Paragraph(f"Flag a row if its score is at least {self.value!r}.", prominent=True),
            Table([], rows, caption=f"Chosen for {self.goal} on {counted(self.rows, 'row')}, at {where}"),
        ]
        return Document("Threshold", [Section("", [*blocks, *map(Paragraph, notes)])])

    def reused_rows(self, truth: Truth, scores: Floats) -> int:
        """How many of these rows are known to have chosen the threshold. All of them is an error."""
        if truth.sample is not None and self.blind_ids:
            reused = len(set(self.blind_ids).intersection(truth.sample.blind_ids))
        else:
            reused = 0
        # Two samples with no row in common may well have the same scores, if those take few values.
        apart = truth.sample is not None and self.blind_ids and not reused
        if reused == len(truth) or (not apart and _fingerprint(truth.labels, scores) == self.fingerprint):
            raise DataError(
                "This threshold was chosen on these very rows, so its scores here would flatter it. "
                "Choose it on training or out-of-fold scores, and evaluate it on other rows."
            )
        return reused


def choose_threshold(
    sample: Any,
    scores: Any = None,
    *,
    base_rate: float | None = None,
    min_recall: float | None = None,
    max_alerts_per_10k: float | None = None,
    **keywords: Unpack[AnswerKeywords],
) -> Threshold:
    """Choose a threshold on training or out-of-fold scores, to pass to `evaluate` with other rows.

    By default it gives the best F1 at the base rate. `min_recall` gives the fewest alerts that reach that
    recall, and `max_alerts_per_10k` the best recall within that budget.
    """
    options = Options.of(keywords, AnswerKeywords)
    if min_recall is not None and max_alerts_per_10k is not None:
        raise OptionError("Give min_recall= or max_alerts_per_10k=, not both.")
    truth = read_truth(sample, options.vocabulary, options.encoding)
    said = own_columns(truth) if scores is None else line_up(scores, truth, "scores", options.encoding)
    if said is None or (values := said.read_scores(or_predicted=True)) is None:
        raise OptionError('There are no scores. Give them after the labels, or in a column "score".')
    curve = Curve.of(truth.labels, values)
    if not curve.has_both_classes:
        raise DataError("A threshold needs scored rows of both classes.")
    rate = truth.base_rate(base_rate).value
    cells = at_base_rate(curve.tp / curve.tp[-1], curve.fp / curve.fp[-1], rate or truth.labels.mean())
    # Of equally good thresholds, argmax takes the first, which raises the fewest alerts.
    if min_recall is not None:
        min_recall = between("min_recall", min_recall, 0, 1, closed=True)
        goal, best = f"a recall of at least {min_recall:g}", np.argmax(curve.tp / curve.tp[-1] >= min_recall)
    elif max_alerts_per_10k is not None:
        budget = between("max_alerts_per_10k", max_alerts_per_10k, 0, 10_000, closed=True)
        alerts = ratio("alerts_per_10k", cells)
        affordable = curve.tp[alerts <= budget * (1 + 1e-12)]
        if not affordable.any():
            raise DataError(
                f"No threshold finds a positive within {budget:g} alerts per 10,000. "
                f"The least that does is {display.number(alerts[np.argmax(curve.tp > 0)])}."
            )
        goal, best = f"at most {budget:g} alerts per 10,000", np.argmax(affordable)
    else:
        goal, best = "the best F1", np.argmax(ratio("f1", cells))
    metrics = ["recall", "fpr", "alerts_per_10k"] + (["precision", "f1"] if curve.fp[best] else [])
    return Threshold(
        value=float(curve.scores[best]),
        goal=goal,
        base_rate=rate,
        rows=len(truth) - sum(curve.unscored),
        unscored=sum(curve.unscored),
        false_alarms=int(curve.fp[best]),
        fitted={name: float(ratio(name, cells)[best]) for name in metrics},
        fingerprint=_fingerprint(truth.labels, values),
        blind_ids=() if truth.sample is None else truth.sample.blind_ids,
        protected_paths=[*truth.files, *said.files],
    )


def read_threshold(given: Any) -> Threshold | float:
    """From a `Threshold`, the .json file that one was saved as, or a number."""
    if isinstance(given, Threshold):
        return given
    if not is_path(given):
        return between("threshold", given, -math.inf, math.inf)
    saved = read_report(given, "threshold")
    try:
        fields = {name: saved[name] for name in _SAVED}
        fields |= {
            "value": between("value", saved["value"], -math.inf, math.inf),
            "rows": int(saved["rows"]),
            "blind_ids": list(saved["blind_ids"]),
        }
    except (KeyError, TypeError, ValueError):
        raise SourceError(f"{printable(str(given))} is damaged. Choose the threshold again.") from None
    return Threshold(**fields, protected_paths=[Path(given).expanduser().absolute()])


def _fingerprint(labels: NDArray[np.bool_], scores: Floats) -> str:
    """The same in any row order, and after the last digits have changed on the way through a file."""
    with np.errstate(over="ignore"):
        rounded = scores.astype(np.float32) + np.float32(0)
    return digest(np.sort(rounded[labels]), np.sort(rounded[~labels]))
