"""URLs as sources, against a web server that can be made to misbehave."""

import gzip
import io
import re
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import pytest

import amlfast
from amlfast.sources import remote
from amlfast.sources.content import open_content
from amlfast.sources.shards import find_shards
from sharded import drawn
from specimens import HEADER_LINE, NORMAL, SUSPICIOUS, zipped

# aiohttp leaves its sessions to the garbage collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def expected(dirty_source):
    return drawn(dirty_source)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(remote, "PIECE_BYTES", 100_000)
    monkeypatch.setattr(remote, "_PAUSES", (0, 0, 0))


class Web(ThreadingHTTPServer):
    """Serves `data` at any path, also as S3 would."""

    ranges, requests, in_flight, most_in_flight, latency, sent = True, 0, 0, 0, 0, 0
    # Whether to cut the body of the n-th request short.
    drops = staticmethod(lambda n: False)
    # A handler's status, headers and body, or None for the usual answer.
    answer = staticmethod(lambda handler: None)
    # Headers to put in place of the usual ones.
    headers = staticmethod(dict)

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def usual_answer(self):
        data = self.server.data
        wanted = self.server.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not wanted:
            return 200, {}, data
        if not data:
            return 416, {}, b"No such range"
        first, last = map(int, wanted.groups())
        return 206, {"Content-Range": f"bytes {first}-{last}/{len(data)}"}, data[first : last + 1]

    def do_HEAD(self):
        status, headers, body = self.server.answer(self) or self.usual_answer()
        self.send_response(status)
        headers = {"Content-Length": str(len(body)), "ETag": '"one"', **headers, **self.server.headers()}
        for name, value in headers.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        web = self.server
        web.requests, web.in_flight = web.requests + 1, web.in_flight + 1
        request, web.most_in_flight = web.requests, max(web.most_in_flight, web.in_flight)
        threading.Event().wait(web.latency)
        web.in_flight -= 1
        body = self.do_HEAD()
        web.sent += len(body)
        self.wfile.write(body[: len(body) // 2] if web.drops(request) else body)


@pytest.fixture
def web(dirty_source, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with Web(("127.0.0.1", 0), Handler) as server:
        server.data, server.address = dirty_source.read_bytes(), f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.address}/rows.csv"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def as_s3(web, **options):
    keys = {"key": "made-up-key", "secret": "made-up-secret", "client_kwargs": {"region_name": "us-east-1"}}
    return {**keys, "endpoint_url": f"http://{web.address}", **options}


@pytest.fixture(params=["http", "s3"])
def read_web(request, web):
    if request.param == "s3":
        return lambda: drawn("s3://bank/rows.csv", storage_options=as_s3(web))
    return lambda: drawn(f"{web.url}?signature=hush")


def test_ranges_are_read_at_once_and_dropped_connections_are_retried(expected, web, read_web):
    web.latency, web.drops = 0.05, lambda request: request in (4, 6, 9)
    assert read_web() == expected
    assert web.most_in_flight >= 4


def test_a_read_that_keeps_failing_is_an_error(web, read_web):
    web.drops = lambda request: request > 5
    assert "rows.csv: reading failed with" in read_web()


def test_a_web_server_without_ranges(expected, web):
    web.ranges = False
    assert drawn(web.url) == expected
    web.drops = lambda request: True
    assert "broke off" in drawn(web.url)


def test_a_download_outlasts_the_total_timeout_of_aiohttp(expected, web, monkeypatch):
    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.05))
    web.ranges, web.latency = False, 0.1
    assert drawn(web.url) == expected
    hasty = {"client_kwargs": {"timeout": aiohttp.client.DEFAULT_TIMEOUT}}
    assert "TimeoutError" in drawn(web.url, storage_options=hasty)


@pytest.mark.parametrize("always", [False, True])
def test_a_server_that_compresses_and_then_ignores_ranges(expected, web, always):
    packed = (200, {"Content-Encoding": "gzip"}, gzip.compress(web.data, 1))
    web.answer = lambda handler: packed if always or "gzip" in handler.headers["Accept-Encoding"] else None
    assert find_shards(web.url)[0].size == (None if always else len(web.data))
    assert drawn(web.url) == expected


@pytest.mark.parametrize("status", [200, 403, 405])
@pytest.mark.parametrize("ranges", [False, True])
def test_a_head_request_that_tells_nothing(expected, web, status, ranges):
    web.ranges, web.answer = ranges, lambda handler: (status, {}, b"") if handler.command == "HEAD" else None
    assert drawn(web.url) == expected


def test_ranges_that_do_not_give_the_size(expected, web):
    web.headers = lambda: {"Content-Range": "bytes 0-0/*"}
    assert find_shards(web.url)[0].size == len(web.data)
    assert drawn(web.url) == expected


def test_an_empty_file(web):
    web.data = b""
    assert "rows.csv is empty" in drawn(web.url)


