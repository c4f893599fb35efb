"""Belief propagation in a latent tree: the E-step that training spends its time in.

It gives the same expected counts as the circuit's flows. Training needs few digits, so it runs in
single precision and the linear domain, where it is three matrix products a column.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from skspn._utils._lanes cimport float_total
from skspn._utils._matmul cimport Matrix, matmul, single, transpose
from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport log

from skspn._utils import aligned

# Keeps products of two or three beliefs away from denormal numbers, which are slow.
cdef const float FLOOR = 1e-15

cdef enum:
    BLOCK_ROWS = 48


def log_probabilities(tree, model, cells):
    """Return each row's. `cells`, of shape (n_rows, n_columns), holds rows of the emissions."""
    cdef _Beliefs beliefs = _Beliefs(tree, model, cells, np.arange(len(cells)))
    cdef double[::1] result = np.zeros(len(cells))
    with nogil:
        while beliefs.next_block():
            beliefs.up(&result[beliefs.first])
    return np.asarray(result)


def expected_counts(tree, model, cells, rows, const float[::1] weights):
    """Return the transitions and the emissions that some weighted `rows` of `cells` expect."""
    cdef _Beliefs beliefs = _Beliefs(tree, model, cells, rows)
    result = np.empty_like(model.transitions), np.empty_like(model.emissions)
    cdef float[:, :, ::1] transitions = result[0]
    cdef float[:, ::1] emissions = result[1]
    cdef Py_ssize_t n_transitions = model.transitions.size, n_emissions = model.emissions.size
    with nogil:
        memset(&transitions[0, 0, 0], 0, n_transitions * sizeof(float))
        memset(&emissions[0, 0], 0, n_emissions * sizeof(float))
        while beliefs.next_block():
            beliefs.up(NULL)
            beliefs.down(weights, transitions, emissions)
        _multiply(n_transitions, &beliefs.transitions[0, 0, 0], &transitions[0, 0, 0])
    return result


@cython.final
cdef class _Beliefs:
    """Those of a block of rows. The root's parent is a spare last column, with one state."""

    cdef const int64_t[::1] order, parent, rows
    cdef const float[:, :, ::1] transitions
    cdef float[:, :, ::1] transposed
    cdef const float[:, ::1] emissions
    cdef const int32_t[:, ::1] cells
    cdef float[:, :, ::1] beliefs, messages  # (n_columns + 1, BLOCK_ROWS, n_states)
    cdef float[::1] pairs
    cdef Py_ssize_t n_columns, n_states, first, n_rows
    cdef int64_t work

    def __init__(self, tree, model, cells, rows):
        (self.transitions, self.emissions), self.cells, self.rows = model, cells, rows
        self.n_columns, self.n_states = len(tree.order), self.emissions.shape[1]
        self.order, self.parent = tree.order, tree.parent % (self.n_columns + 1)
        self.transposed = aligned(model.transitions.shape, np.float32)
        room = aligned((2, self.n_columns + 1, BLOCK_ROWS, self.n_states), np.float32)
        self.beliefs, self.messages = room
        self.pairs = aligned((self.n_states * self.n_states,), np.float32)

    cdef int next_block(self) except -1 nogil:
        """Move on, and return how many rows the block has."""
        for j in range(0 if self.n_rows else self.n_columns):
            for k in range(self.n_states):
                for s in range(self.n_states):
                    self.transposed[j, k, s] = self.transitions[j, s, k]
        spend(&self.work, self.n_columns * self.n_rows * (50 + self.n_states**2 // 8))
        self.first += self.n_rows
        self.n_rows = min(<Py_ssize_t>BLOCK_ROWS, len(self.rows) - self.first)
        return self.n_rows

    cdef void up(self, double* log_probability) noexcept nogil:
        """Make each belief the probability of the subtree's cells given each state, rescaled."""
        cdef float[BLOCK_ROWS] scales
        n_rows, n_states = self.n_rows, self.n_states
        for r in range(n_rows):
            for k in range(n_states):
                self.beliefs[self.n_columns, r, k] = k == 0
        for j in range(self.n_columns):
            for r in range(n_rows):
                emission = &self.emissions[self.cell(r, j), 0]
                _copy(n_states, emission, &self.beliefs[j, r, 0])
        for i in reversed(range(self.n_columns)):
            j, parent = self.order[i], self.parent[self.order[i]]
            step = single(&self.transposed[j, 0, 0], n_states, n_states)
            matmul(self.of(self.beliefs, j), step, self.of(self.messages, j))
            _multiply(n_rows * n_states, &self.messages[j, 0, 0], &self.beliefs[parent, 0, 0])
            for r in range(n_rows):
                scales[r] = float_total(n_states, &self.beliefs[parent, r, 0])
            for r in range(n_rows):
                _rescale(n_states, 1 / scales[r], &self.beliefs[parent, r, 0])
            for r in range(n_rows if log_probability else 0):
                log_probability[r] += log(scales[r])

    cdef void down(
        self, const float[::1] weights, float[:, :, ::1] transitions, float[:, ::1] emissions
    ) noexcept nogil:
        """Make each belief the weighted posterior of its state, and count it."""
        n_rows, n_states, spare = self.n_rows, self.n_states, self.n_columns
        for r in range(n_rows):
            self.beliefs[spare, r, 0] = weights[self.first + r]
        for i in range(self.n_columns):
            j = self.order[i]
            above, ratio = &self.beliefs[self.parent[j], 0, 0], &self.messages[j, 0, 0]
            for at in range(n_rows * n_states):
                ratio[at] = max(above[at] / ratio[at], FLOOR)
            ratios, pairs = self.of(self.messages, j), single(&self.pairs[0], n_states, n_states)
            matmul(transpose(ratios), self.of(self.beliefs, j), pairs)
            _add(n_states * n_states, &self.pairs[0], &transitions[j, 0, 0])
            step = single(&self.transitions[j, 0, 0], n_states, n_states)
            matmul(ratios, step, self.of(self.messages, spare))
            _multiply(n_rows * n_states, &self.messages[spare, 0, 0], &self.beliefs[j, 0, 0])
            for r in range(n_rows):
                _add(n_states, &self.beliefs[j, r, 0], &emissions[self.cell(r, j), 0])

    cdef inline Py_ssize_t cell(self, Py_ssize_t r, Py_ssize_t j) noexcept nogil:
        return self.cells[self.rows[self.first + r], j]

    cdef inline Matrix of(self, float[:, :, ::1] by_column, Py_ssize_t j) noexcept nogil:
        return single(&by_column[j, 0, 0], self.n_rows, self.n_states)


cdef inline void _copy(Py_ssize_t n, const float* x, float* out) noexcept nogil:
    for i in range(n):
        out[i] = x[i]


cdef inline void _add(Py_ssize_t n, const float* x, float* out) noexcept nogil:
    for i in range(n):
        out[i] += x[i]


cdef inline void _multiply(Py_ssize_t n, const float* factor, float* out) noexcept nogil:
    for i in range(n):
        out[i] = max(out[i] * factor[i], FLOOR * FLOOR)


cdef inline void _rescale(Py_ssize_t n, float factor, float* out) noexcept nogil:
    for i in range(n):
        out[i] = max(out[i] * factor, FLOOR)
