from libc.math cimport M_PI, log


cdef inline double log_normal(double x, double precision) noexcept nogil:
    """Return the log-density of a centred Gaussian."""
    return 0.5 * (log(precision) - log(2 * M_PI) - precision * x * x)


cpdef double log_normal_cdf(double z) noexcept nogil
cpdef double log_normal_mass(double a, double b) noexcept nogil
cpdef (double, double) truncated_moments(double a, double b) noexcept nogil
cdef void add_log_likelihood(
    Py_ssize_t n, const double* means, double precision, double lower, double upper, double* out
) noexcept nogil
