"""Outputs that belong together are all old or all new, wherever a write is stopped."""

import errno
import itertools
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import amlfast
from amlfast.outputs import drafts

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="forks a process for each step"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
STEPS = {"open", "os.rename", "os.remove", "os.link", "os.mkdir", "os.rmdir", "os.truncate"}


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt():
    raise KeyboardInterrupt


def fill_the_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def stopped(write, step, stop, events=STEPS):
    """Run `write` in a process that calls `stop` at its nth step on the disk. False if it has fewer."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, 1, -signal.SIGKILL)
        return code != 0
    steps, code = itertools.count(), 2
    try:
        sys.addaudithook(lambda event, _: event in events and next(steps) == step and stop())
        write()
        code = int(next(steps) > step)
    except KeyboardInterrupt, amlfast.AmlfastError:
        code = 1
    finally:
        os._exit(code)


def save(drawn, overwrite=False):
    drawn.save_files([drawn.as_file("a.json"), drawn.as_file("judge/q.jsonl", blind=True)], overwrite)


def leftovers():
    return list(Path().rglob(".amlfast*"))


@pytest.mark.parametrize("stop", [kill, interrupt, fill_the_disk])
def test_a_sample_its_manifest_and_its_blind_export(samples, stop):
    os.mkdir("judge")
    seeds = set()
    for step in itertools.count():
        save(samples[0])
        assert leftovers() == []
        if not stopped(lambda: save(samples[1]), step, stop):
            break
        loaded = amlfast.load("a.json")
        assert all(name in Path("judge/q.jsonl").read_text() for name in loaded.blind_ids), step
        seeds.add(loaded.seed)
    assert seeds == {1, 2}


@pytest.mark.parametrize("exchange", [True, False])
@pytest.mark.parametrize("stop", [kill, interrupt, fill_the_disk])
def test_a_split(samples, stop, exchange, monkeypatch):
    if not exchange:
        monkeypatch.setattr(drafts, "_exchanged", lambda *_: False)
    listings = set()
    for step in itertools.count():
        amlfast.split("in.csv", "parts", shares=(0.5, 0.5))
        assert leftovers() == []
        if not stopped(lambda: amlfast.split("in.csv", "parts", folds=2), step, stop, STEPS - {"open"}):
            break
        if not exchange or sys.platform != "linux":
            samples[0].save("next.json")
        listings.add(" ".join(sorted(os.listdir("parts"))))
    assert listings == {"manifest.json test.csv train.csv", "fold_1.csv fold_2.csv manifest.json"}


def test_a_first_save_that_was_killed_can_be_made_again(samples):
    assert stopped(lambda: samples[0].save("a.json"), 1, kill, {"os.rename"})
    samples[1].save("a.json")
    assert (amlfast.load("a.json"), leftovers()) == (samples[1], [])


def test_any_write_in_the_folder_clears_a_killed_one(samples):
    assert stopped(lambda: samples[0].save("a.json"), 0, kill, {"os.rename"})
    assert leftovers()
    samples[1].save("b.csv")
    assert leftovers() == []


def test_recovery_spares_what_the_user_wrote_after_the_kill(samples):
    os.mkdir("judge")
    save(samples[0])
    assert stopped(lambda: save(samples[1]), 1, kill, {"os.rename"})
    Path("judge/q.jsonl").write_text("my answers")
    assert amlfast.load("a.json") == samples[1]
    assert (Path("judge/q.jsonl").read_text(), leftovers()) == ("my answers", [])


def test_a_file_that_cannot_be_replaced_leaves_all_old(samples):
    os.mkdir("judge")
    save(samples[0])
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert stopped(lambda: save(samples[1]), 2, fill_the_disk, {"os.rename"})
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_two_writers_and_a_reader(samples):
    samples[0].save("a.json")
    start = threading.Barrier(3)

    def work(drawn):
        start.wait()
        for _ in range(25):
            if drawn:
                drawn.save("a.json")
            loaded = amlfast.load("a.json")
            assert loaded == samples[loaded.seed - 1]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [*samples, None]))
    assert leftovers() == []
