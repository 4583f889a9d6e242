"""How unlikely it is that a difference in label rates arose by chance."""

from typing import Any

import numpy as np


def surprise(part: Any, whole: Any) -> Any:
    """`whole` times the entropy of `part / whole`."""
    return sum(-each * np.log(np.maximum(each, 1) / np.maximum(whole, 1)) for each in (part, whole - part))


def evidence(positives: Any, rows: Any, all_positives: int, all_rows: int) -> Any:
    """How much likelier the labels are if these rows have a label rate of their own, as a logarithm."""
    others = surprise(all_positives - positives, all_rows - rows)
    return surprise(all_positives, all_rows) - surprise(positives, rows) - others
