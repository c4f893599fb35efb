"""Merge the small products of a forest, so that each describes more rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from skspn.circuit._forest import Forest
from skspn.circuit._layout import starts
from skspn.circuit._routing import ForestArrays


def pruned(forest: Forest, min_share: float) -> Forest:
    """Return the forest in which a node with less than this share of its tree is one product.

    Each column there has the mixture of its leaves below, so its distribution stays as it was.
    """
    trees, n_columns = forest.trees, forest.n_columns
    is_end = trees.column < 0
    levels = [trees.roots]
    while len(sums := levels[-1][~is_end[levels[-1]]]):
        levels.append(np.append(trees.child[sums], trees.child[sums] + 1))
    splits = [level[~is_end[level]] for level in levels]
    weights = np.zeros(len(is_end))
    weights[is_end] = trees.weights[trees.child[is_end]]
    for nodes in reversed(splits):
        weights[nodes] = weights[trees.child[nodes]] + weights[trees.child[nodes] + 1]
    is_small = weights < min_share * weights[trees.roots][trees.tree_of_nodes()]

    # The node that each is merged into: its highest small ancestor, or else itself.
    top = np.arange(len(is_end))
    for nodes in splits:
        nodes = nodes[is_small[nodes]]
        top[trees.child[nodes]] = top[trees.child[nodes] + 1] = top[nodes]
    is_kept = top == np.arange(len(top))
    is_product = is_kept & (is_end | is_small)
    node_number = np.cumsum(is_kept) - 1
    product_number = np.cumsum(is_product) - 1
    merged_into = np.empty(len(trees.weights), np.int64)
    merged_into[trees.child[is_end]] = product_number[top[is_end]]

    product, column = np.divmod(
        np.repeat(np.arange(len(trees.start) - 1), np.diff(trees.start)), n_columns
    )
    leaf = merged_into[product] * n_columns + column
    keys, uniform = np.unique(
        leaf << 32 | trees.first.astype(np.int64) << 16 | trees.last, return_inverse=True
    )
    in_product = trees.weights / weights[is_product][merged_into]
    child = np.where(is_product, product_number, node_number[np.where(is_end, 0, trees.child)])
    return replace(
        forest,
        trees=ForestArrays(
            node_number[trees.roots],
            np.where(is_product, -1, trees.column)[is_kept].astype(trees.column.dtype),
            trees.low[is_kept],
            trees.high[is_kept],
            child[is_kept].astype(trees.child.dtype),
            weights[is_product],
            starts(np.bincount(keys >> 32)).astype(trees.start.dtype),
            (keys >> 16).astype(np.uint16),
            keys.astype(np.uint16),
            np.bincount(uniform, forest._shares * in_product[product]).astype(trees.share.dtype),
        ),
    )
