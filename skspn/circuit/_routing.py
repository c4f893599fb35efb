"""The flat arrays of a forest, and of a query that is routed down it."""

from typing import NamedTuple

import numpy as np

from skspn._utils import Array


class ForestArrays(NamedTuple):
    """Binary trees of sums, end to end, with a product of one leaf a column at each end.

    A row takes a sum's first child if its cell in `column` is from `low` to `high`, and else the
    second. No leaf below a child has mass on the other's cells.
    """

    roots: Array  # (n_trees,)
    column: Array  # (n_nodes,) -1 at an end
    low: Array
    high: Array
    child: Array  # the first child, which the second follows; at an end, its product
    weights: Array  # (n_products,) the product of the weights above each; they sum to one
    start: Array  # product p's leaf for column j has the uniforms from start[p * n_columns + j] on
    first: Array  # (n_uniforms,) the range of cells
    last: Array
    share: Array  # its mass times the share of the leaf's rows that had the column; float32

    def tree_of_nodes(self) -> Array:
        """Return the number of each node's tree."""
        return np.searchsorted(self.roots, np.arange(len(self.column)), side="right") - 1


class Query(NamedTuple):
    """What is known of the columns. Column j's cells, and one more, begin at ``offset[j]``."""

    offset: Array
    marginal: Array  # the mass below each cell
    allowed: Array  # the same, given the column's condition
    is_confined: Array  # (n_columns,) whether it has a condition
    log_peaks: Array  # (n_products, n_columns) to maximise over missing cells; else empty


def most_uniforms(n_cells: int) -> int:
    """Return a bound on a leaf's uniforms: single cells, runs of them, and a few more ranges."""
    return 2 * n_cells + 8
