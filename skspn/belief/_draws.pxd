cimport cython
from libc.stdint cimport uint64_t


@cython.final
cdef class Stream:
    cdef uint64_t counter

    cpdef double uniform(self) noexcept nogil
    cpdef double normal(self) noexcept nogil
    cpdef double exponential(self) noexcept nogil
    cpdef double gamma(self, double shape, double rate) noexcept nogil
    cdef Py_ssize_t index(self, Py_ssize_t n) noexcept nogil
    cdef double step(self, double smallest, double largest) noexcept nogil
    cdef bint accepts(self, double log_ratio) noexcept nogil
    cdef void fill_uniform(self, Py_ssize_t n, double* out) noexcept nogil
    cdef void fill_normal(self, Py_ssize_t n, double* out) noexcept nogil
