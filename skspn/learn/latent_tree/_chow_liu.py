"""The tree over columns with the greatest total mutual information (Chow and Liu 1968)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from skspn._utils import Array
from skspn.learn._binning import ROWS_A_CELL
from skspn.learn._contingency import excess_information
from skspn.learn._data import Slice

_MAX_QUANTILES = 16  # finer bins no longer change which pairs are closest


class SpanningTree(NamedTuple):
    """A tree over the columns of a slice."""

    order: Array  # parents before children; the first is the root
    parent: Array  # of each column; -1 for the root


def pairwise_information(part: Slice) -> Array:
    """Return the matrix of mutual information, less its bias, times the number of rows."""
    n_quantiles = int(np.clip(np.sqrt(part.weights.sum() / ROWS_A_CELL), 2, _MAX_QUANTILES))
    return excess_information(part.view(n_quantiles))


def maximum_tree(gain: Array) -> SpanningTree:
    """Return the spanning tree with the greatest total gain, rooted at the most telling column."""
    cost = np.triu(gain.max() + 1 - gain, 1)  # positive, as SciPy takes a zero for no edge
    root = int(gain.sum(axis=1).argmax())
    order, parent = breadth_first_order(minimum_spanning_tree(cost), root, directed=False)
    parent[root] = -1
    return SpanningTree(order.astype(np.int64), parent.astype(np.int64))
