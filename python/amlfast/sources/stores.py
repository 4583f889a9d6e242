"""Finding the objects that a URL names, through fsspec."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from amlfast.errors import AmlfastError, SourceError
from amlfast.messages import Message, Place
from amlfast.sources.listing import WILDCARD, Entry
from amlfast.sources.remote import Remote, is_web, retrying, version_of, without_secrets
from amlfast.wording import install_hint, printable

# The stores that list all keys under a prefix at once, and the package that each needs.
_BUCKET_STORES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
_VERSION_QUERY = "?versionId="


def _connect(url: str, protocol: str, storage_options: Mapping[str, Any] | None) -> tuple[Any, str]:
    """The file system of `url`, and its path there."""
    # A cached instance may hold an old listing, or the event loop of a process before its fork.
    options = {"skip_instance_cache": True, **(storage_options or {})}
    if protocol in ("s3", "s3a") and _VERSION_QUERY in url:
        # s3fs misses the version after a `#` in the key, and would read the latest.
        options["version_aware"] = True
    try:
        from fsspec.core import url_to_fs

        if url.lower().startswith(("http://", "https://")):
            from amlfast.sources.web import WebFileSystem

            return WebFileSystem(**options), url
        filesystem, path = url_to_fs(url, **options)
        return filesystem, path
    except ImportError:
        package = "aiohttp" if is_web(url) else _BUCKET_STORES.get(protocol, "")
        hint = install_hint(f"Reading {printable(without_secrets(url))}", f"fsspec {package}".strip())
        raise AmlfastError(hint, kind="missing_package") from None
    except Exception as error:
        message = Message(
            "{place}: fsspec refuses this URL or its {storage_options} ({problem}).",
            place=Place(without_secrets(url)),
            problem=type(error).__name__,
        )
        raise SourceError(message, kind="bad_url") from None


class Store:
    """The `Tree` in which a URL lies. `path` is the URL's place in it."""

    def __init__(self, url: str, storage_options: Mapping[str, Any] | None) -> None:
        self.shown, self.is_web = without_secrets(url), is_web(url)
        self._protocol = url.partition("://")[0].rpartition("::")[2].lower()
        self._filesystem, self.path = _connect(url, self._protocol, storage_options)
        self._known: dict[str, Mapping[str, Any]] = {}

    def without_query(self, path: str) -> str:
        """In a store's key, `?` and `#` are characters like any other."""
        return re.split("[?#]", path)[0] if self.is_web else path.partition(_VERSION_QUERY)[0]

    def url_of(self, path: str) -> str:
        """A URL that is fit to be shown and saved."""
        return without_secrets(path) if re.match(r"\w+://", path) else f"{self._protocol}://{path}"

    def info(self, path: str) -> Mapping[str, Any]:
        if self._known.get(path, {}).get("size") is None:
            self._known[path] = retrying(lambda: self._filesystem.info(path), self.shown)
        return self._known[path]

    def type_of(self, path: str) -> str:
        """One of "file", "directory", "missing" and "denied"."""
        try:
            return str(self.info(path)["type"])
        except SourceError as error:
            if error.kind not in ("not_found", "denied"):
                raise
            return "denied" if error.kind == "denied" else "missing"

    def object_at(self, path: str) -> Remote:
        info = self.info(path)
        size = info.get("size") if info.get("partial", True) else None
        return Remote(self._filesystem, path, self.url_of(path), size, version_of(info))

    def zip_member(self) -> tuple[Remote, str] | None:
        """The archive and the member, if the URL is like `data.zip/a.csv`."""
        location = self.without_query(self.path)
        if not (match := re.fullmatch(r"(.*?[^/]/[^/]+\.zip)/(.+)", location, re.IGNORECASE)):
            return None
        archive = match[1] + self.path.removeprefix(location)
        if self.type_of(archive) != "file" or self.read(archive, 2) != b"PK":
            return None
        remote = replace(self.object_at(archive), url=self.url_of(self.path))
        return remote, unquote(match[2]) if self.is_web else match[2]

    def is_exact(self) -> bool:
        """Whether the URL names one object or folder. One that exists is never taken for a glob."""
        location = self.without_query(self.path)
        if self.is_web:
            return "*" not in location
        return not WILDCARD.search(location) or self.type_of(self.path) in ("file", "directory")

    def is_folder(self, path: str) -> bool:
        if self.is_web:
            return "*" not in path
        if WILDCARD.search(path):
            return self.type_of(path) == "directory"
        # A folder may have an empty object for a marker, or allow nothing but listing.
        return self.type_of(path) != "missing"

    def entries(self, folder: str, deep: bool, prefix: str) -> list[Entry]:
        start = folder.rstrip("/") + "/" if folder else ""
        found = retrying(lambda: self._list(start, deep, prefix), self.url_of(start))
        entries = []
        for info in found:
            path, is_folder = info["name"], info["type"] == "directory"
            below = path.lstrip("/").removeprefix(start.lstrip("/"))
            # Neither a folder's own marker nor an index page's link that sorts it is an entry.
            is_marker = path.rstrip("/") == start.rstrip("/") or (path.endswith("/") and not is_folder)
            if is_marker or self.without_query(path) != path:
                continue
            self._known[path] = info
            steps = [unquote(step) if self.is_web else step for step in below.split("/") if step]
            entries.append(Entry(path, tuple(steps), is_folder))
        return entries

    def _list(self, folder: str, deep: bool, prefix: str) -> list[Mapping[str, Any]]:
        if self._protocol in _BUCKET_STORES:
            if deep:
                return list(self._filesystem.find(folder, detail=True).values())
            # `glob` has the store filter by prefix, but hides errors. `ls` then shows them.
            can_filter = prefix and not WILDCARD.search(folder)
            if can_filter and (found := self._filesystem.glob(f"{folder}{prefix}*", detail=True)):
                return list(found.values())
        return list(self._filesystem.ls(folder, detail=True))

    def read(self, path: str, size: int) -> bytes:
        with self.object_at(path).open() as file:
            return file.read(size)
