"""`compare`: which of two judges is better on the same rows."""

from collections.abc import Sequence
from typing import Annotated, Unpack

from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.parameters import About
from amlfast.scoring.inputs.baselines import line_up_rival
from amlfast.scoring.inputs.forms import Labelled, Rival, Tabular
from amlfast.scoring.inputs.groups import read_groups
from amlfast.scoring.inputs.truth import read_truth
from amlfast.scoring.options import Options, ScoreKeywords
from amlfast.scoring.results.comparison import Comparison
from amlfast.scoring.statistics.paired import differences
from amlfast.scoring.statistics.scorecard import score


def compare(
    sample: Labelled,
    a: Rival,
    b: Rival,
    *,
    names: Annotated[Sequence[str] | None, About(count=2)] = None,
    groups: str | Tabular | None = None,
    base_rate: float | None = None,
    **keywords: Unpack[ScoreKeywords],
) -> Comparison:
    """Test which of two judges is better on the same rows.

    Args:
        sample: The labelled rows: a sample, a file or data frame with a label column, or the labels alone.
        a: One judge's answers, in any form that evaluate takes. A profile stands for its best rule.
        b: The other judge's.
        names: What the report calls the two.
        groups: A column's name, or one value for each row. Each group is tested too.
        base_rate: The share of positives in use. Default: what the sample's scan found.

    Example:
        >>> amlfast.compare(drawn, "old.jsonl", "new.jsonl").verdict
    """
    options = Options.of(keywords)
    if names is not None and (isinstance(names, str) or len(names) != 2):
        raise OptionError(Message("{names} takes two names, one for each judge."))
    truth = read_truth(sample, options.vocabulary, options.encoding)
    rate = truth.base_rate(base_rate)
    first, second = (
        line_up_rival(a, truth, "Judge a", options.encoding),
        line_up_rival(b, truth, "Judge b", options.encoding),
    )
    answers_a, answers_b = first.read_answers(options.vocabulary), second.read_answers(options.vocabulary)
    members = None if groups is None else read_groups(groups, truth)
    overall, grouped = differences(truth.labels, answers_a, answers_b, options.bootstrap, members)
    if names is None:
        names = ("a", "b") if first.name == second.name else (first.name or "a", second.name or "b")
    return Comparison(
        recall=overall.recall,
        fpr=overall.fpr,
        a=score(truth.labels, answers_a, first.read_scores(), rate.value, options.bootstrap),
        b=score(truth.labels, answers_b, second.read_scores(), rate.value, options.bootstrap),
        names=(str(names[0]), str(names[1])),
        groups=grouped,
        base_rate=rate,
        truth=truth,
        options=options,
        protected_paths=[*truth.files, *first.files, *second.files],
    )
