"""Ranks from the tests between all pairs of judges. Those that no test tells apart share one."""

from collections.abc import Mapping
from dataclasses import replace

from amlfast import limits
from amlfast.scoring.statistics import significance
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.scoring.statistics.paired import A_BETTER, B_BETTER, Difference

Pair = tuple[str, str]
# A p value is as good as this many draws that fall beyond it.
_DRAWS_IN_A_TAIL = 10


def more_draws(test: Difference, pairs: int, bootstrap: Bootstrap) -> int | None:
    """The draws with which to test again, where a p value is too coarse to survive the correction.

    From 2,000 draws it may be no less than 0.001, and twelve judges would then all tie.
    """
    strictest = (1 - bootstrap.level) / pairs
    needed = min(round(_DRAWS_IN_A_TAIL / strictest), limits.BOOTSTRAP_DRAWS)
    is_coarse = test.p_value is not None and strictest <= test.p_value <= _DRAWS_IN_A_TAIL / bootstrap.draws
    return needed if is_coarse and needed > bootstrap.draws else None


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
