"""The probability of an interval under a normal distribution, and the moments within it."""

import numpy as np
from scipy.special import log_ndtr

from libc.math cimport INFINITY, M_SQRT2, erfc, exp, expm1, sqrt

cdef const double FAR_TAIL = 100  # beyond it, a truncated normal is all but a point

cdef const double REACH = 8
cdef const double STEP = 1 / 256.0
cdef const double[::1] LOG_CDF
LOG_CDF = log_ndtr(np.arange(-REACH, REACH + 2 * STEP, STEP))


cdef double _log_upper_tail(double z) noexcept nogil:
    if z < 35:
        return log(0.5 * erfc(z / M_SQRT2))
    return log_normal(z, 1) - log(z + 1 / (z + 2 / (z + 3 / z)))


cpdef double log_normal_cdf(double z) noexcept nogil:
    """Return the log-probability that a standard normal is below `z`, from a table, to 2e-6."""
    if not z > -REACH:
        return _log_upper_tail(-z)
    position = (min(z, REACH) + REACH) / STEP
    i = <Py_ssize_t>position
    return LOG_CDF[i] + (position - i) * (LOG_CDF[i + 1] - LOG_CDF[i])


cpdef double log_normal_mass(double a, double b) noexcept nogil:
    """Return the log-probability that a standard normal lies between `a` and `b`."""
    if a + b < 0:
        a, b = -b, -a
    if b - a < 1e-5:
        return log_normal((a + b) / 2, 1) + log(max(b - a, 1e-300))
    if a < 30:
        return log(0.5 * (erfc(a / M_SQRT2) - erfc(b / M_SQRT2)))
    above_a = _log_upper_tail(a)
    return above_a + log(-expm1(min(_log_upper_tail(b) - above_a, -1e-300)))


cpdef (double, double) truncated_moments(double a, double b) noexcept nogil:
    """Return the mean and the variance of a standard normal between `a` and `b`."""
    if b - a < 1e-3 or a > FAR_TAIL or b < -FAR_TAIL:
        return min(max(0.0, a), b), 0.0
    log_mass = log_normal_mass(a, b)
    at_a, at_b = exp(log_normal(a, 1) - log_mass), exp(log_normal(b, 1) - log_mass)
    second = 1 + (a * at_a if at_a else 0.0) - (b * at_b if at_b else 0.0)
    return at_a - at_b, min(max(second - (at_a - at_b) ** 2, 0.0), 1.0)


cdef void add_log_likelihood(
    Py_ssize_t n, const double* means, double precision, double lower, double upper, double* out
) noexcept nogil:
    """Add the log-density of one cell under each mean, or the log-probability of its interval."""
    root = sqrt(precision)
    if lower == upper:
        log_height = log_normal(0, precision)
        for i in range(n):
            out[i] += log_height - ((lower - means[i]) * root) ** 2 / 2
    elif lower > -INFINITY and upper < INFINITY:
        for i in range(n):
            out[i] += log_normal_mass((lower - means[i]) * root, (upper - means[i]) * root)
    elif upper < INFINITY:
        for i in range(n):
            out[i] += log_normal_cdf((upper - means[i]) * root)
    elif lower > -INFINITY:
        for i in range(n):
            out[i] += log_normal_cdf((means[i] - lower) * root)
