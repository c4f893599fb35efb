"""Moves that add and remove edges, or change the function that a hidden unit computes."""

import numpy as np

cimport cython
from libc.math cimport exp, sqrt
from libc.stdint cimport int64_t, uint8_t

from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport add_scaled, copy, row
from skspn.belief._buffet cimport log_dish
from skspn.belief._moves cimport (
    PRECISION_SHAPE,
    Sampler,
    activate,
    count_parents,
    may_join,
    residuals,
    top_down,
    weighted_sum,
)
from skspn.belief._regression cimport (
    draw_weights,
    gain_of_new,
    gain_of_present,
    is_worth_a_try,
    log_gain,
    regress,
    regress_children,
)

# In each sweep, a unit tries to flip a few of its possible edges and a share of the others.
cdef const int N_FLIPS = 4
cdef const double SHARE_FLIPPED = 0.1
cdef const int N_RESHAPES = 3  # which share one regression of the children
# A reshaping flips an edge, shifts a weight, steepens the sigmoid or scales the noise alone.
cdef const double UP_TO_FLIP = 0.15
cdef const double UP_TO_SHIFT = 0.55
cdef const double UP_TO_STEEPEN = 0.8
# The scale of its normal step. Smaller ones are nearly all accepted, and lead nowhere.
cdef const double LEAST_STEP = 0.2
cdef const double GREATEST_STEP = 2.0


def rewire_units(Sampler state):
    """Reshape each hidden unit, then flip some of the edges into each unit, and draw its weights.

    Both steps integrate out the weights of the regressions that judge them.
    """
    cdef int64_t[::1] order, candidates
    cdef _Before before = _Before(state)
    order, candidates = np.empty((2, state.size[0]), np.int64)
    with nogil:
        # Children come first, so that no weight is read after it was integrated out.
        for i in reversed(range(top_down(state, order))):
            if is_worth_a_try(state, order[i]):
                _reshape(state, order[i], before, candidates)
        for k in range(1, state.size[0]):
            n, fit = _possible_parents(state, k, candidates), regress(state, k, 0)
            for _ in range(min(N_FLIPS + <int>(SHARE_FLIPPED * n), n)):
                spend(&state.work, state.size[0] + fit.n * fit.n)
                parent = candidates[state.random.index(n)]
                log_ratio = _flip(state, k, parent)
                if state.edge[k, parent]:
                    log_ratio += gain_of_new(state, fit, parent)
                else:
                    log_ratio -= gain_of_present(state, fit, parent)
                if state.random.accepts(log_ratio):
                    fit = regress(state, k, 0)
                else:
                    state.edge[k, parent] = not state.edge[k, parent]
            draw_weights(state, fit)


cdef int _reshape(
    Sampler state, Py_ssize_t j, _Before before, int64_t[::1] candidates
) except -1 nogil:
    """Change a hidden unit's parameters and let its activations follow, keeping their noise.

    Given the activations of thousands of rows, a Gibbs step can hardly move those parameters.
    """
    x, noise, root = row(state.x, j), row(before.rows, 2), sqrt(state.precision[j])
    residuals(state, j, noise)
    regress_children(state, j)
    evidence = log_gain(state, j)
    before.keep(j)
    for _ in range(N_RESHAPES):
        log_ratio = _propose_parameters(state, j, candidates)
        weighted_sum(state, j, x)
        add_scaled(state.n_rows, root / sqrt(state.precision[j]), noise, x)
        activate(state, j)
        proposed = log_gain(state, j)
        if state.random.accepts(log_ratio + proposed - evidence):
            evidence = proposed
            before.keep(j)
        else:
            before.put_back(j)
    return 0


@cython.final
cdef class _Before:
    """All that a proposal overwrites. Putting it back is far quicker than computing it again."""

    cdef Sampler state
    cdef double[:, ::1] rows  # the unit's x, u and noise
    cdef double[::1] weight, uu, xu, ux
    cdef uint8_t[::1] edge
    cdef double precision

    def __init__(self, Sampler state):
        self.state, self.rows = state, np.empty((3, state.n_rows))
        self.weight, self.uu, self.xu, self.ux = np.empty((4, state.size[0]))
        self.edge = np.empty(state.size[0], np.uint8)

    cdef void keep(self, Py_ssize_t j) noexcept nogil:
        copy(self.state.n_rows, row(self.state.x, j), row(self.rows, 0))
        copy(self.state.n_rows, row(self.state.u, j), row(self.rows, 1))
        self.precision = self.state.precision[j]
        for k in range(self.state.size[0]):
            self.edge[k], self.weight[k] = self.state.edge[j, k], self.state.weight[j, k]
            self.xu[k], self.ux[k] = self.state.xu[j, k], self.state.xu[k, j]
            self.uu[k] = self.state.uu[j, k]

    cdef void put_back(self, Py_ssize_t j) noexcept nogil:
        copy(self.state.n_rows, row(self.rows, 0), row(self.state.x, j))
        copy(self.state.n_rows, row(self.rows, 1), row(self.state.u, j))
        self.state.precision[j] = self.precision
        for k in range(self.state.size[0]):
            self.state.edge[j, k], self.state.weight[j, k] = self.edge[k], self.weight[k]
            self.state.xu[j, k], self.state.xu[k, j] = self.xu[k], self.ux[k]
            self.state.uu[j, k] = self.state.uu[k, j] = self.uu[k]


cdef double _propose_parameters(
    Sampler state, Py_ssize_t j, int64_t[::1] candidates
) noexcept nogil:
    """Change unit `j` in one of four ways, and return the log of prior times proposal ratio."""
    cdef double log_ratio
    shrinkage, n = state.shrinkage[j], _possible_parents(state, j, candidates)
    step = state.random.step(LEAST_STEP, GREATEST_STEP)
    step *= state.random.normal()
    kind = state.random.uniform()

    if kind < UP_TO_FLIP and n:  # flip an edge; a new weight comes from its prior
        parent = candidates[state.random.index(n)]
        log_ratio = _flip(state, j, parent)
        state.weight[j, parent] = state.edge[j, parent] * state.random.normal() / sqrt(shrinkage)
        return log_ratio

    if kind < UP_TO_SHIFT:  # shift the bias or one weight
        parent = 0
        for _ in range(state.random.index(count_parents(state, j))):
            parent += 1
            while not state.edge[j, parent]:
                parent += 1
        state.weight[j, parent] += step
        return -shrinkage * step * (state.weight[j, parent] - step / 2)

    # Scale the noise, alone or with every weight, which steepens the sigmoid where it stands.
    scale, old_precision = exp(step / 2), state.precision[j]
    state.precision[j] /= scale**2
    log_ratio = -PRECISION_SHAPE * step - state.noise_rate[1] * (state.precision[j] - old_precision)
    for parent in range(state.size[0] if kind < UP_TO_STEEPEN else 0):
        if state.edge[j, parent]:
            log_ratio += step / 2 - shrinkage * state.weight[j, parent] ** 2 * (scale**2 - 1) / 2
            state.weight[j, parent] *= scale
    return log_ratio


cdef double _flip(Sampler state, Py_ssize_t child, Py_ssize_t parent) noexcept nogil:
    """Add or remove an edge, and return the change in the structure's log-prior."""
    before = log_dish(state, parent)
    state.edge[child, parent] = not state.edge[child, parent]
    return log_dish(state, parent) - before


cdef Py_ssize_t _possible_parents(Sampler state, Py_ssize_t k, int64_t[::1] out) noexcept nogil:
    n = 0
    for parent in range(state.first_hidden, state.size[0]):
        out[n] = parent
        n += may_join(state, k, parent)
    return n
