"""Fill the holes of the training rows by chained draws, so that every row can teach a structure.

A row that lacks a split's column must take a side, and any guess that ignores the rest of the row
flattens effects. So each column in turn gets a tree that is aimed at it, and each of its holes
takes the value of a donor from the same leaf. A tree's steps flatten a smooth trend, and each sweep
would compound that, so a linear prediction of the column is among the things that it may split on.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skspn._utils import Array, checkpoint, mid_ranks
from skspn._utils.constants import LARGE_SAMPLE, N_COMMON_LABELS, SMALL_SAMPLE
from skspn.learn._binning import DataView
from skspn.learn._data import DataArrays, Dataset
from skspn.learn.forest._tree import Target, grow_tree, leaves_of

_N_SWEEPS = 4  # after them, a regression on the rows no longer drifts
_LEAF_DONORS = 4.0
# One column's tree reads at most so many donors and columns.
_MAX_DONORS, _MAX_PREDICTORS = 10_000, 32
_PRIOR_ROWS = 1.0  # the ridge
_TREND_CELLS, _TREND_SHARE = 256, 0.6  # the linear prediction's quantiles, and its share of tries


class Completion(NamedTuple):
    """Rows that lack only the columns that no row has, and where they had holes, by column."""

    data: Dataset
    holes: dict[int, Array]


def complete(data: Dataset, rng: np.random.Generator) -> Completion:
    """Return the rows with their holes filled."""
    if not data.has_missing.any():
        return Completion(data, {})
    chain = _Chain(_divided(data), rng)
    for _ in range(_N_SWEEPS):
        for j in rng.permutation(list(chain.holes)).tolist():
            checkpoint()
            chain.redraw(j)
    filled = replace(chain.data, values=chain.rows.values, cells=chain.rows.cells[:-1])
    return Completion(filled, chain.holes)


def _divided(data: Dataset) -> Dataset:
    """Divide each repeated row that has a hole, so that its repeats may differ there."""
    is_holed = (data.cells == data.n_cells[:, None]).any(axis=0)
    repeats = data.cases * is_holed
    copies = np.maximum(repeats * min(LARGE_SAMPLE / repeats.sum(), 1), 1).astype(np.intp)
    rows = np.repeat(np.arange(len(data)), copies)
    values = data.values.take(rows, axis=1)
    cells = data.cells.take(rows, axis=1)
    weights = (data.weights / copies)[rows]
    divided = Dataset(data.columns, values, cells, weights, data.importance[rows])
    return divided.reweighted(weights)  # which sorts them


class _Chain:
    """The current draws. In the first sweep, a column is drawn given those that are complete."""

    def __init__(self, data: Dataset, rng: np.random.Generator) -> None:
        self.data, self.rng, self.is_complete = data, rng, ~data.has_missing
        lacking = np.flatnonzero(data.has_missing).tolist()
        self.holes = {j: data.cells[j] == data.n_cells[j] for j in lacking}
        self.scores = [_scores(data, j) for j in range(len(data.columns))]
        self.predictors = self._related_columns()
        # One more column holds the trend of the one that is being drawn.
        self.rows = DataArrays(
            data.values.copy(),
            np.vstack([data.cells, data.cells[:1]]),
            np.append(data.n_cells, _TREND_CELLS),
            np.append(data.is_number, True),
            np.append(data.is_ordered, True),
            data.importance,
        )

    def redraw(self, j: int) -> None:
        """Give each hole of one column a new donor."""
        rows, rng, weights = self.rows, self.rng, self.data.weights
        donors = rng.permutation(np.flatnonzero(~self.holes[j]))[:_MAX_DONORS]
        if not len(donors):
            return
        features = self.predictors[j][self.is_complete[self.predictors[j]]]
        y = self.scores[j][rows.cells[j], 0]
        if len(features) > 1:
            rows.cells[-1] = self._trend(y, features, donors[:SMALL_SAMPLE])
            features = np.append(features, [len(self.scores)] * round(_TREND_SHARE * len(features)))
        is_label = not self.data.is_ordered[j]
        target = Target(rows.cells[j].astype(float) if is_label else y, is_label, features)
        key = rng.integers(2**64, dtype=np.uint64)
        tree = grow_tree(DataView(rows), weights, donors, _LEAF_DONORS, key, target)

        holes = np.flatnonzero(self.holes[j])
        leaves = leaves_of(tree, rows.cells, holes)
        below = np.append(0, weights[tree.order].cumsum())
        at = np.searchsorted(below, rng.uniform(below[tree.begin[leaves]], below[tree.end[leaves]]))
        chosen = tree.order[np.clip(at - 1, tree.begin[leaves], tree.end[leaves] - 1)]
        rows.cells[j, holes] = rows.cells[j, chosen]
        rows.values[j, holes] = rows.values[j, chosen]
        self.is_complete[j] = True

    def _trend(self, y: Array, features: Array, seen: Array) -> Array:
        """Return the quantile of each row's prediction by a ridge regression on the rows `seen`."""
        cells = self.rows.cells
        weights = self.data.weights[seen]
        design = np.hstack([self.scores[k][cells[k, seen]] for k in features])
        design -= np.average(design, axis=0, weights=weights)
        gram = design.T * weights @ design
        # The second term keeps equal columns solvable under enormous weights.
        gram += (_PRIOR_ROWS + 1e-9 * weights.sum()) * np.eye(len(gram))
        slopes = np.linalg.solve(gram, weights * y[seen] @ design)
        parts = np.split(slopes, np.cumsum([self.scores[k].shape[1] for k in features]))
        guess = np.zeros(len(y))
        for k, of_column in zip(features, parts):
            guess += (self.scores[k] @ of_column)[cells[k]]
        edges = np.sort(guess[seen])[np.arange(1, _TREND_CELLS) * len(seen) // _TREND_CELLS]
        return np.searchsorted(edges, guess)

    def _related_columns(self) -> dict[int, Array]:
        """Return the columns that each is drawn from: on a wide table, the most correlated."""
        data, columns = self.data, np.arange(len(self.data.columns))
        if len(columns) <= _MAX_PREDICTORS + 1:
            return {j: np.delete(columns, j) for j in self.holes}
        rows = self.rng.permutation(len(data))[:SMALL_SAMPLE]
        z = np.array([scores[cells[rows], 0] for scores, cells in zip(self.scores, data.cells)])
        z *= np.sqrt(data.weights[rows])
        z /= np.maximum(np.linalg.norm(z, axis=1, keepdims=True), np.finfo(float).tiny)
        ranked = {j: np.argsort(-np.abs(z @ z[j]), kind="stable") for j in self.holes}
        return {j: order[order != j][:_MAX_PREDICTORS] for j, order in ranked.items()}


def _scores(data: Dataset, j: int) -> Array:
    """Return centred features for each cell of a column, and zeros for a missing one.

    A number or an ordered label has its normal score, which no outlying value can stretch.
    """
    counts = data.counts[j]
    shares = counts / (counts.sum() or 1)
    if data.is_ordered[j]:
        scores = ndtri(np.clip(mid_ranks(counts), 1e-6, 1 - 1e-6))[:, None]
    else:
        common = np.argsort(-counts, kind="stable")[: min(max(len(counts) - 1, 1), N_COMMON_LABELS)]
        scores = 1.0 * (np.arange(len(counts))[:, None] == common)
    return np.pad(scores - shares @ scores, [(0, 1), (0, 0)])
