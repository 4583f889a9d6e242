"""Objects behind fsspec URLs, read in concurrent ranges.

fsspec's own files read one range at a time, hand back a short or whole body unchecked, and need
not notice that an object has changed. So each range is checked here, and the object's version is
compared with its listing once it has been read. The text of a library's error can hold a signed
URL, so only its type is ever shown.
"""

import io
import re
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Any, NamedTuple

from amlfast.errors import AmlfastError, SourceError
from amlfast.messages import Message, Place

PIECE_BYTES, CONNECTIONS = 4 << 20, 8
_FIRST_PIECE_BYTES = 256 << 10
# Seconds between tries, and the most that a server's Retry-After can make of them.
_PAUSES, _LONGEST_PAUSE = (0.2, 1, 3), 10
# What tells one version of an object from another, surest first.
_VERSION_KEYS = ("generation", "etag", "mtime", "lastmodified", "last_modified", "last-modified", "created")


_PROBLEMS = {
    "not_found": "{place}: there is no such object.",
    "denied": "{place}: access is denied. Check the credentials in {storage_options}. "
    'For a public bucket, set "anon" to true there.',
    "web_denied": "{place}: access is denied (HTTP {status}). If the link is signed, get a new one. "
    'Otherwise put an "Authorization" header under "headers" in {storage_options}.',
    "busy": "{place}: the server keeps answering HTTP {status}. Try again later.",
    "refused": "{place}: the server answers HTTP {status}. Check the URL.",
    "network": "{place}: reading failed with {cause}. Check the network and {storage_options}.",
}


def is_web(url: str) -> bool:
    return url.partition("://")[0].rpartition("::")[2].lower() in ("http", "https")


def without_secrets(url: str) -> str:
    """`url` with no user, password, query or chained URL."""
    scheme, _, rest = url.partition("://")
    # A password may hold slashes, so a colon that starts no port is taken to start one.
    rest = re.sub(r"^[^/:?#]*:(?!\d+/)[^?#]*@|^[^/?#]*@", "", re.split(r"::[\w+.-]+://", rest)[0])
    query = "[?#]" if is_web(url) else r"\?(?=[\w.-]+=)"
    return f"{scheme}://" + re.split(query, rest)[0]


def _problem_of(error: Exception, status: int | None) -> str:
    """The key in `_PROBLEMS` for a library's error."""
    if isinstance(error, FileNotFoundError) or status == 410:
        return "not_found"
    if isinstance(error, PermissionError) or "Credentials" in type(error).__name__:
        return "denied"
    if not status:
        return "network"
    if status in (401, 403):
        return "web_denied"
    return "busy" if status in (408, 429) or status >= 500 else "refused"


def retrying[Result](action: Callable[[], Result], url: str) -> Result:
    """Try `action` again after a failure that may pass, and raise any other as a `SourceError`.

    s3fs retries what it knows to be passing, but not a connection that drops within a body.
    """
    pauses = iter(_PAUSES)
    while True:
        try:
            return action()
        except AmlfastError:
            raise
        except Exception as error:
            status, cause = getattr(error, "status", None), type(error).__name__
            problem = _problem_of(error, status)
            asked = (getattr(error, "headers", None) or {}).get("Retry-After", "")
        # Raised out here, so that the library's error is not even attached to it.
        if problem not in ("busy", "network") or (pause := next(pauses, None)) is None:
            message = Message(_PROBLEMS[problem], place=Place(url), status=status, cause=cause)
            raise SourceError(message, kind=problem.removeprefix("web_"))
        time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)


class Version(NamedTuple):
    """What a store says of an object's content. Either part may be unknown."""

    size: int | None
    tag: str | None


def version_of(info: Mapping[str, Any]) -> Version:
    known = {key.lower(): value for key, value in info.items() if value}
    tag = next((known[key] for key in _VERSION_KEYS if key in known), None)
    if isinstance(tag, datetime):
        # A listing may give as a number the time that `info` gives as a date.
        tag = tag.timestamp()
    return Version(info.get("size"), None if tag is None else str(tag).strip('"'))


