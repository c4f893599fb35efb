"""EM for the parameters of any circuit, from its flows.

Each component learns from the rows by itself and keeps its weight, which was not chosen by
likelihood alone. Statistics add across rows, so full-batch, mini-batch and incremental EM differ
only in how they average them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np

from skspn._utils import Array
from skspn._utils.constants import PATIENCE, ROUNDING
from skspn.circuit import Circuit, Component, Grid, Histograms, Leaves, mix, unmix
from skspn.learn._folds import N_FOLDS, Folds
from skspn.learn._rows import Rows, RowSource, Totals, add
from skspn.learn.leaves import LeafModel

_FIRST_STEP, _LAST_STEP = 0.5, 0.05


class EM:
    """Steps from the circuit `start`, which is also the prior: `alpha` rows for every node.

    `smoothers` maps columns to functions that make table leaves from counts, in place of that.
    `grids` maps columns to their grids: no Gaussian gets narrower than the rounding to a step.
    If the circuit was cross-fitted with `folds`, no member learns from the fold that it lacks.
    """

    def __init__(
        self,
        start: Circuit,
        alpha: float,
        smoothers: Mapping[int, Callable[[Array], Leaves]] | None = None,
        grids: Mapping[int, Grid] | None = None,
        folds: Folds | None = None,
    ) -> None:
        self.start, self._alpha, self._folds = start, alpha, folds
        self._smoothers = smoothers or {}
        self._min_std = {j: grid.step / np.sqrt(12) for j, grid in (grids or {}).items()}
        self._by_fold = [start]
        self._fold_weights = np.ones(1)
        if folds:
            self._by_fold, self._fold_weights = unmix(start, N_FOLDS)
        self._n_arrays = [
            len(component.expected_statistics(0.0, np.ones(start.n_columns)))
            for circuit in self._by_fold
            for component in circuit.components
        ]

    @classmethod
    def with_leaf_models(
        cls, start: Circuit, alpha: float, models: Sequence[LeafModel], folds: Folds | None = None
    ) -> EM:
        """Return steps that smooth the leaves as the structure learners do."""
        smoothers = {model.j: model.fit_counts for model in models}
        return cls(start, alpha, smoothers, {model.j: model.grid for model in models}, folds)

    def step(self, rows: RowSource, n_old: float = 0.0, missing: Array | float = 0.0) -> Circuit:
        """Return the circuit of these rows and of `n_old` of its own, which lack some cells."""
        statistics = add(self._remember(n_old, missing), self._expect(self._by_fold, rows))
        return mix(self._maximise(statistics), self._fold_weights)

    def run(
        self,
        train: RowSource,
        held_out: RowSource | None,
        max_iter: int,
        batch_size: int | None,
        rng: np.random.Generator,
    ) -> tuple[Circuit, int]:
        """Return the best circuit, by `held_out` or else by `train`, and the epochs that ran."""
        judge = held_out or train
        n_batches = train.count_batches(batch_size)
        by_fold = self._by_fold
        average = self._remember(train.total, train.missing_shares())
        best_score = judge.score(self.start)
        best = self.start
        best_epoch = 0
        for epoch in range(1, max_iter + 1):
            step = _FIRST_STEP * (_LAST_STEP / _FIRST_STEP) ** ((epoch - 1) / max_iter)
            step = max(step, 1 / n_batches)
            for batch in train.batches(batch_size, rng):
                counts = self._expect(by_fold, batch)
                scale = step * train.total / batch.total
                average = [(1 - step) * old + scale * new for old, new in zip(average, counts)]
                by_fold = self._maximise(average)
            circuit = mix(by_fold, self._fold_weights)
            if (score := judge.score(circuit)) > best_score + ROUNDING:
                best_score, best, best_epoch = score, circuit, epoch
            elif epoch - best_epoch >= PATIENCE:
                break
        return best, epoch

    def _expect(self, by_fold: list[Circuit], rows: RowSource) -> Totals:
        return rows.sum(partial(_statistics, by_fold, self._by_fold, self._folds))

    def _remember(self, n_rows: float, missing_shares: Array | float) -> Totals:
        observed = np.ones(self.start.n_columns) - missing_shares
        n_rows *= (N_FOLDS - 1) / N_FOLDS if self._folds else 1
        components = (component for circuit in self._by_fold for component in circuit.components)
        return [array for c in components for array in c.expected_statistics(n_rows, observed)]

    def _maximise(self, statistics: Totals) -> list[Circuit]:
        arrays = iter(statistics)
        of_components = (list(islice(arrays, n)) for n in self._n_arrays)

        def refit(component: Component) -> Component:
            return component.refit(next(of_components), self._alpha, self._update)

        return [Circuit(list(map(refit, c.components)), c.weights) for c in self._by_fold]

    def _update(self, group: Leaves, statistics: Array, prior: Array) -> Leaves:
        if isinstance(group, Histograms) and group.column in self._smoothers:
            return self._smoothers[group.column](statistics)
        return group.refit(statistics + prior, self._min_std.get(group.column, 0))


def _statistics(
    by_fold: list[Circuit], starts: list[Circuit], folds: Folds | None, rows: Rows
) -> Totals:
    unseen = folds.deal(rows.values, rows.weights, rows.importance) if folds else [0.0]
    totals: Totals = []
    for circuit, start, held_out in zip(by_fold, starts, unseen):
        weights = rows.weights - held_out
        for component, first in zip(circuit.components, start.components):
            totals += component.statistics(rows.values[weights > 0], weights[weights > 0], first)
    return totals
