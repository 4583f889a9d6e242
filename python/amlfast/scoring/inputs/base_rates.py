"""The share of positives in the population that some labelled rows stand for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from amlfast.arguments import between, wrong_value
from amlfast.engine.plan import NEGATIVE, POSITIVE
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.sampling.sample import Sample
from amlfast.scan.origins import shown_name
from amlfast.scan.result import Population
from amlfast.schemas.sidecar import sidecar_of
from amlfast.scoring.inputs.pools import Pools
from amlfast.scoring.inputs.truth import Scanned, Truth
from amlfast.wording import counted, number, percent

GivenRate = float | Literal["observed"] | None


@dataclass(frozen=True)
class Filter:
    """The rows of a source by class, and by whether they pass the `where` of a sample.

    Attributes:
        passed_positives: The suspicious rows that pass. It is an estimate if a review labelled some.
        passed_negatives: The normal rows that do.
        cleared_positives: The suspicious rows that do not.
        cleared_negatives: The normal rows that do not.
        cleared_unlabelled: The rows with no label that do not.

    Example:
        >>> amlfast.evaluate(alerts, answers).base_rate.behind.cleared_positives
    """

    passed_positives: float
    passed_negatives: float
    cleared_positives: float
    cleared_negatives: float
    cleared_unlabelled: int


@dataclass(frozen=True)
class BaseRate:
    """The share of positives in the population.

    Attributes:
        value: The share, or None if it is unknown.
        source: Where it came from, or why it is unknown.
        scanned: Whether it is that of the source that a sample was drawn from.
        observed: Whether the scored rows are the population, so that it is their own.
        estimated: Whether it comes from weighted rows, so that the intervals allow for its own error.
        behind: For a sample drawn with `where`, what the filter does. `value` is then the share among the
            rows that pass.

    Example:
        >>> amlfast.evaluate(drawn, answers).base_rate.source
    """

    value: float | None
    source: str
    scanned: bool = False
    observed: bool = False
    estimated: bool = False
    behind: Filter | None = None

    def as_shown(self) -> BaseRate:
        """For a report. `source` may end in the name of a sample's source."""
        counts, word, name = self.source.partition(" in ")
        return replace(self, source=counts + word + shown_name(name))


def check_base_rate(given: GivenRate, truth: Truth) -> None:
    """Refuse before the scan what would be refused after it."""
    if isinstance(given, str) and given != "observed":
        raise wrong_value("base_rate", 'a number above 0 and below 1, or "observed"', given)
    if given == "observed" and truth.sample is not None:
        raise OptionError(
            Message("A sample is no population. Leave out {base_rate}, and its source's is used.")
        )
    if given not in (None, "observed"):
        between("base_rate", given, 0, 1)
        if truth.sample is not None and truth.sample.where and truth.sample.population.unlabelled:
            raise OptionError(
                Message(
                    "{base_rate} is the share before the filter, and with unlabelled rows nobody knows how "
                    "many cases pass it. Leave it out. If rows that pass lack labels, draw some with "
                    "{unlabelled}, and give their review as {labels}."
                )
            )


def find_base_rate(given: GivenRate, truth: Truth, positives: int, rows: int) -> BaseRate:
    """Once the rows have been counted."""
    if given is not None and given != "observed":
        if truth.sample is not None and truth.sample.where:
            return _given_behind_filter(float(given), truth.sample)
        return BaseRate(float(given), "given by the caller")
    if truth.sample is not None:
        return _of_sample(truth.sample, truth.pools)
    if truth.pools is not None:
        return _of_weights(truth, truth.pools)
    observed = BaseRate(positives / rows, f"observed: {positives:,} of {counted(rows, 'row')}", observed=True)
    if isinstance(truth, Scanned):
        whole = truth.dataset.population
        doubt = _doubt(whole)
        if given and (whole.unlabelled or whole.rebalanced):
            raise OptionError(
                Message(
                    "{name} {doubt}, so its rows are no population. Give {base_rate} as a number, or leave "
                    "it out.",
                    name=truth.origin,
                    doubt=doubt,
                )
            )
        if doubt and not given:
            return BaseRate(None, f"the source {doubt}")
        if sidecar_of(truth.dataset.shards):
            return observed
    return observed if given else BaseRate(None, "nothing says that these rows are the population")