@pytest.mark.parametrize("age", [0, 3600])
def test_a_time_of_now_is_no_change_but_an_older_one_that_moves_is(expected, web, age):
    def headers():
        moment = time.gmtime(time.time() + web.requests - age)
        return {"ETag": None, "Last-Modified": time.strftime("%a, %d %b %Y %H:%M:%S GMT", moment)}

    web.headers = headers
    assert "changed while" in drawn(web.url) if age else drawn(web.url) == expected


@pytest.mark.parametrize("redirected", [False, True])
def test_a_signed_query_is_sent_as_written(expected, web, redirected):
    signed = "/a%7Eb c/rows.csv?Credential=a%2Fb%3A&Signature=x%2By%3D%2a&f=[*]"

    def answer(handler):
        if handler.path == "/rows.csv":
            return 302, {"Location": signed}, b""
        return None if handler.path == signed.replace(" ", "%20") else (403, {}, b"")

    web.answer = answer
    assert drawn(web.url if redirected else f"http://{web.address}{signed}") == expected


@pytest.mark.parametrize(
    ("status", "kind", "requests"),
    [(401, "denied", 1), (403, "denied", 1), (404, "not_found", 1), (400, "refused", 1), (503, "busy", 4)],
)
def test_each_status_has_its_own_error(web, status, kind, requests):
    web.answer = lambda handler: (status, {}, b"")
    with pytest.raises(amlfast.SourceError, match="no such" if status == 404 else f"HTTP {status}") as caught:
        amlfast.check(web.url)
    assert (caught.value.kind, caught.value.place.file, web.requests) == (kind, web.url, requests)


@pytest.mark.parametrize("status", [429, 503])
def test_a_passing_failure_is_waited_out(expected, web, status):
    web.answer = lambda handler: (status, {"Retry-After": "0"}, b"") if web.requests in (1, 2, 4) else None
    assert drawn(web.url) == expected


def test_the_advice_on_a_missing_token(expected, web):
    web.answer = lambda handler: None if handler.headers["Authorization"] == "Bearer a" else (401, {}, b"")
    assert '"Authorization" header under "headers" in storage_options=' in drawn(web.url)
    assert drawn(web.url, storage_options={"headers": {"Authorization": "Bearer a"}}) == expected


def test_the_advice_on_a_public_bucket(expected, web):
    web.answer = lambda handler: (403, {}, b"") if handler.headers["Authorization"] else None
    assert 'set "anon" to true' in drawn("s3://bank/rows.csv", storage_options=as_s3(web))
    assert drawn("s3://bank/rows.csv", storage_options=as_s3(web, anon=True)) == expected


def test_the_advice_on_naming_a_zip_member(expected, web):
    web.data = zipped({"my rows.csv": web.data, "b.csv": HEADER_LINE})
    web.answer = lambda handler: None if handler.path == "/all.zip?sig=hush" else (403, {}, b"")
    advised = re.search('before any query, as in "(.*)"', drawn(f"http://{web.address}/all.zip?sig=hush"))[1]
    assert drawn(f"{advised}?sig=hush")["rows"] == expected["rows"]


def test_a_glob_over_index_pages_does_not_pass_over_one_that_is_denied(web):
    def index(*links):
        return 200, {"Content-Type": "text/html"}, "".join(f'<a href="{link}">' for link in links).encode()

    pages = {"/t/": index("../", "?C=N", "day%3D1/", "day%3D2/"), "/t/day%3D1/": index("a.csv", "?C=N")}
    pages["/t/day%3D2/"] = index("a.csv")
    web.data, web.answer = HEADER_LINE + NORMAL + SUSPICIOUS, lambda handler: pages.get(handler.path)
    url = f"http://{web.address}/t/*/*"
    assert [shard.partition for shard in find_shards(url)] == [(("day", "1"),), (("day", "2"),)]
    pages["/t/day%3D2/"] = (403, {}, b"")
    assert "/t/day%3D2/: access is denied" in drawn(url)


@pytest.mark.parametrize("ranges", [False, True])
def test_a_file_that_can_seek(web, ranges):
    web.ranges = ranges
    with open_content(find_shards(web.url)[0], None) as content, content.seekable() as file:
        file.seek(-8, io.SEEK_END)
        assert file.read() == web.data[-8:]
        file.seek(5)
        assert file.read(450_000) == web.data[5:450_005]
    assert (web.sent < len(web.data)) == ranges


def test_workers_read_a_url(expected, web, processes, small_parts):
    assert drawn(web.url, executor=processes) == expected


def test_no_secret_of_a_url_is_shown_or_saved(web, tmp_path):
    url = f"http://user:hush@{web.address}/rows.csv?signature=hush"
    with pytest.warns(amlfast.RejectedRowsWarning) as caught:
        found = amlfast.sample(url, 1, 5)
    found.save(tmp_path / "s.json")
    amlfast.evaluate(found, found.labels).save(tmp_path / "report.json")
    before = web.requests
    web.drops = lambda request: request > before + 2
    with pytest.raises(amlfast.SourceError) as error:
        amlfast.check(url)
    shown = [str(caught[0].message), repr(found), *traceback.format_exception(error.value)]
    assert "hush" not in "".join([*shown, *(file.read_text() for file in tmp_path.iterdir())])
