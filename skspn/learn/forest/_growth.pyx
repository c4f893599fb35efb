"""Grow one density tree: split the rows on a column's value, for what it tells of the rest."""

import numpy as np

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport uint8_t, uint64_t

from skspn._utils._runtime cimport spend
from skspn._utils._splitmix cimport uniform
from skspn._utils._vector cimport fill, row
from skspn.learn._binning cimport DataView

cdef enum:
    # A split is the best of a few random ones. More would make the trees too much alike.
    N_CANDIDATES = 8
    # A target costs one column to score, and most features say little of it, so it gets more tries.
    N_AIMED_CANDIDATES = 16
    ATTEMPTS_A_CANDIDATE = 4
    # A split is scored on at most so many rows and columns, drawn at random.
    SCORED_ROWS = 512
    SCORED_COLUMNS = 32
    MAX_QUANTILES = 8
    MAX_BINS = 32  # further labels share them

cdef const double ROOT_ROWS_A_QUANTILE = 1.5  # few rows support few bins


cdef struct Split:
    # The first side has the cells from `low` to `high`. With no split, `column` is -1.
    Py_ssize_t column, low, high


cdef class PartitionView(View):
    """A `Partition`."""


def grow(DataView data, weights, partition, double least, uint64_t key, target):
    """Fill `partition` until no split leaves `least` rows on both sides; return its nodes."""
    cdef Py_ssize_t halfway
    cdef double n_cases
    cdef PartitionView tree = PartitionView(partition)
    cdef _Splitter splitter = _Splitter(data, weights, tree.order, key, target)
    cdef int64_t work = 0
    node, n = 0, 1
    with nogil:
        tree.parent[0], tree.begin[0], tree.end[0] = -1, 0, len(tree.order)
        while node < n:
            begin, end, split = tree.begin[node], tree.end[node], Split(-1, 0, 0)
            spend(&work, 20_000 + 10 * (end - begin))
            tree.weight[node], tree.size[node], n_cases = splitter.weigh(begin, end)
            if n_cases >= 2 * least:
                split = splitter.best_split(begin, end, least / n_cases)
            if split.column >= 0:
                middle, next_cell = splitter.partition(begin, end, split)
                if data.is_ordered[split.column]:  # the cells between the two sides are shared out
                    halfway = (split.high + next_cell - (uniform(key, -1 - node) < 0.5)) // 2
                    split.high = min(halfway, next_cell - 1)
                tree.child[node], tree.parent[n], tree.parent[n + 1] = n, node, node
                tree.begin[n], tree.end[n] = begin, middle
                tree.begin[n + 1], tree.end[n + 1] = middle, end
                n += 2
            tree.column[node], tree.low[node], tree.high[node] = split.column, split.low, split.high
            node += 1
    return n


