"""Memory, signals, forks, threads and full disks, most of them seen from outside the process."""

import gzip
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import amlfast
from processes import COMMAND, output_of, python, run, started, wait_for
from specimens import HEADER_LINE, NORMAL, PACKERS, SUSPICIOUS, amlworld, dump, labels

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and Linux's resource limits")

DATA = dump(amlworld(labels(6000)))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "data.csv").write_bytes(DATA)
    return tmp_path / "data.csv"


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))
from amlfast.cli import main
sys.exit(main(["check", "--threads", "2", sys.argv[1]]))
"""


@pytest.mark.parametrize("kind", ["gzip", "zstd", "bz2", "xz"])
@pytest.mark.parametrize(
    ("start", "message"),
    [(b"", "no header ends within the limit"), (HEADER_LINE + NORMAL, "line 3: this record is longer")],
    ids=["header", "row"],
)
def test_a_bomb_of_one_endless_line_is_refused_under_a_memory_cap(backend, tmp_path, kind, start, message):
    """It unpacks to 10 GiB."""
    (tmp_path / "bomb").write_bytes(PACKERS[kind](start) + PACKERS[kind](b"x" * (1 << 20)) * 10_240)
    done = run(python(CAPPED, tmp_path / "bomb"))
    assert (done.returncode, message in done.stderr) == (3, True), done.stderr


@pytest.fixture(scope="module")
def dense_bombs(tmp_path_factory):
    """In each, a single member is larger than the cap."""
    folder, data = tmp_path_factory.mktemp("bombs"), HEADER_LINE + b"x" * (210 << 20)
    for kind in ("zstd", "zip", "zip, bzip2"):
        (folder / kind).write_bytes(PACKERS[kind](data))
    (folder / "open quote").write_bytes(
        gzip.compress(HEADER_LINE + b'"') + gzip.compress(NORMAL * 9999) * 999
    )
    with open(folder / "plain", "wb") as file:
        file.write(HEADER_LINE)
        file.truncate(10 << 30)
    return sorted(folder.iterdir())


def test_other_bombs_are_refused_under_a_memory_cap(backend, dense_bombs):
    for path in dense_bombs:
        done = run(python(CAPPED, path))
        assert (done.returncode, f"{path.name}, line 2: " in done.stderr) == (3, True), done.stderr


PEAK = """
import re, sys, amlfast
if sys.argv[2] == "valid":
    rows = amlfast.sample(sys.argv[1], 1, threads=2).population.rows
else:
    rows = amlfast.check(sys.argv[1], threads=2).population.rejected
