# The named tuples of `_layout.py` and `_routing.py`, which say what each array holds.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from skspn._utils._runtime cimport View


cpdef enum Family:
    BERNOULLI = 0
    FLAT_TABLE = 1
    SLOPED_TABLE = 2
    GAUSSIAN = 3
    POISSON = 4
    COMPACT_TABLE = 5
    UNCOMPILED = 6  # by the family's own `log_density`


cdef class GraphView(View):
    cdef public const uint8_t[::1] is_sum
    cdef public const int64_t[::1] node_start, child_start, weight_start, leaf_start
    cdef public const int64_t[::1] children, leaves, unit, owner
    cdef public const double[::1] weights


cdef class LeavesView(View):
    cdef public const int64_t[::1] family, column, start, level_start
    cdef public const double[::1] parameters
    cdef public const uint8_t[::1] levels


cdef class GridsView(View):
    cdef public const int64_t[::1] start
    cdef public const double[::1] lo, hi, origin, decay, stretch, log_height, mass, tilt
    cdef public const uint8_t[::1] has_poisson


cdef class ForestView(View):
    cdef public const int64_t[::1] roots
    cdef public const int32_t[::1] column, child, start
    cdef public const uint16_t[::1] low, high, first, last
    cdef public const double[::1] weights
    cdef public const float[::1] share


cdef class QueryView(View):
    cdef public const int64_t[::1] offset
    cdef public const double[::1] marginal, allowed
    cdef public const uint8_t[::1] is_confined
    cdef public const double[:, ::1] log_peaks


cdef inline Py_ssize_t count_nodes(GraphView graph, Py_ssize_t u) noexcept nogil:
    return graph.node_start[u + 1] - graph.node_start[u]


cdef inline Py_ssize_t count_children(GraphView graph, Py_ssize_t u) noexcept nogil:
    return graph.child_start[u + 1] - graph.child_start[u]


cdef inline Py_ssize_t child_of(GraphView graph, Py_ssize_t u, Py_ssize_t c) noexcept nogil:
    return graph.children[graph.child_start[u] + c]


cdef inline Py_ssize_t first_edge(GraphView graph, Py_ssize_t node) noexcept nogil:
    """Return where a sum's weights begin."""
    u = graph.unit[node]
    return graph.weight_start[u] + (node - graph.node_start[u]) * count_children(graph, u)