@cython.final
cdef class _Splitter:
    """Finds a node's split, from its first `n_rows` rows, which begin at ``order[first]``."""

    cdef DataView data
    cdef const double[::1] all_weights, y
    cdef bint is_label
    cdef const int64_t[::1] features
    cdef int64_t[::1] order, spare
    cdef uint64_t key
    cdef int64_t n_draws
    cdef Py_ssize_t first, n_rows
    cdef double[::1] weights  # of the scored rows, adding up to their effective number
    cdef double[::1] squares  # those times their importance, in the same unit
    cdef int32_t[::1] sides  # of those rows, under the latest candidate
    cdef double inside, outside  # the weight of its two sides
    cdef double smaller_side  # in effective rows
    # All columns, the scored ones first. Of those, the bins, and which have several.
    cdef int64_t[::1] columns, n_bins, varying
    cdef uint8_t[:, ::1] codes
    cdef double[::1] amounts  # what each row adds to its bin of a target
    cdef double[::1] counts  # of each cell; zero between calls
    cdef uint8_t[::1] bin_of
    cdef double[:, ::1] table  # of sides by bins

    def __init__(self, DataView data, weights, int64_t[::1] order, uint64_t key, target):
        self.data, self.all_weights, self.order, self.key = data, weights, order, key
        self.y, self.is_label, self.features = target
        self.columns, self.spare = np.arange(len(data.n_cells)), np.empty(len(order), np.int64)
        self.weights, self.squares, self.amounts = np.empty((3, SCORED_ROWS))
        self.sides = np.empty(SCORED_ROWS, np.int32)
        self.n_bins, self.varying = np.empty((2, min(len(self.columns), SCORED_COLUMNS)), np.int64)
        self.codes = np.empty((len(self.n_bins), SCORED_ROWS), np.uint8)
        self.counts = np.zeros(np.max(data.n_cells) + 1)
        self.bin_of = np.empty(len(self.counts), np.uint8)
        self.table = np.empty((2, MAX_BINS))

    cdef inline Py_ssize_t draw(self, Py_ssize_t n) noexcept nogil:
        self.n_draws += 1
        return <Py_ssize_t>(uniform(self.key, self.n_draws - 1) * n)

    cdef inline Py_ssize_t cell(self, Py_ssize_t j, Py_ssize_t r) noexcept nogil:
        return self.data.cells[j, self.order[self.first + r]]

    cdef (double, double, double) weigh(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Return the weight of some rows, their effective number, and their number of cases."""
        cdef double total = 0, squares = 0, n_cases = 0
        for i in range(begin, end):
            weight = self.all_weights[self.order[i]]
            importance = self.data.importance[self.order[i]]
            total += weight
            squares += weight * importance
            n_cases += weight / importance
        return total, total * (total / squares), n_cases

    cdef Split best_split(
        self, Py_ssize_t begin, Py_ssize_t end, double least_share
    ) noexcept nogil:
        """Return the candidate that tells most of the target, or of the other columns."""
        cdef bint is_aimed
        cdef double weight, total, n_cases
        self.first, self.n_rows = begin, min(end - begin, SCORED_ROWS)
        weight, total, n_cases = self.weigh(begin, begin + self.n_rows)
        for r in range(self.n_rows):
            index = self.order[begin + r]
            self.weights[r] = self.all_weights[index] * (total / weight)
            self.squares[r] = self.weights[r] * self.data.importance[index] * (total / weight)
        is_aimed = len(self.y) > 0
        if is_aimed:
            n_choices = len(self.features) if self.bin_target() else 0
        else:
            n_choices = self.bin_columns()
        wanted = N_AIMED_CANDIDATES if is_aimed else N_CANDIDATES
        best, most, n_tried = Split(-1, 0, 0), -1.0, 0
        for _ in range(ATTEMPTS_A_CANDIDATE * wanted if n_choices else 0):
            k = self.draw(n_choices)
            split = self.candidate(self.features[k] if is_aimed else self.columns[self.varying[k]])
            if self.smaller_side * (1 + 1e-12) < least_share * n_cases:
                continue
            if is_aimed:
                gain = self.variance_removed()
            else:
                gain = 0.0
                for other in range(n_choices):
                    if other != k:
                        gain += max(self.dependence(self.varying[other]), 0.0)
                # As by a gain ratio, a small group with a sharp definition gets a better chance.
                gain /= sqrt(self.inside * self.outside) / total
            if gain > most:
                best, most = split, gain
            n_tried += 1
            if n_tried == wanted:
                break
        return best

    cdef Split candidate(self, Py_ssize_t j) noexcept nogil:
        """Take a random row's value as a threshold, or a label to set apart, and fill `sides`."""
        cdef double inside, outside, squares_inside = 0, squares_outside = 0
        cdef int side
        high = self.cell(j, self.draw(self.n_rows))
        low, inside, outside = 0 if self.data.is_ordered[j] else high, 0.0, 0.0
        for r in range(self.n_rows):
            side = self.sides[r] = (self.cell(j, r) < low) | (self.cell(j, r) > high)
            inside += self.weights[r] * (1 - side)
            outside += self.weights[r] * side
            squares_inside += self.squares[r] * (1 - side)
            squares_outside += self.squares[r] * side
        self.inside, self.outside, self.smaller_side = inside, outside, 0
        if outside > 0:
            self.smaller_side = min(inside**2 / squares_inside, outside**2 / squares_outside)
        return Split(j, low, high)

    cdef void tabulate(self, Py_ssize_t k, const double[::1] amounts) noexcept nogil:
        fill(self.n_bins[k], 0, row(self.table, 0))
        fill(self.n_bins[k], 0, row(self.table, 1))
        for r in range(self.n_rows):
            self.table[self.sides[r], self.codes[k, r]] += amounts[r]

    cdef double dependence(self, Py_ssize_t k) noexcept nogil:
        """Return Pearson's statistic of the sides and a column's bins, less its mean by chance."""
        cdef double statistic
        self.tabulate(k, self.weights)
        p, statistic = self.inside / (self.inside + self.outside), 1.0
        for b in range(self.n_bins[k]):
            n = self.table[0, b] + self.table[1, b]
            statistic += (self.table[0, b] - p * n) ** 2 / (n * p * (1 - p)) - 1
        return statistic if 0 < p < 1 else 0.0

    cdef double variance_removed(self) noexcept nogil:
        """Return by how much the sides lower the variance of the target, or of its indicators."""
        cdef double gain
        self.tabulate(0, self.amounts)
        gain = 0.0
        for b in range(self.n_bins[0]):
            gap = self.table[0, b] / self.inside - self.table[1, b] / self.outside
            gain += self.inside * self.outside * gap**2
        return gain

    cdef bint bin_target(self) noexcept nogil:
        """Make the target the first scored column, and say whether it varies."""
        cdef bint varies = self.n_rows == SCORED_ROWS  # a sample may miss a rare class
        self.n_bins[0] = 1
        for r in range(self.n_rows):
            y = self.y[self.order[self.first + r]]
            offset = y - self.y[self.order[self.first]]
            self.codes[0, r] = <Py_ssize_t>y % MAX_BINS if self.is_label else 0
            self.amounts[r] = self.weights[r] * (1.0 if self.is_label else offset)
            self.n_bins[0] = max(self.n_bins[0], self.codes[0, r] + 1)
            varies |= offset != 0
        return varies

    cdef Py_ssize_t bin_columns(self) noexcept nogil:
        """Draw the columns to score on, bin them, and return how many of them vary."""
        cdef Py_ssize_t n_varying
        n_varying = 0
        for k in range(len(self.n_bins)):
            other = k + self.draw(len(self.columns) - k)
            self.columns[k], self.columns[other] = self.columns[other], self.columns[k]
            self.n_bins[k] = self.bin_column(k, self.columns[k])
            self.varying[n_varying] = k
            n_varying += self.n_bins[k] > 1
        return n_varying

    cdef Py_ssize_t bin_column(self, Py_ssize_t k, Py_ssize_t j) noexcept nogil:
        """Give the rows' labels or quantiles a bin each, and return how many."""
        cdef Py_ssize_t n_bins
        lowest, highest, total = self.data.n_cells[j], 0, 0.0
        for r in range(self.n_rows):
            c = self.cell(j, r)
            self.counts[c] += self.weights[r]
            total += self.weights[r]
            lowest, highest = min(lowest, c), max(highest, c)
        n_quantiles = min(max(<int>(sqrt(total) / ROOT_ROWS_A_QUANTILE), 2), MAX_QUANTILES)
        n_bins, below, previous = 0, 0.0, -1
        for c in range(lowest, highest + 1):
            count = self.counts[c]
            if count > 0:
                group = c
                if self.data.is_ordered[j]:
                    group = <Py_ssize_t>((below + count / 2) * n_quantiles / total)
                n_bins += group != previous
                self.bin_of[c] = (n_bins - 1) % MAX_BINS
                below, previous, self.counts[c] = below + count, group, 0
        for r in range(self.n_rows):
            self.codes[k, r] = self.bin_of[self.cell(j, r)]
        return min(n_bins, MAX_BINS)

    cdef (Py_ssize_t, Py_ssize_t) partition(
        self, Py_ssize_t begin, Py_ssize_t end, Split split
    ) noexcept nogil:
        """Move the first side's rows to the front; return their end, and the others' least cell."""
        cdef Py_ssize_t middle, n_outside, next_cell
        cdef bint is_inside
        middle, n_outside, next_cell = begin, 0, 2**16
        for i in range(begin, end):
            index = self.order[i]
            cell = self.data.cells[split.column, index]
            is_inside = (split.low <= cell) & (cell <= split.high)
            next_cell = next_cell if is_inside else min(next_cell, cell)
            self.order[middle] = self.spare[n_outside] = index
            middle += is_inside
            n_outside += not is_inside
        for i in range(n_outside):
            self.order[middle + i] = self.spare[i]
        return middle, next_cell