print(rows, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.parametrize("kind", ["valid", "dirty"])
def test_memory_does_not_grow_with_the_file(backend, tmp_path, kind):
    peaks = []
    for count in (30_000, 150_000 if backend == "python" else 600_000):
        # Every row differs, so that no cache can hide in the measure.
        amount = b"%d.5" if kind == "valid" else b"x%d"
        rows = [record.replace(b"3697.34", amount, 1) for record in (NORMAL, SUSPICIOUS)]
        (tmp_path / "data.csv").write_bytes(HEADER_LINE + b"".join(rows[n % 2] % n for n in range(count)))
        seen, peak = map(int, output_of(python(PEAK, tmp_path / "data.csv", kind)).split())
        assert seen == count
        peaks.append(peak / 1024)
    assert peaks[1] < min(peaks[0] + 6, 64)


INTERRUPTED = """
import json, os, sys, time, amlfast
import amlfast.scan.overlaps, amlfast.sources.shards
amlfast.sources.shards._refuse_repeats = lambda shards: None  # One small file stands for many.
amlfast.scan.overlaps.Heads.add = lambda *given: None
source, job = sys.argv[1:]
calls = {
    "shards": lambda: amlfast.sample([source] * 20_000, 1),
    "packed": lambda: amlfast.check(source),
    "dirty": lambda: amlfast.check(source, rejects=source + ".rejects"),
    "idle pipe": lambda: amlfast.check("-"),
    "synth": lambda: amlfast.synth(source + ".new", rows=10**9),
}
amlfast.sample, amlfast.check, amlfast.synth
before = len(os.listdir("/proc/self/task"))
try:
    print("started", flush=True)
    calls[job]()
except KeyboardInterrupt:
    stopped = time.monotonic()
    time.sleep(0.1)  # The system lists a joined thread for a moment longer.
    print(json.dumps([stopped, len(os.listdir("/proc/self/task")) - before]))
"""


@pytest.mark.parametrize("job", ["shards", "packed", "dirty", "idle pipe", "synth"])
def test_ctrl_c_stops_a_call_within_half_a_second_and_leaves_nothing(backend, source, job):
    if job == "packed":
        source.write_bytes(gzip.compress(HEADER_LINE) + gzip.compress(NORMAL * 50_000) * 2000)
    if job == "dirty":
        source.write_bytes(HEADER_LINE + b"x\n" * 10_000_000)
    with started(python(INTERRUPTED, source, job), stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"started\n"
        if job == "idle pipe":
            child.stdin.write(HEADER_LINE + NORMAL * 20_000)
            child.stdin.flush()
        time.sleep(0.6)
        sent = time.monotonic()
        child.send_signal(signal.SIGINT)
        child.wait(30)
        stopped, threads_left = json.loads(child.stdout.read())
    assert stopped - sent < 0.5
    assert (threads_left, list(source.parent.iterdir())) == (0, [source])


@pytest.mark.parametrize(
    ("number", "code"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGKILL, -9)],
)
def test_a_killed_process_leaves_the_old_output(backend, tmp_path, number, code):
    (rejects := tmp_path / "rejects.csv").write_text("old")
    with started(
        [*COMMAND, "check", "-", "--rejects", rejects, "--overwrite"], stderr=subprocess.PIPE
    ) as child:
        child.stdin.write(HEADER_LINE + (NORMAL * 9 + b"dirt\n") * 5000)
        child.stdin.flush()
        wait_for(lambda: any(path.stat().st_size > 1000 for path in tmp_path.iterdir()))
        child.send_signal(number)
        assert (child.wait(30), child.stderr.read()) == (code, b"")
    assert rejects.read_text() == "old"
    if number == signal.SIGKILL:
        with pytest.raises(amlfast.OutputError):
            amlfast.synth(rejects, 10)
    assert list(tmp_path.iterdir()) == [rejects]


FULL = """
import resource, sys
from amlfast.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    "command",
    [
        "sample data.csv --seed 1 -o old.json",
        "sample data.csv --seed 1 --per-class 1 -o old.json",
        "sample data.csv --seed 1 --blind old.json",
        "check data.csv --positive-label sar --negative-label no --rejects old.json",
        "synth old.json --rows 1000",
    ],
)
def test_a_full_disk_leaves_the_old_output(backend, source, command):
    """A limit on file size fails a write part of the way through, as a full disk does."""
    for name in ("old.json", "old.json.manifest"):
        source.with_name(name).write_text("old")
    before = {path: path.read_bytes() for path in source.parent.iterdir()}
    done = run(python(FULL, *command.split(), "--overwrite"), cwd=source.parent)
    assert (done.returncode, done.stderr) == (4, "amlfast: error: Cannot write old.json: File too large.\n")
    assert {path: path.read_bytes() for path in source.parent.iterdir()} == before


def test_a_full_standard_output(source):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "check", source], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 4
    assert done.stderr == "amlfast: error: Cannot write the output: No space left on device.\n"


FORKED = """
import multiprocessing, sys, amlfast
def draw(seed):
    return amlfast.sample(sys.argv[1], seed, threads=2).ids
first = draw(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print([first, *pool.map_async(draw, [1, 2]).get(60)])
"""


def test_calls_work_after_a_fork(backend, source):
    expected = [amlfast.sample(source, seed).ids for seed in range(3)]
    assert json.loads(output_of(python(FORKED, source))) == expected


def test_calls_work_from_several_threads_at_once(backend, source):
    def draw(seed):
        return amlfast.sample(source, seed, threads=2)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(draw, range(6))) == list(map(draw, range(6)))
