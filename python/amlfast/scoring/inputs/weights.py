"""Finding the weights of some rows: in a sample's manifest, or in a table's own columns."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from amlfast import limits
from amlfast.arguments import whole_number, wrong_value
from amlfast.engine.plan import NEGATIVE, POSITIVE, UNLABELLED
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message, Option
from amlfast.options import ReadOptions
from amlfast.reports.masking import Mask, public
from amlfast.sampling.design import WHOLE, RowCounts
from amlfast.sampling.sample import LABELS
from amlfast.scan.keys import key_value
from amlfast.schemas.names import folded
from amlfast.scoring.inputs.answers import label_codes, read_scores
from amlfast.scoring.inputs.divisions import Categories
from amlfast.scoring.inputs.opening import open_truth
from amlfast.scoring.inputs.pools import NO_POOL, Pools
from amlfast.scoring.inputs.predictions import in_place, line_up
from amlfast.scoring.inputs.rows import UNANSWERED, Floats, Integers
from amlfast.scoring.inputs.tables import OWN_COLUMNS, Values, cells, column
from amlfast.scoring.inputs.truth import Sampled, Truth
from amlfast.wording import counted, quoted


@dataclass(frozen=True)
class Weighting:
    """The options that bear on it, as they were given."""

    labels: object = None
    weights: object = None
    strata: object = None


@contextlib.contextmanager
def open_weighted(
    given: Any, options: ReadOptions, weighting: Weighting, *, needs_time: bool = False
) -> Iterator[Truth]:
    """As `open_truth`, with the rows' `pools` if they are weighted."""
    with open_truth(given, options, needs_time=needs_time) as truth:
        if truth is not given:
            if isinstance(truth, Sampled):
                truth.pools = _of_sample(truth, weighting, options)
            else:
                truth.pools = _of_table(truth, weighting)
        yield truth


def _of_sample(truth: Sampled, weighting: Weighting, options: ReadOptions) -> Pools | None:
    if weighting.weights is not None or weighting.strata is not None:
        raise OptionError(Message("A sample knows its own weights. Leave out {weights} and {strata}."))
    sample, drawn_as = truth.sample, truth.classes
    populations = {
        name: counts + sample.excluded.get(name, RowCounts()) for name, counts in sample.strata.items()
    }
    if weighting.labels is not None:
        _review(truth, weighting.labels, options)
    elif (drawn_as == UNLABELLED).all():
        raise OptionError(
            Message("No row of the sample has a label. Give the reviewers' answers as {labels}.")
        )
    elif sample.by is None:
        return None
    else:
        populations = {name: replace(counts, unlabelled=0) for name, counts in populations.items()}
    numbers = {name: number for number, name in enumerate(populations)}
    strata = np.array([numbers[name] for name in sample.row_strata])
    return Pools.of(populations, truth.strata_mask, strata, drawn_as, truth.classes)


def _review(truth: Sampled, given: object, options: ReadOptions) -> None:
    """Give the unlabelled rows their reviewers' labels. A row that had a label keeps it."""
    is_open = truth.classes == UNLABELLED
    if not is_open.any():
        raise OptionError(
            Message("{labels} is for the rows that {unlabelled} draws, and the sample has none.")
        )
    read = line_up(given, truth, "labels", options, answers="label")
    if not isinstance(read.predicted, list | np.ndarray):
        raise OptionError(
            f'{read.origin} needs a column "label" or "predicted" with the reviewers\' answers.'
        )
    words = [
        None if isinstance(each, str) and each == LABELS[UNLABELLED] else each
        for each in cells(read.predicted)
    ]
    codes = in_place(read, label_codes(words, read.origin, options), UNANSWERED)
    if not (is_answered := is_open & (codes != UNANSWERED)).any():
        raise DataError(
            f"{read.origin} labels none of the sample's {counted(int(is_open.sum()), 'unlabelled row')}. "
            'Fill in its column "label", or "predicted" if it has no such column.'
        )
    truth.relabel(np.where(is_answered, codes, truth.classes), read.files)


def _of_table(truth: Truth, weighting: Weighting) -> Pools | None:
    if weighting.labels is not None:
        raise OptionError(Message("{labels} needs a sample that was drawn with {unlabelled}."))
    if weighting.weights is False:
        return None
    weights = _own_weights(truth) if weighting.weights is None else weighting.weights
    given = "stratum" if weighting.strata is None and truth.find("stratum") is not None else weighting.strata
    if weights is None and given is None:
        return None
    if weights is None or (given is None and isinstance(weights, Mapping)):
        raise OptionError(
            Message(
                "{origin} needs {strata} together with {weights}: a column of what each row stands for, or "
                'each stratum\'s (suspicious, normal) rows in the population, as in {{"web": (40, 90000)}}. '
                "If every row had the same chance to be drawn, pass {weights:False}.",
                origin=truth.origin,
            )
        )
    names, strata = _read_strata(given, truth)
    mask = public if given is None else truth.group_mask(given)
    if isinstance(weights, Mapping):
        return _from_populations(weights, names, mask, strata, truth.classes)
    pools = _from_weights(_read_weights(weights, truth), names, mask, strata, truth.classes)
    return pools if given is not None else replace(pools, are_counted=False)


