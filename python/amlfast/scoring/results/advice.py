"""What an evaluation means in use, and the one step that its figures most call for."""

import contextlib

from amlfast.errors import OptionError
from amlfast.scoring.results import designs, display
from amlfast.scoring.results.display import number, percent
from amlfast.scoring.results.experiment import Experiment
from amlfast.scoring.results.threshold import FEW_FALSE_ALARMS
from amlfast.scoring.statistics import paired, sizes
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.scoring.statistics.rates import ClassCounts
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.wording import counted, quoted

_MANY_UNANSWERED = 0.02
_WORSE = {"recall": "lower", "fpr": "higher", "auc": "lower"}


def weaknesses(card: Scorecard, name: str, level: float) -> list[str]:
    """Sentences on what would make a judge's figures mislead."""
    found = []
    if card.unscored:
        found.append(
            f"{name} has a score for only {card.rows - card.unscored:,} of {counted(card.rows, 'row')}."
        )
    if _is_inverted(card):
        found.append(f"{name} ranks normal rows above suspicious ones: its score looks inverted.")
    elif _may_be_chance(card, level):
        found.append(f"{name} is not shown to do better than chance.")
    return found


def _may_be_chance(card: Scorecard, level: float) -> bool:
    """A heavy stratum leaves the test little power, so intervals that lie apart settle it too."""
    if card.p_chance is None or card.p_chance < 1 - level:
        return False
    return card.recall.low is None or card.fpr.high is None or card.recall.low <= card.fpr.high


def _is_inverted(card: Scorecard) -> bool:
    return card.auc.high is not None and card.auc.high < 0.5


