from libc.stdint cimport int64_t

from skspn.learn._binning cimport SliceView


cdef class Splitter:
    cdef SliceView part
    cdef int64_t[::1] labels  # none is negative, nor as great as their number

    cdef int split(self) except -1 nogil
