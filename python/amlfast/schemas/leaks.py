"""Telling from a few hundred rows that a column gives the label away."""

from collections import Counter
from collections.abc import Hashable, Sequence

_BALANCED_ACCURACY = 0.98
# Rarer values count as one, so that an id tells nothing, but a note that only fraud has does.
_COMMON = 3
_RARE = object()


def reveals(values: Sequence[Hashable], labels: Sequence[int]) -> bool:
    """Whether knowing the value all but settles the label, which is 0 or 1."""
    counts, sizes = Counter(values), Counter(labels)
    if len(sizes) < 2:
        return False
    pooled = [value if counts[value] >= _COMMON else _RARE for value in values]
    pairs = Counter(zip(pooled, labels, strict=True))
    right = sum(max(pairs[value, label] / sizes[label] for label in sizes) for value in set(pooled))
    return right / 2 >= _BALANCED_ACCURACY
