"""The tree over columns with the greatest total mutual information (Chow and Liu 1968)."""

from typing import NamedTuple

import numpy as np

from skspn._compile import kernel
from skspn._typing import Array
from skspn.learn._contingency import half_g, pack_bits
from skspn.learn._data import MAX_BINS, Bins, Slice


class Tree(NamedTuple):
    """A tree over the columns of a slice."""

    order: Array  # parents before children; the first is the root
    parent: Array  # of each column; -1 for the root


def pairwise_information(part: Slice) -> Array:
    """Return the matrix of mutual information, less its bias, times the number of rows."""
    n_quantiles = int(np.clip(np.sqrt(part.weights.sum() / 10), 2, 16))
    return _information(part.binned(n_quantiles), part.weights)


def maximum_tree(gain: Array) -> Tree:
    """Grow the spanning tree by Prim's algorithm."""
    root = int(gain.sum(axis=1).argmax())
    order, parent = [root], np.full(len(gain), root)
    best, outside = gain[root].copy(), np.ones(len(gain), bool)
    for _ in range(len(gain) - 1):
        last = order[-1]
        outside[last], best[last] = False, -np.inf
        nearer = outside & (gain[last] > best)
        best[nearer], parent[nearer] = gain[last, nearer], last
        order.append(int(best.argmax()))
    parent[root] = -1
    return Tree(np.array(order), parent)


@kernel
def _information(bins: Bins, weights: Array) -> Array:
    planes, first_plane, word_weights = pack_bits(bins, weights)
    n_columns, table = len(bins.n_bins), np.empty((MAX_BINS + 1, MAX_BINS + 1))
    information = np.zeros((n_columns, n_columns))
    for a in range(n_columns):
        for b in range(a):
            statistic, freedom = half_g(planes, first_plane, word_weights, a, b, table)
            information[a, b] = information[b, a] = statistic - freedom / 2
    return information
