"""What was found, counted in money, in accounts, and among the first alerts of each day."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from amlfast.engine.numeric import mixed
from amlfast.scoring.inputs.rows import FLAGGED, NO_KEY, Floats, Integers, Keys, Rows
from amlfast.scoring.statistics.bootstrap import Bootstrap, Counts, Estimate, Stream
from amlfast.scoring.statistics.clusters import cluster_keys, weighted_counts
from amlfast.scoring.statistics.strata import UNSEEN_STRATUM, Strata
from amlfast.scoring.statistics.totals import Slice

NO_ANSWERS = "scores give no answers without a threshold"
NO_AMOUNT, NO_SENDER = "no column is named as the amount", "no column is named as the sender"
SEVERAL_CURRENCIES = "currencies are never added together, so each has its own"
NO_ACCOUNT_WEIGHTS = "weights say what a row stands for, but not what an account does"
_NO_POSITIVE = "no positive row was answered"
# Candidates are sorted out when they have grown by this many.
_CANDIDATES_HELD = 1 << 13


@dataclass(frozen=True)
class AmountRecall(Estimate):
    """The flagged share of the positives' amount. With several currencies it has no value of its own.

    Attributes:
        by_currency: The figure of each currency, the commonest first. Indexing looks it up there.

    Example:
        >>> result.amount_recall["Euro"].value
    """

    by_currency: Mapping[str, Estimate] = field(default_factory=dict, hash=False)

    def __getitem__(self, currency: str) -> Estimate:
        return self.by_currency[currency]


@dataclass(frozen=True)
class TopK:
    """What a team finds that checks the `k` highest-scored senders of each day.

    Attributes:
        k: How many are checked a day.
        days: The days that are averaged.
        precision: The share of them that had a positive row that day.

    Example:
        >>> amlfast.evaluate("scored.csv", scores="risk", top_k=100).top_k.precision.value
    """

    k: int
    days: int
    precision: Estimate


def _share(counts: Counts, bootstrap: Bootstrap, answered: float | None = None) -> Estimate:
    """Of the first of two cells. Its value is a share of `answered`, which by default is both."""
    hits, misses, _ = counts.cells
    whole = hits + misses if answered is None else answered
    drawn, _, unknown = bootstrap.shares(counts, Stream.POSITIVES)
    return bootstrap.estimate(float(hits / whole) if whole else None, drawn, drawn + unknown, _NO_POSITIVE)


def amount_recall(
    counted: Slice, judge: int, currencies: Mapping[int, str], bootstrap: Bootstrap
) -> AmountRecall:
    positives, strata = counted.positive_rows, counted.positives.strata
    if positives.amounts is None or judge not in positives.answers:
        return AmountRecall.undefined(NO_AMOUNT if positives.amounts is None else NO_ANSWERS)
    if counted.positives.answers_of(judge).counts.has_gap:
        return AmountRecall.undefined(UNSEEN_STRATUM)
    weights = np.ones(len(positives))
    if strata is not None:
        weights = (strata.relative * strata.row_masses[strata.pools])[counted.positive_lines]
    # A refund or a debit is written with a minus sign, and is no less money.
    amounts = np.nan_to_num(np.abs(positives.amounts))
    keys = np.zeros(len(positives), np.uint64) if positives.currencies is None else positives.currencies
    cells, clusters = (FLAGGED - positives.answers[judge]).astype(np.int64), cluster_keys(positives)
    distinct, sizes = np.unique(keys[amounts > 0], return_counts=True)
    found = {}
    for key in distinct[np.argsort(-sizes, kind="stable")]:
        own = keys == key
        counts = weighted_counts(clusters[own], cells[own], (amounts * weights)[own], 3)
        if strata is not None:
            counts = _with_phantoms(
                counts, strata, weighted_counts(clusters[own], cells[own], amounts[own], 3), bootstrap
            )
        found[int(key)] = _share(counts, bootstrap)
    if not found:
        return AmountRecall.undefined("no positive row has an amount")
    named = {currencies[key]: each for key, each in found.items() if key in currencies}
    if len(found) > 1:
        return AmountRecall(None, reason=SEVERAL_CURRENCIES, by_currency=named)
    return AmountRecall(**vars(*found.values()), by_currency=named)


def _with_phantoms(counts: Counts, strata: Strata, unweighted: Counts, bootstrap: Bootstrap) -> Counts:
    """No stratum's total amount is known, so its phantom is one more unit, of a typical amount."""
    typical = (unweighted.cluster_size or 0) * bootstrap.phantoms
    phantoms = np.zeros((len(strata), 3))
    phantoms[:, -1] = typical * strata.row_masses * (1 + strata.unreviewed)
    return Counts(np.vstack([counts.table, phantoms]), 0.0)


