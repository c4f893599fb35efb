"""The upward pass on probabilities instead of their logarithms, for circuits of table leaves.

It needs no ``exp`` or ``log``: a leaf is the mass of a cell, and the shape within the cell is the
same for all of a column's leaves, so it is applied once, at the root. Masses are at most one, so
whatever underflows on the way is negligible beside a root above `LEAST_ROOT`.
"""

import math
from collections.abc import Sequence

import numpy as np

from skspn._utils import Array, inline, kernel
from skspn.circuit._layout import Graph, LeafArrays, lay_out
from skspn.circuit._leaves import Family, Leaves, Tables
from skspn.circuit._leaves._compact import LEVEL_RATIOS
from skspn.circuit._upward import Block
from skspn.circuit._vector_math import log

LEAST_ROOT = 1e-280


def pack_masses(groups: Sequence[Leaves]) -> LeafArrays | None:
    """Lay out the leaves, unless some are not tables or most rows would underflow."""
    tables = [group for group in groups if isinstance(group, Tables)]
    typical = sum(math.log(np.square(t.mass).sum() / len(t)) for t in tables)
    if len(tables) < len(groups) or typical < math.log(LEAST_ROOT):
        return None
    return lay_out(groups, [table.pack_masses() for table in tables])


@kernel
def upward_linear(
    graph: Graph, slots: Array, leaves: LeafArrays, block: Block, values: Array
) -> None:
    """Fill `values`, of shape (n_slots, n_rows); the graph names its children by their slots."""
    x, cell, _, position, marginal, _, has_missing = block
    theta, (n_columns, n_rows) = leaves.parameters, x.shape
    equals = np.empty((2 * n_columns, n_rows))  # in a 0/1 column j, row 2 j + v is 1 where x is v
    for j in range(n_columns):
        for r in range(n_rows):
            equals[2 * j, r], equals[2 * j + 1, r] = 1 - x[j, r], x[j, r]
    bits, terms = np.zeros(n_columns + 4, np.uint64), np.empty((2, n_columns + 4))
    for u in range(len(graph.is_sum)):
        node, first, edge = slots[graph.node_start[u]], graph.child_start[u], graph.weight_start[u]
        n_children = graph.child_start[u + 1] - first
        n_nodes = graph.node_start[u + 1] - graph.node_start[u]
        if n_nodes > 1:
            children = np.empty((n_children, n_rows))
            for c in range(n_children):
                child = graph.children[first + c]
                for r in range(n_rows):
                    children[c, r] = values[child, r]
            weights = graph.weights[edge : edge + n_nodes * n_children].reshape(n_nodes, n_children)
            np.dot(weights, children, values[node : node + n_nodes])
            continue

        start = 0.0 if graph.is_sum[u] else 1.0
        for r in range(n_rows):
            values[node, r] = start
        for c in range(n_children):
            child = graph.children[first + c]
            if graph.is_sum[u]:
                weight = graph.weights[edge + c]
                for r in range(n_rows):
                    values[node, r] += weight * values[child, r]
            else:
                for r in range(n_rows):
                    values[node, r] *= values[child, r]
        n_bits = 0
        for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
            leaf = graph.leaves[i]
            family, j, at = leaves.family[leaf], leaves.column[leaf], leaves.start[leaf]
            if family == Family.FLAT_TABLE:
                for r in range(n_rows):
                    values[node, r] *= theta[np.uint64(at + cell[j, r])]
            elif family == Family.SLOPED_TABLE:
                for r in range(n_rows):
                    entry = np.uint64(at + 2 * cell[j, r])
                    values[node, r] *= theta[entry] + theta[entry + np.uint64(1)] * position[j, r]
            elif family == Family.COMPACT_TABLE:
                levels, scale = leaves.levels[leaves.level_start[leaf] :], theta[at]
                for r in range(n_rows):
                    ratio = scale * LEVEL_RATIOS[levels[np.uint64(cell[j, r])]]
                    values[node, r] *= 1.0 if math.isnan(x[j, r]) else ratio * marginal[j, r]
            else:
                # From the rarer value up to the likelier, so that a tiny mass keeps its digits.
                bit, low = 2 * j + (theta[at + 1] > theta[at]), min(theta[at], theta[at + 1])
                gain = abs(theta[at + 1] - theta[at])
                if has_missing[j]:
                    for r in range(n_rows):
                        mass = low + gain * equals[bit, r]
                        values[node, r] *= 1.0 if math.isnan(mass) else mass
                else:
                    bits[n_bits], terms[0, n_bits], terms[1, n_bits] = bit, low, gain
                    n_bits += 1
        _multiply_bernoullis(values, node, terms, bits, n_bits, equals)


@kernel
def finish(grid_start: Array, log_shape: Array, root: Array) -> None:
    """Turn the root's masses into log-densities, or NaN where too much may have underflowed."""
    for r in range(len(root)):
        root[r] = log(root[r]) if root[r] >= LEAST_ROOT else np.nan
    for j in range(len(log_shape)):
        for r in range(len(root) if grid_start[j + 1] > grid_start[j] else 0):
            root[r] += log_shape[j, r]


@kernel
def evaluate_events(
    is_sum: Array,
    node_start: Array,
    child_start: Array,
    children: Array,
    weight_start: Array,
    weights: Array,
    factors: Array,
) -> None:
    """In each row of `factors`, turn what the leaves give each node into its value.

    The first arrays are a `Graph`'s. A sum whose scope has no condition stays at 1, and is skipped.
    """
    for event in range(len(factors)):
        values = factors[event]
        for u in range(len(is_sum)):
            first, stop = child_start[u], child_start[u + 1]
            product, is_reached = 1.0, False
            for i in range(first, stop):
                product *= values[children[i]]
                is_reached |= values[children[i]] != 1
            if not is_sum[u]:
                values[node_start[u]] *= product
            elif is_reached:
                edge = weight_start[u]
                for node in range(node_start[u], node_start[u + 1]):
                    total = 0.0
                    for c in range(stop - first):
                        total += weights[edge + c] * values[children[first + c]]
                    values[node], edge = total, edge + stop - first


@inline
def _multiply_bernoullis(
    values: Array, node: int, terms: Array, bits: Array, n: int, equals: Array
) -> None:
    """Multiply by each ``low + gain * equals[bit]``, four to a loop."""
    for k in range(n, n + 3):
        bits[k], terms[0, k], terms[1, k] = bits[0], 1.0, 0.0
    for k in range(0, n, 4):
        a, b, c, d = bits[k], bits[k + 1], bits[k + 2], bits[k + 3]
        low = terms[0, k], terms[0, k + 1], terms[0, k + 2], terms[0, k + 3]
        gain = terms[1, k], terms[1, k + 1], terms[1, k + 2], terms[1, k + 3]
        for r in range(values.shape[1]):
            one = (low[0] + gain[0] * equals[a, r]) * (low[1] + gain[1] * equals[b, r])
            other = (low[2] + gain[2] * equals[c, r]) * (low[3] + gain[3] * equals[d, r])
            values[node, r] *= one * other
