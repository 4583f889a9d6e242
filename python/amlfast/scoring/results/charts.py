"""The plots of an evaluation."""

from collections.abc import Hashable, Mapping
from operator import attrgetter

import numpy as np

from amlfast.reports.document import IntervalPlot, Line, LinePlot, MatrixPlot, Plot
from amlfast.scoring.results import display
from amlfast.scoring.results.experiment import Experiment
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.scoring.statistics.groups import GroupScorecard
from amlfast.scoring.statistics.rates import Rates, at_base_rate, ratio
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.scoring.statistics.totals import Slice

_CURVE_POINTS = 1000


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
        "Confusion matrix",
        ["Suspicious", "Normal"],
        ["Flagged", "Not flagged", "Unanswered"][:width],
        [[f"{row[at]:,} {name[at]}" for at in range(width)] for row, name in zip(counts, names, strict=True)],
        [[count / max(sum(row), 1) for count in row[:width]] for row in counts],
    )
    return [plot]


def metric_intervals(cards: list[tuple[str, Scorecard]], *, observed: bool) -> list[Plot]:
    def plot(title: str, paths: list[str], limits: tuple[float, float] | None = None) -> IntervalPlot:
        intervals = [
            display.interval(display.title(path), attrgetter(path)(card), name)
            for path in display.measured(cards[0][1], paths)
            for name, card in cards
        ]
        return IntervalPlot(title, intervals, limits=limits)

    plots = []
    if cards[0][1].population:
        plots += [
            plot("Precision and F1 at the base rate", ["population.precision", "population.f1"]),
            plot("Alert volume at the base rate", ["population.alerts_per_10k"]),
        ]
    plots.append(plot("At any base rate", display.PORTABLE, (0, 1)))
    if not observed:
        plots.append(plot("On this sample only", display.ON_SAMPLE, (0, 1)))
    return [each for each in plots if each.intervals]


def slice_intervals(result: Experiment, cards: Mapping[Hashable, GroupScorecard], noun: str) -> list[Plot]:
    """The dashed line is the figure over all rows."""
    needs = {"recall": {"positives"}, "fpr": {"negatives"}}
    return [
        IntervalPlot(
            f"{display.title(path)} by {noun}",
            [
                display.interval(
                    str(name),
                    attrgetter(path)(group),
                    faint=any(few in needs.get(path, {few}) for few in group.few),
                )
                for name, group in cards.items()
            ],
            limits=(0, 1),
            reference=attrgetter(path)(result).value,
            sort=True,
        )
        for path in display.measured(result, [*display.PORTABLE, "sample.alert_rate", "sample.error_rate"])
    ]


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


def curves(result: Experiment, counted: Slice) -> list[Plot]:
    if (curve := counted.curves.get(0)) is None or not curve.has_both_classes:
        return []
    # Evenly along the ROC curve, which keeps the steep start of a lopsided data set.
    along = curve.recall + curve.fpr
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS)))
    tp, fp = curve.tp[kept], curve.fp[kept]
    recall, precision = [0, *curve.recall[kept].tolist()], (tp / (tp + fp)).tolist()
    share = curve.positives / (curve.positives + curve.negatives)
    corners = np.column_stack([curve.fp_above[kept], fp]).ravel() / curve.negatives
    roc = [Line(result.name, [0, *corners.tolist(), 1], np.repeat(recall, 2).tolist())]
    # Drawn in steps, the area under it is the average precision.
    steps = [Line(result.name, np.repeat(recall, 2)[1:-1].tolist(), np.repeat(precision, 2).tolist())]
    if result.recall.value is not None and result.fpr.value is not None:
        roc.append(Line("As answered", [result.fpr.value], [result.recall.value]))
        if result.sample.precision.value is not None:
            steps.append(Line("As answered", [result.recall.value], [result.sample.precision.value]))
    return [
        LinePlot(
            "ROC curve", "False positive rate", "Recall", [*roc, Line("Chance", [0, 1], [0, 1], guide=True)]
        ),
        LinePlot(
            "Precision and recall"
            if result.base_rate.observed
            else "Precision and recall, on this sample only",
            "Recall",
            "Precision",
            [*steps, Line("Chance", [0, 1], [share, share], guide=True)],
        ),
    ]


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
    if result.fp:
        values = ratio("precision", at_base_rate(result.recall.value, result.fpr.value, grid)).tolist()
        lines = [Line("Estimate and interval", grid.tolist(), values, band=(lows, highs))]
    else:
        lines = [Line("Lower bound", grid.tolist(), lows, band=(lows, highs))]
    if own is not None:
        lines.append(Line(f"Base rate {display.percent(own)}", [own, own], [0, 1], guide=True))
    return [LinePlot("Precision against base rate", "Base rate", "Precision", lines, log_x=True)]