def deployment(result: Experiment) -> str:
    rate, recall, population = result.base_rate.value, result.recall.value, result.population
    if not result.has_answers:
        return (
            "Scores raise no alert until they are cut. The recall at each false positive rate shows the "
            "choice."
        )
    if result.unanswered:
        return _with_unanswered(result)
    if population is None or rate is None:
        if result.fpr.value is None or result.fpr.high is None:
            return "The alert volume cannot be estimated without a base rate."
        return (
            "The alert volume needs a base rate. Whatever it is, every 10,000 normal rows raise about "
            f"{number(10_000 * result.fpr.value)} false alarms, and up to {number(10_000 * result.fpr.high)}."
        )
    alerts = population.alerts_per_10k
    if recall is None or alerts.value is None:
        return f"The alert volume cannot be estimated: {alerts.reason or result.recall.reason}."
    text = (
        f"Of every 10,000 {_rows(result)}, about {number(10_000 * rate)} are suspicious. The model would "
        f"find {number(10_000 * rate * recall)} of them and miss {number(10_000 * rate * (1 - recall))}. "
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


def _rows(result: Experiment) -> str:
    return "rows that pass the filter" if result.where else "rows"


def _with_unanswered(result: Experiment) -> str:
    """An unanswered row was neither found nor cleared, so here it is a third outcome."""
    if not (result.positives and result.negatives):
        return "The alert volume cannot be estimated from rows of one class."
    rate = result.base_rate.value
    positives, negatives = (100, 10_000) if rate is None else (10_000 * rate, 10_000 * (1 - rate))
    found, missed, left = (
        number(positives * result.shares[each]) for each in ("tp", "fn", "unanswered_positives")
    )
    flagged, others = (number(negatives * result.shares[each]) for each in ("fp", "unanswered_negatives"))
    start = (
        "Take 100 suspicious rows"
        if rate is None
        else f"Of every 10,000 {_rows(result)}, about {number(positives)} are suspicious"
    )
    return (
        f"{start}. The model would find {found} of them, and not find "
        f"{number(positives * (1 - result.shares['tp']))}: "
        f"{missed} cleared and {left} unanswered. Of {number(negatives)} normal rows it would flag "
        f"{flagged} and leave {others} unanswered."
    )


def next_step(result: Experiment, level: float) -> str:
    """The first that applies: mend the measurement, then beat the baselines, then improve the model."""
    return _mend(result, level) or _beat_baseline(result) or _read_group(result) or _improve(result)


def _mend(result: Experiment, level: float) -> str | None:
    if result.audit and not result.audit.ok:
        return "Mend the leak that the audit found, then train and score again."
    if result.audit and result.audit.samples_train:
        return "Score the test rows: these are the training rows."
    if step := designs.mend(result):
        return step
    if result.unanswered > _MANY_UNANSWERED * result.rows:
        return (
            f"Get answers for the {counted(result.unanswered, 'unanswered row')}: they widen every interval."
        )
    if result.unscored > _MANY_UNANSWERED * result.rows:
        return (
            f"Get scores for the {counted(result.unscored, 'row')} without one: they widen the ranking "
            "figures' intervals."
        )
    if (
        not result.positives - result.unanswered_positives
        or not result.negatives - result.unanswered_negatives
    ):
        lacking = "normal" if result.positives - result.unanswered_positives else "suspicious"
        return f"Add {lacking} rows: one class cannot measure a judge."
    if _is_inverted(result):
        return "Negate the score, which looks inverted: a higher score must mean more suspicious."
    ranks_well = result.auc.low is not None and result.auc.low > 0.5
    if _may_be_chance(result, level) and ranks_well:
        return (
            "Choose another threshold: the scores tell the classes apart, but these answers do not clearly."
        )
    if _may_be_chance(result, level) or not (result.has_answers or ranks_well):
        return (
            "Check the model and its inputs, or score more rows: it does not clearly flag suspicious rows "
            "more often than normal ones."
        )
    return None


def _beat_baseline(result: Experiment) -> str | None:
    if result.baseline is None or (
        result.baseline.gap.recall.value is None and result.baseline.gap.auc.value is None
    ):
        return None
    gap = result.baseline.gap
    if gap.verdict == paired.A_BETTER or gap.more_informative == "a":
        return None
    if gap.verdict == paired.A_LEADS:
        return (
            "Score more rows before you drop the baseline: "
            f"{display.explain_verdict(gap, 'the model', 'the baseline')}"
        )
    if gap.verdict == paired.TRADE_OFF and gap.more_informative is None:
        return (
            "Decide what a miss and a false alarm cost, for there is "
            f"{display.explain_verdict(gap, 'the model', 'the baseline')}"
        )
    better = gap.verdict == paired.B_BETTER or gap.more_informative == "b"
    how = "it is clearly better than the model" if better else "the model is not shown to be better"
    return f"Keep the baseline for now: on these rows {how}."


def _read_group(result: Experiment) -> str | None:
    for name, metric, contrast in result.groups.claims():
        if contrast.verdict == _WORSE[metric]:
            return (
                f"Read the mistakes in the group {quoted(result.group_names()[name])}. "
                f"{display.title(metric)} there is "
                f"{number(contrast.value)}, against {number(contrast.others)} in the other groups."
            )
    return None


def _improve(result: Experiment) -> str:
    if (recall := result.recall.value) is None:
        return (
            "Choose a threshold on other rows, and evaluate with it: precision and alert volume depend on it."
        )
    if result.population is None or result.base_rate.value is None:
        if result.where:
            return "Have the alerts without a label reviewed: precision and alert volume depend on them."
        return "Find the base rate and evaluate again with it: precision and alert volume depend on it."
    if step := designs.more_negatives(result):
        return step
    if result.fp < FEW_FALSE_ALARMS and designs.is_plain(result) and not result.base_rate.observed:
        return _more_negatives(result, recall, result.base_rate.value)
    precision = result.population.precision.value or 0
    if precision < recall:
        how = "Raise the threshold, or read" if result.has_scores else "Read"
        return (
            f"Cut the false alarms: only {percent(precision)} of alerts would be real. "
            f"{how} the {counted(result.fp, 'false alarm')} for what they share."
        )
    if not result.fn:
        return "Confirm the result on a later period, and look for a leak: no suspicious row was missed."
    return f"Read the {counted(result.fn, 'missed row')} for what they share: recall is the weaker figure."


def _more_negatives(result: Experiment, recall: float, base_rate: float) -> str:
    seen = counted(result.fp, "false alarm")
    text = f"Score more normal rows: {seen} cannot pin down precision at the base rate."
    # With no false alarm, plan for the rate at which this sample would have shown one.
    fpr = max(result.fp, 1) / (result.fp + result.tn)
    with contextlib.suppress(OptionError):
        found = round(recall * result.positives)
        needed = sizes.negatives_for_factor(
            ClassCounts.of(found, result.positives - found),
            fpr,
            base_rate,
            sizes.USUAL_FACTOR,
            sizes.USUAL_ASSURANCE,
            Bootstrap(sizes.DRAWS),
        )
        if needed <= result.negatives:
            return f"Confirm the result on a later period: it rests on {seen}."
        text += f" At a false positive rate of {number(fpr)}, a factor of 2 takes about {needed:,} negatives."
    return text + designs.suggested_filter(result)
