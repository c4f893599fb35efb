"""Belief propagation in a latent tree: the E-step that training spends its time in.

It gives the same expected counts as the circuit's flows. Training needs few digits, so it runs in
single precision and the linear domain, where it is three matrix products a column.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t

from skspn._utils._blas cimport Matrix, add_matmul, matmul, single, transpose
from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport log

from skspn._utils import aligned

# Keeps products of two or three beliefs away from denormal numbers, which are slow.
cdef const float FLOOR = 1e-15
cdef const int BLOCK_ROWS = 64


def log_probabilities(tree, model, cells):
    """Return each row's. `cells`, of shape (n_columns, n_rows), holds rows of the emissions."""
    cdef _Beliefs beliefs = _Beliefs(tree, model, cells)
    cdef double[::1] result = np.zeros(cells.shape[1])
    with nogil:
        for b in range((len(result) + BLOCK_ROWS - 1) // BLOCK_ROWS):
            first = b * BLOCK_ROWS
            beliefs.up(first, &result[first])
    return np.asarray(result)


def add_expected_counts(tree, model, cells, const float[::1] weights, counts):
    """Add the weighted rows' to `counts`. Its transitions still lack the model's as a factor."""
    cdef _Beliefs beliefs = _Beliefs(tree, model, cells)
    cdef float[:, :, ::1] transitions = counts.transitions
    cdef float[:, ::1] emissions = counts.emissions
    with nogil:
        for b in range((len(weights) + BLOCK_ROWS - 1) // BLOCK_ROWS):
            first = b * BLOCK_ROWS
            beliefs.up(first, NULL)
            beliefs.down(first, weights, transitions, emissions)


@cython.final
cdef class _Beliefs:
    """Those of a block of rows. The root's parent is a spare last column, with one state."""

    cdef const int64_t[::1] order, parent
    cdef const float[:, :, ::1] transitions
    cdef const float[:, ::1] emissions
    cdef const int32_t[:, ::1] cells
    cdef float[:, :, ::1] beliefs, messages  # (n_columns + 1, BLOCK_ROWS, n_states)
    cdef Py_ssize_t n_columns, n_rows, n_states
    cdef int64_t work

    def __init__(self, tree, model, cells):
        (self.transitions, self.emissions), self.cells = model, cells
        self.n_columns, self.n_states = len(cells), self.emissions.shape[1]
        self.order, self.parent = tree.order, tree.parent % (self.n_columns + 1)
        room = aligned((2, self.n_columns + 1, BLOCK_ROWS, self.n_states), np.float32)
        self.beliefs, self.messages = room

    cdef int up(self, Py_ssize_t first, double* log_probability) except -1 nogil:
        """Make each belief the probability of the subtree's cells given each state, rescaled."""
        n_states = self.n_states
        self.n_rows = min(BLOCK_ROWS, self.cells.shape[1] - first)
        for r in range(self.n_rows):
            for k in range(n_states):
                self.beliefs[self.n_columns, r, k] = k == 0
        for j in range(self.n_columns):
            for r in range(self.n_rows):
                cell = self.cells[j, first + r]
                belief, emission = &self.beliefs[j, r, 0], &self.emissions[cell, 0]
                for k in range(n_states):
                    belief[k] = emission[k]
        for i in reversed(range(self.n_columns)):
            j = self.order[i]
            matmul(self.of(self.beliefs, j), transpose(self.step(j)), self.of(self.messages, j))
            _multiply(self.n_rows * n_states, &self.messages[j, 0, 0], &self.beliefs[self.parent[j], 0, 0])
            for r in range(self.n_rows):
                belief = &self.beliefs[self.parent[j], r, 0]
                scale = _total(n_states, belief)
                inverse = 1 / scale
                for k in range(n_states):
                    belief[k] = max(belief[k] * inverse, FLOOR)
                if log_probability:
                    log_probability[r] += log(scale)
        return spend(&self.work, self.n_columns * self.n_rows * (50 + n_states**2 // 8))

    cdef void down(
        self,
        Py_ssize_t first,
        const float[::1] weights,
        float[:, :, ::1] transitions,
        float[:, ::1] emissions,
    ) noexcept nogil:
        """Make each belief the weighted posterior of its state, and count it."""
        n_states, spare = self.n_states, self.n_columns
        for r in range(self.n_rows):
            self.beliefs[spare, r, 0] = weights[first + r]
        for i in range(self.n_columns):
            j = self.order[i]
            above, ratio = &self.beliefs[self.parent[j], 0, 0], &self.messages[j, 0, 0]
            for at in range(self.n_rows * n_states):
                ratio[at] = max(above[at] / ratio[at], FLOOR)
            ratios, pairs = self.of(self.messages, j), single(&transitions[j, 0, 0], n_states, n_states)
            add_matmul(1, transpose(ratios), self.of(self.beliefs, j), pairs)
            matmul(ratios, self.step(j), self.of(self.messages, spare))
            _multiply(self.n_rows * n_states, &self.messages[spare, 0, 0], &self.beliefs[j, 0, 0])
            for r in range(self.n_rows):
                belief, counts = &self.beliefs[j, r, 0], &emissions[self.cells[j, first + r], 0]
                for k in range(n_states):
                    counts[k] += belief[k]

    cdef inline Matrix of(self, float[:, :, ::1] by_column, Py_ssize_t j) noexcept nogil:
        return single(&by_column[j, 0, 0], self.n_rows, self.n_states)

    cdef inline Matrix step(self, Py_ssize_t j) noexcept nogil:
        return single(&self.transitions[j, 0, 0], self.n_states, self.n_states)


cdef inline void _multiply(Py_ssize_t n, const float* factor, float* out) noexcept nogil:
    for i in range(n):
        out[i] = max(out[i] * factor[i], FLOOR * FLOOR)


cdef inline float _total(Py_ssize_t n, const float* x) noexcept nogil:
    cdef float total = 0
    for i in range(n):
        total += x[i]
    return total
