"""The share of positives in the population that some labelled rows stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from amlfast.arguments import between, wrong_value
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.scan.result import Population
from amlfast.schemas.sidecar import sidecar_of
from amlfast.scoring.inputs.truth import Scanned, Truth
from amlfast.wording import counted, percent

GivenRate = float | Literal["observed"] | None


@dataclass(frozen=True)
class BaseRate:
    """The share of positives in the population.

    Attributes:
        value: The share, or None if it is unknown.
        source: Where it came from, or why it is unknown.
        scanned: Whether it is that of the source that a sample was drawn from.
        observed: Whether the scored rows are the population, so that it is their own.

    Example:
        >>> amlfast.evaluate(drawn, answers).base_rate.source
    """

    value: float | None
    source: str
    scanned: bool = False
    observed: bool = False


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


def find_base_rate(given: GivenRate, truth: Truth, positives: int, rows: int) -> BaseRate:
    """Once the rows have been counted."""
    if given is not None and given != "observed":
        return BaseRate(float(given), "given by the caller")
    if truth.sample is not None:
        whole = truth.sample.population
        if doubt := _doubt(whole):
            return BaseRate(None, f"the sample's source {doubt}")
        source = (
            f"scanned: {whole.positives:,} of {counted(whole.rows, 'valid row')} in "
            f"{source_name(truth.sample.manifest)}"
        )
        return BaseRate(whole.base_rate, source, scanned=True)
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
