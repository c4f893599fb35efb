cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t

from skspn._utils._runtime cimport View

cpdef enum:
    MISSING_BIN = 255
    MAX_BINS = 32
    ROWS_A_CELL = 10  # in the table of a pair of columns, for its G statistic to be trusted
    MAX_TEST_BINS = 5  # more would cost a test its power against plain trends


cdef class DataView(View):
    cdef public const double[:, ::1] values
    cdef public const uint16_t[:, ::1] cells
    cdef public const int64_t[::1] n_cells
    cdef public const uint8_t[::1] is_number, is_ordered
    cdef public const double[::1] importance


@cython.final
cdef class SliceView:
    cdef DataView data
    # Only so many of the arrays' rows and columns are in use.
    cdef Py_ssize_t n_rows, n_columns
    cdef int64_t[::1] rows, columns
    cdef double[::1] weights
    cdef int64_t work  # since the last look for an interrupt
    # The fields of `Bins`, once `cut_into_bins` has set them.
    cdef bint has_bins
    cdef Py_ssize_t n_quantiles
    cdef uint8_t[:, ::1] codes
    cdef int64_t[::1] n_bins
    cdef uint8_t[::1] has_missing
    cdef double[::1] counts
    cdef uint8_t[::1] bin_of

    cdef double total_weight(self) noexcept nogil
    cdef Py_ssize_t most_bins(self, Py_ssize_t k) noexcept nogil
    cdef int cut_into_bins(self) except -1 nogil


cdef Py_ssize_t common_labels(
    const double[::1] counts, Py_ssize_t n_cells, Py_ssize_t most, uint8_t[::1] bin_of
) noexcept nogil
