from skspn.belief._moves cimport Sampler


cdef Py_ssize_t choose_unit(Sampler state, bint birth, bint with_parents) noexcept nogil
cdef double log_structure_odds(Sampler state, Py_ssize_t j, bint with_parents) noexcept nogil
cdef int remove_unit(Sampler state, Py_ssize_t j) except -1 nogil
