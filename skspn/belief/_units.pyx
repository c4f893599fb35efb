"""What every birth and death shares: placing a unit, removing it, and the odds of doing so.

A birth picks a layer, which may be a new one on top. A death picks any hidden unit. The prior
refuses it if a unit above would be left without a child in the next layer down.
"""

from libc.math cimport lgamma, log, sqrt

from skspn._utils._vector cimport copy, row
from skspn.belief._buffet cimport dishes_per_alpha, log_structure
from skspn.belief._moves cimport (
    NO_LAYER,
    PRECISION_SHAPE,
    SHRINKAGE_RATE,
    SHRINKAGE_SHAPE,
    activate,
    depth,
    may_join,
)

# Of each possible edge into a unit that is alone in its layer.
cdef const double PARENT_CHANCE = 0.2


cdef Py_ssize_t choose_unit(Sampler state, bint birth, bint with_parents) noexcept nogil:
    """Add a unit or pick one to die, and return its number, or zero if that is impossible.

    A new unit has its edges, and parameters from their prior. It lacks activations, and the
    weights to its children.
    """
    cdef bint is_offered
    j = state.size[0]
    if not birth:
        n_hidden = j - state.first_hidden
        return state.first_hidden + state.random.index(n_hidden) if n_hidden else 0
    if j == len(state.layer):
        return 0

    state.layer[j] = 1 + state.random.index(depth(state) + 1)
    state.size[0] += 1
    for jumps in range(1 + state.extended):
        _draw_children(state, j, jumps)

    state.precision[j] = state.random.gamma(PRECISION_SHAPE, state.noise_rate[1])
    state.shrinkage[j] = state.random.gamma(SHRINKAGE_SHAPE, SHRINKAGE_RATE)
    for k in range(j):
        is_offered = with_parents and k >= state.first_hidden
        if k == 0 or (is_offered and state.random.uniform() < _parent_chance(state, j, k)):
            state.edge[j, k] = True
            state.weight[j, k] = state.random.normal() / sqrt(state.shrinkage[j])
    return j


cdef double log_structure_odds(Sampler state, Py_ssize_t j, bint with_parents) noexcept nogil:
    """Return the part of the log-ratio for the birth of `j` that does not involve the rows.

    It is the ratio of the priors, times that of proposing the death to proposing the birth.
    """
    m, log_prior_ratio = state.layer[j], log_structure(state)
    state.layer[j] = NO_LAYER
    log_prior_ratio -= log_structure(state)
    log_birth = -log(depth(state) + 1)
    state.layer[j] = m

    for jumps in range(1 + state.extended):
        log_birth += _log_children(state, j, jumps)
    for k in range(state.first_hidden, state.size[0]):
        chance = _parent_chance(state, j, k) if with_parents else 0.0
        log_birth += log(chance if state.edge[j, k] else 1 - chance)
    log_death = -log(state.size[0] - state.first_hidden)
    return log_prior_ratio + log_death - log_birth


cdef int remove_unit(Sampler state, Py_ssize_t j) except -1 nogil:
    """Delete unit `j` and its edges, and give its number to the last unit."""
    last = state.size[0] - 1
    for k in range(last + 1):
        state.edge[j, k], state.weight[j, k] = state.edge[last, k], state.weight[last, k]
        state.edge[last, k], state.weight[last, k] = False, 0
    for k in range(last + 1):
        state.edge[k, j], state.weight[k, j] = state.edge[k, last], state.weight[k, last]
        state.edge[k, last], state.weight[k, last] = False, 0
    state.size[0] = last
    if j < last:
        state.layer[j] = state.layer[last]
        state.precision[j], state.shrinkage[j] = state.precision[last], state.shrinkage[last]
        copy(state.n_rows, row(state.x, last), row(state.x, j))
        activate(state, j)
    return 0


cdef double _parent_chance(Sampler state, Py_ssize_t j, Py_ssize_t parent) noexcept nogil:
    """Return the probability of proposing that edge: high if the others in j's layer have it."""
    cdef double taken
    if not may_join(state, j, parent):
        return 0
    offered, taken = 1.0, PARENT_CHANCE
    for k in range(state.first_hidden, state.size[0]):
        if k != j and state.layer[k] == state.layer[j]:
            offered += 1
            taken += state.edge[k, parent]
    return taken / offered


cdef inline bint _may_be_child(
    Sampler state, Py_ssize_t k, Py_ssize_t j, bint jumps
) noexcept nogil:
    """Tell whether `k` is in the layer below `j`, or with `jumps` in one further down."""
    if jumps:
        return 0 <= state.layer[k] < state.layer[j] - 1
    return state.layer[k] == state.layer[j] - 1


cdef void _draw_children(Sampler state, Py_ssize_t j, bint jumps) noexcept nogil:
    """Give `j` as few children as it may have plus ``i`` more, with odds of ``1 / (i + 1)``."""
    cdef Py_ssize_t wanted
    n, fewest = 0, 1 - jumps
    for k in range(state.size[0]):
        n += _may_be_child(state, k, j, jumps)
    wanted, rest = fewest, state.random.uniform() * dishes_per_alpha(n - fewest + 1, 1) - 1
    while rest > 0 and wanted < n:
        wanted += 1
        rest -= 1.0 / (wanted - fewest + 1)
    for k in range(state.size[0]):
        if _may_be_child(state, k, j, jumps):
            state.edge[k, j] = state.random.index(n) < wanted
            n, wanted = n - 1, wanted - state.edge[k, j]


cdef double _log_children(Sampler state, Py_ssize_t j, bint jumps) noexcept nogil:
    """Return the log-probability that `_draw_children` gives `j` the children that it has."""
    cdef Py_ssize_t chosen
    n, fewest, chosen = 0, 1 - jumps, 0
    for k in range(state.size[0]):
        if _may_be_child(state, k, j, jumps):
            n, chosen = n + 1, chosen + state.edge[k, j]
    log_count = -log((chosen - fewest + 1) * dishes_per_alpha(n - fewest + 1, 1))
    return log_count + lgamma(chosen + 1) + lgamma(n - chosen + 1) - lgamma(n + 1)
