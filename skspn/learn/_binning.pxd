from libc.stdint cimport int64_t, uint8_t, uint16_t

from skspn._utils._runtime cimport View

cpdef enum:
    MISSING_BIN = 255
    MAX_BINS = 32


cdef class DataView(View):
    cdef public const double[:, ::1] values
    cdef public const uint16_t[:, ::1] cells
    cdef public const int64_t[::1] n_cells
    cdef public const uint8_t[::1] is_number, is_ordered


cdef Py_ssize_t common_labels(
    const double[::1] counts, Py_ssize_t n_cells, Py_ssize_t most, uint8_t[::1] bin_of
) noexcept nogil
