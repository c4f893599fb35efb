cimport cython
from libc.stdint cimport uintptr_t


@cython.final
cdef class Terms:
    cdef Py_ssize_t n
    cdef uintptr_t[::1] vectors
    cdef double[::1] offsets, slopes


cdef inline void append(Terms terms, double offset, double slope, const double* x) noexcept nogil:
    """Add the term ``offset + slope * x``."""
    terms.offsets[terms.n], terms.slopes[terms.n] = offset, slope
    terms.vectors[terms.n] = <uintptr_t>x
    terms.n += 1


cdef void write_sum(Terms terms, double constant, Py_ssize_t n, double* out) noexcept nogil
cdef void write_product(Terms terms, Py_ssize_t n, double* out) noexcept nogil
