"""G statistics of pairs of binned columns, from weighted tables counted 64 rows at a time."""

import numpy as np

cimport cython
from libc.stdint cimport uint8_t

from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport log


def excess_information(SliceView part):
    """Return each pair's mutual information less its bias, times the rows that have both cells."""
    cdef ContingencyTables tables = ContingencyTables(part)
    cdef double[:, ::1] information = np.zeros((part.n_columns, part.n_columns))
    with nogil:
        tables.pack()
        for a in range(part.n_columns):
            for b in range(a):
                statistic = tables.half_g(a, b)
                information[a, b] = information[b, a] = statistic - tables.freedom / 2.0
    return np.asarray(information)


@cython.final
cdef class ContingencyTables:
    """A plane of bits for each bin. The rows of a word share a weight, so a count is by words."""

    def __init__(self, SliceView part):
        self.part, self.word_start = part, np.empty(part.n_rows + 1, np.int64)
        self.first_plane = np.zeros(part.n_columns + 1, np.int64)
        self.find_words()  # no part of the slice has more
        n_planes = 0
        for k in range(part.n_columns):
            n_planes += part.most_bins(k)
        self.planes = np.empty((n_planes, self.n_words), np.uint64)

    cdef void find_words(self) noexcept nogil:
        n, first = 0, 0
        for r in range(self.part.n_rows):
            if r == 0 or r - first == 64 or self.part.weights[r] != self.part.weights[first]:
                self.word_start[n] = first = r
                n += 1
        self.word_start[n], self.n_words = self.part.n_rows, n

    cdef int pack(self) except -1 nogil:
        """Take up the slice as it is now."""
        self.part.cut_into_bins()
        self.find_words()
        for k in range(self.part.n_columns):
            spend(&self.part.work, self.part.n_bins[k] * self.part.n_rows)
            self.first_plane[k + 1] = self.first_plane[k] + self.part.n_bins[k]
            for code in range(self.part.n_bins[k]):
                for word in range(self.n_words):
                    first, stop = self.word_start[word], self.word_start[word + 1]
                    bits = _equals(stop - first, &self.part.codes[k, first], code)
                    self.planes[self.first_plane[k] + code, word] = bits
        return 0

    cdef double half_g(self, Py_ssize_t a, Py_ssize_t b) except? -1 nogil:
        """Return half the G statistic of two columns, and set its degrees of `freedom`."""
        cdef Py_ssize_t used_rows, used_columns
        cdef double[MAX_BINS] of_rows, of_columns
        n_rows, n_columns = self.part.n_bins[a], self.part.n_bins[b]
        spend(&self.part.work, n_rows * n_columns * (10 + self.n_words))
        for j in range(n_columns):
            of_columns[j] = 0
        total, used_rows, used_columns = 0.0, 0, 0
        for i in range(n_rows):
            of_rows[i] = 0
            for j in range(n_columns):
                count = _count(self, self.first_plane[a] + i, self.first_plane[b] + j)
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


cdef inline double _count(
    ContingencyTables tables, Py_ssize_t one, Py_ssize_t other
) noexcept nogil:
    """Return the weight of the rows that are in both planes."""
    total = 0.0
    for word in range(tables.n_words):
        both = tables.planes[one, word] & tables.planes[other, word]
        total += tables.part.weights[tables.word_start[word]] * _popcount(both)
    return total


cdef inline uint64_t _equals(Py_ssize_t n, const uint8_t* codes, uint8_t code) noexcept nogil:
    cdef uint64_t bits = 0
    for i in range(n):
        bits |= <uint64_t>(codes[i] == code) << i
    return bits


cdef inline int _popcount(uint64_t x) noexcept nogil:
    """Count set bits, in the form that compilers turn into one instruction."""
    x -= (x >> 1) & 0x5555555555555555ULL
    x = (x & 0x3333333333333333ULL) + ((x >> 2) & 0x3333333333333333ULL)
    x = (x + (x >> 4)) & 0x0F0F0F0F0F0F0F0FULL
    return (x * 0x0101010101010101ULL) >> 56
