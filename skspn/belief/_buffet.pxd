from skspn.belief._moves cimport Sampler


cdef Py_ssize_t layer_width(Sampler state, Py_ssize_t m) noexcept nogil
cdef double dishes_per_alpha(Py_ssize_t n_customers, double beta) noexcept nogil
cdef double log_dish(Sampler state, Py_ssize_t k) noexcept nogil
cdef double log_restaurant(Sampler state, Py_ssize_t m) noexcept nogil
cpdef double log_structure(Sampler state) noexcept nogil
