"""`choose_threshold`: where to cut a model's scores, and the guard against testing on the same rows."""

import math
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from amlfast.arguments import between
from amlfast.errors import DataError, OptionError, SourceError
from amlfast.messages import Message
from amlfast.scoring.inputs.forms import Judge, Labelled
from amlfast.scoring.inputs.predictions import line_up, own_columns
from amlfast.scoring.inputs.tables import is_path, read_report
from amlfast.scoring.inputs.truth import read_truth
from amlfast.scoring.options import AnswerKeywords, Options
from amlfast.scoring.results import display
from amlfast.scoring.results.threshold import SAVED, Threshold, fingerprint
from amlfast.scoring.statistics.ranking import Curve
from amlfast.scoring.statistics.rates import at_base_rate, ratio
from amlfast.wording import printable


def choose_threshold(
    sample: Labelled,
    scores: Judge | None = None,
    *,
    base_rate: float | None = None,
    min_recall: float | None = None,
    max_alerts_per_10k: float | None = None,
    **keywords: Unpack[AnswerKeywords],
) -> Threshold:
    """Choose a threshold on training or out-of-fold scores, to evaluate on other rows.

    Without a goal, it is the one with the best F1 at the base rate.

    Args:
        sample: The labelled rows: a sample, a file or data frame with a label column, or the labels alone.
        scores: Their scores, in any form that evaluate takes. Default: the column "score".
        base_rate: The share of positives in use. Default: what the sample's scan found.
        min_recall: Choose the fewest alerts that reach this recall.
        max_alerts_per_10k: Choose the best recall within this many alerts in 10,000 rows.

    Example:
        >>> threshold = amlfast.choose_threshold(validation_labels, validation_scores, min_recall=0.8)
        >>> amlfast.evaluate(test_labels, scores=test_scores, threshold=threshold)
    """
    options = Options.of(keywords, AnswerKeywords)
    if min_recall is not None and max_alerts_per_10k is not None:
        raise OptionError(Message("Give {min_recall} or {max_alerts_per_10k}, not both."))
    truth = read_truth(sample, options.vocabulary, options.encoding)
    judged = own_columns(truth) if scores is None else line_up(scores, truth, "scores", options.encoding)
    if judged is None or (values := judged.read_scores(or_predicted=True)) is None:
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
        fingerprint=fingerprint(truth.labels, values),
        blind_ids=() if truth.sample is None else truth.sample.blind_ids,
        protected_paths=[*truth.files, *judged.files],
    )


def read_threshold(given: Any) -> Threshold | float:
    """From a `Threshold`, the .json file that one was saved as, or a number."""
    if isinstance(given, Threshold):
        return given
    if not is_path(given):
        return between("threshold", given, -math.inf, math.inf)
    saved = read_report(given, "threshold")
    try:
        fields = {name: saved[name] for name in SAVED}
        fields |= {
            "value": between("value", saved["value"], -math.inf, math.inf),
            "rows": int(saved["rows"]),
            "blind_ids": list(saved["blind_ids"]),
        }
    except (KeyError, TypeError, ValueError):
        raise SourceError(f"{printable(str(given))} is damaged. Choose the threshold again.") from None
    return Threshold(**fields, protected_paths=[Path(given).expanduser().absolute()])
