"""Axes fit their data, and all of a plot stays inside its picture."""

import math
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amlfast.reports.axes import fitted
from amlfast.reports.canvas import style_of, text_width
from amlfast.reports.document import Interval, IntervalPlot, Line, LinePlot, MatrixPlot
from amlfast.reports.plots import to_svg


@pytest.mark.parametrize(
    ("values", "options", "ticks"),
    [
        ([0.001, 0.004], {"limits": (0, 1)}, "0.001 0.002 0.003 0.004"),
        ([1, 1], {"limits": (0, 1)}, "0.9 0.92 0.94 0.96 0.98 1"),
        ([-0.3, 0.12], {}, "-0.3 -0.2 -0.1 0 0.1 0.2"),
        ([None, math.nan], {}, "0 0.2 0.4 0.6 0.8 1"),
        ([0, 2.5e6], {}, "0 500,000 1M 1.5M 2M 2.5M"),
        ([0.003, 0.5], {"log": True}, "0.001 0.01 0.1 1"),
        ([0, 20, 3000], {"log": True}, "0 10 100 1,000 10,000"),
    ],
)
def test_ticks(values, options, ticks):
    assert [text for _, text in sorted(fitted(values, **options).ticks.items())] == ticks.split()


def test_a_logarithmic_axis_spaces_powers_evenly():
    axis = fitted([0, 1, 1000], log=True)
    assert [axis.share(value) for value in (0, 1, 10, 100, 1000)] == [0, 0.25, 0.5, 0.75, 1]


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=4))
def test_an_axis_holds_its_values(values):
    axis = fitted(values)
    slack = (axis.high - axis.low) * 1e-6
    assert axis.low - slack <= min(values) <= max(values) <= axis.high + slack
    assert len(set(axis.ticks.values())) == len(axis.ticks) <= 8


def texts(plot):
    return [each for each in ElementTree.fromstring(to_svg(plot)) if each.tag.endswith("text")]


def test_labels_sort_by_their_numbers():
    labels = ["-2", "-1", "0.25", "0.5", "900", "1,000", "day 9", "Day 10"]
    plot = IntervalPlot("", [Interval(label, None, None, None) for label in sorted(labels)], sort=True)
    assert [each.text for each in texts(plot) if each.get("text-anchor") == "end"] == labels


@pytest.mark.parametrize(
    "name", ["W" * 300, "a long name " * 30, "日本語" * 50, ""], ids=lambda name: name[:5]
)
def test_no_text_is_clipped_and_no_series_is_lost(name):
    names = [f"{name} #{number}" for number in range(12)]
    for plot in (
        IntervalPlot(name, [Interval(name, 1, 0, 2e5, series=each) for each in names], x_label=name),
        LinePlot(name, name, name, [Line(each, [0, 1], [1e-7, 1]) for each in names], log_y=True),
        MatrixPlot(name, names, [name] * 3, [[name] * 3] * 12, [[1] * 3] * 12),
    ):
        size = ElementTree.fromstring(to_svg(plot)).attrib
        shown = texts(plot)
        for text in shown:
            width = text_width(text.text or "")
            left = (
                float(text.get("x")) - width * {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor")]
            )
            assert 0 <= left <= float(size["width"]) - width
            assert 10 <= float(text.get("y")) <= float(size["height"]) - 3
        assert all(any((text.text or "").endswith(f"#{number}") for text in shown) for number in range(12))


def test_series_differ_without_colour():
    styles = [style_of(rank) for rank in range(6)]
    assert len({style.shape for style in styles}) == len({style.dashes for style in styles}) == 6
