cimport cython
from libc.stdint cimport int64_t

from skspn._utils._runtime cimport View


@cython.final
cdef class ProposalView(View):
    cdef public const int64_t[::1] order
    cdef public const double[::1] precision, visible_precision, own_variance
    cdef public const double[:, ::1] weight, visible_weight, pool, root, gram


@cython.final
cdef class RowProposal:
    cdef ProposalView proposal
    cdef Py_ssize_t size, n_visible
    # A cell's log-likelihood is about ``pull * mean - precision * mean**2 / 2`` in its unit's mean.
    cdef double[::1] precision, pull
    cdef readonly double[:, ::1] root  # of the posterior
    cdef double[::1] factorised  # the precisions that `root` is of
    cdef double[::1] variance, rest
    cdef double[:, ::1] scaled, loading

    cpdef bint fit(
        self, const double[:, ::1] lower, const double[:, ::1] upper, Py_ssize_t r
    ) noexcept nogil
    cdef void factorise(self) noexcept nogil
    cdef double* take_later_lines(
        self, Py_ssize_t j, const double[:, ::1] lines, Py_ssize_t n
    ) noexcept nogil
    cdef void aim(self) noexcept nogil
    cdef void find_visible_moments(self) noexcept nogil
    cdef void match_moments(self, Py_ssize_t i, double lower, double upper) noexcept nogil