def _own_weights(truth: Truth) -> str | None:
    """The table's column of weights. Beside other features, "weight" may as well be a parcel's."""
    if truth.find("sample_weight") is not None:
        return "sample_weight"
    if truth.find("weight") is None:
        return None
    if truth.find("stratum") is not None or {folded(name) for name in truth.names} <= {
        *OWN_COLUMNS,
        "weight",
    }:
        return "weight"
    raise OptionError(
        Message(
            '{origin} has a column "weight". If that is how many rows each stands for, pass '
            '{weights:"weight"}, and otherwise {weights:False}.',
            origin=truth.origin,
        )
    )


def _values(given: object, truth: Truth, option: str) -> Values:
    if isinstance(given, str):
        return truth.values(truth.need(given, f"for {option}"))
    values = column(given, option)
    truth.check_order(given, values, option)
    return values


def _read_strata(given: object, truth: Truth) -> tuple[list[str], Integers]:
    """Their names, and each row's place among those."""
    if given is None:
        return [WHOLE], np.zeros(len(truth), np.int64)
    found = Categories.of_values(_values(given, truth, "strata"), "text")
    assert not isinstance(found.keys, str)
    used = np.unique(found.keys[truth.classes < UNLABELLED])
    if len(used) > limits.STRATA:
        raise OptionError(
            Message(
                "{strata} gives more than the limit of {limit:,}. Merge some of them.", limit=limits.STRATA
            )
        )
    places = np.minimum(np.searchsorted(used, found.keys), max(len(used) - 1, 0))
    return [str(found.values[key]) for key in used.tolist()], places


def _read_weights(given: object, truth: Truth) -> Floats:
    values = _values(given, truth, "weights")
    weights = read_scores(values, truth.origin, noun="weight")
    if len(wrong := np.flatnonzero(~((weights > 1e-100) & (weights < 1e100)) & (truth.classes < UNLABELLED))):
        raise DataError(
            Message(
                "{origin}, row {row:,}: the weight {value} is not a number above 0. Give every row the count "
                "of rows that it stands for. If these are no sampling weights, pass {weights:False}.",
                origin=truth.origin,
                row=wrong[0] + 1,
                value=quoted(str(values[wrong[0]])),
            )
        )
    if len(np.unique(weights)) > limits.DISTINCT_WEIGHTS:
        raise DataError(
            f"There are more than {limits.DISTINCT_WEIGHTS:,} different weights, which is the limit. Round "
            "them to three digits."
        )
    return weights


def _from_weights(
    weights: Floats, names: list[str], mask: Mask, strata: Integers, classes: Integers
) -> Pools:
    """Weights that differ by more than a factor of 2 go to different pools, and so get a phantom each."""
    scored = np.flatnonzero(classes < UNLABELLED)
    own = weights[scored]
    keys = np.column_stack([strata[scored], classes[scored], np.floor(np.log2(own)).astype(np.int64)])
    pools, numbers = np.unique(keys, axis=0, return_inverse=True)
    sizes = np.bincount(numbers, own).astype(float)
    members, relative = np.full(len(classes), NO_POOL), np.ones(len(classes))
    members[scored], relative[scored] = numbers, (own * (np.bincount(numbers) / sizes)[numbers]).round(9)
    # Only if a stratum's rows of a class all weigh the same can its size have been counted.
    are_counted = len(np.unique(pools[:, :2], axis=0)) == len(pools) and bool((relative == 1).all())
    return Pools(names, mask, pools[:, 0], pools[:, 1], sizes, members, classes, relative, are_counted)


def _from_populations(
    given: Mapping[Any, Any], names: list[str], mask: Mask, strata: Integers, classes: Integers
) -> Pools:
    populations = {str(key_value(name)): _row_counts(counts) for name, counts in given.items()}
    populations = dict.fromkeys(names, RowCounts()) | populations
    for verdict in (POSITIVE, NEGATIVE):
        for name, rows in zip(names, np.bincount(strata[classes == verdict]).tolist(), strict=False):
            if rows > (size := populations[name].of_class(verdict)):
                raise DataError(
                    Message(
                        "The stratum {name} has {rows}, but {option} gives it {size:,} in the population. "
                        "Give each stratum's (suspicious, normal) counts.",
                        name=quoted(name),
                        rows=counted(rows, f"{LABELS[verdict]} row"),
                        option=Option("weights"),
                        size=size,
                    )
                )
    return Pools.of(populations, mask, strata, classes, classes)


def _row_counts(given: object) -> RowCounts:
    if isinstance(given, RowCounts):
        return RowCounts(given.positives, given.negatives)
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise wrong_value("weights", "a pair of counts (suspicious, normal) for each stratum", given)
    return RowCounts(*(whole_number("weights", count, 0) for count in given))
