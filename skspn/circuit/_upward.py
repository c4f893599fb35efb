"""The upward pass: the log-value of every node for a block of rows.

Rows are the last axis of every array and the innermost loop, so that the loops vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, inline, kernel
from skspn.circuit._layout import Graph, GridArrays, LeafArrays
from skspn.circuit._leaves import Family
from skspn.circuit._leaves._compact import LEVEL_STEP
from skspn.circuit._vector_math import exp, log

_LOWEST = -np.finfo(np.float64).max


class Block(NamedTuple):
    """A block of rows and what all leaves of a column share. Shapes are (n_columns, n_rows)."""

    x: Array  # NaN where missing
    cell: Array  # on the column's grid; one past the last where missing
    log_shape: Array  # the log-density within that cell; zero where missing
    position: Array  # from -1 to 1 across that cell, or x in a 0/1 column; zero where missing
    marginal: Array  # the marginal's mass of that cell, times its slope there; one where missing
    log_factorial: Array
    has_missing: Array  # (n_columns,)


def empty_block(n_columns: int, n_rows: int) -> Block:
    """Return a block for `load` to fill."""
    x, log_shape, position, marginal, log_factorial = np.ones((5, n_columns, n_rows))
    cell, has_missing = np.empty(x.shape, np.int32), np.empty(n_columns, bool)
    return Block(x, cell, log_shape, position, marginal, log_factorial, has_missing)


@kernel
def load(grids: GridArrays, rows: Array, block: Block) -> None:
    """Fill `block` from `rows`, of shape (n_rows, n_columns)."""
    n_columns, n_rows = block.x.shape
    for j in range(n_columns):
        has_missing = False
        for r in range(n_rows):
            block.x[j, r] = rows[r, j]
        for r in range(n_rows):
            has_missing |= math.isnan(block.x[j, r])
            block.position[j, r] = 0.0 if math.isnan(block.x[j, r]) else block.x[j, r]
        block.has_missing[j] = has_missing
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
                c += half * (grids.lo[c + half] <= x)
                remaining -= half
            offset, inside = x - grids.origin[c], grids.lo[c] <= x <= grids.hi[c]
            outside = 0.0 if math.isnan(x) else -np.inf
            block.cell[j, r] = c - first if inside else n_cells
            block.log_shape[j, r] = (
                grids.log_height[c] - grids.decay[c] * offset if inside else outside
            )
            block.position[j, r] = offset * grids.stretch[c] if inside else 0.0
            lift = 1 + grids.tilt[c] * block.position[j, r]
            block.marginal[j, r] = grids.mass[c] * lift if inside else 1.0


@kernel
def upward(
    graph: Graph,
    slots: Array,
    leaves: LeafArrays,
    block: Block,
    uncompiled: Array,
    unobserved: Array,
    maximise: bool,
    values: Array,
    scratch: Array,
) -> None:
    """Fill `values`, of shape (n_slots, n_rows); the graph names its children by their slots.

    A leaf whose cell is missing takes its entry of `unobserved`: zero to sum the column out, a
    log-mass to confine it to some values, or the log of its peak to maximise over it. To
    `maximise`, the graph must hold the logarithms of its weights. Unless it is empty, `uncompiled`
    has for each node the log-density of its leaves that have no formula here.
    """
    # Helpers get single arrays: numba would count a reference to each array of a tuple.
    x, cell, log_shape, position, marginal, log_factorial, has_missing = block
    theta, levels, n_rows = leaves.parameters, leaves.levels, values.shape[1]
    log_marginal = np.empty(x.shape)
    for j in range(len(x) if len(levels) > 1 else 0):
        for r in range(n_rows):
            log_marginal[j, r] = log(marginal[j, r]) + log_shape[j, r]
    bits, slopes = np.zeros(len(graph.leaves) + 4, np.uint64), np.empty(len(graph.leaves) + 4)
    for u in range(len(graph.is_sum)):
        node, first, edge = slots[graph.node_start[u]], graph.child_start[u], graph.weight_start[u]
        n_children = graph.child_start[u + 1] - first
        if graph.is_sum[u]:
            if maximise:
                _maxima(graph, u, values)
            elif n_children == 2 == graph.weight_start[u + 1] - edge:
                left, right = graph.children[first], graph.children[first + 1]
                _sum_two(
                    values, node, left, right, graph.weights[edge], graph.weights[edge + 1], scratch
                )
            else:
                peak, _, sums = mix_children(graph, u, values, scratch)
                for s in range(graph.node_start[u + 1] - graph.node_start[u]):
                    for r in range(n_rows):
                        values[node + s, r] = scratch[peak, r] + log(scratch[sums + s, r])
            continue

        for r in range(n_rows):
            values[node, r] = 0.0
        for r in range(n_rows if len(uncompiled) else 0):
            values[node, r] = uncompiled[graph.node_start[u], r]
        for i in range(first, first + n_children):
            child = graph.children[i]
            for r in range(n_rows):
                values[node, r] += values[child, r]
        intercept, n_bits = 0.0, 0
        for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
            leaf = graph.leaves[i]
            family, j, at = leaves.family[leaf], leaves.column[leaf], leaves.start[leaf]
            blank = unobserved[leaf]
            if family == Family.BERNOULLI:
                intercept, blank = intercept + theta[at], blank - theta[at]
                bits[n_bits], slopes[n_bits] = j, theta[at + 1]
                n_bits += 1
            elif family == Family.FLAT_TABLE:
                _add_flat_table(values, node, theta, at, cell, log_shape, j)
            elif family == Family.SLOPED_TABLE:
                _add_sloped_table(values, node, theta, at, cell, log_shape, position, j, scratch)
            elif family == Family.COMPACT_TABLE:
                steps = levels[leaves.level_start[leaf] :]
                _add_compact_table(values, node, theta[at], steps, x, cell, log_marginal, j)
            elif family == Family.GAUSSIAN:
                _add_gaussian(values, node, theta[at], theta[at + 1], theta[at + 2], x, j)
            elif family == Family.POISSON:
                _add_poisson(values, node, theta[at], theta[at + 1], x, log_factorial, j)
            if has_missing[j] and blank != 0:
                for r in range(n_rows):
                    values[node, r] += blank if math.isnan(x[j, r]) else 0.0
        _add_bernoullis(values, node, intercept, slopes, bits, n_bits, position)


@inline
def _sum_two(
    values: Array, node: int, left: int, right: int, p: float, q: float, scratch: Array
) -> None:
    """Evaluate a sum of two children, the commonest unit of a tree, with one exponential."""
    for r in range(values.shape[1]):
        one, other = values[left, r], values[right, r]
        ratio = exp(-abs(one - other))
        scratch[0, r] = p + q * ratio if one > other else q + p * ratio
    for r in range(values.shape[1]):
        values[node, r] = max(values[left, r], values[right, r]) + log(scratch[0, r])


@inline
def mix_children(graph: Graph, u: int, values: Array, scratch: Array) -> tuple[int, int, int]:
    """Evaluate block `u` in the linear domain, scaled by its largest child.

    Returns where in `scratch` to find the log of the scale, the scaled children and their sums.
    """
    first, edge, n_rows = graph.child_start[u], graph.weight_start[u], values.shape[1]
    n_children = graph.child_start[u + 1] - first
    n_sums = graph.node_start[u + 1] - graph.node_start[u]
    peak, scaled, sums = 0, 1, 1 + n_children
    for r in range(n_rows):
        scratch[peak, r], scratch[sums, r] = _LOWEST, 0.0
    for c in range(n_children):
        child = graph.children[first + c]
        for r in range(n_rows):
            scratch[peak, r] = max(scratch[peak, r], values[child, r])
    for c in range(n_children):
        child = graph.children[first + c]
        for r in range(n_rows):
            scratch[scaled + c, r] = exp(values[child, r] - scratch[peak, r])
    if n_sums > 1:
        weights = graph.weights[edge : edge + n_sums * n_children].reshape(n_sums, n_children)
        np.dot(weights, scratch[scaled:sums], scratch[sums : sums + n_sums])
    else:
        for c in range(n_children):
            weight = graph.weights[edge + c]
            for r in range(n_rows):
                scratch[sums, r] += weight * scratch[scaled + c, r]
    return peak, scaled, sums


@inline
def _maxima(graph: Graph, u: int, values: Array) -> None:
    """Evaluate block `u` by max-product, four children to a loop. Each node is its own slot."""
    children, log_weights = graph.children, graph.weights
    first, n_children = graph.child_start[u], graph.child_start[u + 1] - graph.child_start[u]
    for node in range(graph.node_start[u], graph.node_start[u + 1]):
        edge = graph.weight_start[u] + (node - graph.node_start[u]) * n_children
        for r in range(values.shape[1]):
            values[node, r] = -np.inf
        for i in range(0, n_children, 4):
            j, k, m = (
                min(i + 1, n_children - 1),
                min(i + 2, n_children - 1),
                min(i + 3, n_children - 1),
            )
            a, b, c, d = (
                children[first + i],
                children[first + j],
                children[first + k],
                children[first + m],
            )
            p, q, v, w = (
                log_weights[edge + i],
                log_weights[edge + j],
                log_weights[edge + k],
                log_weights[edge + m],
            )
            for r in range(values.shape[1]):
                best = max(
                    max(p + values[a, r], q + values[b, r]), max(v + values[c, r], w + values[d, r])
                )
                values[node, r] = max(values[node, r], best)


# Each of these adds leaves' log-values to their product, and zero for a missing cell.


@inline
def _add_bernoullis(
    values: Array, node: int, intercept: float, slopes: Array, bits: Array, n: int, x: Array
) -> None:
    """Add ``intercept + sum(slopes * x[bits])``, four terms to a loop; a missing x is zero."""
    for k in range(n, n + 3):
        bits[k], slopes[k] = bits[0], 0.0
    for k in range(0, n, 4):
        a, b, c, d = bits[k], bits[k + 1], bits[k + 2], bits[k + 3]
        p, q, v, w = slopes[k], slopes[k + 1], slopes[k + 2], slopes[k + 3]
        constant = intercept if k == 0 else 0.0
        for r in range(values.shape[1]):
            values[node, r] += constant + p * x[a, r] + q * x[b, r] + v * x[c, r] + w * x[d, r]


@inline
def _add_flat_table(
    values: Array, node: int, theta: Array, at: int, cell: Array, log_shape: Array, j: int
) -> None:
    for r in range(values.shape[1]):
        values[node, r] += theta[np.uint64(at + cell[j, r])] + log_shape[j, r]


@inline
def _add_sloped_table(
    values: Array,
    node: int,
    theta: Array,
    at: int,
    cell: Array,
    log_shape: Array,
    position: Array,
    j: int,
    scratch: Array,
) -> None:
    for r in range(values.shape[1]):
        entry = np.uint64(at + 2 * cell[j, r])
        values[node, r] += theta[entry] + log_shape[j, r]
        scratch[0, r] = 1 + theta[entry + np.uint64(1)] * position[j, r]
    for r in range(values.shape[1]):
        values[node, r] += log(scratch[0, r])


@inline
def _add_compact_table(
    values: Array,
    node: int,
    log_scale: float,
    levels: Array,
    x: Array,
    cell: Array,
    log_marginal: Array,
    j: int,
) -> None:
    for r in range(values.shape[1]):
        log_ratio = log_scale - LEVEL_STEP * levels[np.uint64(cell[j, r])]
        values[node, r] += 0.0 if math.isnan(x[j, r]) else log_ratio + log_marginal[j, r]


@inline
def _add_gaussian(
    values: Array, node: int, mean: float, inverse_std: float, log_peak: float, x: Array, j: int
) -> None:
    for r in range(values.shape[1]):
        z = (x[j, r] - mean) * inverse_std
        values[node, r] += 0.0 if math.isnan(z) else log_peak - 0.5 * z * z


@inline
def _add_poisson(
    values: Array, node: int, rate: float, log_rate: float, x: Array, log_factorial: Array, j: int
) -> None:
    for r in range(values.shape[1]):
        log_mass = x[j, r] * log_rate - rate - log_factorial[j, r]
        values[node, r] += 0.0 if math.isnan(x[j, r]) else log_mass
