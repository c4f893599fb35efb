"""A density tree: splits of the rows, each chosen for what it tells of the other columns.

A tree may instead have a `Target`, and then only that counts. A column must be complete, or else
lack every cell.
"""

from typing import NamedTuple

import numpy as np

from skspn._utils import Array
from skspn.learn._binning import DataView
from skspn.learn.forest._growth import grow


class Partition(NamedTuple):
    """A tree's nodes, as in `ForestArrays`. Node i has the rows ``order[begin[i]:end[i]]``.

    Its `size` is their effective number.
    """

    column: Array
    low: Array
    high: Array
    child: Array
    parent: Array
    begin: Array
    end: Array
    weight: Array
    size: Array
    order: Array


class Target(NamedTuple):
    """What a tree is to tell about: a number or a label's code for each row."""

    y: Array
    is_label: bool
    features: Array  # the columns to split on; one that is listed twice is tried twice as often


WHOLE_ROW = Target(np.empty(0), False, np.empty(0, np.int64))


def grow_tree(
    data: DataView, weights: Array, order: Array, least: float, key: np.uint64, target: Target
) -> Partition:
    """Split until no candidate leaves `least` rows on both sides. `order` lists them shuffled."""
    nodes = [*np.zeros((7, 2 * len(order)), np.int32), *np.zeros((2, 2 * len(order)))]
    n_nodes = grow(data, weights, Partition._make([*nodes, order]), least, key, target)
    return Partition._make([*(field[:n_nodes] for field in nodes), order])


def leaves_of(tree: Partition, cells: Array, rows: Array) -> Array:
    """Return the node at which each of these rows ends."""
    leaves = np.zeros(len(rows), np.int64)
    moving = np.arange(len(rows))
    while len(moving := moving[tree.column[leaves[moving]] >= 0]):
        node = leaves[moving]
        cell = cells[tree.column[node], rows[moving]]
        leaves[moving] = tree.child[node] + ((cell < tree.low[node]) | (cell > tree.high[node]))
    return leaves
