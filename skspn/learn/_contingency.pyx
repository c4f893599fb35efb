"""G statistics of pairs of binned columns, from weighted tables counted 64 rows at a time."""

import numpy as np

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint8_t, uint64_t

from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport log
from skspn.learn._binning cimport MAX_BINS


def excess_information(bins, weights):
    """Return each pair's mutual information less its bias, times the rows that have both cells."""
    cdef _Tables tables = _Tables(bins, weights)
    cdef double[:, ::1] information = np.zeros((len(bins.n_bins), len(bins.n_bins)))
    with nogil:
        tables.pack()
        for a in range(len(information)):
            for b in range(a):
                statistic = tables.half_g(a, b)
                information[a, b] = information[b, a] = statistic - tables.freedom / 2.0
    return np.asarray(information)


def dependent_groups(bins, weights, double threshold):
    """Label the connected components of the graph of dependent pairs.

    Each grows against the unlabelled columns, so most pairs are never tested.
    """
    cdef _Tables tables = _Tables(bins, weights)
    n_columns = len(tables.n_bins)
    result = np.empty(n_columns, np.int64)
    cdef int64_t[::1] labels = result, queue = np.empty(n_columns, np.int64)
    with nogil:
        tables.pack()
        for j in range(n_columns):
            labels[j] = -1
        for seed in range(n_columns):
            if labels[seed] >= 0:
                continue
            labels[seed], queue[0], size = seed, seed, 1 if tables.n_bins[seed] > 1 else 0
            while size:
                size -= 1
                a = queue[size]
                for b in range(seed + 1, n_columns):
                    if labels[b] >= 0 or tables.n_bins[b] < 2:
                        continue
                    statistic = 2 * tables.half_g(a, b)
                    # The root of a chi-squared variable is nearly normal, and always as wide.
                    critical = (sqrt(tables.freedom) - 1 + sqrt(2 * threshold)) ** 2
                    if tables.freedom > 0 and statistic > critical:
                        labels[b], queue[size] = seed, b
                        size += 1
    return result


@cython.final
cdef class _Tables:
    """A plane of bits for each bin. The rows of a word share a weight, so a count is by words."""

    cdef const uint8_t[:, ::1] codes
    cdef const int64_t[::1] n_bins
    cdef const double[::1] weights
    cdef int64_t[::1] word_start, first_plane
    cdef uint64_t[:, ::1] planes
    cdef double[MAX_BINS][MAX_BINS] table
    cdef Py_ssize_t freedom  # of the latest table
    cdef int64_t work

    def __init__(self, bins, const double[::1] weights):
        self.codes, self.n_bins, self.weights = bins.codes, bins.n_bins, weights
        self.word_start = np.empty(len(weights) + 1, np.int64)
        self.first_plane = np.zeros(len(self.n_bins) + 1, np.int64)
        n_words = 0
        for r in range(len(weights)):
            if r == 0 or weights[r] != weights[r - 1] or r - self.word_start[n_words - 1] == 64:
                self.word_start[n_words] = r
                n_words += 1
        self.word_start[n_words] = len(weights)
        for j in range(len(self.n_bins)):
            self.first_plane[j + 1] = self.first_plane[j] + self.n_bins[j]
        self.planes = np.empty((self.first_plane[len(self.n_bins)], n_words), np.uint64)

    cdef int pack(self) except -1 nogil:
        cdef uint64_t bits
        for j in range(len(self.n_bins)):
            spend(&self.work, self.n_bins[j] * len(self.weights))
            for code in range(self.n_bins[j]):
                for word in range(self.planes.shape[1]):
                    first, bits = self.word_start[word], 0
                    for bit in range(self.word_start[word + 1] - first):
                        bits |= <uint64_t>(self.codes[j, first + bit] == code) << bit
                    self.planes[self.first_plane[j] + code, word] = bits
        return 0

    cdef double half_g(self, Py_ssize_t a, Py_ssize_t b) except? -1 nogil:
        """Return half the G statistic of two columns, and set its degrees of `freedom`."""
        cdef Py_ssize_t used_rows, used_columns
        cdef double[MAX_BINS] of_rows, of_columns
        n_rows, n_columns = self.n_bins[a], self.n_bins[b]
        spend(&self.work, n_rows * n_columns * (10 + self.planes.shape[1]))
        for j in range(n_columns):
            of_columns[j] = 0
        total, used_rows, used_columns = 0.0, 0, 0
        for i in range(n_rows):
            of_rows[i] = 0
            for j in range(n_columns):
                count = self.count(self.first_plane[a] + i, self.first_plane[b] + j)
                self.table[i][j] = count
                of_rows[i] += count
                of_columns[j] += count
            total += of_rows[i]
            used_rows += of_rows[i] > 0
        statistic = 0.0
        for j in range(n_columns):
            used_columns += of_columns[j] > 0
            for i in range(n_rows):
                count = self.table[i][j]
                if count > 0:
                    statistic += count * log(count * total / (of_rows[i] * of_columns[j]))
        self.freedom = max(used_rows - 1, 0) * max(used_columns - 1, 0)
        return statistic

    cdef inline double count(self, Py_ssize_t one, Py_ssize_t other) noexcept nogil:
        """Return the weight of the rows that are in both planes."""
        total = 0.0
        for word in range(self.planes.shape[1]):
            both = self.planes[one, word] & self.planes[other, word]
            total += self.weights[self.word_start[word]] * _popcount(both)
        return total


cdef inline int _popcount(uint64_t x) noexcept nogil:
    """Count set bits, in the form that compilers turn into one instruction."""
    x -= (x >> 1) & 0x5555555555555555ULL
    x = (x & 0x3333333333333333ULL) + ((x >> 2) & 0x3333333333333333ULL)
    x = (x + (x >> 4)) & 0x0F0F0F0F0F0F0F0FULL
    return (x * 0x0101010101010101ULL) >> 56
