"""A pass on workers gives what a local one gives."""

import gzip
import io
import json
import os
import pickle
import signal
import sys
import zlib
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amlfast
from amlfast import limits
from amlfast.cli import main
from amlfast.scan import executors, ranges
from sharded import cut_into, drawn

# Dask leaves sockets of its own to the garbage collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


class Recording(Executor):
    """Runs each task at once, through pickle as a real one would."""

    def __init__(self, after=lambda count: None):
        self.returned, self.after = [], after

    def submit(self, job):
        future = Future()
        try:
            self.returned.append(pickle.dumps(pickle.loads(pickle.dumps(job))()))
            future.set_result(pickle.loads(self.returned[-1]))
        except amlfast.AmlfastError as error:
            future.set_exception(error)
        self.after(len(self.returned))
        return future


CELLS = ["plain", '"two\nlines"', '"looks,0\nlike,1\nrows,0\nin,1\nquotes"', '5" pipe', '"""\r\n"', "é"]
LINES = st.one_of(
    st.builds("{},{}".format, st.sampled_from(CELLS), st.sampled_from("00011x")),
    st.sampled_from(["", ",", "a,b,c", "a,0", "a,1", "a,0", "a,1"]),
)


@pytest.fixture
def source(dirty_source):
    return dirty_source


@settings(max_examples=150)
@given(
    st.lists(st.tuples(LINES, st.sampled_from(["\n", "\n", "\r\n", "\r"])), max_size=30),
    st.sampled_from(["", "", "last,1", "cut", '"open,0\nmore,1\n', "bad\udcff,0\n"]),
    st.integers(1, 90),
)
def test_cuts_anywhere(backend, tmp_path_factory, lines, tail, part_bytes):
    path = tmp_path_factory.getbasetemp() / "cuts.csv"
    text = "note,label\n" + "a,0\nb,1\n" * 3 + "".join(map("".join, lines)) + tail
    path.write_bytes(text.encode(errors="surrogateescape"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranges, "RANGE_BYTES", (part_bytes, part_bytes))
        assert drawn(path, 4, max_invalid=1, executor=Recording()) == drawn(path, 4, max_invalid=1)


def test_an_open_quote_is_reported_without_rescanning_all_that_follows(tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", (500, 500))
    monkeypatch.setattr(limits, "RECORD_BYTES", 2000)
    (path := tmp_path / "rows.csv").write_bytes(
        b"note,label\n" + b"a,0\n" * 500 + b'"b,1\n' + b"a,0\n" * 50_000
    )
    executor = Recording()
    assert "line 502: a quote opens" in drawn(path, executor=executor)
    assert len(executor.returned) < 20


@given(st.binary(), st.binary())
def test_checksums_join(first, second):
    assert executors.crc_joined(zlib.crc32(first), zlib.crc32(second), len(second)) == zlib.crc32(
        first + second
    )


@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize("kind", ["processes", "cluster"])
def test_any_sharding_with_history(request, source, small_parts, tmp_path, kind, count):
    for index, data in enumerate(cut_into(source.read_bytes(), count)):
        packed = index % 3 == 1
        (tmp_path / f"part-{index}.csv{'.gz' * packed}").write_bytes(gzip.compress(data) if packed else data)
    options = {"history": 5, "since": "2022-09-03"}
    found = drawn(tmp_path, executor=request.getfixturevalue(kind), **options)
    assert found == drawn(tmp_path, **options)
    assert found["rows"] == drawn(source, **options)["rows"]
    assert found["population"].rejected > 0


@pytest.mark.parametrize("workers", [1, 3])
def test_check_on_both_engines(backend, source, small_parts, workers):
    with ThreadPoolExecutor(workers) as pool:
        assert amlfast.check(source, executor=pool) == amlfast.check(source)


@pytest.mark.filterwarnings("ignore::amlfast.RejectedRowsWarning")
@pytest.mark.parametrize("kind", ["processes", "cluster"])
def test_profile(request, source, small_parts, kind):
    spread = amlfast.profile(source, executor=request.getfixturevalue(kind))
    assert spread.to_dict() == amlfast.profile(source).to_dict()


def test_workers_return_summaries_and_not_the_data(source, small_parts):
    executor = Recording()
    assert len(drawn(source, executor=executor)["rows"]) == 40
    assert sum(map(len, executor.returned)) < source.stat().st_size / 40


def test_a_worker_that_is_killed_in_mid_run(source, small_parts, cluster):
    class Killing(Executor):
        def __init__(self):
            self.inner, self.count = cluster.get_executor(pure=False), 0

        def submit(self, job):
            future, self.count = self.inner.submit(job), self.count + 1
            if self.count == 5:
                os.kill(victim, signal.SIGTERM)
            return future

    victim = min(cluster.run(os.getpid).values())
    assert drawn(source, history=3, executor=Killing()) == drawn(source, history=3)
    cluster.wait_for_workers(2, timeout=60)
    assert victim not in cluster.run(os.getpid).values()


@pytest.mark.parametrize("after", [2, 8])
def test_a_file_that_changes_between_tasks(source, small_parts, tmp_path, after):
    (path := tmp_path / "rows.csv").write_bytes(source.read_bytes())
    executor = Recording(lambda count: count == after and os.utime(path, (1, 1)))
    assert "changed while it was read" in drawn(path, executor=executor)


def test_the_command_takes_a_scheduler(source, cluster, capsys):
    assert (
        main(
            [
                "sample",
                str(source),
                "--seed",
                "7",
                "--per-class",
                "20",
                "--json",
                "--scheduler",
                cluster.scheduler.address,
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["rows"] == drawn(source)["rows"]


def test_what_workers_cannot_do_is_refused(source, tmp_path):
    with pytest.raises(amlfast.OptionError, match="paths or URLs"):
        amlfast.check(io.BytesIO(source.read_bytes()), executor=Recording())
    with pytest.raises(amlfast.OptionError, match="an Executor"):
        amlfast.check(source, executor=4)


@pytest.mark.parametrize("line", ["2024-03-01, wire, 5 EUR\n", "a,0\n"])
def test_any_number_of_wrong_guesses_in_a_row(backend, tmp_path, monkeypatch, line):
    monkeypatch.setattr(ranges, "RANGE_BYTES", (900, 900))
    monkeypatch.setattr(limits, "RECORD_BYTES", 2000)
    rows = [f'"Seen:\n{line * 70}Escalated.",{int(row % 9 == 0)}\n' for row in range(90)]
    (path := tmp_path / "notes.csv").write_text("note,label\n" + "".join(rows))
    assert amlfast.check(path, executor=Recording()).population.rows == 90
    assert drawn(path, 5, executor=Recording()) == drawn(path, 5)


def test_every_rejected_row_is_listed(source, small_parts, processes, tmp_path):
    amlfast.check(source, rejects=tmp_path / "here.csv")
    amlfast.check(source, rejects=tmp_path / "there.csv", executor=processes)
    assert len((tmp_path / "here.csv").read_text().splitlines()) == 9
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()


@pytest.mark.filterwarnings("ignore::amlfast.RejectedRowsWarning")
def test_an_audit(source, small_parts, processes, tmp_path):
    (test := tmp_path / "test.csv").write_bytes(cut_into(source.read_bytes(), 2)[1])
    here = amlfast.audit(source, test)
    assert here.duplicate_rows == here.test.rows
    assert amlfast.audit(source, test, executor=processes).to_dict() == here.to_dict()


def test_a_missing_dask_gives_the_command(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(amlfast.AmlfastError, match="pip install distributed"):
        amlfast.check(source, executor="tcp://127.0.0.1:1")
