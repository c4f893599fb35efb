from libc.stdint cimport int64_t


cdef class View:
    pass


cdef int look_for_interrupt() except -1 nogil


cdef inline int spend(int64_t* work, int64_t amount) except -1 nogil:
    """Count about so many nanoseconds, and look for an interrupt after each tenth of a second."""
    work[0] += amount
    if work[0] > 100_000_000:
        work[0] = 0
        look_for_interrupt()
    return 0
