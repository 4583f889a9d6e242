"""The cases among the rows that nobody had labelled, from a review of some in each stratum.

They are a count in this source. So the reviewed rows count as they are, and only the others are drawn.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from amlfast.engine.plan import NEGATIVE, POSITIVE, UNLABELLED
from amlfast.scoring.inputs.pools import Pools
from amlfast.scoring.inputs.rows import Floats
from amlfast.scoring.statistics.bootstrap import Bootstrap, Counts, Estimate, Stream

_NO_REVIEW = "no unlabelled row of a stratum was reviewed, which gives bounds but no estimate"


@dataclass(frozen=True, kw_only=True)
class Review:
    """What a review shows of some unlabelled rows.

    Attributes:
        rows: How many the source has.
        drawn: Those in the sample.
        reviewed: Those of them that got a label. The others may be of either class, which widens the bounds.
        found: The suspicious ones among the reviewed.
        cases: The suspicious ones among all `rows`.

    Example:
        >>> result.unlabelled.by_stratum["under 0.5"].cases.high
    """

    rows: int
    drawn: int
    reviewed: int
    found: int
    cases: Estimate


@dataclass(frozen=True, kw_only=True)
class Unlabelled(Review):
    """The `Review` of all rows that had no label: the cases that were missed where nobody looked.

    Attributes:
        by_stratum: The same for each stratum that has such rows.
        known_cases: The suspicious rows that the source had labelled.
        missed_share: The share of all cases that it had not.

    Example:
        >>> amlfast.evaluate(drawn, scores="risk", labels="reviewed.csv").unlabelled.cases.value
    """

    by_stratum: Mapping[str, Review]
    known_cases: int
    missed_share: Estimate


def review_of(pools: Pools | None, bootstrap: Bootstrap) -> Unlabelled | None:
    if pools is None or not pools.has_review:
        return None
    counts = np.column_stack([pools.rows(verdict) for verdict in (POSITIVE, NEGATIVE, UNLABELLED)])
    by_stratum, lows, highs = {}, np.zeros(bootstrap.draws), np.zeros(bootstrap.draws)
    for pool in np.flatnonzero(pools.drawn_as == UNLABELLED).tolist():
        rows, (found, normal, unknown) = round(pools.sizes[pool]), counts[pool].tolist()
        own = replace(bootstrap, part=pool + 1)
        least, _, spread = own.shares(Counts.of(counts[pool]), Stream.POSITIVES)
        most = (least + spread).clip(0, 1) if found + normal else np.ones(bootstrap.draws)
        rng, undrawn = own.generator(Stream.POSITIVE_MASS), rows - found - normal - unknown
        low, high = found + rng.binomial(undrawn, least), found + unknown + rng.binomial(undrawn, most)
        value = rows * found / (found + normal) if found + normal else None
        by_stratum[pools.names[pools.strata[pool]]] = Review(
            rows=rows,
            drawn=found + normal + unknown,
            reviewed=found + normal,
            found=found,
            cases=_estimate(value, low, high, bootstrap, is_whole=found + normal == rows),
        )
        lows, highs = lows + low, highs + high

    sums = {
        name: sum(getattr(each, name) for each in by_stratum.values())
        for name in ("rows", "drawn", "reviewed", "found")
    }
    known, is_whole = round(pools.sizes[pools.drawn_as == POSITIVE].sum()), sums["reviewed"] == sums["rows"]
    cases = None if pools.lacks_review else sum(each.cases.value or 0 for each in by_stratum.values())
    share = Estimate.undefined("the source labels no case")
    if known:
        value = None if cases is None else cases / (cases + known)
        share = _estimate(value, lows / (lows + known), highs / (highs + known), bootstrap, is_whole=is_whole)
    return Unlabelled(
        **sums,
        cases=_estimate(cases, lows, highs, bootstrap, is_whole=is_whole),
        by_stratum=by_stratum,
        known_cases=known,
        missed_share=share,
    )


def _estimate(
    value: float | None, lows: Floats, highs: Floats, bootstrap: Bootstrap, *, is_whole: bool
) -> Estimate:
    if is_whole and value is not None:
        return Estimate.exact(value)
    found = bootstrap.estimate(value, lows.astype(float), highs.astype(float), _NO_REVIEW)
    if found.low is None and value is not None and bootstrap.phantoms:
        # So few rows were not reviewed that nearly every draw finds the same among them.
        return Estimate(value, min(value, float(lows.min())), max(value, float(highs.max())), 0.0)
    return found
