from libc.stdint cimport int32_t, uint8_t

from skspn.circuit._views cimport GridsView


cdef class Block:
    cdef GridsView grids
    cdef Py_ssize_t n_columns, n_rows
    # Shapes are (n_columns, n_rows).
    cdef double[:, ::1] x  # NaN where missing
    cdef readonly int32_t[:, ::1] cell  # on the column's grid; one past the last where missing
    # The log-density within that cell; zero where missing.
    cdef readonly double[:, ::1] log_shape
    # From -1 to 1 across that cell, or x in a 0/1 column; zero where missing.
    cdef double[:, ::1] position
    # The marginal's mass of that cell, times its slope there; one where missing.
    cdef readonly double[:, ::1] marginal
    cdef double[:, ::1] log_marginal  # its log-density, after `take_log_marginals`
    cdef double[:, ::1] log_factorial
    cdef uint8_t[::1] has_missing  # (n_columns,)

    cdef void take_log_marginals(self) noexcept nogil


cdef inline bint has_grid(Block block, Py_ssize_t j) noexcept nogil:
    return block.grids.start[j + 1] > block.grids.start[j]
