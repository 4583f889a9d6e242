"""Real parts on loopback: an S3 server, a Dask cluster with worker processes, and a process pool."""

import logging
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import pytest

import amlfast
from amlfast.scan import ranges


@pytest.fixture(scope="module")
def dirty_source(tmp_path_factory):
    """A synthetic file with a few dirty and blank rows."""
    path = tmp_path_factory.mktemp("scale") / "rows.csv"
    amlfast.synth(path, 12_000, base_rate=0.02)
    lines = path.read_bytes().splitlines(keepends=True)
    for index in range(700, len(lines), 1500):
        lines[index] = b"\n" + lines[index].replace(b"2022/09", b"2022/13")
    path.write_bytes(b"".join(lines))
    return path


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", (1, 150_000))


@pytest.fixture(scope="module")
def s3_options():
    """moto's server, or the one that AMLFAST_TEST_S3 names, which must be on this machine."""
    server, address = None, os.environ.get("AMLFAST_TEST_S3")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    if not address:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 90
        while time.monotonic() < deadline:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
    yield {
        "key": "made-up-key",
        "secret": "made-up-secret",
        "endpoint_url": address,
        "client_kwargs": {"region_name": "us-east-1"},
    }
    if server:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def bucket(s3_options):
    """Puts bytes under a key of the bucket `bank`, and gives their URL. `put.client` is boto3's."""
    import boto3

    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=s3_options["endpoint_url"],
        aws_access_key_id=s3_options["key"],
        aws_secret_access_key=s3_options["secret"],
    )
    client.create_bucket(Bucket="bank")

    def put(key, data):
        client.put_object(Bucket="bank", Key=key, Body=data)
        return f"s3://bank/{key}"

    put.client = client
    yield put
    client.close()


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as workers, Client(workers) as client:
        yield client


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool
