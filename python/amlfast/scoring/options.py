"""The keyword options that the scoring functions share, and the record of them that a report keeps."""

import platform
from dataclasses import dataclass
from typing import Any, Self, TypedDict

import numpy as np

from amlfast.errors import OptionError
from amlfast.scoring.answers import Vocabulary, Words
from amlfast.scoring.bootstrap import Bootstrap, Rng
from amlfast.scoring.predictions import digest
from amlfast.scoring.truth import Truth
from amlfast.version import __version__
from amlfast.wording import listed


class AnswerKeywords(TypedDict, total=False):
    positive_answers: Words
    negative_answers: Words
    refusals: Words
    encoding: str | None


class ScoreKeywords(AnswerKeywords, total=False):
    bootstrap: int
    level: float
    method: str
    seed: int
    rng: Rng | None


@dataclass(frozen=True)
class Options:
    bootstrap: Bootstrap
    vocabulary: Vocabulary
    encoding: str | None

    @classmethod
    def of(cls, given: Any, known: Any = ScoreKeywords) -> Self:
        if unknown := [name for name in given if name not in known.__annotations__]:
            raise OptionError(f"There is no option {listed(unknown)}.")
        given = {name: value for name, value in given.items() if value is not None}
        usual = Bootstrap()
        return cls(
            Bootstrap.checked(
                given.get("bootstrap", usual.draws),
                given.get("level", usual.level),
                given.get("method", usual.method),
                given.get("seed", usual.seed),
                given.get("rng"),
            ),
            Vocabulary(
                *(given.get(name, ()) for name in ("positive_answers", "negative_answers", "refusals"))
            ),
            given.get("encoding"),
        )

    def to_dict(self) -> dict[str, Any]:
        """As keywords that give the same result again."""
        return {
            "bootstrap": self.bootstrap.draws,
            "level": self.bootstrap.level,
            "method": self.bootstrap.method,
            "seed": self.bootstrap.seed,
            "positive_answers": self.vocabulary.positive,
            "negative_answers": self.vocabulary.negative,
            "refusals": self.vocabulary.unanswered,
        }


def versions() -> dict[str, str]:
    return {"amlfast": __version__, "numpy": np.__version__, "python": platform.python_version()}


def provenance(truth: Truth) -> dict[str, Any]:
    """What the rows were. Like a manifest, it holds no cell and no absolute path."""
    sample = None
    if truth.sample is not None:
        sample = {key: value for key, value in truth.sample.manifest.items() if key != "created"}
        sample["sha256"] = truth.sample.sha256
    return {"labels_sha256": digest(truth.labels), "sample": sample}
