"""EM on a mixture of two fully factorised models.

Labels are categorical and numbers Gaussian. Both are exponential families, so the log-odds of
the two clusters is linear in a row's features, and all restarts share two matrix products a step.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t, uint64_t

from skspn._utils._matmul cimport matmul, single, transpose
from skspn._utils._runtime cimport spend
from skspn._utils._splitmix cimport uniform
from skspn._utils._vector cimport dot, fill, is_nan, log, row
from skspn.learn._binning cimport MISSING_BIN, DataView

cdef const int MAX_STEPS = 30
cdef const int RACE_ROWS = 1000
cdef const double TOLERANCE = 1e-3  # nats a row
cdef const double PSEUDO_COUNT = 0.5
cdef const double MIN_VARIANCE = 1e-3  # of the slice's


def two_clusters(
    DataView data,
    bins,
    const int64_t[::1] rows,
    const int64_t[::1] columns,
    const double[::1] weights,
    Py_ssize_t n_restarts,
    uint64_t key,
):
    """Run EM on a slice, from starts that `key` decides, and return each row's cluster."""
    cdef _EM em = _EM(data, bins, columns, weights, n_restarts)
    result = np.empty(len(rows), np.int64)
    cdef int64_t[::1] labels = result
    with nogil:
        # On many rows, the restarts race on a few of them, and only the winner sees all.
        stride = max(len(rows) // RACE_ROWS, 1)
        em.standardise(rows)
        em.take_rows(rows, stride)
        em.start_at_random(key)
        best = em.climb()
        if stride > 1:
            em.keep_only(best)
            em.take_rows(rows, 1)
            best = em.climb()
        for r in range(len(rows)):
            labels[r] = em.log_odds[best * len(rows) + r] > 0
    return result


@cython.final
cdef class _EM:
    """The first feature is the constant one, and column k's begin at ``start[k]``.

    A column has ``z`` and ``z ** 2``, or an indicator for each bin but the first; and last, if it
    has missing cells, their indicator. A constant column has none.
    """

    cdef DataView data
    cdef const int64_t[::1] columns
    cdef const double[::1] weights
    cdef const uint8_t[:, ::1] codes
    cdef const uint8_t[::1] has_missing
    cdef int64_t[::1] start
    cdef double[:, ::1] units  # (n_columns, 2): a number's mean and standard deviation
    cdef Py_ssize_t n_features, n_restarts, n_rows
    # Flat, with `n_rows` numbers to a line, which are fewer during the race.
    cdef float[::1] features, row_weights, log_odds, shares
    cdef float[:, ::1] slopes, sums  # (n_restarts, n_features): of the log-odds, and of a cluster
    cdef double[::1] totals, fit
    cdef double[::1] ratios  # whose logarithms are terms of `natural`
    cdef double[:, ::1] sides, natural  # (2, n_features): each cluster's sums, and log-density
    cdef int64_t work

    def __init__(self, DataView data, bins, columns, weights, Py_ssize_t n_restarts):
        cdef const int64_t[::1] n_bins
        self.codes, n_bins, self.has_missing = bins
        self.data, self.columns, self.weights, self.n_restarts = data, columns, weights, n_restarts
        self.start, self.n_features = np.empty(len(n_bins) + 1, np.int64), 1
        for k in range(len(n_bins)):
            self.start[k] = self.n_features
            if n_bins[k] > 1:
                self.n_features += (2 if self.is_number(k) else n_bins[k] - 1) + self.has_missing[k]
        self.start[len(n_bins)] = self.n_features
        n_features, n_rows = self.n_features, len(self.weights)
        self.units = np.empty((len(n_bins), 2))
        self.features = np.empty(n_features * n_rows, np.float32)
        self.row_weights = np.empty(n_rows, np.float32)
        self.log_odds, self.shares = np.empty((2, n_restarts * n_rows), np.float32)
        self.slopes, self.sums = np.empty((2, n_restarts, n_features), np.float32)
        self.totals, self.ratios, self.fit = np.empty(n_features), np.empty(n_features), np.empty(n_restarts)
        self.sides, self.natural = np.empty((2, 2, n_features))

    cdef inline bint is_number(self, Py_ssize_t k) noexcept nogil:
        return self.data.is_number[self.columns[k]]

    cdef void standardise(self, const int64_t[::1] rows) noexcept nogil:
        cdef double x, total, mean, squares
        for k in range(len(self.columns)):
            if not self.is_number(k):
                continue
            j, total, mean, squares = self.columns[k], 0.0, 0.0, 0.0
            for r in range(len(rows)):
                x = self.data.values[j, rows[r]]
                if not is_nan(x):
                    total += self.weights[r]
                    mean += self.weights[r] * x
            mean /= total
            for r in range(len(rows)):
                x = self.data.values[j, rows[r]]
                if not is_nan(x):
                    squares += self.weights[r] * (x - mean) ** 2
            self.units[k, 0], self.units[k, 1] = mean, sqrt(squares / total)

    cdef void take_rows(self, const int64_t[::1] rows, Py_ssize_t stride) noexcept nogil:
        """Work out the features of every `stride`-th row, and their weighted totals."""
        cdef double z
        cdef uint8_t code
        n = self.n_rows = len(rows) // stride
        for r in range(n):
            self.features[r], self.row_weights[r] = 1, self.weights[r * stride]
        for k in range(len(self.columns)):
            first, stop = self.start[k], self.start[k + 1]
            codes = &self.codes[k, 0]
            for f in range(first, stop):
                code = MISSING_BIN if self.has_missing[k] and f == stop - 1 else f - first + 1
                feature = &self.features[f * n]
                for r in range(n):
                    feature[r] = codes[r * stride] == code
            if self.is_number(k) and stop > first:
                j, mean, std = self.columns[k], self.units[k, 0], self.units[k, 1]
                for r in range(n):
                    z = (self.data.values[j, rows[r * stride]] - mean) / std
                    z = 0.0 if is_nan(z) else z
                    self.features[first * n + r], self.features[(first + 1) * n + r] = z, z * z
        self.add_up(&self.row_weights[0], 1)
        for f in range(self.n_features):
            self.totals[f] = self.sums[0, f]

    cdef void add_up(self, const float* shares, Py_ssize_t n_lines) noexcept nogil:
        matmul(
            single(shares, n_lines, self.n_rows),
            transpose(single(&self.features[0], self.n_features, self.n_rows)),
            single(&self.sums[0, 0], n_lines, self.n_features),
        )

    cdef void start_at_random(self, uint64_t key) noexcept nogil:
        """Give each restart a boundary that goes through the mean."""
        for i in range(self.n_restarts):
            self.slopes[i, 0] = 0
            for f in range(1, self.n_features):
                self.slopes[i, f] = 4 * uniform(key, i * self.n_features + f) - 2
                self.slopes[i, 0] -= self.slopes[i, f] * self.totals[f] / self.totals[0]

    cdef void keep_only(self, Py_ssize_t restart) noexcept nogil:
        self.n_restarts = 1
        for f in range(self.n_features):
            self.slopes[0, f] = self.slopes[restart, f]

    cdef Py_ssize_t climb(self) except -1 nogil:
        """Improve the `slopes` and their `log_odds`, and return the best restart."""
        cdef double change
        n, tolerance = self.n_rows, TOLERANCE * self.totals[0]
        for i in range(self.n_restarts):
            self.fit[i] = -INFINITY
        self.find_log_odds()
        for _ in range(MAX_STEPS):
            spend(&self.work, self.n_features * n)
            for i in range(self.n_restarts):
                for r in range(n):
                    self.shares[i * n + r] = self.row_weights[r] * _logistic(self.log_odds[i * n + r])
            self.add_up(&self.shares[0], self.n_restarts)
            change = 0.0
            for i in range(self.n_restarts):
                for f in range(self.n_features):
                    self.sides[0, f] = self.totals[f] - self.sums[i, f]
                    self.sides[1, f] = self.sums[i, f]
                fit = self.maximise(0) + self.maximise(1)
                change, self.fit[i] = max(change, abs(fit - self.fit[i])), fit
                for f in range(self.n_features):
                    self.slopes[i, f] = self.natural[1, f] - self.natural[0, f]
            self.find_log_odds()
            if change < tolerance:
                break
        best = 0
        for i in range(self.n_restarts):
            if self.fit[i] > self.fit[best] + tolerance:
                best = i
        return best

    cdef void find_log_odds(self) noexcept nogil:
        matmul(
            single(&self.slopes[0, 0], self.n_restarts, self.n_features),
            single(&self.features[0], self.n_features, self.n_rows),
            single(&self.log_odds[0], self.n_restarts, self.n_rows),
        )

    cdef double maximise(self, Py_ssize_t side) noexcept nogil:
        """Set one cluster's log-density as a linear function; return its expected log-likelihood."""
        sums, natural = row(self.sides, side), row(self.natural, side)
        size, ratios = max(sums[0], 0.0), &self.ratios[0]
        fill(self.n_features, 0, natural)
        fill(self.n_features, 1, ratios)
        ratios[0] = (size + PSEUDO_COUNT) / (self.totals[0] + 2 * PSEUDO_COUNT)
        for k in range(len(self.columns)):
            first, stop = self.start[k], self.start[k + 1]
            if stop == first:
                continue
            last = stop - self.has_missing[k]
            observed = max(size - sums[last], 0.0) if last < stop else size
            if self.is_number(k):
                mean = sums[first] / (observed + PSEUDO_COUNT)
                square = (sums[first + 1] + PSEUDO_COUNT) / (observed + PSEUDO_COUNT)
                variance = max(square - mean**2, MIN_VARIANCE)
                natural[first], natural[first + 1] = mean / variance, -0.5 / variance
                constant = -0.5 * (mean**2 / variance + log(variance))
                natural[0] += constant
                if last < stop:
                    natural[last] = -constant
            else:
                in_first_bin = observed
                for f in range(first, last):
                    in_first_bin -= sums[f]
                in_first_bin = max(in_first_bin, 0.0) + PSEUDO_COUNT
                for f in range(first, last):
                    ratios[f] = (max(sums[f], 0.0) + PSEUDO_COUNT) / in_first_bin
                share = in_first_bin / (observed + (last - first + 1) * PSEUDO_COUNT)
                if last < stop:
                    ratios[last] = 1 / share
                ratios[0] *= share
                if ratios[0] < 1e-200:
                    natural[0], ratios[0] = natural[0] + log(ratios[0]), 1
        for f in range(self.n_features):  # all at once, so that they vectorise
            natural[f] += log(ratios[f])
        return dot(self.n_features, natural, sums)


cdef inline float _logistic(float x) noexcept nogil:
    """Return ``1 / (1 + e ** -x)`` to 1e-6, as `sigmoid` does but in single precision."""
    cdef float y = min(max(x, <float>-24), <float>24) / 16
    cdef float even = 120 + 12 * y * y, odd = y * (60 + y * y), p = (even + odd) / 128, q = (even - odd) / 128
    for _ in range(4):
        p, q = p * p, q * q
    return p / (p + q)
