"""Hidden Chow-Liu trees (Liu and Van den Broeck 2021), trained by mini-batch EM.

Each column has a latent variable that emits its cell, and the latent variables are joined by the
columns' maximum mutual-information tree.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, checkpoint, map_threads, spare_threads
from skspn._utils.constants import HELD_OUT_SHARE, PATIENCE
from skspn.circuit import MIN_WEIGHT, Assembler, GraphCircuit, starts
from skspn.learn._data import Dataset
from skspn.learn.latent_tree._chow_liu import SpanningTree, maximum_tree, pairwise_information
from skspn.learn.latent_tree._maximisation import blend, normalised
from skspn.learn.latent_tree._propagation import expected_counts, log_probabilities
from skspn.learn.learnspn import cluster_rows
from skspn.learn.leaves import LeafModel

_FIRST_STEP, _LAST_STEP = 0.9, 0.15
# An epoch of so many batches is long enough to average their noise away, and to take in new rows.
_MANY_BATCHES = 16
# The shares of the first counts that ignore the clusters; blurrier emissions lose interactions.
_TRANSITION_BLUR, _EMISSION_BLUR = 0.2, 0.1
_TRANSITION_PRIOR = 0.2  # pseudo-rows for each parent state
_MAX_BATCHES = 100  # more steps an epoch would spend the time on M-steps
# A batch is shared out in tasks of at least so many nanoseconds, however many threads there are.
_TASK_COST, _MAX_TASKS = 1e7, 8
_BATCH_ROWS, _BATCH_ROWS_A_STATE = 256, 8  # at least, or the counts of a step are mostly noise
_LATENT_BUDGET = 3.5e9  # nanoseconds of EM, as `cell_cost` reckons them
_MAX_EPOCHS, _LEAST_EPOCHS = 10, 6  # states are given up before epochs are
_STATES_SCALE, _STATES_POWER, _MAX_STATES = 1.5, 0.375, 48  # 14 states for 500 rows, 32 for 5,000
_VECTOR_STATES = 8  # single-precision numbers in a vector register


class LatentArrays(NamedTuple):
    """A latent tree's probabilities, or its expected counts, in float32."""

    transitions: Array  # (n_columns, parent's state, own state); the root has equal rows
    emissions: Array  # (all columns' cells, state); each column ends in a row for "missing"


def cell_cost(n_states: int) -> float:
    """Return about how many nanoseconds an EM step spends on one cell."""
    return 50 + 2 * n_states + 0.12 * n_states**2


