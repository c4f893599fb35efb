"""The density forest: trees with little bias, averaged to remove their variance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, checkpoint, map_threads, spare_threads, spawn
from skspn.circuit import Forest, ForestArrays, join_trees, starts
from skspn.learn._data import Dataset
from skspn.learn._folds import N_FOLDS
from skspn.learn.forest._chained_equations import Completion
from skspn.learn.forest._tree import WHOLE_ROW, Partition, Target, grow_tree
from skspn.learn.forest._uniforms import fit_uniforms
from skspn.learn.leaves import LeafModel

# Smaller leaves keep more of each effect, but copy their rows and predict new ones worse.
_MIN_SAMPLES_LEAF = 4
_ROWS_A_LEAF = 1.45  # the mean size of a leaf, over its least
# Trees are added until they have so many products or leaves. If even a few trees would have more
# leaves, those get more rows.
_MAX_PRODUCTS, _MAX_LEAVES, _TREES_RANGE = 12_000, 700_000, (4, 40)
# Trees that vote need company more than small leaves, so on a large table their leaves grow.
_VOTING_PRODUCTS, _SUPERVISED_TREES_RANGE, _LEAST_PRODUCTS = 40_000, (8, 32), 500
_ANCESTOR_ALPHAS, _MARGINAL_ALPHAS = 2, 0.1  # pseudo-rows of a leaf, in units of `alpha`
# The more rows, the sooner blurring exceeds sampling error, so a share of each number stays exact.
_MOST_KEPT, _MANY_ROWS = 0.4, 100_000
_MAX_FACTOR = 4  # by which calibration changes a cell; more would feed the tails
_LEAST_OBSERVED = 1e-6  # keeps the uniforms of a leaf that has no observed row


class Smoothing(NamedTuple):
    """How far a leaf is from the plain distribution of its rows."""

    from_ancestor: float  # pseudo-rows
    from_marginal: float
    spread: float  # the share of a lone number that goes to the ranges


@dataclass(frozen=True)
class ForestLearner:
    """Grows trees over the marginals that `models` give their columns."""

    n_trees: int
    min_samples_leaf: float
    models: Sequence[LeafModel]

    @classmethod
    def sized(
        cls,
        data: Dataset,
        models: list[LeafModel],
        min_samples_leaf: float | None,
        n_trees: int | None,
        effort: float = 1,
    ) -> ForestLearner:
        """Return the learner for these rows. What is None follows from their number.

        `effort` multiplies the number of trees that they would get.
        """
        total = data.cases.sum() / _ROWS_A_LEAF
        n_columns = len(data.columns)
        if min_samples_leaf is None:
            min_samples_leaf = _MIN_SAMPLES_LEAF
            affordable = _MAX_LEAVES / _TREES_RANGE[0] / n_columns
            if len(data) > affordable:
                min_samples_leaf = max(min_samples_leaf, total / affordable)
        n_products = max(min(total / min_samples_leaf, len(data)), 1)
        wanted = min(_MAX_PRODUCTS, _MAX_LEAVES / n_columns) / n_products
        n_trees = n_trees or N_FOLDS * int(effort * np.clip(wanted, *_TREES_RANGE) / N_FOLDS)
        return cls(n_trees, min_samples_leaf, models)

    @classmethod
    def voting(
        cls, data: Dataset, models: list[LeafModel], min_samples_leaf: float | None
    ) -> ForestLearner:
        """Return the learner of trees that are to vote on a target."""
        budget = min(_VOTING_PRODUCTS, _MAX_LEAVES / len(data.columns))
        n_trees = int(np.clip(budget / min(_LEAST_PRODUCTS, len(data)), *_SUPERVISED_TREES_RANGE))
        if min_samples_leaf is None and len(data) > (affordable := budget / n_trees):
            min_samples_leaf = max(_MIN_SAMPLES_LEAF, data.cases.sum() / _ROWS_A_LEAF / affordable)
        return cls.sized(data, models, min_samples_leaf, n_trees - n_trees % N_FOLDS)

    def grow(
        self,
        data: Dataset,
        table: Completion,
        n_trees: int,
        rng: np.random.Generator,
        target: int | None = None,
    ) -> Forest:
        """Return some trees, whose splits tell about the column `target` or else about all.

        They split the completed `table`. Each has its own generator, so threads change nothing.
        """
        marginals = [model.marginal_of(data) for model in self.models]
        below = np.concatenate([np.append(0, np.cumsum(marginal.mass)) for marginal in marginals])
        tasks = [(table, below, target, spawn(rng)) for _ in range(n_trees)]
        trees = list(map_threads(lambda task: self._tree(*task), tasks, spare_threads()))
        forest = Forest(join_trees(trees, np.full(n_trees, 1 / n_trees)), marginals)
        return forest.calibrated([marginal.mass[0] for marginal in marginals], _MAX_FACTOR)

    def _tree(
        self, table: Completion, below: Array, target: int | None, rng: np.random.Generator
    ) -> ForestArrays:
        checkpoint()
        data, aim = table.data, WHOLE_ROW
        if target is not None:
            others = np.delete(np.arange(len(data.columns)), target)
            aim = Target(data.values[target], not data.is_number[target], others)
        order = rng.permutation(len(data))
        key = rng.integers(2**64, dtype=np.uint64)
        tree = grow_tree(data.view, data.weights, order, self.min_samples_leaf, key, aim)
        leaves = np.flatnonzero(tree.column < 0)
        child = tree.child.copy()
        child[leaves] = np.arange(len(leaves))
        offset = starts(data.n_cells + 1)
        spread = 1 - _MOST_KEPT * min(data.weights.sum() / _MANY_ROWS, 1)
        alpha = self.models[0].alpha
        smoothing = Smoothing(_ANCESTOR_ALPHAS * alpha, _MARGINAL_ALPHAS * alpha, spread)
        start, uniforms = fit_uniforms(
            data.view, data.weights, tree, leaves, below, offset, smoothing
        )
        low, high, first, last = (
            x.astype(np.uint16) for x in (tree.low, tree.high, *uniforms.T[:2])
        )
        scale = _observed(table, tree, leaves).ravel() / np.add.reduceat(uniforms[:, 2], start[:-1])
        share = uniforms[:, 2] * np.repeat(scale.astype(np.float32), np.diff(start))
        nodes = tree.column.copy(), low, high, child
        return ForestArrays(
            np.zeros(1, np.int64), *nodes, tree.weight[leaves], start, first, last, share
        )


def _observed(table: Completion, tree: Partition, leaves: Array) -> Array:
    """Return the share of each leaf's rows that have each column."""
    shares = np.ones((len(leaves), len(table.data.columns)))
    by_row = np.argsort(tree.begin[leaves])
    for j, holes in table.holes.items():
        weights = (table.data.weights * ~holes)[tree.order]
        totals = np.add.reduceat(weights, tree.begin[leaves[by_row]])
        shares[by_row, j] = np.maximum(totals / tree.weight[leaves[by_row]], _LEAST_OBSERVED)
    return shares
