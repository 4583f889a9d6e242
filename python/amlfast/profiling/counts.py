"""The part of a summary that does not depend on the order of the rows, and the censuses that gather it."""

import contextlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field

import numpy as np

from amlfast import engine
from amlfast.profiling import census, tallies, witnesses
from amlfast.profiling.buckets import Buckets, narrow
from amlfast.profiling.census import Census
from amlfast.profiling.tallies import Exact, Sizes, Sketch, Tally
from amlfast.profiling.witnesses import Witnesses
from amlfast.schemas.layout import Layout


@dataclass
class Counts:
    """By a subject's place and a class's verdict. What is empty has no entry."""

    tallies: dict[tuple[int, int], Tally] = field(default_factory=dict)
    buckets: dict[tuple[int, int], Buckets] = field(default_factory=dict)
    witnesses: dict[int, Witnesses[Layout]] = field(default_factory=dict)

    @classmethod
    def of(cls, taken: Census, layouts: list[Layout]) -> "Counts":
        found = cls()
        for number, (tally, shift, keys, rows) in enumerate(taken.counts()):
            at, counts = divmod(number, len(census.CLASSES)), np.frombuffer(tally[1], np.int64)
            if len(tally) == 2:
                tables = narrow(counts, counts.sum()).reshape(tallies.TABLES, -1)
                found.tallies[at] = Sketch(np.frombuffer(tally[0], np.uint8), tables)
            elif len(counts):
                found.tallies[at] = Exact(np.frombuffer(tally[0], np.int64), counts, tally[2])
            if keys:
                found.buckets[at] = Buckets(shift, *(np.frombuffer(each, np.int64) for each in (keys, rows)))
        for label, kept in enumerate(taken.witnesses()):
            found.witnesses[label] = {key: (n, layouts[tag], record) for key, (n, tag, record) in kept}
        return found

    def add(self, other: "Counts", sizes: Sizes) -> None:
        for at, tally in other.tallies.items():
            self.tallies[at] = tallies.merge(self.tallies[at], tally, sizes) if at in self.tallies else tally
        for at, more in other.buckets.items():
            self.buckets[at] = self.buckets[at].merge(more, sizes.buckets) if at in self.buckets else more
        for label, kept in other.witnesses.items():
            self.witnesses[label] = witnesses.merge(self.witnesses.get(label, {}), kept)


class Censuses:
    """One for each thread that is at work, each with the layouts that its tags index."""

    def __init__(self) -> None:
        self._idle: list[tuple[Census, list[Layout]]] = []

    @contextlib.contextmanager
    def borrowed(self, layout: Layout, sizes: Sizes) -> Iterator[tuple[Census, int]]:
        """A census that no other thread has, and its tag for `layout`."""
        try:
            taken, layouts = self._idle.pop()
        except IndexError:
            taken, layouts = (engine.native() or census).Census(*astuple(sizes)), []
        if not layouts or layouts[-1] is not layout:
            layouts.append(layout)
        yield taken, len(layouts) - 1
        self._idle.append((taken, layouts))

    def drain(self) -> Iterator[Counts]:
        while self._idle:
            yield Counts.of(*self._idle.pop())
