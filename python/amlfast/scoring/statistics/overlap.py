"""Telling from their scores whether rows helped to choose a threshold.

Each class keeps the few thousand least hashes of its scores. Rows that chose the threshold have only scores
from that list, as far as it reaches. Other rows do so as often as scores repeat, which the list also shows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amlfast.engine.numeric import mixed
from amlfast.scoring.inputs.rows import Floats, Integers, Rows
from amlfast.scoring.statistics import significance

_MARKS = 2000
# Overlap is claimed where chance would give so many equal scores less often than this.
_BY_CHANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Marks:
    """The least hashes of one class's scores, sorted, and the rows that have each."""

    hashes: Integers
    rows: Integers

    def to_list(self) -> list[str]:
        """Two texts, which take two lines of a saved report."""
        return [" ".join(map(str, each.tolist())) for each in (self.hashes, self.rows)]

    @classmethod
    def from_list(cls, saved: list[str]) -> Marks:
        return cls(*np.array([list(map(int, text.split())) for text in saved], np.int64))


def rounded(scores: Floats) -> NDArray[np.floating[Any]]:
    """The same after the last digits have changed on the way through a file."""
    with np.errstate(over="ignore"):
        return scores.astype(np.float32) + np.float32(0)


@dataclass(frozen=True)
class MarkCounter:
    judge: int

    def summarise(self, rows: Rows) -> Marks:
        scores = rounded(rows.scores[self.judge][~np.isnan(rows.scores[self.judge])]).astype(float)
        hashes, counts = np.unique((mixed(scores) >> np.uint64(16)).view(np.int64), return_counts=True)
        return Marks(hashes[:_MARKS], counts[:_MARKS])

    def merge(self, marks: Marks, later: Marks) -> Marks:
        hashes, places = np.unique(np.append(marks.hashes, later.hashes), return_inverse=True)
        counts = np.bincount(places, np.append(marks.rows, later.rows)).astype(np.int64)
        return Marks(hashes[:_MARKS], counts[:_MARKS])


def shared_share(chosen: list[Marks], tested: list[Marks]) -> float:
    """About what share of the tested rows are among the chosen ones. 0 unless the scores show it."""
    chance, found, expected, tried = 1.0, 0, 0.0, 0
    for known, own in zip(chosen, tested, strict=True):
        hashes = own.hashes if len(known.hashes) < _MARKS else own.hashes[own.hashes <= known.hashes[-1]]
        # A new row repeats a known score about as often as a known row does, and the rest is a safety margin.
        repeated = known.rows[known.rows > 1].sum()
        repeats = float(
            (repeated + 2 * np.sqrt(repeated) + 4) / (known.rows.sum() + 2 * np.sqrt(repeated) + 4)
        )
        hits = int(np.isin(hashes, known.hashes).sum())
        chance *= significance.at_least(hits, len(hashes), min(repeats, 1.0))
        found, expected, tried = found + hits, expected + repeats * len(hashes), tried + len(hashes)
    if chance >= _BY_CHANCE or found <= expected:
        return 0.0
    return (found - expected) / (tried - expected)
