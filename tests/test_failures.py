"""Running out of memory, a panic in the core and a closed Dask client each end in words."""

import pickle
import sys

import pytest

import amlfast
from amlfast import engine
from amlfast.cli import main
from processes import output_of, python, run
from specimens import HEADER_LINE, NORMAL, SUSPICIOUS, amlworld, dump, labels


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_bytes(dump(amlworld(labels(600))))
    return tmp_path / "in.csv"


@pytest.fixture
def panicking(monkeypatch):
    """Has the core index past an array's end, which no input can make it do."""
    monkeypatch.setenv("AMLFAST_BACKEND", "rust")
    gather = engine.gather
    monkeypatch.setattr(
        engine, "gather", lambda data, ends, rows, ending: gather(data, b"", b"\1" * 4, ending)
    )


@pytest.mark.usefixtures("panicking")
def test_a_panic_during_a_scan(source, capfd):
    with pytest.raises(amlfast.AmlfastError, match="the Rust core failed, which is a bug") as raised:
        amlfast.split(source, "parts", "stratified", threads=2)
    assert (raised.value.kind, "panicked" in capfd.readouterr().err) == ("bug", True)
    assert main(["split", "in.csv", "parts", "--by", "stratified"]) == 5
    assert "AMLFAST_BACKEND=python" in capfd.readouterr().err
    assert list(source.parent.iterdir()) == [source]
    assert amlfast.check(source).population.rows == 600


@pytest.mark.usefixtures("panicking")
def test_a_panic_after_a_scan(source, monkeypatch):
    monkeypatch.setattr("amlfast.sampling.checking.excess", lambda *_: engine.gather(b"", b"", b"", b""))
    with pytest.raises(amlfast.AmlfastError, match="the Rust core failed, which is a bug"):
        amlfast.check(source)


CAPPED = """
import re, resource, sys, amlfast
from amlfast.cli import main
amlfast.load
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (30 << 20), -1))
try:
    amlfast.load("a.json")
except MemoryError as error:
    print(isinstance(error, amlfast.AmlfastError))
sys.exit(main(["verify", "a.json"]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and Linux's resource limits")
def test_running_out_of_memory(source):
    amlfast.sample(source, 1, 5).save(saved := source.with_name("a.json"))
    saved.write_bytes(b"[" + b"{}," * 2_000_000 + b"{}]")
    done = run(python(CAPPED))
    assert (done.returncode, done.stdout) == (5, "True\n")
    assert done.stderr.startswith("amlfast: error: There is not enough memory")
    assert done.stderr.count("\n") == 1


CAPPED_SCAN = """
import re, resource, sys, amlfast
amlfast.sample("in.csv", 1, 5, threads=2)
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (20 << 20), -1))
try:
    amlfast.sample("large.csv", 1, 1_000_000, threads=2)
except amlfast.OutOfMemoryError:
    resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))
    print(len(amlfast.sample("in.csv", 1, 5)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and Linux's resource limits")
def test_the_core_running_out_of_memory_does_not_end_the_process(source, monkeypatch):
    monkeypatch.setenv("AMLFAST_BACKEND", "rust")
    source.with_name("large.csv").write_bytes(HEADER_LINE + (NORMAL + SUSPICIOUS) * 400_000)
    assert output_of(python(CAPPED_SCAN)) == "10\n"


CLOSED = """
import amlfast, distributed
client = distributed.Client(n_workers=0, host="127.0.0.1", dashboard_address=None)
client.close()
for function in (amlfast.check, amlfast.profile):
    try:
        function("in.csv", executor=client)
    except amlfast.AmlfastError as error:
        print(error)
"""


def test_a_closed_dask_client(source):
    assert output_of(python(CLOSED)).count("may be closed") == 2


def test_public_functions_can_be_sent_to_other_processes():
    assert pickle.loads(pickle.dumps(amlfast.sample)) is amlfast.sample
