"""The judge's log: JSON Lines that only grow, so that no reply is paid for twice.

The first line says who was asked what. Each further line is one call, written with a single system call
as its reply arrives. So only the last line can be torn, and it is then dropped. A case's latest line
counts. Replies are kept raw and read on opening.
"""

import codecs
import contextlib
import io
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from amlfast.errors import OutputError, SourceError
from amlfast.judging.answers import Answer, Answers, Reply, read_answer
from amlfast.judging.prompts import sha256
from amlfast.messages import Message, Place
from amlfast.outputs.locks import locked
from amlfast.wording import counted, printable, quoted

MARK = "amlfast_judge_log"
_FORMAT = 1
_START = b'{"%s"' % MARK.encode()
_REPLY_TYPES: dict[str, type | tuple[type, ...]] = {
    "text": str,
    "stop": (str, type(None)),
    "error": (str, type(None)),
    "score": (float, int, type(None)),
    "input_tokens": int,
    "output_tokens": int,
    "served_by": (str, type(None)),
    "settings": dict,
}


@dataclass(frozen=True)
class Run:
    """What all the replies of one log share."""

    model: str
    prompt: str
    settings: Mapping[str, object]
    # How the cases were written, so that a report can write them again. Their hashes are what must match.
    case_options: Mapping[str, object] = field(default_factory=dict, compare=False)


@dataclass
class Log:
    """A log's content. `end` is the size of its whole lines."""

    path: Path
    run: Run | None = None
    replies: dict[str, Reply] = field(default_factory=dict)
    by_id: dict[str, Answer] = field(default_factory=dict)
    prompt_hashes: dict[str, str] = field(default_factory=dict)
    end: int = 0

    @property
    def paid(self) -> dict[str, Reply]:
        """The replies of the calls that did not fail."""
        return {case_id: reply for case_id, reply in self.replies.items() if reply.error is None}

    def add(self, case_id: str, reply: Reply, prompt_hash: str, run: Run) -> None:
        self.replies[case_id] = reply
        self.by_id[case_id] = read_answer(reply, run.prompt)
        self.prompt_hashes[case_id] = prompt_hash

    def answers(self, run: Run) -> Answers:
        # A server may have refused a setting: a reply's own are those that were in force.
        settings = next((reply.settings for reply in reversed(self.paid.values())), run.settings)
        return Answers(
            self.by_id, run.model, settings, run.prompt, self.path, self.prompt_hashes, run.case_options
        )

    def continued_by(self, run: Run, prompts: Mapping[str, str]) -> Log:
        """This log, if `run` may add to it. One that holds only another run's failures starts afresh."""
        if self.run is None or not (difference := self._difference(self.run, run, prompts)):
            return self
        if not self.paid:
            return Log(self.path)
        raise OutputError(
            Message(
                "{place} holds replies {difference}. Name a new log for this run.",
                place=Place(self.path.name),
                difference=difference,
            ),
            kind="other_run",
        )

    def _difference(self, logged: Run, run: Run, prompts: Mapping[str, str]) -> Message | None:
        if logged.model != run.model:
            names = f"of {quoted(logged.model, 200)}, not of {quoted(run.model, 200)}"
            if logged.settings or run.settings:  # Only a function has none.
                return Message("{names}", names=names)
            return Message("{names} (if they are one judge, pass the first as {name})", names=names)
        if logged.prompt != run.prompt:
            return Message("to another prompt")
        if logged.settings != run.settings:
            return Message("under other settings, {logged}", logged=printable(json.dumps(logged.settings)))
        changed = [
            case_id
            for case_id in self.paid
            if case_id in prompts and self.prompt_hashes[case_id] != sha256(prompts[case_id])
        ]
        if changed:
            return Message(
                "to another text of {cases}, such as {first}",
                cases=counted(len(changed), "case"),
                first=quoted(changed[0]),
            )
        return None


def is_log(start: bytes) -> bool:
    return start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(_START)


