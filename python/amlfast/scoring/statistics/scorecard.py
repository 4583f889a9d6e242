"""Every figure for one judge on one set of rows."""

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from amlfast.scoring.inputs.answers import CLEARED, FLAGGED, UNANSWERED, AnswerCodes
from amlfast.scoring.statistics.bootstrap import Bootstrap, Estimate, Floats
from amlfast.scoring.statistics.ranking import MAX_RUNS, Curve, rank_metrics
from amlfast.scoring.statistics.rates import NO_ALERT, Cells, ClassCounts, Rates, at_base_rate, ratio

NO_SCORES = "no scores were given"


@dataclass(frozen=True)
class SampleMetrics:
    """Figures that hold only at the class mix of the rows given."""

    precision: Estimate
    f1: Estimate
    accuracy: Estimate
    error_rate: Estimate
    alert_rate: Estimate
    average_precision: Estimate


@dataclass(frozen=True)
class PopulationMetrics:
    """Figures at the base rate."""

    precision: Estimate
    f1: Estimate
    accuracy: Estimate
    alerts_per_10k: Estimate


SAMPLE_METRICS = tuple(field.name for field in fields(SampleMetrics))
POPULATION_METRICS = tuple(field.name for field in fields(PopulationMetrics))
_SAMPLE_RATIOS = tuple(name for name in SAMPLE_METRICS if name != "average_precision")


@dataclass(frozen=True, kw_only=True)
class Scorecard:
    """The counts cover answered rows. `recall`, `fpr` and `auc` hold at any base rate."""

    tp: int
    fp: int
    tn: int
    fn: int
    unanswered_positives: int
    unanswered_negatives: int
    recall: Estimate
    fpr: Estimate
    auc: Estimate
    sample: SampleMetrics
    population: PopulationMetrics | None

    @property
    def n(self) -> int:
        """The answered rows."""
        return self.tp + self.fp + self.tn + self.fn

    @property
    def unanswered(self) -> int:
        return self.unanswered_positives + self.unanswered_negatives

    @property
    def positives(self) -> int:
        return self.tp + self.fn + self.unanswered_positives

    @property
    def negatives(self) -> int:
        return self.fp + self.tn + self.unanswered_negatives

    @property
    def rows(self) -> int:
        return self.n + self.unanswered

    def to_dict(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("rows", "positives", "negatives", "n")}
        return counts | asdict(Scorecard(**self.parts()))

    def parts(self) -> dict[str, Any]:
        """The fields, to build a subclass from."""
        return {field.name: getattr(self, field.name) for field in fields(Scorecard)}

    if not TYPE_CHECKING:  # A type checker should still catch a misspelt name.

        def __getattr__(self, name):
            places = [
                f".{place}.{name} ({meaning})"
                for place, names, meaning in (
                    ("population", POPULATION_METRICS, "at the base rate"),
                    ("sample", SAMPLE_METRICS, "on the rows given"),
                )
                if name in names
            ]
            if places:
                raise AttributeError(f"{name} depends on the share of positives. Use {' or '.join(places)}.")
            return object.__getattribute__(self, name)


def count_answers(
    labels: NDArray[np.bool_], answers: AnswerCodes, sampled: tuple[int, int] | None = None
) -> tuple[ClassCounts, ClassCounts]:
    """The positives and the negatives. For a group, `sampled` gives the size of each class in all groups."""
    classes = []
    for side, judged in enumerate((answers[labels], answers[~labels])):
        flagged, cleared, unanswered = (
            int((judged == code).sum()) for code in (FLAGGED, CLEARED, UNANSWERED)
        )
        classes.append(
            ClassCounts(flagged, cleared, unanswered, sampled[side] - len(judged) if sampled else 0)
        )
    return classes[0], classes[1]


def score(
    labels: NDArray[np.bool_],
    answers: AnswerCodes,
    scores: Floats | None,
    base_rate: float | None,
    bootstrap: Bootstrap,
    *,
    sampled: tuple[int, int] | None = None,
    max_runs: int = MAX_RUNS,
) -> Scorecard:
    positives, negatives = count_answers(labels, answers, sampled)
    rates = Rates(positives, negatives, bootstrap)
    auc = average_precision = Estimate.undefined(NO_SCORES)
    if scores is not None:
        auc, average_precision = rank_metrics(Curve.of(labels, scores), bootstrap, max_runs)
    return Scorecard(
        tp=positives.flagged,
        fn=positives.cleared,
        fp=negatives.flagged,
        tn=negatives.cleared,
        unanswered_positives=positives.unanswered,
        unanswered_negatives=negatives.unanswered,
        recall=rates.recall(),
        fpr=rates.fpr(),
        auc=auc,
        sample=SampleMetrics(
            **{name: rates.on_sample(name) for name in _SAMPLE_RATIOS}, average_precision=average_precision
        ),
        population=None
        if base_rate is None
        else PopulationMetrics(**{name: rates.in_population(name, base_rate) for name in POPULATION_METRICS}),
    )


def all_normal(positives: int, negatives: int, base_rate: float | None) -> Scorecard:
    """The rule that flags nothing. Its rates are known, not measured, so its figures are exact."""

    def figures(names: tuple[str, ...], cells: Cells) -> dict[str, Estimate]:
        values = {name: float(ratio(name, cells)) for name in names}
        return {
            name: Estimate.undefined(NO_ALERT) if np.isnan(value) else Estimate.exact(value)
            for name, value in values.items()
        }

    share = positives / (positives + negatives)
    return Scorecard(
        tp=0,
        fp=0,
        tn=negatives,
        fn=positives,
        unanswered_positives=0,
        unanswered_negatives=0,
        recall=Estimate.exact(0.0),
        fpr=Estimate.exact(0.0),
        auc=Estimate.exact(0.5),
        sample=SampleMetrics(
            **figures(_SAMPLE_RATIOS, Cells(0, positives, 0, negatives)),
            average_precision=Estimate.exact(share) if positives else Estimate.undefined(NO_ALERT),
        ),
        population=None
        if base_rate is None
        else PopulationMetrics(**figures(POPULATION_METRICS, at_base_rate(0, 0, base_rate))),
    )