def _of_sample(sample: Sample, pools: Pools | None) -> BaseRate:
    """Rows that `exclude` left out still belong to the population."""
    whole, cleared, name = sample.population, sample.filtered, source_name(sample.manifest)
    positives: float = whole.positives - cleared.positives
    negatives: float = whole.negatives - cleared.negatives
    unlabelled, which = whole.unlabelled - cleared.unlabelled, " that pass the filter" if sample.where else ""
    if pools is not None and pools.has_review:
        positives, negatives = (float(pools.masses(verdict).sum()) for verdict in (POSITIVE, NEGATIVE))
        if pools.lacks_review:
            return BaseRate(None, "no unlabelled row of a stratum was reviewed")
        if not (positives and negatives):
            return BaseRate(None, "neither the source nor the review shows rows of both classes")
        rows = counted(round(positives + negatives), "valid row")
        rate = BaseRate(
            None, f"estimated from the review: {positives:,.0f} of {rows}{which} in {name}", estimated=True
        )
    elif unlabelled:
        passed = replace(whole, positives=round(positives), negatives=round(negatives), unlabelled=unlabelled)
        return BaseRate(
            None, f"the sample's source{', behind the filter,' if which else ''} {_doubt(passed)}"
        )
    else:
        rows = counted(round(positives + negatives), "valid row")
        rate = BaseRate(None, f"scanned: {positives:,} of {rows}{which} in {name}", scanned=True)
    if (whole.rebalanced or not whole.unlabelled) and (doubt := _doubt(replace(whole, unlabelled=0))):
        return BaseRate(None, f"the sample's source {doubt}")
    behind = Filter(positives, negatives, cleared.positives, cleared.negatives, cleared.unlabelled)
    return replace(rate, value=positives / (positives + negatives), behind=behind if sample.where else None)


def _given_behind_filter(given: float, sample: Sample) -> BaseRate:
    """As if the source had that base rate, and the filter passed the same share of each class."""
    whole, cleared = sample.population, sample.filtered
    positive, negative = given * whole.rows / whole.positives, (1 - given) * whole.rows / whole.negatives
    positives = positive * (whole.positives - cleared.positives)
    negatives = negative * (whole.negatives - cleared.negatives)
    return BaseRate(
        positives / (positives + negatives),
        f"among the rows that pass the filter, from the {percent(given)} of all rows that the caller gave",
        behind=Filter(positives, negatives, positive * cleared.positives, negative * cleared.negatives, 0),
    )


def _of_weights(truth: Truth, pools: Pools) -> BaseRate:
    positives, negatives = (float(pools.masses(verdict).sum()) for verdict in (POSITIVE, NEGATIVE))
    if isinstance(truth, Scanned) and truth.dataset.population.unlabelled:
        return BaseRate(None, f"the source {_doubt(truth.dataset.population)}")
    if not (positives and negatives):
        return BaseRate(None, "the weights are those of one class")
    if math.isclose(positives, negatives, rel_tol=1e-3):
        return BaseRate(None, "the weights make both classes the same size, as those for training do")
    source = f"from the weights: {number(positives)} of {number(positives + negatives)}"
    return BaseRate(positives / (positives + negatives), source, estimated=pools.is_estimated)


def _doubt(whole: Population) -> str | None:
    """Why the class mix of a source is not that of a population, if there is a reason."""
    if whole.unlabelled:
        share = percent(whole.unlabelled / (whole.unlabelled + whole.rows))
        return (
            f"has {counted(whole.unlabelled, 'unlabelled row')} ({share}), and shows the rate only of its "
            f"labelled ones: {percent(whole.positives / whole.rows)}"
        )
    if whole.rebalanced:
        return "is a part that split rebalanced"
    if whole.positives == whole.negatives:
        return "has classes of exactly equal size, as rebalanced rows do"
    return None


def source_name(manifest: Mapping[str, Any]) -> str:
    first, *others = manifest["sources"]
    return str(first["name"]) + (f" and {counted(len(others), 'more file')}" if others else "")