def parse_log(data: bytes, path: Path) -> Log:
    log = Log(path)
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            if line.strip():
                _add(log, json.loads(line))
        except ValueError, KeyError, TypeError, RecursionError:
            if not line.endswith(b"\n"):
                break
            advice = "Delete that line, and `judge` will ask its case again." if log.run else "Restore it."
            raise SourceError(
                Message(
                    "{place}: this line of the judge's log is damaged. {advice}",
                    place=Place(path.name, number),
                    advice=advice,
                )
            ) from None
        log.end += len(line)
    return log


def _add(log: Log, record: dict[str, Any]) -> None:
    if MARK in record:
        if record[MARK] != _FORMAT:
            raise SourceError(f"{printable(log.path.name)} is of a newer amlfast. Upgrade to read it.")
        run = Run(
            str(record["model"]),
            str(record["prompt"]),
            dict(record["settings"]),
            dict(record.get("case_options", {})),
        )
        if log.run not in (None, run):
            raise SourceError(
                f"{printable(log.path.name)} joins the logs of different runs. Keep them apart."
            )
        log.run = run
        return
    if log.run is None or not all(isinstance(record[name], kind) for name, kind in _REPLY_TYPES.items()):
        raise TypeError
    reply = Reply(**{name: record[name] for name in _REPLY_TYPES})
    log.add(str(record["id"]), reply, record["prompt_sha256"], log.run)


def read_own_log(path: Path) -> Log:
    """The log that a run would add to. Any other file is refused."""
    if not path.exists():
        return Log(path)
    shown = printable(path.name)
    if not path.is_file():
        raise OutputError(f"Cannot write {shown}: it is a folder or a device. Name an ordinary file.")
    with _writing(path), open(path, "rb") as file:
        start = file.read(1024)
        if not is_log(start) and not _START.startswith(start):
            raise OutputError(f"Cannot write {shown}: it exists and is no judge's log. Choose another name.")
        return parse_log(start + file.read(), path)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {printable(str(path))}: {error.strerror or error}.") from error


class LogWriter:
    """Holds a log for one run. Nothing in the file changes before the first `append`."""

    def __init__(self, path: Path, run: Run, prompts: Mapping[str, str]) -> None:
        self._run, self._prompts, self._started = run, prompts, False
        with _writing(path), contextlib.ExitStack() as stack:
            stack.enter_context(_sole_writer(path))
            self._created = not path.exists()
            self.log = read_own_log(path).continued_by(run, prompts)
            self._file = stack.enter_context(open(path, "a+b", buffering=0))
            self._held = stack.pop_all()

    def append(self, case_id: str, reply: Reply, seconds: float) -> None:
        prompt_hash = sha256(self._prompts[case_id])
        record = {
            "id": case_id,
            "model": self._run.model,
            "prompt_sha256": prompt_hash,
            **vars(reply),
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(seconds, 3),
        }
        with _writing(self.log.path):
            if not self._started:
                self._start()
            self._write(json.dumps(record) + "\n")
        self.log.add(case_id, reply, prompt_hash, self._run)

    def _start(self) -> None:
        self._started = True
        self._file.truncate(self.log.end)
        if self.log.run is None:
            self._write(json.dumps({MARK: _FORMAT, **vars(self._run)}) + "\n")
            return
        self._file.seek(-1, os.SEEK_END)
        if self._file.read(1) != b"\n":
            self._write("\n")

    def _write(self, text: str) -> None:
        data = text.encode()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            self._file.close()  # Another line must not follow half of one.
            raise

    def close(self) -> None:
        with _writing(self.log.path), self._held:
            if not self._file.closed:
                with self._file:
                    os.fsync(self._file.fileno())
            if self._created and not self._started:
                self.log.path.unlink(missing_ok=True)


@contextlib.contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    """Keep a second run from paying for the same cases. The lock ends with the process."""
    real = path.resolve()
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(real.with_name(f".{real.name}.judging"), wait=False))
        except BlockingIOError:
            raise OutputError(
                f"Another run is writing {printable(path.name)}, or its folder allows no locks. "
                "Wait for that run, or name a new log in a local folder."
            ) from None
        yield
