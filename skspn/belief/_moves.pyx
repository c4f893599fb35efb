"""What all moves share: a chain's state as kernels change it, and the sums over its rows."""

import numpy as np

cimport cython
from libc.math cimport NAN

from skspn._utils._runtime cimport spend
from skspn._utils._terms cimport append, write_sum
from skspn._utils._vector cimport dot, row, sigmoid, total

# Multiplications for each row that a move on one unit may spend on its children's regressions.
cdef const int WORK_PER_ROW = 70
cdef const int LEAST_ROWS = 1000  # on fewer, the work is small anyway


@cython.final
cdef class Sampler(View):
    """A `State`, with random numbers and room to work in. A move changes it in place."""

    def __init__(self, rng, state):
        super().__init__(state)
        self.rng, self.state, self.n_rows = rng, state, self.x.shape[1]
        self.random = Stream(0)
        self.allowance = WORK_PER_ROW * max(self.n_rows, LEAST_ROWS)
        self.terms, self.tally = Terms(len(self.layer)), np.empty((2, len(self.buffet)))
        most_parents = 1 + len(self.layer) - self.first_hidden
        self.parents = np.empty(most_parents, np.int64)
        self.factors = np.empty((most_parents, most_parents + 1))
        self.column = np.empty(most_parents + 1)

    def reseed(self):
        """Take a new stream from the generator, which is all that a chain keeps."""
        self.random = Stream(self.rng.integers(2**63))


cdef Py_ssize_t depth(Sampler state) noexcept nogil:
    """Return the number of hidden layers."""
    deepest = 0
    for k in range(state.first_hidden, state.size[0]):
        deepest = max(deepest, state.layer[k])
    return deepest


cdef Py_ssize_t count_parents(Sampler state, Py_ssize_t k) noexcept nogil:
    """Return how many a unit has, with the constant one."""
    cdef Py_ssize_t n
    n = 1
    for parent in range(state.first_hidden, state.size[0]):
        n += state.edge[k, parent]
    return n


cdef Py_ssize_t top_down(Sampler state, int64_t[::1] order) noexcept nogil:
    """List the hidden units, each before its children, and return their number."""
    n = 0
    for m in range(depth(state), 0, -1):
        for k in range(state.first_hidden, state.size[0]):
            if state.layer[k] == m:
                order[n] = k
                n += 1
    return n


cdef void weighted_sum(Sampler state, Py_ssize_t k, double* out) noexcept nogil:
    """Write a unit's mean in each row, ``weight[k] @ u``."""
    for parent in range(state.first_hidden, state.size[0]):
        if state.weight[k, parent] != 0:
            append(state.terms, 0, state.weight[k, parent], row(state.u, parent))
    write_sum(state.terms, state.weight[k, 0], state.n_rows, out)


cdef void residuals(Sampler state, Py_ssize_t k, double* out) noexcept nogil:
    """Write a unit's noise in each row: its ``x`` less its mean."""
    x = row(state.x, k)
    weighted_sum(state, k, out)
    for n in range(state.n_rows):
        out[n] = x[n] - out[n]


cdef int activate(Sampler state, Py_ssize_t j) except -1 nogil:
    """Bring ``u[j]`` and the products into line after the ``x`` of a hidden unit has changed."""
    x, u = row(state.x, j), row(state.u, j)
    for n in range(state.n_rows):
        u[n] = sigmoid(x[n])
    state.uu[j, 0] = state.uu[0, j] = total(state.n_rows, u)
    for k in range(state.first_hidden, state.size[0]):
        state.uu[j, k] = state.uu[k, j] = dot(state.n_rows, row(state.u, k), u)
    for k in range(state.size[0]):
        state.xu[j, k] = state.xu[k, j] = NAN
    return spend(&state.work, state.n_rows * state.size[0])
