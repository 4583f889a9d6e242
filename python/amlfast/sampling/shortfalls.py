"""Refusing a draw that lacks a class, and warning of one that has fewer rows than were asked for."""

from amlfast.engine.plan import CLASSES
from amlfast.errors import DataError, ShortClassWarning, warn
from amlfast.messages import Message, Option
from amlfast.sampling.design import TYPOLOGY, Coverage, Design, RowCounts
from amlfast.sampling.rows import LABELS
from amlfast.scan.dataset import Dataset
from amlfast.wording import counted, quoted

_STRATA_SHOWN = 8


def _which(design: Design, coverage: Coverage) -> Message:
    """What follows "rows", to say that some were left out."""
    return Message.join(
        " and",
        [
            Message(" that pass {where}") if design.where else "",
            Message(" outside {exclude}") if coverage.excluded else "",
        ],
    )


def require_rows(dataset: Dataset, design: Design, coverage: Coverage) -> None:
    eligible = coverage.eligible
    facts = {"name": dataset.name, "which": _which(design, coverage), "population": dataset.population}
    if design.unlabelled and not eligible.unlabelled:
        raise DataError(
            Message(
                "{name} has no unlabelled rows{which}, so {unlabelled} can draw none. It has {population}. "
                "If some label means that nobody looked, name it with {option}.",
                option=Option("unlabelled_label"),
                **facts,
            )
        )
    if not design.unlabelled and not (eligible.positives and eligible.negatives):
        lacking = "suspicious" if eligible.negatives else "normal" if eligible.positives else "valid"
        raise DataError(
            Message(
                "{name} has no {lacking} rows{which}, so no balanced sample can be drawn. "
                "It has {population}.",
                lacking=lacking,
                **facts,
            )
        )


def warn_if_short(
    dataset: Dataset, design: Design, coverage: Coverage, wanted: RowCounts, drawn: RowCounts
) -> None:
    """`wanted` is for each stratum."""
    if dataset.layout.plan.label is None and not dataset.population.rows:
        message = Message(
            "{name} has no column that is plainly the label, so all its rows count as unlabelled. "
            "If it has one, name it with {label}.",
            name=dataset.name,
        )
        warn(ShortClassWarning(message))
        wanted = RowCounts(unlabelled=wanted.unlabelled)
    if design.is_stratified:
        _warn_of_short_strata(dataset.name, design, coverage, wanted)
    elif drawn != wanted:
        eligible = coverage.eligible
        warn(
            ShortClassWarning(
                Message(
                    "{name} has only {positives} and {negatives}{which}, so the sample has "
                    "{has}, not {wanted}.",
                    name=dataset.name,
                    positives=counted(eligible.positives, "suspicious row"),
                    negatives=counted(eligible.negatives, "normal row"),
                    which=_which(design, coverage),
                    has=f"{drawn.positives:,} and {drawn.negatives:,}",
                    wanted=f"{wanted.positives:,} and {wanted.negatives:,}",
                )
            )
        )


def _warn_of_short_strata(name: str, design: Design, coverage: Coverage, wanted: RowCounts) -> None:
    short = []
    for stratum, counts in coverage.strata.items():
        # No typology has rows of both classes, and a band of a review is often all labelled or all not.
        least = 1 if design.by == TYPOLOGY or (design.unlabelled and counts != RowCounts()) else 0
        few = [each for each in CLASSES if least <= counts.of_class(each) < wanted.of_class(each)]
        if lacks := ", ".join(f"{counts.of_class(each):,} {LABELS[each]}" for each in few):
            short.append(f"{quoted(stratum)} has {lacks}")
    if short:
        more = f"; and {len(short) - _STRATA_SHOWN:,} more" if len(short) > _STRATA_SHOWN else ""
        warn(
            ShortClassWarning(
                f"{name}: some strata have fewer rows of a class than were asked for, so the sample has "
                f"all of those. {'; '.join(short[:_STRATA_SHOWN])}{more}."
            )
        )
