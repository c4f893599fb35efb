"""The density of a row under one network, and its hidden activations, by sequential Monte Carlo.

Particles draw the hidden units one after another, from the network. The `Proposal` looks ahead: it
says how well the units that are still to come can explain the row, and each draw is steered that
way. The weights take the steering out again, so the density is unbiased however poor the proposal.

Steering gains nothing for a unit that is nearly a function of its parents. The first units are
therefore taken from the proposal's pool, which far outnumbers the particles and serves every row.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, log1p, sqrt
from libc.stdint cimport int64_t, uint64_t

from skspn._utils._matmul cimport corner, matmul
from skspn._utils._runtime cimport spend
from skspn._utils._terms cimport Terms, append, write_sum
from skspn._utils._vector cimport (
    add_product, add_scaled, copy, dot, exp, fill, log, row, sigmoid, total
)
from skspn.belief._draws cimport Stream
from skspn.belief._normal cimport add_log_likelihood
from skspn.belief._row_proposal cimport ProposalView, RowProposal

# The pool serves units until a row says this many nats about their noise.
cdef const double POOL_INFORMATION = 2
# A unit with this variance is nearly binary, and a Gaussian proposal would miss its flat ends. It
# draws half of its particles unsteered, or fewer where the look-ahead rules those ends out.
cdef const double BINARY_VARIANCE = 16
cdef const double FLAT_END = 0.9
cdef const double LEAST_UNSTEERED = 0.05
cdef const int N_NEWTON_STEPS = 2
cdef const double FARTHEST_AIM = 0.98  # where Newton's method starts: the sigmoid is flat beyond
cdef const double NEGLIGIBLE = -200  # a log-share whose square would be a slow, subnormal number


def infer_rows(
    proposal,
    const double[:, ::1] lower,
    const double[:, ::1] upper,
    const uint64_t[:] keys,
    Py_ssize_t n_particles,
    Py_ssize_t n_draws,
):
    """Return the fields of `Posterior`. Bounds are (n_rows, n_visible); a key seeds its row."""
    cdef _Filter particles = _Filter(proposal, n_particles, n_draws)
    cdef double[::1] log_density = np.empty(len(keys))
    cdef double[:, ::1] activations = np.empty((len(keys), len(proposal.order)))
    cdef double[:, :, ::1] draws = np.empty((len(keys), n_draws, len(proposal.order)))
    cdef int64_t work = 0
    with nogil:
        for r in range(len(keys)):
            particles.random.counter = keys[r]
            log_density[r] = particles.weigh(lower, upper, r)
            n = particles.n_weighed
            spend(&work, 50 * (n + particles.size) * (lower.shape[1] + particles.size))
            particles.resample(n, n_draws)
            for j in range(1, particles.size):
                unit, u = particles.proposal.order[j - 1], particles.activations(j)
                activations[r, unit] = dot(n, u, &particles.shares[0])
                for i in range(n_draws):
                    draws[r, i, unit] = u[particles.chosen[i]]
    return np.asarray(log_density), np.asarray(activations), np.asarray(draws)


@cython.final
cdef class _Filter:
    """A particle's look-ahead is the log of the proposal's posterior over its prior, so far."""

    cdef RowProposal of_row
    cdef ProposalView proposal
    cdef Stream random
    cdef Py_ssize_t size, n_particles, pool_size
    cdef Py_ssize_t n_pooled  # how many units come from the pool, the constant one included
    cdef Py_ssize_t n_weighed  # the particles, or the whole pool if that serves all units
    # The line after the units holds the look-ahead, so that resampling carries it along.
    cdef double[:, ::1] u
    cdef double[:, ::1] means, pool_means  # of the visible units
    cdef bint has_pool_means
    cdef double[::1] pool_term, log_weights, shares, offsets
    cdef int64_t[::1] chosen
    cdef double[:, ::1] inputs, work
    cdef Terms terms

    def __init__(self, proposal, Py_ssize_t n_particles, Py_ssize_t n_draws):
        self.of_row, self.random = RowProposal(proposal), Stream(0)
        self.proposal, self.n_particles = self.of_row.proposal, n_particles
        self.size, self.pool_size = proposal.pool.shape
        self.u, self.work = np.empty((self.size + 1, n_particles)), np.empty((8, n_particles))
        self.means = np.empty((self.of_row.n_visible, n_particles))
        self.pool_means = np.empty((self.of_row.n_visible, self.pool_size))
        room = max(self.pool_size, n_particles, n_draws)
        self.pool_term, self.log_weights, self.shares, self.offsets = np.empty((4, room))
        self.chosen, self.inputs = np.empty(room, np.int64), np.empty((3, self.size))
        self.terms = Terms(self.size)

    cdef inline const double* activations(self, Py_ssize_t j) noexcept nogil:
        return row(self.proposal.pool, j) if self.n_pooled == self.size else row(self.u, j)

    cdef double weigh(
        self, const double[:, ::1] lower, const double[:, ::1] upper, Py_ssize_t r
    ) noexcept nogil:
        """Set the `shares` of some draws of all hidden units, and return row r's log-density."""
        if self.of_row.fit(lower, upper, r):
            self.divide_units()
        n_visible, log_factor = lower.shape[1], 0.0
        weight = corner(self.proposal.visible_weight, n_visible, self.size)
        if self.n_pooled < self.size:
            n, log_factor = self.n_particles, self.run()
            matmul(weight, corner(self.u, self.size, n), corner(self.means, n_visible, n))
            means = row(self.means, 0)
        else:
            n, means = self.pool_size, row(self.pool_means, 0)
            if not self.has_pool_means:
                pool = corner(self.proposal.pool, self.size, n)
                matmul(weight, pool, corner(self.pool_means, n_visible, n))
            self.has_pool_means = True
            fill(n, 0, &self.log_weights[0])
        for i in range(n_visible):
            precision, log_weights = self.proposal.visible_precision[i], &self.log_weights[0]
            add_log_likelihood(n, means + i * n, precision, lower[r, i], upper[r, i], log_weights)
        self.n_weighed = n
        return log_factor + self.normalise(n)

    cdef void divide_units(self) noexcept nogil:
        """Set `n_pooled`, and the part of the pool's look-ahead that no cell's value changes."""
        cdef double entry
        n, information = 1, 0.0
        while n < self.size:
            stiffness = self.of_row.root[n, n] ** 2 - self.proposal.root[n, n] ** 2
            information += log1p(stiffness * self.proposal.own_variance[n]) / 2
            if information > POOL_INFORMATION and n > 1:
                break
            n += 1
        self.n_pooled = n
        if n == self.size:
            return
        # It is ``u @ (prior.T @ prior - posterior.T @ posterior) @ u / 2``, less the posterior's
        # column 0. That matrix is symmetric, so half of it will do.
        products = &self.shares[0]
        fill(self.pool_size, 0, &self.pool_term[0])
        for j in range(n):
            for k in range(j + 1):
                entry = 0.0
                for i in range(j, n):
                    entry += self.proposal.root[i, j] * self.proposal.root[i, k]
                    entry -= self.of_row.root[i, j] * self.of_row.root[i, k] if k else 0.0
                append(self.terms, 0, entry / 2 if k == j else entry, row(self.proposal.pool, k))
            write_sum(self.terms, 0, self.pool_size, products)
            add_product(self.pool_size, products, row(self.proposal.pool, j), &self.pool_term[0])

    cdef double take_from_pool(self) noexcept nogil:
        """Draw the first units in proportion to their look-ahead, and return its log-mean."""
        slope, ahead = row(self.inputs, 0), &self.log_weights[0]
        fill(self.n_pooled, 0, slope)
        for j in range(1, self.n_pooled):
            slope[0] -= self.of_row.root[j, 0] ** 2 / 2
            for k in range(1, j + 1):
                slope[k] -= self.of_row.root[j, 0] * self.of_row.root[j, k]
        append(self.terms, 0, 1, &self.pool_term[0])
        for j in range(1, self.n_pooled):
            append(self.terms, 0, slope[j], row(self.proposal.pool, j))
        write_sum(self.terms, slope[0], self.pool_size, ahead)
        log_mean = self.normalise(self.pool_size)
        self.resample(self.pool_size, self.n_particles)
        for n in range(self.n_particles):
            for j in range(self.n_pooled):
                self.u[j, n] = self.proposal.pool[j, self.chosen[n]]
            self.u[self.size, n] = self.log_weights[self.chosen[n]]
        return log_mean

    cdef double run(self) noexcept nogil:
        """Draw all hidden units, with log-weights that lack the cells; return a log-factor."""
        n, log_factor = self.n_particles, self.take_from_pool()
        log_weights, shares = &self.log_weights[0], &self.shares[0]
        fill(n, 0, log_weights)
        for j in range(self.n_pooled, self.size):
            log_mean = self.normalise(n)
            if 1 / dot(n, shares, shares) < n / 2.0:  # their effective number
                self.resample(n, n)
                for k in range(j):
                    self.keep_chosen(k)
                self.keep_chosen(self.size)
                fill(n, 0, log_weights)
                log_factor += log_mean
            copy(j, row(self.proposal.weight, j), row(self.inputs, 0))
            copy(j, row(self.proposal.root, j), row(self.inputs, 1))
            copy(j, row(self.of_row.root, j), row(self.inputs, 2))
            matmul(corner(self.inputs, 3, j), corner(self.u, j, n), corner(self.work, 3, n))
            self.draw_unit(j)
        add_scaled(n, -1, row(self.u, self.size), log_weights)
        return log_factor

    cdef void draw_unit(self, Py_ssize_t j) noexcept nogil:
        """Draw one unit of each particle from near its own Gaussian times the look-ahead.

        The first lines of `work` have the unit's mean, and what the units before it add to its
        line of the prior's root and of the posterior's. The look-ahead is
        ``pull * u - stiffness * u**2 / 2``.
        """
        cdef bint is_free
        mean, prior, posterior = row(self.work, 0), row(self.work, 1), row(self.work, 2)
        centre, curvature, unsteered = row(self.work, 3), row(self.work, 4), row(self.work, 5)
        x, choice = row(self.work, 6), row(self.work, 7)
        u, ahead, log_weights = row(self.u, j), row(self.u, self.size), &self.log_weights[0]
        n_particles, precision = self.n_particles, self.proposal.precision[j]
        a, b = self.proposal.root[j, j], self.of_row.root[j, j]
        stiffness = max(b * b - a * a, 1e-12)
        for n in range(n_particles):
            aim = (a * prior[n] - b * posterior[n]) / stiffness
            aim = min(max(aim, -FARTHEST_AIM), FARTHEST_AIM)
            firmness = stiffness * ((1 - aim**2) / 2) ** 2
            at_aim = log((1 + aim) / (1 - aim))
            centre[n] = (precision * mean[n] + firmness * at_aim) / (precision + firmness)
            unsteered[n] = max(FLAT_END - abs(aim), 0.0)
        for n in range(n_particles):
            at_the_end = exp(-stiffness * unsteered[n] ** 2 / 2)
            unsteered[n] = max(at_the_end, LEAST_UNSTEERED) / (1 + BINARY_VARIANCE * precision)
        for _ in range(N_NEWTON_STEPS):
            for n in range(n_particles):
                at = sigmoid(centre[n])
                slope, force = (1 - at**2) / 2, a * prior[n] - b * posterior[n] - stiffness * at
                bend = precision + slope * (stiffness * slope + max(force * at, 0.0))
                centre[n] += (force * slope - precision * (centre[n] - mean[n])) / bend
                curvature[n] = bend

        self.random.fill_normal(n_particles, x)
        self.random.fill_uniform(n_particles, choice)
        for n in range(n_particles):
            is_free, free, steered = choice[n] < unsteered[n], mean[n], centre[n]
            bend = curvature[n]
            x[n] = (free if is_free else steered) + x[n] / sqrt(precision if is_free else bend)
        for n in range(n_particles):
            gap = (precision * (x[n] - mean[n]) ** 2 - curvature[n] * (x[n] - centre[n]) ** 2) / 2
            log_weights[n] -= _log_mixture(unsteered[n], sqrt(curvature[n] / precision), gap)
        for n in range(n_particles):
            u[n] = sigmoid(x[n])
        for n in range(n_particles):
            gain = ((prior[n] + a * u[n]) ** 2 - (posterior[n] + b * u[n]) ** 2) / 2
            ahead[n] += gain
            log_weights[n] += gain

    cdef double normalise(self, Py_ssize_t n) noexcept nogil:
        """Set the `shares` of the first `n` of `log_weights`, and return their log-mean."""
        log_weights, shares, largest = &self.log_weights[0], &self.shares[0], -INFINITY
        for i in range(n):
            largest = max(largest, log_weights[i])
        for i in range(n):
            weight = exp(max(log_weights[i] - largest, NEGLIGIBLE))
            shares[i] = weight if log_weights[i] - largest > NEGLIGIBLE else 0.0
        whole = total(n, shares)
        for i in range(n):
            shares[i] *= 1 / whole
        return largest + log(whole / n)

    cdef void resample(self, Py_ssize_t n_shares, Py_ssize_t n) noexcept nogil:
        """Choose `n` in proportion to their shares, one from each equal slice of them.

        Each slice has its own offset. One for all would fall in step with the quasi-random pool.
        """
        self.random.fill_uniform(n, &self.offsets[0])
        source, covered = 0, self.shares[0]
        for i in range(n):
            position = (i + self.offsets[i]) / n
            while covered < position and source < n_shares - 1:
                source += 1
                covered += self.shares[source]
            self.chosen[i] = source

    cdef void keep_chosen(self, Py_ssize_t k) noexcept nogil:
        copy(self.n_particles, row(self.u, k), row(self.work, 0))
        for n in range(self.n_particles):
            self.u[k, n] = self.work[0, self.chosen[n]]


cdef inline double _log_mixture(double share, double factor, double gap) noexcept nogil:
    """Return ``log(share + (1 - share) * factor * exp(gap))`` without overflow."""
    small = exp(-abs(gap))
    first, second = small if gap > 0 else 1.0, 1.0 if gap > 0 else small
    return max(gap, 0.0) + log(share * first + (1 - share) * factor * second)
