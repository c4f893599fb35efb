from skspn.belief._moves cimport Sampler


cdef struct Regression:
    # The posterior of one unit's weights. The `n` lines of `Sampler.factors` from `first` on hold
    # R, with z as a last column, and those of `Sampler.parents` hold the parents.
    Py_ssize_t unit, first, n


cpdef Regression regress(Sampler state, Py_ssize_t k, Py_ssize_t without) noexcept nogil
cpdef double gain_of_new(Sampler state, Regression fit, Py_ssize_t j) noexcept nogil
cpdef double gain_of_present(Sampler state, Regression fit, Py_ssize_t j) noexcept nogil
cdef void draw_weights(Sampler state, Regression fit) noexcept nogil
cdef int redraw_weights(Sampler state, Py_ssize_t k) except -1 nogil
cdef int regress_children(Sampler state, Py_ssize_t j) except -1 nogil
cdef double log_gain(Sampler state, Py_ssize_t j) noexcept nogil
cpdef bint is_worth_a_try(Sampler state, Py_ssize_t j) noexcept nogil
cpdef double squared_noise(Sampler state, Py_ssize_t k) noexcept nogil
