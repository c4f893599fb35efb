"""The upward pass on probabilities instead of their logarithms, for circuits of table leaves.

It needs no ``exp`` or ``log``: a leaf is the mass of a cell, and the shape within the cell is the
same for all of a column's leaves, so it is applied once, at the root. Masses are at most one, so
whatever underflows on the way is negligible beside a root above `LEAST_ROOT`.
"""

import numpy as np

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t

from skspn._utils._blas cimport matmul, matrix
from skspn._utils._vector cimport add_scaled, copy, dot, fill, is_nan, log, row
from skspn.circuit._block cimport Block, has_grid
from skspn.circuit._views cimport (
    Family,
    GraphView,
    LeavesView,
    child_of,
    count_children,
    count_nodes,
    first_edge,
)

from skspn._utils import aligned
from skspn.circuit import _layout
from skspn.circuit._leaves import _compact

cdef double LEAST_ROOT = _layout.LEAST_ROOT
cdef const double[::1] LEVEL_RATIOS
LEVEL_RATIOS = _compact.LEVEL_RATIOS


def upward_linear(
    GraphView graph,
    const int64_t[::1] slots,
    LeavesView leaves,
    Block block,
    double[:, ::1] values,
    double[:, ::1] scratch,
):
    """Leave in the root's slot its log-value, or NaN where too much may have underflowed.

    `values` has shape (n_slots, n_rows), and the graph names its children by their slots.
    """
    cdef _LeafFactors factors = _LeafFactors(leaves, block)
    n_rows = block.n_rows
    with nogil:
        for u in range(len(graph.is_sum)):
            out, edge = row(values, slots[graph.node_start[u]]), graph.weight_start[u]
            n_sums, n_children = count_nodes(graph, u), count_children(graph, u)
            if n_sums > 1:
                for c in range(n_children):
                    copy(n_rows, row(values, child_of(graph, u, c)), row(scratch, c))
                matmul(
                    matrix(&graph.weights[edge], n_sums, n_children),
                    matrix(row(scratch, 0), n_children, n_rows),
                    matrix(out, n_sums, n_rows),
                )
            elif graph.is_sum[u]:
                fill(n_rows, 0, out)
                for c in range(n_children):
                    child = row(values, child_of(graph, u, c))
                    add_scaled(n_rows, graph.weights[edge + c], child, out)
            else:
                fill(n_rows, 1, out)
                for c in range(n_children):
                    child = row(values, child_of(graph, u, c))
                    for r in range(n_rows):
                        out[r] *= child[r]
                factors.multiply_all(graph, u, out)

        root = row(values, slots[len(slots) - 1])
        for r in range(n_rows):
            root[r] = log(root[r]) if root[r] >= LEAST_ROOT else NAN
        for j in range(block.n_columns):
            if has_grid(block, j):
                add_scaled(n_rows, 1, row(block.log_shape, j), root)


@cython.final
cdef class _LeafFactors:
    """Multiplies a product by the masses of its leaves."""

    cdef LeavesView leaves
    cdef Block block
    cdef double[:, ::1] equals  # in a 0/1 column j, row 2 j + v is 1 where x is v
    # A product's Bernoulli leaves, each of which is ``low + gain * equals[bit]``.
    cdef int64_t[::1] bits
    cdef double[::1] lows, gains

    def __init__(self, LeavesView leaves, Block block):
        self.leaves, self.block = leaves, block
        self.bits = np.empty(block.n_columns, np.int64)
        self.lows, self.gains = np.empty((2, block.n_columns))
        self.equals = aligned((2 * block.n_columns, block.n_rows))
        for j in range(block.n_columns):
            for r in range(block.n_rows):
                self.equals[2 * j, r], self.equals[2 * j + 1, r] = 1 - block.x[j, r], block.x[j, r]

    cdef void multiply_all(self, GraphView graph, Py_ssize_t u, double* out) noexcept nogil:
        cdef Py_ssize_t bit
        n = 0
        for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
            leaf = graph.leaves[i]
            if self.leaves.family[leaf] != Family.BERNOULLI:
                _multiply_table(self.leaves, leaf, self.block, out)
                continue
            j, at = self.leaves.column[leaf], self.leaves.start[leaf]
            of_zero, of_one = self.leaves.parameters[at], self.leaves.parameters[at + 1]
            # From the rarer value up to the likelier, so that a tiny mass keeps its digits.
            bit, low, gain = 2 * j + (of_one > of_zero), min(of_zero, of_one), abs(of_one - of_zero)
            if self.block.has_missing[j]:
                x = row(self.equals, bit)
                for r in range(self.block.n_rows):
                    out[r] *= 1.0 if is_nan(x[r]) else low + gain * x[r]
            else:
                self.bits[n], self.lows[n], self.gains[n] = bit, low, gain
                n += 1
        self.multiply_bernoullis(n, out)

    cdef void multiply_bernoullis(self, Py_ssize_t n, double* out) noexcept nogil:
        cdef (double*)[4] x
        cdef double[4] low, gain
        for first in range(0, n, 4):
            for k in range(4):
                x[k] = row(self.equals, self.bits[min(first + k, n - 1)])
                low[k] = self.lows[first + k] if first + k < n else 1.0
                gain[k] = self.gains[first + k] if first + k < n else 0.0
            for r in range(self.block.n_rows):
                one = (low[0] + gain[0] * x[0][r]) * (low[1] + gain[1] * x[1][r])
                other = (low[2] + gain[2] * x[2][r]) * (low[3] + gain[3] * x[3][r])
                out[r] *= one * other


cdef void _multiply_table(
    LeavesView leaves, Py_ssize_t leaf, Block block, double* out
) noexcept nogil:
    family, j, at = leaves.family[leaf], leaves.column[leaf], leaves.start[leaf]
    if family == Family.FLAT_TABLE:
        for r in range(block.n_rows):
            out[r] *= leaves.parameters[at + block.cell[j, r]]
    elif family == Family.SLOPED_TABLE:
        for r in range(block.n_rows):
            entry = at + 2 * block.cell[j, r]
            out[r] *= leaves.parameters[entry] + leaves.parameters[entry + 1] * block.position[j, r]
    else:
        scale, first = leaves.parameters[at], leaves.level_start[leaf]
        for r in range(block.n_rows):
            ratio = scale * LEVEL_RATIOS[leaves.levels[first + block.cell[j, r]]]
            mass = ratio * block.marginal[j, r]
            out[r] *= 1.0 if is_nan(block.x[j, r]) else mass


def evaluate_events(GraphView graph, double[:, ::1] factors):
    """In each row of `factors`, turn what the leaves give each node into its value.

    A sum whose scope has no condition stays at 1, and is skipped.
    """
    cdef bint is_reached
    cdef double[::1] below = np.empty(len(graph.children))
    with nogil:
        for event in range(len(factors)):
            for u in range(len(graph.is_sum)):
                n_children, product, is_reached = count_children(graph, u), 1.0, False
                for c in range(n_children):
                    below[c] = factors[event, child_of(graph, u, c)]
                    product *= below[c]
                    is_reached |= below[c] != 1
                if not graph.is_sum[u]:
                    factors[event, graph.node_start[u]] *= product
                elif is_reached:
                    for node in range(graph.node_start[u], graph.node_start[u + 1]):
                        weights = &graph.weights[first_edge(graph, node)]
                        factors[event, node] = dot(n_children, weights, &below[0])
