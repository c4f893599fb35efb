"""The sufficient statistics of a graph's leaves, from the flows of a block of rows."""

import numpy as np

from libc.stdint cimport int64_t

from skspn._utils._vector cimport is_nan
from skspn.circuit._block cimport Block
from skspn.circuit._views cimport Family, GraphView, LeavesView

# A share of a row that vanishes when it is added to the row. In a tree, most flows are below it.
cdef const double NEGLIGIBLE = 1e-18


def add_leaf_statistics(
    GraphView graph,
    LeavesView leaves,
    Block block,
    const double[:, ::1] flows,
    const int64_t[::1] start,
    double[::1] totals,
):
    """Add to ``totals[start[leaf]:]`` each leaf's counts by cell, or its weight and moments.

    A Gaussian's moments are in its own standard units. Missing cells add nothing.
    """
    cdef Py_ssize_t n
    cdef double zeros, ones
    cdef int64_t[::1] rows = np.empty(block.n_rows + 1, np.int64)
    cdef double[::1] shares = np.empty(block.n_rows + 1)
    with nogil:
        for u in range(len(graph.is_sum)):
            if graph.leaf_start[u] == graph.leaf_start[u + 1]:
                continue
            node, n = graph.node_start[u], 0
            for r in range(block.n_rows):
                rows[n], shares[n] = r, flows[node, r]
                n += flows[node, r] > NEGLIGIBLE * flows[len(flows) - 1, r]
            for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
                leaf = graph.leaves[i]
                family, j, at = leaves.family[leaf], leaves.column[leaf], start[leaf]
                if family in (Family.FLAT_TABLE, Family.SLOPED_TABLE, Family.COMPACT_TABLE):
                    for k in range(n):
                        if not is_nan(block.x[j, rows[k]]):
                            totals[at + block.cell[j, rows[k]]] += shares[k]
                elif family == Family.BERNOULLI:
                    zeros, ones = 0.0, 0.0
                    for k in range(n):
                        zeros += shares[k] * (block.x[j, rows[k]] == 0)
                        ones += shares[k] * (block.x[j, rows[k]] == 1)
                    totals[at] += zeros
                    totals[at + 1] += ones
                elif family != Family.UNCOMPILED:
                    shift, scale = 0.0, 1.0
                    if family == Family.GAUSSIAN:
                        shift = leaves.parameters[leaves.start[leaf]]
                        scale = leaves.parameters[leaves.start[leaf] + 1]
                    for k in range(n):
                        z = (block.x[j, rows[k]] - shift) * scale
                        if not is_nan(z):
                            totals[at] += shares[k]
                            totals[at + 1] += shares[k] * z
                            if family == Family.GAUSSIAN:
                                totals[at + 2] += shares[k] * z * z
