"""What a report says first: whether the judge beats the baseline, and what limits trust in that."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from amlfast.messages import Message
from amlfast.reports.document import Block, Bullets, Figures, Paragraph, Section
from amlfast.scoring.results import advice, charts, designs, display, figures
from amlfast.scoring.results.display import percent, share, short_name
from amlfast.scoring.results.experiment import Baseline, Evidence, Experiment
from amlfast.scoring.results.provenance import Provenance
from amlfast.scoring.results.threshold import FEW_FALSE_ALARMS, Threshold
from amlfast.scoring.statistics import paired
from amlfast.scoring.statistics.scorecard import ONLY_ALERTS, Scorecard
from amlfast.scoring.statistics.significance import NO_CLEAR_DIFFERENCE
from amlfast.wording import counted, shortened

# With fewer suspicious rows than this, the interval of recall may be over 30 points wide.
_FEW_POSITIVES = 50
_NOTES_SHOWN = 200
_VERDICTS = {
    NO_CLEAR_DIFFERENCE: "is not shown to be better than",
    paired.A_BETTER: "is better than",
    paired.B_BETTER: "is worse than",
    paired.A_LEADS: "leads on one figure, but is not shown to be better than",
    paired.B_LEADS: "is behind on one figure, and is not shown to be better than",
    paired.TRADE_OFF: "is a trade-off against",
}
# What a judge does that is clearly ahead on a figure, that is clearly behind, and the figure's name.
_LEADS = {
    "recall": ("finds more of the real cases", "finds fewer of the real cases", "real cases found"),
    "fpr": ("flags fewer normal rows", "flags more normal rows", "normal rows flagged"),
    "auc": ("has the higher ROC AUC", "has the lower ROC AUC", "ROC AUC"),
    "average_precision": (
        "has the higher average precision",
        "has the lower average precision",
        "average precision",
    ),
}


def first_screen(result: Experiment, evidence: Evidence) -> Section:
    provenance = evidence.provenance
    cards = named_cards(result)
    curves = charts.roc_curves([name for name, _ in cards], evidence.counted)
    blocks: list[Block] = [
        Paragraph(verdict(result), prominent=True),
        *designs.findings(result),
        replace(
            figures.key_figures(result, result.base_rate.value, result.baseline),
            caption=designs.scope(result, provenance),
        ),
        Figures(charts.found_against_flagged(cards, curves)),
        limits_list(limits(result, provenance)),
        Bullets([advice.next_step(result, provenance.bootstrap.level)], caption="Next step"),
        Paragraph(" ".join(filter(None, [basis(result, provenance), _usual_figures(result)]))),
    ]
    return Section("", blocks, first_screen=True)


def named_cards(result: Experiment) -> list[tuple[str, Scorecard]]:
    cards: list[tuple[str, Scorecard]] = [(result.name, result)]
    if result.baseline:
        cards.append((baseline_label(result.baseline.name), result.baseline))
    return cards


def baseline_label(name: str) -> str:
    return name if name == "Baseline" else f"Baseline: {name}"


def the_baseline(name: str) -> str:
    return "the baseline" if name == "Baseline" else f"the baseline ({short_name(name)})"


def verdict(result: Experiment) -> str:
    name, baseline = short_name(result.name), result.baseline
    if result.recall.reason == ONLY_ALERTS:
        return f"What was missed is unknown: {ONLY_ALERTS}."
    if baseline is None:
        return _outcome(result)
    gap = baseline.gap
    if not any(display.has_figure(getattr(gap, figure)) for figure in gap.deciding):
        why = ONLY_ALERTS if gap.recall.reason == ONLY_ALERTS else "these rows are too few"
        if result.has_answers != baseline.has_answers and result.has_scores != baseline.has_scores:
            why = "one has only scores and the other only answers, so a test needs a threshold"
        return f"{_outcome(result)} It was not tested against {the_baseline(baseline.name)}: {why}."
    sentences = [f"{name} {_VERDICTS[gap.verdict]} {the_baseline(baseline.name)}."]
    sentences += [_lead(figure, result, baseline) for figure in gap.deciding]
    if gap.verdict not in (paired.A_BETTER, paired.B_BETTER):
        if gap.more_informative:
            whose = "its" if gap.more_informative == "a" else "the baseline's"
            sentences.append(f"At any base rate, {whose} alerts and clearances are both the more reliable.")
        elif result.population and gap.f1.verdict in (paired.A_BETTER, paired.B_BETTER):
            which = "it" if gap.f1.verdict == paired.A_BETTER else "the baseline"
            sentences.append(f"By F1 at the base rate, {which} is clearly ahead.")
    return " ".join(filter(None, sentences))


def _outcome(result: Experiment) -> str:
    if weighted := designs.outcome(result):
        return weighted
    if result.has_answers:
        return (
            f"Found {result.tp:,} of {counted(result.positives, 'suspicious row')} and flagged "
            f"{result.fp:,} of {counted(result.negatives, 'normal row')}."
        )
    rows = f"{result.positives:,} suspicious and {counted(result.negatives, 'normal row')}"
    if not display.has_figure(result.auc):
        return f"Scores cannot be judged on {rows}: {result.auc.reason}."
    return f"On {rows}, ROC AUC is {display.cell(result.auc)}."


def _lead(figure: str, result: Experiment, baseline: Baseline) -> str:
    difference = getattr(baseline.gap, figure)
    if not display.has_figure(difference):
        return ""
    ahead, behind, noun = _LEADS[figure]
    text = {paired.A_BETTER: f"It {ahead}", paired.B_BETTER: f"It {behind}"}.get(
        difference.verdict, f"There is no clear difference in {noun}"
    )
    if figure == "average_precision":
        return f"{text}."
    shown = {"recall": figures.found, "fpr": figures.flagged}.get(figure, attrgetter(figure))
    own, other = shown(result), shown(baseline)
    if own.value is None or other.value is None:
        return f"{text}."
    form = display.number if figure == "auc" else share
    return f"{text}: {form(own.value)} against {form(other.value)}."


def basis(result: Experiment, provenance: Provenance) -> str:
    text = f"Measured on {result.positives:,} suspicious and {counted(result.negatives, 'normal row')}."
    if result.weighted:
        text += " Each is weighted by the rows that it stands for."
    text += f" Ranges are {percent(provenance.bootstrap.level)} intervals."
    if rate := result.base_rate.value:
        which = designs.of_base_rate(result)
        text += f" The base rate{which} is {percent(rate)}, or 1 row in {display.number(1 / rate)}."
    if isinstance(cut := result.threshold, Threshold):
        text += f" The threshold, {cut.value:g}, was chosen for {cut.goal}."
    if result.audit and result.audit.ok and result.audit.covers_sample is not False:
        text += f" Leakage audit: {result.audit.summary}"
    if isinstance(provenance.notes, str):
        text += f" {shortened(' '.join(provenance.notes.split()), _NOTES_SHOWN)}"
    return text


def _usual_figures(result: Experiment) -> str:
    """For a reader who knows them by their own names."""
    named = {"ROC AUC": result.auc} if result.has_answers else {}
    if population := result.population:
        named |= {"precision": population.precision, "average precision": population.average_precision}
    parts = [f"{name} is {display.cell(each)}" for name, each in named.items() if display.has_figure(each)]
    among = " and among the answered rows" if result.unanswered else ""
    return f"In the usual terms{among}, {'; '.join(parts)}." if parts else ""


def limits_list(found: Sequence[str]) -> Bullets:
    nothing = "No check found a weakness. The intervals do not cover wrong labels or drift."
    return Bullets(found or [nothing], caption="What limits trust in this")


def limits(result: Experiment, provenance: Provenance, *, has_baseline: bool = False) -> list[str]:
    """The gravest first: what voids the test, biases it or leaves it vague, and then what was not checked."""
    found = [
        *_reused(result, provenance),
        *advice.weaknesses(result, short_name(result.name), provenance.bootstrap.level),
        *_unanswered(result),
        display.left_out(provenance).strip(),
        *designs.limits(result),
        *_vague(result),
        *_dates(result),
        *_unchecked(result, has_baseline or result.baseline is not None),
    ]
    return list(filter(None, found))


def _reused(result: Experiment, provenance: Provenance) -> Iterator[str]:
    if result.audit and result.audit.samples_train:
        yield "These rows were drawn from the training rows, so this is no test."
    if result.audit and not result.audit.ok:
        yield f"The leakage audit failed, so these figures may flatter the model. {result.audit.summary}"
    if result.reused_rows and isinstance(cut := result.threshold, Threshold):
        about = "" if provenance.sample and cut.blind_ids else "About "
        yield f"{about}{result.reused_rows:,} of these rows also chose the threshold, which flatters it."


def _unanswered(result: Experiment) -> Iterator[str]:
    if result.unanswered:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in result.unanswered_causes.items())
        yield (
            f"Unanswered: {result.unanswered_positives:,} suspicious and {result.unanswered_negatives:,} "
            f"normal{f' ({causes})' if causes else ''}. They were neither found nor cleared, and the "
            "intervals allow for either."
        )


def _vague(result: Experiment) -> Iterator[str]:
    if result.base_rate.value is None:
        unknown = f"The base rate is unknown, so the alerts per real case are too: {result.base_rate.source}."
        yield unknown if result.where else f"{unknown} {Message('Pass {base_rate}.')}"
    for name, rate in (("Recall", result.recall), ("The false positive rate", result.fpr)):
        if rate.value is not None and rate.low is None:
            yield f"{name} has no interval: {rate.reason}."
    if result.positives < _FEW_POSITIVES or not result.negatives:
        few = counted(result.positives, "suspicious row") if result.negatives else "no normal rows"
        yield f"Too few rows: {few} cannot measure a judge closely."
    if (
        result.has_answers
        and result.population
        and result.negatives
        and result.fp < FEW_FALSE_ALARMS
        and designs.is_plain(result)
    ):
        yield (
            f"Too few normal rows: {counted(result.fp, 'false alarm')} in {result.negatives:,} cannot "
            "pin down the alerts per real case."
        )


def _dates(result: Experiment) -> Iterator[str]:
    for period in result.odd_periods[:1]:
        when = f"at time {period}" if isinstance(period.first, int) else f"dated {period}"
        how = "more" if period.rate > result.positives / result.rows else "fewer"
        yield (
            f"The date predicts the label: {period.positives:,} of the {counted(period.rows, 'row')} "
            f"{when} are suspicious, far {how} than at other times. A model that sees dates may use that."
        )


def _unchecked(result: Experiment, has_baseline: bool) -> Iterator[str]:
    if not has_baseline:
        yield str(Message("No baseline: a one-column rule may do as well. Pass a profile as {baseline}."))
    if result.audit is None:
        yield "No leakage audit: nothing shows that these rows were kept out of training or tuning."
    elif result.audit.ok and result.audit.covers_sample is False and not result.audit.samples_train:
        yield "The leakage audit does not apply: these rows are not known to be its test rows."
