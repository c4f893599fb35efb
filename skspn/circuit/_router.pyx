"""Route a row down selective trees, and visit only the products that it can reach.

A leaf is a mixture of uniforms, each the column's marginal within a range of cells. So a
product's density is that of independent marginals times a ratio, and the kernels compute the ratio.
In `cells`, of shape (n_rows, n_columns), a missing value is -1.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t, uint64_t

from skspn._utils._runtime cimport spend
from skspn._utils._splitmix cimport uniform
from skspn._utils._vector cimport add_scaled, exp, row
from skspn.circuit._views cimport QueryView, ForestView

from skspn.circuit._routing import most_uniforms

# A product of ratios is moved into its logarithm before it can leave the range of a double.
cdef const double SMALL = 1e-100
cdef const double LARGE = 1e100


def route(
    ForestView trees,
    query,
    const int64_t[:, ::1] cells,
    const int64_t[::1] wanted,
    double[:, ::1] out,
):
    """Return each row's log-ratio, and its likeliest product. To maximise, only that one counts.

    For each `wanted` column, add to `out`, of shape (n_rows, n_cells), the steps from cell to cell
    in the ratio of its posterior to `query.allowed`.
    """
    cdef _Visit visit = _Visit(trees, query, cells)
    cdef QueryView known = visit.query
    cdef double[::1] log_ratios = np.empty(len(cells))
    cdef int64_t[::1] best = np.zeros(len(cells), np.int64)
    with nogil:
        for r in range(len(cells)):
            visit.follow(r)
            total = 0.0
            for i in range(visit.n_products):
                total += visit.terms[i]
                if visit.terms[i] == 1:
                    best[r] = visit.products[i]
            log_ratios[r] = visit.log_scale + (0 if len(known.log_peaks) else log(total))
            for w in range(len(wanted)):
                j, at = wanted[w], known.offset[wanted[w]]
                for i in range(visit.n_products if cells[r, j] < 0 else 0):
                    leaf = visit.products[i] * cells.shape[1] + j
                    if known.is_confined[j]:
                        mass = visit.weigh_uniforms(leaf, known.allowed, at, -1)
                    else:
                        mass = _total_share(trees, leaf)
                    flow = visit.terms[i] / total / mass if visit.terms[i] > 0 else 0.0
                    for k in range(trees.start[leaf], trees.start[leaf + 1]):
                        height = flow * trees.share[k] / _within(trees, k, known.marginal, at)
                        out[r, at + trees.first[k]] += height
                        out[r, at + trees.last[k] + 1] -= height
    return np.asarray(log_ratios), np.asarray(best)


def draw_cells(
    ForestView trees,
    query,
    const double[::1] preferred,
    const int64_t[:, ::1] cells,
    const uint64_t[:] keys,
):
    """Draw the missing cells of a row for each key. If `cells` has one row, all share it.

    A leaf keeps to `preferred`, which is like ``query.allowed``, where it can.
    """
    cdef _Visit visit = _Visit(trees, query, cells)
    cdef int64_t[:, ::1] drawn = np.zeros((len(keys), cells.shape[1]), np.int64)
    with nogil:
        for r in range(len(keys)):
            spend(&visit.work, 100 * cells.shape[1])
            if r < len(cells):
                visit.follow(r)
                _accumulate(visit.terms, visit.n_products)
            product = visit.products[_draw(visit.terms, visit.n_products, uniform(keys[r], -1))]
            for j in range(cells.shape[1]):
                if cells[min(r, len(cells) - 1), j] < 0:
                    leaf = product * cells.shape[1] + j
                    drawn[r, j] = visit.draw_cell(leaf, j, preferred, keys[r])
                    if drawn[r, j] < 0:
                        drawn[r, j] = visit.draw_cell(leaf, j, visit.query.allowed, keys[r])
    return np.asarray(drawn)


def count_flows(
    ForestView trees,
    query,
    const int64_t[:, ::1] cells,
    const double[:] row_weights,
    const int64_t[::1] tree_of,
):
    """Return the expected rows of each product and of each uniform. Every tree counts every row."""
    cdef _Visit visit = _Visit(trees, query, cells)
    cdef double[::1] products = np.zeros(len(trees.weights)), uniforms = np.zeros(len(trees.share))
    cdef double[::1] totals = np.empty(len(trees.roots))
    with nogil:
        for r in range(len(cells)):
            visit.follow(r)
            for t in range(len(totals)):
                totals[t] = 0
            for i in range(visit.n_products):
                totals[tree_of[visit.products[i]]] += visit.terms[i]
            for i in range(visit.n_products):
                if visit.terms[i] == 0:
                    continue
                product = visit.products[i]
                flow = row_weights[r] * visit.terms[i] / totals[tree_of[product]]
                products[product] += flow
                for j in range(cells.shape[1]):
                    if cells[r, j] >= 0:
                        leaf, at = product * cells.shape[1] + j, visit.query.offset[j]
                        total = visit.weigh_uniforms(leaf, visit.query.allowed, at, cells[r, j])
                        for k in range(trees.start[leaf], trees.start[leaf + 1]):
                            uniforms[k] += flow * visit.odds[k - trees.start[leaf]] / total
    return np.asarray(products), np.asarray(uniforms)


def sum_uniforms(
    ForestView trees,
    Py_ssize_t j,
    Py_ssize_t n_columns,
    const double[:, ::1] below,
    const double[::1] marginal,
):
    """Return each of column j's leaves' probability of some events.

    `below` has for each event a column with the marginal's mass of it below each cell.
    """
    cdef double[:, ::1] out = np.zeros((len(trees.weights), below.shape[1]))
    with nogil:
        for product in range(len(out)):
            leaf = product * n_columns + j
            total, masses = _total_share(trees, leaf), row(out, product)
            for k in range(trees.start[leaf], trees.start[leaf + 1]):
                height = trees.share[k] / total / _within(trees, k, marginal, 0)
                before, after = row(below, trees.first[k]), row(below, trees.last[k] + 1)
                for event in range(below.shape[1]):
                    masses[event] += height * (after[event] - before[event])
    return np.asarray(out)


def spread_flows(
    ForestView trees,
    Py_ssize_t j,
    Py_ssize_t n_columns,
    const double[:, ::1] flows,
    const double[::1] marginal,
):
    """Return the steps that `route` gives column j, from the flows of all products, by column."""
    n_rows = flows.shape[1]
    cdef double[:, ::1] steps = np.zeros((len(marginal), n_rows))
    with nogil:
        for product in range(len(flows)):
            leaf = product * n_columns + j
            total = _total_share(trees, leaf)
            for k in range(trees.start[leaf], trees.start[leaf + 1]):
                height = trees.share[k] / total / _within(trees, k, marginal, 0)
                add_scaled(n_rows, height, row(flows, product), row(steps, trees.first[k]))
                add_scaled(n_rows, -height, row(flows, product), row(steps, trees.last[k] + 1))
    return np.asarray(steps)


@cython.final
cdef class _Visit:
    """The `products` that one row reaches. Their `terms` add up to its ratio over a scale."""

    cdef ForestView trees
    cdef QueryView query
    cdef const int64_t[:, ::1] cells
    cdef int64_t[::1] products, stack, known_columns
    cdef double[::1] terms, odds
    cdef Py_ssize_t n_products
    cdef double log_scale
    cdef int64_t work

    def __init__(self, ForestView trees, query, cells):
        self.trees, self.query, self.cells = trees, QueryView(query), cells
        self.products, self.stack = np.empty((2, len(trees.weights) + 2), np.int64)
        self.known_columns = np.empty(self.cells.shape[1], np.int64)
        self.terms = np.empty(len(trees.weights))
        self.odds = np.empty(most_uniforms(len(query.marginal)))

    cdef int follow(self, Py_ssize_t r) except -1 nogil:
        cdef Py_ssize_t n_known
        self.find_products(r)
        n_known = 0
        for j in range(self.cells.shape[1]):
            self.known_columns[n_known] = j
            n_known += (self.cells[r, j] >= 0) | self.query.is_confined[j]
        self.log_scale = -INFINITY
        for i in range(self.n_products):
            self.terms[i] = self.log_term(r, self.products[i], n_known)
            self.log_scale = max(self.log_scale, self.terms[i])
        for i in range(self.n_products):
            self.terms[i] = exp(self.terms[i] - self.log_scale)  # zero, if all are impossible
        return spend(&self.work, 20 * self.n_products * self.cells.shape[1])

    cdef void find_products(self, Py_ssize_t r) noexcept nogil:
        cdef bint inside, outside
        n_found = 0
        for t in range(len(self.trees.roots)):
            self.stack[0], size = self.trees.roots[t], 1
            while size:
                size -= 1
                node = self.stack[size]
                j, child = self.trees.column[node], self.trees.child[node]
                if j < 0:
                    self.products[n_found] = child
                    n_found += 1
                    continue
                cell, low, high = self.cells[r, j], self.trees.low[node], self.trees.high[node]
                inside = (low <= cell) & (cell <= high)
                outside = not inside
                if cell < 0:
                    at, stop = self.query.offset[j], self.query.offset[j + 1]
                    below, upto = self.query.allowed[at + low], self.query.allowed[at + high + 1]
                    inside, outside = upto > below, below > 0 or upto < self.query.allowed[stop - 1]
                self.stack[size] = child + 1
                size += outside
                self.stack[size] = child
                size += inside
        self.n_products = n_found

    cdef double log_term(self, Py_ssize_t r, Py_ssize_t product, Py_ssize_t n_known) noexcept nogil:
        cdef double log_term, term
        n_columns, log_term, term = self.cells.shape[1], 0.0, self.trees.weights[product]
        for i in range(n_known):
            j = self.known_columns[i]
            leaf, at = product * n_columns + j, self.query.offset[j]
            ratio = self.weigh_uniforms(leaf, self.query.allowed, at, self.cells[r, j])
            term *= ratio / _total_share(self.trees, leaf)
            if not SMALL < term < LARGE:
                log_term, term = log_term + log(term), 1.0
        for j in range(n_columns if len(self.query.log_peaks) else 0):
            if self.cells[r, j] < 0:
                log_term += self.query.log_peaks[product, j]
        return log_term + log(term)

    cdef inline double weigh_uniforms(
        self, Py_ssize_t leaf, const double[::1] allowed, Py_ssize_t at, Py_ssize_t cell
    ) noexcept nogil:
        """Set `odds` in proportion to the posterior of each uniform, and return their sum."""
        cdef double met  # the marginal's probability of the uniform, given what is known
        start, total = self.trees.start[leaf], 0.0
        for k in range(start, self.trees.start[leaf + 1]):
            if cell < 0:
                met = _within(self.trees, k, allowed, at)
            else:
                met = (self.trees.first[k] <= cell) & (cell <= self.trees.last[k])
            odds = self.trees.share[k] * met / _within(self.trees, k, self.query.marginal, at)
            self.odds[k - start] = odds
            total += odds
        return total

    cdef Py_ssize_t draw_cell(
        self, Py_ssize_t leaf, Py_ssize_t j, const double[::1] allowed, uint64_t key
    ) noexcept nogil:
        """Draw a uniform and then a cell in it; return -1 if the leaf has no allowed cell."""
        at, start = self.query.offset[j], self.trees.start[leaf]
        if self.weigh_uniforms(leaf, allowed, at, -1) == 0:
            return -1
        n_uniforms = self.trees.start[leaf + 1] - start
        _accumulate(self.odds, n_uniforms)
        k = start + _draw(self.odds, n_uniforms, uniform(key, 2 * j))
        first, last = at + self.trees.first[k], at + self.trees.last[k]
        target = allowed[first] + uniform(key, 2 * j + 1) * _within(self.trees, k, allowed, at)
        return _search(allowed, first + 1, last + 1, target) - at - 1


cdef inline double _within(
    ForestView trees, Py_ssize_t k, const double[::1] below, Py_ssize_t at
) noexcept nogil:
    """Return the mass of a uniform's cells, from the mass `below` each."""
    return below[at + trees.last[k] + 1] - below[at + trees.first[k]]


cdef inline double _total_share(ForestView trees, Py_ssize_t leaf) noexcept nogil:
    cdef double total = 0
    for k in range(trees.start[leaf], trees.start[leaf + 1]):
        total += trees.share[k]
    return total


cdef inline void _accumulate(double[::1] odds, Py_ssize_t n) noexcept nogil:
    for i in range(1, n):
        odds[i] += odds[i - 1]


cdef inline Py_ssize_t _draw(double[::1] upto, Py_ssize_t n, double luck) noexcept nogil:
    return _search(upto, 0, n - 1, luck * upto[n - 1])


cdef inline Py_ssize_t _search(
    const double[::1] upto, Py_ssize_t low, Py_ssize_t high, double target
) noexcept nogil:
    """Return the first position from `low` to `high` at which `upto` exceeds `target`."""
    while low < high:
        middle = (low + high) // 2
        if upto[middle] > target:
            high = middle
        else:
            low = middle + 1
    return low
