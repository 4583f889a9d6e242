"""Ranks from the tests between all pairs of judges. Those that no test tells apart share one."""

from collections.abc import Mapping
from dataclasses import replace

from amlfast.scoring.statistics import significance
from amlfast.scoring.statistics.paired import A_BETTER, B_BETTER, Difference

Pair = tuple[str, str]


def corrected(tests: Mapping[Pair, Difference], level: float) -> dict[Pair, Difference]:
    """The differences in a figure for which more is better, with Holm's correction over all pairs."""
    p_values = {pair: each.p_value for pair, each in tests.items() if each.p_value is not None}
    found = dict(tests)
    for pair, p in zip(p_values, significance.holm(list(p_values.values())), strict=True):
        claim = A_BETTER if tests[pair].is_positive else B_BETTER
        found[pair] = replace(tests[pair], p_adjusted=p, verdict=significance.verdict(p, level, claim))
    return found


def clearly_better(name: str, tests: Mapping[Pair, Difference]) -> list[str]:
    """The judges that beat this one."""
    beaten_by = {A_BETTER: 0, B_BETTER: 1}
    winners = (
        pair[beaten_by[each.verdict]]
        for pair, each in tests.items()
        if name in pair and each.verdict in beaten_by
    )
    return [winner for winner in winners if winner != name]


def reversed_difference(difference: Difference) -> Difference:
    """Judge b's figure minus judge a's."""
    value, low, high = (
        None if each is None else -each for each in (difference.value, difference.high, difference.low)
    )
    verdict = {A_BETTER: B_BETTER, B_BETTER: A_BETTER}.get(difference.verdict, difference.verdict)
    return replace(
        difference,
        value=value,
        low=low,
        high=high,
        only_a=difference.only_b,
        only_b=difference.only_a,
        verdict=verdict,
    )
