"""The sum or the product of many vectors, in chunks that stay in registers."""

import numpy as np

cimport cython
from libc.string cimport memset

from skspn._utils._lanes cimport Doubles

cdef enum:
    WIDTH = 8  # registers; so many operations can be under way at once


@cython.final
cdef class Terms:
    """Room for so many terms. Writing their sum or their product empties it."""

    def __init__(self, Py_ssize_t size):
        self.vectors = np.empty(size, np.uintp)
        self.offsets, self.slopes = np.empty((2, size))


cdef void write_sum(Terms terms, double constant, Py_ssize_t n, double* out) noexcept nogil:
    for k in range(terms.n):
        constant += terms.offsets[k]
    _write(terms, True, constant, n, out)


cdef void write_product(Terms terms, Py_ssize_t n, double* out) noexcept nogil:
    _write(terms, False, 1, n, out)


cdef inline void _write(
    Terms terms, bint is_sum, double start, Py_ssize_t n, double* out
) noexcept nogil:
    cdef double result
    cdef Py_ssize_t n_lanes = sizeof(Doubles) // sizeof(double), i = 0
    while i + WIDTH * n_lanes <= n:
        _chunk(terms, is_sum, start, i, WIDTH, <Doubles*>(out + i))
        i += WIDTH * n_lanes
    while i + n_lanes <= n:
        _chunk(terms, is_sum, start, i, 1, <Doubles*>(out + i))
        i += n_lanes
    for i in range(i, n):
        result = start
        for k in range(terms.n):
            term = terms.slopes[k] * (<double*>terms.vectors[k])[i]
            result = result + term if is_sum else result * (terms.offsets[k] + term)
        out[i] = result
    terms.n = 0


cdef inline void _chunk(
    Terms terms, bint is_sum, double start, Py_ssize_t first, int width, Doubles* out
) noexcept nogil:
    cdef Doubles[WIDTH] results
    memset(results, 0, sizeof(results))
    for c in range(width):
        results[c] += start
    for k in range(terms.n):
        x = <Doubles*>(<double*>terms.vectors[k] + first)
        for c in range(width):
            if is_sum:
                results[c] += terms.slopes[k] * x[c]
            else:
                results[c] *= terms.offsets[k] + terms.slopes[k] * x[c]
    for c in range(width):
        out[c] = results[c]
