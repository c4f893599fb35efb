"""The posterior of the hidden activations given one row, were they as Gaussian as the proposal."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt

from skspn._utils._matmul cimport Matrix, corner, matmul, matrix, rows_of, transpose
from skspn._utils._vector cimport add_product, add_scaled, copy, fill, row
from skspn.belief._normal cimport truncated_moments

# Rounds of expectation propagation, and how far each moves. Full steps overshoot.
cdef const int N_ROUNDS = 3
cdef const double DAMPING = 0.7


@cython.final
cdef class ProposalView(View):
    """A `Proposal`."""


@cython.final
cdef class RowProposal:
    """Holds the `root` of the latest row's posterior."""

    def __init__(self, proposal):
        self.proposal = ProposalView(proposal)
        self.n_visible, self.size = proposal.visible_weight.shape
        self.precision, self.pull, self.variance = np.empty((3, self.n_visible))
        self.factorised = np.full(self.n_visible, -1.0)
        self.root = np.empty((self.size, self.size))
        self.rest = np.empty(max(self.size, self.n_visible))
        self.scaled = np.empty((self.n_visible, self.size))
        self.loading = np.empty((self.size, self.n_visible))

    cpdef bint fit(
        self, const double[:, ::1] lower, const double[:, ::1] upper, Py_ssize_t r
    ) noexcept nogil:
        """Take up row r. Say whether more than column 0 of the `root` has changed.

        A known or a missing cell is Gaussian already. Expectation propagation fits an interval.
        """
        cdef bint has_interval = False, is_new = False
        for i in range(self.n_visible):
            has_interval |= _is_interval(lower[r, i], upper[r, i])
            width = upper[r, i] - lower[r, i]
            self.precision[i] = self.pull[i] = 0
            if width < INFINITY:
                self.precision[i] = 1 / (1 / self.proposal.visible_precision[i] + width**2 / 12)
                self.pull[i] = self.precision[i] * (lower[r, i] + upper[r, i]) / 2
        for _ in range(N_ROUNDS if has_interval else 0):
            self.factorise()
            self.aim()
            self.find_visible_moments()
            for i in range(self.n_visible):
                if _is_interval(lower[r, i], upper[r, i]):
                    self.match_moments(i, lower[r, i], upper[r, i])
        for i in range(self.n_visible):  # rows of real numbers share their precisions
            is_new |= self.precision[i] != self.factorised[i]
        if is_new:
            self.factorise()
        self.aim()
        return is_new or has_interval

    cdef void factorise(self) noexcept nogil:
        """Find the root under cells of these precisions, but for its column 0."""
        size, n_visible = self.size, self.n_visible
        copy(n_visible, &self.precision[0], &self.factorised[0])
        for i in range(n_visible):
            for j in range(size):
                self.scaled[i, j] = self.precision[i] * self.proposal.visible_weight[i, j]
        weight = corner(self.proposal.visible_weight, n_visible, size)
        scaled = corner(self.scaled, n_visible, size)
        matmul(transpose(weight), scaled, corner(self.root, size, size))
        # Cholesky's elimination from the last unit, so that the first rows are a marginal.
        for j in range(size - 1, 0, -1):
            line, prior = row(self.root, j), row(self.proposal.gram, j)
            taken = self.take_later_lines(j, self.root, j + 1)
            pivot = sqrt(max(line[j] + prior[j] - taken[j], self.proposal.root[j, j] ** 2))
            for k in range(j):
                line[k] = (line[k] + prior[k] - taken[k]) * (1 / pivot)
            line[j] = pivot
            fill(size - j - 1, 0, line + j + 1)

    cdef double* take_later_lines(
        self, Py_ssize_t j, const double[:, ::1] lines, Py_ssize_t n
    ) noexcept nogil:
        """Return ``root[j + 1:, j] @ lines[j + 1:, :n]``."""
        later = rows_of(lines, j + 1, self.size - j - 1, n)
        column = <char*>(row(self.root, j) + self.size + j)
        factors = Matrix(column, 1, later.n_rows, sizeof(double), self.root.strides[0])
        matmul(factors, later, matrix(&self.rest[0], 1, n))
        return &self.rest[0]

    cdef void aim(self) noexcept nogil:
        """Fill in column 0 of the root, the only one that depends on the cells' values."""
        rest = &self.rest[0]
        copy(self.size, row(self.proposal.gram, 0), rest)
        for i in range(self.n_visible):
            weights = row(self.proposal.visible_weight, i)
            add_scaled(self.size, self.precision[i] * weights[0] - self.pull[i], weights, rest)
        for j in range(self.size - 1, 0, -1):
            self.root[j, 0] = rest[j] / self.root[j, j]
            add_scaled(j, -self.root[j, 0], row(self.root, j), rest)

    cdef void find_visible_moments(self) noexcept nogil:
        """Leave the mean of each visible unit's mean in ``loading[0]``, and set its `variance`."""
        fill(self.n_visible, 0, &self.variance[0])
        for j in range(self.size - 1, -1, -1):
            taken = self.take_later_lines(j, self.loading, self.n_visible)
            loading, inverse = row(self.loading, j), 1 / self.root[j, j] if j else 1.0
            for i in range(self.n_visible):
                loading[i] = (self.proposal.visible_weight[i, j] - taken[i]) * inverse
            add_product(self.n_visible if j else 0, loading, loading, &self.variance[0])

    cdef void match_moments(self, Py_ssize_t i, double lower, double upper) noexcept nogil:
        mean, variance = self.loading[0, i], self.variance[i]
        # What the other cells say about this one's mean, and then about its x.
        rest = variance / max(1 - variance * self.precision[i], 1e-9)
        centre = mean + rest * (self.precision[i] * mean - self.pull[i])
        scale = sqrt(rest + 1 / self.proposal.visible_precision[i])
        shift, kept = truncated_moments((lower - centre) / scale, (upper - centre) / scale)
        narrowed = scale**2 - rest * (1 - kept)
        self.precision[i] += DAMPING * ((1 - kept) / narrowed - self.precision[i])
        self.pull[i] += DAMPING * ((centre * (1 - kept) + shift * scale) / narrowed - self.pull[i])


cdef inline bint _is_interval(double lower, double upper) noexcept nogil:
    return lower < upper and (lower > -INFINITY or upper < INFINITY)
