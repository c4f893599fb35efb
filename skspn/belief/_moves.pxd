cimport cython
from libc.stdint cimport int64_t, uint8_t

from skspn._utils._runtime cimport View
from skspn._utils._terms cimport Terms
from skspn.belief._draws cimport Stream

cpdef enum:
    NO_LAYER = -1

cdef enum:  # the columns of `buffet`
    ALPHA, BETA, BETA_JUMP

# Gamma priors, as shape and rate.
cdef const double PRECISION_SHAPE = 0.5
cdef const double SHRINKAGE_SHAPE = 0.5  # so that a unit's weights are jointly Cauchy
cdef const double SHRINKAGE_RATE = 0.5


@cython.final
cdef class Sampler(View):
    # The fields of `State`.
    cdef public bint extended
    cdef public Py_ssize_t first_hidden
    cdef public int64_t[::1] size, layer
    cdef public uint8_t[:, ::1] edge
    cdef public double[::1] precision, shrinkage, noise_rate
    cdef public double[:, ::1] weight, buffet, x, u, uu, xu

    cdef readonly object rng, state
    cdef Stream random
    cdef Py_ssize_t n_rows
    cdef public double allowance
    cdef int64_t work  # since the last look for an interrupt
    cdef Terms terms
    cdef double[:, ::1] tally  # room for two counts of each layer
    # The regressions that a move holds, one below another, with a line for each parent.
    cdef int64_t[::1] parents
    cdef double[:, ::1] factors
    cdef double[::1] column


cdef inline bint may_join(Sampler state, Py_ssize_t child, Py_ssize_t parent) noexcept nogil:
    """Tell whether the prior allows an edge between two units."""
    gap = state.layer[parent] - state.layer[child]
    return state.layer[child] >= 0 and (gap == 1 or (gap > 1 and state.extended))


cdef Py_ssize_t depth(Sampler state) noexcept nogil
cdef Py_ssize_t count_parents(Sampler state, Py_ssize_t k) noexcept nogil
cdef Py_ssize_t top_down(Sampler state, int64_t[::1] order) noexcept nogil
cdef void weighted_sum(Sampler state, Py_ssize_t k, double* out) noexcept nogil
cdef void residuals(Sampler state, Py_ssize_t k, double* out) noexcept nogil
cdef int activate(Sampler state, Py_ssize_t j) except -1 nogil
