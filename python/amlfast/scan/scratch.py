"""Room on disk for what is learnt between two passes."""

import contextlib
import functools
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from amlfast.errors import OutputError
from amlfast.sources.content import open_content
from amlfast.sources.shards import Shard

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

    def reserve(self, size: int) -> bool:
        """Whether so many more bytes may stay in memory. If so, they count from now on."""
        with self._lock:
            if fits := size <= self._room:
                self._room -= size
            return fits

    def put(self, data: bytes) -> Kept:
        if self.reserve(len(data)):
            return data
        with self._lock, self.guarded():
            return self._file.seek(0, os.SEEK_END), self._file.write(data)

    def get(self, kept: Kept) -> bytes:
        if isinstance(kept, bytes):
            return kept
        with self._lock, self.guarded():
            self._file.seek(kept[0])
            return self._file.read(kept[1])

    def copy(self, shard: Shard) -> Shard:
        """A shard that can be read only once, as a file."""
        with self.guarded():
            path = Path(self._stack.enter_context(tempfile.TemporaryDirectory(dir=self._folder)), "rows")
            with open(path, "xb") as file, open_content(shard, None) as content:
                for chunk in content.after(0):
                    with self.guarded():
                        file.write(chunk)
        return Shard(shard.name, path, partition=shard.partition)
