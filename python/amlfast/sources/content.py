"""Opening a shard as UTF-8 bytes, whatever its packing and encoding."""

import codecs
import contextlib
import io
import os
import stat
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO

from amlfast import limits
from amlfast.engine.protocol import Fault
from amlfast.errors import SchemaError, SourceError
from amlfast.failures import CORE_FAILED
from amlfast.messages import Message, Place
from amlfast.sources import archives
from amlfast.sources.archives import Chunks
from amlfast.sources.listing import unreadable
from amlfast.sources.shards import Shard
from amlfast.wording import printable

# Small enough to stay in a core's cache between being read and being checked.
BLOCK_BYTES = 256 << 10
TAIL_BYTES = 32 << 10
# DOS ends a text file with Ctrl-Z, and `copy a+b` on Windows still does.
_END_MARK = b"\x1a"

# Bytes that do not decode become bytes that are not UTF-8, whose line the engine then reports.
codecs.register_error("amlfast.mark", lambda error: ("\udcff", error.end))


@dataclass
class Content:
    """An open shard. Its chunks are never empty."""

    chunks: Chunks
    # The path and size of a file that holds these very bytes, which threads can read directly.
    file: tuple[str, int] | None
    stored: IO[bytes]
    # Whether the stored bytes are the content, with no unpacking or recoding between.
    plain: bool = False
    _peeked: bytes = b""
    _tail: bytes = b""

    def peek(self, size: int) -> bytes:
        """The first `size` bytes, or all there are."""
        if self.file:
            # One read spares copies, which are much of the time that a small file takes.
            if (wanted := min(size, self.file[1])) > len(self._peeked):
                self.stored.seek(0)
                self._peeked = self.stored.read(wanted)
            return self._peeked[:size]
        parts, have = [self._peeked], len(self._peeked)
        while have < size and (chunk := next(self.chunks, b"")):
            parts.append(chunk)
            have += len(chunk)
        self._peeked = b"".join(parts)
        return self._peeked[:size]

    def after(self, offset: int) -> Chunks:
        """All bytes from `offset`, which is within those peeked at."""
        starts = range(offset, len(self._peeked), BLOCK_BYTES)
        for chunk in chain((self._peeked[start : start + BLOCK_BYTES] for start in starts), self.chunks):
            self._tail = (self._tail + chunk[-TAIL_BYTES:])[-TAIL_BYTES:]
            yield chunk

    def tail(self, size: int) -> bytes:
        """The last bytes, once a scan has reached the end of the content and so knows its `size`."""
        start = max(size - TAIL_BYTES, 0)
        if size == len(self._peeked):
            return self._peeked[start:]
        # Threads that read a file, and workers that read a range, do not go through `after`.
        return self._tail or b"".join(self.between(start, size))

    def between(self, start: int, stop: int) -> Chunks:
        """A range of plain content that can be read from any offset."""
        self.stored.seek(start)
        if hasattr(self.stored, "horizon"):
            self.stored.horizon = stop
        return filter(
            None, (self.stored.read(min(left, BLOCK_BYTES)) for left in range(stop - start, 0, -BLOCK_BYTES))
        )

    @contextlib.contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """All the content as a file that can seek, for formats that keep their index at the end.

        A remote file fetches only what is read. A pipe, an archive or a download without ranges is
        first copied to a temporary file.
        """
        if self.plain and (self.file or hasattr(self.stored, "horizon")):
            if hasattr(self.stored, "horizon"):
                self.stored.horizon = 0
            self.stored.seek(0)
            yield self.stored
            return
        import tempfile

        with tempfile.TemporaryFile() as copy:
            copy.writelines(self.after(0))
            copy.seek(0)
            yield copy


def read_ahead(shards: Sequence[Shard], length: int | None = None) -> Generator[Shard]:
    """`shards`, with the first bytes of remote ones fetched some shards ahead, to hide the latency."""
    if not any(shard.remote for shard in shards):
        yield from shards
        return
    from concurrent.futures import ThreadPoolExecutor

    from amlfast.sources import remote

    def ready(shard: Shard) -> Shard:
        if not (shard.remote and shard.size):
            return shard
        head = shard.remote.between(0, min(shard.size, length or remote.PIECE_BYTES))
        if len(head) == shard.size and shard.remote.has_changed():
            raise changed(shard)
        return replace(shard, remote=replace(shard.remote, head=head))

    pool = ThreadPoolExecutor(remote.CONNECTIONS)
    coming = deque(pool.submit(ready, shard) for shard in shards[: remote.CONNECTIONS])
    try:
        for index in range(remote.CONNECTIONS, remote.CONNECTIONS + len(shards)):
            coming.extend(pool.submit(ready, shard) for shard in shards[index : index + 1])
            yield coming.popleft().result()
    finally:
        pool.shutdown(wait=all(future.done() for future in coming), cancel_futures=True)


