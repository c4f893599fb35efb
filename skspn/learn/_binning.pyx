"""A slice as kernels read it, with its columns cut into a few bins each."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt

from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport total


cdef class DataView(View):
    """`DataArrays`."""


@cython.final
cdef class SliceView:
    """A copy of a `Slice`, in whose arrays a kernel may go on to any part of it.

    Ordered columns get so many quantile bins; by default as many as a test of independence can use.
    """

    def __init__(self, DataView data, rows, columns, weights, Py_ssize_t n_quantiles=0):
        self.data, self.n_quantiles = data, n_quantiles
        self.rows, self.columns, self.weights = rows.copy(), columns.copy(), weights.copy()
        self.n_rows, self.n_columns = len(rows), len(columns)
        self.codes = np.empty((len(columns), len(rows)), np.uint8)
        self.n_bins = np.empty(len(columns), np.int64)
        self.has_missing = np.empty(len(columns), np.uint8)
        cdef Py_ssize_t most_cells = 0
        for k in range(self.n_columns):
            most_cells = max(most_cells, data.n_cells[self.columns[k]])
        self.counts, self.bin_of = np.empty(4 * most_cells + 4), np.empty(most_cells + 1, np.uint8)

    def bins(self):
        """Return the fields of `Bins`."""
        with nogil:
            self.cut_into_bins()
        return np.asarray(self.codes), np.asarray(self.n_bins), np.asarray(self.has_missing) > 0

    cdef double total_weight(self) noexcept nogil:
        return total(self.n_rows, &self.weights[0]) if self.n_rows else 0

    cdef Py_ssize_t most_bins(self, Py_ssize_t k) noexcept nogil:
        """Return a bound on the bins of a column, in any part of the slice."""
        cdef Py_ssize_t j = self.columns[k], most = MAX_BINS
        if self.data.is_ordered[j]:
            most = self.n_quantiles if self.n_quantiles else <Py_ssize_t>MAX_TEST_BINS
        return min(most, self.data.n_cells[j])

    cdef int cut_into_bins(self) except -1 nogil:
        if self.has_bins:
            return 0
        cdef Py_ssize_t n_rows = self.n_rows, n_quantiles = self.n_quantiles
        if n_quantiles == 0:
            affordable = sqrt(self.total_weight() / ROWS_A_CELL)
            n_quantiles = <int>min(max(affordable, 2), <int>MAX_TEST_BINS)
        for k in range(self.n_columns):
            spend(&self.work, 4 * n_rows)
            j, size = self.columns[k], self.data.n_cells[self.columns[k]]
            # Four partial histograms, so that equal neighbours do not wait for each other.
            for c in range(4 * (size + 1)):
                self.counts[c] = 0
            for r in range(n_rows):
                self.counts[4 * self.data.cells[j, self.rows[r]] + (r & 3)] += self.weights[r]
            for c in range(size + 1):
                four = &self.counts[4 * c]
                self.counts[c] = four[0] + four[1] + four[2] + four[3]
            if self.data.is_ordered[j]:
                self.n_bins[k] = _quantile_bins(self.counts, size, n_quantiles, self.bin_of)
            else:
                self.n_bins[k] = common_labels(self.counts, size, MAX_BINS, self.bin_of)
            self.has_missing[k], self.bin_of[size] = self.counts[size] > 0, MISSING_BIN
            _look_up(self.data.cells, j, self.rows, n_rows, self.bin_of, self.codes, k)
        self.has_bins = True
        return 0


cdef inline void _look_up(
    const uint16_t[:, ::1] cells,
    Py_ssize_t j,
    int64_t[::1] rows,
    Py_ssize_t n_rows,
    uint8_t[::1] bin_of,
    uint8_t[:, ::1] codes,
    Py_ssize_t k,
) noexcept nogil:
    # A function of its own, since after each byte written, an object's fields are read again.
    for r in range(n_rows):
        codes[k, r] = bin_of[cells[j, rows[r]]]


cdef Py_ssize_t _quantile_bins(
    const double[::1] counts, Py_ssize_t n_cells, Py_ssize_t most, uint8_t[::1] bin_of
) noexcept nogil:
    """Close a bin where it comes nearest to its share of the weight that is left."""
    left, share, filled, n_bins = 0.0, 0.0, <double>INFINITY, 0
    for c in range(n_cells):
        left += counts[c]
    for c in range(n_cells):
        if counts[c] > 0:
            if filled + counts[c] / 2 > share and n_bins < most:
                share, filled = left / (most - n_bins), 0.0
                n_bins += 1
            bin_of[c] = n_bins - 1
            filled += counts[c]
            left -= counts[c]
    return n_bins


cdef Py_ssize_t common_labels(
    const double[::1] counts, Py_ssize_t n_cells, Py_ssize_t most, uint8_t[::1] bin_of
) noexcept nogil:
    """Give the commonest labels a bin each and the rest the last; return the number of bins."""
    cdef Py_ssize_t rank
    n_bins = 0
    for c in range(n_cells):
        if counts[c] > 0:
            rank = 0
            for other in range(n_cells):
                rank += (counts[other] > counts[c]) | ((counts[other] == counts[c]) & (other < c))
            bin_of[c] = min(rank, most - 1)
            n_bins += 1
    return min(n_bins, most)
