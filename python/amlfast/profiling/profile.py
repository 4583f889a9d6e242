"""`profile`: what is in a file, and what in it could mislead."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from amlfast.errors import DataError
from amlfast.options import ReadOptions, SpreadKeywords
from amlfast.outputs.atomic import StrPath
from amlfast.profiling.fold import ProfileFold
from amlfast.profiling.pages import profile_document
from amlfast.profiling.result import Facts, facts_of
from amlfast.reports.document import Document
from amlfast.reports.report import Report
from amlfast.scan.arrays import fold_batches
from amlfast.scan.inputs import input_files
from amlfast.scan.rejects import Rejects
from amlfast.sources.shards import Source, find_shards


@dataclass(frozen=True, repr=False, kw_only=True)
class Profile(Report, Facts):
    source: str
    rejects: Rejects
    protected_paths: Sequence[StrPath]

    def document(self) -> Document:
        return profile_document(self, self.source, self.rejects.first_rows()[:1] if self.rejects else [])

    def to_dict(self) -> dict[str, Any]:
        return {
            "report": "profile",
            "source": self.source,
            **Facts.to_dict(self),
            "rejects": self.rejects.causes(),
        }


def profile(path: Source, **options: Unpack[SpreadKeywords]) -> Profile:
    """Describe every column of a labelled CSV file by class, in one pass and bounded memory.

    Print the result for its findings: the best one-column rule, columns that give the label away, and
    periods whose label rate is far off. `evaluate` takes it, or its `best_rule`, as `baseline=`.
    """
    settings = ReadOptions.of(options)
    shards = find_shards(path, settings.storage_options)
    survey, summary = fold_batches(shards, settings, ProfileFold(), undeclared_numbers=True)
    survey.accept()
    if summary is None:
        advice = "Widen since= and until=." if survey.population.outside else "`amlfast check` shows why."
        raise DataError(f"{survey.name} has no row to profile ({survey.population}). {advice}")
    facts = facts_of(summary, survey.population, survey.scanned[0].layout)
    inputs = input_files(shards, settings)
    return Profile(**vars(facts), source=survey.name, rejects=survey.rejects, protected_paths=inputs)