@contextlib.contextmanager
def open_content(shard: Shard, encoding: str | None, head_only: bool = False) -> Iterator[Content]:
    """Open `shard`. Whatever goes wrong in reading it leaves as a `SourceError` that names it."""
    try:
        with contextlib.ExitStack() as stack:
            file = shard.stream or stack.enter_context(_open(shard))
            if head_only and hasattr(file, "horizon"):
                file.horizon = 0
            if shard.start is not None:
                file.seek(shard.start)
            if not head_only:
                stack.enter_context(unchanged(shard))
            direct = (str(shard.path), size) if shard.path and (size := shard.size) else None
            content = Content(_read_blocks(shard, file), direct, file)
            kind = archives.packing(content.peek(archives.MAGIC_BYTES), shard.name)
            if shard.member is not None and kind != "zip":
                raise shard.error("not_found", "{place}: there is no such file.")
            if kind:
                unpacked = archives.unpack(kind, content.after(0), file, shard, BLOCK_BYTES)
                stack.callback(unpacked.close)
                content = Content(filter(None, unpacked), None, file)
                if shard.size is not None:
                    stack.enter_context(_checking_for_damage(unpacked))
            if encoding:
                content = Content(_recoded(content.after(0), encoding, shard), None, file)
            elif not kind:
                content.plain = True
            if not content.file:
                content = Content(_without_end_mark(content.after(0)), None, file, content.plain)
            elif _ends_with_mark(file, content.file[1]):
                content = Content(_without_end_mark(content.after(0)), None, file)
            yield content
    except Fault as fault:
        raise SourceError(explain_fault(fault, shard, encoding), kind=fault.kind) from None
    except OSError as error:
        raise unreadable(shard.name, error) from error


def _open(shard: Shard) -> IO[bytes]:
    return shard.remote.open() if shard.remote else open(shard.path or "", "rb")


def _ends_with_mark(file: IO[bytes], size: int) -> bool:
    position = file.tell()
    file.seek(size - 1)
    last = file.read(1)
    file.seek(position)
    return last == _END_MARK


def _without_end_mark(chunks: Chunks) -> Chunks:
    held = b""
    for chunk in chunks:
        joined = held + chunk
        if kept := joined.removesuffix(_END_MARK):
            yield kept
        held = joined[len(kept) :]


def _read_block(file: IO[bytes]) -> bytes | None:
    if not isinstance(file, io.BufferedReader):
        return file.read(BLOCK_BYTES)
    # `read` loops without looking for signals, so a Ctrl-C just before a pipe falls idle is lost.
    parts, room = [], BLOCK_BYTES
    while room and (part := file.read1(room)):
        parts.append(part)
        room -= len(part)
    # Only `read` tells the end from a file that would block.
    return b"".join(parts) or file.read(1)


def _read_blocks(shard: Shard, file: IO[bytes]) -> Chunks:
    try:
        while (chunk := _read_block(file)) != b"":
            if not isinstance(chunk, bytes | bytearray):
                raise shard.error(
                    "unreadable", '{place} does not give bytes. Open it with "rb", and blocking.'
                )
            yield bytes(chunk)
    except (EOFError, ValueError) as error:
        raise unreadable(shard.name, error) from error


def _recoded(chunks: Chunks, encoding: str, shard: Shard) -> Chunks:
    try:
        for text in codecs.iterdecode(chunks, encoding, "amlfast.mark"):
            yield text.encode("utf-8", "surrogatepass")
    except UnicodeError as error:
        message = Message(
            "{place}: {error}. Pass another {encoding}.", place=Place(shard.name, 1), error=error
        )
        raise SourceError(message, kind="encoding") from error


def changed(shard: Shard) -> SourceError:
    return shard.error("changed", "{place} changed while it was read. Try again once nothing writes to it.")


@contextlib.contextmanager
def unchanged(shard: Shard) -> Iterator[None]:
    """Raise if the shard changes inside the block, in place of any error that the change caused."""

    def state() -> tuple[int, int, int] | None:
        try:
            status = os.stat(shard.stream.fileno() if shard.stream else shard.path or "")
        except OSError, AttributeError, ValueError:
            return None
        return (status.st_ino, status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None

    def has_changed() -> bool:
        if shard.remote:
            return len(shard.remote.head) != shard.size and shard.remote.has_changed()
        return state() != before

    before = state()
    try:
        yield
    except Exception:
        if has_changed():
            raise changed(shard) from None
        raise
    if has_changed():
        raise changed(shard)


@contextlib.contextmanager
def _checking_for_damage(unpacked: Chunks) -> Iterator[None]:
    """After an error, unpack a little more: damage gives nonsense before its checksum is reached."""
    try:
        yield
    except Fault, SourceError, SchemaError:
        for _ in islice(unpacked, 64):
            pass
        raise


_FAULTS = {
    "encoding": "{place}: these bytes are not {charset} text. Pass the file's encoding, such as "
    '{encoding:"cp1252"} or {encoding:"utf-16"}.',
    "open_quote": "{place}: a quote opens on this line, and the record runs on over later lines and is "
    "malformed, so it may have swallowed good rows. Close or remove that quote. "
    r'If a backslash is an escape in this file, pass {escape:"\\"}.',
    "long_record": "{place}: this record is longer than the limit of {record_mib} MiB. "
    "Check that this is a CSV file with line breaks.",
    "cut_short": "{place}: the last row is invalid and has no line break, so the file seems cut short. "
    "Download or copy it again. If it is whole, end it with a line break.",
    "too_many_rows": "{place}: more than {rows:,} valid rows, the period of the generator. "
    "Sample a part, with {since} and {until} or fewer shards.",
    "large_sample": "{place}: the sampled rows take more than the limit of {sample_mib:,} MiB. "
    "Ask for fewer with {per_class} and {negatives}.",
    "bug": "{place}: " + CORE_FAILED,
}


def explain_fault(fault: Fault, shard: Shard, encoding: str | None) -> Message:
    """The message for a fault that the engine met in `shard`."""
    return Message(
        _FAULTS[fault.kind],
        place=Place(shard.name, fault.line or None),
        charset=printable(encoding or "UTF-8"),
        record_mib=limits.RECORD_BYTES >> 20,
        sample_mib=limits.SAMPLE_BYTES >> 20,
        rows=limits.VALID_ROWS,
    )
