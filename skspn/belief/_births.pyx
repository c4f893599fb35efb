"""Reversible jumps between networks with and without one hidden unit.

Each computes one log-odds, in the state that has the unit: a birth is accepted by it, and a death
by its negative.
"""

import numpy as np

cimport cython
from libc.math cimport isfinite, log, sqrt
from libc.stdint cimport int64_t

from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport add_scaled, copy, dot, fill, row, sigmoid, total
from skspn.belief._moves cimport (
    PRECISION_SHAPE,
    Sampler,
    activate,
    count_parents,
    residuals,
    weighted_sum,
)
from skspn.belief._normal cimport log_normal
from skspn.belief._regression cimport is_worth_a_try, log_gain, redraw_weights, regress_children
from skspn.belief._units cimport choose_unit, log_structure_odds, remove_unit

# Tries in a sweep. Units that only hold some of a column's noise are what keeps chains apart, so
# splits and shifts get more.
cdef const int N_BIRTHS = 12
cdef const int N_SPLITS = 60
cdef const double FEW_EDGES = 16  # into a unit's children; with more, it is tried less often
# Of a share, which is between -1 and 1. The less linear a unit, the smaller its steps must be.
cdef const double LEAST_SHIFT = 0.05
cdef const double GREATEST_SHIFT = 0.5


def add_or_remove_units(Sampler state):
    """Propose units that are driven by their parents, with their children's weights integrated out.

    The newcomer is accepted if it is a useful new feature for the regressions of its children.
    """
    cdef bint birth
    cdef double[:, ::1] noise = np.empty((1, state.n_rows))
    with nogil:
        for _ in range(N_BIRTHS):
            birth = state.random.uniform() < 0.5
            j = choose_unit(state, birth, with_parents=True)
            if j == 0:
                continue
            log_odds, accepted = log_structure_odds(state, j, with_parents=True), False
            if isfinite(log_odds) and is_worth_a_try(state, j):
                if birth:
                    _draw_from_parents(state, j, row(noise, 0))
                regress_children(state, j)
                log_odds += log_gain(state, j)
                accepted = state.random.accepts(log_odds if birth else -log_odds)
            for child in range(state.size[0] if accepted else 0):
                if state.edge[child, j]:
                    state.edge[child, j] = birth
                    redraw_weights(state, child)
            if accepted != birth:
                remove_unit(state, j)


cdef int _draw_from_parents(Sampler state, Py_ssize_t j, double* noise) except -1 nogil:
    weighted_sum(state, j, row(state.x, j))
    state.random.fill_normal(state.n_rows, noise)
    add_scaled(state.n_rows, 1 / sqrt(state.precision[j]), noise, row(state.x, j))
    return activate(state, j)


def split_or_merge_noise(Sampler state):
    """Propose that a new unit without parents takes over a share of its children's noise.

    Each child keeps its mean and variance, as far as the sigmoid is linear, and the activations are
    drawn given the children's residuals. The fit therefore changes little however many rows there
    are, and improves where those residuals are correlated.
    """
    cdef bint birth
    cdef _Split split = _Split(state)
    with nogil:
        for _ in range(N_SPLITS):
            birth = state.random.uniform() < 0.5
            j = choose_unit(state, birth, with_parents=False)
            if j == 0 or count_parents(state, j) > 1:
                continue
            accepted = False
            if split.describe(j, birth):
                state.random.fill_normal(state.n_rows if birth else 0, row(split.rows, 2))
                log_odds = log_structure_odds(state, j, with_parents=False)
                if isfinite(log_odds):
                    log_odds += split.log_parameter_odds() + split.log_rows_odds(j, birth)
                if isfinite(log_odds):
                    accepted = state.random.accepts(log_odds if birth else -log_odds)
            if accepted:
                split.apply(j, birth)
            if accepted != birth:
                remove_unit(state, j)


def shift_noise(Sampler state):
    """Propose that a unit without parents holds a little more or less of one child's noise.

    That is a merge and a split with the same normal numbers, so their errors mostly cancel. Given
    the activations of many rows, Gibbs steps would change that share only slowly.
    """
    cdef _Split split = _Split(state)
    with nogil:
        for _ in range(N_SPLITS):
            j = choose_unit(state, False, with_parents=False)
            if j and count_parents(state, j) == 1 and split.describe(j, False):
                split.shift(j, state.random.step(LEAST_SHIFT, GREATEST_SHIFT))


