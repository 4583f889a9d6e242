"""Opening the log of `judge` or of Inspect AI as `Answers`."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from amlfast import limits
from amlfast.errors import DataError, SourceError
from amlfast.judging.answers import Answer, Answers, Reply, read_answer
from amlfast.judging.log import is_log, parse_log
from amlfast.judging.prompts import sha256
from amlfast.judging.scores import score_of
from amlfast.outputs.atomic import StrPath
from amlfast.wording import printable, quoted

Json = dict[str, Any]

_INSPECT_JSON = re.compile(rb'\W{0,20}version"\s*:\s*\d+\s*,\s*"status"\s*:\s*"\w+"\s*,\s*"eval"\s*:')


def open_answers(path: StrPath) -> Answers | None:
    """Open the log of `judge` or of Inspect AI.

    Args:
        path: A judge's .jsonl log, or an Inspect AI log (.eval or .json).

    Returns:
        The `Answers`, or None if the file is no such log.

    Example:
        >>> amlfast.open_answers("run.jsonl").causes
    """
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        return None
    try:
        with open(file, "rb") as stream:
            start = stream.read(1024)
        if is_log(start):
            log = parse_log(file.read_bytes(), file)
            if log.run is None:
                raise DataError(f"{printable(file.name)} holds no replies yet. Run the judge again.")
            return log.answers(log.run)
        if file.suffix.lower() == ".eval" or _INSPECT_JSON.match(start):
            return _open_inspect(file)
    except OSError as error:
        raise SourceError(f"{printable(file.name)} cannot be read: {error.strerror or error}.") from error
    return None


def _open_inspect(file: Path) -> Answers:
    import zipfile
    import zlib
    from compression.zstd import ZstdError

    def member(archive: zipfile.ZipFile, name: str) -> Json:
        if archive.getinfo(name).file_size > limits.INSPECT_RECORD_BYTES:
            raise SourceError(f"{printable(file.name)}: {quoted(name)} is too large for one case's record.")
        with archive.open(name) as stream:
            record: Json = json.loads(stream.read(limits.INSPECT_RECORD_BYTES))
        return record

    unpacking = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError)
    try:
        if file.suffix.lower() != ".eval":
            whole = json.loads(file.read_bytes())
            return _inspect_answers(whole, whole.get("samples") or [], file)
        with zipfile.ZipFile(file) as archive:
            # A sample that was run again has two members of one name, and the last counts.
            names = dict.fromkeys(archive.namelist())
            header = member(archive, "header.json" if "header.json" in names else "_journal/start.json")
            samples = (member(archive, name) for name in names if re.fullmatch(r"samples/.*\.json", name))
            return _inspect_answers(header, samples, file)
    except (*unpacking, ValueError, LookupError, TypeError, AttributeError) as error:
        raise SourceError(
            f"{printable(file.name)} is damaged, or no log of Inspect AI. Check it with `inspect log dump`."
        ) from error


def _inspect_answers(header: Json, samples: Iterable[Json], file: Path) -> Answers:
    answers: dict[str, Answer] = {}
    hashes: dict[str, str] = {}
    prompt = ""
    for sample in samples:
        if (case_id := str(sample["id"])) in answers:
            raise DataError(
                f"{printable(file.name)} answers {quoted(case_id)} in several epochs. Run Inspect with one."
            )
        asked = "\n\n".join(_prompt_parts(sample))
        prompt = prompt or asked
        if isinstance(sample["input"], str):
            hashes[case_id] = sha256(asked.replace("{case}", sample["input"]))
        answers[case_id] = read_answer(_inspect_reply(sample), asked)
    if not answers:
        raise DataError(f"{printable(file.name)} holds no samples. Run Inspect with log_samples=True.")
    settings = header["eval"].get("model_generate_config", {}) | header.get("plan", {}).get("config", {})
    # Other settings, such as extra_headers, may hold a key.
    numbers = {name: value for name, value in settings.items() if isinstance(value, int | float)}
    return Answers(answers, header["eval"]["model"], numbers, prompt, file, hashes)


def _text(content: str | list[Json]) -> str:
    """A message's text, without its reasoning."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def _prompt_parts(sample: Json) -> Iterator[str]:
    """The messages before the first reply, with `{case}` for the sample's input."""
    for message in sample.get("messages", []):
        if message["role"] == "assistant":
            return
        text = _text(message["content"])
        yield text.replace(sample["input"], "{case}") if isinstance(sample["input"], str) else text


def _inspect_reply(sample: Json) -> Reply:
    output = sample.get("output") or {}
    usage = output.get("usage") or {}
    error = (sample.get("error") or {}).get("message") or output.get("error")
    if error or not output.get("choices"):
        return Reply(error=error or "The model gave no output.")
    choice = output["choices"][0]
    cached = (usage.get("input_tokens_cache_read") or 0) + (usage.get("input_tokens_cache_write") or 0)
    text = _text(choice["message"]["content"])
    return Reply(
        text=text,
        stop=choice.get("stop_reason"),
        score=score_of((choice.get("logprobs") or {}).get("content"), text),
        input_tokens=usage.get("input_tokens", 0) + cached,
        output_tokens=usage.get("output_tokens", 0),
    )
