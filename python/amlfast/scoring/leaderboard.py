"""`leaderboard`: rank any number of judges on the same rows.

The rows are opened once and each judge is asked or read once. Every figure then comes from `evaluate`,
`compare` and `agreement`, so that a leaderboard never disagrees with them.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from operator import attrgetter
from typing import Annotated, Any, Literal, Unpack

import numpy as np

from amlfast.arguments import one_of
from amlfast.auditing.result import Audit
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
from amlfast.outputs.atomic import StrPath
from amlfast.parameters import About
from amlfast.scoring.agreement import agreement, with_values
from amlfast.scoring.comparison import Cut, compare
from amlfast.scoring.evaluation import evaluate
from amlfast.scoring.inputs.base_rates import GivenRate
from amlfast.scoring.inputs.baselines import line_up_rival
from amlfast.scoring.inputs.dates import odd_periods
from amlfast.scoring.inputs.forms import Labelled, Predicted, Rival, Tabular
from amlfast.scoring.inputs.predictions import Predictions, as_scores, interpret, line_up
from amlfast.scoring.inputs.rows import UNANSWERED
from amlfast.scoring.inputs.truth import Truth
from amlfast.scoring.inputs.weights import open_weighted
from amlfast.scoring.options import Options, ScoreKeywords
from amlfast.scoring.results.agreement import Agreement
from amlfast.scoring.results.display import has_figure
from amlfast.scoring.results.evaluation import Evaluation
from amlfast.scoring.results.leaderboard import Leaderboard
from amlfast.scoring.results.standings import Standing
from amlfast.scoring.statistics import ranks
from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate
from amlfast.scoring.statistics.paired import Difference
from amlfast.scoring.thresholds import cut_at, read_threshold
from amlfast.splitting.result import Split
from amlfast.wording import counted, listed, quoted

# Where an evaluation has each figure that can rank judges.
_PATHS = {
    "f1": "population.f1",
    "average_precision": "population.average_precision",
    "auc": "auc",
    "recall": "recall",
}
_COLUMN = About(metavar="COLUMN")


@dataclass(frozen=True)
class _Entrant:
    # Its `Predictions`, which the scoring functions take as they are.
    given: Any
    cut: Cut | None = None


def leaderboard(
    sample: Labelled,
    judges: Mapping[str, Rival] | Sequence[Rival],
    *,
    names: Annotated[Sequence[str] | None, About(metavar="NAME")] = None,
    baseline: Annotated[Rival | None, About(metavar="COLUMN|FILE")] = None,
    review: Annotated[Predicted | None, About(metavar="FILE")] = None,
    audit: Audit | StrPath | None = None,
    rank_by: Literal["f1", "average_precision", "auc", "recall"] | None = None,
    thresholds: Mapping[str, Cut] | None = None,
    groups: Annotated[str | Tabular | None, _COLUMN] = None,
    base_rate: GivenRate = None,
    cluster: Annotated[str | Tabular | Literal[False] | None, _COLUMN] = None,
    split: str | Split | None = None,
    **keywords: Unpack[ScoreKeywords],
) -> Leaderboard:
    """Rank judges, prompts or models on the same rows, with ties where no test tells them apart.

    Args:
        sample: The labelled rows: a sample, any source that sample reads, records, or the labels alone.
        judges: Each one's answers or scores, in any form that evaluate takes: a list, or a mapping by name.
        names: What the report calls those of a list. Default: each one's model, file or column.
        baseline: The answers or scores of a simple model, or a profile. It is ranked with the others.
        review: A person's answers for some of the rows. Empty ones count as not reviewed.
        audit: What audit gave or saved as .json. The report says whether it covers these rows.
        rank_by: The figure that ranks them. Default: F1 at the base rate, or average precision at the base
            rate if a judge has only scores.
        thresholds: By name, where to cut a judge's scores: a number, or what choose_threshold gave or saved.
        groups: A column's name, or one value for each row. The report shows the first judge by group.
        base_rate: The share of positives in use, or "observed". Default: as for evaluate.
        cluster: What makes rows depend on each other, as for evaluate.
        split: How the rows were held out, for the report: a text, or what split gave.

    Example:
        >>> board = amlfast.leaderboard(drawn, {"large": "a.jsonl", "small": "b.jsonl"}, baseline=rule)
        >>> board.save("leaderboard.html")
    """
    options = Options.of(keywords)
    one_of("rank_by", rank_by, list(_PATHS))
    given, names = _listed(judges, names)
    # Each call takes the seed that an `rng` gave, and no reading option, since the rows are open.
    settled: dict[str, Any] = {**options.to_dict(), "notes": options.notes}
    shared: dict[str, Any] = {"base_rate": base_rate, "cluster": cluster, **settled}

    with open_weighted(sample, options.reading, options.weighting) as truth:
        origins = [f"Judge {quoted(name)}" for name in names] or [
            f"Judge {at + 1}" for at in range(len(given))
        ]
        lined = [
            line_up_rival(each, truth, origin, options.reading)
            for each, origin in zip(given, origins, strict=True)
        ]
        names = names or _own_names(lined)
        entrants = _with_cuts(dict(zip(names, lined, strict=True)), thresholds)
        baseline_name = None
        if baseline is not None:
            rule = line_up_rival(baseline, truth, "baseline", options.reading)
            baseline_name = rule.name or "Baseline"
            while baseline_name in entrants:
                baseline_name += " (baseline)"
            entrants[baseline_name] = _Entrant(rule)
        reviewed = None if review is None else _reviewed(review, truth, options)

        dates, evaluations = odd_periods(truth, baseline), {}
        for name, entrant in entrants.items():
            own = _evaluate(truth, entrant, name=name, groups=groups, audit=audit, split=split, **shared)
            evaluations[name] = replace(own, odd_periods=dates)
        figure = _ranking_figure(rank_by, {name: evaluations[name] for name in names})
        figures: dict[str, Estimate] = {
            name: attrgetter(_PATHS[figure])(each) for name, each in evaluations.items()
        }
        ranked = [name for name in entrants if has_figure(figures[name])]
        tests = _tests(truth, {name: entrants[name] for name in ranked}, figure, options.bootstrap, shared)
        reviews = {
            name: _agreement(truth, entrant, reviewed, options)
            for name, entrant in entrants.items()
            if reviewed and evaluations[name].has_answers
        }

    entries = []
    for name, evaluation in evaluations.items():
        behind = ranks.clearly_better(name, tests)
        entries.append(
            Standing(
                name=name,
                rank=len(behind) + 1 if name in ranked else None,
                figure=figures[name],
                behind=behind,
                is_baseline=name == baseline_name,
                review=reviews.get(name),
                evaluation=evaluation,
            )
        )
    # Every figure has a lower bound, where one with no false alarm has no estimate. Unanswered rows lower it.
    entries.sort(key=lambda entry: (entry.rank or np.inf, -(entry.figure.low or entry.figure.value or 0)))
    in_order = combinations([entry.name for entry in entries if entry.rank], 2)
    files = [file for each in evaluations.values() for file in each.protected_paths]
    return Leaderboard(
        rank_by=figure,
        entries=entries,
        differences={
            (a, b): tests[a, b] if (a, b) in tests else ranks.reversed_difference(tests[b, a])
            for a, b in in_order
        },
        protected_paths=[*files, *(reviewed.files if reviewed else ())],
    )


def _listed(judges: object, names: Sequence[str] | None) -> tuple[list[object], list[str]]:
    """The judges, and their names if any were given."""
    if isinstance(judges, Mapping) and names is None:
        judges, names = list(judges.values()), list(judges)
    if not (isinstance(judges, list | tuple) and judges):
        raise OptionError(
            Message(
                "Give one judge or more: a mapping from name to answers, or a list with optional {names}."
            )
        )
    if names is None:
        return list(judges), []
    texts = [names] if isinstance(names, str) else list(map(str, names))
    if not len(set(texts)) == len(texts) == len(judges):
        raise OptionError(
            Message(
                "{names} takes a different name for each of the {count}.", count=counted(len(judges), "judge")
            )
        )
    return list(judges), texts


def _own_names(judges: Sequence[Predictions]) -> list[str]:
    """Two prompts for one model go by their files, and any that are still alike by their place too."""
    names = [each.name or f"Judge {at + 1}" for at, each in enumerate(judges)]
    counts = Counter(names)
    names = [
        each.files[0].name if counts[name] > 1 and each.files else name
        for name, each in zip(names, judges, strict=True)
    ]
    if len(set(names)) < len(names):
        return [f"{name} ({at + 1})" for at, name in enumerate(names)]
    return names


def _with_cuts(
    judges: Mapping[str, Predictions], thresholds: Mapping[str, Cut] | None
) -> dict[str, _Entrant]:
    thresholds = {} if thresholds is None else thresholds
    if not isinstance(thresholds, Mapping) or any(name not in judges for name in thresholds):
        raise OptionError(
            Message(
                "{thresholds} maps a judge's name to its threshold. The names are {known}.",
                known=listed(judges),
            )
        )
    return {
        name: _Entrant(given, read_threshold(thresholds[name]) if name in thresholds else None)
        for name, given in judges.items()
    }


def _evaluate(truth: Any, entrant: _Entrant, **options: Any) -> Evaluation:
    """Numbers that are no answers are scores, as for `compare`."""
    try:
        return evaluate(truth, entrant.given, threshold=entrant.cut, **options)
    except DataError as error:
        if error.kind != "scores":
            raise
    return evaluate(truth, scores=entrant.given, **options)


def _tests(
    truth: Any, entrants: Mapping[str, _Entrant], figure: str, bootstrap: Bootstrap, options: dict[str, Any]
) -> dict[ranks.Pair, Difference]:
    """Of every pair, corrected."""

    def test(a: _Entrant, b: _Entrant, draws: int) -> Difference:
        own: dict[str, Any] = {**options, "bootstrap": draws}
        pair = compare(truth, a.given, b.given, threshold=[a.cut, b.cut], **own)
        difference: Difference = getattr(pair, figure)
        return difference

    pairs, tests = list(combinations(entrants, 2)), {}
    for a, b in pairs:
        tests[a, b] = test(entrants[a], entrants[b], bootstrap.draws)
        if draws := ranks.more_draws(tests[a, b], len(pairs), bootstrap):
            tests[a, b] = test(entrants[a], entrants[b], draws)
    return ranks.corrected(tests, bootstrap.level)


def _ranking_figure(given: str | None, judges: Mapping[str, Evaluation]) -> str:
    unanswering = [name for name, each in judges.items() if not each.has_answers]
    unscored = [name for name, each in judges.items() if not each.has_scores]
    figure = given or ("average_precision" if unanswering and not unscored else "f1")
    if unanswering and figure in ("f1", "recall"):
        raise OptionError(
            Message(
                "There are only scores for {judges}, and a rank by {figure} needs answers. Cut them "
                "with {thresholds}.",
                judges=listed(unanswering),
                figure=figure,
            )
        )
    if unscored and figure in ("auc", "average_precision"):
        raise OptionError(
            Message(
                "There are no scores for {judges}, and a rank by {figure} needs them. Leave out {rank_by}.",
                judges=listed(unscored),
                figure=figure,
            )
        )
    rate = next(iter(judges.values())).base_rate
    if rate.value is None and figure in ("f1", "average_precision"):
        raise OptionError(
            Message(
                "A rank by {figure} depends on the base rate, which is unknown: {why}. Give {base_rate} "
                'as a number, or as "observed" if these rows are the population.',
                figure=figure,
                why=rate.source,
            )
        )
    return figure


def _reviewed(review: object, truth: Truth, options: Options) -> Predictions:
    """The rows that the person answered. A file for review lists all rows, and few get an answer."""
    given = with_values(line_up(review, truth, "review", options.reading), truth)
    codes = interpret(given, options.vocabulary).held_answers
    if codes is None or not len(places := np.flatnonzero(codes != UNANSWERED)):
        raise DataError(f'{given.origin} holds no answer. Fill in its column "predicted" for some rows.')
    return Predictions(
        given.origin, codes[places], files=given.files, places=places.tolist(), rows=len(codes)
    )


def _agreement(truth: Truth, entrant: _Entrant, reviewed: Any, options: Options) -> Agreement:
    """On every reviewed row: one that the judge was not asked is unanswered."""
    given = entrant.given if entrant.cut is None else as_scores(entrant.given)
    judge = interpret(with_values(given, truth), options.vocabulary)
    if entrant.cut is not None:
        judge = cut_at(judge, read_threshold(entrant.cut))
    assert judge.held_answers is not None
    answers = [None if code == UNANSWERED else code for code in judge.held_answers[reviewed.places].tolist()]
    rows: Any = truth
    return agreement(replace(reviewed, predicted=answers), reviewed, sample=rows, **options.to_dict())
