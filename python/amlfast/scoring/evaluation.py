"""`evaluate`: score one judge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Unpack

import numpy as np

from amlfast import limits
from amlfast.arguments import between, one_of, whole_number
from amlfast.auditing.result import Audit
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.outputs.atomic import StrPath
from amlfast.parameters import About
from amlfast.schemas.names import folded
from amlfast.scoring.inputs.audits import read_audit, record_audit
from amlfast.scoring.inputs.base_rates import GivenRate, check_base_rate, find_base_rate
from amlfast.scoring.inputs.baselines import line_up_rival
from amlfast.scoring.inputs.dates import odd_periods
from amlfast.scoring.inputs.divisions import Period
from amlfast.scoring.inputs.forms import Labelled, Predicted, Rival, Tabular
from amlfast.scoring.inputs.predictions import Judge, as_scores, interpret, line_up, own_columns
from amlfast.scoring.inputs.reader import Reader
from amlfast.scoring.inputs.rows import GROUPS, PERIODS
from amlfast.scoring.inputs.truth import Held, Truth
from amlfast.scoring.inputs.weights import open_weighted
from amlfast.scoring.options import Options, ScoreKeywords
from amlfast.scoring.passes import Counted, count
from amlfast.scoring.results.evaluation import Evaluation
from amlfast.scoring.results.experiment import Baseline, Evidence
from amlfast.scoring.results.mistakes import Mistakes
from amlfast.scoring.results.provenance import Provenance, digest
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics import detection
from amlfast.scoring.statistics.calibration import reliability
from amlfast.scoring.statistics.groups import Scorecards
from amlfast.scoring.statistics.paired import differences
from amlfast.scoring.statistics.review import review_of
from amlfast.scoring.statistics.scorecard import FPRS, Method, all_normal, rates_of, score
from amlfast.scoring.statistics.weighted import WeightedTotals
from amlfast.scoring.thresholds import cut_at, read_threshold, reused_rows
from amlfast.splitting.result import Split

_COLUMN_OR_FILE, _COLUMN = About(metavar="COLUMN|FILE"), About(metavar="COLUMN")
_MOST_FPRS = 20


def evaluate(
    sample: Labelled,
    predictions: Predicted | None = None,
    *,
    scores: Annotated[Predicted | None, _COLUMN_OR_FILE] = None,
    groups: Annotated[str | Tabular | None, _COLUMN] = None,
    base_rate: GivenRate = None,
    baseline: Annotated[Rival | None, _COLUMN_OR_FILE] = None,
    threshold: float | Threshold | StrPath | None = None,
    cluster: Annotated[str | Tabular | Literal[False] | None, _COLUMN] = None,
    period: Period | None = None,
    top_k: int | None = None,
    fprs: Sequence[float] | None = None,
    name: str | None = None,
    split: str | Split | None = None,
    audit: Audit | StrPath | None = None,
    **keywords: Unpack[ScoreKeywords],
) -> Evaluation:
    """Score a model or a judge, with an interval for every figure.

    A sample that was drawn by strata is weighted, and one behind a filter also gets `end_to_end`.

    Args:
        sample: The labelled rows: a sample, any source that sample reads, records, or the labels alone.
        predictions: The answers: a column's name; a judge's log; a file or table with id, predicted and
            perhaps score; a sequence in the rows' order; a mapping from id; or a function of a row, which
            does not see the label. Default: the column "predicted".
        scores: Numbers that are higher for more suspicious rows, in any form that answers take. They
            need no threshold. Default: the column "score".
        groups: A column's name, or one value for each row. Each group is scored too.
        base_rate: The share of positives in use, or "observed" if these rows are the population.
            Default: what a sample's scan found, and "observed" for a part that split did not rebalance.
        baseline: The answers or scores of a simple model, or a profile, which stands for its best rule.
        threshold: Flag the scores at or above this: a number, or what choose_threshold gave or saved.
        cluster: A column's name, or one value for each row, where rows that share it are not independent.
            False for none. Default: a source's accounts, or a sample's schemes.
        period: Also score each day, week or month.
        top_k: Give the precision among this many of each day's highest-scored senders.
        fprs: The false positive rates at which to give recall. Default: 0.001, 0.01 and 0.05.
        name: What the report calls the model.
        split: How the rows were held out, for the report: a text, or what split gave.
        audit: What audit gave or saved as .json. The report says whether it covers these rows.

    Example:
        >>> amlfast.evaluate(drawn, "run.jsonl", groups="payment_format").population.precision.low
        >>> amlfast.evaluate("scored.csv", scores="risk", base_rate="observed", top_k=100).auc.value
    """
    options = Options.of(keywords)
    one_of("period", period, ("day", "week", "month"))
    k = None if top_k is None else whole_number("top_k", top_k, 1, limits.TOP_K)
    rates = FPRS if fprs is None else tuple(between("fprs", each, 0, 1) for each in np.ravel(fprs).tolist())
    if len(rates) > _MOST_FPRS:
        raise OptionError(Message("{fprs} takes up to {most} rates.", most=_MOST_FPRS))
    cut = None if threshold is None else read_threshold(threshold)
    saved_audit, files = (None, []) if audit is None else read_audit(audit)

    with open_weighted(sample, options.reading, options.weighting, needs_time=bool(period or k)) as truth:
        check_base_rate(base_rate, truth)
        judges = [_model(truth, predictions, scores, cut, options)]
        if k and (truth.sample is not None or truth.pools is not None or judges[0].scores is None):
            raise OptionError(
                Message("{top_k} needs the scores of every row of a day, so give a source and {scores}.")
            )
        if baseline is not None:
            judges.append(
                interpret(
                    line_up_rival(baseline, truth, "baseline", options.reading),
                    options.vocabulary,
                    undecided=True,
                )
            )
        reader = Reader.of(
            truth, judges, options.vocabulary, groups=groups, cluster=cluster, period=period, daily=bool(k)
        )
        counted = count(truth, reader, top_k=k, marked=(0,) if isinstance(cut, Threshold) else ())
        reused = reused_rows(cut, truth, counted, 0)

    totals, overall, model = counted.totals, counted.totals.overall, judges[0]
    positives, negatives = (each.rows for each in overall.classes)
    rate = find_base_rate(base_rate, truth, positives, positives + negatives)
    evidence = _evidence(truth, counted, options)
    method = Method.of(options.bootstrap, rate, counted.currencies, rates)
    if evidence.provenance.has_unlabelled:
        method = method.with_unlabelled(overall, len(judges))
    rival = None
    if baseline is not None:
        (gap,) = differences([overall], method)
        rival = Baseline(**score(overall, 1, method).parts(), name=judges[1].name or "Baseline", gap=gap)
    audited = None
    if saved_audit is not None:
        scored = evidence.provenance.sample or evidence.provenance.source
        audited = record_audit(
            saved_audit, scored, (positives + negatives, positives), whole=truth.sample is None
        )
    if isinstance(split, Split):
        files += split.protected_paths
        split = split.summary
    daily = np.array(list(counted.daily.values()))
    card = replace(
        score(overall, 0, method), top_k=detection.top_k(k, daily, options.bootstrap) if k else None
    )
    return Evaluation(
        **card.parts(),
        name=str(name or model.name or "Model"),
        split=str(split) if split else audited.split if audited else None,
        audit=audited,
        base_rate=rate,
        all_normal=all_normal(positives, negatives, method),
        baseline=rival,
        groups=Scorecards(totals, GROUPS, counted.slices.get(GROUPS, {}), method),
        grouped_by=groups if isinstance(groups, str) else None,
        periods=Scorecards(
            totals, PERIODS, counted.slices.get(PERIODS, {}), method, _top_k_by_period(counted, k, method)
        ),
        reliability=reliability(totals, 0, method.mix(rates_of(overall, 0, method).mixes)),
        threshold=cut,
        reused_rows=reused,
        judge=model.record,
        odd_periods=odd_periods(truth, baseline),
        unanswered_causes=model.causes,
        where=truth.sample.where if truth.sample else [],
        strata=totals.by_stratum() if isinstance(totals, WeightedTotals) else {},
        _strata_mask=truth.pools.mask if truth.pools else truth.strata_mask,
        unreviewed=len(truth) - positives - negatives if truth.sample else 0,
        unlabelled=review_of(truth.pools, options.bootstrap),
        protected_paths=[*truth.files, *files, *(file for judge in judges for file in judge.files)],
        _evidence=evidence,
        _group_mask=truth.group_mask(groups),
    )


def _model(
    truth: Truth, predictions: object, scores: object, cut: Threshold | float | None, options: Options
) -> Judge:
    answered = (
        own_columns(truth)
        if predictions is None
        else line_up(predictions, truth, "predictions", options.reading)
    )
    if scores is not None:
        judge = interpret(as_scores(line_up(scores, truth, "scores", options.reading)), options.vocabulary)
        if predictions is None and not _go_with_own_answers(scores, truth):
            answered = None
        if answered is not None and answered.predicted is not None and cut is None:
            own = interpret(replace(answered, scores=None), options.vocabulary)
            return replace(
                own, scores=judge.scores, files=[*own.files, *judge.files], name=own.name or judge.name
            )
    elif answered is None:
        raise OptionError(
            Message('There are no answers. Give predictions or {scores}, or a column "predicted" or "score".')
        )
    else:
        judge = interpret(answered if cut is None else as_scores(answered), options.vocabulary)
    return judge if cut is None else cut_at(judge, cut)


def _go_with_own_answers(scores: object, truth: Truth) -> bool:
    """A column "predicted" belongs to the column "score" beside it. A sample's is its source's."""
    is_own = isinstance(scores, str) and folded(scores) == "score"
    return is_own or (truth.sample is None and truth.find("score") is None)


def _evidence(truth: Truth, counted: Counted, options: Options) -> Evidence:
    reader, model = counted.reader, counted.reader.judges[0]
    return Evidence(
        Provenance.of(truth, options, reader.independent),
        counted.totals.overall,
        Mistakes.of(truth, reader, counted.mistakes[0], positive=True),
        Mistakes.of(truth, reader, counted.mistakes[1], positive=False),
        digest(model.held_answers, model.scores) if isinstance(truth, Held) else None,
        None if truth.sample is None else truth.sample.features or None,
    )


def _top_k_by_period(counted: Counted, k: int | None, method: Method) -> dict[int, detection.TopK]:
    calendar = counted.reader.calendar
    if not (k and calendar and calendar.period):
        return {}
    starts = calendar.periods(np.array(list(counted.daily), np.int64))
    precisions, keys = np.array(list(counted.daily.values())), counted.totals.counter.divisions[PERIODS].keys
    return {
        number: detection.top_k(k, precisions[starts == key], method.bootstrap)
        for number, key in enumerate(keys)
    }
