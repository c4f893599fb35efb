"""Keep the values that point to a row or two out of realistic samples."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
from pandas.api.types import infer_dtype

from skspn._utils import Array, uniforms
from skspn.circuit import Conditions, IntervalSet
from skspn.columns._column import Column
from skspn.columns._holders import MIN_HOLDERS, Holders
from skspn.columns._labels import LabelColumn
from skspn.columns._numbers import NumberColumn

_MIN_ROWS = 100  # in a smaller table, most values are rare
_MAX_REPLACED = 0.5  # of a column's rows; past it, its common labels would be twice too common
_GUARD_STREAM = 2**34  # beyond those of the circuit's draws, the rules and the balance


class Guard:
    """What a schema's realistic samples may hold. Without `holders`, that is everything.

    Attributes
    ----------
    shown : dict of IntervalSet
        For each column that has rare labels or extremes, the values that take their place.
    made_up, emptied : dict of IntervalSet
        For each column that has too few of those, the values that stay. The others become
        placeholders in a column of text, and missing cells in any other.
    """

    def __init__(self, columns: Sequence[Column], holders: Holders | None) -> None:
        self._columns = columns
        self.shown: dict[int, IntervalSet] = {}
        self.made_up: dict[int, IntervalSet] = {}
        self.emptied: dict[int, IntervalSet] = {}
        self._common_labels: dict[int, tuple[Array, Array]] = {}  # and their cumulative shares
        self._lone_numbers: dict[int, tuple[Array, Array]] = {}  # and the gaps to their neighbours
        for j, column in enumerate(columns):
            if isinstance(column, LabelColumn) and column.identifies:
                self.made_up[j] = IntervalSet.of_values([], discrete=True)
            elif holders and holders.n_rows >= _MIN_ROWS:
                values, counts = holders.of(j)
                if (counts >= MIN_HOLDERS).all():
                    continue
                if isinstance(column, LabelColumn):
                    self._add_labels(j, column, values, counts)
                else:
                    self._add_numbers(j, values, counts, holders.is_whole[j])

    def _add_labels(self, j: int, column: LabelColumn, codes: Array, counts: Array) -> None:
        is_common = counts >= MIN_HOLDERS
        common = IntervalSet.of_values(codes[is_common], discrete=True)
        if counts[~is_common].sum() <= _MAX_REPLACED * counts.sum():
            upto = np.cumsum(counts[is_common])
            self.shown[j] = common
            self._common_labels[j] = codes[is_common], upto / upto[-1]
        elif infer_dtype(column.labels) == "string":
            self.made_up[j] = common
        else:
            self.emptied[j] = common

    def _add_numbers(self, j: int, values: Array, counts: Array, is_whole: bool) -> None:
        discrete = self._columns[j].discrete
        inner = np.flatnonzero(~are_rare_extremes(counts))
        if counts[inner].sum() < MIN_HOLDERS and (is_whole or len(values) < 2 * MIN_HOLDERS):
            self.emptied[j] = IntervalSet.of_values([], discrete)
            return
        low = values[inner[0]] if inner[0] > 0 else -np.inf
        high = values[inner[-1]] if inner[-1] < len(values) - 1 else np.inf
        self.shown[j] = IntervalSet.between(low, high, discrete)
        if is_whole and (is_lone := counts < 2).any():
            gaps = np.r_[np.inf, np.diff(values), np.inf]
            self._lone_numbers[j] = values[is_lone], np.minimum(gaps[:-1], gaps[1:])[is_lone]

    def preferred(self, conditions: Conditions) -> dict[int, IntervalSet]:
        """Return the labels that a leaf should keep to, so that a stand-in suits its row."""
        return {j: self.shown[j] for j in self._common_labels if j not in conditions}

    def withholds(self, j: int, x: Array, condition: IntervalSet | None) -> Array:
        """Say of each of a column's values whether another must take its place."""
        if j not in self.shown:
            return np.zeros(len(x), bool)
        return ~self._allowed(j, condition).contains(x) & ~np.isnan(x)

    def protect(self, rows: Array, is_drawn: Array, conditions: Conditions, keys: Array) -> None:
        """Replace the drawn cells that are rare labels or extremes, and spread lone numbers."""
        self._replace(rows, is_drawn, conditions, keys, self.shown)
        for j, (lone, gaps) in self._lone_numbers.items():
            at = np.minimum(np.searchsorted(lone, rows[:, j]), len(lone) - 1)
            hit = np.flatnonzero((lone[at] == rows[:, j]) & is_drawn[:, j])
            u = uniforms(keys[hit], _GUARD_STREAM + 2 * j + 1)
            allowed = self._allowed(j, conditions.get(j))
            rows[hit, j] = self._spread(j, rows[hit, j], gaps[at[hit]], allowed, u)

    def release(
        self,
        rows: Array,
        is_drawn: Array,
        conditions: Conditions,
        keys: Array,
        implied: Collection[int] = (),
    ) -> None:
        """Have the last word on a sample, but for the numbers that are `implied` by given ones."""
        guarded = [j for j in self.shown if j in self._common_labels or j not in implied]
        self._replace(rows, is_drawn, conditions, keys, guarded)
        for j in self.emptied.keys() - conditions.keys():
            rows[is_drawn[:, j] & ~self.emptied[j].contains(rows[:, j]), j] = np.nan

    def _allowed(self, j: int, condition: IntervalSet | None) -> IntervalSet:
        """Narrow a condition to the shown values. A piece that has none asks for what it has."""
        if condition is None:
            return self.shown[j]
        met = condition & self.shown[j]
        is_asked = ~np.isin(np.arange(len(condition)), condition.locate(met.lo))
        return IntervalSet.union([met, condition[is_asked]])

    def _replace(
        self,
        rows: Array,
        is_drawn: Array,
        conditions: Conditions,
        keys: Array,
        guarded: Collection[int],
    ) -> None:
        for j in guarded:
            hit = np.flatnonzero(is_drawn[:, j] & self.withholds(j, rows[:, j], conditions.get(j)))
            if not len(hit):
                continue
            u = uniforms(keys[hit], _GUARD_STREAM + 2 * j)
            if j in self._common_labels:
                codes, upto = self._common_labels[j]
                rows[hit, j] = codes[np.searchsorted(upto, u)]
                continue
            # An extreme stays near its end, but does not pile up on the value there.
            column = self._number_column(j)
            shown = self.shown[j]
            allowed = self._allowed(j, conditions.get(j))
            end = np.clip(rows[hit, j], shown.lo[0], shown.hi[0])
            reach = np.minimum(2 * np.abs(rows[hit, j] - end), column.scale)
            rows[hit, j] = column.rounded(self._spread(j, end, reach, allowed, u), allowed, True)

    def _spread(self, j: int, x: Array, reach: Array, allowed: IntervalSet, u: Array) -> Array:
        """Draw evenly within `reach` of each value, and within its piece and the training range."""
        column = self._number_column(j)
        piece = allowed.locate(x)
        low = np.maximum(np.maximum(x - reach, column.extremes[0]), allowed.lo[piece])
        high = np.minimum(np.minimum(x + reach, column.extremes[1]), allowed.hi[piece])
        if column.discrete:
            return np.ceil(low) + np.floor(u * (np.floor(high) - np.ceil(low) + 1))
        x = low + u * (high - low)
        for points in column.lattice.neighbours(x)[::-1] if column.lattice else ():
            x = np.where(allowed.contains(points), points, x)
        return x

    def _number_column(self, j: int) -> NumberColumn:
        column = self._columns[j]
        assert isinstance(column, NumberColumn)
        return column


def are_rare_extremes(counts: Array) -> Array:
    """Say of sorted values, from their counts, whether too few rows lie at or beyond each."""
    return np.minimum(np.cumsum(counts), np.cumsum(counts[::-1])[::-1]) < MIN_HOLDERS
