"""A model behind an OpenAI-compatible server.

Requests hold only what all such servers take: one user message, and no response format. A call ends in
one of three ways: a reply; a failure of this case alone; or an error that stops the run, because every
other case would meet it too.
"""

import email.utils
import ipaddress
import json
import random
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from amlfast.errors import AmlfastError, OptionError, SourceError
from amlfast.judging.answers import Reply
from amlfast.judging.scores import score_of
from amlfast.judging.secrets import read_key, redact
from amlfast.messages import Message
from amlfast.wording import install_hint, quoted

if TYPE_CHECKING:
    import openai

_CONNECT_SECONDS = 10
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 0.5, 30, 600
_ERROR_CHARS = 300
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|model length|(?:prompt|input) is too long", re.I)
_FILTERED = re.compile(r"content[ _](?:filter|policy|management|exists risk)", re.I)
# How DeepSeek, vLLM and OpenRouter end a reply that they gave up on.
_ABORTED = ("insufficient_system_resource", "aborted", "abort", "error")
# No common tokenizer makes much fewer tokens than a text has of these.
_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]+")
_SMALLEST_CONTEXT = 500
_OLLAMA_FULL = frozenset((1 << power) - spare for power in range(11, 21) for spare in (0, 1))


class _Transient(Exception):
    """A failure that may pass. `wait` is the server's Retry-After."""

    def __init__(self, text: str, wait: float | None = None) -> None:
        super().__init__(text)
        self.wait = wait


def check_address(base_url: object) -> str:
    """No message repeats the address, in which a key may have been put."""
    if base_url is None:
        raise OptionError(
            Message(
                "There is no default server. Say where the cases may go with {base_url}, such as "
                "http://localhost:11434/v1 for Ollama."
            )
        )
    try:
        parts = urlsplit(str(base_url))
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[^\s@?#\x00-\x1f]+", str(base_url)):
        raise OptionError(
            Message("{base_url} must be like http://localhost:11434/v1, with no password, key or query.")
        )
    return str(base_url).rstrip("/").removesuffix("/chat/completions")


def _is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Endpoint:
    """`ask` may be called from many threads once a first call has had a reply."""

    def __init__(
        self,
        model: str,
        address: str,
        key_variable: str,
        settings: Mapping[str, object],
        timeout: float,
        retries: int,
    ) -> None:
        try:
            import httpx2
            import openai
        except ImportError:
            raise OptionError(install_hint("Asking a server", "'amlfast[judge]'")) from None
        self._model, self._address, self._retries = model, address, retries
        self._key_variable, self._key = key_variable, read_key(key_variable)
        wanted = {"logprobs": True, "top_logprobs": 5, **settings}
        if not wanted["logprobs"]:
            del wanted["logprobs"], wanted["top_logprobs"]
        self._settings = {name: value for name, value in wanted.items() if value is not None}
        self._has_replied = False
        self._paused_until = 0.0
        self._closed = threading.Event()
        self._timeout = openai.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        self._certificates = httpx2.create_ssl_context()
        self._clients: dict[int, openai.OpenAI] = {}

    def _client(self) -> openai.OpenAI:
        """This thread's own. A shared one would scan all its connections twice in each call."""
        import openai

        if (thread := threading.get_ident()) not in self._clients:
            # Neither a redirect, nor a proxy for a local server, may take the cases elsewhere.
            transport = openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=not _is_loopback(self._address), verify=self._certificates
            )
            self._clients[thread] = client = openai.OpenAI(
                base_url=self._address,
                api_key=self._key or "none",
                # The client's own retries could not pause the other threads, or end with the run.
                max_retries=0,
                timeout=self._timeout,
                http_client=transport,
            )
            client.organization = client.project = None
        return self._clients[thread]

    def stop(self) -> None:
        """Start no further attempt."""
        self._closed.set()

    def close(self) -> None:
        self.stop()
        for client in list(self._clients.values()):
            client.close()

    def ask(self, prompt: str) -> Reply:
        error, resume = "The run stopped.", 0.0
        for attempt in range(self._retries + 1):
            if not self._wait_until(resume):
                break
            try:
                return self._attempt(prompt)
            except _Transient as failure:
                error = str(failure)
                if failure.wait is not None:
                    self._pause_all(failure.wait)
                backoff = min(_FIRST_WAIT * 2**attempt, _LONGEST_BACKOFF)
                resume = time.monotonic() + backoff * random.uniform(0.5, 1)
        return Reply(error=error, settings=self._settings)

    def _wait_until(self, moment: float) -> bool:
        """False if the run has stopped."""
        while (left := max(moment, self._paused_until) - time.monotonic()) > 0:
            if self._closed.wait(left):
                break
        return not self._closed.is_set()

    def _pause_all(self, seconds: float) -> None:
        if seconds > _LONGEST_RETRY_AFTER:
            raise SourceError(
                f"{self._address} asks for a pause of {seconds / 60:,.0f} minutes. Run it again after that.",
                kind="rate_limit",
            )
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _attempt(self, prompt: str) -> Reply:
        import openai

        settings = self._settings
        body = {"model": self._model, "messages": [{"role": "user", "content": prompt}], **settings}
        try:
            # As bytes: building the client's typed objects would cost more than the rest of the call.
            content = self._client().post("/chat/completions", body=body, cast_to=bytes)
        except openai.APIStatusError as error:
            # It is dealt with outside this block, so that no traceback shows the server's own words.
            refusal = error.response
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            said = self._clean(f"{type(cause).__name__}: {cause}")
            if not self._has_replied and type(cause).__name__.startswith(("Connect", "Proxy")):
                raise self._wrong_address(f"cannot be reached ({said})") from None
            raise _Transient(said) from None
        else:
            return replace(self._reply(content, prompt), settings=settings)
        said = self._clean(refusal.text)
        if refusal.status_code in (400, 403, 422) and not _TOO_LONG.search(said) and self._adapt(said):
            return self._attempt(prompt)
        failure = self._failure(refusal.status_code, said, refusal.headers.get("retry-after"))
        return replace(failure, settings=settings)

    def _clean(self, text: str) -> str:
        return " ".join(redact(text, [self._key]).split())[:_ERROR_CHARS]

    def _adapt(self, complaint: str) -> bool:
        """Do without a setting that the server names. Once it has replied, the settings stay."""
        if self._has_replied:
            return False
        settings = dict(self._settings)
        if "max_completion_tokens" in complaint and "max_tokens" in settings:
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        elif "logprobs" in complaint.lower() and "logprobs" in settings:
            del settings["logprobs"]
            settings.pop("top_logprobs", None)
        elif "temperature" in complaint.lower() and settings.get("temperature") == 0:
            del settings["temperature"]
        else:
            return False
        self._settings = settings
        return True

    def _failure(self, status: int, said: str, retry_after: str | None) -> Reply:
        """The failure of one case. Raises for one that may pass, or that all cases would share."""
        error = f"HTTP {status}: {said}"
        shown = f"HTTP {status}: {quoted(said, _ERROR_CHARS)}"
        if status == 402 or "insufficient_quota" in said:
            raise SourceError(
                f"{self._address} says that the account has no credit ({shown}).", kind="credit"
            )
        if status in (408, 409, 429) or (status >= 500 and status != 501 and not _TOO_LONG.search(said)):
            raise _Transient(error, _seconds_of(retry_after))
        if status == 413 or _TOO_LONG.search(said):
            return Reply(stop="too_long", error=error)
        if _FILTERED.search(said):
            return Reply(said, stop="content_filter")
        if status in (401, 403):
            raise self._wrong_key(status)
        if 300 <= status < 400:
            raise self._wrong_address("redirects to another address, which is not followed")
        if self._has_replied and status != 404:
            return Reply(error=error)
        raise OptionError(
            Message(
                "{address} refuses to run {model} ({shown}). Check the model's name, the settings, and "
                "{base_url}, which often ends in /v1.",
                address=self._address,
                model=quoted(self._model),
                shown=shown,
            ),
            kind="request",
        )

    def _wrong_key(self, status: int) -> AmlfastError:
        # The server's own words are left out, as they often hold part of the key.
        trouble = "refuses the key in" if self._key else "wants a key, and there is none in"
        return OptionError(
            Message(
                "{address} {trouble} {variable} (HTTP {status}). Set that environment variable, or name "
                "another with {key_variable}.",
                address=self._address,
                trouble=trouble,
                variable=self._key_variable,
                status=status,
            ),
            kind="key",
        )

    def _wrong_address(self, trouble: str) -> AmlfastError:
        return OptionError(
            Message(
                "{address} {trouble}. Check {base_url}, and that the server is running.",
                address=self._address,
                trouble=trouble,
            ),
            kind="address",
        )

    def _reply(self, content: bytes, prompt: str) -> Reply:
        try:
            reply = _parse(json.loads(content), prompt)
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            said = self._clean(content.decode(errors="replace"))
            # An overloaded server may send blank lines, or an error, after the status 200.
            if self._has_replied or not said or said.startswith("{"):
                raise _Transient(f"The response is no chat completion: {said}") from None
            raise self._wrong_address(f"answers {quoted(said)}, which is no chat completion") from None
        self._has_replied = True
        if reply.stop in _ABORTED:
            raise _Transient(f"The server gave up on the reply: {reply.stop}")
        return replace(reply, text=redact(reply.text, [self._key]))


