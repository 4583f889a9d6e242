"""What a report says of a sample that was drawn by strata, behind a filter, or for a review."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from amlfast.messages import Message, Option
from amlfast.reports.document import Block, Paragraph, Section, Table
from amlfast.scoring.results import display
from amlfast.scoring.results.display import share
from amlfast.scoring.results.experiment import Experiment
from amlfast.scoring.results.provenance import Provenance
from amlfast.scoring.statistics.bootstrap import Estimate
from amlfast.scoring.statistics.review import Review, Unlabelled
from amlfast.scoring.statistics.scorecard import ONLY_ALERTS
from amlfast.scoring.statistics.screening import METRICS, EndToEnd
from amlfast.scoring.statistics.sizes import USUAL_FACTOR
from amlfast.scoring.statistics.weighted import Stratum
from amlfast.wording import counted, listed, shortened

_STRATA_SHOWN = 30
_MANY_UNREVIEWED = 0.02
_TO_FILTER = Message(
    "If the judge will work behind a rule or a model, sample its alerts with {where}: the rows that a filter "
    "clears are counted, so far fewer need judging."
)


def _whole(count: float) -> str:
    return f"{count:,.0f}"


def _count(estimate: Estimate) -> str:
    return display.cell(estimate, _whole)


def outcome(result: Experiment) -> str | None:
    """The first sentence, where the counts of rows would mislead."""
    if not (result.has_answers and (result.weighted or result.where)):
        return None
    rows = "Of the rows that pass the filter" if result.where else "Weighted to the population"
    rates = {"suspicious": result.recall, "normal": result.fpr}
    parts = [
        f"{display.cell(each, share)} of {name}" for name, each in rates.items() if display.has_figure(each)
    ]
    answered = "answered " if result.unanswered else ""
    return f"{rows}, it flagged {' and '.join(parts)} {answered}rows." if parts else None


def scope(result: Experiment, provenance: Provenance) -> str:
    """A caption for the judge's own figures."""
    if result.where:
        return "Among the rows that pass the filter"
    if provenance.has_unlabelled:
        return "Only among the rows that have a label: cases among the others are not counted as missed"
    return ""


def of_base_rate(result: Experiment) -> str:
    """What follows "the base rate", if it is not simply that of the source."""
    among = " among the rows that pass the filter" if result.where else ""
    return f"{among}, as estimated," if result.base_rate.estimated else among


def is_plain(result: Experiment) -> bool:
    """Whether the count of false alarms says how well precision is known."""
    return not (result.weighted or result.where)


def findings(result: Experiment) -> list[Block]:
    """For the first screen: the answers that the design was chosen for."""
    sentences = []
    if (together := result.end_to_end) and display.has_figure(together.alerts_saved):
        sentences.append(
            f"Of the filter's {counted(together.alerts, 'alert')}, the judge would clear "
            f"{_count(together.alerts_saved)}, and with them {_count(together.cases_lost)} real cases."
        )
        if display.has_figure(together.recall):
            sentences.append(
                f"Together they find {display.cell(together.recall, share)} of all real cases, and the "
                f"filter alone {display.cell(together.filter_alone.recall, share)}."
            )
    if review := result.unlabelled:
        sentences.append(
            f"Real cases among the {counted(review.rows, 'row')} that had no label: {_count(review.cases)}, "
            f"from {review.found:,} found in a review of {review.reviewed:,}."
        )
    return [Paragraph(" ".join(sentences), prominent=True)] if sentences else []


def _unseen(result: Experiment) -> list[str]:
    """The strata that have a class of which no row was answered or scored."""
    names = result.stratum_names()
    return [names[name] for name, each in result.strata.items() if each.is_unseen]


def _is_vague(result: Experiment) -> bool:
    """Whether precision is open. A heavy stratum leaves it so, however many false alarms the others show."""
    if is_plain(result) or not (result.has_answers and result.population and result.tp):
        return False
    precision = result.population.precision
    return not precision.value or precision.value > USUAL_FACTOR * (precision.low or 0)


def _in_largest(result: Experiment) -> str:
    return " in the largest stratum" if len(result.strata) > 1 else ""


def limits(result: Experiment) -> Iterator[str]:
    if unseen := _unseen(result):
        yield (
            f"Strata with no answered or scored row of a class: {listed(unseen, 5)}. The intervals allow for "
            "any outcome there."
        )
    if (review := result.unlabelled) and result.unreviewed:
        yield (
            f"Not reviewed: {result.unreviewed:,} of the {review.drawn:,} unlabelled rows "
            "drawn. The intervals allow for either class."
        )
    if _is_vague(result):
        yield f"Too few normal rows{_in_largest(result)}: they cannot pin down the alerts per real case."


