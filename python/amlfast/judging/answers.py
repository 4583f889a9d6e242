"""`Answers`: what a judge replied to each case, and what those replies mean."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from amlfast.judging.prompts import sha256
from amlfast.judging.replies import CUT_OFF, REFUSED, Reading, Verdict, read_reply
from amlfast.reports.document import Block, Bullets, Document, Paragraph, Section, Table
from amlfast.reports.masking import private
from amlfast.reports.report import Report
from amlfast.wording import counted, shortened

FAILED = "call failed"
TOO_LONG = "prompt too long"
NOT_ASKED = "not asked"

# Why a model stopped, in the words of the chat API and of Inspect AI.
_CAUSE_OF_STOP = {
    "length": CUT_OFF,
    "max_tokens": CUT_OFF,
    "model_length": CUT_OFF,
    "content_filter": REFUSED,
    "too_long": TOO_LONG,
}
_ADVICE = {
    FAILED: "Run it again with the same log to repeat the calls that failed.",
    NOT_ASKED: "Run it again with the same log to ask the rest.",
    TOO_LONG: "Give the model a larger context (in Ollama, OLLAMA_CONTEXT_LENGTH) and run it again, or "
    "start a new log with shorter cases. The longest cases are no random part of a sample.",
    CUT_OFF: "Run it again with the same log and a higher limit of tokens to repeat the cut-off replies.",
}


@dataclass(frozen=True)
class Reply:
    """What came back from one call, before it is read. A call that failed has an `error`."""

    text: str = ""
    stop: str | None = None
    error: str | None = None
    score: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    served_by: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """A judge's answer to one case.

    Attributes:
        verdict: "suspicious" or "normal", or None if the case is unanswered.
        cause: Why it is unanswered: "both verdicts", "no verdict", "refused", "cut off", "empty",
            "prompt too long", "call failed" or "not asked". None if there is a verdict.
        score: The model's probability of "suspicious", if the server gave log probabilities.
        reply: The text as the judge wrote it.
        error: What went wrong, if the call failed.
        input_tokens: The tokens of the prompt, as the server counted them, or 0.
        output_tokens: The tokens of the reply, thought included, or 0.

    Example:
        >>> [answer.reply for answer in answers.values() if answer.verdict is None]
    """

    verdict: Verdict | None
    cause: str | None = None
    score: float | None = None
    reply: str = ""
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0


def read_answer(reply: Reply, prompt: str) -> Answer:
    if reply.stop in _CAUSE_OF_STOP:
        reading = Reading(cause=_CAUSE_OF_STOP[reply.stop])
    elif reply.error is not None:
        reading = Reading(cause=FAILED)
    else:
        reading = read_reply(reply.text, prompt)
    return Answer(
        verdict=reading.verdict,
        cause=reading.cause,
        score=reply.score if reading.verdict else None,
        reply=reply.text,
        error=reply.error,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
    )


@dataclass(frozen=True, repr=False)
class Answers(Report, Mapping[str, Answer]):
    """A judge's answers, as a mapping from each case's id to its `Answer`. `evaluate` takes it.

    Attributes:
        by_id: The mapping itself.
        model: The name of the model or function.
        settings: What was sent with the prompt, such as the temperature.
        prompt: The prompt, with `{case}` where each case went.
        log: The file that holds the replies.
        prompt_hashes: For each case, the SHA-256 of the whole prompt that was sent.
        case_options: The `max_chars` and `columns` that `judge` wrote the cases with.

    Example:
        >>> answers = amlfast.judge(s, lambda prompt: "Normal.", "run.jsonl")
        >>> answers[s.blind_ids[0]].verdict
        'normal'
    """

    by_id: Mapping[str, Answer]
    model: str
    settings: Mapping[str, object]
    prompt: str
    log: Path
    prompt_hashes: Mapping[str, str] = field(default_factory=dict)
    case_options: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "protected_paths", [self.log])

    def __getitem__(self, case_id: str) -> Answer:
        return self.by_id[case_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_id)

    def __len__(self) -> int:
        return len(self.by_id)

    def only(self, ids: Iterable[str]) -> Answers:
        """The answers to these cases, in this order. One without an entry is "not asked"."""
        unasked = Answer(None, NOT_ASKED)
        return replace(self, by_id={case_id: self.by_id.get(case_id, unasked) for case_id in ids})

    def was_asked(self, case_id: str, text: str) -> bool:
        """Whether the judge's reply to this case was to exactly this text."""
        return self.prompt_hashes.get(case_id) == sha256(self.prompt.replace("{case}", text))

    @property
    def causes(self) -> dict[str, int]:
        """How many cases are unanswered for each cause, the commonest first."""
        return dict(Counter(answer.cause for answer in self.values() if answer.cause).most_common())

    @property
    def input_tokens(self) -> int:
        """The tokens of all prompts."""
        return sum(answer.input_tokens for answer in self.values())

    @property
    def output_tokens(self) -> int:
        """The tokens of all replies."""
        return sum(answer.output_tokens for answer in self.values())

    def record(self) -> dict[str, Any]:
        """The judge, its prompt, its tokens and its unanswered cases, as plain data."""
        return {
            "model": self.model,
            "settings": dict(self.settings),
            "prompt": self.prompt,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "unanswered": self.causes,
        }

    def to_dict(self) -> dict[str, Any]:
        answers = [
            {"id": case_id, **asdict(answer), "reply": private(answer.reply)}
            for case_id, answer in self.items()
        ]
        return {"report": "answers", **self.record(), "answers": answers}

    def document(self) -> Document:
        verdicts = Counter(answer.verdict for answer in self.values())
        headline = (
            f"{counted(len(self), 'case')}: {verdicts['suspicious']:,} suspicious, "
            f"{verdicts['normal']:,} normal, {verdicts[None]:,} unanswered."
        )
        facts = [("Log", self.log.name)]
        if self.settings:
            facts.append(("Settings", ", ".join(f"{name} {value}" for name, value in self.settings.items())))
        if self.input_tokens or self.output_tokens:
            facts.append(("Tokens", f"{self.input_tokens:,} in, {self.output_tokens:,} out"))
        facts.append(("With a score", f"{sum(answer.score is not None for answer in self.values()):,}"))
        sections = [Section("", [Paragraph(headline, prominent=True), Table((), facts)])]
        if verdicts[None]:
            sections.append(Section("Unanswered", self._unanswered()))
        sections.append(Section("Prompt", [Paragraph(self.prompt)], detail=True))
        return Document(f"Answers of {self.model}", sections)

    def _unanswered(self) -> list[Block]:
        examples = {answer.cause: answer.error or private(answer.reply) for answer in self.values()}
        causes = self.causes
        rows = [
            (cause, f"{count:,}", shortened(" ".join(examples[cause].split()), 80))
            for cause, count in causes.items()
        ]
        blocks: list[Block] = [Table(("Cause", "Cases", "Example"), rows)]
        if advice := [_ADVICE[cause] for cause in causes if cause in _ADVICE]:
            blocks.append(Bullets(advice))
        return blocks
