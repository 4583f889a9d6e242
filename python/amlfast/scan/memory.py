"""Tables in memory as a `Dataset`, and a small source as a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from amlfast.engine.plan import OUTSIDE, REJECTED
from amlfast.errors import SourceError
from amlfast.messages import Message
from amlfast.options import ReadOptions
from amlfast.scan.batch import Batch
from amlfast.scan.dataset import Dataset, Pass
from amlfast.scan.reducer import ForEach, Total
from amlfast.scan.rejects import RejectedRow
from amlfast.scan.result import Population, ScanResult
from amlfast.scan.table import Table
from amlfast.schemas.binding import folded
from amlfast.schemas.layout import Needs, window
from amlfast.sources.shards import Source
from amlfast.wording import quoted


class TableDataset(Dataset):
    """Its rows are valid already, and are numbered by their places, from 1."""

    def __init__(self, name: str, table: Table, options: ReadOptions) -> None:
        super().__init__(name, table.layout, replace(options, executor=None, progress=False), [])
        self._table = Table(table.data, table.layout, table.verdicts)

    def _scan[Summary](self, job: Pass[Summary]) -> ScanResult[Summary]:
        table = self._table
        since, until = window(
            self.options, [self.layout.kinds[key] for key in self.layout.time_keys], self.name
        )
        if since is not None and not job.ignore_since:
            table = table.take((table.times() >= since).nonzero()[0])
        if until is not None:
            table = table.take((table.times() < until).nonzero()[0])
        counts = Counter(table.verdicts) + Counter({OUTSIDE: len(self._table) - len(table)})
        summary = None
        if job.reducer and len(table):
            total = Total(job.reducer)
            total.add(job.reducer.summarise(table))
            summary = total.summary
        population = Population.of([counts[verdict] for verdict in range(REJECTED + 1)])
        return ScanResult(population, job.log, [], [], summary)


def read_table(source: Source, options: ReadOptions, known_names: Sequence[str] = ()) -> Table:
    """All rows of a source that needs no label, such as a file of answers, as text under its header's names.

    A line with any of `known_names` is the header, and no two columns may bear one of them. A malformed
    row is an error.
    """

    def refuse(row: RejectedRow, record: bytes) -> None:
        advice = "Remove the line, or put quotes around a cell that holds the separator."
        raise SourceError(Message.join(" ", [row.message, advice]), kind=row.reason)

    batches: list[Batch] = []
    options = replace(options.without_schema(), label=options.label, since=None, until=None, executor=None)
    with Dataset.open(source, options, Needs(label=False, known_names=tuple(known_names))) as dataset:
        layout = dataset.layout
        for name in known_names:
            if (count := sum(folded(each) == folded(name) for each in layout.header.names)) > 1:
                raise SourceError(f"{dataset.name} has {count} columns named {quoted(name)}. Keep one.")
        dataset.run(ForEach(lambda batch: batch, batches.append), on_reject=refuse)
    columns = Table.of(batches).data
    return Table({layout.title(index): columns[key] for key, index in layout.exports.items()})
