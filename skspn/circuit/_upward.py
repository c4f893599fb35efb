"""The upward pass: the log-value of every node for a block of rows.

Rows are the last axis of every array and the innermost loop, so that the loops vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from skspn._compile import inline, kernel
from skspn._typing import Array
from skspn.circuit._layout import Graph, GridArrays, LeafArrays
from skspn.circuit._leaves import Family
from skspn.circuit._vector_math import exp, log

_LOWEST = -np.finfo(np.float64).max


class Block(NamedTuple):
    """A block of rows and what all leaves of a column share. Shapes are (n_columns, n_rows)."""

    x: Array  # NaN where missing
    cell: Array  # on the column's grid
    log_shape: Array  # the log-density within that cell
    position: Array  # from -1 to 1 across that cell
    log_factorial: Array


@kernel
def load(grids: GridArrays, rows: Array, block: Block) -> None:
    """Fill `block` from `rows`, of shape (n_rows, n_columns)."""
    n_columns, n_rows = block.x.shape
    for j in range(n_columns):
        for r in range(n_rows):
            block.x[j, r] = rows[r, j]
        if grids.has_poisson[j]:
            for r in range(n_rows):
                x = block.x[j, r]
                block.log_factorial[j, r] = math.lgamma(x + 1) if x >= 0 else np.inf
        first, n_cells = grids.start[j], grids.start[j + 1] - grids.start[j]
        for r in range(n_rows if n_cells else 0):
            x = block.x[j, r]
            c, remaining = first, n_cells
            while remaining > 1:
                half = remaining >> 1
                c += half if grids.lo[c + half] <= x else 0
                remaining -= half
            offset = x - grids.origin[c]
            inside = grids.lo[c] <= x <= grids.hi[c]
            log_shape = grids.log_height[c] - grids.decay[c] * offset
            block.cell[j, r] = c - first
            block.log_shape[j, r] = log_shape if inside else -np.inf
            block.position[j, r] = offset * grids.stretch[c] if inside else 0.0


@kernel
def upward(
    graph: Graph,
    leaves: LeafArrays,
    block: Block,
    unobserved: Array,
    maximise: bool,
    values: Array,
    scratch: Array,
) -> None:
    """Fill `values`, of shape (n_inner_nodes, n_rows).

    A leaf whose cell is missing takes its entry of `unobserved`: zero to sum the column out, a
    log-mass to confine it to a region, or the log of its peak to maximise over it.
    """
    n_rows = values.shape[1]
    for u in range(len(graph.is_sum)):
        node = graph.node_start[u]
        if graph.is_sum[u]:
            if maximise:
                _maxima(graph, u, values)
            else:
                _sums(graph, u, values, scratch)
            continue
        for r in range(n_rows):
            values[node, r] = 0.0
        for i in range(graph.child_start[u], graph.child_start[u + 1]):
            child = graph.children[i]
            for r in range(n_rows):
                values[node, r] += values[child, r]
        for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
            leaf = graph.leaves[i]
            _add_leaf(leaves, leaf, block, unobserved[leaf], values, node)


@inline
def _add_leaf(
    leaves: LeafArrays, leaf: int, block: Block, unobserved: float, values: Array, node: int
) -> None:
    family, j, at = leaves.family[leaf], leaves.column[leaf], leaves.start[leaf]
    theta, n_rows = leaves.parameters, values.shape[1]
    if family == Family.BERNOULLI:
        log_zero, log_one = theta[at], theta[at + 1]
        for r in range(n_rows):
            x = block.x[j, r]
            value = log_zero if x == 0 else -np.inf
            value = log_one if x == 1 else value
            values[node, r] += unobserved if math.isnan(x) else value
    elif family == Family.FLAT_TABLE:
        for r in range(n_rows):
            value = theta[np.uint64(at + block.cell[j, r])] + block.log_shape[j, r]
            values[node, r] += unobserved if math.isnan(block.x[j, r]) else value
    elif family == Family.SLOPED_TABLE:
        for r in range(n_rows):
            cell = at + 2 * block.cell[j, r]
            lift = 1 + theta[np.uint64(cell + 1)] * block.position[j, r]
            value = theta[np.uint64(cell)] + block.log_shape[j, r] + log(lift)
            values[node, r] += unobserved if math.isnan(block.x[j, r]) else value
    elif family == Family.GAUSSIAN:
        mean, precision, log_peak = theta[at], theta[at + 1], theta[at + 2]
        for r in range(n_rows):
            z = (block.x[j, r] - mean) * precision
            values[node, r] += unobserved if math.isnan(z) else log_peak - 0.5 * z * z
    else:
        rate, log_rate = theta[at], theta[at + 1]
        for r in range(n_rows):
            x = block.x[j, r]
            value = x * log_rate - rate - block.log_factorial[j, r]
            values[node, r] += unobserved if math.isnan(x) else value


@inline
def mix_children(graph: Graph, u: int, values: Array, scratch: Array) -> tuple[Array, ...]:
    """Evaluate block `u` in the linear domain, scaled by its largest child.

    Returns views of `scratch`: the log of the scale, the scaled children and the scaled sums;
    and the weight matrix.
    """
    children = graph.children[graph.child_start[u] : graph.child_start[u + 1]]
    n_children, n_rows = len(children), values.shape[1]
    n_sums = graph.node_start[u + 1] - graph.node_start[u]
    weights = graph.weights[graph.weight_start[u] : graph.weight_start[u + 1]]
    weights = weights.reshape(n_sums, n_children)
    peak, scaled = scratch[0], scratch[1 : 1 + n_children]
    sums = scratch[1 + n_children : 1 + n_children + n_sums]
    for r in range(n_rows):
        peak[r] = _LOWEST
    for child in children:
        for r in range(n_rows):
            peak[r] = max(peak[r], values[child, r])
    for c, child in enumerate(children):
        for r in range(n_rows):
            scaled[c, r] = exp(values[child, r] - peak[r])
    if n_sums > 1:
        np.dot(weights, scaled, sums)
    else:
        for r in range(n_rows):
            sums[0, r] = 0.0
        for c in range(n_children):
            weight = weights[0, c]
            for r in range(n_rows):
                sums[0, r] += weight * scaled[c, r]
    return scratch[:1], scaled, sums, weights


@inline
def _sums(graph: Graph, u: int, values: Array, scratch: Array) -> None:
    peak, _, sums, _ = mix_children(graph, u, values, scratch)
    for s in range(len(sums)):
        node = graph.node_start[u] + s
        for r in range(values.shape[1]):
            values[node, r] = peak[0, r] + log(sums[s, r])


@inline
def _maxima(graph: Graph, u: int, values: Array) -> None:
    edge = graph.weight_start[u]
    for node in range(graph.node_start[u], graph.node_start[u + 1]):
        for r in range(values.shape[1]):
            values[node, r] = -np.inf
        for i in range(graph.child_start[u], graph.child_start[u + 1]):
            child, log_weight = graph.children[i], math.log(graph.weights[edge])
            edge += 1
            for r in range(values.shape[1]):
                values[node, r] = max(values[node, r], log_weight + values[child, r])
