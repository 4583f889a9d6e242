"""The tables of weighted rows. Those are all at hand, so a slice is counted by pool when it is asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from amlfast.engine.plan import CLASSES, NEGATIVE, POSITIVE, UNLABELLED
from amlfast.sampling.design import RowCounts
from amlfast.scoring.inputs.pools import Pools
from amlfast.scoring.inputs.rows import GROUPS, UNANSWERED, Flags, Floats, Integers, Rows
from amlfast.scoring.statistics.bootstrap import UNITS
from amlfast.scoring.statistics.clusters import cluster_keys, units_of
from amlfast.scoring.statistics.counting import ALL, answer_cells, squared_errors, tenths_of
from amlfast.scoring.statistics.levels import overall_levels
from amlfast.scoring.statistics.strata import Strata
from amlfast.scoring.statistics.totals import ClassTotals, Evidence, Slice, Totals

_VERDICTS = POSITIVE, NEGATIVE


@dataclass(frozen=True)
class Stratum:
    """One stratum of weighted rows. Each count is by the class that the rows were drawn as.

    Attributes:
        population: The rows that it stands for.
        drawn: Its rows here.
        answered: Those that have a label, and an answer or else a score.

    Example:
        >>> amlfast.evaluate(drawn, answers).strata["ACH"].population.positives
    """

    population: RowCounts
    drawn: RowCounts
    answered: RowCounts

    @property
    def is_unseen(self) -> bool:
        """Whether it has a class of which no row was answered."""
        return any(self.population.of_class(each) and not self.answered.of_class(each) for each in CLASSES)


class _Lines(NamedTuple):
    """Some rows of one class, the line of a table that each is in, and the weights of those lines."""

    rows: Rows
    numbers: Integers
    strata: Strata

    def table(self, cells: Integers, width: int) -> Floats:
        size = len(self.strata.pools) * width
        return np.bincount(self.numbers * width + cells, minlength=size).reshape(-1, width).astype(float)

    def sums(self, values: Floats | Flags) -> Floats:
        return np.bincount(self.numbers, values, len(self.strata.pools)).astype(float)

    def weights(self, known: Flags) -> Floats:
        """The mass of each row that is `known`, and 0 for the others."""
        weights: Floats = self.strata.weights(self.sums(known))[self.numbers] * known
        return weights


@dataclass(frozen=True)
class WeightedTotals(Totals):
    negative_rows: Rows
    pools: Pools

    @property
    def _rows(self) -> tuple[Rows, Rows]:
        return self.positive_rows, self.negative_rows

    def slice(self, division: str, number: int) -> Slice:
        plain, sides = (
            super().slice(division, number),
            [self._lines(division, number, side) for side in (0, 1)],
        )
        curves = {}
        for judge, curve in plain.curves.items():
            start, end = self.counter.divisions[division].levels[judge].starts[number : number + 2]
            masses = [
                np.bincount(
                    self._levels(division, judge, each.rows) - start,
                    each.weights(~np.isnan(each.rows.scores[judge])),
                    end - start,
                ).astype(float)
                for each in sides
            ]
            curves[judge] = curve.weighted(*masses)
        positives, negatives = (
            self._by_pool(division, number, totals, lines)
            for totals, lines in zip(plain.classes, sides, strict=True)
        )
        return Slice(positives, negatives, curves, sides[0].rows, sides[0].numbers)

    def _by_pool(self, division: str, number: int, plain: ClassTotals, lines: _Lines) -> ClassTotals:
        judges, bins = self.counter.judges, {}
        for judge, levels in self.counter.divisions[division].levels.items():
            start, end = levels.bin_starts[number : number + 2]
            bins[judge] = lines.table(
                levels.bins[self._levels(division, judge, lines.rows)] - start, end - start
            )
        answers = lines.table(answer_cells(lines.rows, judges), 3**judges)
        return replace(
            plain,
            answers=answers.reshape(len(answers), 3, 3 ** (judges - 1)),
            bins=bins,
            errors={
                judge: lines.sums(squared_errors(lines.rows.scores[judge], lines.rows.labels))
                for judge in self.probable
            },
            strata=lines.strata,
        )

    def _levels(self, division: str, judge: int, rows: Rows) -> Integers:
        divided = self.counter.divisions[division]
        overall = overall_levels(self.counter.divisions[ALL].levels[judge].values, rows.scores[judge])
        return divided.levels[judge].within_slices(overall, divided.slices_of(rows))

    def by_stratum(self) -> dict[str, Stratum]:
        pools, rows = (
            self.pools,
            Rows.joined(
                [Rows(each.labels, each.positions, each.answers, each.scores) for each in self._rows]
            ),
        )
        is_answered = rows.answers[0] != UNANSWERED if 0 in rows.answers else ~np.isnan(rows.scores[0])
        answered = np.bincount(pools.members[rows.positions[is_answered]], minlength=len(pools))
        counts = np.zeros((len(pools.names), 3, len(CLASSES)), np.int64)
        counts[pools.strata, :, pools.drawn_as] = np.column_stack(
            [pools.sizes.round().clip(0, 1e18), pools.rows(*CLASSES), answered]
        )
        return {
            name: Stratum(*map(RowCounts.of, own))
            for name, own in zip(pools.names, counts.tolist(), strict=True)
        }

    def tenths(self, judge: int) -> tuple[Floats, Floats]:
        masses, sums = [], []
        for side in (0, 1):
            lines = self._lines(ALL, 0, side)
            is_scored = ~np.isnan(lines.rows.scores[judge])
            scores, weights = lines.rows.scores[judge][is_scored], lines.weights(is_scored)[is_scored]
            tenths, size = tenths_of(scores), super().tenths(judge)[0].shape[1]
            masses.append(np.bincount(tenths, weights, size))
            sums.append(np.bincount(tenths, weights * scores, size))
        return np.array(masses), np.array(sums)

    def evidence(self, side: int) -> Evidence | None:
        groups = len(self.counter.divisions[GROUPS])
        hits, rows, heaviest = np.zeros((groups, UNITS)), np.zeros((groups, UNITS)), np.zeros(groups)
        for group in range(groups):
            lines = self._lines(GROUPS, group, side)
            answers = lines.rows.answers.get(0, np.full(len(lines.rows), UNANSWERED))
            is_answered = answers != UNANSWERED
            if is_answered.any() and lines.strata.has_gap(lines.sums(is_answered)):
                return None
            weights, units = lines.weights(is_answered), units_of(lines.rows)
            hits[group], rows[group] = (
                np.bincount(units, each, UNITS) for each in (weights * answers, weights)
            )
            heaviest[group] = max(lines.strata.heaviest, weights.max(initial=1e-12))
        return Evidence(hits, rows, heaviest)

    @cached_property
    def _slices(self) -> dict[str, list[Integers]]:
        """For each division and class, the slice of each row."""
        return {
            name: [division.slices_of(rows) for rows in self._rows]
            for name, division in self.counter.divisions.items()
        }

    @cached_property
    def _stratum_of_group(self) -> Integers | None:
        """If the groups are the strata. A group then has no part in any other stratum, seen or not."""
        if GROUPS not in self._slices:
            return None
        members = self.pools.members[np.concatenate([rows.positions for rows in self._rows])]
        pairs = np.unique([np.concatenate(self._slices[GROUPS]), self.pools.strata[members]], axis=1)
        groups, strata = pairs
        return strata if 1 < len(groups) == len(set(groups)) == len(set(strata)) else None

    @cached_property
    def _pool_rows(self) -> dict[int, Floats]:
        """For each class, its rows in each pool."""
        return {verdict: self.pools.rows(verdict).astype(float) for verdict in (*_VERDICTS, UNLABELLED)}

    def _lines(self, division: str, number: int, side: int) -> _Lines:
        pools, verdict = self.pools, _VERDICTS[side]
        rows = self._rows[side].take(self._slices[division][side] == number)
        is_here = np.isin(pools.drawn_as, (verdict, UNLABELLED))
        if division == GROUPS and self._stratum_of_group is not None:
            is_here &= pools.strata == self._stratum_of_group[number]
        members, relative = (
            (is_here.cumsum() - 1)[pools.members[rows.positions]],
            pools.relative[rows.positions],
        )
        weights, ranks = np.unique(relative, return_inverse=True)
        units = units_of(rows)
        _, first, numbers, sizes = np.unique(
            (members * UNITS + units) * len(weights) + ranks,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        of_class, masses = self._pool_rows[verdict], self._masses[verdict]
        scale = max(float(of_class.sum()), 1) / (float(of_class @ pools.mean_weights) or 1)
        own = np.bincount(members, relative, is_here.sum())
        strata = Strata(
            pools=members[first],
            units=units[first],
            rows=sizes.astype(float),
            relative=relative[first],
            sizes=scale * pools.sizes[is_here],
            row_masses=scale * pools.mean_weights[is_here],
            phantoms=_phantoms(rows, members, relative, len(own)),
            elsewhere=(of_class[is_here] - own).round(6).clip(0),
            other_class=self._pool_rows[_VERDICTS[1 - side]][is_here],
            unreviewed=self._pool_rows[UNLABELLED][is_here],
            beyond=scale * float(masses[~is_here].sum()),
            whole=scale * float(masses.sum()),
            are_counted=pools.are_counted,
        )
        return _Lines(rows, numbers, strata)

    @cached_property
    def _masses(self) -> dict[int, Floats]:
        return {verdict: self.pools.masses(verdict) for verdict in _VERDICTS}


def _phantoms(rows: Rows, members: Integers, relative: Floats, pools: int) -> Floats:
    """For each pool, the size-weighted mean size of a cluster, which a row on its own is too."""
    clusters = np.unique(cluster_keys(rows), return_inverse=True)[1]
    _, first, numbers = np.unique(clusters * pools + members, return_index=True, return_inverse=True)
    sizes = np.bincount(numbers, relative)
    squares, sums = (np.bincount(members[first], each, pools) for each in (sizes**2, sizes))
    phantoms: Floats = np.maximum(squares / np.maximum(sums, 1e-12), 1)
    return phantoms
