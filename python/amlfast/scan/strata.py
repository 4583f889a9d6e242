"""What a pass needs in order to draw by strata or behind a filter, whatever its kind of source."""

import abc
from array import array
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from amlfast import engine, limits
from amlfast.engine.plan import Plan
from amlfast.engine.protocol import FILTERED, Reading
from amlfast.errors import DataError
from amlfast.messages import Message, Option
from amlfast.scan.batch import Batch, CsvBatch
from amlfast.scan.partitions import leading_cells, with_leading_cells
from amlfast.schemas.layout import Layout
from amlfast.sources.shards import Shard

BANDS_EXAMPLE = Option("by", '{"risk": [0.5, 0.9]}')


class Hint(NamedTuple):
    """A column on which a row's stratum depends.

    Under the reading "hash", that is on its text. Under "number" or "moment", it is only on whether
    its value is below, at or above each of `edges`, or on its text if it has no such value.
    """

    key: str
    reading: Reading
    edges: tuple[float, ...] = ()
    # If there are any, all other ASCII texts are alike, but for the empty one.
    texts: tuple[str, ...] = ()


class Assigned(NamedTuple):
    """The strata of some rows."""

    names: Sequence[str]
    # A uint16 for each row: FILTERED, or the place of its stratum in `names`, counted from 1.
    numbers: bytes


class Stratifier(abc.ABC):
    """Decides each row's stratum. It runs on any thread or worker, so it keeps no state and must pickle."""

    # All that `assign` depends on. The Rust core asks once about the rows that agree in these.
    hints: Sequence[Hint]
    # The keys of all the columns that `assign` reads.
    reads: Sequence[str]
    # Whether the stratum of a suspicious row depends on more than the hints.
    asks_positives: bool

    @abc.abstractmethod
    def assign(self, batch: Batch) -> Assigned:
        """Called with batches that are never empty."""

    def hinted(self, plan: Plan, layout: Layout) -> Plan:
        hints = tuple((layout.exports[hint.key], *hint[1:]) for hint in self.hints)
        return replace(plan, hints=hints)


class Numbering:
    """Gives the strata of a whole pass their numbers, from 1, as they are met."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    @property
    def names(self) -> list[str]:
        return list(self._numbers)

    def renumbered(self, assigned: Assigned) -> bytes:
        """A uint16 for each row, as the reservoirs take them."""
        if not assigned.numbers:
            return b""
        import numpy as np

        numbers = [self._numbers.setdefault(name, len(self._numbers) + 1) for name in assigned.names]
        require_few(len(self._numbers))
        table = np.frombuffer(array("H", [FILTERED, *numbers]), np.uint16)
        return table.take(np.frombuffer(assigned.numbers, np.uint16)).tobytes()

    def attach(self, scan: engine.Scan, stratifier: Stratifier, layout: Layout, shard: Shard) -> None:
        """Have a scan stratify the rows of its next shard, which has this layout."""
        cells = leading_cells(layout, shard)

        def assign(data: bytes, ends: bytes, ids: bytes, verdicts: bytes) -> bytes:
            return self.renumbered(
                stratifier.assign(with_leading_cells(CsvBatch(layout, data, ends, ids, verdicts), cells))
            )

        scan.stratify(assign, stratifier.asks_positives)


def require_few(strata: int) -> None:
    if strata > limits.STRATA:
        raise DataError(
            Message(
                "{by} gives more than {limit:,} strata, which is the limit. Choose a column with fewer "
                "values, or cut a number into bands, as in {by_bands}.",
                limit=limits.STRATA,
                by_bands=BANDS_EXAMPLE,
            ),
            kind="too_many_strata",
        )
