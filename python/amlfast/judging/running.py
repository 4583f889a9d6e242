"""Making many calls at once, and logging each reply as it arrives."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping

from amlfast.errors import OutputError, SourceError
from amlfast.judging.answers import Reply
from amlfast.judging.log import LogWriter
from amlfast.scan.progress import Progress
from amlfast.wording import printable, quoted

_FAILURES_IN_A_ROW = 10
# Some servers answer a wrong model with a 500, and a function with a wrong key just raises.
_FAILURES_AT_THE_START = 3


class Runner:
    """Calls go one at a time until one has a reply, so that a wrong key or model costs one request.

    A worker logs each reply before it takes another case, so a killed run loses at most `concurrency`
    replies. After an error, the calls under way are paid for and still logged. The workers are daemons,
    so Ctrl-C waits for none.
    """

    def __init__(
        self, ask: Callable[[str], Reply], stop: Callable[[], None], writer: LogWriter, progress: Progress
    ) -> None:
        self._ask, self._stop, self._writer, self._progress = ask, stop, writer, progress
        self._failed_before = writer.log.replies.keys() - writer.log.paid.keys()
        self._served_by = {reply.served_by for reply in writer.log.paid.values() if reply.served_by}
        # The lock guards the log, the bar and all that follows.
        self._lock = threading.Lock()
        self._waiting: deque[tuple[str, str]] = deque()
        self._error: BaseException | None = None
        self._ended = False
        self._done = self._failed = self._failed_in_a_row = self._tokens = 0

    def run(self, prompts: Mapping[str, str], concurrency: int) -> None:
        self._waiting.extend(prompts.items())
        try:
            # A function that is not fit for threads stays in the caller's, unless more were asked for.
            while self._waiting and (concurrency == 1 or self._done == self._failed):
                self._call(*self._waiting.popleft())
            count = min(concurrency, len(self._waiting))
            workers = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
            for worker in workers:
                worker.start()
            for worker in workers:
                while worker.is_alive():  # On Windows, Ctrl-C does not end a wait without a timeout.
                    worker.join(0.2)
        finally:
            with self._lock:
                self._waiting.clear()
                self._ended = True
        if self._error is not None:
            raise self._error

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    return
                case_id, prompt = self._waiting.popleft()
            self._call(case_id, prompt)

    def _call(self, case_id: str, prompt: str) -> None:
        try:
            started = time.monotonic()
            reply = self._ask(prompt)
            with self._lock:
                if not self._ended:
                    self._record(case_id, reply, time.monotonic() - started)
        except BaseException as error:
            with self._lock:
                self._error = self._error or error
                self._waiting.clear()
            self._stop()

    def _record(self, case_id: str, reply: Reply, seconds: float) -> None:
        self._check_model(reply)
        self._writer.append(case_id, reply, seconds)
        self._done += 1
        self._tokens += reply.input_tokens + reply.output_tokens
        if reply.error is None:
            self._failed_in_a_row = 0
        else:
            self._failed += 1
            # A case that is too long, or that failed before, says little of the judge's health.
            if reply.stop is None and case_id not in self._failed_before:
                self._failed_in_a_row += 1
        self._progress.update(self._done, f"{self._failed:,} failed, {self._tokens:,} tokens")
        most = _FAILURES_AT_THE_START if self._done == self._failed else _FAILURES_IN_A_ROW
        if self._failed_in_a_row >= most:
            raise SourceError(
                f"{most} calls in a row failed, lastly with {quoted(reply.error or '', 300)}. "
                "Mend that and run it again: the log keeps the replies so far.",
                kind="judge_down",
            )

    def _check_model(self, reply: Reply) -> None:
        """A server such as llama.cpp runs whichever model it has loaded, under any name."""
        if reply.served_by is None or not self._served_by:
            return
        if reply.served_by not in self._served_by:
            raise OutputError(
                f"{printable(self._writer.log.path.name)} holds replies of {quoted(min(self._served_by))}, "
                f"but the server now runs {quoted(reply.served_by)}. Name a new log for this run.",
                kind="other_run",
            )
        self._served_by.clear()  # Within a run, a router may spread the calls over several.
