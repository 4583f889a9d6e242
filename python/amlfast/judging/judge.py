"""`judge`: put each case of a sample to a model."""

import contextlib
import functools
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, overload

from amlfast import limits
from amlfast.arguments import between, whole_number, wrong_value
from amlfast.errors import OptionError
from amlfast.judging.answers import Answers, Reply
from amlfast.judging.endpoint import Endpoint, check_address
from amlfast.judging.functions import call_function, function_name
from amlfast.judging.log import Log, LogWriter, Run, read_own_log
from amlfast.judging.prompts import DEFAULT_PROMPT, DryRun, check_prompt, fill
from amlfast.judging.running import Runner
from amlfast.judging.secrets import KEY_VARIABLE
from amlfast.messages import Message
from amlfast.outputs.atomic import StrPath
from amlfast.sampling.sample import Sample
from amlfast.sampling.saved import load
from amlfast.scan.progress import Progress
from amlfast.wording import listed

Cases = Sample | StrPath | Iterable[Mapping[str, object]]
Model = str | Callable[[str], str]

_SERVER_CONCURRENCY = 8
_OWN_FIELDS = frozenset({"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"})


@overload
def judge(
    sample: Cases, model: Model, log: StrPath, *, dry_run: Literal[False] = False, **options: object
) -> Answers: ...
@overload
def judge(
    sample: Cases, model: Model, log: StrPath, *, dry_run: Literal[True], **options: object
) -> DryRun: ...
def judge(  # type: ignore[misc]
    sample: Cases,
    model: Model,
    log: StrPath,
    *,
    base_url: str | None = None,
    prompt: str | None = None,
    max_chars: int | None = None,
    columns: list[str] | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    concurrency: int | None = None,
    temperature: float | None = 0,
    max_tokens: int | None = None,
    settings: Mapping[str, object] | None = None,
    timeout: float = 300,
    retries: int = 5,
    key_variable: str = KEY_VARIABLE,
    name: str | None = None,
    progress: bool | None = None,
) -> Answers | DryRun:
    """Ask a model for its verdict on each case, and log every reply.

    Running it again with the same log asks only what is missing or failed.

    Args:
        sample: A sample, or the path of a saved one. In Python, also dicts with "id" and "input".
        model: The model's name on the server. In Python, also any function from a prompt to a reply.
        log: The .jsonl file that each reply is added to. One of another model, prompt or case text is
            refused.
        base_url: The address of an OpenAI-compatible server, such as http://localhost:11434/v1.
            There is no default.
        prompt: Your own prompt, with {case} where the case goes.
        max_chars: The most characters that a case's text may have.
        columns: The columns that the judge may see. By default, the schema's features.
        limit: Ask at most this many cases in this run.
        dry_run: Send and write nothing, and show one prompt and the total size.
        concurrency: The calls under way at once. By default 8 for a server and 1 for a function.
        temperature: The sampling temperature. 0 is left out for a model that refuses it.
        max_tokens: The most tokens in a reply, thought included. By default the server decides. With
            a higher one, cut-off replies are asked again.
        settings: Further fields of the request, such as {"seed": 1}.
        timeout: The seconds for which the server may be silent before an attempt fails.
        retries: The further attempts after a timeout, a dropped connection, a 429 or a 5xx.
        key_variable: The environment variable that holds the server's key.
        name: What the log and reports call a function. By default its name and a mark of its code.
        progress: Whether to show a progress bar. By default, in a terminal or a notebook.

    Returns:
        The `Answers`, which `evaluate` takes, or a `DryRun`.

    Example:
        >>> answers = amlfast.judge(s, "llama3.1", "run.jsonl", base_url="http://localhost:11434/v1")
        >>> amlfast.evaluate(s, answers)
    """
    if limit is not None:
        limit = whole_number("limit", limit, 0)
    if max_tokens is not None:
        max_tokens = whole_number("max_tokens", max_tokens, 1)
    if concurrency is None:
        concurrency = 1 if callable(model) else _SERVER_CONCURRENCY
    concurrency = whole_number("concurrency", concurrency, 1, limits.JUDGE_CONCURRENCY)
    retries = whole_number("retries", retries, 0, 100)
    timeout = between("timeout", timeout, 0, 86_400)
    template = DEFAULT_PROMPT if prompt is None else check_prompt(prompt)
    if max_chars is not None:
        max_chars = whole_number("max_chars", max_chars, 1)
    if columns is not None:
        columns = [columns] if isinstance(columns, str) else list(columns)
    case_options = {"max_chars": max_chars, "columns": columns}
    if callable(model):
        if base_url or settings or max_tokens or temperature:
            raise OptionError(
                Message(
                    "{base_url}, {temperature}, {max_tokens} and {settings} are for a server, not a function."
                )
            )
        run = Run(str(name or function_name(model)), template, {}, case_options)
    elif isinstance(model, str) and model:
        if name is not None:
            raise OptionError(Message("{name} is for a function. A server's model goes by its own."))
        run = Run(model, template, _request_settings(temperature, settings), case_options)
    else:
        raise wrong_value("model", "a model's name or a function", model)
    path = _log_path(log)
    prompts = fill(template, _cases(sample, max_chars, columns))

    if dry_run:
        pending = _pending(read_own_log(path).continued_by(run, prompts), prompts, max_tokens)
        texts = [prompts[case_id] for case_id in pending[:limit]]
        sizes = list(map(len, texts))
        return DryRun(
            len(texts), len(prompts) - len(pending), sum(sizes), max(sizes, default=0), next(iter(texts), "")
        )

    with contextlib.ExitStack() as stack:
        ask: Callable[[str], Reply]
        stop: Callable[[], None] = lambda: None  # noqa: E731
        if callable(model):
            ask = functools.partial(call_function, model)
        else:
            sent = {**run.settings, "max_tokens": max_tokens}
            endpoint = Endpoint(model, check_address(base_url), key_variable, sent, timeout, retries)
            stack.callback(endpoint.close)
            ask, stop = endpoint.ask, endpoint.stop
        writer = stack.enter_context(contextlib.closing(LogWriter(path, run, prompts)))
        todo = {case_id: prompts[case_id] for case_id in _pending(writer.log, prompts, max_tokens)[:limit]}
        bar = stack.enter_context(Progress("Judging", len(todo), progress, unit="case"))
        Runner(ask, stop, writer, bar).run(todo, concurrency)
    return writer.log.answers(run).only(prompts)


