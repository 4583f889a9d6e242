"""`choose_threshold`: where to cut a model's scores, and the guard against testing on the same rows."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from amlfast.arguments import between
from amlfast.errors import DataError, OptionError, SourceError
from amlfast.messages import Message
from amlfast.scan.reducer import ForEach
from amlfast.scoring.inputs.base_rates import GivenRate, check_base_rate, find_base_rate
from amlfast.scoring.inputs.documents import read_report
from amlfast.scoring.inputs.forms import Labelled, Predicted
from amlfast.scoring.inputs.predictions import Judge, as_scores, interpret, line_up, own_columns
from amlfast.scoring.inputs.reader import Reader
from amlfast.scoring.inputs.rows import Rows
from amlfast.scoring.inputs.tables import is_path
from amlfast.scoring.inputs.truth import Truth
from amlfast.scoring.inputs.weights import open_weighted
from amlfast.scoring.options import Options, ThresholdKeywords
from amlfast.scoring.passes import Counted, count
from amlfast.scoring.results.provenance import Provenance, digest
from amlfast.scoring.results.threshold import SAVED, Threshold
from amlfast.scoring.statistics.overlap import Marks, rounded
from amlfast.scoring.statistics.ranking import Curve
from amlfast.scoring.statistics.rates import Cells, at_base_rate, ratio
from amlfast.wording import number, printable


def choose_threshold(
    sample: Labelled,
    scores: Predicted | None = None,
    *,
    base_rate: GivenRate = None,
    min_recall: float | None = None,
    max_alerts_per_10k: float | None = None,
    **keywords: Unpack[ThresholdKeywords],
) -> Threshold:
    """Choose a threshold on training or out-of-fold scores, to evaluate on other rows.

    Without a goal, it is the one with the best F1 at the base rate.

    Args:
        sample: The labelled rows: a sample, a file or data frame with a label column, or the labels alone.
        scores: Their scores, in any form that evaluate takes. Default: the column "score".
        base_rate: The share of positives in use. Or "observed", if these rows are the
            population. Default: as for evaluate.
        min_recall: Choose the fewest alerts that reach this recall.
        max_alerts_per_10k: Choose the best recall within this many alerts in 10,000 rows.

    Example:
        >>> threshold = amlfast.choose_threshold(validation_labels, validation_scores, min_recall=0.8)
        >>> amlfast.evaluate(test_labels, scores=test_scores, threshold=threshold)
    """
    options = Options.of(keywords, ThresholdKeywords)
    if min_recall is not None and max_alerts_per_10k is not None:
        raise OptionError(Message("Give {min_recall} or {max_alerts_per_10k}, not both."))
    if min_recall is not None:
        min_recall = between("min_recall", min_recall, 0, 1, closed=True)
    if max_alerts_per_10k is not None:
        max_alerts_per_10k = between("max_alerts_per_10k", max_alerts_per_10k, 0, 10_000, closed=True)
    with open_weighted(sample, options.reading, options.weighting) as truth:
        check_base_rate(base_rate, truth)
        given = own_columns(truth) if scores is None else line_up(scores, truth, "scores", options.reading)
        if given is None:
            raise OptionError('There are no scores. Give them after the labels, or in a column "score".')
        judge = interpret(as_scores(given), options.vocabulary)
        counted = count(truth, Reader(truth.origin, [judge], options.vocabulary), marked=(0,))
    overall = counted.totals.overall
    if not (curve := overall.curves[0]).has_both_classes:
        raise DataError("A threshold needs scored rows of both classes.")
    if overall.has_gap(0):
        raise DataError(
            "A threshold needs scored rows of each class in every stratum. Score more of the sample."
        )
    positives, rows = overall.positives.rows, overall.positives.rows + overall.negatives.rows
    rate = find_base_rate(base_rate, truth, positives, rows).value
    cells = at_base_rate(curve.recall, curve.fpr, rate or positives / rows)
    goal, best = _best(curve, cells, min_recall, max_alerts_per_10k)
    if Provenance.of(truth, options, counted.reader.independent).has_unlabelled:
        goal += " among the rows that have a label"
    metrics = ["recall", "fpr", "alerts_per_10k"] + (["precision", "f1"] if curve.fp[best] else [])
    return Threshold(
        value=float(curve.scores[best]),
        goal=goal,
        base_rate=rate,
        rows=curve.positives + curve.negatives,
        unscored=sum(curve.unscored),
        false_alarms=int(curve.false_alarms[best]),
        fitted={name: float(ratio(name, cells)[best]) for name in metrics},
        fingerprint=_fingerprint(counted.marks[0]),
        blind_ids=() if truth.sample is None else truth.sample.blind_ids,
        protected_paths=[*truth.files, *judge.files],
        _marks=counted.marks[0],
    )


def _best(curve: Curve, cells: Cells, min_recall: float | None, budget: float | None) -> tuple[str, int]:
    """The goal in words, and its place on the curve. Of equals, it is the one with fewest alerts."""
    if min_recall is not None:
        return f"a recall of at least {min_recall:g}", int(np.argmax(curve.recall >= min_recall))
    if budget is None:
        return "the best F1", int(np.argmax(ratio("f1", cells)))
    alerts = ratio("alerts_per_10k", cells)
    if not (affordable := int((alerts <= budget * (1 + 1e-12)).sum())):
        raise DataError(
            f"No threshold finds a positive within {budget:g} alerts per 10,000. "
            f"The least that does is {number(alerts[0])}."
        )
    return f"at most {budget:g} alerts per 10,000", affordable - 1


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
            "_marks": list(map(Marks.from_list, saved.get("marks", ()))),
        }
    except KeyError, TypeError, ValueError, AttributeError, OverflowError:
        raise SourceError(f"{printable(str(given))} is damaged. Choose the threshold again.") from None
    return Threshold(**fields, protected_paths=[Path(given).expanduser().absolute()])


def cut_at(judge: Judge, threshold: Threshold | float) -> Judge:
    if isinstance(threshold, Threshold):
        return replace(
            judge, answers=None, threshold=threshold.value, files=[*judge.files, *threshold.protected_paths]
        )
    return replace(judge, answers=None, threshold=threshold)


def reused_rows(threshold: Threshold | float | None, truth: Truth, counted: Counted, judge: int) -> int:
    """About how many of the counted rows chose the threshold. It raises if all did."""
    if not isinstance(threshold, Threshold):
        return 0
    rows = sum(totals.rows for totals in counted.totals.overall.classes)
    fingerprint = _fingerprint(counted.marks[judge])
    if not threshold.has_marks and rows == threshold.rows + threshold.unscored:
        fingerprint = _fingerprint_of_all(truth, counted.reader, judge)
    blind_ids = () if truth.sample is None else truth.sample.blind_ids
    return threshold.reused_rows(blind_ids, counted.marks[judge], rows, fingerprint)


def _fingerprint(marks: list[Marks]) -> str:
    return digest(*(array for each in marks for array in (each.hashes, each.rows)))


def _fingerprint_of_all(truth: Truth, reader: Reader, judge: int) -> str:
    """That of a threshold which was saved without marks."""
    parts: list[Rows] = []
    truth.run(ForEach(reader.read, parts.append))
    rows = Rows.joined(parts)
    scores = rounded(rows.scores[judge])
    return digest(np.sort(scores[rows.labels]), np.sort(scores[~rows.labels]))
