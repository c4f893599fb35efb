"""Random numbers from arithmetic alone, so that the loops that make them vectorise."""

cimport cython
from libc.math cimport M_PI, sqrt

from skspn._utils._splitmix cimport splitmix
from skspn._utils._vector cimport exp, from_bits, log, to_bits


@cython.final
cdef class Stream:
    """The numbers of SplitMix64 from `counter` on."""

    def __init__(self, uint64_t counter):
        self.counter = counter

    cpdef double uniform(self) noexcept nogil:
        """Draw a number between 0 and 1, and never either."""
        self.counter += 1
        return _uniform(self.counter - 1)

    cpdef double normal(self) noexcept nogil:
        """Draw a standard normal number."""
        self.counter += 2
        return _normal(self.counter - 2, self.counter - 1)

    cpdef double exponential(self) noexcept nogil:
        """Draw a number with a mean of one."""
        return -log(self.uniform())

    cpdef double gamma(self, double shape, double rate) noexcept nogil:
        """Draw by the method of Marsaglia and Tsang (2000)."""
        if shape < 1:
            boost = self.uniform() ** (1 / shape)
            return boost * self.gamma(shape + 1, rate)
        d = shape - 1 / 3.0
        while True:
            z = self.normal()
            v = (1 + z / sqrt(9 * d)) ** 3
            if v > 0 and self.accepts(z * z / 2 + d * (1 - v + log(v))):
                return d * v / rate

    cdef Py_ssize_t index(self, Py_ssize_t n) noexcept nogil:
        """Draw uniformly from ``range(n)``."""
        return min(<Py_ssize_t>(self.uniform() * n), n - 1)

    cdef double step(self, double smallest, double largest) noexcept nogil:
        """Draw a step size, uniform in its logarithm: one of them suits the target, untuned."""
        return smallest * exp(self.uniform() * log(largest / smallest))

    cdef bint accepts(self, double log_ratio) noexcept nogil:
        """Say yes with the probability ``min(e ** log_ratio, 1)``, and no to a NaN."""
        luck = self.uniform()
        return luck - 1 < log_ratio or log(luck) < log_ratio  # the first spares most logarithms

    cdef void fill_uniform(self, Py_ssize_t n, double* out) noexcept nogil:
        first = self.counter
        self.counter += n
        for i in range(n):
            out[i] = _uniform(first + i)

    cdef void fill_normal(self, Py_ssize_t n, double* out) noexcept nogil:
        first = self.counter
        self.counter += 2 * n
        for i in range(n):
            out[i] = _normal(first + i, first + n + i)


cdef inline double _uniform(uint64_t counter) noexcept nogil:
    # The high bits become the fraction of a double between 1 and 2.
    return from_bits(splitmix(0, counter) >> 12 | to_bits(1)) - (1 - 2.0**-53)


cdef inline double _normal(uint64_t one, uint64_t other) noexcept nogil:
    """Turn two of the stream's numbers into a normal one, by Box and Muller's method."""
    return sqrt(-2 * log(_uniform(one))) * _sine(M_PI * (_uniform(other) - 0.5))


cdef inline double _sine(double x) noexcept nogil:
    """Return the sine of an angle of at most a quarter turn, to 1e-13."""
    square = x * x
    series = 1 / 6227020800.0 - square * (1 / 1307674368000.0 - square * (1 / 355687428096000.0))
    series = 1 / 5040.0 - square * (1 / 362880.0 - square * (1 / 39916800.0 - square * series))
    return x * (1 - square * (1 / 6.0 - square * (1 / 120.0 - square * series)))
