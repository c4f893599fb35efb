"""The upward pass on probabilities instead of their logarithms, for circuits of table leaves.

It needs no ``exp`` or ``log``: a leaf is the mass of a cell, and the shape within the cell is the
same for all of a column's leaves, so it is applied once, at the root. Masses are at most one, so
whatever underflows on the way is negligible beside a root above `LEAST_ROOT`.
"""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int64_t

from skspn._utils._matmul cimport matmul, matrix
from skspn._utils._terms cimport Terms, append, write_product, write_sum
from skspn._utils._vector cimport add_scaled, copy, dot, is_nan, log, row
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

from skspn.circuit import _layout
from skspn.circuit._leaves import _compact

cdef double LEAST_ROOT = _layout.LEAST_ROOT
# As ``p0 + (p1 - p0) * x``, a smaller mass of a 1 would keep fewer than eleven digits.
cdef const double LEAST_AFFINE = 1e-5
cdef const double[::1] LEVEL_RATIOS
LEVEL_RATIOS = _compact.LEVEL_RATIOS


def upward_linear(
    GraphView graph,
    const int64_t[::1] buffers,
    LeavesView leaves,
    Block block,
    double[:, ::1] values,
    double[:, ::1] scratch,
):
    """Leave in the root's buffer its log-value, or NaN where too much may have underflowed.

    `values` has shape (n_buffers, n_rows), and the graph names its children by their buffers.
    """
    cdef Terms terms = Terms(len(scratch) + block.n_columns)
    n_rows = block.n_rows
    with nogil:
        for u in range(len(graph.is_sum)):
            out, edge = row(values, buffers[graph.node_start[u]]), graph.weight_start[u]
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
                for c in range(n_children):
                    append(terms, 0, graph.weights[edge + c], row(values, child_of(graph, u, c)))
                write_sum(terms, 0, n_rows, out)
            else:
                for c in range(n_children):
                    append(terms, 0, 1, row(values, child_of(graph, u, c)))
                _multiply(graph, u, leaves, block, terms, out)

        root = row(values, buffers[len(buffers) - 1])
        for r in range(n_rows):
            root[r] = log(root[r]) if root[r] >= LEAST_ROOT else NAN
        for j in range(block.n_columns):
            if has_grid(block, j):
                add_scaled(n_rows, 1, row(block.log_shape, j), root)


cdef void _multiply(
    GraphView graph, Py_ssize_t u, LeavesView leaves, Block block, Terms terms, double* out
) noexcept nogil:
    """Write the product of the `terms` and the masses of a unit's leaves."""
    first, stop, n_children = graph.leaf_start[u], graph.leaf_start[u + 1], terms.n
    for i in range(first, stop):
        leaf = graph.leaves[i]
        if _is_affine(leaves, leaf, block):
            of_zero = leaves.parameters[leaves.start[leaf]]
            of_one = leaves.parameters[leaves.start[leaf] + 1]
            append(terms, of_zero, of_one - of_zero, row(block.x, leaves.column[leaf]))
    n_others = stop - first - (terms.n - n_children)
    write_product(terms, block.n_rows, out)
    for i in range(first, stop if n_others else first):
        if not _is_affine(leaves, graph.leaves[i], block):
            _multiply_table(leaves, graph.leaves[i], block, out)


cdef inline bint _is_affine(LeavesView leaves, Py_ssize_t leaf, Block block) noexcept nogil:
    return (
        leaves.family[leaf] == Family.BERNOULLI
        and not block.has_missing[leaves.column[leaf]]
        and leaves.parameters[leaves.start[leaf] + 1] > LEAST_AFFINE
    )


cdef void _multiply_table(
    LeavesView leaves, Py_ssize_t leaf, Block block, double* restrict out
) noexcept nogil:
    family, j, at = leaves.family[leaf], leaves.column[leaf], leaves.start[leaf]
    if family == Family.BERNOULLI:
        x, of_zero, of_one = row(block.x, j), leaves.parameters[at], leaves.parameters[at + 1]
        for r in range(block.n_rows):
            out[r] *= of_one if x[r] == 1 else of_zero if x[r] == 0 else 1.0
    elif family == Family.FLAT_TABLE:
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
