"""The keyword options that the scoring functions share, each declared once."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypedDict

from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.parameters import About
from amlfast.scoring.inputs.answers import Vocabulary, Words
from amlfast.scoring.inputs.forms import Tabular
from amlfast.scoring.inputs.weights import Weighting
from amlfast.scoring.statistics.bootstrap import Bootstrap, Rng
from amlfast.wording import listed

Notes = str | dict[str, Any] | None


class _AnswerKeywords(TypedDict, total=False):
    positive_answers: Annotated[Words | None, About("More answers that flag a row.", metavar="WORD")]
    negative_answers: Annotated[Words | None, About("More answers that clear a row.", metavar="WORD")]
    refusals: Annotated[Words | None, About("More answers that leave a row unanswered.", metavar="WORD")]


class _WeightKeywords(TypedDict, total=False):
    labels: Annotated[
        Tabular | None,
        About(
            "The reviewers' answers for a sample's unlabelled rows, by id or blind id. A table has them in "
            'its column "label", or else "predicted".',
            metavar="FILE",
        ),
    ]
    weights: Annotated[
        str | Tabular | Literal[False] | None,
        About(
            "For a table of your own, how many rows each stands for: a column's name, one value for each "
            "row, or a mapping from each stratum to its (suspicious, normal) rows in the population. "
            'False for none. Default: the column "sample_weight", or a plain table\'s "weight".',
            metavar="COLUMN",
        ),
    ]
    strata: Annotated[
        str | Tabular | None,
        About(
            "What such a table was drawn by: a column's name, or one value for each row. "
            'Default: the column "stratum".',
            metavar="COLUMN",
        ),
    ]


class _IntervalKeywords(TypedDict, total=False):
    level: Annotated[float | None, About("The confidence level. The default is 0.95.", metavar="SHARE")]
    bootstrap: Annotated[int | None, About("The number of draws. The default is 2000.")]
    method: Annotated[
        Literal["phantom", "percentile"] | None,
        About("The kind of bootstrap. The default is phantom, and percentile is the classic one."),
    ]
    seed: Annotated[int | None, About("The seed of the draws. The default is 0.")]
    rng: Annotated[
        Rng | None,
        About(
            "A numpy Generator, or a function that gives random numbers. It supplies the seed.",
            python_only=True,
        ),
    ]


class _RecordKeywords(TypedDict, total=False):
    notes: Annotated[
        str | Mapping[str, object] | None,
        About("Your own text or configuration, which the report keeps to tell this run from another."),
    ]


class ThresholdKeywords(_AnswerKeywords, _WeightKeywords, ReadKeywords, total=False):
    """For a function that draws no interval."""


class AgreementKeywords(_AnswerKeywords, _IntervalKeywords, _RecordKeywords, ReadKeywords, total=False):
    """For a function that weights no row."""


class ScoreKeywords(
    _AnswerKeywords, _WeightKeywords, _IntervalKeywords, _RecordKeywords, ReadKeywords, total=False
):
    """All of them."""


@dataclass(frozen=True)
class Options:
    bootstrap: Bootstrap
    vocabulary: Vocabulary
    reading: ReadOptions
    weighting: Weighting
    notes: Notes = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any], known: type = ScoreKeywords) -> Self:
        if unknown := [name for name in keywords if name not in known.__annotations__]:
            raise OptionError(f"There is no option {listed(unknown)}.")
        given = {name: value for name, value in keywords.items() if value is not None}
        usual = Bootstrap()
        return cls(
            Bootstrap.checked(
                given.get("bootstrap", usual.draws),
                given.get("level", usual.level),
                given.get("method", usual.method),
                given.get("seed", usual.seed),
                given.get("rng"),
            ),
            Vocabulary(*(given.get(name, ()) for name in _AnswerKeywords.__annotations__)),
            ReadOptions.of(
                {name: value for name, value in given.items() if name in ReadKeywords.__annotations__}
            ),
            Weighting(**{name: given.get(name) for name in _WeightKeywords.__annotations__}),
            _checked_notes(given.get("notes")),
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


def _checked_notes(notes: object) -> Notes:
    """A copy, as it will read back from a saved report."""
    if notes is None or isinstance(notes, str):
        return notes
    if isinstance(notes, Mapping):
        with contextlib.suppress(TypeError, ValueError, RecursionError):
            return dict(json.loads(json.dumps(dict(notes), allow_nan=False)))
    raise OptionError(Message("{notes} must be a text, or a dict that JSON can hold."))
