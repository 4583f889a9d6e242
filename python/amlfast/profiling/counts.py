"""The part of a summary that does not depend on the order of the rows, and the censuses that gather it."""

import contextlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field

import numpy as np

from amlfast import engine
from amlfast.engine.plan import CLASSES
from amlfast.engine.summaries import examples, frequencies
from amlfast.engine.summaries.buckets import Buckets, narrow
from amlfast.engine.summaries.examples import Examples
from amlfast.engine.summaries.frequencies import Exact, Frequencies, Sizes, Sketch
from amlfast.schemas.layout import Layout


@dataclass
class Counts:
    """By a subject's place and a class's verdict. What is empty has no entry."""

    frequencies: dict[tuple[int, int], Frequencies] = field(default_factory=dict)
    buckets: dict[tuple[int, int], Buckets] = field(default_factory=dict)
    examples: dict[int, Examples[Layout]] = field(default_factory=dict)

    @classmethod
    def of(cls, taken: engine.Census, layouts: list[Layout]) -> Counts:
        found = cls()
        for number, (census, shift, keys, rows) in enumerate(taken.counts()):
            at, counts = divmod(number, len(CLASSES)), np.frombuffer(census[1], np.int64)
            if len(census) == 2:
                tables = narrow(counts, int(counts.sum())).reshape(frequencies.TABLES, -1)
                found.frequencies[at] = Sketch(np.frombuffer(census[0], np.uint8), tables)
            elif len(counts):
                found.frequencies[at] = Exact(np.frombuffer(census[0], np.int64), counts, census[2])
            if keys:
                found.buckets[at] = Buckets(shift, *(np.frombuffer(each, np.int64) for each in (keys, rows)))
        for label, kept in enumerate(taken.examples()):
            found.examples[label] = {key: (n, layouts[tag], record) for key, (n, tag, record) in kept}
        return found

    def add(self, other: Counts, sizes: Sizes) -> None:
        for at, counted in other.frequencies.items():
            self.frequencies[at] = (
                frequencies.merge(self.frequencies[at], counted, sizes) if at in self.frequencies else counted
            )
        for at, more in other.buckets.items():
            self.buckets[at] = self.buckets[at].merge(more, sizes.buckets) if at in self.buckets else more
        for label, kept in other.examples.items():
            self.examples[label] = examples.merge(self.examples.get(label, {}), kept)


class Censuses:
    """One for each thread that is at work, each with the layouts that its tags index."""

    def __init__(self) -> None:
        self._idle: list[tuple[engine.Census, list[Layout]]] = []

    @contextlib.contextmanager
    def borrowed(self, layout: Layout, sizes: Sizes) -> Iterator[tuple[engine.Census, int]]:
        """A census that no other thread has, and its tag for `layout`."""
        try:
            taken, layouts = self._idle.pop()
        except IndexError:
            taken, layouts = engine.new_census(*astuple(sizes)), []
        if not layouts or layouts[-1] is not layout:
            layouts.append(layout)
        yield taken, len(layouts) - 1
        self._idle.append((taken, layouts))

    def drain(self) -> Iterator[Counts]:
        while self._idle:
            yield Counts.of(*self._idle.pop())
