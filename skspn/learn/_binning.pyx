"""Cut the columns of some rows into a few bins each."""

import numpy as np

from libc.math cimport INFINITY

from skspn._utils._runtime cimport spend


cdef class DataView(View):
    """`DataArrays`."""


def cut_into_bins(
    DataView data,
    const int64_t[::1] rows,
    const int64_t[::1] columns,
    const double[::1] weights,
    Py_ssize_t n_quantiles,
):
    """Return the fields of `Bins`."""
    cdef Py_ssize_t most_cells = 0
    for k in range(len(columns)):
        most_cells = max(most_cells, data.n_cells[columns[k]])
    result = (
        np.empty((len(columns), len(rows)), np.uint8),
        np.empty(len(columns), np.int64),
        np.empty(len(columns), bool),
    )
    cdef uint8_t[:, ::1] codes = result[0]
    cdef int64_t[::1] n_bins = result[1]
    cdef uint8_t[::1] has_missing = result[2], bin_of = np.empty(most_cells + 1, np.uint8)
    # Four partial histograms, so that equal neighbours do not wait for each other.
    cdef double[::1] counts = np.empty(4 * (most_cells + 1))
    cdef const uint16_t[:, ::1] cells = data.cells
    cdef int64_t work = 0
    with nogil:
        for k in range(len(columns)):
            spend(&work, 4 * len(rows))
            j, size = columns[k], data.n_cells[columns[k]]
            for c in range(4 * (size + 1)):
                counts[c] = 0
            for r in range(len(rows)):
                counts[4 * cells[j, rows[r]] + (r & 3)] += weights[r]
            for c in range(size + 1):
                counts[c] = counts[4 * c] + (counts[4 * c + 1] + counts[4 * c + 2] + counts[4 * c + 3])
            if data.is_ordered[j]:
                n_bins[k] = _quantile_bins(counts, size, n_quantiles, bin_of)
            else:
                n_bins[k] = common_labels(counts, size, MAX_BINS, bin_of)
            has_missing[k], bin_of[size] = counts[size] > 0, MISSING_BIN
            for r in range(len(rows)):
                codes[k, r] = bin_of[cells[j, rows[r]]]
    return result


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
