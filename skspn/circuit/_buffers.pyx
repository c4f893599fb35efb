"""Where a pass keeps each node's values, so that one that wants only the root stays in cache."""

import numpy as np

from libc.stdint cimport int64_t

from skspn.circuit._views cimport GraphView, child_of, count_children, count_nodes


def recycled_buffers(GraphView graph):
    """Give each node a row, reusing those of units that no later unit reads.

    The nodes of a unit stay side by side. A tree needs about as many rows as it is deep.
    """
    n_units, n_buffers = len(graph.is_sum), 0
    cdef int64_t[::1] buffers = np.empty(len(graph.unit), np.int64)
    cdef int64_t[::1] last_reader = np.full(n_units, n_units)
    # For each size, a linked list of the units whose rows are free.
    cdef int64_t[::1] free = np.full(len(graph.unit) + 1, -1), next_free = np.full(n_units, -1)
    with nogil:
        for u in range(n_units):
            for c in range(count_children(graph, u)):
                last_reader[graph.unit[child_of(graph, u, c)]] = u
        for u in range(n_units):
            size, first = count_nodes(graph, u), n_buffers
            if free[size] >= 0:
                first = buffers[graph.node_start[free[size]]]
                free[size] = next_free[free[size]]
            n_buffers = max(n_buffers, first + size)
            for k in range(size):
                buffers[graph.node_start[u] + k] = first + k
            for c in range(count_children(graph, u)):
                read = graph.unit[child_of(graph, u, c)]
                if last_reader[read] == u:
                    next_free[read], last_reader[read] = free[count_nodes(graph, read)], n_units
                    free[count_nodes(graph, read)] = read
    return np.asarray(buffers)
