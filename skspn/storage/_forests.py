"""The form of a forest, with the checks that make it safe for the kernels."""

from typing import Any

import numpy as np

from skspn._utils import Array
from skspn._utils.codec import Fields
from skspn._utils.loaded import (
    array,
    indices,
    instances,
    positives,
    range_starts,
    require,
    sums_to_one,
)
from skspn.circuit import Forest, ForestArrays, Histograms, most_uniforms


def write_forest(forest: Forest) -> Fields:
    """Return the fields."""
    of_members = list(map(list, forest.member_marginals))
    marginals = {"marginals": list(forest.marginals), "member_marginals": of_members}
    return forest.trees._asdict() | marginals


def read_forest(marginals: Any, member_marginals: Any = (), **fields: Any) -> Forest:
    """Return the forest, unless a kernel could read outside its arrays."""
    trees = ForestArrays(**fields)
    n_cells = _count_cells(marginals)
    for of_member in member_marginals:
        require(np.array_equal(_count_cells(of_member), n_cells), "members must share the grids")
    n_columns = len(n_cells)
    _check_nodes(trees, n_cells)

    n_uniforms = len(array("share", trees.share, np.float32, None))
    require((trees.share > 0) & np.isfinite(trees.share), "share must be positive")
    start = array("start", trees.start, np.int32, len(trees.weights) * n_columns + 1)
    sizes = np.diff(range_starts("start", start.astype(np.int64), n_uniforms))
    first, last = (array(name, fields[name], np.uint16, n_uniforms) for name in ("first", "last"))
    require((sizes > 0) & (sizes <= most_uniforms(n_cells.max())), "each leaf needs a few uniforms")
    ends = np.maximum.reduceat(last, start[:-1]).reshape(-1, n_columns)
    require((first <= last).all() and (ends < n_cells).all(), "uniforms must lie on the grid")
    return Forest(trees, marginals, member_marginals)


def _count_cells(marginals: Any) -> Array:
    for j, leaf in enumerate(instances("marginals", marginals, Histograms)):
        require(
            leaf.column == j and len(leaf) == 1 and leaf.mass.all(), "a column needs its marginal"
        )
    return np.array([len(leaf.grid) for leaf in marginals])


def _check_nodes(trees: ForestArrays, n_cells: Array) -> None:
    n_nodes = len(array("column", trees.column, np.int32, None))
    require((trees.column >= -1) & (trees.column < len(n_cells)), "column must be in range")
    sums = np.flatnonzero(trees.column >= 0)
    child = array("child", trees.child, np.int32, n_nodes)
    low, high = (
        array(name, getattr(trees, name), np.uint16, n_nodes)[sums] for name in ("low", "high")
    )
    require((low <= high) & (high < n_cells[trees.column[sums]]), "splits must lie on the grid")
    roots = indices("roots", trees.roots, n_nodes)
    reached = np.sort(np.r_[roots, child[sums], child[sums] + 1])
    is_forest = np.array_equal(reached, np.arange(n_nodes)) and (child[sums] > sums).all()
    require(
        is_forest and len(roots) and (np.diff(roots) > 0).all(), "each node must have one parent"
    )
    tree = trees.tree_of_nodes()
    require(tree[child[sums] + 1] == tree[sums], "a tree's nodes must lie together")
    products = np.sort(np.delete(child, sums))
    require(
        np.array_equal(products, np.arange(len(products))), "each end must have its own product"
    )
    require(
        sums_to_one(positives("weights", trees.weights, len(products)).sum()),
        "weights must sum to one",
    )
