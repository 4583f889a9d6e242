"""`evaluate`: score one judge."""

from typing import Unpack

import numpy as np

from amlfast.auditing.result import Audit
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.outputs.atomic import StrPath
from amlfast.scoring.inputs.answers import UNANSWERED
from amlfast.scoring.inputs.audits import read_audit
from amlfast.scoring.inputs.baselines import line_up_rival
from amlfast.scoring.inputs.forms import Judge, Labelled, Rival, Tabular
from amlfast.scoring.inputs.groups import read_groups
from amlfast.scoring.inputs.predictions import line_up, own_columns
from amlfast.scoring.inputs.truth import read_truth
from amlfast.scoring.options import Options, ScoreKeywords
from amlfast.scoring.results.evaluation import Evaluation
from amlfast.scoring.results.experiment import Baseline
from amlfast.scoring.results.threshold import Threshold
from amlfast.scoring.statistics.groups import score_groups
from amlfast.scoring.statistics.paired import differences
from amlfast.scoring.statistics.scorecard import all_normal, score
from amlfast.scoring.thresholds import read_threshold
from amlfast.splitting.result import Split


def evaluate(
    sample: Labelled,
    predictions: Judge | None = None,
    *,
    scores: Judge | None = None,
    groups: str | Tabular | None = None,
    base_rate: float | None = None,
    baseline: Rival | None = None,
    threshold: float | Threshold | StrPath | None = None,
    name: str | None = None,
    split: str | Split | None = None,
    audit: Audit | StrPath | None = None,
    **keywords: Unpack[ScoreKeywords],
) -> Evaluation:
    """Score a model or a judge, with an interval for every figure.

    Args:
        sample: The labelled rows: a sample, a file or data frame with a label column, or the labels alone.
        predictions: The answers: a file or table with id, predicted and perhaps score; a sequence in
            the rows' order; a mapping from id; or a function of a row. Default: the column "predicted".
        scores: Numbers that are higher for more suspicious rows, in any form that answers take.
        groups: A column's name, or one value for each row. Each group is scored too.
        base_rate: The share of positives in use. Default: what the sample's scan found.
        baseline: The answers of a simple model, or a profile, which stands for its best rule.
        threshold: Flag the scores at or above this: a number, or what choose_threshold gave or saved.
        name: What the report calls the model.
        split: How the rows were held out, for the report: a text, or what split gave.
        audit: What audit gave or saved as .json. The report says whether it covers these rows.

    Example:
        >>> result = amlfast.evaluate(drawn, "predictions.jsonl", groups="payment_format")
        >>> result.recall.value, result.population.precision.low
    """
    options = Options.of(keywords)
    bootstrap, vocabulary, encoding = options.bootstrap, options.vocabulary, options.encoding
    truth = read_truth(sample, vocabulary, encoding)
    rate = truth.base_rate(base_rate)
    cut = None if threshold is None else read_threshold(threshold)

    judged = (
        own_columns(truth) if predictions is None else line_up(predictions, truth, "predictions", encoding)
    )
    scored = judged if scores is None else line_up(scores, truth, "scores", encoding)
    if scored is None or (judged is None and cut is None):
        raise OptionError(
            Message(
                'There are no answers. Give predictions, a column "predicted" beside "label", '
                "or scores with {threshold}."
            )
        )
    values = scored.read_scores(or_predicted=scores is not None or cut is not None)
    judged, reused = judged or scored, 0
    files = [*truth.files, *judged.files, *scored.files]
    if cut is None:
        answers = judged.read_answers(vocabulary)
    else:
        assert values is not None
        if isinstance(cut, Threshold):
            reused = cut.reused_rows(truth, values)
            files += cut.protected_paths
        flagged = values >= (cut.value if isinstance(cut, Threshold) else cut)
        answers = np.where(np.isnan(values), UNANSWERED, flagged).astype(np.int8)

    rival = None
    if baseline is not None:
        rule = line_up_rival(baseline, truth, "baseline", encoding)
        rule_answers = rule.read_answers(vocabulary)
        rival = Baseline(
            **score(truth.labels, rule_answers, rule.read_scores(), rate.value, bootstrap).parts(),
            name=rule.name or "Baseline",
            gap=differences(truth.labels, answers, rule_answers, bootstrap)[0],
        )
        files += rule.files

    leakage = None if audit is None else read_audit(audit, truth)
    if isinstance(split, Split):
        files += split.protected_paths
        split = split.summary
    if leakage:
        files += leakage.files
        split = split or leakage.split

    card = score(truth.labels, answers, values, rate.value, bootstrap)
    return Evaluation(
        **card.parts(),
        name=str(name or judged.name or "Model"),
        split=None if split is None else str(split),
        audit=leakage,
        base_rate=rate,
        all_normal=all_normal(card.positives, card.negatives, rate.value),
        baseline=rival,
        groups={}
        if groups is None
        else score_groups(read_groups(groups, truth), truth.labels, answers, values, rate.value, bootstrap),
        grouped_by=groups if isinstance(groups, str) else None,
        threshold=cut,
        reused_rows=reused,
        truth=truth,
        answers=answers,
        scores=values,
        options=options,
        protected_paths=files,
    )
