"""Each unit as a Bayesian linear regression of its ``x`` on its parents' activations.

The weights integrate out. Moves on the structure are judged by that evidence, so that they need
not guess good weights, and then draw the weights afresh. The rows enter only through the products
that `State` keeps.

With R the upper Cholesky factor of the weights' posterior precision and ``z = R @ mean``, each
parent adds one column to R, one entry to z and one term to the log-evidence.
"""

import numpy as np

from libc.math cimport log, sqrt

from skspn._utils._matmul cimport Matrix, matmul, matrix
from skspn._utils._runtime cimport spend
from skspn._utils._vector cimport add_scaled, dot, fill, is_nan, row
from skspn.belief._moves cimport count_parents


cpdef Regression regress(Sampler state, Py_ssize_t k, Py_ssize_t without) noexcept nogil:
    """Regress unit `k` on its parents, less the hidden unit `without`, unless that is 0."""
    return _regress(state, k, without, 0)


cdef Regression _regress(
    Sampler state, Py_ssize_t k, Py_ssize_t without, Py_ssize_t first
) noexcept nogil:
    n, precision = _list_parents(state, k, without, first), state.precision[k]
    taken, step = &state.column[0], state.factors.strides[0]  # what the lines above take from one
    for i in range(n):
        line, parent = row(state.factors, first + i), state.parents[first + i]
        for j in range(i, n):
            line[j] = precision * state.uu[parent, state.parents[first + j]]
        line[n] = precision * _xu(state, k, parent)
        above = Matrix(<char*>&state.factors[first, i], i, n + 1 - i, step, sizeof(double))
        over_pivot = Matrix(above.data, 1, i, sizeof(double), step)
        matmul(over_pivot, above, matrix(taken + i, 1, n + 1 - i))
        pivot = sqrt(max(line[i] - taken[i], 0.0) + state.shrinkage[k])
        for j in range(i, n + 1):
            line[j] = (line[j] - taken[j]) * (1 / pivot)
        line[i] = pivot
    return Regression(k, first, n)


cpdef double gain_of_new(Sampler state, Regression fit, Py_ssize_t j) noexcept nogil:
    """Return what unit `j`, as one more parent, would add to the log-evidence."""
    precision, shrinkage = state.precision[fit.unit], state.shrinkage[fit.unit]
    for i in range(fit.n):
        state.column[i] = precision * state.uu[j, state.parents[fit.first + i]]
    state.column[fit.n] = precision * _xu(state, fit.unit, j)
    pivot = max(precision * state.uu[j, j] - _eliminate(state, fit, 0), 0.0) + shrinkage
    return (state.column[fit.n] ** 2 / pivot - log(pivot / shrinkage)) / 2


cpdef double gain_of_present(Sampler state, Regression fit, Py_ssize_t j) noexcept nogil:
    """Return what the parent `j` adds to the log-evidence, from its weight's mean and variance."""
    i = 0
    while state.parents[fit.first + i] != j:
        i += 1
    fill(fit.n + 1, 0, &state.column[0])
    state.column[i] = -1
    variance = _eliminate(state, fit, i)
    return (state.column[fit.n] ** 2 / variance + log(variance * state.shrinkage[fit.unit])) / 2


cdef void draw_weights(Sampler state, Regression fit) noexcept nogil:
    """Draw the bias and the incoming weights of a unit from their joint conditional."""
    drawn = &state.column[0]
    state.random.fill_normal(fit.n, drawn)
    fill(state.size[0], 0, row(state.weight, fit.unit))
    for i in reversed(range(fit.n)):
        line = row(state.factors, fit.first + i)
        rest = line[fit.n] + drawn[i]
        for h in range(i + 1, fit.n):
            rest -= line[h] * drawn[h]
        drawn[i] = state.weight[fit.unit, state.parents[fit.first + i]] = rest / line[i]


cdef int redraw_weights(Sampler state, Py_ssize_t k) except -1 nogil:
    """Regress unit `k` on all its parents, and draw its weights."""
    fit = regress(state, k, 0)
    draw_weights(state, fit)
    return spend(&state.work, fit.n * fit.n * fit.n + state.n_rows)


cdef int regress_children(Sampler state, Py_ssize_t j) except -1 nogil:
    """Regress each child of `j` on its other parents, for `log_gain`."""
    first = 0
    for child in range(state.size[0]):
        if state.edge[child, j]:
            if first + state.factors.shape[1] > len(state.parents):
                with gil:
                    room = 2 * len(state.parents) + 1
                    state.parents = np.resize(state.parents, room)
                    state.factors = np.resize(state.factors, (room, state.factors.shape[1]))
            first += _regress(state, child, j, first).n
    return 0


cdef double log_gain(Sampler state, Py_ssize_t j) noexcept nogil:
    """Return what unit `j`, with its present activations, adds to its children's log-evidence."""
    first, total = 0, 0.0
    for child in range(state.size[0]):
        if state.edge[child, j]:
            fit = Regression(child, first, count_parents(state, child) - 1)
            total += gain_of_new(state, fit, j)
            first += fit.n
    return total


cpdef bint is_worth_a_try(Sampler state, Py_ssize_t j) noexcept nogil:
    """Decide by chance whether to move unit `j`: the less often, the more its children cost.

    A move and its reverse see the same children with the same other parents, so they fare alike.
    """
    work = 0.0
    for child in range(state.size[0]):
        if state.edge[child, j]:
            work += (<double>count_parents(state, child)) ** 3 / 6
    return state.random.uniform() * work < state.allowance


cpdef double squared_noise(Sampler state, Py_ssize_t k) noexcept nogil:
    """Return the sum over the rows of the squared noise of unit `k`."""
    cdef double total, rest
    n, total = _list_parents(state, k, 0, 0), dot(state.n_rows, row(state.x, k), row(state.x, k))
    for i in range(n):
        parent = state.parents[i]
        rest = -2 * _xu(state, k, parent)
        for h in range(n):
            rest += state.weight[k, state.parents[h]] * state.uu[parent, state.parents[h]]
        total += state.weight[k, parent] * rest
    return max(total, 0.0)


cdef Py_ssize_t _list_parents(
    Sampler state, Py_ssize_t k, Py_ssize_t without, Py_ssize_t first
) noexcept nogil:
    cdef Py_ssize_t n
    state.parents[first], n = 0, 1
    for parent in range(state.first_hidden, state.size[0]):
        state.parents[first + n] = parent
        n += state.edge[k, parent] & (parent != without)
    return n


cdef inline double _xu(Sampler state, Py_ssize_t k, Py_ssize_t j) noexcept nogil:
    """Return ``x[k] @ u[j]``."""
    if is_nan(state.xu[k, j]):
        state.xu[k, j] = dot(state.n_rows, row(state.x, k), row(state.u, j))
    return state.xu[k, j]


cdef double _eliminate(Sampler state, Regression fit, Py_ssize_t first) noexcept nogil:
    """Solve ``R.T @ y = column``, take ``y @ z`` from its last entry, and return ``y @ y``."""
    total = 0.0
    for i in range(first, fit.n):
        line = row(state.factors, fit.first + i)
        y = state.column[i] / line[i]
        total += y * y
        add_scaled(fit.n - i, -y, line + i + 1, &state.column[i + 1])
    return total
