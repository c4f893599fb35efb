"""A decision tree that sorts rows by what their other cells tell about one thing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from skspn._utils import Array, Versioned, mid_ranks
from skspn._utils.constants import N_QUANTILES, SMALL_SAMPLE
from skspn.rules._encoded_rows import EncodedRows

_MAX_FEATURES, _SIGNIFICANCE = 20, 1e-4
_MAX_BINS = 64
_CHANCE_NATS = 6  # what the best split of noise gains, for two classes


@dataclass(frozen=True, eq=False)
class DecisionTree(Versioned):
    """A row goes to ``left[node]`` if its encoded `column` is at most `threshold`, else `right`.

    A leaf has a negative column. A missing cell goes right.
    """

    column: Array
    threshold: Array
    left: Array
    right: Array

    def __len__(self) -> int:
        return len(self.column)

    def leaves(self, rows: Array) -> Array:
        """Return the node at which each row ends."""
        node = np.zeros(len(rows), np.intp)
        moving = np.flatnonzero(self.column[node] >= 0)
        while len(moving):
            at = node[moving]
            is_left = rows[moving, self.column[at]] <= self.threshold[at]
            node[moving] = np.where(is_left, self.left[at], self.right[at])
            moving = moving[self.column[node[moving]] >= 0]
        return node


class TreeLearner:
    """Grows trees from the same rows."""

    def __init__(self, encoded: EncodedRows) -> None:
        self.encoded = encoded

    def grow(
        self,
        rows: Array,
        classes: Array,
        among: Sequence[int],
        min_samples_leaf: int,
        prune: bool = False,
    ) -> DecisionTree:
        """Return a tree for the classes of some rows, which asks about the most telling columns."""
        from sklearn.tree import DecisionTreeClassifier

        features = self._telling(rows, classes, np.array(among, np.intp))
        if not len(features):
            return DecisionTree(np.array([-1]), np.zeros(1), np.array([-1]), np.array([-1]))
        model = DecisionTreeClassifier(
            criterion="entropy" if prune else "gini",
            min_samples_leaf=min_samples_leaf,
            min_impurity_decrease=prune * _CHANCE_NATS / np.log(2) / len(rows),
            random_state=0,
        )
        found = model.fit(self._cells[np.ix_(features, rows)].T, classes).tree_
        column = np.where(found.children_left < 0, -1, features[np.maximum(found.feature, 0)])
        threshold = np.zeros(len(column))
        for j in features.tolist():
            ends = self.encoded.grid(j).cells.hi
            cells = found.threshold[column == j].astype(int)
            threshold[column == j] = ends[np.minimum(cells, len(ends) - 1)]
        return DecisionTree(
            column, threshold, found.children_left.copy(), found.children_right.copy()
        )

    def blank(self, j: int, is_missing: Array) -> None:
        """Take some of a column's cells out of the rows."""
        self.encoded.rows[is_missing, j] = np.nan
        self._bins[j, is_missing] = _MAX_BINS - 1
        self._cells[j, is_missing] = len(self.encoded.grid(j))

    def _telling(self, rows: Array, classes: Array, among: Array) -> Array:
        """Return the columns on which the classes depend most, by Pearson's test."""
        if not len(among):
            return among
        # The rarest class decides how many rows are needed, so each class is thinned by itself.
        order = np.argsort(classes, kind="stable")
        _, classes, sizes = np.unique(classes[order], return_inverse=True, return_counts=True)
        kept = np.arange(len(order)) % (1 + sizes * len(sizes) // SMALL_SAMPLE)[classes] == 0
        bins = self._bins[np.ix_(among, rows[order[kept]])]
        classes = classes[kept]
        shape = (len(among), _MAX_BINS, len(sizes))
        at = (np.arange(len(among))[:, None] * _MAX_BINS + bins) * len(sizes) + classes
        counts = np.bincount(at.ravel(), minlength=np.prod(shape)).reshape(shape)
        by_bin = counts.sum(axis=2, keepdims=True)
        expected = by_bin * counts.sum(axis=1, keepdims=True) / len(classes)
        statistic = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 2))
        freedom = np.maximum((counts.any(axis=2).sum(axis=1) - 1) * (len(sizes) - 1), 1)
        telling = np.flatnonzero(stats.chi2.sf(statistic, freedom) < _SIGNIFICANCE)
        best = np.argsort((freedom - statistic)[telling], kind="stable")[:_MAX_FEATURES]
        return among[telling[best]]

    @cached_property
    def _cells(self) -> Array:
        """Each value's cell on its grid, and one past the last where it is missing."""
        grids = map(self.encoded.grid, range(len(self.encoded.columns)))
        cells = [grid.cells.locate(x) + np.isnan(x) for grid, x in zip(grids, self.encoded.rows.T)]
        return np.array(cells, np.uint16)

    @cached_property
    def _bins(self) -> Array:
        """Labels or quantiles. Missing cells have a bin of their own."""
        bins = np.empty(self._cells.shape, np.uint8)
        for j, (column, cells) in enumerate(zip(self.encoded.columns, self._cells)):
            counts = np.bincount(cells, minlength=len(self.encoded.grid(j)) + 1)[:-1]
            bin_of = np.arange(len(counts)) % (_MAX_BINS - 1)
            if column.type != "categorical":
                bin_of = np.floor(mid_ranks(counts) * N_QUANTILES)
            bins[j] = np.append(bin_of, _MAX_BINS - 1)[cells]
        return bins
