"""Sums over vectors, and the functions of ``_vector.pxd`` for Python to check and to time."""

import numpy as np


cdef double total(Py_ssize_t n, const double* x) noexcept nogil:
    cdef double[LANES] sums
    whole, result = n - n % LANES, 0.0
    fill(LANES, 0, sums)
    for i in range(n // LANES):
        add_scaled(LANES, 1, x + i * LANES, sums)
    for i in range(whole, n):
        result += x[i]
    return result + _fold(sums)


cdef double dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    cdef double[LANES] sums
    whole, result = n - n % LANES, 0.0
    fill(LANES, 0, sums)
    for i in range(n // LANES):
        add_product(LANES, x + i * LANES, y + i * LANES, sums)
    for i in range(whole, n):
        result += x[i] * y[i]
    return result + _fold(sums)


cdef inline double _fold(double* sums) noexcept nogil:
    add_scaled(LANES // 2, 1, sums + LANES // 2, sums)
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


def apply(str function, const double[::1] x):
    """Return "exp", "log" or "sigmoid" of each number."""
    cdef double[::1] y = np.empty(len(x))
    if function == "exp":
        for i in range(len(x)):
            y[i] = exp(x[i])
    elif function == "log":
        for i in range(len(x)):
            y[i] = log(x[i])
    else:
        for i in range(len(x)):
            y[i] = sigmoid(x[i])
    return np.asarray(y)
