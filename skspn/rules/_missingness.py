"""Where the table's cells are missing, so that samples can lack theirs in the same places."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skspn._utils import Array, Versioned, subkeys
from skspn.rules._encoded_rows import EncodedRows, resampled
from skspn.rules._tree import DecisionTree, TreeLearner

_MIN_SAMPLES_LEAF = 5


@dataclass(frozen=True, eq=False)
class MissingnessModel(Versioned):
    """The chance that `column` is missing, for each node of a tree over the rest of the row.

    The tree sees the blanks of the columns that come before it, and all cells of the later ones.
    """

    column: int
    tree: DecisionTree
    chance: Array
    share: float  # in all the training rows

    def chances(self, rows: Array, share: float) -> Array:
        """Return each row's chance. If the overall `share` has changed since, so have all odds."""
        chance = self.chance[self.tree.leaves(rows)]
        yes = chance * share / self.share
        no = (1 - chance) * (1 - share) / (1 - self.share)
        return yes / np.maximum(yes + no, np.finfo(float).tiny)


def fit_missingness(encoded: EncodedRows, weights: Array) -> tuple[MissingnessModel, ...]:
    """Return a model for each column that lacks cells, in the order in which they are drawn."""
    if not np.isnan(encoded.rows).any():
        return ()
    encoded = resampled(encoded, weights)
    is_missing = np.isnan(encoded.rows)
    everyone = np.arange(len(encoded))
    holed = np.flatnonzero(is_missing.any(axis=0) & ~is_missing.all(axis=0))
    # A sample is complete at first, so each later column's holes get other rows' values.
    filled = encoded.rows.copy()
    for j in holed.tolist():
        known = filled[~is_missing[:, j], j]
        holes = np.flatnonzero(is_missing[:, j])
        filled[holes, j] = known[subkeys(holes.astype(np.uint64), j) % np.uint64(len(known))]
    learner = TreeLearner(EncodedRows(encoded.columns, filled))
    found = []
    for j in holed[np.argsort(is_missing[:, holed].sum(axis=0), kind="stable")].tolist():
        others = [k for k in range(filled.shape[1]) if k != j]
        tree = learner.grow(
            everyone, is_missing[:, j].astype(int), others, _MIN_SAMPLES_LEAF, prune=True
        )
        leaf = tree.leaves(filled)
        sizes = np.maximum(np.bincount(leaf, minlength=len(tree)), 1)
        chance = np.bincount(leaf, is_missing[:, j], len(tree)) / sizes
        found.append(MissingnessModel(j, tree, chance, float(is_missing[:, j].mean())))
        learner.blank(j, is_missing[:, j])
    return tuple(found)
