"""Checking every row without drawing a sample."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from amlfast import limits
from amlfast.errors import RejectedRowsWarning, warn
from amlfast.messages import Message
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.outputs.atomic import atomic_file
from amlfast.outputs.rule import Output, StrPath
from amlfast.outputs.spreadsheet import csv_line
from amlfast.reports.document import Block, Document, Paragraph, Section
from amlfast.reports.masking import is_masking, private
from amlfast.reports.report import Report
from amlfast.scan.dataset import Dataset
from amlfast.scan.origins import shown_name
from amlfast.scan.rejects import RejectedRow, Rejects
from amlfast.scan.result import Population, ScanResult
from amlfast.scan.tolerance import excess
from amlfast.sources.shards import Source

_REJECT_KEYS = ("file", "line", "id", "column", "value", "reason", "problem")


@dataclass(frozen=True, repr=False)
class Check(Report):
    """The counts of a source, and its rejected rows.

    Attributes:
        source: The source's name.
        population: The counts of its rows.
        rejects: The rows that failed a check.
        excess: Why `sample` would refuse this many rejected rows, or None if it would skip them.
        ok: Whether the rejected rows, if any, are within `max_invalid`.

    Example:
        result = amlfast.check("transactions.csv")
        print(result.ok, result.population.rows)
    """

    source: str
    population: Population
    rejects: Rejects
    excess: Message | None
    protected_paths: Sequence[Path] = ()

    @property
    def ok(self) -> bool:
        return self.excess is None

    def to_dict(self) -> dict[str, Any]:
        # A cell that failed its check may belong to any column, so none is shown.
        examples = [
            {key: getattr(row, key) for key in _REJECT_KEYS}
            | {"file": shown_name(row.file), "value": private(row.value)}
            for row in self.rejects
        ]
        excess = None
        if self.excess:
            excess = "\n".join(self._excess_in_brief()) if is_masking() else str(self.excess)
        return {
            "report": "check",
            "ok": self.ok,
            "population": dataclasses.asdict(self.population),
            "rejects": self.rejects.causes(),
            "examples": examples,
            "excess": excess,
        }

    def _excess_in_brief(self) -> list[str]:
        """The problem and the way out, without the lines between them, which quote a cell."""
        lines = str(self.excess or "").splitlines()
        # The first begins with the source's name.
        return [*map(shown_name, lines[:1]), *lines[-1:]]

    def document(self) -> Document:
        blocks: list[Block] = [Paragraph(f"{self.population}", prominent=True), *self.rejects.blocks()]
        if not self.rejects:
            blocks.append(Paragraph("Every cell passed its check."))
        blocks += map(Paragraph, self._excess_in_brief())
        return Document(f"Check of {shown_name(self.source)}", [Section("", blocks)])


def check(
    path: Source, *, rejects: StrPath | None = None, overwrite: bool = False, **options: Unpack[ReadKeywords]
) -> Check:
    """Check every cell and count the rows. Rejected rows never raise.

    Args:
        path: A CSV or Parquet file, folder, glob, URL or binary file object; a data frame; or a list.
        rejects: A CSV file to write every rejected row to, with its reason.
        overwrite: Replace a file that is not an unchanged output of the same kind.

    Example:
        print(amlfast.check("transactions.csv", max_invalid=0, rejects="rejected.csv").ok)
    """
    with (
        Dataset.open(path, ReadOptions.of(options)) as dataset,
        _writing(rejects, dataset.files, overwrite) as write,
    ):
        if dataset.unfit_preset and sum(shard.size or 0 for shard in dataset.shards) > limits.HEAD_BYTES:
            warn(RejectedRowsWarning(dataset.unfit_preset))  # Now, since counting the rest takes a while.
        scanned: ScanResult[None] = dataset.run(on_reject=write, strict=False)
    problem = excess(dataset.name, scanned.population, scanned.log, dataset.options)
    if problem and dataset.unfit_preset:
        problem = dataset.unfit_preset
    return Check(dataset.name, scanned.population, scanned.log.rejects, problem, dataset.files)


@contextlib.contextmanager
def _writing(
    path: StrPath | None, inputs: list[Path], overwrite: bool
) -> Iterator[Callable[[RejectedRow, bytes], None] | None]:
    def write(row: RejectedRow, record: bytes) -> None:
        try:
            file.write(csv_line([*(getattr(row, key) for key in _REJECT_KEYS), record.decode()]))
        except OSError as error:
            # Left as it is, it would pass for an error in reading the source.
            raise output.failure(error) from error

    if path is None:
        yield None
        return
    output = Output(path, "list of rejected rows")
    with atomic_file(output, inputs, overwrite) as file:
        file.write(csv_line([*_REJECT_KEYS, "record"]))
        yield write