def account_recall(counted: Slice, judge: int, bootstrap: Bootstrap) -> Estimate:
    positives = counted.positive_rows
    if positives.senders is None or judge not in positives.answers:
        return Estimate.undefined(NO_SENDER if positives.senders is None else NO_ANSWERS)
    if counted.positives.strata is not None:
        return Estimate.undefined(NO_ACCOUNT_WEIGHTS)
    known = positives.senders != NO_KEY
    if not known.any():
        return Estimate.undefined("no positive row has a sender")
    senders, first, numbers = np.unique(positives.senders[known], return_index=True, return_inverse=True)
    # One flagged row finds a sender. Short of that, one unanswered row leaves it open.
    cells = FLAGGED - positives.answers[judge][known]
    outcomes = np.ones(len(senders), np.int64)
    for cell in (2, 0):
        outcomes[numbers[cells == cell]] = cell
    if positives.clusters is None:
        counts = Counts.of(np.bincount(outcomes, minlength=3))
    else:
        counts = weighted_counts(cluster_keys(positives)[known][first], outcomes, np.ones(len(senders)), 3)
    # Only missed senders can be open, so leaving them out of the value would raise it.
    return _share(counts, bootstrap, answered=len(np.unique(numbers[cells < 2])))


@dataclass
class Candidates:
    """Rows that may put their sender among the first of a day."""

    parts: list[Rows]
    # The days so far, sorted, and for each the score below which no sender can be among the first.
    days: Integers
    floors: Floats
    # The rows in `parts`, now and when they were last sorted out.
    rows: int
    sorted_rows: int = 0


@dataclass(frozen=True)
class DailyCounter:
    """Keeps the rows that precision at `k` needs, from the first judge's scores."""

    k: int
    positives: Rows

    @classmethod
    def of(cls, k: int, positives: Rows) -> DailyCounter:
        return cls(k, daily_rows(positives))

    def summarise(self, rows: Rows) -> Candidates:
        return Candidates([rows], np.zeros(0, np.int64), np.zeros(0), len(rows))

    def merge(self, kept: Candidates, later: Candidates) -> Candidates:
        for part in later.parts:
            if len(kept.days):
                places = np.minimum(np.searchsorted(kept.days, _days(part)), len(kept.days) - 1)
                below = (part.scores[0] < kept.floors[places]) & (kept.days[places] == part.days)
                part = part.take(np.flatnonzero(~below))
            kept.parts.append(part)
            kept.rows += len(part)
        if kept.rows > 2 * kept.sorted_rows + _CANDIDATES_HELD:
            return self._sorted_out(kept.parts)
        return kept

    def _sorted_out(self, parts: list[Rows]) -> Candidates:
        """Each sender's best row of each day, by day and falling score, down to the day's floor."""
        rows = Rows.joined(parts)
        rows = rows.take(np.argsort(-rows.scores[0])[: (~np.isnan(rows.scores[0])).sum()])
        rows = rows.take(np.sort(np.unique(_sender_days(rows), return_index=True)[1]))
        rows = rows.take(np.argsort(_days(rows), kind="stable"))
        days, numbers = np.unique(_days(rows), return_inverse=True)
        # A sender with a positive row may have been found before, so only the others are sure to fill a
        # place.
        sure = np.flatnonzero(~np.isin(_parties(rows), _parties(self.positives)))
        ranks = np.arange(len(sure)) - np.searchsorted(numbers[sure], numbers[sure])
        floors, last = np.full(len(days), -np.inf), sure[ranks == self.k - 1]
        floors[numbers[last]] = rows.scores[0][last]
        rows = rows.take(rows.scores[0] >= floors[numbers])
        return Candidates([rows], days, floors, len(rows), len(rows))

    def precisions(self, negatives: Candidates) -> dict[int, float]:
        """The precision of each day."""
        kept = self._sorted_out([*negatives.parts, self.positives])
        rows = replace(
            kept.parts[0], labels=np.isin(_sender_days(kept.parts[0]), _sender_days(self.positives))
        )
        starts = np.append(np.searchsorted(_days(rows), kept.days), len(rows))
        found: set[int] = set()
        precisions = {}
        for day, start, end in zip(kept.days.tolist(), starts, starts[1:], strict=False):
            own = rows.take(slice(start, end))
            own = own.take(np.array([sender not in found for sender in _parties(own).tolist()], bool))
            if not (places := min(self.k, len(own))):
                continue
            scores = own.scores[0]
            above, tied = scores > scores[places - 1], scores == scores[places - 1]
            chances = above + tied * (places - above.sum()) / tied.sum()
            precisions[day] = float(chances @ own.labels / places)
            found.update(_parties(own)[own.labels & (chances == 1)].tolist())
        return precisions


def top_k(k: int, precisions: Floats, bootstrap: Bootstrap) -> TopK:
    """From the precision of each day. Days are taken as independent."""
    if not len(precisions):
        return TopK(k, 0, Estimate.undefined("no row has a score"))
    table = np.column_stack([precisions, 1 - precisions, np.zeros(len(precisions))])
    return TopK(k, len(precisions), _share(Counts(table, 1.0), bootstrap))


def daily_rows(rows: Rows) -> Rows:
    """With only what a `DailyCounter` takes."""
    return Rows(
        rows.labels, rows.positions, scores={0: rows.scores[0]}, senders=_parties(rows), days=rows.days
    )


def _parties(rows: Rows) -> Keys:
    """The senders. A row without one stands for itself."""
    return cluster_keys(replace(rows, clusters=rows.senders))


def _days(rows: Rows) -> Integers:
    assert rows.days is not None
    return rows.days


def _sender_days(rows: Rows) -> Keys:
    keys: Keys = mixed(_parties(rows))
    keys ^= _days(rows).view(np.uint64)
    return keys
