"""The keyword options that the scoring functions share, and the record of them that a report keeps."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypedDict

from amlfast.errors import OptionError
from amlfast.scoring.inputs.answers import Vocabulary, Words
from amlfast.scoring.statistics.bootstrap import Bootstrap, Rng
from amlfast.wording import listed


class AnswerKeywords(TypedDict, total=False):
    """How answers are read.

    Attributes:
        positive_answers: More answers that flag a row.
        negative_answers: More answers that clear a row.
        refusals: More answers that leave a row unanswered.
        encoding: The text encoding of the files, such as cp1252. Default: UTF-8.
    """

    positive_answers: Words | None
    negative_answers: Words | None
    refusals: Words | None
    encoding: str | None


class ScoreKeywords(AnswerKeywords, total=False):
    """How intervals are drawn.

    Attributes:
        level: The confidence level. Tests use 1 minus this. Default: 0.95.
        bootstrap: The number of draws. Default: 2000.
        method: "phantom", or "percentile" for the classic bootstrap. Default: phantom.
        seed: The seed of the draws. Default: 0.
        rng: A numpy Generator or a function that gives random numbers. It supplies the seed.
    """

    level: float
    bootstrap: int
    method: Literal["phantom", "percentile"]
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
