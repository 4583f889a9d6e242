"""Running amlfast in a process of its own."""

import contextlib
import signal
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "amlfast"]


def run(command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", timeout=600, **options
    )


def output_of(command, **options):
    """What a command prints. It must succeed."""
    done = run(command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def started(command, **pipes):
    """A running process that heeds signals, even if this one was started with them ignored."""

    def heed_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=heed_signals, **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


def python(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
