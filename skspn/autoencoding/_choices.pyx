"""The choices of the max-product circuit: which child of each sum is best.

`values` and `codes` have shape (n_inner_nodes, n_rows). A code is a child's position, or -1.
The graph holds the logarithms of its weights.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

from skspn._utils._vector cimport is_nan
from skspn.circuit._views cimport GraphView, child_of, count_children, first_edge


cdef inline bint _reaches(double value, double best) noexcept nogil:
    """Compare with room for rounding, so that a tie stays one after activations are rescaled."""
    return value >= best - 1e-9 * (1 + abs(best))


def standardise(
    const double[:, ::1] values,
    const int64_t[:] picked,
    const double[:, :] scaling,
    double impossible,
    double[:, :] out,
):
    """Write ``(values[picked] - offset) / scale``, with `impossible` for minus infinity."""
    with nogil:
        for k in range(len(picked)):
            node, offset, factor = picked[k], scaling[0, k], 1 / scaling[1, k]
            for r in range(values.shape[1]):
                value = values[node, r]
                out[k, r] = ((value if value > -INFINITY else impossible) - offset) * factor


def choose_everywhere(GraphView graph, const double[:, ::1] values, int32_t[:, ::1] codes):
    """Give every sum its first best child, from the `values` of an upward pass."""
    with nogil:
        for node in range(len(graph.unit)):
            u = graph.unit[node]
            for c in reversed(range(count_children(graph, u) if graph.is_sum[u] else 0)):
                child = child_of(graph, u, c)
                log_weight = graph.weights[first_edge(graph, node) + c]
                for r in range(values.shape[1]):
                    is_best = _reaches(log_weight + values[child, r], values[node, r])
                    codes[node, r] = <int32_t>c if is_best else codes[node, r]


def choose_on_path(GraphView graph, const double[:, ::1] values, int32_t[:, ::1] codes):
    """Give a code only to the sums of each row's induced tree, and leave the others alone."""
    cdef int64_t[::1] stack = np.empty(len(graph.unit), np.int64)
    with nogil:
        for r in range(values.shape[1]):
            stack[0], size = len(graph.unit) - 1, 1
            while size:
                size -= 1
                node = stack[size]
                u = graph.unit[node]
                first, stop = 0, count_children(graph, u)
                if graph.is_sum[u]:
                    edge = first_edge(graph, node)
                    while first < stop - 1:
                        term = graph.weights[edge + first] + values[child_of(graph, u, first), r]
                        if _reaches(term, values[node, r]):
                            break
                        first += 1
                    codes[node, r], stop = first, first + 1
                for c in range(first, stop):
                    stack[size] = child_of(graph, u, c)
                    size += 1


def complete(
    GraphView graph,
    const double[:, ::1] given,
    const double[:, ::1] own_leaves,
    int32_t[:, ::1] codes,
    double reward,
):
    """Give a code to every sum without one, by max-product from what is known below it.

    `given` holds the known activations, and NaN for the rest. `own_leaves` holds each product's
    term for its leaves. A branch gains `reward` for each known code on it.
    """
    cdef bint explained
    cdef double[:, ::1] values = np.empty_like(given)
    cdef double[::1] terms = np.empty(len(graph.children))
    cdef double value, best_known
    with nogil:
        for node in range(len(graph.unit)):
            u = graph.unit[node]
            n_children, edge = count_children(graph, u), first_edge(graph, node)
            for r in range(given.shape[1]):
                if not graph.is_sum[u]:
                    value = own_leaves[node, r]
                    for c in range(n_children):
                        value += values[child_of(graph, u, c), r]
                elif codes[node, r] >= 0:
                    c = codes[node, r]
                    value = graph.weights[edge + c] + values[child_of(graph, u, c), r] + reward
                else:
                    value = best_known = -INFINITY
                    for c in range(n_children):
                        terms[c] = graph.weights[edge + c] + values[child_of(graph, u, c), r]
                        value = max(value, terms[c])
                        if not is_nan(given[child_of(graph, u, c), r]):
                            best_known = max(best_known, terms[c])
                    # A filled value is only a bound, so it yields to a child that explains the sum.
                    explained = best_known > -INFINITY and _reaches(best_known, given[node, r])
                    value = best_known if explained else value
                    for c in reversed(range(n_children)):
                        filled = is_nan(given[child_of(graph, u, c), r])
                        if _reaches(terms[c], value) and not (explained and filled):
                            codes[node, r] = c
                values[node, r] = value if is_nan(given[node, r]) else given[node, r]


def share_out(
    GraphView graph, const int32_t[:, ::1] codes, is_decided, const uint8_t[:, ::1] is_known
):
    """Return each node's flow. This graph holds the weights themselves.

    A sum follows its code if it `is_decided` or has a node below it that `is_known`. Nothing tells
    the others' children apart, and they share the flow by their weights.
    """
    cdef uint8_t[:, ::1] decided = is_decided.copy()
    cdef double[:, ::1] flows = np.zeros(is_decided.shape)
    n_rows = codes.shape[1]
    flows[len(flows) - 1, :] = 1
    with nogil:
        for node in range(len(graph.unit)):
            for c in range(count_children(graph, graph.unit[node])):
                child = child_of(graph, graph.unit[node], c)
                for r in range(n_rows):
                    decided[node, r] |= decided[child, r] | is_known[child, r]
        for node in reversed(range(len(graph.unit))):
            u = graph.unit[node]
            for c in range(count_children(graph, u)):
                child = child_of(graph, u, c)
                weight = graph.weights[first_edge(graph, node) + c] if graph.is_sum[u] else 1.0
                for r in range(n_rows):
                    share = weight
                    if graph.is_sum[u] and decided[node, r]:
                        share = 1.0 if codes[node, r] == c else 0.0
                    flows[child, r] += share * flows[node, r]
    return np.asarray(flows)


def follow(
    GraphView graph,
    const int64_t[::1] leaf_column,
    const int32_t[:, ::1] codes,
    const int64_t[:] tops,
    int64_t[:, ::1] chosen,
):
    """Follow the codes down from each node of `tops`, and note in `chosen` each column's leaf.

    If `codes` has one row, all paths share it.
    """
    # Pending nodes have disjoint scopes.
    cdef int64_t[::1] stack = np.empty(chosen.shape[1] + 1, np.int64)
    with nogil:
        for path in range(len(tops)):
            stack[0], size = tops[path], 1
            while size:
                size -= 1
                node = stack[size]
                u = graph.unit[node]
                first, stop = 0, count_children(graph, u)
                if graph.is_sum[u]:
                    first = codes[node, min(path, codes.shape[1] - 1)]
                    stop = first + 1
                for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
                    chosen[path, leaf_column[graph.leaves[i]]] = graph.leaves[i]
                for c in range(first, stop):
                    stack[size] = child_of(graph, u, c)
                    size += 1
