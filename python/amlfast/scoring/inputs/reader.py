"""`Reader`: from a batch of any kind to `Rows`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from amlfast.errors import DataError
from amlfast.scan.batch import Batch, Wanted, split_texts, time_readings
from amlfast.scan.keys import ACCOUNT, GroupKey, key_readings, roles
from amlfast.schemas.layout import Layout, export_name
from amlfast.scoring.inputs.answers import Vocabulary, apply_threshold, read_scores
from amlfast.scoring.inputs.currencies import Currencies
from amlfast.scoring.inputs.divisions import Calendar, Categories, Period, hashed
from amlfast.scoring.inputs.predictions import Judge
from amlfast.scoring.inputs.rows import NO_KEY, AnswerCodes, Floats, Rows
from amlfast.scoring.inputs.truth import Scanned, Truth
from amlfast.wording import quoted

# What a report says was taken as independent.
ROWS = "rows"
_SENDERS = "senders"
_ACCOUNTS = "senders, with suspicious rows that share an account as one"
# So many values in a batch's first rows are likely scores, and those rows show it sooner than all do.
_FEW_ANSWERS, _FIRST_ROWS = 16, 128


class HoldsScores(DataError):
    """The column of an undecided judge holds numbers that are no answers."""

    judge = 0


@dataclass(frozen=True)
class Reader:
    origin: str
    judges: Sequence[Judge]
    vocabulary: Vocabulary
    groups: Categories | None = None
    clusters: Categories | GroupKey | None = None
    calendar: Calendar | None = None
    # Whether days and senders are needed of every row, and not only of the positives.
    daily: bool = False
    sender: GroupKey | None = None
    # Both sides of a row, if they are one kind of party and link the positives into clusters.
    accounts: GroupKey | None = None
    amount: str | None = None
    currencies: Currencies | None = None
    independent: str = ROWS

    @classmethod
    def of(
        cls,
        truth: Truth,
        judges: Sequence[Judge],
        vocabulary: Vocabulary,
        *,
        groups: Any = None,
        cluster: Any = None,
        period: Period | None = None,
        daily: bool = False,
    ) -> Self:
        layout = truth.layout
        amount = layout.schema.amount
        reader = cls(
            truth.origin,
            judges,
            vocabulary,
            groups=None if groups is None else Categories.of(groups, truth, "groups"),
            calendar=Calendar.of(layout, period) if period or daily else None,
            daily=daily,
            sender=_sender(truth),
            amount=export_name(amount) if amount else None,
            currencies=Currencies.of(layout) if amount else None,
        )
        return reader._clustered(cluster, truth)

    def _clustered(self, cluster: Any, truth: Truth) -> Self:
        if cluster is None and isinstance(truth, Scanned) and self.sender:
            cluster = ACCOUNT
        elif cluster is None and truth.sample is not None and "scheme" in truth.names:
            cluster = "scheme"
        elif isinstance(cluster, str) and truth.find(cluster) is not None:
            return replace(
                self,
                clusters=Categories.of(cluster, truth, "cluster"),
                independent=f"values of {quoted(cluster)}",
            )
        if cluster is None or cluster is False:
            return self
        named = roles(truth.layout)
        if not isinstance(cluster, str) or cluster not in named:
            what = f"values of {quoted(cluster)}" if isinstance(cluster, str) else "the given clusters"
            return replace(self, clusters=Categories.of(cluster, truth, "cluster"), independent=what)
        key = named[cluster]
        if cluster != ACCOUNT or len(key.sides) == 1:
            return replace(self, clusters=key, independent=f"{cluster}s")
        if len(set(key.kinds)) > 1:
            return replace(self, clusters=self.sender, independent=_SENDERS)
        return replace(self, clusters=self.sender, accounts=key, independent=_ACCOUNTS)

    def with_scores(self, number: int) -> Self:
        """With an undecided judge's column taken as scores."""
        judges = list(self.judges)
        column = judges[number].answers
        assert isinstance(column, str)
        judges[number] = replace(judges[number], answers=None, scores=column, undecided=False)
        return replace(self, judges=judges)

    @property
    def reads(self) -> list[str]:
        """The key of every column that scoring may ask for, but for the time's."""
        keys: list[object] = [each for judge in self.judges for each in (judge.answers, judge.scores)]
        for each in (self.groups, self.clusters, self.sender, self.accounts, self.currencies):
            if each:
                keys += [each.keys] if isinstance(each, Categories) else each.columns
        return [key for key in (*keys, self.amount) if isinstance(key, str)]

    def wanted(self, layout: Layout) -> Wanted:
        """The columns that `read` will ask for."""
        keys = [judge.answers for judge in self.judges if isinstance(judge.answers, str)]
        for each in (self.groups, self.clusters, self.sender if self.daily else None):
            if isinstance(each, GroupKey):
                keys += each.columns
            elif each and isinstance(each.keys, str):
                keys.append(each.keys)
        scores: Wanted = [(judge.scores, "number") for judge in self.judges if isinstance(judge.scores, str)]
        return [*key_readings(layout, keys), *scores, *(time_readings(layout) if self.calendar else ())]

    def read(self, batch: Batch) -> Rows:
        """What is needed of every row."""
        scores = self.scores(batch)
        answers = {
            number: self._answers(batch, number, scores.get(number)) for number in range(len(self.judges))
        }
        clusters = None
        if isinstance(self.clusters, GroupKey):
            clusters = hashed(self.clusters.read(batch, self.origin)[0])
        elif self.clusters:
            clusters = self.clusters.scattered(batch)
        senders = clusters if self.clusters == self.sender else None
        if senders is None and self.daily and self.sender:
            senders = hashed(self.sender.read(batch, self.origin)[0])
        days = self.calendar.days(batch) if self.calendar else None
        return Rows(
            labels=batch.classes == 1,
            positions=batch.row_ids - 1,
            answers={number: codes for number, codes in answers.items() if codes is not None},
            scores=scores,
            groups=self.groups.read(batch) if self.groups else None,
            periods=self.calendar.periods(days)
            if self.calendar and self.calendar.period and days is not None
            else None,
            clusters=clusters,
            senders=senders if self.daily else None,
            days=days if self.daily else None,
        )

    def read_positives(self, batch: Batch) -> tuple[Rows, dict[int, Hashable]]:
        """As `read`, with their accounts and amounts, and the name of each currency."""
        rows = self.read(batch)
        names: dict[int, Hashable] = {}
        if self.sender:
            rows = replace(rows, senders=hashed(self.sender.read(batch, self.origin)[0]))
        if self.accounts:
            rows = replace(
                rows,
                accounts=np.column_stack([hashed(side) for side in self.accounts.read(batch, self.origin)]),
            )
        if self.amount:
            rows = replace(rows, amounts=batch.numbers(self.amount)[0])
        if self.currencies:
            keys, names = self.currencies.read(batch)
            rows = replace(rows, currencies=keys)
        return rows, names

    def scores(self, batch: Batch) -> dict[int, Floats]:
        keys = [judge.scores for judge in self.judges if isinstance(judge.scores, str)]
        columns = dict(zip(keys, batch.numbers(*keys) if keys else (), strict=True))
        scores = {}
        for number, judge in enumerate(self.judges):
            if isinstance(judge.scores, str):
                scores[number] = self._with_odd_cells(batch, judge.scores, columns[judge.scores])
            elif judge.scores is not None:
                scores[number] = judge.scores.take(batch.row_ids - 1)
        return scores

    def _with_odd_cells(self, batch: Batch, key: str, scores: Floats) -> Floats:
        """A cell that is no plain number is missing, or has a per cent sign, or is an error."""
        if len(odd := np.flatnonzero(~np.isfinite(scores))):
            rows, scores = batch.take(odd), scores.copy()
            texts = split_texts(rows.columns([(key, "text")])[0])
            scores[odd] = read_scores(
                texts, f"{self.origin}, column {quoted(key)}", rows.row_ids, batch.layout.plan.missing
            )
        return scores

    def _answers(self, batch: Batch, number: int, scores: Floats | None) -> AnswerCodes | None:
        judge = self.judges[number]
        if judge.threshold is not None and scores is not None:
            return apply_threshold(scores, judge.threshold)
        if not isinstance(judge.answers, str):
            return None if judge.answers is None else judge.answers.take(batch.row_ids - 1)
        column = Categories(judge.answers)
        keys = column.read(batch)
        if judge.undecided and len(batch) > _FIRST_ROWS and len(np.unique(keys[:_FIRST_ROWS])) > _FEW_ANSWERS:
            try:
                self._answers(batch.take(range(_FIRST_ROWS)), number, scores)
            except HoldsScores:
                raise
            except DataError:
                pass  # Later rows may make sense of these.
        names = column.names(batch, keys)
        values = [None if key == NO_KEY else value for key, value in names.items()]
        try:
            codes = self.vocabulary.read(
                values, f"{self.origin}, column {quoted(judge.answers)},", counts=False
            ).codes
        except DataError as error:
            if not (judge.undecided and error.kind == "scores"):
                raise
            holds = HoldsScores()
            holds.judge = number
            raise holds from None
        return codes.take(np.searchsorted(np.array(list(names), np.uint64), keys))


def _sender(truth: Truth) -> GroupKey | None:
    """A sample whose ids a spreadsheet destroyed can still be scored, but not by account."""
    sender = roles(truth.layout).get("sender")
    if sender and truth.sample is not None:
        try:
            sender.read(truth.sample.table, truth.origin)
        except DataError:
            return None
    return sender
