"""The leaves of a density tree, each a mixture of uniforms over its column's ranks.

A leaf has only a few rows. A label or a common number stays as it is, and the other numbers are
spread over ranges of ranks with their mean and variance, so that no trend is flattened. Pseudo-rows
from an ancestor, and fewer from the whole column, fill the rest. Nothing leaves the leaf's splits.
"""

import numpy as np

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from skspn._utils._runtime cimport spend
from skspn.learn._binning cimport DataView
from skspn.learn.forest._growth cimport PartitionView

from skspn.circuit import most_uniforms

# The ancestor is the nearest with so many rows, of which at most so many are read.
cdef const int ANCESTOR_ROWS = 50
cdef const int ANCESTOR_SAMPLE = 128
# A number is common if it has this share of the ancestor's rows within the leaf's splits. It needs
# some rows more, since it has neighbours to stand for it.
cdef const double COMMON_SHARE = 0.25
cdef const double EXTRA_ROWS = 2
cdef const double REACH = 2  # of a range, in standard deviations
cdef const double NUDGE = 1e-7  # among cells of equal mass, rounding would decide a range's end


cdef struct Moments:
    double weight, total, squares


def fit_uniforms(
    DataView data, weights, partition, const int64_t[::1] leaves, below, offset, smoothing
):
    """Return where each leaf's uniforms start, and a row (first, last, share) for each uniform.

    `below` holds the marginal's mass below each cell, with column j from ``offset[j]`` on.
    """
    cdef _Uniforms uniforms = _Uniforms(data, weights, partition, below, offset, smoothing)
    cdef Py_ssize_t n_columns = len(data.cells), room = most_uniforms(len(below)) + 8 * n_columns
    cdef int32_t[::1] start = np.zeros(len(leaves) * n_columns + 1, np.int32)
    cdef int64_t work = 0
    with nogil:
        for p in range(len(leaves)):
            spend(&work, 10 * room)
            if uniforms.n + room > len(uniforms.rows):
                with gil:
                    uniforms.rows = np.resize(uniforms.rows, (2 * uniforms.n + room, 3))
            ancestor = uniforms.confine(leaves[p])
            for j in range(n_columns):
                uniforms.add_leaf(j, leaves[p], ancestor)
                start[p * n_columns + j + 1] = uniforms.n
    return np.asarray(start), np.asarray(uniforms.rows)[: uniforms.n]


