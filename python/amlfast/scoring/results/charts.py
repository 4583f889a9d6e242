"""The plots of an evaluation."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from amlfast.reports.document import IntervalPlot, Line, LinePlot, MatrixPlot, Plot
from amlfast.scoring.results import display, figures
from amlfast.scoring.results.experiment import Experiment
from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate
from amlfast.scoring.statistics.groups import GroupScorecard
from amlfast.scoring.statistics.ranking import Curve
from amlfast.scoring.statistics.rates import Rates, at_base_rate, ratio
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.scoring.statistics.totals import Slice

_CURVE_POINTS = 500
# Below this share of positives, precision gets a logarithmic axis.
_RARE = 0.01


def confusion(result: Scorecard) -> list[Plot]:
    if not result.has_answers:
        return []
    counts = [
        [result.tp, result.fn, result.unanswered_positives],
        [result.fp, result.tn, result.unanswered_negatives],
    ]
    names = [["found", "missed", "unanswered"], ["false alarms", "cleared", "unanswered"]]
    width = 3 if result.unanswered else 2
    plot = MatrixPlot(
        "Confusion matrix, without the weights" if result.weighted else "Confusion matrix",
        ["Suspicious", "Normal"],
        ["Flagged", "Not flagged", "Unanswered"][:width],
        [[f"{row[at]:,} {name[at]}" for at in range(width)] for row, name in zip(counts, names, strict=True)],
        [[count / max(sum(row), 1) for count in row[:width]] for row in counts],
    )
    return [plot]


def found_against_flagged(cards: Sequence[tuple[str, Scorecard]], curves: Sequence[Line] = ()) -> list[Plot]:
    """Each judge's answers as a point with its intervals, among any ROC curves."""
    lines = list(curves)
    for name, card in cards:
        recall, fpr = figures.found(card), figures.flagged(card)
        if recall.value is not None and fpr.value is not None:
            lines.append(
                Line(name, [fpr.value], [recall.value], x_range=_bounds(fpr), y_range=_bounds(recall))
            )
    if not lines:
        return []
    title = "ROC curve" if curves else "Found against falsely flagged"
    return [
        LinePlot(
            f"{title}: the top left is best",
            "Normal rows flagged",
            "Real cases found",
            lines,
            log_x=True,
            percent=True,
        )
    ]


def _bounds(estimate: Estimate) -> tuple[float, float] | None:
    return None if estimate.low is None or estimate.high is None else (estimate.low, estimate.high)


def roc_curves(names: Sequence[str], counted: Slice) -> list[Line]:
    """Those of the judges that have scores. `names` go by their number."""
    lines = []
    for judge, curve in sorted(counted.curves.items()):
        if curve.has_both_classes and not counted.has_gap(judge):
            kept = _thinned(curve)
            corners = np.column_stack([curve.fp_above[kept], curve.fp[kept]]).ravel() / curve.negatives
            recall = np.repeat([0, *curve.recall[kept].tolist()], 2).tolist()
            lines.append(Line(f"{names[judge]}, at each threshold", [0, *corners.tolist(), 1], recall))
    return lines


def _thinned(curve: Curve) -> NDArray[np.intp]:
    """Points evenly along the curve as a logarithmic axis shows it, which keeps its start."""
    along = curve.recall + np.log1p(curve.fp) / np.log1p(curve.negatives)
    return np.unique(np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS)))


def slice_intervals(
    result: Experiment, cards: Mapping[str, GroupScorecard], noun: str, paths: Sequence[str]
) -> list[Plot]:
    """The dashed line is the figure over all rows."""
    needs = {"recall": {"positives"}, "fpr": {"negatives"}}
    plots: list[Plot] = []
    for path in paths:
        intervals = [
            display.interval(name, each, faint=any(few in needs.get(path, {few}) for few in group.few))
            for name, group in cards.items()
            if display.has_figure(each := attrgetter(path)(group))
        ]
        if len(intervals) > 1:
            plots.append(
                IntervalPlot(
                    f"{display.title(path)} by {noun}",
                    intervals,
                    limits=(0, 1),
                    reference=attrgetter(path)(result).value,
                    log_x=path == "fpr",
                    x_label="Dashed: all rows",
                )
            )
    return plots


def reliability(result: Experiment) -> list[Plot]:
    if not (points := result.reliability):
        return []
    line = Line(result.name, [each.mean_score for each in points], [each.positive_share for each in points])
    return [
        LinePlot(
            "Reliability",
            "Mean score",
            "Suspicious share",
            [line, Line("True probabilities", [0, 1], [0, 1], guide=True)],
        )
    ]


def precision_and_recall(result: Experiment, counted: Slice) -> list[Plot]:
    if (curve := counted.curves.get(0)) is None or not curve.has_both_classes or counted.has_gap(0):
        return []
    kept = _thinned(curve)
    recall, precision = [0, *curve.recall[kept].tolist()], (curve.tp / (curve.tp + curve.fp))[kept].tolist()
    share = curve.positives / (curve.positives + curve.negatives)
    # Drawn in steps, the area under it is the average precision.
    lines = [Line(result.name, np.repeat(recall, 2)[1:-1].tolist(), np.repeat(precision, 2).tolist())]
    if result.recall.value is not None and result.sample.precision.value is not None:
        lines.append(Line("As answered", [result.recall.value], [result.sample.precision.value]))
    lines.append(Line("Chance", [0, 1], [share, share], guide=True))
    title = (
        "Precision and recall" if result.base_rate.observed else "Precision and recall, on this sample only"
    )
    return [LinePlot(title, "Recall", "Precision", lines, log_y=share < _RARE)]


def precision_by_base_rate(result: Experiment, counted: Slice, bootstrap: Bootstrap) -> list[Plot]:
    if not result.has_answers:
        return []
    own = result.base_rate.value
    rates = Rates(counted.positives.answers_of(0), counted.negatives.answers_of(0), bootstrap)
    grid = np.geomspace(min(1e-4, (own or 1) / 3), max(0.5, own or 0), 40)
    estimates = [rates.in_population("precision", rate) for rate in grid]
    lows = [each.low for each in estimates if each.low is not None]
    highs = [each.high for each in estimates if each.high is not None]
    if not len(lows) == len(highs) == len(grid):
        return []
    if result.fp and None not in (result.recall.value, result.fpr.value):
        values = ratio("precision", at_base_rate(result.recall.value, result.fpr.value, grid)).tolist()
        lines = [Line("Estimate and interval", grid.tolist(), values, band=(lows, highs))]
    else:
        lines = [Line("Lower bound", grid.tolist(), lows, band=(lows, highs))]
    if own is not None:
        lines.append(
            Line(f"Base rate {display.percent(own)}", [own, own], [min(lows), max(highs)], guide=True)
        )
    return [
        LinePlot(
            "Precision against base rate",
            "Base rate",
            "Precision",
            lines,
            log_x=True,
            log_y=True,
            percent=True,
        )
    ]