@dataclass(frozen=True)
class LatentTree:
    """Settings of the learner. The step size decays over `n_epochs`."""

    n_states: int
    n_epochs: int

    @classmethod
    def sized(cls, data: Dataset, n_states: int | None, n_epochs: int) -> LatentTree:
        """Take as many states as the rows support and the budget allows."""
        if n_states is None:
            budget = _LATENT_BUDGET / data.cells.size
            few = 2 * _VECTOR_STATES
            n_states = int(np.clip(_STATES_SCALE * len(data) ** _STATES_POWER, 2, _MAX_STATES))
            n_states -= n_states % (_VECTOR_STATES if n_states > few else 2)
            while n_states > few and _MAX_EPOCHS * cell_cost(n_states) > budget:
                n_states -= _VECTOR_STATES
            affordable = max(int(budget / cell_cost(n_states)), _LEAST_EPOCHS)
            n_epochs = min(n_epochs, affordable, _MAX_EPOCHS)
        return cls(n_states, n_epochs)

    def __call__(
        self,
        rows: Dataset,
        leaf_models: list[LeafModel],
        rng: np.random.Generator,
        held_out: Dataset | None = None,
    ) -> tuple[GraphCircuit, int]:
        """Return the circuit of the epoch that is best on `held_out`, and which that was."""
        data = rows
        if held_out is None:
            data, held_out = rows.hold_out(HELD_OUT_SHARE, rng)
        # A tree from resampled rows, so that the members of a mixture differ.
        resampled = data.reweighted(data.weights * rng.integers(1, 4, len(data)) / 2)
        tree = maximum_tree(pairwise_information(resampled.whole()))
        counts = first_counts(tree, data, self._first_states(data, rng), self.n_states, rng)
        trainer = _Trainer(tree, data, leaf_models, counts)
        best_score, best_counts, best_epoch = -np.inf, trainer.counts, 0
        for epoch in range(1, self.n_epochs + 1):
            trainer.run_epoch((epoch - 1) / self.n_epochs, epoch / self.n_epochs, rng)
            if (score := trainer.score(held_out)) > best_score:
                best_score, best_counts, best_epoch = score, trainer.counts, epoch
            elif epoch - best_epoch >= PATIENCE:
                break
        if data is not rows or trainer.n_batches >= _MANY_BATCHES:
            trainer = _Trainer(tree, rows, leaf_models, best_counts)
            trainer.average_epoch(rng)
            best_counts = trainer.counts
        return trainer.circuit(best_counts), best_epoch

    def _first_states(self, data: Dataset, rng: np.random.Generator) -> Array:
        """Assign each cell a state: its row's cluster, and if the column has few, its own value.

        The start is then a mixture of Chow-Liu trees, which EM from noise takes long to match.
        """
        has_few = data.n_cells <= min(max(self.n_states // 2, 2), self.n_states)
        n_values = np.where(has_few, data.n_cells, 1).astype(np.int16)[:, None]
        clusters = cluster_rows(data, self.n_states // int(n_values.min()), rng).astype(np.int16)
        value = (data.cells % n_values).astype(np.int16)
        return n_values * (clusters % (self.n_states // n_values)) + value


def first_counts(
    tree: SpanningTree, data: Dataset, states: Array, n_states: int, rng: np.random.Generator
) -> LatentArrays:
    """Return the counts of one state for each cell, blurred so that EM can leave them."""

    def crosstab(rows: Array, n_rows: int, columns: Array) -> Array:
        keys = rows.astype(np.int64) * n_states + columns
        return np.bincount(keys, data.weights, n_rows * n_states).reshape(n_rows, n_states)

    transitions = np.array(
        [
            crosstab(states[parent] * (parent >= 0), n_states, state)
            for parent, state in zip(tree.parent, states)
        ]
    )
    noise = rng.exponential(size=transitions.shape) * transitions.mean(axis=2, keepdims=True)
    transitions = (1 - _TRANSITION_BLUR) * transitions + _TRANSITION_BLUR * noise
    tables = map(crosstab, data.cells, data.n_cells + 1, states)
    emissions = np.vstack([_blurred(table) for table in tables])
    return LatentArrays(transitions.astype(np.float32), emissions.astype(np.float32))


def _blurred(counts: Array) -> Array:
    independent = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    return (1 - _EMISSION_BLUR) * counts + _EMISSION_BLUR * independent


class _Trainer:
    """Stepwise EM: a running average of expected counts, and the probabilities that it gives."""

    def __init__(
        self, tree: SpanningTree, data: Dataset, leaf_models: list[LeafModel], counts: LatentArrays
    ) -> None:
        self.tree, self.leaf_models, self.counts = tree, leaf_models, counts
        n_states = counts.emissions.shape[1]
        self._start = starts(data.n_cells + 1)
        self._prior = np.concatenate([[*model.prior, 0] for model in leaf_models], dtype=np.float32)
        self._cells = self._rows_of_emissions(data)
        # A much repeated row is spread over several batches, or its batch would be all about it.
        copies = np.ceil(data.weights / (2 * data.weights.mean())).astype(np.intp)
        self._rows = np.repeat(np.arange(len(data)), copies)
        self._weights = (data.weights / copies)[self._rows].astype(np.float32)
        self._total = self._weights.sum()
        self._importance = data.importance[self._rows].astype(np.float32)
        batch_rows = max(_BATCH_ROWS, _BATCH_ROWS_A_STATE * n_states)
        self.n_batches = min(max(len(self._rows) // batch_rows, 1), _MAX_BATCHES)
        batch_cost = len(self._rows) / self.n_batches * len(data.columns) * cell_cost(n_states)
        self._n_tasks = int(np.clip(2 * (batch_cost // _TASK_COST // 2), 1, _MAX_TASKS))
        self._smoothers: dict[int, Callable[[Array], None]] = {}
        self._choose_smoothers()

    def run_epoch(self, begin: float, end: float, rng: np.random.Generator) -> None:
        """Visit every row once; `begin` and `end` are shares of the whole schedule."""
        progress = np.linspace(begin, end, self.n_batches, endpoint=False)
        self._take(_FIRST_STEP * (_LAST_STEP / _FIRST_STEP) ** progress, rng)

    def average_epoch(self, rng: np.random.Generator) -> None:
        """Visit every row once, with steps that make the counts a plain mean over the batches.

        At a constant step, they would be those of the last few batches alone.
        """
        self._take(1 / (1 / _LAST_STEP + np.arange(self.n_batches)), rng)

    def _take(self, steps: Array, rng: np.random.Generator) -> None:
        batches = np.array_split(rng.permutation(len(self._rows)), self.n_batches)
        for batch, step in zip(batches, np.maximum(steps, 1 / len(steps)).astype(np.float32)):
            new = self._expect(batch)
            blend(1 - step, self.counts, step * self._total, new)
            self.counts = new
        self._choose_smoothers()

    def score(self, data: Dataset) -> float:
        """Return the mean log-probability of the rows' cells."""
        model = self._model(self.counts)
        cells = self._rows_of_emissions(data)
        scores = log_probabilities(self.tree, model, cells)
        return float(np.average(scores, weights=data.weights))

    def circuit(self, counts: LatentArrays) -> GraphCircuit:
        """Compile: a state is the product of its leaf and a sum for each child in the tree."""
        transitions = self._model(counts).transitions.astype(float)
        n_states = transitions.shape[1]
        assembler = Assembler()
        sums_below: list[list[Array]] = [[] for _ in self.leaf_models]
        for j in self.tree.order[::-1]:
            children = np.array(sums_below[j], np.int64).reshape(-1, n_states).T
            products = [assembler.product(children[k], [j * n_states + k]) for k in range(n_states)]
            if self.tree.parent[j] < 0:
                assembler.sums(products, transitions[j, :1])
            else:
                sums_below[self.tree.parent[j]].append(assembler.sums(products, transitions[j]))
        importance = self._importance_of_states(counts)
        groups = [
            model.fit_counts((counts.emissions[self._cells_of(j)] / importance[j]).T)
            for j, model in enumerate(self.leaf_models)
        ]
        return GraphCircuit(assembler.graph(), groups)

    def _importance_of_states(self, counts: LatentArrays) -> Array:
        """Return for each column and state the weight that is worth one row there."""
        if (self._importance == 1).all():
            return np.ones(len(self.leaf_models))
        count = partial(expected_counts, self.tree, self._model(counts), self._cells, self._rows)
        totals, squares = (
            np.add.reduceat(count(weights)[1], self._start[:-1], dtype=float)
            for weights in (self._weights, self._weights * self._importance)
        )
        return (squares + MIN_WEIGHT) / (totals + MIN_WEIGHT)

    def _expect(self, batch: Array) -> LatentArrays:
        """Return the mean expected counts of a batch of rows."""
        model = self._model(self.counts)
        total = self._weights[batch].sum()

        def count(rows: Array) -> tuple[Array, Array]:
            checkpoint()
            weights = self._weights[rows] / total
            return expected_counts(self.tree, model, self._cells, self._rows[rows], weights)

        counts, *others = map_threads(count, np.array_split(batch, self._n_tasks), spare_threads())
        for other in others:
            blend(1, other, 1, counts)
        return LatentArrays(*counts)

    def _model(self, counts: LatentArrays) -> LatentArrays:
        emissions = np.maximum(counts.emissions, 1e-12) if self._smoothers else counts.emissions
        for j, smoother in self._smoothers.items():
            smoother(emissions[self._cells_of(j)])
        prior = _TRANSITION_PRIOR / emissions.shape[1]
        root = self.tree.order[0]
        return LatentArrays(
            *normalised(counts.transitions, prior, root, emissions, self._prior, self._start)
        )

    def _choose_smoothers(self) -> None:
        for j, model in enumerate(self.leaf_models):
            if smoother := model.smoother(self.counts.emissions[self._cells_of(j)]):
                self._smoothers[j] = smoother

    def _cells_of(self, j: int) -> slice:
        return slice(self._start[j], self._start[j + 1] - 1)

    def _rows_of_emissions(self, data: Dataset) -> Array:
        return np.add(data.cells.T, self._start[:-1], dtype=np.int32, order="C", casting="unsafe")
