"""`Dataset`: a source whose layout is settled, and the one way to make a pass over it."""

import abc
import contextlib
import importlib
import io
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

from amlfast.engine.protocol import Draw
from amlfast.errors import AmlfastError, DataError, OptionError, SourceError
from amlfast.messages import Message, Option
from amlfast.options import ReadOptions
from amlfast.scan.origins import Origin
from amlfast.scan.progress import Progress
from amlfast.scan.reducer import Reducer
from amlfast.scan.rejects import RejectedRow, RejectLog
from amlfast.scan.result import Population, ScanResult
from amlfast.scan.strata import Numbering, Stratifier
from amlfast.scan.tolerance import accept, accept_before_window
from amlfast.schemas.layout import Layout, Needs
from amlfast.sources.names import CSV, PARQUET, ending
from amlfast.sources.shards import Shard, Source, find_shards
from amlfast.wording import counted, install_hint, printable

if TYPE_CHECKING:
    from amlfast.scan.scratch import Scratch


@dataclass(frozen=True)
class Pass[Summary]:
    """What `Dataset.run` asks of a kind of source."""

    reducer: Reducer[Summary] | None
    draw: Draw | None
    log: RejectLog
    progress: Progress
    ignore_since: bool
    stratifier: Stratifier | None
    reads: Collection[str] = ()
    numbering: Numbering = field(default_factory=Numbering)


