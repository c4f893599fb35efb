"""``exp`` and ``log`` from arithmetic alone, so that loops over them vectorise.

The C library's versions are calls, which LLVM cannot vectorise. These are right to 1e-14.
"""

import math

import numpy as np

from skspn._compile import inline

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds a double to an integer and leaves that integer in its low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(11, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(17, 0, -2))


@inline
def exp(x: float) -> float:
    """Return ``e ** x`` for ``x <= 709``, as ``2 ** k * e ** r`` with a small r."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return series * power if x > -708 else 0.0


@inline
def log(x: float) -> float:
    """Return the logarithm of zero or a normal double, as ``k log 2 + log m`` with m near 1."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _SQRT_HALF_BITS) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    f = (m - 1) / (m + 1)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (f * f) + coefficient
    exponent = np.int64(k + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    return exponent * math.log(2) + f * series if x > 0 else -np.inf
