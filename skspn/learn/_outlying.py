"""Rows with an outlying value, which get a component of the circuit to themselves.

A value of a million among forties outweighs all other rows in a mean. If the usual smoothing gave
even a thousandth of its row to another group, that group's mean would be ruined. So no learner and
no step of EM sees such rows. They are only counted, and each kind of them becomes one product.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skspn._utils import Array, Versioned
from skspn.circuit import Circuit, Histograms, mixture_of_products
from skspn.columns import Column, NumberColumn
from skspn.learn._data import Dataset
from skspn.learn._folds import N_FOLDS, Folds
from skspn.learn._rows import Rows, RowSource, Totals, count_by_group, split_by_column
from skspn.learn.leaves import grid_model, tail_damping

_MAX_SHARE = 0.1  # of all rows: they lose the dependence among their other columns
_MAX_GROUPS = 64  # a column with more cells names no groups, and is smoothed as usual


@dataclass(frozen=True, eq=False)
class OutlyingRows(Versioned):
    """Counts of the inlying rows, and then of each kind of outlying row.

    Attributes
    ----------
    columns, limits : ndarray of shape (n_kinds,)
        A kind lies beyond its limit in its column. A row is of the first kind that it fits.
    signs : ndarray of shape (n_kinds,)
        1 above the limit, and -1 below.
    counts : ndarray of shape (N_FOLDS, 1 + n_kinds, n_cells)
        As from `count_by_group`.
    """

    columns: Array
    limits: Array
    signs: Array
    counts: Array
    alpha: float

    @classmethod
    def find(cls, data: Dataset, alpha: float) -> OutlyingRows | None:
        """Choose the kinds, if there are any, and count nothing yet."""
        inlying = data.weights
        room = _MAX_SHARE * data.weights.sum()
        kinds = []
        for j, column in enumerate(data.columns):
            if not isinstance(column, NumberColumn) or column.inlying is None:
                continue
            low, high = column.inlying
            ends = 2 * low - high, 2 * high - low  # later rows may reach further than the bulk
            for sign, limit, extreme in zip((-1, 1), ends, column.extremes):
                weights = inlying * (sign * data.values[j] > sign * limit)
                # The extreme itself may be missing from `data`, which can be a sample.
                if sign * extreme > sign * limit and weights.sum() < room:
                    kinds.append((j, limit, sign))
                    inlying = inlying - weights
                    room -= weights.sum()
        if not kinds:
            return None
        columns, limits, signs = map(np.array, zip(*kinds))
        return cls(columns, limits, signs, np.zeros(()), alpha)

    def kinds(self, rows: Array) -> Array:
        """Return each encoded row's kind, from one; zero for an inlying row."""
        is_beyond = self.signs * rows[:, self.columns] > self.signs * self.limits
        return np.where(is_beyond.any(axis=1), is_beyond.argmax(axis=1) + 1, 0)

    def inlying(self, rows: Rows) -> Rows:
        """Return the rows that are of no kind."""
        return rows[self.kinds(rows.values) == 0]

    def recounted(
        self, columns: Sequence[Column], rows: RowSource, folds: Folds | None, old_factor: float = 0
    ) -> OutlyingRows:
        """Return the counts of these rows, added to the present ones times a factor."""
        (counts,) = rows.sum(partial(self._count, columns, folds))
        return replace(self, counts=counts + old_factor * self.counts)

    def without(self, fold: int) -> OutlyingRows:
        """Return the counts of the other folds."""
        return replace(self, counts=self.counts * (np.arange(N_FOLDS) != fold)[:, None, None])

    def join(self, inlying: Circuit, columns: Sequence[Column]) -> Circuit:
        """Add the products to a circuit of the inlying rows, as its second component."""
        counts = split_by_column(self.counts.sum(axis=0), columns)
        weights = counts[0].sum(axis=1)
        used = np.flatnonzero(weights[1:])
        if not len(used):
            return inlying
        leaks = np.array([self._leak(k, columns, counts) for k in used.tolist()])
        leaves = [self._leaves(j, columns[j], counts[j], used, leaks) for j in range(len(columns))]
        share = weights[1:].sum() / weights.sum()
        first, *others = inlying.components
        return Circuit(
            [first, mixture_of_products(leaves, weights[1 + used]), *others],
            np.insert(inlying.weights * (1 - share), 1, share),
        )

    def removed_from(self, circuit: Circuit) -> Circuit:
        """Undo `join`."""
        if not self.counts[:, 1:].any():
            return circuit
        first, _, *others = circuit.components
        weights = np.delete(circuit.weights, 1)
        return Circuit([first, *others], weights / weights.sum())

    def _count(self, columns: Sequence[Column], folds: Folds | None, rows: Rows) -> Totals:
        by_fold = np.tile(rows.weights / N_FOLDS, (N_FOLDS, 1))
        if folds:
            by_fold = folds.deal(rows.values, rows.weights, rows.importance)
        count = partial(count_by_group, columns, rows.values, self.kinds(rows.values))
        return [np.array([count(weights, 1 + len(self.columns)) for weights in by_fold])]

    def _leak(self, kind: int, columns: Sequence[Column], counts: list[Array]) -> float:
        """Return the share of a kind's rows that may stray to other groups, unnoticed in a mean."""
        damping = tail_damping(columns[self.columns[kind]])
        assert damping is not None
        is_reached = counts[self.columns[kind]][1 + kind, :-1] > 0
        return np.sqrt(damping[is_reached].min()) / _MAX_GROUPS

    def _leaves(
        self, j: int, column: Column, counts: Array, used: Array, leaks: Array
    ) -> Histograms:
        of_inlying = counts[0, :-1]
        of_kinds = counts[1 + used, :-1]
        leaves = grid_model(column, j, self.alpha, of_inlying).fit_counts(of_kinds)
        totals = of_kinds.sum(axis=1, keepdims=True)
        names_groups = not isinstance(column, NumberColumn) or len(of_inlying) <= _MAX_GROUPS
        is_exact = (names_groups | (self.columns[used, None] == j)) & (totals > 0)
        smoothed = np.where(is_exact, leaks[:, None], 1)
        counted = of_kinds / np.where(totals > 0, totals, 1)
        return replace(leaves, mass=(1 - smoothed) * counted + smoothed * leaves.mass)
