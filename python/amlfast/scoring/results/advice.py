"""What an evaluation means in use, and the one step that its figures most call for."""

import contextlib

from amlfast.errors import OptionError
from amlfast.scoring.results import display
from amlfast.scoring.results.display import number, percent
from amlfast.scoring.results.experiment import Experiment
from amlfast.scoring.results.threshold import FEW_FALSE_ALARMS
from amlfast.scoring.statistics import sizes
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.scoring.statistics.paired import A_BETTER, B_BETTER, TRADE_OFF
from amlfast.scoring.statistics.rates import ClassCounts
from amlfast.wording import counted, quoted

_MANY_UNANSWERED = 0.02
_WORSE = {"recall": "lower", "fpr": "higher", "auc": "lower"}


def headline(result: Experiment) -> str:
    text = (
        f"Found {result.tp:,} of {counted(result.tp + result.fn, 'suspicious row')} and flagged "
        f"{result.fp:,} of {counted(result.fp + result.tn, 'normal row')}."
    )
    if result.unanswered:
        text += (
            f" Unanswered: {result.unanswered_positives:,} suspicious and {result.unanswered_negatives:,} "
            "normal, which are left out of the estimates and widen the bounds."
        )
    if result.population and result.base_rate.value:
        precision = display.cell(result.population.precision)
        text += f" At the base rate of {percent(result.base_rate.value)}, precision is {precision}."
    if result.audit and result.audit.samples_train:
        text += " This sample was drawn from the training rows, so it is no test."
    if result.audit and not result.audit.ok:
        text += " The leakage audit failed, so these figures may flatter the model."
    return text


def deployment(result: Experiment) -> str:
    rate, recall, population = result.base_rate.value, result.recall.value, result.population
    if population is None or rate is None:
        if result.fpr.value is None or result.fpr.high is None:
            return "The alert volume cannot be estimated without a base rate."
        return (
            "The alert volume needs a base rate. Whatever it is, every 10,000 normal rows raise about "
            f"{number(10_000 * result.fpr.value)} false alarms, and up to {number(10_000 * result.fpr.high)}."
        )
    alerts = population.alerts_per_10k
    if recall is None or alerts.value is None:
        return f"The alert volume cannot be estimated: {alerts.reason}."
    text = (
        f"Of every 10,000 rows, about {number(10_000 * rate)} are suspicious. The model would find "
        f"{number(10_000 * rate * recall)} of them and miss {number(10_000 * rate * (1 - recall))}. "
    )
    if not result.fp:
        bound = f": up to {number(alerts.high)} alerts in all" if alerts.high is not None else ""
        return (
            f"{text}No false alarm was seen in {counted(result.tn, 'normal row')}, but some may come{bound}."
        )
    text += f"It would raise {display.cell(alerts)} alerts"
    if precision := population.precision.value:
        return f"{text}, so someone reads about {number(1 / precision)} alerts for each real case."
    return f"{text}, and none was seen to be real."


def next_step(result: Experiment) -> str:
    """The first that applies: mend the measurement, then beat the baselines, then improve the model."""
    if result.audit and not result.audit.ok:
        return "Mend the leak that the audit found, then train and score again."
    if result.unanswered > _MANY_UNANSWERED * result.rows:
        return (
            f"Get answers for the {counted(result.unanswered, 'unanswered row')}: they widen every interval."
        )
    recall, fpr = result.recall, result.fpr
    if recall.value is None or fpr.value is None:
        lacking = "suspicious" if recall.value is None else "normal"
        return f"Add {lacking} rows: one class cannot measure a judge."
    if (recall.low or recall.value) <= (fpr.high or fpr.value):
        return (
            "Check the model and its inputs, or score more rows: it does not clearly flag suspicious rows "
            "more often than normal ones."
        )
    if result.baseline and (verdict := result.baseline.gap.verdict) not in (A_BETTER, TRADE_OFF):
        how = "is clearly better than" if verdict == B_BETTER else "is not clearly worse than"
        return (
            f"Keep the baseline for now: on these rows it {how} the model. Read the rows where they differ."
        )
    for name, group in result.groups.items():
        for metric, way in group.differences.items():
            if way == _WORSE[metric]:
                contrast = group.contrasts[metric]
                return (
                    f"Read the mistakes in the group {quoted(str(name))}. {display.title(metric)} there is "
                    f"{number(contrast.value)}, against {number(contrast.others)} in the other groups."
                )
    if result.population is None or result.base_rate.value is None:
        return "Find the base rate and evaluate again with it: precision and alert volume depend on it."
    if result.fp < FEW_FALSE_ALARMS:
        return _more_negatives(result, recall.value, result.base_rate.value)
    precision = result.population.precision.value or 0
    if precision < recall.value:
        how = "Raise the threshold, or read" if result.scores is not None else "Read"
        return (
            f"Cut the false alarms: only {percent(precision)} of alerts would be real. "
            f"{how} the {counted(result.fp, 'false alarm')} for what they share."
        )
    return f"Read the {counted(result.fn, 'missed row')} for what they share: recall is the weaker figure."


def _more_negatives(result: Experiment, recall: float, base_rate: float) -> str:
    seen = counted(result.fp, "false alarm")
    text = f"Score more normal rows: {seen} cannot pin down precision at the base rate."
    # With no false alarm, plan for the rate at which this sample would have shown one.
    fpr = max(result.fp, 1) / (result.fp + result.tn)
    with contextlib.suppress(OptionError):
        found = round(recall * result.positives)
        needed = sizes.negatives_for_factor(
            ClassCounts(found, result.positives - found),
            fpr,
            base_rate,
            sizes.USUAL_FACTOR,
            sizes.USUAL_ASSURANCE,
            Bootstrap(sizes.DRAWS),
        )
        if needed <= result.negatives:
            return f"Confirm the result on a later period: it rests on {seen}."
        text += f" At a false positive rate of {number(fpr)}, a factor of 2 takes about {needed:,} negatives."
    return text
