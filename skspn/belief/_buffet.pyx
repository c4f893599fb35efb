"""Log-probabilities of structures under the cascading Indian buffet process and its extension.

A structure is ``layer``, with 0 for visible units and a negative number for units to ignore, and
``edge[child, parent]``. Row ``m`` of ``buffet`` holds alpha, beta and beta' of restaurant ``m``,
whose customers are layer ``m - 1`` and whose dishes are layer ``m``.

Hidden units have no order: these are densities of a point process. The probability of one matrix
with shuffled columns is smaller by the factorial of each hidden layer's width.
"""

from libc.math cimport INFINITY, lgamma, log

from skspn._utils._vector cimport fill, row
from skspn.belief._moves cimport ALPHA, BETA, BETA_JUMP, depth


cdef Py_ssize_t layer_width(Sampler state, Py_ssize_t m) noexcept nogil:
    cdef Py_ssize_t width
    width = 0
    for k in range(state.size[0]):
        width += state.layer[k] == m
    return width


cdef double dishes_per_alpha(Py_ssize_t n_customers, double beta) noexcept nogil:
    """Return the expected number of dishes of an IBP whose alpha is one."""
    total = 0.0
    for i in range(n_customers):
        total += beta / (beta + i)
    return total


cdef inline double _log_beta(double a, double b) noexcept nogil:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


cdef double log_dish(Sampler state, Py_ssize_t k) noexcept nogil:
    """Return the factor that hidden unit `k` and the edges to its children add to the prior."""
    cdef Py_ssize_t n_taken
    m, offered, taken = state.layer[k], row(state.tally, 0), row(state.tally, 1)
    alpha, beta = state.buffet[m, ALPHA], state.buffet[m, BETA]
    beta_jump = state.buffet[m, BETA_JUMP]
    fill(m, 0, offered)
    fill(m, 0, taken)
    n_taken = 0
    for child in range(1, state.first_hidden):
        n_taken += state.edge[child, k]
    offered[0], taken[0] = state.first_hidden - 1, n_taken
    for child in range(state.first_hidden, state.size[0]):
        if 0 < state.layer[child] < m:
            offered[state.layer[child]] += 1
            taken[state.layer[child]] += state.edge[child, k]
    if taken[m - 1] == 0:
        return -INFINITY
    total = log(alpha * beta) + _log_beta(taken[m - 1], offered[m - 1] - taken[m - 1] + beta)
    if state.extended and m > 1:
        popularity = taken[m - 1] / (beta + offered[m - 1])
        a, b = beta_jump * popularity, beta_jump * (1 - popularity)
        total -= (m - 1) * _log_beta(a, b)
        for s in range(m - 1):
            total += _log_beta(a + taken[s], b + offered[s] - taken[s])
    return total


cdef double log_restaurant(Sampler state, Py_ssize_t m) noexcept nogil:
    """Return the log-probability of layer `m` and its outgoing edges, given the layers below."""
    n_customers, total = layer_width(state, m - 1), 0.0
    for k in range(state.first_hidden, state.size[0]):
        if state.layer[k] == m:
            total += log_dish(state, k)
    return total - state.buffet[m, ALPHA] * dishes_per_alpha(n_customers, state.buffet[m, BETA])


cpdef double log_structure(Sampler state) noexcept nogil:
    """Return the log-probability of a whole structure, with the empty layer that ends it."""
    total = 0.0
    for m in range(1, depth(state) + 2):
        total += log_restaurant(state, m)
    return total