@dataclass(frozen=True)
class Remote:
    """One object. Its `size` is None if it cannot be read in ranges."""

    filesystem: Any = field(repr=False)
    path: str = field(repr=False)
    # Fit to be shown and saved.
    url: str
    size: int | None
    version: Version
    # Its first bytes, if they were read ahead.
    head: bytes = field(default=b"", repr=False)

    def between(self, start: int, stop: int) -> bytes:
        def read() -> bytes:
            data: bytes = self.filesystem.cat_file(self.path, start=start, end=stop)
            if len(data) != stop - start:
                raise EOFError
            return data

        return retrying(read, self.url) if start < stop else b""

    def has_changed(self) -> bool:
        self.filesystem.invalidate_cache()
        now = version_of(retrying(lambda: self.filesystem.info(self.path), self.url))
        return now.size != self.version.size or self.version.tag not in (None, now.tag)

    def open(self) -> IO[bytes]:
        """A file that can seek if `size` is known. `Content.seekable` gives one in any case."""
        return _Stream(self) if self.size is None else RangedFile(self, self.size)  # type: ignore[return-value]


class RangedFile(io.BufferedIOBase):
    """Reads ahead on several connections, once reading has gone on from where it began."""

    def __init__(self, remote: Remote, size: int) -> None:
        self._remote, self._size = remote, size
        self._pool = ThreadPoolExecutor(CONNECTIONS)
        self._coming: deque[Future[bytes]] = deque()
        self._position, self._held, self._asked = 0, memoryview(remote.head), len(remote.head)
        self._sequential = bool(remote.head)
        # Nothing past this is fetched unless it is asked for.
        self.horizon = size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = max(0, offset + (0, self._position, self._size)[whence])
        if 0 <= position - self._position <= len(self._held):
            self._held = self._held[position - self._position :]
        else:
            while self._coming:
                self._coming.pop().cancel()
            self._held, self._asked, self._sequential = memoryview(b""), position, False
        self._position = position
        return position

    def _ask(self, length: int) -> None:
        stop = min(self._asked + length, self.horizon if self._asked < self.horizon else self._size)
        self._coming.append(self._pool.submit(self._remote.between, self._asked, stop))
        self._asked = stop

    def read(self, size: int | None = -1) -> bytes:
        parts: list[memoryview] = []
        left = self._size - self._position
        wanted = left if size is None or size < 0 else min(size, left)
        while wanted > 0:
            while self._sequential and len(self._coming) < CONNECTIONS and self._asked < self.horizon:
                self._ask(PIECE_BYTES)
            while len(self._coming) < CONNECTIONS and (lacking := self._position + wanted - self._asked) > 0:
                self._ask(max(_FIRST_PIECE_BYTES, min(lacking, PIECE_BYTES)))
            if not self._held:
                self._sequential = self._sequential or bool(parts) or self._held.obj != b""
                self._held = memoryview(self._coming.popleft().result())
            parts.append(self._held[:wanted])
            self._held, self._position = self._held[wanted:], self._position + len(parts[-1])
            wanted -= len(parts[-1])
        return b"".join(parts)

    def close(self) -> None:
        # A stalled request must not hold up Ctrl-C; its thread ends with it.
        self._pool.shutdown(wait=not self._coming and self._position >= self.horizon, cancel_futures=True)
        super().close()


class _Stream(io.BufferedIOBase):
    """One request from start to end, which cannot be taken up again if it fails."""

    def __init__(self, remote: Remote) -> None:
        self._url, self._left = remote.url, remote.version.size
        self._file = retrying(lambda: remote.filesystem.open(remote.path, block_size=0), remote.url)

    def read(self, size: int | None = -1) -> bytes:
        try:
            data: bytes | None = self._file.read(size)
        except Exception:
            data = None
        if data is None or (not data and self._left):
            message = Message("{place}: the download broke off. Try again.", place=Place(self._url))
            raise SourceError(message, kind="network")
        self._left = self._left and self._left - len(data)
        return data

    def close(self) -> None:
        self._file.close()
        super().close()
