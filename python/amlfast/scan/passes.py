"""Reading a source more than once, and keeping on disk what is learnt in between."""

import contextlib
import functools
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, TypeVar

from amlfast.errors import DataError, OptionError, OutputError
from amlfast.options import ReadOptions
from amlfast.sampling.manifest import Origin
from amlfast.scan.arrays import each_batch
from amlfast.scan.batch import Batch
from amlfast.scan.survey import Survey, name_of, require_same_bytes
from amlfast.schemas.layout import Layouts
from amlfast.schemas.sidecar import as_source_was_read
from amlfast.sources.content import open_content
from amlfast.sources.shards import Shard

Summary = TypeVar("Summary")
# What `Scratch.put` gives: the bytes themselves, or their offset and length in its file.
Kept = bytes | tuple[int, int]


class Scratch:
    """Room for what may not fit in `memory`. Only the user can read it, and it ends with the work."""

    def __init__(self, memory: int, folder: Path | None = None) -> None:
        self._room, self._folder, self._lock = memory, folder, threading.Lock()
        self._stack = contextlib.ExitStack()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._stack.close()

    @functools.cached_property
    def _file(self) -> IO[bytes]:
        return self._stack.enter_context(tempfile.TemporaryFile(dir=self._folder))

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Left as it is, an `OSError` here would pass for one in reading the source."""
        try:
            yield
        except OSError as error:
            where = "beside the parts" if self._folder else "in the temporary folder, which TMPDIR names"
            raise OutputError(f"Cannot keep working data {where}: {error.strerror or error}.") from error

    def put(self, data: bytes) -> Kept:
        with self._lock, self.guarded():
            if len(data) <= self._room:
                self._room -= len(data)
                return data
            return self._file.seek(0, os.SEEK_END), self._file.write(data)

    def get(self, kept: Kept) -> bytes:
        if isinstance(kept, bytes):
            return kept
        with self._lock, self.guarded():
            self._file.seek(kept[0])
            return self._file.read(kept[1])

    def new_path(self) -> Path:
        with self.guarded():
            return Path(self._stack.enter_context(tempfile.TemporaryDirectory(dir=self._folder)), "rows")


class Passes:
    """A source that gives the same rows each time. What can be read only once is copied first."""

    def __init__(
        self, shards: Sequence[Shard], options: ReadOptions, scratch: Scratch, *, coordinates: bool = False
    ) -> None:
        """`coordinates` are read as numbers, even from columns that the schema leaves out."""
        if options.executor is not None:
            raise OptionError("executor= is for sample, check and profile. Leave it out here.")
        self.given, self.name = list(shards), name_of(list(shards))
        self.options = as_source_was_read(shards, options)
        self._shards = [shard if shard.can_reread else _copied(shard, scratch) for shard in shards]
        self._surveys: list[Survey] = []
        self._coordinates = coordinates
        first = self._shards[0]
        with open_content(first, self.options.recoding) as content:
            self.layout = Layouts(self.options, coordinates).next(content, first.shown)

    @property
    def survey(self) -> Survey:
        """Of the first pass."""
        return self._surveys[0]

    @property
    def origins(self) -> list[Origin]:
        pairs = zip(self.given, self.survey.scanned, strict=True)
        return [Origin.of(shard, each.size, each.crc32) for shard, each in pairs]

    @property
    def decimal(self) -> str | None:
        """The decimal mark. None if no cell is read as a number, so that nothing has settled it."""
        plan = self.layout.plan
        numbers = self._coordinates or any(column.kind in ("number", "integer") for column in plan.columns)
        return plan.decimal if numbers else self.options.decimal

    def count(self) -> None:
        """A pass that only checks and counts."""
        self._accept(Survey(self._shards, self.options, undeclared_numbers=self._coordinates))

    def run(self, work: Callable[[Batch], Summary], take: Callable[[Summary], None]) -> None:
        """A pass, as in `each_batch`."""
        self._accept(each_batch(self._shards, self.options, work, take, undeclared_numbers=self._coordinates))

    def _accept(self, survey: Survey) -> None:
        if not self._surveys:
            survey.accept()
            if not (found := survey.population).rows + found.unlabelled:
                raise DataError(f"{self.name} has no rows to work on. It has {found}.")
            self._surveys.append(survey)
        require_same_bytes(self.survey, survey)


def _copied(shard: Shard, scratch: Scratch) -> Shard:
    path = scratch.new_path()
    with scratch.guarded(), open(path, "xb") as file, open_content(shard, None) as content:
        for chunk in content.after(0):
            with scratch.guarded():
                file.write(chunk)
    return Shard(shard.name, path)
