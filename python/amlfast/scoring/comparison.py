"""`compare`: which of two judges is better on the same rows."""

import contextlib
from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Literal, Unpack

from amlfast.arguments import between
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.outputs.atomic import StrPath
from amlfast.parameters import About
from amlfast.scoring.inputs.base_rates import GivenRate, check_base_rate, find_base_rate
from amlfast.scoring.inputs.baselines import line_up_rival
from amlfast.scoring.inputs.forms import Labelled, Rival, Tabular
from amlfast.scoring.inputs.predictions import as_scores, interpret
from amlfast.scoring.inputs.reader import Reader
from amlfast.scoring.inputs.rows import GROUPS
from amlfast.scoring.inputs.weights import open_weighted
from amlfast.scoring.options import Options, ScoreKeywords
from amlfast.scoring.passes import count
from amlfast.scoring.results.comparison import Comparison
from amlfast.scoring.results.provenance import Provenance
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics.paired import MARGIN, differences
from amlfast.scoring.statistics.scorecard import Method, all_normal, score
from amlfast.scoring.thresholds import cut_at, read_threshold, reused_rows

Cut = float | Threshold | StrPath


def _number_or_path(text: str) -> float | str:
    with contextlib.suppress(ValueError):
        return float(text)
    return text


def compare(
    sample: Labelled,
    a: Rival,
    b: Rival,
    *,
    names: Annotated[Sequence[str] | None, About(count=2)] = None,
    groups: Annotated[str | Tabular | None, About(metavar="COLUMN")] = None,
    base_rate: GivenRate = None,
    threshold: Annotated[
        Cut | Sequence[Cut | None] | None, About(metavar="FILE|NUMBER", parse=_number_or_path)
    ] = None,
    cluster: Annotated[str | Tabular | Literal[False] | None, About(metavar="COLUMN")] = None,
    margin: float = MARGIN,
    **keywords: Unpack[ScoreKeywords],
) -> Comparison:
    """Test which of two judges is better on the same rows.

    Answers are tested on recall, the false positive rate and F1, and scores on AUC, average precision and F1.

    Args:
        sample: The labelled rows: a sample, any source that sample reads, records, or the labels alone.
        a: One judge's answers or scores, in any form that evaluate takes. A profile stands for its best rule.
        b: The other judge's.
        names: What the report calls the two.
        groups: A column's name, or one value for each row. Each group is tested too.
        base_rate: The share of positives in use, or "observed". Default: as for evaluate.
        threshold: Where to cut the scores: one for both judges, or one for each. 0.5 leaves 0 and 1 as they
            are.
        cluster: What makes rows depend on each other, as for evaluate.
        margin: A judge that leads on one figure is better only if it is shown to be within this on the other.

    Example:
        >>> amlfast.compare(drawn, "old.jsonl", "new.jsonl").verdict
        >>> amlfast.compare("scored.csv", "champion", "challenger").average_precision.verdict
    """
    options, margin = Options.of(keywords), between("margin", margin, 0, 1, closed=True)
    if names is not None and (isinstance(names, str) or len(names) != 2):
        raise OptionError(Message("{names} takes two names, one for each judge."))
    given = list(threshold) if isinstance(threshold, list | tuple) else [threshold, threshold]
    if len(given) != 2:
        raise OptionError(Message("{threshold} takes one value for both judges, or one for each."))
    cuts = [None if each is None else read_threshold(each) for each in given]

    with open_weighted(sample, options.reading, options.weighting) as truth:
        check_base_rate(base_rate, truth)
        judges = []
        for letter, each, cut in zip("ab", (a, b), cuts, strict=True):
            found = line_up_rival(each, truth, f"Judge {letter}", options.reading)
            judge = interpret(found if cut is None else as_scores(found), options.vocabulary, undecided=True)
            judges.append(judge if cut is None else cut_at(judge, cut))
        marked = tuple(number for number, cut in enumerate(cuts) if isinstance(cut, Threshold))
        counted = count(
            truth, Reader.of(truth, judges, options.vocabulary, groups=groups, cluster=cluster), marked=marked
        )
        reused = max(reused_rows(cut, truth, counted, number) for number, cut in enumerate(cuts))

    overall, numbers = counted.totals.overall, counted.slices.get(GROUPS, {})
    if len(overall.curves) < 2 and not (overall.has_answers(0) and overall.has_answers(1)):
        raise OptionError(
            Message("One judge has only scores and the other only answers. Cut the scores with {threshold}.")
        )
    positives, negatives = (each.rows for each in overall.classes)
    rate = find_base_rate(base_rate, truth, positives, positives + negatives)
    method = Method.of(options.bootstrap, rate, counted.currencies)
    provenance = Provenance.of(truth, options, counted.reader.independent)
    if provenance.has_unlabelled:
        method = method.with_unlabelled(overall, len(judges))
    slices = (counted.totals.slice(GROUPS, number) for number in numbers.values())
    whole, *grouped = differences(chain([overall], slices), method, margin)
    if names is None:
        first, second = (judge.name for judge in judges)
        names = ("a", "b") if first == second else (first or "a", second or "b")
    return Comparison(
        **vars(whole),
        a=score(overall, 0, method),
        b=score(overall, 1, method),
        all_normal=all_normal(positives, negatives, method),
        names=(str(names[0]), str(names[1])),
        groups=dict(zip(numbers, grouped, strict=True)),
        base_rate=rate,
        reused_rows=reused,
        protected_paths=[*truth.files, *(file for judge in judges for file in judge.files)],
        _group_mask=truth.group_mask(groups),
        _provenance=provenance,
    )
