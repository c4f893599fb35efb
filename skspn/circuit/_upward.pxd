from skspn.circuit._views cimport GraphView


cdef enum:
    # The rows of `scratch` after `mix_children`. The sums follow the last scaled child.
    PEAK = 0
    SCALED = 1


cdef void mix_children(
    GraphView graph, Py_ssize_t u, const double[:, ::1] values, double[:, ::1] scratch
) noexcept nogil
