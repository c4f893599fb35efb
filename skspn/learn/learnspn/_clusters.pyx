"""EM on a mixture of two fully factorised models.

Labels are categorical and numbers Gaussian. Both are exponential families, so the log-odds of
the two clusters is linear in a row's features, and all restarts share two matrix products a step.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t, uint64_t

from skspn._utils._matmul cimport Matrix, matmul, single, transpose
from skspn._utils._runtime cimport spend
from skspn._utils._splitmix cimport uniform
from skspn._utils._vector cimport dot, fill, is_nan, log, row
from skspn.learn._binning cimport MISSING_BIN, SliceView
from skspn.learn.learnspn._recursion cimport Splitter

cdef const int MAX_STEPS = 30
cdef const int RACE_ROWS = 1000
cdef const double TOLERANCE = 1e-3  # nats a row
cdef const double PSEUDO_COUNT = 0.5
cdef const double MIN_VARIANCE = 1e-3  # of the slice's
# Of a random subset of the columns. Fewer would cluster noise.
cdef const double LEAST_SHARE = 0.25
cdef const int LEAST_COLUMNS = 6


@cython.final
cdef class TwoClusters(Splitter):
    """Labels each row with its more probable cluster, from starts that `key` decides.

    The first feature is the constant one, and those of the k-th chosen column begin at
    ``start[k]``. A column has ``z`` and ``z ** 2``, or an indicator for each bin but the first; and
    last, if it has missing cells, their indicator. Constant columns are not chosen.
    """

    cdef Py_ssize_t most_restarts
    cdef bint on_some_columns
    cdef uint64_t key, n_draws
    cdef Py_ssize_t n_chosen, n_features, n_restarts, n_rows
    cdef int64_t[::1] chosen, start
    cdef double[:, ::1] units  # (n_chosen, 2): a number's mean and standard deviation
    # Flat, with `n_rows` numbers to a line, which are fewer during the race.
    cdef float[::1] features, row_weights, log_odds, shares
    cdef float[:, ::1] slopes, sums  # (n_restarts, n_features): of the log-odds, and of a cluster
    cdef double[::1] totals, fit
    cdef double[::1] ratios  # whose logarithms are terms of `natural`
    cdef double[:, ::1] sides, natural  # (2, n_features): each cluster's sums, and log-density

    def __init__(self, SliceView part, Py_ssize_t n_restarts, bint on_some_columns, uint64_t key):
        super().__init__(part, part.n_rows)
        self.most_restarts, self.on_some_columns, self.key = n_restarts, on_some_columns, key
        self.chosen, self.start = np.empty((2, part.n_columns + 1), np.int64)
        self.units, self.fit = np.empty((part.n_columns, 2)), np.empty(n_restarts)
        most_features = 1
        for k in range(part.n_columns):
            most_features += 3 if part.data.is_number[part.columns[k]] else part.most_bins(k)
        self.features = np.empty(most_features * part.n_rows, np.float32)
        self.row_weights = np.empty(part.n_rows, np.float32)
        most_shares = max(part.n_rows, n_restarts * min(part.n_rows, 2 * RACE_ROWS))
        self.log_odds, self.shares = np.empty((2, most_shares), np.float32)
        self.slopes, self.sums = np.empty((2, n_restarts, most_features), np.float32)
        self.totals, self.ratios = np.empty((2, most_features))
        self.sides, self.natural = np.empty((2, 2, most_features))

    cdef int split(self) except -1 nogil:
        self.part.cut_into_bins()
        self.choose_columns()
        # On many rows, the restarts race on a few of them, and only the winner sees all.
        stride = max(self.part.n_rows // RACE_ROWS, 1)
        self.take_rows(stride)
        self.start_at_random()
        best = self.climb()
        if stride > 1:
            self.keep_only(best)
            self.take_rows(1)
            best = self.climb()
        for r in range(self.n_rows):
            self.labels[r] = self.log_odds[best * self.n_rows + r] > 0
        return 0

    cdef inline double draw(self) noexcept nogil:
        self.n_draws += 1
        return uniform(self.key, self.n_draws)

    cdef inline bint is_number(self, Py_ssize_t k) noexcept nogil:
        return self.part.data.is_number[self.part.columns[self.chosen[k]]]

    cdef void choose_columns(self) noexcept nogil:
        cdef Py_ssize_t k = 0, n_columns = self.part.n_columns, wanted = n_columns
        if self.on_some_columns:
            share = LEAST_SHARE + (1 - LEAST_SHARE) * self.draw()
            wanted = max(<Py_ssize_t>(share * n_columns), LEAST_COLUMNS)
        self.start[0] = 1
        for position in range(n_columns):
            if self.draw() * (n_columns - position) >= wanted:
                continue
            wanted, self.chosen[k] = wanted - 1, position
            if self.part.n_bins[position] > 1:
                size = 2 if self.is_number(k) else self.part.n_bins[position] - 1
                self.start[k + 1] = self.start[k] + size + self.part.has_missing[position]
                if self.is_number(k):
                    self.find_units(k)
                k += 1
        self.n_chosen, self.n_features = k, self.start[k]

    cdef void find_units(self, Py_ssize_t k) noexcept nogil:
        cdef double x, total = 0, mean = 0, squares = 0
        j = self.part.columns[self.chosen[k]]
        for r in range(self.part.n_rows):
            x = self.part.data.values[j, self.part.rows[r]]
            if not is_nan(x):
                total += self.part.weights[r]
                mean += self.part.weights[r] * x
        mean /= total
        for r in range(self.part.n_rows):
            x = self.part.data.values[j, self.part.rows[r]]
            if not is_nan(x):
                squares += self.part.weights[r] * (x - mean) ** 2
        self.units[k, 0], self.units[k, 1] = mean, sqrt(squares / total)

    cdef void take_rows(self, Py_ssize_t stride) noexcept nogil:
        """Work out the features of every `stride`-th row, and their weighted totals."""
        cdef double z
        cdef uint8_t code
        n = self.n_rows = self.part.n_rows // stride
        for r in range(n):
            self.features[r], self.row_weights[r] = 1, self.part.weights[r * stride]
        for k in range(self.n_chosen):
            position, first, stop = self.chosen[k], self.start[k], self.start[k + 1]
            codes, last = &self.part.codes[position, 0], stop - self.part.has_missing[position]
            for f in range(last if self.is_number(k) else first, stop):
                code, feature = MISSING_BIN if f == last else f - first + 1, &self.features[f * n]
                for r in range(n):
                    feature[r] = codes[r * stride] == code
            if self.is_number(k):
                j, mean, std = self.part.columns[position], self.units[k, 0], self.units[k, 1]
                for r in range(n):
                    z = (self.part.data.values[j, self.part.rows[r * stride]] - mean) / std
                    z = 0.0 if is_nan(z) else z
                    self.features[first * n + r], self.features[(first + 1) * n + r] = z, z * z
        self.add_up(&self.row_weights[0], 1)
        for f in range(self.n_features):
            self.totals[f] = self.sums[0, f]

    cdef inline Matrix lines(self, float[:, ::1] array, Py_ssize_t n_lines) noexcept nogil:
        lines = single(&array[0, 0], n_lines, self.n_features)
        lines.row_step = array.strides[0]
        return lines

    cdef void add_up(self, const float* shares, Py_ssize_t n_lines) noexcept nogil:
        matmul(
            single(shares, n_lines, self.n_rows),
            transpose(single(&self.features[0], self.n_features, self.n_rows)),
            self.lines(self.sums, n_lines),
        )

    cdef void start_at_random(self) noexcept nogil:
        """Give each restart a boundary that goes through the mean."""
        self.n_restarts = self.most_restarts
        for i in range(self.n_restarts):
            self.slopes[i, 0] = 0
            for f in range(1, self.n_features):
                self.slopes[i, f] = 4 * self.draw() - 2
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
            spend(&self.part.work, self.n_features * n)
            for i in range(self.n_restarts):
                for r in range(n):
                    share = _logistic(self.log_odds[i * n + r])
                    self.shares[i * n + r] = self.row_weights[r] * share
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
            self.lines(self.slopes, self.n_restarts),
            single(&self.features[0], self.n_features, self.n_rows),
            single(&self.log_odds[0], self.n_restarts, self.n_rows),
        )

    cdef double maximise(self, Py_ssize_t side) noexcept nogil:
        """Set one cluster's log-density, which is linear; return its expected log-likelihood."""
        sums, natural = row(self.sides, side), row(self.natural, side)
        size, ratios = max(sums[0], 0.0), &self.ratios[0]
        fill(self.n_features, 0, natural)
        fill(self.n_features, 1, ratios)
        ratios[0] = (size + PSEUDO_COUNT) / (self.totals[0] + 2 * PSEUDO_COUNT)
        for k in range(self.n_chosen):
            first, stop = self.start[k], self.start[k + 1]
            last = stop - self.part.has_missing[self.chosen[k]]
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
    cdef float even = 120 + 12 * y * y, odd = y * (60 + y * y)
    cdef float p = (even + odd) / 128, q = (even - odd) / 128
    for _ in range(4):
        p, q = p * p, q * q
    return p / (p + q)
