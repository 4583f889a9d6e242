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
from typing import IO, Any, TypeVar

from amlfast.errors import AmlfastError, SourceError
from amlfast.wording import install_hint, printable

Result = TypeVar("Result")

PIECE_BYTES, CONNECTIONS = 4 << 20, 8
_FIRST_PIECE_BYTES = 256 << 10
_PAUSES = (0.05, 0.2, 0.8)
_WEB = ("http", "https")
_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
# What tells one version of an object from another, surest first.
_VERSION_KEYS = ("generation", "etag", "mtime", "lastmodified", "last_modified", "last-modified", "created")


def without_secrets(url: str) -> str:
    """`url` with no user, password, query or chained URL."""
    scheme, _, rest = url.partition("://")
    # A password may hold slashes, so a colon that starts no port is taken to start one.
    rest = re.sub(r"^[^/:?#]*:(?!\d+/)[^?#]*@|^[^/?#]*@", "", re.split(r"::[\w+.-]+://", rest)[0])
    return f"{scheme}://" + re.split("[?#]", rest)[0]


def _retrying(action: Callable[[], Result], shown: str) -> Result:
    """s3fs retries what it knows to be passing, but not a connection that drops within a body."""
    pauses = iter(_PAUSES)
    while True:
        try:
            return action()
        except AmlfastError:
            raise
        except FileNotFoundError:
            problem = "there is no such object, or it cannot be reached"
        except PermissionError:
            problem = "access is denied. Check the credentials in storage_options="
        except Exception as error:
            if "Credentials" not in type(error).__name__ and (pause := next(pauses, None)) is not None:
                time.sleep(pause)
                continue
            problem = f"reading failed with {type(error).__name__}. Check the network and storage_options="
        # Raised out here, so that the library's error is not even attached to it.
        raise SourceError(f"{shown}: {problem}.")


def _version(info: Mapping[str, Any]) -> tuple[int | None, str | None]:
    known = {key.lower(): value for key, value in info.items() if value}
    return info.get("size"), next((str(known[key]).strip('"') for key in _VERSION_KEYS if key in known), None)


@dataclass(frozen=True)
class Remote:
    """One object. Its `size` is None if it cannot be read in ranges."""

    filesystem: Any = field(repr=False)
    path: str = field(repr=False)
    # Fit to be shown and saved.
    url: str
    size: int | None
    version: tuple[int | None, str | None]
    # Its first bytes, if they were read ahead.
    head: bytes = field(default=b"", repr=False)

    def between(self, start: int, stop: int) -> bytes:
        def read() -> bytes:
            data: bytes = self.filesystem.cat_file(self.path, start=start, end=stop)
            if len(data) != stop - start:
                raise EOFError
            return data

        return _retrying(read, printable(self.url)) if start < stop else b""

    def has_changed(self) -> bool:
        self.filesystem.invalidate_cache()
        return (
            _version(_retrying(lambda: self.filesystem.info(self.path), printable(self.url))) != self.version
        )

    def open(self) -> IO[bytes]:
        return _Stream(self) if self.size is None else RangedFile(self, self.size)  # type: ignore[return-value]


def find_objects(url: str, storage_options: Mapping[str, Any] | None) -> tuple[dict[str, Remote], bool]:
    """The objects of a URL, glob or folder by their paths, and whether it was a folder."""
    shown = printable(without_secrets(url))
    protocol = url.partition("://")[0].rpartition("::")[2].lower()
    try:
        from fsspec.core import url_to_fs

        # A cached instance may hold an old listing, or the event loop of a process before its fork.
        filesystem, path = url_to_fs(url, **{"skip_instance_cache": True, **(storage_options or {})})
    except ImportError:
        package = "aiohttp" if protocol in _WEB else _PACKAGES.get(protocol, "")
        raise AmlfastError(install_hint(f"Reading {shown}", f"fsspec {package}".strip())) from None
    except Exception as error:
        problem = type(error).__name__
        raise SourceError(f"{shown}: fsspec refuses this URL or its storage_options= ({problem}).") from None

    def describe(name: str, info: Mapping[str, Any]) -> Remote:
        if info.get("size") is None:
            info = filesystem.info(name)
        ranged = info.get("size") is not None and (protocol not in _WEB or _serves_ranges(filesystem, name))
        address = without_secrets(name if "://" in name else f"{protocol}://{name}")
        return Remote(filesystem, name, address, info["size"] if ranged else None, _version(info))

    def find() -> tuple[dict[str, Remote], bool]:
        is_folder = False
        if re.search(
            "[*]" if protocol in _WEB else r"[*?\[]", path.partition("?")[0] if protocol in _WEB else path
        ):
            found = filesystem.glob(path, detail=True)
        else:
            found = {path: filesystem.info(path)}
            if is_folder := found[path]["type"] == "directory":
                found = filesystem.find(path, detail=True)
        files = {
            name: info for name, info in found.items() if info["type"] == "file" and not name.endswith("/")
        }
        inside = len(path.rstrip("/")) + 1 if is_folder else 0
        remotes = {name: describe(name, info) for name, info in files.items()}
        return {
            name[inside:] if inside else each.url.partition("://")[2]: each for name, each in remotes.items()
        }, is_folder

    return _retrying(find, shown)


def _serves_ranges(filesystem: Any, url: str) -> bool:
    """A web server may ignore a range and send everything."""
    headers = {**filesystem.kwargs.get("headers", {}), "Range": "bytes=0-0"}
    # Without a size fsspec asks for one, and fails if storage_options has headers too.
    with filesystem.open(url, block_size=0, size=2, headers=headers) as file:
        return len(file.read(2) + file.read(1)) == 1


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
            if not self._held:
                if not self._coming:
                    self._ask(_FIRST_PIECE_BYTES)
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
        self._shown, self._left = printable(remote.url), remote.version[0]
        self._file = _retrying(lambda: remote.filesystem.open(remote.path, block_size=0), self._shown)

    def read(self, size: int | None = -1) -> bytes:
        try:
            data: bytes | None = self._file.read(size)
        except Exception:
            data = None
        if data is None or (not data and self._left):
            raise SourceError(f"{self._shown}: the download broke off. Try again.")
        self._left = self._left and self._left - len(data)
        return data

    def close(self) -> None:
        self._file.close()
        super().close()