def _parse(response: dict[str, Any], prompt: str) -> Reply:
    choice, usage = response["choices"][0], response.get("usage") or {}
    message = choice["message"]
    text = message.get("content") or ""
    if not isinstance(text, str):  # Mistral's reasoning models give parts.
        text = "".join(part["text"] for part in text if part["type"] == "text")
    reply = Reply(
        text=text,
        stop=str(choice.get("finish_reason") or "stop"),
        score=score_of((choice.get("logprobs") or {}).get("content"), text),
        input_tokens=int(usage.get("prompt_tokens") or 0),
        output_tokens=int(usage.get("completion_tokens") or 0),
        served_by=str(response.get("model") or "") or None,
    )
    if message.get("refusal"):
        return replace(reply, text=str(message["refusal"]), stop="content_filter")
    if _was_cut(prompt, reply.input_tokens, response.get("system_fingerprint") == "fp_ollama"):
        error = f"The server read only {reply.input_tokens:,} tokens of the prompt."
        return replace(reply, stop="too_long", error=error)
    return reply


def _was_cut(prompt: str, tokens_read: int, is_ollama: bool) -> bool:
    """Ollama drops what does not fit its context, and only its count of tokens shows it."""
    if is_ollama and tokens_read in _OLLAMA_FULL:
        return True
    return tokens_read >= _SMALLEST_CONTEXT and tokens_read < 0.7 * len(_PIECE.findall(prompt))


def _seconds_of(retry_after: str | None) -> float | None:
    """The header holds seconds or a date."""
    if retry_after is None:
        return None
    try:
        return float(retry_after)
    except ValueError:
        date = email.utils.parsedate_tz(retry_after)
        return None if date is None else email.utils.mktime_tz(date) - time.time()
