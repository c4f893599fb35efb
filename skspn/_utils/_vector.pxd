# Arithmetic that a C compiler can vectorise. The C library's `exp` and `log` are calls, which it
# cannot; these are right to 2e-14. A vector is a pointer from `row`, and its length comes first.

from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_SQRT1_2
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef enum:
    LANES = 16  # running sums that do not wait for each other


cdef inline uint64_t to_bits(double x) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &x, sizeof(x))
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x = 0
    memcpy(&x, &bits, sizeof(x))
    return x


cdef inline double _cubic(double a, double b, double c, double d, double x) noexcept nogil:
    """Return four terms of a series, in Estrin's order: its halves do not wait for each other."""
    return (a + b * x) + (x * x) * (c + d * x)


cdef inline double exp(double x) noexcept nogil:
    """Return ``e ** x`` for ``x <= 709``, as ``2 ** k * e ** r`` with a small r."""
    # Adding this rounds a double to an integer, and leaves that integer in its low bits.
    rounder = 1.5 * 2.0**52
    rounded = x * M_LOG2E + rounder
    k = rounded - rounder
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # log 2, in two parts
    r4 = (r * r) * (r * r)
    series = _cubic(1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, r)
    series = _cubic(1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, r) + r4 * series
    series = _cubic(1.0, 1.0, 1.0 / 2, 1.0 / 6, r) + r4 * series
    power = from_bits((to_bits(rounded) + 1023) << 52)
    return series * power if x > -708 else 0.0


cdef inline double log(double x) noexcept nogil:
    """Return the logarithm of zero or a normal double, as ``k log 2 + log m`` with m near 1."""
    rounder = 1.5 * 2.0**52
    cdef uint64_t exponent = ((to_bits(x) - to_bits(M_SQRT1_2) + to_bits(1)) >> 52) & 0x7FF
    k = from_bits(exponent + to_bits(rounder)) - (rounder + 1023)
    m = from_bits(to_bits(x) - ((exponent - 1023) << 52))
    f = (m - 1) / (m + 1)
    f2 = f * f
    series = _cubic(2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, f2)  # of 2 atanh(f) / f
    series = _cubic(2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, f2) + (f2 * f2) * (f2 * f2) * series
    return k * M_LN2 + f * series if x > 0 else -INFINITY


cdef inline double sigmoid(double x) noexcept nogil:
    """Return ``tanh(x / 2)``, to 1e-12."""
    y = min(max(x, -40.0), 40.0) / 16
    even = 1680 + y * y * (180 + y * y)
    odd = y * (840 + 20 * y * y)
    # p / q is the Pade approximant of exp(y), and four squarings make it exp(x).
    p, q = even + odd, even - odd
    for _ in range(4):
        p, q = p * p, q * q
    return (p - q) / (p + q)


cdef inline bint is_nan(double x) noexcept nogil:
    return x != x


cdef inline double* row(const double[:, ::1] matrix, Py_ssize_t i) noexcept nogil:
    """Return a row. A memoryview of it would count references, for which threads would queue."""
    return <double*>&matrix[i, 0] if matrix.shape[1] else NULL


cdef inline void fill(Py_ssize_t n, double value, double* out) noexcept nogil:
    for i in range(n):
        out[i] = value


cdef inline void copy(Py_ssize_t n, const double* x, double* out) noexcept nogil:
    for i in range(n):
        out[i] = x[i]


cdef inline void add_scaled(Py_ssize_t n, double a, const double* x, double* out) noexcept nogil:
    for i in range(n):
        out[i] += a * x[i]


cdef inline void add_product(
    Py_ssize_t n, const double* x, const double* y, double* out
) noexcept nogil:
    for i in range(n):
        out[i] += x[i] * y[i]


cdef double total(Py_ssize_t n, const double* x) noexcept nogil
cdef double dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil
