"""Making many calls at once, and logging each reply as it arrives."""

import queue
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from amlfast.errors import OutputError, SourceError
from amlfast.judging.answers import Reply
from amlfast.judging.log import LogWriter
from amlfast.scan.progress import Progress
from amlfast.wording import printable, quoted

_FAILURES_IN_A_ROW = 10


@dataclass(frozen=True)
class _Outcome:
    case_id: str
    result: Reply | BaseException
    seconds: float


class Runner:
    """Calls go one at a time until one has a reply, so that a wrong key or model costs one request.

    Only the calling thread writes the log, and it hands out a new case only after it has logged one. So
    a killed run loses at most `concurrency` replies. The workers are daemons, so Ctrl-C never waits.
    """

    def __init__(self, ask: Callable[[str], Reply], writer: LogWriter, stop: Callable[[], None]) -> None:
        self._ask, self._writer, self._stop = ask, writer, stop
        self._failed_before = writer.log.replies.keys() - writer.log.paid.keys()
        self._served_by = {reply.served_by for reply in writer.log.paid.values() if reply.served_by}
        self._todo: queue.SimpleQueue[tuple[str, str] | None] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()
        self._done = self._failed = self._failed_in_a_row = self._tokens = 0

    def run(self, prompts: Mapping[str, str], concurrency: int, progress: Progress) -> None:
        waiting = list(prompts.items())[::-1]
        workers: list[threading.Thread] = []
        running = 0
        error: BaseException | None = None
        try:
            while waiting or running:
                width = concurrency if self._done > self._failed else 1
                while waiting and running < width:
                    self._todo.put(waiting.pop())
                    running += 1
                    if len(workers) < running:
                        workers.append(threading.Thread(target=self._work, daemon=True))
                        workers[-1].start()
                outcome = self._outcomes.get()
                running -= 1
                if (trouble := self._take(outcome)) and error is None:
                    # The calls under way are paid for, so their replies are still logged.
                    error = trouble
                    waiting.clear()
                    self._stop()
                progress.update(self._done, f"{self._failed:,} failed, {self._tokens:,} tokens")
        finally:
            for _ in workers:
                self._todo.put(None)
        for worker in workers:
            worker.join()
        if error is not None:
            raise error

    def _work(self) -> None:
        for case_id, prompt in iter(self._todo.get, None):
            started = time.monotonic()
            result: Reply | BaseException
            try:
                result = self._ask(prompt)
            except BaseException as error:
                result = error
            self._outcomes.put(_Outcome(case_id, result, time.monotonic() - started))

    def _take(self, outcome: _Outcome) -> BaseException | None:
        """Log the outcome. Returns the error with which the run must stop, if there is one."""
        reply, log_name = outcome.result, printable(self._writer.log.path.name)
        if isinstance(reply, BaseException):
            return reply
        if reply.served_by and self._served_by:
            # A server such as llama.cpp runs whichever model it has loaded, under any name.
            if reply.served_by not in self._served_by:
                return OutputError(
                    f"{log_name} holds replies of {quoted(min(self._served_by))}, but the server now runs "
                    f"{quoted(reply.served_by)}. Name a new log for this run.",
                    kind="other_run",
                )
            self._served_by.clear()
        self._writer.append(outcome.case_id, reply, outcome.seconds)
        self._done += 1
        self._tokens += reply.input_tokens + reply.output_tokens
        if reply.error is None:
            self._failed_in_a_row = 0
            return None
        self._failed += 1
        # A case that is too long, or that failed before, says little of the judge's health.
        if reply.stop is None and outcome.case_id not in self._failed_before:
            self._failed_in_a_row += 1
        if self._failed_in_a_row < _FAILURES_IN_A_ROW:
            return None
        return SourceError(
            f"{_FAILURES_IN_A_ROW} calls in a row failed, the last with {quoted(reply.error, 300)}. "
            f"Mend that and run it again: {log_name} keeps the replies so far.",
            kind="judge_down",
        )
