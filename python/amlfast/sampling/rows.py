"""A sample's rows. They stay in the batches that were drawn, and become Python objects when asked for."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from amlfast.scan.batch import Row
from amlfast.scan.result import Drawn
from amlfast.scan.table import Table

LABELS = ("normal", "suspicious", "unlabelled")
# Rows are decoded so many at a time.
_PAGE = 1024
_EXAMPLES_A_CLASS = 500

# A column that the source lacks, such as "typology": its value for a place in the drawn batches joined.
Added = Callable[[int], object]


class Rows:
    def __init__(self, drawn: Drawn, added: Mapping[str, Added], whole: Rows | None = None) -> None:
        """`whole` are the rows that these are a slice of."""
        self._drawn, self._added, self._whole = drawn, added, whole
        # Only the pages that `row` has needed.
        self._pages: dict[int, Table] = {}

    def __len__(self) -> int:
        return len(self._drawn.places)

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self), _PAGE):
            yield from self.sliced(slice(start, start + _PAGE)).table()

    def row(self, index: int) -> Row:
        page, place = divmod(range(len(self))[index], _PAGE)
        if page not in self._pages:
            self._pages[page] = self.sliced(slice(page * _PAGE, (page + 1) * _PAGE)).table()
        return self._pages[page].row(place)

    def sliced(self, part: slice) -> Rows:
        return Rows(Drawn(self._drawn.batches, self._drawn.places[part]), self._added, self._whole or self)

    def examples(self) -> Table:
        """The first rows of each class, to judge columns by. A slice has those of the whole."""
        if self._whole:
            return self._whole.examples()
        by_class = defaultdict(list)
        for place, verdict in zip(self._drawn.places, self.verdicts, strict=True):
            by_class[verdict].append(place)
        places = [place for each in by_class.values() for place in each[:_EXAMPLES_A_CLASS]]
        return Rows(Drawn(self._drawn.batches, places), self._added).table()

    @property
    def ids(self) -> list[int]:
        return self._drawn.in_order(array("Q", b"".join(batch.ids for batch in self._drawn.batches)))

    @property
    def verdicts(self) -> list[int]:
        return self._drawn.in_order(b"".join(batch.verdicts for batch in self._drawn.batches))

    def added(self, key: str) -> list[object]:
        """A column that the source lacks."""
        return list(map(self._added[key], self._drawn.places))

    def table(self) -> Table:
        """Every row, with its id, label and added columns."""
        table = self._drawn.table()
        columns = {
            "id": memoryview(table.ids).cast("Q").tolist(),
            **table.data,
            "label": [LABELS[verdict] for verdict in table.verdicts],
            **{key: self.added(key) for key in self._added},
        }
        return Table(columns, table.layout, table.verdicts, table.ids)