def mend(result: Experiment) -> str | None:
    """The next step, if the design itself calls for one."""
    review = result.unlabelled
    if review is None and result.unreviewed:
        rows = counted(result.unreviewed, "unlabelled row")
        return str(Message("Have the sample's {rows} reviewed, and give the answers as {labels}.", rows=rows))
    if result.recall.reason == ONLY_ALERTS:
        return str(Message("Draw rows with {unlabelled} and have them reviewed, to learn what is missed."))
    if review and result.unreviewed > _MANY_UNREVIEWED * review.drawn:
        return (
            f"Review the other {counted(result.unreviewed, 'unlabelled row')}. If the review "
            "went in order and stopped, score only that slice of the sample."
        )
    if unseen := _unseen(result):
        return f"Score rows of each class in every stratum. Some are lacking in {listed(unseen, 5)}."
    return None


def more_negatives(result: Experiment) -> str | None:
    if not _is_vague(result):
        return None
    text = Message(
        "Draw more rows with {option}: those{largest} leave precision open.",
        option=Option("unlabelled" if result.unlabelled else "negatives"),
        largest=_in_largest(result) or " here",
    )
    return f"{text}{suggested_filter(result)}"


def suggested_filter(result: Experiment) -> str:
    """A sentence with a space before it, or nothing."""
    return "" if result.where else f" {_TO_FILTER}"


def sections(result: Experiment) -> list[Section]:
    found = []
    if result.end_to_end:
        found.append(Section("Filter and judge together", _together(result.end_to_end)))
    if result.unlabelled:
        found.append(Section("Cases where nobody looked", _review(result.unlabelled, result.stratum_names())))
    if result.strata:
        found.append(Section("Strata", _strata(result.strata, result.stratum_names()), detail=True))
    return found


def _together(figures: EndToEnd) -> list[Block]:
    pairs = {name: (getattr(figures, name), getattr(figures.filter_alone, name)) for name in METRICS}
    rows = [[display.title(name), *map(display.cell, pair)] for name, pair in pairs.items()]
    rows += [
        ["Alerts saved", _count(figures.alerts_saved), "0"],
        ["Real cases lost", _count(figures.cases_lost), "0"],
    ]
    reasons = dict.fromkeys(each.reason for pair in pairs.values() for each in pair if each.reason)
    notes = [
        "The rows that the filter clears were counted, not sampled, so they add no error as to this source.",
        *(f"Where a figure lacks a part, {reason}." for reason in reasons),
    ]
    return [
        Table(["Metric", "Filter, then judge", "Filter alone"], rows, caption="On all rows of the source"),
        Paragraph(" ".join(notes)),
    ]


def _review(review: Unlabelled, names: Mapping[str, str]) -> list[Block]:
    def row(name: str, each: Review) -> list[str]:
        return [shortened(name), *map(_whole, (each.rows, each.reviewed, each.found)), _count(each.cases)]

    largest = sorted(review.by_stratum, key=lambda name: -review.by_stratum[name].rows)[:_STRATA_SHOWN]
    rows = [row(names[name], each) for name, each in review.by_stratum.items() if name in largest]
    if len(review.by_stratum) > 1:
        rows.append(row("All strata", review))
    text = "These are counts in this source, so a stratum that was reviewed whole has no error."
    if display.has_figure(review.missed_share):
        text += (
            f" Beside the {counted(review.known_cases, 'case')} with a label, they are "
            f"{display.cell(review.missed_share, share)} of all cases."
        )
    header = ["Stratum", "Unlabelled", "Reviewed", "Found", "Real cases"]
    return [Table(header, rows, caption=_some(len(largest), len(review.by_stratum))), Paragraph(text)]


def _some(shown: int, strata: int) -> str:
    return f"The largest {shown} of {strata:,} strata" if shown < strata else ""


def _strata(strata: Mapping[str, Stratum], names: Mapping[str, str]) -> list[Block]:
    kinds = {"positives": "Suspicious", "negatives": "Normal"}
    if any(each.population.unlabelled for each in strata.values()):
        kinds["unlabelled"] = "Unlabelled"
    largest = sorted(strata, key=lambda name: -sum(asdict(strata[name].population).values()))[:_STRATA_SHOWN]
    rows = [
        [
            shortened(names[name]),
            *(f"{getattr(each.drawn, kind):,} of {getattr(each.population, kind):,}" for kind in kinds),
        ]
        for name, each in strata.items()
        if name in largest
    ]
    text = (
        "Each cell holds the rows here and those that they stand for. Every rate and ranking figure uses "
        "these weights, also those on this sample only, and counts of rows do not. A rate's interval is for "
        "rows like these, so it stays open in a stratum that was taken whole."
    )
    return [Table(["Stratum", *kinds.values()], rows, caption=_some(len(rows), len(strata))), Paragraph(text)]


def saved(result: Experiment) -> dict[str, Any]:
    names, review = result.stratum_names(), None
    if result.unlabelled:
        review = asdict(result.unlabelled)
        review["by_stratum"] = [{"name": names[name], **each} for name, each in review["by_stratum"].items()]
    return {
        "where": list(result.where),
        "strata": [{"name": names[name], **asdict(each)} for name, each in result.strata.items()],
        "unlabelled": review,
    }
