"""Moves on the hidden activations and on the visible cells that are not known exactly.

Rows are independent given the network. They are the inner loop, and each is accepted on its own.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t

from skspn._utils._matmul cimport corner, matmul, rows_of, transpose
from skspn._utils._runtime cimport spend
from skspn._utils._terms cimport Terms, append, write_sum
from skspn._utils._vector cimport add_product, add_scaled, copy, fill, log, row, sigmoid
from skspn.belief._draws cimport Stream
from skspn.belief._moves cimport Sampler, top_down

from skspn._utils import aligned

cdef const int BLOCK_ROWS = 128
# A unit without hidden children needs the move with descendants only to jump between modes.
cdef const double LEAF_CHANCE = 0.25
cdef const double LEAST_LEAF_STEP = 0.1
# Any other needs it to move at all, and gets one try for each such child, up to a limit.
cdef const int MAX_TRIES = 3
cdef const double LEAST_PARENT_STEP = 0.02
cdef const double GREATEST_STEP = 3
# The move is blind, so with more visible units than this it seldom succeeds, and gets fewer tries.
cdef const double FEW_COLUMNS = 12


def move_rows(Sampler state, const double[:, ::1] lower, const double[:, ::1] upper):
    """Move every unit that is not known exactly, a block of rows at a time to stay in cache.

    The products of `State` are then out of date.
    """
    cdef double least_step, share = min(FEW_COLUMNS / len(lower), 1.0)
    cdef double n_tries, n_children
    cdef _Block block = _Block(state)
    with nogil:
        for b in range((state.n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS):
            start = b * BLOCK_ROWS
            spend(&state.work, BLOCK_ROWS * state.size[0] * (50 + len(block.order)))
            block.load(start)
            for k in range(1, state.first_hidden):
                block.draw_cells(k, &lower[k - 1, start], &upper[k - 1, start])
            for i in range(len(block.order)):
                block.move_alone(block.order[i])
                n_children = 0
                for child in range(state.first_hidden, state.size[0]):
                    n_children += block.fan_out[block.order[i], child] != 0
                n_tries = min(n_children, MAX_TRIES) if n_children else LEAF_CHANCE
                least_step = LEAST_PARENT_STEP if n_children else LEAST_LEAF_STEP
                for _ in range(<int>(share * n_tries + state.random.uniform())):
                    block.move_with_descendants(i, state.random.step(least_step, GREATEST_STEP))
            block.store(start)


@cython.final
cdef class _Block:
    """A network and `n_rows` rows of its units, numbered as in `State`."""

    cdef Sampler state
    cdef Stream random
    cdef Terms terms
    cdef Py_ssize_t first_hidden, size, n_rows
    cdef int64_t[::1] order  # the hidden units, each before its children
    cdef double[:, ::1] fan_out  # the weights, indexed by parent and child
    cdef double[::1] precision
    cdef double[:, ::1] x, u
    cdef double[:, ::1] noise  # x less the sum of its inputs; every move keeps it up to date
    cdef double[:, ::1] observed  # of a visible unit: zero for a missing cell, and else one
    cdef double[:, ::1] shift, change  # room for a proposed change of each x, and of each u
    cdef double[:, ::1] work  # and for five more vectors
    cdef uint8_t[::1] is_reached  # by a move with descendants
    cdef int64_t[::1] moved  # the hidden units among those

    def __init__(self, Sampler state):
        self.state, self.random, self.precision = state, state.random, state.precision
        self.first_hidden, self.size, self.terms = state.first_hidden, state.size[0], state.terms
        self.order, self.moved = np.empty((2, self.size - self.first_hidden), np.int64)
        top_down(state, self.order)
        self.fan_out = state.state.weight[: self.size, : self.size].T.copy()
        room = aligned((7, max(self.size, 5), BLOCK_ROWS))
        self.x, self.u, self.noise, self.observed, self.shift, self.change, self.work = room
        self.is_reached = np.empty(self.size, np.uint8)

    cdef void load(self, Py_ssize_t start) noexcept nogil:
        """Copy some rows in, and work out their noise."""
        n_rows = self.n_rows = min(BLOCK_ROWS, self.state.n_rows - start)
        for k in range(self.first_hidden, self.size):
            copy(n_rows, &self.state.u[k, start], row(self.u, k))
        weights = rows_of(self.fan_out, self.first_hidden, len(self.order), self.size)
        activations = rows_of(self.u, self.first_hidden, len(self.order), n_rows)
        matmul(transpose(weights), activations, corner(self.noise, self.size, n_rows))
        for k in range(1, self.size):
            x, noise, bias = row(self.x, k), row(self.noise, k), self.fan_out[0, k]
            copy(n_rows, &self.state.x[k, start], x)
            for n in range(n_rows):
                noise[n] = x[n] - bias - noise[n]

    cdef void store(self, Py_ssize_t start) noexcept nogil:
        for k in range(1, self.size):
            copy(self.n_rows, row(self.x, k), &self.state.x[k, start])
        for k in range(self.first_hidden, self.size):
            copy(self.n_rows, row(self.u, k), &self.state.u[k, start])

    cdef void draw_cells(
        self, Py_ssize_t k, const double* lower, const double* upper
    ) noexcept nogil:
        """Move the ``x`` of visible unit `k` between its bounds, by a step of slice sampling."""
        x, noise, observed = row(self.x, k), row(self.noise, k), row(self.observed, k)
        height, place, variance = row(self.work, 0), row(self.work, 1), 1 / self.precision[k]
        n_rows = self.n_rows
        self.random.fill_uniform(n_rows, height)
        self.random.fill_uniform(n_rows, place)
        for n in range(n_rows):
            mean, reach = x[n] - noise[n], sqrt(noise[n] ** 2 - 2 * variance * log(height[n]))
            least, greatest = lower[n], upper[n]
            left, right = max(least, mean - reach), min(greatest, mean + reach)
            place[n] = max(least, min(left + place[n] * (right - left), greatest))
        for n in range(n_rows):
            noise[n] += place[n] - x[n]
            x[n] = place[n]
        for n in range(n_rows):
            observed[n] = 1.0 if min(-lower[n], upper[n]) < INFINITY else 0.0

    cdef void move_alone(self, Py_ssize_t j) noexcept nogil:
        """Propose from the Gaussian that linearising the sigmoid gives: nearly a Gibbs step."""
        x, u, noise = row(self.x, j), row(self.u, j), row(self.noise, j)
        pull, normal, luck = row(self.work, 0), row(self.work, 1), row(self.work, 2)
        shift, change = row(self.work, 3), row(self.work, 4)
        n_rows, precision, weights = self.n_rows, self.precision[j], row(self.fan_out, j)

        # A change d in u changes the children's log-likelihood by pull * d - stiffness * d^2 / 2.
        stiffness = 0.0
        for child in range(self.size):
            if weights[child] != 0:
                gain = self.precision[child] * weights[child]
                stiffness += gain * weights[child]
                append(self.terms, 0, gain, row(self.noise, child))
        write_sum(self.terms, 0, n_rows, pull)

        self.random.fill_normal(n_rows, normal)
        self.random.fill_uniform(n_rows, luck)
        for n in range(n_rows):
            slope = (1 - u[n] ** 2) / 2
            variance = 1 / (precision + stiffness * slope**2)
            force = pull[n] * slope - precision * noise[n]
            shift[n] = force * variance + normal[n] * sqrt(variance)
        for n in range(n_rows):
            change[n] = sigmoid(x[n] + shift[n]) - u[n]
        for n in range(n_rows):
            step, d, new_noise = shift[n], change[n], noise[n] + shift[n]
            slope, new_slope = (1 - u[n] ** 2) / 2, (1 - (u[n] + d) ** 2) / 2
            curvature = precision + stiffness * slope**2
            new_curvature = precision + stiffness * new_slope**2
            # The normal number that would step back is -back / sqrt(new_curvature).
            back = step * new_curvature + (pull[n] - stiffness * d) * new_slope
            back -= precision * new_noise
            log_target = d * (pull[n] - stiffness * d / 2)
            log_target -= precision * step * (new_noise - step / 2)
            inverse = 1 / new_curvature
            log_ratio = log_target + (normal[n] ** 2 - back**2 * inverse) / 2
            luck[n] = 1.0 if log(luck[n] ** 2 * curvature * inverse) / 2 < log_ratio else 0.0
        for n in range(n_rows):
            shift[n], change[n] = luck[n] * shift[n], luck[n] * change[n]

        add_scaled(n_rows, 1, shift, x)
        add_scaled(n_rows, 1, shift, noise)
        add_scaled(n_rows, 1, change, u)
        for child in range(self.size):
            if weights[child] != 0:
                add_scaled(n_rows, -weights[child], change, row(self.noise, child))

    cdef void move_with_descendants(self, Py_ssize_t i, double step) noexcept nogil:
        """Perturb the noise of ``order[i]`` and let all that is unobserved follow, keeping theirs.

        A nearly deterministic child would otherwise pin its parent. The proposal keeps the noise's
        prior, and is a fresh draw from it when ``step >= 1``, so only observed cells have a say.
        """
        j, n_rows = self.order[i], self.n_rows
        log_ratio, taken = row(self.work, 0), row(self.work, 1)
        step = min(step, 1.0)
        decay, scale = sqrt(1 - step**2) - 1, step / sqrt(self.precision[j])
        shift, noise = row(self.shift, j), row(self.noise, j)
        self.random.fill_normal(n_rows, shift)
        for n in range(n_rows):
            shift[n] = decay * noise[n] + scale * shift[n]
        self.pass_down(i)

        fill(n_rows, 0, log_ratio)
        for k in range(self.first_hidden):
            if self.is_reached[k]:
                shift, noise = row(self.shift, k), row(self.noise, k)
                observed, precision = row(self.observed, k), self.precision[k]
                for n in range(n_rows):
                    d = observed[n] * shift[n]
                    log_ratio[n] += precision * d * (noise[n] - d / 2)
        self.random.fill_uniform(n_rows, taken)
        for n in range(n_rows):
            taken[n] = 1.0 if log(taken[n]) < log_ratio[n] else 0.0

        add_product(n_rows, taken, row(self.shift, j), row(self.noise, j))
        for k in range(self.size):
            if not self.is_reached[k]:
                continue
            x, shift = row(self.x, k), row(self.shift, k)
            if k >= self.first_hidden:
                add_product(n_rows, taken, shift, x)
                add_product(n_rows, taken, row(self.change, k), row(self.u, k))
            else:
                noise, observed = row(self.noise, k), row(self.observed, k)
                for n in range(n_rows):
                    d, is_observed = taken[n] * shift[n], observed[n]
                    x[n] += (1 - is_observed) * d
                    noise[n] -= is_observed * d

    cdef void pass_down(self, Py_ssize_t first) noexcept nogil:
        """From the `shift` of ``order[first]``, work out that of each unit that it reaches."""
        cdef Py_ssize_t n_moved = 0
        for k in range(self.size):
            self.is_reached[k] = False
        for i in range(first, len(self.order)):
            k = self.order[i]
            if i == first or self.follow(k, n_moved):
                x, u, shift = row(self.x, k), row(self.u, k), row(self.shift, k)
                change = row(self.change, k)
                for n in range(self.n_rows):
                    change[n] = sigmoid(x[n] + shift[n]) - u[n]
                self.is_reached[k], self.moved[n_moved] = True, k
                n_moved += 1
        for k in range(1, self.first_hidden):
            self.is_reached[k] = self.follow(k, n_moved)

    cdef bint follow(self, Py_ssize_t k, Py_ssize_t n_moved) noexcept nogil:
        """Say whether a parent of `k` has moved, and if so set its `shift`."""
        for i in range(n_moved):
            weight = self.fan_out[self.moved[i], k]
            if weight != 0:
                append(self.terms, 0, weight, row(self.change, self.moved[i]))
        if self.terms.n == 0:
            return False
        write_sum(self.terms, 0, self.n_rows, row(self.shift, k))
        return True