@cython.final
cdef class _Uniforms:
    """The first `n` of `rows`. Cells are numbered over all columns, and this one's begin `at`."""

    cdef DataView data
    cdef PartitionView tree
    cdef const double[::1] weights, below
    cdef const int64_t[::1] offset
    cdef double from_ancestor, from_marginal, spread
    cdef uint8_t[::1] is_open
    cdef double[::1] inside, nearby  # the leaf's and the ancestor's weight by cell; else zero
    cdef float[:, ::1] rows
    cdef Py_ssize_t n, at, low, high  # `low` and `high` are the outermost open cells

    def __init__(self, DataView data, weights, partition, below, offset, smoothing):
        self.data, self.weights, self.tree = data, weights, PartitionView(partition)
        self.below, self.offset = below, offset
        self.from_ancestor, self.from_marginal, self.spread = smoothing
        self.is_open = np.empty(len(below), np.uint8)
        self.inside, self.nearby = np.zeros((2, len(below)))
        self.rows = np.empty((4 * len(data.cells) * len(partition.column), 3), np.float32)

    cdef Py_ssize_t confine(self, Py_ssize_t leaf) noexcept nogil:
        """Mark the cells that a leaf's splits leave it, and return its ancestor."""
        self.mark(0, len(self.is_open), True)
        for j in range(1, len(self.offset)):
            self.is_open[self.offset[j] - 1] = False  # a missing value
        node, ancestor = leaf, -1
        while self.tree.parent[node] >= 0:
            parent = self.tree.parent[node]
            j = self.tree.column[parent]
            at, stop = self.offset[j], self.offset[j + 1]
            low, high = at + self.tree.low[parent], at + self.tree.high[parent]
            if self.tree.child[parent] == node:
                self.mark(at, low, False)
                self.mark(high + 1, stop, False)
            else:
                self.mark(low, high + 1, False)
            if ancestor < 0 and self.tree.size[parent] >= ANCESTOR_ROWS:
                ancestor = parent
            node = parent
        return max(ancestor, 0)

    cdef inline void mark(self, Py_ssize_t first, Py_ssize_t stop, bint is_open) noexcept nogil:
        marks = &self.is_open[0]
        for c in range(first, stop):
            marks[c] = is_open

    cdef void add_leaf(self, Py_ssize_t j, Py_ssize_t leaf, Py_ssize_t ancestor) noexcept nogil:
        self.at, self.low, self.high = self.offset[j], self.offset[j], self.offset[j + 1] - 2
        while not self.is_open[self.low]:
            self.low += 1
        while not self.is_open[self.high]:
            self.high -= 1
        if self.low == self.high:
            self.add(self.low, self.low, 1)
            return
        self.count(j, leaf, 1, self.inside)
        step = 1 + (self.tree.end[ancestor] - self.tree.begin[ancestor]) // ANCESTOR_SAMPLE
        n_near, is_ordered = self.count(j, ancestor, step, self.nearby), self.data.is_ordered[j]
        common = EXTRA_ROWS + n_near * COMMON_SHARE
        lone, all_inside, uncommon = Moments(0, 0, 0), Moments(0, 0, 0), Moments(0, 0, 0)
        for c in range(self.low, self.high + 1):
            inside, nearby = self.inside[c], self.nearby[c]
            if inside + nearby == 0:
                continue
            self.inside[c] = self.nearby[c] = 0
            rank = (self.below[c] + self.below[c + 1]) / 2
            borrowed = self.from_ancestor * nearby / n_near if nearby else 0.0
            _tally(&all_inside, inside, rank)
            if is_ordered and nearby < common:
                _tally(&uncommon, borrowed, rank)
                borrowed = 0
                if inside:
                    moved = self.spread * min(inside, 1 / inside)
                    _tally(&lone, moved, rank)
                    inside -= moved
            self.add(c, c, inside + borrowed)

        if lone.weight > 0:
            self.add_range(_mean(lone), REACH * _std(all_inside), lone.weight)
        if uncommon.weight > 0:
            self.add_range(_mean(uncommon), REACH * _std(uncommon), uncommon.weight)
        self.add_open_runs(self.from_marginal + self.from_ancestor * (n_near == 0))

    cdef double count(
        self, Py_ssize_t j, Py_ssize_t node, Py_ssize_t step, double[::1] counts
    ) noexcept nogil:
        """Add the weight of every `step`-th row of a node to its cell, if that is open."""
        cdef double total, in_rows = self.tree.size[node] / self.tree.weight[node]
        i, total = self.tree.begin[node], 0.0
        while i < self.tree.end[node]:
            c = self.at + self.data.cells[j, self.tree.order[i]]
            weight = self.weights[self.tree.order[i]] * in_rows * self.is_open[c]
            counts[c] += weight
            total += weight
            i += step
        return total

    cdef void add_range(self, double rank, double reach, double share) noexcept nogil:
        """Add the cell that holds `rank`, with those whose middles are within `reach` of it."""
        first, last, rank = self.low, self.high, rank + NUDGE
        while first < self.high and self.below[first + 1] <= rank:
            if self.below[first] + self.below[first + 1] >= 2 * (rank - reach):
                break
            first += 1
        while last > first and self.below[last] > rank:
            if self.below[last] + self.below[last + 1] <= 2 * (rank + reach):
                break
            last -= 1
        self.add(first, last, share)

    cdef void add_open_runs(self, double share) noexcept nogil:
        """Spread a share over all open cells, as the marginal does."""
        open_mass, first = 0.0, self.low
        for c in range(self.low, self.high + 1):
            open_mass += self.is_open[c] * (self.below[c + 1] - self.below[c])
        for c in range(self.low, self.high + 1):
            if not self.is_open[c]:
                first = c + 1
            elif not self.is_open[c + 1]:
                self.add(first, c, share * (self.below[c + 1] - self.below[first]) / open_mass)

    cdef inline void add(self, Py_ssize_t first, Py_ssize_t last, float share) noexcept nogil:
        self.rows[self.n, 0], self.rows[self.n, 1] = first - self.at, last - self.at
        self.rows[self.n, 2] = share
        self.n += share > 0


cdef inline void _tally(Moments* moments, double weight, double x) noexcept nogil:
    moments.weight += weight
    moments.total += weight * x
    moments.squares += weight * x * x


cdef inline double _mean(Moments moments) noexcept nogil:
    return moments.total / moments.weight


cdef inline double _std(Moments moments) noexcept nogil:
    return sqrt(max(moments.squares / moments.weight - _mean(moments) ** 2, 0.0))
