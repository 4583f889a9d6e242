"""fsspec's HTTP file system, set up for long downloads of exact bytes."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

# aiohttp's default ends any request after five minutes. This ends only one that has stalled.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=300)


def _as_written(url: str) -> URL:
    """Escape only what cannot be sent. yarl would also undo escapes, which breaks a signature."""
    parts = urlsplit(url)
    target = f"{parts.path}?{parts.query}" if parts.query else parts.path
    target = quote(re.sub("%(?![0-9A-Fa-f]{2})", "%25", target), safe="%/?:@!$&'()*+,;=[]|")
    return URL(f"{URL(f'{parts.scheme}://{parts.netloc}')}{target}", encoded=True)


class _Request(aiohttp.ClientRequest):
    """Gives the target of a redirect the same treatment."""

    def __init__(self, method: str, url: URL, **options: Any) -> None:
        super().__init__(method, _as_written(str(url)), **options)


class WebFileSystem(HTTPFileSystem):  # type: ignore[misc]
    """Its `info` has `partial`: whether the server sends ranges."""

    def __init__(
        self,
        headers: Mapping[str, str] | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        # Servers ignore ranges when they compress. What comes packed anyway is unpacked as a file is.
        headers = {"Accept-Encoding": "identity", **(headers or {})}
        client = {
            "timeout": TIMEOUT,
            "auto_decompress": False,
            "requote_redirect_url": False,
            "request_class": _Request,
            **(client_kwargs or {}),
        }
        super().__init__(headers=headers, client_kwargs=client, **options)

    def encode_url(self, url: str) -> URL:
        return _as_written(url)

    async def _info(self, url: str, **_: Any) -> dict[str, Any]:
        """Ask for the first byte. fsspec trusts HEAD, and reports every failure as a missing file."""
        session = await self.set_session()
        options = {**self.kwargs, "headers": {**self.kwargs["headers"], "Range": "bytes=0-0"}}
        async with session.get(self.encode_url(url), **options) as response:
            status, headers, size = response.status, response.headers, response.content_length
            if status != 416:
                self._raise_not_found_for_status(response, url)
        partial = status == 206 and headers.get("Content-Encoding", "identity") == "identity"
        if partial and (total := re.search(r"/(\d+)$", headers.get("Content-Range", ""))):
            size = int(total[1])
        elif partial:
            size = (await super()._info(url))["size"] or None
        elif status in (206, 416):
            size = None
        versions = {"ETag": headers.get("ETag"), "Last-Modified": _settled_time(headers)}
        return {"name": url, "type": "file", "size": size, "partial": partial, **versions}


def _settled_time(headers: Mapping[str, str]) -> int | None:
    """`Last-Modified`, unless it is within a minute of now: many servers just give the time of asking."""
    modified, sent = (parsedate_tz(headers.get(name, "")) for name in ("Last-Modified", "Date"))
    now = mktime_tz(sent) if sent else time.time()
    return mktime_tz(modified) if modified and mktime_tz(modified) <= now - 60 else None
