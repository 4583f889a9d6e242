"""URLs as sources, against an S3 server and a web server that can be made to misbehave."""

import gzip
import io
import re
import sys
import threading
import traceback
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import amlfast
from amlfast.sources import remote
from sharded import cut_into, drawn
from specimens import HEADER_LINE, NORMAL, SUSPICIOUS

# aiohttp leaves its sessions to the garbage collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture
def source(dirty_source):
    return dirty_source


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(remote, "PIECE_BYTES", 100_000)
    monkeypatch.setattr(remote, "_PAUSES", (0, 0, 0))


def test_one_object_with_history(backend, source, bucket, s3_options):
    url = bucket("rows.csv", source.read_bytes())
    assert drawn(url, history=3, storage_options=s3_options) == drawn(source, history=3)


def test_a_zip_archive(source, bucket, s3_options):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(source, "rows.csv")
    url = bucket("rows.zip", packed.getvalue())
    assert drawn(url, storage_options=s3_options)["rows"] == drawn(source)["rows"]


@pytest.mark.parametrize("url", ["s3://bank/2026/*.csv*", "s3://bank/2026", "s3://bank/2026/"])
@pytest.mark.parametrize("spread", [False, True])
def test_shards_in_numeric_order(source, bucket, s3_options, cluster, small_parts, url, spread):
    for index, data in enumerate(cut_into(source.read_bytes(), 12)):
        bucket(f"2026/part-{index}.csv" + ".gz" * (index % 2), gzip.compress(data) if index % 2 else data)
    bucket("2026/_SUCCESS", b"")
    found = drawn(url, storage_options=s3_options, executor=cluster if spread else None)
    assert found["rows"] == drawn(source)["rows"]
    assert [name for name, *_ in found["files"]][9:] == ["part-9.csv.gz", "part-10.csv", "part-11.csv.gz"]


def test_ranges_of_one_object_on_workers(source, bucket, s3_options, cluster, small_parts):
    url = bucket("rows.csv", source.read_bytes())
    assert drawn(url, history=3, storage_options=s3_options, executor=cluster) == drawn(source, history=3)


def test_a_listing_of_more_than_one_page(bucket, s3_options):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bucket(f"many/{n}.csv", HEADER_LINE + NORMAL + SUSPICIOUS), range(1005)))
    shards = amlfast.sources.shards.find_shards("s3://bank/many/*.csv", s3_options)
    assert [shard.name for shard in shards] == [f"{n}.csv" for n in range(1005)]


def test_a_saved_sample_verifies_and_holds_no_credentials(source, bucket, s3_options, tmp_path):
    url = bucket("rows.csv", source.read_bytes())
    with pytest.warns(amlfast.RejectedRowsWarning):
        amlfast.sample(url, 1, 5, storage_options=s3_options).save(tmp_path / "s.json")
    assert not re.search("made-up|127.0.0.1", (tmp_path / "s.json.manifest").read_text())
    assert len(amlfast.verify(tmp_path / "s.json", storage_options=s3_options)) == 10


def test_an_object_that_is_replaced_in_mid_read(source, bucket, s3_options, monkeypatch):
    data, between = source.read_bytes(), remote.Remote.between
    url = bucket("moving.csv", data)

    def replacing(self, start, stop):
        if start == 500_000:
            bucket("moving.csv", data.replace(b"Cheque", b"Checks"))
        return between(self, start, stop)

    monkeypatch.setattr(remote.Remote, "between", replacing)
    assert "changed while it was read" in drawn(url, storage_options=s3_options)


def test_missing_objects(bucket, s3_options):
    assert drawn("s3://bank/none.csv", storage_options=s3_options).startswith(
        "s3://bank/none.csv: there is no"
    )
    assert (
        drawn("s3://bank/none/*.csv", storage_options=s3_options) == "s3://bank/none/*.csv matches no object."
    )


class Web(ThreadingHTTPServer):
    """Serves `data` at any path, also as S3 would. `drops(request)` cuts a body short."""

    ranges, requests, in_flight, most_in_flight, latency = True, 0, 0, 0, 0
    drops = staticmethod(lambda request: False)

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        wanted = self.server.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        body = self.server.data[int(wanted[1]) : int(wanted[2]) + 1] if wanted else self.server.data
        self.send_response(206 if wanted else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"one"')
        self.end_headers()
        return body

    def do_GET(self):
        web = self.server
        web.requests, web.in_flight = web.requests + 1, web.in_flight + 1
        request, web.most_in_flight = web.requests, max(web.most_in_flight, web.in_flight)
        threading.Event().wait(web.latency)
        web.in_flight -= 1
        body = self.do_HEAD()
        self.wfile.write(body[: len(body) // 2] if web.drops(request) else body)


@pytest.fixture
def web(source):
    with Web(("127.0.0.1", 0), Handler) as server:
        server.data, server.address = source.read_bytes(), f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["http", "s3"])
def read_web(request, web):
    options = {
        "anon": True,
        "endpoint_url": f"http://{web.address}",
        "client_kwargs": {"region_name": "us-east-1"},
    }
    if request.param == "s3":
        return lambda: drawn("s3://bank/rows.csv", storage_options=options)
    return lambda: drawn(f"http://{web.address}/rows.csv?signature=hush")


def test_ranges_are_read_at_once_and_dropped_connections_are_retried(source, web, read_web):
    web.latency, web.drops = 0.05, lambda request: request in (4, 6, 9)
    assert read_web() == drawn(source)
    assert web.most_in_flight >= 4


def test_a_read_that_keeps_failing_is_an_error(web, read_web):
    web.drops = lambda request: request > 5
    assert "rows.csv: reading failed with" in read_web()


def test_a_web_server_without_ranges(source, web):
    web.ranges = False
    assert drawn(f"http://{web.address}/rows.csv") == drawn(source)
    web.drops = lambda request: True
    assert "broke off" in drawn(f"http://{web.address}/rows.csv")


def test_no_secret_of_a_url_is_shown_or_saved(web, tmp_path):
    url = f"http://user:hush@{web.address}/rows.csv?signature=hush"
    with pytest.warns(amlfast.RejectedRowsWarning) as caught:
        found = amlfast.sample(url, 1, 5)
    found.save(tmp_path / "s.json")
    amlfast.evaluate(found, found.labels).save(tmp_path / "report.json")
    web.drops = lambda request: request > web.requests_before + 2
    web.requests_before = web.requests
    with pytest.raises(amlfast.SourceError) as error:
        amlfast.check(url)
    shown = [str(caught[0].message), repr(found), *traceback.format_exception(error.value)]
    assert "hush" not in "".join([*shown, *(file.read_text() for file in tmp_path.iterdir())])


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:se/cr+et@bank/a.csv", "s3://bank/a.csv"),
        ("https://host:8443/a@b.csv?sig=x:y@z#frag", "https://host:8443/a@b.csv"),
        ("ftp://me@host/a.csv", "ftp://host/a.csv"),
        ("zip://a.csv::https://u:p@host/a.zip?sig=1", "zip://a.csv"),
    ],
)
def test_without_secrets(url, shown):
    assert remote.without_secrets(url) == shown


def test_a_missing_fsspec_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    with pytest.raises(amlfast.AmlfastError, match="pip install fsspec s3fs"):
        amlfast.check("s3://bank/rows.csv")