@cython.final
cdef class _Split:
    """How a unit without parents shares in the noise of its `n` children.

    With standard noise z, its activation is about ``centre + spread * z``.
    """

    cdef Sampler state
    cdef double centre, spread
    cdef Py_ssize_t n
    cdef int64_t[::1] children
    cdef double[::1] weight  # from the unit
    cdef double[::1] precision, bias  # without the unit
    cdef double[:, ::1] rows  # room for two vectors, the normal numbers of a split and an old x

    def __init__(self, Sampler state):
        self.state, self.children = state, np.empty(len(state.layer), np.int64)
        self.weight, self.precision, self.bias = np.empty((3, len(state.layer)))
        self.rows = np.empty((4, state.n_rows))

    cdef bint describe(self, Py_ssize_t j, bint birth) noexcept nogil:
        """Describe the children without `j`, and decide by chance whether the move is worth a try.

        For a birth, draw j's share of each one's noise.
        """
        self.n, self.centre, n_edges = 0, sigmoid(self.state.weight[j, 0]), 0.0
        self.spread = (1 - self.centre**2) / (2 * sqrt(self.state.precision[j]))
        for child in range(self.state.size[0]):
            if self.state.edge[child, j]:
                i, variance = self.n, 1 / self.state.precision[child]
                w = self.state.weight[child, j]
                self.precision[i] = 1 / (variance + (w * self.spread) ** 2)
                self.bias[i] = self.state.weight[child, 0] + w * self.centre
                if birth:
                    w = (2 * self.state.random.uniform() - 1) * sqrt(variance) / self.spread
                self.children[i], self.weight[i], self.n = child, w, i + 1
                n_edges += count_parents(self.state, child)
        return self.state.random.uniform() * n_edges < FEW_EDGES

    cdef inline double sharper(self, Py_ssize_t i) noexcept nogil:
        """Return the precision of the noise that the unit leaves to a child."""
        return self.precision[i] / (1 - self.precision[i] * (self.weight[i] * self.spread) ** 2)

    cdef double log_parameter_odds(self) noexcept nogil:
        """Return the children's log prior ratio, with the Jacobian, over the shares' density."""
        log_odds = 0.0
        for i in range(self.n):
            shrinkage = self.state.shrinkage[self.children[i]]
            rate = self.state.noise_rate[min(self.state.layer[self.children[i]], 1)]
            w, precision, sharper = self.weight[i], self.precision[i], self.sharper(i)
            log_prior_ratio = (
                log_normal(w, shrinkage)
                + log_normal(self.bias[i] - w * self.centre, shrinkage)
                - log_normal(self.bias[i], shrinkage)
                + (PRECISION_SHAPE - 1) * log(sharper / precision)
                - rate * (sharper - precision)
            )
            jacobian = (sharper / precision) ** 2 / (self.spread * sqrt(precision))
            log_odds += log_prior_ratio + log(2 * jacobian)  # a share is uniform on (-1, 1)
        return log_odds

    cdef double log_rows_odds(self, Py_ssize_t j, bint birth) except? -1 nogil:
        """Return the rows' log-likelihood ratio over the proposal; for a birth, set ``x[j]``."""
        n_rows, x, u = self.state.n_rows, row(self.state.x, j), row(self.state.u, j)
        noise, pull, centre = row(self.rows, 0), row(self.rows, 1), self.centre
        normal, stiffness, log_odds = row(self.rows, 2), 0.0, 0.0
        fill(n_rows, 0, pull)
        for i in range(self.n):
            spend(&self.state.work, n_rows * count_parents(self.state, self.children[i]))
            w, precision, sharper = self.weight[i], self.precision[i], self.sharper(i)
            residuals(self.state, self.children[i], noise)
            for n in range(0 if birth else n_rows):
                noise[n] += w * (u[n] - centre)
            log_odds += n_rows * log(sharper / precision) / 2
            log_odds -= (sharper - precision) * dot(n_rows, noise, noise) / 2
            stiffness += sharper * w**2
            add_scaled(n_rows, sharper * w, noise, pull)

        # The proposal for z is its conditional under the linear approximation, a Gaussian.
        bias, root = self.state.weight[j, 0], sqrt(self.state.precision[j])
        curvature = 1 + stiffness * self.spread**2
        gain, scale = self.spread / curvature, 1 / sqrt(curvature)
        if birth:
            for n in range(n_rows):
                x[n] = bias + (gain * pull[n] + scale * normal[n]) / root
            activate(self.state, j)
        terms = noise
        for n in range(n_rows):
            z, d = (x[n] - bias) * root, u[n] - centre
            normal[n] = (z - gain * pull[n]) * (1 / scale)
            terms[n] = d * (pull[n] - stiffness * d / 2) + (normal[n] ** 2 - z**2) / 2
        return log_odds + total(n_rows, terms) + n_rows * log(scale)

    cdef int shift(self, Py_ssize_t j, double step) except -1 nogil:
        i = self.state.random.index(self.n)
        weight, whole = self.weight[i], 1 / (self.spread * sqrt(self.precision[i]))
        proposed = weight + step * whole * self.state.random.normal()
        if not abs(proposed) < whole:
            return 0
        log_odds = self.log_parameter_odds() + self.log_rows_odds(j, False)
        copy(self.state.n_rows, row(self.state.x, j), row(self.rows, 3))
        self.apply(j, False)
        self.weight[i] = proposed
        log_odds = self.log_parameter_odds() + self.log_rows_odds(j, True) - log_odds
        if not self.state.random.accepts(log_odds):
            self.weight[i] = weight
            copy(self.state.n_rows, row(self.rows, 3), row(self.state.x, j))
            activate(self.state, j)
        self.apply(j, True)
        return 0

    cdef void apply(self, Py_ssize_t j, bint birth) noexcept nogil:
        for i in range(self.n):
            child, w = self.children[i], self.weight[i] if birth else 0.0
            self.state.weight[child, 0] = self.bias[i] - w * self.centre
            self.state.weight[child, j] = w
            self.state.precision[child] = self.sharper(i) if birth else self.precision[i]
