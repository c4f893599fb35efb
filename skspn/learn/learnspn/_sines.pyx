"""Random features of each column's copula. They depend only on a value's cell, so are made once."""

import numpy as np

from libc.math cimport sin, sqrt
from libc.stdint cimport int64_t, uint8_t

from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport add_scaled, dot, fill, row
from skspn.learn._binning cimport DataView, common_labels

cpdef enum:
    MAX_INDICATORS = 24

cdef const double RIDGE = 1e-3
cdef const double LEAST_RESIDUAL = 3e-3  # a feature with less variance of its own adds only noise


def fill_features(
    DataView data,
    const int64_t[::1] rows,
    const int64_t[::1] columns,
    const double[::1] weights,
    const double[:, ::1] frequencies,
    const double[:, ::1] phases,
    bint whiten,
    float[:, ::1] features,
):
    """Write centred features, which are zero in missing cells; return where each column's begin."""
    cdef Py_ssize_t most_cells = 0
    for k in range(len(columns)):
        most_cells = max(most_cells, data.n_cells[columns[k]])
    result = np.zeros(len(columns) + 1, np.int64)
    cdef int64_t[::1] start = result
    # A line of `table` holds a feature of each cell. The last is room to work in.
    cdef double[:, ::1] table = np.empty((max(phases.shape[1], MAX_INDICATORS) + 1, most_cells + 1))
    cdef double[::1] share = np.empty(most_cells + 1)
    cdef uint8_t[::1] bin_of = np.empty(most_cells, np.uint8)
    cdef int64_t work = 0
    with nogil:
        for k in range(len(columns)):
            j, size, total = columns[k], data.n_cells[columns[k]], 0.0
            fill(size + 1, 0, &share[0])
            for r in range(len(rows)):
                share[data.cells[j, rows[r]]] += weights[r]
            for c in range(size):
                total += share[c]
            for c in range(size):
                share[c] = share[c] / total if total > 0 else 0.0
            if data.is_ordered[j]:
                n = min(phases.shape[1], size)
                for f in range(n):
                    _sine(share, size, frequencies[k, f], phases[k, f], row(table, f))
            else:
                n = common_labels(share, size, MAX_INDICATORS, bin_of)
                for f in range(n):
                    for c in range(size):
                        table[f, c] = share[c] > 0 and bin_of[c] == f
            n = _standardise(table, n, share, size, whiten)
            for f in range(n):
                table[f, size] = 0
                for r in range(len(rows)):
                    features[start[k] + f, r] = table[f, data.cells[j, rows[r]]]
            start[k + 1] = start[k] + n
            spend(&work, 2 * n * len(rows))
    return result


cdef void _sine(
    double[::1] share, Py_ssize_t n_cells, double frequency, double phase, double* out
) noexcept nogil:
    """Write a sine of each cell's mid-rank, which gives tied values one rank."""
    below = 0.0
    for c in range(n_cells):
        out[c] = sin(frequency * (below + share[c] / 2) + phase) if share[c] > 0 else 0.0
        below += share[c]


cdef Py_ssize_t _standardise(
    double[:, ::1] table, Py_ssize_t n_features, double[::1] share, Py_ssize_t n_cells, bint whiten
) noexcept nogil:
    """Centre the features in place, moving those that vary to the front; return their number.

    Whitening is Gram-Schmidt with a ridge: the inverse Cholesky factor of covariance plus ridge.
    """
    n_kept, total_variance, weighted = 0, 0.0, row(table, len(table) - 1)
    for f in range(n_features):
        feature = row(table, f)
        mean = dot(n_cells, &share[0], feature)
        for c in range(n_cells):
            feature[c] -= mean
            weighted[c] = share[c] * feature[c]
        variance = dot(n_cells, weighted, feature)
        if variance < 1e-12:
            continue
        scale, residual = 1.0, variance
        if whiten:
            for g in range(n_kept):
                overlap = dot(n_cells, weighted, row(table, g))
                residual -= overlap**2
                add_scaled(n_cells, -overlap, row(table, g), feature)
            if residual < LEAST_RESIDUAL * variance:
                continue
            scale = 1 / sqrt(residual + RIDGE * variance)
        for c in range(n_cells):
            table[n_kept, c] = feature[c] * scale
        total_variance += variance
        n_kept += 1
    for f in range(0 if whiten else n_kept):
        for c in range(n_cells):
            table[f, c] /= sqrt(total_variance)
    return n_kept
