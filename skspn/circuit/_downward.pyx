"""The downward passes: flows through every node, or one path for each row."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from skspn._utils._matmul cimport matmul, matrix, transpose
from skspn._utils._runtime cimport spend
from skspn._utils._splitmix cimport uniform
from skspn._utils._vector cimport add_product, add_scaled, dot, exp, row
from skspn.circuit._upward cimport SCALED, mix_children
from skspn.circuit._views cimport GraphView, child_of, count_children, count_nodes, first_edge


def downward(
    GraphView graph,
    const double[:, ::1] values,
    double[:, ::1] flows,
    double[:, ::1] scratch,
    double[::1] edge_flows,
):
    """Spread the root's flow, which is the last row of `flows` and the only one not zero.

    From a root flow of one, a node's flow is the posterior probability that it produced the row.
    Unless `edge_flows` is empty, the flow along each sum's edges is added to it.
    """
    cdef double[::1] totals = np.empty(len(edge_flows))
    n_rows = values.shape[1]
    with nogil:
        for u in reversed(range(len(graph.is_sum))):
            node, edge = graph.node_start[u], graph.weight_start[u]
            n_sums, n_children = count_nodes(graph, u), count_children(graph, u)
            if not graph.is_sum[u]:
                for c in range(n_children):
                    add_scaled(n_rows, 1, row(flows, node), row(flows, child_of(graph, u, c)))
                continue

            # The flow from sum s to child c is weights[s, c] * scaled[c] * ratio[s].
            mix_children(graph, u, values, scratch)
            for s in range(n_sums):
                flow, ratio = row(flows, node + s), row(scratch, SCALED + n_children + s)
                for r in range(n_rows):
                    share = flow[r] / ratio[r]
                    ratio[r] = share if ratio[r] > 0 else 0.0
            ratio = row(scratch, SCALED + n_children)
            if n_sums == 1:  # as all over a tree, where a matrix product would have only one row
                for c in range(n_children):
                    scaled, flow = row(scratch, SCALED + c), row(flows, child_of(graph, u, c))
                    weight = graph.weights[edge + c]
                    for r in range(n_rows):
                        flow[r] += weight * scaled[r] * ratio[r]
                    if len(edge_flows):
                        edge_flows[edge + c] += weight * dot(n_rows, scaled, ratio)
                continue

            pulls = SCALED + n_children + n_sums
            ratios = matrix(ratio, n_sums, n_rows)
            weights = matrix(&graph.weights[edge], n_sums, n_children)
            matmul(transpose(weights), ratios, matrix(row(scratch, pulls), n_children, n_rows))
            for c in range(n_children):
                flow = row(flows, child_of(graph, u, c))
                add_product(n_rows, row(scratch, SCALED + c), row(scratch, pulls + c), flow)
            if len(edge_flows):
                children = matrix(row(scratch, SCALED), n_children, n_rows)
                matmul(ratios, transpose(children), matrix(&totals[0], n_sums, n_children))
                for k in range(n_sums * n_children):
                    edge_flows[edge + k] += graph.weights[edge + k] * totals[k]


def descend(
    GraphView graph,
    const int64_t[::1] leaf_column,
    const double[:, ::1] values,
    const uint64_t[:] keys,
    bint maximise,
    int64_t[:, ::1] chosen,
):
    """Follow one child of each sum from the root, and note in `chosen` each column's leaf.

    The child is the best one, or is drawn from its posterior with the row's entry of `keys`.
    `chosen` has shape (n_paths, n_columns). If `values` has one row, all paths share it.
    """
    # Pending nodes have disjoint scopes.
    cdef int64_t[::1] stack = np.empty(chosen.shape[1] + 1, np.int64)
    cdef double[::1] odds = np.empty(len(graph.children))
    cdef int64_t work = 0
    with nogil:
        for path in range(len(chosen)):
            r = min(path, values.shape[1] - 1)
            stack[0], size = len(graph.unit) - 1, 1
            while size:
                size -= 1
                node = stack[size]
                u = graph.unit[node]
                n_children = count_children(graph, u)
                spend(&work, 10 * (1 + n_children))
                if not graph.is_sum[u]:
                    for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
                        chosen[path, leaf_column[graph.leaves[i]]] = graph.leaves[i]
                    for c in range(n_children):
                        stack[size + c] = child_of(graph, u, c)
                    size += n_children
                    continue
                edge, peak = first_edge(graph, node), -INFINITY
                for c in range(n_children):
                    odds[c] = values[child_of(graph, u, c), r]
                    peak = max(peak, odds[c])
                for c in range(n_children):
                    odds[c] = graph.weights[edge + c] * exp(odds[c] - peak)
                if maximise:
                    pick = _best(odds, n_children)
                else:
                    pick = _draw(odds, n_children, uniform(keys[path], node))
                stack[size] = child_of(graph, u, pick)
                size += 1


cdef inline Py_ssize_t _best(double[::1] odds, Py_ssize_t n) noexcept nogil:
    best = 0
    for c in range(1, n):
        if odds[c] > odds[best]:
            best = c
    return best


cdef inline Py_ssize_t _draw(double[::1] odds, Py_ssize_t n, double luck) noexcept nogil:
    for c in range(1, n):
        odds[c] += odds[c - 1]
    pick = 0
    while pick < n - 1 and odds[pick] <= luck * odds[n - 1]:
        pick += 1
    return pick