def _request_settings(temperature: float | None, settings: Mapping[str, object] | None) -> dict[str, object]:
    """As they will read back from the log."""
    if temperature is not None:
        temperature = between("temperature", temperature, 0, math.inf, closed=True)
    try:
        fields: dict[str, object] = json.loads(
            json.dumps({"temperature": temperature, **(settings or {})}, allow_nan=False)
        )
    except TypeError, ValueError:
        raise OptionError(Message("{settings} must be a dict that JSON can hold.")) from None
    if own := sorted(_OWN_FIELDS.intersection(fields)):
        raise OptionError(Message("{settings} cannot hold {own}, which amlfast sets.", own=listed(own)))
    return fields


def _log_path(log: StrPath) -> Path:
    if not isinstance(log, str | os.PathLike) or Path(log).suffix.lower() != ".jsonl":
        raise wrong_value("log", "a path that ends in .jsonl", log)
    return Path(log).expanduser().absolute()


def _cases(sample: Cases, max_chars: int | None, columns: list[str] | None) -> Iterable[object]:
    if isinstance(sample, str | os.PathLike):
        sample = load(sample)
    if isinstance(sample, Sample):
        return sample.cases(max_chars=max_chars, columns=columns)
    if not isinstance(sample, Iterable):
        raise wrong_value("sample", "a sample, its path or its cases", sample)
    if max_chars is not None or columns is not None:
        raise OptionError(Message("{max_chars} and {columns} need a sample. These cases are text already."))
    return sample


def _pending(log: Log, prompts: Mapping[str, str], max_tokens: int | None) -> list[str]:
    """The cases to ask. New ones come first, so that some that always fail cannot use up a limit."""
    new = [case_id for case_id in prompts if case_id not in log.replies]
    again = [
        case_id
        for case_id in prompts
        if case_id in log.replies and _is_worth_repeating(log.replies[case_id], max_tokens)
    ]
    return new + again


def _is_worth_repeating(reply: Reply, max_tokens: int | None) -> bool:
    if reply.stop != "length":
        return reply.error is not None
    if max_tokens is None:
        return not _OWN_FIELDS.isdisjoint(reply.settings)
    earlier = reply.settings.get("max_tokens") or reply.settings.get("max_completion_tokens")
    return max_tokens > (earlier if isinstance(earlier, int) else reply.output_tokens)
