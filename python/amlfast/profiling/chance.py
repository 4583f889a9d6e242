"""How unlikely it is that a difference in label rates arose by chance."""

import functools
import math


def surprise(part: float, whole: float) -> float:
    """`whole` times the entropy of `part / whole`."""
    rest = whole - part
    return -part * math.log(part / whole) - rest * math.log(rest / whole) if part and rest else 0.0


# The columns of a short file meet the same few counts again and again.
@functools.lru_cache(maxsize=1 << 12)
def evidence(positives: int, rows: int, all_positives: int, all_rows: int) -> float:
    """How much likelier the labels are if these rows have a label rate of their own, as a logarithm."""
    others = surprise(all_positives - positives, all_rows - rows)
    return surprise(all_positives, all_rows) - surprise(positives, rows) - others
