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
    cell: Array  # on the column's grid; one past the last where missing
    log_shape: Array  # the log-density within that cell; zero where missing
    position: Array  # from -1 to 1 across that cell, or x in a 0/1 column; zero where missing
    log_factorial: Array
    has_missing: Array  # (n_columns,)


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
    # Products are written out in this one function: numba counts references at every call.
    x, cell, log_shape, position, log_factorial, has_missing = block
    theta, n_rows = leaves.parameters, values.shape[1]
    bit, slope = np.zeros(len(graph.leaves) + 4, np.uint64), np.empty(len(graph.leaves) + 4)
    for u in range(len(graph.is_sum)):
        node = graph.node_start[u]
        first, edge = graph.child_start[u], graph.weight_start[u]
        if graph.is_sum[u] and maximise:
            _maxima(graph, u, values)
            continue
        if graph.weight_start[u + 1] - edge == 2 == graph.child_start[u + 1] - first:
            # One sum of two children, the commonest unit of a tree, needs one exponential.
            left, right = graph.children[first], graph.children[first + 1]
            p, q = graph.weights[edge], graph.weights[edge + 1]
            for r in range(n_rows):
                one, other = values[left, r], values[right, r]
                ratio = exp(-abs(one - other))
                scratch[0, r] = p + q * ratio if one > other else q + p * ratio
            for r in range(n_rows):
                values[node, r] = max(values[left, r], values[right, r]) + log(scratch[0, r])
            continue
        if graph.is_sum[u]:
            peak, _, sums = mix_children(graph, u, values, scratch)
            for s in range(graph.node_start[u + 1] - node):
                for r in range(n_rows):
                    values[node + s, r] = scratch[peak, r] + log(scratch[sums + s, r])
            continue

        # The log of a Bernoulli leaf is linear in x, so four of them share one loop.
        intercept, n_bits = 0.0, 0
        for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
            leaf = graph.leaves[i]
            if leaves.family[leaf] == Family.BERNOULLI:
                intercept += theta[leaves.start[leaf]]
                bit[n_bits], slope[n_bits] = leaves.column[leaf], theta[leaves.start[leaf] + 1]
                n_bits += 1
        for k in range(n_bits, n_bits + 3):
            bit[k], slope[k] = bit[0], 0.0
        for r in range(n_rows):
            values[node, r] = intercept
        for k in range(0, n_bits, 4):
            a, b, c, d = bit[k], bit[k + 1], bit[k + 2], bit[k + 3]
            p, q, v, w = slope[k], slope[k + 1], slope[k + 2], slope[k + 3]
            for r in range(n_rows):
                pair = p * position[a, r] + q * position[b, r]
                values[node, r] += pair + v * position[c, r] + w * position[d, r]

        for i in range(graph.child_start[u], graph.child_start[u + 1]):
            child = graph.children[i]
            for r in range(n_rows):
                values[node, r] += values[child, r]

        for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
            leaf = graph.leaves[i]
            j, at, blank = leaves.column[leaf], leaves.start[leaf], unobserved[leaf]
            if leaves.family[leaf] == Family.BERNOULLI:
                blank -= theta[at]
            elif leaves.family[leaf] == Family.FLAT_TABLE:
                for r in range(n_rows):
                    values[node, r] += theta[np.uint64(at + cell[j, r])] + log_shape[j, r]
            elif leaves.family[leaf] == Family.SLOPED_TABLE:
                for r in range(n_rows):
                    entry = np.uint64(at + 2 * cell[j, r])
                    values[node, r] += theta[entry] + log_shape[j, r]
                    scratch[0, r] = 1 + theta[entry + np.uint64(1)] * position[j, r]
                for r in range(n_rows):
                    values[node, r] += log(scratch[0, r])
            elif leaves.family[leaf] == Family.GAUSSIAN:
                mean, precision, log_peak = theta[at], theta[at + 1], theta[at + 2]
                for r in range(n_rows):
                    z = (x[j, r] - mean) * precision
                    values[node, r] += 0.0 if math.isnan(z) else log_peak - 0.5 * z * z
            else:
                rate, log_rate = theta[at], theta[at + 1]
                for r in range(n_rows):
                    log_mass = x[j, r] * log_rate - rate - log_factorial[j, r]
                    values[node, r] += 0.0 if math.isnan(x[j, r]) else log_mass
            if has_missing[j] and blank != 0:
                for r in range(n_rows):
                    values[node, r] += blank if math.isnan(x[j, r]) else 0.0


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
    edge = graph.weight_start[u]
    for node in range(graph.node_start[u], graph.node_start[u + 1]):
        for r in range(values.shape[1]):
            values[node, r] = -np.inf
        for i in range(graph.child_start[u], graph.child_start[u + 1]):
            child, log_weight = graph.children[i], math.log(graph.weights[edge])
            edge += 1
            for r in range(values.shape[1]):
                values[node, r] = max(values[node, r], log_weight + values[child, r])
