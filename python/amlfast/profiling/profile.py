"""`profile`: what is in a file, and what in it could mislead."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Unpack

from amlfast.errors import DataError
from amlfast.messages import Message
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.outputs.atomic import StrPath
from amlfast.profiling.pages import profile_document
from amlfast.profiling.reducer import ProfileReducer, Summary, subjects
from amlfast.profiling.result import Facts, facts_of
from amlfast.reports.document import Document
from amlfast.reports.report import Report
from amlfast.scan.dataset import Dataset
from amlfast.scan.keys import LARGEST_EXACT
from amlfast.scan.origins import shown_name
from amlfast.scan.rejects import Rejects
from amlfast.schemas.layout import Layout, Needs
from amlfast.sources.shards import Source


@dataclass(frozen=True, repr=False, kw_only=True)
class Profile(Report, Facts):
    """What is in a file, and what in it could mislead. `evaluate` takes it as `baseline=`.

    Attributes:
        source: The source's name.
        rejects: The rows that failed a check, which are in no figure.

    Example:
        found = amlfast.profile("transactions.csv")
        print(found.best_rule, found.leaks)
        found.save("profile.html")
    """

    source: str
    rejects: Rejects
    protected_paths: Sequence[StrPath]

    def document(self) -> Document:
        return profile_document(
            self._as_shown(), shown_name(self.source), list(map(str, self.rejects.first_rows()[:1]))
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "report": "profile",
            "source": shown_name(self.source),
            **Facts.to_dict(self._as_shown()),
            "rejects": self.rejects.causes(),
        }


def profile(path: Source, **options: Unpack[ReadKeywords]) -> Profile:
    """Describe every column of a labelled table by class, in one pass and bounded memory.

    Print the result for its findings: the best one-column rule, columns that give the label away, and
    periods whose label rate is far off. `evaluate` takes it, or its `best_rule`, as `baseline=`.

    Args:
        path: A CSV or Parquet file, folder, glob, URL or binary file object; a data frame; or a list.

    Example:
        print(amlfast.profile("transactions.csv"))
    """
    with Dataset.open(path, ReadOptions.of(options), Needs(undeclared_numbers=True)) as dataset:
        layout = dataset.layout
        # A stream gets no second pass, so its integers are told apart by their digits from the start.
        long_numbers = [] if dataset.can_reread else _numeric(layout, "integer")
        scanned = dataset.run(ProfileReducer(long_numbers))
        if scanned.summary is None:
            raise _no_rows(dataset)
        if dataset.can_reread and (long_numbers := _rounded(scanned.summary, layout)):
            scanned = dataset.run(ProfileReducer(long_numbers))
    assert scanned.summary
    facts = facts_of(scanned.summary, scanned.population, layout, long_numbers)
    return Profile(
        **vars(facts), source=dataset.name, rejects=scanned.log.rejects, protected_paths=dataset.files
    )


def _numeric(layout: Layout, *kinds: str) -> list[str]:
    return [key for key, kind in layout.kinds.items() if kind in kinds and key not in layout.time_keys]


def _rounded(summary: Summary, layout: Layout) -> list[str]:
    """The columns of whole numbers in which a float has made neighbouring values one."""
    _, least, most, _, _, whole = summary.pooled_moments[:, -1].T
    is_long = ((least <= -LARGEST_EXACT) | (most >= LARGEST_EXACT)) & (whole == 1)
    numeric = set(_numeric(layout, "integer", "number"))
    return [subject.key for subject in compress(subjects(layout), is_long) if subject.key in numeric]


def _no_rows(dataset: Dataset) -> DataError:
    population = dataset.population
    advice = Message("Widen {since} and {until}.") if population.outside else "`amlfast check` shows why."
    return DataError(Message.join(" ", [f"{dataset.name} has no row to profile ({population}).", advice]))