class Dataset(abc.ABC):
    """A kind of source implements `_scan`. Use it in a `with` block, since it may hold a file open."""

    # Whether the workers of an executor know the ids of their rows without an earlier pass.
    knows_ids = False

    def __init__(self, name: str, layout: Layout, options: ReadOptions, shards: list[Shard]) -> None:
        self.name, self.layout, self.options, self.shards = name, layout, options, shards
        # What the first pass found, without its summary.
        self.first: ScanResult[None] | None = None
        # Set if the preset that the header chose rejects most of the head. A strict pass then does not start.
        self.unfit_preset: Message | None = None
        self._resources = contextlib.ExitStack()

    @staticmethod
    def open(
        source: Source | Sequence[Shard],
        options: ReadOptions | None = None,
        needs: Needs | None = None,
        *,
        scratch: Scratch | None = None,
    ) -> Dataset:
        """Find the shards of `source`, and settle the layout from the head of the first.

        With `scratch`, a stream that can be read only once is first copied there, for more passes.
        """
        options, needs = options or ReadOptions.of({}), needs or Needs()
        shards = find_shards(cast(Source, source), options.storage_options)
        frames = sum(shard.frame is not None for shard in shards)
        if 0 < frames < len(shards):
            raise OptionError("A list of sources holds either data frames or files, not both.")
        if frames:
            _require("Reading a data frame", "pyarrow")
            from amlfast.scan.arrow.frame_dataset import FrameDataset

            return FrameDataset(shards, options, needs, scratch)
        if is_parquet(shards[0]):
            _require("Reading Parquet", "pyarrow", "thrift")
            from amlfast.scan.arrow.parquet_dataset import ParquetDataset

            return ParquetDataset(shards, options, needs)
        from amlfast.scan.csv_dataset import CsvDataset

        if needs.second_pass and (once := next((shard for shard in shards if not shard.can_reread), None)):
            raise OptionError(
                Message(
                    "{option} takes a second pass, and {name} can be read only once. Save it as a file.",
                    option=Option(needs.second_pass),
                    name=once.shown,
                )
            )
        return CsvDataset(shards, options, needs, scratch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def stored_types(self) -> dict[str, set[str]]:
        """Arrow's names for the types of each column, by its key. Empty if the source has no types."""
        return {}

    @property
    def can_reread(self) -> bool:
        """Whether it allows a second pass."""
        return all(shard.can_reread for shard in self.shards)

    @property
    def files(self) -> list[Path]:
        """The source's files and its schema's, which no output may replace."""
        return input_files(self.shards, self.options)

    def run[Summary](
        self,
        reducer: Reducer[Summary] | None = None,
        *,
        draw: Draw | None = None,
        stratifier: Stratifier | None = None,
        on_reject: Callable[[RejectedRow, bytes], None] | None = None,
        strict: bool = True,
        ignore_since: bool = False,
        reads: Collection[str] = (),
    ) -> ScanResult[Summary]:
        """Check every row, and reduce the valid ones: on threads, or on the executor of the options.

        The first pass warns of rejected rows, and raises if they are too many. A later one raises if
        the source has changed.

        Args:
            reducer: The work on the valid rows. Without one they are only counted.
            draw: Also draws a sample of them, which the engine does as it scans.
            stratifier: Filters the rows of the draw, and gives them their strata.
            on_reject: Called with every rejected row and its record, in file order.
            strict: False leaves it to the caller to judge the rejected rows.
            ignore_since: In a later pass, also takes in the rows before `since`.
            reads: If given, the keys of the only columns that the reducer and the drawn rows need.
        """
        if strict and self.unfit_preset:
            raise DataError(self.unfit_preset, kind="unfit_preset")
        lacks_ids = self.options.executor is not None and not (self.knows_ids or self.first)
        if lacks_ids and reducer and reducer.needs_ids:
            self.run(on_reject=on_reject, strict=strict)
            on_reject = None
        sizes = [shard.size for shard in self.shards]
        total = None if None in sizes else sum(filter(None, sizes))
        with Progress(self.name, total, self.options.progress) as progress:
            result = self._scan(
                Pass(reducer, draw, RejectLog(on_reject), progress, ignore_since, stratifier, reads)
            )
        if self.first:
            _require_unchanged(self.first, result)
            accept_before_window(self.name, self.first.population, result.population, self.options)
            return result
        if not result.population.last_id:
            raise SourceError(f"{self.name} has a header but no rows.", kind="no_rows")
        _refuse_copies(self.shards, result)
        self.first = ScanResult(result.population, result.log, result.origins, result.shard_rows)
        if strict:
            accept(self.name, result.population, result.log, self.options)
        self._refuse_whole_among_parts(result.shard_rows)
        return result

    def _refuse_whole_among_parts(self, rows: Sequence[int]) -> None:
        """Only a shard as long as all others together can be their whole, so few sources take this pass."""
        if len(rows) < 3:
            return
        most = max(rows)
        if 2 * most != sum(rows) or rows.count(most) > 1 or not (self.can_reread and self.population.rows):
            return
        from amlfast.scan.wholes import Balance

        place = rows.index(most)
        first = sum(rows[:place]) + 1
        if self.run(Balance(range(first, first + most)), strict=False).summary == 0:
            raise self.shards[place].error(
                "counted_twice",
                "{place} holds the same rows as the other shards together, so all would count twice. "
                "Pass it alone, or a list or a glob of the others.",
            )

    @property
    def population(self) -> Population:
        """The counts of the first pass."""
        assert self.first, "no pass has run"
        return self.first.population

    @abc.abstractmethod
    def _scan[Summary](self, job: Pass[Summary]) -> ScanResult[Summary]:
        """Make the pass."""


def source_name(shards: Sequence[Shard]) -> str:
    more = f" and {counted(len(shards) - 1, 'more shard')}" if len(shards) > 1 else ""
    return shards[0].shown + more


def is_parquet(shard: Shard) -> bool:
    """By its name, or by its first bytes if they can be seen without being used up."""
    if ending(shard.name) == PARQUET:
        return True
    start = b""
    # Whatever is wrong with the shard is reported when it is opened.
    with contextlib.suppress(OSError, ValueError):
        if shard.remote:
            start = (
                shard.remote.between(0, min(shard.size, 5))
                if shard.size and ending(shard.name) != CSV
                else b""
            )
        elif shard.path and shard.size:
            with open(shard.path, "rb", buffering=0) as file:
                start = file.read(5)
        elif shard.stream and shard.start is not None:
            start = shard.stream.read(5)
            shard.stream.seek(shard.start)
        elif isinstance(shard.stream, io.BufferedReader):
            start = shard.stream.peek(5)
    return isinstance(start, bytes) and start.startswith(b"PAR1") and start[4:5] < b" "


def _require(what: str, *packages: str) -> None:
    try:
        for package in packages:
            importlib.import_module(package)
    except ImportError:
        raise AmlfastError(install_hint(what, " ".join(packages))) from None


def input_files(shards: list[Shard], options: ReadOptions) -> list[Path]:
    files, schema = [shard.file for shard in shards if shard.file], options.schema
    if isinstance(schema, str | os.PathLike) and (file := Path(schema).expanduser()).is_file():
        files.append(file.absolute())
    return files


def changed_between_passes(name: str) -> SourceError:
    return SourceError(f"{name} changed between two passes. Try again once nothing writes to it.")


def _refuse_copies[Summary](shards: list[Shard], result: ScanResult[Summary]) -> None:
    """Two shards with the same rows, unless their folders give them different values."""
    seen: dict[object, Origin] = {}
    for shard, origin, rows in zip(shards, result.origins, result.shard_rows, strict=True):
        earlier = seen.setdefault((origin.bytes, origin.crc32, shard.partition), origin)
        if rows and earlier is not origin:
            raise SourceError(
                f"{printable(earlier.name)} and {printable(origin.name)} have the same content, so their "
                "rows would count twice. Remove one, or pass a list or a narrower glob.",
                kind="counted_twice",
            )


def _require_unchanged[Summary](first: ScanResult[None], later: ScanResult[Summary]) -> None:
    def content(origin: Origin) -> tuple[int, str]:
        return origin.bytes, origin.crc32

    for then, now in zip(first.origins, later.origins, strict=True):
        if content(then) != content(now):
            raise changed_between_passes(printable(now.name))
