"""Checking every row without drawing a sample."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Unpack

from amlfast.errors import OutputError
from amlfast.options import ReadOptions, SpreadKeywords
from amlfast.outputs.atomic import StrPath, atomic_file, check_target
from amlfast.outputs.spreadsheet import csv_line
from amlfast.scan.rejects import RejectedRow, Rejects
from amlfast.scan.survey import Population, Survey
from amlfast.sources.shards import Source, find_shards
from amlfast.wording import printable

_REJECT_KEYS = ("file", "line", "id", "column", "value", "reason", "problem")


@dataclass(frozen=True, repr=False)
class Check:
    source: str
    population: Population
    rejects: Rejects
    # Why `sample` would refuse this many rejected rows, or None if it would skip them.
    excess: str | None

    @property
    def ok(self) -> bool:
        """Whether the rejected rows, if any, are within `max_invalid`."""
        return self.excess is None

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "population": dataclasses.asdict(self.population),
            "rejects": self.rejects.causes(),
            "examples": [{key: getattr(row, key) for key in _REJECT_KEYS} for row in self.rejects],
            "excess": self.excess,
        }

    def __repr__(self) -> str:
        details = repr(self.rejects) if self.rejects else "Every cell passed its check."
        verdict = [self.excess.splitlines()[0]] if self.excess else []
        return "\n".join([f"{self.source}: {self.population}", details, *verdict])


def check(path: Source, *, rejects: StrPath | None = None, **options: Unpack[SpreadKeywords]) -> Check:
    """Check every cell of a labelled CSV file, and count its rows. Rejected rows never raise.

    `rejects` names a CSV file that gets every rejected row, with its reason.
    """
    settings = ReadOptions.of(options)
    shards = find_shards(path, settings.storage_options)
    if rejects is None:
        survey = Survey(shards, settings)
    else:
        check_target(rejects, [shard.file for shard in shards if shard.file], rb"\W*file\W+line\W+id\b")
        with atomic_file(rejects) as file:

            def write(row: RejectedRow, record: bytes) -> None:
                try:
                    file.write(csv_line([*(getattr(row, key) for key in _REJECT_KEYS), record.decode()]))
                except OSError as error:
                    # Left as it is, it would pass for an error in reading the source.
                    raise OutputError(f"Cannot write {printable(str(rejects))}: {error.strerror}.") from error

            file.write(csv_line([*_REJECT_KEYS, "record"]))
            survey = Survey(shards, settings, on_reject=write)
    return Check(survey.name, survey.population, survey.rejects, survey.excess())
