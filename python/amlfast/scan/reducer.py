"""`Reducer`: the work of a pass. It knows nothing of bytes, threads or executors."""

import abc
from collections.abc import Callable
from dataclasses import dataclass

from amlfast.scan.batch import Batch, Wanted
from amlfast.schemas.layout import Layout


@dataclass(frozen=True)
class Watch:
    """A hint: a row with none of `texts` under any of `keys` may be left out of the batches."""

    keys: tuple[str, ...]
    texts: tuple[str, ...]


class Reducer[Summary](abc.ABC):
    """Turns each batch into a summary, and merges the summaries in file order.

    Batches depend on the rows alone, so no result depends on the backend or the count of threads.
    To run on an executor, a reducer and its summaries must pickle. Each task there gets a copy.
    """

    # On an executor, ids are known only once a pass has counted the rows. False spares that pass.
    needs_ids = True
    watch: Watch | None = None

    def read_ahead(self, layout: Layout) -> Wanted:
        """A hint: the columns that `summarise` will ask of a whole batch. The scan reads them as it goes."""
        return ()

    @abc.abstractmethod
    def summarise(self, batch: Batch) -> Summary:
        """Called with each batch, which is never empty, on several threads or workers at once."""

    @abc.abstractmethod
    def merge(self, earlier: Summary, later: Summary) -> Summary:
        """May change and return `earlier`. Either may itself be the result of merging."""

    def spill(self, summary: Summary) -> Summary:
        """Store what is too large to keep, and return the rest to be merged.

        Called in the process that ran the pass, one summary at a time and in file order. An `OSError`
        from here would pass for one in reading the source.
        """
        return summary


class ForEach[Item](Reducer[list[Item]]):
    """Gives `take` the result of `work` on each batch, in file order, and keeps nothing."""

    def __init__(
        self, work: Callable[[Batch], Item], take: Callable[[Item], None], wanted: Wanted = ()
    ) -> None:
        self._work, self._take, self._wanted = work, take, wanted

    def read_ahead(self, layout: Layout) -> Wanted:
        return self._wanted

    def __getstate__(self) -> dict[str, object]:
        """`take` stays in the process that ran the pass."""
        return {"_work": self._work, "_wanted": self._wanted}

    def summarise(self, batch: Batch) -> list[Item]:
        return [self._work(batch)]

    def merge(self, earlier: list[Item], later: list[Item]) -> list[Item]:
        earlier += later
        return earlier

    def spill(self, summary: list[Item]) -> list[Item]:
        for item in summary:
            self._take(item)
        return []


class Total[Summary]:
    """The merged summary of the batches so far. It is None until there is one."""

    def __init__(self, reducer: Reducer[Summary], *, spills: bool = True) -> None:
        self.reducer, self._spills = reducer, spills
        self.summary: Summary | None = None

    def add(self, summary: Summary | None) -> None:
        if summary is None:
            return
        if self._spills:
            summary = self.reducer.spill(summary)
        self.summary = summary if self.summary is None else self.reducer.merge(self.summary, summary)
