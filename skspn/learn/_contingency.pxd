cimport cython
from libc.stdint cimport int64_t, uint64_t

from skspn.learn._binning cimport MAX_BINS, SliceView


@cython.final
cdef class ContingencyTables:
    cdef SliceView part
    cdef Py_ssize_t n_words
    cdef int64_t[::1] word_start, first_plane
    cdef uint64_t[:, ::1] planes
    cdef double[MAX_BINS][MAX_BINS] table
    cdef Py_ssize_t freedom  # of the latest table

    cdef void find_words(self) noexcept nogil
    cdef int pack(self) except -1 nogil
    cdef double half_g(self, Py_ssize_t a, Py_ssize_t b) except? -1 nogil
