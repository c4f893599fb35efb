"""Gibbs steps for the precisions, and the moves on the hyperparameters."""

from libc.math cimport exp, log

from skspn.belief._buffet cimport dishes_per_alpha, layer_width, log_restaurant
from skspn.belief._moves cimport (
    ALPHA,
    BETA,
    BETA_JUMP,
    PRECISION_SHAPE,
    SHRINKAGE_RATE,
    SHRINKAGE_SHAPE,
    Sampler,
    count_parents,
    depth,
)
from skspn.belief._regression cimport squared_noise

from skspn.belief import _state

# Restaurant m's alpha has a gamma prior with m times this rate, so that idle towers are rare.
# Each beta and beta' is exponential with mean one.
cdef const double ALPHA_SHAPE = 3
cdef const double ALPHA_RATE = 3
cdef double NOISE_RATE_SHAPE = _state.NOISE_RATE_SHAPE
cdef double NOISE_RATE_RATE = _state.NOISE_RATE_RATE


def update_parameters(Sampler state):
    """Draw each unit's precision and shrinkage, and then the two rates of the noise."""
    cdef double rate
    cdef double[2] n_units = [0, 0], total_precision = [0, 0]
    with nogil:
        for k in range(1, state.size[0]):
            group = min(state.layer[k], 1)
            shape = PRECISION_SHAPE + state.n_rows / 2.0
            rate = state.noise_rate[group] + squared_noise(state, k) / 2
            state.precision[k] = state.random.gamma(shape, rate)
            n_units[group] += 1
            total_precision[group] += state.precision[k]

            shape, rate = SHRINKAGE_SHAPE + count_parents(state, k) / 2.0, SHRINKAGE_RATE
            for parent in range(state.size[0]):
                rate += state.weight[k, parent] ** 2 / 2
            state.shrinkage[k] = state.random.gamma(shape, rate)

        for group in range(2):
            shape = NOISE_RATE_SHAPE + PRECISION_SHAPE * n_units[group]
            rate = NOISE_RATE_RATE + total_precision[group]
            state.noise_rate[group] = state.random.gamma(shape, rate)


def update_buffet(Sampler state):
    """Move alpha, beta and beta' of each restaurant."""
    with nogil:
        for m in range(1, depth(state) + 2):
            n_customers = layer_width(state, m - 1)
            rate = m * ALPHA_RATE + dishes_per_alpha(n_customers, state.buffet[m, BETA])
            state.buffet[m, ALPHA] = state.random.gamma(ALPHA_SHAPE + layer_width(state, m), rate)
            _move_concentration(state, m, BETA)
            _move_concentration(state, m, BETA_JUMP)
        # Nobody enters the restaurants further up, so their conditional is their prior.
        for m in range(depth(state) + 2, len(state.buffet)):
            state.buffet[m, ALPHA] = state.random.gamma(ALPHA_SHAPE, m * ALPHA_RATE)
            state.buffet[m, BETA] = state.random.exponential()
            state.buffet[m, BETA_JUMP] = state.random.exponential()


cdef void _move_concentration(Sampler state, Py_ssize_t m, Py_ssize_t which) noexcept nogil:
    old, before = state.buffet[m, which], log_restaurant(state, m)
    new = state.buffet[m, which] = old * exp(state.random.normal())
    if not state.random.accepts(log_restaurant(state, m) - before - (new - old) + log(new / old)):
        state.buffet[m, which] = old
